"""What `evosearch run` and `Study` share: a search, its clock and its status, kept in step with a run folder.

A runner starts and watches trainings. It passes what it sees to a `Driver`, which calls the core and stores
what changes. `open_folder` makes the driver for a new search, or for one that an earlier run left.
"""

import secrets
from collections.abc import Set
from datetime import datetime
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.defaults import with_defaults_recorded
from evosearch.api.errors import SpecError, read_spec
from evosearch.api.individual import Individual
from evosearch.api.requests import Request
from evosearch.api.spec import EDITABLE, SearchSpec, edited_fields, fingerprints
from evosearch.api.status import SearchStatus
from evosearch.clock import Clock, utc_now
from evosearch.errors import UserError
from evosearch.history.budget import amount
from evosearch.local.attempt import ending_in, last_seen_in
from evosearch.local.folder import FORMAT_VERSION, RunFolder, StoredSearch
from evosearch.local.inbox import Inbox
from evosearch.local.inputs import note_origin
from evosearch.local.process import kill_strays
from evosearch.local.warm_start import earlier_results
from evosearch.search import Search, asking, checked_spec, summarize
from evosearch.search.attempt_state import AttemptState, Lost
from evosearch.search.planner import Plan
from evosearch.search.status import with_clocks
from evosearch.search.write_buffer import WriteBuffer

_STEERED = ("suspend", "budget", "objective", "parameters")
_NAME_CHARACTERS, _MOST_EDITED = 32, 20
# The user may stop a run any number of times.
RUN_STOPPED = Lost("The run was stopped.", is_excused=True)


class Driver:
    """Without a folder, the search is kept in memory alone. One thread at a time may call a driver."""

    def __init__(
        self,
        search: Search,
        folder: RunFolder | None = None,
        stored: StoredSearch | None = None,
        clock: Clock = utc_now,
    ) -> None:
        self.search, self.folder, self.clock = search, folder, clock
        self.status = stored.status if stored else SearchStatus()
        self.last_plan = Plan(wake_at=clock())
        self.is_active = False
        """Whether a runner is at work. Only that time counts towards `maxDuration`."""
        self.has_unsaved_changes = False
        self._stored, self._inbox = stored, Inbox(folder) if folder else None
        self._unsaved = WriteBuffer(search.spec.objective)
        self._pruned: set[int] = set()

    def observe(self, index: int, attempt: int, seen: AttemptState) -> Individual | None:
        """Tell the search how an attempt is going. Returns the record if it has changed."""
        changed = self.search.observe(index, attempt, seen, self.clock())
        self._put([changed] if changed else [])
        return changed

    def wants(self, index: int, attempt: int) -> bool:
        """As `Search.wants`. An attempt that waits for an answer is over, since the folder keeps its log."""
        return self.search.wants(index, attempt) and not self.search.history[index].status.question

    def plan(self, launched: Set[int], most_waiting: int | None = None) -> Plan:
        """As `Search.plan`. Call `flush` before you start any training."""
        history = self.search.history
        # One score can answer the questions of the others.
        while due := next((i for i in history.active.values() if asking.is_answered(history, i)), None):
            self.observe(due.index, due.attempt, ending_in(self.folder, self.search, due, self.clock()))
        now, before = self.clock(), self.last_plan
        plan = self.last_plan = self.search.plan(now, self.status.elapsed(now), launched, most_waiting)
        self._put(plan.new + plan.changed)
        self.has_unsaved_changes |= (plan.verdict, plan.obstacle) != (before.verdict, before.obstacle)
        self._set_clock(now)
        return plan

    @property
    def is_time_to_plan(self) -> bool:
        now = self.clock()
        # The plan does not know the time-outs of the trainings that have begun since it was made.
        times = [self.last_plan.wake_at, self.search.wake_at(now, self.status.elapsed(now))]
        return any(time <= now for time in times if time)

    def set_parallelism(self, slots: int) -> None:
        if slots != self.search.spec.parallelism:
            self.search.edit(self.search.spec.model_copy(update={"parallelism": slots}))

    def read_inbox(self) -> bool:
        """Hand requests and edits to the search. If this returns True, call `plan` and then `save`."""
        if not (self._inbox and self._stored):
            return False
        files = self._inbox.take()
        for file in files:
            try:
                if isinstance(item := self._inbox.read(file), Request):
                    self.submit(item)
                else:
                    self._stored, spec = self._stored.but(status=self.summarize()).edited(item)
                    self.status = self.status.but(fingerprints=self._stored.status.fingerprints)
                    changed = {field: getattr(spec, field) for field in _STEERED}
                    self.search.edit(self.search.spec.model_copy(update=changed))
            except (ValueError, AttributeError, TypeError):
                kept = file.rename(file.with_suffix(".refused"))
                self.search.requests.refuse(file.name, f"{kept} is damaged, or was not written by evosearch.")
        return bool(files)

    @property
    def only_asks(self) -> bool:
        """Whether nothing will happen until the search's question is answered."""
        return not self.search.history.is_training and asking.open_question(self.search.history) is not None

    def train_again(self) -> None:
        """Let the individuals that wait for an answer train again, since their trainer may have changed."""
        for individual in list(self.search.history.active.values()):
            if question := individual.status.question:
                self.search.history.put(individual.with_status(question=question.but(about="")))
                self.observe(individual.index, individual.attempt, Lost("Its trainer may have been edited."))

    def note_edits(self, names: list[str]) -> None:
        """Name these in the status, if anything was trained with them as they were before."""
        if names and (
            self.search.history.is_training or any(i.status.metrics for i in self.search.history.finished)
        ):
            self.status = _with_edits(self.status, names)

    def submit(self, request: Request) -> None:
        """The next plan meets the request, or refuses it."""
        self.search.requests.waiting.append(request)

    def raise_if_refused(self, request: Request) -> None:
        """The caller hears of the refusal, so the status need not list it."""
        if refusal := self.search.requests.refused.pop(request.id, None):
            raise UserError(refusal.message)

    def flush(self) -> None:
        """Append the records that are due to the journal. If that fails, they stay due."""
        if self.folder:
            due = self._unsaved.due(self.clock())
            self.folder.append(due)
            for individual in due:
                self._unsaved.stored(individual, self.clock())

    def prune(self, in_use: Set[int] = frozenset()) -> None:
        """Apply `retention`, except to the individuals `in_use`, whose trainers have yet to exit."""
        history = self.search.history
        if self.folder and self.search.spec.retention:
            finished = {individual.index for individual in history.finished}
            for index in finished - self.search.kept_indices() - in_use - self._pruned:
                self.folder.remove_output(history[index].name)
                self._pruned.add(index)

    def pause(self) -> None:
        """Stop the clock, since the runner is leaving."""
        self.has_unsaved_changes |= self.is_active
        self.is_active = False
        self._set_clock(self.clock())

    def summarize(self) -> SearchStatus:
        plan, now = self.last_plan, self.clock()
        status = summarize(self.search, self.status, now, plan.verdict, plan.obstacle)
        self.status = status if self.is_active else with_clocks(status, now, is_open=False)
        return self.status

    def save(self) -> None:
        """Store the records that are due and then the status, and empty the inbox of what they cover."""
        if self.folder and self._stored and self._inbox:
            self.flush()
            self.folder.save(self._stored.but(status=self.summarize(), saved_at=self.clock()))
            self._inbox.clear()
            self.has_unsaved_changes = False

    def _put(self, individuals: list[Individual]) -> None:
        for individual in individuals if self.folder else ():
            self._unsaved.put(individual, self.clock())
            self.has_unsaved_changes = True

    def _set_clock(self, now: datetime) -> None:
        search, is_at_work = self.search, self.is_active and not self.last_plan.verdict
        is_open = is_at_work and not (search.spec.suspend or asking.open_question(search.history))
        is_training = is_at_work and self.search.history.is_training
        self.status = with_clocks(self.status, now, is_open, search.is_in_finals, is_training)


def open_folder(
    folder: RunFolder,
    name: str,
    written: Json,
    directory: Path | None = None,
    *,
    is_applied: bool = True,
    clock: Clock = utc_now,
) -> Driver:
    """Begin a search in a locked folder, or take up the one that is there. A bad spec changes nothing.

    A spec that `is_applied` comes from the user's file or script, and is merged with the folder's. Any other
    replaces the folder's. `directory` is where the trainers start, if the search has any.
    """
    now = clock()
    earlier = folder.search() if folder.holds_a_search() else None
    applied = written if is_applied else earlier.last_applied if earlier else None
    written = merged_spec(folder, written) if is_applied else written
    spec, individuals = checked_spec(written, folder.status_if_begun()), folder.individuals()
    if earlier and individuals:
        _refuse_edits(folder, earlier, written)
        _refuse_another_search(folder, earlier, name if directory else earlier.name, spec)
        kill_strays(folder.logs)
        # The time without a runner does not count towards `maxDuration`.
        status = with_clocks(earlier.status, earlier.saved_at, is_open=False)
        if written != earlier.spec:
            status = status.but(completion_time=None, fingerprints=fingerprints(written))
        name, individuals = earlier.name, list(map(folder.with_latest_report, individuals))
    else:
        seed = secrets.randbits(31) if spec.seed is None else spec.seed
        status = with_defaults_recorded(SearchStatus(fingerprints=fingerprints(written)), spec, seed)
    assert status.seed is not None
    search = Search(spec, status.seed, lambda index: _individual_name(name, index), individuals)
    search.resume(status, is_edited=False)
    individuals = [_recovered(folder, search, i, earlier.saved_at if earlier else now) for i in individuals]
    if spec.warm_start and search.awaits_warm_start:
        individuals = search.take_warm_start(earlier_results(spec.warm_start), now)
    edited = note_origin(folder, spec, directory) if directory else []
    if any(individual.status.metrics for individual in search.history.finished):
        status = _with_edits(status, edited)
    stored = StoredSearch(
        version=FORMAT_VERSION, name=name, spec=written, last_applied=applied, status=status, saved_at=now
    )
    if earlier:
        # First, so that a kill in between cannot add the time without a runner to anybody's training.
        folder.rewrite(individuals)
    folder.save(stored)
    if not earlier:
        folder.rewrite(individuals)
    driver = Driver(search, folder, stored, clock)
    if edited or not directory:
        driver.train_again()
    return driver


def _with_edits(status: SearchStatus, names: list[str]) -> SearchStatus:
    return status.but(edited_files=tuple(dict.fromkeys([*names, *status.edited_files]))[:_MOST_EDITED])


def merged_spec(folder: RunFolder, given: Json) -> Json:
    """The folder's spec with what has changed in `given` since it was last applied, as by `kubectl apply`."""
    if not folder.holds_a_search():
        return given
    stored = folder.search()
    last = stored.last_applied or _presumably_applied(stored.spec, given)
    merged = _merged(*map(with_parameters_by_name, (last, given, stored.spec)))
    return merged | {"parameters": list(merged["parameters"].values())}


def with_parameters_by_name(spec: Json) -> Json:
    """So that a change to one parameter is no change to the others."""
    return spec | {"parameters": {parameter["name"]: parameter for parameter in spec["parameters"]}}


def _merged(last: Json, given: Json, live: Json) -> Json:
    """A three-way merge. Mappings are merged field by field, and a list is one value."""
    merged = {}
    for field in given | live:
        before, new, current = last.get(field), given.get(field), live.get(field)
        mappings = [each for each in (before, new, current) if isinstance(each, dict)]
        # The fields of a parameter mean nothing to one of another type.
        if len(mappings) == 3 and len({repr(each.get("type")) for each in mappings if "name" in each}) < 2:
            merged[field] = _merged(*mappings)
        # Compared as text, since Python takes 1 for True and ignores the order of a mapping.
        elif field in (source := live if repr(before) == repr(new) else given):
            merged[field] = source[field]
    return merged


def _presumably_applied(live: Json, given: Json) -> Json:
    """For a folder that does not remember: a suspension and a higher limit are taken for later edits."""
    raised = {
        name: limit
        for name, limit in given["budget"].items()
        if amount(live["budget"].get(name) or 0) > amount(limit or 0) > 0
    }
    return live | {"budget": live["budget"] | raised, "suspend": None}


def _recovered(folder: RunFolder, search: Search, individual: Individual, when: datetime) -> Individual:
    """An individual that is stored as running lost its trainer `when` the last run was killed."""
    if individual.status.phase != "Running":
        return individual
    index, attempt = individual.index, individual.attempt
    for seen in filter(None, [last_seen_in(folder, search, individual), RUN_STOPPED]):
        individual = search.observe(index, attempt, seen, when) or individual
    return individual


def _refuse_edits(folder: RunFolder, earlier: StoredSearch, written: Json) -> None:
    allowed = ["objective"] if earlier.status.lets_objective_change else []
    if edited := [f for f in edited_fields(earlier.status.fingerprints, written) if f not in allowed]:
        raise SpecError(
            *(f"spec.{field}: differs from the search in {folder.path}" for field in edited),
            f"Only {', '.join(EDITABLE)} may change, and objective until an individual has a score."
            " Name a new --dir; to build on these results, add"
            f" --set warmStart.file={folder.path}",
        )


def _refuse_another_search(folder: RunFolder, earlier: StoredSearch, name: str, spec: SearchSpec) -> None:
    """A slip in --dir must not pass for an edit, since it would mix two searches for good."""
    before = read_spec(earlier.spec, earlier.status)
    names = {parameter.name for parameter in before.parameters}
    is_edited = (spec.parameters, spec.trainer_digest) != (before.parameters, before.trainer_digest)
    if names.isdisjoint(parameter.name for parameter in spec.parameters):
        raise SpecError(
            f"spec.parameters: has none in common with the search in {folder.path}; name a new --dir"
        )
    if is_edited and name != earlier.name:
        raise SpecError(
            f"metadata.name: is {name}, and {folder.path} holds {earlier.name}, which has other parameters or"
            " another trainer. To edit that search, use its name; otherwise name a new --dir"
        )


def _individual_name(search: str, index: int) -> str:
    prefix = search[:_NAME_CHARACTERS].rstrip("-.")
    return f"{prefix}-{index:04d}" if index >= 0 else f"{prefix}-w{-index:03d}"
