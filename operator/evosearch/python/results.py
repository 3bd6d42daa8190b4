"""What can be read of any search from Python, wherever it runs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from evosearch.api.individual import Individual
from evosearch.search.entry import Entry
from evosearch.search.export import entries_of

if TYPE_CHECKING:
    import pandas

_FIRST_COLUMNS = ("name", "index", "generation", "phase", "score")
_NESTED = ("parameters", "metrics")


class Results(ABC):
    @abstractmethod
    def _individuals(self) -> Iterable[Individual]: ...

    @abstractmethod
    def _best(self) -> Individual | None: ...

    @property
    def individuals(self) -> list[Entry]:
        """Every individual in order of creation, as `evosearch export` lists them."""
        return _entries(self._individuals())

    @property
    def best(self) -> Entry | None:
        """The best individual that meets the constraints, or None while there is none."""
        best = self._best()
        return _entries([best])[0] if best else None

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each individual, with columns such as `score`, `parameters.lr` and `metrics.size`."""
        try:
            import pandas
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                "to_dataframe() needs pandas: pip install pandas. `individuals` holds the same without it.",
                name="pandas",
            ) from error
        rows = [_row(entry) for entry in self.individuals]
        nested = [name for group in _NESTED for row in rows for name in row if name.startswith(f"{group}.")]
        others = [name for name in Entry.__annotations__ if name not in _NESTED]
        frame = pandas.DataFrame(rows, columns=list(dict.fromkeys([*_FIRST_COLUMNS, *nested, *others])))
        frame["score"] = frame["score"].astype(float)
        for column in ("startTime", "completionTime"):
            frame[column] = pandas.to_datetime(frame[column], format="ISO8601", utc=True)
        return frame


def _entries(individuals: Iterable[Individual]) -> list[Entry]:
    """Copies, which the caller may change."""
    entries = entries_of(individuals)
    for entry in entries:
        entry["parameters"], entry["metrics"] = copy.deepcopy(entry["parameters"]), dict(entry["metrics"])
    return entries


def _row(entry: Entry) -> dict[str, Any]:
    row: dict[str, Any] = dict(entry)
    for group in _NESTED:
        for name, value in row.pop(group).items():
            row[f"{group}.{name}"] = value
    return row
