import json
import shutil

import pytest
import sklearn.metrics

from evosearch import Study
from evosearch.api.direction import direction_of
from evosearch.api.errors import SpecError, read_spec
from evosearch.api.spec import fingerprints
from evosearch.api.status import SearchStatus
from evosearch.search import checked_spec
from tests.builders import document
from tests.harness.programs import ROOT
from tests.unit.cli.commands import evosearch, numbers, run, shell, spec_file
from tests.unit.cli.test_backup import sample, saved, searches_in

COSTS = """loss val_loss Loss/val valLoss valloss eval/wer cer per val_per perplexity ppl rmse testRMSE
    RMSEVal valid-mlogloss merror mean_squared_error top1_err cross_entropy bits_per_char
    seconds_per_step latency_ms size reward_loss f1_loss hard_negative_loss brier_score fid_score
    neg_log_likelihood negative_elbo 1-auc one_minus_accuracy false_negative_rate fpr@95 fpr_at_recall
    minADE mpjpe loss_per_token l1 l2 valid_l2 quantile poisson tweedie gamma fair huber kullback_leibler
    validation_0-cox-nloglik mphe error@0.7 SurvivalAft LogCosh val_poisson davies_bouldin_score loss_dice
    Loss/reward time_to_accuracy val/hd95 minDCF WordInfoLost -accuracy"""
GAINS = """score accuracy val_acc eval/f1 auc mAP mIoU bleu r2 psnr reward log_likelihood elbo
    neg_log_loss test_neg_mean_squared_error -loss error_reduction samples_per_second tokens_per_cost
    accuracy_at_size recall@fpr survival_time effect_size dice d2_log_loss_score brier_skill_score auc_mu
    ndcg@3 pre@3 l2_accuracy top1 acc@5 mAP50-95 eval_rougeLsum eval_matthews_correlation exact_match pass@1
    rollout/ep_rew_mean charts/episodic_return losses/explained_variance success_rate si_sdr pesq MeanIoU
    val_mean_io_u SignalDistortionRatio mean_per_class_accuracy"""
UNKNOWN = """value objective y val power answer entropy asr ep_len_mean episode_duration ERR time_score
    negative_recall neg_value 1-value accuracy_drop reward_std error_detection_f1 steps_to_accuracy 精度"""


@pytest.mark.parametrize(("names", "direction"), [(COSTS, "Minimize"), (GAINS, "Maximize"), (UNKNOWN, None)])
def test_the_name_tells_whether_lower_is_better(names, direction):
    assert [name for name in names.split() if direction_of(name) != direction] == []


def test_every_scorer_of_scikit_learn_is_a_gain():
    assert {direction_of(name) for name in sklearn.metrics.get_scorer_names()} == {"Maximize"}


def test_a_name_that_does_not_tell_needs_a_direction(tmp_path):
    search = document(objective={"metric": "value"}, trainer=None)
    needed = "spec.objective.direction: is required, since the name value does not tell"
    assert needed in run(tmp_path, objective={"metric": "value"}).err
    with pytest.raises(ValueError, match=needed):
        Study(search)
    search["objective"]["direction"] = "Minimize"
    with pytest.raises(ValueError, match=r"^spec.secondaryObjectives\[0\].direction: is required"):
        Study(search | {"secondaryObjectives": [{"metric": "entropy"}]})


def test_a_study_that_has_begun_needs_no_direction(tmp_path):
    search = document(objective={"metric": "value", "direction": "Maximize"}, trainer=None)
    with Study(search, tmp_path, progress=False) as study:
        study.tell(study.ask(), 1)
    del search["objective"]["direction"]
    stored = json.loads((tmp_path / "search.json").read_text())
    stored["spec"], stored["status"]["fingerprints"] = search, fingerprints(search)
    (tmp_path / "search.json").write_text(json.dumps(stored))

    with Study(search, tmp_path, progress=False) as study:
        study.tell(study.ask(), 2)
        assert study.best["score"] == 2


def test_a_metric_that_an_edit_brings_is_judged_by_its_own_name():
    status = SearchStatus(seed=1, directions={"accuracy": "Maximize"})
    search = document(objective={"metric": "rmse"})
    assert checked_spec(search, status).objective.direction == "Minimize"
    with pytest.raises(SpecError, match="direction: is required"):
        checked_spec(search | {"objective": {"metric": "value"}}, status)


def test_validate_and_run_say_which_way_they_go(tmp_path):
    search = {
        "objective": {"metric": "wer"},
        "parameters": numbers(1, 3),
        "trainer": shell("echo wer=$1", "$(x)"),
    }
    assert "minimizes wer" in evosearch("validate", spec_file(tmp_path, **search)).out
    outcome = run(tmp_path, **search)
    assert "minimizes wer" in outcome.err and "warning" not in outcome.err and "x: 1\n" in outcome.out


@pytest.mark.parametrize(("direction", "is_warned_of"), [({}, True), ({"direction": "Maximize"}, False)])
def test_a_folder_that_began_by_maximizing_a_loss_goes_on_so(tmp_path, direction, is_warned_of):
    folder = shutil.copytree(ROOT / "tests/unit/local/version-1", tmp_path / "run")
    for file in (folder / "search.json", folder / "individuals.jsonl"):
        file.write_text(file.read_text().replace('"metrics":{"score"', '"metrics":{"loss"'))
    stored = json.loads((folder / "search.json").read_text())
    stored["spec"] |= {"objective": {"metric": "loss"} | direction, "trainer": shell("echo loss=7")}
    stored["status"]["fingerprints"] = fingerprints(stored["spec"])
    (folder / "search.json").write_text(json.dumps(stored))

    for _ in range(2):
        outcome = evosearch("run", "--dir", folder)
        assert "maximizes loss" in outcome.err and ("lower is better" in outcome.err) == is_warned_of
        status = evosearch("status", "--dir", folder, "-o", "json").json
        assert status["best"]["score"] == 7 and ("lower is better" in status["message"]) == is_warned_of


@pytest.mark.parametrize(("recorded", "direction"), [({}, "Maximize"), ({"loss": "Minimize"}, "Minimize")])
def test_a_backup_keeps_the_direction(tmp_path, recorded, direction):
    search, *individuals = sample()
    search["spec"]["objective"] = {"metric": "loss"}
    search["status"]["directions"] = recorded
    (found,) = searches_in(saved(tmp_path, [search, *individuals]))
    assert read_spec(found.spec, found.status).objective.direction == direction
