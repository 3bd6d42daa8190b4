"""A graph of nuclei as a torch module."""

from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn.functional import nll_loss

from evosearch_trainer.device import apply
from evosearch_trainer.messages import TrainerError
from evosearch_trainer.nuclei.graph import Graph, fixed_names, graph_from_json
from evosearch_trainer.saved import Saved

MOST_WEIGHTS = 1_000_000_000


class NucleusNetwork(nn.Module):
    """Maps windows, shaped (examples, frames * frame_width), to the logits of the softmax."""

    def __init__(self, graph: Graph, frame_width: int, classes: int) -> None:
        super().__init__()
        self.graph = graph
        self.frame_width = frame_width
        self.frame_of = {name: frame for frame, name in enumerate(fixed_names(graph.frames)[1:])}
        self.widths = {"input": graph.frames * frame_width} | dict.fromkeys(self.frame_of, frame_width)
        self.widths |= {nucleus.name: nucleus.size or classes for nucleus in graph.nuclei}
        shapes = [(sum(self.widths[name] for name in n.inputs), self.widths[n.name]) for n in graph.nuclei]
        self.size = sum((inputs + 1) * units for inputs, units in shapes)
        if self.size > MOST_WEIGHTS:
            raise TrainerError(f"--network: has {self.size:,} weights, and the limit is {MOST_WEIGHTS:,}")
        self.layers = [nn.Linear(inputs, units) for inputs, units in shapes]
        self.nuclei = nn.ModuleList(self.layers)
        # Where the output of each hidden nucleus lies in what a later one receives.
        self.sigmoid_columns = [self._sigmoid_columns(nucleus.inputs) for nucleus in graph.nuclei]

    def forward(self, windows: Tensor) -> Tensor:
        logits: Tensor = self.layers[-1](self.run_to(len(self.layers) - 1, windows)[0][-1])
        return logits

    def run_to(self, place: int, windows: Tensor) -> tuple[list[Tensor], dict[str, Tensor]]:
        """What each nucleus up to `place` receives, and what the ones before it give, by name."""
        outputs = {"input": windows}
        received = [self._join(self.graph.nuclei[0].inputs, outputs)]
        for earlier in range(place):
            outputs[self.graph.nuclei[earlier].name] = apply(self.layers[earlier], received[-1]).sigmoid_()
            received.append(self._join(self.graph.nuclei[earlier + 1].inputs, outputs))
        return received, outputs

    @torch.no_grad()
    def back_propagate(self, windows: Tensor, labels: Tensor) -> tuple[Tensor, list[list[Tensor]]]:
        """The summed cross-entropy, and its gradient for each nucleus's weight and bias, in `windows`' type.

        Autograd gives the same, but its bookkeeping is a large part of so small a step.
        """
        last = len(self.layers) - 1
        received, outputs = self.run_to(last, windows)
        logs = apply(self.layers[last], received[last]).float().log_softmax(1)
        loss = nll_loss(logs, labels, reduction="sum")
        error = logs.exp_().scatter_(1, labels[:, None], -1, reduce="add").to(windows.dtype)
        blame: dict[str, Tensor] = {}
        gradients = []
        for place in range(last, -1, -1):
            name = self.graph.nuclei[place].name
            if place < last:
                error = torch.ops.aten.sigmoid_backward(blame[name], outputs[name])
            gradients.append([error.T @ received[place], error.sum(0)])
            for source, columns in self.sigmoid_columns[place].items():
                weight = self.layers[place].weight[:, columns].to(windows.dtype)
                blame[source] = blame[source].addmm_(error, weight) if source in blame else error @ weight
        return loss, gradients[::-1]

    def _sigmoid_columns(self, inputs: tuple[str, ...]) -> dict[str, slice]:
        ends = accumulate(self.widths[name] for name in inputs)
        return {
            name: slice(end - self.widths[name], end)
            for name, end in zip(inputs, ends, strict=True)
            if name != "input" and name not in self.frame_of
        }

    def _join(self, names: tuple[str, ...], outputs: dict[str, Tensor]) -> Tensor:
        parts = [
            outputs["input"].narrow(1, self.frame_of[name] * self.frame_width, self.frame_width)
            if name in self.frame_of
            else outputs[name]
            for name in names
        ]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)


def restore(saved: Saved, device: torch.device) -> NucleusNetwork:
    configuration = saved.configuration
    graph = graph_from_json(configuration["network"])
    network = NucleusNetwork(graph, configuration["frameWidth"], len(configuration["classes"]))
    network.load_state_dict(saved.weights)
    return network.to(device)
