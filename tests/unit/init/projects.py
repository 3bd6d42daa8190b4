"""A project's files in the current folder, and what `evosearch init` makes of them."""

import json
import sys
import textwrap
from pathlib import Path

from evosearch.specfile.documents import documents_in
from tests.unit.cli.commands import evosearch


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text).lstrip("\n"))


def init(script, *words, files=None):
    write({"train.py": script} | (files or {}))
    return evosearch("init", "--", sys.executable, "train.py", *words)


def spec_for(script, *words, files=None):
    """The spec, which is valid, and the warnings."""
    outcome = init(script, *words, files=files)
    assert outcome.code == 0, outcome.err
    # The scripts of many tests print no score, which leaves the metric to the user.
    named = ["--set", "objective={metric: acc}"] * ("no printed score" in outcome.err)
    checked = evosearch("validate", "search.yaml", *named)
    assert (checked.code, checked.err) == (0, "")
    return documents_in(Path("search.yaml"))[0]["spec"], outcome.err


def received(individuals=1):
    """Runs the search. A script prints what it got as JSON on its first line."""
    outcome = evosearch("run", "search.yaml", "--set", f"budget.maxIndividuals={individuals}")
    found = evosearch("export", "--dir", "runs/train").json
    assert [individual["score"] is not None for individual in found] == [True] * individuals, outcome.err
    logs = (evosearch("logs", "--dir", "runs/train", individual["name"]).out for individual in found)
    return [json.loads(log.splitlines()[0]) for log in logs]
