"""`submit` under the chart, by a user with the built-in role `edit`, under Pod Security `restricted`."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import evosearch
from tests.e2e.searches import individuals, search, succeeded
from tests.harness.programs import ROOT, CommandFailed, program, run
from tests.harness.submitting import environment_of_a_user, serve_wheel

NOTEBOOK = """
from pathlib import Path
import gains

SCALE = 10

def train(parameters, trial):
    total = float((trial.parent / "total").read_text()) if trial.parent else 0
    total += SCALE * gains.of(parameters["x"])
    (trial.output / "total").write_text(str(total))
    yield {"step": trial.last_step, "score": -1}
    return total
"""

ON_TWO_NODES = """
import os, sys, sortedcontainers
from pathlib import Path
score = float(sys.argv[1]) + 100 * ("--long" in sys.argv)
if os.environ["NODE_RANK"] == "0":
    Path(os.environ["EVOSEARCH_OUTPUT"], "scores.csv").write_text(f"score\\n{score}\\n")
"""


@pytest.fixture(scope="module")
def team(cluster, trainer_image, release):
    with cluster.namespace() as team:
        yield team


@pytest.fixture(scope="module")
def index(cluster, team):
    """The variables with which pip finds the one package that the image lacks."""
    return serve_wheel(cluster, team, "sortedcontainers")


@pytest.fixture(scope="module")
def user(team, tmp_path_factory):
    return environment_of_a_user(team, "edit", tmp_path_factory.mktemp("user"))


def submit(user, folder, *options):
    return run(sys.executable, "-m", "evosearch", "submit", folder / "search.yaml", *options, env=user)


def code_secrets(team):
    return team.items("secrets", "--selector=evosearch.dev/code")


def test_the_tutorial_word_for_word(team, user, index, tmp_path):
    page = (ROOT / "docs/cluster.md").read_text()
    *steps, last = re.findall(r"```sh\n(.*?)```", page[: page.index("## What is sent")], re.DOTALL)
    (tmp_path / "manifests").symlink_to(ROOT / "manifests")
    # Claims that name no class get the default one, such as the only one of kind.
    classes = [each["metadata"]["name"] for each in team.items("storageclasses")]
    for name in ("results", "data"):
        team.volume(name, *classes[:1])
    # As a user whose cluster reaches only a private index has them.
    steps.insert(1, "".join(f"echo {name}={value} >> .env\n" for name, value in index.items()))
    looks = "kubectl get evs,individuals -o json > ../before.json\n"
    path = os.pathsep.join(
        [str(Path(sys.executable).parent), str(Path(program("kubectl")).parent), user["PATH"]]
    )
    script = "".join([*steps, looks, last])
    ended = subprocess.run(
        ["bash", "-exc", script],
        cwd=tmp_path,
        env=user | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr

    stored, *trained = json.loads((tmp_path / "before.json").read_text())["items"]
    assert stored["status"]["packages"]["pins"] == ["sortedcontainers==2.4.0"]
    assert [each["status"]["metrics"]["epoch"] for each in trained] == [20] * 4 + [40] * 2
    here = evosearch.load(tmp_path / "project/runs/project").individuals
    assert trained[0]["status"]["score"] == here[0]["score"]
    code = tmp_path / "project/winner/code"
    epochs = min(trained, key=lambda each: each["status"]["score"])["status"]["metrics"]["epoch"]
    assert f"epochs = {epochs}\n" in (code / "settings.toml").read_text()
    assert not {".env", "corpus", "runs"} & {path.name for path in code.iterdir()}
    assert ended.stderr.count("Copying") == 1
    assert len(list(team.volumes.glob("*/*/packages-*"))) == 1
    team.wait_until(lambda: not code_secrets(team), "the code to go with its search")


def test_a_wrong_requirement_then_two_nodes_a_metrics_file_and_finals(team, user, index, tmp_path):
    trainer = {"command": ["python", "train.py"], "args": ["$(x)"], "nodes": 2, "metricsFile": "scores.csv"}
    trainer["env"] = [{"name": name, "value": value} for name, value in index.items()]
    finals = {"best": 1, "repeats": 1, "args": ["--long"]}
    tune = search("nodes", trainer, budget={"maxIndividuals": 1}, finals=finals)
    (tmp_path / "search.yaml").write_text(json.dumps(tune))
    (tmp_path / "train.py").write_text(ON_TWO_NODES)
    (requirements := tmp_path / "requirements.txt").write_text("numpy\nsortedcontainer\n")

    viewer = environment_of_a_user(team, "view", tmp_path.parent)
    with pytest.raises(
        CommandFailed, match=r"nothing was created.* create evolutionsearches.* create secrets"
    ):
        submit(viewer, tmp_path)
    with pytest.raises(CommandFailed, match="has no Secret named wandb"):
        submit(user, tmp_path, "--secret=wandb")
    with pytest.raises(
        CommandFailed, match=r"(?s)exited with 1.*No matching distribution found for sortedcontainer"
    ):
        submit(user, tmp_path, "-r", requirements, "--watch")
    [pod] = team.items("pods", "--selector=evosearch.dev/search=nodes")
    assert "nvidia.com/gpu" not in json.dumps(pod["spec"]["containers"])

    requirements.write_text("numpy\nsortedcontainers\n")
    submit(user, tmp_path, "-r", requirements)
    status = succeeded(team, "nodes")
    first, final = individuals(team, "nodes")
    assert final["status"]["score"] == status["best"]["score"] == first["spec"]["parameters"]["x"] + 100


def test_a_notebooks_function_under_pbt_and_from_a_backup(cluster, team, user, tmp_path, monkeypatch):
    (tmp_path / "gains.py").write_text("def of(x):\n    return x\n")
    (tmp_path / "cell.py").write_text(NOTEBOOK)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("KUBECONFIG", user["KUBECONFIG"])
    train = runpy.run_path("cell.py")["train"]
    (tmp_path / "cell.py").unlink()
    team.claim("models")
    trainer = {"image": cluster.python_image, "output": {"claimName": "models"}}
    algorithm = {"name": "PBT", "populationSize": 2, "pbt": {"interval": 1}}
    spec = search("train", trainer, algorithm=algorithm, budget={"maxGenerations": 1})["spec"]
    evosearch.submit(spec, function=train).wait(240, progress=False)

    backup = team.kubectl("get", "evs/train", "--output=json") + team.kubectl(
        "get", "individuals", "--output=json"
    )
    backup += team.kubectl("get", "secrets", "--selector=evosearch.dev/code", "--output=json")
    [part, *_] = team.search("train")["spec"]["trainer"]["code"]["parts"]
    team.kubectl("delete", "evs", "train")
    team.kubectl("wait", f"secret/evosearch-code-{part}", "--for=delete", "--timeout=90s")
    run(sys.executable, "-m", "evosearch", "restore", "-", stdin=backup, env=team.environment)

    (tmp_path / "gains.py").write_text("def of(x):\n    return -x\n")
    longer = evosearch.submit(spec | {"budget": {"maxGenerations": 2}}, function=train).wait(
        240, progress=False
    )
    totals = {each["name"]: each["score"] for each in longer.individuals}
    for each in individuals(team, "train"):
        gain, parent = 10 * each["spec"]["parameters"]["x"], each["spec"].get("inheritsFrom")
        assert each["status"]["score"] == pytest.approx(totals[parent] - gain if parent else gain)
    assert len(totals) == 4
