"""Data in which there is nothing to learn must score at chance."""

import string

import numpy as np
import pytest
from sklearn.metrics import f1_score

from evosearch_trainer.gated_cnn.texts import read_texts
from evosearch_trainer.nuclei.numeric import Columns, read_numeric
from evosearch_trainer.saved import load
from evosearch_trainer.scores import class_scores
from evosearch_trainer.splits import split_rows
from tests.trainer.made_up import (
    TINY_CNN,
    network_option,
    refusal,
    run,
    write_digits,
    write_noise_by_class,
    write_random_labels,
)

SHUFFLED = np.random.default_rng(0).permutation(200)


@pytest.mark.parametrize("copies", [1, 3])
def test_remembered_texts_are_never_scored(tmp_path, copies):
    table = write_random_labels(tmp_path / "table.csv", copies)
    last = run("gated-cnn", "--data", table, *TINY_CNN, "--batch-size=40", "--out", tmp_path)[-1]
    assert last["loss"] < 0.2 and last["accuracy"] < 0.7
    (scores,) = run("test", tmp_path, "--data", table)
    assert scores["accuracy"] < 0.7 and scores["examples"] == 40 * copies
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *sorted(rows)]))
    assert run("test", tmp_path, "--data", table) == [scores]
    table.write_text("\n".join([f"{header},split", *(f"{row},test" for row in rows)]))
    assert run("test", tmp_path, "--data", table) == [scores]
    table.write_text("text,label\nw1 w2,yes\nw3,yes\n")
    assert run("test", tmp_path, "--data", table)[0]["examples"] == 2


def test_an_id_is_not_learnt_and_tells_no_copies_apart(tmp_path):
    table = write_noise_by_class(tmp_path / "table.csv", "id", range(200))
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *rows, *(f"9{row}" for row in rows)]))
    run("nuclei", "--data", table, network_option(1), "--epochs=5", "--out", tmp_path)
    (scores,) = run("test", tmp_path, "--data", table)
    assert scores["accuracy"] < 0.75 and len(load(tmp_path).seen) == 180
    table.write_text("\n".join([header, *sorted(rows, reverse=True)]))
    assert run("test", tmp_path, "--data", table)[0]["accuracy"] == scores["accuracy"]


@pytest.mark.parametrize(
    ("name", "cells", "is_feature"),
    [
        ("PatientID", np.arange(200) // 4, False),
        ("PATIENTID", np.arange(200) // 4, False),
        ("Unnamed: 0", SHUFFLED % 50, False),
        ("n", SHUFFLED + 1000, False),
        ("n", SHUFFLED * 10.0, False),
        ("stamp", 10**20 + np.arange(200, dtype=object) ** 2, False),
        ("sample", [f"S-{number}" for number in SHUFFLED], False),
        ("price", SHUFFLED**2, True),
        ("age", np.arange(200) // 4, True),
        ("acid", np.sqrt(np.arange(200)), True),
    ],
)
def test_identifiers_are_told_from_measurements(tmp_path, name, cells, is_feature):
    table = write_noise_by_class(tmp_path / "table.csv", name, cells)
    assert read_numeric(str(table), "label", Columns()).cells.columns == [name] * is_feature + ["a", "b"]


def test_equal_rows_of_a_coarse_table_are_separate_observations(tmp_path):
    table, rows = tmp_path / "table.csv", [f"{a},{b},{a ^ b}" for a in (0, 1) for b in (0, 1)] * 50
    table.write_text("\n".join(["a,b,label", *rows]))
    run("nuclei", "--data", table, network_option(1, rate=0.1), "--out", tmp_path)
    (scores,) = run("test", tmp_path)
    assert (scores["accuracy"], scores["examples"]) == (1, 20)
    table.write_text("\n".join(["a,b,label", *sorted(rows)]))
    assert run("test", tmp_path) == [scores]


def test_a_corpus_prepared_again_cannot_test_on_voices_that_trained_the_model(digit_model, tmp_path):
    takes, corpus = write_digits(tmp_path / "takes", 5, takes=1), tmp_path / "corpus"
    run("prepare", "digits", takes, "--out", corpus)
    assert "has speakers that this model heard" in refusal("test", digit_model, "--data", corpus)
    manifest = corpus / "corpus.json"
    manifest.write_text(manifest.read_text().replace("speaker_", "stranger_"))
    assert run("test", digit_model, "--data", corpus)[0]["map"] > 0.5


def test_columns_can_be_chosen(tmp_path):
    table = write_noise_by_class(tmp_path / "table.csv", "id", range(200))
    command = ["nuclei", "--data", table, network_option(1), "--epochs=1"]
    for option, columns in [("--columns=b, id", ["b", "id"]), ("--ignore-columns=A", ["b"])]:
        run(*command, option, "--out", tmp_path / option)
        assert load(tmp_path / option).configuration["input"]["columns"] == columns
    assert "has no column named 'c'" in refusal(*command, "--ignore-columns=c")
    assert "cannot be a feature too" in refusal(*command, "--columns=a,label")
    assert "is not a table" in refusal("nuclei", "--data=sklearn-digits", "--columns=a")


def test_scores_show_a_classifier_that_only_names_the_majority():
    scores = class_scores(np.array([0, 0, 0, 1]), np.zeros(4, int), ["a", "b", "absent"])
    assert scores == {
        "accuracy": 0.75,
        "macroF1": pytest.approx(3 / 7),
        "majorityShare": 0.75,
        "examples": 4,
        "confusion": {"a": {"a": 3}, "b": {"a": 1}},
    }


@pytest.mark.parametrize("seed", range(5))
def test_macro_f1_is_scikit_learns(seed):
    labels, guesses = np.random.default_rng(seed).integers(6, size=(2, 12))
    expected = f1_score(labels, guesses, average="macro")
    assert class_scores(labels, guesses, list("abcdef"))["macroF1"] == pytest.approx(expected)


def write_visits(path, names=("PatientID",), other=lambda patient, label: ()):
    """Five visits of each patient, which look alike. A patient's label has nothing to do with the looks."""
    random, lines = np.random.default_rng(0), [",".join([*names, *string.ascii_lowercase, "text", "label"])]
    for patient in range(200):
        looks, label = random.normal(size=26), random.choice(["ill", "well"])
        for visit in range(5):
            cells = [patient, *other(patient, label), *(looks + random.normal(0, 0.01, 26)).round(3)]
            lines.append(",".join(map(str, [*cells, f"p{patient} v{visit}", label])))
    path.write_text("\n".join(lines) + "\n")
    return path


def test_a_patient_who_was_trained_on_is_never_scored(tmp_path):
    table = write_visits(tmp_path / "table.csv")
    options = ["--ignore-columns=text", network_option(1, rate=0.05), "--epochs=10"]
    last = run("nuclei", "--data", table, *options, "--out", tmp_path)[-1]
    (scores,) = run("test", tmp_path)
    assert last["loss"] < 0.2 and last["accuracy"] < 0.8 and scores["accuracy"] < 0.8


@pytest.mark.parametrize(
    ("name", "cell", "rows_together"),
    [
        ("family_id", lambda patient, label: patient // 2, 10),
        ("sex id", lambda patient, label: patient % 2, 5),
        ("relative_id", lambda patient, label: "NA" if patient else 7, 5),
    ],
)
def test_the_widest_group_that_can_be_held_out_stays_in_one_split(tmp_path, name, cell, rows_together):
    table = write_visits(tmp_path / "table.csv", ["PatientID", name], lambda *row: [cell(*row)])
    numbers = read_numeric(str(table), "label", Columns(["a", "b"])).rows
    for given in (numbers, read_texts(table, "text", "label")[1]):
        rows = split_rows(given).rows
        groups = [set(part // rows_together) for part in rows.values()]
        assert sum(map(len, groups)) == 1000 // rows_together
        assert 80 <= len(rows["validation"]) <= 120 and 80 <= len(rows["test"]) <= 120


def test_an_id_that_stands_for_the_class_or_is_a_feature_makes_no_groups(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("\n".join(["class_id,a,label", *(f"{n % 20},{n / 7},c{n % 20}" for n in range(200))]))
    assert len(split_rows(read_numeric(str(table), "label", Columns()).rows).rows["validation"]) == 20
    assert read_numeric(str(write_visits(table)), "label", Columns(["patientid", "a"])).rows.groups is None


def test_a_rare_class_of_mixed_groups_is_in_every_split(tmp_path):
    table = tmp_path / "table.csv"
    rows = (f"{n // 4},{n / 7},{'rare' if n % 4 == 3 and n < 12 else 'usual'}" for n in range(400))
    table.write_text("\n".join(["user_id,a,label", *rows]))
    labelled = split_rows(read_numeric(str(table), "label", Columns()).rows)
    assert [set(labelled.labels[part]) for part in labelled.rows.values()] == [{0, 1}] * 3
