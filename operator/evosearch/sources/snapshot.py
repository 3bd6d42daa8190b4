"""A search at one moment, with the views of it that the commands and the report share."""

import itertools
import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from evosearch.api.errors import suggestion
from evosearch.api.finals import Finalist
from evosearch.api.individual import CurvePoint, Individual
from evosearch.api.objective import Question
from evosearch.api.parameters import as_defined, with_earlier_values
from evosearch.api.reasons import Reason
from evosearch.api.requests import Request
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.api.tracebacks import last_words
from evosearch.errors import UserError
from evosearch.history import finalists, winner
from evosearch.history.budget import raised_limit
from evosearch.history.front import front_of
from evosearch.history.ranking import Standing, rank_key, ranked, replaced_by_retries
from evosearch.history.roles import Role, links_of, role_of
from evosearch.search.status import with_clocks
from evosearch.search.stopping import Stopping

# This many failures are hardly chance, if they come in a row or make up this share of the latest results.
_ALARMING, _ALARMING_SHARE = 5, 0.7


def as_the_runner_reads(spec: SearchSpec, stored: Iterable[Individual]) -> list[Individual]:
    """A record that was stopped early, and does not say where, gets that from its stopping policy."""
    stopping = Stopping(spec)
    return [_as_told(spec, stopping.restored(individual)) for individual in stored]


def _as_told(spec: SearchSpec, individual: Individual) -> Individual:
    """With its parameters as the trainer got them. The API server stores 1.0 as 1."""
    as_told = as_defined if spec.trainer else with_earlier_values
    parameters = as_told(spec.parameters, individual.spec.parameters)
    return individual.but(spec=individual.spec.but(parameters=parameters))


@dataclass(frozen=True)
class State:
    """What a search is doing, why it waits, or how it ended."""

    phase: str
    reason: str
    message: str
    label: str
    """The word for people. Besides a phase, it may be Waiting, Failing, Interrupted or Silent."""

    @property
    def is_bad(self) -> bool:
        return self.label in ("Failing", "Failed") or self.reason == Reason.TRAINERS_FAILING


@dataclass(frozen=True)
class Snapshot:
    name: str
    spec: SearchSpec
    status: SearchStatus
    individuals: list[Individual]
    time: datetime
    """When this was true."""
    abandoned: bool = False
    """An unfinished search in a folder that no `evosearch run` is using."""
    filed_requests: tuple[Request, ...] = ()
    """In a folder: those that no run has taken yet."""
    is_behind: bool = False
    """On a cluster: the status does not yet speak of the latest edit or request."""
    unattended: State | None = None
    """Stands in for what the status says, if no runner is keeping that up to date."""

    @property
    def state(self) -> State:
        status = self.status
        if self.unattended:
            return self.unattended
        if not (condition := status.condition("Progressing")):
            message = "Nothing has started. On a cluster, is the operator up?"
            return State(status.phase, Reason.STARTING, message, "Waiting")
        state = State(status.phase, condition.reason, condition.message, status.phase)
        if self.is_behind and not status.completion_time:
            state = replace(state, message=f"{state.message} The operator has yet to see the latest change.")
        if status.phase == "Running" and condition.status != "True":
            return replace(state, label="Waiting")
        if status.phase == "Running" and (alarm := _failing(status)):
            return replace(state, label="Failing", message=f"{alarm} {state.message}")
        return state

    @property
    def is_amiss(self) -> bool:
        """Whether its state or its warnings call for the user's attention."""
        return self.state.label not in ("Running", "Succeeded") or bool(self.status.warnings)

    @property
    def is_failing(self) -> bool:
        """Whether its failures are the first thing to look at, whatever else it waits for."""
        return self.state.is_bad or bool(not self.status.completion_time and _failing(self.status))

    @property
    def question(self) -> Question | None:
        """That of the status, unless an edit of the objective has answered it since."""
        question = self.status.question
        return question if question and question.about.startswith(self.spec.objective.digest) else None

    def silent(self, since: datetime, runner: str, advice: str) -> "Snapshot":
        """The search as it stood when its runner was last heard of."""
        when = f"{since.astimezone():%Y-%m-%d %H:%M:%S %Z}"
        message = f"{runner} has been silent since {when}, and this is how things stood then. {advice}"
        state = State(self.status.phase, Reason.SILENT, message, "Silent")
        return replace(
            self, status=with_clocks(self.status, since, is_open=False), time=since, unattended=state
        )

    def reopened(self, awaited: str) -> "Snapshot":
        """The search as waiting for `awaited`, if it has more to do than its status knows."""
        if self.status.question and not self.question:
            cause = "Its question is answered"
        elif self.status.phase not in ("Succeeded", "Failed"):
            return self
        elif limit := raised_limit(self.spec, self.status):
            cause = f"budget.{limit} is now {self.spec.budget.to_json().get(limit, 'without a limit')}"
        elif self.filed_requests:
            cause = "More has been requested"
        elif not self.status.completion_time:
            cause = "Its spec has been edited"
        else:
            return self
        state = State("Running", Reason.REOPENED, f"{cause}, and the search waits for {awaited}", "Waiting")
        return replace(self, status=self.status.but(phase="Running", completion_time=None), unattended=state)

    @property
    def gpus(self) -> int:
        """Those that one individual is given. A study gives none, and nor does a machine that has none."""
        return self.spec.gpus if self.spec.trainer and self.status.has_gpus is not False else 0

    @property
    def gpu_hours(self) -> float:
        return self.status.gpu_hours if self.gpus else 0

    @cached_property
    def waiting_requests(self) -> list[Request]:
        """Those that are neither done nor refused."""
        done = {links_of(individual).request for individual in self.individuals}
        done |= {request.id for request in self.status.done_requests}
        refused = {(refusal.id, refusal.digest) for refusal in self.status.refused_requests}
        finished = {key for i in self.individuals if i.finished for key in (i.name, str(i.index))}
        return [
            request
            for request in (*self.spec.requests, *self.filed_requests)
            if not (request.id in done or (request.id, request.digest) in refused or request.stop in finished)
        ]

    @property
    def is_over(self) -> bool:
        """Whether nothing more will happen unless somebody edits, asks or runs."""
        return self.abandoned or (bool(self.status.completion_time) and not self.is_behind)

    @property
    def requirements_failed(self) -> bool:
        """Whether it waits for its user to mend the requirements, so that to wait for it is futile."""
        return self.state.reason == Reason.REQUIREMENTS_FAILED and not self.is_behind

    @cached_property
    def by_name(self) -> dict[str, Individual]:
        return {individual.name: individual for individual in self.individuals}

    @cached_property
    def originals(self) -> list[Individual]:
        """Without duplicates, by index."""
        return sorted(
            (i for i in self.individuals if role_of(i) is not Role.DUPLICATE), key=lambda i: i.index
        )

    @cached_property
    def ranked(self) -> list[Individual]:
        """Those with a score within the constraints, best first. Finals are not among them."""
        return ranked(self.spec, self.individuals)

    @cached_property
    def replaced(self) -> set[str]:
        """The names of those whose retry has a score, which counts in their place."""
        return replaced_by_retries(self.individuals)

    @cached_property
    def tried(self) -> list[Individual]:
        """The finished trainings of the search proper, best first, with the stopped and the failed."""
        ended = (i for i in self.originals if i.finished and role_of(i).can_win)
        return sorted((i for i in ended if i.name not in self.replaced), key=lambda i: rank_key(self.spec, i))

    @cached_property
    def front(self) -> dict[str, Individual]:
        """Under `secondaryObjectives`: the Pareto front by name, best first by the score."""
        members = front_of(self.spec.goals, self.ranked) if self.spec.secondary_objectives else []
        return {member.name: member for member in members}

    @cached_property
    def finalists(self) -> dict[str, Finalist]:
        """By name, best first."""
        return {finalist.individual: finalist for finalist in finalists(self.spec, self.individuals)}

    @cached_property
    def ranks(self) -> dict[str, int]:
        """By name, from 1 on. Once the finals have a winner, the finalists come first, by their means."""
        has_a_winner = any(finalist.can_win for finalist in self.finalists.values())
        leading = [name for name in self.finalists if has_a_winner and name in self.by_name]
        names = dict.fromkeys([*leading, *(individual.name for individual in self.ranked)])
        return {name: rank for rank, name in enumerate(names, 1)}

    @cached_property
    def winner(self) -> Individual | None:
        """That of the finals, with its mean for a score, or else the first of `ranked`."""
        return winner(self.spec, self.individuals)

    @cached_property
    def unranked(self) -> list[Individual]:
        """Those that were stopped or lie outside the constraints, and so have metrics but no rank."""
        standings = (Standing.STOPPED, Standing.OUTSIDE)
        return [i for i in self.originals if rank_key(self.spec, i)[0] in standings]

    @property
    def most_at_once(self) -> int:
        """A study whose spec has no `parallelism` opens as many trials as it is asked for."""
        is_limited = self.spec.trainer or "parallelism" in self.spec.model_fields_set
        return self.spec.parallelism if is_limited else len(self.individuals)

    @property
    def size_metric(self) -> str:
        return self.spec.algorithm.size_metric or "size"

    @cached_property
    def failures(self) -> list[list[Individual]]:
        """The failed individuals, grouped by cause, the most frequent first."""
        groups: dict[object, list[Individual]] = {}
        for individual in self.originals:
            if individual.status.phase == "Failed":
                groups.setdefault(_kind_of_failure(individual), []).append(individual)
        return sorted(groups.values(), key=len, reverse=True)

    @cached_property
    def warnings(self) -> dict[str, list[Individual]]:
        """Each distinct text with those that it concerns, the most frequent first."""
        groups: dict[str, list[Individual]] = {}
        for individual in self.originals:
            for warning in individual.status.warnings:
                groups.setdefault(warning, []).append(individual)
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))

    def find(self, wanted: str) -> Individual:
        """By name or index."""
        index = int(wanted) if wanted.isdecimal() else None
        for individual in self.individuals:
            if wanted == individual.name or index == individual.index:
                return individual
        raise UserError(f"{self.name}: has no individual {wanted}{suggestion(wanted, list(self.by_name))}")

    def original_of(self, individual: Individual) -> Individual:
        return self.by_name.get(links_of(individual).original or "", individual)


def _failing(status: SearchStatus) -> str | None:
    """A sentence, if all that have ended have failed, or most of the latest have."""
    counts, ended = status.counts, [each.phase for each in status.latest if each.phase != "Running"]
    if counts.failed and not (counts.succeeded or counts.stopped):
        many = f"All {counts.failed} individuals that have ended have failed."
        return many if counts.failed > 1 else "The only individual that has ended has failed."
    in_a_row = len(list(itertools.takewhile("Failed".__eq__, ended)))
    if in_a_row >= _ALARMING:
        return f"The last {in_a_row} individuals have failed."
    if (failed := ended.count("Failed")) >= max(_ALARMING, _ALARMING_SHARE * len(ended)):
        return f"Of the last {len(ended)} individuals, {failed} have failed."
    return None


def _kind_of_failure(individual: Individual) -> tuple[str | None, ...]:
    """Its reason, and the first sentence of its message and of its last words, without their numbers.

    What follows differs within one cause, as the sizes and units in a report of lacking memory do.
    """
    status = individual.status
    exception, line = last_words(status.log_tail or "")
    # A trainer that was ended from outside printed whatever it was busy with.
    said = exception or (line if status.reason == Reason.TRAINER_FAILED else "")
    sentences = (text.partition(". ")[0] for text in (status.message or "", said))
    return status.reason, *(re.sub(r"\w*\d\w*|\W", "", sentence) for sentence in sentences)


class IndividualCache:
    """The individuals that a source has read so far. One thread may write while others read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stored: dict[int, Individual] = {}
        self._as_read: dict[int, Individual] = {}
        self._changed: dict[int, Individual] = {}
        self._read_under: object = None

    def put(self, individual: Individual) -> None:
        with self._lock:
            self._stored[individual.index] = self._changed[individual.index] = individual

    def remove(self, index: int) -> None:
        with self._lock:
            for records in (self._stored, self._as_read, self._changed):
                records.pop(index, None)

    def as_read(self, spec: SearchSpec) -> list[Individual]:
        """As a runner with this spec reads them. One that has not changed is the same object as before."""
        with self._lock:
            # Steering edits the spec often, and changes nothing about how a record is read.
            read_under = spec.model_dump(exclude={"requests", "budget", "suspend"})
            due = self._changed if read_under == self._read_under else self._stored
            self._as_read.update(zip(due, as_the_runner_reads(spec, due.values()), strict=True))
            self._changed, self._read_under = {}, read_under
            return list(self._as_read.values())


def last_score(individual: Individual) -> CurvePoint | None:
    """How far an individual had come, for one that has no final score."""
    curve, stop = individual.status.curve, individual.status.stop
    if curve:
        return CurvePoint(step=curve.steps[-1], score=curve.scores[-1])
    # An individual that was stored without a curve still has the score by which it was stopped.
    if stop:
        return CurvePoint(step=stop.step, score=stop.score)
    return None
