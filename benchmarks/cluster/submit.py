"""The wait for a first score with `evosearch submit`, beside building an image with torch.

Both ways run the tutorial's project under the chart, and then again after an edit. docs/benchmarks/submit.md
gives the method.
"""

import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import yaml

from benchmarks.cluster.bench import show
from tests.harness.cluster import Cluster, Namespace, wait_until
from tests.harness.programs import ROOT, run
from tests.harness.release import TAG, build_image, installed
from tests.harness.submitting import environment_of_a_user, serve_wheel

# As a user writes it, with the libraries in a layer that an edit of the code does not touch.
DOCKERFILE = """
ARG BASE=docker.io/library/python:3.11-slim
FROM $BASE
ARG PIP_FIND_LINKS
ARG PIP_EXTRA_INDEX_URL
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /app
COPY constraints.txt requirements.txt ./
ARG RUN_ID
RUN python -m venv /opt/venv && pip install --constraint constraints.txt torch numpy -r requirements.txt
COPY . .
"""


def seconds_of(act: Callable[[], object]) -> float:
    began = time.monotonic()
    act()
    return round(time.monotonic() - began, 1)


def wait_for_scores(team: Namespace, name: str, count: int) -> None:
    def are_there() -> bool:
        individuals = team.individuals(f"evosearch.dev/search={name}")
        return sum("score" in each.get("status", {}) for each in individuals) >= count

    wait_until(are_there, f"score {count} of {name}", timeout=300, interval=0.2)


def edit(project: Path, count: int) -> None:
    with (project / "digits/model.py").open("a") as file:
        file.write(f"# edit {count}\n")


def by_submit(team: Namespace, project: Path, user: dict[str, str], count: int) -> dict[str, float]:
    edit(project, count)
    options = [f"--requirements={project}/requirements.txt", f"--data={project}/corpus", "--secret=keys"]
    options += [f"--set=budget.maxIndividuals={count}"]
    command = [sys.executable, "-m", "evosearch", "submit", project / "search.yaml", *options]
    return {
        "submit": seconds_of(lambda: run(*command, env=user)),
        "score": seconds_of(lambda: wait_for_scores(team, "project", count)),
    }


def by_image(cluster: Cluster, team: Namespace, project: Path, count: int) -> dict[str, float]:
    edit(project, count)
    image, docker = f"localhost/submit-benchmark-{TAG}:{count}", os.environ.get("DOCKER", "docker")
    search = yaml.safe_load((project / "search.yaml").read_text())
    search["metadata"]["name"], search["spec"]["budget"]["maxIndividuals"] = "image", count
    search["spec"]["trainer"]["image"] = image
    # The first build of a run finds nothing in the cache.
    flags = [*shlex.split(os.environ.get("BUILD_FLAGS", "")), f"--build-arg=RUN_ID={team.name}"]

    def train() -> None:
        team.apply(search)
        wait_for_scores(team, "image", count)

    return {
        "build": seconds_of(lambda: run(docker, "build", *flags, f"--tag={image}", project, timeout=1800)),
        "load": seconds_of(lambda: cluster.load(image)),
        "score": seconds_of(train),
    }


def main() -> None:
    cluster = Cluster.from_environment()
    for part in ("operator", "trainer"):
        build_image(cluster, part)
    with tempfile.TemporaryDirectory() as folder, installed(cluster), cluster.namespace() as team:
        project = shutil.copytree(ROOT / "manifests/examples/project", Path(folder, "project"))
        run("env", f"--chdir={project}", sys.executable, "prepare.py")
        # The same torch as in the bundled image, which is a CPU build where pip is offered one.
        shutil.copy(ROOT / "constraints.txt", project)
        (project / "Dockerfile").write_text(DOCKERFILE)
        index = serve_wheel(cluster, team, "sortedcontainers")
        team.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": index})
        team.claim("results")
        team.volume("data")
        user = environment_of_a_user(team, "edit", Path(folder))
        for count, case in enumerate(("first score", "after an edit"), 1):
            show(case=case, bySubmit=(ours := by_submit(team, project, user, count)))
            show(case=case, byImage=(theirs := by_image(cluster, team, project, count)))
            share = sum(ours.values()) / (theirs["build"] + theirs["load"])
            show(case=case, shareOfBuildAndLoad=round(share, 2))


if __name__ == "__main__":
    main()
