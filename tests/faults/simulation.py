"""The faults' world in virtual time: real workers on the fake API server, with simulated Jobs and pods."""

import asyncio
import contextlib
import json
import random
import tempfile
from pathlib import Path

from prometheus_client import REGISTRY

from evosearch.contract.metrics_files.follower import Follower, leftovers
from evosearch.contract.metrics_files.rows import Wanted
from evosearch.kube.client import INDIVIDUALS, JOBS, NAMESPACES, PODS, SEARCHES, ApiError
from evosearch.kube.context import Context, Health
from evosearch.kube.names import INDIVIDUAL_LABEL, UID_LABEL, Owner
from evosearch.kube.service.worker import Worker
from evosearch.kube.settings import Settings
from evosearch.kube.workload.folders import FOLDER_MAKER
from evosearch.kube.workload.layers import OUTPUT_ROOT
from evosearch.kube.workload.nodes import RANK_LABEL
from evosearch.kube.workload.sidecar import SIDECAR
from tests.builders import at
from tests.fakes.api_server import FakeApiServer, copied, merged
from tests.fakes.cluster import run_folder_command, tell
from tests.fakes.pod_log import FakeLog
from tests.fakes.virtual_time import shared_loop
from tests.faults.searches import BEATS, OUTAGE_SECONDS

_TRACKED = ["batch.kubernetes.io/job-tracking"]


class Simulation:
    namespace, image = "test", "train"

    def __enter__(self):
        self._loop, self._rng = shared_loop(), random.Random(1)
        self._folder = tempfile.TemporaryDirectory()
        self.ledger, self.models = (Path(self._folder.name, name) for name in ("ledger", "models"))
        self.ledger.mkdir()
        self.client = FakeApiServer(self._clock)
        self.client.put(NAMESPACES, {"metadata": {"name": "test"}})
        self.client.watchers = [self._watch, self._control]
        self._workers, self._delayed, self._pods, self._tasks = {}, None, {}, set()
        self._is_operator_up, self._health = True, "sound"
        return self

    def __exit__(self, *_):
        self.kill_operator()
        for task in self._tasks:
            task.cancel()
        self.run(asyncio.sleep(0))
        self._folder.cleanup()

    def run(self, coroutine):
        return self._loop.run_until_complete(coroutine)

    def now(self):
        return at(self._loop.time()).timestamp()

    async def apply(self, search, code):
        """Nothing is unpacked here, but the operator builds its pods for that."""
        shipped = {"trainer": {"code": {"parts": ["0" * 20]}}} if code else {}
        return self.client.put(SEARCHES, merged(search, {"metadata": {"generation": 1}, "spec": shipped}))

    def kill_operator(self):
        for worker in self._workers.values():
            worker.stop()
        self._workers, self._is_operator_up = {}, False

    async def start_operator(self):
        await asyncio.sleep(3)
        self._is_operator_up = True
        for search in self.client.objects[SEARCHES].values():
            self._watch(SEARCHES, copied(search), False)
        await asyncio.sleep(self._rng.uniform(0, 1))

    async def restart_api_server(self, down_seconds):
        self.client.refusals["all"], self._delayed = ApiError(0, "no answer"), []
        for log in self.client.logs.values():
            log.cut_streams()
        await asyncio.sleep(down_seconds + 5)
        del self.client.refusals["all"]
        delayed, self._delayed = self._delayed, None
        for event in delayed:
            self._watch(*event)

    async def refuse_individuals(self, is_refused):
        self.client.refusals["create", INDIVIDUALS] = ApiError(403, "exceeded quota") if is_refused else None

    async def evict(self, pod):
        mark = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
        self._change(pod, status={"conditions": [*pod["status"].get("conditions", ()), mark]})
        self._delete(pod)
        return True

    async def kill_trainer(self, pod):
        return self._pods[pod["metadata"]["name"]].cancel("SIGKILL")

    async def label_node(self, health):
        self._health = health

    async def bind(self, pod):
        self._pods[pod["metadata"]["name"]].cancel()
        self._change(pod, spec={"nodeName": "node"}, status={"phase": "Failed", "reason": "NodeAffinity"})

    async def succeeded_in_metrics(self, name):
        wanted = {"search": name, "outcome": "Succeeded"}.items()
        samples = (sample for family in REGISTRY.collect() for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == "evosearch_individuals_total" and s.labels.items() >= wanted
        )

    def _clock(self):
        return at(self._loop.time())

    def _stamp(self):
        return self._clock().replace(microsecond=0).isoformat()

    def _start(self, coroutine):
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    # The operator's watches

    def _watch(self, kind, body, gone):
        uid = body["metadata"].get("labels", {}).get(UID_LABEL, body["metadata"]["uid"])
        if self._delayed is not None:
            self._delayed.append((kind, body, gone))
        elif uid in self._workers and kind == SEARCHES and gone:
            self._workers.pop(uid).stop()
        elif uid in self._workers:
            tell(self._workers[uid], kind, body, gone)
        elif kind == SEARCHES and self._is_operator_up and not gone:
            settings, owner = Settings(operator_image="operator"), Owner.of(body)
            context = Context(self.client, settings, Health(), owner, asyncio.Event(), self._clock)
            self._workers[uid] = Worker(context, body)

    # The Job controller and the garbage collector

    def _control(self, kind, body, gone):
        if kind == JOBS:
            self._loop.call_later(self._rng.uniform(0.05, 0.3), self._sync, body["metadata"])
        elif kind == PODS:
            self._loop.call_later(0.3, self._sync, body["metadata"]["ownerReferences"][0])
        elif kind == SEARCHES and gone:
            for objects in self.client.objects.values():
                for name in [name for name in objects if name.startswith(Owner.of(body).prefix)]:
                    del objects[name]

    def _sync(self, known):
        job, pods = self.client.objects[JOBS].get(known["name"]), self.client.objects[PODS].values()
        own = [pod for pod in pods if pod["metadata"]["ownerReferences"][0]["uid"] == known["uid"]]
        if not job or job["metadata"]["uid"] != known["uid"]:
            for pod in own:
                self._delete(pod)
            return
        status, is_suspended = copied(job.get("status", {})), job["spec"].get("suspend", False)
        ended = status.setdefault("ended", {})
        for pod in own:
            is_tracked = pod["metadata"]["finalizers"]
            if is_tracked and pod["status"]["phase"] in ("Succeeded", "Failed"):
                ended[pod["metadata"]["labels"][RANK_LABEL]] = pod["status"]["phase"]
            elif is_tracked and is_suspended and "deletionTimestamp" not in pod["metadata"]:
                self._change(pod, metadata={"finalizers": []})
                self._delete(pod)
        status |= {phase.lower(): list(ended.values()).count(phase) for phase in ("Succeeded", "Failed")}
        if is_suspended != (status.get("conditions", [{}])[0].get("status") == "True"):
            note = {"type": "Suspended", "status": str(is_suspended), "lastTransitionTime": self._stamp()}
            status["conditions"] = [note]
        if status != job.get("status"):
            self.client.put(JOBS, job | {"status": status})
        taken = ended.keys() | {pod["metadata"]["labels"][RANK_LABEL] for pod in own}
        for rank in map(str, range(0 if is_suspended else job["spec"].get("completions", 1))):
            if rank not in taken:
                self._make_pod(job, rank)

    def _make_pod(self, job, rank):
        name = f"{job['metadata']['name']}-{self._rng.getrandbits(32):08x}"
        owner = {key: job["metadata"][key] for key in ("name", "uid")}
        own = {"name": name, "labels": {RANK_LABEL: rank}, "ownerReferences": [owner], "finalizers": _TRACKED}
        pod = merged(job["spec"]["template"], {"metadata": own, "status": {"phase": "Pending"}})
        self.client.logs |= {key: FakeLog(self._clock) for key in (name, (name, SIDECAR))}
        self._pods[name] = self._start(self._run_pod(self.client.put(PODS, copied(pod))))

    # The scheduler and the kubelet

    def _change(self, pod, **fields):
        if current := self.client.objects[PODS].get(pod["metadata"]["name"]):
            self.client.put(PODS, merged(current, fields))

    def _delete(self, pod):
        name = pod["metadata"]["name"]

        async def remove():
            await asyncio.sleep(self._rng.uniform(0.1, 0.5))
            task = self._pods.pop(name)
            task.cancel("SIGTERM")
            await asyncio.wait([task])
            if self.client.objects[PODS].get(name, pod)["status"]["phase"] == "Pending":
                self._change(pod, status={"phase": "Failed"})
            await asyncio.sleep(self._rng.uniform(0.5, 1))
            for key in (name, (name, SIDECAR)):
                self.client.logs.pop(key).end()
            if name in self.client.objects[PODS]:
                self.client.remove(PODS, name)

        if "deletionTimestamp" not in pod["metadata"]:
            self._change(pod, metadata={"deletionTimestamp": self._stamp()})
            self._start(remove())

    def _is_fenced_off(self, pod):
        uid = pod["metadata"]["labels"][UID_LABEL]
        fences = (other for name, other in self.client.objects[PODS].items() if "-fence-" in name)
        return "nodeAffinity" in pod["spec"].get("affinity", {}) or any(
            f["metadata"]["labels"][UID_LABEL] == uid for f in fences
        )

    async def _run_pod(self, pod):
        if "nodeName" in pod["spec"]:  # a fence
            return
        while self._health != "sound" or self._is_fenced_off(pod):
            await asyncio.sleep(0.5)
        bound = {"type": "PodScheduled", "status": "True", "lastTransitionTime": self._stamp()}
        self._change(pod, spec={"nodeName": "node"}, status={"conditions": [bound]})
        await asyncio.sleep(self._rng.uniform(0.5, 1.5))
        ended = run_folder_command(pod, self.models)
        since = {"startedAt": self._stamp()}
        if INDIVIDUAL_LABEL in pod["metadata"]["labels"]:
            made = [{"name": FOLDER_MAKER, "state": {"terminated": ended}}]
            self._change(pod, status={"initContainerStatuses": made})
            await asyncio.sleep(self._rng.uniform(0.3, 1))
            since = {"startedAt": self._stamp()}
            self._change(pod, status=_being("Running", running=since))
            ended = {"exitCode": await self._run_trainer(pod)}
        phase = "Failed" if ended["exitCode"] else "Succeeded"
        self._change(pod, status=_being(phase, terminated=since | ended | {"finishedAt": self._stamp()}))

    async def _run_trainer(self, pod):
        """What `TRAINER` does, and the sidecar beside it. Returns the exit code."""
        name, [container] = pod["metadata"]["name"], pod["spec"]["containers"]
        told = {
            v["name"]: v.get("value", "").replace(OUTPUT_ROOT, str(self.models)) for v in container["env"]
        }
        rank, (a, b, target) = int(pod["metadata"]["labels"][RANK_LABEL]), container["args"]
        log, own = self.client.logs[name], self.ledger / told["EVOSEARCH_INDIVIDUAL"]
        output, parent = Path(told["EVOSEARCH_OUTPUT"]), told.get("EVOSEARCH_PARENT")

        def sign(note):
            with own.with_suffix(".ledger").open("a") as ledger:
                print(name, rank, self.now(), note, file=ledger)

        async def beat(count):
            for _ in range(count):
                await asyncio.sleep(1)
                sign("beat")

        with self._sidecar(pod, output), contextlib.ExitStack() as ending:
            ending.callback(log.end)
            try:
                sign("start")
                if parent and not Path(parent, "model").exists():
                    sign("orphan")
                    parent = None
                inherited = int(Path(parent, "model").read_text()) if parent else 0
                down = self.ledger / f"{own.name.rpartition('-')[0]}.down"
                if "FINAL" in told and down.exists():
                    down.write_text(down.read_text() or str(self.now() + OUTAGE_SECONDS))
                    if self.now() < float(down.read_text()):
                        sign("crash")
                        log.write("the data server is down\n")
                        return 1
                log.write("loading\n")
                await beat(BEATS + 2 * rank)
                if not rank and own.with_suffix(".flood").exists():
                    own.with_suffix(".flood").unlink()
                    log.write(".\n" * 10)
                    await beat(5)
                    log.rotate()
                    await beat(7)
            except asyncio.CancelledError as signal:
                if signal.args == ("SIGKILL",):
                    return 137
                if signal.args != ("SIGTERM",):
                    raise
                sign("beat")
                log.write("score=1e9\n")
                return 0
            if not rank:
                score = (int(a) * 7 + int(b) * 13 + int(told["EVOSEARCH_SEED"]) % 10 + inherited) % 1000
                (output / "model").write_text(f"{score}\n")
                sign(score)
                if target == "log":
                    log.write(f"score={score}\n")
                else:
                    (output / target).write_text(f"score\n{score}\n")
            return 0

    @contextlib.contextmanager
    def _sidecar(self, pod, output):
        commands = [each["command"] for each in pod["spec"]["initContainers"] if each["name"] == SIDECAR]
        if not commands:
            yield
            return
        log, wanted = (
            self.client.logs[pod["metadata"]["name"], SIDECAR],
            Wanted(**json.loads(commands[0][-2])),
        )
        follower = Follower(output, wanted, leftovers(output, wanted))
        log.write('{"start": true}\n')
        yield
        messages = list(follower.catch_up())
        messages.append({"ending": list(follower.ending()), "at": self.now(), "isLast": True})
        log.write("".join(json.dumps(message) + "\n" for message in messages))
        log.end()


def _being(phase, **state):
    return {"phase": phase, "containerStatuses": [{"name": "trainer", "state": state}]}
