"""Histories from the real planner, under a made-up clock, so that a long one takes no time to train."""

import math
from dataclasses import replace

from evosearch.api.status import SearchStatus
from evosearch.contract.readings import Readings
from evosearch.search import attempts, summarize
from evosearch.search.attempt_state import Ended, Training, bad_exit
from evosearch.sources.snapshot import Snapshot
from tests.builders import START, at, begin, finish, search

SPACE = [
    {"name": "lr", "type": "Real", "min": 1e-5, "max": 1, "scale": "Log"},
    {"name": "optimizer", "type": "Choice", "values": ["adam", "sgd"]},
    {"name": "momentum", "type": "Real", "min": 0, "max": 1, "when": {"optimizer": ["sgd"]}},
    {"name": "kernels", "type": "Sequence", "maxLength": 3, "values": [2, 3, 5]},
    {"name": "network", "type": "NucleusGraph", "frames": 5, "maxNuclei": 4},
]


def training(parameters):
    """The learning rate decides, the size adds a little, and a high rate diverges."""
    size = 10 + sum(nucleus.get("size", 0) for nucleus in parameters["network"]["nuclei"])
    score = 0.9 - (math.log10(parameters["lr"]) + 3) ** 2 / 10 - 0.5 / size
    return {"score": math.nan if parameters["lr"] > 0.2 else score, "size": size}


def snapshot(train=training, individuals=60, seconds=lambda index: 60 + index % 7 * 10, **fields):
    """`train` gives the metrics, or the text that a crash leaves."""
    defaults = {
        "algorithm": {"name": "GA", "populationSize": 12, "ga": {"mutation": "Sparse"}},
        "parameters": SPACE,
        "budget": {"maxIndividuals": individuals, "maxFailures": individuals},
        "parallelism": 4,
    }
    running, ends, now = search(**defaults | fields), {}, 0
    status = summarize(running, SearchStatus(), START)
    while not (plan := running.plan(at(now), now, ends.keys())).verdict:
        for individual in plan.start:
            ends[begin(running, individual, at(now)).index] = now + seconds(individual.index)
        individual = running.history[min(ends, key=ends.get)]
        now, outcome = ends.pop(individual.index), train(individual.spec.parameters)
        if isinstance(outcome, str):
            running.history.put(
                attempts.failed(individual, at(now), bad_exit(1)).with_status(log_tail=outcome or None)
            )
        else:
            finish(running, individual, at(now), **outcome)
    status = summarize(running, status, at(now), plan.verdict)
    return Snapshot("tune", running.spec, status, list(running.history.individuals), at(now))


def repeated(short, times):
    """The same generations again and again, each time a little better."""
    count, generations, length = len(short.individuals), short.status.generation, short.time - START

    def copy(old, turn):
        spec, status, index = old.spec, old.status, old.index + turn * count
        spec = spec.but(index=index, generation=spec.generation + turn * generations, duplicate_of=None)
        if status.score is not None:
            score = status.score + index / 1e6
            status = status.but(score=score, metrics=status.metrics | {"score": score})
        if status.completion_time:
            times = {
                name: getattr(status, name) + turn * length for name in ("start_time", "completion_time")
            }
            status = status.but(**times)
        return old.but(metadata=old.metadata.but(name=f"i{index}"), spec=spec, status=status)

    return replace(short, individuals=[copy(old, turn) for turn in range(times) for old in short.individuals])


def learning(parameters):
    """Thirty epochs towards a score that x decides."""
    return [parameters["x"] / 1000 * (1 - 0.8**epoch) for epoch in range(1, 31)]


def under_way(epochs=learning, individuals=30, **fields):
    """A search with early stopping, whose last individual has trained for two epochs and goes on."""
    defaults = {
        "parameters": [{"name": "x", "type": "Integer", "min": 1, "max": 1000}],
        "earlyStopping": {"minSteps": 3, "reductionFactor": 3},
        "budget": {"maxIndividuals": individuals},
        "parallelism": 1,
    }
    running, now = search(**defaults | fields), 0
    for left in reversed(range(individuals)):
        (individual,) = running.plan(at(now), now, set()).start
        since, readings, scores = at(now), Readings(running.spec), epochs(individual.spec.parameters)
        for step, score in enumerate(scores if left else scores[:2], 1):
            now += 1
            readings.add({"score": score}, step)
            running.observe(individual.index, 1, Training(since, readings), at(now))
            if not running.wants(individual.index, 1):
                break
        if left:
            running.observe(individual.index, 1, Ended(since, at(now), readings), at(now))
    status = summarize(running, SearchStatus(), at(now))
    return Snapshot("tune", running.spec, status, list(running.history.individuals), at(now))
