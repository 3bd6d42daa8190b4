"""The GPUs that a search's pods hold, against those that train."""

from datetime import datetime

from evosearch.api.base import Json
from evosearch.kube.workload import pods
from evosearch.kube.workload.launch import index_of
from evosearch.search import Search


class GpuUse:
    def __init__(self, idle_hours: float) -> None:
        self.held = self.training = 0
        self.idle_hours = idle_hours
        self._looked_at: datetime | None = None

    def update(self, search: Search, its_pods: list[Json], now: datetime) -> None:
        assert search.spec.trainer
        if self._looked_at:
            self.idle_hours += (self.held - self.training) * (now - self._looked_at).total_seconds() / 3600
        self._looked_at = now
        running = sum(individual.status.phase == "Running" for individual in search.history.active.values())
        self.training = running * search.spec.gpus
        trainers = (pod for pod in its_pods if index_of(pod) is not None)
        holders = sum(bool(pods.node_of(pod)) and pods.may_be_training(pod, now) for pod in trainers)
        self.held = max(holders * search.spec.trainer.gpus, self.training)
