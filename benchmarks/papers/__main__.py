"""Rerun both papers' searches at a smaller scale, then write the tables and figures for their page in docs.

A task runs if its data is given. Run the command again to resume, with more generations or seeds to go
further, or without data to redraw.
"""

import argparse
from dataclasses import fields
from pathlib import Path

from benchmarks.papers.experiments import EXPERIMENTS, FULL, SCHEDULES, Scale
from benchmarks.papers.figures import draw_figures
from benchmarks.papers.individuals import Trainer
from benchmarks.papers.searches import reproduce
from benchmarks.papers.tables import markdown_tables
from evosearch_trainer.device import choose_device


def read_options():
    names = [experiment.name for experiment in EXPERIMENTS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("--digits", type=Path, help="a corpus from `prepare digits --noise`")
    parser.add_argument("--phones", type=Path, help="a corpus from `prepare phones`")
    parser.add_argument("--tweets", type=Path, help="a table with text and label columns")
    parser.add_argument("--out", type=Path, default=Path("runs/papers"))
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--full-training", action="store_true", help="give every individual all the frames")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    for field in fields(Scale):
        parser.add_argument(f"--{field.name}", type=int, default=field.default)
    return parser.parse_args()


def main():
    options = read_options()
    scale = Scale(**{field.name: getattr(options, field.name) for field in fields(Scale)})
    schedules = SCHEDULES | ({"digits": FULL, "phones": FULL} if options.full_training else {})
    device = choose_device(options.device)
    options.out.mkdir(parents=True, exist_ok=True)
    for seed in range(1, options.seeds + 1):
        for experiment in EXPERIMENTS:
            if experiment.name in options.only and (data := getattr(options, experiment.task)):
                trainer = Trainer(data, schedules[experiment.task], device)
                reproduce(experiment, seed, scale, trainer, options.out)
    print(markdown_tables(options.out))
    draw_figures(options.out)


if __name__ == "__main__":
    main()
