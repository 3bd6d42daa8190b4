"""Turns what a search's trainers do into changes of its individuals."""

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta

from evosearch.api.base import Json, seconds
from evosearch.api.individual import Individual, Report
from evosearch.api.trainer import CONTAINER, Trainer
from evosearch.contract.log_reader import LogReader
from evosearch.contract.readings import Readings
from evosearch.kube.context import Context
from evosearch.kube.reconcile.records import Records
from evosearch.kube.workload import pods
from evosearch.kube.workload.children import Children
from evosearch.kube.workload.logs import TrainerLog
from evosearch.search import Search, attempts
from evosearch.search.stopping import halving

# Long enough for a healthy node. A slower log is left for a later pass, so that it holds up nobody else.
_LOG_WAIT_SECONDS = 0.25


class Trainers:
    def __init__(
        self,
        context: Context,
        search: Search,
        records: Records,
        reports: dict[int, Report],
        change: Callable[[Individual], None],
    ) -> None:
        self._context, self._search, self._records = context, search, records
        self._reports, self._change = reports, change
        self._logs: dict[str, TrainerLog] = {}
        self.live_scores: dict[int, float] = {}
        self.waiting: list[tuple[Json, Json | None]] = []
        """The Jobs whose trainer has yet to start, each with its pod."""
        self.next_timeout: datetime | None = None

    @property
    def _trainer(self) -> Trainer:
        assert self._search.spec.trainer
        return self._search.spec.trainer

    async def observe(self, children: Children, now: datetime) -> None:
        self.live_scores, self.waiting, self.next_timeout = {}, [], None
        jobs, pod_of = {job["metadata"]["name"]: job for job in children.jobs}, children.pods_by_job()
        endings = []
        for individual in list(self._search.history.active.values()):
            job = jobs.get(self._job_name(individual))
            pod = job and pod_of.get(job["metadata"]["uid"])
            state = pods.state_of(job, pod, now) if job else None
            if isinstance(state, pods.Training) and pod:
                ending = self._watch(individual, pod, state, now)
                endings += [(self._search.history[individual.index], pod, ending)] if ending else []
            elif isinstance(state, pods.Ended) and pod:
                endings.append((individual, pod, state))
            elif isinstance(state, pods.Lost) or individual.status.phase == "Running":
                cause = (
                    state.cause
                    if isinstance(state, pods.Lost)
                    else f"Its {'pod' if job else 'Job'} was deleted."
                )
                self._change(attempts.interrupted(self._search.spec, individual, now, cause))
            elif job:
                self.waiting.append((job, pod))
        await self._conclude(endings, now)
        self._forget_ended(jobs, pod_of)

    def close(self) -> None:
        for log in self._logs.values():
            log.close()

    def _watch(
        self, individual: Individual, pod: Json, state: pods.Training, now: datetime
    ) -> pods.Ended | None:
        """Note a running trainer's progress. One that has run too long is treated as ended."""
        if individual.status.phase == "Pending":
            self._change(individual := self._began(individual, state.since))
        readings = self._live_readings(individual, pod)
        if readings.best is not None:
            last = readings.last[self._search.spec.objective.metric]
            self.live_scores[individual.index] = last if abs(last) < float("inf") else readings.best
        if (
            judged := halving.judged(self._search.history, individual, readings.curve, now)
        ) is not individual:
            self._change(judged)
        if self._trainer.timeout and not judged.finished:
            # Timed here: the pod's own deadline would count a slow or failing image pull.
            deadline = state.since + timedelta(seconds=seconds(self._trainer.timeout))
            if now >= deadline:
                return pods.Ended(state.since, now, CONTAINER, "", attempts.timed_out(self._trainer.timeout))
            self.next_timeout = min(self.next_timeout or deadline, deadline)
        return None

    def _live_readings(self, individual: Individual, pod: Json) -> Readings:
        if self._trainer.reports_to_status:
            return self._reported(individual, self._reports.get(individual.index))
        log = self._log_of(pod)
        log.follow()
        return log.so_far

    async def _conclude(self, endings: list[tuple[Individual, Json, pods.Ended]], now: datetime) -> None:
        reads = [
            self._log_of(pod).read_to_end(end.container, self._needs_log(end)) for _, pod, end in endings
        ]
        if reads:
            await asyncio.wait(reads, timeout=_LOG_WAIT_SECONDS)
        for (individual, _, ending), read in zip(endings, reads, strict=True):
            if read.done():
                self._change(await self._outcome(individual, ending, read.result(), now))
            else:
                read.remove_done_callback(self._wake)
                read.add_done_callback(self._wake)

    async def _outcome(
        self, individual: Individual, ending: pods.Ended, log: LogReader | None, now: datetime
    ) -> Individual:
        spec, tail = self._search.spec, log.tail() if log else ""
        if individual.status.phase == "Pending":
            individual = self._began(individual, ending.since)
        if ending.failure:
            return attempts.failed(individual, ending.until, ending.failure, tail)
        report = self._reports.get(individual.index)
        if self._trainer.reports_to_status and self._needs_log(ending):
            report = await self._records.report_of(individual)  # the watch may be behind
        readings = self._reported(individual, report)
        if log:
            readings.add_later(log.readings)
        readings.add_termination_message(ending.message)
        if not log and not readings.last.keys() >= set(spec.needed_metrics):
            return attempts.interrupted(spec, individual, now, "Its log could not be read from its node.")
        curve = readings.curve or (log.readings.curve if log else [])
        individual = halving.judged_late(self._search.history, individual, curve, now)
        return attempts.exited(spec, individual, ending.until, readings.metrics(), tail)

    def _needs_log(self, ending: pods.Ended) -> bool:
        spec = self._search.spec
        readings = Readings(spec)
        readings.add_termination_message(ending.message)
        is_whole = readings.last.keys() >= set(spec.needed_metrics) and spec.objective.aggregate == "Last"
        return not ending.failure and not is_whole

    def _reported(self, individual: Individual, report: Report | None) -> Readings:
        readings = Readings(self._search.spec)
        if report and report.job == self._job_name(individual):
            readings.add_report(report)
        return readings

    def _began(self, individual: Individual, since: datetime) -> Individual:
        folder = self._context.owner.output_path(individual.index) if self._trainer.output else None
        return attempts.began(individual, since, folder)

    def _forget_ended(self, jobs: dict[str, Json], pod_of: dict[str, Json]) -> None:
        active = self._search.history.active
        current = (jobs.get(self._job_name(individual)) for individual in active.values())
        wanted = {
            pod["metadata"]["uid"] for job in current if job and (pod := pod_of.get(job["metadata"]["uid"]))
        }
        for uid in self._logs.keys() - wanted:
            self._logs.pop(uid).close()
        for index in self._reports.keys() - active.keys():
            del self._reports[index]

    def _log_of(self, pod: Json) -> TrainerLog:
        metadata = pod["metadata"]
        if metadata["uid"] not in self._logs:
            self._logs[metadata["uid"]] = TrainerLog(self._context, self._search.spec, metadata["name"])
        return self._logs[metadata["uid"]]

    def _job_name(self, individual: Individual) -> str:
        return self._context.owner.job_name(individual.index, individual.attempt)

    def _wake(self, _: object) -> None:
        self._context.due.set()
