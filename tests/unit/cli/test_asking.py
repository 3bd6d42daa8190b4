"""The question of a search, in a terminal and in Python."""

import os
import pty
import re
import shlex
import sys

import pytest

import evosearch as package
from tests.unit.cli.commands import evosearch, exported, numbers, run, shell, spec_file


def counted(tmp_path, script, **fields):
    return shell(f"echo >> {tmp_path}/trained; {script}", "$(x)", **fields)


def document(**fields):
    return {"objective": {"metric": "score"}, "parameters": numbers(0, 100)} | fields


def trainings(tmp_path):
    return len((tmp_path / "trained").read_text())


def commands_in(text):
    return [shlex.split(line)[1:] for line in re.findall(r"evosearch run --dir .*", text)]


@pytest.mark.parametrize(
    ("script", "fields", "choice"),
    [
        ("echo teacher score=1; printf 'student score=%s' $1", {}, 1),
        ("echo val_acc=$1", {}, 0),
        ("echo fold 1 score=$(($1 - 1)); echo fold 2 score=$(($1 + 1))", {}, 0),
        ("printf 'epoch,val_acc\\n1,%s\\n' $1 > $EVOSEARCH_OUTPUT/m.csv", {"metricsFile": "m.csv"}, 0),
    ],
)
def test_a_run_asks_after_its_first_trainings_and_a_printed_command_answers(tmp_path, script, fields, choice):
    search = {"individuals": 5, "parallelism": 2, "trainer": counted(tmp_path, script, **fields)}
    asked = run(tmp_path, **search)
    assert (asked.code, trainings(tmp_path)) == (1, 2)
    assert evosearch("status", "--dir", tmp_path / "run", "-o", "json").json["reason"] == "ScoreUnclear"
    assert commands_in(run(tmp_path, **search).err)[choice] == commands_in(asked.err)[choice]
    assert evosearch(*commands_in(asked.err)[choice]).code == 0
    assert [each["score"] for each in exported(tmp_path)] == [
        e["parameters"]["x"] for e in exported(tmp_path)
    ]
    assert trainings(tmp_path) == 5
    refused = evosearch("run", "--dir", tmp_path / "run", "--set", "objective.metric=loss")
    assert refused.code == 2 and "spec.objective: differs" in refused.err


def test_a_pattern_that_catches_nothing_is_offered_to_be_removed(tmp_path):
    asked = run(tmp_path, objective={"metric": "score", "pattern": r"got (\S+)"})
    assert evosearch(*commands_in(asked.err)[0]).code == 0


def test_report_takes_precedence_over_a_metrics_file(tmp_path):
    script = (
        """printf 'epoch,score\\n1,9\\n' > $EVOSEARCH_OUTPUT/m.csv; echo '{"evosearch": 1, "score": 7}'"""
    )
    assert run(tmp_path, individuals=1, trainer=shell(script, metricsFile="m.csv")).code == 0
    assert exported(tmp_path)[0]["score"] == 7


def test_a_mended_script_is_trained_again(tmp_path):
    script = tmp_path / "train.sh"
    script.write_text("echo done")
    search = {"parallelism": 1, "trainer": {"command": ["sh", str(script)], "gpus": 0}}
    assert run(tmp_path, **search).code == 1
    script.write_text("echo score=1")
    assert run(tmp_path, **search).code == 0 and {each["score"] for each in exported(tmp_path)} == {1}


def test_in_a_terminal_a_typed_number_answers(tmp_path):
    file = spec_file(tmp_path, individuals=2, trainer=counted(tmp_path, "echo a score=1; echo b score=$1"))
    words = [sys.executable, "-m", "evosearch", "run", str(file), "--dir", str(tmp_path / "run")]
    process, terminal = pty.fork()
    if not process:
        os.execv(sys.executable, words)
    shown = b""
    for awaited, typed in ((b"Type its number", b"2\n"), (b"Succeeded", b"")):
        while awaited not in shown:
            shown += os.read(terminal, 4096)
        os.write(terminal, typed)
    assert os.waitpid(process, 0)[1] == 0 and trainings(tmp_path) == 2
    os.close(terminal)
    assert [each["score"] for each in exported(tmp_path)] == [
        e["parameters"]["x"] for e in exported(tmp_path)
    ]


def test_validate_lists_the_same_candidates(tmp_path):
    log = tmp_path / "train.log"
    log.write_text("teacher score=0.9\nstudent score=0.5\n")
    asked = evosearch("validate", spec_file(tmp_path), "--log", log)
    assert asked.code != 0 and "0.5, from: student score=0.5" in asked.err
    option = shlex.split(re.findall("--set .*", asked.err)[1])
    assert "score = 0.5" in evosearch("validate", spec_file(tmp_path), "--log", log, *option).out


def test_a_study_raises_the_question_and_goes_on_under_the_answer(tmp_path):
    calls = []

    def train(parameters):
        calls.append(parameters)
        return {"val_acc": parameters["x"]}

    with pytest.raises(ValueError, match=r"`objective\.metric: val_acc` reads"):
        package.optimize(document(budget={"maxIndividuals": 3}), train, tmp_path)
    assert len(calls) == 1
    answered = document(budget={"maxIndividuals": 3}, objective={"metric": "val_acc"})
    assert [each["score"] for each in package.optimize(answered, train, tmp_path)] == [
        c["x"] for c in calls[1:]
    ]


def test_a_study_gives_the_same_trial_to_a_mended_function():
    study = package.Study(document(budget={"maxIndividuals": 2}))
    with pytest.raises(ValueError, match="returned None"):
        study.optimize(lambda parameters: None)
    study.optimize(lambda parameters: 1)
    assert [each["score"] for each in study.individuals] == [1, 1]
