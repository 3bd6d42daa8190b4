"""A search from `kubectl apply` to `kubectl delete`, with its edits."""

import re

import pytest

from tests.cluster.searches import X, apply_search, choice, condition, played
from tests.cluster.stand_in_kubelet import StandInKubelet
from tests.harness.programs import CommandFailed


def test_kubectl_shows_progress_scores_and_events(apply, kubelet):
    search = apply(played("$(x)"), initial=[{"x": 3}, {"x": 7}], individuals=2)
    kubectl = search.namespace.kubectl
    kubectl("wait", f"evs/{search.name}", "--for=condition=Finished", "--timeout=120s")
    assert re.search(rf"{search.name} +Succeeded +2 +0 +2 +0 +7 +BudgetSpent", kubectl("get", "evs"))
    assert re.search(rf"{search.name}-\w+-0001 +2 +Succeeded +7 ", kubectl("get", "individuals"))
    search.namespace.wait_until(lambda: "BudgetSpent" in kubectl("events", f"--for=evs/{search.name}"))
    assert "scored 7" in kubectl("events", f"--for=evs/{search.name}")


def test_each_job_asks_for_its_gpu_and_gets_no_token(apply):
    search = apply(played("1"))
    [job] = search.namespace.wait_until(lambda: search.children("jobs"))
    [container] = job["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["limits"] == {"nvidia.com/gpu": "1"}
    assert job["spec"]["template"]["spec"]["automountServiceAccountToken"] is False
    assert job["metadata"]["ownerReferences"][0]["uid"] == search.uid


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"parameters": [{"name": "a", "type": "Real", "min": 0, "max": 1, "scale": "Log"}]}, "above 0"),
        ({"parameters": [{"name": "a", "type": "Real", "min": 2, "max": 1}]}, r"parameters\[0\].*above max"),
        ({"parameters": X + X}, r"parameters\[1\]: Duplicate"),
        ({"parameters": [X[0] | {"name": f"x{n}"} for n in range(101)]}, "spec.parameters: Too many"),
        ({"parameters": [{"name": "g", "type": "NucleusGraph", "frames": 7, "maxNuclei": 99}]}, "maxNuclei"),
        ({"algorithm": {"name": "GA", "populationSize": 10**6}}, "populationSize"),
        ({"algorithm": {"name": "CMA-ES", "schedule": "Async"}}, "whole generations"),
        ({"budget": {"maxFailures": 1}}, "spec.budget.*needs one of"),
        ({"paralelism": 2}, "paralelism"),
    ],
)
def test_the_api_server_refuses_a_mistake_by_its_field(apply, spec, message):
    with pytest.raises(CommandFailed, match=message):
        apply(played(), **spec)


def test_a_mistake_that_the_schema_cannot_see_fails_the_search_and_runs_nothing(apply):
    search = apply(played(), initial=[{"y": 1}])
    verdict = condition(search.finished(), "Succeeded")
    assert (verdict["status"], verdict["reason"]) == ("False", "InvalidSpec")
    assert verdict["message"].startswith("spec.initial[0].y: is not a parameter")
    assert not search.children("jobs,individuals")


def test_a_word_that_kubectl_reads_as_a_boolean_is_refused(apply):
    search = apply(played(), initial=[{"y": 1}])
    edit = "spec: {initial: null, parameters: [{name: precision, type: Choice, values: [no, fp16]}]}"
    search.namespace.kubectl("patch", "evs", search.name, "--type=merge", f"--patch={edit}")
    assert "has the boolean false among words" in condition(search.finished(), "Succeeded")["message"]


@pytest.mark.parametrize("edit", [{"seed": 2}, {"trainer": {"gpus": 2}}, {"repeats": 2}])
def test_an_edit_that_would_falsify_the_history_is_refused(apply, edit):
    search = apply(played("1"), parameters=choice("x", 1, 2), suspend=True)
    with pytest.raises(CommandFailed, match="cannot be edited"):
        search.edit(**edit)


def test_a_small_space_is_trained_once_and_then_exhausted(apply, kubelet):
    space = choice("a", 1, 2, 3, 4, 5) + choice("b", "w", "x", "y", "z") + choice("c", 0, 0.5, 1)
    search = apply(
        played("$(a)"), algorithm={"name": "GA"}, parameters=space, individuals=100, parallelism=20
    )
    assert condition(search.finished(timeout=300), "Succeeded")["reason"] == "SpaceExhausted"
    assert sum(event == "created" and name == search.name for _, event, _, name in kubelet.timeline) == 60


def test_long_names_with_a_common_prefix_have_distinct_children(apply, kubelet):
    names = ["a" * 63, "a" * 31 + "." + "a" * 221, "a" * 253]
    searches = [apply(played("1", report="Status"), name) for name in names]
    assert len({search.finished()["best"]["individual"] for search in searches}) == 3


def test_suspending_lets_trainers_finish_and_resuming_goes_on(apply, kubelet):
    kubelet.paused = True
    search = apply(played("$(x)"), individuals=3, parallelism=2)
    search.training(2)
    search.edit(suspend=True)
    search.waiting_for("Suspended")
    kubelet.paused = False
    status = search.until(lambda status: status["counts"]["succeeded"] == 2)
    assert (status["phase"], len(search.individuals())) == ("Suspended", 2)
    search.edit(suspend=False)
    assert search.finished()["counts"]["succeeded"] == 3


def test_cutting_parallelism_drains(apply, kubelet):
    kubelet.paused = True
    search = apply(played("$(x)"), individuals=6, parallelism=3)
    search.training(3)
    search.edit(parallelism=1)
    search.training(3)
    kubelet.paused = False
    assert search.finished()["counts"]["succeeded"] == 6
    events = [event for _, event, _, name in kubelet.timeline if name == search.name]
    assert events == ["created"] * 3 + ["ended"] * 3 + ["created", "ended"] * 3


def test_a_cut_budget_ends_cleanly_and_a_raised_one_reopens(apply, kubelet):
    search = apply(played("$(x)"), individuals=10_000)
    search.until(lambda status: status["counts"]["succeeded"] >= 3)
    search.edit(budget={"maxIndividuals": 1})
    ended = search.finished()
    assert (ended["phase"], ended["counts"]["failed"]) == ("Succeeded", 0)
    raised = len(search.individuals()) + 2
    search.edit(budget={"maxIndividuals": raised})
    assert search.finished()["counts"]["succeeded"] == raised


@pytest.mark.parametrize("limit", [{"maxDuration": "4s"}, {"maxGpuHours": 0.01}])
def test_time_and_gpu_hours_stop_running_trainers(apply, kubelet, limit):
    kubelet.seconds = lambda args: 999
    search = apply(played("1", gpus=8), budget=limit)
    status = search.finished()
    assert next(iter(limit)) in condition(status, "Finished")["message"]
    assert search.results()[0]["reason"] == "SearchEnded"
    assert status["gpuHours"] >= limit.get("maxGpuHours", 0)


def test_reaching_the_target_stops_the_others(apply, kubelet):
    kubelet.seconds = lambda args: 0 if args == ["9"] else 999
    objective = {"metric": "score", "target": 9}
    search = apply(
        played("$(x)"), objective=objective, initial=[{"x": 1}, {"x": 9}], individuals=2, parallelism=2
    )
    assert condition(search.finished(), "Succeeded")["reason"] == "TargetReached"
    assert [result["phase"] for result in search.results()] == ["Stopped", "Succeeded"]


def test_a_warm_start_inherits_results_although_the_range_has_changed(apply, kubelet):
    earlier = apply(played("$(x)"), initial=[{"x": 5}, {"x": 50}], individuals=2)
    earlier.finished()
    later = apply(played("$(x)"), parameters=[X[0] | {"max": 20}], warmStart={"search": earlier.name})
    status = later.finished()
    assert (status["counts"]["inherited"], status["counts"]["succeeded"]) == (2, 1)
    assert status["best"]["parameters"] == {"x": 20}


def test_the_status_holds_the_pareto_front_within_the_constraints(apply, kubelet):
    kubelet.train = lambda args: {"score": int(args[0]), "size": {1: 10, 2: 30, 3: 20, 4: 99}[int(args[0])]}
    search = apply(
        played("$(x)"),
        parameters=choice("x", 1, 2, 3, 4),
        secondaryObjectives=[{"metric": "size", "direction": "Minimize"}],
        constraints=[{"metric": "size", "max": 50}],
        individuals=4,
        parallelism=4,
    )
    front = search.finished()["paretoFront"]
    assert [member["metrics"] for member in front] == [{"score": 3, "size": 20}, {"score": 1, "size": 10}]


def test_a_finished_search_holds_no_pods_and_costs_no_calls(operator, namespace):
    with StandInKubelet(namespace):
        search = apply_search(namespace, played("1"))
        search.finished()
    namespace.wait_until(lambda: not search.children("jobs,pods"))

    def calls(resource):
        return operator.total("evosearch_api_requests_total", resource=resource)

    spent, renewals = calls("jobs") + calls("pods"), calls("leases")
    passes = operator.total("evosearch_reconcile_seconds_count")
    namespace.wait_until(lambda: calls("leases") >= renewals + 3)
    assert calls("jobs") + calls("pods") == spent
    assert operator.total("evosearch_reconcile_seconds_count") <= passes + 1


def test_a_report_that_comes_before_the_pod_is_seen_running_counts(operator, namespace):
    search = apply_search(namespace, played(report="Status"))
    [job] = namespace.wait_until(lambda: search.children("jobs"))
    report = {"job": job["metadata"]["name"], "metrics": {"score": 4}}
    name = search.individuals()[0]["metadata"]["name"]
    namespace.patch("individual", name, {"status": {"report": report}}, "--subresource=status")
    kubelet = StandInKubelet(namespace, train=lambda _: {})
    kubelet.paused = True
    with kubelet:
        search.until(lambda status: status["counts"]["running"])
        kubelet.paused = False
        assert search.finished().get("best", {}).get("score") == 4


def test_a_log_that_has_ended_is_not_read_again_in_every_pass(operator, namespace):
    # A pod without a node has an empty log. The first one trains on, while the others cause passes.
    with StandInKubelet(namespace, seconds=lambda args: 600 * (float(args[0]) == 3)):
        search = apply_search(namespace, played("$(x)"), initial=[{"x": 3}], individuals=21, parallelism=2)
        search.until(lambda status: status["counts"]["succeeded"] == 20)
    reads = operator.total("evosearch_api_requests_total", verb="GET", resource="pods")
    assert 20 < reads < 35


def test_deleting_needs_no_operator_and_a_namesake_adopts_nothing(operator, namespace):
    with StandInKubelet(namespace):
        old = apply_search(namespace, played("9"), "twin")
        old.finished()
        operator.kill()
        namespace.kubectl("delete", "evs", "twin", "--cascade=orphan", "--timeout=60s")
        new = apply_search(namespace, played("1"), "twin")
        operator.start()
        status = new.finished()
    assert (status["best"]["score"], status["counts"]["succeeded"]) == (1, 1)
    assert len(old.individuals()) == len(new.individuals()) == 1


def test_a_namespace_is_deleted_while_the_operator_is_down(operator, namespace):
    search = apply_search(namespace, played("1", report="Status"))
    namespace.wait_until(lambda: search.children("pods"))
    operator.kill()
    namespace.kubectl("delete", "namespace", namespace.name, "--timeout=120s")
    assert namespace.name not in namespace.kubectl("get", "namespaces")
