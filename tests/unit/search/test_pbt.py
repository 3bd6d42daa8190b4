"""Who inherits from whom under PBT, and whose folders have to stay for that."""

import numpy as np
import pytest

from evosearch.api.errors import SpecError
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.contract.invocation import invocation
from evosearch.history.roles import Role
from evosearch.search import attempts
from evosearch.search.attempt_state import Ended, bad_exit
from evosearch.search.export import best_entry
from tests import builders
from tests.builders import START, begin, finish, readings_of
from tests.unit.algorithms import searches
from tests.unit.algorithms.searches import arbitrary, choice, integer, real

PBT = {"name": "PBT", "populationSize": 4}
FOUNDERS = [{"x": x, "width": width} for x, width in ((0.1, 1), (0.4, 2), (0.30000000000001, 3), (0.2, 4))]
USUAL = {
    "algorithm": PBT,
    "parameters": [real("x"), integer("width", 1, 9)],
    "initial": FOUNDERS,
    "budget": {"maxGenerations": 2},
    "parallelism": 4,
}


def search_with(**fields):
    return builders.search(**USUAL | fields)


def edit(search, **fields):
    search.edit(builders.spec(**USUAL | fields))


def run(search, crashes=lambda individual: False):
    """Each individual adds its x to its parent's score."""
    while not (plan := search.plan(START, 0, set())).verdict:
        assert plan.start
        for individual in plan.start:
            parent = search.history.parent_of(individual)
            if crashes(individual):
                search.history.put(attempts.failed(begin(search, individual), START, bad_exit(1)))
            else:
                finish(
                    search,
                    individual,
                    score=individual.spec.parameters["x"] + (parent.status.score if parent else 0),
                )
    return plan.verdict


def parents(search, first=4):
    return [individual.spec.inherits_from for individual in search.history.individuals[first:]]


def test_the_better_go_on_and_the_worst_gives_way_to_a_changed_copy_of_the_best():
    search = search_with()
    run(search)
    best, copy, second, third = (individual.spec.parameters for individual in search.history.individuals[4:])
    assert parents(search) == ["i1", "i1", "i2", "i3"]
    assert [best, second, third] == FOUNDERS[1:]
    assert copy["width"] == 2 and copy["x"] != 0.4
    assert (search.history.roles[Role.DUPLICATE], search.history.trained) == (0, 8)


def test_the_winner_s_schedule_adds_up_to_its_score():
    search = search_with(budget={"maxGenerations": 12})
    run(search)
    best = best_entry(search.spec, search.history.individuals)
    rates = [stage["parameters"]["x"] for stage in best["schedule"]]
    assert [stage["generation"] for stage in best["schedule"]] == list(range(1, 13))
    assert sum(rates) == pytest.approx(best["score"]) and rates[-1] > rates[0]


def test_only_what_is_named_is_perturbed():
    parameters = [real("x"), integer("batch", 1, 9), choice("loss", "abc"), real("multiplier")]
    algorithm = PBT | {"pbt": {"perturb": ["batch", "loss"]}}
    search = search_with(
        parameters=parameters, algorithm=algorithm, initial=[], budget={"maxGenerations": 40}
    )
    run(search)
    changed = {
        name
        for child in search.history.individuals[4:]
        for name, value in child.spec.parameters.items()
        if value != search.history.parent_of(child).spec.parameters[name]
    }
    assert changed == {"batch", "loss"}


def test_a_failure_gives_way_and_a_generation_of_failures_is_passed_over():
    search = search_with(budget={"maxGenerations": 3})
    run(search, crashes=lambda individual: individual.index in (1, 4, 5, 6, 7))
    assert parents(search) == ["i2", "i2", "i3", "i0"] * 2


def test_a_space_with_fewer_points_than_places_still_trains_on():
    algorithm = PBT | {"pbt": {"perturb": ["x"]}}
    search = search_with(parameters=[choice("x", [1, 2])], algorithm=algorithm, initial=[])
    assert run(search).reason == Reason.BUDGET_SPENT
    assert search.history.roles[Role.DUPLICATE] == 2 and search.history.best.status.score == 4


def test_no_child_breaks_a_rule_even_one_that_came_later():
    search = search_with()
    run(search)
    edit(search, where=["x < 0.35"], initial=[], budget={"maxGenerations": 9})
    run(search)
    assert all(parents(search)) and search.history.count("Succeeded") == 36
    assert all(each.spec.parameters["x"] < 0.35 for each in search.history.individuals[8:])


@pytest.mark.parametrize(
    ("parameters", "inherits"),
    [
        ([real("x", 0, 5), integer("width", 1, 9)], True),
        ([real("x", 0.6, 1), integer("width", 1, 9)], True),
        ([real("x"), integer("width", 1, 9), real("dropout")], True),
        ([real("x"), integer("width", 10, 20)], False),
        ([real("x"), integer("width", 1, 9), integer("depth", 1, 9)], False),
    ],
)
def test_the_weights_survive_an_edit_that_leaves_their_shape(parameters, inherits):
    search = search_with()
    run(search)
    edit(search, parameters=parameters, initial=[], budget={"maxGenerations": 3})
    run(search)
    assert [each.spec.ancestors for each in search.history.individuals[8:]] == [2 if inherits else 0] * 4


def test_a_try_starts_from_the_best_network_of_its_shape():
    search = search_with()
    run(search)
    requests = [{"id": "a", "try": {"x": 0.9, "width": width}} | {"id": str(width)} for width in (3, 9)]
    edit(search, requests=requests, budget={"maxGenerations": 3})
    run(search)
    best = max(search.history.individuals[4:8], key=lambda individual: individual.status.score)
    assert parents(search, 8) == ["i6", None, best.name, best.name, "i5"]


def test_a_retry_starts_from_the_same_parent_unless_its_folder_is_gone():
    fields = {"budget": {"maxGenerations": 4}, "retention": {"keepBest": 1}}
    search = search_with(**fields)
    run(search, crashes=lambda individual: individual.index == 7)
    edit(search, **fields, requests=[{"id": "a", "retry": "7"}, {"id": "b", "retry": "6"}])
    run(search)
    assert parents(search, 16) == ["i3"]
    assert "no longer kept" in search.refusals[0].message


@pytest.mark.parametrize("seed", range(8))
def test_no_folder_is_removed_while_something_may_start_from_it(seed):
    rng, removed, running = np.random.default_rng(seed), set(), []
    fields = {
        "budget": {"maxIndividuals": 50, "maxFailures": 99},
        "retention": {"keepBest": 1},
        "initial": [],
    }
    search = search_with(**fields)
    while not (plan := search.plan(START, 0, set(running))).verdict:
        removed |= set(range(len(search.history))) - search.kept_indices()
        running += [individual.index for individual in plan.start]
        needed = filter(None, (search.history.parent_of(search.history[index]) for index in running))
        assert removed.isdisjoint(parent.index for parent in needed)
        individual = search.history[running.pop(rng.integers(len(running)))]
        if rng.random() < 0.3:
            search.history.put(attempts.failed(begin(search, individual), START, bad_exit(1)))
        else:
            finish(search, individual, score=rng.random())
        if rng.random() < 0.2:
            fields["parameters"] = [
                real("x", 0, 1 + rng.random()),
                integer("width", 1, int(rng.choice([2, 9]))),
            ]
        actions = [{"retryFailed": True}, {"try": {"x": 0.5}}, {"retry": str(rng.integers(50))}]
        asked = [{"id": str(rng.random())} | actions[rng.integers(3)]] if rng.random() < 0.2 else []
        edit(search, **fields, requests=asked)
    assert len(removed) > 10


def test_neither_restarts_nor_the_order_of_finishing_change_a_proposal():
    def proposals(**how):
        search, _ = searches.drive(searches.spec(PBT, individuals=24, parallelism=3), arbitrary, **how)
        return [(each.spec.parameters, each.spec.inherits_from) for each in search.history.individuals]

    assert proposals() == proposals(restart_every=1) == proposals(order=3)


def test_a_founder_is_told_of_no_parent():
    args = ["--from", "$(EVOSEARCH_PARENT)", "--load=$(MODEL)", "--epochs=$(EVOSEARCH_LAST_STEP)"]
    env = [{"name": "MODEL", "value": "$(EVOSEARCH_PARENT)/model"}]
    search = search_with(
        algorithm=PBT | {"pbt": {"interval": 5}}, trainer={"command": ["train"], "args": args, "env": env}
    )
    run(search)
    founder = invocation(search.spec, search.history[0], 1, "/own")
    assert founder.args == args[3:] and founder.env.keys().isdisjoint({"EVOSEARCH_PARENT", "MODEL"})
    child = invocation(search.spec, search.history[4], 1, "/own", parent="/parent")
    assert (child.args, child.env["EVOSEARCH_PARENT"]) == (args, "/parent")
    assert (founder.env["EVOSEARCH_LAST_STEP"], child.env["EVOSEARCH_LAST_STEP"]) == ("5", "10")


GRAPH = {"name": "network", "type": "NucleusGraph", "frames": 2, "maxNuclei": 3}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"earlyStopping": {}}, "earlyStopping: cannot be combined with PBT"),
        ({"repeats": 2}, "repeats: cannot be combined with PBT"),
        ({"finals": {}}, "finals: cannot be combined with PBT"),
        ({"warmStart": {"search": "earlier"}}, "warmStart: cannot be combined with PBT"),
        ({"algorithm": PBT | {"schedule": "Async"}}, "cannot be Async for PBT"),
        ({"parameters": [integer("width", 1, 9)]}, "perturb: must name the parameters"),
        ({"algorithm": PBT | {"pbt": {"perturb": ["y"]}}}, "'y' is not among the parameters"),
        ({"algorithm": PBT | {"pbt": {"perturb": ["network"]}}, "parameters": [GRAPH]}, "a network's shape"),
        (
            {"trainer": {"command": ["train", "--resume", "$(EVOSEARCH_PARENT)/model"]}},
            "while EVOSEARCH_PARENT is unset, and --resume would stand alone",
        ),
        ({"trainer": {"command": ["sh", "-c", "train $(x) $(EVOSEARCH_PARENT)"]}}, "-c would stand alone"),
    ],
)
def test_what_cannot_work_is_refused(fields, message):
    with pytest.raises(SpecError, match=message):
        search_with(initial=[], **fields)


@pytest.mark.parametrize(("individuals", "count"), [(4, 1), (5, 0)])
def test_a_budget_that_ends_before_anybody_inherits_is_pointed_out(individuals, count):
    search = search_with(budget={"maxIndividuals": individuals})
    assert len(search.warnings.about(search.history, SearchStatus())) == count


def has_changed(child, parent):
    return child.spec.parameters != parent.spec.parameters


@pytest.mark.parametrize(
    ("child_s_scores", "warning"),
    [
        (lambda child, parent: [3.1, 4], None),
        (lambda child, parent: [1.1, 2, 3], "loads the checkpoint in EVOSEARCH_PARENT"),
        (lambda child, parent: [], "give it $(EVOSEARCH_LAST_STEP)"),
        (lambda child, parent: None, "Every individual that inherits has failed"),
        (lambda child, parent: None if has_changed(child, parent) else [3, 4], "changed x has failed"),
    ],
)
def test_a_trainer_that_does_not_inherit_is_pointed_out(child_s_scores, warning):
    search = search_with(algorithm={"name": "PBT", "populationSize": 12}, initial=[])
    while not (plan := search.plan(START, 0, set())).verdict:
        for each in plan.start:
            parent = search.history.parent_of(each)
            scores = child_s_scores(each, parent) if parent else [1, 2, 3 + each.index / 100]
            failure = bad_exit(1) if scores is None else None
            search.observe(
                each.index, 1, Ended(START, START, readings_of(search.spec, scores or []), failure), START
            )
    warnings = search.warnings.about(search.history, SearchStatus())
    assert [warning in each for each in warnings] == ([True] if warning else [])
