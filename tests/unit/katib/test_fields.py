"""Each field of an Experiment is carried over, replaced with a note, or refused by name."""

import copy
import json

import pytest

from evosearch.api.errors import SpecError
from evosearch.katib import converted
from evosearch.specfile import kubectl_yaml
from tests.unit.cli.commands import evosearch
from tests.unit.katib.importing import (
    EXPERIMENTS,
    JOB,
    POD,
    PRIMARY,
    experiment,
    imported,
    importing,
    settings,
)

LR = "parameters[lr].feasibleSpace"
STRATEGIES = "objective.metricStrategies"
COLLECTOR = "metricsCollectorSpec"
MEDIAN = {"algorithmName": "medianstop", "algorithmSettings": settings(start_step="2")}


def test_the_usual_experiment():
    outcome = evosearch("import", "katib", EXPERIMENTS / "usual.yaml", "-o", "json")
    memory = {"name": "trainer", "resources": {"limits": {"memory": "4Gi"}}}
    assert outcome.json["metadata"] == {"name": "tagger", "namespace": "research"}
    spec = outcome.json["spec"]
    assert spec["objective"].pop("pattern") and spec == {
        "objective": {
            "metric": "Validation-accuracy",
            "direction": "Maximize",
            "aggregate": "Best",
            "step": "",
            "target": 0.99,
        },
        "algorithm": {"name": "GP-UCB"},
        "seed": 10,
        "parameters": [
            {"name": "lr", "type": "Real", "min": 1e-4, "max": 0.1, "scale": "Log"},
            {"name": "num-layers", "type": "Integer", "min": 2, "max": 8, "step": 2},
            {"name": "batch", "type": "Choice", "values": [16, 32, 64]},
            {"name": "optimizer", "type": "Choice", "values": ["sgd", "adam", "on", "1e3"]},
        ],
        "budget": {"maxIndividuals": 12, "maxFailures": 2},
        "parallelism": 3,
        "trainer": {
            "image": "registry.example/tagger:1",
            "command": [
                "python3",
                "/opt/train.py",
                "--lr=$(lr)",
                "--layers=$(num-layers)",
                "--batch=$(batch)",
            ],
            "env": [{"name": "OPTIMIZER", "value": "$(optimizer)"}],
            "gpus": 2,
            "jobTemplate": {"spec": {"template": {"spec": {"containers": [memory]}}}},
        },
    }
    assert "note: spec.algorithm.algorithmName: tpe becomes GP-UCB\n" in outcome.err


def test_the_yaml_means_what_the_json_does_and_is_valid(tmp_path):
    spec, _ = imported(tmp_path, {})
    assert spec == evosearch("import", "katib", tmp_path / "experiment.yaml", "-o", "json").json["spec"]
    checked = evosearch("validate", tmp_path / "search.yaml")
    assert (checked.code, checked.err) == (0, "")


@pytest.mark.parametrize(
    ("changes", "path", "expected", "note"),
    [
        ({"objective.type": "minimize"}, "objective.direction", "Minimize", ""),
        ({STRATEGIES: settings(**{"Validation-accuracy": "latest"})}, "objective.aggregate", "Last", ""),
        ({STRATEGIES: settings(loss="min")}, "objective.aggregate", "Best", "loss: kept"),
        ({"objective.goal": 0}, "objective.target", 0, ""),
        ({"parallelTrialCount": 7}, "parallelism", 7, ""),
        ({"maxTrialCount": None}, "budget.maxIndividuals", 100_000, "maxTrialCount: is absent"),
        ({"maxFailedTrialCount": None}, "budget", {"maxIndividuals": 12}, "bears 20 failures"),
        ({"algorithm.algorithmName": "random"}, "algorithm.name", "Random", ""),
        ({"algorithm.algorithmName": "grid"}, "algorithm.name", "Random", "grid becomes Random"),
        ({"algorithm.algorithmName": "cmaes"}, "algorithm.name", "CMA-ES", ""),
        (
            {"algorithm.algorithmSettings": settings(n_startup_trials="4")},
            "algorithm.gpUcb.randomStarts",
            4,
            "",
        ),
        ({"algorithm.algorithmSettings": settings(gamma="0.2")}, "algorithm.name", "GP-UCB", "[gamma]"),
        ({"earlyStopping": MEDIAN}, "earlyStopping", {"minSteps": 2, "reductionFactor": 2}, "Halving"),
        ({f"{LR}.distribution": "logNormal"}, "parameters.0.scale", "Log", "logNormal becomes"),
        ({f"{LR}.max": 1}, "parameters.0.max", 1, ""),
        ({"parameters[batch].feasibleSpace.list": ["1.0", "2"]}, "parameters.2.values", ["1.0", "2"], "text"),
        ({"parameters[batch].feasibleSpace.list": ["0", ".5"]}, "parameters.2.values", [0, 0.5], "0 as 0.0"),
        ({"maxFailedTrialCount": None, "maxTrialCount": 50}, "budget.maxFailures", 50, ""),
        ({"maxFailedTrialCount": 0}, "budget.maxFailures", 0, ""),
        (
            {f"{PRIMARY}.command": None, f"{PRIMARY}.args": ["--lr '${trialParameters.learningRate}'"]},
            "trainer.args",
            ["--lr", "$(lr)"],
            "",
        ),
        (
            {"parameters[lr].name": "--lr", "trialTemplate.trialParameters[0].reference": "--lr"},
            "trainer.command.2",
            "--lr=$(lr)",
            "--lr becomes lr",
        ),
        ({f"{PRIMARY}.env": None}, "parameters.3.name", "optimizer", "optimizer is in no placeholder"),
        ({f"{PRIMARY}.resources": None}, "trainer.gpus", 0, ""),
        ({f"{PRIMARY}.resources.limits": {"amd.com/gpu": "1"}}, "trainer.gpuResource", "amd.com/gpu", ""),
        ({f"{JOB}.spec.activeDeadlineSeconds": 90}, "trainer.timeout", "90s", "becomes trainer.timeout"),
        ({f"{JOB}.spec.backoffLimit": 2, f"{POD}.restartPolicy": "OnFailure"}, "parallelism", 3, "backoff"),
        (
            {f"{POD}.nodeSelector": {"a": "b"}},
            "trainer.jobTemplate.spec.template.spec.nodeSelector.a",
            "b",
            "",
        ),
        ({"resumePolicy": "Never"}, "parallelism", 3, "spec.resumePolicy"),
    ],
)
def test_a_field_is_carried_over(tmp_path, changes, path, expected, note):
    found, notes = imported(tmp_path, changes)
    for step in path.split("."):
        found = found[int(step) if step.isdecimal() else step]
    assert found == expected and note in notes


def test_the_primary_container_is_found_among_others(tmp_path):
    secret = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
    proxy, primary = (
        {"name": "proxy", "image": "proxy:1"},
        {"name": "training", "image": "t:1", "env": [secret]},
    )
    trainer = imported(tmp_path, {f"{POD}.containers": [proxy, primary]})[0]["trainer"]
    containers = trainer["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert trainer["image"] == "t:1" and containers == [proxy, {"name": "trainer", "env": [secret]}]


@pytest.mark.parametrize(
    ("reference", "word"),
    [
        ("Name", "$(EVOSEARCH_INDIVIDUAL)"),
        ("Namespace", "$(TRIAL_NAMESPACE)"),
        ("Kind", "Job"),
        ("APIVersion", "batch/v1"),
        ("Labels[team]", "speech"),
        ("Annotations[a.b/cost]", "$$5"),
    ],
)
def test_a_reference_to_the_trial(tmp_path, reference, word):
    changes = {
        f"{JOB}.metadata": {"labels": {"team": "speech"}, "annotations": {"a.b/cost": "$5"}},
        "trialTemplate.trialParameters[0].reference": f"${{trialSpec.{reference}}}",
    }
    trainer = imported(tmp_path, changes)[0]["trainer"]
    assert f"--lr={word}" in " ".join(trainer["command"] + trainer.get("args", [])).split()
    assert "matches no parameter" not in evosearch("validate", tmp_path / "search.yaml").err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"maxTrials": 3}, "spec.maxTrials: is not a field"),
        ({"objective.type": "Maximize"}, "spec.objective.type: must be 'maximize' or 'minimize'"),
        ({"objective": None}, "spec.objective: is required"),
        ({STRATEGIES: settings(**{"Validation-accuracy": "min"})}, "min takes the worst"),
        *(
            ({"algorithm.algorithmName": name}, f"algorithmName: {name} has no counterpart")
            for name in ("hyperband", "darts", "enas")
        ),
        ({"algorithm.algorithmSettings": settings(magic="1")}, "[magic]: has no counterpart"),
        ({"earlyStopping": {"algorithmName": "other"}}, "earlyStopping.algorithmName: other"),
        ({"nasConfig": {"operations": []}}, "spec.nasConfig"),
        ({f"{LR}.max": "0,1"}, "feasibleSpace.max: must be a number, not '0,1'; write decimals with a point"),
        ({f"{LR}.min": None}, "parameters[0].feasibleSpace.min: is required"),
        ({f"{LR}.min": "0"}, "once converted, spec.parameters[0].min"),
        ({f"{LR}.list": ["1"]}, "list: does not apply to type double"),
        ({"parameters[batch].name": "lr"}, "lr names two parameters"),
        (
            {f"{JOB}.apiVersion": "kubeflow.org/v1", f"{JOB}.kind": "PyTorchJob"},
            "is kubeflow.org/v1 PyTorchJob",
        ),
        ({JOB: None, "trialTemplate.configMap": {"configMapName": "t"}}, "trialTemplate.configMap"),
        ({f"{JOB}.spec.completions": 4}, "spec.completions: must be 1"),
        ({"trialTemplate.successCondition": "status.active"}, "successCondition"),
        ({"trialTemplate.primaryContainerName": "other"}, "primaryContainerName: must be one of training"),
        ({f"{PRIMARY}.image": "t:${trialParameters.layers}"}, "${trialParameters.layers} is in image"),
        ({f"{PRIMARY}.args": ["${trialParameters.lr}"]}, "is not among the trialParameters"),
        ({"trialTemplate.trialParameters[0].reference": "rate"}, "refers to rate"),
        *(
            ({f"{COLLECTOR}.collector.kind": kind}, f"collector.kind: {kind} has no counterpart")
            for kind in ("PrometheusMetric", "Custom", "Push", "None")
        ),
        ({f"{COLLECTOR}.source.filter.metricsFormat": [r"(\d+)"]}, "metricsFormat[0]: needs two groups"),
        ({f"{COLLECTOR}.source.filter.metricsFormat": ["(a"]}, "metricsFormat[0]: is not an RE2"),
        ({f"{COLLECTOR}.collector.kind": "File", f"{PRIMARY}.command": None}, "command must be spelt out"),
        ({f"{PRIMARY}.command": None, f"{PRIMARY}.args": ["*.csv"]}, "the args need the shell"),
        (
            {
                f"{COLLECTOR}.collector.kind": "TensorFlowEvent",
                f"{COLLECTOR}.source.fileSystemPath.kind": "File",
            },
            "must be Directory",
        ),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(tmp_path, changes, message):
    outcome = importing(tmp_path, changes)
    assert (outcome.code, outcome.out) == (2, "") and message in outcome.err


def test_every_refusal_is_given_at_once(tmp_path):
    outcome = importing(
        tmp_path, {"algorithm.algorithmName": "enas", f"{LR}.max": "x", f"{JOB}.kind": "TFJob"}
    )
    assert outcome.err.count("error: ") == 3


def test_a_list_as_kubectl_prints_it(tmp_path):
    complete = 'status.conditions.#(type=="Complete")#|#(status=="True")#'
    defaulted = {"trialTemplate.successCondition": complete, f"{COLLECTOR}.collector.kind": "StdOut"}
    stored = experiment(defaulted) | {"status": {"trials": 3}}
    stored["metadata"] |= {"uid": "1", "resourceVersion": "7", "finalizers": ["update-prometheus-metrics"]}
    file = tmp_path / "list.json"
    file.write_text(json.dumps({"kind": "List", "items": [stored, experiment({}, "file-collector")]}))
    outcome = evosearch("import", "katib", file)
    searches = kubectl_yaml.load_all(outcome.out.encode(), "output")
    assert [s["metadata"] for s in searches] == [
        {"name": "tagger", "namespace": "research"},
        {"name": "from-file"},
    ]
    assert "Experiment 1: status: is left behind" in outcome.err


def paths_in(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from paths_in(child, (*path, key))


@pytest.mark.parametrize("name", ["usual", "file-collector"])
@pytest.mark.parametrize("wrong", [None, "", -1, [1], {"a": 1}], ids=repr)
def test_no_wrong_value_anywhere_gives_a_traceback(name, wrong):
    whole, refused = experiment({}, name), 0
    for *path, last in paths_in(whole):
        holder = document = copy.deepcopy(whole)
        for step in path:
            holder = holder[step]
        holder[last] = wrong
        try:
            converted(document)
        except SpecError:
            refused += 1
    assert refused > 20
