"""Scores on data that no search saw, as `evosearch-trainer test` or any other program writes them."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from evosearch.api.base import Record
from evosearch.errors import UserError

FILE = "test-scores.json"
_MAX_BYTES = 2**24
Scores = dict[str, float]


class ScoredSet(Record):
    name: str
    examples: int | None = None
    scores: Scores
    baselines: dict[str, Scores] = {}  # noqa: RUF012
    confusion: dict[str, dict[str, Annotated[int, Field(ge=0, le=2**53)]]] = {}  # noqa: RUF012
    """Counts by the true class, and then by the guess."""
    by_class: dict[str, Scores] = {}  # noqa: RUF012
    """By the score's name, and then by class."""


class ScoreFile(Record):
    version: Literal[1]
    individual: str | None = None
    sets: Annotated[list[ScoredSet], Field(min_length=1)]


def read_score_file(path: Path) -> ScoreFile:
    """From the file, or from the folder that holds it."""
    file = path / FILE if path.is_dir() else path
    with file.open("rb") as stream:
        content = stream.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise UserError(f"{file}: is larger than {_MAX_BYTES // 2**20} MiB")
    try:
        # Windows' editors and shells put a byte order mark first, and may write UTF-16.
        return ScoreFile.model_validate_json(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError:
        raise UserError(f"{file}: is not text; save it as UTF-8") from None
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise UserError(": ".join(filter(None, [str(file), field, first["msg"]]))) from None
