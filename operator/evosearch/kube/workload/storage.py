"""A pod's data and output volumes."""

from evosearch.api.base import Json
from evosearch.api.trainer import CONTAINER, Trainer
from evosearch.kube.workload.layers import pod_layer

OUTPUT_ROOT = "/output"
OUTPUT_VOLUME = "evosearch-output"
FOLDER_MAKER = "evosearch-folder"


def storage(trainer: Trainer, folder: str, parent: str | None = None) -> Json:
    """Only the folder itself is mounted, and its parent's to read, so that no trainer can touch another's."""
    source = {"persistentVolumeClaim": trainer.output.to_json()} if trainer.output else {"emptyDir": {}}
    volumes: list[Json] = [{"name": OUTPUT_VOLUME} | source]
    mounts: list[Json] = [{"name": OUTPUT_VOLUME, "mountPath": f"{OUTPUT_ROOT}/{folder}"}]
    if trainer.output:
        mounts[0]["subPath"] = folder
    if parent:
        place = {"mountPath": f"{OUTPUT_ROOT}/{parent}", "subPath": parent}
        mounts.append({"name": OUTPUT_VOLUME, "readOnly": True} | place)
    # A pod that names one claim in two volumes never starts.
    if trainer.data and trainer.data == trainer.output:
        mounts.append({"name": OUTPUT_VOLUME, "mountPath": "/data", "readOnly": True})
    elif trainer.data:
        volumes.append(
            {"name": "evosearch-data", "persistentVolumeClaim": trainer.data.to_json() | {"readOnly": True}}
        )
        mounts.append({"name": "evosearch-data", "mountPath": "/data", "readOnly": True})
    return pod_layer({"volumes": volumes}, {"volumeMounts": mounts})


def folder_maker(pod: Json, folder: str) -> Json:
    """An init container that makes the folder as the trainer's user.

    The kubelet would make it as root, and on a volume that ignores `fsGroup` the trainer could not write.
    """
    return like_the_trainer(pod) | {
        "name": FOLDER_MAKER,
        "command": ["sh", "-c", 'mkdir -p "$0" || true', f"{OUTPUT_ROOT}/{folder}"],
        "volumeMounts": [{"name": OUTPUT_VOLUME, "mountPath": OUTPUT_ROOT}],
    }


def trainer_of(pod: Json) -> Json:
    return next(container for container in pod["containers"] if container["name"] == CONTAINER)


def like_the_trainer(pod: Json) -> Json:
    """The base of an init container. The pod is sure to be allowed to pull the trainer's image."""
    trainer = trainer_of(pod)
    shared = {
        field: trainer[field] for field in ("image", "imagePullPolicy", "securityContext") if field in trainer
    }
    # A quota on these wants them of every container. An init container's are not added to the pod's.
    resources = {
        kind: {name: amount for name, amount in amounts.items() if name in ("cpu", "memory")}
        for kind, amounts in (trainer.get("resources") or {}).items()
        if isinstance(amounts, dict)
    }
    return shared | {"resources": resources}
