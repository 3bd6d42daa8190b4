"""The GPUs that trainers on this machine may be given, by the names that CUDA_VISIBLE_DEVICES takes."""

import os
import re
import subprocess

VISIBLE = "CUDA_VISIBLE_DEVICES"
_CARD, _SLICE = re.compile(r"\(UUID: (GPU-[^)]+)\)"), re.compile(r"\(UUID: (MIG-[^)]+)\)")


def visible_gpus() -> list[str]:
    if (visible := os.environ.get(VISIBLE)) is not None:
        return [gpu for gpu in visible.replace(" ", "").split(",") if gpu not in ("", "-1")]
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return []
    # By UUID, since nvidia-smi and CUDA number the cards differently. A divided card is its MIG slices.
    cards = re.split(r"^GPU ", listing.stdout, flags=re.MULTILINE)
    return [gpu for card in cards for gpu in _SLICE.findall(card) or _CARD.findall(card)]


def is_a_slice(gpu: str) -> bool:
    return gpu.startswith("MIG-")
