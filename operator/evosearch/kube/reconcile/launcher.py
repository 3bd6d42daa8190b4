"""Makes and deletes a search's Jobs, so that they are those that the search wants."""

import contextlib
from collections.abc import Set
from datetime import datetime

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.trainer import Trainer
from evosearch.kube.client import JOBS, PODS, SERVICES, Conflict
from evosearch.kube.context import Context, Refusals, for_each
from evosearch.kube.reconcile.records import IndividualStore
from evosearch.kube.workload import jobs, nodes, pods
from evosearch.kube.workload.access import Access
from evosearch.kube.workload.children import Children
from evosearch.kube.workload.folders import Sweep, complaint_of_sweep
from evosearch.kube.workload.jobs import Circumstances
from evosearch.kube.workload.launch import Launch, index_of
from evosearch.search import Search

_ENDED_BY_US = (
    Reason.TIMED_OUT,
    Reason.METRICS_TOO_LARGE,
    Reason.EARLY_STOPPED,
    Reason.SEARCH_ENDED,
    Reason.STOPPED_BY_USER,
    Reason.SPACE_EDITED,
    Reason.FINALS_EDITED,
)


class Launcher:
    def __init__(
        self, context: Context, search: Search, records: IndividualStore, children: Children
    ) -> None:
        self._context, self._search, self._records, self._children = context, search, records, children
        self.access = Access(context)
        self._has_service = False

    @property
    def _trainer(self) -> Trainer:
        assert self._search.spec.trainer
        return self._search.spec.trainer

    def launched(self, now: datetime) -> set[int]:
        """The individuals that take up a slot."""
        holders = self._children.jobs + [pod for pod in self._children.pods if pods.may_be_training(pod, now)]
        return {index for body in holders if (index := index_of(body)) is not None}

    def outdated(
        self, waiting: list[Launch], circumstances: Circumstances, keep_best: int | None
    ) -> set[int | None]:
        """Return the indices whose Job would now be made differently, as after the user has mended it."""
        digest, avoided = circumstances.digest(self._trainer), ",".join(circumstances.avoided_nodes)

        def is_outdated(launch: Launch) -> bool:
            annotations = launch.job["metadata"]["annotations"]
            wants_a_node = any(not pods.node_of(pod) for pod in launch.pods)
            avoids_others = annotations.get(jobs.AVOIDED_ANNOTATION, "") != avoided
            if annotations[jobs.TEMPLATE_ANNOTATION] != digest or (wants_a_node and avoids_others):
                return True
            sweep, deadline = Sweep.of(launch.job), annotations.get(jobs.TIMEOUT_ANNOTATION)
            has_swept = any(complaint_of_sweep(pod) is not None for pod in launch.pods)
            if sweep and sweep.removes_too_much(keep_best) and not has_swept:
                return True
            if not deadline or launch.index is None:
                return False
            timeout = jobs.timeout_of(self._search, self._search.history[launch.index])
            return timeout is None or timeout > float(deadline)

        return self.withdrawable([launch for launch in waiting if is_outdated(launch)])

    def withdrawable(self, waiting: list[Launch]) -> set[int | None]:
        """Return the indices of those that can be deleted with no risk to a training.

        A deletion takes a moment to reach the pod, in which a trainer that is about to start may even end.
        """
        now = self._context.clock()
        idle = {each.index for each in waiting if not (self._is_queued(each) or each.is_about_to_start(now))}
        if idle and not self._children.was_just_listed:
            # If the watch lags, one of them may be training by now. The next pass will know.
            self._children.distrust()
            self._context.due.set()
            return set()
        return idle

    async def remove_unwanted(self, withdrawn: Set[int | None], refusals: Refusals) -> None:
        """Delete each Job but those of the active individuals' current attempts, and orphaned pods."""
        unwanted = [launch.job for launch in self._children.launches() if self._may_go(launch, withdrawn)]
        orphans = [
            pod
            for pod in self._children.pods
            if not pod["metadata"].keys() & {"ownerReferences", "deletionTimestamp"}
        ]
        with refusals.noted_as(Reason.JOB_REFUSED):
            await for_each(unwanted, lambda job: self._children.delete(JOBS, job))
            await for_each(orphans, lambda pod: self._children.delete(PODS, pod))

    async def start(
        self, individuals: list[Individual], circumstances: Circumstances, refusals: Refusals
    ) -> None:
        context = self._context
        stored = [individual for individual in individuals if self._records.is_stored(individual.index)]

        async def create_job(individual: Individual) -> None:
            job = jobs.trainer_job(context.settings, context.owner, self._search, individual, circumstances)
            await self._children.create_job(job)

        with refusals.noted_as(Reason.JOB_REFUSED):
            await self._grant_access(stored)
            if stored and self._trainer.nodes > 1:
                await self._ensure_service()
            await for_each(stored, create_job)

    def _may_go(self, launch: Launch, withdrawn: Set[int | None]) -> bool:
        if (index := launch.index) is None:
            return False
        history = self._search.history
        reason = history[index].status.reason if index < len(history) else None
        if self._search.wants(index, launch.attempt):
            return index in withdrawn
        # Until its result is stored, the pod is the only record of it. One that we end holds no result.
        is_ended_by_us = reason in _ENDED_BY_US
        return is_ended_by_us or self._records.is_stored(index)

    def _is_queued(self, launch: Launch) -> bool:
        """A new Job would be a new Workload, and so undo whatever made the queue suspend this one."""
        assert launch.index is not None
        return launch.is_suspended and self._search.history[launch.index].status.reason == Reason.QUEUED

    async def _grant_access(self, starting: list[Individual]) -> None:
        if self._trainer.reports_to_status:
            indices = {*map(index_of, self._children.jobs), *(individual.index for individual in starting)}
            names = {i.name for i in self._search.history.active.values() if i.index in indices}
            await self.access.grant(names, jobs.account_of(self._context.owner, self._trainer))

    async def _ensure_service(self) -> None:
        owner = self._context.owner
        if not self._has_service:
            with contextlib.suppress(Conflict):
                await self._context.client.create(SERVICES, owner.namespace, nodes.service(owner))
        self._has_service = True
