import json
import tomllib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.api.errors import SpecError
from evosearch.contract.files import filled_file
from evosearch.specfile import kubectl_yaml
from tests import builders

TRAPS = [
    "no",
    "y",
    "1.0",
    "1e-5",
    "a: b",
    "null",
    "",
    "# x",
    "it's",
    'a"b\\',
    "a\nb",
    "$(v)",
    "$$",
    "*a",
    "é😀",
]
SCALARS = st.one_of(
    st.sampled_from([*TRAPS, 1e-5, 1e22, 1.0]),
    st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    st.booleans(),
    st.integers(-(2**53), 2**53),
    st.floats(allow_nan=False, allow_infinity=False),
)
VALUES = SCALARS | st.none() | st.lists(SCALARS | st.lists(SCALARS, max_size=2), max_size=3)
READERS = {"yaml": yaml.safe_load, "json": json.loads, "toml": tomllib.loads}


def filled(kind, template, **values):
    return filled_file(f"config.{kind}", template, values, {"OUT": "/o", "SEED": "7"}, {"idle"})


def read_back(kind, template, **values):
    return READERS[kind](filled(kind, template, **values))


@pytest.mark.parametrize(
    ("kind", "template"),
    [
        ("yaml", "a: $(v)  # $(v)\nb: [$(v), 1]\n"),
        ("json", '{"a": $(v), "b": [$(v), 1]}'),
        ("toml", "a = $(v)  # it's $(v)\nb = [$(v), 1]\n"),
    ],
)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES)
def test_a_value_reads_back_as_itself(kind, template, value):
    if kind != "toml" or value is not None:
        assert repr(read_back(kind, template, v=value)) == repr({"a": value, "b": [value, 1]})


@pytest.mark.parametrize("text", TRAPS)
@pytest.mark.parametrize(
    ("kind", "template"),
    [
        ("yaml", 'a: "<$(v)>"'),
        ("yaml", "a: '<$(v)>'"),
        ("yaml", "a: <$(v)>"),
        ("yaml", "a: |-\n  <$(v)>\n"),
        ("json", '{"a": "<$(v)>"}'),
        ("toml", 'a = "<$(v)>"'),
        ("toml", "a = '<$(v)>'"),
        ("toml", 'a = """<$(v)>"""'),
    ],
)
def test_within_a_longer_text(kind, template, text):
    assert read_back(kind, template, v=text) == {"a": f"<{text}>"}


@pytest.mark.parametrize("text", TRAPS)
def test_text_stays_text_under_other_rules_for_bare_words(text):
    assert kubectl_yaml.load_all(filled("yaml", "a: $(v)", v=text).encode(), "") == [{"a": text}]


@pytest.mark.parametrize(
    ("kind", "template", "meaning"),
    [
        ("yaml", "a: '$(v)'\nb: !!str $(v)\nc: !!float $(v)", {"a": "5", "b": "5", "c": 5.0}),
        ("yaml", "a: 1e-$(v)\nb: -$(v)\nc: $(SEED)\nd: $(OUT)/m", {"a": 1e-5, "b": -5, "c": 7, "d": "/o/m"}),
        ("yaml", "a: &x $(v)\nb: *x\nc: $$(v) ${a} $(date)", {"a": 5, "b": 5, "c": "$(v) ${a} $(date)"}),
        ("yaml", "a: [0, $(list...)]\nb: $(list)", {"a": [0, 1, 2], "b": [1, 2]}),
        ("yaml", "a:\n  m: $(idle)\nb: [1, $(idle)]\nc: x$(idle)", {"a": {}, "b": [1]}),
        ("yaml", "\ufeffa: $(v)\r\nb: 2\r\n", {"a": 5, "b": 2}),
        ("json", '{"a": "$(v)", "b": [$(list...)], "c": $(idle)}', {"a": "5", "b": [1, 2]}),
        ("json", '{"a": 0.$(v), "#": $(SEED)}', {"a": 0.5, "#": 7}),
        ("toml", "[t]\na = $(nothing)\nb = $(idle)\nc = $(v)", {"t": {"c": 5}}),
    ],
)
def test_what_a_template_means(kind, template, meaning):
    assert repr(read_back(kind, template, v=5, list=[1, 2], nothing=None)) == repr(meaning)


def test_yaml_keeps_its_opening_comments_its_tags_and_other_spellings():
    assert filled("yaml", "# @package _global_\na: 1e-3\nb: !ref x\nc: $(v)\n", v=1) == (
        "# @package _global_\na: 1e-3\nb: !ref 'x'\nc: 1\n"
    )


def test_other_files_are_text_without_the_lines_of_inactive_parameters():
    assert filled("ini", "a=$(v)\nm=$(idle)\nb=$(w)\n", v="x y", w=True) == "a=x y\nb=true\n"
    assert filled("py", "a, b = '$(v)', $(w)\n", v="x", w=[True, None]) == "a, b = 'x', [True, None]\n"


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"../a": ""}, "must be a relative path"),
        ({"/etc/a": ""}, "must be a relative path"),
        ({"a": "", "a/b": ""}, "both a file and a folder"),
        ({"a.yaml": "a: $(x)\n b: ["}, r"files\[a.yaml\]: is not YAML: line 2"),
        ({"a.json": '{"a": $(x),}'}, "is not JSON: line 1"),
        ({"a.toml": "a = [$(x)]"}, "null in a list"),
        ({"a": "é" * 60_000, "b": "é" * 60_000}, "234 KiB"),
        ({"a": "$(x)" * 300}, "room for 200"),
    ],
)
def test_files_that_cannot_be_written_are_refused(files, problem):
    parameters = [{"name": "x", "type": "Choice", "values": ["w" * 1000, None]}]
    with pytest.raises(SpecError, match=problem):
        builders.spec(parameters=parameters, trainer={"command": ["t"], "files": files})
