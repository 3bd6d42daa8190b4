"""Files, nulls and whole numbers on their way through kubectl, the API server and a pod."""

import json
import sys

from tests.cluster.searches import AppliedSearch, choice, condition, manifest, pod_template, shell
from tests.harness.programs import run

CHECKS_WHAT_IT_IS_TOLD = """
import json, os, sys
told = json.load(open(sys.argv[1]))
assert repr(told["parameters"]) == repr(json.loads(os.environ["EVOSEARCH_PARAMETERS"])), told
assert told["output"] == os.environ["EVOSEARCH_OUTPUT"] and told["text"] == "é $HOME", told
assert sys.argv[2] == "1.0" and os.path.getsize(os.environ["EVOSEARCH_FILES"] + "/large") == 190_000
print("score=" + str(int(told["parameters"]["depth"] is None)))
"""
CONFIG = """{
  "parameters": {"depth": $(depth), "share": $(share)},
  "output": "$(EVOSEARCH_OUTPUT)", "text": "é $$HOME"
}"""


def test_files_and_nulls_reach_the_trainer_and_come_back(shared_operator, image):
    namespace = shared_operator.namespace
    trainer = {
        "image": image,
        "command": ["python", "-c", CHECKS_WHAT_IT_IS_TOLD, "$(EVOSEARCH_FILES)/conf/a.json", "$(share)"],
        "files": {"conf/a.json": CONFIG, "large": "x" * 190_000},
        "gpus": 0,
        "jobTemplate": pod_template(),
    }
    share = {"name": "share", "type": "Choice", "values": [0.5, 1.0], "when": {"depth": [None, [1, None]]}}
    initial = [{"depth": [1, None], "share": 1.0}, {"depth": None, "share": 1.0}]
    parameters = [*choice("depth", None, [1, None], 3, "no"), share]
    body = json.dumps(manifest(trainer, individuals=2, parameters=parameters, initial=initial))
    # Twice, since kubectl treats null differently when it creates and when it updates.
    for _ in range(2):
        stored = json.loads(namespace.kubectl("apply", "--filename=-", "--output=json", stdin=body))
    search = AppliedSearch(namespace, stored["metadata"]["name"], stored["metadata"]["uid"])

    assert stored["spec"]["parameters"] == parameters
    assert search.finished()["best"]["parameters"] == initial[1]
    assert [individual["spec"]["parameters"] for individual in search.individuals()] == initial
    where = (search.name, "-n", namespace.name, "--format", "json")
    entries = json.loads(run(sys.executable, "-m", "evosearch", "export", *where, env=namespace.environment))
    assert [entry["score"] for entry in entries] == [0, 1]
    assert repr([entry["parameters"] for entry in entries]) == repr(initial)


def test_the_status_names_a_parameter_that_changes_nothing(apply, image):
    status = apply(shell(image, "echo score=1"), individuals=2, parallelism=2).finished()
    [warning] = status["warnings"]
    assert "Every score is the same" in warning and "uses x" in warning
    assert condition(status, "Finished")["message"].endswith(warning)
