"""What a trainer is told: its command line and environment, the same on both runners.

Everything here is written as a container spec is, where `$(VAR)` names a variable and `$$` is a dollar sign.
The kubelet resolves those on a cluster, and `expand` does the same elsewhere.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evosearch.api.individual import Individual
from evosearch.api.parameters import plain
from evosearch.api.spec import SearchSpec

REFERENCE = re.compile(r"\$\$|\$\(([^()$]*)\)")


@dataclass(frozen=True)
class Invocation:
    command: list[str]
    args: list[str]
    env: dict[str, str]
    """In order: a value may name the variables before it."""


def invocation(spec: SearchSpec, individual: Individual, seed: int, output: str) -> Invocation:
    """`seed` is the search's, and `output` the individual's folder as the trainer sees it."""
    assert spec.trainer
    parameters = individual.spec.parameters
    inactive = {parameter.name for parameter in spec.parameters} - parameters.keys()

    def fill(template: str) -> str:
        if inactive.intersection(REFERENCE.findall(template)):
            return ""
        return REFERENCE.sub(
            lambda m: escape(as_text(parameters[m[1]])) if m[1] in parameters else m[0], template
        )

    contract = {
        "EVOSEARCH_PARAMETERS": as_text(parameters),
        "EVOSEARCH_INDIVIDUAL": individual.name,
        "EVOSEARCH_SEED": str(trainer_seed(seed, individual)),
        "EVOSEARCH_OUTPUT": repeat_folder(output, individual),
        "EVOSEARCH_METRIC": spec.objective.metric,
    }
    own = {variable.name: value for variable in spec.trainer.env if (value := fill(variable.value))}
    return Invocation(
        command=list(filter(None, map(fill, spec.trainer.program))),
        args=list(filter(None, map(fill, spec.trainer.args))),
        env={name: escape(value) for name, value in contract.items()} | own,
    )


def expand(text: str, variables: Mapping[str, str]) -> str:
    """What the kubelet makes of the text. A reference to an unknown variable stays as it is."""
    return REFERENCE.sub(lambda match: "$" if match[1] is None else variables.get(match[1], match[0]), text)


def escape(text: str) -> str:
    return text.replace("$", "$$")


def as_text(value: Any) -> str:
    return (
        value if isinstance(value, str) else json.dumps(plain(value), sort_keys=True, separators=(",", ":"))
    )


def trainer_seed(seed: int, individual: Individual) -> int:
    """The same on a retry and new for each repeat, and small enough for any library."""
    key = f"{seed}/{individual.index}/{individual.status.repeats}"
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:4]) >> 1


def repeat_folder(output: str, individual: Individual) -> str:
    # A trainer that found the first repeat's checkpoint would resume from it, and learn nothing new.
    return f"{output}/repeat-{individual.status.repeats + 1}" if individual.status.repeats else output
