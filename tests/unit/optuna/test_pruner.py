import math

import numpy as np
import optuna
import pytest

import evosearch
from evosearch.optuna import Pruner

GOOD, FAIR, POOR = ([level - 1 / step for step in range(1, 11)] for level in (9, 6, 3))


def new_study(direction="maximize", pruner=None):
    return optuna.create_study(direction=direction, pruner=pruner or Pruner())


def reports_until_pruned(study, scores, violation=None):
    """None if the trial ran to its end."""
    trial = study.ask()
    for step, score in enumerate(scores):
        trial.report(score, step)
        if trial.should_prune():
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return step + 1
    if violation is not None:
        trial.set_constraint("size", violation)
    study.tell(trial, scores[-1])
    return None


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_it_stops_the_same_trainings_at_the_same_steps_as_a_search_does(direction, sign):
    rng = np.random.default_rng(0)
    curves = [
        sign * rng.random() * (1 - rng.random() ** np.arange(1, rng.integers(12, 16))) for _ in range(25)
    ]
    spec = {
        "objective": {"metric": "score", "direction": direction.title()},
        "algorithm": {"name": "Random"},
        "parameters": [{"name": "x", "type": "Real", "min": 0, "max": 1}],
        "earlyStopping": {},
        "budget": {"maxIndividuals": len(curves)},
    }
    entries = evosearch.optimize(spec, lambda _, trial: (yield from curves[trial.index]))
    stops = [len(entry["curve"]) if entry["reason"] else None for entry in entries]
    study = new_study(direction)
    assert [reports_until_pruned(study, curve) for curve in curves] == stops
    assert 10 < len(list(filter(None, stops))) < 24


def test_a_trial_is_not_pruned_at_its_last_step():
    study = new_study()
    assert [reports_until_pruned(study, scores) for scores in ([9], [1], [1, 1, 1])] == [None, None, 2]


def test_a_trial_whose_score_stays_nan_is_pruned():
    study = new_study()
    reports_until_pruned(study, GOOD)
    assert reports_until_pruned(study, GOOD[:2] + [math.nan] * 8) == 5
    assert reports_until_pruned(study, [GOOD[0], math.nan, *GOOD[2:]]) is None


def test_a_trial_outside_its_constraints_sets_no_bar():
    study = new_study()
    assert reports_until_pruned(study, GOOD, violation=1) is None
    assert reports_until_pruned(study, FAIR, violation=0) is None
    assert reports_until_pruned(study, POOR)


def test_one_pruner_keeps_its_studies_apart_and_passes_over_trials_without_reports():
    pruner = Pruner()
    first, second = new_study(pruner=pruner), new_study(pruner=pruner)
    assert not first.ask().should_prune()
    for _ in range(3):
        first.enqueue_trial({})
    reports_until_pruned(first, GOOD)
    assert reports_until_pruned(second, POOR) is None and reports_until_pruned(first, POOR)
