"""Small data that a network can learn, and a way to run the program on it."""

import contextlib
import io
import json
import sys
from unittest import mock

import numpy as np
import soundfile
import torch

from evosearch_trainer.cli import main

RATE = 8000
WORD_SECONDS = 0.2
PITCHES = {"0": (300, 900), "1": (1400, 600), "2": (2000, 2800)}  # where each word's glide starts and ends
TINY_CNN = [
    "--embedding-size=16",
    "--channels=16",
    "--hidden-size=8",
    "--batch-size=10",
    "--learning-rate=0.02",
]


def run(*arguments):
    """Run evosearch-trainer in this process, and return the JSON objects that it prints."""
    printed = io.StringIO()
    argv = ["evosearch-trainer", *map(str, arguments)]
    try:
        with mock.patch.object(sys, "argv", argv), contextlib.redirect_stdout(printed):
            main()
    except SystemExit as end:
        if end.code:
            raise
    finally:
        torch.set_flush_denormal(False)  # Other tests need subnormal numbers.
    # The running number of `report()` counts through all the runs in this process.
    records = map(json.loads, printed.getvalue().splitlines())
    return [{name: value for name, value in record.items() if name != "evosearch"} for record in records]


def refusal(*arguments):
    """The message with which the program ends."""
    try:
        run(*arguments)
    except SystemExit as end:
        return end.code
    raise AssertionError("the program succeeded")


def graph(frames, rate=0.01, **nuclei):
    """Each keyword gives a nucleus's inputs. Hidden nuclei have 16 units."""
    entries = [{"name": name, "size": 16, "learningRate": rate, "inputs": i} for name, i in nuclei.items()]
    del entries[-1]["size"]
    return {"frames": frames, "nuclei": entries}


def network_option(frames, rate=0.01):
    return "--network=" + json.dumps(graph(frames, rate, hidden=["input"], output=["frame1", "hidden"]))


def word(label, voice=1.0, rate=RATE):
    pitch = voice * np.linspace(*PITCHES[label], round(WORD_SECONDS * rate))
    return 0.5 * np.sin(2 * np.pi * np.cumsum(pitch) / rate)


def speak(path, labels, voice=1.0, pause=0.1, rate=RATE):
    """Write the words with a pause around each, and return (start, end, label) for each."""
    quiet = np.zeros(round(pause * rate))
    samples = np.concatenate(
        [quiet, *(part for label in labels for part in (word(label, voice, rate), quiet))]
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples + np.random.default_rng(0).normal(0, 0.001, len(samples)), rate)
    starts = [round(pause + place * (WORD_SECONDS + pause), 2) for place in range(len(labels))]
    return [
        (start, round(start + WORD_SECONDS, 2), label) for start, label in zip(starts, labels, strict=True)
    ]


def write_digits(folder, speakers, takes=2):
    """Odd speakers are trimmed FLAC at 16 kHz, and even ones untrimmed WAV at 8 kHz."""
    for speaker in range(speakers):
        suffix, pause, rate = ("flac", 0, 16000) if speaker % 2 else ("wav", 0.3, RATE)
        for label in PITCHES:
            for take in range(takes):
                path = folder / f"{label}_speaker_{speaker}_{take}.{suffix}"
                speak(path, label, 1 + 0.01 * speaker, pause, rate)
    return folder


def write_texts(path, count=180):
    """Three classes, each given away by one word among the filler."""
    random, cues = np.random.default_rng(0), {"glad": "good", "sad": "bad", "calm": "plain"}
    lines = ["text\tlabel"]
    for label in list(cues) * (count // 3):
        words = [*random.choice(["the", "film", "was", "so", "very"], random.integers(6)), cues[label]]
        lines.append(f"{' '.join(random.permutation(words))}\t{label}")
    path.write_text("\n".join(lines) + "\n")
    return path


def blobs(count=120):
    """Four features, and two classes that lie apart."""
    classes = np.arange(count) % 2
    values = np.random.default_rng(0).normal(6 * classes[:, None], 1, (count, 4)).round(3)
    return values, np.array(["low", "high"])[classes]


def write_numbers(path):
    rows = [",".join([*map(str, row), label]) for row, label in zip(*blobs(), strict=True)]
    path.write_text("\n".join(["a,b,c,d,label", *rows]) + "\n")
    return path


def write_patients(path, gap=""):
    """Words and gaps. A patient is ill who lies in the east ward, or whose pulse was not taken."""
    random, lines = np.random.default_rng(0), ["ward,pulse,visits,age,label"]
    for _ in range(200):
        ward, visits = random.choice(["east", "west", "north"]), random.choice(["1", "2", "3+"])
        pulse = gap if random.random() < 0.25 else f"{random.normal(70, 9):.1f}"
        label = "ill" if ward == "east" or pulse == gap else "well"
        lines.append(f"{ward},{pulse},{visits},{random.uniform(20, 90):.1f},{label}")
    path.write_text("\n".join(lines) + "\n")
    return path


def write_random_labels(path, copies=1, ending=""):
    """400 texts whose labels can be remembered and cannot be learnt."""
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in random.integers(300, size=8)) for _ in range(400)]
    rows = [f"{text}{ending},{random.choice(['yes', 'no'])}" for text in texts]
    path.write_text("\n".join(["text,label", *rows * copies]) + "\n")
    return path


def write_noise_by_class(path, name, identifiers, european=False):
    """200 rows of noise, sorted by class, after a column of identifiers."""
    noise = np.random.default_rng(0).uniform(1, 9, (200, 2))
    rows = [[name, "a", "b", "label"]] + [
        [str(identifier), f"{a:.2f}", f"{b:.3f}", "no" if place < 100 else "yes"]
        for place, (identifier, (a, b)) in enumerate(zip(identifiers, noise, strict=True))
    ]
    if european:  # `b` then holds thousands.
        lines = [";".join([first, a.replace(".", ","), *rest]) for first, a, *rest in rows]
    else:
        lines = map(",".join, rows)
    path.write_text("\n".join(lines) + "\n")
    return path
