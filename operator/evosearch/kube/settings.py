"""How the operator was installed."""

from dataclasses import dataclass

from pydantic import ValidationError

from evosearch.api.base import Json
from evosearch.api.trainer_defaults import TrainerDefaults
from evosearch.errors import UserError


@dataclass(frozen=True)
class Settings:
    namespaces: tuple[str, ...] = ()
    """Where to serve searches. Empty means everywhere."""
    trainer_image: str | None = None
    """The bundled trainers' image, for a search that names none."""
    operator_image: str | None = None
    """The operator's own image, for the pods and containers that help a trainer."""
    image_pull_secrets: tuple[str, ...] = ()
    """Secrets in the search's namespace, for pods that run either of those images."""
    service_account: str | None = None
    """The operator's own account as NAMESPACE/NAME, which no trainer may use."""
    gpu_resource: str = "nvidia.com/gpu"
    trainer_defaults: TrainerDefaults = TrainerDefaults()
    metrics_port: int = 8080
    """Serves /metrics, /healthz and /readyz."""
    lease_namespace: str | None = None
    """If absent, the first of `namespaces`, or else `default`."""
    lease_name: str = "evosearch"
    log_level: str = "INFO"

    @property
    def pull_secrets(self) -> list[Json]:
        return [{"name": name} for name in self.image_pull_secrets]


def trainer_defaults_in(text: str) -> TrainerDefaults:
    try:
        return TrainerDefaults.model_validate_json(text, extra="forbid")
    except ValidationError as error:
        mistake = error.errors()[0]
        where = "".join(f" {step}:" for step in mistake["loc"])
        raise UserError(f"--trainer-defaults:{where} {mistake['msg']}") from None
