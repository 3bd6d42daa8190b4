"""`evosearch-trainer`. A search starts it once for each individual, so commands import only what they use."""

import contextlib
import gc
import json
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from evosearch_trainer.messages import TrainerError, notice
from evosearch_trainer.single_options import SingleOptions

if TYPE_CHECKING:
    from evosearch_trainer.speech.corpus import Corpus

app = typer.Typer(
    help="Train, test and use the networks of the two papers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
prepare = typer.Typer(help="Compute a corpus's features, labels and splits, once.", no_args_is_help=True)
app.add_typer(prepare, name="prepare")

CorpusFolder = Annotated[Path, Option(help="The folder for the prepared corpus.")]
Device = Annotated[
    Literal["auto", "cpu", "cuda"],
    Option(help="auto takes a GPU where there is one, and fails if a search gave one that it cannot use."),
]
LabelColumn = Annotated[str, Option(help="The table's column of classes.")]
Model = Annotated[Path, Argument(help="A model.safetensors, or the individual's folder that holds it.")]
ModelFolder = Annotated[
    Path | None, Option(envvar="EVOSEARCH_OUTPUT", help="The folder for the checkpoint and the model.")
]
Precision = Annotated[
    Literal["auto", "float32"], Option(help="auto multiplies in bfloat16 on a CPU that is faster for it.")
]
Seed = Annotated[int, Option(envvar="EVOSEARCH_SEED", min=0, max=2**63 - 1, help="Of weights and batches.")]


def main() -> None:
    try:
        app()
    except TrainerError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: the trainers need {error.name}; install evosearch[trainer]")


@app.command()
def nuclei(
    data: Annotated[str, Option(help="A prepared corpus, a numeric table, an .npz, or sklearn-digits.")],
    network: Annotated[str | None, Option(help="The graph as JSON.", show_default="2 layers of 256")] = None,
    epochs: Annotated[int | None, Option(min=1, show_default="10 for speech, else 30")] = None,
    batch_size: Annotated[int | None, Option(min=1, show_default="256; 32 under 20,000 examples")] = None,
    pretrain_epochs: Annotated[int, Option(min=0, help="RBM epochs for each hidden nucleus.")] = 1,
    label_column: LabelColumn = "label",
    columns: Annotated[
        list[str] | None, Option(help="A table's features, as a,b,c.", show_default="all but identifiers")
    ] = None,
    ignore_columns: Annotated[list[str] | None, Option(help="Columns that are no features.")] = None,
    out: ModelFolder = None,
    seed: Seed = 0,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Train a graph of nuclei. Reports accuracy, size and, on a keyword corpus, map."""
    from evosearch_trainer.nuclei.graph import default_graph, parse_graph

    graph = None if network is None else parse_graph(network)
    with _importing_torch():
        from evosearch_trainer.device import choose_device
        from evosearch_trainer.epochs import find_start, run_epochs
        from evosearch_trainer.nuclei.numeric import Columns
        from evosearch_trainer.nuclei.tasks import load_task
        from evosearch_trainer.nuclei.training import NucleusTraining, Settings, default_batch_size

    start = find_start(out)
    choice = Columns(_names(columns), _names(ignore_columns)) if columns or ignore_columns else None
    task = load_task(
        data, graph.frames if graph else None, label_column, choose_device(device), choice, start.version
    )
    settings = Settings(
        epochs or task.default_epochs, batch_size or default_batch_size(task), pretrain_epochs, seed
    )
    training = NucleusTraining(graph or default_graph(task.frames), task, settings, precision)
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
    seed: Seed = 0,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Train a gated CNN to classify texts. Reports accuracy and size."""
    with _importing_torch():
        from evosearch_trainer.device import choose_device
        from evosearch_trainer.epochs import find_start, run_epochs
        from evosearch_trainer.gated_cnn.network import Shape, parse_kernels
        from evosearch_trainer.gated_cnn.training import (
            GatedCnnTraining,
            Reading,
            Settings,
            default_batch_size,
            default_learning_rate,
            load_task,
        )

    shape = Shape(parse_kernels(kernels), embedding_size, channels, hidden_size, pooling)
    start, reading = find_start(out), Reading(text_column, label_column, min_count, max_words)
    task = load_task(data, reading, choose_device(device), start.version)
    rate = default_learning_rate(task) if learning_rate is None else learning_rate
    settings = Settings(epochs, batch_size or default_batch_size(task), rate, dropout, word_dropout, seed)
    run_epochs(GatedCnnTraining(shape, task, settings, precision), epochs, str(data), start)


@app.command("test", cls=SingleOptions)
def score_test_sets(
    model: Model,
    data: Annotated[str, Option(help="What the model was trained with, or a table of new rows.")],
    device: Device = "auto",
) -> None:
    """Score a saved model on the test split, which no search sees. Prints a JSON object for each set."""
    with _importing_torch():
        from evosearch_trainer.device import choose_device
        from evosearch_trainer.gated_cnn import using as using_gated_cnn
        from evosearch_trainer.nuclei import using as using_nuclei
        from evosearch_trainer.saved import load

    saved = load(model)
    using = using_nuclei if saved.configuration["trainer"] == "nuclei" else using_gated_cnn
    _print(using.score_test_sets(saved, data, choose_device(device)))


@app.command(cls=SingleOptions)
def predict(
    model: Model,
    source: Annotated[Path, Argument(metavar="INPUT", help="Texts, rows of numbers, or recordings.")],
    keyword: Annotated[Path | None, Option(help="A recording of a word to find in the input.")] = None,
    hits: Annotated[int, Option(min=1, help="How many of the keyword's nearest hits to print.")] = 10,
    device: Device = "auto",
) -> None:
    """Label new input, or find where a keyword is spoken. Prints a JSON object a line."""
    with _importing_torch():
        from evosearch_trainer.device import choose_device
        from evosearch_trainer.gated_cnn.using import label_texts
        from evosearch_trainer.nuclei.using import find_keyword, label_rows, label_speech
        from evosearch_trainer.saved import load

    saved, chosen = load(model), choose_device(device)
    if "speech" in saved.configuration.get("input", {}):
        _print(
            find_keyword(saved, source, keyword, hits, chosen)
            if keyword
            else label_speech(saved, source, chosen)
        )
    elif keyword:
        raise TrainerError(f"{model}: was not trained on speech, so --keyword does not apply")
    else:
        label = label_rows if saved.configuration["trainer"] == "nuclei" else label_texts
        _print(label(saved, source, chosen))


@prepare.command(cls=SingleOptions)
def digits(
    source: Annotated[Path, Argument(help="Of <digit>_<speaker>_<take>, or <word>/<speaker>_<take>.")],
    out: CorpusFolder,
    noise: Annotated[Path | None, Option(help="A folder with a sub-folder for each kind of noise.")] = None,
    unseen_noise: Annotated[
        list[str] | None, Option(help="A kind kept for the test; repeat it.", show_default="every second")
    ] = None,
    snr: Annotated[float, Option(min=-50, max=100, help="Of the noisy test sets, in decibels.")] = 15,
    clean_training: Annotated[bool, Option("--clean-training", help="Add noise to test sets only.")] = False,
    word_folders: Annotated[
        bool, Option("--word-folders", help="Each folder is named for its word.")
    ] = False,
) -> None:
    """Join isolated digits into connected utterances for spoken keyword detection."""
    from evosearch_trainer.speech.corpus import check_destination
    from evosearch_trainer.speech.digits import prepare_digits
    from evosearch_trainer.speech.features import KEYWORDS
    from evosearch_trainer.speech.noise import read_noises

    if unseen_noise and not noise:
        raise TrainerError("--unseen-noise: needs --noise")
    if math.isnan(snr):
        raise TrainerError("--snr: must be a number")
    check_destination(out)
    noises = read_noises(noise, unseen_noise or [], KEYWORDS.rate) if noise else None
    if noises:
        notice(f"Seen noise: {', '.join(noises.seen)}. Unseen: {', '.join(noises.unseen) or 'none'}")
    _describe(prepare_digits(source, out, noises, snr, clean_training, word_folders))


@prepare.command(cls=SingleOptions)
def speech(
    source: Annotated[Path, Argument(help="A Kaldi data folder, or a table of segments.")],
    out: CorpusFolder,
    ctm: Annotated[Path | None, Option(help="Alignments.", show_default="the folder's CTM file")] = None,
    min_count: Annotated[int, Option(min=1, help="Words rarer than this in training become <unk>.")] = 3,
) -> None:
    """Prepare your own connected speech for spoken keyword detection."""
    from evosearch_trainer.speech.connected import prepare_speech
    from evosearch_trainer.speech.corpus import check_destination

    check_destination(out)
    _describe(prepare_speech(source, out, ctm, min_count))


@prepare.command(cls=SingleOptions)
def phones(
    source: Annotated[Path, Argument(help="A folder of recordings, each with a .lab file of its name.")],
    out: CorpusFolder,
) -> None:
    """Prepare one speaker's speech for phone classification."""
    from evosearch_trainer.speech.corpus import check_destination
    from evosearch_trainer.speech.phones import prepare_phones

    check_destination(out)
    _describe(prepare_phones(source, out))


def _names(lists: list[str] | None) -> list[str]:
    return [name.strip() for names in lists or [] for name in names.split(",")]


def _print(records: Iterable[dict[str, Any]]) -> None:
    for record in records:
        print(json.dumps(record, ensure_ascii=False))


def _describe(corpus: "Corpus") -> None:
    notice(f"Prepared {corpus.folder} with {len(corpus.classes)} classes")
    for name in corpus.splits:
        split = corpus.split(name)
        keywords = f", {len(split.queries.keywords)} keywords" if split.queries else ""
        notice(f"  {name}: {len(split.bounds) - 1} utterances, {len(split.labels)} frames{keywords}")


@contextlib.contextmanager
def _importing_torch() -> Iterator[None]:
    """Spare the garbage collector from walking torch's objects, during the import and again at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
