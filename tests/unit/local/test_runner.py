import psutil
import pytest

from tests.harness.cluster import wait_until
from tests.unit.cli.commands import choice, evosearch, exported, numbers, results, run, shell, spec_file

HANG = "exec sleep 600"


def test_a_crash_fails_the_search_early_with_its_last_lines(tmp_path):
    budget = {"maxIndividuals": 50, "maxFailures": 2}
    outcome = run(tmp_path, budget=budget, trainer=shell("echo score=1; echo no such file >&2; exit 3"))
    assert outcome.code == 1 and "TooManyFailures" in outcome.out and "exited with code 3" in outcome.out
    assert outcome.err.count("| no such file") == 1
    assert [(i["phase"], i["score"]) for i in exported(tmp_path)] == [("Failed", None)] * 3


def test_a_signal_is_named(tmp_path):
    assert "signal 9" in results(tmp_path, individuals=1, trainer=shell("kill -9 $$"))[0]["message"]


def test_a_program_that_cannot_start_fails_only_its_individual(tmp_path):
    trainer = {"command": ["$(x)", "score=1"], "gpus": 0}
    found = results(tmp_path, parameters=choice("echo", "./absent"), trainer=trainer)
    assert {i["parameters"]["x"]: i["phase"] for i in found} == {"echo": "Succeeded", "./absent": "Failed"}


def test_a_trainer_that_hangs_times_out_and_its_score_does_not_count(tmp_path):
    trainer = shell("trap 'exit 0' TERM; echo score=1; sleep 600 & wait", timeout="200ms")
    assert [(i["reason"], i["score"]) for i in results(tmp_path, individuals=1, trainer=trainer)] == [
        ("TimedOut", None)
    ]


def test_a_trainer_that_ignores_sigterm_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("evosearch.local.process.GRACE_SECONDS", 0.2)
    trainer = shell(f"trap '' TERM; {HANG}", timeout="200ms")
    assert results(tmp_path, individuals=1, trainer=trainer)[0]["reason"] == "TimedOut"


@pytest.mark.parametrize(
    "ending",
    [
        "sleep 600 & echo $! >child; echo score=1",
        "setsid sleep 600 & echo $! >child; false",
        "setsid sh -c 'echo $$ >child; exec sleep 600' & until [ -s child ]; do :; done; echo score=1",
    ],
)
def test_a_trainers_children_end_with_it(tmp_path, monkeypatch, ending):
    monkeypatch.chdir(tmp_path)
    run(tmp_path, individuals=1, trainer=shell(ending))
    child = int((tmp_path / "child").read_text())
    wait_until(
        lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie", interval=0.02
    )


def test_the_target_stops_the_other_trainers(tmp_path):
    trainer = shell(f"[ $1 = 2 ] || {HANG}; echo score=$1", "$(x)")
    objective = {"metric": "score", "target": 2}
    found = results(tmp_path, parameters=numbers(1, 3), parallelism=3, trainer=trainer, objective=objective)
    assert sorted(i["phase"] for i in found) == ["Stopped", "Stopped", "Succeeded"]


def test_the_duration_stops_the_trainers(tmp_path):
    outcome = run(tmp_path, budget={"maxDuration": "300ms"}, trainer=shell(HANG))
    assert outcome.code == 1 and "maxDuration" in outcome.out
    assert [i["reason"] for i in exported(tmp_path)] == ["SearchEnded"]


def test_async_ga_does_not_wait_for_the_slowest(tmp_path):
    # The first trainer ends only once one of the third generation has run.
    script = f"""touch {tmp_path}/$EVOSEARCH_INDIVIDUAL
        [ $EVOSEARCH_INDIVIDUAL != t-0000 ] || until [ -e {tmp_path}/t-0009 ]; do sleep 0.02; done
        echo score=$1"""
    algorithm = {"name": "GA", "populationSize": 4, "schedule": "Async"}
    trainer = shell(script, "$(x)", timeout="60s")
    found = results(tmp_path, individuals=12, parallelism=2, algorithm=algorithm, trainer=trainer)
    assert found[0]["phase"] == "Succeeded" and found[0]["completionTime"] > found[9]["startTime"]
    assert found[9]["parents"]


def test_retention_keeps_the_best_folders(tmp_path):
    found = results(tmp_path, individuals=6, retention={"keepBest": 2})
    best = sorted(found, key=lambda individual: individual["score"])[-2:]
    assert {path.name for path in (tmp_path / "run/individuals").iterdir()} == {i["name"] for i in best}


def test_each_trainer_has_its_own_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7,8")
    trainer = shell("echo score=1 first=${CUDA_VISIBLE_DEVICES%,*} second=${CUDA_VISIBLE_DEVICES#*,}", gpus=2)
    outcome = run(tmp_path, "--parallelism", 3, individuals=2, trainer=trainer)
    assert [(i["metrics"]["first"], i["metrics"]["second"]) for i in exported(tmp_path)] == [(4, 5), (6, 7)]
    assert "Training 2 at once, not 3" in outcome.err
    assert (
        "spec.trainer.gpus: is 6, and this machine has 5" in run(tmp_path, trainer=trainer | {"gpus": 6}).err
    )


def test_what_only_a_cluster_has_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    trainer = shell("echo score=1", gpus=1, image="train:1", data={"claimName": "corpus"})
    outcome = run(tmp_path, individuals=1, trainer=trainer)
    assert outcome.code == 0
    assert "only a cluster uses: trainer.image, trainer.data." in outcome.err and "use the CPU" in outcome.err


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"trainer": {"image": "train:1"}}, "spec.trainer.command: is required without a cluster"),
        ({"trainer": {"command": ["python train.py"]}}, "give each word apart"),
        ({"suspend": True}, "spec.suspend"),
        ({"warmStart": {"search": "old"}}, "spec.warmStart.search: needs a cluster"),
        ({"warmStart": {"file": "absent.json"}}, "spec.warmStart.file"),
    ],
)
def test_what_cannot_run_here_is_refused(tmp_path, fields, message):
    outcome = run(tmp_path, **fields)
    assert outcome.code == 2 and message in outcome.err
    assert run(tmp_path).code == 0


def test_a_finished_search_stays_so_until_its_budget_is_raised(tmp_path):
    first = results(tmp_path, individuals=3)
    assert results(tmp_path, individuals=3) == first == results(tmp_path, individuals=2)
    assert evosearch("run", "--dir", tmp_path / "run", "--set", "budget.maxIndividuals=5").code == 0
    assert exported(tmp_path)[:3] == first and len(exported(tmp_path)) == 5


def test_another_search_is_kept_out_of_the_folder(tmp_path):
    first = results(tmp_path)
    outcome = run(tmp_path, repeats=2)
    assert outcome.code == 2 and "spec.repeats: differs" in outcome.err and "warmStart.file" in outcome.err
    outcome = run(tmp_path, parameters=numbers(0, 5, "z"), trainer=shell("echo score=$1", "$(z)"))
    assert outcome.code == 2 and "has none in common" in outcome.err
    other = spec_file(tmp_path, parameters=numbers(0, 5))
    other.write_text(other.read_text().replace('"name": "t"', '"name": "other"'))
    outcome = evosearch("run", other, "--dir", tmp_path / "run")
    assert outcome.code == 2 and "holds t" in outcome.err
    assert exported(tmp_path) == first


@pytest.mark.parametrize("source", ["old/run", "old.json"])
def test_warm_start_from_a_folder_or_an_export_with_a_changed_range(tmp_path, source):
    results(tmp_path / "old", individuals=6, parameters=numbers(1, 6))
    (tmp_path / "old.json").write_text(evosearch("export", "--dir", tmp_path / "old/run").out)
    found = results(
        tmp_path, individuals=9, parameters=numbers(4, 8), warmStart={"file": str(tmp_path / source)}
    )
    assert [i["score"] for i in found if i["generation"] == 0] == [6, 5, 4, None, None, None]
    best, *new, second, third = [i["score"] for i in found if i["attempts"]]
    assert (best, sorted(new), second, third) == (6, [7, 8], 5, 4)
