"""Measure the algorithms beside their peers, and write the tables and plots of the manual.

Results are kept in --out, so a second run goes on where the first ended. After a change to an algorithm,
remove all but the Optuna folders there.
"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.algorithms.fronts import fronts, two_goals
from benchmarks.algorithms.gp_ucb import gp_ucb, gp_ucb_others
from benchmarks.algorithms.quality import evolution
from benchmarks.algorithms.reuse import repeats, warm_start
from benchmarks.algorithms.runs import MODES, Runs
from benchmarks.algorithms.schedules import schedules
from benchmarks.algorithms.speed import speed

PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (gp_ucb, gp_ucb_others, evolution, speed, schedules, warm_start, repeats, fronts, two_goals)
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.algorithms", description=__doc__)
    parser.add_argument("--tables", type=Path, required=True, help="the folder of NAME.csv.gz tables")
    parser.add_argument("--out", type=Path, default=Path("runs/algorithms"))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES), help="of the part gp-ucb")
    parser.add_argument("--tpe-only", action="store_true", help="leave out the slow peers of GP-UCB")
    options = parser.parse_args()
    if not any(options.tables.glob("*.csv.gz")):
        parser.error(f"--tables: {options.tables} holds no .csv.gz file")
    runs = Runs(options.tables, options.out, options.seeds, options.tpe_only, options.modes)
    with threadpool_limits(1):
        for part in options.only:
            for table in PARTS[part](runs):
                print(table, flush=True)


if __name__ == "__main__":
    main()
