import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from evosearch_trainer.speech import matching
from evosearch_trainer.speech.corpus import Queries, Split
from evosearch_trainer.speech.keywords import average_precision, mean_average_precision, unit_vectors
from evosearch_trainer.speech.matching import LONGEST_KEYWORD, find_hits, frame_distances, match


def vectors(random, count):
    return unit_vectors(random.standard_normal((count, 5), np.float32))


def paths(rows, column):
    """Every way to give `rows` more keyword frames a target frame, after a step that ended at `column`."""
    if rows == 0:
        yield []
    for step in ([column + 1], [column + 2], [column + 1] * 2):
        if len(step) <= rows:
            yield from (step + rest for rest in paths(rows - len(step), step[-1]))


def brute_force(keyword, utterance):
    """The distance and length of the best segment that ends at each frame, by trying every path."""
    distances = 1 - keyword @ utterance.T
    best = [(np.inf, 1)] * len(utterance)
    for start in range(len(utterance)):
        for path in paths(len(keyword), start - 1):
            if path[0] == start and path[-1] < len(utterance):
                cost = distances[range(len(keyword)), path].mean()
                best[path[-1]] = min(best[path[-1]], (cost, path[-1] - start + 1))
    return best


def brute_force_cover(segments):
    return [
        min(cost for last, (cost, length) in enumerate(segments) if last - length < frame <= last)
        for frame in range(len(segments))
    ]


@pytest.mark.parametrize("seed", range(30))
def test_matches_equal_a_search_of_every_path(seed):
    random = np.random.default_rng(seed)
    keyword = vectors(random, random.integers(1, 7))
    utterances = [vectors(random, count) for count in random.integers(1, 15, 4)]
    expected = [segment for utterance in utterances for segment in brute_force(keyword, utterance)]
    matches = match(keyword, utterances)
    assert matches.distances == pytest.approx([cost for cost, _ in expected], abs=1e-5)
    assert matches.lengths.tolist() == [length for _, length in expected]
    assert frame_distances(matches) == pytest.approx(brute_force_cover(expected), abs=1e-5)


def test_blocks_of_columns_leave_no_seam(monkeypatch):
    random = np.random.default_rng(0)
    keyword, utterances = vectors(random, 20), [vectors(random, count) for count in (700, 3, 90, 400)]
    whole = match(keyword, utterances)
    monkeypatch.setattr(matching, "_COLUMNS_AT_ONCE", 64)
    blocks = match(keyword, utterances)
    assert blocks.distances == pytest.approx(whole.distances, abs=1e-4)
    assert blocks.lengths.tolist() == whole.lengths.tolist()


def test_the_longest_keyword_neither_overflows_nor_loses_its_start():
    random = np.random.default_rng(0)
    keyword = vectors(random, LONGEST_KEYWORD)
    slow = np.concatenate([vectors(random, 900), np.repeat(keyword, 2, axis=0)])
    hit = find_hits([keyword], slow, 0)[0]
    assert (hit.first, hit.end, hit.distance) == pytest.approx((900, 1900, 0), abs=2)
    assert hit.distance < 0.001
    steady = np.repeat(keyword[:1], LONGEST_KEYWORD, axis=0)
    assert match(steady, [-steady]).distances[-1] == pytest.approx(2, abs=0.002)


def test_hits_are_separate():
    random = np.random.default_rng(0)
    keyword = vectors(random, 10)
    recording = np.concatenate([vectors(random, 30), keyword, vectors(random, 20), keyword])
    assert sorted((hit.first, hit.end) for hit in find_hits([keyword], recording, 10)[:2]) == [
        (30, 40),
        (60, 70),
    ]
    assert find_hits([keyword], recording[:3], 10) == []


@pytest.mark.parametrize("seed", range(10))
def test_average_precision_equals_scikit_learns_with_ties(seed):
    random = np.random.default_rng(seed)
    distances, relevant = random.integers(2 + 5 * seed, size=200).astype(np.float32), random.random(200) < 0.2
    assert average_precision(distances, relevant) == pytest.approx(
        average_precision_score(relevant, -distances)
    )


def test_map_seeks_each_keyword_in_its_own_utterances():
    random = np.random.default_rng(0)
    frames, labels, bounds = vectors(random, 48), np.arange(48) // 4 % 2, np.arange(0, 49, 12)
    queries = Queries(np.array([[36, 40, 1], [40, 44, 0]]), np.array([[0, 1], [1, 2]]))
    precisions = []
    for (first, end, label), targets in zip(queries.keywords, queries.targets, strict=True):
        rows = [range(bounds[target], bounds[target + 1]) for target in targets]
        covers = [brute_force_cover(brute_force(frames[first:end], frames[row])) for row in rows]
        precisions.append(average_precision_score(labels[np.ravel(rows)] == label, -np.ravel(covers)))
    split = Split(frames, labels, bounds, queries)
    assert mean_average_precision(frames, split) == pytest.approx(np.mean(precisions))
