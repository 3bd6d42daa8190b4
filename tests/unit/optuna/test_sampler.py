"""Objectives as Optuna's users write them."""

import math
import pickle
import subprocess
import sys

import numpy as np
import optuna
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from evosearch.optuna import Pruner, Sampler
from evosearch.optuna.parameters import StudySpace

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def run(objective, trials, study=None, catch=(), **options):
    study = study or optuna.create_study(sampler=Sampler(1), **options)
    study.optimize(objective, trials, catch=catch)
    return study


def points(study):
    return [tuple(sorted(trial.params.items())) for trial in study.trials]


def values_of(study, name):
    return np.array([trial.params[name] for trial in study.trials])


def bowl(trial):
    return (trial.suggest_float("x", -10, 10) - 2) ** 2 + (trial.suggest_float("y", -10, 10) + 3) ** 2


def network(trial):
    layers = trial.suggest_int("layers", 1, 3)
    loss = sum(abs(trial.suggest_int(f"units {layer}", 1, 3) - 2) for layer in range(layers)) - layers
    if trial.suggest_categorical("optimizer", ["sgd", "adam"]) == "sgd":
        return loss - trial.suggest_categorical("nesterov", [False, True])
    return loss


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_it_finds_the_bottom_of_a_bowl(direction, sign):
    assert abs(run(lambda trial: sign * bowl(trial), 25, direction=direction).best_value) < 0.1


def test_it_learns_the_conditions_of_a_space_and_repeats_no_point():
    study = run(network, 30)
    conditions = {each.name: each.when for each in StudySpace(study.trials).parameters if each.when}
    assert conditions == {
        "units 1": {"layers": [2, 3]},
        "units 2": {"layers": [3]},
        "nesterov": {"optimizer": ["sgd"]},
    }
    assert study.best_value == -4 and len(set(points(study))) == 30


def test_a_condition_on_a_real_number_does_not_keep_it_from_the_optimum():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return abs(x - 0.8) + (abs(trial.suggest_float("y", 0, 1) - 0.2) if x > 0.5 else 0.3)

    assert run(objective, 30).best_value < 0.1


def test_a_small_space_is_tried_once_and_then_again():
    study = run(lambda trial: trial.suggest_int("a", 0, 2) + trial.suggest_int("b", 0, 2), 12)
    assert len(set(points(study)[:9])) == 9 and len(study.trials) == 12


@pytest.mark.parametrize(("low", "high", "best"), [(-20, 30, 2), (1, 3, 2), (5, 50, 5)])
def test_it_follows_an_edit_of_a_range_and_a_new_parameter(low, high, best):
    def edited(trial):
        x, y = trial.suggest_float("x", low, high), trial.suggest_float("y", -10, 10)
        return (x - 2) ** 2 + (y + 3) ** 2 - 100 + 5 * trial.suggest_int("new", 0, 1)

    study = run(edited, 20, run(lambda trial: bowl(trial) - 95, 10))
    later = min(study.trials[10:], key=lambda trial: trial.value)
    assert all(low <= x <= high for x in values_of(study, "x")[10:])
    assert later.params == pytest.approx({"x": best, "y": -3, "new": 0}, abs=0.9)


def test_a_range_may_depend_on_another_parameter():
    def objective(trial):
        first = trial.suggest_int("first", 10, 1000)
        return abs(first - 600) / 600 + abs(trial.suggest_int("second", 1, first) - 150) / 150

    study = run(objective, 35)
    assert (values_of(study, "second") <= values_of(study, "first")).all() and study.best_value < 0.1


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_any_name_and_any_value_will_do():
    choices = [None, True, 2.5, "2.5", math.nan, (1, 2), len, {"a": 1}]

    def objective(trial):
        assert 0 <= trial.suggest_int("seed / é", 0, 2**63 - 1) < 2**63
        assert type(trial.suggest_int("", 1, 10**6, log=True)) is int
        assert trial.suggest_categorical("twice", [1, 1, 0.5]) in (1, 0.5)
        assert trial.suggest_categorical("many", list(map(str, range(1500))))
        return float(trial.suggest_categorical("anything", choices) is not len)

    assert run(objective, 12).best_params["anything"] is len


def test_several_directions_spread_along_the_front_within_the_constraints():
    def objective(trial):
        x, waste = trial.suggest_float("x", 0, 1), trial.suggest_float("waste", -1, 1)
        trial.set_constraint("large", x - 0.6)
        return x**0.5 - waste**2, x

    study = run(objective, 30, directions=["maximize", "minimize"])
    assert {int(trial.params["x"] * 5) for trial in study.best_trials} >= {0, 1, 2}
    assert np.median([abs(trial.params["waste"]) for trial in study.best_trials]) < 0.1
    assert (values_of(study, "x")[10:] <= 0.6).mean() > 0.7


def test_it_keeps_to_a_constraint_that_cuts_off_the_optimum():
    def objective(trial):
        value = bowl(trial)
        trial.set_constraint("right", 5 - trial.params["x"] if trial.params["x"] > -8 else math.inf)
        return value

    assert 9 <= run(objective, 25).best_value < 11


def test_constraints_may_come_from_a_function():
    study = optuna.create_study(sampler=Sampler(1, constraints_func=lambda trial: [5 - trial.params["x"]]))
    assert 9 <= run(bowl, 25, study).best_value < 11


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_enqueued_trials_come_first_and_teach_it():
    def needle(trial):
        return -math.exp(-bowl(trial))

    study = optuna.create_study(sampler=Sampler(1))
    for given in ({"x": 2.5, "y": -3.5}, {"x": 7}, {"x": 50, "y": 0, "unknown": 1}):
        study.enqueue_trial(given)
    run(needle, 25, study)
    assert list(values_of(study, "x")[:3]) == [2.5, 7, 50] and study.best_value < -0.8


@pytest.mark.parametrize("outcome", [MemoryError(), optuna.TrialPruned(), math.nan, math.inf])
def test_it_avoids_the_region_where_trials_give_no_score(outcome):
    def objective(trial):
        if trial.number == 2:
            raise MemoryError
        if (value := bowl(trial)) and trial.params["x"] > 0:
            return value
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    study = run(objective, 25, catch=MemoryError)
    assert sum(trial.params["x"] <= 0 for trial in study.trials[10:]) <= 5 and study.best_value < 2


@pytest.mark.parametrize("pruner", [Pruner, optuna.pruners.MedianPruner, optuna.pruners.HyperbandPruner])
def test_it_learns_from_pruned_trials(pruner):
    def objective(trial):
        value = bowl(trial)
        for step in range(10):
            trial.report(value + 1 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value + 0.1

    study = run(objective, 25, pruner=pruner(), study_name="bowl")
    assert study.get_trials(states=[TrialState.PRUNED]) and study.best_value < 1


def test_open_trials_get_different_points():
    study = run(network, 8)
    trials = [study.ask() for _ in range(6)]
    for trial in reversed(trials):
        network(trial)
    assert len(set(points(study))) == 14


def test_threads_share_a_study():
    study = optuna.create_study(sampler=Sampler(1))
    study.optimize(bowl, 30, n_jobs=4)
    assert len(set(points(study))) == 30 and study.best_value < 5


def storage_at(path):
    return f"sqlite:///{path}" if path.suffix == ".db" else JournalStorage(JournalFileBackend(str(path)))


@pytest.mark.parametrize("file", ["study.db", "study.log"])
def test_a_seed_gives_the_same_trials_on_each_storage_and_across_a_restart(file, tmp_path):
    for _ in range(2):
        study = run(network, 5, storage=storage_at(tmp_path / file), study_name="s", load_if_exists=True)
    assert points(study) == points(run(network, 10))


def test_a_pickled_study_goes_on_as_the_original_does():
    study = run(bowl, 8, optuna.create_study(sampler=Sampler(), pruner=Pruner()))
    twin = pickle.loads(pickle.dumps(study))
    assert points(run(bowl, 3, twin)) == points(run(bowl, 3, study))
    assert points(run(bowl, 1, optuna.create_study(sampler=Sampler())))[0] != points(study)[0]


WORKER = """
import sys, optuna, evosearch
storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(sys.argv[1]))
study = optuna.load_study(study_name="s", storage=storage, sampler=evosearch.optuna.Sampler(1))
study.optimize(lambda trial: sum(trial.suggest_float(name, -1, 2) ** 2 for name in "xy"), 12)
"""


def test_processes_with_one_seed_share_a_storage(tmp_path):
    study = optuna.create_study(study_name="s", storage=storage_at(tmp_path / "study.log"))
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, tmp_path / "study.log"]) for _ in range(2)]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert len(set(points(study))) >= 23 and study.best_value < 0.1


def random_objective(seed):
    """Its parameters hang on each other in any way, and its trials end in every way."""
    layout = np.random.default_rng(seed).integers(7, size=(6, 2)).tolist()

    def objective(trial):
        luck, last = np.random.default_rng([seed, trial.number]), 1
        for place, (kind, condition) in enumerate(layout):
            name, era = f"p{place}", trial.number // 8
            if [last > 1, last == 1, luck.random() < 0.5, era == 1, *[False] * 3][condition]:
                continue
            low, high = [(1, 3), (1, 1), (1, 1 + int(last)), (1 + 3 * era, 3 + 3 * era), *[(1, 3)] * 3][kind]
            if kind == 4:
                last = trial.suggest_categorical(name, [3, 1, 2])
            elif kind == 5:
                last = 1 + ["a", None, 0.5].index(trial.suggest_categorical(name, ["a", None, 0.5]))
            elif place % 2:
                last = trial.suggest_float(name, low, high, step=0.5 if kind == 6 else None)
            else:
                last = trial.suggest_int(name, low, high, log=kind == 6)
            assert low <= last <= high
            if luck.random() < 0.03:
                raise MemoryError
        for step in range(0 if seed % 2 else 4):
            trial.report(luck.choice([last, last, -last, math.nan, math.inf]), 10 * step)
            if trial.should_prune() or luck.random() < 0.05:
                raise optuna.TrialPruned
        if luck.random() < 0.3:
            trial.set_constraint(str(luck.integers(2)), luck.normal())
        return [luck.choice([last, 0, -1e308, math.inf]) for _ in trial.study.directions]

    return objective


@pytest.mark.parametrize("seed", range(6))
def test_any_objective_gets_values_in_its_ranges(seed):
    directions = ["minimize", "maximize", "minimize"][: 3 if seed % 2 else 1]
    study = optuna.create_study(sampler=Sampler(seed), pruner=Pruner(), directions=directions)
    study.optimize(random_objective(seed), 20, n_jobs=1 + seed % 3, catch=MemoryError)
    assert len(study.trials) == 20
