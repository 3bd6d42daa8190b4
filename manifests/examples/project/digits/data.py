import numpy as np


def load(part):
    """The pixels and the labels of one part of the corpus."""
    rows = np.loadtxt(f"corpus/{part}.csv", delimiter=",")
    return rows[:, 1:] / 16, rows[:, 0].astype(int)
