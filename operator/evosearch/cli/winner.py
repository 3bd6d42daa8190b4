"""`evosearch best`: the best individual, and how to train it again."""

import json
from pathlib import Path

from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.cli.shell_command import command_line
from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError
from evosearch.report.wording import counted, in_full, in_one_line, number
from evosearch.search.export import export
from evosearch.sources import Source


def show(source: Source, target: Path | None, as_json: bool) -> None:
    snapshot = source.snapshot()
    if not snapshot.ranked:
        lack = "meets the constraints" if snapshot.status.counts.succeeded else "has a score"
        raise UserError(f"{snapshot.name}: no individual {lack}; see `evosearch status`")
    spec, best = snapshot.spec, snapshot.ranked[0]
    command = _repeating(spec, best, snapshot.status.seed or 0) if spec.trainer else None
    if as_json:
        print(json.dumps(export([best])[0] | {"command": command}, indent=2))
    elif not command:
        say(described(spec, best, source.files_location(best)))
    else:
        where = f", in the image {snapshot.status.trainer_image}" if snapshot.status.trainer_image else ""
        say(f"{described(spec, best, source.files_location(best))}\nTo train it again{where}:\n  {command}")
    if edit := _edit_since(spec, best):
        notice(f"warning: {edit} since {best.name} was trained, so this command may not repeat it.")
    if target:
        count = source.download(best, target, notice)
        notice(f"Copied {counted(count, 'file')} to {target}.")


def described(spec: SearchSpec, best: Individual, files_location: str | None) -> str:
    metric, metrics = spec.objective.metric, best.status.metrics
    lines = [f"Best: {best.name} of generation {best.spec.generation}, {metric} {number(metrics[metric])}"]
    lines += [f"  {line}" for line in in_full(best.spec.parameters)]
    if others := {name: value for name, value in metrics.items() if name not in (metric, "step", "epoch")}:
        lines.append(f"Metrics: {in_one_line(others)}")
    if files_location:
        lines.append(f"Files: {files_location}")
    return "\n".join(lines)


def _edit_since(spec: SearchSpec, best: Individual) -> str | None:
    had, known = best.spec.parameters.keys(), {parameter.name for parameter in spec.parameters}
    always = {parameter.name for parameter in spec.parameters if not parameter.when}
    if changed := sorted((had - known) | (always - had)):
        return f"An edit has added or removed {', '.join(changed)}"
    return "The trainer was edited" if best.spec.trainer not in (None, spec.trainer_digest) else None


def _repeating(spec: SearchSpec, best: Individual, seed: int) -> str:
    """With the seed of its first repeat, and into a new folder, where it finds no checkpoint to resume."""
    return f"mkdir -p {best.name} && {command_line(spec, best.with_status(repeats=0), seed, contract=True)}"
