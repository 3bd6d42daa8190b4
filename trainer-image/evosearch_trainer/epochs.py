"""The loop that both trainers share: resume or inherit, train, report, keep a checkpoint, save the model."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from evosearch_trainer.fast_step import Adam
from evosearch_trainer.messages import TrainerError, notice
from evosearch_trainer.reporting import report
from evosearch_trainer.saved import CHECKPOINT, MODEL, TEST_SCORES, DamagedError, Saved, load, save
from evosearch_trainer.splits import VERSION, Fingerprints


class Training(Protocol):
    optimisers: list[Adam]
    configuration: dict[str, Any]
    """All that decides the result, and all that it takes to use the model."""
    seen: Fingerprints
    """The rows, speakers or utterances that must never be tested on."""
    loss: Tensor
    """The mean over the epoch that last finished."""

    @property
    def network(self) -> torch.nn.Module: ...

    def inherit(self, parent: Saved) -> None:
        """Take over the weights that fit, before the first epoch."""

    def train_epoch(self, epoch: int) -> None:
        """Epochs count from 1, and take their randomness from the seed and their number alone."""

    def evaluate(self) -> dict[str, float]: ...


@dataclass(frozen=True)
class Start:
    """Where a training keeps its files, what an earlier attempt left there, and else where its parent is."""

    folder: Path | None
    path: Path | None = None
    saved: Saved | None = None
    parent: Path | None = None

    @property
    def version(self) -> int:
        """A training ends in the format in which it began."""
        return self.saved.version if self.saved else VERSION


def find_start(folder: Path | None, parent: Path | None) -> Start:
    if folder:
        for path in filter(Path.exists, (folder / MODEL, folder / CHECKPOINT)):
            try:
                return Start(folder, path, load(path))
            except DamagedError:
                notice(f"{path} is damaged and will be replaced")
    return Start(folder, parent=parent)


def run_epochs(training: Training, epochs: int, data: str, start: Start) -> None:
    """Train to the end, going on from an earlier attempt or from the parent."""
    folder = start.folder
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    history = _resume(training, start.path, start.saved) if start.saved else []
    if start.parent:
        _inherit(training, start.parent)
    origin = {"data": str(Path(data).resolve()) if Path(data).exists() else data}
    if individual := os.environ.get("EVOSEARCH_INDIVIDUAL"):
        origin["individual"] = individual

    def snapshot(tensors: dict[str, Tensor]) -> Saved:
        return Saved(training.configuration, history, tensors, training.seen, start.version, origin)

    for epoch, metrics in enumerate(history, 1):
        report(step=epoch, **metrics)
    for epoch in range(len(history) + 1, epochs + 1):
        training.train_epoch(epoch)
        loss = float(training.loss)
        if not math.isfinite(loss) or not all(p.sum().isfinite() for p in training.network.parameters()):
            raise TrainerError(f"{data}: training diverged in epoch {epoch}; lower the learning rate")
        history.append(training.evaluate() | {"loss": loss})
        if folder and epoch < epochs:
            save(folder / CHECKPOINT, snapshot(_state(training)))
        elif folder:
            (folder / TEST_SCORES).unlink(missing_ok=True)  # Those were an earlier model's.
            save(folder / MODEL, snapshot(training.network.state_dict()))
            (folder / CHECKPOINT).unlink(missing_ok=True)
        report(step=epoch, **history[-1])


def _resume(training: Training, path: Path | None, saved: Saved) -> list[dict[str, float]]:
    if saved.configuration != json.loads(json.dumps(training.configuration)):
        raise TrainerError(f"{path}: comes from other data or settings; remove it or give another --out")
    state = _state(training)
    for name, tensor in saved.tensors.items():
        # Adam counts steps once for each piece of a tensor, and another device cuts other pieces.
        state[name].copy_(tensor[0] if name.endswith(".steps") else tensor)
    notice(f"Going on from {path}, which holds {len(saved.history)} epochs")
    return saved.history


def _inherit(training: Training, path: Path) -> None:
    if not (path / MODEL).exists() and (path / CHECKPOINT).exists():  # The parent was stopped.
        path /= CHECKPOINT
    parent = load(path)
    for field in ("trainer", "classes"):
        if parent.configuration[field] != training.configuration[field]:
            raise TrainerError(f"{path}: cannot be the parent, since the two differ in their {field}")
    if parent.seen is None or not np.array_equal(parent.seen, training.seen):
        raise TrainerError(
            f"{path}: cannot be the parent, since it was trained with other data or by an earlier release, "
            "and may have learnt what this training is scored on"
        )
    training.inherit(parent)
    notice(f"Starting from the weights of {path}")


def _state(training: Training) -> dict[str, Tensor]:
    state = dict(training.network.state_dict())
    for number, optimiser in enumerate(training.optimisers):
        state |= {f"adam.{number}.{name}": tensor for name, tensor in optimiser.state().items()}
    return state
