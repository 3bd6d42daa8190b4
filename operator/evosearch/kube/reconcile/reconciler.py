"""One pass over one search: read, decide, act, and write the status."""

import asyncio
import logging
import time
from collections.abc import Set
from datetime import datetime
from typing import Self

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual, Report
from evosearch.api.reasons import Reason
from evosearch.kube import metrics
from evosearch.kube.client import JOBS, PODS, ApiError
from evosearch.kube.context import Context, for_each
from evosearch.kube.names import ATTEMPT_LABEL, INDEX_LABEL
from evosearch.kube.reconcile import events
from evosearch.kube.reconcile.pruning import prune
from evosearch.kube.reconcile.records import Records
from evosearch.kube.reconcile.status_writer import StatusWriter
from evosearch.kube.reconcile.trainers import Trainers
from evosearch.kube.workload import jobs
from evosearch.kube.workload.access import Access
from evosearch.kube.workload.children import RESYNC_SECONDS, Children
from evosearch.kube.workload.obstacles import LOOK_AGAIN_SECONDS, Obstacles
from evosearch.kube.workload.pods import may_be_training
from evosearch.kube.workload.sidecar import check_sidecar
from evosearch.search import Plan, Search, checked_spec, summarize
from evosearch.search.obstacle import Obstacle


class Reconciler:
    """An open search in memory. All of it is rebuilt from the API server by `load`."""

    def __init__(
        self,
        context: Context,
        search: Search,
        records: Records,
        writer: StatusWriter,
        reports: dict[int, Report],
    ) -> None:
        self._context, self._search, self._records, self._writer = context, search, records, writer
        self.children = Children(context)
        self._trainers = Trainers(context, search, records, reports, self._tell_of)
        self._access, self._obstacles = Access(context), Obstacles(context)
        self._metrics = metrics.HistoryMetrics(context.owner, search.history)
        self._generation = 0

    @classmethod
    async def load(
        cls, context: Context, body: Json, writer: StatusWriter, reports: dict[int, Report]
    ) -> Self:
        spec = await asyncio.to_thread(checked_spec, body["spec"], writer.status)
        assert spec.trainer
        if not (spec.trainer.image or context.settings.trainer_image):
            raise SpecError(
                "spec.trainer.image: is required, since this install names no bundled trainer image"
            )
        check_sidecar(context.settings, spec)
        records = Records(context, spec)
        # From the UID, so that it is the same even if we die before recording it. A restore changes the UID.
        seeds = (spec.seed, writer.status.seed, int(context.owner.uid[:7], 16))
        seed = next(seed for seed in seeds if seed is not None)
        search = await asyncio.to_thread(
            Search, spec, seed, context.owner.individual_name, await records.load()
        )
        if spec.warm_start and search.awaits_inheritance and not writer.status.completion_time:
            earlier = await records.earlier_results(spec.warm_start)
            records.add(await asyncio.to_thread(search.inherit, earlier, context.clock()))
        return cls(context, search, records, writer, reports)

    async def reconcile(self, body: Json) -> float:
        """Returns the seconds until a pass is due even if nothing happens."""
        search, now = self._search, self._context.clock()
        if body["metadata"]["generation"] != self._generation:
            search.spec = await asyncio.to_thread(checked_spec, body["spec"], self._writer.status)
            self._generation = body["metadata"]["generation"]

        await self.children.refresh()
        await self._trainers.observe(self.children, now)
        await self._records.save()
        # Only now that its result is stored may a Job go.
        await self._remove_unwanted(self._outdated())

        plan = await self._plan(now)
        await self._records.save()
        await self._remove_unwanted({individual.index for individual in plan.withdraw})
        await self._grant_access(plan.start)
        obstacle = await self._start(plan.start, body) or await self._obstacle(now)

        await self._write_status(plan, obstacle, now)
        return self._seconds_until_due(plan)

    def show_metrics(self, now: datetime) -> None:
        self._metrics.update(self._writer.status, self._search.spec.parallelism, now)

    def close(self) -> None:
        self._trainers.close()

    def _tell_of(self, before: Individual, individual: Individual) -> None:
        if (before.status.phase, before.attempt) == (individual.status.phase, individual.attempt):
            return
        self._writer.news += filter(None, [events.about_individual(individual)])
        status = individual.status
        fields: Json = {"individual": individual.name, "score": status.score, "reason": status.reason}
        self._context.log(logging.INFO, status.message or f"The individual is {status.phase}.", **fields)

    async def _plan(self, now: datetime) -> Plan:
        holders = self.children.jobs + [pod for pod in self.children.pods if may_be_training(pod, now)]
        launched = {index for body in holders if (index := _index_of(body)) is not None}
        started = time.monotonic()
        plan = await asyncio.to_thread(self._search.plan, now, self._writer.status.elapsed(now), launched)
        each = (time.monotonic() - started) / max(len(plan.new), 1)
        for _ in plan.new:
            metrics.PROPOSAL_SECONDS.labels(self._search.spec.algorithm.name).observe(each)
        self._records.add(plan.new)
        for individual in plan.changed:
            self._records.change(individual, now)
        return plan

    def _outdated(self) -> set[int | None]:
        """Individuals whose waiting Job was made before `jobTemplate` was edited, perhaps to mend it."""
        assert self._search.spec.trainer
        digest = jobs.template_digest(self._search.spec.trainer)
        waiting = (job for job, _ in self._trainers.waiting)
        return {
            _index_of(job)
            for job in waiting
            if job["metadata"]["annotations"][jobs.TEMPLATE_ANNOTATION] != digest
        }

    async def _remove_unwanted(self, withdrawn: Set[int | None]) -> None:
        """Delete each Job but those of the active individuals' current attempts, and orphaned pods."""
        withdrawn = withdrawn & {_index_of(job) for job, _ in self._trainers.waiting}
        unwanted = [
            job
            for job in self.children.jobs
            if (index := _index_of(job)) is not None
            and (index in withdrawn or not self._search.wants(index, _attempt_of(job)))
        ]
        await for_each(unwanted, lambda job: self.children.delete(JOBS, job))
        orphans = [
            pod
            for pod in self.children.pods
            if not pod["metadata"].keys() & {"ownerReferences", "deletionTimestamp"}
        ]
        await for_each(orphans, lambda pod: self.children.delete(PODS, pod))

    async def _grant_access(self, starting: list[Individual]) -> None:
        trainer, active = self._search.spec.trainer, self._search.history.active
        if trainer and trainer.reports_to_status:
            indices = {*map(_index_of, self.children.jobs), *(individual.index for individual in starting)}
            names = {individual.name for individual in active.values() if individual.index in indices}
            await self._access.grant(names, jobs.account_of(self._context.owner, trainer))

    async def _start(self, individuals: list[Individual], body: Json) -> Obstacle | None:
        context, queue = self._context, body["metadata"].get("labels", {}).get(jobs.QUEUE_LABEL)

        async def start(individual: Individual) -> None:
            await self.children.create_job(
                jobs.trainer_job(context.settings, context.owner, self._search, individual, queue)
            )

        try:
            await for_each(individuals, start)
        except ApiError as error:
            if error.code not in (400, 403, 422):
                raise
            return Obstacle(Reason.JOB_REFUSED, str(error))
        return None

    async def _obstacle(self, now: datetime) -> Obstacle | None:
        obstacle = await self._obstacles.of(self._trainers.waiting, now) if not self._is_training() else None
        if obstacle and obstacle.reason == Reason.POD_REFUSED:
            self._access.distrust()  # somebody may have deleted the account
        return obstacle

    async def _write_status(self, plan: Plan, obstacle: Obstacle | None, now: datetime) -> None:
        search, before = self._search, self._writer.status
        assert search.spec.trainer
        pruned_at = await prune(
            self._context, search, self.children, before.pruned_at, plan.verdict is not None
        )
        before = before.but(
            observed_generation=self._generation,
            trainer_image=search.spec.trainer.image or self._context.settings.trainer_image,
            pruned_at=pruned_at,
        )
        # A search is finished only once it holds no Job, so a finished one never needs another look.
        verdict = None if self.children.jobs else plan.verdict
        await self._writer.write(summarize(search, before, now, verdict, obstacle), now)
        self.show_metrics(now)

    def _seconds_until_due(self, plan: Plan) -> float:
        now = self._context.clock()
        at_most = RESYNC_SECONDS if self._is_training() or self._search.spec.suspend else LOOK_AGAIN_SECONDS
        times = filter(None, [plan.wake_at, self._records.unsaved.wake_at(), self._writer.wake_at])
        return min([at_most, *((time - now).total_seconds() for time in times)])

    def _is_training(self) -> bool:
        return any(
            individual.status.phase == "Running" for individual in self._search.history.active.values()
        )


def _attempt_of(job: Json) -> int:
    return int(job["metadata"]["labels"][ATTEMPT_LABEL])


def _index_of(body: Json) -> int | None:
    """None for a Job or pod that trains nobody."""
    label = body["metadata"]["labels"].get(INDEX_LABEL)
    return None if label is None else int(label)
