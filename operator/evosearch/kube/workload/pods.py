"""What one pod says about its trainer."""

import dataclasses
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from evosearch.api.base import Json
from evosearch.api.reasons import Reason
from evosearch.api.trainer import CONTAINER
from evosearch.kube.workload.saved_models import NOT_KEPT
from evosearch.search.attempt_state import Failure, Lost, bad_exit

# A pod this far past its grace period is on a node that will not answer.
_GIVEN_UP = timedelta(seconds=60)
_DEADLINE = "DeadlineExceeded"
_NEVER_SEEN_TO_END = ("ContainerStatusUnknown", "Unknown")
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")
_SIGNALS_OF_A_SHUTDOWN = {137: "SIGKILL", 143: "SIGTERM"}
# What a runtime says when the image or the template is why a container cannot start, and not the node.
_OWN_START_ERROR = re.compile(
    r'exec: "|exec format error|executable file|argument list too long|chdir|unable to find (user|group)'
    r"|OOM-killed|error mounting"
)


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
    pod: str
    own_end: datetime
    """When this container ended. For an attempt of several nodes, `until` is when the last one did."""


def state_of(pod: Json, now: datetime) -> Running | Exited | Lost | None:
    """Return the state of the pod's trainer, or None while it has yet to start."""
    status, trainer = pod["status"], _trainer_state(pod)
    if disruption := condition(pod, "DisruptionTarget", "True"):
        why = f"Its pod was disrupted: {disruption.get('reason')}. {disruption.get('message', '')}"
        return lost(pod, why.strip(), now)
    if "deletionTimestamp" in pod["metadata"]:
        return lost(pod, "Its pod was deleted.", now)
    if is_past_its_deadline(pod):
        why = "Its pod reached its own deadline first, after a slow start or an edit of the time-out."
        return dataclasses.replace(lost(pod, why, now), is_excused=True)
    if status.get("phase") == "Failed" and status.get("reason") not in (None, "", _DEADLINE):
        cause = f"{status['reason']}. {status.get('message', '')}".strip()
        if started_at(pod):
            return lost(pod, f"The node ended its pod: {cause}", now)
        return _node_fault(pod, f"refused its pod: {cause}")
    if running := trainer.get("running"):
        return Running(_time(running, "startedAt") or now)
    if terminated := trainer.get("terminated"):
        return _ended(pod, CONTAINER, terminated, now)
    if status.get("phase") != "Failed":
        return None
    for container in status.get("initContainerStatuses", ()):
        terminated = container["state"].get("terminated")
        # The kubelet kills the sidecars of a pod that has failed, so their exits are never the cause.
        if terminated and terminated["exitCode"] and container["name"] not in _sidecars(pod):
            return _ended(pod, container["name"], terminated, now)
    return Lost("Its pod failed before the trainer started.")


def lost(pod: Json, why: str, now: datetime) -> Lost:
    """Describe a lost pod, with the time for which its trainer really ran."""
    return Lost(why, since=started_at(pod), until=finished_at(pod) or now)


def is_past_its_deadline(pod: Json) -> bool:
    """Whether the kubelet cut the trainer short. Another container may have kept a finished one's pod."""
    if pod["status"].get("reason") != _DEADLINE:
        return False
    start, end = _time(pod["status"], "startTime"), finished_at(pod)
    return not (start and end and (end - start).total_seconds() < pod["spec"].get("activeDeadlineSeconds", 0))


def started_at(pod: Json) -> datetime | None:
    state = _trainer_state(pod)
    return _time(state.get("running") or state.get("terminated") or {}, "startedAt")


def finished_at(pod: Json) -> datetime | None:
    return _time(_trainer_state(pod).get("terminated") or {}, "finishedAt")


def node_of(pod: Json) -> str | None:
    return pod["spec"].get("nodeName") or None


def bound_at(pod: Json) -> datetime | None:
    """When it was given a node, and with it the GPUs."""
    if not node_of(pod):
        return None
    scheduled = condition(pod, "PodScheduled", "True") or {}
    return _time(scheduled, "lastTransitionTime") or _time(pod["metadata"], "creationTimestamp")


def complaint(pod: Json) -> str | None:
    """Why the kubelet cannot start one of its containers, such as an image that it cannot pull."""
    status = pod["status"]
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        wait = container["state"].get("waiting") or {}
        if wait.get("reason") and wait["reason"] not in _ORDINARY_WAITS:
            return f"{wait['reason']}: {wait.get('message', '')}"
    return None


def running_init_container(pod: Json) -> str | None:
    return _running_init_container(pod).get("name")


def init_started_at(pod: Json) -> datetime | None:
    """When the init container that is running began."""
    return _time(_running_init_container(pod).get("state", {}).get("running", {}), "startedAt")


def may_be_training(pod: Json, now: datetime) -> bool:
    """Whether the pod still takes up a slot, and may still write to its individual's folder."""
    if pod["status"].get("phase") in ("Succeeded", "Failed") or "terminated" in _trainer_state(pod):
        return False
    return now < (_time(pod["metadata"], "deletionTimestamp") or now) + _GIVEN_UP


def condition(body: Json, kind: str, status: str) -> Json | None:
    conditions = body["status"].get("conditions") or ()
    return next((found for found in conditions if (found["type"], found["status"]) == (kind, status)), None)


def _trainer_state(pod: Json) -> Json:
    containers = pod["status"].get("containerStatuses", ())
    return next((container["state"] for container in containers if container["name"] == CONTAINER), {})


def _running_init_container(pod: Json) -> Json:
    containers = pod["status"].get("initContainerStatuses", ())
    return next((c for c in containers if "running" in c["state"] and c["name"] not in _sidecars(pod)), {})


def _sidecars(pod: Json) -> list[str]:
    containers = pod["spec"].get("initContainers", ())
    return [container["name"] for container in containers if container.get("restartPolicy") == "Always"]


def _node_fault(pod: Json, what: str) -> Lost:
    node = node_of(pod) or "unknown"
    return Lost(f"The node {node} {what}", faulty_node=node)


def _ended(pod: Json, container: str, terminated: Json, now: datetime) -> Exited | Lost:
    reason, code, message = terminated.get("reason"), terminated["exitCode"], terminated.get("message", "")
    if reason in _NEVER_SEEN_TO_END:
        return lost(pod, "Its node lost track of the trainer.", now)
    failure = bad_exit(code) if code else None
    if reason == "OOMKilled":  # with code 0 too, when a child process was the one killed
        failure = Failure(
            Reason.OUT_OF_MEMORY, f"The trainer ran out of memory, and exited with code {code}."
        )
    elif reason in ("StartError", "ContainerCannotRun"):
        if not _OWN_START_ERROR.search(message):
            return _node_fault(pod, f"could not start its pod: {message}")
        failure = Failure(Reason.TRAINER_FAILED, f"The trainer could not be started: {message}")
    elif code in _SIGNALS_OF_A_SHUTDOWN:
        return lost(pod, f"It was ended by {_SIGNALS_OF_A_SHUTDOWN[code]}, as when a node shuts down.", now)
    elif code and message.startswith(NOT_KEPT):
        failure = Failure(Reason.TRAINER_FAILED, message)
    elif container != CONTAINER:
        failure = Failure(Reason.TRAINER_FAILED, f"The init container {container} exited with code {code}.")
    until = _time(terminated, "finishedAt") or now
    since = _time(terminated, "startedAt") or until
    return Exited(since, until, container, message, failure, pod["metadata"]["name"], until)


def _time(holder: Json, key: str) -> datetime | None:
    # A container that never started has 1970 for its start.
    written = holder.get(key)
    return datetime.fromisoformat(written) if written and not written.startswith("1970") else None
