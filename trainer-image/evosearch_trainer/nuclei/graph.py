"""The value of `--network`: a directed acyclic graph of nuclei, as JSON."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any

from evosearch_trainer.messages import TrainerError, listed

MOST_FRAMES = 1001
_DEFAULT_RATE = 0.003


@dataclass(frozen=True)
class Nucleus:
    name: str
    size: int | None  # None for the softmax, which has one unit a class
    rate: float
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Graph:
    frames: int
    nuclei: tuple[Nucleus, ...]  # the live ones; the last is the softmax

    def as_json(self) -> dict[str, Any]:
        nuclei = [
            {"name": nucleus.name}
            | ({"size": nucleus.size} if nucleus.size else {})
            | {"learningRate": nucleus.rate, "inputs": list(nucleus.inputs)}
            for nucleus in self.nuclei
        ]
        return {"frames": self.frames, "nuclei": nuclei}

    def with_rates_times(self, factor: float) -> "Graph":
        nuclei = tuple(replace(nucleus, rate=nucleus.rate * factor) for nucleus in self.nuclei)
        return replace(self, nuclei=nuclei)


def fixed_names(frames: int) -> list[str]:
    """Nucleus 0, then the extraction nuclei."""
    return ["input", *(f"frame{number}" for number in range(1, frames + 1))]


def default_graph(frames: int) -> Graph:
    """Two layers of 256."""
    return Graph(
        frames,
        (
            Nucleus("hidden1", 256, _DEFAULT_RATE, ("input",)),
            Nucleus("hidden2", 256, _DEFAULT_RATE, ("hidden1",)),
            Nucleus("output", None, _DEFAULT_RATE, ("hidden2",)),
        ),
    )


def parse_graph(text: str) -> Graph:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise TrainerError(f"--network: is not JSON ({error})") from error
    return graph_from_json(value)


def graph_from_json(value: object) -> Graph:
    """Check a graph and drop its defunct nuclei."""
    fields = _fields(value, "--network", {"frames", "nuclei"})
    frames, entries = _whole(fields["frames"], "--network: frames", MOST_FRAMES), fields["nuclei"]
    if not isinstance(entries, list) or not entries:
        raise TrainerError("--network: nuclei must be a list that ends with the softmax")
    known = fixed_names(frames)
    nuclei = []
    for place, entry in enumerate(entries):
        nuclei.append(_nucleus(entry, f"--network: nuclei[{place}]", known, place == len(entries) - 1))
        known.append(nuclei[-1].name)
    return Graph(frames, _live(nuclei, frames))


def _nucleus(entry: object, where: str, known: list[str], is_last: bool) -> Nucleus:
    if is_last and isinstance(entry, dict) and "size" in entry:
        raise TrainerError(f"{where}: the last nucleus is the softmax and takes no size")
    fields = _fields(entry, where, {"name", "learningRate", "inputs"} | (set() if is_last else {"size"}))
    name, rate, inputs = fields["name"], fields["learningRate"], fields["inputs"]
    if not isinstance(name, str) or not name or name in known:
        raise TrainerError(f"{where}.name: must be a name not yet in use, not {name!r}")
    if type(rate) not in (int, float) or not 0 < rate < 1e38:
        raise TrainerError(f"{where}.learningRate: must be a number above 0, not {rate!r}")
    if not isinstance(inputs, list):
        raise TrainerError(f"{where}.inputs: must be a list of names")
    for source in inputs:
        if source not in known:
            raise TrainerError(f"{where}.inputs: {source!r} is not one of the earlier {listed(known, 20)}")
        if inputs.count(source) > 1:
            raise TrainerError(f"{where}.inputs: names {source!r} twice")
    size = None if is_last else _whole(fields["size"], f"{where}.size", math.inf)
    return Nucleus(name, size, float(rate), tuple(inputs))


def _live(nuclei: list[Nucleus], frames: int) -> tuple[Nucleus, ...]:
    fed, reached = set(fixed_names(frames)), []
    for nucleus in nuclei:
        if inputs := tuple(source for source in nucleus.inputs if source in fed):
            fed.add(nucleus.name)
            reached.append(replace(nucleus, inputs=inputs))
    needed = {nuclei[-1].name}
    if not needed <= fed:
        raise TrainerError(f"--network: no path leads from the input to {nuclei[-1].name!r}")
    for nucleus in reversed(reached):
        if nucleus.name in needed:
            needed.update(nucleus.inputs)
    return tuple(nucleus for nucleus in reached if nucleus.name in needed)


def _fields(value: object, where: str, names: set[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise TrainerError(f"{where}: must be an object with {listed(sorted(names))}")
    if unknown := value.keys() - names:
        raise TrainerError(f"{where}: has {listed(sorted(unknown))}; its fields are {listed(sorted(names))}")
    if missing := names - value.keys():
        raise TrainerError(f"{where}: lacks {listed(sorted(missing))}")
    return value


def _whole(value: Any, where: str, most: float) -> int:
    if type(value) not in (int, float) or value % 1 != 0 or not 1 <= value <= most:
        limit = f" to {most}" if math.isfinite(most) else " up"
        raise TrainerError(f"{where}: must be a whole number from 1{limit}, not {value!r}")
    return int(value)
