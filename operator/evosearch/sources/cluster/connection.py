"""The connection to an API server, whose refusals and failures become messages."""

import contextlib
import json
from collections.abc import Iterator

import urllib3
from kubernetes import client

from evosearch.api import GROUP, VERSION
from evosearch.api.base import Json
from evosearch.errors import UserError
from evosearch.sources.cluster import kubeconfig

SEARCHES, INDIVIDUALS = "evolutionsearches", "individuals"
NOT_INSTALLED = "evosearch is not installed in this cluster: it has no EvolutionSearch resource"
# Seconds to connect, and to wait for an answer.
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

    def listed(self, plural: str, label_selector: str | None = None) -> Iterator[Json]:
        """Our resources of one kind in the namespace, fetched a page at a time."""
        for page in self.pages(plural, label_selector):
            yield from page["items"]

    def pages(self, plural: str, label_selector: str | None = None) -> Iterator[Json]:
        api, next_page = client.CustomObjectsApi(self.client), None
        while True:
            page = api.list_namespaced_custom_object(
                GROUP,
                VERSION,
                self.namespace,
                plural,
                label_selector=label_selector,
                limit=_PAGE,
                _continue=next_page,
                _request_timeout=TIMEOUT,
            )
            yield page
            next_page = page["metadata"].get("continue")
            if not next_page:
                return
