"""Train one graph: RBM pre-training from input to output, then back-propagation."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evosearch_trainer.adam import Adam
from evosearch_trainer.nuclei.graph import Graph
from evosearch_trainer.nuclei.inheriting import inherit
from evosearch_trainer.nuclei.network import NucleusNetwork, restore
from evosearch_trainer.nuclei.rbm import Rbm
from evosearch_trainer.nuclei.tasks import Task
from evosearch_trainer.precision import step_type
from evosearch_trainer.replay import Replay
from evosearch_trainer.saved import Saved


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
        return self.task.validation.score(self.network) | {"size": self.network.size}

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
