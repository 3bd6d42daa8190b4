"""A script that saves its model under a fixed name, in the folder where all trainers start."""

import os

import pytest

from tests.unit.cli.commands import evosearch, exported, run, shell


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("data/cache.npz", "weights/pretrained.pt"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("from before")
        os.utime(tmp_path / name, (0, 0))
    return tmp_path


def saving(*names):
    return shell("".join(f'echo $1 > "{name}"; ' for name in names) + "echo score=$1", "$(x)")


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text().strip() for file in files}


def test_each_individual_keeps_the_model_that_the_next_overwrites(project):
    (project / "weights/up").symlink_to(project)
    models = ["best.pt", "weights/model.safetensors", "weights/config.json"]
    outcome = run(project, trainer=saving(*models, "train.log"))
    assert "warning" not in outcome.err
    for entry in exported(project):
        kept = files_in(project / "run" / entry["outputPath"])
        assert kept == dict.fromkeys(models, str(entry["parameters"]["x"]))
    best = evosearch("best", "--dir", "run", "--download", "winner", "-o", "json").json
    assert files_in(project / "winner")["best.pt"] == str(best["parameters"]["x"])


def test_what_a_trainer_saves_in_its_own_folder_stays_as_it_is(project):
    script = 'echo own > "$EVOSEARCH_OUTPUT/best.pt"; echo other > best.pt; echo score=$1'
    run(project, individuals=1, trainer=shell(script, "$(x)"))
    assert files_in(project / "run/individuals/t-0000") == {"best.pt": "own"}


def test_no_model_is_credited_to_one_of_several_trainers(project):
    outcome = run(project, parallelism=2, trainer=saving("best.pt"))
    assert outcome.err.count("Trainers that run at once save *.pt") == 1
    assert not files_in(project / "run/individuals")


def test_trainers_that_use_their_own_folders_get_no_warning(project):
    assert "warning" not in run(project, parallelism=2, trainer=saving("$EVOSEARCH_OUTPUT/best.pt")).err
