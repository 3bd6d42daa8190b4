"""Models and checkpoints on disk: one safetensors file, with the configuration as JSON in its header."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from evosearch_trainer.messages import TrainerError, check_version
from evosearch_trainer.splits import VERSION, Fingerprints, Labelled, Rows, check_same_classes, split_rows

MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
TEST_SCORES = "test-scores.json"
_SEEN = "seen"


@dataclass(frozen=True)
class Saved:
    configuration: dict[str, Any]
    history: list[dict[str, float]]  # the metrics of each epoch
    tensors: Mapping[str, Tensor]
    seen: Fingerprints | None = None  # of what trained it and chose it, from format 2 on
    version: int = VERSION
    origin: dict[str, str] = field(default_factory=dict)  # its `data` and `individual`, where known

    @property
    def weights(self) -> dict[str, Tensor]:
        """Without the optimiser's state, which a checkpoint also holds."""
        return {name: tensor for name, tensor in self.tensors.items() if not name.startswith("adam.")}

    @property
    def is_for_speech(self) -> bool:
        return "speech" in self.configuration.get("input", {})


def training_data(model: Path, saved: Saved) -> str:
    """What a command uses when it is given no --data."""
    data = saved.origin.get("data")
    if not data:
        raise TrainerError(f"{model}: does not record where its data is; give --data")
    if Path(data).is_absolute() and not Path(data).exists():
        raise TrainerError(f"{model}: was trained with {data}, which is not here; give --data")
    return data


def seen_rows(saved: Saved, given: Rows, checksum_of: Callable[[Labelled], int]) -> Fingerprints:
    """Return the fingerprints of the rows that trained a model or chose it.

    Format 1 does not record them. So its table is split again, and must give the checksum of the training.
    """
    if saved.seen is not None:
        return saved.seen
    labelled = split_rows(given, version=1)
    check_same_classes(given.source, labelled.classes, saved.configuration["classes"])
    if checksum_of(labelled) != saved.configuration["checksum"]:
        raise TrainerError(
            f"{given.source}: is not the data that this model was trained with, or its rows were reordered. "
            "A model of format 1 knows its test rows only by their places; give the original file, or "
            "train again"
        )
    return labelled.seen


def save(path: Path, saved: Saved) -> None:
    header = {name: getattr(saved, name) for name in ("version", "configuration", "history", "origin")}
    tensors = {name: tensor.detach().cpu() for name, tensor in saved.tensors.items()}
    if saved.seen is not None and saved.version > 1:
        tensors[_SEEN] = torch.from_numpy(saved.seen)
    unfinished = path.with_suffix(".partial")
    with unfinished.open("wb") as file:
        file.write(safetensors.torch.save(tensors, {"evosearch": json.dumps(header)}))
        if path.name == MODEL:  # A checkpoint lost with its node costs time; a lost model costs the result.
            file.flush()
            os.fsync(file.fileno())
    unfinished.replace(path)


class DamagedError(TrainerError):
    """The file cannot be read as safetensors."""


def load(path: Path) -> Saved:
    """Read a model or checkpoint. A folder stands for the model in it."""
    if path.is_dir():
        path /= MODEL
    if not path.is_file():
        raise TrainerError(f"{path}: no such model")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("evosearch", "{}"))
            check_version(path, header.get("version"), VERSION)
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, ValueError) as error:
        raise DamagedError(f"{path}: not a readable safetensors file ({error})") from error
    seen = tensors.pop(_SEEN).numpy() if _SEEN in tensors else None
    origin = header.get("origin", {})
    return Saved(header["configuration"], header["history"], tensors, seen, header["version"], origin)
