"""A search on a cluster: its resources, its pods' logs, and its files on the output claim.

Steering takes only the right to patch the search, which the role `evosearch-edit` gives.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from pathlib import Path
from typing import Any

from kubernetes import client

from evosearch.api import GROUP, VERSION
from evosearch.api.accepted import spec_in_force
from evosearch.api.base import Json
from evosearch.api.errors import read_spec, suggestion
from evosearch.api.individual import Individual
from evosearch.api.requests import MAX_REQUESTS, Request
from evosearch.api.spec import SearchSpec, with_changes
from evosearch.api.status import SearchStatus
from evosearch.api.trainer import CONTAINER
from evosearch.errors import UserError
from evosearch.kube.names import ATTEMPT_LABEL, INDIVIDUAL_LABEL, Owner
from evosearch.sources.cluster import claim, code
from evosearch.sources.cluster.connection import INDIVIDUALS, NOT_INSTALLED, SEARCHES, TIMEOUT, Cluster, found
from evosearch.sources.score_file import ScoreFile
from evosearch.sources.snapshot import Snapshot, as_the_runner_reads
from evosearch.sources.source import (
    ID_PREFIX,
    LOG_END_BYTES,
    LOG_END_LINES,
    Notify,
    Source,
    download_into,
    output_path_of,
)

# Fields that have a manager of their own are left alone by `kubectl apply` and by GitOps tools.
_STEERING = "evosearch-commands"
_TRIES = 10
# Several renewals, since this machine's clock may differ from the cluster's.
_SILENCE = timedelta(minutes=5)


@dataclass(frozen=True)
class SearchObject:
    owner: Owner
    spec: SearchSpec
    status: SearchStatus
    body: Json

    @staticmethod
    def of(body: Json) -> "SearchObject":
        status = SearchStatus.model_validate(body.get("status", {}))
        return SearchObject(
            Owner.of(body), read_spec(spec_in_force(body["spec"], status), status), status, body
        )

    def snapshot(self, individuals: list[Individual]) -> Snapshot:
        is_behind = self.status.observed_generation != self.body["metadata"]["generation"]
        now = datetime.now(UTC)
        snapshot = Snapshot(self.owner.name, self.spec, self.status, individuals, now, is_behind=is_behind)
        if (renewed := self.status.renew_time) and now - renewed > _SILENCE:
            return snapshot.silent(renewed, "The operator", "Its trainers go on, but no result is taken.")
        return snapshot.reopened("the operator.") if is_behind else snapshot


class ClusterSource(Source):
    def __init__(self, cluster: Cluster, name: str, reader_image: str | None = None) -> None:
        self._cluster, self._name, self._reader_image = cluster, name, reader_image

    def snapshot(self) -> Snapshot:
        search = self._search()
        return search.snapshot(self._individuals(search))

    def overview(self) -> Snapshot:
        return self._search().snapshot([])

    def log(self, individual: Individual, follow: bool = False) -> Iterator[bytes] | None:
        pod = self._latest_pod(individual)
        return self._log_pieces(pod, follow=follow) if pod else None

    def log_end(self, individual: Individual) -> bytes | None:
        if not (pod := self._latest_pod(individual)):
            return None
        # `limitBytes` would cut off the end, so lines of any length are cut here.
        end = b""
        for piece in self._log_pieces(pod, tail_lines=LOG_END_LINES, _request_timeout=TIMEOUT):
            end = (end + piece)[-LOG_END_BYTES:]
        return end

    def test_scores(self) -> list[ScoreFile | str]:
        """None, since it takes a pod to read the claim."""
        return []

    def why_read_only(self) -> str | None:
        cluster = self._cluster
        with cluster.explaining():
            if cluster.allows("patch", GROUP, SEARCHES, self._name):
                return None
        return (
            f"You may not patch {SEARCHES} in the namespace {cluster.namespace}."
            " The role evosearch-edit gives that right."
        )

    def files_location(self, individual: Individual) -> str | None:
        trainer, path = self._search().spec.trainer, individual.status.output_path
        if not (path and trainer and trainer.output):
            return None
        return f"{path} on the claim {trainer.output.claim_name}"

    def download(self, individual: Individual, target: Path, notify: Notify) -> int:
        search = self._search()
        trainer, status, parts = search.spec.trainer, search.status, individual.status.code
        assert trainer
        if not (trainer.output or parts):
            raise UserError(f"{self._name}: kept no files, since it has no spec.trainer.output")

        def copy_to(copy: Path) -> None:
            if trainer.output:
                # The trainer's image is the default, since the cluster is known to have that one.
                image = self._reader_image or status.trainer_image or trainer.image
                pod = claim.pod_with(trainer.output, search.owner, trainer, status, image)
                claim.copy_folder(self._cluster, pod, output_path_of(individual), copy, notify)
            else:
                notify(f"warning: Only its code was kept, since {self._name} has no spec.trainer.output.")
            if parts:
                code.download_beside(self._cluster, parts, copy, notify)

        return download_into(target, copy_to)

    def _submit(self, request: Request, snapshot: Snapshot) -> None:
        add_request(self._cluster, lambda: self._search().body, request, snapshot)

    def arguments(self) -> list[str]:
        context = self._cluster.context
        return [self._name, "-n", self._cluster.namespace, *(["--context", context] if context else [])]

    def has_a_runner(self) -> bool:
        return True

    def _edit(self, changes: Json) -> None:
        search = self._search()
        if search.status.refused_edit and changes.keys() - {"suspend"}:
            raise UserError(f"{self._name}: mend its spec first: {search.status.refused_edit}")
        read_spec(with_changes(spec_in_force(search.body["spec"], search.status), changes), search.status)
        with self._cluster.explaining():
            _patch(self._cluster, self._name, {"spec": changes}, "merge")

    def _individuals(self, search: SearchObject) -> list[Individual]:
        with self._cluster.explaining():
            bodies = self._cluster.listed(INDIVIDUALS, label_selector=search.owner.selector)
            return as_the_runner_reads(search.spec, map(Individual.model_validate, bodies))

    def _search(self) -> SearchObject:
        cluster = self._cluster
        read = client.CustomObjectsApi(cluster.client).get_namespaced_custom_object
        with cluster.explaining():
            body = found(
                lambda: read(
                    GROUP, VERSION, cluster.namespace, SEARCHES, self._name, _request_timeout=TIMEOUT
                )
            )
            if not body:
                raise UserError(self._why_missing())
        return SearchObject.of(body)

    def _why_missing(self) -> str:
        try:
            names = [search["metadata"]["name"] for search in self._cluster.listed(SEARCHES)]
        except client.ApiException as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return NOT_INSTALLED
            names = []
        hint = suggestion(self._name, names)
        return f"namespace {self._cluster.namespace} has no search named {self._name}{hint}"

    def _latest_pod(self, individual: Individual) -> str | None:
        cluster, selector = self._cluster, f"{INDIVIDUAL_LABEL}={individual.name}"
        with cluster.explaining():
            pods = client.CoreV1Api(cluster.client).list_namespaced_pod(
                cluster.namespace, label_selector=selector, _request_timeout=TIMEOUT
            )
        started = [pod.metadata for pod in pods.items if pod.status.phase != "Pending"]
        latest = max(started, key=lambda metadata: int(metadata.labels[ATTEMPT_LABEL]), default=None)
        return latest.name if latest else None

    def _log_pieces(self, pod: str, **options: Any) -> Iterator[bytes]:
        with self._cluster.explaining():
            reply = client.CoreV1Api(self._cluster.client).read_namespaced_pod_log(
                pod, self._cluster.namespace, container=CONTAINER, _preload_content=False, **options
            )
            yield from reply.stream()


def add_request(cluster: Cluster, read: Callable[[], Json], request: Request, snapshot: Snapshot) -> None:
    """`read` gives the search afresh. Requests that `snapshot` shows as settled make room."""
    waiting = {each.id for each in snapshot.waiting_requests}
    settled = {each.id for each in snapshot.spec.requests} - waiting
    for _ in range(_TRIES):
        search = read()
        name, listed = search["metadata"]["name"], search["spec"].get("requests", [])
        requests = [*with_room(listed, settled), request.to_json()]
        operations = [
            # The generation, unlike the resource version, does not move when the operator writes the status.
            {"op": "test", "path": "/metadata/generation", "value": search["metadata"]["generation"]},
            {"op": "add", "path": "/spec/requests", "value": requests},
        ]
        with cluster.explaining():
            try:
                stored = _patch(cluster, name, operations, "json")
            except client.ApiException as error:
                is_rejected = error.status == HTTPStatus.UNPROCESSABLE_ENTITY
                if is_rejected and read()["metadata"]["generation"] != search["metadata"]["generation"]:
                    continue
                raise
        if "requests" not in stored["spec"]:
            raise UserError("this cluster's evosearch is too old for requests; upgrade it and its CRDs")
        return
    raise UserError(f"{snapshot.name}: is being edited by others all the time; ask again")


def with_room(listed: list[Json], settled: set[str]) -> list[Json]:
    """Without the commands' own settled entries. Somebody else's goes only if the list is full."""
    kept = [entry for entry in listed if not (entry["id"] in settled and entry["id"].startswith(ID_PREFIX))]
    if len(kept) < MAX_REQUESTS:
        return kept
    oldest = next((entry for entry in kept if entry["id"] in settled), None)
    return [entry for entry in kept if entry is not oldest]


def _patch(cluster: Cluster, name: str, body: Any, kind: str) -> Json:
    stored: Json = client.CustomObjectsApi(cluster.client).patch_namespaced_custom_object(
        *(GROUP, VERSION, cluster.namespace, SEARCHES, name, body),
        field_manager=_STEERING,
        _content_type=f"application/{kind}-patch+json",
        _request_timeout=TIMEOUT,
    )
    return stored
