"""Stands in for `kube.client.Client`: objects in memory, with both kinds of patch."""

import itertools
import json
import marshal
from collections import defaultdict

from evosearch.kube.client import ApiError, Conflict, NotFound


def copied(body):
    return marshal.loads(marshal.dumps(body))


def _as_sent(body):
    return json.loads(json.dumps(body, allow_nan=False))


def merged(under, over):
    if not isinstance(over, dict):
        return over
    under = under if isinstance(under, dict) else {}
    result = under | {key: merged(under.get(key), value) for key, value in over.items()}
    return {key: value for key, value in result.items() if value is not None}


class FakeApiServer:
    def __init__(self, clock):
        self.objects = defaultdict(dict)
        """By kind, then by name."""
        self.calls = []
        """Each as (verb, kind, name)."""
        self.refusals = {}
        """An ApiError for each (verb, kind) that is to fail, or under "all" for an outage."""
        self.watchers = []
        self.logs = {}
        """By pod, or for another container than the trainer by (pod, container)."""
        self._clock, self._versions = clock, itertools.count(1)

    def put(self, kind, body):
        """Store it as somebody else than the operator would."""
        metadata, version = body["metadata"], next(self._versions)
        metadata.setdefault("name", f"{metadata.get('generateName')}{version}")
        metadata.setdefault("uid", f"{version:08x}")
        metadata.setdefault("creationTimestamp", self._clock().isoformat())
        metadata |= {"namespace": "test", "resourceVersion": str(version)}
        self.objects[kind][metadata["name"]] = body
        self._tell(kind, body, gone=False)
        return copied(body)

    def remove(self, kind, name):
        body = self.objects[kind].pop(name)
        body["metadata"]["resourceVersion"] = str(next(self._versions))
        self._tell(kind, body, gone=True)

    async def get(self, kind, namespace, name):
        return copied(self._found("get", kind, name))

    async def pages(self, kind, namespace, **query):
        self._note("list", kind, None)
        items = list(self.objects[kind].values())
        if selector := query.get("labelSelector"):
            label, _, value = selector.partition("=")
            items = [item for item in items if label in item["metadata"].get("labels", {})]
            items = [item for item in items if value in ("", item["metadata"]["labels"][label])]
        if "fieldSelector" in query:
            items = [item for item in items if item["involvedObject"]["uid"] in query["fieldSelector"]]
        yield {"items": copied(items), "metadata": {"resourceVersion": str(next(self._versions))}}

    async def create(self, kind, namespace, body):
        name = body["metadata"].get("name")
        self._note("create", kind, name)
        if name in self.objects[kind]:
            raise Conflict(409, f"{name} exists")
        return self.put(kind, _as_sent(body))

    async def patch(self, kind, namespace, name, operations):
        body = self._found("patch", kind, name)
        for operation in _as_sent(operations):
            *path, key = operation["path"].split("/")[1:]
            holder = body
            for step in path:
                if (holder := holder.get(step)) is None:
                    raise ApiError(422, f"{operation['path']} is missing")
            if operation["op"] == "test" and holder.get(key) != operation["value"]:
                raise ApiError(422, f"{operation['path']} has changed")
            holder[key] = operation["value"]
        if "status" in body:
            body["status"] = {key: value for key, value in body["status"].items() if value is not None}
        return self.put(kind, body)

    async def merge(self, kind, namespace, name, fields):
        body = merged(self._found("patch", kind, name), _as_sent(fields))
        if "spec" in fields and "generation" in body["metadata"]:
            body["metadata"]["generation"] += 1
        return self.put(kind, body)

    async def delete(self, kind, body):
        name = body["metadata"]["name"]
        self._note("delete", kind, name)
        if name in self.objects[kind]:
            self.remove(kind, name)

    async def log(self, namespace, pod, **query):
        if refusal := self.refusals.get("all"):
            raise refusal
        if pod not in self.logs:
            raise NotFound(404, f"{pod} is not there")
        async for chunk in self.logs.get((pod, query.get("container")), self.logs[pod]).stream(**query):
            yield chunk

    def _found(self, verb, kind, name):
        name = name.removesuffix("/status")
        self._note(verb, kind, name)
        if name not in self.objects[kind]:
            raise NotFound(404, f"{name} is not there")
        return self.objects[kind][name]

    def _note(self, verb, kind, name):
        self.calls.append((verb, kind, name))
        if refusal := self.refusals.get("all") or self.refusals.get((verb, kind)):
            raise refusal

    def _tell(self, kind, body, gone):
        for watcher in self.watchers:
            watcher(kind, copied(body), gone)
