"""What the sources share when they steer: a request is tried on a copy of the search before it is sent."""

import json
import secrets
from abc import ABC, abstractmethod
from dataclasses import dataclass

from evosearch.api.base import Json, Parameters
from evosearch.api.errors import as_json
from evosearch.api.individual import Individual
from evosearch.api.requests import MAX_REQUESTS, Request
from evosearch.errors import UserError
from evosearch.search import Search
from evosearch.sources.snapshot import Snapshot

# Marks the entries of `spec.requests` that may be tidied away as soon as they are done.
ID_PREFIX = "evs-"


@dataclass(frozen=True)
class Receipt:
    id: str
    """The individuals that are made for the request have it in `spec.request`."""
    expected: list[Individual]
    """What it would make or stop now. A search that runs on may give a new individual another name."""
    has_a_runner: bool
    """False for a folder that nothing runs. The request then waits for the next run."""


class Steering(ABC):
    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    @abstractmethod
    def _submit(self, request: Request, snapshot: Snapshot) -> None: ...

    @abstractmethod
    def _edit(self, changes: Json) -> None: ...

    @abstractmethod
    def has_a_runner(self) -> bool: ...

    def try_point(self, values: Parameters) -> Receipt:
        return self._ask(self.snapshot(), {"try": json.loads(json.dumps(values, default=as_json))})

    def stop(self, individual: str) -> Receipt:
        snapshot = self.snapshot()
        return self._ask(snapshot, {"stop": snapshot.original_of(snapshot.find(individual)).name})

    def retry(self, individual: str) -> Receipt:
        snapshot = self.snapshot()
        return self._ask(snapshot, {"retry": snapshot.find(individual).name})

    def retry_failed(self) -> Receipt:
        return self._ask(self.snapshot(), {"retryFailed": True})

    def edit(self, suspend: bool | None = None, budget: Json | None = None) -> None:
        changes = {"suspend": suspend, "budget": budget}
        self._edit({field: value for field, value in changes.items() if value is not None})

    def _ask(self, snapshot: Snapshot, action: Json) -> Receipt:
        if len(snapshot.waiting_requests) >= MAX_REQUESTS:
            raise UserError(
                f"{snapshot.name}: {MAX_REQUESTS} requests are waiting already, which is the limit"
            )
        request = Request.model_validate({"id": ID_PREFIX + secrets.token_hex(4)} | action)
        expected = _rehearsed(snapshot, request)
        if expected:
            self._submit(request, snapshot)
        return Receipt(request.id, expected, self.has_a_runner())


def _rehearsed(snapshot: Snapshot, request: Request) -> list[Individual]:
    """Raises UserError if the request cannot be met."""
    spec, status = snapshot.spec.model_copy(update={"requests": []}), snapshot.status
    search = Search(spec, status.seed or 0, lambda index: f"number {index}", snapshot.individuals)
    elapsed = status.elapsed(snapshot.time)
    search.rehearse(snapshot.waiting_requests, snapshot.time, elapsed)
    expected = search.rehearse([request], snapshot.time, elapsed)
    if refusal := search.requests.refused.get(request.id):
        raise UserError(f"{snapshot.name}: {refusal.message}")
    return expected
