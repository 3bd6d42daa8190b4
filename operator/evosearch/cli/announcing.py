"""What `evosearch run` shows while the search goes on.

A terminal gets a bar, and a line for each failure, new best and final. A log gets one for every individual.
"""

import contextlib
import textwrap
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.cli.terminal import console, printable
from evosearch.history.roles import links_of
from evosearch.report.progress import finished_count, seconds_left, share_done
from evosearch.report.wording import counted, duration, in_one_line, number, score_at_step
from evosearch.search import Search
from evosearch.sources.snapshot import last_score


@contextlib.contextmanager
def announcing(search: Search, warnings_told: Iterable[str]) -> Iterator[Callable[[SearchStatus], None]]:
    """Gives the function to call after each pass of the runner."""
    output = console(stderr=True)
    news = _News(search, output, warnings_told)
    if not output.is_terminal:
        yield news.tell
        return
    columns = BarColumn(24), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=output, transient=True, refresh_per_second=4)
    task = bar.add_task("", total=1)

    def show(status: SearchStatus) -> None:
        news.tell(status)
        now = datetime.now(UTC)
        done = share_done(search.spec, status, now)
        bar.update(task, completed=done, description=_state(search, status, now))

    with bar:
        yield show


class _News:
    def __init__(self, search: Search, output: Console, warnings_told: Iterable[str]) -> None:
        self._search, self._output = search, output
        self._finished_told = len(search.history.ended)
        self._warnings_told = set(warnings_told)
        self._last_failure: str | None = None

    def tell(self, status: SearchStatus) -> None:
        history = self._search.history
        for individual in history.ended[self._finished_told :]:
            self._warn_once(individual.status.warnings, f"{individual.name}: ")
            self._tell_outcome(individual)
        self._finished_told = len(history.ended)
        for individual in history.active.values():
            self._warn_once(individual.status.warnings, f"{individual.name}: ")
        refusals = [f"{each.id} cannot be met: {each.message}" for each in status.refused_requests]
        self._warn_once([*status.warnings, *refusals])

    def _warn_once(self, warnings: Iterable[str], prefix: str = "") -> None:
        for warning in warnings:
            if warning not in self._warnings_told:
                self._warnings_told.add(warning)
                self._print(f"warning: {prefix}{warning}")

    def _tell_outcome(self, individual: Individual) -> None:
        status = individual.status
        has_failed = status.phase == "Failed"
        finalist = links_of(individual).finalist
        is_news = has_failed or finalist or individual is self._search.history.best
        if is_news or not self._output.is_terminal:
            role = f"  final of {finalist}" if finalist else ""
            self._print(f"{individual.name}{role}  {_outcome(self._search, individual)}")
        # A failure that repeats has its trainer's last lines shown only the first time.
        if has_failed and status.log_tail and individual.symptom != self._last_failure:
            self._last_failure = individual.symptom
            self._print(textwrap.indent(printable(status.log_tail), "  | "))

    def _print(self, text: str) -> None:
        self._output.print(printable(text), soft_wrap=True)


def _outcome(search: Search, individual: Individual) -> str:
    status, metric = individual.status, search.spec.objective.metric
    parameters = in_one_line(individual.spec.parameters)
    if status.score is not None:
        line = f"{metric} {number(status.score)}  {parameters}"
        return f"{line}  (best so far)" if individual is search.history.best else line
    cause = f"{status.reason}: {status.message}"
    if status.phase != "Stopped":
        return cause
    if last := last_score(individual):
        return f"{metric} {score_at_step(last)}  {parameters}  {cause}"
    return f"{parameters}  {cause}"


def _state(search: Search, status: SearchStatus, now: datetime) -> str:
    parts = [f"{finished_count(status)} done", f"{status.counts.running} running"]
    if search.is_in_finals:
        parts.append(f"{counted(status.counts.finals, 'final')} done")
    elif search.spec.algorithm.name in ("GA", "CMA-ES", "PBT"):
        parts.append(f"generation {status.generation}")
    if status.best:
        parts.append(f"best {number(status.best.score)}")
    if left := seconds_left(search.spec, status, now):
        parts.append(f"{duration(left)} left")
    return ", ".join(parts)
