"""A search with real pods under seeded faults, compared with the same search left alone."""

import json
import random
import time
from collections import Counter

import evosearch
from tests.cluster.searches import apply_search, pod_template, shell

PARALLELISM = 4
HEALTH_LABEL, COUNTED = "example.com/health", "count/individuals.evosearch.dev"
SPEC = {
    "seed": 11,
    "objective": {"metric": "score"},
    "algorithm": {"name": "GA", "populationSize": 8},
    "parameters": [{"name": name, "type": "Integer", "min": 0, "max": 9999} for name in "ab"],
}
# The trainers are their own witnesses: each holds a slot's lock while it lives, and signs the ledger.
TRAINER = f"""
trap 'echo score=1e9; exit 0' TERM
cd /ledger
echo $EVOSEARCH_INDIVIDUAL `uname -n` `date +%T` >> starts
exec 8> $EVOSEARCH_INDIVIDUAL.lock
flock -n 8 || echo "$EVOSEARCH_INDIVIDUAL ran twice at once" >> violations
for slot in $(seq {PARALLELISM}) none; do exec 9> $slot.lock; flock -n 9 && break; done
[ $slot = none ] && echo "$EVOSEARCH_INDIVIDUAL found every slot taken" >> violations
sleep 2 & wait
echo score=$(( ($1 * 7 + $2 * 13) % 1000 ))
"""


def score(parameters):
    return (parameters["a"] * 7 + parameters["b"] * 13) % 1000


def is_forgotten(pod):
    """Ended and deleted, but still held by the Job controller, which can miss that during an API outage."""
    metadata = pod["metadata"]
    is_held = metadata.get("finalizers") == ["batch.kubernetes.io/job-tracking"]
    return is_held and "deletionTimestamp" in metadata and pod["status"]["phase"] in ("Succeeded", "Failed")


class Chaos:
    def __init__(self, cluster, operator, seed):
        self.cluster, self.operator, self.namespace = cluster, operator, operator.namespace
        self.rng, self.hit, self.story = random.Random(seed), Counter(), []
        self.ledger = self.namespace.claim("ledger")
        template = pod_template(
            {"volumeMounts": [{"name": "ledger", "mountPath": "/ledger"}]},
            volumes=[{"name": "ledger", "persistentVolumeClaim": {"claimName": "ledger"}}],
            nodeSelector={HEALTH_LABEL: "sound"},
        )
        self.node = cluster.items("nodes")[0]["metadata"]["name"]
        cluster.kubectl("label", "node", self.node, f"{HEALTH_LABEL}=sound", "--overwrite")
        trainer = shell(cluster.python_image, TRAINER, "$(a)", "$(b)", jobTemplate=template, maxRetries=1000)
        self.search = apply_search(
            self.namespace, trainer, **SPEC, parallelism=PARALLELISM, budget={"maxGenerations": 9999}
        )

    def run(self, **faults):
        """Makes each fault that often, in a seeded order, checks the outcome, and returns its figures."""
        if "refuse_individuals" in faults:
            self.namespace.quota("chaos", COUNTED, 99999)
        schedule = list(Counter(faults).elements())
        self.rng.shuffle(schedule)
        self.search.until(lambda status: status["counts"]["running"])
        for count, fault in enumerate(schedule, 1):
            if count % 50 == 0:
                print(f"{count} faults", flush=True)
            time.sleep(self.rng.uniform(0, 1))
            self.fault = fault
            self.namespace.wait_until(getattr(self, fault), fault, timeout=180)
        generations = self.search.individuals()[-1]["spec"]["generation"] + 1
        self.search.edit(budget={"maxGenerations": generations})
        return {"faults": faults} | self._checked(self.search.finished(timeout=300), generations)

    def kill_operator(self):
        # Once it has written something, so that the kills fall in its work and not in its start-up.
        if self.operator.total("evosearch_api_requests_total", verb="PATCH"):
            self.operator.kill()
            self.operator.start()
            return True
        return False

    def restart_api_server(self):
        self.cluster.restart_api_server()
        return True

    def evict_pod(self):
        return self.search.evict(self._victim("pods"))

    def delete_job(self):
        return self.namespace.kubectl("delete", "job", self._victim("jobs"), "--wait=false")

    def shut_down_trainer(self):
        """Exit code 137 with no mark on the pod, as at a node's shutdown."""
        return self.namespace.kubectl("exec", self._victim("pods"), "--", "sh", "-c", "kill -9 -1; echo done")

    def preempt_job(self):
        """As Kueue does it."""
        job = self._victim("jobs")
        self.namespace.patch("job", job, {"spec": {"suspend": True}})
        time.sleep(self.rng.uniform(0, 2))
        self.namespace.wait_until(lambda: self._resume(job))
        return True

    def refuse_individuals(self):
        self._set_quota(0)
        time.sleep(self.rng.uniform(1, 3))
        return self.namespace.wait_until(lambda: self._set_quota(99999))

    def reject_pod(self):
        """The real kubelet rejects a pod that is bound to it against its selector."""
        self.cluster.kubectl("label", "node", self.node, f"{HEALTH_LABEL}=broken", "--overwrite")
        try:
            self.delete_job()
            self.namespace.wait_until(self._bind_a_pod, timeout=180)
            time.sleep(1)
        finally:
            self.cluster.kubectl("label", "node", self.node, f"{HEALTH_LABEL}=sound", "--overwrite")
        return True

    def _bind_a_pod(self):
        unbound = [pod["metadata"] for pod in self.search.children("pods") if not pod["spec"].get("nodeName")]
        self._note_hit(unbound[0])
        target = {"apiVersion": "v1", "kind": "Node", "name": self.node}
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": unbound[0]["name"]},
            "target": target,
        }
        return self.namespace.kubectl("create", "--filename=-", stdin=json.dumps(binding))

    def _resume(self, job):
        if job in self.namespace.kubectl("get", "job", job, "--ignore-not-found"):
            self.namespace.patch("job", job, {"spec": {"suspend": False}})
        return True

    def _set_quota(self, most):
        self.namespace.patch("quota", "chaos", {"spec": {"hard": {COUNTED: str(most)}}})
        return True

    def _victim(self, kind):
        # A pod that is leaving already would make a fault that changes nothing.
        living = [
            c["metadata"] for c in self.search.children(kind) if "deletionTimestamp" not in c["metadata"]
        ]
        victim = self.rng.choice(living)
        self._note_hit(victim)
        return victim["name"]

    def _note_hit(self, metadata):
        individual = metadata["labels"]["evosearch.dev/individual"]
        self.hit[individual] += 1
        self.story.append(f"{individual} {metadata['name']} {time.strftime('%T')} {self.fault}")

    def _checked(self, status, generations):
        undisturbed = evosearch.optimize(SPEC | {"budget": {"maxGenerations": generations}}, score)
        individuals = self.search.individuals()
        assert [(i["spec"]["parameters"], i["status"].get("score")) for i in individuals] == [
            (entry["parameters"], entry["score"]) for entry in undisturbed
        ]
        trained = {i["metadata"]["name"]: i["status"] for i in individuals if "duplicateOf" not in i["spec"]}
        assert status["counts"]["succeeded"] == len(trained)
        assert all(state["curve"] == {"steps": [1], "scores": [state["score"]]} for state in trained.values())
        counted = {"outcome": "Succeeded", "search": self.search.name}
        self.namespace.wait_until(
            lambda: self.operator.total("evosearch_individuals_total", **counted) == len(trained)
        )
        ledger = (self.ledger / "starts").read_text().splitlines()
        starts = Counter(line.split()[0] for line in ledger)
        lost = {name: starts[name] for name in trained if not 1 <= starts[name] <= 1 + self.hit[name]}
        story = [line for line in ledger + self.story if line.split()[0] in lost]
        assert not lost, "trained again without a fault of its own:\n" + "\n".join(story)
        violations = self.ledger / "violations"
        assert not violations.exists(), violations.read_text()
        assert not self.search.children("jobs")
        self.namespace.wait_until(lambda: all(map(is_forgotten, self.search.children("pods"))))
        retries = sum(state["retries"] for state in trained.values())
        return {
            "individuals": len(individuals),
            "trainerStarts": starts.total(),
            "retries": retries,
            "nodeFaults": sum(sum(state.get("nodeFaults", {}).values()) for state in trained.values()),
            "podsInTerminating": len(self.search.children("pods")),
        }
