"""Write an export only when another runtime computes the same from it."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from evosearch_trainer.exporting.gated_cnn import export_for_texts
from evosearch_trainer.exporting.graph import OUTPUT, Exported
from evosearch_trainer.exporting.nuclei import export_for_rows, export_for_speech
from evosearch_trainer.messages import TrainerError
from evosearch_trainer.saved import Saved

_TOLERANCE = 1e-4  # of a probability
_MOST_WEIGHTS = 500_000_000  # One file holds 2 GiB.


def export_checked(saved: Saved, path: Path) -> float:
    """Returns the greatest difference between a probability of ours and onnxruntime's."""
    if path.suffix.lower() != ".onnx":  # A slip must not replace the model itself.
        raise TrainerError(f"--out: {path} must end with .onnx")
    if (size := sum(tensor.numel() for tensor in saved.tensors.values())) > _MOST_WEIGHTS:
        raise TrainerError(f"the network has {size:,} weights, and an ONNX file takes {_MOST_WEIGHTS:,}")
    exported = _export(saved)
    metadata = {"classes": saved.configuration["classes"], **exported.metadata}
    onnx.helper.set_model_props(exported.model, {name: json.dumps(value) for name, value in metadata.items()})
    content = exported.model.SerializeToString()
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (theirs,) = session.run([OUTPUT], {session.get_inputs()[0].name: exported.trial})
    difference = float(np.abs(theirs - exported.expected).max())
    if not difference <= _TOLERANCE:
        raise TrainerError(
            f"{path}: was not written, since onnxruntime's probabilities are {difference:.2g} off"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return difference


def _export(saved: Saved) -> Exported:
    if saved.configuration["trainer"] == "gated-cnn":
        return export_for_texts(saved)
    return export_for_speech(saved) if saved.is_for_speech else export_for_rows(saved)
