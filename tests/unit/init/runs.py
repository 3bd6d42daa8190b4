"""A script on which `init --run` is tried, and the search that follows."""

import sys
from pathlib import Path

from evosearch.specfile.documents import documents_in
from tests.unit.cli.commands import evosearch
from tests.unit.init.projects import write

RATE = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--target_acc", type=float)
args = parser.parse_args()
rate = args.lr
"""


def init(script, *words, flags=(), files=None):
    write({"train.py": script} | (files or {}))
    return evosearch("init", "--run", *flags, "--", sys.executable, "train.py", *words)


def watched(script, *words, **options):
    outcome = init(script, *words, **options)
    assert outcome.code == 0, outcome.err
    return documents_in(Path("search.yaml"))[0]["spec"], outcome.err


def first_score():
    outcome = evosearch("run", "search.yaml", "--set", "budget.maxIndividuals=1")
    assert outcome.code == 0, outcome.err
    return evosearch("export", "--dir", "runs/train").json[0]["score"]
