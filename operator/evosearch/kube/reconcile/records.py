"""A search's Individuals on the API server. What could not be written stays queued for the next pass."""

import hashlib
import sys
from collections import deque
from collections.abc import AsyncIterator
from datetime import datetime

from pydantic import ValidationError

from evosearch.api import API_VERSION
from evosearch.api.accepted import spec_in_force
from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual, IndividualStatus, Report
from evosearch.api.parameters import identity
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec, WarmStart
from evosearch.api.status import SearchStatus
from evosearch.history import History
from evosearch.history.roles import is_own
from evosearch.kube.client import INDIVIDUALS, SEARCHES, Conflict, NotFound
from evosearch.kube.context import Context, Refusals, for_each
from evosearch.kube.names import REPORT_LABEL, SPEC_ANNOTATION, Owner
from evosearch.search.export import export_for_warm_start
from evosearch.search.write_buffer import WriteBuffer

_OVERWRITTEN = IndividualStatus(
    phase="Failed",
    reason=Reason.TRAINER_FAILED.value,
    message="A trainer overwrote its status with nonsense.",
)


class StaleHistory(Exception):
    """The history in memory is not that on the API server, and has to be loaded again."""


class IndividualStore:
    def __init__(self, context: Context, spec: SearchSpec) -> None:
        self._context, self._spec = context, spec
        assert spec.trainer
        essence = [
            spec.objective.metric,
            [p.name for p in spec.parameters],
            spec.trainer.command,
            spec.trainer.args,
        ]
        self.spec_digest = hashlib.sha256(identity(essence).encode()).hexdigest()[:8]
        self._uncreated: deque[Individual] = deque()
        self.unsaved = WriteBuffer(spec.objective)
        self._running: set[int] = set()
        """Those that are stored as Running."""

    async def load(self) -> list[Individual]:
        individuals = [self.sound(body) async for body in self._bodies(self._context.owner)]
        self._running = {
            individual.index for individual in individuals if individual.status.phase == "Running"
        }
        return individuals

    async def earlier_results(self, warm_start: WarmStart) -> list[list[Json]]:
        """An export of each earlier search."""
        if warm_start.individuals is not None:
            return [warm_start.individuals]
        if field := next(iter(warm_start.named_files), None):
            raise SpecError(f"{field}: the operator cannot read files; use searches or individuals")
        return [await self._export_of(field, name) for field, name in warm_start.named_searches.items()]

    async def _export_of(self, field: str, name: str) -> list[Json]:
        try:
            earlier = await self._context.client.get(SEARCHES, self._context.owner.namespace, name)
        except NotFound:
            raise SpecError(f"{field}: this namespace has no search {name}") from None
        individuals = [_lean(body) async for body in self._bodies(Owner.of(earlier))]
        status = SearchStatus.model_validate(earlier.get("status", {}))
        return export_for_warm_start(spec_in_force(earlier["spec"], status), individuals)

    async def report_of(self, individual: Individual) -> Report | None:
        try:
            return report_in(
                await self._context.client.get(INDIVIDUALS, self._context.owner.namespace, individual.name)
            )
        except NotFound:
            return None

    def add(self, individuals: list[Individual]) -> None:
        self._uncreated += individuals

    def change(self, individual: Individual, now: datetime) -> None:
        self.unsaved.put(individual, now)

    def is_stored(self, index: int) -> bool:
        """Whether the API server has this individual, with every decision about it."""
        is_uncreated = index >= self._first_uncreated_own()
        return not is_uncreated and not self.unsaved.has_a_decision(index)

    def count_of_own(self, history: History) -> int:
        return min(self._first_uncreated_own(), len(history))

    async def save(self, refusals: Refusals) -> None:
        with refusals.noted_as(Reason.INDIVIDUAL_REFUSED):
            # One at a time and in order, so that a kill leaves no gap in the history.
            while self._uncreated:
                individual = self._uncreated[0]
                if await self._create(individual) and individual.finished:
                    await self._write_status(individual)
                self._uncreated.popleft()
        due, first_uncreated = self.unsaved.due(self._context.clock()), self._first_uncreated_own()
        await for_each(
            (i for i in due if i.index < first_uncreated), lambda i: self._save_change(i, refusals)
        )
        if any(individual.index >= first_uncreated for individual in due):
            raise StaleHistory("an individual that could never be stored is no longer wanted")

    def _first_uncreated_own(self) -> int:
        return next((individual.index for individual in self._uncreated if is_own(individual)), sys.maxsize)

    async def _save_change(self, individual: Individual, refusals: Refusals) -> None:
        with refusals.noted_as(Reason.INDIVIDUAL_REFUSED):
            try:
                await self._write_status(individual)
            except NotFound:
                raise StaleHistory(f"{individual.name} has been deleted") from None
            self.unsaved.stored(individual, self._context.clock())

    async def _create(self, individual: Individual) -> bool:
        """Create the Individual. Return False if a result of an earlier `warmStart` holds its name."""
        client, owner = self._context.client, self._context.owner
        metadata = owner.child_metadata(individual.name) | {
            "annotations": {SPEC_ANNOTATION: self.spec_digest}
        }
        if self._spec.trainer and self._spec.trainer.reports_to_status:
            metadata["labels"][REPORT_LABEL] = "Status"
        body = {"apiVersion": API_VERSION, "kind": "Individual", "metadata": metadata}
        try:
            await client.create(INDIVIDUALS, owner.namespace, body | {"spec": individual.spec.to_json()})
        except Conflict:
            stored = await client.get(INDIVIDUALS, owner.namespace, individual.name)
            if stored["spec"]["parameters"] != individual.spec.parameters:
                if is_own(individual):
                    raise StaleHistory(individual.name) from None
                return False
        return True

    async def _write_status(self, individual: Individual) -> None:
        client, status = self._context.client, individual.status
        target = (INDIVIDUALS, self._context.owner.namespace, f"{individual.name}/status")
        # Until the write is known to have landed, the next one must not count on it.
        was_running = individual.index in self._running
        self._running.discard(individual.index)
        if status.phase != "Running":
            await client.patch(*target, [{"op": "add", "path": "/status", "value": status.to_json()}])
            return
        # All but the report, which its trainer may have written already and may never write again.
        fields = status.model_dump(mode="json", by_alias=True, exclude={"report"})
        if was_running:
            # A merge would leave stale keys in the maps of metrics.
            operations = [{"op": "add", "path": f"/status/{name}", "value": v} for name, v in fields.items()]
            await client.patch(*target, operations)
        else:
            await client.merge(*target, {"status": fields})
        self._running.add(individual.index)

    async def _bodies(self, owner: Owner) -> AsyncIterator[Json]:
        async for page in self._context.client.pages(
            INDIVIDUALS, owner.namespace, labelSelector=owner.selector
        ):
            for body in page["items"]:
                yield body

    def sound(self, body: Json) -> Individual:
        """A trainer's token can write any status, and what it writes must harm no other individual."""
        individual = _lean(body)
        status = individual.status
        scored = status.score is not None
        if (
            scored != (status.phase == "Succeeded")
            or (scored and not status.metrics.keys() >= set(self._spec.needed_metrics))
            or min(status.attempts, status.retries, status.repeats, status.training_seconds) < 0
        ):
            return individual.but(status=_OVERWRITTEN)
        return individual


def report_in(body: Json) -> Report | None:
    try:
        return Report.model_validate(body.get("status", {}).get("report"))
    except ValidationError:
        return None


def _lean(body: Json) -> Individual:
    """Parse an Individual without the bulky fields that no decision reads."""
    status = body.get("status", {}) | {"report": None}
    if status.get("phase") != "Failed":
        status.pop("logTail", None)
    try:
        return Individual.model_validate(body | {"status": status})
    except ValidationError:
        return Individual.model_validate(body | {"status": _OVERWRITTEN})
