"""A search that cannot tell which number is the score asks, and then scores all individuals alike."""

import pytest

from evosearch.kube.client import JOBS
from evosearch.kube.settings import Settings
from tests.fakes.cluster import FakeCluster

TWO_MODELS = "epoch 1 teacher score=0.9 student score=0.5\nepoch 2 teacher score=0.9 student score=0.6\n"
STUDENT = {"series": "epoch N student score"}


def searching(**fields):
    return FakeCluster(**{"budget": {"maxIndividuals": 4}, "parallelism": 2} | fields)


def outcomes(cluster, count=2):
    return [(i.status.score, i.status.attempts) for i in cluster.individuals[:count]]


@pytest.mark.parametrize("restarts", [False, True])
def test_it_starts_nothing_until_one_edit_has_the_waiting_read_again(restarts):
    with searching(budget={"maxIndividuals": 4, "maxDuration": "10m"}) as cluster:
        first, second = cluster.pod(0).run(), cluster.pod(1).run()
        cluster.wait(30)
        first.print(TWO_MODELS).exit()
        second.print(TWO_MODELS)
        cluster.wait(3600)
        candidates = cluster.status.question.candidates
        assert [(each.setting["series"], each.last) for each in candidates][1] == (STUDENT["series"], 0.6)
        assert cluster.progressing.reason == "ScoreUnclear" and len(cluster.individuals) == 2
        assert candidates[1].sample in cluster.progressing.message
        if restarts:
            cluster.restart_operator()
        cluster.edit(objective=STUDENT | {"aggregate": "Best"})
        second.exit()
        assert outcomes(cluster) == [(0.6, 1), (0.6, 1)] and len(cluster.individuals) == 4
        assert 30 <= cluster.individuals[0].status.training_seconds < 35
        assert (cluster.status.question, cluster.status.series) == (None, STUDENT["series"])


def test_a_wrong_answer_brings_another_question_and_no_training():
    with searching(parallelism=1) as cluster:
        cluster.pod().run().print(TWO_MODELS).exit()
        cluster.edit(objective={"series": "pupil score"})
        assert "reads the series `pupil score`" in cluster.status.question.message
        assert len(cluster.individuals) == len(cluster.jobs) == 1


def test_one_whose_log_is_gone_is_trained_again_without_spending_a_retry():
    with searching(parallelism=1, trainer={"image": "train", "maxRetries": 0}) as cluster:
        cluster.pod().run().print(TWO_MODELS).exit()
        cluster.api.remove(JOBS, cluster.jobs[0]["metadata"]["name"])
        cluster.wait(60)
        assert not cluster.jobs
        cluster.edit(objective=STUDENT)
        cluster.pod().run().print(TWO_MODELS).exit()
        assert outcomes(cluster, 1) == [(0.6, 2)]


def test_without_any_score_it_offers_the_other_names_with_their_direction():
    with searching(parallelism=1, objective={"metric": "acc", "direction": "Maximize"}) as cluster:
        cluster.pod().run().print("epoch 1 lr=0.1 val_loss=0.3\n").exit()
        [best, *_] = cluster.status.question.candidates
        assert best.setting == {"metric": "val_loss", "direction": "Minimize"}
        cluster.edit(objective=best.changes)
        cluster.pod(1).run().print("epoch 1 lr=0.1 val_loss=0.2\n").exit()
        assert cluster.status.best.score == 0.2


def test_another_name_is_shown_by_its_usual_line_and_not_by_a_closing_remark():
    with searching(parallelism=1) as cluster:
        cluster.pod().run().print("epoch 9 acc: 0.5\nepoch 10 acc: 0.7\nmissed the target acc: 0.99\n").exit()
        assert cluster.status.question.candidates[0].sample == "epoch 10 acc: 0.7"


def test_stopping_the_individual_that_waits_lets_the_search_go_on():
    with searching(parallelism=1) as cluster:
        cluster.pod().run().print("these parameters are no good\n").exit()
        cluster.edit(requests=[{"id": "skip", "stop": "0"}])
        cluster.train()
        assert (cluster.status.phase, cluster.status.counts.succeeded) == ("Succeeded", 3)


def test_a_trainer_that_reports_to_its_status_is_read_again_from_its_log():
    with searching(parallelism=1, trainer={"image": "train", "report": "Status"}) as cluster:
        pod = cluster.pod().run()
        pod.report(records=['{"acc": 0.5, "step": 7}'], metrics={"acc": 0.5})
        pod.print('{"evosearch": 1, "acc": 0.5, "step": 7}\n').exit()
        cluster.edit(objective=cluster.status.question.candidates[0].changes)
        assert outcomes(cluster, 1) == [(0.5, 1)] and list(cluster.individuals[0].status.curve.steps) == [7]


def test_report_takes_precedence_over_a_metrics_file():
    trainer, settings = {"image": "train", "metricsFile": "m.csv"}, Settings(operator_image="evosearch")
    with searching(parallelism=1, trainer=trainer, settings=settings) as cluster:
        record = '{"evosearch": 1, "score": 0.7}'
        cluster.pod().run().print(f'{{"metrics": {{"score": 0.9}}}}\n{record}\n').exit(message=record)
        assert outcomes(cluster, 1) == [(0.7, 1)]


def test_a_mended_trainer_is_trained_again():
    with searching(parallelism=1) as cluster:
        cluster.pod().run().print("done\n").exit()
        cluster.edit(trainer={"image": "mended"})
        cluster.pod().run().print("score=1\n").exit()
        assert outcomes(cluster, 1) == [(1, 2)]


def test_another_trainers_score_answers_the_question():
    with searching() as cluster:
        first, second = cluster.pod(0).run(), cluster.pod(1).run()
        first.print("these parameters are no good\n").exit()
        second.print("score=1\n").exit()
        assert [i.status.reason for i in cluster.individuals[:2]] == ["NoScore", None]
        assert len(cluster.individuals) == 4


def test_all_are_scored_by_the_series_of_the_first():
    with searching() as cluster:
        first, second = cluster.pod(0).run(), cluster.pod(1).run()
        second.print("epoch 1 score=0.4\nepoch 2 score=0.5\nepoch 2 ema score=0.9\n")
        first.print("epoch 1 score=0.6\n").exit()
        second.exit()
        cluster.pod(2).run().print("cached score=0.99\n").exit()
        assert [i.status.score for i in cluster.individuals[:3]] == [0.6, 0.5, None]
        assert "reads the series `epoch N score`" in cluster.individuals[2].status.message


def test_an_edited_trainer_may_print_its_score_in_another_way():
    with searching(parallelism=1) as cluster:
        cluster.pod(0).run().print("score=1\n")
        cluster.edit(trainer={"image": "newer"})
        cluster.pod(0).exit()
        cluster.pod(1).run().print("epoch 1 val score=2\n").exit()
        assert outcomes(cluster) == [(1, 1), (2, 1)]


def test_an_edit_that_crosses_with_the_first_score_changes_nothing():
    with searching(parallelism=1) as cluster:
        cluster.pod(0).run().print("score=1 loss=5\n").exit()
        cluster.edit(objective={"metric": "loss"})
        cluster.restart_operator()
        cluster.pod(1).run().print("score=2 loss=4\n").exit()
        assert outcomes(cluster) == [(1, 1), (2, 1)]


def test_a_running_trainers_old_metric_has_no_say_after_an_edit():
    with searching(parallelism=1, objective={"metric": "score", "aggregate": "Best"}) as cluster:
        pod = cluster.pod().run().print("epoch 1 score=9\n")
        cluster.kill_operator()
        cluster.edit(objective={"metric": "acc"})
        cluster.start_operator()
        pod.print("epoch 2 score=8 acc=0.5\n").exit()
        assert outcomes(cluster, 1) == [(0.5, 1)]


def test_a_metrics_file_that_was_read_for_another_metric_is_written_again():
    trainer, settings = {"image": "train", "metricsFile": "m.csv"}, Settings(operator_image="evosearch")
    with searching(parallelism=1, trainer=trainer, settings=settings) as cluster:
        pod = cluster.pod().run()
        cluster.edit(objective={"metric": "acc"})
        pod.print('{"ending": [{"metrics": {"acc": 1}}], "at": 1e12, "isLast": true}\n').exit()
        assert "another objective" in cluster.individuals[0].status.message
