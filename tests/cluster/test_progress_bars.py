"""A container's runtime collects stdout and stderr apart, each by lines, and tqdm ends no line."""

import json
import shutil
import sys
from pathlib import Path

import tqdm

from tests.cluster.searches import choice, manifest, pod_template
from tests.harness.programs import run

EVOSEARCH = [sys.executable, "-m", "evosearch"]
SCORES = [round(0.5 + epoch / 29, 4) for epoch in range(12)]
# Each epoch draws some 10 KB of frames, and containerd cuts a line at 16 KB.
TRAINER = """
import sys
from tqdm import tqdm

style, *scores = sys.argv[1:]
options = {"placed": {"position": 0}, "formatted": {"bar_format": "{l_bar}{bar:9}{r_bar}"}}.get(style, {})
for epoch, score in enumerate(tqdm(scores, disable=style != "nested"), 1):
    batches = iter(range(67)) if style == "endless" else range(67)
    bar = tqdm(batches, f"Epoch {epoch}", leave=False, mininterval=0, miniters=1, **options)
    for batch in bar:
        bar.set_postfix({"loss" if style == "another name" else "accuracy": batch / 1001})
    (tqdm.write if style == "nested" else print)(f"epoch {epoch} accuracy={score}")
"""
STYLES = choice("style", "another name", "the same name", "placed", "formatted", "endless", "nested")


def results(*where, **options):
    export = json.loads(run(*EVOSEARCH, "export", *where, "--format", "json", **options))
    return {entry["parameters"]["style"]: (entry["score"], entry["curve"]) for entry in export}


def test_scores_beside_tqdm_are_those_of_a_local_run(apply, shared_operator, image, tmp_path):
    namespace = shared_operator.namespace
    shutil.copytree(Path(tqdm.__file__).parent, namespace.claim("packages") / "tqdm")
    mount = {"volumeMounts": [{"name": "packages", "mountPath": "/packages"}], "workingDir": "/packages"}
    volume = {"name": "packages", "persistentVolumeClaim": {"claimName": "packages"}}
    command = ["python", "-c", TRAINER, "$(style)", *map(str, SCORES)]
    trainer = {"image": image, "command": command, "gpus": 0}
    spec = {"objective": {"metric": "accuracy"}, "parameters": STYLES, "individuals": 6, "parallelism": 3}

    search = apply(trainer | {"jobTemplate": pod_template(mount, volumes=[volume])}, **spec)
    (file := tmp_path / "search.yaml").write_text(json.dumps(manifest(trainer, **spec)))
    run(*EVOSEARCH, "run", file, "--dir", tmp_path / "run")
    search.finished()

    curve = [{"step": epoch, "score": score} for epoch, score in enumerate(SCORES, 1)]
    expected = dict.fromkeys(STYLES[0]["values"], (SCORES[-1], curve))
    assert results("--dir", tmp_path / "run") == expected
    assert results(search.name, "-n", namespace.name, env=namespace.environment) == expected
