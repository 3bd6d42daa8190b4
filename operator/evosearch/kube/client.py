"""Calls to the API server, as plain JSON. The client's typed models cost 90 MB and reject valid Jobs.

Nothing is retried here: a failed call fails its pass, and the controller backs off and runs the pass again.
"""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

import aiohttp
from kubernetes.aio import client, config

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.kube import metrics

_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
_ENDLESS = aiohttp.ClientTimeout(sock_connect=5)
_CALLS_IN_FLIGHT = 32
_PAGE = 500
_WATCH_SECONDS = 300
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class Kind(NamedTuple):
    api_version: str
    plural: str


SEARCHES = Kind(API_VERSION, "evolutionsearches")
INDIVIDUALS = Kind(API_VERSION, "individuals")
JOBS = Kind("batch/v1", "jobs")
PODS = Kind("v1", "pods")
NAMESPACES = Kind("v1", "namespaces")
SERVICES = Kind("v1", "services")
EVENTS = Kind("v1", "events")
SERVICE_ACCOUNTS = Kind("v1", "serviceaccounts")
ROLES = Kind("rbac.authorization.k8s.io/v1", "roles")
ROLE_BINDINGS = Kind("rbac.authorization.k8s.io/v1", "rolebindings")
RESOURCE_CLAIMS = Kind("resource.k8s.io/v1", "resourceclaims")
RESOURCE_CLAIM_TEMPLATES = Kind("resource.k8s.io/v1", "resourceclaimtemplates")
LEASES = Kind("coordination.k8s.io/v1", "leases")


class ApiError(Exception):
    """A call that was refused, or with `code` 0 one that got no answer."""

    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code, self.retry_after = code, retry_after

    @property
    def is_a_refusal(self) -> bool:
        """Whether a quota, a policy or a missing right refused the call, so that a quick retry is futile."""
        return self.code in (400, 403, 422)


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    pass


def path(kind: Kind, namespace: str | None, *rest: str) -> str:
    root = "/apis" if "/" in kind.api_version else "/api"
    scope = ["namespaces", namespace] if namespace else []
    return "/".join([root, kind.api_version, *scope, kind.plural, *rest])


def version_of(body: Json) -> int:
    """Resource versions of one kind can be compared as numbers."""
    return int(body["metadata"]["resourceVersion"])


async def load_configuration() -> Any:
    """KUBECONFIG if it is set, else the pod's own account, else the user's kubeconfig."""
    configuration = client.Configuration()
    if "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ:
        config.load_incluster_config(configuration)
    else:
        await config.load_kube_config(client_configuration=configuration, persist_config=False)
    # Each followed log holds a connection, and a buffer that a flood of output would fill.
    configuration.connection_pool_maxsize = 0
    configuration.client_session_kwargs = {"read_bufsize": 2**16}
    return configuration


class Client:
    def __init__(self, configuration: Any, may_write: Callable[[], bool] = lambda: True) -> None:
        self._api = client.ApiClient(configuration)
        self._may_write = may_write
        self._in_flight = asyncio.Semaphore(_CALLS_IN_FLIGHT)

    async def close(self) -> None:
        await self._api.close()

    async def get(self, kind: Kind, namespace: str, name: str) -> Json:
        return await self._call("GET", kind, path(kind, namespace, name))

    async def pages(
        self, kind: Kind, namespace: str | None, metadata_only: bool = False, **query: Any
    ) -> AsyncIterator[Json]:
        query = {"limit": _PAGE} | query
        headers = {"Accept": _METADATA_ONLY} if metadata_only else {}
        while True:
            page = await self._call("GET", kind, path(kind, namespace), query=query, headers=headers)
            yield page | {"items": page["items"] or []}
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def create(self, kind: Kind, namespace: str, body: Json) -> Json:
        # Strict makes a misspelt field of a jobTemplate an error, where it would be dropped.
        query = {"fieldValidation": "Strict"} if kind == JOBS else {}
        return await self._call("POST", kind, path(kind, namespace), body, query)

    async def update(self, kind: Kind, namespace: str, body: Json) -> Json:
        return await self._call("PUT", kind, path(kind, namespace, body["metadata"]["name"]), body)

    async def patch(self, kind: Kind, namespace: str, name: str, operations: list[Json]) -> Json:
        """A JSON patch, which replaces a value whole where a merge patch would leave stale keys in it."""
        headers = {"Content-Type": "application/json-patch+json"}
        return await self._call("PATCH", kind, path(kind, namespace, name), operations, headers=headers)

    async def merge(self, kind: Kind, namespace: str, name: str, fields: Json) -> Json:
        """A merge patch: a field that is not named stays, and one that is None goes."""
        headers = {"Content-Type": "application/merge-patch+json"}
        return await self._call("PATCH", kind, path(kind, namespace, name), fields, headers=headers)

    async def delete(self, kind: Kind, body: Json) -> None:
        """Delete this very object, and its dependents, unless it is gone already."""
        metadata = body["metadata"]
        options = {"propagationPolicy": "Background", "preconditions": {"uid": metadata["uid"]}}
        with contextlib.suppress(NotFound, Conflict):
            await self._call("DELETE", kind, path(kind, metadata["namespace"], metadata["name"]), options)

    async def watch_metadata(self, kind: Kind, namespace: str | None, version: str) -> AsyncIterator[Json]:
        """The events after that version, until the server ends the watch."""
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        query["timeoutSeconds"] = str(_WATCH_SECONDS)
        headers = {"Accept": _METADATA_ONLY.replace("List", "")}
        timeout = aiohttp.ClientTimeout(total=_WATCH_SECONDS + 30, sock_connect=5)
        async with self._request("GET", kind, path(kind, namespace), None, query, headers, timeout) as reply:
            async for line in reply.content:
                if line.endswith(b"\n"):  # or else the connection broke in the middle of it
                    yield json.loads(line)

    async def log(self, namespace: str, pod: str, **query: Any) -> AsyncIterator[bytes]:
        timeout = _ENDLESS if query.get("follow") else aiohttp.ClientTimeout(sock_connect=5, sock_read=30)
        async with self._request(
            "GET", PODS, path(PODS, namespace, pod, "log"), None, query, {}, timeout
        ) as reply:
            async for chunk in reply.content.iter_chunked(2**15):
                yield chunk

    async def _call(
        self,
        method: str,
        kind: Kind,
        url: str,
        body: Any = None,
        query: Json | None = None,
        headers: Json | None = None,
    ) -> Json:
        async with self._in_flight:
            if method != "GET" and not self._may_write():
                raise ApiError(0, "this replica no longer holds the lease")
            async with self._request(method, kind, url, body, query or {}, headers or {}, _TIMEOUT) as reply:
                answer: Json = json.loads(await reply.read())
                return answer

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, kind: Kind, url: str, body: Any, query: Json, headers: Json, timeout: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        _, address, all_headers, _, _ = await self._api.param_serialize(
            method,
            url,
            query_params=list(query.items()),
            header_params=dict(headers),
            auth_settings=["BearerToken"],
        )
        code = 0
        try:
            sent = await self._api.call_api(method, address, all_headers, body, _request_timeout=timeout)
            async with sent.response as reply:
                if (code := reply.status) >= 400:
                    raise await _refusal(reply)
                yield reply
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"{method} {url} got no answer: {error!r}") from None
        finally:
            metrics.API_REQUESTS.labels(method, kind.plural, code).inc()


async def _refusal(reply: aiohttp.ClientResponse) -> ApiError:
    message = await reply.text(errors="replace")
    if reply.content_type == "application/json":
        message = json.loads(message).get("message", message)
    wait = reply.headers.get("Retry-After", "")
    error = {404: NotFound, 409: Conflict}.get(reply.status, ApiError)
    return error(reply.status, message, float(wait) if wait.isdigit() else 0)
