"""One pass over one search: look, store, free GPUs, plan, start, and write the status."""

import asyncio
import time
from datetime import datetime

from evosearch.api.base import Json
from evosearch.api.individual import Report
from evosearch.api.reasons import Reason
from evosearch.history.budget import Obstacle
from evosearch.kube import metrics
from evosearch.kube.context import Context, Refusals
from evosearch.kube.reconcile import loading
from evosearch.kube.reconcile.launcher import Launcher
from evosearch.kube.reconcile.packages import Resolver
from evosearch.kube.reconcile.pruning import prune
from evosearch.kube.reconcile.records import IndividualStore
from evosearch.kube.reconcile.status_writer import StatusWriter
from evosearch.kube.reconcile.trainers import Trainers
from evosearch.kube.workload import pods
from evosearch.kube.workload.children import RESYNC_SECONDS, Children
from evosearch.kube.workload.jobs import Circumstances
from evosearch.kube.workload.launch import LOOK_AGAIN_SECONDS, Obstacles, index_of
from evosearch.search import Plan, Search, summarize


class GpuUse:
    def __init__(self, idle_hours: float) -> None:
        self.held = self.training = 0
        self.idle_hours = idle_hours
        self._looked_at: datetime | None = None

    def update(self, search: Search, its_pods: list[Json], now: datetime) -> None:
        assert search.spec.trainer
        if self._looked_at:
            self.idle_hours += (self.held - self.training) * (now - self._looked_at).total_seconds() / 3600
        self._looked_at = now
        running = sum(individual.status.phase == "Running" for individual in search.history.active.values())
        self.training = running * search.spec.gpus
        trainers = (pod for pod in its_pods if index_of(pod) is not None)
        holders = sum(bool(pods.node_of(pod)) and pods.may_be_training(pod, now) for pod in trainers)
        self.held = max(holders * search.spec.trainer.gpus, self.training)


class Reconciler:
    """An open search in memory."""

    def __init__(
        self,
        context: Context,
        search: Search,
        records: IndividualStore,
        writer: StatusWriter,
        reports: dict[int, Report],
    ) -> None:
        self._context, self._search, self._records, self._writer = context, search, records, writer
        self.children = Children(context)
        self._trainers = Trainers(context, search, records, reports, writer.tell_of)
        self._launcher = Launcher(context, search, records, self.children)
        self._resolver = Resolver(context, self.children, writer.status.packages)
        self._obstacles = Obstacles(context)
        self._gpu_use = GpuUse(writer.status.idle_gpu_hours)
        self._metrics = metrics.HistoryMetrics(context.owner, search.history)
        self._written: object = None
        """The generation and the labels of the search, as last taken over."""

    async def reconcile(self, body: Json) -> float:
        """Returns the seconds until a pass is due even if nothing happens."""
        launcher, trainers, refusals = self._launcher, self._trainers, Refusals()
        await self._take_over_edits(body)
        await self.children.refresh()
        now = self._context.clock()

        await trainers.observe(self.children, now)
        await self._records.save(refusals)
        await launcher.remove_unwanted(
            launcher.outdated(trainers.waiting, self._circumstances(now)), refusals
        )

        plan = await self._plan(now)
        await self._records.save(refusals)
        waiting = {launch.index for launch in trainers.waiting}
        await launcher.remove_unwanted({individual.index for individual in plan.withdraw} & waiting, refusals)
        plan = await self._resolver.holding_back(plan, self._search.spec, self._circumstances(now), refusals)
        await launcher.start(plan.start, self._circumstances(now), refusals)

        await self._write_status(body, plan, refusals, now)
        return self._seconds_until_due(plan)

    def close(self) -> None:
        self._trainers.close()

    async def _take_over_edits(self, body: Json) -> None:
        written = body["metadata"]["generation"], body["metadata"].get("labels")
        if self._written and written != self._written:
            self._writer.status = await loading.with_the_installs_defaults(
                self._context, body, self._writer.status
            )
            spec = await loading.spec_of(self._context, body, self._writer.status)
            await asyncio.to_thread(self._search.edit, spec)
            self._trainers.slow_starts.forget()
        self._written = written

    def _circumstances(self, now: datetime) -> Circumstances:
        status, trainers = self._writer.status, self._trainers
        return Circumstances(
            status.trainer_image,
            status.trainer_defaults,
            trainers.image_has_a_shell,
            trainers.avoided_nodes.at(now),
            packages=self._resolver.packages,
        )

    async def _plan(self, now: datetime) -> Plan:
        most_waiting = self._trainers.slow_starts.most_waiting(self._trainers.waiting, now)
        elapsed, launched = self._writer.status.elapsed(now), self._launcher.launched(now)
        started = time.monotonic()
        plan = await asyncio.to_thread(self._search.plan, now, elapsed, launched, most_waiting)
        each = (time.monotonic() - started) / max(len(plan.new), 1)
        for _ in plan.new:
            metrics.PROPOSAL_SECONDS.labels(self._search.spec.algorithm.name).observe(each)
        self._records.add(plan.new)
        for individual in plan.changed:
            self._records.change(individual, now)
        return plan

    async def _write_status(self, body: Json, plan: Plan, refusals: Refusals, now: datetime) -> None:
        search, before = self._search, self._writer.status
        pruned_at = await prune(
            self._context, search, self.children, before, plan.verdict is not None, refusals
        )
        self._gpu_use.update(search, self.children.pods, now)
        before = before.but(
            observed_generation=body["metadata"]["generation"],
            packages=self._resolver.packages,
            pruned_at=pruned_at,
            idle_gpu_hours=round(self._gpu_use.idle_hours, 3),
            stored=self._records.count_of_own(search.history),
        )
        # A search is finished only once nothing is left to do, so a finished one never needs another look.
        verdict = None if self.children.jobs or refusals.first else plan.verdict
        obstacle = refusals.first or plan.obstacle or await self._why_nothing_trains(now)
        await self._writer.write(summarize(search, before, now, verdict, obstacle), now)
        self._metrics.update(self._writer.status, search.spec.parallelism, now)
        metrics.show_gpus(self._context.owner, self._gpu_use.held, self._gpu_use.training)

    async def _why_nothing_trains(self, now: datetime) -> Obstacle | None:
        if self._is_training():
            return None
        cleanups = [launch for launch in self.children.launches() if launch.index is None]
        obstacle = await self._obstacles.of(self._trainers.waiting + cleanups, now)
        if obstacle and obstacle.reason == Reason.POD_REFUSED:
            self._launcher.access.distrust()  # somebody may have deleted the account
        if obstacle and obstacle.reason != Reason.UNSCHEDULABLE:
            return obstacle
        # A pod that avoids a node may find no other, and the scheduler's message would not say why.
        faulted = (
            i.status for i in self._search.history.active.values() if i.status.reason == Reason.NODE_FAULT
        )
        if status := next(faulted, None):
            return Obstacle(Reason.NODE_FAULT, status.message or "")
        return obstacle or self._trainers.slow_starts.pause(now)

    def _seconds_until_due(self, plan: Plan) -> float:
        now = self._context.clock()
        is_calm = self._search.spec.suspend or (self._is_training() and not self._trainers.waiting)
        times = [
            plan.wake_at,
            self._trainers.wake_at(now),
            self._records.unsaved.wake_at(),
            self._writer.wake_at,
        ]
        waits = [(time - now).total_seconds() for time in times if time]
        return min([RESYNC_SECONDS if is_calm else LOOK_AGAIN_SECONDS, *waits])

    def _is_training(self) -> bool:
        return any(
            individual.status.phase == "Running" for individual in self._search.history.active.values()
        )
