"""Searches under seeded faults, each compared with the same search left alone.

The faults, `searches.py` and `checks.py` serve two worlds: `RealWorld`, with real pods, and `Simulation`, in
virtual time. A world has the operator's own kind of client, and does what cannot be done through that.
"""

import asyncio
import contextlib
import functools
import random
from collections import Counter, defaultdict

from evosearch.kube.client import INDIVIDUALS, JOBS, PODS, SEARCHES, ApiError, NotFound
from evosearch.kube.names import INDIVIDUAL_LABEL, Owner
from tests.faults.checks import Outcome, broken_promises
from tests.faults.searches import KINDS, runs_in, search_of
from tests.faults.simulation import Simulation

# Of every 1,000.
FAULTS = {
    "evict_pod": 230,
    "delete_job": 220,
    "preempt_job": 140,
    "shut_down_trainer": 100,
    "bad_edit": 140,
    "refuse_individuals": 60,
    "kill_operator": 45,
    "operator_outage": 15,
    "api_outage": 10,
    "data_outage": 10,
    "rotate_log": 20,
    "reject_pod": 10,
}
_BAD_EDITS = [
    ({"where": ["widht > 3"]}, {"where": None}),
    ({"where": ["widht > 3"], "retention": {"keepBest": 1}}, {"where": None, "retention": {"keepBest": 2}}),
    ({"trainer": {"timeout": "0s"}}, {"trainer": {"timeout": "1h"}}),
    tuple({"trainer": {"jobTemplate": {"spec": {"managedBy": by}}}} for by in ("example.com/other", None)),
]
_SECONDS_A_FAULT, _SEEDS, _PATIENCE = 1, 3, 600


def run(world, kinds, faults, seed):
    """Make each fault that often, in a seeded order. Returns figures, or fails with all that was wrong."""
    chaos = Chaos(world, seed)
    outcomes = world.run(chaos.disturb(kinds, faults))
    broken = [
        *chaos.broken,
        *(
            f"{outcome.individuals[0]['metadata']['name'][:-5]}: {promise}"
            for outcome in outcomes
            for promise in broken_promises(outcome, _undisturbed(outcome.kind, outcome.seed), chaos.absences)
        ),
    ]
    assert not broken, f"{len(broken)} promises were broken:\n" + "\n".join(broken[:30])
    results = [i["status"] for outcome in outcomes for i in outcome.trained.values()]
    return {
        "faults": sum(faults.values()),
        "searches": dict(Counter(outcome.kind for outcome in outcomes)),
        "trainings": len(results),
        "trainerStarts": sum(run.rank == 0 for outcome in outcomes for run in outcome.runs),
        "crashedFinals": sum(len(outcome.crashed) for outcome in outcomes),
        "retries": sum(result["retries"] for result in results),
        "nodeFaults": sum(sum(result.get("nodeFaults", {}).values()) for result in results),
        "modelsKept": sum(len(outcome.models) for outcome in outcomes),
        "gpuSecondsInLedger": round(sum(o.gpu_seconds(o.runs) for o in outcomes)),
        "gpuSecondsUnwitnessed": round(sum(o.gpu_seconds(o.unwitnessed(chaos.absences)) for o in outcomes)),
        "gpuSecondsCounted": round(sum(outcome.counted_gpu_seconds for outcome in outcomes)),
    }


@functools.cache
def _undisturbed(kind, seed):
    with Simulation() as world:
        return world.run(Chaos(world, 0).see_through(kind, kind, seed))


class Chaos:
    """Each fault returns whether it could be made. What undoes it goes on in the background."""

    def __init__(self, world, seed):
        self.broken, self.absences = [], []
        self._world, self._client, self._rng = world, world.client, random.Random(seed)
        self._hits, self._searches = defaultdict(list), {}
        self._undoing, self._over_at = {}, None

    async def disturb(self, kinds, faults):
        schedule = list(Counter(faults).elements())
        self._rng.shuffle(schedule)
        lanes = [asyncio.create_task(self._one_after_another(kind)) for kind in kinds]
        began = self._world.now()
        for count, self._fault in enumerate(schedule, 1):
            # Some faults take long, and the others then follow each other more closely.
            is_behind = self._world.now() > began + count * _SECONDS_A_FAULT
            await asyncio.sleep(self._rng.uniform(0, 0.6 if is_behind else 2.5))
            await self._until(getattr(self, self._fault))
            if count % 100 == 0:
                print(f"{count} faults after {self._world.now() - began:.0f} s", flush=True)
        await asyncio.gather(*self._undoing.values())
        self._over_at = self._world.now()
        return [outcome for lane in lanes for outcome in await lane]

    async def _one_after_another(self, kind):
        outcomes = []
        while not (outcomes and self._over_at):
            number = len(outcomes)
            outcomes.append(await self.see_through(kind, f"{kind}-{number}", number % _SEEDS + 1))
        return outcomes

    async def see_through(self, kind, name, seed):
        """Run one search to its end, and take down all that the checks need."""
        world = self._world
        owner = Owner.of(await world.apply(search_of(kind, name, seed, world.image), KINDS[kind].code))
        self._searches[name] = owner
        while not (body := await self._if_finished(name)):
            assert not self._over_at or world.now() < self._over_at + _PATIENCE, f"{name} stands still"
            await asyncio.sleep(1)
        del self._searches[name]
        assert body["status"]["phase"] == "Succeeded", body["status"]["conditions"]
        seen_finished = world.now()
        individuals = sorted(await self._children(INDIVIDUALS, owner), key=lambda i: i["spec"]["index"])
        names = [individual["metadata"]["name"] for individual in individuals]
        left = await self._children(JOBS, owner) + await self._children(PODS, owner, _is_running)
        counted = await self._until(lambda: world.succeeded_in_metrics(name))
        models = {
            folder.name: (folder / "model").read_text() if (folder / "model").exists() else None
            for folder in (world.models / owner.prefix).iterdir()
        }
        runs = [run for each in names for run in runs_in(world.ledger, each)]
        hits = {each: self._hits.pop(each, []) for each in names}
        await self._surely(lambda: self._client.delete(SEARCHES, body))
        left_behind = [child["metadata"]["name"] for child in left]
        return Outcome(
            kind, seed, body["status"], individuals, runs, models, hits, left_behind, seen_finished, counted
        )

    async def _if_finished(self, name):
        body = await self._surely(lambda: self._client.get(SEARCHES, self._world.namespace, name))
        status = body.get("status", {})
        is_current = status.get("observedGeneration") == body["metadata"]["generation"]
        return body if is_current and status.get("completionTime") and not self._is_undoing(name) else None

    # Faults

    async def evict_pod(self):
        return (pod := await self._victim(PODS)) and await self._world.evict(pod)

    async def delete_job(self):
        if job := await self._victim(JOBS):
            await self._client.delete(JOBS, job)
        return job

    async def shut_down_trainer(self):
        """Exit code 137 with no mark on the pod, as at a node's shutdown."""
        return (pod := await self._victim(PODS, _is_running)) and await self._world.kill_trainer(pod)

    async def preempt_job(self):
        """As Kueue does it."""
        if not (job := await self._victim(JOBS, lambda job: not job["spec"].get("suspend"))):
            return False
        name = job["metadata"]["name"]
        await self._patch(JOBS, name, {"suspend": True})
        return self._undo_later(object(), 3, lambda: self._patch(JOBS, name, {"suspend": False}))

    async def bad_edit(self):
        if not (names := [name for name in self._searches if not self._is_undoing(name)]):
            return False
        name, (mistake, remedy) = self._rng.choice(names), self._rng.choice(_BAD_EDITS)
        edited = asyncio.create_task(self._surely(lambda: self._patch(SEARCHES, name, mistake)))

        async def mend():
            await edited
            body = await self._client.get(SEARCHES, self._world.namespace, name)
            status = body.get("status", {})
            is_seen = status.get("observedGeneration") == body["metadata"]["generation"]
            # A search that is edited before it has begun has no good spec yet.
            if (
                is_seen
                and status.get("seed")
                and (status["phase"] == "Failed" or "refusedEdit" not in status)
            ):
                self.broken.append(f"{name}: {mistake} led to {status['conditions'][0]}")
            await self._patch(SEARCHES, name, remedy)

        return self._undo_later(name, 10, mend)

    async def refuse_individuals(self):
        await self._world.refuse_individuals(True)
        return self._undo_later(object(), 3, lambda: self._world.refuse_individuals(False))

    async def kill_operator(self, most_seconds=0):
        """If it is down already, it is killed as soon as it is back."""
        earlier, seconds = self._undoing.get("operator"), self._rng.uniform(most_seconds / 2, most_seconds)

        async def kill():
            await (earlier or asyncio.sleep(0))
            with self._absence():
                self._world.kill_operator()
                await asyncio.sleep(seconds)
                await self._world.start_operator()

        self._undoing["operator"] = asyncio.create_task(kill())
        return True

    async def operator_outage(self):
        """Long enough for trainers to begin and end unseen."""
        return await self.kill_operator(most_seconds=16)

    async def api_outage(self):
        with self._absence():
            await self._world.restart_api_server(self._rng.uniform(0, 6))
        return True

    async def data_outage(self):
        """It begins with the search's next final. Any earlier, it would change what the search proposes."""
        with_finals = (o for name, o in self._searches.items() if "finals" in KINDS[name.split("-")[0]].spec)
        marks = [self._world.ledger / f"{owner.prefix}.down" for owner in with_finals]
        if unhit := [mark for mark in marks if not mark.exists()]:
            mark = self._rng.choice(unhit)
            mark.touch()
            mark.chmod(0o666)  # the trainer notes there when the outage ends
        return bool(unhit)

    async def rotate_log(self):
        """The trainer prints more than the kubelet keeps. Half of the time, no operator reads along."""
        if pod := await self._victim(PODS, _is_running):
            (self._world.ledger / f"{pod['metadata']['labels'][INDIVIDUAL_LABEL]}.flood").touch()
            if self._rng.random() < 0.5 and not self._is_undoing("operator"):
                await self.operator_outage()
        return pod

    async def reject_pod(self):
        """A kubelet rejects a pod that is bound to it against its selector."""
        await self._surely(lambda: self._world.label_node("broken"))
        await self._until(self.delete_job)
        pod = await self._until(lambda: self._victim(PODS, lambda pod: not pod["spec"].get("nodeName")))
        with contextlib.suppress(ApiError):
            await self._world.bind(pod)
        await asyncio.sleep(1)
        await self._surely(lambda: self._world.label_node("sound"))
        return True

    # What faults share

    async def _victim(self, kind, is_fit=lambda body: True):
        # One that is leaving already would make a fault that changes nothing.
        pages = self._client.pages(kind, self._world.namespace, labelSelector=INDIVIDUAL_LABEL)
        bodies = [body async for page in pages for body in page["items"]]
        fit = [body for body in bodies if "deletionTimestamp" not in body["metadata"] and is_fit(body)]
        if not fit:
            return None
        victim = self._rng.choice(fit)
        self._hits[victim["metadata"]["labels"][INDIVIDUAL_LABEL]].append((self._world.now(), self._fault))
        return victim

    async def _children(self, kind, owner, is_wanted=lambda body: True):
        async def listed():
            pages = self._client.pages(kind, owner.namespace, labelSelector=owner.selector)
            return [body async for page in pages for body in page["items"]]

        return [
            body
            for body in await self._surely(listed)
            if is_wanted(body) and (kind != PODS or INDIVIDUAL_LABEL in body["metadata"]["labels"])
        ]

    async def _patch(self, kind, name, spec):
        await self._client.merge(kind, self._world.namespace, name, {"spec": spec})

    def _undo_later(self, key, most_seconds, undo):
        seconds = self._rng.uniform(0, most_seconds)

        async def later():
            await asyncio.sleep(seconds)
            with contextlib.suppress(NotFound):
                await self._surely(undo)

        self._undoing[key] = asyncio.create_task(later())
        return True

    def _is_undoing(self, key):
        return key in self._undoing and not self._undoing[key].done()

    @contextlib.contextmanager
    def _absence(self):
        """A time in which no operator can look, with some seconds for what it has yet to store or to read."""
        since = self._world.now()
        yield
        self.absences.append((since - 2, self._world.now() + 3))

    async def _surely(self, call):
        """Make a call, and make it again for as long as the API server is away."""
        for _ in range(_PATIENCE):
            try:
                return await call()
            except NotFound:
                raise
            except ApiError as error:
                last = error
            await asyncio.sleep(1)
        raise last

    async def _until(self, attempt):
        give_up_at = self._world.now() + _PATIENCE
        while self._world.now() < give_up_at:
            with contextlib.suppress(ApiError):
                if result := await attempt():
                    return result
            await asyncio.sleep(0.3)
        raise AssertionError(f"the searches {list(self._searches)} stand still, and {attempt} waits")


def _is_running(pod):
    return any("running" in each["state"] for each in pod["status"].get("containerStatuses", ()))
