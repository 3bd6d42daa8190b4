"""The runner of a `Study`, whose trainers are the caller's own code. It is told how each trial goes."""

import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from evosearch.api.requests import Request
from evosearch.contract.readings import Readings
from evosearch.history.budget import Verdict
from evosearch.history.roles import links_of
from evosearch.local.driver import Driver
from evosearch.local.folder import replace_file
from evosearch.search.attempt_state import AttemptState, Ended, Failure, Lost, Training

# The user may break off any number of times.
_GIVEN_BACK = Lost("Its trial was interrupted.", is_excused=True)
_LONGEST_TRACEBACK = 8000


@dataclass(eq=False)
class OpenTrial:
    """An attempt that has been handed to the caller."""

    index: int
    number: int
    since: datetime
    readings: Readings


class TrialRunner:
    """One thread at a time may call it."""

    def __init__(self, driver: Driver) -> None:
        self.driver, self.search, self._folder = driver, driver.search, driver.folder
        spec = self.search.spec
        self.limit = spec.parallelism if "parallelism" in spec.model_fields_set else None
        """The most trials that may be open. Without a `parallelism`, the caller decides."""
        self.open: dict[int, OpenTrial] = {}
        self._proposed: list[int] = []
        """The individuals that are launched, and not yet handed out."""

    @property
    def verdict(self) -> Verdict | None:
        return self.driver.last_plan.verdict

    def begin(self) -> OpenTrial | None:
        """The next trial, or None if there is nothing to train now."""
        driver, trial = self.driver, None
        was_active, driver.is_active = driver.is_active, True
        self._read_inbox()
        self._plan(may_launch=True)
        if self._proposed and not self.search.spec.suspend:
            # What the user has asked for goes first.
            proposed = [self.search.history[index] for index in self._proposed]
            first = min(proposed, key=lambda individual: not links_of(individual).request)
            trial = OpenTrial(first.index, first.attempt, driver.clock(), Readings(self.search.spec))
            self._open(trial)
        try:
            driver.flush()
            if not was_active:
                driver.save()
        except OSError:
            if trial:  # the caller never gets it
                self._observe(trial, _GIVEN_BACK)
            raise
        return trial

    def is_open(self, trial: OpenTrial) -> bool:
        return self.open.get(trial.index) is trial

    def look(self, trial: OpenTrial) -> None:
        """Take in what the trial has reported by now. That may close it."""
        if not self.is_open(trial):
            return
        changed = self._observe(trial, Training(trial.since, trial.readings))
        self._read_inbox()
        if not self.is_open(trial) or self.driver.is_time_to_plan:
            self._plan(may_launch=False)
        self.driver.flush()
        if self._folder and changed and self.is_open(trial):
            self._folder.save_latest_report(self.search.history[trial.index])

    def end(self, trial: OpenTrial, failure: Failure | None = None, traceback: str = "") -> None:
        if not self.is_open(trial):
            return
        if failure:
            # On a full disk this raises, so the trial is not blamed for what it could not write.
            self.driver.save()
        folder, name = self._folder, self.search.history[trial.index].name
        output = folder.output_path(name) if folder and folder.output(name).is_dir() else None
        tail = traceback[-_LONGEST_TRACEBACK:].rstrip()
        ended = Ended(trial.since, self.driver.clock(), trial.readings, failure, output, lambda: tail)
        self._observe(trial, ended)
        self._plan(may_launch=False)
        self.driver.flush()
        self.driver.prune()
        if folder and traceback:
            replace_file(folder.log(name), traceback)

    def output_of(self, name: str | None) -> Path | None:
        """The folder for the files of the individual of this name, if the study has a folder."""
        return self._folder.output(name) if self._folder and name else None

    def give_back(self, trial: OpenTrial) -> None:
        """Store what the trial has reported. Its individual will be handed out again."""
        for seen in (Training(trial.since, trial.readings), _GIVEN_BACK):
            if self.is_open(trial):
                self._observe(trial, seen)
        self.driver.flush()

    def take_up(self, trial: OpenTrial) -> None:
        """Open a trial that was given back, unless its individual has been handed out since."""
        if self.search.wants(trial.index, trial.number + 1) and trial.index not in self.open:
            trial.number, trial.since = trial.number + 1, self.driver.clock()
            self._open(trial)

    def request(self, request: Request) -> None:
        """Meet the request at once, or raise UserError."""
        self.driver.submit(request)
        self._plan(may_launch=False)
        self.driver.flush()
        self.driver.raise_if_refused(request)

    def note_function(self, name: str, digest: str) -> bool:
        """Record which function is tuned. Returns whether the folder has scores of another one."""
        driver, folder = self.driver, self._folder
        if not folder:
            return False
        # Each version of Python compiles a function in its own way.
        file = folder.path / f"function.{sys.implementation.cache_tag}"
        is_edited = file.exists() and file.read_text() != digest
        if is_edited and any(individual.status.metrics for individual in self.search.history.finished):
            driver.status = driver.status.but(edited_files=(f"The function {name}",))
            driver.save()
        replace_file(file, digest)
        return bool(driver.status.edited_files)

    def catch_up(self) -> None:
        """Call this every second or so, for the commands that read and steer the folder."""
        if self.driver.is_active:
            self._read_inbox()
        # A folder that is not renewed is shown as silent.
        if self.driver.has_unsaved_changes or self.open or (self.driver.is_active and not self.verdict):
            self.driver.save()

    def close(self) -> None:
        """Give back every trial. The time until the next `begin` does not count towards `maxDuration`."""
        for trial in list(self.open.values()):
            self.give_back(trial)
        self.driver.pause()
        self.catch_up()

    def _read_inbox(self) -> None:
        if self.driver.read_inbox():
            self._plan(may_launch=False)
            self.driver.save()

    def _open(self, trial: OpenTrial) -> None:
        self._proposed = [index for index in self._proposed if index != trial.index]
        self.open[trial.index] = trial
        self._observe(trial, Training(trial.since, trial.readings))

    def _observe(self, trial: OpenTrial, seen: AttemptState) -> bool:
        changed = self.driver.observe(trial.index, trial.number, seen)
        if not self.driver.wants(trial.index, trial.number):
            del self.open[trial.index]
        return changed is not None

    def _plan(self, may_launch: bool) -> None:
        if may_launch:
            self.driver.set_parallelism(self.limit or len(self.open) + 1)
        plan = self.driver.plan({*self.open, *self._proposed}, None if may_launch else 0)
        self._proposed.extend(individual.index for individual in plan.start)
        for individual in plan.changed:
            self.open.pop(individual.index, None)
            if individual.index in self._proposed:
                self._proposed.remove(individual.index)
