"""The task that serves one search. Each has its own, so an error or a slow fit stays with that search."""

import asyncio
import contextlib
import logging
import random

from evosearch.api.base import Json, back_off
from evosearch.api.errors import SpecError
from evosearch.api.individual import Report
from evosearch.api.reasons import Reason
from evosearch.history.budget import Obstacle, Verdict
from evosearch.history.roles import Role
from evosearch.kube import metrics
from evosearch.kube.client import JOBS, SEARCHES, ApiError, Kind, NotFound
from evosearch.kube.context import Context
from evosearch.kube.names import SUBMITTING_LABEL
from evosearch.kube.reconcile import loading
from evosearch.kube.reconcile.admission import admitted
from evosearch.kube.reconcile.loading import MustWait
from evosearch.kube.reconcile.reconciler import Reconciler
from evosearch.kube.reconcile.records import StaleHistory, report_in
from evosearch.kube.reconcile.status_writer import StatusWriter
from evosearch.kube.workload.children import Children
from evosearch.kube.workload.gpus import CLAIMS
from evosearch.kube.workload.pods import Exited
from evosearch.search.status import with_state

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 0.2, 15
# Gathers a burst of events into one pass.
_SECONDS_BETWEEN_PASSES = 0.02
_SECONDS_FOR_MORE_DELETIONS, _SECONDS_TO_LOOK_AGAIN = 1, 15

# After a restart, finished searches are counted one at a time, and open ones do not wait for them.
_counting_turn = asyncio.Lock()


class Worker:
    def __init__(self, context: Context, body: Json) -> None:
        self._context, self._body = context, body
        self._writer: StatusWriter | None = None
        self._reconciler: Reconciler | None = None
        self._reports: dict[int, Report] = {}
        self._is_counted = self._has_deletions = False
        self._is_out_of_date = False
        """Set if even a finished search needs another pass."""
        self._task = asyncio.create_task(self._serve())

    def notice_search(self, body: Json) -> None:
        known, told = self._body["metadata"], body["metadata"]
        if told["generation"] < known["generation"]:
            return
        self._body = body
        if told["generation"] > known["generation"] or told.get("labels") != known.get("labels"):
            self._context.due.set()

    def notice_deletion(self) -> None:
        """Take note that one of the search's Individuals was deleted."""
        self._has_deletions = True
        self._context.due.set()

    def notice_child(self, kind: Kind, body: Json, gone: bool) -> None:
        if self._reconciler:
            self._reconciler.children.notice(kind, body, gone)
            self._context.due.set()

    def notice_individual(self, body: Json) -> None:
        if report := report_in(body):
            self._reports[body["spec"]["index"]] = report
            self._context.due.set()

    def stop(self) -> None:
        self._task.cancel()
        self._unload()
        metrics.forget(self._context.owner)

    async def _serve(self) -> None:
        failures = 0
        while True:
            self._context.due.clear()
            try:
                with metrics.RECONCILE_SECONDS.time():
                    wait = await self._pass()
            except Exception as error:
                failures += 1
                await self._recover(error, failures)
                continue
            failures = 0
            await asyncio.sleep(_SECONDS_BETWEEN_PASSES)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._context.due.wait()

    async def _pass(self) -> float | None:
        """Returns the seconds until the next, if one is due even if nothing happens."""
        writer = self._writer = self._writer or await self._read_status()
        if self._has_deletions:
            await asyncio.sleep(_SECONDS_FOR_MORE_DELETIONS)
            self._has_deletions, self._is_out_of_date = False, True
            self._unload()
        try:
            if writer.is_final(self._body) and not self._is_out_of_date and not self._is_counted:
                await self._count_finished(writer)
            if writer.is_final(self._body) and not self._is_out_of_date:
                return None
            await self._wait_for_submit(writer)
            self._reconciler = self._reconciler or await self._load(writer)
            wait = await self._reconciler.reconcile(self._body)
        except SpecError as error:
            return await self._refuse(writer, error)
        except MustWait as waiting:
            await self._write_state(writer, None, waiting.obstacle)
            return _SECONDS_TO_LOOK_AGAIN
        self._is_out_of_date = writer.wake_at is not None
        if writer.is_final(self._body) and not self._is_out_of_date:
            self._is_counted = True
            self._unload()
        return wait

    async def _wait_for_submit(self, writer: StatusWriter) -> None:
        """Meanwhile the status names the image and the user, with which `submit` copies the data."""
        if SUBMITTING_LABEL in self._body["metadata"].get("labels", {}):
            self._unload()
            _, writer.status = await admitted(self._context, self._body, writer.status)
            message = "Its code or data is not all there. If `evosearch submit` has ended, run it again."
            raise MustWait(Obstacle(Reason.SUBMITTING, message))

    async def _load(self, writer: StatusWriter) -> Reconciler:
        context, body = self._context, self._body
        search, records, status = await loading.load(context, body, writer.status)
        await loading.take_warm_start(context, search, records)
        writer.status = status
        return Reconciler(context, search, records, writer, self._reports, body)

    async def _read_status(self) -> StatusWriter:
        """Afresh, since the last leader may have written after our watch's last event."""
        owner = self._context.owner
        body = await self._context.client.get(SEARCHES, owner.namespace, owner.name)
        if body["metadata"]["uid"] != owner.uid:
            raise NotFound(404, "a namesake has replaced the search")
        self.notice_search(body)
        return StatusWriter(self._context, body)

    async def _count_finished(self, writer: StatusWriter) -> None:
        """After a restart, restore a finished search's metrics, and check that its status still holds."""
        context, status = self._context, writer.status
        finished = status.condition("Finished")
        if finished and finished.reason == Reason.INVALID_SPEC:
            self._is_out_of_date = True  # the install may have been mended
            return
        async with _counting_turn:
            with contextlib.suppress(SpecError):
                search, *_ = await loading.load(context, self._body, status)
                history = search.history
                metrics.HistoryMetrics(context.owner, history).update(
                    status, search.spec.parallelism, context.clock()
                )
                deleted = history.roles[Role.DELETED]
                best, shown = history.winner, status.best and status.best.individual
                self._is_out_of_date = deleted != status.counts.deleted or (best and best.name) != shown
        metrics.show_status(context.owner, status)
        metrics.show_gpus(context.owner, held=0, training=0)
        self._is_counted = True

    async def _refuse(self, writer: StatusWriter, error: SpecError) -> float | None:
        """Fail a search for which no spec can hold. Nothing would time or count its trainers, so they end."""
        self._unload()
        if writer.status.stored or writer.status.accepted_spec:
            await self._end_trainers()
        await self._write_state(writer, Verdict(Reason.INVALID_SPEC, "; ".join(error.problems)), None)
        # A claim, or the search that it is to learn from, may come later with no edit here.
        awaits_another = any(problem.startswith(("spec.warmStart", CLAIMS)) for problem in error.problems)
        self._is_counted, self._is_out_of_date = True, awaits_another or writer.wake_at is not None
        return _SECONDS_TO_LOOK_AGAIN if self._is_out_of_date else None

    async def _end_trainers(self) -> None:
        """A Job that has ended stays, and its result is collected once the spec is mended."""
        children, now = Children(self._context), self._context.clock()
        await children.refresh()
        for launch in children.launches():
            if not isinstance(launch.state(now), Exited):
                await children.delete(JOBS, launch.job)

    async def _write_state(
        self, writer: StatusWriter, verdict: Verdict | None, obstacle: Obstacle | None
    ) -> None:
        now = self._context.clock()
        status = writer.status.but(observed_generation=self._body["metadata"]["generation"])
        await writer.write(with_state(status, now, verdict, obstacle), now)

    async def _recover(self, error: Exception, failures: int) -> None:
        metrics.RECONCILE_ERRORS.inc()
        is_expected = isinstance(error, ApiError | StaleHistory)
        self._context.log(logging.WARNING, f"The pass failed: {error!r}", exc_info=not is_expected)
        if isinstance(error, ApiError) and self._reconciler:
            self._reconciler.children.distrust()
        else:
            self._unload()
        if self._writer and not self._writer.status.completion_time and (failures > 2 or not is_expected):
            obstacle = Obstacle(Reason.OPERATOR_ERROR, f"{type(error).__name__}: {error}")
            with contextlib.suppress(ApiError):
                await self._write_state(self._writer, None, obstacle)
        pause = back_off(_FIRST_BACK_OFF, _LONGEST_BACK_OFF, failures) * random.uniform(0.5, 1)
        await asyncio.sleep(max(pause, error.retry_after if isinstance(error, ApiError) else 0))

    def _unload(self) -> None:
        if self._reconciler:
            self._reconciler.close()
        self._reconciler = None
