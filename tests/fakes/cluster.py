"""The real worker for one search, on a fake API server, with the test as Job controller and kubelet."""

import asyncio
import subprocess

from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.kube.client import EVENTS, INDIVIDUALS, JOBS, NAMESPACES, PODS, SEARCHES
from evosearch.kube.context import Context, Health
from evosearch.kube.names import INDEX_LABEL, Owner
from evosearch.kube.service.worker import Worker
from evosearch.kube.settings import Settings
from evosearch.kube.workload.folders import FOLDER_MAKER
from evosearch.kube.workload.layers import OUTPUT_ROOT
from evosearch.kube.workload.nodes import RANK_LABEL
from tests.builders import at, document
from tests.fakes.api_server import FakeApiServer, copied, merged
from tests.fakes.pod_log import FakeLog
from tests.fakes.virtual_time import shared_loop

# Enough for the passes that an event sets off, and less than any of the operator's waits.
MOMENT = 0.5
_FENCE = "-fence-"


def tell(worker, kind, body, gone):
    """As the operator's watches do."""
    if kind == SEARCHES:
        worker.notice_search(body)
    elif kind == INDIVIDUALS and gone:
        worker.notice_deletion()
    elif kind == INDIVIDUALS:
        worker.notice_individual(body)
    elif kind in (JOBS, PODS):
        worker.notice_child(kind, body, gone)


def run_folder_command(pod, claim):
    """Really run the command with which a pod makes and removes folders. Returns how it ended."""
    makers = [each for each in pod["spec"].get("initContainers", ()) if each["name"] == FOLDER_MAKER]
    shell, flag, script, *words = (makers or pod["spec"]["containers"])[0]["command"]
    message = claim.parent / "termination-log"
    message.write_text("")
    script = script.replace("$$", "$").replace("/dev/termination-log", str(message))
    code = subprocess.call([shell, flag, script, *(word.replace(OUTPUT_ROOT, str(claim)) for word in words)])
    return {"exitCode": code, "message": message.read_text()}


class FakeCluster:
    def __init__(self, settings=None, **fields):
        self._loop = shared_loop()
        self._began = self._loop.time()
        self.settings = settings or Settings()
        self.api = FakeApiServer(self.clock)
        self.api.watchers = [self._tell_the_operator, self._control_jobs]
        self._worker = None
        self.api.put(NAMESPACES, {"metadata": {"name": "test"}})
        spec = document(**{"seed": 1, "trainer": {"image": "train"}} | fields)
        self.api.put(SEARCHES, {"metadata": {"name": "s", "generation": 1}, "spec": spec})

    def __enter__(self):
        self.start_operator()
        return self

    def __exit__(self, *_):
        self.kill_operator()

    def clock(self):
        return at(self._loop.time() - self._began)

    def wait(self, seconds=MOMENT):
        self._loop.run_until_complete(asyncio.sleep(seconds))

    def start_operator(self):
        async def start():
            body = copied(self.search)
            context = Context(self.api, self.settings, Health(), Owner.of(body), asyncio.Event(), self.clock)
            self._worker = Worker(context, body)
            for individual in self.api.objects[INDIVIDUALS].values():
                self._worker.notice_individual(copied(individual))

        self._loop.run_until_complete(start())
        self.wait()

    def kill_operator(self):
        if self._worker:
            self._worker.stop()
        self._worker = None
        self.wait(0)

    def restart_operator(self):
        self.kill_operator()
        self.start_operator()

    def edit(self, **fields):
        change = {"spec": fields, "metadata": {"generation": self.search["metadata"]["generation"] + 1}}
        self.api.put(SEARCHES, merged(self.search, change))
        self.wait()

    def suspend_job(self, is_suspended=True, place=0):
        """As a queue does it, with the condition that the Job controller then sets."""
        job = self.jobs[place]
        note = {
            "type": "Suspended",
            "status": str(is_suspended),
            "lastTransitionTime": self.clock().isoformat(),
        }
        self.api.put(JOBS, merged(job, {"spec": {"suspend": is_suspended}, "status": {"conditions": [note]}}))
        self.wait()

    def train(self, score_of=lambda individual: 1):
        """Let every pod succeed, until none is left."""
        while self.pods:
            pod = self.pods[0]
            if "-prune-" in pod.name:
                pod.exit()
                continue
            individual = next(i for i in self.individuals if i.index == pod.index)
            pod.run().print(f"score={score_of(individual)}\n").exit()

    @property
    def search(self):
        [search] = self.api.objects[SEARCHES].values()
        return search

    @property
    def status(self):
        """Once the operator has had time to write it."""
        self.wait(2.5)
        return SearchStatus.model_validate(self.search["status"])

    @property
    def progressing(self):
        return self.status.condition("Progressing")

    @property
    def individuals(self):
        stored = map(Individual.model_validate, self.api.objects[INDIVIDUALS].values())
        return sorted(stored, key=lambda individual: individual.index)

    @property
    def jobs(self):
        return [job for name, job in self.api.objects[JOBS].items() if _FENCE not in name]

    @property
    def fences(self):
        return [FakePod(self, name) for name in self.api.objects[PODS] if _FENCE in name]

    @property
    def events(self):
        return [(event["reason"], event["message"]) for event in self.api.objects[EVENTS].values()]

    @property
    def pods(self):
        return [FakePod(self, name) for name in self.api.objects[PODS] if _FENCE not in name]

    def pod(self, index=0):
        [pod] = [pod for pod in self.pods if pod.index == index]
        return pod

    def _tell_the_operator(self, kind, body, gone):
        if self._worker:
            tell(self._worker, kind, body, gone)

    def _control_jobs(self, kind, job, gone):
        if kind != JOBS:
            return
        uid = job["metadata"]["uid"]
        own = [
            pod for pod in self.pods + self.fences if pod.body["metadata"]["ownerReferences"][0]["uid"] == uid
        ]
        if gone or job["spec"].get("suspend"):
            for pod in own:
                pod.log.end()
                self.api.remove(PODS, pod.name)
        elif not own and not job.get("status", {}).get("failed"):
            for rank in range(job["spec"].get("completions", 1)):
                self._make_pod(job, rank)

    def _make_pod(self, job, rank):
        template, name = copied(job["spec"]["template"]), f"{job['metadata']['name']}-{len(self.api.logs)}"
        template["metadata"]["labels"][RANK_LABEL] = str(rank)
        metadata = template["metadata"] | {"name": name, "ownerReferences": [job["metadata"]]}
        self.api.logs[name] = FakeLog(self.clock)
        self.api.put(PODS, {"metadata": metadata, "spec": template["spec"], "status": {"phase": "Pending"}})


class FakePod:
    def __init__(self, cluster, name):
        self._cluster, self.name, self.log = cluster, name, cluster.api.logs[name]

    @property
    def body(self):
        return self._cluster.api.objects[PODS][self.name]

    @property
    def exists(self):
        return self.name in self._cluster.api.objects[PODS]

    @property
    def index(self):
        return int(self.body["metadata"]["labels"].get(INDEX_LABEL, -1))

    def change(self, **fields):
        self._cluster.api.put(PODS, merged(self.body, fields))
        self._cluster.wait()
        return self

    def bind(self, node="a", **status):
        scheduled = {
            "type": "PodScheduled",
            "status": "True",
            "lastTransitionTime": self._cluster.clock().isoformat(),
        }
        return self.change(spec={"nodeName": node}, status={"conditions": [scheduled]} | status)

    def run(self):
        return self._be("Running", running={"startedAt": self._cluster.clock().isoformat()})

    def print(self, text, stream="stdout"):
        self.log.write(text, stream)
        self._cluster.wait()
        return self

    def report(self, **report):
        """As `report()` does under `report: Status`."""
        api, job = self._cluster.api, self.body["metadata"]["ownerReferences"][0]["name"]
        body = api.objects[INDIVIDUALS][job.rpartition("-")[0]]
        api.put(INDIVIDUALS, merged(body, {"status": {"report": report | {"job": job}}}))
        self._cluster.wait()
        return self

    def exit(self, code=0, **fields):
        now = self._cluster.clock().isoformat()
        states = [container["state"] for container in self.body["status"].get("containerStatuses", ())]
        since = states[0].get("running", {"startedAt": now}) if states else {"startedAt": now}
        self.log.end()
        self._be(
            "Failed" if code else "Succeeded",
            terminated=since | {"exitCode": code, "finishedAt": now} | fields,
        )

    def tell(self, kind, reason):
        """Give it an Event."""
        event = {"type": kind, "reason": reason, "message": reason, "involvedObject": self.body["metadata"]}
        self._cluster.api.put(EVENTS, {"metadata": {"generateName": "event-"}} | event)
        return self

    def evict(self):
        disruption = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
        self.change(status={"conditions": [disruption]})

    def _be(self, phase, **state):
        return self.change(
            status={"phase": phase, "containerStatuses": [{"name": "trainer", "state": state}]}
        )
