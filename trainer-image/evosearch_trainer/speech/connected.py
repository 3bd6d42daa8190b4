"""`prepare speech`: a keyword corpus from a user's own connected speech and its alignments."""

import functools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.speech.alignments import Aligned, read_alignments
from evosearch_trainer.speech.assembly import UNKNOWN, Part, Segment, Utterance, assemble
from evosearch_trainer.speech.audio import SHORTEST_SECONDS, Samples, read_audio
from evosearch_trainer.speech.corpus import Corpus
from evosearch_trainer.speech.features import KEYWORD_WINDOW, KEYWORDS, find_word, mfcc
from evosearch_trainer.speech.speakers import share_utterances

_LONGEST_SECONDS = 15  # a longer stretch is cut at the next word
_OVERRUN_SECONDS = 0.1


def prepare_speech(source: Path, out: Path, ctm: Path | None, min_count: int) -> Corpus:
    read = functools.lru_cache(maxsize=1)(functools.partial(read_audio, rate=KEYWORDS.rate))
    stretches = sorted(read_alignments(source, ctm), key=lambda aligned: aligned.audio)
    utterances: list[Utterance] = []
    splits: list[str] = []
    for aligned in _with_one_spelling(source, stretches):
        for utterance in _utterances(aligned, read(aligned.audio)):
            utterances.append(utterance)
            splits.append(aligned.split)
    roles = share_utterances(source, [utterance.speaker for utterance in utterances], splits)

    def of(role: list[int]) -> list[Utterance]:
        return [utterances[number] for number in role]

    counts = Counter(segment.label for utterance in of(roles.train) for segment in utterance.segments)
    common = {label for label, count in counts.items() if count >= min_count}
    if not common:
        raise TrainerError(f"{source}: no word is said {min_count} times in training; lower --min-count")
    if rare := {segment.label for utterance in utterances for segment in utterance.segments} - common:
        notice(f"{source}: {len(rare)} words said under {min_count} times in training become {UNKNOWN}")
        utterances = [_keep_only(common, utterance) for utterance in utterances]
    parts = {
        "train": Part(of(roles.train)),
        "validation": Part(of(roles.targets), of(roles.keywords)),
        "test": Part(of(roles.test_targets), of(roles.test_keywords)),
    }
    return assemble(source, parts, KEYWORDS, KEYWORD_WINDOW, out)


def _with_one_spelling(source: Path, stretches: list[Aligned]) -> list[Aligned]:
    """Spell `Seven` and `seven` as the commoner of the two. `A` and `a` may well be two labels."""
    counts = Counter(segment.label for aligned in stretches for segment in aligned.segments)
    commonest: dict[str, str] = {}
    spelling = {
        label: commonest.setdefault(label.casefold(), label) if len(label) > 1 else label
        for label, _ in counts.most_common()
    }
    if changed := [label for label in spelling if spelling[label] != label]:
        notice(f"{source}: joining {listed(changed)} with the words that differ from them only in case")
    return [
        replace(aligned, segments=[replace(s, label=spelling[s.label]) for s in aligned.segments])
        for aligned in stretches
    ]


def _utterances(aligned: Aligned, recording: Samples) -> Iterator[Utterance]:
    seconds, last = len(recording) / KEYWORDS.rate, aligned.segments[-1]
    if math.isinf(last.end):
        word = find_word(aligned.audio, recording, KEYWORDS.rate)
        spoken = Segment(word.start / KEYWORDS.rate, word.stop / KEYWORDS.rate, last.label)
        aligned = replace(aligned, segments=[spoken])
    elif last.end > seconds + _OVERRUN_SECONDS:
        raise TrainerError(
            f"{aligned.audio}: lasts {seconds:.2f} s, and {last.label!r} is to end at {last.end:g}; "
            "times must be in seconds"
        )
    starts = [aligned.start]
    groups: list[list[Segment]] = [[]]
    for segment in aligned.segments:
        if groups[-1] and segment.start - starts[-1] > _LONGEST_SECONDS:
            starts.append(segment.start)
            groups.append([])
        groups[-1].append(segment)
    for start, end, group in zip(starts, [*starts[1:], min(aligned.end, seconds)], groups, strict=True):
        if end - start >= SHORTEST_SECONDS:
            samples = recording[round(start * KEYWORDS.rate) : round(end * KEYWORDS.rate)]
            segments = [Segment(max(0, s.start - start), max(0, s.end - start), s.label) for s in group]
            yield Utterance(aligned.speaker, mfcc(samples, KEYWORDS), segments)


def _keep_only(words: set[str], utterance: Utterance) -> Utterance:
    segments = [s if s.label in words else replace(s, label=UNKNOWN) for s in utterance.segments]
    return replace(utterance, segments=segments)
