"""An attempt's life is decided in the core, so all three runners keep the same records of it."""

import math

import pytest

from evosearch.history import winner
from evosearch.schedulers.finals import final_seeds
from tests.builders import spec
from tests.unit.scenarios.runners import CRASH, EXIT, LOST, RESTART, RUNNERS, WIPED, Budget, Wait, epochs

BEST = {"metric": "score", "aggregate": "Best"}
HALVING = {"minSteps": 1, "reductionFactor": 3}
on_every_runner = pytest.mark.parametrize("runner", RUNNERS)


def played(runner, fields, scripts, path):
    search = runner(fields, path)
    search.train(lambda individual: scripts[individual.index])
    return search.individuals


def record(outcome, score, curve, **metrics):
    return {"outcome": outcome, "score": score, "curve": list(enumerate(curve, 1)), "metrics": metrics}


def records(runner, path, scripts, **fields):
    individuals = played(
        runner, {"seed": 1, "budget": {"maxIndividuals": len(scripts)}} | fields, scripts, path
    )
    assert not any(individual.status.progress or individual.status.warnings for individual in individuals)
    return [
        {
            "outcome": status.reason or status.phase,
            "score": status.score,
            "curve": list(status.curve.points()) if status.curve else [],
            "metrics": {
                name: value for name, value in status.metrics.items() if name not in ("epoch", "score")
            },
        }
        for status in (individual.status for individual in individuals)
    ]


SCENARIOS = {
    "a time-out keeps the curve and gives no score": (
        {"trainer": {"command": ["train"], "timeout": "1m"}},
        [[*epochs(0.5), Wait(61)], [*epochs(0.1), Wait(50), EXIT]],
        [record("TimedOut", None, [0.5]), record("Succeeded", 0.1, [0.1])],
    ),
    "a crash keeps the curve and gives no score": (
        {},
        [[*epochs(0.5, 0.6), CRASH]],
        [record("TrainerFailed", None, [0.5, 0.6])],
    ),
    "one that trails is stopped with its last metrics": (
        {"earlyStopping": HALVING},
        [[*epochs(5, 6, 7), EXIT], epochs(1, size=[8])],
        [record("Succeeded", 7, [5, 6, 7]), record("EarlyStopped", None, [1], size=8)],
    ),
    "with several goals, only one that trails a smaller one is stopped": (
        {
            "earlyStopping": HALVING,
            "secondaryObjectives": [{"metric": "size"}],
            "algorithm": {"name": "GP-UCB"},
        },
        [[*epochs(5, 6, 7, size=[8] * 3), EXIT], [*epochs(1, 2, 3, size=[4] * 3), EXIT], epochs(1, size=[9])],
        [
            record("Succeeded", 7, [5, 6, 7], size=8),
            record("Succeeded", 3, [1, 2, 3], size=4),
            record("EarlyStopped", None, [1], size=9),
        ],
    ),
    "one that trails only at its last step is fully trained": (
        {"earlyStopping": HALVING},
        [[*epochs(5, 6, 7), EXIT], [*epochs(6, 6, 6), Wait(1), EXIT]],
        [record("Succeeded", 7, [5, 6, 7]), record("Succeeded", 6, [6, 6, 6])],
    ),
    "one that trails where others ended is stopped when it goes on": (
        {"earlyStopping": HALVING},
        [[*epochs(5), EXIT], epochs(1, 2)],
        [record("Succeeded", 5, [5]), record("EarlyStopped", None, [1, 2])],
    ),
    "one that trails where others ended is stopped if it does not end": (
        {"earlyStopping": HALVING},
        [[*epochs(5), EXIT], [*epochs(1), Wait(6)]],
        [record("Succeeded", 5, [5]), record("EarlyStopped", None, [1])],
    ),
    "steps are the trainer's epochs": (
        {"earlyStopping": HALVING | {"minSteps": 2}},
        [[*epochs(5, 6, 7), EXIT], epochs(1, first=2)],
        [record("Succeeded", 7, [5, 6, 7]), record("EarlyStopped", None, []) | {"curve": [(2, 1)]}],
    ),
    "a trainer that resumes continues its curve and keeps its best evaluation": (
        {"objective": BEST},
        [[*epochs(0.6, 0.9, 0.8, size=[1, 2, 3]), LOST, *epochs(0.7, 0.65, first=4, size=[4, 5]), EXIT]],
        [record("Succeeded", 0.9, [0.6, 0.9, 0.8, 0.7, 0.65], size=2)],
    ),
    "a trainer that starts from nothing replaces its curve": (
        {"objective": BEST},
        [[*epochs(0.8, 0.9), WIPED, *epochs(0.3, 0.4, 0.2), EXIT]],
        [record("Succeeded", 0.4, [0.3, 0.4, 0.2])],
    ),
    "NaN last is a failure": (
        {},
        [[*epochs(0.5, math.nan), EXIT]],
        [record("ScoreNotFinite", None, [0.5])],
    ),
    "NaN last leaves the best": (
        {"objective": BEST},
        [[*epochs(0.5, math.nan, size=[1, 2]), EXIT]],
        [record("Succeeded", 0.5, [0.5], size=1)],
    ),
    "repeats are averaged, and each has its own curve and best": (
        {"repeats": 2, "objective": BEST},
        [[*epochs(9, 5, 1), EXIT, *epochs(2, 3), EXIT]],
        [record("Succeeded", 6, [2, 3])],
    ),
    "the end of the time stops a trainer with its last metrics": (
        {"budget": {"maxDuration": "1m"}},
        [[*epochs(1), EXIT], [*epochs(2, 3, size=[7, 8]), Wait(61)]],
        [record("Succeeded", 1, [1]), record("SearchEnded", None, [2, 3], size=8)],
    ),
    "a budget cut lets the running trainer finish": (
        {},
        [[*epochs(1), EXIT], [*epochs(2), Budget(1), EXIT], []],
        [record("Succeeded", 1, [1]), record("Succeeded", 2, [2])],
    ),
    "a final is trained once and in full, however it trails": (
        {"budget": {"maxIndividuals": 1}, "earlyStopping": HALVING, "finals": {"repeats": 1}},
        [[*epochs(5, 6, 7), EXIT], [*epochs(1, 2, 3, 4), EXIT]],
        [record("Succeeded", 7, [5, 6, 7]), record("Succeeded", 4, [1, 2, 3, 4])],
    ),
    "the finals follow the end of the time": (
        {"budget": {"maxDuration": "1m"}, "finals": {"repeats": 2}},
        [[*epochs(1), EXIT], [*epochs(2), Wait(61)], [*epochs(3), Wait(99), EXIT], [*epochs(4), EXIT]],
        [
            record("Succeeded", 1, [1]),
            record("SearchEnded", None, [2]),
            record("Succeeded", 3, [3]),
            record("Succeeded", 4, [4]),
        ],
    ),
    "the finals use none of the time that a raised budget has left": (
        {"budget": {"maxIndividuals": 1, "maxDuration": "1m"}, "finals": {"best": 1, "repeats": 1}},
        [[*epochs(5), EXIT], [*epochs(6), Wait(99), Budget(2), EXIT], [*epochs(1), Wait(50), EXIT]],
        [record("Succeeded", 5, [5]), record("Succeeded", 6, [6]), record("Succeeded", 1, [1])],
    ),
}


@on_every_runner
@pytest.mark.parametrize("name", SCENARIOS)
def test_the_records_of_a_scenario(name, runner, tmp_path):
    fields, scripts, expected = SCENARIOS[name]
    assert records(runner, tmp_path, scripts, **fields) == expected


RESTARTED = [[*epochs(5, 9, 7, size=[1, 2, 3]), EXIT], [*epochs(6, 6, 6), EXIT], epochs(1, size=[4])]


@on_every_runner
@pytest.mark.parametrize(
    ("index", "place"),
    [(index, place) for index, script in enumerate(RESTARTED) for place in range(len(script))],
)
def test_a_restart_at_any_point_changes_no_record(runner, index, place, tmp_path):
    scripts = [list(script) for script in RESTARTED]
    scripts[index].insert(place, RESTART)
    assert records(runner, tmp_path, scripts, objective=BEST, earlyStopping=HALVING) == [
        record("Succeeded", 9, [5, 9, 7], size=2),
        record("Succeeded", 6, [6, 6, 6]),
        record("EarlyStopped", None, [1], size=4),
    ]


FINALS = [[*epochs(score), EXIT] for score in (9, 8, 1, 3, 5, 7)]


@on_every_runner
@pytest.mark.parametrize(("index", "place"), [(2, 0), (3, 1), (4, 0)])
def test_a_restart_in_the_finals_trains_each_seed_once(runner, index, place, tmp_path):
    scripts = [list(script) for script in FINALS]
    scripts[index].insert(place, RESTART)
    fields = {"seed": 1, "budget": {"maxIndividuals": 2}, "finals": {"best": 2, "repeats": 2}}
    first, second, *finals = individuals = played(runner, fields, scripts, tmp_path)
    assert [final.spec.final_of for final in finals] == [first.name, first.name, second.name, second.name]
    assert [final.spec.seed for final in finals] == final_seeds(1, 2) * 2
    best = winner(spec(**fields), individuals)
    assert (best.name, best.status.score) == (finals[3].name, 6)


GENERATIONS = [[*epochs(score), EXIT] for score in (1, 2, 3, 4, 5)]


@on_every_runner
@pytest.mark.parametrize(("index", "place"), [(2, 0), (3, 1)])
def test_a_restart_under_pbt_changes_no_parent(runner, index, place, tmp_path):
    scripts = [list(script) for script in GENERATIONS]
    scripts[index].insert(place, RESTART)
    fields = {
        "seed": 1,
        "algorithm": {"name": "PBT", "populationSize": 2, "pbt": {"perturb": ["x"]}},
        "budget": {"maxIndividuals": 5},
        "trainer": {"command": ["train"], "output": {"claimName": "results"}},
    }
    individuals = played(runner, fields, scripts, tmp_path)
    names, points = zip(*((each.name, each.spec.parameters) for each in individuals), strict=True)
    assert [each.spec.inherits_from for each in individuals] == [None, None, names[1], names[1], names[3]]
    assert points[1] == points[2] != points[3] == points[4]
