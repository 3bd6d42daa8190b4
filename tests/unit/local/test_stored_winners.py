"""Release 0.2.0 wrote these folders, and was killed in all but the last. Never edit them.

Their trainer scores x. In a final it scores 100 - x, and under PBT 100 more for each stretch in its folder.
"""

import shutil
from pathlib import Path

from evosearch.local.folder import RunFolder
from tests.unit.cli.commands import evosearch, exported


def resumed(name, tmp_path):
    """The entries that had not finished, or did not exist, when 0.2.0 left the folder; and the status."""
    folder = shutil.copytree(Path(__file__).parent / "left-by-0.2.0" / name, tmp_path / "run")
    finished = {record.name: record for record in RunFolder(folder).individuals() if record.finished}
    outcome = evosearch("run", "--dir", folder)
    assert outcome.code == 0, outcome.err
    assert {r.name: r for r in RunFolder(folder).individuals() if r.name in finished} == finished
    return [entry for entry in exported(tmp_path) if entry["name"] not in finished], RunFolder(
        folder
    ).search().status


def test_the_finals_go_on_with_the_missing_seeds(tmp_path):
    trained, status = resumed("finals", tmp_path)
    assert [(entry["finalOf"], entry["score"]) for entry in trained] == [("finals-0001", 50)] * 2
    assert [(each.individual, each.score) for each in status.finals] == [
        ("finals-0001", 50),
        ("finals-0000", 10),
    ]
    assert (status.best.parameters, status.best.score) == ({"x": 50}, 50)


def test_pbt_goes_on_from_the_trained_networks(tmp_path):
    trained, status = resumed("pbt", tmp_path)
    assert [entry["score"] // 100 for entry in trained] == [2, 3, 3, 4, 4]
    assert status.best.score == max(entry["score"] for entry in trained)
    assert (tmp_path / "run" / status.best.output_path / "stretches").read_text() == "4\n"


def test_a_result_of_the_warm_start_is_no_longer_the_best(tmp_path):
    trained, status = resumed("warm-start", tmp_path)
    assert (len(trained), status.counts.succeeded, status.counts.inherited) == (2, 4, 2)
    assert status.best.score == max(18, 48, *(entry["score"] for entry in trained)) < 100


def test_a_search_that_a_warm_start_finished_stays_finished(tmp_path):
    trained, status = resumed("warm-target", tmp_path)
    assert (trained, status.phase, status.condition("Finished").reason) == ([], "Succeeded", "TargetReached")
