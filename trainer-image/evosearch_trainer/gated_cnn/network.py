"""Embeddings, stacked gated convolutions, pooling over the text, and a network with one sigmoid layer."""

import json
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, embedding_bag, glu, linear, pad

from evosearch_trainer.device import apply
from evosearch_trainer.messages import TrainerError
from evosearch_trainer.saved import Saved

_MAX_MODE = 2  # of torch.embedding_bag
MOST_WEIGHTS = 1_000_000_000
MOST_LAYERS = 64
WIDEST_KERNEL = 64
_EMBEDDING_DEVIATION = 0.1
_DISTINCT_STEP = 32  # oneDNN generates kernels for each shape


@dataclass(frozen=True)
class Shape:
    kernels: list[int]
    embedding_size: int = 256
    channels: int = 256
    hidden_size: int = 100
    pooling: str = "max"

    @property
    def field(self) -> int:
        """How many words one output of the stack sees."""
        return 1 + sum(width - 1 for width in self.kernels)


def parse_kernels(text: str) -> list[int]:
    """A JSON list, or the paper's spelling such as 3-2-2."""
    try:
        widths = json.loads(text if text.lstrip().startswith("[") else f"[{text.replace('-', ',')}]")
    except (ValueError, RecursionError):
        widths = []
    are_widths = all(type(width) is int and 0 < width <= WIDEST_KERNEL for width in widths)
    if not are_widths or not 1 <= len(widths) <= MOST_LAYERS:
        raise TrainerError(
            f"--kernels: expected 1 to {MOST_LAYERS} widths from 1 to {WIDEST_KERNEL}, such as [3, 2], "
            f"not {text[:60]!r}"
        )
    return list(widths)


class GatedCnn(nn.Module):
    def __init__(self, shape: Shape, words: int, classes: int, dropout: float = 0) -> None:
        super().__init__()
        self.shape, self.dropout = shape, dropout
        depths = [shape.embedding_size] + [shape.channels] * (len(shape.kernels) - 1)
        # A convolution is a linear map of the words in its window, giving Fc and then Fg of the paper.
        maps = [
            (width * depth, 2 * shape.channels) for width, depth in zip(shape.kernels, depths, strict=True)
        ]
        maps += [(shape.channels, shape.hidden_size), (shape.hidden_size, classes)]
        self.size = words * shape.embedding_size + sum((inputs + 1) * outputs for inputs, outputs in maps)
        if self.size > MOST_WEIGHTS:
            raise TrainerError(f"the network has {self.size:,} weights, and the limit is {MOST_WEIGHTS:,}")
        self.embedding = nn.Parameter(torch.randn(words, shape.embedding_size) * _EMBEDDING_DEVIATION)
        *self.layers, self.hidden, self.output = (nn.Linear(inputs, outputs) for inputs, outputs in maps)
        self.convolutions = nn.ModuleList(self.layers)
        for layer in self.layers:
            # A half-open gate halves the signal; without the gain of 2, five layers would leave none.
            nn.init.normal_(layer.weight, std=2 / layer.in_features**0.5)
            nn.init.zeros_(layer.bias)

    def forward(self, packed: Tensor, count: int, dtype: torch.dtype | None = None) -> Tensor:
        """The logits of the `count` texts that `pack` laid end to end. The convolutions work in `dtype`."""
        pooled = self._pooled(packed[0], packed[1], count, dtype or self.embedding.dtype)
        pooled = dropout(pooled.to(self.embedding.dtype), self.dropout, self.training)
        logits: Tensor = self.output(self.hidden(pooled).sigmoid())
        return logits

    def _pooled(self, words: Tensor, owners: Tensor, count: int, dtype: torch.dtype) -> Tensor:
        owners = owners[: len(words) - self.shape.field + 1]
        values = glu(self._first_convolution(words, dtype))
        for width, layer in zip(self.shape.kernels[1:], self.layers[1:], strict=True):
            windows = _windows(values, width)
            if layer is self.layers[-1] and self.shape.pooling == "max" and not words.is_cuda:
                return gated_maximum(windows, layer.weight.to(dtype), layer.bias.to(dtype), owners, count)
            values = glu(apply(layer, windows))
        reduction = "amax" if self.shape.pooling == "max" else "mean"
        # The extra row collects the windows that belong to no text.
        pooled = values.new_zeros(count + 1, values.shape[1])
        index = owners[:, None].expand_as(values)
        return pooled.scatter_reduce(0, index, values, reduction, include_self=False)[:count]

    def _first_convolution(self, words: Tensor, dtype: torch.dtype) -> Tensor:
        layer, width = self.layers[0], self.shape.kernels[0]
        if words.is_cuda:  # A graph needs shapes that do not depend on the words.
            sums: Tensor = layer(_windows(self.embedding.index_select(0, words), width))
            return sums
        # Two words in three repeat within a batch, so each is multiplied once and the products looked up.
        distinct, places = torch.unique(words, return_inverse=True)
        distinct = pad(distinct, (0, -len(distinct) % _DISTINCT_STEP))
        vectors = self.embedding.index_select(0, distinct).to(dtype)
        taps = layer.weight.to(dtype).chunk(width, dim=1)
        length = len(words) - width + 1
        sums = torch.addmm(layer.bias.to(dtype), vectors, taps[0].T).index_select(0, places[:length])
        for shift in range(1, width):
            sums += (vectors @ taps[shift].T).index_select(0, places[shift : shift + length])
        return sums


def restore(saved: Saved, device: torch.device) -> GatedCnn:
    configuration = saved.configuration
    shape = Shape(**configuration["shape"])
    network = GatedCnn(shape, len(configuration["vocabulary"]), len(configuration["classes"]))
    network.load_state_dict(saved.weights)
    return network.to(device)


def _windows(values: Tensor, width: int) -> Tensor:
    length = len(values) - width + 1
    return torch.cat([values[shift : shift + length] for shift in range(width)], dim=1)


def gated_maximum(windows: Tensor, weight: Tensor, bias: Tensor, owners: Tensor, count: int) -> Tensor:
    """For each of `count` texts, return the maximum of glu(linear(windows)) over the windows that it owns.

    This is one operation for speed on a CPU. Only the position that wins a channel's maximum receives a
    gradient, so summing over the winners alone replaces the two largest matrix products of a step.
    """
    pooled: Tensor = _GatedMaximum.apply(windows, weight, bias, owners, count)  # type: ignore[no-untyped-call]
    return pooled


class _GatedMaximum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, windows: Tensor, weight: Tensor, bias: Tensor, owners: Tensor, count: int
    ) -> Tensor:
        sums = linear(windows, weight, bias)
        positions = (owners < count).nonzero()[:, 0]
        firsts = torch.searchsorted(owners[positions], torch.arange(count))
        # Unlike its functional wrapper, this also says which row won.
        pooled, _, _, winners = torch.embedding_bag(glu(sums), positions, firsts, False, _MAX_MODE)
        winners = winners.repeat(1, 2)
        ctx.save_for_backward(windows, weight, winners, sums.gather(0, winners))
        return pooled

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        windows, weight, winners, sums = ctx.saved_tensors
        content, gate = sums.chunk(2, dim=1)
        gate = gate.sigmoid()
        of_sums = torch.cat([gradients[0] * gate, gradients[0] * content * gate * (1 - gate)], dim=1)
        of_weight = embedding_bag(winners.T, windows.detach(), mode="sum", per_sample_weights=of_sums.T)
        positions, order = winners.flatten().sort(stable=True)
        of_windows = embedding_bag(
            order % len(weight),
            weight.detach(),
            torch.searchsorted(positions, torch.arange(len(windows))),
            mode="sum",
            per_sample_weights=of_sums.flatten()[order],
        )
        return of_windows, of_weight, of_sums.sum(0), None, None
