"""What a local trainer is told, seen from the trainer."""

import json
import subprocess
import sys

from tests.unit.cli.commands import choice, evosearch, results, run, shell, spec_file

READS_A_CONFIG = """
import json, sys, yaml
config = yaml.safe_load(open(sys.argv[1]))
json.dump(config["x"], open(config["out"] + "/got.json", "w"))
print("score=" + str(len(repr(config["x"]))))
"""
CONFIGURED = {
    "command": [sys.executable, "-c", READS_A_CONFIG, "$(EVOSEARCH_FILES)/conf/a.yaml"],
    "files": {"conf/a.yaml": "x: $(x)\nout: $(EVOSEARCH_OUTPUT)\n"},
    "gpus": 0,
}


def test_a_trainer_reads_its_values_from_a_file_and_best_writes_that_file_again(tmp_path):
    values = [1e-5, "no", None, [1.0, "it's"]]
    entries = results(tmp_path, parameters=choice(*values), trainer=CONFIGURED, initial=[{"x": None}])
    got = [json.loads((tmp_path / "run" / e["outputPath"] / "got.json").read_text()) for e in entries]
    assert got == [entry["parameters"]["x"] for entry in entries]
    assert got[0] is None and sorted(map(repr, got)) == sorted(map(repr, values))
    assert '"null"' in evosearch("export", "--dir", tmp_path / "run", "--format", "csv").out
    assert evosearch("report", "--dir", tmp_path / "run", "-o", tmp_path / "report.html").code == 0

    best = evosearch("best", "--dir", tmp_path / "run", "-o", "json").json
    subprocess.run(best["command"], shell=True, cwd=tmp_path, check=True)
    assert json.loads((tmp_path / best["name"] / "got.json").read_text()) == [1.0, "it's"]


def test_validate_shows_the_files(tmp_path):
    outcome = evosearch("validate", spec_file(tmp_path, parameters=choice(1e-5), trainer=CONFIGURED))
    assert "conf/a.yaml:\n  x: 1.0e-05\n" in outcome.out and "warning" not in outcome.err


def test_a_secret_comes_from_the_shell_and_is_written_nowhere(tmp_path, monkeypatch):
    monkeypatch.setenv("MYKEY", "hun ter2$1")
    script = '[ "$1" = "--key=$MYKEY" ] && [ "$TOKEN" = "$MYKEY" ] && echo score=$2'
    trainer = shell(script, "--key=$(MYKEY)", "$(x)", env=[{"name": "TOKEN", "value": "$(MYKEY)"}])
    ran = run(tmp_path, trainer=trainer)
    assert ran.code == 0 and "warning" not in ran.err
    best = evosearch("best", "--dir", tmp_path / "run", "-o", "json")
    shown = [ran.out, ran.err, best.out, evosearch("validate", tmp_path / "search.yaml").out]
    stored = [file.read_text() for file in tmp_path.rglob("*") if file.is_file()]
    assert "ter2" not in "".join(shown + stored)
    subprocess.run(best.json["command"], shell=True, cwd=tmp_path, check=True)


def test_each_trainer_has_a_port_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("MASTER_PORT", "29500")
    trainer = shell("[ $1 = $PET_MASTER_PORT ] && echo score=$MASTER_PORT", "$(MASTER_PORT)")
    ports = {entry["score"] for entry in results(tmp_path, trainer=trainer, parallelism=2)}
    assert len(ports - {None, 29500}) == 4
