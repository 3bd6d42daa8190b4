"""Installed as users install it, outside the checkout.

The dependencies are those that the package declares, linked from the tests' own environment. So no index is
needed, and an import of anything undeclared fails, as one of torch would.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
import urllib3
from packaging.requirements import Requirement

from tests.harness.cluster import wait_until
from tests.harness.programs import ROOT, run
from tests.unit.cli.commands import spec_file

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
REPORTING = (
    "import importlib.util as u; from {} import report; report(score=3); assert not u.find_spec('kopf')"
)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The package's files as they are now, committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("operator", "trainer-image"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for words in (["init"], ["add", "."], ["commit", "--message=Package"]):
        run("git", "-C", folder, *identity, *words)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, repository)
    return next(folder.glob("*.whl"))


def installed(folder, package):
    """The site-packages of a new environment that holds this package alone."""
    venv.create(folder, symlinks=True)
    run(*PIP, "install", *OFFLINE, "--ignore-installed", "--no-compile", "--prefix", folder, package)
    # pip wrote its own interpreter into the script.
    script = folder / "bin/evosearch"
    script.write_text(f"#!{folder}/bin/python\n" + script.read_text().partition("\n")[2])
    return Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))


def link_dependencies(distribution, site, linked):
    for requirement in map(Requirement, distribution.requires or ()):
        if requirement.name not in linked and (
            not requirement.marker or requirement.marker.evaluate({"extra": ""})
        ):
            linked.add(requirement.name)
            dependency = metadata.distribution(requirement.name)
            for top in {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(dependency.locate_file(top))
            link_dependencies(dependency, site, linked)


def assert_the_dashboard_is_whole(program, runs):
    words = [program, "dashboard", "--dir", runs, "--no-open"]
    with subprocess.Popen(words, cwd=runs, stdout=subprocess.PIPE, text=True) as server:
        try:
            url, _, ticket = server.stdout.readline().split()[-1].partition("/#ticket=")

            def answer(path, secret="", method="GET"):
                response = urllib3.request(method, url + path, headers={"Authorization": f"Bearer {secret}"})
                assert response.status == 200, path
                return response

            for file in [*re.findall('"(/static/.*?)"', answer("/").data.decode()), "/static/plotly.js"]:
                answer(file)
            key = answer("/enter", ticket, "POST").json()["key"]
            wait_until(lambda: "score" in answer("/api/searches/t", key).json()["figures"])
        finally:
            server.terminate()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_search_runs_without_torch(tmp_path, wheel, repository, source):
    site = installed(tmp_path / "env", wheel if source == "wheel" else f"git+{repository.as_uri()}")
    link_dependencies(metadata.Distribution.at(next(site.glob("evosearch-*.dist-info"))), site, set())

    def evosearch(*args):
        return subprocess.run(
            [tmp_path / "env/bin/evosearch", *args], cwd=tmp_path, capture_output=True, text=True
        )

    outcome = evosearch("run", spec_file(tmp_path))
    assert outcome.returncode == 0 and "Best: t-" in outcome.stdout, outcome.stderr
    if source == "wheel":
        assert "Score by generation" in evosearch("report", "--dir", "runs/t", "-o", "-").stdout
        assert_the_dashboard_is_whole(tmp_path / "env/bin/evosearch", tmp_path / "runs")
        assert (
            "install evosearch[trainer]"
            in evosearch("run", ROOT / "manifests/examples/01-digits.yaml").stderr
        )


def test_report_needs_no_dependency(tmp_path, wheel):
    installed(tmp_path / "env", wheel)
    assert (
        run(tmp_path / "env/bin/python", "-I", "-c", REPORTING.format("evosearch_trainer"))
        == '{"evosearch": 1, "score": 3}\n'
    )


def test_report_can_be_copied_as_one_file(tmp_path):
    shutil.copy(ROOT / "trainer-image/evosearch_trainer/reporting.py", tmp_path)
    (tmp_path / "train.py").write_text(REPORTING.format("reporting"))
    assert run(sys.executable, "-S", "-E", tmp_path / "train.py") == '{"evosearch": 1, "score": 3}\n'
