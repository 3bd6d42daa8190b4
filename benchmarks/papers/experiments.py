"""The searches of the reproduction: the examples at the papers' scale, cut down."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[2] / "manifests/examples/papers"


def read_example(name):
    return yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())["spec"]


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    stride: int = 1  # one training window in this many is used


FULL = Schedule(10, 256)  # that of `evosearch-trainer nuclei`
SCHEDULES = {"digits": Schedule(3, 256, 8), "phones": Schedule(3, 256, 3), "tweets": Schedule(5, 100)}


@dataclass(frozen=True)
class Scale:
    population: int = 16
    generations: int = 10
    evaluations: int = 10  # of GP-UCB


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    task: str  # digits, phones or tweets
    example: str
    algorithm: dict = field(default_factory=dict, hash=False)  # replaces the example's
    without: tuple[str, ...] = ()  # settings of the example's GA

    def spec(self, scale):
        spec = read_example(self.example)
        del spec["trainer"]
        algorithm = self.algorithm or spec["algorithm"]
        for setting in self.without:
            del algorithm["ga"][setting]
        if algorithm["name"] == "GP-UCB":
            return spec | {"budget": {"maxIndividuals": scale.evaluations}}
        return spec | {
            "algorithm": algorithm | {"populationSize": scale.population},
            "budget": {"maxIndividuals": scale.population * scale.generations},
            "parallelism": scale.population,
        }


_CMA_ES = read_example("phones-cmaes")["algorithm"]
PAPERS_TABLE = Experiment("digits-ga-size-sim", "GA(MAP, Size, Sim)", "digits", "digit-detection")
EXPERIMENTS = [
    PAPERS_TABLE,
    Experiment("digits-ga-size", "GA(MAP, Size)", "digits", "digit-detection", without=("mateCandidates",)),
    Experiment(
        "digits-ga", "GA(MAP)", "digits", "digit-detection", without=("mateCandidates", "preferSmaller")
    ),
    Experiment("digits-cmaes", "CMA-ES", "digits", "digit-detection", _CMA_ES),
    Experiment("digits-random", "Random", "digits", "digit-detection", {"name": "Random"}),
    Experiment("phones-ga", "GA", "phones", "phones-ga"),
    Experiment("phones-cmaes", "CMA-ES", "phones", "phones-cmaes"),
    Experiment("tweets-gp-ucb", "GP-UCB", "tweets", "gated-cnn"),
]
