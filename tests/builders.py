"""Specs and searches that take a line to write."""

from datetime import UTC, datetime, timedelta

from evosearch.contract.readings import Readings
from evosearch.search import Search, attempts, checked_spec

START = datetime(2030, 1, 1, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def document(**fields):
    return {
        "objective": {"metric": "score"},
        "algorithm": {"name": "Random"},
        "parameters": [{"name": "x", "type": "Integer", "min": 0, "max": 1_000_000}],
        "budget": {"maxIndividuals": 10},
        "trainer": {"command": ["train"]},
    } | fields


def spec(**fields):
    return checked_spec(document(**fields))


def search(stored=(), **fields):
    return Search(spec(**fields), 1, lambda index: f"i{index}", stored)


def readings_of(spec, scores, stride=1):
    readings = Readings(spec)
    for place, score in enumerate(scores, 1):
        readings.add({spec.objective.metric: score}, stride * place)
    return readings


def first_individual(search):
    return search.plan(START, 0, set()).start[0]


def begin(search, individual, now=START):
    search.history.put(attempts.began(individual, now))
    return search.history[individual.index]


def finish(search, individual, now=START, **metrics):
    running = individual if individual.status.phase == "Running" else begin(search, individual, now)
    search.history.put(attempts.exited(search.spec, running, now, metrics))
    return search.history[individual.index]


def run_to_end(search, train):
    """The verdict, after `train` has turned each individual's parameters into its metrics."""
    while not (plan := search.plan(START, 0, set())).verdict:
        for individual in plan.start:
            finish(search, individual, **train(individual.spec.parameters))
    return plan.verdict
