"""The contest's results as Markdown, with a row for each task and entrant."""

from collections import defaultdict
from statistics import mean, stdev


def markdown_table(results):
    groups = defaultdict(list)
    for result in results:
        groups[result["task"], result["entrant"]].append(result)
    lines = [
        "| task | network | validation | test | test, by seed | in noise | weights | trainings | seconds |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    for (task, entrant), runs in groups.items():
        values = {name: [run[name] for run in runs] for name in runs[0]}
        noisy = [scores for split, scores in values.items() if split.endswith("-noise")]
        cells = [
            _with_spread(values["validation"]),
            _with_spread(values["test"]),
            ", ".join(f"{score:.3f}" for score in values["test"]),
            _with_spread(list(map(mean, zip(*noisy, strict=True)))) if noisy else "",
            f"{mean(values['size']) / 1000:.0f}k",
            f"{mean(values['trainings']):.0f}",
            f"{mean(values['seconds']):.0f}",
        ]
        lines.append(f"| {task} | {entrant} | {' | '.join(cells)} |")
    return "\n".join(lines)


def _with_spread(scores):
    return f"{mean(scores):.3f} ± {stdev(scores):.3f}" if len(scores) > 1 else f"{scores[0]:.3f}"
