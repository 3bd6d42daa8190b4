"""An Individual: one candidate, and what became of it. Every runner stores exactly this."""

import re
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from evosearch.api.base import LEFT_OUT_IF_EMPTY, Parameters, Record
from evosearch.api.curve import Curve
from evosearch.api.objective import Question
from evosearch.api.tracebacks import last_words

Phase = Literal["Pending", "Running", "Succeeded", "Failed", "Stopped"]
FINAL_PHASES: tuple[Phase, ...] = ("Succeeded", "Failed", "Stopped")


class IndividualMetadata(Record):
    name: str
    creation_timestamp: datetime


class IndividualSpec(Record):
    index: int
    """The place in order of creation, from 0. The results of `warmStart` count down from -1."""
    generation: int
    """The generation, from 1. The results of `warmStart` are generation 0."""
    parents: tuple[str, ...] = ()
    """The individuals that it was bred from."""
    inherits_from: str | None = None
    """The individual from whose folder it starts, as under PBT."""
    ancestors: Annotated[int, LEFT_OUT_IF_EMPTY] = 0
    """How many individuals have trained its weights before it."""
    gene: tuple[float, ...]
    """What the algorithm varied: numbers between 0 and 1."""
    sample: tuple[float, ...] | None = None
    """The algorithm's own coordinates, where the gene does not determine them."""
    parameters: Parameters
    """What the gene decodes to. Inactive parameters are absent."""
    duplicate_of: str | None = None
    """An earlier individual with the same parameters, whose result this one shares."""
    retry_of: str | None = None
    """An earlier individual with the same parameters, in whose place this one is trained."""
    final_of: str | None = None
    """For a final: the individual whose parameters it trains again, in full."""
    seed: int | None = None
    """For a final: its EVOSEARCH_SEED."""
    finals: str | None = None
    """For a final: a digest of `finals.args` and `finals.env` at the time."""
    request: str | None = None
    """The id of the request that it was made for."""
    source: int | None = None
    """For a result of a `warmStart` that names several searches: the place of its search, from 0."""
    space: str | None = None
    """A digest of the search's `parameters` at the time, which give the gene its meaning."""
    trainer: str | None = None
    """A digest of the trainer's image, command, args, env, files and code at the time."""


class CurvePoint(Record):
    step: float
    """The epoch, or any other unit of training."""
    score: float
    """The score at that step."""


class Evaluation(Record):
    step: float
    """Its step."""
    metrics: Annotated[dict[str, float], Field(max_length=64)]
    """The score, and the metrics that were reported with it."""


class Report(Record):
    job: str = ""
    """The Job that reported."""
    metrics: Annotated[dict[str, float], Field(max_length=64)] = {}
    """The latest value of each metric."""
    records: Annotated[tuple[str, ...], Field(max_length=1000), LEFT_OUT_IF_EMPTY] = ()
    """What each call reported, as JSON. A long training leaves some of the earlier calls out."""
    curve: Annotated[tuple[CurvePoint, ...], Field(max_length=1000)] = ()
    """The scores so far. The `report()` of 0.2.0 writes this and the next fields in place of records."""
    extremes: Annotated[tuple[Evaluation, ...], Field(max_length=2)] = ()
    """The evaluations with the highest and the lowest score."""
    steps_not_finite: Annotated[tuple[float, ...], Field(max_length=64), LEFT_OUT_IF_EMPTY] = ()
    """The latest steps since the last finite score, at which it was NaN or infinite."""


class Bookmark(Record):
    timestamp: str
    """The time of the newest line that was read."""
    offset: int
    """The bytes that were read from the start of that line."""
    bytes_read: int
    """The bytes that were read in all."""
    reader: str
    """What the reader has learnt so far, as JSON."""
    start: Annotated[str, LEFT_OUT_IF_EMPTY] = ""
    """The time of the log's first line, if the log was read from there."""


class Progress(Record):
    metrics: dict[str, float] = {}
    """The latest value of each metric."""
    best: Evaluation | None = None
    """Under `aggregate: Best`: the best evaluation so far."""
    stop_time: datetime | None = None
    """Set while it trails at a step that may be its last: it is stopped then, unless it has ended."""
    bookmark: Bookmark | None = None
    """On a cluster: how far its log has been read."""
    objective: str | None = None
    """A digest of the objective under which all this was read."""


class Stop(Record):
    step: float
    """The step at which it trailed."""
    score: float
    """The score by which it was judged."""
    message: str = ""
    """The comparison, in a sentence."""


class EarlierAttempt(Record):
    since: datetime
    """When it began to train."""
    until: datetime
    """When it ceased to."""
    reason: str | None = None
    """Why it was cut short, if it was."""


class IndividualStatus(Record):
    phase: Phase = "Pending"
    """Pending until its trainer runs. Succeeded, Failed and Stopped are final."""
    score: float | None = None
    """The objective's metric. Only an individual that succeeded has a score."""
    metrics: dict[str, float] = {}
    """The finite metrics of the evaluation that gave the score, averaged over the repeats so far. A stopped
    individual has its last ones."""
    curve: Curve | None = None
    """The learning curve, in at most 64 points. With `repeats`, it is that of the latest."""
    attempts: int = 0
    """Trainers started for it: one for each repeat and each retry."""
    retries: int = 0
    """Attempts that were interrupted."""
    repeats: int = 0
    """Attempts that ran to their end with a score."""
    rung_scores: tuple[float, ...] = ()
    """The intermediate score at each comparison of the Halving policy that it reached."""
    rung_steps: Annotated[tuple[float, ...], LEFT_OUT_IF_EMPTY] = ()
    """The step at which each of those scores was reported."""
    stop: Stop | None = None
    """Where `earlyStopping` found it trailing."""
    improved_goals: Annotated[tuple[str, ...], LEFT_OUT_IF_EMPTY] = ()
    """The secondary goals that got better as it trained, after which `earlyStopping` compares nobody."""
    queue_seconds: float = 0
    """The time from its proposal until it first trained."""
    training_seconds: float = 0
    """The time that its ended attempts trained."""
    start_time: datetime | None = None
    """When its first attempt began to train."""
    attempt_start_time: datetime | None = None
    """When the running attempt began to train."""
    earlier_attempts: Annotated[tuple[EarlierAttempt, ...], LEFT_OUT_IF_EMPTY] = ()
    """The first 32 attempts that left it unfinished, as an interruption or a repeat does."""
    completion_time: datetime | None = None
    """When it reached a final phase."""
    node: str | None = None
    """The node of its latest attempt, on a cluster."""
    code: Annotated[tuple[str, ...], LEFT_OUT_IF_EMPTY] = ()
    """The parts of `trainer.code` that its latest attempt ran."""
    node_faults: Annotated[dict[str, int], LEFT_OUT_IF_EMPTY] = {}
    """How often each node could not start its pod. These spend no retry."""
    retry_time: datetime | None = None
    """After such a fault: when it may start again."""
    output_path: str | None = None
    """Its folder, relative to the output claim or the run folder."""
    reason: str | None = None
    """Why it failed, was stopped or starts again."""
    message: str | None = None
    """The same in a sentence."""
    warnings: Annotated[tuple[str, ...], LEFT_OUT_IF_EMPTY] = ()
    """What may make its score or curve doubtful, such as a part of its log that could not be read."""
    log_tail: str | None = None
    """The trainer's last lines, and its last exception if that came before them."""
    series: str | None = None
    """The series of its log that gave the score."""
    question: Question | None = None
    """Set while it waits for the user to say which number is the score."""
    progress: Progress | None = None
    """What has been read from its trainer, until it finishes."""
    report: Report | None = None
    """What a running trainer has written under `trainer.report: Status`."""


class Individual(Record):
    metadata: IndividualMetadata
    spec: IndividualSpec
    status: IndividualStatus = IndividualStatus()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def index(self) -> int:
        return self.spec.index

    @property
    def finished(self) -> bool:
        return self.status.phase in FINAL_PHASES

    @property
    def program(self) -> tuple[str | None, str | None]:
        """Individuals for which this is the same print their scores in the same way."""
        return self.spec.trainer, self.spec.finals

    @property
    def attempt(self) -> int:
        """The number of the attempt that is running, or is next."""
        return self.status.attempts + (self.status.phase == "Pending")

    @property
    def failure(self) -> str:
        """Its name and why it failed, for use in a message."""
        return f"{self.name}: {self.cause}"

    @property
    def cause(self) -> str:
        """Its message, with its trainer's exception and last line."""
        message, (exception, line) = self.status.message or "", last_words(self.status.log_tail or "")
        # A Python function's exception is its message already.
        said = " ".join(message.split())
        quotes = [
            f"Its last {kind} was: {text}"
            for kind, text in (("exception", exception), ("line", line))
            if " ".join(text.split()) not in said
        ]
        return f"{message} {' | '.join(quotes)}".rstrip()

    @property
    def symptom(self) -> str:
        """What like failures share: their cause without the times, addresses and values that differ."""
        exception, line = last_words(self.status.log_tail or "")
        return re.sub(r"\w*\d\w*|\W", "", f"{self.status.message} {exception or line}")

    def seconds_running(self, now: datetime) -> float:
        """How long its current attempt has trained."""
        start = self.status.attempt_start_time
        return max((now - start).total_seconds(), 0) if start else 0

    def with_status(self, **changes: object) -> "Individual":
        return self.but(status=self.status.but(**changes))
