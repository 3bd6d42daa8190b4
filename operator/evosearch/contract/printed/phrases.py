"""Words by which a log says when a value was measured, or that training is over."""

import re

BEFORE_TRAINING = re.compile(
    r"\b(?:initial|baseline|untrained|sanity|zero.shot|before (?:training|fine))", re.I
)
ABOUT_THE_LAST_SCORE = re.compile(
    r"\b(?:done|finished|completed?|end of|sav(?:ed|ing)|took|time)\b|^\s*+(?!ep)\w+ *+[=:] *+\d+$", re.I
)
# LightGBM and XGBoost end with such a line, and then print the best round again.
ANNOUNCES_BEST = re.compile(r"best \w+(?: is)?:$", re.I)
# What Lightning, Keras and Transformers say when training is over, also if their own patience ended it.
ANNOUNCES_END = re.compile(
    r"`Trainer\.fit` stopped|Signaling Trainer to stop|: early stopping$|'train_runtime'"
)
