"""`retention` on a cluster. The operator mounts no claim, so a short Job removes the folders."""

import logging

from evosearch.kube.client import JOBS
from evosearch.kube.context import Context
from evosearch.kube.names import INDEX_LABEL
from evosearch.kube.workload import jobs
from evosearch.kube.workload.children import Children
from evosearch.kube.workload.pods import has_ended
from evosearch.search import Search
from evosearch.search.retention import kept_indices

_EVERY = 50


async def prune(context: Context, search: Search, children: Children, pruned_at: int, is_over: bool) -> int:
    """Start or collect a pruning Job. Returns the new `status.prunedAt`."""
    spec, history, owner = search.spec, search.history, context.owner
    for job in children.jobs:
        if INDEX_LABEL not in job["metadata"]["labels"]:
            if not has_ended(job):
                return pruned_at
            if not job["status"].get("succeeded"):
                context.log(logging.WARNING, "Folders could not be removed.", job=job["metadata"]["name"])
            await children.delete(JOBS, job)
            pruned_at = int(job["metadata"]["name"].rpartition("-")[2])
    is_wanted = spec.retention and spec.trainer and spec.trainer.output and context.settings.operator_image
    if spec.trainer and is_wanted and len(history.finished) - pruned_at >= (1 if is_over else _EVERY):
        kept = map(str, sorted(index for index in kept_indices(spec, history) if index >= 0))
        folder = f"{jobs.OUTPUT_ROOT}/{owner.prefix}"
        command = ["python", "-m", "evosearch.kube.remove_folders", folder, str(len(history)), *kept]
        name = f"{owner.prefix}-prune-{len(history.finished)}"
        await children.create_job(jobs.chore_job(context.settings, owner, spec.trainer, name, command))
    return pruned_at
