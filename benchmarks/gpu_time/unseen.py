"""Train small scikit-learn models at random settings, and write their curves as tables for `--curves`.

No default is tuned on these, so they show whether a gain on the published tables carries over.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import datasets, ensemble, linear_model, neural_network
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

TRAININGS, STEPS = 400, 20
Ranges = dict[str, tuple[float, float]]
"""Each is drawn on a log scale, and is whole if its ends are."""

_NETWORK = {"learning_rate_init": (1e-5, 0.3), "alpha": (1e-6, 10.0), "batch_size": (16, 256)}
_NETWORK |= {"width": (8, 128), "layers": (1, 3)}
_TREES = {"learning_rate": (0.003, 1.0), "max_leaf_nodes": (2, 32), "min_samples_leaf": (1, 200)}
_TREES |= {"l2_regularization": (1e-3, 100.0), "max_features": (0.1, 1.0)}
_LINEAR = {"eta0": (1e-5, 1.0), "alpha": (1e-7, 1.0), "l1_ratio": (0.01, 1.0), "power_t": (0.05, 1.0)}


def _network(kind: type, data: list, width: int, layers: int, **settings) -> Iterator[float]:
    return _epochs(kind(hidden_layer_sizes=[width] * layers, random_state=0, **settings), data)


def _linear(data: list, **settings) -> Iterator[float]:
    fixed = {"penalty": "elasticnet", "learning_rate": "invscaling", "random_state": 0}
    return _epochs(linear_model.SGDClassifier("log_loss", **fixed, **settings), data)


def _epochs(model, data: list) -> Iterator[float]:
    x, held_x, y, held_y = data
    classes = {"classes": np.unique(y)} if y.dtype.kind == "i" else {}
    for _ in range(STEPS):
        yield model.partial_fit(x, y, **classes).score(held_x, held_y)


def _trees(kind: type, data: list, **settings) -> Iterator[float]:
    x, held_x, y, held_y = data
    model = kind(max_iter=2 * STEPS, early_stopping=True, n_iter_no_change=2 * STEPS, random_state=0)
    yield from model.set_params(**settings).fit(x, y, X_val=held_x, y_val=held_y).validation_score_[2::2]


def tasks() -> dict[str, tuple[Ranges, Callable[..., Iterator[float]]]]:
    def split(x: np.ndarray, y: np.ndarray) -> list:
        return train_test_split(
            scale(x), y if y.dtype.kind == "i" else scale(y), test_size=0.5, random_state=0
        )

    digits = split(*datasets.load_digits(return_X_y=True))
    friedman = split(*datasets.make_friedman1(2000, noise=1, random_state=0))
    clusters = split(*datasets.make_classification(2000, n_informative=10, n_classes=4, random_state=0))
    return {
        "network_digits": (_NETWORK, partial(_network, neural_network.MLPClassifier, digits)),
        "network_clusters": (_NETWORK, partial(_network, neural_network.MLPClassifier, clusters)),
        "network_friedman": (_NETWORK, partial(_network, neural_network.MLPRegressor, friedman)),
        "trees_clusters": (_TREES, partial(_trees, ensemble.HistGradientBoostingClassifier, clusters)),
        "trees_friedman": (_TREES, partial(_trees, ensemble.HistGradientBoostingRegressor, friedman)),
        "linear_digits": (_LINEAR, partial(_linear, digits)),
    }


def write_table(path: Path, ranges: Ranges, train: Callable[..., Iterator[float]]) -> None:
    lows, highs = np.log(list(ranges.values())).T
    draws = np.exp(np.random.default_rng(0).uniform(lows, highs, (TRAININGS, len(ranges))))
    scores, seconds = [], []
    for draw in draws:
        pairs = zip(ranges.items(), draw, strict=True)
        settings = {name: round(x) if isinstance(low, int) else x for (name, (low, _)), x in pairs}
        start = time.process_time()
        scores.append(list(train(**settings)))
        seconds.append((time.process_time() - start) / STEPS)
    np.savez(path, configs=draws, scores=scores, lengths=[STEPS] * TRAININGS, seconds=seconds)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_time.unseen", description=__doc__)
    parser.add_argument("out", type=Path)
    folder, index = parser.parse_args().out, {}
    folder.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name, (ranges, train) in tasks().items():
            write_table(folder / name, ranges, train)
            index[name] = {"direction": "Maximize", "parameters": [{"name": each} for each in ranges]}
    (folder / "index.json").write_text(json.dumps(index))


if __name__ == "__main__":
    main()
