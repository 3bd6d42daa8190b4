"""The linear model that a network has to beat: a logistic regression on the rows that the network saw.

scikit-learn is imported on use, since `predict` would wait a second for it.
"""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosearch_trainer.messages import TrainerError, notice
from evosearch_trainer.saved import Saved
from evosearch_trainer.scores import Record, accuracy_and_f1
from evosearch_trainer.splits import Fingerprints, Rows, rows_among

_STRENGTHS = (1, 10, 0.1)  # scikit-learn's C. The first wins a tie.
_HELD_OUT = 5  # One row in so many chooses among them.
_MOST_STEPS = 300


def linear_baseline(
    saved: Saved,
    seen: Fingerprints,
    table: tuple[NDArray[Any], Rows],
    tested: tuple[NDArray[np.int64], NDArray[np.int64]],
    read: Callable[[str], tuple[NDArray[Any], Rows]],
    vectoriser: Any = None,
) -> Record:
    """Return the field `linear` of a test's record, or nothing if the rows that were `seen` are not at hand.

    `table` has the inputs and the rows that were given, and `tested` the test rows with their labels. If the
    table lacks seen rows, `read` takes them from the model's own data. A `vectoriser` is a transformer of
    scikit-learn that makes numbers of the inputs.
    """
    (inputs, given), (rows, labels) = table, tested
    questions = inputs[rows]
    if not np.isin(seen, given.fingerprints).all() and (origin := saved.origin.get("data")):
        with contextlib.suppress(TrainerError, OSError):
            inputs, given = read(origin)
    taught, answers = rows_among(given, saved.configuration["classes"], seen)
    if not np.isin(seen, given.fingerprints[taught]).all() or len(set(answers)) < 2:
        notice("No linear baseline is shown, since it needs the rows that the model was trained with")
        return {}
    examples = inputs[taught]
    if vectoriser:
        examples, questions = vectoriser.fit_transform(examples), vectoriser.transform(questions)
    guesses = _regression(examples, answers, given.fingerprints[taught]).predict(questions)
    return {"linear": accuracy_and_f1(labels, guesses)}


def tf_idf(split_words: Callable[[str], list[str]]) -> Any:
    """Return a vectoriser of texts, which weighs their words and pairs of words."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(tokenizer=split_words, token_pattern=None, ngram_range=(1, 2), sublinear_tf=True)


def _regression(examples: Any, labels: NDArray[np.int64], fingerprints: Fingerprints) -> Any:
    """A baseline that is regularised badly would flatter the network, so a few strengths are tried."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    is_held = fingerprints % _HELD_OUT == 0  # Copies stay together.
    is_held[np.unique(labels, return_index=True)[1]] = False

    def right_answers(strength: float) -> int:
        trial = LogisticRegression(C=strength, max_iter=_MOST_STEPS).fit(examples[~is_held], labels[~is_held])
        return int((trial.predict(examples) == labels)[is_held].sum())

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        strength = max(_STRENGTHS, key=right_answers)
        return LogisticRegression(C=strength, max_iter=_MOST_STEPS).fit(examples, labels)
