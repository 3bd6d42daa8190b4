"""Finds the pod that made the others fail, by their last lines. A pod's times are only whole seconds."""

import asyncio
import dataclasses

from evosearch.api.individual import IndividualStatus
from evosearch.api.spec import SearchSpec
from evosearch.kube.context import Context
from evosearch.kube.workload.launch import Launch
from evosearch.kube.workload.logs import TrainerLog
from evosearch.kube.workload.pods import Exited, node_of
from evosearch.search.attempt_state import Ended, lost_a_peer


async def blaming_the_culprit(context: Context, spec: SearchSpec, launch: Launch, ended: Ended) -> Ended:
    """`ended` blames the first bad exit, and stands unless that pod only missed another."""
    if launch.size == 1 or not ended.failure or not lost_a_peer(ended.log_tail()):
        return ended
    suspects = launch.bad_exits(ended.until)[1:]
    logs = await asyncio.gather(*(_last_lines(context, spec, suspect) for suspect in suspects))
    for suspect, log in zip(suspects, logs, strict=True):
        if not lost_a_peer(log.tail()):
            node = node_of(launch.pod_named(suspect.pod))
            return dataclasses.replace(ended, failure=suspect.failure, log_tail=log.tail, node=node)
    return ended


async def _last_lines(context: Context, spec: SearchSpec, end: Exited) -> TrainerLog:
    log = TrainerLog(context, spec, end.pod, IndividualStatus())
    await log.fetch_tail(end)
    return log
