"""Resolves `trainer.code.requirements` once for a search. Until then, none of its trainers starts."""

import dataclasses
import json
from datetime import datetime

from evosearch.api.code import Packages
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import CONTAINER, Trainer
from evosearch.history.budget import Obstacle
from evosearch.kube.client import JOBS
from evosearch.kube.context import Context, Refusals
from evosearch.kube.workload.children import Children
from evosearch.kube.workload.chores import Chore
from evosearch.kube.workload.code import packages_digest, packages_job
from evosearch.kube.workload.jobs import Circumstances
from evosearch.kube.workload.launch import Launch, Obstacles
from evosearch.kube.workload.pods import Exited
from evosearch.search import Plan
from evosearch.search.attempt_state import Lost

# The kubelet counts every 16 KiB of a long line as a line.
_LAST_LINES = 8


class Resolver:
    def __init__(self, context: Context, children: Children, packages: Packages | None) -> None:
        self._context, self._children, self._obstacles = context, children, Obstacles(context)
        self.packages = packages
        """The latest that were resolved, which may be for earlier requirements."""

    async def holding_back(
        self, plan: Plan, spec: SearchSpec, around: Circumstances, refusals: Refusals
    ) -> Plan:
        """The plan, which starts nothing while the packages are not ready."""
        assert spec.trainer
        if not spec.trainer.code:
            return plan
        obstacle = await self._advance(spec.trainer, around, plan.verdict is not None, refusals)
        return dataclasses.replace(plan, start=[], obstacle=plan.obstacle or obstacle) if obstacle else plan

    async def _advance(
        self, trainer: Trainer, around: Circumstances, is_over: bool, refusals: Refusals
    ) -> Obstacle | None:
        """Start, collect or delete the Job. Returns why no trainer may start, or None if they may.

        A Job that has failed stays until its cause is edited, so that pip is not asked again and again.
        """
        context, owner, now = self._context, self._context.owner, self._context.clock()
        digest = packages_digest(owner, trainer, around.bundled_image)
        name = owner.chore_name("pip", around.digest(trainer))
        launches = {each.name: each for each in self._children.chores("pip")}
        state = launches[name].state(now) if name in launches else None
        if digest and isinstance(state, Exited) and not state.failure:
            self.packages = Packages(digest=digest, pins=await self._pins(state))
        is_needed = digest is not None and not is_over and digest != (self.packages and self.packages.digest)
        with refusals.noted_as(Reason.JOB_REFUSED):
            for launch in launches.values():
                if not is_needed or launch.name != name or _was_cut_short(launch, now):
                    await self._children.delete(JOBS, launch.job)
            if is_needed and not launches:
                chore = Chore(context.settings, owner, trainer, around.defaults, name, around.bundled_image)
                await self._children.create_job(packages_job(chore, self.packages))
        if not is_needed:
            return None
        if isinstance(state, Exited | Lost) and not _was_cut_short(launches[name], now):
            cause = state.why if isinstance(state, Lost) else _cause_of(state)
            advice = f"Mend the requirements and submit again. The whole log is `kubectl logs job/{name}`."
            return Obstacle(Reason.REQUIREMENTS_FAILED, f"{cause.strip()}\n{advice}")
        obstacle = await self._obstacles.of([launches[name]], now) if name in launches else None
        if obstacle and obstacle.reason != Reason.STARTING:
            return obstacle
        return Obstacle(Reason.STARTING, f"Job {name} is resolving the requirements, without a GPU.")

    async def _pins(self, ended: Exited) -> tuple[str, ...]:
        context = self._context
        log = context.client.log(
            context.owner.namespace, ended.pod, container=CONTAINER, tailLines=_LAST_LINES
        )
        return tuple(json.loads(b"".join([chunk async for chunk in log]).splitlines()[-1]))


def _was_cut_short(launch: Launch, now: datetime) -> bool:
    """An eviction is worth another try. A pod that passed its deadline is not."""
    was_given_up = any(pod["status"].get("reason") == "DeadlineExceeded" for pod in launch.pods)
    return isinstance(launch.state(now), Lost) and not was_given_up


def _cause_of(ended: Exited) -> str:
    assert ended.failure
    is_killed = ended.failure.reason == Reason.OUT_OF_MEMORY
    return "pip ran out of memory." if is_killed else ended.message or ended.failure.message
