"""`evosearch try`, `stop` and `retry`."""

import shlex
from pathlib import Path

from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError
from evosearch.report.wording import counted, in_full
from evosearch.sources import Receipt, Source
from evosearch.specfile.typed_values import typed_values


def try_point(source: Source, settings: list[str], folder: Path | None) -> None:
    if not settings:
        raise UserError("give at least one parameter, as in lr=0.003")
    receipt = source.try_point(typed_values(settings, source.snapshot().spec.parameters))
    [spec] = [individual.spec for individual in receipt.expected]
    again = f", as {spec.retry_of} was" if spec.retry_of else ""
    start = f", from the weights of {spec.inherits_from}" if spec.inherits_from else ""
    say("\n  ".join([f"This will be trained next{again}{start}:", *in_full(spec.parameters)]))
    _tell_if_it_waits(source, receipt, folder)


def stop(source: Source, individual: str | None, folder: Path | None) -> None:
    if not individual:
        raise UserError("name the individual to stop; to pause the whole search, set spec.suspend")
    receipt = source.stop(individual)
    if not receipt.expected:
        say(f"Stopping {individual} was asked for already.")
        return
    say(f"{receipt.expected[0].name} will be stopped.")
    _tell_if_it_waits(source, receipt, folder)


def retry(source: Source, individual: str | None, failed: bool, folder: Path | None) -> None:
    if failed == bool(individual):
        raise UserError("name either one individual or, with --failed, all that have failed")
    receipt = source.retry(individual) if individual else source.retry_failed()
    first, count = receipt.expected[0].spec.retry_of or individual, len(receipt.expected)
    say(f"{first if count == 1 else counted(count, 'individual')} will be trained again.")
    _tell_if_it_waits(source, receipt, folder)


def _tell_if_it_waits(source: Source, receipt: Receipt, folder: Path | None) -> None:
    if not receipt.has_a_runner:
        command = f"Go on with: evosearch run --dir {shlex.quote(str(folder))}"
        advice = command if source.snapshot().spec.trainer else "Its Study takes this up at the next `ask`."
        notice(f"Nothing runs this folder now. {advice}")
