"""`retention` on a cluster. The operator mounts no claim, so a short Job removes the folders."""

import logging

from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.history.roles import is_own
from evosearch.kube.client import JOBS
from evosearch.kube.context import Context, Refusals
from evosearch.kube.workload.children import Children
from evosearch.kube.workload.cleanup_job import cleanup_job
from evosearch.kube.workload.layers import OUTPUT_ROOT
from evosearch.kube.workload.pods import Exited, Running
from evosearch.search import Search
from evosearch.search.attempt_state import Waiting

_EVERY = 50


async def prune(
    context: Context,
    search: Search,
    children: Children,
    status: SearchStatus,
    is_over: bool,
    refusals: Refusals,
) -> int:
    """Start or collect a pruning Job. Returns the new `status.prunedAt`."""
    spec, history, owner, pruned_at = search.spec, search.history, context.owner, status.pruned_at
    for cleanup in (
        each for each in children.launches() if each.index is None and not each.resolves_packages
    ):
        state = cleanup.state(context.clock())
        if isinstance(state, Waiting | Running):
            return pruned_at
        if not isinstance(state, Exited) or state.failure:
            context.log(logging.WARNING, "Folders could not be removed.", job=cleanup.name)
        with refusals.noted_as(Reason.JOB_REFUSED):
            await children.delete(JOBS, cleanup.job)
        pruned_at = int(cleanup.name.rpartition("-")[2])
    is_wanted = spec.retention and spec.trainer and spec.trainer.output and context.settings.operator_image
    if spec.trainer and is_wanted and len(history.finished) - pruned_at >= (1 if is_over else _EVERY):
        kept = map(str, sorted(index for index in search.kept_indices() if is_own(history[index])))
        folder = f"{OUTPUT_ROOT}/{owner.prefix}"
        command = ["python", "-m", "evosearch.kube.remove_folders", folder, str(len(history)), *kept]
        name = f"{owner.prefix}-prune-{len(history.finished)}"
        job = cleanup_job(context.settings, owner, spec.trainer, status.trainer_defaults, name, command)
        with refusals.noted_as(Reason.JOB_REFUSED):
            await children.create_job(job)
    return pruned_at
