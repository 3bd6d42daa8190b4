"""The status of an EvolutionSearch. Every list is bounded, so its size does not grow with the history."""

from datetime import datetime
from typing import Annotated, Literal

from evosearch.api.algorithm import Mutation
from evosearch.api.base import LEFT_OUT_IF_EMPTY, Json, Parameters, Record
from evosearch.api.code import Packages
from evosearch.api.direction import Direction
from evosearch.api.finals import Finalist
from evosearch.api.individual import Phase
from evosearch.api.objective import Question, StoppingPolicy
from evosearch.api.requests import DoneRequest, RefusedRequest
from evosearch.api.trainer_defaults import TrainerDefaults

SearchPhase = Literal["Running", "Suspended", "Succeeded", "Failed"]


class Condition(Record):
    type: str
    """Finished, Succeeded or Progressing."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, as one word."""
    message: str
    """Why, as a sentence."""
    last_transition_time: datetime
    """When `status` last changed."""
    observed_generation: int | None = None
    """The `metadata.generation` that it speaks of."""


class Counts(Record):
    pending: int = 0
    """Waiting for their trainer to start."""
    running: int = 0
    """Training."""
    succeeded: int = 0
    """Trained to the end, with a score."""
    failed: int = 0
    """Ended without a score."""
    stopped: int = 0
    """Stopped early, on request, by an edit or by the end of the search."""
    finals: Annotated[int, LEFT_OUT_IF_EMPTY] = 0
    """Finals that have finished. They are not among the succeeded, failed or stopped."""
    deleted: Annotated[int, LEFT_OUT_IF_EMPTY] = 0
    """Their Individual was deleted. They still count towards the budget."""
    duplicates: int = 0
    """Never trained, since they share an earlier individual's parameters."""
    inherited: int = 0
    """Taken over by `warmStart`."""


class Result(Record):
    individual: str
    """The Individual's name."""
    score: float
    """Its score."""
    metrics: dict[str, float]
    """Its metrics."""


class Best(Result):
    parameters: Parameters
    """Its parameters."""
    output_path: str | None = None
    """Its folder, relative to the output claim or the run folder."""


class LatestScore(Record):
    individual: str
    """The Individual's name."""
    phase: Phase
    """Its phase."""
    score: float | None = None
    """Its score, or while it runs the last one that it reported."""
    reason: str | None = None
    """Why it failed or was stopped."""


class GenerationSummary(Record):
    generation: int
    """The generation."""
    best: float
    """Its best score."""


class Period(Record):
    since: datetime
    """When the search began or went on."""
    until: datetime | None = None
    """When it ended, was interrupted, or came to rest after a suspension or a question."""
    seconds_before: float = 0
    """How long it had run by `since`."""

    def seconds_by(self, now: datetime) -> float:
        return self.seconds_before + max(((self.until or now) - self.since).total_seconds(), 0)


class SearchStatus(Record):
    phase: SearchPhase = "Running"
    """The search's state in one word."""
    conditions: tuple[Condition, ...] = ()
    """Finished, Succeeded and Progressing. Whenever nothing trains, Progressing says why."""
    warnings: tuple[str, ...] = ()
    """Why the ranking may mean nothing, as when every score is the same. The conditions' messages
    end with them."""
    edited_files: tuple[str, ...] = ()
    """In a run folder: up to 20 of the trainer's files that were edited after the search began."""
    observed_generation: int | None = None
    """The `metadata.generation` that this status speaks of."""
    refused_edit: str | None = None
    """On a cluster: what is wrong with the spec as it reads now. The last good one holds meanwhile."""
    accepted_spec: str | None = None
    """On a cluster: the last good spec, as JSON in gzip and base64."""
    seed: int | None = None
    """The seed in use."""
    directions: dict[str, Direction] = {}
    """The direction in use for each goal."""
    objective: Json | None = None
    """The objective in use, once an individual has a score. From then on it cannot be edited."""
    series: str | None = None
    """The series of a trainer's log that is the score. An individual whose log lacks it has none."""
    question: Question | None = None
    """Set while the search waits to be told which number is the score."""
    stopping_policy: StoppingPolicy | None = None
    """The policy in use for `earlyStopping`."""
    mutation: Mutation | None = None
    """The mutation in use under GA."""
    parameter_order: tuple[str, ...] = ()
    """The order of `parameters` in the gene. Listing them in another order does not change it."""
    refused_requests: Annotated[tuple[RefusedRequest, ...], LEFT_OUT_IF_EMPTY] = ()
    """The requests that cannot be met."""
    done_requests: Annotated[tuple[DoneRequest, ...], LEFT_OUT_IF_EMPTY] = ()
    """The last 100 requests that were met, so that none is met twice."""
    trainer_image: str | None = None
    """The image in use, on a cluster. A search that names none keeps the one that it first trained with."""
    image_pull_secrets: Annotated[tuple[str, ...], LEFT_OUT_IF_EMPTY] = ()
    """The install's Secrets for that image, with which a command's own pod pulls it too."""
    trainer_defaults: TrainerDefaults = TrainerDefaults()
    """What the install and the namespace give its trainers, on a cluster."""
    packages: Packages | None = None
    """What `trainer.code.requirements` were resolved to."""
    template_gpus: int | None = None
    """On a cluster: the GPUs that `jobTemplate` gives each pod. If any, they stand for `trainer.gpus`."""
    has_gpus: bool | None = None
    """In a run folder: whether any of its runs has had GPUs to give its trainers."""
    generation: int = 0
    """The newest individual's generation."""
    generations_done: float | None = None
    """The finished individuals, counted in generations."""
    counts: Counts = Counts()
    """Individuals by state."""
    done: int | None = None
    """Finished individuals that count towards `maxIndividuals`: no retries, duplicates or finals."""
    best: Best | None = None
    """The best individual that was trained in this search and meets the constraints. After `finals`, it is
    the winner's best final, with the means of all its finals for a score and metrics."""
    finals: Annotated[tuple[Finalist, ...], LEFT_OUT_IF_EMPTY] = ()
    """Up to 20 finalists, best first, with each seed's score and the spread."""
    pareto_front: tuple[Result, ...] = ()
    """With `secondaryObjectives`: up to 20 individuals that no other beats on every goal."""
    latest: tuple[LatestScore, ...] = ()
    """Up to 10 running individuals that have reported, and the 10 that finished last."""
    generations: tuple[GenerationSummary, ...] = ()
    """The best score of up to 50 evenly spaced generations."""
    gpu_hours: float = 0
    """Training time times the GPUs of all an individual's nodes, running trainers included."""
    idle_gpu_hours: float = 0
    """GPUs that its pods held on a node without training, as while an image is pulled."""
    idle_counted_at: datetime | None = None
    """When `idleGpuHours` last grew. An operator that starts again counts on from there."""
    stored: int = 0
    """How many Individuals of its own it has made, on a cluster."""
    start_time: datetime | None = None
    """When the search began."""
    renew_time: datetime | None = None
    """On a cluster, while trainers run: when the operator last wrote this, as it does each minute."""
    completion_time: datetime | None = None
    """When it ended."""
    limit_reached: Annotated[dict[str, float], LEFT_OUT_IF_EMPTY] = {}
    """The field of `budget` that ended it, if one did, with its value then. A duration is in seconds."""
    periods: Annotated[tuple[Period, ...], LEFT_OUT_IF_EMPTY] = ()
    """The last 50 periods in which it ran, its finals included."""
    active_seconds: float = 0
    """Time counted towards `maxDuration` before `activeSince`."""
    active_since: datetime | None = None
    """When the search last began or went on. Absent while it is suspended, in its finals or finished."""
    fingerprints: dict[str, str] = {}
    """Digests of the fields that may not be edited."""
    pruned_at: int = 0
    """How many individuals had finished when `retention` last removed folders."""
    prune_problem: str | None = None
    """On a cluster: which folders `retention` could not remove, and why."""

    def begun_direction(self, metric: str) -> Direction | None:
        """None if the search has not begun, or an edit has only now brought this metric."""
        if self.seed is None:
            return None
        # The release that recorded no directions maximized every metric.
        return self.directions.get(metric) if self.directions else "Maximize"

    @property
    def lets_objective_change(self) -> bool:
        return bool(self.question) or not (self.objective or self.counts.succeeded)

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == kind), None)

    def elapsed(self, now: datetime) -> float:
        """Seconds counted towards `maxDuration`."""
        return self.active_seconds + ((now - self.active_since).total_seconds() if self.active_since else 0)

    def running_time(self, now: datetime) -> float:
        """Seconds that the search has run. Unlike `elapsed`, they go on for as long as anything trains."""
        return self.periods[-1].seconds_by(now) if self.periods else self.elapsed(now)
