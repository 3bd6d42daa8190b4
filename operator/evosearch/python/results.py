"""What can be read of any search from Python, wherever it runs."""

import copy
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.search.export import Entry, best_entry, front_entries, whole_export

if TYPE_CHECKING:
    import pandas

_FIRST_COLUMNS = ("name", "index", "generation", "phase", "score")
_NESTED = ("parameters", "metrics")


class Results(ABC):
    @abstractmethod
    def _read(self) -> tuple[SearchSpec, list[Individual]]: ...

    def _read_for_best(self) -> tuple[SearchSpec, list[Individual]]:
        """It may leave out individuals that are neither the best nor on the front."""
        return self._read()

    @property
    def individuals(self) -> list[Entry]:
        """Every individual in order of creation, as `evosearch export` lists them."""
        return [_detached(entry) for entry in whole_export(*self._read())]

    @property
    def best(self) -> Entry | None:
        """The best individual that meets the constraints, or None while there is none.

        After `finals`, its `score` and `metrics` are the means over the seeds, and `finals` lists each.
        """
        best = best_entry(*self._read_for_best())
        return _detached(best) if best else None

    @property
    def front(self) -> list[Entry]:
        """The Pareto front, best first by the score: those that no other beats on every goal.

        They were trained in this search, and meet the constraints. With one goal there is just one.
        """
        return [_detached(entry) for entry in front_entries(*self._read_for_best())]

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
        frame = frame.astype({"score": float, "feasible": "boolean", "onFront": bool})
        for column in ("startTime", "completionTime"):
            frame[column] = pandas.to_datetime(frame[column], format="ISO8601", utc=True)
        return frame


def _detached(entry: Entry) -> Entry:
    """From the search's own records, so that the caller may change it."""
    entry["parameters"], entry["metrics"] = copy.deepcopy(entry["parameters"]), dict(entry["metrics"])
    return entry


def _row(entry: Entry) -> dict[str, Any]:
    row: dict[str, Any] = dict(entry)
    for group in _NESTED:
        for name, value in row.pop(group).items():
            row[f"{group}.{name}"] = value
    return row
