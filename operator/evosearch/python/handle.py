"""A search that runs elsewhere, in a run folder or on a cluster, as seen from Python."""

import json
import logging
import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from evosearch import sources
from evosearch.api.errors import as_json
from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.errors import UserError
from evosearch.local.folder import RunFolder
from evosearch.python import shipped_function
from evosearch.python.calling import Function
from evosearch.python.progress import ProgressDisplay
from evosearch.python.results import Results
from evosearch.report.progress import finished_count
from evosearch.shipping.shipment import Choices, prepared, with_its_project
from evosearch.sources import Snapshot, Source, open_source
from evosearch.sources.snapshot import State
from evosearch.specfile.documents import WrittenSearch, written_search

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
                if snapshot.requirements_failed:
                    raise UserError(f"{self.name}: {state.message}")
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
    spec: Mapping[str, Any],
    name: str | None = None,
    namespace: str | None = None,
    context: str | None = None,
    *,
    function: Function | None = None,
    code: str | os.PathLike[str] | None = None,
    requirements: str | os.PathLike[str] | None = None,
    data: str | os.PathLike[str] | None = None,
    secrets: Sequence[str] = (),
) -> SearchHandle:
    """Start a search on a cluster. The same name again edits that search, as `kubectl apply` does.

    `function` is the trainer, as for `Study.optimize`, and goes with the folder that it lies in. `code` names
    the folder to send. The others are as the options of `evosearch submit`.

        search = evosearch.submit(spec, function=train, requirements="requirements.txt", data="corpus")
        print(search.wait().best)
    """
    name = name or re.sub(r"[^a-z0-9]+", "-", getattr(function, "__name__", "").lower()).strip("-")
    if not name:
        raise UserError("the search needs a name, as in submit(spec, name='tune')")
    written = json.loads(json.dumps(spec, default=as_json))
    folder, requirements, data = (
        Path(path).expanduser() if path else None for path in (code, requirements, data)
    )
    choices = Choices(folder, requirements, data, [secrets] if isinstance(secrets, str) else secrets)
    search = WrittenSearch(name, shipped_function.calling_it(written) if function else written)
    search = written_search(search.document)  # checks the name
    checked = sources.checked_for(search, namespace, context)
    if function:
        choices = shipped_function.with_function(choices, function)
    elif not (written.get("trainer") or {}).get("image"):
        choices = with_its_project(checked, choices)
    shipment, log = prepared(search, checked, choices), logging.getLogger("evosearch")
    for warning in shipment.warnings:
        log.warning(warning)
    return SearchHandle(sources.submit(shipment, namespace, context, log.info)[0])


def _show(snapshot: Snapshot, progress: ProgressDisplay) -> None:
    done = finished_count(snapshot.status)
    progress.show_bar(snapshot.spec, done)
    progress.advance(done, snapshot.winner, snapshot.state.reason)
