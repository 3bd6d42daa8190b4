"""Score functions whose truth is known, and searches of them by the real core on a made-up clock."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from evosearch.api.status import SearchStatus
from evosearch.contract.readings import Readings
from evosearch.search import Search, summarize
from evosearch.search.attempt_state import Ended, Training
from evosearch.sources import Snapshot
from evosearch.space import Space
from tests.builders import at, spec

ALGORITHMS = ("GP-UCB", "GA", "CMA-ES", "Random", "PBT")
EPOCHS, NOISE = 12, 0.01


def real(name, low, high, **fields):
    return {"name": name, "type": "Real", "min": low, "max": high} | fields


def bump(lr, best, decades=1.0):
    return math.exp(-((math.log10(lr / best) / decades) ** 2))


LR, DROPOUT = real("lr", 1e-5, 0.1, scale="Log"), real("dropout", 0, 0.5)
OPTIMIZER = {"name": "optimizer", "type": "Choice", "values": ["adam", "sgd", "rmsprop"]}
WITH_SGD = [real(name, 0.1, 0.8, when={"optimizer": ["sgd"]}) for name in ("momentum", "dampening")]
LAYERS = {"name": "layers", "type": "Integer", "min": 1, "max": 6}
WIDTH = {"name": "width", "type": "Integer", "min": 32, "max": 256, "step": 8}
BATCH = {"name": "batch", "type": "Choice", "values": [16, 32, 64, 128]}
DECAY = real("decay", 1e-6, 0.01, scale="Log")


@dataclass(frozen=True)
class Function:
    parameters: list[dict]
    gain: Callable[[dict], float]
    """NaN where the training diverges."""
    best: dict
    """The best value in range of the parameters that clearly move the score."""
    edges: dict[str, str] = field(default_factory=dict)
    """The ends beyond which the score goes on improving, and which are no natural bounds."""
    is_a_loss: bool = False
    """If so, the score is 1.5 less the gain, and a training that diverges gives NaN or a huge number."""

    @cached_property
    def shares(self):
        """Each parameter's total Sobol index, as a share of their sum. To diverge is to gain nothing."""
        space, rng = Space(spec(parameters=self.parameters).parameters), np.random.default_rng(0)
        genes, others = rng.random((2, 4000, len(space.loci)))

        def gains(genes):
            return np.nan_to_num([self.gain(space.decode(gene)) for gene in genes.tolist()])

        usual, effects = gains(genes), {}
        for name, stretch in space.stretches.items():
            varied = genes.copy()
            varied[:, stretch] = others[:, stretch]
            effects[name] = np.mean((gains(varied) - usual) ** 2)
        return {name: effect / sum(effects.values()) for name, effect in effects.items()}


FUNCTIONS = {
    "one decides": Function(
        [LR, real("momentum", 0.1, 0.9), DROPOUT],
        lambda p: 0.9 * bump(p["lr"], 3e-3) - 0.5 * (p["momentum"] - 0.5) ** 2 - 0.1 * p["dropout"],
        best={"lr": 3e-3},
    ),
    "idle conditions": Function(
        [LR, OPTIMIZER, *WITH_SGD],
        lambda p: 0.5 * bump(p["lr"], 1e-3) + 0.4 * (p["optimizer"] == "sgd"),
        best={"lr": 1e-3, "optimizer": "sgd"},
    ),
    "a condition matters": Function(
        [LR, OPTIMIZER, *WITH_SGD],
        lambda p: (
            0.3 * bump(p["lr"], 1e-3)
            + (0.7 - 5 * (p["momentum"] - 0.5) ** 2 if p["optimizer"] == "sgd" else 0.4)
        ),
        best={"lr": 1e-3, "optimizer": "sgd", "momentum": 0.5},
    ),
    "three of seven interact": Function(
        [LR, BATCH, LAYERS, WIDTH, DROPOUT, DECAY, OPTIMIZER],
        lambda p: 0.6 * bump(p["lr"], 2e-5 * p["batch"], 1.5) + 0.4 * bump(p["layers"], 3, 0.35),
        best={"layers": 3},
    ),
    "diverges": Function(
        [LR, DROPOUT, WIDTH, DECAY],
        lambda p: math.nan if p["lr"] > 0.02 else bump(p["lr"], 4e-3, 2) - 6 * (p["dropout"] - 0.2) ** 2,
        best={"lr": 4e-3, "dropout": 0.2},
        is_a_loss=True,
    ),
    "a cliff": Function(
        [LR, DROPOUT, WIDTH, DECAY],
        lambda p: (
            0.1 if p["lr"] > 0.005 else 0.9 + 0.05 * bump(p["lr"], 1e-3, 2) - 0.6 * (p["dropout"] - 0.2) ** 2
        ),
        best={"lr": 1e-3},
    ),
    "near the edge": Function(
        [LR, WIDTH, DECAY],
        lambda p: 0.8 * bump(p["lr"], 0.016, 1.3) - ((p["width"] - 208) / 300) ** 2,
        best={"lr": 0.016, "width": 208},
    ),
    "beyond the range": Function(
        [LR, WIDTH, LAYERS, DROPOUT, DECAY],
        lambda p: (
            0.5 * bump(p["lr"], 0.5, 2.5) + p["width"] / 800 + (6 - p["layers"]) / 25 - 0.4 * p["dropout"]
        ),
        best={"lr": 0.1, "width": 256, "layers": 1, "dropout": 0},
        edges={"lr": "top", "width": "top"},
    ),
}


def searched(function, algorithm, stops, seed=0, individuals=50):
    """A finished search. A score climbs over the epochs, and under PBT on from its parent's."""
    fields = {
        "parameters": function.parameters,
        "algorithm": {"name": algorithm} | ({"populationSize": 10} if algorithm in ("GA", "PBT") else {}),
        "objective": {"metric": "score", "direction": "Minimize" if function.is_a_loss else "Maximize"},
        "budget": {"maxIndividuals": individuals, "maxFailures": individuals},
        "earlyStopping": {} if stops else None,
        "parallelism": 1,
        "trainer": None,
    }
    search, now = Search(spec(**fields), seed, lambda index: f"i{index}"), 0
    rng, reached = np.random.default_rng(seed), {}
    while not (plan := search.plan(at(now), now, set())).verdict:
        for individual in plan.start:
            start, gain = (
                reached.get(individual.spec.inherits_from, 0),
                function.gain(individual.spec.parameters),
            )
            pace = 0.95 if algorithm == "PBT" else 0.7
            gains = gain + (start - gain) * pace ** np.arange(1, EPOCHS + 1)
            reached[individual.name] = np.nan_to_num(gains[-1])
            scores = (1.5 - gains if function.is_a_loss else gains) + rng.normal(0, NOISE)
            if math.isnan(gain) and rng.random() < 0.5:
                scores = np.geomspace(2, 10 ** rng.uniform(1, 9), EPOCHS)
            now = _train(search, individual, scores.tolist(), now)
    status = summarize(search, SearchStatus(), at(now), plan.verdict)
    return Snapshot("tune", search.spec, status, list(search.history.individuals), at(now))


def _train(search, individual, scores, now):
    since, readings = at(now), Readings(search.spec)
    for step, score in enumerate(scores, 1):
        readings.add({"score": score}, step)
        if search.spec.early_stopping:
            search.observe(individual.index, 1, Training(since, readings), at(now + 60 * step))
        if not search.wants(individual.index, 1):
            break
    now += 60 * step
    search.observe(individual.index, 1, Ended(since, at(now), readings), at(now))
    return now
