"""Requests and edits, with the real operator on a fake API server."""

import pytest

from evosearch.sources.cluster.search import with_room
from tests.fakes.cluster import FakeCluster

TRAINER = {"image": "train", "args": ["$(x)"]}
ONE = {"trainer": TRAINER, "budget": {"maxIndividuals": 1}}


def numbers(low, high, name="x", **fields):
    return {"name": name, "type": "Integer", "min": low, "max": high} | fields


def args_of(pod):
    return pod.body["spec"]["containers"][0]["args"]


def refusals(cluster):
    return [message for reason, message in cluster.events if reason == "RequestRefused"]


def test_a_finished_search_reopens_for_a_try_which_is_done_once():
    with FakeCluster(**ONE) as cluster:
        cluster.pod().run().print("score=1\n").exit()
        assert cluster.status.phase == "Succeeded"
        cluster.edit(requests=[{"id": "a", "try": {"x": 7}}])
        assert (cluster.status.phase, args_of(cluster.pod(1))) == ("Running", ["7"])
        cluster.restart_operator()
        cluster.edit(requests=None)
        cluster.pod(1).run().print("score=2\n").exit()
        cluster.edit(requests=[{"id": "a", "try": {"x": 7}}])
        assert (cluster.status.phase, cluster.status.best.score, len(cluster.individuals)) == (
            "Succeeded",
            2,
            2,
        )


def test_a_stop_ends_the_job_keeps_the_curve_and_frees_the_slot():
    with FakeCluster(trainer=TRAINER) as cluster:
        pod = cluster.pod().run().print("epoch=1 score=1\nepoch=2 score=3\n")
        cluster.edit(requests=[{"id": "a", "stop": cluster.individuals[0].name}])
        cluster.restart_operator()
        status = cluster.individuals[0].status
        assert (status.reason, list(status.curve.scores), pod.exists) == ("StoppedByUser", [1, 3], False)
        assert [pod.index for pod in cluster.pods] == [1] and not refusals(cluster)


def test_a_refused_request_is_one_event_and_is_not_carried_out_later():
    with FakeCluster(trainer=TRAINER) as cluster:
        cluster.edit(requests=[{"id": "early", "stop": "1"}])
        cluster.pod().run().print("score=1\n").exit()
        assert [refusal.id for refusal in cluster.status.refused_requests] == ["early"]
        cluster.restart_operator()
        assert cluster.status.phase == "Running" and cluster.pod(1).exists
        assert refusals(cluster) == ["early: There is no individual 1."]


def test_an_edit_replaces_waiting_jobs_and_leaves_running_ones():
    fields = {"parallelism": 3, "budget": {"maxIndividuals": 3}, "initial": [{"x": 9}, {"x": 8}, {"x": 1}]}
    with FakeCluster(trainer=TRAINER, parameters=[numbers(0, 9)], **fields) as cluster:
        running = cluster.pod(0).run()
        edit = {
            "parameters": [numbers(0, 3), numbers(0, 9, "n", was=5)],
            "trainer": {"args": ["$(x)", "$(n)"]},
        }
        cluster.edit(**edit)
        cluster.wait(3)
        assert sorted(pod.index for pod in cluster.pods) == [0, 2, 3]
        assert (args_of(running), args_of(cluster.pod(2))) == (["9"], ["1", "5"])
        cluster.restart_operator()
        running.print("score=1\n").exit()
        assert cluster.status.best.parameters == {"x": 9, "n": 5}


def test_a_search_that_wrong_arguments_have_failed_is_mended_and_its_failures_retried():
    budget = {"maxIndividuals": 6, "maxFailures": 4}
    with FakeCluster(trainer=TRAINER, budget=budget) as cluster:
        while cluster.status.phase != "Failed":
            for pod in cluster.pods:
                pod.run().print("unknown option\n").exit(2)
        cluster.edit(trainer={"args": ["--x", "$(x)"]}, requests=[{"id": "a", "retryFailed": True}])
        for _ in range(100):
            if cluster.status.phase != "Running":
                break
            for pod in cluster.pods:
                pod.run().print("score=1\n").exit()
        assert (cluster.status.phase, cluster.status.counts.succeeded) == ("Succeeded", 6)


def test_an_exhausted_search_reopens_for_a_wider_range():
    with FakeCluster(trainer=TRAINER, parameters=[numbers(1, 1)]) as cluster:
        cluster.pod().run().print("score=1\n").exit()
        assert cluster.progressing.reason == "SpaceExhausted"
        cluster.edit(parameters=[numbers(1, 2)])
        assert args_of(cluster.pod(1)) == ["2"]


def test_reordered_parameters_keep_their_genes_across_a_restart():
    parameters = [numbers(0, 1000), numbers(0, 1000, "y")]
    with FakeCluster(trainer=TRAINER, parameters=parameters) as cluster:
        cluster.edit(parameters=parameters[::-1])
        cluster.restart_operator()
        cluster.pod().run().print("score=1\n").exit()
        first, second = cluster.individuals
        assert first.spec.space == second.spec.space


def test_a_rule_that_nothing_meets_makes_the_search_wait_until_it_is_mended():
    with FakeCluster(trainer=TRAINER, parameters=[numbers(0, 9)]) as cluster:
        pod = cluster.pod().run()
        cluster.edit(where=["x > 9"])
        pod.print("score=1\n").exit()
        assert cluster.progressing.reason == "RuleUnmet" and "x > 9" in cluster.progressing.message
        assert cluster.status.counts.succeeded == 1
        cluster.edit(where=["x < 99"])
        assert cluster.pod(1).exists


def test_the_commands_make_room_with_their_own_settled_requests_first():
    theirs = [{"id": f"theirs-{n}"} for n in range(100)]
    ours = [{"id": "evs-done"}, {"id": "evs-waiting"}]
    settled = {"evs-done", "theirs-1", "theirs-2"}
    assert with_room(theirs[:3] + ours, settled) == theirs[:3] + ours[1:]
    assert with_room(theirs, settled) == theirs[:1] + theirs[2:]


@pytest.mark.parametrize("edit", [{"suspend": True}, {"parallelism": 1}, {"trainer": {"image": "newer"}}])
def test_a_pod_that_is_about_to_start_is_not_withdrawn(edit):
    with FakeCluster(parallelism=3) as cluster:
        slow, starting = cluster.pod(1).bind(), cluster.pod(2)
        cluster.wait(30)
        starting.bind()
        cluster.edit(**edit)
        assert starting.exists and not slow.exists
        starting.run().print("score=1\n").exit()
        assert (cluster.individuals[2].status.score, cluster.individuals[2].status.attempts) == (1, 1)
