"""`evosearch run`: the local runner, with signals and a progress bar around it."""

import contextlib
import signal
import textwrap
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from types import FrameType

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.cli import winner
from evosearch.cli.progress import finished_count, seconds_left, share_done
from evosearch.cli.terminal import console, notice, printable, say
from evosearch.errors import UserError
from evosearch.local.folder import RunFolder
from evosearch.local.machine import machine_for
from evosearch.local.opening import open_search
from evosearch.local.runner import Runner
from evosearch.report.wording import counted, duration, in_one_line, number
from evosearch.search import Search
from evosearch.sources import open_source
from evosearch.specfile.documents import WrittenSearch, search_in
from evosearch.specfile.overrides import overridden
from evosearch.specfile.placeholders import placeholder_warnings


def run(file: Path | None, path: Path | None, name: str | None, settings: list[str]) -> int:
    """Returns the exit code."""
    written = _search_to_run(file, path, name)
    written = WrittenSearch(written.name, overridden(written.spec, settings))
    spec = written.checked()
    if spec.suspend:
        raise SpecError("spec.suspend: is set, so nothing would start; add --set suspend=false")
    machine, folder = machine_for(spec), RunFolder(path or Path("runs", written.name))
    with folder.locked():
        search, stored = open_search(folder, written.name, written.spec, spec)
        for message in (*machine.notices, *(f"warning: {slip}" for slip in placeholder_warnings(spec))):
            notice(message)
        done = len(search.history.finished)
        verb = f"Resuming after {counted(done, 'individual')}" if len(search.history) else "Searching"
        how = f"{spec.algorithm.name}, seed {search.seed}, {len(machine.slots)} at once"
        notice(f"{verb} in {folder.path}: {how}.")
        runner = Runner(folder, search, stored, machine)
        with _signals_to(runner.interrupt) as received, _progress_bar(search) as show:
            status = runner.run(show)
    tried = counted(finished_count(status), "individual")
    if not (status.completion_time and (finished := status.condition("Finished"))):
        notice(f"Stopped after {tried}. Run the same command again to resume.")
        return 128 + received[0]
    spent = f"{tried} in {duration(status.active_seconds)}"
    say(f"{status.phase} ({finished.reason}) after {spent}: {finished.message}")
    if search.history.best:
        location = open_source(folder=folder.path).files_location(search.history.best)
        say(winner.described(search.spec, search.history.best, location))
    return 0 if status.phase == "Succeeded" else 1


def _search_to_run(file: Path | None, path: Path | None, name: str | None) -> WrittenSearch:
    if file:
        return search_in(file, name)
    if not path:
        raise UserError("name a spec file, or with --dir a run folder to resume")
    stored = RunFolder(path).search()
    return WrittenSearch(stored.name, stored.spec)


@contextlib.contextmanager
def _signals_to(interrupt: Callable[[], None]) -> Iterator[list[int]]:
    """The first signal ends the run in good order. A second does not wait for the trainers."""
    received: list[int] = []

    def handle(number: int, _: FrameType | None) -> None:
        if received:
            raise SystemExit(128 + number)
        received.append(number)
        interrupt()

    # Under nohup, SIGHUP is ignored and has to stay so.
    hang_up = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM, *hang_up)}
    try:
        yield received
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


@contextlib.contextmanager
def _progress_bar(search: Search) -> Iterator[Callable[[SearchStatus], None]]:
    """A terminal gets a bar, and a line for each failure and each new best. A log gets every individual."""
    output, history = console(stderr=True), search.history
    columns = BarColumn(24), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(
        *columns, console=output, transient=True, disable=not output.is_terminal, refresh_per_second=4
    )
    task = bar.add_task("", total=1)
    told, last_failure = len(history.finished), None

    def show(status: SearchStatus) -> None:
        nonlocal told, last_failure
        for individual in history.finished[told:]:
            is_best, has_failed = individual is history.best, individual.status.phase == "Failed"
            if is_best or has_failed or not output.is_terminal:
                output.print(printable(_outcome(search, individual, is_best)), soft_wrap=True)
            if has_failed and individual.status.message != last_failure and individual.status.log_tail:
                last_failure = individual.status.message
                output.print(textwrap.indent(printable(individual.status.log_tail), "  | "), soft_wrap=True)
        told, now = len(history.finished), datetime.now(UTC)
        bar.update(
            task, completed=share_done(search.spec, status, now), description=_state(search, status, now)
        )

    with bar if output.is_terminal else contextlib.nullcontext():
        yield show


def _outcome(search: Search, individual: Individual, is_best: bool) -> str:
    status = individual.status
    if status.score is None:
        return f"{individual.name}  {status.reason}: {status.message}"
    score = f"{search.spec.objective.metric} {number(status.score)}"
    return (
        f"{individual.name}  {score}  {in_one_line(individual.spec.parameters)}" + "  (best so far)" * is_best
    )


def _state(search: Search, status: SearchStatus, now: datetime) -> str:
    left = seconds_left(search.spec, status, now)
    parts = [
        f"{finished_count(status)} done, {status.counts.running} running",
        f"generation {status.generation}" if search.spec.algorithm.name in ("GA", "CMA-ES") else "",
        f"best {number(status.best.score)}" if status.best else "",
        f"{duration(left)} left" if left else "",
    ]
    return ", ".join(filter(None, parts))
