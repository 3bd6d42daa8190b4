"""Labelled windows, resident on the device that trains."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from evosearch_trainer.nuclei.network import NucleusNetwork

_ROWS_AT_ONCE = {"cpu": 1024, "cuda": 32768}


@dataclass(frozen=True)
class Examples:
    windows: Tensor
    labels: Tensor  # one for each window
    rows: Tensor  # the windows that are examples; the others straddle two utterances


def from_rows(values: NDArray[np.float32], labels: NDArray[np.int64], device: torch.device) -> Examples:
    """Each row is a whole window."""
    return Examples(
        torch.from_numpy(values).to(device),
        torch.from_numpy(labels).to(device),
        torch.arange(len(values), device=device),
    )


def from_utterances(
    features: NDArray[np.float32],
    labels: NDArray[np.int64],
    bounds: NDArray[np.int64],
    frames: int,
    device: torch.device,
) -> Examples:
    """A window around every frame, with the first and last frame of an utterance repeated to fill it.

    The windows are overlapping views of one array, so memory does not grow with `frames`.
    """
    before, after = frames // 2, (frames - 1) // 2
    repeats = np.ones(len(features), np.int64)
    repeats[bounds[:-1]] += before
    repeats[bounds[1:] - 1] += after
    padded = torch.from_numpy(np.repeat(features, repeats, axis=0)).to(device)
    width = features.shape[1]
    windows = padded.view(-1).unfold(0, frames * width, width)
    rows = np.arange(len(features)) + np.repeat(np.arange(len(bounds) - 1) * (frames - 1), np.diff(bounds))
    window_labels = np.zeros(len(windows), np.int64)
    window_labels[rows] = labels
    return Examples(windows, torch.from_numpy(window_labels).to(device), torch.from_numpy(rows).to(device))


@torch.no_grad()
def posteriors(network: NucleusNetwork, examples: Examples) -> Tensor:
    pieces = examples.rows.split(_ROWS_AT_ONCE[examples.rows.device.type])  # type: ignore[no-untyped-call]
    return torch.cat([network(examples.windows.index_select(0, rows)).softmax(1) for rows in pieces])
