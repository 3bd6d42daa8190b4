"""`evosearch-trainer`. A search starts it once for each individual, so commands import only what they use."""

import sys

import typer

from evosearch_trainer.cli import preparing, training, using
from evosearch_trainer.messages import TrainerError

app = typer.Typer(
    help="Train, test and use the networks of the two papers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(preparing.app, name="prepare")
app.add_typer(training.app)
app.add_typer(using.app)


def main() -> None:
    try:
        app()
    except TrainerError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except ModuleNotFoundError as error:
        extra = "onnx" if error.name in ("onnx", "onnxruntime") else "trainer"
        sys.exit(f"error: the trainers need {error.name}; install evosearch[{extra}]")
