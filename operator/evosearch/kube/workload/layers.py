"""Builds a Job from layers of partial manifests, of which the later win.

The layers here are those that a trainer's Job and a cleanup Job share: policies and volumes.
"""

from typing import Any

from evosearch.api import GROUP
from evosearch.api.base import Json
from evosearch.api.trainer import CONTAINER, Trainer
from evosearch.api.trainer_defaults import TrainerDefaults
from evosearch.contract.invocation import FILES_MOUNT
from evosearch.kube.names import Owner

_MERGE_KEYS = {
    "containers": "name",
    "env": "name",
    "imagePullSecrets": "name",
    "volumes": "name",
    "volumeMounts": "mountPath",
}

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_NON_ROOT = 65532
# NVIDIA's images set this to `all`, and its runtime then shows every GPU of the node.
NO_GPUS = {"NVIDIA_VISIBLE_DEVICES": "void"}
OUTPUT_ROOT = "/output"
OUTPUT_VOLUME = "evosearch-output"


def pod_layer(pod: Json, container: Json) -> Json:
    """Fields of the pod's spec, and of its main container."""
    return {"spec": {"template": {"spec": pod | {"containers": [{"name": CONTAINER} | container]}}}}


def ownership(owner: Owner, name: str, labels: dict[str, str]) -> Json:
    """Name and label a Job. Its pods run once, since the operator decides whether to try again."""
    labels = owner.labels() | labels
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": owner.child_metadata(name) | {"labels": labels},
        "spec": {"template": {"metadata": {"labels": labels}, "spec": {"restartPolicy": "Never"}}},
    }


def merged(*layers: Json) -> Json:
    """Containers merge by name, tolerations add up, and a variable, volume or mount replaces its namesake."""
    result: Json = {}
    for layer in layers:
        for field, value in layer.items():
            result[field] = _merged_field(field, result.get(field), value)
    return result


def _merged_field(field: str, under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return merged(under, over)
    if not (isinstance(under, list) and isinstance(over, list)):
        return under if over is None else over
    if field == "tolerations":
        return under + [toleration for toleration in over if toleration not in under]
    if not (key := _MERGE_KEYS.get(field)):
        return over
    items = {item.get(key): item for item in under}
    for item in over:
        known = items.get(item.get(key), {}) if field == "containers" else {}
        items[item.get(key)] = merged(known, item)
    return list(items.values())


def installed(defaults: TrainerDefaults) -> Json:
    """What the administrator gives every pod."""
    pod: Json = {"priorityClassName": defaults.priority_class_name, "tolerations": list(defaults.tolerations)}
    layer = pod_layer({field: value for field, value in pod.items() if value}, {})
    return layer | {"metadata": {"labels": {QUEUE_LABEL: defaults.queue}}} if defaults.queue else layer


def restricted(trainer: Trainer, defaults: TrainerDefaults) -> Json:
    """What Pod Security `restricted` asks for. A template that names a user decides that part itself."""
    holders = [trainer.template_pod, trainer.template_container]
    contexts = [holder.get("securityContext") or {} for holder in holders]
    users = [context["runAsUser"] for context in contexts if "runAsUser" in context]
    security: Json = {"seccompProfile": {"type": "RuntimeDefault"}}
    container: Json = {
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    }
    if 0 in users or any(context.get("runAsNonRoot") is False for context in contexts):
        return pod_layer({"securityContext": security}, {})
    group = defaults.group or _NON_ROOT
    security |= {"runAsNonRoot": True, "fsGroup": group, "fsGroupChangePolicy": "OnRootMismatch"}
    if not users:
        # Images for OpenShift expect the root group, which is what a user with no group of its own gets.
        security |= (
            {"runAsUser": defaults.user}
            if defaults.user
            else {"runAsUser": _NON_ROOT, "runAsGroup": _NON_ROOT}
        )
        # The image knows no such user, and libraries look for a name and a home for their caches.
        container["env"] = [{"name": "HOME", "value": "/tmp"}, {"name": "USER", "value": CONTAINER}]
    return pod_layer({"securityContext": security}, container)


def storage(trainer: Trainer, folder: str, parent: str | None = None) -> Json:
    """Mount the data and the trainer's own folder. Its parent's is read-only, and others are hidden."""
    source = {"persistentVolumeClaim": trainer.output.to_json()} if trainer.output else {"emptyDir": {}}
    volumes: list[Json] = [{"name": OUTPUT_VOLUME} | source]
    mounts: list[Json] = [{"name": OUTPUT_VOLUME, "mountPath": f"{OUTPUT_ROOT}/{folder}"}]
    if trainer.output:
        mounts[0]["subPath"] = folder
    if parent:
        place = {"mountPath": f"{OUTPUT_ROOT}/{parent}", "subPath": parent}
        mounts.append({"name": OUTPUT_VOLUME, "readOnly": True} | place)
    # A pod that names one claim in two volumes never starts.
    if data := trainer.data:
        is_shared = trainer.output and data.claim_name == trainer.output.claim_name
        name = OUTPUT_VOLUME if is_shared else "evosearch-data"
        if not is_shared:
            volumes.append(
                {"name": name, "persistentVolumeClaim": {"claimName": data.claim_name, "readOnly": True}}
            )
        place = {"subPath": data.sub_path} if data.sub_path else {}
        mounts.append({"name": name, "mountPath": "/data", "readOnly": True} | place)
    return pod_layer({"volumes": volumes}, {"volumeMounts": mounts})


def trainer_of(pod: Json) -> Json:
    containers: list[Json] = pod["containers"]
    return next(container for container in containers if container["name"] == CONTAINER)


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
    no_gpus = [{"name": name, "value": value} for name, value in NO_GPUS.items()]
    return shared | {"resources": resources, "env": no_gpus}


def files_layer(files: dict[str, str], kind: str = "file", folder: str = FILES_MOUNT) -> Json:
    """Give a trainer its files as annotations of its pod, which a downward-API volume shows as files.

    So a file comes and goes with its Job, and the operator needs no right to ConfigMaps.
    """
    if not files:
        return {}
    annotations, items, volume = {}, [], f"evosearch-{kind}s"
    for position, (name, text) in enumerate(files.items()):
        key = f"{GROUP}/{kind}-{position}"
        annotations[key] = text
        items.append({"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}})
    mount = {"name": volume, "mountPath": folder, "readOnly": True}
    pod = {
        "volumes": [{"name": volume, "downwardAPI": {"items": items}}],
        "containers": [{"name": CONTAINER, "volumeMounts": [mount]}],
    }
    return {"spec": {"template": {"metadata": {"annotations": annotations}, "spec": pod}}}
