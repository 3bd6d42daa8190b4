"""Checks before a search begins: of the rules of `where`, and of a `step` that was meant as a factor."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from evosearch.api.base import Parameters
from evosearch.api.errors import SpecError
from evosearch.api.parameters import Parameter, identity, plain
from evosearch.space.codecs import Stepped, number_codec
from evosearch.space.rule import NO_ANSWER, Rule, TooLarge
from evosearch.space.ruled import Group, RuledSpace

_DRAWS_FOR_MISTAKES = 100
# This many allowed points give the share to within a few hundredths of itself.
_ENOUGH_ALLOWED = 2000

_MOST_OFFERED = 20


def rule_problems(space: RuledSpace) -> Iterator[str]:
    """Rules that give something else than true or false, or would take long."""
    for group in space.groups:
        points = list(itertools.islice(_draws(group), _DRAWS_FOR_MISTAKES))
        for rule in group.rules:
            if mistake := _mistake_in(rule, points):
                yield f"{rule.field}: {mistake}"


def check_that_some_are_allowed(space: RuledSpace) -> None:
    for group in space.groups:
        _share_of(group, len(space.groups), enough=1)


def allowed_share(space: RuledSpace) -> float:
    """The chance that a random point meets every rule."""
    return math.prod(_share_of(group, len(space.groups), _ENOUGH_ALLOWED) for group in space.groups)


def _draws(group: Group) -> Iterator[Parameters]:
    rng = np.random.default_rng(0)
    while True:
        yield group.space.decode(group.space.sample(rng))


def _mistake_in(rule: Rule, points: list[Parameters]) -> str | None:
    errors = []
    for point in points:
        try:
            value = rule.value(point)
        except TooLarge as error:
            return f"would take too long at {identity(point):.200}: {error}"
        except NO_ANSWER as error:
            errors.append(f"cannot be worked out at {identity(point):.200}: {error}")
        else:
            # A parameter may stand alone as a switch, and `a and b` gives `a` when that is false.
            if not isinstance(value, bool) and value not in (None, *point.values()):
                return f"gives {value!r:.40}, and not true or false; compare it with something, as in `== 0`"
    return errors[0] if len(errors) == len(points) else None


def _share_of(group: Group, group_count: int, enough: int) -> float:
    allowed, most = 0, group.most_draws // group_count
    broken: Counter[Rule] = Counter()
    for point in itertools.islice(_draws(group), most):
        if rule := group.broken_rule(point):
            broken[rule] += 1
        elif (allowed := allowed + 1) == enough:
            break
    if allowed:
        return allowed / (allowed + broken.total())
    if any(not group.broken_rule(point) for point in itertools.islice(group.space.points(), most)):
        return 1 / most
    *others, last = [rule for rule in group.rules if broken[rule]]
    company = f" together with {' and '.join(map(str, others))}" if others else ""
    raise SpecError(
        f"{last.field}: none of {most:,} random points meets `{last.text}`{company};"
        " loosen the rule, or change the ranges so that more points meet it"
    )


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
