"""Jobs that train nothing. They have to pass the same policies as the search's trainers."""

from dataclasses import dataclass

from evosearch.api.base import Json
from evosearch.api.trainer import Trainer
from evosearch.api.trainer_defaults import TrainerDefaults
from evosearch.kube.names import Owner
from evosearch.kube.settings import Settings
from evosearch.kube.workload import layers
from evosearch.kube.workload.layers import NO_GPUS, merged, ownership, pod_layer, storage

_INHERITED = (
    "automountServiceAccountToken",
    "imagePullSecrets",
    "nodeSelector",
    "priorityClassName",
    "securityContext",
    "serviceAccountName",
    "tolerations",
)
_RESOURCES = {"cpu": "100m", "memory": "128Mi"}
_LONGEST_SECONDS = 600


@dataclass(frozen=True)
class Chore:
    settings: Settings
    owner: Owner
    trainer: Trainer
    defaults: TrainerDefaults
    name: str
    image: str | None

    def job_on_the_folder(self, command: list[str]) -> Json:
        """Return a Job that runs a command on the search's folder."""
        without_data = self.trainer.model_copy(update={"data": None})
        return merged(self.job(command), storage(without_data, self.owner.prefix))

    def job(self, command: list[str]) -> Json:
        """Return a Job that runs a command without a GPU, as the user that the search's trainers are."""
        trainer, template = self.trainer, self.trainer.template_pod
        pod: Json = {"imagePullSecrets": self.settings.pull_secrets}
        if "serviceAccountName" not in template:
            pod["automountServiceAccountToken"] = False
        container = {
            "image": self.image,
            "env": [{"name": variable, "value": value} for variable, value in NO_GPUS.items()],
            "command": command,
            "resources": {"requests": _RESOURCES, "limits": _RESOURCES},
            "securityContext": trainer.template_container.get("securityContext", {}),
        }
        pod_metadata = ((trainer.job_template.get("spec") or {}).get("template") or {}).get("metadata") or {}
        return merged(
            layers.restricted(trainer, self.defaults),
            layers.installed(self.defaults),
            pod_layer(pod, container),
            {
                "metadata": trainer.job_template.get("metadata") or {},
                "spec": {"template": {"metadata": pod_metadata}},
            },
            pod_layer({field: template[field] for field in _INHERITED if field in template}, {}),
            ownership(self.owner, self.name, {}),
            {"spec": {"backoffLimit": 0, "activeDeadlineSeconds": _LONGEST_SECONDS}},
        )
