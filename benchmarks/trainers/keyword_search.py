"""How well `predict` and `threshold` serve on speakers that the model has not heard.

The takes of the two sets of test speakers are shuffled into one recording for each speaker, once as they
are and once trimmed to connected speech. The validation's keyword speakers give the examples.
"""

import argparse
import functools
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import torch

from evosearch_trainer.nuclei.listening import Listener
from evosearch_trainer.saved import load
from evosearch_trainer.speech.audio import read_audio
from evosearch_trainer.speech.corpus import open_corpus
from evosearch_trainer.speech.digits import takes_by_speaker
from evosearch_trainer.speech.features import KEYWORDS, find_word
from evosearch_trainer.speech.keywords import best_threshold

RATE = KEYWORDS.rate
MARGINS = {"with pauses": RATE, "connected": 3 * RATE // 100}  # in samples, on each side of a word
EXAMPLE_COUNTS = (1, 3, 5)
DRAWS = 2


def write_talk(path, takes, margin, random):
    """Returns the start, end and label of each word."""
    pieces, words, length = [], [], 0
    for take in random.permutation(takes):
        clip = read_audio(take.path, RATE)
        word = find_word(take.path, clip, RATE)
        first = max(0, word.start - margin)
        pieces.append(clip[first : word.stop + margin])
        words.append(((length + word.start - first) / RATE, (length + word.stop - first) / RATE, take.word))
        length += len(pieces[-1])
    soundfile.write(path, np.concatenate(pieces), RATE)
    return words


def edit_distance(said, heard):
    row = list(range(len(heard) + 1))
    for count, word in enumerate(said, 1):
        above, row = row, [count]
        for place, other in enumerate(heard):
            row.append(min(above[place] + (word != other), above[place + 1] + 1, row[-1] + 1))
    return row[-1]


def judge(hits, talks, word):
    """Whether each hit is `right`, a `repeat` of a nearer one, or `wrong`."""
    verdicts, found = [], set()
    for hit in hits:
        middle = (hit["start"] + hit["end"]) / 2
        under = [(hit["file"], s) for s, e, said in talks[hit["file"]] if s <= middle < e and said == word]
        verdicts.append("wrong" if not under else "repeat" if under[0] in found else "right")
        found.update(under)
    return np.array(verdicts)


def measure_search(listener, folder, talks, corpus, examples, word):
    hits = listener.find_keyword(examples, folder)
    verdicts = judge(hits, talks, word)
    spoken = sum(said == word for words in talks.values() for *_, said in words)
    right, distances = verdicts == "right", np.array([hit["distance"] for hit in hits])
    ranks = np.arange(1, len(hits) + 1)
    f1_at_rank = 2 * right.cumsum() / (spoken + ranks)
    threshold = best_threshold(listener.try_thresholds(examples, word, corpus))["threshold"]
    taken = right[distances <= threshold]
    return {
        "AP": (right.cumsum() / ranks)[right].sum() / spoken,
        "repeats": np.mean(verdicts[:spoken] == "repeat"),
        "F1 at the suggested threshold": 2 * taken.sum() / (spoken + len(taken)),
        "F1 at the best one": f1_at_rank.max(),
    }


def measure(listener, folder, talks, corpus, voices):
    labels = list(listener.label(folder))
    said = {file: [word for *_, word in words] for file, words in talks.items()}
    errors = sum(edit_distance(said[f], [r["label"] for r in labels if r["file"] == f]) for f in said)
    count = sum(map(len, said.values()))
    print(f"  {count} words are labelled as {len(labels)}, with a word error rate of {errors / count:.3f}")
    for size in EXAMPLE_COUNTS:
        random, results = np.random.default_rng(0), []
        for word in sorted({take.word for take in voices}) * DRAWS:
            examples = random.permutation([take.path for take in voices if take.word == word])[:size]
            results.append(measure_search(listener, folder, talks, corpus, list(examples), word))
        means = ", ".join(f"{name} {np.mean([r[name] for r in results]):.3f}" for name in results[0])
        print(f"  {size} examples: {means}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="trained on that corpus")
    parser.add_argument("corpus", type=Path, help="a corpus from `prepare digits`")
    parser.add_argument("recordings", type=Path, help="what the corpus was prepared from")
    options = parser.parse_args()
    listener = Listener(load(options.model), torch.device("cpu"))
    listener.hear = functools.cache(listener.hear)
    takes, speakers = takes_by_speaker(options.recordings, False), open_corpus(options.corpus).speakers
    voices = [take for speaker in speakers["validation keywords"] for take in takes[speaker]]
    for manner, margin in MARGINS.items():
        print(manner)
        with tempfile.TemporaryDirectory() as folder:
            random, talks = np.random.default_rng(0), {}
            for speaker in speakers["test"] + speakers["test keywords"]:
                path = f"{folder}/{speaker}.wav"
                talks[path] = write_talk(path, takes[speaker], margin, random)
            measure(listener, Path(folder), talks, options.corpus, voices)


if __name__ == "__main__":
    main()
