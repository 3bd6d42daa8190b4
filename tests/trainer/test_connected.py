import numpy as np
import pytest

from evosearch_trainer.speech.alignments import read_manifest
from evosearch_trainer.speech.corpus import open_corpus
from tests.trainer.made_up import network_option, refusal, run, speak


@pytest.fixture
def kaldi(tmp_path):
    """A Kaldi data folder that also holds the same alignments as a table."""
    folder, names = tmp_path / "data", [f"talk{number}" for number in range(8)]
    words = [(name, *word) for name in names for word in speak(folder / f"{name} take.wav", "012210012")]
    files = {
        "wav.scp": [f"{name} {name} take.wav" for name in names],
        "utt2spk": [f"{name} by-{name}" for name in names],
        "ctm": [f"{name} 1 {start} {end - start:.2f} {label}" for name, start, end, label in words],
        "table.csv": ["audio,speaker,start,end,label"]
        + [f"{name} take.wav,by-{name},{start},{end},{label}" for name, start, end, label in words],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    return folder


@pytest.fixture
def prepare(tmp_path):
    def prepare(source):
        run("prepare", "speech", source, "--out", tmp_path / "corpus")
        return open_corpus(tmp_path / "corpus")

    return prepare


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_kaldi_folder_and_a_table_give_one_corpus_that_trains(kaldi, prepare):
    corpus = prepare(kaldi)
    assert corpus == prepare(kaldi / "table.csv")
    labels = np.array(corpus.classes)[corpus.split("train").labels[:60]]
    assert labels.tolist() == ["sil"] * 10 + ["0"] * 20 + ["sil"] * 10 + ["1"] * 20
    assert run("nuclei", "--data", corpus.folder, network_option(7), "--epochs=3")[-1]["map"] > 0.8


def test_a_ctm_may_count_from_the_recording_or_from_the_utterance(kaldi, prepare):
    (kaldi / "segments").write_text("".join(f"u{n} talk{n} 0.05 -1\n" for n in range(8)))
    (kaldi / "utt2spk").write_text("".join(f"u{n} speaker{n}\n" for n in range(8)))
    by_recording = prepare(kaldi)
    words = map(str.split, (kaldi / "ctm").read_text().splitlines())
    lines = [
        f"u{name[4:]} 1 {float(start) - 0.05:.2f} {length} {w} 0.9" for name, _, start, length, w in words
    ]
    (kaldi / "ctm").write_text(";; with confidences\n" + "\r\n".join(lines))
    assert prepare(kaldi) == by_recording


def test_rare_words_become_unknown(kaldi, prepare):
    edit(kaldi / "ctm", "0.20 0", "0.20 zebra")
    assert prepare(kaldi).classes == ["0", "1", "2", "<unk>", "sil"]


def test_one_speaker_is_enough_with_a_warning(kaldi, prepare, capsys):
    (kaldi / "utt2spk").write_text("".join(f"talk{number} me\n" for number in range(8)))
    assert prepare(kaldi).splits == ["train", "validation", "test"]
    assert "the sets share voices" in capsys.readouterr().err


def test_windows_paths_and_capitals_give_the_same_corpus(kaldi, prepare):
    table = kaldi / "table.csv"
    table.write_text(table.read_text().replace(",0\n", ",zero\n"))
    clean = prepare(table)
    edit(table, ",zero\n", ",Zero\n")
    edit(table, "talk1 take", ".\\talk1 take")
    (kaldi.parent / "windows.csv").write_text(
        table.read_text().replace("\ntalk", "\ndata\\talk").replace("\n.", "\ndata")
    )
    assert prepare(table) == prepare(kaldi.parent / "windows.csv") == clean


@pytest.mark.parametrize("names", [("dev", "test"), ("train", "Test"), ("val", "train")])
def test_a_manifests_splits_are_kept(kaldi, prepare, names):
    splits = [*names, *names, "extra", "train", "train", "train"]
    header, *rows = (kaldi / "table.csv").read_text().splitlines()
    (kaldi / "table.csv").write_text(
        "\n".join([f"{header},split", *(f"{r},{splits[int(r[4])]}" for r in rows)])
    )
    speakers = prepare(kaldi / "table.csv").speakers
    everyone = sorted(name for names in speakers.values() for name in names)
    assert everyone == [f"by-talk{number}" for number in range(8) if number != 4]
    for number, split in enumerate(["validation", "test"]):
        if names[number] != "train":
            held = sorted(speakers[split] + speakers[f"{split} keywords"])
            assert held == [f"by-talk{number}", f"by-talk{number + 2}"]


def test_a_manifest_without_times_has_a_word_in_each_recording(tmp_path, prepare):
    rows = ["audio,speaker,label"]
    for speaker in range(6):
        for label in "012":
            speak(tmp_path / f"{speaker}/{label}.wav", label, pause=0.2)
            rows.append(f"{speaker}/{label}.wav,{speaker},{label}")
    (tmp_path / "words.csv").write_text("\n".join(rows))
    corpus = prepare(tmp_path / "words.csv")
    assert np.array(corpus.classes)[corpus.split("train").labels[[15, 23, 37, 45]]].tolist() == [
        "sil",
        "0",
        "0",
        "sil",
    ]
    (tmp_path / "words.csv").write_text("\n".join([*rows, "0/0.wav,0,1"]))
    assert "gives 0.wav several words" in refusal(
        "prepare", "speech", tmp_path / "words.csv", "--out", corpus.folder
    )


def test_without_speakers_the_copies_of_a_recording_are_one_speaker(tmp_path):
    for name, label in [("a", "0"), ("b", "1"), ("copy", "0")]:
        speak(tmp_path / f"{name}.wav", label)
    (tmp_path / "words.csv").write_text("audio,label\ncopy.wav,0\nb.wav,1\na.wav,0\n")
    assert [turn.speaker for turn in read_manifest(tmp_path / "words.csv")] == ["a.wav", "b.wav", "a.wav"]


def test_a_command_in_wav_scp_is_never_run(kaldi, tmp_path):
    edit(kaldi / "wav.scp", "talk0 take.wav", f"touch {tmp_path / 'ran'} | ")
    assert "wav.scp, line 1: is a command" in refusal(
        "prepare", "speech", kaldi, "--out", tmp_path / "corpus"
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("wav.scp", "talk0 take.wav", "gone.wav", "gone.wav: no such audio file"),
        ("wav.scp", "talk1 talk1", "talk0 talk1", "wav.scp, line 2: lists 'talk0' a second time"),
        ("utt2spk", "talk3 by-talk3", "", "utt2spk: gives no speaker for 'talk3'"),
        ("ctm", "talk0", "talk9", "ctm, line 1: 'talk9' is neither an utterance nor a recording"),
        ("ctm", " 0.1 ", " 0,1 ", "ctm, line 1: '0,1' is not a number of seconds"),
        ("ctm", "talk0 1 ", "talk0 ", "ctm, line 1: expected NAME CHANNEL START DURATION WORD"),
        ("ctm", " 0.20 ", " 0.60 ", "'0' and '1' overlap at 0.4 s"),
        ("table.csv", "2.5,2.7", "2500,2700", "times must be in seconds"),
        ("table.csv", "0.1,0.3", "0.3,0.1", "table.csv, line 2: runs from 0.3 s to 0.1 s"),
        ("table.csv", "by-talk0", "BY-talk0", "speakers 'BY-talk0' and 'by-talk0' differ only in case"),
        ("table.csv", "start", "begin", "table.csv: has no column named 'start'"),
    ],
)
def test_bad_alignments_are_named(kaldi, tmp_path, name, old, new, message):
    edit(kaldi / name, old, new)
    source = kaldi / name if name == "table.csv" else kaldi
    assert message in refusal("prepare", "speech", source, "--out", tmp_path / "corpus")
