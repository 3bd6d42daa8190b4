"""`prepare digits`, `prepare speech` and `prepare phones`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from evosearch_trainer.cli.options import SingleOptions
from evosearch_trainer.messages import TrainerError, notice

if TYPE_CHECKING:
    from evosearch_trainer.speech.corpus import Corpus

app = typer.Typer(help="Compute a corpus's features, labels and splits, once.", no_args_is_help=True)

CorpusFolder = Annotated[Path, Option(help="The folder for the prepared corpus.")]


@app.command(cls=SingleOptions)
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
    from evosearch_trainer.speech.audio import read_noises
    from evosearch_trainer.speech.corpus import check_destination
    from evosearch_trainer.speech.digits import prepare_digits
    from evosearch_trainer.speech.features import KEYWORDS

    if unseen_noise and not noise:
        raise TrainerError("--unseen-noise: needs --noise")
    if math.isnan(snr):
        raise TrainerError("--snr: must be a number")
    check_destination(out)
    noises = read_noises(noise, unseen_noise or [], KEYWORDS.rate) if noise else None
    if noises:
        notice(f"Seen noise: {', '.join(noises.seen)}. Unseen: {', '.join(noises.unseen) or 'none'}")
    _describe(prepare_digits(source, out, noises, snr, clean_training, word_folders))


@app.command(cls=SingleOptions)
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


@app.command(cls=SingleOptions)
def phones(
    source: Annotated[Path, Argument(help="A folder of recordings, each with a .lab file of its name.")],
    out: CorpusFolder,
) -> None:
    """Prepare one speaker's speech for phone classification."""
    from evosearch_trainer.speech.corpus import check_destination
    from evosearch_trainer.speech.phones import prepare_phones

    check_destination(out)
    _describe(prepare_phones(source, out))


def _describe(corpus: "Corpus") -> None:
    notice(f"Prepared {corpus.folder} with {len(corpus.classes)} classes")
    for name in corpus.splits:
        split = corpus.split(name)
        keywords = f", {len(split.queries.keywords)} keywords" if split.queries else ""
        notice(f"  {name}: {len(split.bounds) - 1} utterances, {len(split.labels)} frames{keywords}")
