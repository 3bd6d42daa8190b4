"""What GP-UCB finds for its evaluations, beside Optuna's TPE and GP samplers."""

from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks.algorithms.presenting import plot, table, verdict
from benchmarks.algorithms.problems import FUNCTIONS, GRIDS, TABLES
from benchmarks.algorithms.runs import MODES, SHORT, Runs, evaluations_to

_OURS, _TPE = "GP-UCB", "Optuna TPE"
_CHECKPOINTS = (25, 50, SHORT)


def gp_ucb(runs: Runs) -> Iterator[str]:
    for mode in runs.modes:
        yield _comparison(runs, GRIDS, mode, f"The full grids: {MODES[mode]}")
    if "means" in runs.modes:
        searchers = ["Random", *_searchers(runs, "means")]
        panels = {name: runs.curves(searchers, name, "means", SHORT) for name in GRIDS}
        plot(runs.folder / "gp-ucb.png", panels, "evaluations")


def gp_ucb_others(runs: Runs) -> Iterator[str]:
    names = [name for name in (*TABLES, *FUNCTIONS) if name not in GRIDS]
    yield _comparison(runs, names, "means", "The other problems")


def _comparison(runs: Runs, names: list[str], mode: str, title: str) -> str:
    """Evaluations to TPE's median regret at the end, and then the mean regrets of GP-UCB and TPE."""
    searchers, rows, all_counts = _searchers(runs, mode), [], []
    for name in names:
        regrets = {searcher: runs.regrets(searcher, name, mode, SHORT) for searcher in searchers}
        counts = [evaluations_to(runs.target(name, mode), regrets[searcher]) for searcher in searchers]
        ours, theirs = regrets[_OURS], regrets[_TPE]
        means = [f"{ours[:, at - 1].mean():.2g} / {theirs[:, at - 1].mean():.2g}" for at in _CHECKPOINTS]
        rows.append([name, *map(_count, counts), *means, verdict(ours[:, -1], theirs[:, -1])])
        all_counts.append(counts)
    typical = [_typical(counts) for counts in zip(*all_counts, strict=True)]
    rows.append(["geometric mean", *typical, *[""] * (len(_CHECKPOINTS) + 1)])
    header = ["problem", *searchers, *(f"regret at {at}" for at in _CHECKPOINTS), f"at {SHORT}"]
    return table(f"{title}. Evaluations to the target, and mean regrets as GP-UCB / TPE", header, rows)


def _searchers(runs: Runs, mode: str) -> list[str]:
    if runs.tpe_only or mode == "parallel":
        return [_OURS, _TPE]
    return [_OURS, _TPE, "Optuna GP"]


def _count(evaluations: int | None) -> str:
    return str(evaluations or f"over {SHORT}")


def _typical(counts: tuple[int | None, ...]) -> str:
    return f"{'' if all(counts) else 'over '}{geometric_mean(count or SHORT for count in counts):.1f}"
