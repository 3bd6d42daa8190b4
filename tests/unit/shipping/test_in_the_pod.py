"""The two programs that `submit` has a pod run, here in a Python that has no evosearch."""

import functools
import json
import os
import subprocess
import sys
import zipfile

import pytest

from evosearch.api.code import FUNCTION_PROGRAM
from evosearch.api.parameters import Parameter, plain
from evosearch.contract.calls import HOOK
from evosearch.kube.workload import install_packages
from evosearch.python.shipped_function import calling_it, with_function
from evosearch.shipping.shipment import Choices

CELL = """
import linecache, sys
UNUSED = "hunter2"
class Model:
    def __init__(self, x):
        self.x = x
def make(offset):
    def train(parameters, trial):
        for epoch in (1, 2):
            yield {"epoch": epoch, "score": sum(Model(parameters["x"]).x for _ in range(epoch)) + offset}
        if trial.is_final:
            raise ValueError(trial.index)
    return train
train = make(10)
"""


def call(folder, *args):
    env = {"PARAMETERS": '{"x": 2}', "INDIVIDUAL": "s-0007", "SEED": "1", "METRIC": "score", "OUTPUT": "out"}
    env = {f"EVOSEARCH_{name}": value for name, value in env.items()}
    command = [sys.executable, "-S", FUNCTION_PROGRAM, *args]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("is_another_python", [False, True])
def test_a_notebooks_function_runs_in_any_version_of_python(tmp_path, monkeypatch, is_another_python):
    exec(compile(CELL, "<cell 1>", "exec"), notebook := {"__name__": "__main__"})
    monkeypatch.setitem(notebook["linecache"].cache, "<cell 1>", (0, None, CELL.splitlines(True), "<cell 1>"))
    files = with_function(Choices(tmp_path), notebook["train"]).more_files
    assert files == with_function(Choices(tmp_path), notebook["train"]).more_files
    for name, content in files.items():
        assert b"hunter2" not in content
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    if is_another_python:
        about = tmp_path / ".evosearch/function.json"
        about.write_text(json.dumps(json.loads(about.read_text()) | {"bytecode": "other"}))

    records = [json.loads(line) for line in call(tmp_path).stdout.split("\n") if line]
    assert [(record["epoch"], record["score"]) for record in records] == [(1, 12), (2, 14)]
    failed = call(tmp_path, "--final")
    assert failed.returncode == 1 and "raise ValueError(trial.index)\nValueError: 7" in failed.stderr


def wheel(folder, name, version, *needs):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as file:
        metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        about = f"{name}-{version}.dist-info"
        file.writestr(f"{name}.py", f"version = {version}")
        file.writestr(f"{about}/METADATA", "\n".join(metadata + [f"Requires-Dist: {need}" for need in needs]))
        file.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        file.writestr(f"{about}/RECORD", "")


def run_pip(project, action, pins, folder=""):
    words = [install_packages.__file__, action, "requirements.txt", json.dumps(pins), folder]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    return subprocess.check_output([sys.executable, *words], cwd=project, env=env, text=True)


def test_a_package_that_needs_its_pth_file_can_be_imported(tmp_path):
    (tmp_path / "requirements.txt").write_text("--no-index\n--find-links .\nouter\n")
    wheel(tmp_path, "outer", 1)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl")), "a") as file:
        file.writestr("outer.pth", "deep")
        file.writestr("deep/hidden.py", "print('found')")
    run_pip(tmp_path, "install", ["outer==1"], "packages")
    (tmp_path / "image").mkdir()
    (tmp_path / "image/sitecustomize.py").write_text("print('the image has its own')")
    folders = [HOOK.parent, tmp_path / "packages", tmp_path / "image"]
    for path in (folders, folders[1:]):
        env = {"PYTHONPATH": os.pathsep.join(map(str, path))}
        printed = subprocess.check_output([sys.executable, "-c", "import hidden"], env=env, text=True)
        assert printed == "the image has its own\nfound\n"


def test_versions_stay_while_they_fit_and_the_images_packages_are_left_alone(tmp_path):
    pip = functools.partial(run_pip, tmp_path)
    (tmp_path / "index.txt").write_text("--no-index\n--find-links .\n")
    (tmp_path / "requirements.txt").write_text("-r index.txt\nouter\n")
    wheel(tmp_path, "outer", 1, "inner", "numpy")
    wheel(tmp_path, "inner", 1)
    wheel(tmp_path, "inner", 2)
    earlier = ["inner==1", "outer==1"]
    assert json.loads(pip("resolve", earlier, "on-the-claim").splitlines()[-1]) == earlier
    assert {file.name for file in tmp_path.glob("on-the-claim/*.py")} == {"inner.py", "outer.py"}
    assert (tmp_path / "on-the-claim/inner.py").read_text() == "version = 1"
    assert json.loads(pip("resolve", [], "on-the-claim")) == earlier

    (tmp_path / "requirements.txt").write_text("-r index.txt\nouter\ninner>1\n")
    assert json.loads(pip("resolve", earlier).splitlines()[-1]) == ["inner==2", "outer==1"]


@pytest.mark.parametrize(
    ("values", "told"), [(["sqrt", 1.0], "1.0"), (["sqrt", [1.0]], "[1.0]"), (["sqrt", 1], "1")]
)
def test_a_function_gets_a_written_fraction_although_the_api_server_drops_it(values, told):
    written = calling_it({"parameters": [{"name": "v", "type": "Choice", "values": values}]})
    parameter = Parameter.model_validate(plain(written["parameters"][0]))
    assert json.dumps(parameter.as_defined(parameter.values[1])) == told
