"""The commands against searches on a real cluster, with real pods."""

import csv
import json

import pytest

from tests.cluster.searches import choice, shell
from tests.unit.cli.commands import evosearch, start

# The model holds every byte. Its link leads out of the folder.
SAVING = """
[ $1 = 3 ] && { echo out of luck; exit 7; }
cd "$EVOSEARCH_OUTPUT"; mkdir weights; echo $1 > "réglage 1.txt"; ln -s /data corpus
python -c 'open("weights/model", "wb").write(bytes(range(256)) * 8192)'
echo score=0.$1
"""
GATED = 'echo begun; until [ -e /data/gate ]; do sleep 0.1; done; echo score="$1"'


@pytest.fixture
def ask(shared_operator, monkeypatch, tmp_path):
    """Runs a command in `tmp_path`, with the test cluster as the user's own."""
    namespace = shared_operator.namespace
    monkeypatch.setenv("KUBECONFIG", str(namespace.kubeconfig))
    monkeypatch.chdir(tmp_path)
    return lambda *args: evosearch(*args, "-n", namespace.name)


@pytest.fixture(scope="module")
def claim(shared_operator):
    """The folder behind the claim `commands`."""
    return shared_operator.namespace.claim("commands")


def test_a_finished_search_is_shown_and_its_winner_downloaded(apply, image, ask, claim, tmp_path):
    # Kubernetes tells times in whole seconds, and a timeline needs one.
    trainer = shell(image, "sleep 1\n" + SAVING, "$(x)", output={"claimName": "commands"})
    search = apply(trainer, parameters=choice("x", 1, 2, 3), individuals=3, parallelism=3)
    winner, name = search.finished()["best"]["individual"], search.name

    status = ask("status", name, "-o", "json").json
    assert (status["phase"], status["progress"]) == ("Succeeded", 1)
    assert [entry["score"] for entry in status["top"]] == [0.2, 0.1]
    [failure] = status["failures"]
    assert ask("logs", name, failure["last"]).out == "out of luck\n"

    entries = ask("export", name).json
    assert {entry["parameters"]["x"]: entry["score"] for entry in entries} == {1: 0.1, 2: 0.2, 3: None}
    assert {"step": 1, "score": 0.2} in [point for entry in entries for point in entry["curve"]]
    rows = csv.DictReader(ask("export", name, "--format", "csv").out.splitlines())
    assert [row["name"] for row in rows] == [entry["name"] for entry in entries]

    assert ask("report", name).code == 0
    page = (tmp_path / f"{name}.html").read_text()
    assert f"<b>{winner}</b> of generation" in page and 'id="timeline"' in page and "out of luck" in page

    assert f"{winner} on the claim commands" in ask("best", name).out
    outcome = ask("best", name, "--download", "winner", "-o", "json")
    assert outcome.json["name"] == winner and outcome.json["command"].endswith(" trainer 2")
    assert (tmp_path / "winner/weights/model").read_bytes() == bytes(range(256)) * 8192
    assert (tmp_path / "winner/réglage 1.txt").read_text() == "2\n"
    assert "left out" in outcome.err and not (tmp_path / "winner/corpus").is_symlink()

    (claim / outcome.json["outputPath"]).rename(claim / "moved")
    outcome = ask("best", name, "--download", "again")
    assert outcome.code == 2 and "could not be read from the claim" in outcome.err
    assert not any((tmp_path / "again").iterdir())
    search.namespace.wait_until(lambda: "download" not in search.namespace.kubectl("get", "pods"))


def test_a_running_search_is_watched_and_followed_to_its_end(apply, image, ask, claim):
    search = apply(shell(image, GATED, "$(x)", data={"claimName": "commands"}), parameters=choice("x", 5))
    where = (search.name, "-n", search.namespace.name)
    search.training()
    with start("status", *where, "--watch", "-o", "json") as watch, start("logs", *where, "-f") as logs:
        try:
            assert logs.stdout.readline() == "begun\n"
            assert json.loads(watch.stdout.readline())["counts"]["running"] == 1
        finally:
            (claim / "gate").touch()
        assert logs.stdout.read() == "score=5\n"
        assert json.loads(watch.stdout.readlines()[-1])["best"]["score"] == 5
    assert (logs.returncode, watch.returncode) == (0, 0)
    assert "has no spec.trainer.output" in ask("best", search.name, "--download", "winner").err


def test_status_says_why_a_search_waits(apply, image, ask):
    search = apply(shell(image, "true", gpus=99), "greedy")
    assert search.waiting_for("Unschedulable")
    assert "Insufficient nvidia.com/gpu" in ask("status", "greedy").out
    for words, cause in [
        (("best", "greedy"), "no individual has a score"),
        (("logs", "greedy", "0"), "has no log"),
        (("status", "gredy"), "did you mean greedy"),
        (("status", "greedy", "--context", "elsewhere"), "has no context elsewhere"),
    ]:
        outcome = ask(*words)
        assert outcome.code == 2 and cause in outcome.err
