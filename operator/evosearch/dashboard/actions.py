"""Steering from the page, through the calls that the commands make.

An action may first show a form, and it answers with a sentence.
"""

import contextlib
import re
from collections.abc import Callable

from evosearch.api.base import Json, Parameters
from evosearch.api.errors import SpecError
from evosearch.dashboard.rendering import render
from evosearch.errors import UserError
from evosearch.report.wording import counted, in_one_line
from evosearch.sources import Receipt, Snapshot, Source
from evosearch.space import generator
from evosearch.space.points import given_point, nearest
from evosearch.space.ruled import RuledSpace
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
    if not fields:
        raise UserError("Give a value for at least one parameter.")
    if empty := [name for name, text in fields.items() if not text.strip()]:
        raise UserError(f"{empty[0]}: needs a value")
    settings = [f"{name}={_as_it_reads(text)}" for name, text in fields.items()]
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
    limits: Json = {name: bare_word(_as_it_reads(text)) for name, text in fields.items()}
    if limits.get("maxDuration") is not None:
        limits["maxDuration"] = fields["maxDuration"].strip()
    if not limits:
        raise UserError("Change at least one limit.")
    source.edit(budget=limits)
    return "The budget is changed."


def _widen(source: Source, fields: Fields) -> str:
    source.set_fields(f"{path}={value}" for path, value in fields.items())
    return "The search goes on from its results, in the wider range."


def _answer(source: Source, fields: Fields) -> str:
    source.answer(fields)
    return "The objective is changed, and the waiting individuals will be read again."


def _as_it_reads(text: str) -> str:
    """Drop the zeros before a number, since YAML would take 0100 for 64. What is quoted stays as it is."""
    return re.sub(r'("(?:\\.|[^"])*")|(?<![\w.])0+(?=\d)', r"\1", text.strip())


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
    "widen": _widen,
}


def form(source: Source, action: str, individual: str) -> str:
    if action == "try":
        search = source.snapshot()
        values = _values_to_try(search, individual)
    else:
        search, values = source.overview(), {}
    return render(f"forms/{action}.html", search=search, individual=individual, values=values)


def _values_to_try(search: Snapshot, individual: str) -> Parameters:
    """Return a value for every parameter, even an inactive one, which the user may make active.

    They are this individual's or the best's, as near as today's space allows. What that one lacks comes from
    the best that has it, or is drawn at random.
    """
    space, rng = RuledSpace(search.spec.parameters, search.spec.where), generator(len(search.individuals))
    model = search.find(individual) if individual else search.winner
    known: Parameters = {}
    for each in [*reversed(search.ranked), *filter(None, [model])]:
        known |= each.spec.parameters
    if not known:
        with contextlib.suppress(SpecError):
            known = given_point(search.spec, space, {}, "try", rng).parameters
    gene = nearest(space, known, rng)[0].gene
    values = {name: codec.decode(gene[space.stretches[name]]) for name, codec in space.codecs.items()}
    for name in known.keys() & values.keys():
        with contextlib.suppress(ValueError):
            values[name] = space.exact(name, known[name])
    return values
