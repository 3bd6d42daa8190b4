"""The container that reads `trainer.metricsFile` beside the trainer."""

import dataclasses
import json

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import CONTAINER
from evosearch.contract.metrics_files.rows import Wanted
from evosearch.contract.references import escape
from evosearch.kube.settings import Settings

SIDECAR = "evosearch-metrics"
_NOTES_FOLDER = "/evosearch"
_NOTES = f"{_NOTES_FOLDER}/leftovers.json"


def check_sidecar(settings: Settings, spec: SearchSpec) -> None:
    if spec.trainer and spec.trainer.metrics_file and not settings.operator_image:
        raise SpecError(
            "spec.trainer.metricsFile: is read by a container of the operator's image, which this install"
            " does not name; start the operator with --operator-image"
        )


def with_sidecar(job: Json, settings: Settings, spec: SearchSpec, folder: str) -> Json:
    """`folder` is EVOSEARCH_OUTPUT. An init container of the sidecar's name in the template changes it."""
    if not (spec.trainer and spec.trainer.metrics_file):
        return job
    template = job["spec"]["template"]
    pod = template["spec"]
    given = pod.get("initContainers") or []
    changes: Json = next((container for container in given if container.get("name") == SIDECAR), {})
    others = [container for container in given if container is not changes]
    secrets = pod.get("imagePullSecrets") or []
    pod = pod | {
        # Last, so that what another init container puts in the folder is not taken for the trainer's.
        "initContainers": [*others, _container(pod, settings, spec, folder) | changes],
        "volumes": [*pod["volumes"], {"name": SIDECAR, "emptyDir": {}}],
        "imagePullSecrets": secrets + [secret for secret in settings.pull_secrets if secret not in secrets],
    }
    return job | {"spec": job["spec"] | {"template": template | {"spec": pod}}}


def _container(pod: Json, settings: Settings, spec: SearchSpec, folder: str) -> Json:
    trainer = next(container for container in pod["containers"] if container["name"] == CONTAINER)
    output = next(mount for mount in trainer["volumeMounts"] if mount["mountPath"] == folder)
    security = trainer.get("securityContext", {})
    if "runAsUser" not in pod["securityContext"] | security:
        # The trainer is whoever its image says, and only root is sure to be able to read its files.
        security = security | {"runAsUser": 0}
    wanted = escape(json.dumps(dataclasses.asdict(Wanted.of(spec))))
    return {
        "name": SIDECAR,
        "image": settings.operator_image,
        "restartPolicy": "Always",
        "command": ["python", "-m", "evosearch.contract.metrics_files.sidecar", folder, wanted, _NOTES],
        # The trainer starts only when this passes, and so cannot write before the leftovers are noted.
        "startupProbe": {
            "exec": {"command": ["test", "-e", _NOTES]},
            "periodSeconds": 1,
            "timeoutSeconds": 10,
            "failureThreshold": 300,
        },
        "resources": {
            "requests": {"cpu": "50m", "memory": "64Mi"},
            "limits": {"cpu": "1", "memory": "512Mi"},
        },
        "securityContext": security,
        "volumeMounts": [output | {"readOnly": True}, {"name": SIDECAR, "mountPath": _NOTES_FOLDER}],
    }
