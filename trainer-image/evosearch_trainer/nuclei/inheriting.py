"""Start a graph from its parent's weights, as far as the two graphs agree.

Nuclei are matched by name. Whatever only the child receives starts with a weight of 0, so a child that has
gained units, edges or nuclei begins by computing just what its parent did.
"""

import torch
from torch import Tensor

from evosearch_trainer.nuclei.network import NucleusNetwork

Signal = tuple[str, int]  # a hidden nucleus and its unit, or "input" and a place in the window


@torch.no_grad()
def inherit(child: NucleusNetwork, parent: NucleusNetwork) -> set[int]:
    """Returns the places of the nuclei that took over weights."""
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
