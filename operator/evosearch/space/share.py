"""Trying the rules of `where` before a search begins."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from evosearch.api.base import Parameters
from evosearch.api.errors import SpecError
from evosearch.api.parameters import identity
from evosearch.space.arithmetic import TooLarge
from evosearch.space.rule import NO_ANSWER, Rule
from evosearch.space.ruled import Group, RuledSpace

_DRAWS_FOR_MISTAKES = 100
# This many allowed points give the share to within a few hundredths of itself.
_ENOUGH_ALLOWED = 2000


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
