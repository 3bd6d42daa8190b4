"""Decides which spec a search follows: the one that is written or, if that is refused, the last good one."""

import asyncio
import re

from evosearch.api.accepted import fallbacks, last_accepted, packed
from evosearch.api.base import Json
from evosearch.api.errors import SpecError, read_spec
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.api.trainer import Trainer
from evosearch.api.trainer_defaults import TrainerDefaults
from evosearch.kube.client import NAMESPACES, ApiError
from evosearch.kube.context import Context
from evosearch.kube.workload import gpus
from evosearch.kube.workload.children import JOB_CONTROLLER, managed_elsewhere
from evosearch.kube.workload.layers import QUEUE_LABEL
from evosearch.kube.workload.sidecar import check_sidecar
from evosearch.search import checked_spec

_LONGEST_REFUSAL = 1000
_USER_RANGE, _GROUP_RANGE = "openshift.io/sa.scc.uid-range", "openshift.io/sa.scc.supplemental-groups"


async def admitted(context: Context, body: Json, status: SearchStatus) -> tuple[SearchSpec, SearchStatus]:
    """Return the spec in force, and the status that records it. Raises SpecError if no spec can hold."""
    refusal, accepted = None, last_accepted(status)
    for written in [body["spec"], *fallbacks(body["spec"], status)]:
        try:
            recorded = await _with_the_installs_defaults(context, body | {"spec": written}, status)
            recorded = recorded.but(template_gpus=await _template_gpus(context, written, accepted, status))
            spec = await _checked(context, written, recorded)
        except SpecError as error:
            refusal = refusal or error
            continue
        if accepted and written.get("retention") != accepted.get("retention"):
            recorded = recorded.but(pruned_at=0)
        why = refusal and "; ".join(refusal.problems)[:_LONGEST_REFUSAL]
        return spec, recorded.but(accepted_spec=packed(written), refused_edit=why)
    assert refusal
    raise refusal


async def _template_gpus(context: Context, written: Json, accepted: Json, status: SearchStatus) -> int:
    """The number is fixed once a trainer has run, since the hours so far were counted with it."""
    trainer = read_spec(written, status.but(template_gpus=None)).trainer
    assert trainer
    if status.template_gpus is None and status.seed is not None:
        return await _template_gpus_of_an_old_search(context, trainer)
    if status.template_gpus is not None and _template_of(written) == _template_of(accepted):
        return status.template_gpus
    count = await gpus.template_gpus(context, trainer)
    so_far = status.template_gpus or trainer.gpus
    if (status.gpu_hours or status.counts.running) and (count or trainer.gpus) != so_far:
        raise SpecError(
            f"spec.trainer.jobTemplate: would give each pod {count or trainer.gpus} GPUs in place of"
            f" {so_far}; start a new search with warmStart"
        )
    return count


def _template_of(spec: Json) -> object:
    return spec.get("trainer", {}).get("jobTemplate")


async def _template_gpus_of_an_old_search(context: Context, trainer: Trainer) -> int:
    """Under 0.2.0, `trainer.gpus` overruled the template's limits unless it was 0. Nothing was refused."""
    if trainer.gpus and not trainer.template_pod.get("resourceClaims"):
        return 0
    unwritten = Trainer.model_construct(job_template=trainer.job_template, gpu_resource=trainer.gpu_resource)
    try:
        return await gpus.template_gpus(context, unwritten)
    except SpecError:
        return 0


async def _with_the_installs_defaults(context: Context, body: Json, status: SearchStatus) -> SearchStatus:
    """A search that has begun keeps its folders where they are, and its scores comparable."""
    defaults = await _with_assigned_user(context, context.settings.trainer_defaults)
    defaults = defaults.but(queue=body["metadata"].get("labels", {}).get(QUEUE_LABEL) or defaults.queue)
    counts = status.counts
    has_trained = counts.running or counts.succeeded or counts.stopped
    image = body["spec"]["trainer"].get("image") or (status.trainer_image if has_trained else None)
    if has_trained:
        defaults = defaults.but(output_claim=status.trainer_defaults.output_claim)
    status = status.but(image_pull_secrets=context.settings.image_pull_secrets)
    return status.but(trainer_defaults=defaults, trainer_image=image or context.settings.trainer_image)


async def _with_assigned_user(context: Context, defaults: TrainerDefaults) -> TrainerDefaults:
    """OpenShift admits only the ids in the namespace's ranges, which read `1000680000/10000`."""
    annotations = {}
    try:
        namespace = await context.client.get(NAMESPACES, "", context.owner.namespace)
        annotations = namespace["metadata"].get("annotations", {})
    except ApiError as error:
        if not error.is_a_refusal:
            raise
    user, group = (re.match(r"\d+", annotations.get(name, "")) for name in (_USER_RANGE, _GROUP_RANGE))
    return defaults.but(user=int(user[0]), group=int((group or user)[0])) if user else defaults


async def _checked(context: Context, written: Json, status: SearchStatus) -> SearchSpec:
    spec = await asyncio.to_thread(checked_spec, written, status)
    if not status.trainer_image:
        raise SpecError("spec.trainer.image: is required, since this install names no bundled trainer image")
    if spec.algorithm.inherits and spec.trainer and not spec.trainer.output:
        raise SpecError(
            f"spec.trainer.output: is required, since under {spec.algorithm.name} an individual starts from"
            " its parent's folder. Apply the search anew with a claim that all its pods can mount"
        )
    if spec.trainer:
        _check_template(context, spec.trainer)
    check_sidecar(context.settings, spec)
    return spec


def _check_template(context: Context, trainer: Trainer) -> None:
    manager = (trainer.job_template.get("spec") or {}).get("managedBy") or JOB_CONTROLLER
    if manager != JOB_CONTROLLER:
        raise SpecError(f"spec.trainer.jobTemplate.spec.managedBy: {managed_elsewhere(manager)}")
    # The second is the field's old name, which the API server still honours.
    for field in ("serviceAccountName", "serviceAccount"):
        if f"{context.owner.namespace}/{trainer.template_pod.get(field)}" == context.settings.service_account:
            raise SpecError(
                f"{gpus.POD}.{field}: is the operator's own account, whose rights no trainer may have"
            )
