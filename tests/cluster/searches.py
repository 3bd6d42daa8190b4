"""Searches on a real cluster, in few lines."""

import json
import uuid
from dataclasses import dataclass

from tests.harness.cluster import Namespace
from tests.harness.programs import ROOT

X = [{"name": "x", "type": "Integer", "min": 1, "max": 1_000_000}]
# Pods that no scheduler takes, for StandInKubelet to play.
UNSCHEDULED = {"schedulerName": "stand-in"}


def pod_template(container=None, **pod):
    containers = [{"name": "trainer"} | (container or {}), *pod.pop("containers", ())]
    pod = {"terminationGracePeriodSeconds": 1, "containers": containers} | pod
    return {"spec": {"template": {"spec": pod}}}


def shell(image, script, *args, **fields):
    command = ["sh", "-c", script.replace("$", "$$"), "trainer"]
    trainer = {"image": image, "command": command, "args": list(args), "gpus": 0}
    return trainer | {"jobTemplate": pod_template()} | fields


def reporting_python(image, script, *args, **fields):
    """A Python script that can call `report`, in an image that does not have it."""
    source = (ROOT / "trainer-image/evosearch_trainer/reporting.py").read_text() + script
    return shell(image, "", *args, report="Status", **fields) | {"command": ["python", "-c", source]}


def played(*args, **fields):
    return {"image": "none", "args": list(args), "jobTemplate": pod_template(**UNSCHEDULED)} | fields


def choice(name, *values):
    return [{"name": name, "type": "Choice", "values": list(values)}]


def manifest(trainer, name=None, individuals=1, **spec):
    defaults = {
        "seed": 1,
        "objective": {"metric": "score"},
        "algorithm": {"name": "Random"},
        "parameters": X,
        "budget": {"maxIndividuals": individuals},
    }
    return {
        "apiVersion": "evosearch.dev/v1alpha1",
        "kind": "EvolutionSearch",
        "metadata": {"name": name or f"s{uuid.uuid4().hex[:6]}"},
        "spec": defaults | spec | {"trainer": trainer},
    }


def apply_search(namespace, trainer, name=None, **spec):
    body = json.dumps(manifest(trainer, name, **spec))
    created = json.loads(namespace.kubectl("create", "--filename=-", "--output=json", stdin=body))
    return AppliedSearch(namespace, created["metadata"]["name"], created["metadata"]["uid"])


def condition(status, kind):
    return {found["type"]: found for found in status["conditions"]}[kind]


@dataclass(frozen=True)
class AppliedSearch:
    namespace: Namespace
    name: str
    uid: str

    def status(self):
        """As of the spec's latest edit; raises KeyError until then."""
        body = self.namespace.search(self.name)
        return {body["status"]["observedGeneration"]: body["status"]}[body["metadata"]["generation"]]

    def until(self, holds, timeout=120):
        """The first status for which `holds` is true."""
        seen = {}

        def check():
            seen.update(self.status())
            return holds(seen)

        try:
            self.namespace.wait_until(check, timeout=timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}; the status is {seen}") from None
        return seen

    def finished(self, timeout=120):
        return self.until(lambda status: condition(status, "Finished")["status"] == "True", timeout)

    def waiting_for(self, reason):
        """The Progressing condition's message, once it gives this reason."""
        status = self.until(lambda status: condition(status, "Progressing")["reason"] == reason)
        assert condition(status, "Progressing")["status"] == "False"
        assert status["counts"]["failed"] == 0
        return condition(status, "Progressing")["message"]

    def training(self, count=1):
        self.until(lambda status: status["counts"]["running"] == count)

    def edit(self, **spec):
        self.namespace.patch("evs", self.name, {"spec": spec})

    def children(self, kind):
        return self.namespace.items(kind, f"--selector=evosearch.dev/search-uid={self.uid}")

    def individuals(self):
        return self.namespace.individuals(f"evosearch.dev/search-uid={self.uid}")

    def results(self):
        """Each individual's parameters and status, as one mapping."""
        return [i["spec"]["parameters"] | i.get("status", {}) for i in self.individuals()]

    def pod(self, attempt=1):
        """The name of the pod of this attempt, once it runs."""
        selector = f"--selector=evosearch.dev/search-uid={self.uid},evosearch.dev/attempt={attempt}"
        running = ("pods", selector, "--field-selector=status.phase=Running")
        return self.namespace.wait_until(lambda: self.namespace.items(*running)[0]["metadata"]["name"])

    def evict(self, pod):
        eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
        path = f"/api/v1/namespaces/{self.namespace.name}/pods/{pod}/eviction"
        return self.namespace.kubectl("create", f"--raw={path}", "--filename=-", stdin=eviction)
