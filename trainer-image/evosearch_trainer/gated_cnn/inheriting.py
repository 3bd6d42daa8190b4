"""Start a gated CNN from its parent's weights, as far as the two networks agree.

Words are matched by their spelling, and layers by their depth. Whatever only the child receives starts with
a weight of 0, so more channels or a wider kernel do not disturb what the parent has learnt.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from evosearch_trainer.gated_cnn.network import GatedCnn
from evosearch_trainer.gated_cnn.texts import UNKNOWN


@torch.no_grad()
def inherit(child: GatedCnn, words: Sequence[str], parent: GatedCnn, parents_words: Sequence[str]) -> None:
    numbers = {word: number for number, word in enumerate(parents_words)}
    size = min(child.shape.embedding_size, parent.shape.embedding_size)
    # A word that is new to the child was unknown to the parent, and starts as such.
    child.embedding[:, :size] = parent.embedding[[numbers.get(word, UNKNOWN) for word in words], :size]
    for depth, (layer, old) in enumerate(zip(child.layers, parent.layers, strict=False)):
        weight = torch.unflatten(layer.weight, 1, (child.shape.kernels[depth], -1))
        old_weight = torch.unflatten(old.weight, 1, (parent.shape.kernels[depth], -1))
        for ours, theirs in ((weight, old_weight), (layer.bias, old.bias)):
            for half, old_half in zip(ours.chunk(2), theirs.chunk(2), strict=True):  # contents, then gates
                _take_over(half, old_half)
    # On top of another depth, the last two layers would be given channels that mean something else.
    if len(child.layers) == len(parent.layers):
        for layer, old in ((child.hidden, parent.hidden), (child.output, parent.output)):
            _take_over(layer.weight, old.weight)
            _take_over(layer.bias, old.bias)


def _take_over(ours: Tensor, theirs: Tensor) -> None:
    """The first axis counts units. Those that only the child has keep their random weights."""
    shared = tuple(slice(min(sizes)) for sizes in zip(ours.shape, theirs.shape, strict=True))
    ours[shared[0]] = 0
    ours[shared] = theirs[shared]
