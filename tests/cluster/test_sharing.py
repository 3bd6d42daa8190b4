"""A cluster with quotas, policies, a queue and backups. Kueue's moves are played on real Jobs."""

import os

from tests.cluster.searches import apply_search, choice, condition, played, shell
from tests.cluster.stand_in_kubelet import StandInKubelet

RESUMES = """
cd $EVOSEARCH_OUTPUT
if [ -e checkpoint ]; then echo epoch=2 score=2; exit; fi
touch checkpoint; echo epoch=1 score=1; sleep 999 & wait
"""


def test_a_quota_on_individuals_blocks_only_new_individuals(operator, namespace):
    namespace.quota("few", "count/individuals.evosearch.dev", 2)
    with StandInKubelet(namespace):
        search = apply_search(namespace, played("$(x)"), individuals=4, parallelism=4)
        assert "exceeded quota: few" in search.waiting_for("IndividualRefused")
        search.until(lambda status: status["counts"]["succeeded"] == 2)
        assert not search.children("jobs")
        namespace.kubectl("delete", "quota", "few")
        assert search.finished()["counts"]["succeeded"] == 4


def test_a_job_that_is_suspended_while_it_runs_goes_on_when_it_is_resumed(apply, image, shared_operator):
    shared_operator.namespace.claim("preempted")
    search = apply(shell(image, RESUMES, output={"claimName": "preempted"}, maxRetries=0))
    search.until(lambda status: status["latest"][0]["score"] == 1)
    [job] = (child["metadata"] for child in search.children("jobs"))
    search.namespace.patch("job", job["name"], {"spec": {"suspend": True}})
    search.waiting_for("Queued")
    assert search.results()[0]["reason"] == "Queued"
    assert [child["metadata"]["uid"] for child in search.children("jobs")] == [job["uid"]]
    search.namespace.patch("job", job["name"], {"spec": {"suspend": False}})
    search.finished()
    [result] = search.results()
    assert (result["curve"]["scores"], result["attempts"], result["retries"]) == ([1, 2], 1, 0)


def test_trainers_start_under_an_assigned_user_on_a_volume_that_ignores_fs_group(operator, namespace, image):
    namespace.kubectl(
        "annotate", "namespace", namespace.name, "openshift.io/sa.scc.uid-range=1000680000/10000"
    )
    folder = namespace.claim("strict")
    folder.chmod(0o755)
    os.chown(folder, 1000680000, 0)
    script = "touch $EVOSEARCH_OUTPUT/model && echo score=$(id -u)"
    search = apply_search(namespace, shell(image, script, output={"claimName": "strict"}))
    best = search.finished()["best"]
    assert best["score"] == 1000680000 and (folder / best["outputPath"] / "model").exists()


def test_an_outage_holds_the_search_and_its_points_are_trained_afterwards(apply, image, shared_operator):
    data = shared_operator.namespace.claim("flaky")
    trainer = shell(image, "cat /data/corpus && echo score=$1", "$(x)", data={"claimName": "flaky"})
    search = apply(trainer, parameters=choice("x", 1, 2, 3), individuals=9, parallelism=3)
    holding = search.until(lambda status: condition(status, "Progressing")["reason"] == "TrainersFailing")
    assert "/data/corpus: No such file" in condition(holding, "Progressing")["message"]
    (data / "corpus").touch()
    assert condition(search.finished(), "Finished")["reason"] == "SpaceExhausted"
    assert sorted(result["score"] for result in search.results() if "score" in result) == [1, 2, 3]


def test_deleting_individuals_stops_a_trainer_and_changes_the_best(apply, kubelet):
    kubelet.seconds = lambda args: 999 if args == ["9"] else 0
    search = apply(played("$(x)"), initial=[{"x": 1}, {"x": 5}, {"x": 9}], individuals=3, parallelism=3)
    search.until(lambda status: (status["counts"]["succeeded"], status["counts"]["running"]) == (2, 1))
    _, winner, running = (individual["metadata"]["name"] for individual in search.individuals())
    search.namespace.kubectl("delete", "individual", running)
    assert search.finished()["best"]["score"] == 5 and not search.children("jobs")
    search.namespace.kubectl("delete", "individual", winner)
    assert search.until(lambda status: status["best"]["score"] == 1)["counts"]["deleted"] == 2


def test_a_search_with_a_new_uid_goes_on_from_its_ownerless_individuals(apply, kubelet):
    namespace, fields = kubelet.namespace, {"initial": [{"x": 999_999}]}
    old = apply(played("$(x)"), individuals=2, **fields)
    old.finished()
    namespace.kubectl("delete", "evs", old.name, "--cascade=orphan", "--timeout=60s")
    new = apply(played("$(x)"), old.name, individuals=3, **fields)
    assert "2 of them have a result" in new.waiting_for("OrphansFound")
    namespace.kubectl("label", "evs", new.name, "evosearch.dev/orphans=adopt")
    assert new.finished()["counts"]["succeeded"] == 3
    assert new.results()[:2] == old.results()
    assert sum(event == "created" and name == new.name for _, event, _, name in kubelet.timeline) == 3
