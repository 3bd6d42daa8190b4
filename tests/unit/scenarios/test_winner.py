"""Where two features meet, all three runners name the right winner."""

from datetime import timedelta

import pytest

from tests.unit.scenarios.runners import CRASH, EXIT, LOST_WHEN_DONE, RUNNERS, STOPPED_BY_HAND, Wait, epochs

PERCENT = [{"name": "x", "type": "Integer", "min": 0, "max": 100}]


@pytest.fixture(params=RUNNERS)
def search_of(request, tmp_path):
    """Makes a search that trains these values of x, and no others."""

    def search_of(*values, **fields):
        usual = {
            "seed": 1,
            "parameters": PERCENT,
            "initial": [{"x": x} for x in values],
            "budget": {"maxIndividuals": len(values)},
        }
        return request.param(usual | fields, tmp_path)

    return search_of


def x_of(individual):
    return individual.spec.parameters["x"]


def scores_x(individual):
    return [*epochs(x_of(individual) / 100), EXIT]


def result_of(search):
    status = search.status
    return status.phase, status.best.parameters["x"], pytest.approx(status.best.score)


def finals_of(search):
    return [individual for individual in search.individuals if individual.spec.final_of]


@pytest.mark.parametrize("target", [{}, {"target": 5}])
def test_higher_scores_on_other_data_neither_win_nor_meet_the_target(search_of, target):
    earlier = [{"parameters": {"x": x}, "metrics": {"score": score}} for x, score in [(20, 7), (30, 9)]]
    search = search_of(
        10,
        objective={"metric": "score"} | target,
        warmStart={"individuals": earlier},
        budget={"maxIndividuals": 2},
    )
    search.train(scores_x)
    assert [x_of(individual) for individual in search.individuals if individual.index >= 0] == [10, 30]
    assert result_of(search) == ("Succeeded", 30, 0.3)
    assert search.status.condition("Finished").reason == "BudgetSpent"


@pytest.mark.parametrize(
    ("retry", "winner"), [([*epochs(0.2), EXIT], (50, 0.5)), ([CRASH], (100, 1))], ids=["scores", "crashes"]
)
def test_a_retry_takes_the_earlier_place_once_it_has_a_score(search_of, retry, winner):
    search = search_of(100, 50)
    search.train(scores_x)
    search.edit(requests=[{"id": "again", "retry": "0"}])
    search.train(lambda _: retry)
    assert len(search.individuals) == 3
    assert result_of(search) == ("Succeeded", *winner)


def finals_in_an_outage(search, seconds):
    """The data server goes down when the first final starts, and a trainer then crashes after a second."""
    starts = []

    def script_of(individual):
        if individual.spec.final_of:
            starts.append(search.clock())
        is_down = starts and starts[-1] < starts[0] + timedelta(seconds=seconds)
        return [Wait(1), CRASH] if is_down else scores_x(individual)

    search.train(script_of)


def test_the_finals_wait_out_a_short_outage(search_of):
    search = search_of(90, 50, 10, finals={"best": 3, "repeats": 2})
    finals_in_an_outage(search, 10)
    assert result_of(search) == ("Succeeded", 90, 0.9)
    assert sum(final.status.phase == "Failed" for final in finals_of(search)) >= 3
    scores = [[run.score for run in finalist.runs] for finalist in search.status.finals]
    assert scores == [[0.9, 0.9], [0.5, 0.5], [0.1, 0.1]]


def test_an_outage_that_outlasts_the_finals_crowns_no_finalist(search_of):
    search = search_of(90, 50, 10, finals={"best": 3, "repeats": 2})
    finals_in_an_outage(search, 10_000)
    status = search.status
    assert (status.phase, status.condition("Finished").reason) == ("Failed", "FinalsFailed")
    assert status.best.individual == search.individuals[0].name


@pytest.mark.parametrize(("mishap", "winner"), [(STOPPED_BY_HAND, (90, 0.9)), (CRASH, (50, 0.5))])
def test_only_its_own_failure_counts_against_a_finalist(search_of, mishap, winner):
    search, seeds = search_of(90, 50, finals={"best": 2, "repeats": 5}), []

    def script_of(individual):
        if individual.spec.final_of and x_of(individual) == 90:
            seeds.append(individual.spec.seed)
            if seeds[-1] == seeds[0]:
                return [mishap]
        return scores_x(individual)

    search.train(script_of)
    assert sum(final.status.score is not None for final in finals_of(search)) == 9
    assert result_of(search) == ("Succeeded", *winner)


def test_a_winner_that_a_new_rule_excludes_gives_way_at_once(search_of):
    search = search_of(90, 50, 10, finals={"best": 2, "repeats": 2})
    search.train(scores_x)
    assert result_of(search) == ("Succeeded", 90, 0.9)
    for edit in ({"where": ["x < 80"]}, {"finals": {"best": 2, "repeats": 3}}):
        search.edit(**edit)
        search.train(scores_x)
        assert result_of(search) == ("Succeeded", 50, 0.5)


@pytest.mark.parametrize("failures", [(), (3, 7, 11, 15)], ids=["initial", "retries"])
def test_pbt_goes_on_with_its_trained_networks(search_of, failures):
    search = search_of(
        algorithm={"name": "PBT", "populationSize": 4, "pbt": {"perturb": ["x"]}},
        budget={"maxGenerations": 10},
        retention={"keepBest": 1},
        trainer={"command": ["train"], "output": {"claimName": "results"}},
    )
    stretches = {None: 0}

    def script_of(individual):
        stretches[individual.name] = stretches[individual.spec.inherits_from] + 1
        score = stretches[individual.name] + x_of(individual) / 1000
        return [CRASH] if individual.index in failures else [*epochs(score), EXIT]

    search.train(script_of)
    if failures:
        brought = [x_of(search.individuals[index]) for index in failures]
        search.edit(requests=[{"id": "again", "retryFailed": True}])
    else:
        brought = sorted(set(range(100)) - set(map(x_of, search.individuals)))[:4]
        search.edit(initial=[{"x": x} for x in brought])
    search.train(script_of)
    search.edit(budget={"maxGenerations": 14})
    search.train(script_of)
    assert list(map(x_of, search.individuals[40:44])) == brought
    assert min(stretches[individual.name] for individual in search.individuals[-4:]) >= 14
    assert stretches[search.status.best.individual] >= 14


def test_a_trainer_that_resumes_with_nothing_left_to_do_keeps_its_score(search_of):
    search = search_of(1)
    search.train(lambda _: [*epochs(0.5, 0.7), LOST_WHEN_DONE, EXIT])
    assert search.individuals[0].status.attempts == 2
    assert result_of(search) == ("Succeeded", 1, 0.7)


def test_halving_compares_only_equal_steps(search_of):
    def script_of(individual):
        stride = 5 if x_of(individual) == 5 else 10
        steps = range(stride, 31, stride)
        return [*({"epoch": step, "score": step + x_of(individual) / 10} for step in steps), EXIT]

    search = search_of(1, 2, 3, 4, 5, earlyStopping={"minSteps": 5})
    search.train(script_of)
    assert result_of(search) == ("Succeeded", 5, 30.5)


@pytest.fixture
def after_a_try(search_of):
    search = search_of(10)
    search.train(scores_x)
    search.edit(requests=[{"id": "hunch", "try": {"x": 20}}])
    search.train(scores_x)
    assert list(map(x_of, search.individuals)) == [10, 20]
    return search


def test_new_values_under_the_id_of_a_request_that_is_done_are_refused(after_a_try):
    after_a_try.edit(requests=[{"id": "hunch", "try": {"x": 30}}])
    after_a_try.train(scores_x)
    assert list(map(x_of, after_a_try.individuals)) == [10, 20]
    [refusal] = after_a_try.status.refused_requests
    assert refusal.id == "hunch" and "new id" in refusal.message


def test_a_request_is_not_done_again_when_its_individual_is_deleted(after_a_try):
    after_a_try.delete(after_a_try.individuals[1])
    after_a_try.train(scores_x)
    assert list(map(x_of, after_a_try.individuals)) == [10]
