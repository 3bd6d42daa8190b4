"""A run that is resumed from elsewhere, or after its files were edited."""

import shutil
import sys

import pytest

from tests.unit.cli.commands import evosearch, exported, run

SCRIPT = """
import sys, model
open("last.txt", "w").write(sys.argv[1])
print("score=%d" % (model.SCORE + int(open("labels.csv").read()) + int(sys.argv[1])))
"""
FILES = {"t.py": SCRIPT, "model.py": "SCORE = 1", "labels.csv": "1", "data/a.txt": "a", "last.txt": ""}


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    (folder / "data").mkdir(parents=True)
    (folder / "train_logs").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    trainer = {
        "command": [sys.executable, "-S", "t.py"],
        "args": ["$(x)", "--data=data", "--save=train_logs"],
        "gpus": 0,
    }
    assert run(folder, individuals=1, trainer=trainer).code == 0
    monkeypatch.chdir(tmp_path)
    return folder


def resume(folder):
    return evosearch("run", "--dir", folder / "run", "--set", "budget.maxIndividuals=2")


def test_trainers_start_where_they_did_before(project):
    outcome = resume(project)
    assert f"start in {project}" in outcome.err and "warning" not in outcome.err
    assert [entry["phase"] for entry in exported(project)] == ["Succeeded"] * 2


def test_what_another_training_wrote_in_between_is_no_edit(project):
    (project / "train_logs/by-hand").write_text("1")
    assert "warning" not in resume(project).err


def test_a_copy_of_the_project_uses_its_own_files(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    assert "warning" not in resume(copy).err
    assert (copy / "last.txt").read_text() != (project / "last.txt").read_text()


def test_a_run_folder_that_was_moved_alone_finds_the_project(project, tmp_path):
    shutil.move(project / "run", tmp_path / "run")
    assert f"start in {project}" in resume(tmp_path).err


@pytest.mark.parametrize(
    ("edited", "named"),
    [("t.py", "t.py"), ("model.py", "model.py"), ("labels.csv", "labels.csv"), ("data/b", "data")],
)
def test_an_edited_file_is_named_before_anything_trains_and_stays_in_the_status(project, edited, named):
    with (project / edited).open("a") as file:
        file.write("\n")
    told = resume(project).err
    assert told.index(f"warning: {named} changed") < told.index("t-0001")
    assert f"{named} changed" in evosearch("status", "--dir", project / "run", "-o", "json").json["message"]


@pytest.mark.parametrize(("ending", "is_named"), [("echo score=$1", True), ("exit 1", False)])
def test_a_script_that_is_edited_during_a_run_is_named_if_scores_are_mixed(
    tmp_path, monkeypatch, ending, is_named
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.sh").write_text(f"echo 'echo score=1$1' > edited; mv edited t.sh; {ending}")
    outcome = run(tmp_path, individuals=2, trainer={"command": ["sh", "t.sh", "$(x)"], "gpus": 0})
    assert outcome.err.count("warning: t.sh changed") == is_named
    assert resume(tmp_path).err.count("warning: t.sh changed") == is_named
