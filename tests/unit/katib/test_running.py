"""An imported Experiment gives the scores that it gave under Katib."""

import os
import subprocess

import pytest

from tests.unit.cli.commands import evosearch, exported
from tests.unit.contract.metrics_files.following import SAMPLES
from tests.unit.katib.importing import PRIMARY, imported, settings

UNITS = "${trialParameters.units}"
SOURCE = "metricsCollectorSpec.source"


def run_imported(folder, changes):
    imported(folder, changes, "file-collector")
    evosearch("run", folder / "search.yaml", "--dir", folder / "run")
    return exported(folder)


def scores(individuals):
    return {individual["parameters"]["width"]: individual["score"] for individual in individuals}


def test_the_file_is_read_and_what_the_trainer_prints_is_no_score(tmp_path):
    found = run_imported(tmp_path, {})
    assert scores(found) == {1: 10, 2: 20, 3: 30}
    assert "99} in from-file-0000" in evosearch("logs", "--dir", tmp_path / "run", found[0]["name"]).out


def test_latest_takes_the_last_value(tmp_path):
    found = run_imported(tmp_path, {"objective.metricStrategies": settings(accuracy="latest")})
    assert scores(found) == {1: 0.25, 2: 0.25, 3: 0.25}


def test_a_json_file(tmp_path):
    script = f"""echo '{{"epoch": 0, "accuracy": "0.{UNITS}", "timestamp": 1.5}}' > /katib/metrics.log"""
    changes = {
        f"{SOURCE}.fileSystemPath.format": "JSON",
        f"{SOURCE}.filter": None,
        f"{PRIMARY}.args": [script],
    }
    assert scores(run_imported(tmp_path, changes)) == {1: 0.1, 2: 0.2, 3: 0.3}


def test_a_failure_shows_what_the_trainer_printed(tmp_path):
    changes = {f"{PRIMARY}.args": ["echo cannot open /katib/metrics.log; exit 7"], "maxTrialCount": 1}
    assert "code 7" in run_imported(tmp_path, changes)[0]["message"]
    assert evosearch("logs", "--dir", tmp_path / "run").out.startswith("cannot open")


def test_a_growing_file_stops_a_trailing_trainer_early(tmp_path):
    # The second would train for ever, unless it is stopped.
    script = """case ${trialParameters.trial} in *0) value=9 rest=0;; *) value=1 rest=600;; esac
        echo step=500 accuracy=$value >> /katib/metrics.log; sleep $rest"""
    changes = {
        "earlyStopping": {"algorithmName": "medianstop", "algorithmSettings": settings(start_step="1")},
        "parallelTrialCount": 1,
        "maxTrialCount": 2,
        f"{SOURCE}.filter": None,
        f"{PRIMARY}.args": [script],
        "trialTemplate.trialSpec.spec.activeDeadlineSeconds": 60,
    }
    assert [(i["score"], i["reason"]) for i in run_imported(tmp_path, changes)] == [
        (9, None),
        (None, "EarlyStopped"),
    ]


@pytest.mark.parametrize(
    ("formats", "command"),
    [
        ([], ["echo", f"accuracy={UNITS}"]),
        ([], ["true", "&&", "echo", f"accuracy={UNITS}"]),
        ([], ["sh", "-c", "echo", f"accuracy={UNITS}"]),
        ([], [f"echo accuracy={UNITS}"]),
        ([], ["sh", "-c", 'echo accuracy="$1"', "sh", UNITS]),
        ([r"(\w+) is (\d+)"], ["echo", f"loss is 7, accuracy is {UNITS}, accuracy=99"]),
        ([r"(\w+) is (\d+)", r"(?P<a>\w+) -> (?P<b>\d+)"], ["echo", f"'loss is 7, accuracy -> {UNITS}'"]),
    ],
)
def test_standard_output_with_and_without_the_shell_that_katib_adds(tmp_path, formats, command):
    changes = {
        "metricsCollectorSpec": {"source": {"filter": {"metricsFormat": formats}}},
        f"{PRIMARY}.command": command,
        f"{PRIMARY}.args": None,
    }
    assert scores(run_imported(tmp_path, changes)) == {1: 1, 2: 2, 3: 3}


def printing(*command):
    return {"metricsCollectorSpec": None, f"{PRIMARY}.command": list(command), f"{PRIMARY}.args": None}


@pytest.mark.parametrize(
    ("log", "score"),
    [
        ("accuracy: 0.9940 - val_accuracy: 0.8100\naccuracy=0.8100", 0.81),
        ("accuracy: 0.9940\nval/accuracy=0.81", 0.81),
        ("train-accuracy=0.99 train_accuracy=0.99 Accuracy=0.99 accuracy = .81", 0.81),
        ('{"accuracy": 0.99}\n100 = 5\naccuracy=-7.5e-05', -7.5e-05),
        ("epoch=1 accuracy=0.81\nepoch=1 accuracy=0.5\nepoch=0 accuracy=0.6", 0.81),
        ("Test accuracy=81%", 81),
        ("accuracy=0.81\naccuracy=nan", 0.81),
    ],
)
def test_the_default_filter_takes_only_a_name_an_equals_sign_and_a_value(tmp_path, log, score):
    (tmp_path / "log").write_text(log + "\n")
    changes = printing("cat", str(tmp_path / "log")) | {"maxTrialCount": 1}
    assert run_imported(tmp_path, changes)[0]["score"] == score


@pytest.mark.parametrize(
    ("words", "value"),
    [
        (["./show", f"--lr='{UNITS}'", '"a  b"', "--c d"], "1"),
        (["./show", "*.csv", "[ab].csv", "~", "a\\ b", "''"], "1"),
        (["THREADS=7", "./show"], "1"),
        (["./show", "-c", "cfg.yaml", "&&", "./show", UNITS], "1"),
        (["cd", ".", "&&", "exec", "./show", "$HOME", "$(echo a)", "`echo b`"], "1"),
        (["/bin/sh", "-c", "'./show a; ./show b'"], "1"),
        (["./show", "--layers", UNITS], "64 32"),
        (["./show", UNITS, "a"], ""),
        (["./show", UNITS], "'[1, 2]'"),
    ],
)
def test_the_trainer_gets_the_words_that_sh_makes_of_them(tmp_path, monkeypatch, words, value):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).touch()
    (tmp_path / "show").write_text('#!/bin/sh\nprintf "<%s>" "$THREADS" "$@" >>shown; echo accuracy=1')
    (tmp_path / "show").chmod(0o755)
    subprocess.run(["sh", "-c", " ".join(words).replace(UNITS, value)], check=True)
    expected = (tmp_path / "shown").rename("expected").read_text()
    parameter = {"name": "width", "parameterType": "categorical", "feasibleSpace": {"list": [value]}}
    assert scores(run_imported(tmp_path, printing(*words) | {"parameters": [parameter]})) == {value: 1}
    assert (tmp_path / "shown").read_text() == expected


def test_of_several_commands_only_the_last_gives_scores_and_the_log_has_them_all(tmp_path):
    found = run_imported(tmp_path, printing("echo", "accuracy=99", "&&", "echo", f"accuracy={UNITS}"))
    assert scores(found) == {1: 1, 2: 2, 3: 3}
    log = evosearch("logs", "--dir", tmp_path / "run", found[0]["name"]).out
    assert log.split() == ["accuracy=99", f"accuracy={found[0]['parameters']['width']}"]


@pytest.mark.parametrize(("count", "state"), [(2, "Failed"), (3, "Succeeded")])
def test_the_search_fails_when_the_count_of_failures_is_reached(tmp_path, count, state):
    changes = printing("test", UNITS, "=", "1", "&&", "echo", "accuracy=1") | {"maxFailedTrialCount": count}
    run_imported(tmp_path, changes)
    assert evosearch("status", "--dir", tmp_path / "run", "-o", "json").json["phase"] == state


def test_start_step_counts_reports(tmp_path):
    # The second trails at its first report and leads at its second, where Katib would first compare.
    script = """case ${trialParameters.trial} in *0) a=5 b=5;; *) a=1 b=9;; esac
        echo step=500 accuracy=$a; echo step=1000 accuracy=$b; echo step=1500 accuracy=$b
    """
    changes = printing("sh", "-c", script) | {
        "earlyStopping": {"algorithmName": "medianstop", "algorithmSettings": settings(start_step="2")},
        "parallelTrialCount": 1,
        "maxTrialCount": 2,
    }
    found = run_imported(tmp_path, changes)
    assert [(i["score"], [point["step"] for point in i["curve"]]) for i in found] == [
        (5, [1, 2, 3]),
        (9, [1, 2, 3]),
    ]


@pytest.mark.parametrize("writing", [">> $file", "> $file.new; mv $file.new $file"])
def test_a_file_whose_path_is_written_into_the_trainer(tmp_path, writing):
    file = tmp_path / "katib/scores.csv"
    (tmp_path / "train").write_text(f"file={file}; echo accuracy=99; echo accuracy=$1 {writing}")
    changes = {
        f"{SOURCE}.fileSystemPath.path": str(file),
        f"{SOURCE}.filter": None,
        f"{PRIMARY}.command": ["sh", str(tmp_path / "train")],
        f"{PRIMARY}.args": [UNITS],
    }
    assert scores(run_imported(tmp_path, changes)) == {1: 1, 2: 2, 3: 3}


def test_a_run_folder_with_a_space_in_its_name(tmp_path):
    (tmp_path / "a b").mkdir()
    assert scores(run_imported(tmp_path / "a b", {})) == {1: 10, 2: 20, 3: 30}


@pytest.mark.parametrize("is_told", [True, False])
@pytest.mark.parametrize(("below", "metric"), [("", "validation/epoch_loss"), ("/validation", "epoch_loss")])
def test_the_events_that_keras_writes(tmp_path, is_told, below, metric):
    folder = tmp_path / "events"
    (tmp_path / "train").write_text(f"""
        for run in train validation; do
          mkdir -p ${{1:-{folder}}}/$run
          cp {SAMPLES}/tensors-$run.tfevents ${{1:-{folder}}}/$run/events.out.tfevents.$$
        done""")
    changes = printing("sh", str(tmp_path / "train"), *[str(folder)] * is_told) | {
        "objective": {"type": "minimize", "objectiveMetricName": metric},
        "metricsCollectorSpec": {
            "collector": {"kind": "TensorFlowEvent"},
            "source": {"fileSystemPath": {"path": f"{folder}{below}/", "kind": "Directory"}},
        },
    }
    found = run_imported(tmp_path, changes)
    assert [(i["score"], len(i["curve"])) for i in found] == [(0.4, 3)] * 3


def pbt_changes(folder, script):
    given = {"suggestion_trial_dir": f"{folder}/", "n_population": "3", "truncation_threshold": "0.34"}
    return {
        "algorithm": {"algorithmName": "pbt", "algorithmSettings": settings(**given)},
        "maxTrialCount": 9,
        f"{PRIMARY}.args": [script],
    }


def test_under_pbt_a_trial_finds_its_parent_s_checkpoint_where_it_saves_its_own(tmp_path):
    script = f"""sum=0; [ ! -f /checkpoints/sum ] || read sum < /checkpoints/sum
        sum=`expr $sum + {UNITS}`; echo $sum > /checkpoints/sum
        echo "{{metricName: accuracy, metricValue: $sum}}" >> /katib/metrics.log"""
    found = run_imported(tmp_path, pbt_changes("/checkpoints", script))
    assert [stage["score"] for entry in found for stage in entry["schedule"] or ()] == [3, 6, 9]


def test_a_checkpoint_folder_that_is_written_into_the_script_is_copied_in_and_out(tmp_path):
    mounted, parent, own = (tmp_path / name for name in ("mounted", "parent", "own"))
    spec, _ = imported(tmp_path, pbt_changes(mounted, "train /katib/metrics.log"), "file-collector")
    [container] = spec["trainer"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert container["volumeMounts"] == [{"name": "checkpoints", "mountPath": str(mounted)}]

    def train(output, **variables):
        command = [*spec["trainer"]["command"], "sh", "-c", f"echo epoch >> {mounted}/log"]
        return subprocess.run(command, env=os.environ | {"EVOSEARCH_OUTPUT": output} | variables).returncode

    mounted.mkdir()
    assert train(parent) == 0
    assert train(own, EVOSEARCH_PARENT=parent) == 1  # without a cluster, the folder is not its own
    (mounted / "log").unlink()
    assert train(own, EVOSEARCH_PARENT=parent) == 0
    assert (own / "checkpoints/log").read_text() == "epoch\nepoch\n"
