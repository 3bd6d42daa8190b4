"""What `evosearch run` and `Study` share: merged edits, waiting, the last report, and a folder that fails."""

import contextlib
import errno
import fcntl
import json
import resource
import signal
import subprocess
import sys
import threading
from datetime import timedelta
from pathlib import Path
from unittest import mock

import pytest

from evosearch import Study, UserError, load, optimize
from evosearch.api.reasons import Reason
from evosearch.history.budget import Obstacle
from evosearch.local.folder import RunFolder
from evosearch.search import Search
from evosearch.search.planner import Plan
from tests.harness.cluster import wait_until
from tests.unit.cli.commands import choice, evosearch, exported, numbers, run, shell, spec_file, start

needs_dev_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study_spec(individuals=4, **fields):
    space = {"objective": {"metric": "score"}, "parameters": numbers(0, 10**6), "seed": 1}
    return space | {"algorithm": {"name": "Random"}, "budget": {"maxIndividuals": individuals}} | fields


def by_command(folder, individuals=4, **fields):
    outcome = run(folder, individuals=individuals, **{"parameters": numbers(0, 10**6)} | fields)
    assert outcome.code == 0, outcome.err


def by_study(folder, individuals=4, **fields):
    optimize(study_spec(individuals, **fields), lambda parameters: parameters["x"], folder / "run")


def forget_what_was_applied(folder):
    """Release 0.2.0 did not store it."""
    stored = json.loads((folder / "run/search.json").read_text())
    del stored["lastApplied"]
    (folder / "run/search.json").write_text(json.dumps(stored))


either_runner = pytest.mark.parametrize("search", [by_command, by_study])


@either_runner
def test_an_edit_stays_until_the_spec_changes_the_same_field(tmp_path, search):
    def budget():
        return RunFolder(tmp_path / "run").search().spec["budget"]

    search(tmp_path, 2)
    load(tmp_path / "run").edit(budget={"maxIndividuals": 4, "maxFailures": 9})
    for _ in range(2):
        search(tmp_path, 2)
        assert len(exported(tmp_path)) == 4
    search(tmp_path, budget={"maxIndividuals": 2, "maxDuration": "1h"})
    assert budget() == {"maxIndividuals": 4, "maxFailures": 9, "maxDuration": "1h"}
    search(tmp_path, 3)
    assert budget() == {"maxIndividuals": 3, "maxFailures": 9}


@either_runner
def test_a_widened_range_stays_when_the_spec_changes_other_parameters(tmp_path, search):
    names = ["x", "y", "retyped", "gone"]
    search(tmp_path, 1, parameters=[each for name in names for each in numbers(1, 9, name)])
    settings = [f"--set=parameters[{name}].max=99" for name in names]
    assert evosearch("edit", "--dir", "run", *settings, "--set=parameters[retyped].scale=Log").code == 0
    others = numbers(1, 20, "y") + choice(1, 2, name="retyped") + numbers(0, 9, "new")
    search(tmp_path, 1, parameters=numbers(2, 9) + others)
    assert RunFolder(tmp_path / "run").search().spec["parameters"] == numbers(2, 99) + others


@either_runner
@pytest.mark.parametrize(("edited", "given"), [(4, 2), (2, 4), (3, 4)])
def test_a_folder_that_remembers_no_spec_keeps_the_higher_limit(tmp_path, search, edited, given):
    search(tmp_path, 2)
    load(tmp_path / "run").edit(budget={"maxIndividuals": edited})
    forget_what_was_applied(tmp_path)
    search(tmp_path, given)
    assert len(exported(tmp_path)) == 4


def test_a_setting_without_a_file_is_an_edit_of_the_folder_and_is_named(tmp_path):
    run(tmp_path, individuals=1)
    evosearch("run", "--dir", "run", "--set", "budget.maxIndividuals=2")
    assert "edited in the folder: budget.maxIndividuals=2." in run(tmp_path, individuals=1).err
    assert "edited in the folder" not in run(tmp_path, individuals=3).err


@either_runner
@pytest.mark.parametrize("is_old", [False, True])
def test_a_suspended_search_waits_for_resume(tmp_path, search, is_old):
    search(tmp_path, 1)
    handle = load(tmp_path / "run")
    handle.edit(suspend=True, budget={"maxIndividuals": 2})
    if is_old:
        forget_what_was_applied(tmp_path)
    trained_meanwhile = []

    def resume():
        wait_until(lambda: handle.state.reason == "Suspended", interval=0.02)
        trained_meanwhile.append(len(handle.individuals) - 1)
        handle.edit(suspend=False)

    threading.Thread(target=resume, daemon=True).start()
    search(tmp_path, 1)
    assert trained_meanwhile == [0] and len(handle.individuals) == 2


@contextlib.contextmanager
def held_back(folder):
    """Plans hold, and ask to be made again, until the stored status has named the obstacle."""
    plan, seen = Search.plan, []

    def holding(search, now, *arguments):
        if seen or not search.history.finished:
            return plan(search, now, *arguments)
        if load(folder / "run").state.message == "The server is down.":
            seen.append(now)
        obstacle = Obstacle(Reason.QUEUED, "The server is down.")
        return Plan(obstacle=obstacle, wake_at=now + timedelta(seconds=0.1))

    with mock.patch.object(Search, "plan", holding):
        yield
    assert seen


def test_a_run_waits_while_a_plan_holds_and_says_so_once(tmp_path):
    with held_back(tmp_path):
        outcome = run(tmp_path, individuals=2, parallelism=1)
    assert outcome.code == 0 and outcome.err.count("The server is down.") == 1


@pytest.mark.parametrize("way", ["ask", "loop", "optimize", "workers"])
def test_a_study_waits_while_a_plan_holds_and_says_so_once(tmp_path, caplog, way):
    study = Study(study_spec(3), tmp_path / "run")
    with held_back(tmp_path):
        if way in ("ask", "loop"):
            for trial in iter(study.ask, None) if way == "ask" else study:
                study.tell(trial, 1)
        else:
            study.optimize(lambda _: 1, workers=2 if way == "workers" else None)
    assert study.finished and len(study.individuals) == 3
    assert caplog.text.count("The server is down.") == 1


def test_ctrl_c_ends_the_wait_of_a_study(tmp_path):
    study, handle = Study(study_spec(), tmp_path / "run"), load(tmp_path / "run")
    handle.edit(suspend=True)

    def interrupt():
        wait_until(lambda: handle.state.reason == "Suspended", interval=0.02)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt), study:
        study.ask()
    assert not RunFolder(tmp_path / "run").is_running()


def last_report_on_resuming(folder):
    """The scores fall, so none but the first is stored at once as a new best."""
    [individual] = RunFolder(folder / "run").individuals()
    assert individual.status.phase == "Pending"
    return individual.status.progress.metrics["score"], list(individual.status.curve.scores)


@pytest.mark.parametrize("name", ["INT", "TERM", "KILL"])
@pytest.mark.parametrize("route", ["log", "metricsFile"])
def test_the_last_report_before_a_signal_is_kept(tmp_path, name, route):
    to, fields = ("", {}) if route == "log" else (">>$EVOSEARCH_OUTPUT/m.jsonl", {"metricsFile": "m.jsonl"})
    script = f"""report() {{ echo '{{"epoch": '$1', "score": '$2'}}' {to}; }}
        trap 'report 9 0; exit 0' TERM
        if mkdir once; then report 1 0.9; report 2 0.8; else report 3 0.7; fi
        kill -{name} $PPID; sleep 600 & wait"""
    file = spec_file(tmp_path, individuals=1, trainer=shell(script, **fields))
    for curve in ([0.9, 0.8], [0.9, 0.8, 0.7]):
        start("run", file, "--dir", "run").communicate(timeout=120)
        with mock.patch("evosearch.cli.running.Runner", side_effect=UserError("only opened")):
            evosearch("run", file, "--dir", "run")
        assert last_report_on_resuming(tmp_path) == (curve[-1], curve)


@pytest.mark.parametrize("ending", ["study.close()", "os.kill(os.getpid(), 9)"])
def test_the_last_report_of_a_trial_is_kept(tmp_path, ending):
    program = f"""import os, evosearch
study = evosearch.Study({study_spec(1)}, "run")
trial = study.ask()
for score in (0.9, 0.8, 0.7):
    trial.report(score)
{ending}"""
    subprocess.run([sys.executable, "-c", program], check=False)
    with Study(study_spec(1), "run") as study:
        assert last_report_on_resuming(tmp_path) == (0.7, [0.9, 0.8, 0.7])
        study.tell(study.ask(), 1)
    assert not list(tmp_path.glob("run/running/*"))


@needs_dev_full
@pytest.mark.parametrize("file", ["files/t-0001/config.txt", "search.json.partial", "origin.json.partial"])
def test_a_full_disk_is_named_and_fails_nobody(tmp_path, file):
    trainer = shell("echo score=$1", "$(x)", files={"config.txt": "x"})
    run(tmp_path, individuals=1, trainer=trainer)
    full = tmp_path / "run" / file
    full.parent.mkdir(exist_ok=True)
    full.symlink_to("/dev/full")
    outcome = run(tmp_path, individuals=3, trainer=trainer)
    assert outcome.code == 2
    assert f"{file.removesuffix('.partial')}: No space left on device. Make room" in outcome.err
    full.unlink(missing_ok=True)
    assert run(tmp_path, individuals=3, trainer=trainer).code == 0
    assert {individual["phase"] for individual in exported(tmp_path)} == {"Succeeded"}


def test_a_trainer_that_crashes_on_a_full_disk_is_trained_again(tmp_path):
    script, save = "if mkdir full; then exit 1; fi; echo score=1", RunFolder.save

    def save_unless_full(folder, stored):
        if Path("full").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        save(folder, stored)

    with mock.patch.object(RunFolder, "save", save_unless_full):
        assert run(tmp_path, individuals=1, trainer=shell(script)).code == 2
    assert run(tmp_path, individuals=1, trainer=shell(script)).code == 0
    assert [(i["phase"], i["attempts"]) for i in exported(tmp_path)] == [("Succeeded", 2)]


def test_a_study_goes_on_after_a_write_that_was_cut_short(tmp_path):
    study = Study(study_spec(3), "run")
    study.tell(study.ask(), 1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    room = RunFolder(tmp_path / "run").journal.stat().st_size + 20
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match=r"individuals\.jsonl"):
            study.ask()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    study.optimize(lambda _: 1)
    assert [individual["score"] for individual in exported(tmp_path)] == [1, 1, 1]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_flock_is_named_and_can_be_read(tmp_path, monkeypatch, code):
    run(tmp_path)
    monkeypatch.setattr(fcntl, "flock", mock.Mock(side_effect=OSError(code, "Refused")))
    outcome = run(tmp_path)
    assert outcome.code == 2 and f"{tmp_path / 'run'}: cannot be a run folder" in outcome.err
    with pytest.raises(UserError, match=r"other: cannot be a run folder.*flock: Refused"):
        Study(study_spec(), "other")
    assert len(exported(tmp_path)) == 4
