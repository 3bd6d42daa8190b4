"""The Secrets that hold shipped code.

A part is named by its digest, and every search that has used it is one of its owners. So it is sent once, and
Kubernetes deletes it with the last of those searches.
"""

import base64
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path

from kubernetes import client

from evosearch.api.base import Json
from evosearch.errors import UserError
from evosearch.kube.names import CODE_KEY, CODE_LABEL, Owner, code_secret
from evosearch.shipping.archive import digest_of, unpack
from evosearch.sources.cluster.connection import METADATA_ONLY, Cluster, found
from evosearch.sources.source import Notify

_CALLS_IN_FLIGHT = 4
_STRATEGIC_MERGE = {"Content-Type": "application/strategic-merge-patch+json"}


def secret_of(part: bytes) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": code_secret(digest_of(part)), "labels": {CODE_LABEL: "part"}},
        "type": CODE_LABEL,
        "immutable": True,
        "data": {CODE_KEY: base64.b64encode(part).decode()},
    }


def part_in(secret: Json) -> bytes:
    return base64.b64decode((secret.get("data") or {}).get(CODE_KEY, ""))


def store(cluster: Cluster, owner: Owner, parts: Mapping[str, bytes | None]) -> set[str]:
    """Make the search an owner of each part, and return the digests of those that the cluster lacked.

    A part that is None cannot be sent, but the cluster may have it.
    """
    owners = {"ownerReferences": [owner.reference]}
    lacking: set[str] = set()

    def adopt(digest: str) -> object:
        # A strategic merge adds to the owners.
        patch = {"metadata": owners}
        return cluster.call("PATCH", "secrets", code_secret(digest), patch, _STRATEGIC_MERGE | METADATA_ONLY)

    def store_one(digest: str) -> None:
        if found(lambda: adopt(digest)):
            return
        lacking.add(digest)
        if (part := parts[digest]) is None:
            return
        secret = secret_of(part)
        secret["metadata"] |= owners
        try:
            cluster.call("POST", "secrets", body=secret, headers=METADATA_ONLY)
        except client.ApiException as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            adopt(digest)

    with ThreadPoolExecutor(_CALLS_IN_FLIGHT) as pool:
        list(pool.map(store_one, parts))
    return lacking


def download_beside(cluster: Cluster, digests: Iterable[str], files: Path, notify: Notify) -> None:
    """Add the code to a trainer's files, as the folder `code`. An archive is left beside `files`."""
    archive = files.with_suffix(".tgz")
    with cluster.explaining(), archive.open("wb") as file:
        for digest in digests:
            name = code_secret(digest)
            part = part_in(cluster.call("GET", "secrets", name))
            if digest_of(part) != digest:
                raise UserError(f"the Secret {name} does not hold the code that it is named after")
            file.write(part)
    files.mkdir(exist_ok=True)
    name = "code"
    while os.path.lexists(files / name):  # the trainer's own, which may be a link to anywhere
        name = f"submitted-{name}"
    unpack(archive, files / name, notify)
