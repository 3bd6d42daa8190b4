"""Making and removing individuals' folders. The operator mounts no claim, so pods do it with a shell.

Under `retention`, a trainer's pod first removes the folders that are no longer kept. That makes room just
when it is needed, and costs no API call and no place in a queue. A Job of its own removes the last ones.
"""

from dataclasses import dataclass

from evosearch.api import GROUP
from evosearch.api.base import Json
from evosearch.contract.references import escape
from evosearch.kube.workload.layers import OUTPUT_ROOT, OUTPUT_VOLUME, like_the_trainer

FOLDER_MAKER = "evosearch-folder"
_ANNOTATION = f"{GROUP}/sweep"

# Its arguments are the search's folder, `below` and `kept`. What it complains of shows in the pod's status.
_SWEEP = """status=0
for folder in "$0/${0##*/}"-*; do
  index=${folder#"$0/${0##*/}"-}
  case $index in "" | *[!0-9]*) continue ;; esac
  case " $2 " in *" $index "*) continue ;; esac
  [ "$index" -ge "$1" ] || rm -rf "$folder" || status=1
done 2>/dev/termination-log
"""


@dataclass(frozen=True)
class Sweep:
    """One choice of the folders to remove."""

    keep_best: int
    finished: int
    """How many individuals had finished when it was made."""
    folder: str = ""
    """The search's folder on the claim."""
    below: int = 0
    """Individuals from this index on were proposed after the choice, and stay."""
    kept: tuple[int, ...] = ()

    @staticmethod
    def of(job: Json) -> "Sweep | None":
        """Return the sweep that a Job carries, as far as its annotation tells."""
        written = job["metadata"].get("annotations", {}).get(_ANNOTATION)
        return Sweep(int(written.split("/")[0]), int(written.split("/")[1])) if written else None

    @property
    def layer(self) -> Json:
        return {"metadata": {"annotations": {_ANNOTATION: f"{self.keep_best}/{self.finished}"}}}

    def command(self, then: str = "exit $status") -> list[str]:
        kept = " ".join(f"{index:04d}" for index in self.kept)
        return ["sh", "-c", escape(_SWEEP + then), f"{OUTPUT_ROOT}/{self.folder}", str(self.below), kept]

    def removes_too_much(self, keep_best: int | None) -> bool:
        """Whether `retention` has been removed or raised since."""
        return keep_best is None or keep_best > self.keep_best


def folder_maker(pod: Json, folder: str, sweep: Sweep | None) -> Json:
    """An init container that carries out the sweep, and makes the folder as the trainer's user.

    The kubelet would make it as root, and on a volume that ignores `fsGroup` the trainer could not write.
    """
    command = sweep.command('mkdir -p "$3" || true') if sweep else ["sh", "-c", 'mkdir -p "$0" || true']
    return like_the_trainer(pod) | {
        "name": FOLDER_MAKER,
        "command": [*command, f"{OUTPUT_ROOT}/{folder}"],
        "volumeMounts": [{"name": OUTPUT_VOLUME, "mountPath": OUTPUT_ROOT}],
    }


def complaint_of_sweep(pod: Json) -> str | None:
    """Return what a trainer's pod could not remove, which is empty if all went well, or None until then."""
    for container in pod["status"].get("initContainerStatuses", ()):
        ended = container["state"].get("terminated")
        if container["name"] == FOLDER_MAKER and ended and not ended["exitCode"]:
            return str(ended.get("message", "")).strip()
    return None
