"""Markdown tables and plots."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import matplotlib.figure
import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.algorithms.problems import HELD_OUT

Curves = dict[str, tuple[np.ndarray, np.ndarray]]
"""By label: the positions along the axis, and the values by seed and position."""

_LOWEST_SHOWN = 1e-4


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_cell(value) for value in row] for row in rows)]
    return f"{title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def marked(name: str) -> str:
    return f"{name} †" if name in HELD_OUT else name


def verdict(ours: np.ndarray, theirs: np.ndarray) -> str:
    """Lower is better. Level means that a rank test cannot tell the seeds apart at 5%."""
    test = mannwhitneyu(ours, theirs)
    if not test.pvalue < 0.05:
        return "level"
    return "ahead" if test.statistic < len(ours) * len(theirs) / 2 else "behind"


def plot(path: Path, panels: dict[str, Curves], along: str, up: str = "regret") -> None:
    """Medians, with the middle half of the seeds shaded."""
    columns = 4 if len(panels) % 4 == 0 else min(len(panels), 5)
    rows = math.ceil(len(panels) / columns)
    figure = matplotlib.figure.Figure(figsize=(2.7 * columns, 2.3 * rows + 0.7), layout="constrained")
    for place, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place, title=title, yscale="log")
        for label, (positions, values) in curves.items():
            shown = np.clip(values, _LOWEST_SHOWN, 1e9)
            low, median, high = np.quantile(shown, [0.25, 0.5, 0.75], axis=0)
            (line,) = axes.plot(positions, np.where(median < 1e8, median, np.nan), label=label)
            axes.fill_between(
                positions, low, high, where=high < 1e8, color=line.get_color(), alpha=0.12, lw=0
            )
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.supxlabel(along, size="medium")
    figure.supylabel(up, size="medium")
    figure.savefig(path, dpi=80)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"
