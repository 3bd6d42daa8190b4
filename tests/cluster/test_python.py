"""From a function on this machine to the same search in real pods, driven from Python."""

import functools
import runpy
import sys

import pytest

import evosearch
from tests.harness.programs import ROOT

EXAMPLE = ROOT / "manifests/examples/python"


def test_the_example_carries_a_search_to_the_cluster(shared_operator, image, monkeypatch, tmp_path, request):
    namespace = shared_operator.namespace
    request.addfinalizer(
        lambda: namespace.kubectl("delete", "evs/line", "--ignore-not-found", "--wait=false")
    )
    monkeypatch.setenv("KUBECONFIG", str(namespace.kubeconfig))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setattr(sys, "argv", ["example", "--namespace", namespace.name, "--image", image])
    monkeypatch.setattr(evosearch.SearchHandle.wait, "__defaults__", (180,))
    example = runpy.run_path(str(EXAMPLE / "laptop_to_cluster.py"))

    search, here = evosearch.load("line", namespace=namespace.name), example["study"].individuals
    inherited, trained = search.individuals[:6], search.individuals[6:]
    assert sorted(entry["score"] for entry in inherited) == sorted(entry["score"] for entry in here)
    assert len(trained) == 2 and len(search.to_dataframe()) == 8
    for entry in trained:
        losses = [evaluation["loss"] for evaluation in example["fit_line"].train(entry["parameters"])]
        assert [point["score"] for point in entry["curve"]] == losses
    assert search.best["score"] == min(entry["score"] for entry in inherited + trained)

    # A request and an edit both reopen it, and `wait` does not take the old ending for the new one.
    spec = example["spec"] | example["on_the_cluster"]
    submit = functools.partial(evosearch.submit, name="line", function=example["fit_line"].train)
    search.try_point({"lr": 0.5})
    assert search.wait().individuals[-1]["phase"] == "Succeeded"
    with pytest.raises(evosearch.UserError, match="cannot be edited"):
        submit(spec | {"seed": 2}, namespace=namespace.name)
    submit(spec | {"budget": {"maxIndividuals": 4}}, namespace=namespace.name).wait()
    assert [entry["phase"] for entry in search.individuals[6:]] == ["Succeeded"] * 4
    unused = {"name": "precision", "type": "Choice", "values": [False, "fp16"]}
    doubtful = spec | {"parameters": [*spec["parameters"], unused], "budget": {"maxIndividuals": 4}}
    doubtful["trainer"] = spec["trainer"] | {"command": ["python", "fit_line.py"]}
    with pytest.raises(ValueError, match="among words"):
        evosearch.submit(doubtful, "new", namespace.name, code=EXAMPLE)
    evosearch.submit(doubtful, "line", namespace.name, code=EXAMPLE)
    assert unused in namespace.search("line")["spec"]["parameters"]
    with pytest.raises(evosearch.UserError, match='namespaces "nowhere" not found'):
        submit(spec, namespace="nowhere")
