"""The connection to an API server, whose refusals and failures become messages."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import urllib3
import yaml
from kubernetes import client
from kubernetes.config import ConfigException, incluster_config, kube_config

from evosearch.api import GROUP, VERSION
from evosearch.api.base import Json
from evosearch.api.errors import suggestion
from evosearch.errors import UserError

SEARCHES, INDIVIDUALS = "evolutionsearches", "individuals"
NOT_INSTALLED = "evosearch is not installed in this cluster: it has no EvolutionSearch resource"
# The manager of the fields that `submit` applies. Steering has another, so that its requests stay.
SUBMIT_MANAGER = "evosearch-submit"
# Seconds to connect, and to wait for an answer.
TIMEOUT = (10, 60)
METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_PAGE = 500

T = TypeVar("T")


class Cluster:
    def __init__(self, namespace: str | None, context: str | None) -> None:
        settings = client.Configuration()
        default = _load_kubeconfig(settings, context)
        settings.retries = False
        self.namespace, self.context = namespace or default, context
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

    def allows(self, verb: str, group: str, resource: str, name: str | None = None) -> bool:
        """Whether the user has this right in the namespace. `resource` may be as in `pods/exec`."""
        resource, _, part = resource.partition("/")
        action = {"verb": verb, "group": group, "resource": resource, "subresource": part, "name": name}
        question = {"spec": {"resourceAttributes": action | {"namespace": self.namespace}}}
        return bool(self._request("POST", _ACCESS_REVIEWS, question)["status"]["allowed"])

    def call(
        self, method: str, plural: str, name: str = "", body: Json | None = None, headers: Json | None = None
    ) -> Json:
        """Call the core API in the namespace."""
        place = (quote(part, safe="") for part in (self.namespace, plural, name) if part)
        return self._request(method, f"/api/v1/namespaces/{'/'.join(place)}", body, headers)

    def has(self, plural: str, name: str) -> bool:
        return found(lambda: self.call("GET", plural, name, headers=METADATA_ONLY)) is not None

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

    def _request(self, method: str, path: str, body: Json | None, headers: Json | None = None) -> Json:
        """Plain JSON, since the client's typed models take half a second to import."""
        headers = {"Content-Type": "application/json"} | (headers or {})
        request = self.client.param_serialize(
            method, path, header_params=headers, body=body, auth_settings=["BearerToken"]
        )
        response = self.client.call_api(*request, _request_timeout=TIMEOUT)
        response.read()
        answer: Json = self.client.response_deserialize(response, {"2XX": "object"}).data
        return answer


def found(call: Callable[[], T]) -> T | None:
    """The call's answer, or None if its object does not exist."""
    try:
        return call()
    except client.ApiException as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return None


def _load_kubeconfig(settings: client.Configuration, context: str | None) -> str:
    """Fill in the address and credentials that kubectl would take, and return its namespace."""
    paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        files = kube_config.KubeConfigMerger(paths)
        if files.config is not None:
            return _from_files(files, settings, context)
        if "KUBERNETES_SERVICE_HOST" in os.environ and not os.environ.get("KUBECONFIG") and not context:
            incluster_config.load_incluster_config(settings)
            return Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace").read_text().strip()
    except (ConfigException, yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise UserError(f"{paths}: cannot be used as a kubeconfig: {error}") from None
    raise UserError(f"no cluster to ask, since there is no {paths}; for a run folder, use --dir")


def _from_files(
    files: kube_config.KubeConfigMerger, settings: client.Configuration, context: str | None
) -> str:
    # kubectl takes the first file's current context, where this client would take the last one's.
    for file in files.config_files.values():
        context = context or file.get("current-context")
    names = [entry["name"] for entry in files.config.value["contexts"]]
    if not context:
        raise UserError("the kubeconfig has no current context; name one with --context")
    if context not in names:
        raise UserError(f"the kubeconfig has no context {context}{suggestion(context, names)}")
    loader = kube_config.KubeConfigLoader(files.config, active_context=context, config_base_path=None)
    loader.load_and_set(settings)
    return loader.current_context["context"].get("namespace") or "default"
