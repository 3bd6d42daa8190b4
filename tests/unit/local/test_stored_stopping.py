"""The first release wrote this folder, and was killed in the middle of early stopping. Never edit it."""

import shutil
from pathlib import Path

from tests.unit.cli.commands import evosearch, exported, lasting


def test_it_goes_on_with_its_rungs_its_policy_and_its_direction(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "version-1-stopping", tmp_path / "run")
    before = exported(tmp_path)
    assert [(entry["phase"], entry["metrics"].get("loss")) for entry in before] == [
        ("Succeeded", 54),
        ("Stopped", 11),
        ("Pending", None),
    ]
    assert evosearch("run", "--dir", folder).code == 0
    after = exported(tmp_path)
    assert lasting(after[:2]) == lasting(before[:2])
    assert (after[2]["score"], len(after[2]["curve"])) == (64, 4)
    assert [entry["message"] for entry in after[3:]] == [
        "At step 1, 2 of 3 others had a better loss.",
        "At step 1, 3 of 4 others had a better loss.",
    ]
    assert evosearch("best", "--dir", folder, "-o", "json").json["score"] == 64
