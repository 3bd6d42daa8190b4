import numpy as np
import pytest

from evosearch_trainer.messages import TrainerError
from evosearch_trainer.splits import Rows, number_fingerprints, split_rows, text_fingerprints, unseen_rows


def rows_of(labels, splits=None, inputs=None):
    return Rows("file", labels, splits, np.arange(len(labels)) if inputs is None else np.array(inputs))


def test_missing_splits_are_taken_from_every_class():
    labelled = split_rows(rows_of(["1"] * 80 + ["0.0"] * 10 + ["0"] * 10))
    counts = {name: np.bincount(labelled.labels[rows]).tolist() for name, rows in labelled.rows.items()}
    assert counts == {"train": [16, 64], "validation": [2, 8], "test": [2, 8]}
    assert sorted(np.concatenate(list(labelled.rows.values()))) == list(range(100))


def test_given_splits_are_followed_and_others_left_out_with_a_notice(capsys):
    labelled = split_rows(rows_of(list("ababc"), ["Train", "train", "dev", "test", "extra"]))
    assert {name: rows.tolist() for name, rows in labelled.rows.items()} == {
        "train": [0, 1],
        "validation": [2],
        "test": [3],
    }
    assert "leaving out 1 rows whose split is 'extra'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labels", "splits", "message"),
    [
        (["a"] * 9, None, "two classes are needed"),
        (["a"] * 9 + ["b"], None, "class 'b' has 1 training rows"),
        (["a", "a", "b"], ["train", "dev", "test"], "class 'b' has 0 training rows"),
        (
            [f"{n * 1.5}" for n in range(30)],
            None,
            "30 different numbers, as of a measurement, .* only classify",
        ),
        (["1"] * 9 + ["2"], None, "(?<=: )class '2' has 1 training rows"),
        (["yes", "Yes", "no"], None, "differ only in case"),
        (["a", "b"], ["0", "1"], "no row's split is 'train'"),
    ],
)
def test_unusable_classes_are_refused(labels, splits, message):
    with pytest.raises(TrainerError, match=f"file: .*{message}"):
        split_rows(rows_of(labels, splits))


@pytest.mark.parametrize("seed", range(20))
def test_no_input_is_in_two_splits_whatever_its_labels_and_order(seed):
    random = np.random.default_rng(seed)
    inputs, labels = random.integers(60, size=200), random.choice(list("abc"), 200)
    labelled = split_rows(rows_of(labels.tolist(), inputs=inputs))
    train, validation, test = (set(inputs[rows]) for rows in labelled.rows.values())
    assert len(train) + len(validation) + len(test) == len(set(inputs))
    order = random.permutation(200)
    shuffled = rows_of(labels[order].tolist(), inputs=inputs[order])
    rows, places = unseen_rows(shuffled, labelled.classes, labelled.seen)
    assert sorted(order[rows]) == labelled.rows["test"].tolist()
    assert places.tolist() == labelled.labels[order[rows]].tolist()


def test_rows_without_copies_are_split_as_in_format_1():
    given = rows_of(list("ab" * 50), inputs=np.random.default_rng(0).permutation(100))
    np.testing.assert_equal(split_rows(given).rows, split_rows(given, version=1).rows)


def test_copies_across_given_splits_are_not_scored():
    given = rows_of(list("abababa"), ["train"] * 2 + ["dev"] * 2 + ["test"] * 3, [0, 1, 0, 2, 1, 2, 3])
    labelled = split_rows(given)
    assert labelled.rows["validation"].tolist() == [3]
    assert unseen_rows(given, labelled.classes, labelled.seen)[0].tolist() == [6]


def test_a_class_of_few_distinct_rows_is_still_trained():
    labelled = split_rows(rows_of(list("aaabbbb"), inputs=[0, 0, 0, 1, 1, 2, 2]))
    assert [labelled.labels[rows].tolist() for rows in labelled.rows.values()] == [
        [0, 0, 0, 1, 1],
        [1, 1],
        [],
    ]


@pytest.mark.parametrize("withheld", ["", "-1", "-1.0", "?", "NaN"])
def test_rows_without_a_label_are_not_scored(withheld):
    given = rows_of([*"0101", "1", withheld], ["train"] * 2 + ["dev"] * 2 + ["test"] * 2)
    labelled = split_rows(given)
    assert labelled.classes == ["0", "1"]
    assert unseen_rows(given, labelled.classes, labelled.seen)[0].tolist() == [4]


def test_a_test_split_without_labels_is_replaced_from_training():
    given = rows_of([*"01" * 10, "-1", "-1"], ["train"] * 20 + ["test"] * 2)
    labelled = split_rows(given)
    assert unseen_rows(given, labelled.classes, labelled.seen)[1].tolist() in ([0, 1], [1, 0])


def test_minus_one_is_a_class_where_training_has_it():
    given = rows_of(["-1", "1"] * 3, ["train"] * 2 + ["dev"] * 2 + ["test"] * 2)
    assert split_rows(given).rows["test"].tolist() == [4, 5]


def test_what_counts_as_a_copy():
    assert len(set(text_fingerprints(["Good film!", "good  film", '"GOOD FILM."']))) == 1
    assert len(set(text_fingerprints(["good film", "film good", ":)", ":(", ""]))) == 5
    assert len(set(number_fingerprints(np.array([[1 / 3, 0], [0.333333333333333, -0.0]])))) == 1
