"""Pods that hold a node's GPUs but do not begin to train, and the nodes that are avoided for that.

A Job is withdrawn only if it holds GPUs in vain, or will never get a pod. One that waits in a queue or for a
node would lose its place, and one that pulls its image would have to begin again.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from evosearch.api.base import Json, back_off
from evosearch.api.reasons import Reason
from evosearch.history.budget import Obstacle
from evosearch.kube.context import Context
from evosearch.kube.workload import pods
from evosearch.kube.workload.launch import Launch, last_event

_WITH_A_COMPLAINT, _WITHOUT = timedelta(seconds=20), timedelta(seconds=60)
# The second is as long as the cluster autoscaler waits for a node.
_FOR_ALL_PODS_TO_BE_PLACED, _FOR_A_NEW_NODE = timedelta(seconds=60), timedelta(minutes=15)
# What the cluster autoscaler and Karpenter tell a pod for which they start a node.
_A_NODE_IS_COMING = ("TriggeredScaleUp", "Nominated")
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=30), timedelta(hours=1)
_UNTIL_ANOTHER_TRY = timedelta(minutes=10)
_PODS_ASKED_ABOUT_IN_A_PASS = 8

_FIRST_BAN, LONGEST_BAN = timedelta(seconds=10), timedelta(minutes=10)
_MOST_AVOIDED = 50


class SlowStarts:
    """While pods are stuck, one at a time may wait. That one shows when the cause is gone."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.longest_start = timedelta()
        self._limited_since: datetime | None = None
        self._paused_until: datetime | None = None
        self._pauses, self._why_paused = 0, ""
        self._last_start: tuple[datetime, str | None] | None = None
        """When the pod that started last was given which node."""
        self._events: dict[str, tuple[datetime, Json]] = {}
        """By a slow pod's or Job's UID, when to ask about it again, and its last event."""

    def note_start(self, launch: Launch, since: datetime) -> None:
        if bound := pods.bound_at(launch.pods[0]):
            self._last_start = bound, pods.node_of(launch.pods[0])
        self.note_time_to_start(launch, since)
        self.forget()

    def note_time_to_start(self, launch: Launch, until: datetime) -> None:
        self.longest_start = max(self.longest_start, until - (_first_bound(launch) or until))

    def forget(self) -> None:
        """Something has changed that may be the remedy."""
        self._limited_since, self._paused_until, self._pauses = None, None, 0

    async def to_withdraw(self, waiting: list[Launch], now: datetime) -> set[int | None]:
        """Return the indices of the Jobs that wait in vain."""
        placed = [launch for launch in waiting if not launch.is_suspended and _first_bound(launch)]
        podless = dict(_jobs_without_a_pod(waiting, now))
        await self._ask_about(dict(_silent_pods(placed, now)) | podless, now)
        forgotten = [launch for launch in waiting if self._is_forgotten(launch.job, podless)]
        in_part = [launch for launch in placed if self._is_placed_in_part(launch, now)]
        stuck = [launch for launch in placed if any(self._is_stuck(pod, now) for pod in launch.pods)]
        if in_part and not self._is_paused(now):
            self._paused_until = now + back_off(_FIRST_PAUSE, _LONGEST_PAUSE, self._pauses)
            self._limited_since, self._pauses = now, self._pauses + 1
            refusals = (pods.condition(pod, "PodScheduled", "False") for pod in in_part[0].pods)
            self._why_paused = next(filter(None, refusals), {}).get("message", "")
        elif len(stuck) > 1:
            self._limited_since = self._limited_since or now
        elif self._last_start and self._limited_since and now >= self._limited_since + _UNTIL_ANOTHER_TRY:
            # Pods have started before, so the one that waits may only be unlucky in its node.
            self._limited_since = now if self._pauses else None
        stuck.sort(key=lambda launch: launch.index or 0)
        return {launch.index for launch in forgotten + in_part + stuck[1:]}

    def most_waiting(self, now: datetime) -> int | None:
        """No Job is made while this many wait, if that is limited."""
        if self._is_paused(now):
            return 0
        return None if self._limited_since is None else 1

    def pause(self, now: datetime) -> Obstacle | None:
        if not self._is_paused(now):
            return None
        message = (
            "Not all of an individual's pods found a node, so they were withdrawn to free their GPUs, and"
            f" will be tried again at {self._paused_until:%H:%M:%S} UTC. {self._why_paused}"
        )
        return Obstacle(Reason.UNSCHEDULABLE, message.strip())

    def blamed_node(self, launch: Launch, now: datetime) -> tuple[str, str] | None:
        """A node and its complaint about a pod, if a later pod has started on another node."""
        for pod in launch.pods:
            node, bound, complaint = pods.node_of(pod), pods.bound_at(pod), pods.complaint(pod)
            if not (node and bound and complaint and self._last_start):
                continue
            other_bound, other_node = self._last_start
            if other_bound > bound and other_node != node and now >= bound + _WITHOUT:
                return node, complaint
        return None

    def _is_paused(self, now: datetime) -> bool:
        return self._paused_until is not None and now < self._paused_until

    async def _ask_about(self, slow: dict[str, datetime], now: datetime) -> None:
        """Only its events tell a pod that pulls from one that cannot mount, or that a node is on its way."""
        self._events = {uid: known for uid, known in self._events.items() if uid in slow}
        due = [uid for uid in slow if uid not in self._events or now >= self._events[uid][0]]
        for uid in due[:_PODS_ASKED_ABOUT_IN_A_PASS]:
            self._events[uid] = now + (now - slow[uid]), await last_event(self._context, uid)

    def _event_of(self, body: Json) -> Json | None:
        """None if nobody has asked yet."""
        known = self._events.get(body["metadata"]["uid"])
        return known[1] if known else None

    def _is_forgotten(self, job: Json, podless: dict[str, datetime]) -> bool:
        """The Job controller expects pods by their Job's name. If a Job is deleted while its pod is being
        made, the next of that name waits for ever. A quota, in contrast, leaves a warning.
        """
        event = self._event_of(job)
        return job["metadata"]["uid"] in podless and event is not None and event.get("type") != "Warning"

    def _is_stuck(self, pod: Json, now: datetime) -> bool:
        if not (bound := pods.bound_at(pod)) or pods.started_at(pod):
            return False
        if pods.complaint(pod):
            return now >= bound + _WITH_A_COMPLAINT
        if pods.running_init_container(pod):
            # One that fetches data is slow every time.
            return now >= (pods.init_started_at(pod) or bound) + max(_WITHOUT, 2 * self.longest_start)
        return (self._event_of(pod) or {}).get("type") == "Warning"

    def _is_placed_in_part(self, launch: Launch, now: datetime) -> bool:
        unplaced = [pod for pod in launch.pods if not pods.node_of(pod)]
        held_for = now - (_first_bound(launch) or now)
        if len(launch.pods) - len(unplaced) >= launch.size or held_for < _FOR_ALL_PODS_TO_BE_PLACED:
            return False
        return held_for >= _FOR_A_NEW_NODE or not (unplaced and all(map(self._may_get_a_node, unplaced)))

    def _may_get_a_node(self, pod: Json) -> bool:
        event = self._event_of(pod)
        is_preempting = bool(pod["status"].get("nominatedNodeName"))
        return is_preempting or event is None or event.get("reason") in _A_NODE_IS_COMING


def _first_bound(launch: Launch) -> datetime | None:
    return min(filter(None, map(pods.bound_at, launch.pods)), default=None)


def _jobs_without_a_pod(waiting: list[Launch], now: datetime) -> Iterator[tuple[str, datetime]]:
    """Yield each Job that its controller took up a while ago and gave no pod, and when that was."""
    for launch in waiting:
        status = launch.job.get("status", {})
        if "startTime" in status and not (launch.is_suspended or launch.all_pods or status.get("active")):
            since = datetime.fromisoformat(status["startTime"])
            if now >= since + _WITHOUT:
                yield launch.job["metadata"]["uid"], since


def _silent_pods(placed: list[Launch], now: datetime) -> Iterator[tuple[str, datetime]]:
    """Yield each pod whose status does not say why it is slow, and since when its Job has held GPUs."""
    for launch in placed:
        if (since := _first_bound(launch)) and now >= since + _WITHOUT:
            for pod in launch.pods:
                if not (pods.started_at(pod) or pods.complaint(pod) or pods.running_init_container(pod)):
                    yield pod["metadata"]["uid"], since


class AvoidedNodes:
    def __init__(self) -> None:
        self._bans: dict[str, tuple[int, datetime]] = {}
        """How many each node has had, and when the last one ends."""

    def note_fault(self, node: str, now: datetime) -> None:
        count, until = self._bans.get(node, (0, now))
        # Pods that were sent there together are one fault.
        if now >= until:
            self._bans[node] = count + 1, now + back_off(_FIRST_BAN, LONGEST_BAN, count)

    def note_start(self, node: str | None) -> None:
        self._bans.pop(node or "", None)

    def at(self, now: datetime) -> tuple[str, ...]:
        return tuple(sorted(node for node, (_, until) in self._bans.items() if now < until))[:_MOST_AVOIDED]

    def wake_at(self, now: datetime) -> datetime | None:
        return min((until for _, until in self._bans.values() if now < until), default=None)
