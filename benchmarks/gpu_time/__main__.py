"""Measure the GPU time that the default search needs for what Optuna's TPE has after 30 full trainings.

Results are kept in --out, so a second run goes on where the first ended. After a change to the search,
remove all but the Optuna folders there.
"""

import argparse
import statistics
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.algorithms.presenting import table
from benchmarks.gpu_time.race import TARGET_SEEDS, Race
from benchmarks.gpu_time.warm import GRID_SIBLINGS, SIBLINGS, Grid, after_related, after_reversed
from benchmarks.stopping.searches import PRUNERS
from benchmarks.stopping.tables import read_tables

AT_ONCE = {"one": 1, "eight": 8}
Rows = dict[str, list[float]]


def beside_tpe(races: list[Race], at_once: int, seeds: int, slow_seeds: int) -> str:
    rows = {
        race.table.name: [
            race.ours(seeds if at_once == 1 else slow_seeds, at_once),
            race.tpe(None, TARGET_SEEDS if at_once == 1 else slow_seeds, at_once),
            *(race.tpe(pruner, slow_seeds, at_once) for pruner in PRUNERS),
        ]
        for race in races
    }
    return _table(f"{at_once} at a time", ["evosearch", "TPE", *PRUNERS], rows)


def warm(title: str, groups: list[list[Race]], seeds: int, slow_seeds: int) -> str:
    rows = {
        race.table.name: [
            race.ours(seeds, 1),
            after_related(race, [other for other in group if other is not race], slow_seeds),
            after_reversed(race, slow_seeds),
        ]
        for group in groups
        for race in group
    }
    return _table(title, ["cold", "related", "reversed"], rows)


def _table(title: str, header: list[str], rows: Rows) -> str:
    def cell(time: float) -> str:
        return f"{time}+" if isinstance(time, int) else f"{time:.1f}"

    columns = zip(*rows.values(), strict=True)
    everything = rows | {"geometric mean": [statistics.geometric_mean(column) for column in columns]}
    return table(title, ["table", *header], ([name, *map(cell, times)] for name, times in everything.items()))


def main():
    parts = [*AT_ONCE, "warm", "warm-grids"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_time", description=__doc__)
    parser.add_argument("--curves", type=Path, required=True, help="the folder of index.json and NAME.npz")
    parser.add_argument("--tables", type=Path, help="the folder of NAME.csv.gz tables, for warm-grids")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu-time"))
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--slow-seeds", type=int, help="fewer for pruners, warm starts and eight at a time")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    if not (options.curves / "index.json").exists():
        parser.error(f"--curves: {options.curves} holds no index.json")
    if "warm-grids" in options.only and not (options.tables and any(options.tables.glob("*.csv.gz"))):
        parser.error("--tables: warm-grids needs a folder that holds .csv.gz files")
    races = {each.name: Race(each, options.out) for each in read_tables(options.curves)}
    seeds = options.seeds, options.slow_seeds or options.seeds
    with threadpool_limits(1):
        for part in options.only:
            if part in AT_ONCE:
                text = beside_tpe([races[name] for name in sorted(races)], AT_ONCE[part], *seeds)
            elif part == "warm":
                groups = [[races[name] for name in names] for names in SIBLINGS]
                text = warm("After earlier searches", groups, *seeds)
            else:
                groups = [
                    [Race(Grid(name, options.tables), options.out) for name in g] for g in GRID_SIBLINGS
                ]
                text = warm("After earlier searches, without curves", groups, *seeds)
            print(text, flush=True)


if __name__ == "__main__":
    main()
