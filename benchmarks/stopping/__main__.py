"""Measure early stopping on tables of learning curves, for docs/benchmarks/early-stopping.md."""

import argparse
import itertools
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import matplotlib.figure
from threadpoolctl import threadpool_limits

from benchmarks.stopping.measures import after_thirty, share_of_time, winners_kept
from benchmarks.stopping.searches import PRUNERS, optunas, ours
from benchmarks.stopping.tables import Table, read_tables

RULES = {"Adaptive": {}, "Halving": {"policy": "Halving"}}
ALGORITHMS = ["GP-UCB", "GA", "CMA-ES"]
PARALLEL = "Adaptive, 8 at once"

Row = dict[str, tuple[float, float | None]]
"""By column: the share of the time and, where both searches have the same individuals, the winners kept."""


def measure(table: Table, seeds: range, columns: list[str]) -> Iterator[tuple[float, float | None]]:
    in_full = []
    for column in columns:
        if column in ALGORITHMS or column == PARALLEL:
            algorithm, parallelism = ("Random", 8) if column == PARALLEL else (column, 1)
            search = partial(ours, table, algorithm=algorithm, parallelism=parallelism)
            without = after_thirty(search(seed, rule=None) for seed in seeds)
            yield share_of_time((search(seed, rule={}) for seed in seeds), without), None
            continue
        in_full = in_full or after_thirty(ours(table, seed, "Random", None) for seed in seeds)
        searches = (
            optunas(table, seed, column) if column in PRUNERS else ours(table, seed, "Random", RULES[column])
            for seed in seeds
        )
        for_time, for_winners = zip(*map(itertools.tee, searches), strict=True)
        yield share_of_time(for_time, in_full), winners_kept(for_winners, in_full)


def line(name: str, row: Row) -> str:
    cells = [f"{share:.2f}" + ("" if kept is None else f" ({kept:.0%})") for share, kept in row.values()]
    return f"| {name} | {' | '.join(cells)} |"


def overall(rows: list[Row]) -> Row:
    means = {}
    for column in rows[0]:
        shares, kept = zip(*(row[column] for row in rows), strict=True)
        means[column] = statistics.geometric_mean(shares), None if None in kept else statistics.mean(kept)
    return means


def plot(path: Path, rows: dict[str, Row]) -> None:
    figure = matplotlib.figure.Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="share of the time of 30 full trainings (2: not reached)")
    for column, marker in zip(rows["all"], itertools.cycle("osD^v")):
        is_default = column == "Adaptive"
        shares = [row[column][0] for row in rows.values()]
        style = {"s": 90, "zorder": 3} if is_default else {"s": 30, "alpha": 0.7}
        axes.scatter(shares, list(rows), label=column, marker=marker, **style)
    axes.axvline(1, color="gray", linewidth=1)
    axes.set_xticks([0.2, 0.3, 0.5, 1, 2], ["0.2", "0.3", "0.5", "1", "2"])
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.3)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=5)
    figure.savefig(path, dpi=90)


def main():
    known = [*RULES, *PRUNERS, PARALLEL, *ALGORITHMS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stopping", description=__doc__)
    parser.add_argument("--curves", type=Path, required=True, help="the folder of index.json and NAME.npz")
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--only", nargs="+", choices=known, default=known)
    parser.add_argument("--plot", type=Path, help="a PNG file to write")
    options = parser.parse_args()
    if not (options.curves / "index.json").exists():
        parser.error(f"--curves: {options.curves} holds no index.json")
    columns, rows = options.only, {}
    print(f"| table | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    with threadpool_limits(1):
        for table in read_tables(options.curves):
            rows[table.name] = dict(zip(columns, measure(table, range(options.seeds), columns), strict=True))
            print(line(table.name, rows[table.name]), flush=True)
    rows["all"] = overall(list(rows.values()))
    print(line("all", rows["all"]))
    if options.plot:
        plot(options.plot, rows)


if __name__ == "__main__":
    main()
