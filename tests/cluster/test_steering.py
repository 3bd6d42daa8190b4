"""Steering on a real API server: the CRD's rules, the rights that it takes, and who owns which field."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from evosearch.sources import open_source
from tests.cluster.searches import choice, manifest, played
from tests.cluster.users import kubeconfig_with_role
from tests.harness.programs import CommandFailed
from tests.unit.cli.commands import evosearch

PARAMETERS = choice("x", 1, 2, 3) + choice("depth", None, 4)


@pytest.fixture
def as_an_editor(shared_operator, monkeypatch, tmp_path):
    """Runs a command as a user who has the rules of `evosearch-edit` in the namespace, and nothing else."""
    namespace = shared_operator.namespace
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig_with_role(namespace, "edit", tmp_path)))
    return lambda *args: evosearch(*args, "-n", namespace.name)


def test_an_editor_steers_and_applying_the_file_again_keeps_the_requests(apply, as_an_editor):
    search = apply(played("$(x)"), parameters=PARAMETERS, suspend=True)
    namespace, name = search.namespace, search.name
    search.waiting_for("Suspended")
    outcome = as_an_editor("try", name, "x=3", "depth=null")
    assert outcome.code == 0, outcome.err
    search.until(lambda status: status["counts"]["pending"] == 1)

    wider = [choice("depth", None, 4, 8)[0], *choice("x", 1, 2, 3), choice("z", 0, 1)[0] | {"was": 0}]
    edited = json.dumps(
        manifest(played("$(x)", "$(z)"), name, parameters=wider, suspend=True, where=["x > z"])
    )
    for flags in (["--server-side", "--force-conflicts"], []):
        namespace.kubectl("apply", *flags, "--filename=-", stdin=edited)
        stored = namespace.get("evs", name, "--show-managed-fields")
        assert [request["try"] for request in stored["spec"]["requests"]] == [{"x": 3, "depth": None}]
    assert "evosearch-commands" in [entry["manager"] for entry in stored["metadata"]["managedFields"]]

    assert as_an_editor("stop", name, "0").code == 0
    search.until(lambda status: status["counts"]["stopped"] == 1)
    assert as_an_editor("retry", name, "0").code == 0
    search.until(lambda status: status["counts"]["pending"] == 1)
    first, again = (individual["spec"] for individual in search.individuals())
    assert (first["parameters"], again["parameters"]) == (
        {"x": 3, "depth": None},
        {"x": 3, "depth": None, "z": 0},
    )
    assert [request["id"] for request in namespace.get("evs", name)["spec"]["requests"]] == [again["request"]]


def test_requests_made_at_the_same_time_all_arrive_and_the_budget_can_be_edited(apply, as_an_editor):
    search = apply(played("$(x)"), suspend=True)
    search.waiting_for("Suspended")
    source = open_source(search.name, namespace=search.namespace.name)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda x: source.try_point({"x": x}), range(1, 6)))
    search.until(lambda status: status["counts"]["pending"] == 5)
    source.edit(budget={"maxIndividuals": None, "maxDuration": "1h"})
    assert search.namespace.get("evs", search.name)["spec"]["budget"] == {"maxDuration": "1h"}
    assert as_an_editor("edit", search.name, "--set=parameters[x].max=2000000").code == 0
    assert search.namespace.get("evs", search.name)["spec"]["parameters"][0]["max"] == 2_000_000


def test_the_api_server_refuses_a_malformed_request_and_the_operator_one_that_cannot_be_met(apply):
    search = apply(played("$(x)"), parameters=PARAMETERS, suspend=True)
    for requests, message in [
        ([{"id": "a"}], "needs exactly one of"),
        ([{"id": "a", "try": {}, "stop": "0"}], "needs exactly one of"),
        ([{"id": "a", "stop": "0"}] * 2, "Duplicate value"),
        ([{"id": str(n), "stop": "0"} for n in range(101)], "at most 100"),
    ]:
        with pytest.raises(CommandFailed, match=message):
            search.edit(requests=requests)
    search.edit(requests=[{"id": "a", "try": {"x": 9}}])
    status = search.until(lambda status: status["refusedRequests"])
    assert status["phase"] == "Suspended" and "nearest inside is 3" in status["refusedRequests"][0]["message"]
