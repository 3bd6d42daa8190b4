"""Reads what trainers have reported, in their logs, their Individuals and their termination messages."""

import asyncio
import dataclasses
from collections.abc import Set

from evosearch.api.individual import Individual, IndividualStatus, Report
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import Trainer
from evosearch.contract.readings import Readings
from evosearch.contract.records import TAG
from evosearch.kube.context import Context
from evosearch.kube.names import Owner
from evosearch.kube.reconcile.records import IndividualStore
from evosearch.kube.workload.launch import Launch
from evosearch.kube.workload.logs import TrainerLog
from evosearch.kube.workload.pods import Exited, Running, node_of
from evosearch.kube.workload.sidecar import SidecarLog, reads_for
from evosearch.search import Search, asking
from evosearch.search.attempt_state import Ended, Lost, Training, lost_a_peer


async def with_root_cause(context: Context, spec: SearchSpec, launch: Launch, ended: Ended) -> Ended:
    """`ended` blames the first bad exit, and stands unless that pod only missed another."""
    if launch.size == 1 or not ended.failure or not lost_a_peer(ended.log_tail()):
        return ended
    suspects = launch.bad_exits(ended.until)[1:]
    logs = await asyncio.gather(*(_last_lines(context, spec, suspect) for suspect in suspects))
    for suspect, log in zip(suspects, logs, strict=True):
        if not lost_a_peer(log.tail()):
            node = node_of(launch.pod_named(suspect.pod))
            return dataclasses.replace(ended, failure=suspect.failure, log_tail=log.tail, node=node)
    return ended


async def _last_lines(context: Context, spec: SearchSpec, end: Exited) -> TrainerLog:
    log = TrainerLog(context, spec, end.pod, IndividualStatus())
    await log.fetch_tail(end)
    return log


class Reports:
    def __init__(self, owner: Owner, latest: dict[int, Report]) -> None:
        """`latest` is filled by the watch, by index."""
        self._owner, self._latest = owner, latest
        self._read: dict[int, tuple[Report | None, Readings]] = {}

    def put(self, individual: Individual, report: Report | None) -> None:
        if report:
            self._latest[individual.index] = report

    def readings(self, spec: SearchSpec, individual: Individual) -> Readings:
        """Return the readings of the current attempt. They are the same object until it reports again."""
        index, report = individual.index, self._latest.get(individual.index)
        if report and report.job != self._owner.job_name(index, individual.attempt):
            report = None
        if index not in self._read or self._read[index][0] is not report:
            readings = Readings(spec)
            if report:
                readings.add_report(report)
            self._read[index] = report, readings
        return self._read[index][1]

    def joined_with(self, logged: Readings, log_is_whole: bool, individual: Individual) -> Readings:
        """A log may have lost its start to rotation, and a report its end to an outage."""
        reported = self.readings(logged.spec, individual)
        if not log_is_whole:
            return reported
        reported.close()
        log_curve, report_curve = logged.curve, reported.curve
        if logged.state.doubt and report_curve:
            return reported
        if logged.spec.objective.aggregate == "Mean":  # the points of two means cannot be joined
            return reported if logged.depends_on_gap and report_curve else logged
        if not report_curve or (log_curve and not logged.depends_on_gap and _starts_alike(logged, reported)):
            logged.add_final(
                {name: value for name, value in reported.last.items() if name not in logged.last}
            )
            return logged
        for step, score in log_curve.points():
            if step > report_curve.steps[-1]:
                is_best = step == logged.state.best_step
                reported.add(logged.state.best if is_best else {logged.spec.objective.metric: score}, step)
        reported.add_final(logged.last)
        return reported

    def forget(self, index: int) -> None:
        """Drop its reader, since its next pod has a log of its own, even within the same attempt."""
        self._latest.pop(index, None)
        self._read.pop(index, None)

    def keep_only(self, indices: Set[int]) -> None:
        for kept in (self._latest, self._read):
            for index in kept.keys() - indices:
                del kept[index]


def _starts_alike(logged: Readings, reported: Readings) -> bool:
    has_as_many = logged.state.scores_seen >= reported.state.scores_seen
    return has_as_many and next(logged.curve.points()) == next(reported.curve.points())


class Readers:
    def __init__(
        self, context: Context, search: Search, records: IndividualStore, reports: dict[int, Report]
    ) -> None:
        self._context, self._search, self._records = context, search, records
        self._reports = Reports(context.owner, reports)
        self._logs: dict[tuple[int, int], TrainerLog] = {}
        """By index and attempt."""

    @property
    def _trainer(self) -> Trainer:
        assert self._search.spec.trainer
        return self._search.spec.trainer

    def training(self, individual: Individual, launch: Launch, state: Running) -> Training | Ended:
        folder, node = self._folder(individual), node_of(launch.pods[0])
        if self._trainer.reports_to_status:
            return Training(
                state.since, self._reports.readings(self._search.spec, individual), folder, node=node
            )
        log = self._log_of(individual, launch, state)
        log.follow()
        if isinstance(log, SidecarLog) and (failure := log.early_failure):
            return Ended(state.since, self._context.clock(), log.readings, failure, folder, node=node)
        return Training(state.since, log.readings, folder, log.tail, log.bookmark, node)

    def last_read(self, individual: Individual, launch: Launch, state: Exited) -> asyncio.Task[bool]:
        return self._log_of(individual, launch, state).read_to_end(self._needs_log(state), state)

    async def ending(self, individual: Individual, launch: Launch, state: Exited) -> Ended | Lost:
        """Once `last_read` is done."""
        log = self._log_of(individual, launch, state)
        is_whole = self.last_read(individual, launch, state).result()
        if isinstance(log, SidecarLog) and not reads_for(launch.job, self._search.spec):
            ending: Ended | Lost = Lost(
                "Its metrics file was read for another objective.", is_excused=True, is_void=True
            )
        elif isinstance(log, SidecarLog):
            ending = log.ending(state, is_whole, self._folder(individual))
        else:
            ending = await self._ending(individual, log, is_whole, state)
        if isinstance(ending, Ended) and not state.failure and ending.readings.depends_on_gap:
            ending = Lost("Part of its log was lost unread, and could have changed its score.", is_void=True)
        if isinstance(ending, Lost):
            return dataclasses.replace(ending, since=state.since, until=state.until)
        ending = dataclasses.replace(ending, node=node_of(launch.pod_named(state.pod)), bookmark=log.bookmark)
        return await with_root_cause(self._context, self._search.spec, launch, ending)

    def lacks_last_lines(self, ended_by_us: Individual) -> bool:
        """A failure's are worth a call of their own, and so are those of a log that is never followed."""
        return ended_by_us.status.phase == "Failed" or bool(self._trainer.metrics_file)

    async def last_lines(self, individual: Individual, launch: Launch) -> str | None:
        log = self._log_of(individual, launch)
        await log.fetch_tail()
        return log.tail() or None

    def with_last_readings(self, individual: Individual, lost: Lost) -> Lost:
        """The log may have grown since the last look, and the next attempt may have nothing to add to it."""
        log = self._logs.get((individual.index, individual.attempt))
        if not log or self._trainer.reports_to_status:
            return lost
        return dataclasses.replace(lost, readings=log.readings)

    def forget(self, individual: Individual) -> None:
        """Its next pod has a log of its own, even if the attempt is the same."""
        if log := self._logs.pop((individual.index, individual.attempt), None):
            log.close()
        self._reports.forget(individual.index)

    def forget_unwanted(self) -> None:
        for key in [key for key in self._logs if not self._search.wants(*key)]:
            self._logs.pop(key).close()
        self._reports.keep_only(self._search.history.active.keys())

    def close(self) -> None:
        for log in self._logs.values():
            log.close()

    async def _ending(
        self, individual: Individual, log: TrainerLog, log_is_whole: bool, state: Exited
    ) -> Ended | Lost:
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

    def _needs_log(self, state: Exited) -> bool:
        has_result = self._message_is_whole(state) and self._search.spec.objective.aggregate == "Last"
        return not state.failure and not has_result

    def _message_is_whole(self, state: Exited) -> bool:
        readings = Readings(self._search.spec)
        readings.add_termination_message(state.message)
        return readings.has_needed_metrics()

    def _folder(self, individual: Individual) -> str | None:
        return self._context.owner.output_path(individual.index) if self._trainer.output else None

    def _log_of(
        self, individual: Individual, launch: Launch, state: Running | Exited | None = None
    ) -> TrainerLog:
        key, status = (individual.index, launch.attempt), individual.status
        # `report()` takes precedence over a metrics file, and its termination message shows that it was used.
        has_reported = isinstance(state, Exited) and TAG in state.message and self._message_is_whole(state)
        kind = SidecarLog if self._trainer.metrics_file and not has_reported else TrainerLog
        if self._trainer.metrics_file and has_reported:
            status = IndividualStatus()  # its bookmark is the sidecar's
            if isinstance(self._logs.get(key), SidecarLog):
                self._logs.pop(key).close()
        if key not in self._logs:
            first_pod, since = launch.pods[0]["metadata"]["name"], state.since if state else None
            series = asking.series_for(self._search.history, individual)
            self._logs[key] = kind(self._context, self._search.spec, first_pod, status, since, series)
        return self._logs[key]
