"""What the caller's code is told of one training. A worker imports this, so it needs no other package."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(eq=False)
class Briefing:
    name: str
    index: int
    parameters: dict[str, Any]
    seed: int
    """For the training's own randomness: new for each repeat and final, the same after an interruption."""
    is_final: bool
    """Whether this is one of the `finals`, which are meant to be trained in full."""
    parent: Path | None
    """Under PBT: the `output` of the individual whose training this one continues. None for a founder."""
    last_step: int | None
    """Under PBT: the step up to which it is to train, counted from its founder's start."""
    _output: Path | None

    @property
    def output(self) -> Path:
        """A folder for its files, within the study's `dir`."""
        if not self._output:
            raise AttributeError("A trial has an output folder only if its study has a `dir`.")
        self._output.mkdir(parents=True, exist_ok=True)
        return self._output
