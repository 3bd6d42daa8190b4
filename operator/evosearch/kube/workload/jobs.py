"""The Job of one attempt: our defaults, under the user's `jobTemplate`, under what the spec and we decide."""

import hashlib
from typing import Any

from evosearch.api import GROUP
from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity
from evosearch.api.trainer import CONTAINER, Trainer
from evosearch.contract.invocation import invocation, repeat_folder
from evosearch.contract.references import escape
from evosearch.kube.client import INDIVIDUALS, path
from evosearch.kube.names import ATTEMPT_LABEL, INDEX_LABEL, INDIVIDUAL_LABEL, Owner
from evosearch.kube.settings import Settings
from evosearch.kube.workload.files import files_layer
from evosearch.kube.workload.sidecar import with_sidecar
from evosearch.search import Search

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
TEMPLATE_ANNOTATION = f"{GROUP}/template"
OUTPUT_ROOT = "/output"
OUTPUT_VOLUME = "evosearch-output"
_NON_ROOT = 65532
_MERGE_KEYS = {"containers": "name", "env": "name", "imagePullSecrets": "name", "volumes": "name"} | {
    "volumeMounts": "mountPath"
}


def trainer_job(
    settings: Settings, owner: Owner, search: Search, individual: Individual, queue: str | None
) -> Json:
    trainer = search.spec.trainer
    assert trainer
    name = owner.job_name(individual.index, individual.attempt)
    folder = owner.output_path(individual.index)
    told = invocation(search.spec, individual, search.seed, f"{OUTPUT_ROOT}/{folder}")
    env = told.env
    if trainer.reports_to_status:
        status_path = path(INDIVIDUALS, owner.namespace, individual.name, "status")
        env = env | {"EVOSEARCH_STATUS_PATH": status_path, "EVOSEARCH_JOB": name}
        if search.spec.objective.step is not None:
            env["EVOSEARCH_STEP"] = escape(search.spec.objective.step)
    gpus = {trainer.gpu_resource or settings.gpu_resource: str(trainer.gpus)} if trainer.gpus else {}
    container: Json = {
        "image": trainer.image,
        "command": told.command,
        "args": told.args,
        "env": [{"name": variable, "value": value} for variable, value in env.items()],
        "resources": gpus and {"limits": gpus, "requests": gpus},
    }
    labels = {
        INDIVIDUAL_LABEL: individual.name,
        INDEX_LABEL: str(individual.index),
        ATTEMPT_LABEL: str(individual.attempt),
    }
    layers = [
        # Ahead of the template's variables, so that those can name them.
        _pod({}, {"env": [variable for variable in container["env"] if "EVOSEARCH_" in variable["name"]]}),
        _defaults(settings, owner, trainer),
        trainer.job_template,
        _pod({}, {field: value for field, value in container.items() if value}),
        _storage(trainer, repeat_folder(folder, individual)),
        files_layer(told.files),
        _ownership(owner, name, labels),
        {"metadata": {"annotations": {TEMPLATE_ANNOTATION: template_digest(trainer)}}},
        {"metadata": {"labels": {QUEUE_LABEL: queue}}} if queue else {},
    ]
    output = f"{OUTPUT_ROOT}/{repeat_folder(folder, individual)}"
    return with_sidecar(_merged(*layers), settings, search.spec, output)


def chore_job(settings: Settings, owner: Owner, trainer: Trainer, name: str, command: list[str]) -> Json:
    """Runs the operator's image on the search's folder, as the user that its trainers were."""
    template = trainer.template_pod
    inherited = ("securityContext", "tolerations", "nodeSelector", "imagePullSecrets")
    resources = {"cpu": "100m", "memory": "128Mi"}
    container = {
        "image": settings.operator_image,
        "command": command,
        "resources": {"requests": resources, "limits": resources},
        "securityContext": trainer.template_container.get("securityContext", {}),
    }
    return _merged(
        _restricted(trainer),
        _pod({"imagePullSecrets": _pull_secrets(settings), "automountServiceAccountToken": False}, container),
        _pod({field: template[field] for field in inherited if field in template}, {}),
        _storage(trainer.model_copy(update={"data": None}), owner.prefix),
        _ownership(owner, name, {}),
        {"spec": {"activeDeadlineSeconds": 600}},
    )


def template_digest(trainer: Trainer) -> str:
    return hashlib.sha256(identity(trainer.job_template).encode()).hexdigest()[:12]


def account_of(owner: Owner, trainer: Trainer) -> str:
    return str(trainer.template_pod.get("serviceAccountName") or owner.prefix)


def _defaults(settings: Settings, owner: Owner, trainer: Trainer) -> Json:
    pod: Json = {
        "enableServiceLinks": False,
        # PyTorch's data loaders outgrow a container's 64 MB of shared memory.
        "volumes": [{"name": "evosearch-shm", "emptyDir": {"medium": "Memory"}}],
    }
    container: Json = {"volumeMounts": [{"name": "evosearch-shm", "mountPath": "/dev/shm"}]}
    if not trainer.template_pod.get("hostPID"):
        # Otherwise the trainer is process 1, which gets only the signals that it has a handler for.
        pod["shareProcessNamespace"] = True
    if trainer.reports_to_status:
        pod["serviceAccountName"] = owner.prefix
    elif "serviceAccountName" not in trainer.template_pod:
        pod["automountServiceAccountToken"] = False
    if not trainer.image:
        pod["imagePullSecrets"] = _pull_secrets(settings)
        container["image"] = settings.trainer_image
    # Python holds back what it prints to a pipe, scores included.
    container["env"] = [{"name": "PYTHONUNBUFFERED", "value": "1"}]
    return _merged(_restricted(trainer), _pod(pod, container))


def _restricted(trainer: Trainer) -> Json:
    """What Pod Security `restricted` asks for. A template that names a user decides that part itself."""
    holders = [trainer.template_pod, trainer.template_container]
    contexts = [holder.get("securityContext") or {} for holder in holders]
    users = [context["runAsUser"] for context in contexts if "runAsUser" in context]
    security: Json = {"seccompProfile": {"type": "RuntimeDefault"}}
    container: Json = {
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    }
    if 0 in users or any(context.get("runAsNonRoot") is False for context in contexts):
        return _pod({"securityContext": security}, {})
    security |= {"runAsNonRoot": True, "fsGroup": _NON_ROOT, "fsGroupChangePolicy": "OnRootMismatch"}
    if not users:
        security |= {"runAsUser": _NON_ROOT, "runAsGroup": _NON_ROOT}
        # The image knows no such user, and libraries look for a name and a home for their caches.
        container["env"] = [{"name": "HOME", "value": "/tmp"}, {"name": "USER", "value": CONTAINER}]
    return _pod({"securityContext": security}, container)


def _storage(trainer: Trainer, folder: str) -> Json:
    """Only the folder itself is mounted, so that no trainer can touch another's."""
    source = {"persistentVolumeClaim": trainer.output.to_json()} if trainer.output else {"emptyDir": {}}
    volumes: list[Json] = [{"name": OUTPUT_VOLUME} | source]
    mounts: list[Json] = [{"name": OUTPUT_VOLUME, "mountPath": f"{OUTPUT_ROOT}/{folder}"}]
    if trainer.output:
        mounts[0]["subPath"] = folder
    # A pod that names one claim in two volumes never starts.
    if trainer.data and trainer.data == trainer.output:
        mounts.append({"name": OUTPUT_VOLUME, "mountPath": "/data", "readOnly": True})
    elif trainer.data:
        volumes.append(
            {"name": "evosearch-data", "persistentVolumeClaim": trainer.data.to_json() | {"readOnly": True}}
        )
        mounts.append({"name": "evosearch-data", "mountPath": "/data", "readOnly": True})
    return _pod({"volumes": volumes}, {"volumeMounts": mounts})


def _ownership(owner: Owner, name: str, labels: dict[str, str]) -> Json:
    """One pod, once. Whether an attempt is made again is the operator's to decide."""
    labels = owner.labels() | labels
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": owner.child_metadata(name) | {"labels": labels},
        "spec": {
            "backoffLimit": 0,
            "template": {"metadata": {"labels": labels}, "spec": {"restartPolicy": "Never"}},
        },
    }


def _pull_secrets(settings: Settings) -> list[Json]:
    return [{"name": name} for name in settings.image_pull_secrets]


def _pod(pod: Json, container: Json) -> Json:
    return {"spec": {"template": {"spec": pod | {"containers": [{"name": CONTAINER} | container]}}}}


def _merged(*layers: Json) -> Json:
    """Later layers win. Containers merge by name; a variable, volume or mount replaces its namesake."""
    merged: Json = {}
    for layer in layers:
        for field, value in layer.items():
            merged[field] = _merged_field(field, merged.get(field), value)
    return merged


def _merged_field(field: str, under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return _merged(under, over)
    if (key := _MERGE_KEYS.get(field)) and isinstance(under, list) and isinstance(over, list):
        items = {item.get(key): item for item in under}
        for item in over:
            known = items.get(item.get(key), {}) if field == "containers" else {}
            items[item.get(key)] = _merged(known, item)
        return list(items.values())
    return under if over is None else over
