"""Pods that hold a node's GPUs but do not begin to train, and the nodes that are avoided for that."""

from datetime import datetime, timedelta

from evosearch.api.base import back_off
from evosearch.api.reasons import Reason
from evosearch.history.budget import Obstacle
from evosearch.kube.workload import pods
from evosearch.kube.workload.launch import Launch

_WITH_A_COMPLAINT, _WITHOUT = timedelta(seconds=20), timedelta(seconds=60)
_FOR_ALL_PODS_TO_BE_PLACED = timedelta(seconds=60)
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=30), timedelta(minutes=5)
_UNTIL_ANOTHER_TRY = timedelta(minutes=10)

_FIRST_BAN, _LONGEST_BAN = timedelta(seconds=10), timedelta(minutes=10)
# Each is a term in every pod's affinity.
_MOST_AVOIDED = 50


class SlowStarts:
    """While pods are stuck, one at a time may wait. That one shows when the cause is gone."""

    def __init__(self) -> None:
        self._limited_since: datetime | None = None
        self._paused_until: datetime | None = None
        self._pauses = 0
        self._longest_start: timedelta | None = None
        self._last_start: tuple[datetime, str | None] | None = None
        """When the pod that started last was given which node."""

    def note_start(self, launch: Launch, since: datetime) -> None:
        if bound := pods.bound_at(launch.pods[0]):
            self._longest_start = max(self._longest_start or timedelta(), since - bound)
            self._last_start = bound, pods.node_of(launch.pods[0])
        self.forget()

    def forget(self) -> None:
        """Something has changed that may be the remedy."""
        self._limited_since, self._paused_until, self._pauses = None, None, 0

    def most_waiting(self, waiting: list[Launch], now: datetime) -> int | None:
        """How many Jobs may wait now, if that is limited."""
        if any(_is_placed_in_part(launch, now) for launch in waiting) and not self._is_paused(now):
            self._paused_until = now + back_off(_FIRST_PAUSE, _LONGEST_PAUSE, self._pauses)
            self._limited_since, self._pauses = now, self._pauses + 1
        elif self._limited_since is None:
            if sum(self._is_stuck(launch, now) for launch in waiting) > 1:
                self._limited_since = now
        elif self._longest_start is not None and now >= self._limited_since + _UNTIL_ANOTHER_TRY:
            # Pods have started before, so the one that waits may only be unlucky in its node.
            self._limited_since = None
        if self._is_paused(now):
            return 0
        return None if self._limited_since is None else 1

    def pause(self, now: datetime) -> Obstacle | None:
        if not self._is_paused(now):
            return None
        message = (
            "Not all of an individual's pods found a node, so they were withdrawn, and will be tried again."
        )
        return Obstacle(Reason.UNSCHEDULABLE, message)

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

    def _is_stuck(self, launch: Launch, now: datetime) -> bool:
        # A large image, or an init container that fetches data, is slow every time.
        patience = max(_WITHOUT, 2 * (self._longest_start or timedelta()))
        return any(
            now >= bound + (_WITH_A_COMPLAINT if pods.complaint(pod) else patience)
            for pod in launch.pods
            if (bound := pods.bound_at(pod))
        )


def _is_placed_in_part(launch: Launch, now: datetime) -> bool:
    bound = [time for pod in launch.pods if (time := pods.bound_at(pod))]
    return 0 < len(bound) < launch.size and now >= min(bound) + _FOR_ALL_PODS_TO_BE_PLACED


class AvoidedNodes:
    def __init__(self) -> None:
        self._bans: dict[str, tuple[int, datetime]] = {}
        """How many each node has had, and when the last one ends."""

    def note_fault(self, node: str, now: datetime) -> None:
        count, until = self._bans.get(node, (0, now))
        # Pods that were sent there together are one fault.
        if now >= until:
            self._bans[node] = count + 1, now + back_off(_FIRST_BAN, _LONGEST_BAN, count)

    def note_start(self, node: str | None) -> None:
        self._bans.pop(node or "", None)

    def at(self, now: datetime) -> tuple[str, ...]:
        return tuple(sorted(node for node, (_, until) in self._bans.items() if now < until))[:_MOST_AVOIDED]

    def wake_at(self, now: datetime) -> datetime | None:
        return min((until for _, until in self._bans.values() if now < until), default=None)
