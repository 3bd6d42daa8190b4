"""Read where words lie in recordings, from a Kaldi data folder with a CTM or from a manifest."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.speech.aligned import Aligned, audio_path, checked_segment, in_order
from evosearch_trainer.speech.assembly import Segment
from evosearch_trainer.speech.manifest import read_manifest
from evosearch_trainer.tables import read_text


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
