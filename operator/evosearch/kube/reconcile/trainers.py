"""Looks at a search's Jobs and pods, and tells the search what it sees."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Callable
from datetime import UTC, datetime

from evosearch.api.individual import Individual, Report
from evosearch.api.reasons import Reason
from evosearch.kube.context import Context, for_each
from evosearch.kube.reconcile.readers import Readers
from evosearch.kube.reconcile.records import IndividualStore
from evosearch.kube.workload import pods
from evosearch.kube.workload.calls import PATH_SAVER
from evosearch.kube.workload.children import Children
from evosearch.kube.workload.code import code_of
from evosearch.kube.workload.folders import FOLDER_MAKER
from evosearch.kube.workload.launch import Launch, index_of
from evosearch.kube.workload.pods import Exited, Running
from evosearch.kube.workload.slow_starts import AvoidedNodes, SlowStarts
from evosearch.search import Search, asking
from evosearch.search.attempt_state import AttemptState, Ended, Lost, Waiting

# Long enough for a healthy node. A slower log is left for a later pass, so that it holds up nobody else.
_LOG_WAIT_SECONDS = 0.25


class Trainers:
    def __init__(
        self,
        context: Context,
        search: Search,
        records: IndividualStore,
        reports: dict[int, Report],
        on_change: Callable[[Individual, Individual], None],
    ) -> None:
        """`on_change` is given an individual before and after."""
        self._context, self._search, self._records, self._on_change = context, search, records, on_change
        self._readers = Readers(context, search, records, reports)
        self._last_look: datetime | None = None
        self._wake_at: datetime | None = None
        self.waiting: list[Launch] = []
        """Those whose trainer has yet to start."""
        self.avoided_nodes, self.slow_starts = AvoidedNodes(), SlowStarts(context)
        self.image_has_a_shell = True
        for individual in search.history.active.values():
            if individual.status.reason == Reason.NODE_FAULT and individual.status.node:
                self.avoided_nodes.note_fault(individual.status.node, context.clock())

    async def observe(self, children: Children, now: datetime) -> None:
        self.waiting, self._wake_at = [], None
        launches = {launch.name: launch for launch in children.launches()}
        exited, lacking_last_lines = [], []
        for individual in list(self._search.history.active.values()):
            if asking.is_open(self._search.history, individual):
                continue
            launch = launches.get(self._context.owner.job_name(individual.index, individual.attempt))
            if not launch:
                self._observe_without_job(individual, children, now)
                continue
            state = self._state_of(individual, launch, now)
            if isinstance(state, Lost) and any(map(pods.is_past_its_deadline, launch.pods)):
                if ended := self._at_its_deadline(individual, launch, state.until or now):
                    lacking_last_lines.append((ended, launch))
                    continue
                individual = self._search.history[individual.index]
            if isinstance(state, Waiting | Lost):
                self._observe_at_rest(individual, launch, state, now)
                continue
            individual = self._after_its_start(individual, launch, state, now)
            if isinstance(state, Exited):
                exited.append((individual, launch, state))
                continue
            training = self._readers.training(individual, launch, state)
            changed = self._observe(individual, dataclasses.replace(training, code=code_of(launch.job)), now)
            if changed and changed.finished and self._readers.lacks_last_lines(changed):
                lacking_last_lines.append((changed, launch))
        await for_each(lacking_last_lines, lambda pair: self._add_last_lines(*pair, now))
        await self._conclude(exited, now)
        self._readers.forget_unwanted()
        self._last_look = now

    def wake_at(self, now: datetime) -> datetime | None:
        return min(filter(None, [self._wake_at, self.avoided_nodes.wake_at(now)]), default=None)

    def close(self) -> None:
        self._readers.close()

    def _observe(self, individual: Individual, seen: AttemptState, now: datetime) -> Individual | None:
        if isinstance(seen, Lost):
            seen = self._readers.with_last_readings(individual, seen)
        if changed := self._search.observe(individual.index, individual.attempt, seen, now):
            self._records.change(changed, now)
            self._on_change(individual, changed)
        return changed

    def _state_of(
        self, individual: Individual, launch: Launch, now: datetime
    ) -> Waiting | Running | Exited | Lost:
        state = launch.state(now)
        if isinstance(state, Exited) and state.container in (FOLDER_MAKER, PATH_SAVER):
            self.image_has_a_shell = False  # which makes this Job outdated
            return Waiting()
        if isinstance(state, Running) and (time := launch.decides_at(now)):
            self._wake_at = min(self._wake_at or time, time)
        if not isinstance(state, Waiting):
            return state
        if individual.status.phase == "Running" and not launch.was_suspended:
            return launch.lost("Its pod was deleted.", now)
        if blamed := self.slow_starts.blamed_node(launch, now):
            node, complaint = blamed
            return Lost(f"The node {node} could not start its pod: {complaint}", faulty_node=node)
        return state

    def _observe_without_job(self, individual: Individual, children: Children, now: datetime) -> None:
        if individual.status.phase == "Running" or individual.status.question:
            left = [pod for pod in children.pods if index_of(pod) == individual.index]
            until = (pods.finished_at(left[-1]) or now) if left else self._last_seen_training(individual)
            self._observe(individual, Lost("Its Job was deleted.", until=until), now)

    def _observe_at_rest(
        self, individual: Individual, launch: Launch, state: Waiting | Lost, now: datetime
    ) -> None:
        if isinstance(state, Waiting):
            self.waiting.append(launch)
            if individual.status.phase == "Pending":
                return
        elif state.faulty_node:
            self.avoided_nodes.note_fault(state.faulty_node, now)
        if self._observe(individual, state, now):
            self._readers.forget(individual)

    def _at_its_deadline(self, individual: Individual, launch: Launch, until: datetime) -> Individual | None:
        """Show the search the last moment of a trainer that the kubelet ended. Returns it if that ends it."""
        self.slow_starts.note_time_to_start(launch, launch.started_at or until)
        if not launch.started_at:
            return None
        training = self._readers.training(individual, launch, Running(launch.started_at))
        changed = self._observe(individual, training, until)
        return changed if changed and changed.finished else None

    def _after_its_start(
        self, individual: Individual, launch: Launch, state: Running | Exited, now: datetime
    ) -> Individual:
        since = individual.status.attempt_start_time
        if since and launch.was_suspended and state.since > since:
            # It was suspended and resumed while no operator looked, so this is another pod.
            self._observe(individual, Waiting("It was suspended.", self._last_seen_training(individual)), now)
            self._readers.forget(individual)
            individual = self._search.history[individual.index]
        if individual.status.phase == "Pending" and not individual.status.question:
            self.slow_starts.note_start(launch, state.since)
            self.avoided_nodes.note_start(pods.node_of(launch.pods[0]))
        return individual

    def _last_seen_training(self, individual: Individual) -> datetime | None:
        """Estimate when a vanished pod last trained. The operator may have been down since then."""
        if self._last_look:
            return self._last_look
        status = individual.status
        if status.progress and status.progress.bookmark:
            with contextlib.suppress(ValueError):
                return datetime.fromisoformat(status.progress.bookmark.timestamp).astimezone(UTC)
        return status.attempt_start_time

    async def _add_last_lines(self, individual: Individual, launch: Launch, now: datetime) -> None:
        last_lines = await self._readers.last_lines(individual, launch)
        self._records.change(individual.with_status(log_tail=last_lines), now)

    async def _conclude(self, exited: list[tuple[Individual, Launch, Exited]], now: datetime) -> None:
        reads = [self._readers.last_read(*each) for each in exited]
        if reads:
            await asyncio.wait(reads, timeout=_LOG_WAIT_SECONDS)
        for (individual, launch, state), read in zip(exited, reads, strict=True):
            if read.done():
                ending = await self._readers.ending(individual, launch, state)
                if isinstance(ending, Ended):
                    ending = dataclasses.replace(ending, code=code_of(launch.job))
                changed = self._observe(individual, ending, now)
                if changed and changed.status.question:
                    self._readers.forget(individual)  # its log will be read again
                    self._context.due.set()
            else:
                read.remove_done_callback(self._wake)
                read.add_done_callback(self._wake)

    def _wake(self, _: object) -> None:
        self._context.due.set()
