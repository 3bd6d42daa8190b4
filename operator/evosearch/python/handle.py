"""A search that runs elsewhere, in a run folder or on a cluster, as seen from Python."""

import json
import logging
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.api.errors import SpecError, as_json
from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec, WarmStart
from evosearch.api.status import SearchStatus
from evosearch.clock import utc_now
from evosearch.errors import UserError
from evosearch.local.folder import RunFolder
from evosearch.local.warm_start import earlier_results
from evosearch.python.progress import ProgressDisplay
from evosearch.python.results import Results
from evosearch.report.progress import finished_count
from evosearch.search import Search
from evosearch.sources import Snapshot, Source, open_source
from evosearch.sources.snapshot import State
from evosearch.specfile.documents import KIND, WrittenSearch, written_search

_LEAST_PAUSE_SECONDS = 1
# A large search is read less often, so that waiting for it keeps the API server busy for a tenth of the time.
_PAUSE_PER_READ = 9


class SearchHandle(Results):
    """`load` and `submit` make it. It keeps nothing: each use reads the search afresh."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.name: str = source.snapshot().name

    def __repr__(self) -> str:
        return f"<SearchHandle: {self.name}>"

    @property
    def state(self) -> State:
        """The `phase`, `reason` and `message` of what the search is doing, or of how it ended."""
        return self._source.snapshot().state

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Until the search ends. After `timeout` seconds it raises TimeoutError, and the search goes on."""
        display, began = ProgressDisplay(progress), time.monotonic()
        try:
            while True:
                read_at = time.monotonic()
                snapshot = self._source.snapshot()
                state, now = snapshot.state, time.monotonic()
                _show(snapshot, display)
                if snapshot.abandoned or (snapshot.is_over and snapshot.filed_requests):
                    raise UserError(f"{self.name}: has more to train, and nothing runs it")
                if snapshot.is_over:
                    break
                if timeout is not None and now - began >= timeout:
                    raise TimeoutError(f"{self.name} has not ended after {timeout:g} s: {state.message}")
                pause = max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_READ * (now - read_at))
                time.sleep(pause if timeout is None else min(pause, began + timeout - now))
        finally:
            display.close_bar()
        if state.phase == "Failed":
            display.warn(f"The search failed ({state.reason}): {state.message}", logging.ERROR)
        return self

    def try_point(self, parameters: Mapping[str, Any]) -> None:
        """Train these parameters next. What is left out is the best individual's."""
        self._source.try_point(dict(parameters))

    def stop(self, individual: str | int) -> None:
        """Stop the individual of this name or index."""
        self._source.stop(str(individual))

    def retry(self, individual: str | int) -> None:
        """Train the parameters of this finished individual again."""
        self._source.retry(str(individual))

    def retry_failed(self) -> None:
        """Train again every individual that has failed."""
        self._source.retry_failed()

    def edit(self, *, suspend: bool | None = None, budget: Mapping[str, Any] | None = None) -> None:
        """Pause or resume the search, or change limits, as in `budget={"maxIndividuals": 200}`."""
        self._source.edit(suspend, json.loads(json.dumps(budget, default=as_json)))

    def _read(self) -> tuple[SearchSpec, list[Individual]]:
        snapshot = self._source.snapshot()
        return snapshot.spec, snapshot.individuals


def load(
    source: str | os.PathLike[str], namespace: str | None = None, context: str | None = None
) -> SearchHandle:
    """The search in a run folder, or the one of that name on the cluster that kubectl would use."""
    path = Path(source).expanduser()
    if not isinstance(source, str) or "/" in source:
        if namespace or context:
            raise UserError(f"{source}: is a folder, which has no namespace or context")
        return SearchHandle(open_source(folder=path.resolve()))
    if not (namespace or context) and RunFolder(path).holds_a_search():
        return SearchHandle(open_source(folder=path.resolve()))
    return SearchHandle(open_source(source, namespace=namespace, context=context))


def submit(
    spec: Mapping[str, Any], name: str, namespace: str | None = None, context: str | None = None
) -> SearchHandle:
    """Start a search on a cluster. The same name again edits that search, as `kubectl apply` does."""
    written = json.loads(json.dumps(spec, default=as_json))
    search = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": written}
    checked = _checked_for(written_search(search), namespace, context)
    if checked.warm_start and checked.warm_start.file:
        written["warmStart"] = {"individuals": _results_to_send(checked, checked.warm_start)}
    # The Kubernetes client takes a second to import.
    from evosearch.sources.cluster.search import submitted

    return SearchHandle(submitted(search, namespace, context))


def _checked_for(search: WrittenSearch, namespace: str | None, context: str | None) -> SearchSpec:
    """Some refusals apply only to a new search. The cluster is asked only if all of this spec's are such."""
    try:
        return search.checked()
    except SpecError as refusal:
        try:
            search.checked(SearchStatus(seed=0))
            stored = open_source(search.name, namespace=namespace, context=context).overview()
        except (SpecError, UserError):
            raise refusal from None
    return search.checked(stored.status)


def _results_to_send(spec: SearchSpec, source: WarmStart) -> list[Json]:
    """The cluster cannot read this machine's files, so their results travel in the spec."""
    inherited = Search(spec, 0, str).take_warm_start(earlier_results(source), utc_now())
    return [{"parameters": each.spec.parameters, "metrics": each.status.metrics} for each in inherited]


def _show(snapshot: Snapshot, progress: ProgressDisplay) -> None:
    done = finished_count(snapshot.status)
    progress.show_bar(snapshot.spec, done)
    progress.advance(done, snapshot.winner, snapshot.state.reason)
