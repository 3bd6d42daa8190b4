"""The spec of an EvolutionSearch."""

import hashlib
from typing import Annotated, Self

from pydantic import Field, model_validator

from evosearch.api.algorithm import Algorithm, check_parameters
from evosearch.api.base import WHOLE, Count, Duration, FieldError, Json, Model, ObjectName, Parameters, cel
from evosearch.api.finals import Finals
from evosearch.api.objective import Constraint, EarlyStopping, Goal, Objective
from evosearch.api.parameters import Parameter, identity
from evosearch.api.requests import MAX_REQUESTS, Request
from evosearch.api.trainer import Trainer

MAX_INDIVIDUALS = 100_000
MAX_EARLIER_RESULTS = 500
MAX_EARLIER_SEARCHES = 10
EDITABLE = (
    "parameters",
    "where",
    "initial",
    "requests",
    "budget",
    "finals",
    "parallelism",
    "suspend",
    "retention",
    "trainer.image",
    "trainer.command",
    "trainer.args",
    "trainer.env",
    "trainer.secrets",
    "trainer.code",
    "trainer.files",
    "trainer.timeout",
    "trainer.jobTemplate",
)

_LIMITS = ("maxGenerations", "maxIndividuals", "maxDuration", "maxGpuHours")
_NEEDS_A_LIMIT = f"needs one of {', '.join(_LIMITS)}"


class Budget(Model):
    model_config = cel((" || ".join(f"has(self.{limit})" for limit in _LIMITS), _NEEDS_A_LIMIT))

    max_generations: Count | None = None
    """The search ends after this many generations."""
    max_individuals: Annotated[int, Field(ge=1, le=MAX_INDIVIDUALS), WHOLE] | None = None
    """The search ends after training this many. Duplicates and retries do not count."""
    max_duration: Duration | None = None
    """The search ends after this long, and running trainers are stopped. Suspended time does not count."""
    max_gpu_hours: Annotated[float, Field(gt=0)] | None = None
    """The search ends when it has held GPUs for this long in all, idle or not. Running trainers are
    stopped."""
    max_failures: Annotated[int, Field(ge=0), WHOLE] = 20
    """The search fails when more individuals than this have failed."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.to_json().keys() & _LIMITS:
            raise ValueError(_NEEDS_A_LIMIT)
        return self


ExportPath = Annotated[str, Field(min_length=1, max_length=4096)]


class WarmStart(Model):
    search: ObjectName | None = None
    """On a cluster: an earlier search in the same namespace."""
    searches: Annotated[list[ObjectName], Field(min_length=1, max_length=MAX_EARLIER_SEARCHES)] | None = None
    """Several of those. Their winners are trained first, in this order."""
    file: ExportPath | None = None
    """For `run` and `submit`: an earlier run folder, or the output of `evosearch export --format json`."""
    files: Annotated[list[ExportPath], Field(min_length=1, max_length=MAX_EARLIER_SEARCHES)] | None = None
    """Several of those. Their winners are trained first, in this order."""
    individuals: Annotated[list[Json], Field(max_length=MAX_EARLIER_RESULTS)] | None = None
    """Anywhere: entries of an export, each with `parameters` and `metrics`. If they are from several
    searches, give each search's entries a number of their own as `source`."""

    @model_validator(mode="after")
    def _has_one_field(self) -> Self:
        if len(self.to_json()) != 1:
            raise ValueError("needs exactly one of search, searches, file, files and individuals")
        return self

    @property
    def named_searches(self) -> dict[str, str]:
        """Each search's name, by the field that holds it."""
        return _by_field("search", self.search, "searches", self.searches)

    @property
    def named_files(self) -> dict[str, str]:
        """Each path, by the field that holds it."""
        return _by_field("file", self.file, "files", self.files)


def _by_field(singular: str, one: str | None, plural: str, several: list[str] | None) -> dict[str, str]:
    if one:
        return {f"spec.warmStart.{singular}": one}
    return {f"spec.warmStart.{plural}[{place}]": name for place, name in enumerate(several or ())}


class Retention(Model):
    keep_best: Count
    """Only the folders of this many best individuals, and of the Pareto front, are kept."""


class SearchSpec(Model):
    seed: Annotated[int, Field(ge=0, le=2**53), WHOLE] | None = None
    """Makes the search repeatable. If absent, one is chosen and recorded in the status. Under GP-UCB, an
    Async schedule or `earlyStopping`, with `parallelism` above 1, the points also depend on who finishes
    first, so two runs with one seed may differ."""
    objective: Objective
    """The metric that is an individual's score."""
    secondary_objectives: Annotated[list[Goal], Field(max_length=4)] = []
    """Further goals. GP-UCB and GA then look for the whole Pareto front, and the status shows it."""
    constraints: Annotated[list[Constraint], Field(max_length=8)] = []
    """Bounds on metrics. An individual outside them ranks behind all inside, and is never best."""
    algorithm: Algorithm = Algorithm()
    """What proposes individuals."""
    parameters: Annotated[list[Parameter], Field(min_length=1, max_length=100)]
    """What is searched. After an edit, the algorithm begins anew from the results so far."""
    where: Annotated[list[Annotated[str, Field(min_length=1, max_length=1024)]], Field(max_length=32)] = []
    """Rules between parameters, as Python expressions such as `width % heads == 0`. A point that breaks one
    is never trained, and costs nothing."""
    initial: Annotated[list[Parameters], Field(max_length=1000)] = []
    """The first individuals. A parameter that one leaves out is sampled, or null if it is a Choice
    that holds null. They are trained even if `warmStart` knows them."""
    requests: Annotated[list[Request], Field(max_length=MAX_REQUESTS)] = []
    """What `evosearch try`, `stop` and `retry` ask for. Each is done once, and removing it undoes nothing."""
    warm_start: WarmStart | None = None
    """Earlier results to learn from. They spend no budget."""
    early_stopping: EarlyStopping | None = None
    """Stops individuals whose intermediate scores trail or have become NaN. `{}` is enough."""
    repeats: Annotated[int, Field(ge=1, le=100), WHOLE] = 1
    """Trains each individual this many times, each with its own seed, and averages the metrics."""
    budget: Budget
    """The first limit reached ends the search. Raising it reopens a finished search."""
    finals: Finals | None = None
    """When the budget is spent, the best few are trained again with several seeds and without early
    stopping, and these scores decide the winner. They come on top of the budget. `{}` is enough."""
    parallelism: Annotated[int, Field(ge=1, le=1000), WHOLE] = 1
    """The most individuals that train at once."""
    suspend: bool = False
    """Lets running trainers finish, and starts no more."""
    retention: Retention | None = None
    """Removes the folders of poor individuals. If absent, all are kept."""
    trainer: Trainer | None = None
    """The program that trains one individual. Only a search from Python does without."""

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        names = [parameter.name for parameter in self.parameters]
        for position, name in enumerate(names):
            if name in names[:position]:
                raise FieldError(f"parameters[{position}].name", f"{name!r} names two parameters")
        if len({goal.metric for goal in self.goals}) < len(self.goals):
            raise FieldError("secondaryObjectives", "names a metric that is already a goal")
        return self

    @model_validator(mode="after")
    def _features_can_be_combined(self) -> Self:
        if self.secondary_objectives:
            for conflict, reason in (
                (self.algorithm.name in ("CMA-ES", "PBT"), f"{self.algorithm.name} follows one score"),
                (self.algorithm.size_metric, "preferSmaller and weighSize already trade score for size"),
            ):
                if conflict:
                    raise FieldError("secondaryObjectives", f"cannot work here: {reason}")
        if self.budget.max_gpu_hours and not self.gpus:
            raise FieldError("budget.maxGpuHours", "is never reached, since trainer.gpus is 0")
        return self

    @model_validator(mode="after")
    def _finals_have_a_trainer_to_change(self) -> Self:
        for field in ("args", "env", "timeout"):
            if self.finals and getattr(self.finals, field) and not self.trainer:
                raise FieldError(f"finals.{field}", "needs a trainer; from Python, look at trial.is_final")
        return self

    @model_validator(mode="after")
    def _suits_pbt(self) -> Self:
        if self.algorithm.name != "PBT":
            return self
        check_parameters(self.algorithm.pbt, self.parameters)
        for field, is_set, reason in (
            ("earlyStopping", self.early_stopping, "it drops the poor ones itself, after each generation"),
            ("repeats", self.repeats > 1, "a child can continue only one of several trainings"),
            ("finals", self.finals, "its winner comes of a schedule, and not of one set of parameters"),
            (
                "warmStart",
                self.warm_start,
                "earlier results bring no weights; give their parameters in initial",
            ),
        ):
            if is_set:
                raise FieldError(field, f"cannot be combined with PBT: {reason}")
        return self

    def for_finals(self) -> Self:
        trainer = self.finals.applied_to(self.trainer) if self.finals and self.trainer else self.trainer
        return self.model_copy(update={"trainer": trainer, "repeats": 1, "early_stopping": None})

    @property
    def goals(self) -> list[Goal]:
        return [self.objective, *self.secondary_objectives]

    @property
    def needed_metrics(self) -> list[str]:
        """Every metric without which an individual cannot be ranked, the score first."""
        names = [goal.metric for goal in self.goals] + [bound.metric for bound in self.constraints]
        return [name for name in dict.fromkeys([*names, self.algorithm.size_metric]) if name]

    @property
    def trainer_digest(self) -> str | None:
        """Of the editable fields that decide what a trainer computes."""
        if not self.trainer:
            return None
        program = self.trainer.model_dump(mode="json", include={"image", "command", "args", "env", "files"})
        program |= {"code": self.trainer.code.parts} if self.trainer.code else {}
        return hashlib.sha256(identity(program).encode()).hexdigest()[:8]

    @property
    def gpus(self) -> int:
        """Of one individual, over all its nodes."""
        return self.trainer.gpus * self.trainer.nodes if self.trainer else 1


def with_changes(spec: Json, changes: Json) -> Json:
    """The spec as written, with `suspend`, `parameters` or some fields of `budget` or `objective` changed.

    None removes a field.
    """
    merged = {part: spec[part] | changes.get(part, {}) for part in ("budget", "objective")}
    kept = {part: {name: v for name, v in fields.items() if v is not None} for part, fields in merged.items()}
    return spec | changes | kept


def fingerprints(spec: Json) -> dict[str, str]:
    """A digest of each field that may not be edited, from the spec as written.

    Defaults are left out on purpose: a later release that adds one must not look like an edit.
    """
    fields = {name: value for name, value in spec.items() if name != "trainer"}
    fields |= {f"trainer.{name}": value for name, value in (spec.get("trainer") or {}).items()}
    return {
        name: hashlib.sha256(identity(value).encode()).hexdigest()[:8]
        for name, value in fields.items()
        if name not in EDITABLE and value is not None
    }


def edited_fields(recorded: dict[str, str], spec: Json) -> list[str]:
    """The fields that differ from their recorded fingerprints, although they may not."""
    return sorted({name for name, _ in recorded.items() ^ fingerprints(spec).items()} - set(EDITABLE))
