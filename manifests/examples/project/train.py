"""Trains the classifier, and saves the mean of its best epochs."""

import argparse
import tomllib
from pathlib import Path

import numpy as np
from digits import data, model
from sortedcontainers import SortedKeyList

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--decay", type=float, default=0.001)
parser.add_argument("--output-dir", type=Path, default=Path())
options = parser.parse_args()
settings = tomllib.loads(Path("settings.toml").read_text())

train, validation = data.load("train"), data.load("validation")
weights, epochs = np.zeros((64, 10)), SortedKeyList(key=lambda epoch: epoch[0])
for epoch in range(1, settings["epochs"] + 1):
    weights = model.after_an_epoch(weights, *train, options.lr, options.decay)
    epochs.add((model.loss(weights, *validation), weights))
    mean = np.mean([kept for _, kept in epochs[: settings["averaged_epochs"]]], axis=0)
    print(f"epoch={epoch} val_loss={model.loss(mean, *validation):.6f}")
np.save(options.output_dir / "weights.npy", mean)
