"""One pass over one search: look, store, free GPUs, plan, start, and write the status."""

import asyncio
import dataclasses
import time
from collections.abc import Iterator
from datetime import datetime

from evosearch.api.base import Json
from evosearch.api.individual import Report
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.history.budget import Obstacle
from evosearch.kube import metrics
from evosearch.kube.context import Context, Refusals
from evosearch.kube.reconcile.admission import admitted
from evosearch.kube.reconcile.fences import fence_off
from evosearch.kube.reconcile.launcher import Launcher
from evosearch.kube.reconcile.packages import Resolver
from evosearch.kube.reconcile.pruning import Pruning
from evosearch.kube.reconcile.records import IndividualStore
from evosearch.kube.reconcile.status_writer import StatusWriter
from evosearch.kube.reconcile.trainers import Trainers
from evosearch.kube.workload import pods
from evosearch.kube.workload.children import RESYNC_SECONDS, Children
from evosearch.kube.workload.gpus import CLAIMS
from evosearch.kube.workload.jobs import Circumstances
from evosearch.kube.workload.launch import LOOK_AGAIN_SECONDS, Obstacles, index_of
from evosearch.search import Plan, Search, summarize


class GpuUse:
    def __init__(self, status: SearchStatus) -> None:
        self.held = self.training = 0
        self.idle_hours = status.idle_gpu_hours
        self._counted_at = status.idle_counted_at
        self._looked_at: datetime | None = None

    def count(self, search: Search, children: Children, now: datetime) -> None:
        """Add the idle time since the last pass. Call it before a Job is deleted."""
        assert search.spec.trainer
        if self._looked_at:
            idle = (self.held - self.training) * (now - self._looked_at).total_seconds()
        else:
            idle = search.spec.trainer.gpus * sum(self._unwatched_waits(children, now))
        self._looked_at = now
        self.idle_hours += idle / 3600
        search.history.idle_gpu_hours = self.idle_hours

    def update(self, search: Search, its_pods: list[Json], now: datetime) -> None:
        assert search.spec.trainer
        running = sum(individual.status.phase == "Running" for individual in search.history.active.values())
        self.training = running * search.spec.gpus
        trainers = (pod for pod in its_pods if index_of(pod) is not None)
        holders = sum(bool(pods.node_of(pod)) and pods.may_be_training(pod, now) for pod in trainers)
        self.held = max(holders * search.spec.trainer.gpus, self.training)

    def recorded_in(self, status: SearchStatus, now: datetime) -> SearchStatus:
        hours = round(self.idle_hours, 3)
        return (
            status
            if hours == status.idle_gpu_hours
            else status.but(idle_gpu_hours=hours, idle_counted_at=now)
        )

    def _unwatched_waits(self, children: Children, now: datetime) -> Iterator[float]:
        """Yield the seconds for which each pod held its GPUs before training, while no operator ran."""
        for launch in children.launches():
            for pod in launch.pods if launch.index is not None else ():
                until = launch.started_at or pods.finished_at(pod)
                if (bound := pods.bound_at(pod)) and (until or pods.may_be_training(pod, now)):
                    yield max(((until or now) - max(bound, self._counted_at or bound)).total_seconds(), 0)


def _edition(body: Json) -> object:
    return body["metadata"]["generation"], body["metadata"].get("labels")


def _keep_best(search: Search, body: Json) -> int | None:
    """Return None also while an edit of `retention` is refused, since a removal cannot be undone."""
    retention, trainer = search.spec.retention, search.spec.trainer
    is_as_written = retention and retention.to_json() == body["spec"].get("retention")
    return retention.keep_best if retention and is_as_written and trainer and trainer.output else None


class Reconciler:
    """An open search in memory."""

    def __init__(
        self,
        context: Context,
        search: Search,
        records: IndividualStore,
        writer: StatusWriter,
        reports: dict[int, Report],
        loaded: Json,
    ) -> None:
        """`loaded` is the search as `search` knows it. It may have been edited while it was being loaded."""
        self._context, self._search, self._records, self._writer = context, search, records, writer
        self.children = Children(context)
        self._trainers = Trainers(context, search, records, reports, writer.tell_of)
        self._launcher = Launcher(context, search, records, self.children)
        self._resolver = Resolver(context, self.children, writer.status.packages)
        self._obstacles = Obstacles(context)
        self._gpu_use = GpuUse(writer.status)
        self._pruning = Pruning(context, search, self.children, writer.status)
        self._unfenced_nodes: tuple[str, ...] = ()
        self._metrics = metrics.HistoryMetrics(context.owner, search.history)
        self._loaded: object = _edition(loaded)
        self._written: object = None
        """The generation and the labels of the search, as last taken over."""

    async def reconcile(self, body: Json) -> float:
        """Returns the seconds until a pass is due even if nothing happens."""
        launcher, trainers, refusals = self._launcher, self._trainers, Refusals()
        await self._take_over_edits(body)
        await self.children.refresh()
        now = self._context.clock()

        self._gpu_use.count(self._search, self.children, now)
        self._pruning.note_what_trainers_removed()
        await trainers.observe(self.children, now)
        await self._records.save(refusals)
        await self._fence_off(trainers.avoided_nodes.at(now))
        outdated = launcher.outdated(trainers.waiting, self._circumstances(), self._pruning.keep_best)
        await launcher.remove_unwanted(
            outdated | await trainers.slow_starts.to_withdraw(trainers.waiting, now), refusals
        )

        plan = await self._plan(now)
        await self._records.save(refusals)
        surplus = {individual.index for individual in plan.withdraw}
        withdrawn = launcher.withdrawable([launch for launch in trainers.waiting if launch.index in surplus])
        await launcher.remove_unwanted(withdrawn, refusals)
        plan = await self._resolver.holding_back(plan, self._search.spec, self._circumstances(), refusals)
        await self._start(plan, refusals)

        await self._write_status(body, plan, refusals, now)
        return self._seconds_until_due(plan)

    def close(self) -> None:
        self._trainers.close()

    async def _take_over_edits(self, body: Json) -> None:
        written = _edition(body)
        if await self._has_a_claim_come(body):
            self._written = self._loaded = None
        if written == self._written:
            return
        if written != self._loaded:
            spec, self._writer.status = await admitted(self._context, body, self._writer.status)
            await asyncio.to_thread(self._search.edit, spec)
            self._trainers.slow_starts.forget()
            self.children.forget_refusal()
            self._loaded = written
        self._pruning.start_over(_keep_best(self._search, body), self._writer.status.pruned_at)
        await self._writer.keep_accepted_spec()
        self._written = written

    async def _has_a_claim_come(self, body: Json) -> bool:
        """An edit that was refused for a missing claim is looked at again whenever the Jobs are listed."""
        status = self._writer.status
        if CLAIMS not in (status.refused_edit or "") or not self.children.was_just_listed:
            return False
        _, judged = await admitted(self._context, body, status)
        return judged.refused_edit != status.refused_edit

    async def _fence_off(self, nodes: tuple[str, ...]) -> None:
        trainer, status = self._search.spec.trainer, self._writer.status
        assert trainer
        nodes = nodes if self._search.history.active else ()
        self._unfenced_nodes = await fence_off(self._context, self.children, nodes, trainer, status)

    async def _start(self, plan: Plan, refusals: Refusals) -> None:
        # Nothing is removed for the sake of a result that could not be stored.
        may_sweep = plan.start and self._trainers.image_has_a_shell and not refusals.first
        sweep = self._pruning.sweep() if may_sweep else None
        await self._launcher.start(
            plan.start, dataclasses.replace(self._circumstances(), sweep=sweep), refusals
        )

    def _circumstances(self) -> Circumstances:
        status, trainers = self._writer.status, self._trainers
        return Circumstances(
            status.trainer_image,
            status.trainer_defaults,
            trainers.image_has_a_shell,
            self._unfenced_nodes,
            bool(self.children.chores("fence")),
            bool(status.template_gpus),
            trainers.slow_starts.longest_start,
            packages=self._resolver.packages,
        )

    async def _plan(self, now: datetime) -> Plan:
        most_waiting = self._trainers.slow_starts.most_waiting(now)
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
        search, pruning, is_over = self._search, self._pruning, plan.verdict is not None
        if is_over:
            await self._fence_off(())
        # Otherwise the next trainer's pod removes the folders.
        needs_a_job = is_over or search.spec.suspend or not self._trainers.image_has_a_shell
        unpruned = await pruning.run(self._writer.status, needs_a_job and not refusals.first, is_over, now)
        self._gpu_use.update(search, self.children.pods, now)
        before = self._gpu_use.recorded_in(self._writer.status, now).but(
            observed_generation=body["metadata"]["generation"],
            packages=self._resolver.packages,
            pruned_at=pruning.pruned_at,
            prune_problem=pruning.problem,
            stored=self._records.count_of_own(search.history),
        )
        # A search is finished only once nothing is left to do, so a finished one never needs another look.
        verdict = None if self.children.jobs or refusals.first or unpruned else plan.verdict
        obstacle = (
            refusals.first
            or plan.obstacle
            or (unpruned if is_over else None)
            or await self._why_nothing_trains(now)
        )
        await self._writer.write(summarize(search, before, now, verdict, obstacle), now)
        self._metrics.update(self._writer.status, search.spec.parallelism, now)
        metrics.show_gpus(self._context.owner, self._gpu_use.held, self._gpu_use.training)

    async def _why_nothing_trains(self, now: datetime) -> Obstacle | None:
        if self._search.history.is_training:
            return None
        obstacle = await self._obstacles.of(self._trainers.waiting, now)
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
        is_calm = self._search.spec.suspend or (
            self._search.history.is_training and not self._trainers.waiting
        )
        times = [
            plan.wake_at,
            self._trainers.wake_at(now),
            self._records.unsaved.wake_at(),
            self._writer.wake_at,
        ]
        waits = [(time - now).total_seconds() for time in times if time]
        return min([RESYNC_SECONDS if is_calm else LOOK_AGAIN_SECONDS, *waits])
