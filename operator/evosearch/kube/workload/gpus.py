"""The GPUs that a `jobTemplate` gives a pod, as limits or as claims of Dynamic Resource Allocation.

If the template asks for GPUs, those are all that the pod gets, and their number stands for `trainer.gpus`.
"""

import re
from collections.abc import Iterator

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.trainer import CONTAINER, Trainer
from evosearch.kube.client import RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS, ApiError, NotFound
from evosearch.kube.context import Context
from evosearch.kube.workload.layers import NO_GPUS

POD = "spec.trainer.jobTemplate.spec.template.spec"
CLAIMS = f"{POD}.resourceClaims"
# Whole devices, and not amounts such as nvidia.com/gpumem.
_RESOURCE = re.compile(r"[^/]+/gpu(\.shared)?|nvidia\.com/mig-.+|gpu\.intel\.com/(i915|xe)")
# A claim may also be for a network card, or for a channel between nodes.
_DEVICE_CLASS = re.compile(r"gpu|\bmig\b")


async def template_gpus(context: Context, trainer: Trainer) -> int:
    """Count the GPUs that the template gives each pod. Raises SpecError if the spec contradicts it."""
    resource = trainer.gpu_resource or context.settings.gpu_resource
    count, pod = limited_gpus(trainer.template_container, resource), trainer.template_pod
    for other in _mappings(pod, "containers") + _mappings(pod, "initContainers"):
        if other.get("name") != CONTAINER and limited_gpus(other, resource):
            raise SpecError(
                f"{POD}: the container {other.get('name')} asks for GPUs, which would not be counted;"
                f" only {CONTAINER} may"
            )
    used = {claim.get("name") for claim in _mappings(_resources(trainer.template_container), "claims")}
    for claim in _mappings(pod, "resourceClaims"):
        claimed = sum(_gpus_requested(await _requests_of(context, claim), trainer))
        if claimed and claim.get("name") not in used:
            raise SpecError(
                f"{CLAIMS}: {claim.get('name')} would hold GPUs that the trainer cannot use; list it under"
                f" resources.claims of the container {CONTAINER}"
            )
        count += claimed
    if count and "gpus" in trainer.model_fields_set and trainer.gpus != count:
        raise SpecError(
            f"spec.trainer.gpus: is {trainer.gpus}, but jobTemplate gives each pod {count}; leave it out"
        )
    return count


def limited_gpus(container: Json, resource: str) -> int:
    """Count the GPUs in a container's limits. `resource` is a GPU whatever it is called."""
    try:
        return sum(
            int(amount)
            for name, amount in _amounts(container).items()
            if name == resource or _RESOURCE.fullmatch(name)
        )
    except (TypeError, ValueError) as error:
        raise SpecError(f"{POD}: a number of GPUs is wrong: {error}") from None


def gpu_variables(trainer: Trainer) -> dict[str, str]:
    """Return the variables that make a trainer use the GPUs of its pod, and no others."""
    if trainer.gpus:
        return {"PET_NPROC_PER_NODE": str(trainer.gpus)} if trainer.gpus > 1 else {}
    # A plugin that hands out fractions of a GPU sets this variable itself.
    return {} if any("gpu" in name for name in _amounts(trainer.template_container)) else NO_GPUS


async def _requests_of(context: Context, claim: Json) -> list[Json]:
    template, shared = claim.get("resourceClaimTemplateName"), claim.get("resourceClaimName")
    kind, name = (RESOURCE_CLAIM_TEMPLATES, template) if template else (RESOURCE_CLAIMS, shared)
    if not (isinstance(name, str) and re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name)):
        raise SpecError(f"{CLAIMS}: each needs a valid resourceClaimTemplateName or resourceClaimName")
    try:
        spec = (await context.client.get(kind, context.owner.namespace, name))["spec"]
    except NotFound:
        raise SpecError(
            f"{CLAIMS}: this namespace has no {name} among its {kind.plural} of {kind.api_version}"
        ) from None
    except ApiError as error:
        if not error.is_a_refusal:
            raise
        raise SpecError(f"{CLAIMS}: its GPUs cannot be counted: {error}") from None
    return _mappings((spec["spec"] if template else spec).get("devices") or {}, "requests")


def _gpus_requested(requests: list[Json], trainer: Trainer) -> Iterator[int]:
    for request in requests:
        choices = request.get("firstAvailable") or [request["exactly"]]
        counts = {
            None if choice.get("allocationMode") == "All" else choice.get("count", 1)
            for choice in choices
            if _DEVICE_CLASS.search(choice["deviceClassName"])
        }
        if None not in counts and len(counts) <= 1:
            yield sum(filter(None, counts))
        elif "gpus" in trainer.model_fields_set and trainer.gpus:
            yield trainer.gpus
        else:
            raise SpecError(
                f"spec.trainer.gpus: must say how many GPUs a pod gets, since the request {request['name']}"
                " of its claim leaves that open"
            )


def _mappings(holder: Json, field: str) -> list[Json]:
    """Nothing has checked the template's types. The API server will, when it is sent a Job."""
    items = holder.get(field)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _resources(container: Json) -> Json:
    resources = container.get("resources")
    return resources if isinstance(resources, dict) else {}


def _amounts(container: Json) -> Json:
    parts = (_resources(container).get(part) for part in ("requests", "limits"))
    return {name: amount for part in parts if isinstance(part, dict) for name, amount in part.items()}
