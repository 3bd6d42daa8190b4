"""Tune a function on this machine, and then carry the same search on, on a cluster.

python manifests/examples/python/laptop_to_cluster.py --namespace research
"""

import argparse
from pathlib import Path

import fit_line

import evosearch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--namespace")
parser.add_argument("--image", default="python:3.11-slim")
options = parser.parse_args()

spec = {
    "seed": 1,
    "objective": {"metric": "loss", "direction": "Minimize"},
    "parameters": [
        {"name": "lr", "type": "Real", "min": 0.01, "max": 1, "scale": "Log"},
        {"name": "momentum", "type": "Real", "min": 0, "max": 0.9},
    ],
    "parallelism": 2,
}

study = evosearch.Study(spec | {"budget": {"maxIndividuals": 6}}, dir="runs/line")
study.optimize(fit_line.train, workers=2)
print("Best here:", study.best["score"], study.best["parameters"])

# The pods get the function's file from the spec, so any image with its libraries will do.
trainer = {
    "image": options.image,
    "files": {"fit_line.py": Path(fit_line.__file__).read_text()},
    "command": ["python", "$(EVOSEARCH_FILES)/fit_line.py"],
    "gpus": 0,
}
on_the_cluster = {"trainer": trainer, "warmStart": {"file": "runs/line"}, "budget": {"maxIndividuals": 2}}
search = evosearch.submit(spec | on_the_cluster, name="line", namespace=options.namespace)
search.wait()
print("Best of all:", search.best["score"], search.best["parameters"])
