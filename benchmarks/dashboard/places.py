"""One long search that is still under way, in a run folder and on a cluster."""

import asyncio
import contextlib
import json
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.api.curve import Curve
from evosearch.api.individual import Individual, IndividualStatus
from evosearch.api.status import SearchStatus
from evosearch.kube.client import INDIVIDUALS, path
from evosearch.kube.context import for_each
from evosearch.kube.names import Owner
from evosearch.search import Search, summarize
from evosearch.sources import Snapshot
from tests.cluster.stand_in_kubelet import api_session
from tests.harness.cluster import Cluster
from tests.unit.dashboard.served import stored
from tests.unit.report.searches import repeated, snapshot

EPOCHS, _LAP = 30, 200
_PARAMETERS = [{"name": f"x{place}", "type": "Real", "min": -1, "max": 1} for place in range(8)]


@dataclass(frozen=True)
class Place:
    flags: list[str]
    environment: dict[str, str] | None
    store: Callable[[Individual], object]


def long_search(individuals: int) -> Snapshot:
    """Laps of a real GA, with curves. Its last individual is still training."""
    lap = snapshot(_sphere, _LAP, parameters=_PARAMETERS, algorithm={"name": "GA", "populationSize": 50})
    lap = replace(lap, individuals=[_with_curve(individual) for individual in lap.individuals[:_LAP]])
    search = repeated(lap, individuals // _LAP)
    *finished, last = search.individuals
    started = last.status.start_time
    running = IndividualStatus(phase="Running", attempts=1, start_time=started, attempt_start_time=started)
    everyone = [*finished, last.but(status=running)]
    spec = search.spec.model_copy(
        update={"budget": search.spec.budget.model_copy(update={"max_individuals": individuals})}
    )
    now = last.status.completion_time
    status = summarize(Search(spec, 1, str, everyone), SearchStatus(), now)
    return replace(search, spec=spec, individuals=everyone, status=status, time=now)


def _sphere(parameters: Json) -> dict[str, float]:
    return {"score": -sum(x**2 for x in parameters.values()), "size": 100 + round(99 * parameters["x0"])}


def _with_curve(individual: Individual) -> Individual:
    epochs = range(1, EPOCHS + 1)
    scores = [individual.status.score - math.exp(-epoch / 5) + math.exp(-EPOCHS / 5) for epoch in epochs]
    return individual.with_status(curve=Curve.of(epochs, scores))


@contextlib.contextmanager
def in_a_folder(search: Snapshot) -> Iterator[Place]:
    """The journal has three lines for each individual, as it was proposed, began and ended."""
    with tempfile.TemporaryDirectory() as root:
        folder = stored(Path(root, search.name), replace(search, individuals=[]))
        earlier = [IndividualStatus(), IndividualStatus(phase="Running", attempts=1)]
        folder.append([i.but(status=status) for i in search.individuals for status in (*earlier, i.status)])
        with folder.locked():
            yield Place(["--dir", root], None, lambda individual: folder.append([individual]))


@contextlib.contextmanager
def on_a_cluster(search: Snapshot) -> Iterator[Place]:
    cluster = Cluster.from_environment()
    cluster.install_crds()
    # Without its status subresource, an Individual is stored whole by one call, in half the time.
    no_subresource = json.dumps([{"op": "remove", "path": "/spec/versions/0/subresources"}])
    cluster.kubectl("patch", "crd", "individuals.evosearch.dev", "--type=json", f"--patch={no_subresource}")
    with cluster.namespace() as namespace:
        spec = search.spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
        kind = {"apiVersion": API_VERSION, "kind": "EvolutionSearch"}
        namespace.apply(kind | {"metadata": {"name": search.name}, "spec": spec})
        namespace.patch("evs", search.name, {"status": search.status.to_json()}, "--subresource=status")
        owner = Owner.of(namespace.get("evs", search.name))

        async def create_all() -> None:
            async with await api_session(namespace) as api:

                async def create(individual: Individual) -> None:
                    body = individual.to_json() | kind | {"kind": "Individual"}
                    body["metadata"] = owner.child_metadata(individual.name)
                    async with api.post(path(INDIVIDUALS, namespace.name), json=body) as reply:
                        reply.raise_for_status()

                await for_each(search.individuals, create)

        def store(individual: Individual) -> None:
            namespace.patch("individual", individual.name, {"status": individual.status.to_json()})

        asyncio.run(create_all())
        yield Place(["-n", namespace.name], namespace.environment, store)
