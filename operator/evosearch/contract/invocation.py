"""What a trainer is told: its command line, environment and files, the same on both runners.

The words and variables are written as a container spec's are. The kubelet resolves their references on a
cluster, and `expand` does the same elsewhere. The files are final.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

from evosearch.api.individual import Individual
from evosearch.api.parameters import as_defined
from evosearch.api.spec import SearchSpec
from evosearch.contract.files import filled_file
from evosearch.contract.references import escape, expand, spelt
from evosearch.contract.words import Words
from evosearch.history.roles import spec_for

FILES_MOUNT = "/evosearch/files"
PARENT, LAST_STEP = "EVOSEARCH_PARENT", "EVOSEARCH_LAST_STEP"
CONTRACT_VARIABLES = (
    *(f"EVOSEARCH_{name}" for name in ("PARAMETERS", "INDIVIDUAL", "SEED", "OUTPUT", "METRIC", "FILES")),
    PARENT,
    LAST_STEP,
)


@dataclass(frozen=True)
class Invocation:
    command: list[str]
    args: list[str]
    env: dict[str, str]
    """In order: a value may name the variables before it."""
    files: dict[str, str]
    """The text of each file, by its path under `EVOSEARCH_FILES`."""
    default_env: dict[str, str]
    """These give way to the user's own variables of the same names."""


def invocation(
    spec: SearchSpec,
    individual: Individual,
    seed: int,
    output: str,
    files_folder: str = FILES_MOUNT,
    parent: str | None = None,
) -> Invocation:
    """`seed` is the search's. `output`, `files_folder` and `parent` are folders as the trainer sees them."""
    spec = spec_for(spec, individual)
    trainer = spec.trainer
    assert trainer
    parameters = as_defined(spec.parameters, individual.spec.parameters)
    contract = {
        "EVOSEARCH_PARAMETERS": spelt(parameters),
        "EVOSEARCH_INDIVIDUAL": individual.name,
        "EVOSEARCH_SEED": str(trainer_seed(seed, individual)),
        "EVOSEARCH_OUTPUT": repeat_folder(output, individual),
        "EVOSEARCH_METRIC": spec.objective.metric,
    }
    if trainer.files:
        contract["EVOSEARCH_FILES"] = files_folder
    if parent:
        contract[PARENT] = parent
    if step := last_step(spec, individual):
        contract[LAST_STEP] = str(step)
    words = Words(spec, parameters, unset={PARENT, LAST_STEP} - contract.keys())
    env = {name: escape(value) for name, value in contract.items()} | words.env()
    command, args = words.command_and_args()
    files = _files(trainer.files, parameters, env, words.inactive)
    return Invocation(command, args, env, files, _tracker_variables(individual))


def _tracker_variables(individual: Individual) -> dict[str, str]:
    """They make the runs of one search a group in W&B and MLflow.

    `MLFLOW_RUN_ID` is not among them, since it would crash a script that sets its own experiment.
    """
    search = individual.name.rpartition("-")[0]
    tags = {"evosearch.search": search, "evosearch.individual": individual.name}
    return {"WANDB_RUN_GROUP": search, "WANDB_NAME": individual.name, "MLFLOW_RUN_CONTEXT": spelt(tags)}


def _files(
    templates: dict[str, str], parameters: dict[str, Any], env: dict[str, str], inactive: set[str]
) -> dict[str, str]:
    variables: dict[str, str] = {}
    for name, value in env.items():
        variables[name] = expand(value, variables)
    return {
        name: filled_file(name, text, parameters, variables, inactive) for name, text in templates.items()
    }


def trainer_seed(seed: int, individual: Individual) -> int:
    """The same on a retry and new for each repeat, and small enough for any library."""
    if individual.spec.seed is not None:
        return individual.spec.seed
    key = f"{seed}/{individual.index}/{individual.status.repeats}"
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:4]) >> 1


def last_step(spec: SearchSpec, individual: Individual) -> int | None:
    """Under PBT: the step up to which it trains, counted from its founder's start."""
    return (
        spec.algorithm.pbt.interval * (individual.spec.ancestors + 1)
        if spec.algorithm.name == "PBT"
        else None
    )


def repeat_folder(output: str, individual: Individual) -> str:
    # A trainer that found the first repeat's checkpoint would resume from it, and learn nothing new.
    return f"{output}/repeat-{individual.status.repeats + 1}" if individual.status.repeats else output


def rendezvous_variables(address: str, port: int, rank: str, nodes: int, gpus: int) -> dict[str, str]:
    """Scripts and Lightning read the plain names. torchrun takes its options from those with PET_."""
    plain = {"MASTER_ADDR": address, "MASTER_PORT": str(port), "NODE_RANK": rank, "NNODES": str(nodes)}
    for_torchrun = {f"PET_{name}": value for name, value in plain.items()}
    return plain | for_torchrun | {"PET_NPROC_PER_NODE": str(max(gpus, 1))}


RENDEZVOUS_VARIABLES = tuple(rendezvous_variables("", 0, "", 0, 0))
