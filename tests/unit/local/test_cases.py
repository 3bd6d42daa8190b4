"""Scores and spaces that break other tuners, with real trainers on the local runner."""

import json
import math

import pytest

from tests.unit.cli.commands import choice, exported, numbers, results, run, shell

ALGORITHMS = [
    {"name": "GP-UCB"},
    {"name": "Random"},
    *({"name": n, "populationSize": 4} for n in ("GA", "CMA-ES")),
]
BARS = (
    "\x1b[32m 45%|##  | 45/100\r\x1b[0m{'eval_loss': 0.3, 'epoch': 1.0}\n\r100%|####| 100/100 [00:01<00:00]"
)
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda algorithm: algorithm["name"])


def printing(folder, text, metric="score", **objective):
    trainer = shell('printf %s "$1"', text)
    return results(folder, individuals=1, trainer=trainer, objective={"metric": metric} | objective)[0]


@pytest.mark.parametrize(
    ("text", "score"),
    [("score=-7.5e-05", -7.5e-05), ("score=888.33", 888.33), ("score: .98", 0.98), ('{"score": 1}', 1)],
)
def test_a_score_is_the_exact_number(tmp_path, text, score):
    assert printing(tmp_path, text)["score"] == score


def test_a_dict_is_found_between_progress_bars(tmp_path):
    assert printing(tmp_path, BARS, "eval_loss")["score"] == 0.3


def test_a_missing_metric_is_named_with_those_seen(tmp_path):
    failure = printing(tmp_path, BARS, "loss")
    assert (failure["phase"], failure["reason"], failure["score"]) == ("Pending", "ScoreUnclear", None)
    assert "without reporting loss; it reported eval_loss, epoch" in failure["message"]


def test_best_and_a_pattern_are_honoured(tmp_path):
    log = "got 3 right\ngot 7 right\ngot 5 right\n"
    assert printing(tmp_path, log, aggregate="Best", pattern=r"got (\d+)")["score"] == 7


def test_a_score_is_found_before_a_flood_of_output(tmp_path):
    trainer = shell("echo score=4; yes nothing to see | head -c 12000000")
    assert results(tmp_path, individuals=1, trainer=trainer)[0]["score"] == 4


def test_a_later_nan_fails_the_individual_and_not_the_search(tmp_path):
    trainer = shell("echo score=0.5; echo score=$1", "$(x)")
    by_value = {
        i["parameters"]["x"]: i for i in results(tmp_path, trainer=trainer, parameters=choice("nan", 2))
    }
    assert by_value["nan"]["reason"] == "ScoreNotFinite" and "NaN" in by_value["nan"]["message"]
    assert by_value[2]["score"] == 2


@each_algorithm
@pytest.mark.parametrize(
    "script", ["echo score=1", "echo score=${1}e294", "[ $EVOSEARCH_INDIVIDUAL != t-0000 ] && echo score=-$1"]
)
def test_each_algorithm_goes_on_through_awkward_scores(tmp_path, algorithm, script):
    outcome = run(tmp_path, individuals=10, algorithm=algorithm, trainer=shell(script, "$(x)"))
    scored = [individual for individual in exported(tmp_path) if individual["score"] is not None]
    assert outcome.code == 0 and len(scored) >= 9
    assert f"Best: {max(scored, key=lambda individual: individual['score'])['name']}" in outcome.out


@each_algorithm
def test_a_small_space_is_trained_once_and_exhausted(tmp_path, algorithm):
    space = choice(1, 2, 3, 4, 5) + choice(*"abcd", name="y") + choice("on", "off", "", name="z")
    trainer = shell(f'echo "$EVOSEARCH_PARAMETERS" >> {tmp_path}/trained; echo score=$1', "$(x)")
    outcome = run(
        tmp_path, individuals=100, algorithm=algorithm, parameters=space, trainer=trainer, parallelism=3
    )
    trained = (tmp_path / "trained").read_text().splitlines()
    assert len(trained) == len(set(trained)) == 60
    assert outcome.code == 0 and "SpaceExhausted" in outcome.out


def test_gp_ucb_spreads_eight_in_parallel(tmp_path):
    space = numbers(0, 1000) + numbers(0, 1000, "y")
    found = results(tmp_path, individuals=8, parallelism=8, algorithm={"name": "GP-UCB"}, parameters=space)
    points = [tuple(individual["parameters"].values()) for individual in found]
    assert min(math.dist(a, b) for place, a in enumerate(points) for b in points[:place]) > 50


def test_log_negative_and_constant_ranges(tmp_path):
    space = [
        {"name": "x", "type": "Real", "min": 1e-6, "max": 1, "scale": "Log"},
        {"name": "signed", "type": "Real", "min": -1, "max": 1},
        {"name": "fixed", "type": "Real", "min": 2, "max": 2},
    ]
    trainer = shell("echo score=$1 signed=$2 fixed=$3", "$(x)", "$(signed)", "$(fixed)")
    seen = [i["metrics"] for i in results(tmp_path, individuals=40, parameters=space, trainer=trainer)]
    assert {math.floor(math.log10(metrics["score"])) for metrics in seen} == set(range(-6, 0))
    assert {metrics["signed"] > 0 for metrics in seen} == {True, False}
    assert {metrics["fixed"] for metrics in seen} == {2}


@pytest.mark.parametrize(
    ("space", "field"),
    [
        ([{"name": "x", "type": "Real", "min": 0, "max": 1, "scale": "Log"}], "spec.parameters[0].min"),
        (numbers(2, 1), "spec.parameters[0].min"),
        (numbers(1, 2) + numbers(1, 2), "spec.parameters[1].name"),
    ],
)
def test_a_bad_space_is_refused_and_nothing_runs(tmp_path, space, field):
    outcome = run(tmp_path, parameters=space)
    assert outcome.code == 2 and outcome.err.startswith(f"error: {field}: ") and outcome.err.count("\n") == 1
    assert not (tmp_path / "run").exists()


def test_cma_es_favours_the_better_category(tmp_path):
    found = results(
        tmp_path,
        algorithm={"name": "CMA-ES", "populationSize": 10},
        budget={"maxGenerations": 6},
        parameters=choice(*"abcde") + numbers(0, 10**6, "y"),
        trainer=shell("[ $1 = d ] && echo score=1.$2 || echo score=0.$2", "$(x)", "$(y)"),
    )
    first, last = ([i["parameters"]["x"] for i in part].count("d") for part in (found[:20], found[-20:]))
    assert last > max(first, 10)


def test_any_value_reaches_the_trainer_unchanged(tmp_path):
    values = ["a b", 'it\'s "q"', "$(HOME)", "$$", "; exit 1", "$(x)", "ü\n"]
    script = """cd "$EVOSEARCH_OUTPUT"; printf %s "$1" >arg; printf %s "$V" >env
        printf %s "$EVOSEARCH_PARAMETERS" >all; echo score=1"""
    trainer = shell(script, "$(x)", env=[{"name": "V", "value": "$(x)"}])
    found = results(tmp_path, individuals=len(values), parameters=choice(*values), trainer=trainer)
    assert sorted(individual["parameters"]["x"] for individual in found) == sorted(values)
    for individual in found:
        folder, value = tmp_path / "run" / individual["outputPath"], individual["parameters"]["x"]
        assert (folder / "arg").read_text() == (folder / "env").read_text() == value
        assert json.loads((folder / "all").read_text()) == {"x": value}


def test_other_references_mean_what_they_mean_in_a_pod(tmp_path):
    env = [{"name": "A", "value": "one"}, {"name": "B", "value": "$(A)-two"}]
    trainer = shell(f'echo "$@" >{tmp_path}/args; echo score=1', "$(B)", "$(UNSET)", "$$(A)", env=env)
    run(tmp_path, individuals=1, trainer=trainer)
    assert (tmp_path / "args").read_text() == "one-two $(UNSET) $(A)\n"
