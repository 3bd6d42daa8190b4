"""`evosearch run`: the local runner, with signals and a progress bar around it."""

import contextlib
import errno
import json
import select
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.cli import winner
from evosearch.cli.announcing import announcing
from evosearch.cli.terminal import notice, say, somebody_can_type
from evosearch.cli.validate_log import listed
from evosearch.errors import UserError
from evosearch.local.driver import merged_spec, open_folder, with_parameters_by_name
from evosearch.local.folder import RunFolder
from evosearch.local.inbox import Inbox
from evosearch.local.inputs import note_outputs, working_directory
from evosearch.local.machine import machine_for
from evosearch.local.runner import Runner
from evosearch.report.progress import finished_count
from evosearch.report.wording import counted, duration
from evosearch.sources import open_source
from evosearch.specfile.advice import aims, spec_warnings
from evosearch.specfile.documents import WrittenSearch, search_in
from evosearch.specfile.overrides import overridden


def run(file: Path | None, path: Path | None, name: str | None, settings: list[str]) -> int:
    """Returns the exit code."""
    written = _search_to_run(file, path, name)
    written = WrittenSearch(written.name, overridden(written.spec, settings))
    folder = RunFolder(path or Path("runs", written.name))
    begun = folder.status_if_begun()
    if written.checked(begun).suspend and file:
        raise SpecError("spec.suspend: is set, so nothing would start; add --set suspend=false")
    merged = WrittenSearch(written.name, merged_spec(folder, written.spec)) if file else written
    machine = machine_for(merged.checked(begun), working_directory(folder))
    with _resumable(folder), folder.locked():
        driver = open_folder(folder, written.name, written.spec, machine.directory, is_applied=bool(file))
        search, spec = driver.search, driver.search.spec
        for message in machine.notices:
            notice(message)
        if kept := list(
            _differences(with_parameters_by_name(written.spec), with_parameters_by_name(merged.spec))
        ):
            notice(f"Keeping what was edited in the folder: {', '.join(kept)}.")
        warnings = search.warnings.about(search.history, driver.status)
        for warning in (*spec_warnings(spec, machine.directory), *warnings):
            notice(f"warning: {warning}")
        done = counted(len(search.history.finished), "individual")
        verb = f"Resuming after {done}" if len(search.history) else "Searching"
        how = f"{spec.algorithm.name}, seed {search.seed}, {len(machine.slots)} at once"
        notice(f"{verb} in {folder.path}: {how}. {aims(spec)}")
        runner = Runner(driver, machine)
        with _signals_to(runner.interrupt) as received, announcing(search, warnings) as show:
            is_attended = somebody_can_type()
            status = runner.run(_with_obstacles(show, folder, is_attended), is_attended)
        note_outputs(folder)
    tried = counted(finished_count(status), "individual")
    finished = status.condition("Finished")
    if status.question and not received:
        return 1
    if not status.completion_time or not finished:
        notice(f"Stopped after {tried}. Run the same command again to resume.")
        return 128 + received[0]
    finals = f" and {counted(status.counts.finals, 'final')}" if status.counts.finals else ""
    spent = f"{tried}{finals} in {duration(status.running_time(status.completion_time))}"
    say(f"{status.phase} ({finished.reason}) after {spent}: {finished.message}")
    source = open_source(folder=folder.path)
    snapshot = source.snapshot()
    if snapshot.winner:
        say(winner.described(source, snapshot, snapshot.winner))
    return 0 if status.phase == "Succeeded" else 1


def _search_to_run(file: Path | None, path: Path | None, name: str | None) -> WrittenSearch:
    if file:
        return search_in(file, name)
    if not path:
        raise UserError("name a spec file, or with --dir a run folder to resume")
    stored = RunFolder(path).search()
    return WrittenSearch(stored.name, stored.spec)


def _differences(given: Json, merged: Json, prefix: str = "") -> Iterator[str]:
    for field in given | merged:
        one, other = given.get(field), merged.get(field)
        if isinstance(one, dict) and isinstance(other, dict):
            yield from _differences(one, other, f"{prefix}{field}.")
        elif (one or None) != (other or None):
            yield f"{prefix}{field}={json.dumps(other)}"


def _with_obstacles(
    show: Callable[[SearchStatus], None], folder: RunFolder, is_attended: bool
) -> Callable[[SearchStatus], None]:
    """`show`, followed by the search's question, or by a line when it first waits for each reason."""
    told: set[object] = set()
    run_again = f"evosearch run --dir {shlex.quote(str(folder.path))}"

    def show_and_tell(status: SearchStatus) -> None:
        show(status)
        state, question = status.condition("Progressing"), status.question
        if question and (key := question.model_dump_json()) not in told:
            told.add(key)
            notice(f"Waiting ({Reason.SCORE_UNCLEAR}): {question.message}")
            notice(listed(question.candidates, lambda candidate: f"{run_again} {candidate.options}"))
            if is_attended and question.candidates:
                notice("Type its number and press Enter, or choose it in the dashboard.")
        elif question and is_attended and select.select([sys.stdin], [], [], 0)[0]:
            choices = {str(place): each for place, each in enumerate(question.candidates, 1)}
            if chosen := choices.get(sys.stdin.readline().strip()):
                Inbox(folder).put_edit({"objective": chosen.changes})
        elif (
            state
            and state.status == "False"
            and not (status.completion_time or question or state.reason in told)
        ):
            told.add(state.reason)
            notice(f"Waiting ({state.reason}): {state.message}")
            if state.reason == Reason.SUSPENDED:
                notice(
                    f"Resume it in the dashboard, or press Ctrl-C and run `{run_again} --set suspend=false`."
                )

    return show_and_tell


@contextlib.contextmanager
def _resumable(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        cause = f"{error.filename or folder.path}: {error.strerror}"
        raise UserError(f"{cause}. Make room, and run the same command again to resume.") from None


@contextlib.contextmanager
def _signals_to(interrupt: Callable[[], None]) -> Iterator[list[int]]:
    """The first signal ends the run in good order. A second does not wait for the trainers."""
    received: list[int] = []

    def handle(number: int, _: FrameType | None) -> None:
        if received:
            raise SystemExit(128 + number)
        received.append(number)
        interrupt()

    kinds = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, SIGHUP is ignored and has to stay so.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        kinds.append(signal.SIGHUP)
    before = {kind: signal.signal(kind, handle) for kind in kinds}
    try:
        yield received
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
