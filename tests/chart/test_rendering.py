import json
import tomllib

import pytest
import yaml

from evosearch.api.trainer_defaults import TrainerDefaults
from evosearch.kube.settings import trainer_defaults_in
from tests.harness.chart import CHART, monitoring, objects_in, only, render
from tests.harness.programs import ROOT, CommandFailed, program, run


def pod_of(values):
    return only("Deployment", render(values))["spec"]["template"]


def flags_of(values):
    return pod_of(values)["spec"]["containers"][0]["args"]


def trainer_defaults_of(values):
    """As the operator reads them."""
    flags = dict(flag.split("=", 1) for flag in flags_of({"trainerDefaults": values}) if "=" in flag)
    return trainer_defaults_in(flags.get("--trainer-defaults", "{}"))


def test_the_chart_passes_helms_linter():
    assert "0 chart(s) failed" in run(program("helm"), "lint", "--strict", "--kube-version=1.31.0", CHART)


def test_the_plain_manifest_is_not_stale():
    program("helm")
    committed = (ROOT / "manifests/install.yaml").read_text()
    assert objects_in(committed) == objects_in(run(ROOT / "hack/render-install")), "run `make generate`"


def test_the_chart_has_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version


def test_the_crds_are_the_generated_ones_and_are_kept():
    rendered = [each for each in render() if each["kind"] == "CustomResourceDefinition"]
    generated = [yaml.safe_load(path.read_text()) for path in sorted((ROOT / "manifests/crds").iterdir())]
    assert [crd["spec"] for crd in rendered] == [crd["spec"] for crd in generated]
    assert [crd["metadata"]["annotations"]["helm.sh/resource-policy"] for crd in rendered] == ["keep"] * 2


def test_with_listed_namespaces_and_no_crds_every_object_has_a_namespace():
    objects = render({"namespaces": ["a", "b"], "crds": {"install": False}})
    assert {each["metadata"].get("namespace") for each in objects} == {"a", "b", "evosearch-system"}


@pytest.mark.parametrize("values", [{}, {"namespaces": ["a"]}])
def test_no_role_reaches_secrets_or_escalates(values):
    rules = [rule for each in render(values) for rule in each.get("rules", ())]
    words = {word for rule in rules for words in rule.values() for word in words}
    assert "jobs" in words
    assert not words & {
        "*",
        "secrets",
        "escalate",
        "bind",
        "impersonate",
        "pods/exec",
        "serviceaccounts/token",
    }


@pytest.mark.parametrize("values", [{}, {"namespaces": ["a"]}])
def test_the_operator_only_makes_services_and_only_reads_namespaces(values):
    rules = [rule for each in render(values) for rule in each.get("rules", ())]
    for resource, verbs in {"services": ["create"], "namespaces": ["get"]}.items():
        assert [rule["verbs"] for rule in rules if resource in rule["resources"]] == [verbs]


def test_the_operator_is_given_what_every_trainer_gets():
    values = {
        "queue": "123",
        "priorityClassName": "no",
        "runtimeClassName": "nvidia",
        "tolerations": [
            {"key": "nvidia.com/gpu", "operator": "Exists"},
            {"key": "spot", "value": "true", "effect": "NoExecute", "tolerationSeconds": 3_000_000},
        ],
        "timeout": "1.5h",
        "outputClaim": "results",
    }
    assert values.keys() == yaml.safe_load((CHART / "values.yaml").read_text())["trainerDefaults"].keys()
    assert trainer_defaults_of(values).to_json() == values


@pytest.mark.parametrize("values", [{}, None, {"queue": None, "timeout": ""}])
def test_an_empty_trainer_default_sets_nothing(values):
    assert trainer_defaults_of(values) == TrainerDefaults()


def test_user_roles_can_be_left_out_or_kept_from_the_built_in_ones():
    assert "aggregate-to-edit" in json.dumps(render())
    assert "aggregate-to" not in json.dumps(render({"userRoles": {"aggregate": False}}))
    roles = [each for each in render({"userRoles": {"create": False}}) if each["kind"] == "ClusterRole"]
    assert [role["metadata"]["name"] for role in roles] == ["evosearch-operator"]


@pytest.mark.parametrize(
    ("image", "trainer"),
    [
        ({"registry": "r.example:5000/ml/", "tag": "2"}, "r.example:5000/ml/evosearch-trainer:2"),
        ({"tag": "2", "trainer": "r.example/t@sha256:00"}, "r.example/t@sha256:00"),
    ],
)
def test_images_are_named(image, trainer):
    assert f"--trainer-image={trainer}" in flags_of({"image": image})


@pytest.mark.parametrize("word", ["123", "no", "1e3", "a" * 53])
def test_names_that_yaml_or_a_length_limit_could_spoil(word):
    values = monitoring() | {"namespaces": [word], "crds": {"install": False}}
    values["monitoring"]["dashboard"] = {"enabled": True}
    for metadata in (each["metadata"] for each in render(values, release=word, namespace=word)):
        assert metadata["namespace"] == metadata["labels"]["app.kubernetes.io/instance"] == word
        assert len(metadata["name"]) <= 63


def test_the_pod_takes_its_settings_and_keeps_the_labels_that_select_it():
    settings = {
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "priorityClassName": "high",
    }
    pod = pod_of(settings | {"podLabels": {"team": "ml", "app.kubernetes.io/name": "other"}})
    assert {field: pod["spec"][field] for field in settings} == settings
    assert pod["metadata"]["labels"].items() >= {"team": "ml", "app.kubernetes.io/name": "evosearch"}.items()


def test_only_a_second_replica_brings_a_disruption_budget():
    assert "PodDisruptionBudget" not in {each["kind"] for each in render()}
    assert only("PodDisruptionBudget", render({"replicas": 2}))["spec"]["maxUnavailable"] == 1


def test_monitoring_objects_take_the_labels_that_their_readers_select_by():
    wanted = {"enabled": True, "labels": {"release": "stack"}}
    objects = render({"monitoring": dict.fromkeys(("serviceMonitor", "prometheusRule", "dashboard"), wanted)})
    labelled = {
        each["kind"] for each in objects if each["metadata"].get("labels", {}).get("release") == "stack"
    }
    assert labelled == {"ServiceMonitor", "PrometheusRule", "ConfigMap"}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 2}, "replica"),
        ({"replicas": -1}, "replicas"),
        ({"namespaces": "research"}, "namespaces"),
        ({"namespaces": ["a", "a"]}, "namespaces"),
        ({"namespaces": [""]}, "namespaces"),
        ({"gpuResource": "gpu"}, "gpuResource"),
        ({"image": {"registry": "https://r.example"}}, "registry"),
        ({"image": {"tag": 1.10}}, "tag"),
        ({"imagePullSecrets": ["registry"]}, "imagePullSecrets"),
        ({"trainerDefaults": {"priorityClass": "low"}}, "priorityClass"),
        ({"trainerDefaults": {"queue": "Team A"}}, "queue"),
        ({"trainerDefaults": {"timeout": 3600}}, "timeout"),
        ({"trainerDefaults": {"timeout": "12 hours"}}, "timeout"),
        ({"trainerDefaults": {"timeout": "0s"}}, "timeout"),
        ({"trainerDefaults": {"outputClaim": {"claimName": "results"}}}, "outputClaim"),
        ({"trainerDefaults": {"tolerations": [{"key": "spot", "value": True}]}}, "tolerations"),
        (monitoring(stalledFor="soon"), "stalledFor"),
        (monitoring(failureShare=25), "failureShare"),
        ({"monitoring": {"prometheusRule": {"enabled": True}}}, "serviceMonitor.enabled"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, named):
    with pytest.raises(CommandFailed, match=f"(?s)Error.*{named}"):
        render(values)
