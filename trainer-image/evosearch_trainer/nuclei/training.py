"""Train one graph: RBM pre-training from input to output, then back-propagation."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evosearch_trainer.device import apply, step_type
from evosearch_trainer.fast_step import Adam, Replay
from evosearch_trainer.nuclei.graph import Graph
from evosearch_trainer.nuclei.network import NucleusNetwork, restore
from evosearch_trainer.nuclei.tasks import Task, score
from evosearch_trainer.saved import Saved

_RBM_RATE = 0.001
_NOISE_OFFSETS = 4096


Signal = tuple[str, int]  # a hidden nucleus and its unit, or "input" and a place in the window


@dataclass(frozen=True)
class Settings:
    epochs: int
    batch_size: int
    pretrain_epochs: int = 1
    seed: int = 0


def default_batch_size(task: Task) -> int:
    return 256 if len(task.train.rows) >= 20_000 else 32


class NucleusTraining:
    def __init__(self, graph: Graph, task: Task, settings: Settings, precision: str = "auto") -> None:
        self.task, self.settings, self.seen = task, settings, task.seen
        self.device = task.train.windows.device
        torch.manual_seed(settings.seed)
        self.network = NucleusNetwork(graph, task.frame_width, len(task.classes)).to(self.device)
        self.step_type = step_type(precision, self.device, self.network.size * settings.batch_size)
        self.optimisers = [
            Adam(layer.parameters(), nucleus.rate)
            for nucleus, layer in zip(graph.nuclei, self.network.layers, strict=True)
        ]
        self.configuration: dict[str, Any] = {
            "trainer": "nuclei",
            "network": graph.as_json(),
            "frameWidth": task.frame_width,
            "classes": task.classes,
            "input": task.input,
            "checksum": task.checksum,
            "settings": asdict(settings),
        }
        self.loss = torch.zeros((), device=self.device)
        self._replay = Replay()
        self._inherited: set[int] = set()

    def inherit(self, parent: Saved) -> None:
        self._inherited = inherit(self.network, restore(parent, self.device))

    def train_epoch(self, epoch: int) -> None:
        random = np.random.default_rng([self.settings.seed, epoch])
        if epoch == 1 and self.settings.pretrain_epochs:
            self._pretrain(random)
        for optimiser in self.optimisers:
            optimiser.scale_rate(1 - (epoch - 1) / self.settings.epochs)
        batches = self.shuffled_batches(random)
        self.loss.zero_()
        for rows in batches:
            self.step(rows)
        self.loss /= batches.numel()

    def evaluate(self) -> dict[str, float]:
        return score(self.network, self.task.validation) | {"size": self.network.size}

    def shuffled_batches(self, random: np.random.Generator) -> Tensor:
        """A row for each step. The few examples left over are others in every epoch."""
        rows = self.task.train.rows
        size = min(self.settings.batch_size, len(rows))
        order = torch.from_numpy(random.permutation(len(rows))[: len(rows) // size * size])
        return rows[order.to(self.device)].view(-1, size)

    def step(self, rows: Tensor) -> None:
        self._replay(self._descend, rows)

    def _descend(self, rows: Tensor) -> None:
        train = self.task.train
        windows, labels = train.windows.index_select(0, rows), train.labels.index_select(0, rows)
        loss, gradients = self.network.back_propagate(windows.to(self.step_type), labels)
        for optimiser, of_nucleus in zip(self.optimisers, gradients, strict=True):
            optimiser.step(of_nucleus)
        self.loss += loss

    def _pretrain(self, random: np.random.Generator) -> None:
        batches = torch.cat([self.shuffled_batches(random) for _ in range(self.settings.pretrain_epochs)])
        for place in range(len(self.network.layers) - 1):
            if place not in self._inherited:
                Rbm(self.network, place).train(self.task.train.windows, batches, random, self.step_type)


class Rbm:
    """A restricted Boltzmann machine that pre-trains the nucleus at `place`, by contrastive divergence.

    A visible unit is Gaussian where it is a feature and Bernoulli where it is a sigmoid's output, so a
    nucleus that concatenates the two kinds has both.
    """

    def __init__(self, network: NucleusNetwork, place: int) -> None:
        self.network, self.place = network, place
        layer = network.layers[place]
        self.weight, self.hidden_bias = layer.weight.detach(), layer.bias.detach()
        self.visible_bias = torch.zeros_like(self.weight[0])
        self.optimiser = Adam([self.weight, self.hidden_bias, self.visible_bias], _RBM_RATE)

    def train(
        self, windows: Tensor, batches: Tensor, random: np.random.Generator, dtype: torch.dtype
    ) -> None:
        """Take a step on each row of `batches`, which lists rows of `windows`."""
        count = batches.shape[1] * len(self.weight)
        # Drawing anew would cost as much as the step; each step reads one draw from another offset.
        uniform = torch.from_numpy(random.random(count + _NOISE_OFFSETS, np.float32)).to(
            windows.device, dtype
        )

        @torch.no_grad()
        def step(rows: Tensor, noise: Tensor) -> None:
            visible = self.network.run_to(self.place, windows.index_select(0, rows).to(dtype))[0][-1]
            self.optimiser.step(self.gradients(visible, noise.view(len(rows), -1)))

        replay = Replay()
        for rows, offset in zip(batches, random.integers(_NOISE_OFFSETS, size=len(batches)), strict=True):
            replay(step, rows, uniform[offset : offset + count])

    def hidden(self, visible: Tensor) -> Tensor:
        return apply(self.network.layers[self.place], visible).sigmoid_()

    def visible(self, hidden: Tensor) -> Tensor:
        means = torch.addmm(self.visible_bias.to(hidden.dtype), hidden, self.weight.to(hidden.dtype))
        for columns in self.network.sigmoid_columns[self.place].values():
            means[:, columns].sigmoid_()
        return means

    def gradients(self, visible: Tensor, noise: Tensor) -> list[Tensor]:
        """Summed over the batch, since Adam ignores their scale."""
        hidden = self.hidden(visible)
        dreamt_visible = self.visible(torch.gt(hidden, noise, out=torch.empty_like(hidden)))
        dreamt_hidden = self.hidden(dreamt_visible)
        weight = (dreamt_hidden.T @ dreamt_visible).addmm_(hidden.T, visible, alpha=-1)
        return [weight, dreamt_hidden.sub_(hidden).sum(0), dreamt_visible.sub_(visible).sum(0)]


@torch.no_grad()
def inherit(child: NucleusNetwork, parent: NucleusNetwork) -> set[int]:
    """Start a graph from its parent's weights, and return the places of the nuclei that took some over.

    Nuclei are matched by name. Whatever only the child receives starts with a weight of 0, so a child that
    has gained units, edges or nuclei begins by computing just what its parent did.
    """
    # Windows of speech that differ in length share their middle frame.
    same_frames = child.frame_width == parent.frame_width
    shift = (child.graph.frames // 2 - parent.graph.frames // 2) * child.frame_width if same_frames else 0
    namesakes = {nucleus.name: place for place, nucleus in enumerate(parent.graph.nuclei[:-1])}
    namesakes[child.graph.nuclei[-1].name] = len(parent.layers) - 1
    inherited, meaningful = set(), {"input"}
    for place, (nucleus, layer) in enumerate(zip(child.graph.nuclei, child.layers, strict=True)):
        if nucleus.name not in namesakes:
            continue
        old = parent.layers[namesakes[nucleus.name]]
        offered = _weights_by_signal(old.weight, _signals(parent, namesakes[nucleus.name], shift))
        taken = {
            column: offered.pop(signal)
            for column, signal in enumerate(_signals(child, place))
            if signal in offered and signal[0] in meaningful
        }
        if taken:
            units = min(layer.out_features, old.out_features)
            layer.weight[:units] = 0
            layer.weight[:units, list(taken)] = torch.stack(list(taken.values()), dim=1)[:units]
            layer.bias[:units] = old.bias[:units]
            inherited.add(place)
            meaningful.add(nucleus.name)
    return inherited


def _signals(network: NucleusNetwork, place: int, shift: int = 0) -> list[Signal]:
    """What each column of a nucleus's weights receives."""
    signals = []
    for name in network.graph.nuclei[place].inputs:
        if name == "input" or name in network.frame_of:
            first = network.frame_of.get(name, 0) * network.frame_width + shift
            signals += [("input", first + offset) for offset in range(network.widths[name])]
        else:
            signals += [(name, unit) for unit in range(network.widths[name])]
    return signals


def _weights_by_signal(weight: Tensor, signals: list[Signal]) -> dict[Signal, Tensor]:
    """A feature that arrives twice, in `input` and in its frame, has the sum of its two columns."""
    columns: dict[Signal, Tensor] = {}
    for signal, column in zip(signals, weight.T, strict=True):
        columns[signal] = columns[signal] + column if signal in columns else column
    return columns
