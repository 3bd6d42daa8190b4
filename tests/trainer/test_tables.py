import csv
import json

import numpy as np
import pytest

from evosearch_trainer.messages import TrainerError
from evosearch_trainer.tables import read_table


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "table").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "table", ["text", "label"])

    return read


@pytest.mark.parametrize(
    "content",
    [
        'text,label\n"a, b",1\ncafé,0\n',
        '\ufefftext,label\r\n"a, b",1\r\ncafé,0',
        'text,label\r"a, b",1\rcafé,0\r',
        "Text;LABEL;;\na, b;1;;\n;;;\ncafé;0;;\n",
        "Exported on Monday\n\nlabel\ttext\n1\ta, b\nlabel\ttext\n0\tcafé\n\n",
        '"text"\t"label"\n"a, b"\t1\n"café"\t0\n',
        'sep=,\n,text, label\n0, "a, b", 1\n1, café , 0\n',
        '{"text": "a, b", "label": 1, "id": 7}\n\n{"label": "0", "text": "caf\\u00e9"}\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    table = read(content)
    assert (table.column("text"), table.column("label")) == (["a, b", "café"], ["1", "0"])


def test_an_accent_typed_two_ways_makes_one_label(read):
    assert read("text,label\na,caf\u00e9\nb,cafe\u0301\n").names_in("label") == ["café", "café"]


def test_a_json_list_is_named_as_such(read):
    with pytest.raises(TrainerError, match="is one JSON list"):
        read(json.dumps([{"text": "a", "label": 1}], indent=2))


def test_no_row_of_an_unquoted_tsv_is_lost(read):
    texts = ['"never closed', 'said "so" twice', "a\u2028b\x0bc\x85d", "NA", "# no comment", 'closed"']
    assert read("text\tlabel\n" + "".join(f"{text}\t1\n" for text in texts)).column("text") == texts


@pytest.mark.parametrize("seed", range(20))
def test_any_text_survives_csv_and_json_lines(tmp_path, read, seed):
    random = np.random.default_rng(seed)
    texts = ["x" + "".join(random.choice(list(",;|\t\n\"' é\\{"), 8)) + "x" for _ in range(5)]
    with (tmp_path / "written").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=",;"[seed % 2]).writerows([("text", "label"), *((t, 1) for t in texts)])
    assert read((tmp_path / "written").read_bytes()).column("text") == texts
    assert read("\n".join(json.dumps({"text": text}) for text in texts)).column("text") == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("text,label\n", "has no rows"),
        ("tweet,label\na,1\n", "has no column named 'text'; its first line has 'tweet', 'label'"),
        ("text,label,Label\na,1,1\n", "several columns named 'label'"),
        ("text,label\na,1\nb, c,0\n", "line 3: has 3 cells under 2 columns"),
        ('text,label\na,1\n"b,0\nc,1\n', "line 3: .* check its quote marks"),
        ("text,label\na,1\nb,\n", "line 3: 'label' is empty"),
        ("text,label\ncafé,1\n".encode("cp1252"), "is not UTF-8"),
        ("text,label\na,1\n".encode("utf-16"), "is not UTF-8"),
        ('{"text": "a", "label": 1}\n{"text": \n', "line 2: expected one JSON object a line"),
        ('{"text": "a", "label": 1}\n{"text": "b"}\n', "line 2: 'label' is empty"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(read, content, message):
    with pytest.raises(TrainerError, match=f"table.*{message}"):
        read(content).column("label")


def test_numbers_with_a_decimal_comma_or_a_minus_sign(read):
    assert read("text;label\n1,5;1\n\u22122;1\n1e-3;1\n").numbers("text").tolist() == [1.5, -2, 0.001]


@pytest.mark.parametrize("content", ['text,label\n"1,23.4",1', "text;label\n1.23,5;1", "text,label\nnan,1"])
def test_a_number_in_doubt_is_refused(read, content):
    with pytest.raises(TrainerError, match=r"line 2: 'text' holds .* not a plain number"):
        read(content).numbers("text")


@pytest.mark.parametrize(
    ("content", "numbers"),
    [
        ("text;label\n1.523;0,5\n987;1", [1523, 987]),
        ("text\tlabel\n1.523\t0,5\n-12.000\t1", [1523, -12000]),
        ('text,label\n1.523,"0,5"', [1523]),
        ("text;label\n1.234,5;1\n1.523;1", [1234.5, 1523]),
        ("text;label\n1.523;1\n1.000.000;1", [1523, 1e6]),
        ("text;label\n1,523;1", [1.523]),
        ("text;label\n1.523;0.5\n987;1", [1.523, 987]),
        ("text;label\n1.523;0,5\n0.25;1", [1.523, 0.25]),
        ("text,label\n1.523,1\n987,1", [1.523, 987]),
    ],
)
def test_the_column_or_else_the_file_shows_the_decimal_mark(read, content, numbers):
    assert read(content).numbers("text").tolist() == numbers


@pytest.mark.parametrize("content", ["text;label\n1.523;1\n987;1", "text;label;c\n1.523;0,5;0.5"])
def test_a_number_that_reads_either_way_is_refused(read, content):
    with pytest.raises(TrainerError, match=r"line 2: 'text' holds '1.523', which is ambiguous"):
        read(content).numbers("text")


@pytest.mark.parametrize(
    ("name", "start", "kind"),
    [
        ("a.XLSX", b"PK\3\4", "an Excel workbook"),
        ("a.parquet", b"PAR1", "a Parquet"),
        ("a.csv.gz", b"\x1f", "a comp"),
    ],
)
def test_another_format_is_named(tmp_path, name, start, kind):
    (tmp_path / name).write_bytes(start + b"\x8b\0")
    with pytest.raises(TrainerError, match=f"is {kind}.*save the table as CSV"):
        read_table(tmp_path / name, ["label"])


@pytest.mark.parametrize("cell", ["1,234,567.5", "1.234.567,5", "1\xa0234\xa0567,5", "1'234'567.5"])
def test_thousands_may_be_set_apart(tmp_path, cell):
    (tmp_path / "table.tsv").write_text(f"price\tlabel\n{cell}\ta\n")
    assert read_table(tmp_path / "table.tsv", ["label"]).numbers("price").tolist() == [1234567.5]


def test_a_comma_before_three_digits_is_read_by_the_rest_of_the_file_or_refused(tmp_path):
    def price(other):
        (tmp_path / "table.csv").write_text(f'price,other\n"1,523","{other}"\n')
        return read_table(tmp_path / "table.csv", ["price"]).numbers("price")[0]

    assert (price("0.5"), price("0,5")) == (1523, 1.523)
    with pytest.raises(TrainerError, match="line 2: 'price' holds '1,523', which is ambiguous"):
        price("5")
