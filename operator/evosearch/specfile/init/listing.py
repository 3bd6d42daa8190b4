"""Every series that a finished log holds, each with the setting that makes it the score."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evosearch.api.curve import Curve
from evosearch.api.objective import Candidate, Objective
from evosearch.api.spec import SearchSpec
from evosearch.contract.log_reader import REPORTED, LogReader
from evosearch.contract.places import LABELS, PLAIN
from evosearch.contract.series import THEN


class Listed(NamedTuple):
    """One series of a finished log."""

    metric: str
    setting: dict[str, str]
    """The fields of `objective` that name it exactly."""
    label: str
    is_reported: bool
    is_chosen: bool
    """Whether a search that names only the metric reads it without asking."""
    sample: str
    last: float
    curve: Curve


def series_in(log: bytes) -> list[Listed]:
    """Every series of every name in a log."""
    return [listed for name in _read(log, {"metric": "\0"}).other_names() for listed in _series_of(name, log)]


def _series_of(name: Candidate, log: bytes) -> Iterator[Listed]:
    metric, unnamed = name.setting["metric"], _read(log, name.setting)
    named = [candidate for candidate in unnamed.collector.candidates() if len(candidate.setting) == 1]
    for candidate in [name] if unnamed.reads_records else named:
        setting, series = name.setting | candidate.setting, candidate.setting.get("series", REPORTED)
        reader = unnamed if candidate is name else _read(log, setting)
        found = (s for s in reader.collector.all_series if s.answers_to(series.rpartition(THEN)[2]))
        label = next((LABELS[each.standing] for each in found), PLAIN)
        is_chosen, curve = series == unnamed.readings.state.series, reader.readings.curve
        if (last := reader.readings.metrics().get(metric)) is not None:
            yield Listed(metric, setting, label, candidate is name, is_chosen, candidate.sample, last, curve)


def _read(log: bytes, objective: dict[str, str]) -> LogReader:
    fields: dict[str, Any] = {"objective": Objective.model_validate(objective), "parameters": []}
    reader = LogReader(SearchSpec.model_construct(**fields))
    reader.feed(log)
    reader.close()
    return reader
