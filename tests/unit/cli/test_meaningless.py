"""Searches that could not mean anything: refused, or named before and while they run."""

import json

import pytest

from evosearch.api.errors import SpecError
from evosearch.api.spec import fingerprints
from evosearch.api.status import SearchStatus
from evosearch.search import checked_spec, summarize
from tests import builders
from tests.unit.cli.commands import choice, evosearch, numbers, run, shell, spec_file

MOMENTUM = [*choice("sgd", "adam", name="opt"), numbers(0, 9, "m")[0] | {"when": {"opt": ["sgd"]}}]


def stepped(low, high, step, kind="Real", scale="Log"):
    return [{"name": "x", "type": kind, "min": low, "max": high, "step": step, "scale": scale}]


def conditional(*command, **fields):
    return {"parameters": MOMENTUM, "trainer": {"command": list(command)} | fields}


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"parameters": stepped(1e-5, 0.1, 10)}, "Choice with values: [1e-05, 0.0001, 0.001, 0.01, 0.1]"),
        ({"parameters": stepped(0.01, 100, 10)}, "after 0.01 comes 10.01"),
        ({"parameters": stepped(0, 1, 5, scale="Linear")}, "only 0 would be tried"),
        (conditional("sh", "-c", "t $(opt) $(m)"), "-c would stand alone"),
        (
            conditional("sh", "-c", args=["t $(M)"], env=[{"name": "M", "value": "$(m)"}]),
            "-c would stand alone",
        ),
        (conditional("t", "--set", "m=$(m)"), "--set=..."),
        (conditional("t", "--with=$(opt),$(m)"), "opt would not reach the trainer"),
        (conditional("t$(m)"), "nothing names the program"),
    ],
)
def test_what_is_refused_unless_the_search_has_begun(fields, problem):
    with pytest.raises(SpecError) as refusal:
        builders.spec(**fields)
    assert problem in str(refusal.value)
    assert checked_spec(builders.document(**fields), SearchStatus(seed=1))


def test_a_run_folder_that_would_now_be_refused_goes_on(tmp_path):
    run(tmp_path, parameters=stepped(1e-5, 1e-5, 10))
    file = tmp_path / "run/search.json"
    stored = json.loads(file.read_text())
    stored["spec"]["parameters"] = stepped(1e-5, 0.1, 10)
    stored["status"]["fingerprints"] = fingerprints(stored["spec"])
    file.write_text(json.dumps(stored))
    assert evosearch("run", "--dir", tmp_path / "run").code == 0


def declaring(keywords):
    return f"import argparse\nargparse.ArgumentParser().add_argument('-x', '--x', {keywords})"


LAYERS = [{"name": "x", "type": "Sequence", "values": [1, 2], "maxLength": 2}]


@pytest.mark.parametrize(
    ("parameters", "args", "script", "warning"),
    [
        (choice(True, False), ["--x=$(x)"], declaring("type=bool"), "both true and false are true"),
        (choice(0, 1), ["-x", "$(x)"], declaring("type=bool"), "both true and 0 are true"),
        (choice(True, False), ["--x=$(x)"], None, "if --x has type=bool"),
        (choice(True, False), ["--x=$(x)"], declaring("type=str2bool"), ""),
        (choice("--x=true", ""), ["$(x)"], declaring("type=bool"), ""),
        (stepped(1, 2, 0.5), ["--x=$(x)"], declaring("type=int"), "would be given fractions"),
        (LAYERS, ["--x", "$(x)"], declaring("nargs='+'"), "write [--x, $(x...)]"),
        (LAYERS, ["--x", "$(x...)"], declaring("nargs='+'"), ""),
        ([LAYERS[0] | {"minLength": 0}], ["--x", "$(x...)"], declaring("nargs='+'"), "may be empty"),
        (choice("sqrt", 1.0), ["$(x)"], "", "1.0 arrives as 1,"),
        (choice(0.5, 1), ["$(x)"], "", "1 arrives as 1.0"),
        (choice(0, 0.5, 1.0), ["$(x)"], "", ""),
        (stepped(16, 512, 2, "Integer"), ["$(x)"], "", "[16, 32, 64, 128, 256, 512]"),
        (stepped(8, 512, 8, "Integer"), ["$(x)"], "", ""),
        (numbers(0, 9), [], "", "no $(x) passes it"),
        (numbers(0, 9), [], "import os; os.environ['EVOSEARCH_PARAMETERS']", ""),
        (numbers(0, 9), ["--x=$(x)", "--x", "3"], "", "gives --x again"),
    ],
)
def test_what_validate_warns_of(tmp_path, monkeypatch, parameters, args, script, warning):
    monkeypatch.chdir(tmp_path)
    if script is not None:
        (tmp_path / "train.py").write_text("import settings")
        (tmp_path / "settings.py").write_text(script)
    trainer = {"command": ["python", "train.py"], "args": args}
    outcome = evosearch("validate", spec_file(tmp_path, parameters=parameters, trainer=trainer))
    assert outcome.code == 0 and warning in outcome.err and bool(outcome.err) == bool(warning)


@pytest.mark.parametrize(
    ("trainer", "warning"),
    [
        (shell("python train.py", "--x=$(x)"), "goes to the shell and no further"),
        ({"command": ["t"], "files": {"a.yaml": "x: $(x)"}}, "pass $(EVOSEARCH_FILES)/a.yaml"),
        (
            {"command": ["t", "$(x)", "$(EVOSEARCH_FILES)"], "files": {"a": "$(PATH)"}},
            "$(PATH) stays as it is",
        ),
        ({"image": "i", "args": ["$(x)", "$(PATH)"]}, "only on this machine"),
    ],
)
def test_values_that_would_get_no_further_are_named(tmp_path, trainer, warning):
    assert warning in evosearch("validate", spec_file(tmp_path, trainer=trainer)).err


def warnings_after(scores, *args):
    parameters = numbers(0, 1) + numbers(0, 99, "y")
    initial = [{"x": x, "y": y} for y, x in enumerate([0, 1, 0, 1])]
    search = builders.search(parameters=parameters, initial=initial, trainer={"command": ["t", *args]})
    status = SearchStatus()
    for score in scores:
        builders.finish(search, builders.first_individual(search), score=score)
        status = summarize(search, status, builders.START)
    return " ".join(status.warnings)


@pytest.mark.parametrize(
    ("scores", "args", "warning"),
    [
        ([5, 5], ["$(x)", "$(y)"], ""),
        ([5, 5, 5], ["$(x)", "$(y)"], "Every score is the same (5)"),
        ([5, 5, 5, 6], ["$(x)", "$(y)"], ""),
        ([5, 5], [], "of the trainer uses x, y."),
        ([5, 6, 5], ["$(x)"], "differ only in y have the same score"),
        ([5, 6, 5, 7], ["$(x)"], ""),
    ],
)
def test_the_status_names_ties_as_soon_as_the_scores_show_them(scores, args, warning):
    found = warnings_after(scores, *args)
    assert warning in found and bool(found) == bool(warning)


def test_run_and_status_show_that_every_score_is_the_same(tmp_path):
    outcome = run(tmp_path, trainer=shell("echo score=1"))
    assert outcome.err.index("warning: Every score is the same") < outcome.err.index("t-0003")
    assert "uses x." in outcome.out
    assert "Every score is the same" in evosearch("status", "--dir", tmp_path / "run").out


@pytest.mark.parametrize(
    "words",
    [
        ("run", "--dir", "a", "--dir=b"),
        ("status", "s", "-n", "a", "--namespace", "b"),
        ("import", "katib", "f", "-o", "a", "-o", "b"),
    ],
)
def test_an_option_given_twice_is_refused(words):
    outcome = evosearch(*words)
    assert outcome.code == 2 and "is given twice" in outcome.err
