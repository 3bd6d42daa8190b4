"""What a Job and its pods say together about an attempt, and why Jobs that exist are not training."""

import dataclasses
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from evosearch.api.base import Json
from evosearch.api.reasons import Reason
from evosearch.history.budget import Obstacle
from evosearch.kube.client import EVENTS, version_of
from evosearch.kube.context import Context
from evosearch.kube.names import ATTEMPT_LABEL, INDEX_LABEL
from evosearch.kube.workload import pods
from evosearch.kube.workload.nodes import RANK_LABEL
from evosearch.kube.workload.pods import Exited, Running, condition
from evosearch.search.attempt_state import AFTER_A_BAD_EXIT, AFTER_THE_FIRST_NODE, Lost, Waiting, of_node

_SHORTEST_RENDEZVOUS = timedelta(minutes=2)
# The Job controller takes this finalizer off a pod before it deletes it for a suspension.
_TRACKING = "batch.kubernetes.io/job-tracking"

LOOK_AGAIN_SECONDS = 5
_ORDINARY_START_SECONDS = 20


@dataclass(frozen=True)
class Launch:
    job: Json
    all_pods: list[Json]

    @property
    def name(self) -> str:
        return str(self.job["metadata"]["name"])

    @cached_property
    def index(self) -> int | None:
        return index_of(self.job)

    @cached_property
    def attempt(self) -> int:
        return int(self.job["metadata"]["labels"][ATTEMPT_LABEL])

    @cached_property
    def size(self) -> int:
        return int(self.job["spec"].get("completions") or 1)

    @property
    def is_suspended(self) -> bool:
        return bool(self.job["spec"].get("suspend"))

    @cached_property
    def pods(self) -> list[Json]:
        """The Job's pods in order of rank, without those that a suspension of the Job took away."""
        current = [
            pod for pod in self.all_pods if "deletionTimestamp" not in pod["metadata"] or self._was_lost(pod)
        ]
        return sorted(current, key=_rank)

    @property
    def has_ended(self) -> bool:
        status = self.job["status"]
        has_failed = status.get("failed") or condition(self.job, "Failed", "True")
        return bool(has_failed or status.get("succeeded", 0) >= self.size)

    @property
    def was_suspended(self) -> bool:
        return self.is_suspended or any(
            condition(self.job, "Suspended", is_so) for is_so in ("True", "False")
        )

    def age(self, now: datetime) -> float:
        return (now - datetime.fromisoformat(self.job["metadata"]["creationTimestamp"])).total_seconds()

    @property
    def started_at(self) -> datetime | None:
        """When the last of its trainers began, if all have."""
        starts = [start for pod in self.pods if (start := pods.started_at(pod))]
        return max(starts) if len(starts) >= self.size else None

    def is_about_to_start(self, now: datetime) -> bool:
        """Whether all its pods have just been given a node, and nothing is in their way."""
        sound = [pod for pod in self.pods if pods.may_be_training(pod, now) and not pods.complaint(pod)]
        placed = [bound for pod in sound if (bound := pods.bound_at(pod))]
        return len(placed) >= self.size and (now - max(placed)).total_seconds() < _ORDINARY_START_SECONDS

    def state(self, now: datetime) -> Waiting | Running | Exited | Lost:
        if "deletionTimestamp" in self.job["metadata"]:
            return self.lost("Its Job was deleted.", now)
        states = [pods.state_of(pod, now) for pod in self.pods]
        exits = [state for state in states if isinstance(state, Exited)]
        if self.is_suspended and len(exits) < self.size:
            ends = [pods.finished_at(pod) or now for pod in self.all_pods] or [
                self._changed_at("Suspended", now)
            ]
            return Waiting(f"Job {self.name} is suspended, and goes on when it is resumed.", max(ends))
        losses = [state for state in states if isinstance(state, Lost)]
        if losses and (result := _result_before(losses, states[0])):
            return dataclasses.replace(result, since=self.started_at or result.since)
        if losses:
            return next((loss for loss in losses if loss.faulty_node), losses[0])
        if len(states) < self.size and (exits or self.has_ended):
            return self.lost("Its pod was deleted.", now)
        if None in states and any(_gave_up_waiting(end) for end in exits):
            return self.lost(f"Its pods gave up waiting for node {states.index(None)} to start.", now)
        if ending := self._ending(exits, states[0] if states else None, now):
            return ending
        begun = [state.since for state in states if isinstance(state, Running | Exited)]
        return Running(max(begun)) if len(begun) >= self.size else Waiting(f"Job {self.name} was suspended.")

    def bad_exits(self, now: datetime) -> list[Exited]:
        """The earliest first. Times are in seconds, so a tie goes to the likelier cause."""
        failed = []
        for pod in self.pods:
            end = pods.state_of(pod, now)
            if isinstance(end, Exited) and end.failure:
                failed.append(dataclasses.replace(end, failure=of_node(end.failure, _rank(pod), self.size)))
        return sorted(failed, key=lambda end: (end.until, not _is_out_of_memory(end)))

    def pod_named(self, name: str) -> Json:
        return next(pod for pod in self.pods if pod["metadata"]["name"] == name)

    def lost(self, why: str, now: datetime) -> Lost:
        if self.all_pods:
            return pods.lost(self.all_pods[0], why, now)
        return Lost(why, until=self._changed_at("Failed", now))

    def decides_at(self, now: datetime) -> datetime | None:
        """When its state changes by the clock alone: some of its pods have ended, and others have not."""
        if self.size == 1:
            return None
        states = [pods.state_of(pod, now) for pod in self.pods]
        exits = [state for state in states if isinstance(state, Exited)]
        return _patience_ends(exits, states[0] if states else None)

    def _ending(self, exits: list[Exited], first: object, now: datetime) -> Exited | None:
        patience_ends = _patience_ends(exits, first)
        if len(exits) < self.size and not (patience_ends and now >= patience_ends):
            return None
        since, until = max(end.since for end in exits), max(end.until for end in exits)
        if not (failed := self.bad_exits(now)):
            return dataclasses.replace(exits[0], since=since, until=until)
        return dataclasses.replace(failed[0], since=min(since, failed[0].until), until=until)

    def _was_lost(self, deleted: Json) -> bool:
        """Whether a pod that is being deleted belongs to the Job's current run.

        Its deletionTimestamp cannot tell, since the kubelet's last delete moves that to the present.
        """
        if not self.was_suspended:
            return True
        if any(_replaces(other, deleted) for other in self.all_pods):
            return False
        return self.has_ended or _TRACKING in deleted["metadata"].get("finalizers", ())

    def _changed_at(self, kind: str, otherwise: datetime) -> datetime:
        written = (condition(self.job, kind, "True") or {}).get("lastTransitionTime")
        return datetime.fromisoformat(written) if written else otherwise


def index_of(body: Json) -> int | None:
    """Return the index of the individual that a Job or pod trains, or None if it trains none."""
    label = body["metadata"]["labels"].get(INDEX_LABEL)
    return None if label is None else int(label)


def _rank(pod: Json) -> int:
    return int(pod["metadata"].get("labels", {}).get(RANK_LABEL, 0))


def _replaces(pod: Json, earlier: Json) -> bool:
    is_newer = pod["metadata"]["creationTimestamp"] > earlier["metadata"]["creationTimestamp"]
    return is_newer and _rank(pod) == _rank(earlier)


def _patience_ends(exits: list[Exited], first: object) -> datetime | None:
    times = [end.until + AFTER_A_BAD_EXIT for end in exits if end.failure]
    if isinstance(first, Exited):
        times.append(first.until + AFTER_THE_FIRST_NODE)
    return min(times, default=None)


def _result_before(losses: list[Lost], first: object) -> Exited | None:
    """Return the first node's result, if the others were lost only when nobody would have waited for them."""
    if not isinstance(first, Exited) or first.failure:
        return None
    is_late = all(
        loss.since and loss.until and loss.until >= first.until + AFTER_THE_FIRST_NODE for loss in losses
    )
    return (
        dataclasses.replace(first, until=max(loss.until or first.until for loss in losses))
        if is_late
        else None
    )


def _gave_up_waiting(end: Exited) -> bool:
    """Whether a node timed out waiting for a peer to start. That takes minutes, and a mistake does not."""
    return end.failure is not None and end.until - end.since >= _SHORTEST_RENDEZVOUS


def _is_out_of_memory(end: Exited) -> bool:
    return end.failure is not None and end.failure.reason == Reason.OUT_OF_MEMORY


class Obstacles:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._warning: tuple[str, datetime, str | None] = ("", datetime.min, None)

    async def of(self, waiting: list[Launch], now: datetime) -> Obstacle | None:
        """Return why the waiting Jobs do not train, or None if they are merely starting."""
        shown = [obstacle for launch in waiting if (obstacle := _shown_on(launch, now))]
        if shown:
            # Others are often unschedulable only because the blocked pod holds the GPUs.
            return next((found for found in shown if found.reason == Reason.CONTAINER_BLOCKED), shown[0])
        if not waiting:
            return None
        launch = waiting[0]
        age = launch.age(now)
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
            event = await last_event(self._context, uid)
            warning = event.get("message") if event.get("type") == "Warning" else None
            self._warning = (uid, now, warning)
        return warning


async def last_event(context: Context, uid: str) -> Json:
    """Return an object's latest event, or an empty mapping. The scheduler's complaints are on the pod too."""
    selector = f"involvedObject.uid={uid},reason!=FailedScheduling"
    pages = context.client.pages(EVENTS, context.owner.namespace, fieldSelector=selector)
    return max([event async for page in pages for event in page["items"]], key=version_of, default={})


def _shown_on(launch: Launch, now: datetime) -> Obstacle | None:
    if launch.is_suspended or any(pod["spec"].get("schedulingGates") for pod in launch.pods):
        return Obstacle(Reason.QUEUED, f"Job {launch.name} is held until a queue admits it.")
    for pod in launch.pods:
        unscheduled = pods.condition(pod, "PodScheduled", "False")
        # A new Job often finds its predecessor still on the GPU for a moment, which is worth no warning.
        if unscheduled and launch.age(now) > LOOK_AGAIN_SECONDS:
            message = f"No node takes Job {launch.name}: {unscheduled.get('message', '')}"
            return Obstacle(Reason.UNSCHEDULABLE, message)
        if complaint := pods.complaint(pod):
            return Obstacle(Reason.CONTAINER_BLOCKED, f"Job {launch.name}: {complaint}")
    return None
