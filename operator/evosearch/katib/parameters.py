"""Katib's parameters, whose bounds, steps and lists are all text."""

import math
import re

from evosearch.api.base import Json, whole_if_possible
from evosearch.katib.experiment import FeasibleSpace, Notes, Parameter


def parameters_of(old: list[Parameter], notes: Notes) -> dict[str, Json]:
    """Return the converted parameters, keyed by their names in the Experiment."""
    parameters = {}
    for position, parameter in enumerate(old):
        path, kind = f"spec.parameters[{position}]", parameter.parameter_type
        name = re.sub(r"^(?=\d|$)", "_", re.sub(r"[^\w.-]", "_", parameter.name, flags=re.ASCII).lstrip("-."))
        if name != parameter.name:
            notes.state(f"{path}.name", f"{parameter.name} becomes {name}")
        if parameter.name in parameters:
            notes.refuse(f"{path}.name", f"{parameter.name} names two parameters")
        convert = _range if kind in ("double", "int") else _choice
        fields = convert(kind, parameter.feasible_space, f"{path}.feasibleSpace", notes)
        parameters[parameter.name] = {"name": name} | fields
    return parameters


def number_in(text: str, path: str, notes: Notes) -> float:
    try:
        if math.isfinite(number := float(text)):
            exact: float = whole_if_possible(number)
            return exact
    except ValueError:
        pass
    advice = "; write decimals with a point" if "," in text else ""
    notes.refuse(path, f"must be a number, not {text!r}{advice}" if text else "is required")
    return 1


def _range(kind: str, space: FeasibleSpace, path: str, notes: Notes) -> Json:
    if space.values:
        notes.refuse(f"{path}.list", f"does not apply to type {kind}")
    if space.distribution in ("normal", "logNormal"):
        notes.state(
            f"{path}.distribution", f"{space.distribution} becomes an even spread over the same range"
        )
    written = {"min": space.min, "max": space.max} | ({"step": space.step} if space.step else {})
    return (
        {"type": "Real" if kind == "double" else "Integer"}
        | {field: number_in(text, f"{path}.{field}", notes) for field, text in written.items()}
        | ({"scale": "Log"} if space.distribution.startswith("log") else {})
    )


def _choice(kind: str, space: FeasibleSpace, path: str, notes: Notes) -> Json:
    unused = {"min": space.min, "max": space.max, "step": space.step}
    for field, given in (unused | {"distribution": space.distribution not in ("uniform", "unknown")}).items():
        if given:
            notes.refuse(f"{path}.{field}", f"does not apply to type {kind}")
    if not space.values:
        notes.refuse(f"{path}.list", "is required")
    trial = Notes()
    numbers = [number_in(text, path, trial) for text in space.values]
    if kind == "categorical" or trial.refusals:
        return {"type": "Choice", "values": space.values}
    # A trainer gets every number of a Choice with a point, or none. To scikit-learn, 1 and 1.0 differ.
    has_fractions = any(isinstance(number, float) for number in numbers)
    pairs = [
        (old, str(float(new) if has_fractions else new))
        for old, new in zip(space.values, numbers, strict=True)
    ]
    if any(float(old) and _is_whole(old) != _is_whole(new) for old, new in pairs):
        notes.state(f"{path}.list", "becomes text, which has no order, so that each value keeps its spelling")
        return {"type": "Choice", "values": space.values}
    if respelt := ", ".join(f"{old} as {new}" for old, new in pairs if old != new):
        notes.state(f"{path}.list", f"the trainer gets {respelt}")
    return {"type": "Choice", "values": numbers}


def _is_whole(spelling: str) -> bool:
    return spelling.lstrip("+-").isdecimal()
