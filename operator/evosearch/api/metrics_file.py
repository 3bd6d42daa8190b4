"""How `trainer.metricsFile` may be written."""

from typing import Annotated

from pydantic import AfterValidator, Field

_OUTPUT_FOLDER = ("$(EVOSEARCH_OUTPUT)", "${EVOSEARCH_OUTPUT}", "$EVOSEARCH_OUTPUT")


def relative_glob(written: str) -> str:
    """The path or glob from the output folder on."""
    first, _, rest = written.partition("/")
    parts = (rest if first in _OUTPUT_FOLDER else written).split("/")
    glob = "/".join(part for part in parts if part not in ("", "."))
    # At its end, `**` matches folders alone in some versions of Python.
    return f"{glob}/*" if glob.endswith("**") else glob or "."


def _stays_in_the_output_folder(written: str) -> str:
    glob = relative_glob(written)
    if written.startswith(("/", "~/")) or ".." in glob.split("/"):
        raise ValueError(
            "must lie under EVOSEARCH_OUTPUT, as in logs/metrics.csv; pass $(EVOSEARCH_OUTPUT) to the trainer"
            " as the folder to write to"
        )
    if "$(" in glob:
        raise ValueError("can name no variable but $(EVOSEARCH_OUTPUT), at its start; use * for what varies")
    if any("**" in part and part != "**" for part in glob.split("/")):
        raise ValueError("must have ** alone between slashes, as in **/*.csv")
    if not glob.isprintable() or written != written.strip():
        raise ValueError("holds a control character, or starts or ends with a space")
    return written


MetricsFile = Annotated[
    str, Field(min_length=1, max_length=1024), AfterValidator(_stays_in_the_output_folder)
]
