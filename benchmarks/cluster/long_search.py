"""One very long search, with a restart at its end, and another once it has curves. Needs NODE=0 QPS=200."""

import argparse
import asyncio
import json
import random
import time

from benchmarks.cluster.bench import calls_per_individual, cpu_seconds, peak_megabytes, served_namespace, show
from evosearch.api.curve import STORED_POINTS, Curve
from evosearch.kube.client import INDIVIDUALS, path
from evosearch.kube.context import for_each
from evosearch.kube.names import Owner
from tests.cluster.searches import AppliedSearch, apply_search, played
from tests.cluster.stand_in_kubelet import StandInKubelet, api_session

PARALLELISM, EPOCHS = 62, 100
PARAMETERS = [{"name": f"x{place}", "type": "Real", "min": -1, "max": 1} for place in range(8)]


def sphere(args: list[str]) -> dict[str, float]:
    return {"score": -sum(float(arg) ** 2 for arg in args), "size": len(args)}


async def give_curves(search: AppliedSearch, count: int) -> None:
    """A played pod has no log, so each record is given the curve that the operator would have stored."""
    owner, rng = Owner(search.namespace.name, search.name, search.uid), random.Random(1)
    headers = {"Content-Type": "application/merge-patch+json"}
    async with await api_session(search.namespace) as api:

        async def give(index: int) -> None:
            curve = Curve.of(range(1, EPOCHS + 1), [rng.random() for _ in range(EPOCHS)])
            body = {"status": {"curve": curve.thinned_to(STORED_POINTS, float).to_json()}}
            url = path(INDIVIDUALS, owner.namespace, owner.individual_name(index), "status")
            async with api.patch(url, data=json.dumps(body), headers=headers) as reply:
                reply.raise_for_status()

        await for_each(range(count), give)


def main(individuals: int, lap: int) -> None:
    with served_namespace() as (_, operator), StandInKubelet(operator.namespace, sphere) as kubelet:

        def when_begun(count: int) -> float:
            """The time at which that many pods had been made."""
            operator.namespace.wait_until(lambda: len(kubelet.timeline) >= 2 * count, timeout=1800)
            return float(kubelet.timeline[2 * count - 2][0])

        search = apply_search(
            operator.namespace,
            played(*(f"$({parameter['name']})" for parameter in PARAMETERS)),
            algorithm={"name": "GA", "populationSize": 62, "schedule": "Async"},
            parameters=PARAMETERS,
            parallelism=PARALLELISM,
            individuals=individuals,
        )
        laps, began = [], when_begun(1)
        for count in range(lap, individuals + 1, lap):
            before = cpu_seconds(operator)
            laps.append(when_begun(count) - began)
            began += laps[-1]
            cpu = {name: round(seconds - before[name], 1) for name, seconds in cpu_seconds(operator).items()}
            show(individuals=count, seconds=round(laps[-1], 1), cpu=cpu, MB=peak_megabytes(operator))
        status = search.finished(timeout=600)
        show(
            succeeded=status["counts"]["succeeded"],
            lastLapOverFirst=round(laps[-1] / laps[0], 2),
            searchBytes=len(json.dumps(operator.namespace.get("evs", search.name, "--show-managed-fields"))),
            operatorMB=peak_megabytes(operator),
            calls=calls_per_individual(operator, individuals),
        )

        operator.kill()
        search.edit(budget={"maxIndividuals": individuals + PARALLELISM})
        restarted = time.monotonic()
        operator.start()
        seconds = round(when_begun(individuals + 1) - restarted, 1)
        succeeded = search.finished()["counts"]["succeeded"]
        show(secondsFromRestartToNextPod=seconds, succeeded=succeeded, operatorMB=peak_megabytes(operator))

        operator.kill()
        asyncio.run(give_curves(search, succeeded))
        search.edit(budget={"maxIndividuals": individuals + 2 * PARALLELISM})
        restarted = time.monotonic()
        operator.start()
        seconds = round(when_begun(individuals + PARALLELISM + 1) - restarted, 1)
        search.finished()
        show(epochs=EPOCHS, secondsFromRestartToNextPod=seconds, operatorMB=peak_megabytes(operator))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--individuals", type=int, default=20_000)
    parser.add_argument("--lap", type=int, default=1000)
    main(**vars(parser.parse_args()))
