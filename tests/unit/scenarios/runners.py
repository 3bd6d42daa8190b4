"""The three runners behind one interface, each playing the same scripted trainers.

`train` runs the search to its end. A test may then `edit` it and train on, and read its `individuals` and
its `status`.
"""

import json
import os
import shlex
from dataclasses import dataclass
from datetime import timedelta
from unittest import mock

from evosearch.api.requests import Request
from evosearch.contract.readings import add_returned
from evosearch.kube.client import INDIVIDUALS
from evosearch.local import runner
from evosearch.local.driver import open_folder
from evosearch.local.folder import RunFolder
from evosearch.local.inbox import Inbox
from evosearch.local.machine import machine_for
from evosearch.local.trial_runner import TrialRunner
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
LOST_WHEN_DONE, STOPPED_BY_HAND = "lost, with nothing left to report", "stopped by hand"


class Scripts:
    """What is left of each individual's script. A trainer that starts again resumes from its last metrics."""

    def __init__(self, script_of):
        self._script_of, self._left, self._checkpoints = script_of, {}, {}

    def begin(self, individual):
        if (index := individual.index) not in self._left:
            self._left[index] = list(self._script_of(individual))
        if index in self._checkpoints:
            self._left[index].insert(0, self._checkpoints.pop(index))

    def next(self, index):
        action = self._left[index].pop(0)
        if isinstance(action, dict):
            self._checkpoints[index] = action
        elif action in (EXIT, WIPED, LOST_WHEN_DONE):
            self._checkpoints.pop(index, None)
        return LOST if action in (WIPED, LOST_WHEN_DONE) else action


def epochs(*scores, first=1, **metrics):
    return [
        {"epoch": epoch, "score": score} | {name: values[epoch - first] for name, values in metrics.items()}
        for epoch, score in enumerate(scores, first)
    ]


class InAFolder:
    def __init__(self, fields, path):
        self.folder, self._written, self._now = RunFolder(path / "run"), document(**fields), at(0)

    def clock(self):
        return self._now

    def train(self, script_of):
        scripts, has_ended = Scripts(script_of), False
        while not has_ended:
            with self.folder.locked():
                has_ended = self._run(open_folder(self.folder, "s", self._written, clock=self.clock), scripts)

    def edit(self, **fields):
        self._written |= fields

    def delete(self, individual):
        self.folder.rewrite([other for other in self.individuals if other.name != individual.name])

    @property
    def individuals(self):
        return sorted(self.folder.individuals(), key=lambda individual: individual.index)

    @property
    def status(self):
        return self.folder.search().status

    def _steer(self, index, action):
        if isinstance(action, Wait):
            self._now += timedelta(seconds=action.seconds)
        elif isinstance(action, Budget):
            Inbox(self.folder).put_edit({"budget": {"maxIndividuals": action.individuals}})
        else:
            Inbox(self.folder).put(Request(id=f"stop-{index}", stop=str(index)))


def _is_steering(action):
    return isinstance(action, Wait | Budget) or action == STOPPED_BY_HAND


class InThisProcess(InAFolder):
    def _run(self, driver, scripts):
        running = TrialRunner(driver)
        while (trial := running.begin()) or not running.verdict:
            if not trial:
                self._now = driver.last_plan.wake_at
                continue
            scripts.begin(driver.search.history[trial.index])
            while running.is_open(trial):
                action = scripts.next(trial.index)
                if isinstance(action, dict):
                    add_returned(trial.readings, action)
                elif _is_steering(action):
                    self._steer(trial.index, action)
                elif action in (EXIT, CRASH):
                    running.end(trial, bad_exit(1) if action == CRASH else None)
                else:
                    running.close()
                    return False
                running.look(trial)
        running.close()
        return True


class AsSubprocesses(InAFolder):
    """Each trainer is a real shell, which runs the lines that it is sent through a pipe."""

    def __init__(self, fields, path):
        self._pipe = path / "pipe"
        os.mkfifo(self._pipe)
        command = ["sh", "-c", f'while read -r line; do eval "$line"; done <> {self._pipe}']
        super().__init__(
            fields | {"trainer": fields.get("trainer", {}) | {"command": command, "gpus": 0}}, path
        )

    def _run(self, driver, scripts):
        running = runner.Runner(driver, machine_for(driver.search.spec, self.folder.path))
        director = self._direct(driver, running, scripts)
        with mock.patch.object(runner, "_POLL_SECONDS", 0.002):
            return running.run(lambda _: next(director)).completion_time

    def _direct(self, driver, running, scripts):
        """Yields to let the runner make a pass."""
        search = driver.search
        while True:
            training = [i for i in search.history.active.values() if i.status.phase == "Running"]
            if not training:
                if driver.last_plan.obstacle:
                    self._now = driver.last_plan.wake_at
                yield
                continue
            index, attempt = training[0].index, training[0].attempt
            scripts.begin(training[0])
            while search.wants(index, attempt):
                action = scripts.next(index)
                if isinstance(action, dict):
                    self._pipe.write_text(f"echo {shlex.quote(json.dumps(action))}\n")
                    while (
                        search.wants(index, attempt) and _epoch_of(search.history[index]) != action["epoch"]
                    ):
                        yield
                elif _is_steering(action):
                    self._steer(index, action)
                    yield
                else:
                    if action in (EXIT, CRASH):
                        self._pipe.write_text(f"exit {int(action == CRASH)}\n")
                    else:
                        running.interrupt()
                    while search.wants(index, attempt):
                        yield


def _epoch_of(individual):
    return individual.status.progress and individual.status.progress.metrics.get("epoch")


class UnderTheOperator(FakeCluster):
    def __init__(self, fields, _):
        super().__init__(**fields | {"trainer": fields.get("trainer", {}) | {"image": "train"}})

    def train(self, script_of):
        scripts = Scripts(script_of)
        with self:
            while self.pods or not self.status.completion_time:
                assert self.clock() < at(3600), "The search neither ends nor trains."
                if self.pods and "-prune-" in self.pods[0].name:
                    self.pods[0].exit()
                elif self.pods:
                    self._play(self.pods[0].run(), scripts)

    def delete(self, individual):
        self.api.remove(INDIVIDUALS, individual.name)

    def _play(self, pod, scripts):
        index = pod.index
        scripts.begin(next(individual for individual in self.individuals if individual.index == index))
        while pod.exists:
            action = scripts.next(index)
            if isinstance(action, dict):
                pod.print(json.dumps(action) + "\n")
            elif isinstance(action, Wait):
                self.wait(action.seconds)
            elif isinstance(action, Budget):
                self.edit(budget={"maxIndividuals": action.individuals})
            elif action == STOPPED_BY_HAND:
                self.edit(requests=[{"id": f"stop-{index}", "stop": str(index)}])
            elif action == RESTART:
                self.restart_operator()
            elif action == LOST:
                pod.evict()
            else:
                pod.exit(int(action == CRASH))


RUNNERS = [InThisProcess, AsSubprocesses, UnderTheOperator]
