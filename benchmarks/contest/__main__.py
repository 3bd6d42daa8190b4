"""Does evolution pay? Searches of equal CPU time, against Random and a fixed network.

A task runs if its data is given. The same command resumes, and without data it only prints the table.
"""

import argparse
import json
import shutil
from pathlib import Path

from benchmarks.contest.entrants import FIXED, SEARCHES, TASKS, Contestant, fixed_network
from benchmarks.contest.table import markdown_table
from benchmarks.papers.experiments import FULL
from benchmarks.papers.individuals import Trainer
from evosearch_trainer.device import choose_device


def read_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.contest", description=__doc__)
    parser.add_argument("--quick-phones", type=Path, help="as --phones, with short trainings and no finals")
    parser.add_argument("--phones", type=Path, help="a corpus from `prepare phones`")
    parser.add_argument("--digits", type=Path, help="a corpus from `prepare digits --noise`")
    parser.add_argument("--out", type=Path, default=Path("runs/contest"))
    parser.add_argument("--only", nargs="+", choices=[FIXED, *SEARCHES], default=[FIXED, *SEARCHES])
    parser.add_argument("--seeds", type=int, nargs="+", default=[5, 6, 7])
    return parser.parse_args()


def main():
    options = read_options()
    device = choose_device("cpu")
    options.out.mkdir(parents=True, exist_ok=True)
    for task in TASKS:
        if not (data := getattr(options, task.name.replace("-", "_"))):
            continue
        short, full = Trainer(data, task.short, device), Trainer(data, FULL, device)
        for seed in options.seeds:
            for entrant in options.only:
                folder = options.out / f"{task.name}-{entrant.lower()}-{seed}"
                if (file := folder.with_suffix(".json")).exists():
                    continue
                if entrant == FIXED:
                    result = fixed_network(task, seed, full if task.finalists else short)
                else:
                    shutil.rmtree(folder, ignore_errors=True)  # A search that was cut off starts again.
                    result = Contestant(task, entrant, seed, short, full).winner(folder)
                file.write_text(json.dumps({"task": task.name, "entrant": entrant, "seed": seed} | result))
                print(file.read_text(), flush=True)
    print(markdown_table([json.loads(file.read_text()) for file in sorted(options.out.glob("*.json"))]))


if __name__ == "__main__":
    main()
