"""Tables with words and gaps."""

import numpy as np
import pytest

from evosearch_trainer.messages import TrainerError
from evosearch_trainer.nuclei.encoding import Encoding
from evosearch_trainer.nuclei.numeric import read_unlabelled
from evosearch_trainer.saved import load
from evosearch_trainer.splits import VERSION
from tests.trainer.made_up import blobs, network_option, refusal, run, write_patients


@pytest.fixture
def cells_of(tmp_path):
    def cells_of(**columns):
        rows = [
            ["row", *columns],
            *([row, *cells] for row, cells in enumerate(zip(*columns.values(), strict=True))),
        ]
        (tmp_path / "cells.tsv").write_text("\n".join("\t".join(map(str, row)) for row in rows))
        return read_unlabelled(tmp_path / "cells.tsv", list(columns), VERSION)

    return cells_of


def trained(table, out, *options):
    return run("nuclei", "--data", table, network_option(1, 0.05), "--epochs=10", "--out", out, *options)


def test_words_and_gaps_are_learnt_tested_and_predicted(tmp_path, capsys):
    trained(write_patients(tmp_path / "table.csv"), tmp_path)
    assert "reading 'ward', 'visits' as words" in capsys.readouterr().err
    assert run("test", tmp_path)[0]["accuracy"] == 1
    (tmp_path / "new.csv").write_text(
        "age,visits,pulse,ward\n50,1,70,EAST\n50,2,,west\n,1,70,west\n50,9,70,north"
    )
    assert [row["label"] for row in run("predict", tmp_path, tmp_path / "new.csv")] == [
        "ill",
        "ill",
        "well",
        "well",
    ]
    told = capsys.readouterr().err
    assert "has gaps in 'age'," in told and "has words in 'visits' that" in told
    (tmp_path / "new.csv").write_text("age,visits,pulse,ward\n50,1,fast,east")
    assert "line 2: 'pulse' holds 'fast'" in refusal("predict", tmp_path, tmp_path / "new.csv")


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "#N/A", "NaN", "None", "NULL", "?", "-", "."])
def test_a_gap_is_the_mean_or_no_word_and_raises_a_flag(cells_of, gap):
    cells = cells_of(size=[1, 3, 1, 3, gap], colour=["red", "Red", gap, "none", "none"])
    encoding = Encoding.learnt(cells, np.arange(5))
    assert encoding.encoded(encoding.numbered(cells), 1).tolist() == [
        [-1, 0, 0, 1, 0],
        [1, 0, 0, 1, 0],
        [-1, 0, 0, 0, 1],
        [1, 0, 1, 0, 0],
        [0, 1, 1, 0, 0],
    ]


def test_each_frame_keeps_its_own_columns(cells_of):
    cells = cells_of(first=[0, 2, 0, 2], second=["a", "a", "b", "b"])
    encoding = Encoding.learnt(cells, np.arange(4))
    assert encoding.encoded(encoding.numbered(cells), 2)[[0, 3]].tolist() == [[-1, 0, 1, 0], [1, 0, 0, 1]]


def test_nothing_is_learnt_from_other_rows_than_those_of_training(tmp_path):
    header, *rows = write_patients(tmp_path / "table.csv").read_text().splitlines()

    def model(*others):
        lines = [f"{header},split", *(f"{row},train" for row in rows)]
        lines += [f"{row},ill,{split}" for row, split in zip(others, ["dev", "dev", "test"], strict=True)]
        (tmp_path / "table.csv").write_text("\n".join(lines))
        trained(tmp_path / "table.csv", out := tmp_path / others[0], "--epochs=1")
        return load(out).configuration["input"], {name: w.tolist() for name, w in load(out).weights.items()}

    assert model("east,1,1,1", "east,2,1,1", "east,3,1,1") == model("south,900,7,", "south,,7,2", ",800,,")


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ([2, "2.0", 4, 4, "5more", "5more"], ["2", "4", "5more"]),
        (["36 months", "60 months"] * 20, ["36 months", "60 months"]),
        ([*range(30), *(f"A/{n}" for n in range(10)), "A/1"], ["a/1"]),
        (["TRUE", "true", "False", "FALSE"], ["false", "true"]),
        ([""] * 4, []),
    ],
)
def test_these_columns_hold_words(cells_of, column, words):
    assert Encoding.learnt(cells_of(a=column), np.arange(len(column))).words == {"a": words}


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, 2, 1, "2x"], "line 5: 'a' holds '2x'"),
        ([*range(20), *["not taken"] * 30], "line 22: 'a' holds 'not taken'"),
        ([f"${n}.50" for n in range(20)] * 2, r"line 2: 'a' holds '\$0.50'"),
        ([*range(20), "inf"], "line 22: 'a' holds 'inf'"),
    ],
)
def test_measurements_are_never_taken_for_words(cells_of, column, message):
    cells = cells_of(a=column)
    with pytest.raises(TrainerError, match=f"{message}, which is not a plain number"):
        Encoding.learnt(cells, np.arange(len(column))).numbered(cells)


def test_rows_are_copies_however_their_words_and_gaps_are_spelt(cells_of):
    cells = cells_of(a=["red", "RED", "blue", "red"], b=["", "NA", "", 0])
    first, *others = (row.tobytes() for row in cells.comparable())
    assert [row == first for row in others] == [True, False, False]


def test_nan_in_an_npz_is_a_gap(tmp_path):
    values, labels = blobs()
    values[::7, 1] = np.nan
    np.savez(tmp_path / "rows.npz", x=values, y=labels)
    assert trained(tmp_path / "rows.npz", tmp_path)[-1]["accuracy"] == 1
