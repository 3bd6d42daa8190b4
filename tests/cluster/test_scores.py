"""How scores come back from real pods, and what becomes of a trainer that gives none."""

import json
import shlex

import pytest

from tests.cluster.searches import choice, condition, pod_template, reporting_python, shell
from tests.harness.programs import CommandFailed

MEMORY = {"resources": {"limits": {"memory": "64Mi"}}}


def outcomes(apply, image, scripts, metric="score", **trainer):
    """Each script's individual, all from one search."""
    search = apply(
        shell(image, 'eval "$1"', "$(script)", **trainer),
        objective={"metric": metric},
        parameters=choice("script", *scripts),
        individuals=100,
        parallelism=len(scripts),
    )
    status = search.finished()
    return status, {result["script"]: result for result in search.results()}


def echo(text):
    return f"printf %b {shlex.quote(text)}"


def test_each_spelling_gives_its_exact_number(apply, image):
    scores = {
        echo("score=-7.5e-05\\n"): -7.5e-05,
        echo("score=888.33"): 888.33,
        echo("score: .98\\n"): 0.98,
        echo('{"score": 1}\\n'): 1,
        echo("50%|#\\r\\033[32m{'score': 0.3, 'size': 1.0}\\033[0m\\r100%|##\\n"): 0.3,
        "echo score=1; echo '{\"score\": 2}' > /dev/termination-log; echo score=3": 2,
        "echo score=4 >&2": 4,
    }
    status, results = outcomes(apply, image, list(scores))
    assert {script: result["score"] for script, result in results.items()} == scores
    assert status["best"]["score"] == 888.33
    assert condition(status, "Succeeded")["reason"] == "SpaceExhausted"


def test_a_trainer_without_a_sound_score_fails_alone(apply, image):
    faults = {
        "echo score=0.5; echo score=nan": ("ScoreNotFinite", "NaN"),
        "echo eval_score=0.3 epoch=1": ("NoScore", "without reporting score; it reported eval_score, epoch"),
        "echo score=9; echo the disk is full; exit 3": ("TrainerFailed", "code 3"),
        "echo score=9; python -c 'bytearray(2**28)'; true": ("OutOfMemory", "out of memory"),
        "head -c 99999 /dev/urandom | tee /dev/termination-log": ("NoScore", "without reporting score"),
    }
    status, results = outcomes(apply, image, [*faults, "echo score=1"], jobTemplate=pod_template(MEMORY))
    for script, (reason, message) in faults.items():
        assert (results[script]["phase"], results[script]["reason"]) == ("Failed", reason)
        assert message in results[script]["message"] and "score" not in results[script]
    assert results["echo score=9; echo the disk is full; exit 3"]["logTail"].endswith("the disk is full")
    assert (status["phase"], status["best"]["score"]) == ("Succeeded", 1)


def test_a_search_asks_which_series_is_meant_and_kubectl_answers(apply, image):
    trainer = shell(image, "echo teacher loss=1; echo student loss=$1", "$(x)")
    search = apply(trainer, objective={"metric": "acc"}, individuals=4, parallelism=2)
    assert "`objective.metric: loss`" in search.waiting_for("ScoreUnclear")
    search.edit(objective={"metric": "loss"})
    question = search.until(lambda status: "series" in status["question"]["candidates"][0]["setting"])[
        "question"
    ]
    assert [each["setting"]["series"] for each in question["candidates"]] == ["teacher loss", "student loss"]
    assert len(search.individuals()) == 2
    search.edit(objective=question["candidates"][1]["setting"])
    status = search.finished()
    assert [(each["score"], each["attempts"]) for each in search.results()] == [
        (r["x"], 1) for r in search.results()
    ]
    assert (status["series"], status["directions"]) == ("student loss", {"loss": "Minimize"})
    with pytest.raises(CommandFailed, match="cannot be edited once an individual has a score"):
        search.edit(objective={"series": "teacher loss"})


def test_a_flood_of_output_costs_no_score(apply, image):
    flood = "yes a line of a log that goes on and on and on and on and on and on and on | head -c 40000000"
    scores = {f"{flood}; echo; echo score=2": 2, f"echo score=3; sleep 3; {flood}; sleep 1": 3}
    _, results = outcomes(apply, image, list(scores))
    assert {script: result.get("score") for script, result in results.items()} == scores


def test_a_trainer_that_hangs_is_ended_with_its_last_lines(apply, image):
    search = apply(shell(image, "echo score=1; echo waiting for a lock; sleep 999", timeout="2s"))
    status = search.finished()
    [result] = search.results()
    assert (result["reason"], result["logTail"]) == ("TimedOut", "score=1\nwaiting for a lock")
    assert (status["phase"], condition(status, "Finished")["reason"]) == ("Failed", "NoResult")


@pytest.mark.parametrize("command", [["false"], ["no-such-program"]])
def test_a_trainer_that_always_crashes_fails_the_search_early(apply, image, command):
    search = apply(shell(image, "") | {"command": command}, budget={"maxIndividuals": 99, "maxFailures": 0})
    status = search.finished()
    assert condition(status, "Succeeded")["reason"] == "TooManyFailures"
    assert ("code 1" if command == ["false"] else command[0]) in condition(status, "Succeeded")["message"]
    assert len(search.individuals()) == 1


def test_values_reach_the_trainer_unchanged(apply, image):
    value = "a \"b\" 'c' $(HOME) $$ ; é"
    script = 'printf "%s\\n" "$#" "$1" "$2" "$VALUE" "$EVOSEARCH_PARAMETERS"; echo score=1'
    trainer = shell(image, script, "$(v)", "$(flag)", "$(HOME)", env=[{"name": "VALUE", "value": "$(v)"}])
    search = apply(trainer, parameters=choice("v", value) + choice("flag", ""))
    search.finished()
    *told, parameters, _ = search.results()[0]["logTail"].split("\n")
    assert told == ["2", value, "/tmp", value]
    assert json.loads(parameters) == {"v": value, "flag": ""}


def test_a_container_that_never_exits_holds_nothing_up(apply, image):
    proxy = {
        "name": "proxy",
        "image": image,
        "command": ["sleep", "999"],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    search = apply(
        shell(image, "echo score=1", gpus=2, jobTemplate=pod_template(containers=[proxy])), individuals=2
    )
    assert search.finished()["counts"]["succeeded"] == 2
    search.namespace.wait_until(lambda: not search.children("pods"))


def test_reports_show_while_training_and_the_last_one_counts(apply, image, shared_operator):
    folder = shared_operator.namespace.claim("reports")
    script = """
import time
report(score=0.25, step=1)
while not os.path.exists(os.environ["EVOSEARCH_OUTPUT"] + "/go"):
    time.sleep(0.1)
report(score=0.5, size=7, step=2)
"""
    search = apply(reporting_python(image, script, output={"claimName": "reports"}))
    search.until(lambda status: status["latest"][0]["score"] == 0.25)
    [running] = search.results()
    assert [json.loads(record) for record in running["report"]["records"]] == [{"score": 0.25, "step": 1}]
    (folder / running["outputPath"] / "go").touch()
    best = search.finished()["best"]
    assert (best["score"], best["metrics"]["size"], best["outputPath"]) == (0.5, 7, running["outputPath"])


@pytest.mark.parametrize("route", ["Logs", "Status"])
def test_early_stopping_ends_those_that_trail(apply, image, route):
    script = """
import sys, time
report(score=int(sys.argv[1]), step=1)
time.sleep(999 if sys.argv[1] == "1" else 0)  # the first sets the bar, however quickly it ends
"""
    search = apply(
        reporting_python(image, script, "$(x)") | {"report": route},
        initial=[{"x": 5}, {"x": 1}],
        earlyStopping={"reductionFactor": 2},
        individuals=2,
    )
    status = search.finished()
    assert [(r["phase"], r.get("reason"), r["rungScores"]) for r in search.results()] == [
        ("Succeeded", None, [5]),
        ("Stopped", "EarlyStopped", [1]),
    ]
    assert [(r["curve"]["scores"], r["metrics"]["score"]) for r in search.results()] == [([5], 5), ([1], 1)]
    assert (status["counts"]["failed"], status["best"]["score"]) == (0, 5)


def test_repeats_are_averaged_over_their_own_seeds(apply, image, shared_operator):
    folder = shared_operator.namespace.claim("repeats")
    script = "echo $EVOSEARCH_SEED > $EVOSEARCH_OUTPUT/seed; echo score=$EVOSEARCH_SEED"
    best = apply(shell(image, script, output={"claimName": "repeats"}), repeats=2).finished()["best"]
    seeds = {int(file.read_text()) for file in (folder / best["outputPath"]).rglob("seed")}
    assert len(seeds) == 2 and best["score"] == sum(seeds) / 2
