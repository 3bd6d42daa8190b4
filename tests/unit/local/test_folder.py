import json
import shutil
from pathlib import Path

import pytest

from evosearch.local.folder import RunFolder
from tests.unit.cli.commands import evosearch, exported, lasting, results, run


@pytest.fixture
def sample(tmp_path):
    """A search that version 1 of the format left unfinished."""
    return shutil.copytree(Path(__file__).parent / "version-1", tmp_path / "run")


def test_version_1_is_read_and_resumed(tmp_path, sample):
    before = exported(tmp_path)
    assert [(i["phase"], i["score"]) for i in before] == [
        ("Succeeded", 3),
        ("Failed", None),
        ("Pending", None),
    ]
    assert evosearch("run", "--dir", sample).code == 0
    after = exported(tmp_path)
    assert lasting(after[:2]) == lasting(before[:2]) and (after[2]["score"], after[2]["attempts"]) == (7, 2)


def test_a_later_version_is_refused(sample):
    file = sample / "search.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 2}))
    for command in ("run", "export"):
        outcome = evosearch(command, "--dir", sample)
        assert outcome.code == 2 and "format version 2" in outcome.err and "upgrade" in outcome.err


def test_a_journal_cut_anywhere_is_resumed_to_the_same_end(tmp_path):
    search = {"algorithm": {"name": "GA", "populationSize": 2}, "budget": {"maxGenerations": 2}}
    expected = [(i["parameters"], i["score"]) for i in results(tmp_path, **search)]
    journal = tmp_path / "run/individuals.jsonl"
    whole = journal.read_bytes()
    for length in range(0, len(whole), len(whole) // 17):
        journal.write_bytes(whole[:length])
        assert [(i["parameters"], i["score"]) for i in results(tmp_path, **search)] == expected


@pytest.mark.parametrize(
    ("name", "message"), [("individuals.jsonl", "line 1 is damaged"), ("search.json", "is damaged")]
)
def test_damage_is_named_and_nothing_is_overwritten(sample, name, message):
    damaged = b"oops\n" + (sample / name).read_bytes()
    (sample / name).write_bytes(damaged)
    outcome = evosearch("run", "--dir", sample)
    assert outcome.code == 2 and f"{name}: {message}" in outcome.err
    assert (sample / name).read_bytes() == damaged


def test_two_runs_cannot_share_a_folder(tmp_path):
    with RunFolder(tmp_path / "run").locked():
        outcome = run(tmp_path)
    assert outcome.code == 2 and "another `evosearch run`" in outcome.err
