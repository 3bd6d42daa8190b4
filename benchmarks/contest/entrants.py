"""The networks that are compared: a fixed one, and the winners of searches that get the same CPU time."""

import json
import time
from dataclasses import dataclass, replace

import evosearch
from benchmarks.papers.experiments import read_example
from evosearch_trainer.nuclei.graph import default_graph

FIXED, INHERITING = "Fixed", "GA-inheriting"
_GA = {"name": "GA", "populationSize": 12}
ALGORITHMS = {
    "Random": {"name": "Random"},
    "GP-UCB": {"name": "GP-UCB"},
    "CMA-ES": {"name": "CMA-ES"},
    "GA": _GA,
    INHERITING: _GA,
}
_FINALS = {"best": 3, "repeats": 1}
_MOST_INDIVIDUALS = 10_000


@dataclass(frozen=True)
class Task:
    name: str
    example: str
    metric: str
    seconds: float  # of CPU, for a search's trainings before its finals

    @property
    def parameters(self):
        return read_example(self.example)["parameters"]


TASKS = [Task("phones", "phones-cmaes", "accuracy", 150), Task("digits", "digit-detection", "map", 200)]


def fixed_network(task, seed, full):
    training = full.trained({"network": default_graph(task.parameters[0]["frames"]).as_json()}, seed)
    return _tested(task, full, training)


def searched_network(task, entrant, seed, short, full, folder):
    spec = {
        "seed": seed,
        "objective": {"metric": task.metric, "direction": "Maximize"},
        "algorithm": ALGORITHMS[entrant],
        "parameters": task.parameters,
        "parallelism": 1,
    }
    with evosearch.Study(spec | {"budget": {"maxIndividuals": _MOST_INDIVIDUALS}}, dir=folder) as study:
        trainings = _search(study, task.seconds, short, inherits=entrant == INHERITING)
    with_finals = spec | {"budget": {"maxIndividuals": trainings}, "finals": _FINALS}
    with evosearch.Study(with_finals, dir=folder) as study:
        for trial in study:
            training, metrics = _timed(full, trial)
            # Kept apart from the metrics, so that the search never sees a test score.
            (folder / f"{trial.name}.test").write_text(json.dumps(_tested(task, full, training)))
            study.tell(trial, metrics)
        finals = [entry for entry in study.individuals if entry["finalOf"]]
        tested = json.loads((folder / f"{study.best['name']}.test").read_text())
    return tested | {"trainings": trainings, "finalsSeconds": _seconds(finals)}


def _search(study, seconds, short, inherits):
    """Trains until the time is spent, and returns the number of trainings."""
    models, one_epoch = {}, replace(short, schedule=replace(short.schedule, epochs=1))
    while _seconds(trained := _trained_in(study)) < seconds:
        trial = study.ask()
        if inherits and (parent := models.get(_first_parent(study, trial))):
            training, metrics = _timed(one_epoch, trial, parent)
        else:
            training, metrics = _timed(short, trial)
        if inherits:
            models[trial.name] = short.saved(training)
        study.tell(trial, metrics)
    return len(trained)


def _trained_in(study):
    return [entry for entry in study.individuals if entry["attempts"] and not entry["finalOf"]]


def _first_parent(study, trial):
    entries = {entry["name"]: entry for entry in study.individuals}
    parents = entries[trial.name]["parents"]
    return (entries[parents[0]]["duplicateOf"] or parents[0]) if parents else None


def _timed(trainer, trial, parent=None):
    began = time.process_time()
    training = trainer.trained(trial.parameters, trial.seed, parent)
    return training, training.evaluate() | {"seconds": time.process_time() - began}


def _seconds(entries):
    return sum(entry["metrics"].get("seconds", 0) for entry in entries)


def _tested(task, trainer, training):
    scores = trainer.tested(training)
    return {"test": scores["test"][task.metric], "size": scores["size"]}
