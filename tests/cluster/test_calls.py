"""`report: Calls` in a real pod, whose image has its own entry point, PYTHONPATH and sitecustomize."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

from tests.cluster.searches import choice, pod_template
from tests.harness.programs import run, unavailable

LIBRARIES = ("tensorboardX", "google/protobuf", "numpy", "numpy.libs", "packaging")
DOCKERFILE = """
FROM {base}
COPY own /own
ENV PYTHONPATH=/own
ENTRYPOINT ["python", "/own/train.py"]
"""
TRAINER = """
import os, subprocess, sys, time, tensorboardX
assert sys.modules["sitecustomize"].IS_THE_IMAGES
assert os.environ["EVOSEARCH_INDIVIDUAL"].startswith(os.environ["WANDB_RUN_GROUP"] + "-")
subprocess.run([sys.executable, "-c", "import tensorboardX"], check=True)
with tensorboardX.SummaryWriter(os.environ["EVOSEARCH_OUTPUT"]) as writer:
    writer.add_scalar("score", 0.25, 10)
    writer.add_scalar("score", 0.5, 20)
print("score=99")
assert os.listdir(os.environ["EVOSEARCH_OUTPUT"])
time.sleep(int(sys.argv[1]))
"""


def test_scores_come_from_calls(cluster, apply, image, tmp_path):
    if sys.version_info[:2] != (3, 11):
        unavailable("the image has Python 3.11, and gets its libraries from the Python that runs the tests")
    for library in LIBRARIES:
        source, unused = (
            Path(sysconfig.get_path("platlib"), library),
            shutil.ignore_patterns("tests", "*.pyc"),
        )
        shutil.copytree(source, tmp_path / "own" / library, ignore=unused)
    (tmp_path / "own/sitecustomize.py").write_text("IS_THE_IMAGES = True")
    (tmp_path / "own/train.py").write_text(TRAINER)
    (tmp_path / "Dockerfile").write_text(DOCKERFILE.format(base=image))
    name = "localhost/evosearch-tracked:test"
    run(os.environ.get("DOCKER", "docker"), "build", "--tag", name, tmp_path)
    trainer = {"image": cluster.load(name), "args": ["$(seconds)"], "report": "Calls", "gpus": 0}
    trainer["jobTemplate"] = pod_template()
    quick, slow = (
        apply(trainer, parameters=choice("seconds", 0, 600), initial=[{"seconds": seconds}])
        for seconds in (0, 600)
    )

    quick.finished(timeout=240)
    [result] = quick.results()
    assert (result.get("score"), result.get("curve", {}).get("steps")) == (0.5, [10, 20]), result
    slow.namespace.wait_until(lambda: 0.25 in slow.results()[0]["curve"]["scores"], timeout=240)
    assert slow.results()[0]["phase"] == "Running"
