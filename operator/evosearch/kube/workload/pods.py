"""What a Job and its pod say about an attempt.

The Job's own verdict is never taken: a trainer that exits 0 when it is evicted leaves a Complete Job, and a
proxy that never exits keeps a finished trainer's Job active.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from evosearch.api.base import Json
from evosearch.api.reasons import Reason
from evosearch.api.trainer import CONTAINER
from evosearch.search.seen import Failure, Lost, bad_exit

# A pod this far past its grace period is on a node that will not answer.
_GIVEN_UP = timedelta(seconds=60)
_NEVER_SEEN_TO_END = ("ContainerStatusUnknown", "Unknown")


@dataclass(frozen=True)
class Running:
    since: datetime


@dataclass(frozen=True)
class Exited:
    since: datetime
    until: datetime
    container: str
    message: str
    failure: Failure | None


def state_of(job: Json, pod: Json | None, now: datetime) -> Running | Exited | Lost | None:
    """None while the trainer has yet to start."""
    if "deletionTimestamp" in job["metadata"]:
        return Lost("Its Job was deleted.")
    if not pod:
        return Lost("Its pod was deleted.") if has_ended(job) else None
    if disruption := condition(pod, "DisruptionTarget", "True"):
        return Lost(
            f"Its pod was disrupted: {disruption.get('reason')}. {disruption.get('message', '')}".strip()
        )
    if "deletionTimestamp" in pod["metadata"]:
        return Lost("Its pod was deleted.")
    status = pod["status"]
    if status.get("phase") == "Failed" and status.get("reason"):
        return Lost(
            f"The node refused or ended its pod: {status['reason']}. {status.get('message', '')}".strip()
        )
    trainer = _trainer_state(pod)
    if running := trainer.get("running"):
        return Running(_time(running, "startedAt", now))
    if terminated := trainer.get("terminated"):
        return _ended(CONTAINER, terminated, now)
    if status.get("phase") == "Failed":
        for container in status.get("initContainerStatuses", ()):
            if (terminated := container["state"].get("terminated")) and terminated["exitCode"]:
                return _ended(container["name"], terminated, now)
        return Lost("Its pod failed before the trainer started.")
    return None


def has_ended(job: Json) -> bool:
    status = job["status"]
    return bool(status.get("failed") or status.get("succeeded") or condition(job, "Failed", "True"))


def may_be_training(pod: Json, now: datetime) -> bool:
    """Whether the pod still takes up a slot, and may still write to its individual's folder."""
    if pod["status"].get("phase") in ("Succeeded", "Failed") or "terminated" in _trainer_state(pod):
        return False
    return now < _time(pod["metadata"], "deletionTimestamp", now) + _GIVEN_UP


def condition(body: Json, kind: str, status: str) -> Json | None:
    conditions = body["status"].get("conditions") or ()
    return next((found for found in conditions if (found["type"], found["status"]) == (kind, status)), None)


def _trainer_state(pod: Json) -> Json:
    containers = pod["status"].get("containerStatuses", ())
    return next((container["state"] for container in containers if container["name"] == CONTAINER), {})


def _ended(container: str, terminated: Json, now: datetime) -> Exited | Lost:
    reason, code, message = terminated.get("reason"), terminated["exitCode"], terminated.get("message", "")
    if reason in _NEVER_SEEN_TO_END:
        return Lost("Its node lost track of the trainer.")
    failure = bad_exit(code) if code else None
    if reason == "OOMKilled":  # with code 0 too, when a child process was the one killed
        failure = Failure(
            Reason.OUT_OF_MEMORY, f"The trainer ran out of memory, and exited with code {code}."
        )
    elif reason in ("StartError", "ContainerCannotRun"):
        failure = Failure(Reason.TRAINER_FAILED, f"The trainer could not be started: {message}")
    elif container != CONTAINER:
        failure = Failure(Reason.TRAINER_FAILED, f"The init container {container} exited with code {code}.")
    until = _time(terminated, "finishedAt", now)
    return Exited(_time(terminated, "startedAt", until), until, container, message, failure)


def _time(holder: Json, key: str, otherwise: datetime) -> datetime:
    # A container that never started has 1970 for its start.
    written = holder.get(key)
    return datetime.fromisoformat(written) if written and not written.startswith("1970") else otherwise
