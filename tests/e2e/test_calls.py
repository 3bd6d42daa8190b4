"""`report: Calls` in a real pod, whose image has its own entry point, PYTHONPATH and sitecustomize."""

import os
import shutil
from pathlib import Path

import tensorboardX

from tests.cluster.searches import apply_search, choice, pod_template
from tests.harness.programs import run
from tests.harness.release import TAG

# The operator's image has the libraries that tensorboardX needs.
DOCKERFILE = f"""
FROM localhost/evosearch-operator:{TAG}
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


def test_scores_come_from_calls(cluster, release, namespace, tmp_path):
    shutil.copytree(Path(tensorboardX.__file__).parent, tmp_path / "own/tensorboardX")
    (tmp_path / "own/sitecustomize.py").write_text("IS_THE_IMAGES = True")
    (tmp_path / "own/train.py").write_text(TRAINER)
    (tmp_path / "Dockerfile").write_text(DOCKERFILE)
    name = f"localhost/evosearch-tracked:{TAG}"
    run(os.environ.get("DOCKER", "docker"), "build", "--tag", name, tmp_path)
    trainer = {"image": cluster.load(name), "args": ["$(seconds)"], "report": "Calls", "gpus": 0}
    trainer["jobTemplate"] = pod_template()
    quick, slow = (
        apply_search(namespace, trainer, parameters=choice("seconds", 0, 600), initial=[{"seconds": seconds}])
        for seconds in (0, 600)
    )

    quick.finished(timeout=240)
    [result] = quick.results()
    assert (result.get("score"), result.get("curve", {}).get("steps")) == (0.5, [10, 20]), result
    namespace.wait_until(lambda: 0.25 in slow.results()[0]["curve"]["scores"], timeout=240)
    assert slow.results()[0]["phase"] == "Running"
