"""`retention` on a cluster: which folders are to go, and whether they went. See `workload/folders.py`."""

from datetime import datetime, timedelta

from evosearch.api.base import back_off
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.history.budget import Obstacle
from evosearch.history.roles import is_own, role_of
from evosearch.kube.client import JOBS
from evosearch.kube.context import Context, Refusals
from evosearch.kube.workload.children import Children
from evosearch.kube.workload.chores import Chore
from evosearch.kube.workload.folders import Sweep, complaint_of_sweep
from evosearch.kube.workload.launch import Launch, Obstacles
from evosearch.kube.workload.layers import merged
from evosearch.kube.workload.pods import Exited, Running
from evosearch.search import Search
from evosearch.search.attempt_state import Lost

_FIRST_PAUSE, _PATIENCE = timedelta(seconds=10), timedelta(minutes=5)
# A choice looks at the whole history, so a long search makes one only when it has grown by this share.
_GROWTH = 0.001
_MOST_NAMED, _LONGEST_CAUSE = 10, 300


class Pruning:
    def __init__(self, context: Context, search: Search, children: Children, status: SearchStatus) -> None:
        self._context, self._search, self._children = context, search, children
        self._obstacles = Obstacles(context)
        self.problem, self.pruned_at = status.prune_problem, status.pruned_at
        self.keep_best: int | None = None
        self._sweep: Sweep | None = None
        self._chosen_at = self._failures = 0
        self._since: datetime | None = None
        """Since when a Job has been needed."""
        self._retry_time: datetime | None = None

    def start_over(self, keep_best: int | None, pruned_at: int) -> None:
        """Take over `retention` as it is after an edit."""
        self.keep_best, self.pruned_at = keep_best, pruned_at
        self._chosen_at, self._sweep = 0, None
        self._rest()

    def note_what_trainers_removed(self) -> None:
        for launch in self._children.launches() if self.keep_best else ():
            if launch.index is None or not (launch.pods and (sweep := self._unsettled(launch))):
                continue
            if complaint := complaint_of_sweep(launch.pods[0]):
                self._note_failure(complaint)
            elif complaint is not None:
                self._note_success(sweep)

    def sweep(self, is_last: bool = False) -> Sweep | None:
        """Return the folders that are to go, if any. Call it only when every result has been stored."""
        history = self._search.history
        finished = len(history.finished)
        if not self.keep_best or finished <= self.pruned_at:
            return None
        if finished - self._chosen_at > (0 if is_last else _GROWTH * finished):
            kept = {index for index in self._search.kept_indices() if is_own(history[index])}
            folder, below = self._context.owner.prefix, len(history)
            sweep = Sweep(self.keep_best, finished, folder, below, tuple(sorted(kept)))
            has_work = any(role_of(i).trains and i.index not in kept for i in history.finished)
            self._chosen_at, self._sweep = finished, sweep if has_work else None
        return self._sweep if self._sweep and self._sweep.finished > self.pruned_at else None

    async def run(
        self, status: SearchStatus, needs_a_job: bool, is_over: bool, now: datetime
    ) -> Obstacle | None:
        """Tend the pruning Job. Returns what a search that is over has yet to wait for."""
        refusals, is_running = Refusals(), False
        if not self.keep_best:
            self.problem = None
        with refusals.noted_as(Reason.JOB_REFUSED):
            for launch in self._children.chores("prune"):
                is_running |= await self._tend(launch, is_over, now)
            if not self._children.chores("prune"):
                await self._start(self.sweep(is_over) if needs_a_job else None, status, is_over, now)
        if refusals.first:
            self._note_failure(refusals.first.message)
        if not is_running and (not self._since or self._has_given_up(is_over, now)):
            return None
        return refusals.first or Obstacle(Reason.PRUNING, "Folders that retention does not keep are removed.")

    async def _tend(self, launch: Launch, is_over: bool, now: datetime) -> bool:
        """Delete the Job if it has ended or is no longer wanted. Returns whether it is at work."""
        sweep, state = Sweep.of(launch.job), launch.state(now)
        if not sweep or sweep.removes_too_much(self.keep_best):
            pass
        elif isinstance(state, Running):
            return True
        elif isinstance(state, Exited) and not state.failure:
            self._note_success(sweep)
        elif isinstance(state, Exited | Lost):
            why = state.why if isinstance(state, Lost) else state.message.strip() or "Its Job failed."
            self._note_failure(why)
            self._retry_time = now + back_off(_FIRST_PAUSE, _PATIENCE, self._failures)
            self._failures += 1
        else:
            if (obstacle := await self._obstacles.of([launch], now)) and obstacle.reason != Reason.STARTING:
                self._note_failure(obstacle.message)
            self._since = self._since or now
            if not self._has_given_up(is_over, now):
                return False
            if not self.problem:
                self._note_failure(f"Job {launch.name} did not start.")
        await self._children.delete(JOBS, launch.job)
        return False

    async def _start(self, sweep: Sweep | None, status: SearchStatus, is_over: bool, now: datetime) -> None:
        self._since = (self._since or now) if sweep else None
        if not sweep or self._has_given_up(is_over, now) or now < (self._retry_time or now):
            return
        context, trainer = self._context, self._search.spec.trainer
        assert trainer
        name = context.owner.chore_name("prune", str(sweep.finished))
        image = context.settings.operator_image or status.trainer_image
        chore = Chore(context.settings, context.owner, trainer, status.trainer_defaults, name, image)
        await self._children.create_job(merged(chore.job_on_the_folder(sweep.command()), sweep.layer))

    def _unsettled(self, launch: Launch) -> Sweep | None:
        sweep = Sweep.of(launch.job)
        return (
            sweep if sweep and sweep.keep_best == self.keep_best and sweep.finished > self.pruned_at else None
        )

    def _has_given_up(self, is_over: bool, now: datetime) -> bool:
        return is_over and self._since is not None and now >= self._since + _PATIENCE

    def _note_success(self, sweep: Sweep) -> None:
        if sweep.keep_best == self.keep_best:
            self.pruned_at, self.problem = max(self.pruned_at, sweep.finished), None
        self._rest()

    def _note_failure(self, why: str) -> None:
        kept = self._sweep.kept if self._sweep else ()
        numbers = ", ".join(f"{index:04d}" for index in kept[:_MOST_NAMED])
        which = f"that of {numbers}" if 0 < len(kept) <= _MOST_NAMED else "those that it keeps"
        self.problem = (
            f"retention could not remove the folders under {self._context.owner.prefix} on the output claim,"
            f" where all but {which} should go. {why[:_LONGEST_CAUSE]}"
        )

    def _rest(self) -> None:
        self._since, self._retry_time, self._failures = None, None, 0
