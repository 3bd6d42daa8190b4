"""Why Jobs that exist are not training."""

from datetime import datetime

from evosearch.api.base import Json
from evosearch.api.reasons import Reason
from evosearch.kube.client import EVENTS
from evosearch.kube.context import Context
from evosearch.kube.workload.pods import condition
from evosearch.search.obstacle import Obstacle

LOOK_AGAIN_SECONDS = 5
_ORDINARY_START_SECONDS = 20
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")


class Obstacles:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._warning: tuple[str, datetime, str | None] = ("", datetime.min, None)

    async def of(self, waiting: list[tuple[Json, Json | None]], now: datetime) -> Obstacle | None:
        """`waiting` pairs each Job with its pod. None if they are merely starting."""
        for job, pod in waiting:
            if obstacle := _shown_on(job, pod, now):
                return obstacle
        if not waiting:
            return None
        job, pod = waiting[0]
        age = _age(job, now)
        # A quota or a missing account shows only as an event, and so does a volume that will not mount.
        if age > LOOK_AGAIN_SECONDS and (warning := await self._last_warning(pod or job, now)):
            return Obstacle(Reason.CONTAINER_BLOCKED if pod else Reason.POD_REFUSED, warning)
        if age > _ORDINARY_START_SECONDS:
            return Obstacle(
                Reason.STARTING, f"Job {job['metadata']['name']} is starting; it may be pulling its image."
            )
        return None

    async def _last_warning(self, body: Json, now: datetime) -> str | None:
        uid = body["metadata"]["uid"]
        known_uid, asked_at, warning = self._warning
        if uid != known_uid or (now - asked_at).total_seconds() >= LOOK_AGAIN_SECONDS:
            selector = f"involvedObject.uid={uid},type=Warning,reason!=FailedScheduling"
            pages = self._context.client.pages(EVENTS, self._context.owner.namespace, fieldSelector=selector)
            events = [event async for page in pages for event in page["items"]]
            last = max(events, key=lambda event: event.get("lastTimestamp") or "", default=None)
            warning = last and last.get("message")
            self._warning = (uid, now, warning)
        return warning


def _age(job: Json, now: datetime) -> float:
    return (now - datetime.fromisoformat(job["metadata"]["creationTimestamp"])).total_seconds()


def _shown_on(job: Json, pod: Json | None, now: datetime) -> Obstacle | None:
    name = job["metadata"]["name"]
    if job["spec"].get("suspend") or (pod and pod["spec"].get("schedulingGates")):
        return Obstacle(Reason.QUEUED, f"Job {name} is held until a queue admits it.")
    if not pod:
        return None
    # A new Job often finds its predecessor still on the GPU for a moment, which is worth no warning.
    if _age(job, now) > LOOK_AGAIN_SECONDS and (unscheduled := condition(pod, "PodScheduled", "False")):
        return Obstacle(Reason.UNSCHEDULABLE, f"No node takes Job {name}: {unscheduled.get('message', '')}")
    for container in (
        *pod["status"].get("initContainerStatuses", ()),
        *pod["status"].get("containerStatuses", ()),
    ):
        wait = container["state"].get("waiting")
        if wait and wait.get("reason", _ORDINARY_WAITS[0]) not in _ORDINARY_WAITS:
            return Obstacle(
                Reason.CONTAINER_BLOCKED, f"Job {name}: {wait['reason']}: {wait.get('message', '')}"
            )
    return None
