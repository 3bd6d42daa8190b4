"""A file means here what it means to kubectl, however it was saved."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evosearch.errors import UserError
from evosearch.specfile import kubectl_yaml
from evosearch.specfile.overrides import overridden
from tests.unit.cli.commands import evosearch

CLEAN = """\
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata:
  name: tune
spec:
  objective: {metric: précision, direction: Maximize}
  parameters:
    - name: lr
      type: Real
      min: 1e-5
      max: 0.1
  budget: {maxIndividuals: 3}
  trainer:
    command: [echo, é, $(lr)]
"""
OTHER = "apiVersion: v1\nkind: ConfigMap\n"
JSON = st.recursive(
    st.booleans()
    | st.integers(-(2**53), 2**53)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(st.characters(exclude_categories=["Cs"]))
    | st.text("0189eExo_.+-ynN~:"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("abyn1 :#", max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


def validate(tmp_path, content, *flags):
    file = tmp_path / "search.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return evosearch("validate", file, *flags)


@pytest.mark.parametrize(
    ("word", "meaning"),
    [
        ("1e-5", 1e-5),
        ("1E3", 1000.0),
        (".5", 0.5),
        ("010", 8),
        ("0x1f", 31),
        ("1_000", 1000),
        ("09", 9.0),
        ("on", True),
        ("y", True),
        ("No", False),
        ("n", False),
        ("nO", "nO"),
        ("1:30", "1:30"),
        ("2026-01-01", "2026-01-01"),
        ("'010'", "010"),
        ("!!str 5", "5"),
    ],
)
def test_bare_words(word, meaning):
    [[read]] = kubectl_yaml.load_all(f"- {word}".encode(), "file")
    assert (read, type(read)) == (meaning, type(meaning))


def test_anchors_merge_and_empty_keys_vanish():
    text = b"a: &base {x: 1, z: 2}\nb: {<<: *base, z: 3}\nc:\n"
    assert kubectl_yaml.load_all(text, "file") == [{"a": {"x": 1, "z": 2}, "b": {"x": 1, "z": 3}}]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(JSON)
@example(["\x85", "a\x85b\n", "a \u2028 b", "\u2029"])
def test_what_is_written_is_read_back(value):
    for text in (kubectl_yaml.dump({"key": value}), f"key: {kubectl_yaml.in_flow(value)}"):
        assert json.dumps(kubectl_yaml.load_all(text.encode(), "file")) == json.dumps([{"key": value}])


def test_json_is_read_as_json():
    value = {"emoji": "\U0001f600", "slash": "a/b", "tab": [1]}
    assert kubectl_yaml.load_all(json.dumps(value, indent="\t").encode(), "file") == [value]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        f"# A title\n\n---\n{OTHER}---\n{CLEAN}\n\n---\n",
        json.dumps({"kind": "List", "items": kubectl_yaml.load_all(CLEAN.encode(), "file")}),
    ],
)
def test_a_file_saved_otherwise_gives_the_same(tmp_path, content):
    clean = validate(tmp_path, CLEAN)
    assert clean.code == 0 and validate(tmp_path, content) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no `kind: EvolutionSearch`"),
        (OTHER, "only ConfigMap"),
        ("kind: Experiment", "evosearch import katib"),
        (CLEAN.replace("EvolutionSearch", "evolutionsearch"), "only evolutionsearch"),
        (CLEAN.replace("kind:", "Kind:"), "has no `kind`, only the fields apiVersion, Kind, metadata"),
        (CLEAN.encode("cp1252"), "save it as UTF-8"),
        (CLEAN.replace("  budget", "\tbudget"), "indent with spaces"),
        (f"```yaml\n{CLEAN}```\n", "remove the ``` lines"),
        (CLEAN.replace("kind: ", "kind:\N{NO-BREAK SPACE}"), "replace the non-breaking spaces"),
        (
            CLEAN.replace("  budget", "budget").partition("  trainer")[0],
            "budget: is not a field; indent it under spec",
        ),
        (CLEAN + "  budget: {}\n", "line 15, column 3: budget is given twice"),
        (CLEAN.replace("0.1", "0,1"), 'spec.parameters[0].max: must be a valid number, not "0,1"'),
        (CLEAN.replace("type: Real", "type: real"), "spec.parameters[0].type: must be 'Real'"),
        (CLEAN.replace("maxIndividuals", "max_individuals"), "did you mean maxIndividuals?"),
        (
            CLEAN.replace("name: lr", "name: n"),
            "spec.parameters[0].name: must be text, not false; put it in quotes",
        ),
        (CLEAN.replace("name: tune", "name: Tune"), "metadata.name"),
        (CLEAN.replace("v1alpha1", "v1"), "apiVersion: must be evosearch.dev/v1alpha1"),
        (CLEAN.partition("  trainer")[0], "spec.trainer: is required"),
        ("[" * 500, "nested more than"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "expands to more",
        ),
        ("#" * 2**22, "larger than 3 MiB"),
    ],
    ids=lambda value: value[:30] if len(value) < 90 else "",
)
def test_a_mistake_is_named(tmp_path, content, message):
    outcome = validate(tmp_path, content)
    assert (outcome.code, outcome.out) == (2, "") and message in outcome.err


def test_one_of_several_searches_is_chosen_by_name(tmp_path):
    assert validate(tmp_path, f"{CLEAN}---\n{CLEAN.replace('tune', 'other')}").out.count("is valid") == 2
    command = ("run", tmp_path / "search.yaml", "--dir", tmp_path / "run")
    assert "holds the searches tune, other; choose one with --name" in evosearch(*command).err
    assert "other-0000" in evosearch(*command, "--name", "other").err


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("a.b=1e-3", {"a": {"b": 0.001}}),
        ("spec.a=[1, x]", {"a": [1, "x"]}),
        ("p[optim.lr].max=2", {"p": [{"name": "optim.lr", "max": 2}]}),
        ("p.0.max=a=b", {"p": [{"name": "optim.lr", "max": "a=b"}]}),
        ("p[0]=null", {"p": []}),
        ("absent.field=null", {}),
    ],
)
def test_set(setting, expected):
    spec = {"p": [{"name": "optim.lr", "max": 1}]}
    assert overridden(spec, [setting]) == spec | expected


@pytest.mark.parametrize("setting", ["p", "=1", "p[3].max=1", "p[0].max.more=1", "p=[1"])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(UserError, match="--set"):
        overridden({"p": [{"max": 1}]}, [setting])
