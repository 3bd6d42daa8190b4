"""Measure early stopping on tables of learning curves, for docs/benchmarks/gpu-time.md.

Results are kept in --out, so a second run goes on where the first ended. After a change to evosearch,
remove all but the Optuna folders there.
"""

import argparse
import itertools
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import matplotlib.figure
from threadpoolctl import threadpool_limits

from benchmarks.stopping.measures import after_thirty, kept, share_of_time, winners_kept
from benchmarks.stopping.searches import PRUNERS, Optuna, Ours, Progress, replay
from benchmarks.stopping.tables import Table, read_tables

RULES = {"Adaptive": {}, "Halving": {"policy": "Halving"}}
PEERS = {f"Optuna {pruner}": pruner for pruner in PRUNERS}
ALGORITHMS = ["GP-UCB", "GA", "CMA-ES"]
PARALLEL = "Adaptive, 8 at once"

Cell = tuple[float, float | None]
"""The share of the time and, where both searches have the same individuals, the winners kept."""
Row = dict[str, Cell]


@dataclass(frozen=True)
class Comparison:
    table: Table
    seeds: range
    folder: Path

    def cell(self, column: str) -> Cell:
        return self._kept(column, partial(self._measure, column))

    def _measure(self, column: str) -> Cell:
        if column in ALGORITHMS or column == PARALLEL:
            algorithm, parallelism = ("Random", 8) if column == PARALLEL else (column, 1)
            searches = self._ours(algorithm, {}, parallelism)
            return share_of_time(searches, self._without_stopping(algorithm, parallelism)), None
        if column in PEERS:
            searches = (replay(Optuna(self.table, seed, "Random", PEERS[column])) for seed in self.seeds)
        else:
            searches = self._ours("Random", RULES[column], 1)
        for_time, for_winners = zip(*map(itertools.tee, searches), strict=True)
        without = self._without_stopping("Random", 1)
        return share_of_time(for_time, without), winners_kept(for_winners, without)

    def _without_stopping(self, algorithm: str, parallelism: int) -> list[tuple[float, float]]:
        searches = self._ours(algorithm, None, parallelism)
        return self._kept(f"{algorithm} in full, {parallelism} at once", partial(after_thirty, searches))

    def _ours(self, algorithm: str, rule: dict | None, parallelism: int) -> Iterator[Progress]:
        for seed in self.seeds:
            yield replay(Ours(self.table, seed, algorithm, rule, parallelism), parallelism)

    def _kept(self, name: str, measure: Callable):
        return kept(self.folder / name / f"{self.table.name}x{len(self.seeds)}.json", measure)


def line(name: str, row: Row) -> str:
    cells = [f"{share:.2f}" + ("" if won is None else f" ({won:.0%})") for share, won in row.values()]
    return f"| {name} | {' | '.join(cells)} |"


def overall(rows: list[Row]) -> Row:
    means = {}
    for column in rows[0]:
        shares, won = zip(*(row[column] for row in rows), strict=True)
        means[column] = statistics.geometric_mean(shares), None if None in won else statistics.mean(won)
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
    known = [*RULES, *PEERS, PARALLEL, *ALGORITHMS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stopping", description=__doc__)
    parser.add_argument("--curves", type=Path, required=True, help="the folder of index.json and NAME.npz")
    parser.add_argument("--out", type=Path, default=Path("runs/stopping"))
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
            comparison = Comparison(table, range(options.seeds), options.out)
            rows[table.name] = {column: comparison.cell(column) for column in columns}
            print(line(table.name, rows[table.name]), flush=True)
    rows["all"] = overall(list(rows.values()))
    print(line("all", rows["all"]))
    if options.plot:
        plot(options.plot, rows)


if __name__ == "__main__":
    main()
