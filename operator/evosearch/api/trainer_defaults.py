"""What the install and the namespace give every trainer."""

from typing import Annotated

from evosearch.api.base import LEFT_OUT_IF_EMPTY, Duration, Json, Record


class TrainerDefaults(Record):
    queue: str | None = None
    """The Kueue queue of its Jobs: the one in the search's label, or else the install's."""
    priority_class_name: str | None = None
    """The pods' priority class, unless `jobTemplate` names one."""
    runtime_class_name: str | None = None
    """The trainers' runtime class, unless `jobTemplate` names one."""
    tolerations: Annotated[tuple[Json, ...], LEFT_OUT_IF_EMPTY] = ()
    """Added to those of `jobTemplate`."""
    timeout: Duration | None = None
    """For a search without `trainer.timeout`."""
    output_claim: str | None = None
    """For a search without `trainer.output`. It keeps the claim that it began with."""
    user: int | None = None
    """The user that the namespace assigns, as on OpenShift."""
    group: int | None = None
    """The `fsGroup` that the namespace assigns."""
