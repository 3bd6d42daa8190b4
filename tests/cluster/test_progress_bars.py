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
TRAINER = f"""
import sys, time
from tqdm import tqdm

style = sys.argv[1]
options = {{"leave": style == "left", "mininterval": 0, "miniters": 1}}
options |= {{"placed": {{"position": 0}}, "formatted": {{"bar_format": "{{l_bar}}{{bar:9}}{{r_bar}}"}}}}.get(style, {{}})
for epoch, score in enumerate({SCORES}, 1):
    bar = tqdm(iter(range(67)) if style == "endless" else range(67), f"Epoch {{epoch}}", **options)
    for batch in bar:
        bar.set_postfix({{"loss" if style == "other name" else "accuracy": batch / 1001}})
    time.sleep(0.05)
    print(f"accuracy={{score}}" if style == "bare" else f"epoch {{epoch}} accuracy={{score}}")
    time.sleep(0.05)
"""
STYLES = ["other name", "same name", "bare", "left", "placed", "formatted", "endless"]


def curves(export):
    return {entry["parameters"]["style"]: (entry["score"], entry["curve"]) for entry in json.loads(export)}


def test_scores_beside_tqdm_are_those_of_a_local_run(apply, shared_operator, image, tmp_path):
    namespace = shared_operator.namespace
    shutil.copytree(Path(tqdm.__file__).parent, namespace.claim("packages") / "tqdm")
    mount = {"volumeMounts": [{"name": "packages", "mountPath": "/packages"}], "workingDir": "/packages"}
    volume = {"name": "packages", "persistentVolumeClaim": {"claimName": "packages"}}
    trainer = {"image": image, "command": ["python", "-c", TRAINER], "args": ["$(style)"], "gpus": 0}
    on_cluster, local = {}, {}
    # One search for each, since a search reads all its logs alike.
    for style in STYLES:
        spec = {"objective": {"metric": "accuracy"}, "parameters": choice("style", style)}
        search = apply(trainer | {"jobTemplate": pod_template(mount, volumes=[volume])}, **spec)
        (file := tmp_path / "search.yaml").write_text(json.dumps(manifest(trainer, **spec)))
        run(*EVOSEARCH, "run", file, "--dir", tmp_path / style)
        local |= curves(run(*EVOSEARCH, "export", "--dir", tmp_path / style, "--format", "json"))
        search.finished()
        where = (search.name, "-n", namespace.name, "--format", "json")
        on_cluster |= curves(run(*EVOSEARCH, "export", *where, env=namespace.environment))
    print(local, on_cluster, sep="\n")
    assert on_cluster == local
    assert {score for score, _ in local.values()} == {SCORES[-1]}
