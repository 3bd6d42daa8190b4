"""Puts a search on a cluster, with its code and its data.

A new search is made first, with a label that tells the operator to start nothing. So it owns its code from
the first part on, and its status names the image and the user that can fill a claim. If the rest fails or is
interrupted, that search is deleted again. If this process is killed, the search waits and says why.
"""

import contextlib
import copy
import json
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus

from kubernetes import client

from evosearch.api import GROUP, VERSION
from evosearch.api.base import Json
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.errors import UserError
from evosearch.kube.names import DATA_LABEL, PACKAGES_LABEL, SUBMITTING_LABEL, Owner
from evosearch.shipping.archive import in_bytes
from evosearch.shipping.data import Data
from evosearch.shipping.shipment import Shipment
from evosearch.sources.cluster import code, data
from evosearch.sources.cluster.connection import (
    NOT_INSTALLED,
    SEARCHES,
    SUBMIT_MANAGER,
    TIMEOUT,
    Cluster,
    found,
)
from evosearch.sources.cluster.search import ClusterSource, SearchObject
from evosearch.sources.source import Notify

_STAMP_ANNOTATION = f"{DATA_LABEL}-stamp"
_OPERATOR_SECONDS = 60


def submit(
    shipment: Shipment, namespace: str | None, context: str | None, notify: Notify
) -> tuple[ClusterSource, str]:
    """Make or edit the search by server-side apply, which refuses to overwrite what another tool has set."""
    search = copy.deepcopy(shipment.search)
    cluster = Cluster(namespace or search["metadata"].get("namespace"), context)
    search["metadata"]["namespace"] = cluster.namespace
    with cluster.explaining():
        _check_rights(cluster, shipment)
        _check_secrets(cluster, search["spec"]["trainer"].get("secrets", ()))
        _Submission(cluster, shipment, search, notify).run()
    return ClusterSource(cluster, search["metadata"]["name"]), cluster.namespace


class _Submission:
    def __init__(self, cluster: Cluster, shipment: Shipment, search: Json, notify: Notify) -> None:
        self._cluster, self._shipment, self._search, self._notify = cluster, shipment, search, notify
        self._api = client.CustomObjectsApi(cluster.client)
        self._place = (GROUP, VERSION, cluster.namespace, SEARCHES, search["metadata"]["name"])

    def run(self) -> None:
        if not self._shipment.parts:
            self._apply()
            return
        stored = found(self._read)
        if stored and _is_held(stored) and "seed" not in stored.get("status", {}):
            self._delete(stored)  # a killed submit left it, and its spec may have been edited since
            stored = None
        if self._shipment.data:
            self._place_the_data(self._shipment.data, stored)
        if stored:
            self._edit(stored)
        else:
            self._create()

    def _create(self) -> None:
        try:
            self._apply(labels={SUBMITTING_LABEL: "true"})
            self._send_code(self._read())
            self._send_data()
        except BaseException:
            with contextlib.suppress(Exception):
                if _is_held(stored := self._read()):
                    self._delete(stored)
            raise
        self._label(None)
        if not self._search["spec"]["trainer"].get("output"):
            self._notify(
                "Unless the cluster has a default claim, no model is kept. To keep them, delete the search,"
                " and submit it with a claim in trainer.output."
            )

    def _edit(self, stored: Json) -> None:
        """The search goes on with its old code until all of the new is there."""
        if forgotten := list(_forgotten_options(stored, self._search)):
            raise UserError(
                f"{stored['metadata']['name']}: nothing was changed, since its trainers would lose what they"
                f" have had so far. Add {'; and '.join(forgotten)}"
            )
        self._apply(dry_run="All")
        self._send_code(stored)
        place = self._search["spec"]["trainer"].get("data")
        if self._shipment.data and (
            _is_held(stored) or not self._cluster.has("persistentvolumeclaims", place["claimName"])
        ):
            self._label("true")
            self._send_data()
        self._apply()
        is_edited = self._read()["metadata"]["generation"] > stored["metadata"]["generation"]
        self._label(None)
        if not is_edited and _reason(stored) == Reason.REQUIREMENTS_FAILED:
            self._resolve_again(Owner.of(stored))

    def _place_the_data(self, folder: Data, stored: Json | None) -> None:
        metadata, trainer = self._search["metadata"], self._search["spec"]["trainer"]
        place = stored["spec"]["trainer"].get("data") if stored else None
        stamp = stored["metadata"].get("annotations", {}).get(_STAMP_ANNOTATION) if stored else None
        if place and stamp == folder.stamp:
            trainer["data"] = place | (trainer.get("data") or {}) | {"subPath": place["subPath"]}
        else:
            trainer["data"] = data.place_for(folder, trainer)
        if stored and trainer["data"] != place:
            raise UserError(
                f"{folder.selection.root}: is not the data that {metadata['name']} began with, so the scores"
                " could not be compared. Give the search a new name, and build on this one with warmStart"
            )
        metadata["annotations"] = (metadata.get("annotations") or {}) | {_STAMP_ANNOTATION: folder.stamp}

    def _send_code(self, stored: Json) -> None:
        parts = self._shipment.parts
        sent = sum(len(parts[digest]) for digest in code.store(self._cluster, Owner.of(stored), parts))
        whole = sum(map(len, parts.values()))
        if sent < whole:
            self._notify(
                f"Sent {in_bytes(sent)}, since the cluster has the rest."
                if sent
                else "The cluster has this code already."
            )

    def _send_data(self) -> None:
        if self._shipment.data:
            body = self._once(lambda body: _reason(body) is not None)
            if _reason(body) == Reason.INVALID_SPEC:
                raise UserError(body["status"]["conditions"][0]["message"])
            data.copy(self._cluster, SearchObject.of(body), self._shipment.data, self._notify)

    def _resolve_again(self, owner: Owner) -> None:
        """The cause may have been outside the spec, such as an index that was down."""
        client.BatchV1Api(self._cluster.client).delete_collection_namespaced_job(
            owner.namespace,
            label_selector=f"{owner.selector},{PACKAGES_LABEL}",
            propagation_policy="Background",
            _request_timeout=TIMEOUT,
        )
        self._once(lambda body: _reason(body) != Reason.REQUIREMENTS_FAILED)

    def _once(self, holds: Callable[[Json], bool]) -> Json:
        """The search, as soon as the operator has written a status of which this holds."""
        deadline = time.monotonic() + _OPERATOR_SECONDS
        while not holds(body := self._read()):
            if time.monotonic() > deadline:
                raise UserError(
                    f"no operator has answered in {_OPERATOR_SECONDS} s. Is it up, and does it serve the"
                    f" namespace {self._cluster.namespace}?"
                )
            time.sleep(0.2)
        return body

    def _read(self) -> Json:
        body: Json = self._api.get_namespaced_custom_object(*self._place, _request_timeout=TIMEOUT)
        return body

    def _apply(self, labels: Json | None = None, dry_run: str | None = None) -> None:
        search = copy.deepcopy(self._search)
        if labels:
            search["metadata"]["labels"] = (search["metadata"].get("labels") or {}) | labels
        try:
            self._patch(search, "apply-patch+yaml", dry_run)
        except client.ApiException as error:
            # A missing namespace is named in the answer, and a missing kind is not.
            if error.status == HTTPStatus.NOT_FOUND and "namespaces" not in str(error.body):
                raise UserError(NOT_INSTALLED) from None
            if error.status == HTTPStatus.CONFLICT:
                raise UserError(
                    f"{json.loads(error.body)['message']}\nNothing was changed, since that would overwrite"
                    " what another command or tool has set. Give those fields the values that they have now."
                ) from None
            raise

    def _label(self, value: str | None) -> None:
        self._patch({"metadata": {"labels": {SUBMITTING_LABEL: value}}}, "merge-patch+json")

    def _patch(self, body: Json, kind: str, dry_run: str | None = None) -> None:
        self._api.patch_namespaced_custom_object(
            *self._place,
            body,
            dry_run=dry_run,
            field_manager=SUBMIT_MANAGER,
            _content_type=f"application/{kind}",
            _request_timeout=TIMEOUT,
        )

    def _delete(self, stored: Json) -> None:
        only = client.V1Preconditions(uid=stored["metadata"]["uid"])
        self._api.delete_namespaced_custom_object(
            *self._place, body=client.V1DeleteOptions(preconditions=only), _request_timeout=TIMEOUT
        )


def _forgotten_options(stored: Json, search: Json) -> Iterator[str]:
    """They are not filled in, since nothing on a cluster may choose which files leave this machine."""
    before, now = stored["spec"]["trainer"], search["spec"]["trainer"]
    had_data, has_data = (
        _STAMP_ANNOTATION in (each["metadata"].get("annotations") or {}) for each in (stored, search)
    )
    if had_data and not has_data:
        yield "--data, with the same folder as before"
    if "requirements" in before.get("code", {}) and "requirements" not in now["code"]:
        yield "--requirements, with an empty file if it needs no packages now"
    if before.get("secrets") and "secrets" not in now:
        options = " ".join(f"--secret {name}" for name in before["secrets"])
        yield f"{options}, or `--set trainer.secrets=[]` if it needs none now"


def _is_held(search: Json) -> bool:
    return SUBMITTING_LABEL in search["metadata"].get("labels", {})


def _reason(search: Json) -> str | None:
    state = SearchStatus.model_validate(search.get("status", {})).condition("Progressing")
    return state.reason if state else None


def _check_rights(cluster: Cluster, shipment: Shipment) -> None:
    lacking = [
        f"{verb} {resource}"
        for group, resource, verbs in _rights_for(shipment)
        for verb in verbs.split()
        if not cluster.allows(verb, group, resource)
    ]
    if lacking:
        raise UserError(
            f"nothing was created, since in the namespace {cluster.namespace} you may not"
            f" {', '.join(lacking)}. The roles edit and evosearch-edit give these rights"
        )


def _rights_for(shipment: Shipment) -> Iterator[tuple[str, str, str]]:
    yield GROUP, SEARCHES, "get create patch delete" if shipment.parts else "get create patch"
    if shipment.parts:
        # Only who may delete an object may change its owners.
        yield "", "secrets", "create patch delete"
    if "requirements" in shipment.search["spec"]["trainer"].get("code", {}):
        yield "batch", "jobs", "deletecollection"
    if shipment.data:
        yield "", "persistentvolumeclaims", "get create"
        yield "", "pods", "get create delete"
        yield "", "pods/exec", "get create"


def _check_secrets(cluster: Cluster, names: list[str]) -> None:
    """A pod that lacks one would hold its GPU, and never start."""
    for name in names if names and cluster.allows("get", "", "secrets") else ():
        if not cluster.has("secrets", name):
            raise UserError(
                f"namespace {cluster.namespace} has no Secret named {name}; make it with"
                f" `kubectl create secret generic {name} -n {cluster.namespace} --from-env-file=FILE`"
            )
