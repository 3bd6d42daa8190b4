"""A script that can go on from a checkpoint, and knows nothing of evosearch. It learns handwritten digits."""

import argparse
from pathlib import Path

import numpy as np
from scipy.special import log_softmax
from sklearn.datasets import load_digits

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--weight-decay", type=float, default=1e-4)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--epochs", type=int, default=30, help="in all, those of the checkpoint included")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--resume", type=Path, help="a checkpoint to go on from")
parser.add_argument("--save", type=Path, default=Path("model.npz"))
options = parser.parse_args()

images, labels = load_digits(return_X_y=True)
images = images / 16
order = np.random.default_rng(0).permutation(len(images))
training, validation = order[:1300], order[1300:]

rng = np.random.default_rng(options.seed)
if options.resume:
    checkpoint = np.load(options.resume)
    first, second, epochs_done = checkpoint["first"], checkpoint["second"], int(checkpoint["epoch"])
else:
    first, second = rng.normal(0, 0.2, (64, options.width)), rng.normal(0, 0.1, (options.width, 10))
    epochs_done = 0


def forward(rows):
    hidden = np.maximum(images[rows] @ first, 0)
    return hidden, log_softmax(hidden @ second, axis=1)


for epoch in range(epochs_done + 1, options.epochs + 1):
    for batch in np.split(rng.permutation(training), 50):
        hidden, log_chances = forward(batch)
        errors = (np.exp(log_chances) - np.eye(10)[labels[batch]]) / len(batch)
        hidden_errors = errors @ second.T * (hidden > 0)
        second -= options.lr * (hidden.T @ errors + options.weight_decay * second)
        first -= options.lr * (images[batch].T @ hidden_errors + options.weight_decay * first)
    _, log_chances = forward(validation)
    loss = -log_chances[np.arange(len(validation)), labels[validation]].mean()
    print(f"epoch={epoch} val_loss={loss:.5f}")
    np.savez(options.save, first=first, second=second, epoch=epoch)
