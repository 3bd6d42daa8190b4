"""Keeps a search's trainers off a faulty node, in a way that lets an autoscaler start another.

Karpenter passes over a pod whose node affinity has `matchFields` or the label `kubernetes.io/hostname`, so a
trainer cannot name the node itself. But Karpenter and the scheduler both honour the anti-affinity of pods
that are placed already. So a fence, which is a small idle pod, stands on the node and repels the trainers.
"""

import hashlib
from datetime import datetime

from evosearch.api.base import Json
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.api.trainer import Trainer
from evosearch.kube.client import JOBS
from evosearch.kube.context import Context, Refusals
from evosearch.kube.names import FENCE_LABEL, INDEX_LABEL
from evosearch.kube.workload.children import Children
from evosearch.kube.workload.chores import Chore
from evosearch.kube.workload.jobs import apart_from
from evosearch.kube.workload.launch import LOOK_AGAIN_SECONDS, Launch
from evosearch.kube.workload.layers import QUEUE_LABEL, merged, pod_layer
from evosearch.kube.workload.slow_starts import LONGEST_BAN


async def fence_off(
    context: Context, children: Children, nodes: tuple[str, ...], trainer: Trainer, status: SearchStatus
) -> tuple[str, ...]:
    """Keep a fence on exactly these nodes. Returns those on which none stands, as under a full quota."""
    owner, now = context.owner, context.clock()
    wanted = {
        owner.chore_name("fence", hashlib.sha256(node.encode()).hexdigest()[:8]): node for node in nodes
    }
    known = {launch.name: launch for launch in children.chores("fence")}
    with Refusals().noted_as(Reason.JOB_REFUSED):
        for name in known.keys() - wanted.keys():
            await children.delete(JOBS, known[name].job)
        for name in wanted.keys() - known.keys():
            await children.create_job(_fence_job(context, name, wanted[name], trainer, status))
    standing = {launch.name for launch in children.chores("fence") if _stands(launch, now)}
    return tuple(node for name, node in wanted.items() if name not in standing)


def _stands(fence: Launch, now: datetime) -> bool:
    """Its pod repels others even if it never starts, but not once it has ended."""
    if not fence.pods:
        return not (fence.is_suspended or fence.has_ended) and fence.age(now) <= LOOK_AGAIN_SECONDS
    return fence.pods[0]["status"].get("phase") not in ("Succeeded", "Failed")


def _fence_job(context: Context, name: str, node: str, trainer: Trainer, status: SearchStatus) -> Json:
    owner, settings = context.owner, context.settings
    image = settings.operator_image or status.trainer_image
    # It ends by itself if the operator does not come back.
    command = ["sleep", str(int(LONGEST_BAN.total_seconds()))]
    pod = {
        "nodeName": node,
        "terminationGracePeriodSeconds": 0,
        "affinity": apart_from(owner, INDEX_LABEL, {}),
    }
    job = merged(
        Chore(settings, owner, trainer, status.trainer_defaults, name, image).job(command),
        pod_layer(pod, {}),
        {"spec": {"template": {"metadata": {"labels": {FENCE_LABEL: "true"}}}}},
    )
    # It takes no GPU, and would come too late if it waited in a queue.
    job["metadata"]["labels"].pop(QUEUE_LABEL, None)
    job["spec"]["template"]["spec"].pop("nodeSelector", None)
    return job
