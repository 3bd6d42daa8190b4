"""Prometheus metrics. A search's series are derived from its history, so a restart changes none of them."""

from datetime import datetime
from typing import get_args

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchPhase, SearchStatus
from evosearch.history import History
from evosearch.history.budget import gpu_hours
from evosearch.kube.names import Owner

disable_created_metrics()  # type: ignore[no-untyped-call]

_SEARCH = ("namespace", "search")
_SECONDS_TO_A_DAY = (1, 5, 15, 60, 180, 600, 1800, 3600, 7200, 21600, 86400)

LEADER = Gauge("evosearch_leader", "1 on the replica that holds the lease.")
API_REQUESTS = Counter("evosearch_api_requests", "Calls to the API server.", ("verb", "resource", "code"))
RECONCILE_SECONDS = Histogram("evosearch_reconcile_seconds", "Time for one pass over one search.")
RECONCILE_ERRORS = Counter("evosearch_reconcile_errors", "Passes that failed, and will be run again.")
PROPOSAL_SECONDS = Histogram("evosearch_proposal_seconds", "Time to propose one individual.", ("algorithm",))

_PHASE = Gauge("evosearch_search_phase", "1 for the search's phase.", (*_SEARCH, "phase"))
_PROGRESSING = Gauge("evosearch_search_progressing", "The Progressing condition.", (*_SEARCH, "reason"))
_BEST = Gauge("evosearch_best_score", "The best score so far.", _SEARCH)
_GENERATION = Gauge("evosearch_generation", "The newest generation.", _SEARCH)
_PARALLELISM = Gauge("evosearch_parallelism", "The most individuals that may train at once.", _SEARCH)
_ACTIVE = Gauge("evosearch_individuals_active", "Unfinished individuals.", (*_SEARCH, "phase"))
_PROGRESS = Gauge("evosearch_last_progress_timestamp_seconds", "When a trainer last began or ended.", _SEARCH)
_INDIVIDUALS = Counter("evosearch_individuals", "Finished individuals.", (*_SEARCH, "outcome", "reason"))
_RETRIES = Counter("evosearch_retries", "Interrupted attempts.", _SEARCH)
_GPU_SECONDS = Counter("evosearch_gpu_seconds", "Training time times the trainer's GPUs.", _SEARCH)
_IDLE_SECONDS = Counter("evosearch_gpu_idle_seconds", "GPUs held without training, times that time.", _SEARCH)
_HELD = Gauge("evosearch_gpus_held", "GPUs of its pods that have a node.", _SEARCH)
_GPUS_TRAINING = Gauge("evosearch_gpus_training", "GPUs of its running individuals.", _SEARCH)
_NODE_FAILURES = Counter(
    "evosearch_node_failures", "Failed trainers and starts.", (*_SEARCH, "node", "reason")
)
_QUEUE = Histogram(
    "evosearch_queue_seconds", "From proposal to training.", _SEARCH, buckets=_SECONDS_TO_A_DAY
)
_TRAINING = Histogram("evosearch_training_seconds", "Training time.", _SEARCH, buckets=_SECONDS_TO_A_DAY)
_OF_A_SEARCH = (
    *(_PHASE, _PROGRESSING, _BEST, _GENERATION, _PARALLELISM, _ACTIVE, _PROGRESS),
    *(_INDIVIDUALS, _RETRIES, _GPU_SECONDS, _QUEUE, _TRAINING),
    *(_IDLE_SECONDS, _HELD, _GPUS_TRAINING, _NODE_FAILURES),
)


def forget(owner: Owner) -> None:
    for metric in _OF_A_SEARCH:
        metric.remove_by_labels({"namespace": owner.namespace, "search": owner.name})


def show_status(owner: Owner, status: SearchStatus) -> None:
    labels = (owner.namespace, owner.name)
    for phase in get_args(SearchPhase):
        _PHASE.labels(*labels, phase).set(status.phase == phase)
    _PROGRESSING.remove_by_labels(dict(zip(_SEARCH, labels, strict=True)))
    if progressing := status.condition("Progressing"):
        _PROGRESSING.labels(*labels, progressing.reason).set(progressing.status == "True")
    if status.best:
        _BEST.labels(*labels).set(status.best.score)
    else:
        _BEST.remove_by_labels(dict(zip(_SEARCH, labels, strict=True)))
    _GENERATION.labels(*labels).set(status.generation)
    _ACTIVE.labels(*labels, "Pending").set(status.counts.pending)
    _ACTIVE.labels(*labels, "Running").set(status.counts.running)


def show_gpus(owner: Owner, held: int, training: int) -> None:
    _HELD.labels(owner.namespace, owner.name).set(held)
    _GPUS_TRAINING.labels(owner.namespace, owner.name).set(training)


class HistoryMetrics:
    """Counts a history from its start, and then each individual once as it finishes."""

    def __init__(self, owner: Owner, history: History) -> None:
        forget(owner)
        self._labels, self._history = (owner.namespace, owner.name), history
        self._counted = self._retries_of_finished = self._retries = 0
        self._gpu_seconds = self._idle_seconds = self._last_end = 0.0
        self._node_faults: dict[int, dict[str, int]] = {}
        """What has been counted for each active individual."""

    def update(self, status: SearchStatus, parallelism: int, now: datetime) -> None:
        history, labels = self._history, self._labels
        for individual in history.ended[self._counted :]:
            result = individual.status
            _INDIVIDUALS.labels(*labels, result.phase, result.reason or "").inc()
            self._retries_of_finished += result.retries
            self._count_node_faults(individual)
            if result.phase == "Failed" and result.node:
                _NODE_FAILURES.labels(*labels, result.node, result.reason or "").inc()
            if result.start_time and result.completion_time:
                _QUEUE.labels(*labels).observe(result.queue_seconds)
                _TRAINING.labels(*labels).observe(result.training_seconds)
                self._last_end = max(self._last_end, result.completion_time.timestamp())
        self._counted = len(history.ended)

        for individual in history.active.values():
            self._count_node_faults(individual)
        idle_seconds = max(status.idle_gpu_hours * 3600, self._idle_seconds)
        _IDLE_SECONDS.labels(*labels).inc(idle_seconds - self._idle_seconds)
        self._idle_seconds = idle_seconds

        active = [individual.status for individual in history.active.values()]
        retries = self._retries_of_finished + sum(state.retries for state in active)
        gpu_seconds = max(gpu_hours(history, now) * 3600, self._gpu_seconds)
        _RETRIES.labels(*labels).inc(retries - self._retries)
        _GPU_SECONDS.labels(*labels).inc(gpu_seconds - self._gpu_seconds)
        self._retries, self._gpu_seconds = retries, gpu_seconds

        starts = filter(None, [status.active_since, *(state.attempt_start_time for state in active)])
        _PROGRESS.labels(*labels).set(max([self._last_end, *(start.timestamp() for start in starts)]))
        _PARALLELISM.labels(*labels).set(parallelism)

    def _count_node_faults(self, individual: Individual) -> None:
        faults, counted = individual.status.node_faults, self._node_faults.pop(individual.index, {})
        for node, count in faults.items():
            news = max(count - counted.get(node, 0), 0)
            _NODE_FAILURES.labels(*self._labels, node, Reason.NODE_FAULT.value).inc(news)
        if faults and not individual.finished:
            self._node_faults[individual.index] = faults
