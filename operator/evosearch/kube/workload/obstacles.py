"""Why Jobs that exist are not training."""

from datetime import datetime

from evosearch.api.base import Json
from evosearch.api.reasons import Reason
from evosearch.history.budget import Obstacle
from evosearch.kube.client import EVENTS
from evosearch.kube.context import Context
from evosearch.kube.workload import pods
from evosearch.kube.workload.launch import Launch

LOOK_AGAIN_SECONDS = 5
_ORDINARY_START_SECONDS = 20


class Obstacles:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._warning: tuple[str, datetime, str | None] = ("", datetime.min, None)

    async def of(self, waiting: list[Launch], now: datetime) -> Obstacle | None:
        """None if they are merely starting."""
        shown = [obstacle for launch in waiting if (obstacle := _shown_on(launch, now))]
        if shown:
            # Others are often unschedulable only because the blocked pod holds the GPUs.
            return next((found for found in shown if found.reason == Reason.CONTAINER_BLOCKED), shown[0])
        if not waiting:
            return None
        launch = waiting[0]
        age = _age(launch, now)
        lacks_a_pod = len(launch.pods) < launch.size
        slowest = launch.job if lacks_a_pod else min(launch.pods, key=lambda pod: bool(pods.started_at(pod)))
        # A quota or a missing account shows only as an event, and so does a volume that will not mount.
        if age > LOOK_AGAIN_SECONDS and (warning := await self._last_warning(slowest, now)):
            return Obstacle(Reason.POD_REFUSED if lacks_a_pod else Reason.CONTAINER_BLOCKED, warning)
        if age > _ORDINARY_START_SECONDS:
            init = None if lacks_a_pod else pods.running_init_container(slowest)
            cause = f"its init container {init} is still running" if init else "it may be pulling its image"
            return Obstacle(Reason.STARTING, f"Job {launch.name} is starting; {cause}.")
        return None

    async def _last_warning(self, body: Json, now: datetime) -> str | None:
        uid = body["metadata"]["uid"]
        known_uid, asked_at, warning = self._warning
        if uid != known_uid or (now - asked_at).total_seconds() >= LOOK_AGAIN_SECONDS:
            selector = f"involvedObject.uid={uid},type=Warning,reason!=FailedScheduling"
            pages = self._context.client.pages(EVENTS, self._context.owner.namespace, fieldSelector=selector)
            events = [event async for page in pages for event in page["items"]]
            last = max(events, key=lambda event: event.get("lastTimestamp") or "", default=None)
            warning = last.get("message") if last else None
            self._warning = (uid, now, warning)
        return warning


def _age(launch: Launch, now: datetime) -> float:
    return (now - datetime.fromisoformat(launch.job["metadata"]["creationTimestamp"])).total_seconds()


def _shown_on(launch: Launch, now: datetime) -> Obstacle | None:
    if launch.is_suspended or any(pod["spec"].get("schedulingGates") for pod in launch.pods):
        return Obstacle(Reason.QUEUED, f"Job {launch.name} is held until a queue admits it.")
    for pod in launch.pods:
        unscheduled = pods.condition(pod, "PodScheduled", "False")
        # A new Job often finds its predecessor still on the GPU for a moment, which is worth no warning.
        if unscheduled and _age(launch, now) > LOOK_AGAIN_SECONDS:
            message = f"No node takes Job {launch.name}: {unscheduled.get('message', '')}"
            return Obstacle(Reason.UNSCHEDULABLE, message)
        if complaint := pods.complaint(pod):
            return Obstacle(Reason.CONTAINER_BLOCKED, f"Job {launch.name}: {complaint}")
    return None
