"""What GA and CMA-ES find for their evaluations, beside Optuna's samplers."""

from collections.abc import Iterator

from benchmarks.algorithms.presenting import marked, plot, table, verdict
from benchmarks.algorithms.problems import FUNCTIONS, GRIDS, TABLES
from benchmarks.algorithms.runs import LONG, Runs

_RIVALS = {"GA": "Optuna NSGA-II", "CMA-ES": "Optuna CMA-ES"}


def evolution(runs: Runs) -> Iterator[str]:
    cases = [(name, "means") for name in (*TABLES, *FUNCTIONS)] + [(name, "noisy") for name in GRIDS]
    header = ["problem", "Random"]
    for ours, theirs in _RIVALS.items():
        header += [ours, theirs, f"{ours} against it, and Random"]
    rows = []
    for name, mode in cases:
        chance = runs.regrets("Random", name, mode, LONG)[:, -1]
        row = [marked(name) + (", single runs" if mode == "noisy" else ""), chance.mean()]
        for pair in _RIVALS.items():
            ours, theirs = (runs.regrets(searcher, name, mode, LONG)[:, -1] for searcher in pair)
            row += [ours.mean(), theirs.mean(), f"{verdict(ours, theirs)}, {verdict(ours, chance)}"]
        rows.append(row)
    yield table(f"Mean regret after {LONG} evaluations", header, rows)
    searchers = [*_RIVALS, *_RIVALS.values(), "Random"]
    panels = {marked(name): runs.curves(searchers, name, "means", LONG) for name in (*TABLES, *FUNCTIONS)}
    plot(runs.folder / "evolution.png", panels, "evaluations")
