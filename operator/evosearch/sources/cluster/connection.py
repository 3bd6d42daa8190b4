"""Reading a search from a cluster, with the user's own credentials."""

import contextlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import urllib3
from kubernetes import client

from evosearch.api import GROUP, VERSION
from evosearch.api.base import Json
from evosearch.api.errors import read_spec, suggestion
from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.api.trainer import CONTAINER
from evosearch.errors import UserError
from evosearch.kube.names import ATTEMPT_LABEL, INDIVIDUAL_LABEL, Owner
from evosearch.sources.cluster import kubeconfig
from evosearch.sources.snapshot import Snapshot

TIMEOUT = (10, 60)
_PAGE = 500


class Cluster:
    def __init__(self, namespace: str | None, context: str | None) -> None:
        settings = client.Configuration()
        default = kubeconfig.load(settings, context)
        settings.retries = False
        self.namespace = namespace or default
        self.client = client.ApiClient(settings)

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns what the API server or the network answers into a message."""
        host = self.client.configuration.host
        try:
            yield
        except client.ApiException as error:
            message = f"{error.status} {error.reason}"
            with contextlib.suppress(ValueError, KeyError, TypeError):
                message = json.loads(error.body)["message"]
            raise UserError(f"{host}: {message}") from None
        except urllib3.exceptions.HTTPError as error:
            raise UserError(f"{host}: cannot be reached: {error}") from None

    def search(self, name: str) -> Json:
        api = client.CustomObjectsApi(self.client)
        with self.explaining():
            try:
                body: Json = api.get_namespaced_custom_object(
                    GROUP, VERSION, self.namespace, "evolutionsearches", name, _request_timeout=TIMEOUT
                )
            except client.ApiException as error:
                if error.status != 404:
                    raise
                raise UserError(self._why_missing(name)) from None
        return body

    def snapshot(self, name: str) -> Snapshot:
        search = self.search(name)
        with self.explaining():
            bodies = self._listed("individuals", label_selector=Owner.of(search).selector)
            individuals = [Individual.model_validate(body) for body in bodies]
        status = SearchStatus.model_validate(search.get("status", {}))
        return Snapshot(name, read_spec(search["spec"], status), status, individuals, datetime.now(UTC))

    def log(self, individual: Individual, follow: bool) -> Iterator[bytes] | None:
        """The log of its latest pod, or None if it has no pod that ever ran."""
        api, selector = client.CoreV1Api(self.client), f"{INDIVIDUAL_LABEL}={individual.name}"
        with self.explaining():
            pods = api.list_namespaced_pod(self.namespace, label_selector=selector, _request_timeout=TIMEOUT)
        started = [pod.metadata for pod in pods.items if pod.status.phase != "Pending"]
        if not started:
            return None
        name = max(started, key=lambda metadata: int(metadata.labels[ATTEMPT_LABEL])).name

        def pieces() -> Iterator[bytes]:
            with self.explaining():
                reply = api.read_namespaced_pod_log(
                    name, self.namespace, container=CONTAINER, follow=follow, _preload_content=False
                )
                yield from reply.stream()

        return pieces()

    def _listed(self, plural: str, **options: Any) -> Iterator[Json]:
        api, more = client.CustomObjectsApi(self.client), None
        while more != "":
            page = api.list_namespaced_custom_object(
                GROUP,
                VERSION,
                self.namespace,
                plural,
                limit=_PAGE,
                _continue=more,
                _request_timeout=TIMEOUT,
                **options,
            )
            yield from page["items"]
            more = page["metadata"].get("continue", "")

    def _why_missing(self, name: str) -> str:
        try:
            names = [search["metadata"]["name"] for search in self._listed("evolutionsearches")]
        except client.ApiException as error:
            if error.status == 404:
                return "evosearch is not installed in this cluster: it has no EvolutionSearch resource"
            names = []
        return f"namespace {self.namespace} has no search named {name}{suggestion(name, names)}"
