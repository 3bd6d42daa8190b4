"""Read a table that has a row for each spoken word."""

import hashlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.speech.aligned import Aligned, audio_path, checked_segment, in_order
from evosearch_trainer.speech.assembly import Segment
from evosearch_trainer.splits import SPLIT_NAMES, check_case
from evosearch_trainer.tables import Table, read_table


class _Owner(NamedTuple):
    speaker: str
    split: str  # empty for what is left out


def read_manifest(path: Path) -> list[Aligned]:
    table = read_table(path, ["audio", "label"])
    # One recording has one name, however its rows spell the path.
    files = [os.path.normpath(file.replace("\\", "/")) for file in table.column("audio")]
    written = dict(zip(files, table.column("audio"), strict=True))
    if table.has("speaker"):
        speakers = table.names_in("speaker")
    else:
        notice(f"{path}: has no speaker column, so each recording counts as one, and sets may share voices")
        originals = _originals({file: audio_path(path.parent, written[file]) for file in sorted(written)})
        speakers = [originals[file] for file in files]
    # Or one voice could be in both training and test.
    check_case(path, "speakers", speakers)
    owners = map(_Owner, speakers, _splits(table))
    found: dict[str, dict[Segment, _Owner]] = defaultdict(dict)
    for file, segment, owner in zip(files, _segments(table), owners, strict=True):
        found[file][segment] = owner
    return [
        turn
        for file in sorted(found)
        for turn in _turns(path, audio_path(path.parent, written[file]), found[file])
        if turn.split
    ]


def _originals(recordings: dict[str, Path]) -> dict[str, str]:
    """The first name under which each recording appears, so that its copies stay in its split."""
    first_names: dict[bytes, str] = {}
    return {
        name: first_names.setdefault(hashlib.sha256(path.read_bytes()).digest(), name)
        for name, path in recordings.items()
    }


def _splits(table: Table) -> list[str]:
    if not table.has("split"):
        return ["train"] * len(table.rows)
    given = table.column("split")
    splits = [SPLIT_NAMES.get(split.casefold(), "") for split in given]
    if "train" not in splits:
        raise TrainerError(f"{table.path}: no row's split is 'train'; it has {listed(sorted(set(given)))}")
    if others := Counter(split for split in given if split.casefold() not in SPLIT_NAMES):
        notice(f"{table.path}: leaving out {others.total()} rows whose split is {listed(others)}")
    return splits


def _segments(table: Table) -> list[Segment]:
    labels = table.names_in("label")
    times = [name for name in ("start", "end") if table.has(name)]
    if not any(any(table.column(name, may_be_empty=True)) for name in times):
        return [Segment(0, math.inf, label) for label in labels]
    rows = zip(table.lines, table.numbers("start"), table.numbers("end"), labels, strict=True)
    return [
        checked_segment(f"{table.path}, line {line}", start, end, label) for line, start, end, label in rows
    ]


def _turns(table: Path, audio: Path, owners: dict[Segment, _Owner]) -> Iterator[Aligned]:
    """Cut a recording wherever the speaker or the split changes."""
    if len(owners) > 1 and any(math.isinf(segment.end) for segment in owners):
        raise TrainerError(
            f"{table}: gives {audio.name} several words, so it needs the columns start and end"
        )
    start = 0.0
    turn: list[Segment] = []
    for segment in in_order(f"{table}, {audio.name}", list(owners)):
        if turn and owners[segment] != owners[turn[0]]:
            yield Aligned(audio, owners[turn[0]].speaker, start, segment.start, turn, owners[turn[0]].split)
            start, turn = segment.start, []
        turn.append(segment)
    yield Aligned(audio, owners[turn[0]].speaker, start, math.inf, turn, owners[turn[0]].split)
