"""The numbers that scikit-learn's measures returned in a real run, to be recognised by their value."""

import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

from evosearch.api.base import Json
from evosearch.specfile.init.names import UNLABELLED
from evosearch.specfile.init.script import name_of
from evosearch.specfile.init.tracing import call_of, split_of_call


class Origin(NamedTuple):
    function: str = ""
    """Empty if none or several gave the value."""
    split: int = UNLABELLED
    is_a_mean: bool = False


class Computed:
    def __init__(self, notes: list[Json]) -> None:
        places: dict[str, list[Json]] = {}
        for note in (note for note in notes if "computed" in note):
            places.setdefault(f"{note['computed']} {note['stack']}", []).append(note)
        # What a model measures while it is fitted, as out of the bag, is its own business.
        self._places = [calls for calls in places.values() if name_of(call_of(calls[0])) != "fit"]

    def origin_of(self, matches: Callable[[float], bool]) -> Origin:
        """What all the places agree on whose last value, or mean, matches."""
        found = set()
        for calls in self._places:
            name, values = calls[0]["computed"], [call["value"] for call in calls]
            forms = [values, [math.sqrt(abs(value)) for value in values]] if "squared" in name else [values]
            for form in (form for form in forms if all(map(math.isfinite, form))):
                if matches(form[-1]) or matches(statistics.fmean(form)):
                    found.add(Origin(name, split_of_call(calls[0]), not matches(form[-1])))
        functions, splits = {one.function for one in found}, {one.split for one in found}
        return Origin(
            functions.pop() if len(functions) == 1 else "",
            splits.pop() if len(splits) == 1 else UNLABELLED,
            bool(found) and all(one.is_a_mean for one in found),
        )
