"""Where words lie in a recording, whichever kind of file says so."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from evosearch_trainer.messages import TrainerError
from evosearch_trainer.speech.assembly import Segment

_OVERLAP_SECONDS = 0.025  # rounded times overlap a little


@dataclass(frozen=True)
class Aligned:
    """One speaker's stretch of a recording. All times count from the start of the recording."""

    audio: Path
    speaker: str
    start: float
    end: float  # infinite for "to the end"
    segments: list[Segment]  # One that never ends stands for the only word of its recording.
    split: str = "train"


def audio_path(folder: Path, written: str) -> Path:
    """A path that was written on Windows is found too."""
    path = folder / written
    return path if path.exists() else folder / written.replace("\\", "/")


def checked_segment(where: str, start: float, end: float, label: str) -> Segment:
    if not 0 <= start <= end:
        raise TrainerError(f"{where}: runs from {start:g} s to {end:g} s")
    return Segment(float(start), float(end), label)


def in_order(where: str, segments: list[Segment]) -> list[Segment]:
    ordered = sorted(segments, key=lambda segment: (segment.start, segment.end))
    for first, second in pairwise(ordered):
        if second.start < first.end - _OVERLAP_SECONDS:
            raise TrainerError(f"{where}: {first.label!r} and {second.label!r} overlap at {second.start:g} s")
    return ordered
