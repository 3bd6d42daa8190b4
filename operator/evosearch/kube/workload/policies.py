"""What a pod needs to be admitted on a shared cluster: its user, its queue and its priority."""

import re

from evosearch.api.base import Json
from evosearch.api.trainer import CONTAINER, Trainer
from evosearch.api.trainer_defaults import TrainerDefaults
from evosearch.kube.client import NAMESPACES, ApiError
from evosearch.kube.context import Context
from evosearch.kube.workload.layers import pod_layer

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_NON_ROOT = 65532
_USER_RANGE, _GROUP_RANGE = "openshift.io/sa.scc.uid-range", "openshift.io/sa.scc.supplemental-groups"


async def with_assigned_user(context: Context, defaults: TrainerDefaults) -> TrainerDefaults:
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
