"""`nuclei` and `gated-cnn`."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from evosearch_trainer.cli.options import Device, importing_torch
from evosearch_trainer.messages import TrainerError

app = typer.Typer()

LabelColumn = Annotated[str, Option(help="The table's column of classes.")]
ModelFolder = Annotated[
    Path | None, Option(envvar="EVOSEARCH_OUTPUT", help="The folder for the checkpoint and the model.")
]
Parent = Annotated[
    Path | None, Option(envvar="EVOSEARCH_PARENT", help="A model or its folder, whose weights to start from.")
]
Precision = Annotated[
    Literal["auto", "float32"], Option(help="auto multiplies in bfloat16 on a CPU that is faster for it.")
]
Seed = Annotated[int, Option(envvar="EVOSEARCH_SEED", min=0, max=2**63 - 1, help="Of weights and batches.")]


@app.command()
def nuclei(
    data: Annotated[str, Option(help="A prepared corpus, a table, an .npz, or sklearn-digits.")],
    network: Annotated[str | None, Option(help="The graph as JSON.", show_default="2 layers of 256")] = None,
    epochs: Annotated[int | None, Option(min=1, show_default="10 for speech, else 30")] = None,
    batch_size: Annotated[int | None, Option(min=1, show_default="256; 32 under 20,000 examples")] = None,
    pretrain_epochs: Annotated[int, Option(min=0, help="RBM epochs for each hidden nucleus.")] = 1,
    rate_scale: Annotated[float, Option(help="Multiplies every nucleus's learning rate.")] = 1,
    label_column: LabelColumn = "label",
    columns: Annotated[
        list[str] | None, Option(help="A table's features, as a,b,c.", show_default="all but identifiers")
    ] = None,
    ignore_columns: Annotated[list[str] | None, Option(help="Columns that are no features.")] = None,
    out: ModelFolder = None,
    parent: Parent = None,
    seed: Seed = 0,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Train a graph of nuclei. Reports accuracy, macroF1, size and, on a keyword corpus, map."""
    from evosearch_trainer.nuclei.graph import default_graph, parse_graph

    if not 0 < rate_scale < math.inf:
        raise TrainerError(f"--rate-scale: must be a number above 0, not {rate_scale}")
    graph = None if network is None else parse_graph(network)
    with importing_torch():
        from evosearch_trainer.device import choose_device
        from evosearch_trainer.epochs import find_start, run_epochs
        from evosearch_trainer.nuclei.numeric import Columns
        from evosearch_trainer.nuclei.tasks import load_task
        from evosearch_trainer.nuclei.training import NucleusTraining, Settings, default_batch_size

    start = find_start(out, parent)
    choice = Columns(_names(columns), _names(ignore_columns)) if columns or ignore_columns else None
    task = load_task(
        data, graph.frames if graph else None, label_column, choose_device(device), choice, start.version
    )
    settings = Settings(
        epochs or task.default_epochs, batch_size or default_batch_size(task), pretrain_epochs, seed
    )
    graph = (graph or default_graph(task.frames)).with_rates_times(rate_scale)
    training = NucleusTraining(graph, task, settings, precision)
    run_epochs(training, settings.epochs, data, start)


@app.command()
def gated_cnn(
    data: Annotated[Path, Option(help="Labelled texts as CSV, TSV or JSON Lines.")],
    kernels: Annotated[str, Option(help="The width of each layer, as JSON.")] = "[2, 2]",
    text_column: Annotated[str, Option(help="The table's column of texts.")] = "text",
    label_column: LabelColumn = "label",
    embedding_size: Annotated[int, Option(min=1)] = 256,
    channels: Annotated[int, Option(min=1, help="Of every gated layer.")] = 256,
    hidden_size: Annotated[int, Option(min=1, help="Of the sigmoid layer before the output.")] = 100,
    pooling: Annotated[Literal["max", "mean"], Option(help="Over the positions of a text.")] = "max",
    epochs: Annotated[int, Option(min=1)] = 5,
    batch_size: Annotated[int | None, Option(min=1, show_default="100; less under 1,600 texts")] = None,
    learning_rate: Annotated[
        float | None, Option(min=0, max=1e30, show_default="0.0003; up to 0.003 under 16,000 texts")
    ] = None,
    dropout: Annotated[float, Option(min=0, max=0.99, help="After the pooling.")] = 0,
    word_dropout: Annotated[float, Option(min=0, max=0.99, help="The share of words shown as <UNK>.")] = 0,
    min_count: Annotated[int, Option(min=1, help="Rarer words become <UNK>.")] = 3,
    max_words: Annotated[int, Option(min=1, help="The rest of a longer text is not read.")] = 256,
    out: ModelFolder = None,
    parent: Parent = None,
    seed: Seed = 0,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Train a gated CNN to classify texts. Reports accuracy, macroF1 and size."""
    with importing_torch():
        from evosearch_trainer.device import choose_device
        from evosearch_trainer.epochs import find_start, run_epochs
        from evosearch_trainer.gated_cnn import training
        from evosearch_trainer.gated_cnn.network import Shape, parse_kernels

    shape = Shape(parse_kernels(kernels), embedding_size, channels, hidden_size, pooling)
    start = find_start(out, parent)
    reading = training.Reading(text_column, label_column, min_count, max_words)
    task = training.load_task(data, reading, choose_device(device), start.version)
    rate = training.default_learning_rate(task) if learning_rate is None else learning_rate
    batch_size = batch_size or training.default_batch_size(task)
    settings = training.Settings(epochs, batch_size, rate, dropout, word_dropout, seed)
    run_epochs(training.GatedCnnTraining(shape, task, settings, precision), epochs, str(data), start)


def _names(lists: list[str] | None) -> list[str]:
    return [name.strip() for names in lists or [] for name in names.split(",")]
