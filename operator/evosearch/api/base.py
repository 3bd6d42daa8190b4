"""What every model shares: camelCase fields, strict types, and a way to state a CEL rule."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Any, Self, TypeVar

import durationpy
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

Json = dict[str, Any]
Parameters = dict[str, Any]
T = TypeVar("T")
Pause = TypeVar("Pause", float, timedelta)

LARGEST_EXACT_INTEGER = 2**53


class Model(BaseModel):
    """A part of a spec. Types are strict, so that a file means the same here as to the API server."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        allow_inf_nan=False,
        defer_build=True,
        extra="forbid",
        frozen=True,
        strict=True,
        use_attribute_docstrings=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Record(Model):
    """Something that evosearch writes. Fields that a later release adds are passed over."""

    model_config = ConfigDict(extra="ignore", strict=False, validate_by_name=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class FieldError(ValueError):
    """A mistake that a check across several fields found, with the field to blame."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def cel(*rules: tuple[str, str]) -> ConfigDict:
    """(rule, message) pairs for the API server, which then refuses a mistake at `kubectl apply`."""
    checks: list[Any] = [{"rule": rule, "message": message} for rule, message in rules]
    return ConfigDict(json_schema_extra={"x-kubernetes-validations": checks})


def whole_if_possible(value: Any) -> Any:
    """1.0 as 1, which is how the API server stores it."""
    if isinstance(value, float) and value.is_integer() and abs(value) <= LARGEST_EXACT_INTEGER:
        return int(value)
    return value


def seconds(duration: str) -> float:
    return float(durationpy.from_str(duration).total_seconds())


def back_off(first: Pause, longest: Pause, failures: int) -> Pause:
    """A pause that begins at `first` and doubles with each failure, up to `longest`."""
    return min(first * (1 << min(failures, 16)), longest)


def evenly_spaced(items: Sequence[T], most: int) -> Sequence[T]:
    """At most `most` of them, the first and the last included."""
    if len(items) <= most:
        return items
    return [items[place * (len(items) - 1) // (most - 1)] for place in range(most)]


def _longer_than_zero(duration: str) -> str:
    if seconds(duration) <= 0:
        raise ValueError("must be longer than zero")
    return duration


DURATION_PATTERN = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$"
# For a field that few records use, since a search may store 100,000 of them.
LEFT_OUT_IF_EMPTY = Field(exclude_if=lambda value: not value)
WHOLE = BeforeValidator(whole_if_possible)
Count = Annotated[int, Field(ge=1), WHOLE]
Duration = Annotated[str, Field(pattern=DURATION_PATTERN, max_length=32), AfterValidator(_longer_than_zero)]
MetricName = Annotated[str, Field(min_length=1, max_length=63)]
ObjectName = Annotated[str, Field(min_length=1, max_length=253)]
