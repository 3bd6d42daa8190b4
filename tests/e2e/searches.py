"""Small searches whose trainer is a script that knows nothing of evosearch."""

import evosearch

PRINTS_ITS_SCORE = """
import sys
x = float(sys.argv[1])
print("epoch 1: score=-100")
print(f"epoch 2: score={-(x - 0.3) ** 2}")
"""

# Lets the test say how many individuals may end, and notes each start.
_WAITS_FOR_ITS_TURN = """
import os, pathlib, time
with open(os.environ["EVOSEARCH_OUTPUT"] + "/starts", "a") as starts:
    starts.write("x")
turn = pathlib.Path("/data", str(int(os.environ["EVOSEARCH_INDIVIDUAL"].rpartition("-")[2])))
while not turn.exists():
    time.sleep(0.1)
"""


def score_of(parameters):
    return -((parameters["x"] - 0.3) ** 2)


def search(name, trainer, **spec):
    defaults = {
        "seed": 1,
        "objective": {"metric": "score"},
        "algorithm": {"name": "GA", "populationSize": 2},
        "parameters": [{"name": "x", "type": "Real", "min": 0, "max": 1}],
        "budget": {"maxIndividuals": 2},
        "parallelism": 2,
    }
    return {
        "apiVersion": "evosearch.dev/v1alpha1",
        "kind": "EvolutionSearch",
        "metadata": {"name": name},
        "spec": defaults | spec | {"trainer": trainer},
    }


def script(cluster, source=PRINTS_ITS_SCORE, **trainer):
    return {"image": cluster.python_image, "command": ["python", "-c", source], "args": ["$(x)"]} | trainer


class Gate:
    """A trainer whose individuals train until the test lets them end."""

    def __init__(self, cluster, namespace, ending="", **trainer):
        """`ending` is more of the script, which runs after it has printed its score."""
        self._turns, self.output = namespace.claim("turns"), namespace.claim("output")
        claims = {"data": {"claimName": "turns"}, "output": {"claimName": "output"}}
        self.trainer = script(cluster, _WAITS_FOR_ITS_TURN + PRINTS_ITS_SCORE + ending, **claims, **trainer)

    def let_end(self, count):
        """The first `count` individuals of each search."""
        for index in range(count):
            (self._turns / str(index)).touch()


def wait_for_counts(namespace, name, **counts):
    def status():
        found = namespace.search(name)["status"]
        return found if all(found["counts"].get(key, 0) == counts[key] for key in counts) else None

    return namespace.wait_until(status, f"{name} to count {counts}", timeout=180)


def succeeded(namespace, name):
    """The search's last status."""
    namespace.kubectl("wait", f"evs/{name}", "--for=condition=Finished", "--timeout=280s")
    status = namespace.get("evs", name)["status"]
    assert status["phase"] == "Succeeded", status
    return status


def individuals(namespace, name):
    return namespace.individuals(f"evosearch.dev/search={name}")


def outcomes(namespace, name):
    return [(each["spec"]["parameters"], each["status"]["score"]) for each in individuals(namespace, name)]


def undisturbed(spec):
    """The outcomes of the same search in this process."""
    without_trainer = {field: value for field, value in spec.items() if field != "trainer"}
    return [(each["parameters"], each["score"]) for each in evosearch.optimize(without_trainer, score_of)]
