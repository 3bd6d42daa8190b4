"""A search under `earlyStopping`, and trainers that report to it step by step."""

from evosearch.contract.readings import Readings
from evosearch.search.attempt_state import Ended, Training
from tests import builders
from tests.builders import START, readings_of


def search_with(stored=(), **fields):
    usual = {"earlyStopping": {}, "parallelism": 20, "budget": {"maxIndividuals": 100}}
    return builders.search(stored, **usual | fields)


def waiting(search):
    """The index of the first individual that does not train yet."""
    search.plan(START, 0, search.history.active.keys())
    return next(i.index for i in search.history.individuals if i.status.phase == "Pending")


def show(search, index, scores, stride=1):
    readings = readings_of(search.spec, scores, stride)
    search.observe(index, search.history[index].attempt, Training(START, readings), START)
    return search.history[index].status


def train(search, scores, stride=1, offset=0, **last_metrics):
    """One attempt, until it is stopped or ends."""
    index, readings = waiting(search), Readings(search.spec)
    attempt = search.history[index].attempt
    for place, score in enumerate(scores, 1):
        readings.add({"score": score}, offset + stride * place)
        search.observe(index, attempt, Training(START, readings), START)
    readings.add(last_metrics)
    search.observe(index, attempt, Ended(START, START, readings), START)
    return search.history[index].status
