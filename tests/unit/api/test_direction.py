import json
import shutil

import pytest

from evosearch.api.direction import is_a_cost
from evosearch.api.errors import read_spec
from evosearch.api.spec import fingerprints
from tests.harness.programs import ROOT
from tests.unit.cli.commands import evosearch, numbers, run, shell, spec_file
from tests.unit.cli.test_backup import sample, saved, searches_in

COSTS = """loss val_loss Loss/val valLoss valloss eval/wer cer per val_per perplexity ppl rmse testRMSE
    RMSEVal valid-mlogloss merror mean_squared_error top1_err cross_entropy bits_per_char
    seconds_per_step latency_ms size reward_loss f1_loss hard_negative_loss brier_score fid_score
    neg_log_likelihood negative_elbo 1-auc one_minus_accuracy false_negative_rate fpr@95 fpr_at_recall
    minADE mpjpe loss_per_token"""
GAINS = """score accuracy val_acc eval/f1 auc mAP mIoU bleu r2 psnr reward log_likelihood elbo
    neg_log_loss test_neg_mean_squared_error -loss error_reduction samples_per_second tokens_per_cost
    accuracy_at_size recall@fpr negative_recall survival_time time_score effect_size power dice answer
    val"""


@pytest.mark.parametrize("metric", COSTS.split() + GAINS.split())
def test_the_name_tells_whether_lower_is_better(metric):
    assert is_a_cost(metric) == (metric in COSTS.split())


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
