"""Steering from the page, through the calls that the commands make.

An action may first show a form, and it answers with a sentence.
"""

from collections.abc import Callable

from evosearch.api.base import Json
from evosearch.api.parameters import as_defined
from evosearch.dashboard.rendering import render
from evosearch.errors import UserError
from evosearch.report.wording import counted, in_one_line
from evosearch.sources import Receipt, Source
from evosearch.specfile.kubectl_yaml import bare_word
from evosearch.specfile.overrides import typed_values

Fields = dict[str, str]

FORMS = ("try", "budget", "stop", "retry-failed")


def perform(source: Source, action: str, fields: Fields) -> str:
    outcome = ACTIONS[action](source, fields)
    if source.has_a_runner():
        return outcome
    runner = "`evosearch run --dir`" if source.overview().spec.trainer else "its Study"
    return f"{outcome} Nothing runs this folder now, so this waits for {runner}."


def _try(source: Source, fields: Fields) -> str:
    settings = [f"{name}={text.strip()}" for name, text in fields.items() if text.strip()]
    if not settings:
        raise UserError("Give a value for at least one parameter.")
    # The form quotes each choice that is text, so the choices are not needed to tell 1 from "1".
    [individual] = source.try_point(typed_values(settings, parameters=[])).expected
    return f"This will be trained next: {in_one_line(individual.spec.parameters)}."


def _stop(source: Source, fields: Fields) -> str:
    expected = source.stop(_individual(fields)).expected
    return f"{expected[0].name} will be stopped." if expected else "That was asked for already."


def _retry(source: Source, fields: Fields) -> str:
    return _retried(source.retry(_individual(fields)))


def _retry_failed(source: Source, fields: Fields) -> str:
    return _retried(source.retry_failed())


def _suspend(source: Source, fields: Fields) -> str:
    source.edit(suspend=True)
    return "Running trainers will finish, and no more will start."


def _resume(source: Source, fields: Fields) -> str:
    source.edit(suspend=False)
    return "The search will go on."


def _budget(source: Source, fields: Fields) -> str:
    """The fields are only those that the user changed. An empty one removes its limit."""
    limits: Json = {name: bare_word(text.strip()) for name, text in fields.items()}
    if not limits:
        raise UserError("Change at least one limit.")
    source.edit(budget=limits)
    return "The budget is changed."


def _answer(source: Source, fields: Fields) -> str:
    source.answer(fields)
    return "The objective is changed, and the waiting individuals will be read again."


def _individual(fields: Fields) -> str:
    if not fields.get("individual"):
        raise UserError("Name an individual.")
    return fields["individual"]


def _retried(receipt: Receipt) -> str:
    return f"{counted(len(receipt.expected), 'individual')} will be trained again."


ACTIONS: dict[str, Callable[[Source, Fields], str]] = {
    "try": _try,
    "stop": _stop,
    "retry": _retry,
    "retry-failed": _retry_failed,
    "suspend": _suspend,
    "resume": _resume,
    "budget": _budget,
    "answer": _answer,
}


def form(source: Source, action: str, individual: str) -> str:
    search = source.overview()
    best = search.status.best
    return render(
        f"forms/{action}.html",
        search=search,
        individual=individual,
        best=as_defined(search.spec.parameters, best.parameters) if best else {},
        given=source.snapshot().find(individual).spec.parameters if individual else {},
    )
