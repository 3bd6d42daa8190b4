"""A `step` that was meant as a factor, as KerasTuner reads it on a Log scale. Here it is always added."""

import math
from collections.abc import Iterator, Sequence

from evosearch.api.parameters import Parameter, plain
from evosearch.space.numbers import Stepped, number_codec

_MOST_OFFERED = 20


def step_problems(parameters: Sequence[Parameter]) -> Iterator[str]:
    for field, parameter, (low, high, step) in _stepped(parameters):
        codec = number_codec(parameter)
        assert isinstance(codec, Stepped)
        if codec.count == 1:
            yield f"{field}: is wider than the range, so only {low:g} would be tried{_offer(low, high, step)}"
        elif parameter.scale == "Log" and low < 1 < step:
            yield f"{field}: is added, so after {low:g} comes {low + step:.12g}{_offer(low, high, step)}"


def step_warnings(parameters: Sequence[Parameter]) -> Iterator[str]:
    for field, parameter, (low, high, step) in _stepped(parameters):
        if parameter.scale == "Log" and 1 <= low != step > 1 and low + step <= high:
            ends_on_max = math.isclose(_multiples(low, high, step)[-1], high)
            if ends_on_max:
                yield f"{field}: is added, so after {low:g} comes {low + step:g}{_offer(low, high, step)}"


def _stepped(parameters: Sequence[Parameter]) -> Iterator[tuple[str, Parameter, tuple[float, float, float]]]:
    for position, parameter in enumerate(parameters):
        low, high, step = parameter.min, parameter.max, parameter.step
        if step and low is not None and high is not None and low < high:
            yield f"spec.parameters[{position}].step", parameter, (low, high, step)


def _multiples(low: float, high: float, factor: float) -> list[float]:
    values = [low]
    while len(values) <= _MOST_OFFERED and (value := float(f"{values[-1] * factor:.12g}")) <= high:
        values.append(value)
    return values


def _offer(low: float, high: float, step: float) -> str:
    values = _multiples(low, high, step) if low > 0 and step > 1 else []
    if not 1 < len(values) <= _MOST_OFFERED:
        return "; make the step smaller, or list the values in a Choice"
    return f"; to multiply by {step:g}, use type: Choice with values: {plain(values)}"
