"""The last trainings of a search, which decide its winner."""

import hashlib
from typing import Annotated

from pydantic import Field

from evosearch.api.base import WHOLE, Duration, Model, Record
from evosearch.api.individual import Phase
from evosearch.api.parameters import identity
from evosearch.api.trainer import EnvVar, Text, Trainer

MAX_FINALISTS = 20


class Finals(Model):
    best: Annotated[int, Field(ge=1, le=MAX_FINALISTS), WHOLE] = 3
    """This many of the best individuals are trained again."""
    repeats: Annotated[int, Field(ge=1, le=20), WHOLE] = 3
    """Each is trained with this many seeds, and the best mean wins."""
    args: Annotated[list[Text], Field(max_length=256)] = []
    """Appended to `trainer.args`, as in `[--epochs=100]`. After an edit, the finals are trained anew."""
    env: Annotated[list[EnvVar], Field(max_length=256)] = []
    """Added to `trainer.env`, in place of any variable of the same name. An edit acts as one of `args`."""
    timeout: Duration | None = None
    """Takes the place of `trainer.timeout`."""

    @property
    def digest(self) -> str:
        """Finals can be compared if this is the same."""
        changes = self.model_dump(mode="json", include={"args", "env"})
        return hashlib.sha256(identity(changes).encode()).hexdigest()[:8]

    def applied_to(self, trainer: Trainer) -> Trainer:
        # A variable that is replaced keeps its place, since those after it may name it.
        variables = {variable.name: variable for variable in trainer.env + self.env}
        changes = {
            "args": trainer.args + self.args,
            "env": list(variables.values()),
            "timeout": self.timeout or trainer.timeout,
        }
        return trainer.model_copy(update=changes)


class FinalRun(Record):
    individual: str
    """The name of the Individual that was trained with this seed."""
    seed: int
    """Its EVOSEARCH_SEED."""
    phase: Phase
    """Its phase."""
    score: float | None = None
    """Its score."""


class Finalist(Record):
    individual: str
    """The name of the Individual whose parameters are trained again."""
    score: float | None = None
    """The mean of its finals' scores."""
    spread: float | None = None
    """Their sample standard deviation, once there are two."""
    metrics: dict[str, float] = {}
    """The mean of each metric that all of them have."""
    can_win: bool = False
    """Whether all its finals have finished, and their means meet the constraints."""
    runs: tuple[FinalRun, ...] = ()
    """One for each seed."""
