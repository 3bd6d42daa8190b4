"""A Keras script that knows nothing of evosearch. It learns which side of a curve a point lies on."""

import argparse

import keras
import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.001)
parser.add_argument("--epochs", type=int, default=9)
parser.add_argument("--verbose", type=int, default=1)
parser.add_argument("--out", default=".")
args = parser.parse_args()

keras.utils.set_random_seed(0)
points = np.random.randn(2560, 2)
labels = (points[:, 1] > np.sin(points[:, 0])).astype(int)

model = keras.Sequential([keras.layers.Dense(16, "tanh"), keras.layers.Dense(2, "softmax")])
model.compile(keras.optimizers.Adam(args.lr), "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(
    points,
    labels,
    validation_split=0.2,
    epochs=args.epochs,
    verbose=args.verbose,
    callbacks=[keras.callbacks.CSVLogger(f"{args.out}/history.csv")],
)
