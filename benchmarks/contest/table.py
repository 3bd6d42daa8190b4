"""The contest's results as Markdown, with a row for each task and entrant."""

from collections import defaultdict
from statistics import mean, stdev


def markdown_table(results):
    groups = defaultdict(list)
    for result in results:
        groups[result["task"], result["entrant"]].append(result)
    lines = [
        "| task | network | test score | each seed | weights | trainings | seconds of finals |",
        "|---|---|---|---|---|---|---|",
    ]
    for (task, entrant), runs in groups.items():
        scores = [run["test"] for run in runs]
        cells = [
            f"{mean(scores):.3f} ± {stdev(scores):.3f}" if len(scores) > 1 else f"{scores[0]:.3f}",
            ", ".join(f"{score:.3f}" for score in scores),
            f"{mean(run['size'] for run in runs) / 1000:.0f}k",
            _mean_of(runs, "trainings"),
            _mean_of(runs, "finalsSeconds"),
        ]
        lines.append(f"| {task} | {entrant} | {' | '.join(cells)} |")
    return "\n".join(lines)


def _mean_of(runs, name):
    return f"{mean(run[name] for run in runs):.0f}" if name in runs[0] else ""
