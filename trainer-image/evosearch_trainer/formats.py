"""The format of models and checkpoints, which also fixes how their data is read.

A model of format 1 holds no fingerprints of its rows. It was trained with copies of a row in several splits,
with identifiers as features, and with its own way to split words and read numbers. Its data is read in that
same way when it resumes, predicts or is tested.
"""

VERSION = 2
