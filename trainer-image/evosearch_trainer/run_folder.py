"""Find a model in the folder of `evosearch run`, from the two files in which it records the search."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evosearch_trainer.messages import TrainerError, check_version, notice
from evosearch_trainer.saved import MODEL

_SEARCH, _JOURNAL = "search.json", "individuals.jsonl"
_VERSION = 1

Json = dict[str, Any]


@dataclass(frozen=True)
class Found:
    path: Path
    individual: str | None = None


def find_model(path: Path, wanted: str | None) -> Found:
    """`path` is a model, its folder or a run folder. `wanted` is a name or index, or None for the winner."""
    if not wanted and not (path / _SEARCH).exists():
        return Found(path / MODEL if path.is_dir() else path)
    status, individuals = _read(path)
    return _models_of(path, _choose(path, status, individuals, wanted))[0]


def find_seeds(run: Path, wanted: str | None) -> list[Found]:
    """The models of an individual's finals if it is a finalist or a final, and else those of its repeats."""
    status, individuals = _read(run)
    chosen = _choose(run, status, individuals, wanted)
    finalist = chosen["spec"].get("finalOf") or chosen["metadata"]["name"]
    finals = [
        individuals[final["individual"]]
        for entry in status.get("finals") or []
        if entry["individual"] == finalist
        for final in entry["runs"]
        if final["phase"] == "Succeeded"
    ]
    return [model for individual in finals or [chosen] for model in _models_of(run, individual)]


def _choose(run: Path, status: Json, individuals: dict[str, Json], wanted: str | None) -> Json:
    if not wanted:
        if not status.get("best"):
            raise TrainerError(f"{run}: has no winner yet; see `evosearch status --dir {run}`")
        wanted = status["best"]["individual"]
        is_over = status.get("phase") in ("Succeeded", "Failed")
        notice(f"{run}: {'the winner' if is_over else 'the best so far'} is {wanted}")
    by_index = {str(individual["spec"]["index"]): individual for individual in individuals.values()}
    chosen = individuals.get(wanted) or by_index.get(wanted)
    if not chosen:
        raise TrainerError(f"{run}: has no individual {wanted!r}")
    return individuals.get(chosen["spec"].get("duplicateOf", ""), chosen)


def _read(run: Path) -> tuple[Json, dict[str, Json]]:
    if not (run / _SEARCH).exists():
        raise TrainerError(f"{run}: is not a run folder, so it has no individuals to choose from")
    try:
        search = json.loads((run / _SEARCH).read_bytes())
        check_version(run / _SEARCH, search["version"], _VERSION)
        # The last line of each individual counts. What follows the last line break was torn by a kill.
        lines = (run / _JOURNAL).read_bytes().split(b"\n")[:-1]
        return search["status"], {record["metadata"]["name"]: record for record in map(json.loads, lines)}
    except (ValueError, KeyError, TypeError) as error:
        raise TrainerError(f"{run}: is damaged; `evosearch status --dir {run}` says where") from error


def _models_of(run: Path, individual: Json) -> list[Found]:
    name, status = individual["metadata"]["name"], individual.get("status", {})
    if individual["spec"]["index"] < 0:
        raise TrainerError(f"{run}: {name} was inherited by warmStart; its model is with the earlier search")
    if not status.get("outputPath") or not (run / status["outputPath"] / MODEL).exists():
        phase = status.get("phase", "Pending")
        why = (
            "another trainer made it, or `retention` removed it" if phase == "Succeeded" else f"it is {phase}"
        )
        raise TrainerError(f"{run}: {name} has no {MODEL}, since {why}")
    folder = run / status["outputPath"]
    return [Found(path, name) for path in [folder / MODEL, *sorted(folder.glob(f"repeat-*/{MODEL}"))]]
