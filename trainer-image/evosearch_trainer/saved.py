"""Models and checkpoints on disk: one safetensors file, with the configuration as JSON in its header."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from evosearch_trainer.fingerprints import Fingerprints
from evosearch_trainer.formats import VERSION
from evosearch_trainer.messages import TrainerError, check_version

MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
_SEEN = "seen"


@dataclass(frozen=True)
class Saved:
    configuration: dict[str, Any]
    history: list[dict[str, float]]  # the metrics of each epoch
    tensors: Mapping[str, Tensor]
    seen: Fingerprints | None = None  # of a table's training and validation rows, from format 2 on
    version: int = VERSION


def save(path: Path, saved: Saved) -> None:
    header = {"version": saved.version, "configuration": saved.configuration, "history": saved.history}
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
    return Saved(header["configuration"], header["history"], tensors, seen, header["version"])
