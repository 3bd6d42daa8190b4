"""The three runners, each playing the same scripted trainers and giving back its individuals."""

import json
import os
import shlex
from dataclasses import dataclass
from unittest import mock

from evosearch.api.individual import Individual
from evosearch.contract.returned import add_returned
from evosearch.local import runner
from evosearch.local.driver import open_search
from evosearch.local.folder import RunFolder
from evosearch.local.machine import machine_for
from evosearch.local.trial_runner import TrialRunner
from evosearch.search import Search, checked_spec
from evosearch.search.attempt_state import bad_exit
from tests.builders import at, document
from tests.fakes.cluster import FakeCluster


@dataclass(frozen=True)
class Wait:
    seconds: float


@dataclass(frozen=True)
class Budget:
    individuals: int


# Besides those two, a trainer's script holds metrics to report, and these.
EXIT, CRASH, LOST, WIPED, RESTART = "exit", "crash", "lost", "lost with its checkpoint", "restart"


class Scripts:
    """What is left of each individual's script. A trainer that starts again resumes from its last metrics."""

    def __init__(self, scripts):
        self._left, self._checkpoints = [list(script) for script in scripts], {}

    def begin(self, index):
        if index in self._checkpoints:
            self._left[index].insert(0, self._checkpoints.pop(index))

    def next(self, index):
        action = self._left[index].pop(0)
        if isinstance(action, dict):
            self._checkpoints[index] = action
        elif action in (EXIT, WIPED):
            self._checkpoints.pop(index, None)
        return LOST if action == WIPED else action


class Clock:
    seconds = 0

    def __call__(self):
        return at(self.seconds)


def with_budget(spec, action):
    return spec.model_copy(
        update={"budget": spec.budget.model_copy(update={"max_individuals": action.individuals})}
    )


def in_this_process(fields, scripts, _):
    spec, clock, scripts = checked_spec(document(**fields)), Clock(), Scripts(scripts)
    running = TrialRunner(Search(spec, spec.seed, str), clock=clock)
    while attempt := running.begin():
        search = running.search
        scripts.begin(attempt.index)
        while running.is_open(attempt):
            action = scripts.next(attempt.index)
            if isinstance(action, dict):
                add_returned(attempt.readings, action)
            elif isinstance(action, Wait):
                clock.seconds += action.seconds
            elif isinstance(action, Budget):
                search.edit(with_budget(search.spec, action))
            elif action in (EXIT, CRASH):
                running.end(attempt, bad_exit(1) if action == CRASH else None)
            else:
                running.close()
                stored = [
                    Individual.model_validate_json(json.dumps(i.to_json()))
                    for i in search.history.individuals
                ]
                running = TrialRunner(Search(search.spec, spec.seed, str, stored), clock=clock)
            running.look(attempt)
    return running.search.history.individuals


def as_subprocesses(fields, scripts, path):
    """Each trainer is a real shell, which runs the lines that it is sent through a pipe."""
    folder, clock, scripts = RunFolder(path / "run"), Clock(), Scripts(scripts)
    os.mkfifo(pipe := path / "pipe")
    command = ["sh", "-c", f'while read -r line; do eval "$line"; done <> {pipe}']
    written = document(**fields | {"trainer": fields.get("trainer", {}) | {"command": command, "gpus": 0}})
    while True:
        with folder.locked(), mock.patch.object(runner, "_POLL_SECONDS", 0.002):
            spec = checked_spec(written)
            search, stored = open_search(folder, "s", written, spec)
            running = runner.Runner(folder, search, stored, machine_for(spec, folder.path), clock)
            director = _direct(search, running, scripts, clock, pipe)
            if running.run(lambda _, director=director: next(director)).completion_time:
                return sorted(folder.individuals(), key=lambda individual: individual.index)


def _direct(search, running, scripts, clock, pipe):
    """Yields to let the runner make a pass."""
    while True:
        training = [i for i in search.history.active.values() if i.status.phase == "Running"]
        if not training:
            yield
            continue
        index, attempt = training[0].index, training[0].attempt
        scripts.begin(index)
        while search.wants(index, attempt):
            action = scripts.next(index)
            if isinstance(action, dict):
                pipe.write_text(f"echo {shlex.quote(json.dumps(action))}\n")
                while search.wants(index, attempt) and _epoch_of(search.history[index]) != action["epoch"]:
                    yield
            elif isinstance(action, Wait):
                clock.seconds += action.seconds
                yield
            elif isinstance(action, Budget):
                search.edit(with_budget(search.spec, action))
            else:
                if action in (EXIT, CRASH):
                    pipe.write_text(f"exit {int(action == CRASH)}\n")
                else:
                    running.interrupt()
                while search.wants(index, attempt):
                    yield


def _epoch_of(individual):
    return individual.status.progress and individual.status.progress.metrics.get("epoch")


def under_the_operator(fields, scripts, _):
    scripts, trainer = Scripts(scripts), fields.get("trainer", {}) | {"image": "train"}
    with FakeCluster(**fields | {"trainer": trainer}) as cluster:
        while cluster.pods:
            pod = cluster.pods[0].run()
            scripts.begin(index := pod.index)
            while pod.exists:
                action = scripts.next(index)
                if isinstance(action, dict):
                    pod.print(json.dumps(action) + "\n")
                elif isinstance(action, Wait):
                    cluster.wait(action.seconds)
                elif isinstance(action, Budget):
                    cluster.edit(budget={"maxIndividuals": action.individuals})
                elif action == RESTART:
                    cluster.restart_operator()
                elif action == LOST:
                    pod.evict()
                else:
                    pod.exit(int(action == CRASH))
        assert cluster.status.completion_time
        return cluster.individuals


RUNNERS = [in_this_process, as_subprocesses, under_the_operator]
