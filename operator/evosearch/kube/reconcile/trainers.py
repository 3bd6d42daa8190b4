"""Looks at a search's Jobs, pods, logs and reports, and tells the search what it sees."""

import asyncio
from collections.abc import Callable
from datetime import datetime

from evosearch.api.base import Json
from evosearch.api.individual import Individual, Report
from evosearch.api.trainer import Trainer
from evosearch.contract.readings import Readings
from evosearch.kube.context import Context, for_each
from evosearch.kube.reconcile.records import Records
from evosearch.kube.reconcile.reports import Reports
from evosearch.kube.workload import pods
from evosearch.kube.workload.children import Children
from evosearch.kube.workload.logs import TrainerLog
from evosearch.kube.workload.sidecar_log import SidecarLog
from evosearch.search import Search
from evosearch.search.seen import Ended, Lost, Seen, Training

# Long enough for a healthy node. A slower log is left for a later pass, so that it holds up nobody else.
_LOG_WAIT_SECONDS = 0.25


class Trainers:
    def __init__(
        self,
        context: Context,
        search: Search,
        records: Records,
        reports: dict[int, Report],
        on_change: Callable[[Individual, Individual], None],
    ) -> None:
        """`on_change` is given an individual before and after."""
        self._context, self._search, self._records, self._on_change = context, search, records, on_change
        self._reports = Reports(context.owner, reports)
        self._logs: dict[tuple[int, int], TrainerLog] = {}
        """By index and attempt."""
        self.waiting: list[tuple[Json, Json | None]] = []
        """The Jobs whose trainer has yet to start, each with its pod."""

    @property
    def _trainer(self) -> Trainer:
        assert self._search.spec.trainer
        return self._search.spec.trainer

    async def observe(self, children: Children, now: datetime) -> None:
        self.waiting = []
        jobs, pod_of = {job["metadata"]["name"]: job for job in children.jobs}, children.pods_by_job()
        exited, ended_by_us = [], []
        for individual in list(self._search.history.active.values()):
            job = jobs.get(self._context.owner.job_name(individual.index, individual.attempt))
            pod = job and pod_of.get(job["metadata"]["uid"])
            state = pods.state_of(job, pod, now) if job else None
            if isinstance(state, pods.Running) and pod:
                changed = self._observe(individual, self._training(individual, pod, state), now)
                if (
                    changed
                    and changed.finished
                    and (changed.status.phase == "Failed" or self._trainer.metrics_file)
                ):
                    ended_by_us.append((changed, self._log_of(individual, pod)))
            elif isinstance(state, pods.Exited) and pod:
                exited.append((individual, self._log_of(individual, pod), state))
            elif isinstance(state, Lost):
                self._observe(individual, state, now)
            elif individual.status.phase == "Running":
                self._observe(individual, Lost(f"Its {'pod' if job else 'Job'} was deleted."), now)
            elif job:
                self.waiting.append((job, pod))
        await for_each(ended_by_us, lambda pair: self._add_last_lines(*pair, now))
        await self._conclude(exited, now)
        self._forget_unwanted()

    def close(self) -> None:
        for log in self._logs.values():
            log.close()

    def _observe(self, individual: Individual, seen: Seen, now: datetime) -> Individual | None:
        if changed := self._search.observe(individual.index, individual.attempt, seen, now):
            self._records.change(changed, now)
            self._on_change(individual, changed)
        return changed

    def _training(self, individual: Individual, pod: Json, state: pods.Running) -> Training:
        folder = self._folder(individual)
        if self._trainer.reports_to_status:
            return Training(state.since, self._reports.readings(self._search.spec, individual), folder)
        log = self._log_of(individual, pod)
        log.follow()
        return Training(state.since, log.readings, folder, log.tail, log.bookmark)

    async def _add_last_lines(self, individual: Individual, log: TrainerLog, now: datetime) -> None:
        await log.fetch_tail()
        self._records.change(individual.with_status(log_tail=log.tail() or None), now)

    async def _conclude(
        self, exited: list[tuple[Individual, TrainerLog, pods.Exited]], now: datetime
    ) -> None:
        reads = [log.read_to_end(self._needs_log(state), state) for _, log, state in exited]
        if reads:
            await asyncio.wait(reads, timeout=_LOG_WAIT_SECONDS)
        for (individual, log, state), read in zip(exited, reads, strict=True):
            if read.done():
                self._observe(individual, await self._ending(individual, log, read.result(), state), now)
            else:
                read.remove_done_callback(self._wake)
                read.add_done_callback(self._wake)

    async def _ending(
        self, individual: Individual, log: TrainerLog, log_is_whole: bool, state: pods.Exited
    ) -> Ended | Lost:
        if isinstance(log, SidecarLog):
            return log.ending(state, log_is_whole, self._folder(individual))
        readings = log.readings
        if self._trainer.reports_to_status:
            if not readings.state.scores_seen or self._needs_log(state):
                # The watch may be behind.
                self._reports.put(individual, await self._records.report_of(individual))
            readings = self._reports.joined_with(readings, log_is_whole, individual)
        elif not log_is_whole and self._needs_log(state) and not self._message_is_whole(state):
            readings = Readings(self._search.spec)  # the last score that was read may be a half-trained one
        readings.add_termination_message(state.message)
        if not state.failure and not log_is_whole and not readings.has_needed_metrics():
            return Lost("Its log could not be read from its node.")
        return Ended(state.since, state.until, readings, state.failure, self._folder(individual), log.tail)

    def _needs_log(self, state: pods.Exited) -> bool:
        has_result = self._message_is_whole(state) and self._search.spec.objective.aggregate == "Last"
        return not state.failure and not has_result

    def _message_is_whole(self, state: pods.Exited) -> bool:
        readings = Readings(self._search.spec)
        readings.add_termination_message(state.message)
        return readings.has_needed_metrics()

    def _folder(self, individual: Individual) -> str | None:
        return self._context.owner.output_path(individual.index) if self._trainer.output else None

    def _log_of(self, individual: Individual, pod: Json) -> TrainerLog:
        key = individual.index, individual.attempt
        if key not in self._logs:
            name = pod["metadata"]["name"]
            kind = SidecarLog if self._trainer.metrics_file else TrainerLog
            self._logs[key] = kind(self._context, self._search.spec, name, individual.status)
        return self._logs[key]

    def _forget_unwanted(self) -> None:
        for key in [key for key in self._logs if not self._search.wants(*key)]:
            self._logs.pop(key).close()
        self._reports.keep_only(self._search.history.active.keys())

    def _wake(self, _: object) -> None:
        self._context.due.set()
