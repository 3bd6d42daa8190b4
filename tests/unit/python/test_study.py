import math
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import evosearch
from evosearch import Study
from evosearch.local.driver import Driver
from evosearch.local.trial_runner import TrialRunner
from tests.builders import at
from tests.unit.algorithms.searches import ALGORITHMS, choice, hill, real, spec


@pytest.fixture(params=["in memory", "in a folder"])
def study_of(request, tmp_path):
    folder = tmp_path / "tune" if request.param == "in a folder" else None
    return lambda *args, **fields: Study(spec(*args, **fields), folder)


def phases(study):
    return [entry["phase"] for entry in study.individuals]


def finish(study):
    for trial in study:
        study.tell(trial, hill(trial.parameters))
    return study


@pytest.mark.parametrize("algorithm", ["GA", "CMA-ES", "Random"])
def test_a_loop_makes_the_search_that_optimize_makes(study_of, algorithm):
    study = finish(study_of(algorithm, individuals=14))
    expected = evosearch.optimize(spec(algorithm, individuals=14), hill)
    assert [e["parameters"] for e in study.individuals] == [e["parameters"] for e in expected]
    assert study.best["score"] == max(entry["score"] for entry in expected)
    assert study.finished and study.ask() is None


def test_several_trials_are_open_at_once_and_told_in_any_order(study_of):
    study = study_of("Random", individuals=3)
    trials = [study.ask() for _ in range(3)]
    assert study.ask() is None and not study.finished and study.best is None
    for trial in reversed(trials):
        study.tell(trial, {"score": trial.index, "size": np.int64(5)})
    assert [entry["metrics"] for entry in study.individuals] == [{"score": n, "size": 5} for n in range(3)]
    assert study.finished


def test_parallelism_limits_the_open_trials(study_of):
    study = study_of("Random", parallelism=2)
    first, _ = study.ask(), study.ask()
    assert study.ask() is None
    study.tell(first, 1)
    assert study.ask().index == 2


def test_reports_make_a_curve_and_stop_a_trial_that_trails(study_of):
    study = study_of(
        "Random", individuals=2, initial=[{"x": 0.9}, {"x": 0.1}], earlyStopping={"minSteps": 20}
    )
    for trial in study:
        for step in range(10, 100, 10):
            if trial.report(trial.parameters["x"], step=np.int64(step)):
                break
        study.tell(trial)
    good, poor = study.individuals
    assert (good["score"], len(good["curve"])) == (0.9, 9)
    assert (poor["reason"], [point["step"] for point in poor["curve"]]) == ("EarlyStopped", [10, 20])


def test_a_result_after_reports_is_the_score_and_no_further_step(study_of):
    study = study_of(individuals=1)
    trial = study.ask()
    trial.report(0.1, step=100)
    with pytest.raises(TypeError, match="not 'good'"):
        study.tell(trial, "good")
    study.tell(trial, 0.7)
    assert (study.best["score"], study.best["warnings"]) == (0.7, [])
    assert [point["step"] for point in study.best["curve"]] == [100]


@pytest.mark.parametrize(
    ("told", "message"),
    [
        ({"error": "the oven broke"}, "the oven broke"),
        ({"error": OSError("caf\udce9")}, "OSError: caf\\udce9"),
        ({"result": math.nan}, "NaN"),
        ({"result": [1, 2]}, "which is a list"),
        ({}, "without reporting score"),
    ],
)
def test_a_failure_is_kept_and_said(study_of, caplog, told, message):
    study = study_of()
    study.tell(study.ask(), 1)
    study.tell(study.ask(), **told)
    assert phases(study) == ["Succeeded", "Failed"] and message in study.individuals[1]["message"]
    assert message in caplog.text


def test_a_wrong_tell_is_refused_and_changes_nothing(study_of):
    study = study_of()
    trial = study.ask()
    with pytest.raises(ValueError, match="not both"):
        study.tell(trial, 1, error="no")
    for stranger in (None, Study(spec()).ask()):
        with pytest.raises(ValueError, match="from this study"):
            study.tell(stranger, 1)
    study.tell(trial, 0)
    with pytest.raises(ValueError, match="told already"):
        study.tell(trial, 2)
    assert trial.report(3) and study.best["score"] == 0


def test_the_target_ends_the_other_open_trials(study_of):
    study = study_of("Random", objective={"metric": "score", "target": 1})
    first, second = study.ask(), study.ask()
    study.tell(first, 1)
    assert second.should_stop()
    study.tell(second, 5)
    assert phases(study) == ["Succeeded", "Stopped"]


def test_a_trial_that_a_break_or_an_exception_leaves_is_asked_again(study_of):
    study = study_of(individuals=2)
    for left in study:  # noqa: B007
        break
    assert phases(study) == ["Pending"]
    with pytest.raises(ZeroDivisionError):
        for again in study:
            study.tell(again, 1 / 0)
    assert (again.parameters, again.seed) == (left.parameters, left.seed)
    assert phases(finish(study)) == ["Succeeded"] * 2


def test_a_trial_may_be_told_after_its_loop(study_of):
    study = study_of(individuals=2)
    trial = next(iter(study))
    assert not trial.report(0.2)
    study.tell(trial)
    assert study.best["score"] == 0.2 and study.ask().index == 1


def test_a_loop_that_never_tells_ends_and_says_why(study_of, caplog):
    assert len(list(study_of("GA"))) == ALGORITHMS["GA"]["populationSize"]
    assert "waits to be told" in caplog.text


def test_threads_share_a_study_across_generations(study_of):
    study, together = study_of("CMA-ES", individuals=12), threading.Barrier(3, timeout=60)

    def work():
        for trial in study:
            together.wait()
            study.tell(trial, hill(trial.parameters))

    with ThreadPoolExecutor(3) as pool:
        for job in [pool.submit(work) for _ in range(3)]:
            job.result()
    assert phases(study) == ["Succeeded"] * 12


def test_repeats_are_trials_of_one_individual_with_seeds_of_their_own(study_of):
    study, seeds = study_of(individuals=1, repeats=3), set()
    for score, trial in enumerate(study):
        seeds.add(trial.seed)
        study.tell(trial, score)
    assert (len(seeds), study.best["score"]) == (3, 1)


def test_time_between_loops_does_not_count():
    clock = mock.Mock(return_value=at(0))
    search = Study(spec(budget={"maxDuration": "1m"}))._session.runner.search
    runner = TrialRunner(Driver(search, clock=clock))
    runner.begin()
    runner.close()
    clock.return_value = at(3600)
    attempt = runner.begin()
    clock.return_value = at(3661)
    runner.look(attempt)
    assert runner.verdict and runner.search.history[0].status.attempts == 2


def test_ctrl_c_while_a_result_is_recorded_does_not_lose_it(study_of):
    class Score:
        def __float__(self):
            signal.raise_signal(signal.SIGINT)
            return 0.5

    study = study_of()
    with pytest.raises(KeyboardInterrupt):
        study.tell(study.ask(), Score())
    assert study.best["score"] == 0.5
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_changing_what_was_read_does_not_change_the_study():
    study = finish(Study(spec(individuals=1)))
    study.best["parameters"].clear()
    study.individuals[0]["metrics"].clear()
    assert study.best["parameters"] and study.best["metrics"]


def test_a_dataframe_has_a_column_for_each_parameter_and_metric():
    parameters = [choice("kind", ["a", "b"]), real("x", when={"kind": ["a"]})]
    study = Study(spec("Random", parameters, 2, initial=[{"kind": "b"}, {"kind": "a", "x": 0.25}]))
    assert study.to_dataframe().empty and "score" in study.to_dataframe()
    study.optimize(lambda parameters: {"score": parameters["x"], "size": 3})
    frame = study.to_dataframe()
    assert list(frame["parameters.kind"]) == ["b", "a"] and list(frame["parameters.x"].isna()) == [
        True,
        False,
    ]
    assert frame.loc[frame["score"].idxmax(), "metrics.size"] == 3
    assert (frame["completionTime"] - frame["startTime"]).dt.total_seconds().min() >= 0


def test_without_pandas_the_error_says_what_to_install():
    with mock.patch.dict(sys.modules, pandas=None), pytest.raises(ImportError, match="pip install pandas"):
        Study(spec()).to_dataframe()


def test_importing_the_package_loads_no_library():
    program = "import sys, evosearch; assert 'Study' in dir(evosearch); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"numpy", "pydantic"} & set(loaded.stdout.split())
    assert all(getattr(evosearch, name).__name__ == name for name in evosearch.__all__)
