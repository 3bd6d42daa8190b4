"""Writes scikit-learn's handwritten digits to the folder `corpus`."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

digits = load_digits()
rows = np.column_stack([digits.target, digits.data])
Path("corpus").mkdir(exist_ok=True)
np.savetxt("corpus/train.csv", rows[:1400], fmt="%d", delimiter=",")
np.savetxt("corpus/validation.csv", rows[1400:], fmt="%d", delimiter=",")
