"""PBT against Random with early stopping, for the same training time, for docs/benchmarks/pbt.md.

python -m benchmarks.pbt data/phones
"""

import argparse
import math
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import evosearch
from benchmarks.pbt import phones

EPOCHS, INTERVAL = 16, 2
SPEC = {
    "objective": {"metric": "accuracy", "aggregate": "Best"},
    "parameters": [
        {"name": "lr", "type": "Real", "min": 1e-4, "max": 1, "scale": "Log"},
        {"name": "decay", "type": "Real", "min": 1e-6, "max": 1e-2, "scale": "Log"},
        {"name": "dropout", "type": "Real", "min": 0, "max": 0.5},
    ],
}
PBT = {
    "algorithm": {"name": "PBT", "pbt": {"interval": INTERVAL}},
    "budget": {"maxGenerations": EPOCHS // INTERVAL},
}
RANDOM = {"algorithm": {"name": "Random"}, "earlyStopping": {}, "budget": {"maxIndividuals": 10_000}}


@dataclass(frozen=True)
class Outcome:
    test_accuracy: float
    seconds: float
    individuals: int


def search(
    splits: dict[str, phones.Split], fields: dict[str, Any], seconds: float = math.inf, cosine: bool = False
) -> Outcome:
    """`seconds` of CPU time in the script end it, once the training that is under way has ended."""
    spent = 0.0
    with (
        tempfile.TemporaryDirectory() as folder,
        evosearch.Study(SPEC | fields, folder, progress=False) as study,
    ):
        for trial in study:
            began = time.process_time()
            how = trial.last_step or EPOCHS, trial.seed, trial.output, trial.parent, cosine
            for metrics in phones.train(splits["train"], splits["validation"], trial.parameters, *how):
                if trial.report(metrics):
                    break
            spent += time.process_time() - began
            study.tell(trial)
            if spent >= seconds:
                break
        model = phones.network(splits["train"])
        model.load_state_dict(torch.load(Path(folder, study.best["outputPath"], "best.pt")))
        return Outcome(phones.accuracy(model, splits["test"]), spent, len(study.individuals))


def line(name: str, outcomes: list[Outcome]) -> str:
    scores = [outcome.test_accuracy for outcome in outcomes]
    cells = [
        name,
        f"{statistics.mean(scores):.4f} ± {statistics.stdev(scores):.4f}",
        ", ".join(f"{score:.4f}" for score in scores),
        f"{statistics.mean(outcome.seconds for outcome in outcomes):.1f}",
        f"{statistics.mean(outcome.individuals for outcome in outcomes):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a corpus from `prepare phones`")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    # Weight decay leaves tiny weights, on which a CPU would take longer for some parameters than for others.
    torch.set_flush_denormal(True)
    splits = {name: phones.read_split(options.corpus, name) for name in ("train", "validation", "test")}
    pbt, constant, cosine = [], [], []
    for seed in range(1, options.seeds + 1):
        pbt.append(search(splits, PBT | {"seed": seed}))
        constant.append(search(splits, RANDOM | {"seed": seed}, pbt[-1].seconds))
        cosine.append(search(splits, RANDOM | {"seed": seed}, pbt[-1].seconds, cosine=True))
    print("| search | test accuracy | by seed | seconds | individuals |\n|---|---|---|---|---|")
    print(line("PBT", pbt))
    print(line("Random with early stopping", constant))
    print(line("the same, with a cosine schedule in the script", cosine))


if __name__ == "__main__":
    main()
