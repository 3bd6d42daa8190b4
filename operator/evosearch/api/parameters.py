"""The parameters that a search varies."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator
from pydantic.alias_generators import to_snake

from evosearch.api.base import (
    LARGEST_EXACT_INTEGER,
    WHOLE,
    FieldError,
    Model,
    Parameters,
    cel,
    whole_if_possible,
)

NAME_PATTERN = r"^[A-Za-z_][A-Za-z0-9_.\-]*$"
_ORDERED_RANGE = ("self.min <= self.max", "min must not be above max")


class _Fields(NamedTuple):
    required: tuple[str, ...]
    optional: tuple[str, ...]


_FIELDS = {
    "Real": _Fields(("min", "max"), ("scale", "step")),
    "Integer": _Fields(("min", "max"), ("scale", "step")),
    "Choice": _Fields(("values",), ("wholeNumbers",)),
    "Sequence": _Fields(("values", "maxLength"), ("minLength", "wholeNumbers")),
    "NucleusGraph": _Fields(("frames", "maxNuclei"), ("size", "learningRate")),
}


def _required_fields_rules() -> list[tuple[str, str]]:
    # CEL cannot see `values`, whose items have no single type.
    visible = {kind: [f for f in fields.required if f != "values"] for kind, fields in _FIELDS.items()}
    return [
        (
            f"self.type != '{kind}' || " + " && ".join(f"has(self.{name})" for name in names),
            f"type {kind} needs {' and '.join(names)}",
        )
        for kind, names in visible.items()
        if names
    ]


def identity(value: Any) -> str:
    """Text that is equal for equal values: 1 and 1.0 are one value, 1 and true are two."""
    return json.dumps(plain(value), sort_keys=True)


def plain(value: Any) -> Any:
    """The value with each whole number as an int, at any depth."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return whole_if_possible(value)


def leaves(value: Any) -> Iterator[Any]:
    """The value itself or, of a list, the items at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def _as_reals(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_reals(item) for item in value]
    return float(value) if type(value) is int and abs(value) <= LARGEST_EXACT_INTEGER else value


def _can_be_chosen(value: Any) -> Any:
    for leaf in leaves(value):
        is_too_long = isinstance(leaf, str) and len(leaf) > 1024
        if is_too_long or isinstance(leaf, dict) or (isinstance(leaf, float) and not math.isfinite(leaf)):
            raise ValueError(
                "must be a finite number, true, false, null, text of at most 1024 characters,"
                " or a list of those"
            )
    return value


Value = Annotated[
    Any,
    AfterValidator(_can_be_chosen),
    WithJsonSchema({"type": ["boolean", "number", "string", "array", "null"]}),
]


class _Range(Model):
    model_config = cel(_ORDERED_RANGE)

    min: float
    max: float

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise FieldError("min", f"{self.min:g} is above max {self.max:g}")
        return self


class SizeRange(_Range):
    min: Annotated[int, Field(ge=1, le=65536), WHOLE] = 16
    """Fewest units in a hidden nucleus."""
    max: Annotated[int, Field(ge=1, le=65536), WHOLE] = 512
    """Most units in a hidden nucleus."""


class LearningRateRange(_Range):
    min: Annotated[float, Field(ge=1e-5, le=10)] = 1e-4
    """Lowest learning rate. Rates are multiples of 0.00001, as in the paper."""
    max: Annotated[float, Field(ge=1e-5, le=10)] = 0.03
    """Highest learning rate."""


class Parameter(Model):
    model_config = cel(
        *_required_fields_rules(),
        ("!has(self.min) || !has(self.max) || self.min <= self.max", "min must not be above max"),
        (
            "!has(self.scale) || self.scale != 'Log' || !has(self.min) || self.min > 0.0",
            "min must be above 0 on a Log scale",
        ),
    )

    name: Annotated[str, Field(pattern=NAME_PATTERN, max_length=63)]
    """What `$(name)` calls this parameter in the trainer's command, args, env and files."""
    type: Literal["Real", "Integer", "Choice", "Sequence", "NucleusGraph"]
    """The kind of value."""
    min: float | None = None
    """Real and Integer: the lowest value."""
    max: float | None = None
    """Real and Integer: the highest value. Equal to `min`, it makes a constant."""
    scale: Literal["Linear", "Log"] | None = None
    """Real and Integer: Log gives each decade the same weight. Linear if absent."""
    step: Annotated[float, Field(gt=0)] | None = None
    """Real and Integer: only `min` plus a multiple of this is tried."""
    values: Annotated[list[Value], Field(min_length=1, max_length=1000)] | None = None
    """Choice and Sequence: what to choose from. Numbers alone are ordered; anything else is unordered.
    A Choice may also hold `null` and lists."""
    whole_numbers: Literal["Integer", "Real"] | None = None
    """Choice and Sequence: whether a whole number among the values arrives as `1` or as `1.0`. If absent,
    Real when some value has a fraction. The spelling in `values` cannot tell, since kubectl drops `.0`."""
    min_length: Annotated[int, Field(ge=0, le=64), WHOLE] | None = None
    """Sequence: the fewest items. 1 if absent."""
    max_length: Annotated[int, Field(ge=1, le=64), WHOLE] | None = None
    """Sequence: the most items."""
    frames: Annotated[int, Field(ge=1, le=31), WHOLE] | None = None
    """NucleusGraph: frames in the context window, each with its own extraction nucleus."""
    max_nuclei: Annotated[int, Field(ge=1, le=16), WHOLE] | None = None
    """NucleusGraph: the most plastic nuclei, the softmax output included."""
    size: SizeRange | None = None
    """NucleusGraph: the range of a hidden nucleus's size."""
    learning_rate: LearningRateRange | None = None
    """NucleusGraph: the range of a nucleus's learning rate."""
    when: Annotated[dict[str, list[Value]], Field(max_length=16)] | None = None
    """Active only while each named Choice or Integer parameter has one of the listed values."""
    was: Value = None
    """For a parameter that is added later: the value that it had in effect in the earlier individuals."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        fields = _FIELDS[self.type]
        for name in fields.required:
            if getattr(self, to_snake(name)) is None:
                raise FieldError(name, f"is required for type {self.type}")
        for name in self.to_json():
            if name not in ("name", "type", "when", "was", *fields.required, *fields.optional):
                raise FieldError(name, f"does not apply to type {self.type}")
        if self.min is not None and self.max is not None:
            self._check_range(self.min, self.max)
        if self.type in ("Real", "Integer") and type(self.was) not in (int, float, type(None)):
            raise FieldError("was", f"must be a number for type {self.type}")
        if self.values and len(set(map(identity, self.values))) < len(self.values):
            raise FieldError("values", "lists a value twice")
        if self.type == "Sequence" and any(isinstance(value, list | None) for value in self.values or ()):
            raise FieldError("values", "of a Sequence cannot be null or lists; a Choice can hold those")
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise FieldError("minLength", f"{self.min_length} is above maxLength {self.max_length}")
        return self

    @property
    def is_fractional(self) -> bool:
        """Whether its whole numbers are given as `1.0`, which scikit-learn reads as a share and not a count.

        This follows from what the API server keeps of the definition, so that all runners agree.
        """
        if self.whole_numbers:
            return self.whole_numbers == "Real"
        if self.type == "Real" and not self.step:
            return True
        numbers = [self.min, self.step] if self.type == "Real" else leaves(self.values)
        return any(isinstance(number, float) and not number.is_integer() for number in numbers)

    def as_defined(self, value: Any) -> Any:
        """The value with its whole numbers in this parameter's spelling, however they were stored."""
        if self.type in ("Real", "Integer") and isinstance(value, list):
            return value  # from before an edit changed its type
        return _as_reals(value) if self.is_fractional else plain(value)

    def _check_range(self, low: float, high: float) -> None:
        if low > high:
            raise FieldError("min", f"{low:g} is above max {high:g}")
        # Not in the schema, where the API server would compare whole numbers with it as an int64.
        if max(-low, high) > 1e300:
            raise FieldError("max" if high > 1e300 else "min", "must lie within 1e300 of zero")
        if self.scale == "Log" and low <= 0:
            raise FieldError("min", "must be above 0 on a Log scale")
        if self.step and (high - low) / self.step > LARGEST_EXACT_INTEGER:
            raise FieldError("step", "is too small for this range")
        if self.type == "Integer":
            for name, value in (("min", low), ("max", high), ("step", self.step or 1)):
                if not isinstance(whole_if_possible(value), int):
                    raise FieldError(name, "must be a whole number within 2^53 for type Integer")


def with_earlier_values(definitions: Iterable[Parameter], parameters: Parameters) -> Parameters:
    """An individual's parameters, and the `was` of each that has been added since and is active for it."""
    missing = [each for each in definitions if each.was is not None and each.name not in parameters]
    while active := [each for each in missing if each.name not in parameters and _is_met(each, parameters)]:
        parameters = parameters | {each.name: each.as_defined(each.was) for each in active}
    return parameters


def _is_met(definition: Parameter, parameters: Parameters) -> bool:
    return all(
        parent in parameters and identity(parameters[parent]) in map(identity, values)
        for parent, values in (definition.when or {}).items()
    )


def as_defined(definitions: Iterable[Parameter], parameters: Parameters) -> Parameters:
    """An individual's parameters as its trainer gets them."""
    known = {definition.name: definition for definition in definitions}
    parameters = with_earlier_values(known.values(), parameters)
    return {
        name: known[name].as_defined(value) if name in known else value for name, value in parameters.items()
    }
