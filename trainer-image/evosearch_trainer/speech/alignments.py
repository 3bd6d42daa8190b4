"""Read where words lie in recordings, from a Kaldi data folder with a CTM or from a manifest."""

import hashlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.speech.assembly import Segment
from evosearch_trainer.splits import SPLIT_NAMES, check_case, standard_splits
from evosearch_trainer.tables import Table, read_table, read_text

_OVERLAP_SECONDS = 0.025  # rounded times overlap a little


@dataclass(frozen=True)
class Aligned:
    """One speaker's stretch of a recording. All times count from the start of the recording."""

    audio: Path
    speaker: str
    start: float
    end: float  # infinite for "to the end"
    segments: list[Segment]  # One that never ends stands for the only word of its recording.
    split: str = "train"


def audio_path(folder: Path, written: str) -> Path:
    """A path that was written on Windows is found too."""
    path = folder / written
    return path if path.exists() else folder / written.replace("\\", "/")


def checked_segment(where: str, start: float, end: float, label: str) -> Segment:
    if not 0 <= start <= end:
        raise TrainerError(f"{where}: runs from {start:g} s to {end:g} s")
    return Segment(float(start), float(end), label)


def in_order(where: str, segments: list[Segment]) -> list[Segment]:
    ordered = sorted(segments, key=lambda segment: (segment.start, segment.end))
    for first, second in pairwise(ordered):
        if second.start < first.end - _OVERLAP_SECONDS:
            raise TrainerError(f"{where}: {first.label!r} and {second.label!r} overlap at {second.start:g} s")
    return ordered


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
    splits = standard_splits(given)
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
    ordered = in_order(f"{table}, {audio.name}", list(owners))
    turns = [(owner, list(segments)) for owner, segments in groupby(ordered, owners.__getitem__)]
    cuts = [0.0, *(segments[0].start for _, segments in turns[1:]), math.inf]
    for (owner, segments), (start, end) in zip(turns, pairwise(cuts), strict=True):
        yield Aligned(audio, owner.speaker, start, end, segments, owner.split)


def read_alignments(source: Path, ctm: Path | None) -> list[Aligned]:
    if source.is_dir():
        return _read_kaldi(source, ctm or _find_ctm(source))
    if ctm:
        raise TrainerError(f"{source}: --ctm goes with a Kaldi data folder, and this is not a folder")
    return read_manifest(source)


def _find_ctm(folder: Path) -> Path:
    found = sorted([*folder.glob("ctm"), *folder.glob("[!.]*.ctm")])
    if len(found) != 1:
        names = listed(path.name for path in found) or "no CTM file"
        raise TrainerError(f"{folder}: holds {names}; name the alignments with --ctm")
    return found[0]


def _read_kaldi(folder: Path, ctm: Path) -> list[Aligned]:
    recordings = _read_wav_scp(folder / "wav.scp")
    spans = _read_spans(folder / "segments", recordings)
    speakers = {name: name for name in spans}
    if (folder / "utt2spk").exists():
        speakers = {fields[0]: fields[1] for _, fields in _lines(folder / "utt2spk", "UTTERANCE SPEAKER")}
        if missing := spans.keys() - speakers.keys():
            raise TrainerError(f"{folder / 'utt2spk'}: gives no speaker for {listed(sorted(missing))}")
    else:
        notice(f"{folder}: has no utt2spk, so each utterance counts as a speaker")
    words = _read_ctm(ctm, spans)
    if unaligned := spans.keys() - words.keys():
        notice(f"{ctm}: leaving out {len(unaligned)} utterances that it does not align")
    return [
        Aligned(recordings[recording], speakers[name], start, end, in_order(f"{ctm}, {name}", words[name]))
        for name, (recording, start, end) in sorted(spans.items())
        if name in words
    ]


def _read_wav_scp(path: Path) -> dict[str, Path]:
    recordings = {}
    for where, (name, location) in _lines(path, "RECORDING PATH", splits=1):
        if location.endswith("|") or location.startswith("|") or location == "-":
            raise TrainerError(f"{where}: is a command, and commands are never run; list WAV or FLAC files")
        if name in recordings:
            raise TrainerError(f"{where}: lists {name!r} a second time")
        # Kaldi's paths start from the working directory; a folder that was moved often holds its own audio.
        here, beside = audio_path(Path(), location), audio_path(path.parent, location)
        recordings[name] = beside if beside.exists() and not here.exists() else here
    return recordings


def _read_spans(path: Path, recordings: dict[str, Path]) -> dict[str, tuple[str, float, float]]:
    if not path.exists():
        return {name: (name, 0, math.inf) for name in recordings}
    spans = {}
    for where, (name, recording, start, end, *_) in _lines(path, "UTTERANCE RECORDING START END"):
        if recording not in recordings:
            raise TrainerError(f"{where}: wav.scp has no recording {recording!r}")
        last = _seconds(where, end)
        span = checked_segment(where, _seconds(where, start), math.inf if last == -1 else last, name)
        spans[name] = (recording, span.start, span.end)
    return spans


def _read_ctm(path: Path, spans: dict[str, tuple[str, float, float]]) -> dict[str, list[Segment]]:
    """Kaldi's scripts write a CTM by utterance or by recording, and its times count from that one's start."""
    utterances_of = defaultdict(list)
    for name, (recording, _, _) in spans.items():
        utterances_of[recording].append(name)
    words = defaultdict(list)
    for where, (name, _, time, duration, label, *_) in _lines(path, "NAME CHANNEL START DURATION WORD"):
        start = _seconds(where, time) + (spans[name][1] if name in spans else 0)
        word = checked_segment(where, start, start + _seconds(where, duration), label)
        if name not in spans:
            if name not in utterances_of:
                raise TrainerError(f"{where}: {name!r} is neither an utterance nor a recording")
            middle = (word.start + word.end) / 2
            name = next((u for u in utterances_of[name] if spans[u][1] <= middle <= spans[u][2]), "")
            if not name:
                raise TrainerError(f"{where}: no utterance in the segments file covers {time} s")
        elif word.start > spans[name][2]:
            raise TrainerError(f"{where}: starts after {name!r} has ended; times count from its start")
        words[name].append(word)
    return words


def _lines(path: Path, form: str, splits: int = -1) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        fields = line.strip().split(maxsplit=splits)
        if fields and not fields[0].startswith((";;", "#")):
            if len(fields) < len(form.split()):
                raise TrainerError(f"{path}, line {number}: expected {form}")
            yield f"{path}, line {number}", fields


def _seconds(where: str, text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise TrainerError(f"{where}: {text!r} is not a number of seconds")
    return seconds
