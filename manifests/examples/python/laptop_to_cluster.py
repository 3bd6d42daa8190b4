"""Tune a function on this machine, and then carry the same search on, on a cluster.

python manifests/examples/python/laptop_to_cluster.py --namespace research
"""

import argparse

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

# The function is sent with its folder, so any image with its libraries will do.
trainer = {"image": options.image, "gpus": 0}
on_the_cluster = {"trainer": trainer, "warmStart": {"file": "runs/line"}, "budget": {"maxIndividuals": 2}}
search = evosearch.submit(spec | on_the_cluster, "line", options.namespace, function=fit_line.train)
search.wait()
print("Best of all:", search.best["score"], search.best["parameters"])
