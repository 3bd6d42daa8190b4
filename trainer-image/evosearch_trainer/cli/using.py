"""`test`, `predict`, `threshold` and `export`."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from evosearch_trainer.cli.options import Device, SingleOptions, importing_torch
from evosearch_trainer.messages import TrainerError, notice

app = typer.Typer()

_HITS = 10

Model = Annotated[Path, Argument(help="A model.safetensors, the folder that holds it, or a run folder.")]
Individual = Annotated[
    str | None, Option(help="In a run folder, a name or an index.", show_default="the winner")
]
_KEYWORD_HELP = "A recording of a word, or a folder of them. Repeat it for more examples of that word."


@app.command("test", cls=SingleOptions)
def score_test_sets(
    model: Model,
    data: Annotated[
        str | None, Option(help="A corpus or a table.", show_default="what the model was trained with")
    ] = None,
    individual: Individual = None,
    all_seeds: Annotated[
        bool, Option("--all-seeds", help="In a run folder, also test its other repeats and finals.")
    ] = False,
    device: Device = "auto",
) -> None:
    """Score a saved model on the test split, which no search sees. Prints a JSON object for each set."""
    with importing_torch():
        from evosearch_trainer.device import choose_device
        from evosearch_trainer.run_folder import find_model, find_seeds
        from evosearch_trainer.scores import summarise, summarise_seeds
        from evosearch_trainer.testing import score_and_keep

    chosen = choose_device(device)
    if all_seeds:
        tests = {seed: score_and_keep(seed, data, chosen) for seed in find_seeds(model, individual)}
        for seed, records in tests.items():
            _print({"model": str(seed.path)} | record for record in records)
        summarise_seeds(list(tests.values()))
    else:
        records = score_and_keep(find_model(model, individual), data, chosen)
        _print(records)
        summarise(records)


@app.command(cls=SingleOptions)
def predict(
    model: Model,
    source: Annotated[Path, Argument(metavar="INPUT", help="Texts, rows of a table, or recordings.")],
    keyword: Annotated[list[Path] | None, Option(help=_KEYWORD_HELP)] = None,
    hits: Annotated[
        int | None, Option(min=1, help="The most hits to print.", show_default="10; all under --threshold")
    ] = None,
    threshold: Annotated[
        float | None, Option(min=0, help="The greatest distance of a hit. The command `threshold` finds one.")
    ] = None,
    individual: Individual = None,
    device: Device = "auto",
) -> None:
    """Label new input, or find where a keyword is spoken. Prints a JSON object a line."""
    if threshold is not None and (math.isnan(threshold) or not keyword):
        raise TrainerError("--threshold: must be a number, and goes with --keyword")
    with importing_torch():
        from evosearch_trainer.device import choose_device
        from evosearch_trainer.gated_cnn.using import label_texts
        from evosearch_trainer.nuclei.listening import Listener
        from evosearch_trainer.nuclei.using import label_rows
        from evosearch_trainer.run_folder import find_model
        from evosearch_trainer.saved import load

    saved, chosen = load(find_model(model, individual).path), choose_device(device)
    if keyword and not saved.is_for_speech:
        raise TrainerError(f"{model}: was not trained on speech, so --keyword does not apply")
    if keyword and threshold is None:
        _print(Listener(saved, chosen).find_keyword(keyword, source)[: hits or _HITS])
    elif keyword and threshold is not None:
        found = Listener(saved, chosen).find_keyword(keyword, source)
        _print([hit for hit in found if hit["distance"] <= threshold][:hits])
    elif saved.is_for_speech:
        _print(Listener(saved, chosen).label(source))
    elif saved.configuration["trainer"] == "nuclei":
        _print(label_rows(saved, source, chosen))
    else:
        _print(label_texts(saved, source, chosen))


@app.command("threshold", cls=SingleOptions)
def choose_threshold(
    model: Model,
    keyword: Annotated[list[Path], Option(help=_KEYWORD_HELP)],
    word: Annotated[str, Option(help="What the examples say, as the corpus spells it.")],
    data: Annotated[
        str | None, Option(help="A prepared corpus.", show_default="what the model was trained with")
    ] = None,
    individual: Individual = None,
    device: Device = "auto",
) -> None:
    """Seek a keyword in the validation speech, and print what each threshold finds and mistakes."""
    with importing_torch():
        from evosearch_trainer.device import choose_device
        from evosearch_trainer.nuclei.listening import Listener
        from evosearch_trainer.run_folder import find_model
        from evosearch_trainer.saved import load, training_data
        from evosearch_trainer.speech.keywords import advice

    saved = load(find_model(model, individual).path)
    if not saved.is_for_speech:
        raise TrainerError(f"{model}: was not trained on speech, so it finds no keywords")
    corpus = Path(data or training_data(model, saved))
    choices = Listener(saved, choose_device(device)).try_thresholds(keyword, word, corpus)
    _print(choices)
    notice(advice(choices, word))


@app.command(cls=SingleOptions)
def export(
    model: Model,
    out: Annotated[Path, Option(help="The ONNX file to write.")],
    individual: Individual = None,
) -> None:
    """Write a saved model as ONNX, once onnxruntime has given the same probabilities from it."""
    with importing_torch():
        from evosearch_trainer.onnx_export import export_checked
        from evosearch_trainer.run_folder import find_model
        from evosearch_trainer.saved import load

    difference = export_checked(load(find_model(model, individual).path), out)
    notice(f"Wrote {out}. Under onnxruntime its probabilities are within {difference:.0e} of the model's.")


def _print(records: Iterable[dict[str, Any]]) -> None:
    for record in records:
        print(json.dumps(record, ensure_ascii=False), flush=True)
