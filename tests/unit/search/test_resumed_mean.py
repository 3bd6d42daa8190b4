"""Under `aggregate: Mean`, a trainer that resumes from a checkpoint is scored on its whole training."""

from statistics import mean

import pytest

from evosearch.api.individual import Individual
from evosearch.contract.log_reader import LogReader
from evosearch.search import progress
from tests.builders import spec


def score_at(epoch):
    return epoch + epoch * 37 % 11


def trained(attempts, window=None, restores=False):
    """Each attempt is its first and last epoch. The record is written after every line."""
    searched = spec(objective={"metric": "acc", "aggregate": "Mean", "window": window})
    place = {"index": 0, "generation": 1, "gene": [], "parameters": {}}
    metadata = {"name": "tune-0000", "creationTimestamp": "2030-01-01T00:00:00Z"}
    individual = Individual.model_validate({"metadata": metadata, "spec": place})
    for first, last in attempts:
        reader = LogReader(searched)
        for epoch in range(first, last + 1):
            reader.feed(f"epoch={epoch} acc={score_at(epoch)}\n".encode())
            individual = progress.with_readings(searched, individual, reader.readings)
            if restores:
                reader = LogReader(searched, reader.save(), individual.status.curve)
    individual = progress.with_readings(searched, individual, reader.close())
    return progress.result(searched, individual, reader.readings)["acc"], individual.status


@pytest.mark.parametrize("restores", [False, True])
@pytest.mark.parametrize("window", [None, 2, 5, 50])
@pytest.mark.parametrize(
    "attempts",
    [
        [(1, 9), (10, 12)],
        [(1, 11), (9, 12)],
        [(1, 11), (12, 12)],
        [(1, 5), (4, 9), (9, 12)],
        [(1, 7), (1, 12)],
    ],
)
def test_the_score_and_the_curve_are_those_of_an_unbroken_training(attempts, window, restores):
    means = [mean([score_at(e) for e in range(1, end + 1)][-(window or 0) :]) for end in range(1, 13)]
    score, status = trained(attempts, window, restores)
    assert score == status.progress.metrics["acc"] == pytest.approx(means[-1])
    assert list(status.curve.scores) == pytest.approx(means)


@pytest.mark.parametrize(
    ("attempts", "window", "error"),
    [
        ([(1, 43), (44, 300)], None, 1e-9),
        ([(1, 251), (252, 300)], None, 1e-9),
        ([(1, 260), (248, 300)], None, 0.02),
        ([(1, 290), (291, 300)], 20, 0.02),
    ],
)
def test_a_thinned_curve_gives_nearly_the_same(attempts, window, error):
    whole = mean([score_at(epoch) for epoch in range(1, 301)][-(window or 0) :])
    assert trained(attempts, window, restores=True)[0] == pytest.approx(whole, rel=error)
