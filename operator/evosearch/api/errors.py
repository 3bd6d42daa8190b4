"""Reading a spec, and saying what is wrong with it: one line for each mistake, its field first."""

import difflib
import json
from collections.abc import Mapping
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evosearch.api.base import DURATION_PATTERN, FieldError
from evosearch.api.defaults import as_begun
from evosearch.api.parameters import NAME_PATTERN
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus

_PATTERN_ADVICE = {
    DURATION_PATTERN: "must be a duration such as 90s, 45m, 1h30m or 2d",
    NAME_PATTERN: "must start with a letter or _, and hold only letters, digits, _, . and -",
}


class SpecError(ValueError):
    """A spec that cannot run. Each of `problems` reads `spec.field: what is wrong`."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def read_spec(document: Mapping[str, Any], status: SearchStatus | None = None) -> SearchSpec:
    """The spec's fields, each checked. `evosearch.search.checked_spec` checks the space as well.

    For a stored search, give its `status`, which holds the defaults that it began with.
    """
    try:
        spec = SearchSpec.model_validate_json(json.dumps(document, default=as_json))
    except ValidationError as error:
        # A default that follows from another field is not worked out when some field is wrong.
        mistakes = [found for found in error.errors() if found["type"] != "default_factory_not_called"]
        problems = dict(map(_describe, mistakes))
        raise SpecError(*(f"{field}: {message}" for field, message in problems.items())) from None
    return as_begun(spec, status) if status else spec


def suggestion(wrong: str, known: list[str]) -> str:
    """`; did you mean x?`, or nothing."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(wrong.lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[close[0]]}?" if close else ""


def as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # numpy's scalars and arrays
        return value.tolist()
    raise SpecError(f"spec: {value!r} is not text, a number, a list or a mapping")


def _describe(error: ErrorDetails) -> tuple[str, str]:
    location, context, given = error["loc"], error.get("ctx", {}), error["input"]
    field, cause = _path(location), context.get("error")
    if isinstance(cause, FieldError):
        return f"{field}.{cause.field}", str(cause)
    match error["type"]:
        case "value_error":
            return field, str(cause)
        case "missing":
            return field, "is required"
        case "extra_forbidden":
            return field, "is not a field" + suggestion(str(location[-1]), _fields_at(location[:-1]))
        case "string_pattern_mismatch" if context["pattern"] in _PATTERN_ADVICE:
            return field, f"{_PATTERN_ADVICE[context['pattern']]}, not {given!r}"
        case "string_type" if isinstance(given, bool | int | float):
            return field, f"must be text, not {json.dumps(given)}; put it in quotes"
    message = error["msg"].replace("Input should", "must").replace(" after validation", "")
    shown = f", not {json.dumps(given)[:60]}" if not isinstance(given, dict | list) else ""
    return field, message[0].lower() + message[1:] + shown


def _path(location: tuple[int | str, ...]) -> str:
    return "spec" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)


def _fields_at(location: tuple[int | str, ...]) -> list[str]:
    model: type[BaseModel] = SearchSpec
    for step in location:
        for field in model.model_fields.values():
            if field.alias == step:
                model = _model_within(field.annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)
