"""Plays a search from a script, on a virtual clock, and lists what it proposed.

A script has a `spec`, the indices that `crash`, and `edits`. Each edit replaces some of the spec's fields
once that many trainers have ended, or else when the search has.
"""

from evosearch.api.status import SearchStatus
from evosearch.contract.readings import Readings
from evosearch.search import Search, checked_spec, summarize
from evosearch.search.attempt_state import Ended, bad_exit
from tests.builders import at


def score_of(individual):
    spec, values = individual.spec, individual.spec.parameters
    luck = (spec.seed or 0) % 7 * values["x"] / 20
    return luck + spec.ancestors / 10 - (values["x"] - 0.7) ** 2 - abs(values["n"] - 30) / 100


def play(script):
    """Returns a line for each individual, and a last one for the winner."""
    document, edits = script["spec"], list(script.get("edits", ()))
    search = Search(checked_spec(document), document["seed"], str)
    records, running, status, now, ended = {}, {}, SearchStatus(), 0, 0
    while True:
        plan = search.plan(at(now), now, set(running))
        status = summarize(search, status, at(now), plan.verdict, plan.obstacle)
        records |= {individual.index: individual for individual in plan.new + plan.changed}
        running |= {each.index: (now + 10 + each.index * 7 % 11, now, each) for each in plan.start}
        if edits and (plan.verdict or ended >= edits[0]["after"]):
            document = document | edits.pop(0)["spec"]
            search.edit(checked_spec(document, status))
        elif plan.verdict:
            return [*map(line_of, records.values()), f"{plan.verdict.reason}: {status.best.individual} wins"]
        else:
            index = min(running, key=lambda index: running[index][0])
            (now, since, individual), ended = running.pop(index), ended + 1
            readings = Readings(search.spec)
            failure = bad_exit(1) if index in script.get("crash", ()) else None
            readings.add({} if failure else {"score": score_of(individual)})
            end = Ended(at(since), at(now), readings, failure)
            records[index] = search.observe(index, individual.attempt, end, at(now)) or records[index]


def line_of(individual):
    spec = individual.spec.to_json()
    values = spec["parameters"] | {"x": round(spec["parameters"]["x"], 6)}
    links = ("generation", "duplicateOf", "retryOf", "finalOf", "seed", "inheritsFrom", "request")
    facts = values | {name: spec[name] for name in links if spec.get(name) is not None}
    return " ".join([individual.status.phase, *(f"{name}={value}" for name, value in facts.items())])
