"""What is remembered of an attempt's reports, and which metrics belong to its best evaluation."""

from dataclasses import dataclass, field

from evosearch.api.objective import Objective


@dataclass
class ReadingsState:
    """All that `Readings` knows but its curve. It is stored while a trainer runs, so add fields only."""

    last: dict[str, float] = field(default_factory=dict)
    """The latest value of each metric."""
    best: dict[str, float] = field(default_factory=dict)
    """The metrics of the evaluation with the best score."""
    best_step: float = 0
    best_is_latest: bool = False
    settled: list[str] = field(default_factory=list)
    """Those of `best` that came with its score or after it, and that no later value replaces."""
    trailing: list[str] = field(default_factory=list)
    """Metrics that this trainer reports after the score that they go with."""
    scores_seen: int = 0
    count: int = 0
    """The evaluations on the curve, which is the step where the trainer gives none."""
    held: float | None = None
    """A score whose step is not known yet."""
    steps_not_finite: int = 0
    """How many steps in a row, up to `latest_step`, had a score of NaN or infinity."""
    latest_step: float = 0
    first_step: float | None = None
    """From here on, the individual's curve is this attempt's."""
    withdrawn_from: float | None = None
    last_step: float | None = None
    """Where training will end, if the trainer has said so, as in `Epoch 2/3`."""
    has_announced_end: bool = False
    faults: dict[str, str] = field(default_factory=dict)
    """For a needed metric, why what was reported under its name is no value."""
    warnings: dict[str, str] = field(default_factory=dict)
    """By kind."""

    def note_if_best(self, objective: Objective, metrics: dict[str, float], step: float) -> None:
        """`metrics` came with a finite score, and are in `last` already."""
        record = self.best.get(objective.metric)
        if record is None or objective.gain(metrics[objective.metric]) > objective.gain(record):
            self.best, self.best_step, self.best_is_latest = dict(self.last), step, True
            self.settled = [name for name in metrics if name in self.last]

    def note_beside_best(self, metrics: dict[str, float], step: float | None) -> None:
        """Metrics without a score go with the score of their step. Without a step, those that first came
        after the first score go with the latest score, and the others with the next."""
        if not self.best or not (self.best_is_latest if step is None else step == self.best_step):
            return
        names = [name for name in metrics if name in self.last and name not in self.settled]
        if step is None:
            names = [name for name in names if name in self.trailing]
            self.settled += names
        self.best |= {name: metrics[name] for name in names}
