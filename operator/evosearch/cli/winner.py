"""`evosearch best`: the best individual, and how to train it again."""

import json
from pathlib import Path

from evosearch.api.finals import Finalist
from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.cli.shell_command import command_line
from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError
from evosearch.history import lineage
from evosearch.history.roles import Role, links_of, role_of
from evosearch.report.wording import counted, in_full, in_one_line, mean_and_seeds, number
from evosearch.search.export import best_entry
from evosearch.sources import Snapshot, Source


def standing(finalist: Finalist) -> str:
    """Describe a finalist in one line, as in `tune-0007  0.752 ± 0.0071  (0.747, 0.757, Running)`."""
    return f"{finalist.individual}  {mean_and_seeds(finalist)}"


def show(source: Source, target: Path | None, as_json: bool) -> None:
    snapshot = source.snapshot()
    spec, best = snapshot.spec, snapshot.winner
    if not best:
        lack = "meets the constraints" if snapshot.status.counts.succeeded else "has a score"
        raise UserError(f"{snapshot.name}: no individual {lack}; see `evosearch status`")
    stages = lineage(best, snapshot.by_name) if spec.trainer else []
    commands = [_repeating(spec, stage, snapshot.status.seed or 0) for stage in stages]
    command = " &&\n  ".join(commands) or None
    if as_json:
        entry = best_entry(spec, snapshot.individuals)
        assert entry
        print(json.dumps({**entry, "command": command}, indent=2))
    elif not command:
        say(described(source, snapshot, best))
    else:
        where = f", in the image {snapshot.status.trainer_image}" if snapshot.status.trainer_image else ""
        say(f"{described(source, snapshot, best)}\nTo train it again{where}:\n  {command}")
    if spec.finals and not (role_of(best) is Role.FINAL and snapshot.status.completion_time):
        notice("warning: The finals have not decided, so this is only the best so far.")
    if edit := _edit_since(spec, best):
        notice(f"warning: {edit} since {best.name} was trained, so this command may not repeat it.")
    if target:
        count = source.download(best, target, notice)
        notice(f"Copied {counted(count, 'file')} to {target}.")


def described(source: Source, snapshot: Snapshot, best: Individual) -> str:
    metric, metrics = snapshot.spec.objective.metric, best.status.metrics
    score = f"{metric} {number(metrics[metric])}"
    links = links_of(best)
    if links.finalist:
        lines = [f"Best: {links.finalist}, with a mean {score} in the finals"]
    else:
        lines = [f"Best: {best.name} of generation {best.spec.generation}, {score}"]
    lines += [f"  {line}" for line in in_full(best.spec.parameters)]
    if others := {name: value for name, value in metrics.items() if name not in (metric, "step", "epoch")}:
        lines.append(f"Metrics: {in_one_line(others)}")
    if links.parent:
        lines += ["Schedule:", *(f"  {_stage(each, metric)}" for each in lineage(best, snapshot.by_name))]
    if ranked := snapshot.finalists.values():
        lines += ["Finals:", *(f"  {standing(finalist)}" for finalist in ranked)]
    if files_location := source.files_location(best):
        lines.append(f"Files{' of its best seed' if links.finalist else ''}: {files_location}")
    return "\n".join(lines)


def _stage(individual: Individual, metric: str) -> str:
    score = number(individual.status.metrics[metric])
    return f"{individual.name}  {metric} {score}  {in_one_line(individual.spec.parameters)}"


def _edit_since(spec: SearchSpec, best: Individual) -> str | None:
    had, known = best.spec.parameters.keys(), {parameter.name for parameter in spec.parameters}
    always = {parameter.name for parameter in spec.parameters if not parameter.when}
    if changed := sorted((had - known) | (always - had)):
        return f"An edit has added or removed {', '.join(changed)}"
    return "The trainer was edited" if best.spec.trainer not in (None, spec.trainer_digest) else None


def _repeating(spec: SearchSpec, best: Individual, seed: int) -> str:
    """Return a command that trains it with its first seed, in a new folder that holds no checkpoint."""
    return f"mkdir -p {best.name} && {command_line(spec, best.with_status(repeats=0), seed, contract=True)}"
