"""The release workflow's own steps, with stand-ins only for the programs that would publish."""

import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import yaml

from tests.harness.programs import ROOT, program, run

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
STEPS = yaml.safe_load((ROOT / ".github/workflows/release.yaml").read_text())["jobs"]["publish"]["steps"]


def release(folder, tag):
    """Runs the steps in a folder that looks like a clone. Returns how it ended, and the stand-ins' calls."""
    for name in ("hack", "Makefile", "pyproject.toml"):
        (folder / name).symlink_to(ROOT / name)
    (programs := folder / "bin").mkdir()
    for name in ("docker", "gh", "helm", "pip", "sudo"):
        real = f'[ "$1" != package ] || exec {program("helm")} "$@"\n' * (name == "helm")
        (programs / name).write_text(f'#!/bin/sh\n{real}echo {name} "$@" >>{folder}/calls\n')
        (programs / name).chmod(0o755)
    script = "\n".join(f'{step["run"]}\nset -a; . "$GITHUB_ENV"' for step in STEPS if "run" in step)
    env = {
        "PATH": os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "GH_TOKEN": "token",
        "GITHUB_ACTOR": "ada",
        "GITHUB_ENV": str(folder / "env"),
        "GITHUB_REF_NAME": tag,
        "GITHUB_REPOSITORY": "Some-Lab/evosearch",
        "GITHUB_REPOSITORY_OWNER": "Some-Lab",
        "GITHUB_SERVER_URL": "https://github.example",
    }
    ended = subprocess.run(["bash", "-euc", script], cwd=folder, env=env, capture_output=True, text=True)
    return ended, (folder / "calls").read_text().splitlines()


def test_the_chart_and_the_manifest_name_the_images_that_are_pushed(tmp_path):
    ended, calls = release(tmp_path, f"v{VERSION}")
    assert ended.returncode == 0, ended.stderr
    chart = tmp_path / f"dist/evosearch-{VERSION}.tgz"
    rendered = run(program("helm"), "template", "evosearch", chart)
    for part, platforms in (("operator", "linux/amd64,linux/arm64"), ("trainer", "linux/amd64")):
        image = f"ghcr.io/some-lab/evosearch-{part}:{VERSION}"
        [build] = [call for call in calls if f"--tag {image} " in call]
        assert build.startswith("docker buildx build --push ") and f"--platform {platforms} " in build
        assert image in rendered and image in (tmp_path / "dist/install.yaml").read_text()
    assert f"helm push dist/{chart.name} oci://ghcr.io/some-lab/charts" in calls

    wheel = f"dist/evosearch-{VERSION}-py3-none-any.whl"
    assert calls[-1].startswith(f"gh release create v{VERSION} ") and wheel in calls[-1]
    assert {"evosearch/report/page.html", "evosearch_trainer/reporting.py"} <= set(
        zipfile.ZipFile(tmp_path / wheel).namelist()
    )


def test_a_tag_that_is_not_the_version_publishes_nothing(tmp_path):
    ended, calls = release(tmp_path, "v99.0.0")
    assert ended.returncode == 1 and "the tag is v99.0.0, but pyproject.toml lacks" in ended.stderr
    assert [call.split()[0] for call in calls] == ["pip"]
