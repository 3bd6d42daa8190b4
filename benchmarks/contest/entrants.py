"""The networks that are compared: a fixed one, and the winners of searches that get the same CPU time."""

import time
from dataclasses import dataclass, replace

import evosearch
from benchmarks.papers.experiments import SCHEDULES, Schedule, read_example
from evosearch_trainer.nuclei.graph import default_graph, graph_from_json
from evosearch_trainer.nuclei.network import MOST_WEIGHTS

FIXED, INHERITING = "Fixed", "GA-inheriting"


def _ga(mutation):
    settings = {"founders": 1, "mutation": mutation}
    return {"algorithm": {"name": "GA", "populationSize": 8, "schedule": "Async", "ga": settings}}


# What each entrant's spec says, over the one that all share.
SEARCHES = {
    "Random": {"algorithm": {"name": "Random"}},
    "Default": {},
    "Default-from-nothing": {"initial": []},
    "CMA-ES": {"algorithm": {"name": "CMA-ES"}},
    "GA": _ga("Structural"),
    "GA-sparse": _ga("Sparse"),
    INHERITING: _ga("Structural"),
}
_MOST_INDIVIDUALS = 10_000


@dataclass(frozen=True)
class Task:
    name: str
    example: str
    metric: str
    seconds: float  # of CPU, for a whole search with its proposals and its finals
    short: Schedule
    finalists: int = 4  # Without any, no network is trained in full, and the best short training wins.
    widest: int = 512  # nucleus
    most_weights: int = MOST_WEIGHTS
    rate_scale: float = 1  # in the finals, as `--rate-scale` would

    @property
    def network(self):
        (network,) = read_example(self.example)["parameters"]
        return network | {"size": network["size"] | {"max": self.widest}}

    @property
    def fixed(self):
        return {"network": default_graph(self.network["frames"]).as_json()}


TASKS = [
    Task("quick-phones", "phones-cmaes", "accuracy", 120, SCHEDULES["phones"], finalists=0),
    Task("phones", "phones-cmaes", "accuracy", 600, Schedule(5, 256), rate_scale=0.5),
    # No larger than the fixed network: more weights hardly raise the validation score, and make finals slow.
    Task("digits", "digit-detection", "map", 1000, Schedule(4, 256, 2), widest=256, most_weights=94_220),
]


def fixed_network(task, seed, trainer):
    training, metrics = _timed(trainer, task.fixed, seed)
    return _result(task, trainer, training, metrics) | {"trainings": 1, "seconds": metrics["seconds"]}


class Contestant:
    """One search. It trains briefly, for as long as it can still afford its finals."""

    def __init__(self, task, entrant, seed, short, full):
        self.task, self.short, self.full = task, short, full
        self.inherits = entrant == INHERITING
        self.spec = {
            "seed": seed,
            "objective": {"metric": task.metric, "direction": "Maximize"},
            "parameters": [task.network],
            "initial": [task.fixed],
            "constraints": [{"metric": "size", "max": task.most_weights}],
            "parallelism": 1,
        } | SEARCHES[entrant]
        self.metrics, self.models = {}, {}  # by the individual's name
        self.leader = None  # the best short training, with its metrics
        self.began = time.process_time()

    def winner(self, folder):
        with evosearch.Study(
            self.spec | {"budget": {"maxIndividuals": _MOST_INDIVIDUALS}}, dir=folder
        ) as study:
            while self._seconds_spent() + self._seconds_of_finals() < self.task.seconds:
                trial = study.ask()
                if (size := self.short.size_of(trial.parameters["network"])) > self.task.most_weights:
                    study.tell(trial, {self.task.metric: 0, "size": size})  # It cannot win, so needs no time.
                else:
                    self._train_briefly(study, trial)
            count = len(study.individuals)
        training, metrics = self._winner_of_finals(folder, count) if self.task.finalists else self.leader
        cost = {"trainings": len(self.metrics), "seconds": self._seconds_spent()}
        return _result(self.task, self.full, training, metrics) | cost

    def _winner_of_finals(self, folder, count):
        finals = {"budget": {"maxIndividuals": count}, "finals": {"best": self.task.finalists, "repeats": 1}}
        with evosearch.Study(self.spec | finals, dir=folder) as study:
            trainings = {trial.name: self._train_in_full(study, trial) for trial in study}
            best = study.best["name"]
        return trainings[best], self.metrics[best]

    def _train_briefly(self, study, trial):
        trainer, parent = self.short, None
        if self.inherits and (parents := _entry(study, trial.name)["parents"]):
            parent = self.models.get(_entry(study, parents[0])["duplicateOf"] or parents[0])
        if parent:  # One with too many weights was never trained.
            trainer = replace(trainer, schedule=replace(trainer.schedule, epochs=2))
        training, self.metrics[trial.name] = _timed(trainer, trial.parameters, trial.seed, parent)
        if self.inherits:
            self.models[trial.name] = trainer.saved(training)
        study.tell(trial, self.metrics[trial.name])
        if study.best["name"] == trial.name:
            self.leader = training, self.metrics[trial.name]

    def _train_in_full(self, study, trial):
        parent = self.models[_entry(study, trial.name)["finalOf"]] if self.inherits else None
        graph = graph_from_json(trial.parameters["network"]).with_rates_times(self.task.rate_scale)
        training, self.metrics[trial.name] = _timed(
            self.full, {"network": graph.as_json()}, trial.seed, parent
        )
        study.tell(trial, self.metrics[trial.name])
        return training

    def _seconds_spent(self):
        return time.process_time() - self.began

    def _seconds_of_finals(self):
        """An estimate, from the short trainings of those that lead now."""
        leaders = sorted(self.metrics.values(), key=lambda metrics: -metrics[self.task.metric])
        per_pass = sum(metrics["secondsPerPass"] for metrics in leaders[: self.task.finalists])
        return per_pass * _passes(self.full.schedule)


def _entry(study, name):
    return next(entry for entry in study.individuals if entry["name"] == name)


def _passes(schedule, pretrains=True):
    """Over the whole training split."""
    return (schedule.epochs + pretrains) / schedule.stride


def _timed(trainer, parameters, seed, parent=None):
    began = time.process_time()
    training = trainer.trained(parameters, seed, parent)
    per_pass = (time.process_time() - began) / _passes(trainer.schedule, pretrains=not parent)
    return training, training.evaluate() | {
        "secondsPerPass": per_pass,
        "seconds": time.process_time() - began,
    }


def _result(task, trainer, training, metrics):
    """The only look at the test split, when the winner is settled."""
    tested = trainer.tested(training)
    scores = {split: tested[split][task.metric] for split in tested if split.startswith("test")}
    return scores | {
        "validation": metrics[task.metric],
        "size": metrics["size"],
        "network": training.configuration["network"],
    }
