"""What this machine gives a trainer in place of a pod: a program, GPUs, a port and a share of the CPU."""

import importlib.util
import os
import re
import shutil
import socket
import subprocess
import sysconfig
from collections import ChainMap, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from evosearch.api.errors import SpecError
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import BUNDLED_COMMAND, Trainer
from evosearch.contract.invocation import Invocation
from evosearch.contract.references import expand

# torchrun reads the second.
PORT_VARIABLES = ("MASTER_PORT", "PET_MASTER_PORT")
# A trainer may take a while to bind its port, and until then the kernel could offer it again.
_given_lately: deque[int] = deque(maxlen=1000)


VISIBLE = "CUDA_VISIBLE_DEVICES"
_CARD, _SLICE = re.compile(r"\(UUID: (GPU-[^)]+)\)"), re.compile(r"\(UUID: (MIG-[^)]+)\)")


_CLUSTER_ONLY = ("image", "code", "secrets", "data", "output", "jobTemplate", "gpuResource", "maxRetries")


@dataclass(frozen=True)
class Machine:
    slots: tuple[dict[str, str], ...]
    """The environment of each trainer that can run at once."""
    notices: tuple[str, ...]
    """Where a local run departs from the spec."""
    directory: Path
    """Where trainers start."""

    @property
    def has_gpus(self) -> bool:
        """Whether its trainers are given any."""
        return self.slots[0]["EVOSEARCH_GPUS"] != "0"


def machine_for(spec: SearchSpec, directory: Path) -> Machine:
    """Raises SpecError if the spec's trainer cannot run here."""
    assert spec.trainer
    _check_program(spec.trainer, directory)
    notices = list(_ignored(spec.trainer))
    each, gpus = spec.gpus, _gpus_for(spec.trainer)
    count = min(spec.parallelism, len(gpus) // each) if gpus else spec.parallelism
    if count < spec.parallelism:
        notices.append(f"Training {count} at once, not {spec.parallelism}: there are no more GPUs.")
    if each and not gpus:
        notices.append("No GPU of NVIDIA's was found, so the trainers use the CPU, or share any other GPUs.")
    defaults = threads_for_each(count * spec.trainer.nodes)
    if gpus and spec.trainer.gpus > 1:
        defaults["PET_NPROC_PER_NODE"] = str(spec.trainer.gpus)  # for plain torchrun
    shared = defaults | inherited_environment(directory)
    shared["EVOSEARCH_GPUS"] = str(spec.trainer.gpus if gpus else 0)
    if count > 1:
        # Each trainer is given a port of its own instead.
        shared = {name: value for name, value in shared.items() if name not in PORT_VARIABLES}
        if any(v.name in PORT_VARIABLES and "$" not in v.value for v in spec.trainer.env):
            notices.append("trainer.env gives all trainers one port. Without it, each gets a free one.")
    if directory != Path.cwd():
        notices.append(f"Trainers start in {directory}, as they did before.")
    # AMD's runtime obeys this variable too, so it is left alone where no GPU was found.
    shares = [
        {VISIBLE: ",".join(gpus[slot * each : (slot + 1) * each])} if gpus or not each else {}
        for slot in range(count)
    ]
    return Machine(
        tuple(shared | share for share in shares),
        tuple(notices),
        directory,
    )


def inherited_environment(directory: Path) -> dict[str, str]:
    """This process's variables, as a trainer that starts in the directory gets them."""
    return {"PYTHONUNBUFFERED": "1"} | dict(os.environ) | {"PATH": _path(), "PWD": str(directory)}


def threads_for_each(count: int) -> dict[str, str]:
    """Numeric libraries start a thread for each core, and several trainers that do so crawl."""
    return {"OMP_NUM_THREADS": str(max(_cores() // count, 1))} if count > 1 else {}


def resolved(call: Invocation, inherited: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The command line and the spec's variables. They may name `inherited` ones, as in a pod its secrets."""
    variables: dict[str, str] = {}
    known = ChainMap(variables, dict(inherited))
    for name, value in call.env.items():
        variables[name] = expand(value, known)
    return [expand(word, known) for word in call.command + call.args], variables


def located(command: list[str]) -> list[str]:
    """The bundled trainer is the one installed with this evosearch, whatever is on the PATH."""
    if command[:1] != [BUNDLED_COMMAND]:
        return command
    return [
        shutil.which(BUNDLED_COMMAND, path=sysconfig.get_path("scripts")) or BUNDLED_COMMAND,
        *command[1:],
    ]


def _check_program(trainer: Trainer, directory: Path) -> None:
    if not trainer.program:
        raise SpecError("spec.trainer.command: is required without a cluster, where no image supplies it")
    program = trainer.program[0]
    if program == BUNDLED_COMMAND and not importlib.util.find_spec("torch"):
        raise SpecError("spec.trainer: the bundled trainers need torch; install evosearch[trainer]")
    depends_on_the_individual = "$" in program or any(variable.name == "PATH" for variable in trainer.env)
    sought = directory / program if os.sep in program else program
    if not depends_on_the_individual and not shutil.which(sought, path=_path()):
        advice = (
            "; no shell is involved, so give each word apart: [python, train.py]" if " " in program else ""
        )
        raise SpecError(f"spec.trainer.command: {program!r} is not an executable here or on the PATH{advice}")


def _ignored(trainer: Trainer) -> Iterator[str]:
    written = trainer.model_dump(by_alias=True, exclude_defaults=True)
    if fields := [f"trainer.{name}" for name in _CLUSTER_ONLY if name in written]:
        yield f"Ignoring what only a cluster uses: {', '.join(fields)}."


def _path() -> str:
    # So that `python` is found in a virtual environment that was never activated.
    return os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])


def _gpus_for(trainer: Trainer) -> list[str]:
    """Those that its processes can use, which is none only if the machine has none."""
    found = visible_gpus() if trainer.gpus else []
    # The processes of one node work together, and MIG slices cannot.
    usable = [gpu for gpu in found if trainer.gpus == 1 or not is_a_slice(gpu)]
    if found and trainer.gpus * trainer.nodes > len(usable):
        on_each = f" on each of {trainer.nodes} nodes" if trainer.nodes > 1 else ""
        slices = "; MIG slices serve only trainers with one GPU" if usable != found else ""
        raise SpecError(
            f"spec.trainer.gpus: is {trainer.gpus}{on_each}, and this machine has {len(usable)}{slices}"
        )
    return usable


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def visible_gpus() -> list[str]:
    """The GPUs that trainers may be given, by the names that CUDA_VISIBLE_DEVICES takes."""
    if (visible := os.environ.get(VISIBLE)) is not None:
        return [gpu for gpu in visible.replace(" ", "").split(",") if gpu not in ("", "-1")]
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return []
    # By UUID, since nvidia-smi and CUDA number the cards differently. A divided card is its MIG slices.
    cards = re.split(r"^GPU ", listing.stdout, flags=re.MULTILINE)
    return [gpu for card in cards for gpu in _SLICE.findall(card) or _CARD.findall(card)]


def is_a_slice(gpu: str) -> bool:
    return gpu.startswith("MIG-")


def port_variables() -> dict[str, str]:
    """A free port for `torch.distributed`. Trainers share this machine's network, as pods do not."""
    while (port := _free_port()) in _given_lately:
        pass
    _given_lately.append(port)
    return dict.fromkeys(PORT_VARIABLES, str(port))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])
