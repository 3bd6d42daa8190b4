"""Short ways to state a search, and to drive the planning core with restarts and lost records."""

import hashlib
import json
from datetime import UTC, datetime

import numpy as np

import evosearch
from evosearch import algorithms
from evosearch.api.individual import Individual, IndividualMetadata, IndividualSpec, IndividualStatus
from evosearch.api.parameters import identity
from evosearch.history.observations import Observations
from evosearch.history.space_revision import SpaceRevision
from evosearch.search import Search, attempts, checked_spec

NOW = datetime(2026, 1, 1, tzinfo=UTC)
PUBLISHED_GA = {"crossover": "OnePoint", "mutation": "Gaussian", "elitism": False}
ALGORITHMS = {
    "GA": {"name": "GA", "populationSize": 6},
    "GA-async": {"name": "GA", "populationSize": 6, "schedule": "Async"},
    "GA-published": {"name": "GA", "populationSize": 6, "ga": PUBLISHED_GA},
    "CMA-ES": {"name": "CMA-ES", "populationSize": 6},
    "CMA-ES-published": {
        "name": "CMA-ES",
        "populationSize": 6,
        "cmaes": {"sampling": "Independent", "stepFloor": 0, "restarts": False},
    },
    "GP-UCB": {"name": "GP-UCB"},
    "GP-UCB-published": {"name": "GP-UCB", "gpUcb": {"kernel": "Matern12", "exploration": "Decaying"}},
    "Random": {"name": "Random"},
}


def real(name, low=0, high=1, **fields):
    return {"name": name, "type": "Real", "min": low, "max": high} | fields


def integer(name, low, high, **fields):
    return {"name": name, "type": "Integer", "min": low, "max": high} | fields


def choice(name, values, **fields):
    return {"name": name, "type": "Choice", "values": list(values)} | fields


PLANE = [real("x"), real("y")]


def spec(algorithm="GA", parameters=PLANE, individuals=20, **fields):
    return {
        "seed": 1,
        "objective": {"metric": "score"},
        "algorithm": ALGORITHMS[algorithm] if isinstance(algorithm, str) else algorithm,
        "parameters": parameters,
        "budget": {"maxIndividuals": individuals, "maxFailures": individuals},
    } | fields


def optimized(function, *arguments, **fields):
    """The search's own individuals."""
    return [e for e in evosearch.optimize(spec(*arguments, **fields), function) if e["index"] >= 0]


def hill(parameters):
    return -((parameters["x"] - 0.8) ** 2) - (parameters["y"] - 0.3) ** 2


def arbitrary(parameters):
    """A score for any parameters, always the same."""
    return hashlib.sha256(identity(parameters).encode()).digest()[0] / 255


def best(entries):
    return max((entry for entry in entries if entry["score"] is not None), key=lambda entry: entry["score"])


def distinct(entries):
    return len({identity(entry["parameters"]) for entry in entries})


def opened(document, stored=()):
    checked = checked_spec(document)
    search = Search(checked, checked.seed, str, stored)
    if search.awaits_warm_start:
        search.take_warm_start([checked.warm_start.individuals], NOW)
    return search


def restarted(document, search, lost=()):
    """A new search that has only the records, and those by way of JSON."""
    kept = [i for i in search.history.warm_start + search.history.individuals if i.index not in lost]
    return opened(document, [Individual.model_validate_json(json.dumps(i.to_json())) for i in kept])


def drive(document, function, restart_every=None, order=None, search=None):
    """Run to the end. The seed `order` picks which trainer ends next; without it, the oldest does."""
    search, running, ended = search or opened(document), [], 0
    rng = np.random.default_rng(order)
    while not (plan := search.plan(NOW, 0, set(running))).verdict:
        running += [individual.index for individual in plan.start]
        individual = search.history[running.pop(0 if order is None else rng.integers(len(running)))]
        outcome = function(individual.spec.parameters)
        metrics = outcome if isinstance(outcome, dict) else {"score": outcome}
        search.history.put(attempts.exited(search.spec, attempts.began(individual, NOW), NOW, metrics))
        ended += 1
        if restart_every and ended % restart_every == 0:
            search = restarted(document, search)
    return search, plan.verdict


def genes(search):
    return [individual.spec.gene for individual in search.history.individuals]


def individual(index, gene=(0.5, 0.5), **status):
    return Individual(
        metadata=IndividualMetadata(name=str(index), creation_timestamp=NOW),
        spec=IndividualSpec(index=index, generation=1, gene=gene, parameters={"x": index}),
        status=IndividualStatus(**status),
    )


def scored(index, score, gene=(0.5, 0.5), **metrics):
    return individual(index, gene, phase="Succeeded", score=score, metrics={"score": score} | metrics)


def gp_ucb_of(search, next_generation=1):
    """A new GP-UCB that has read the search's results, and what it was shown."""
    observations = Observations(search.history, SpaceRevision(search.spec, search.seed, ()))
    observations.update(next_generation)
    algorithm = algorithms.create(search.spec, search.space, search.seed)
    algorithm.sample.update(observations)
    return algorithm, observations
