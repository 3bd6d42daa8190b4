"""Reading a folder on the output claim. Only a pod can, so a short-lived one runs `tar` for us."""

import contextlib
import io
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import websocket
from kubernetes import client, stream

from evosearch.api.base import Json
from evosearch.api.trainer import CONTAINER
from evosearch.cli.terminal import notice
from evosearch.errors import UserError
from evosearch.kube.names import Owner
from evosearch.kube.settings import Settings
from evosearch.kube.workload.jobs import OUTPUT_ROOT, OUTPUT_VOLUME, chore_job
from evosearch.sources.cluster.connection import TIMEOUT, Cluster
from evosearch.sources.snapshot import Snapshot

_START_SECONDS = 300
# If we are killed, the pod ends by itself.
_LIFE_SECONDS = 4 * 3600
_HOPELESS = ("ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")
_NEEDS = "The pod needs an image with sleep and tar; --image names another."


def fetch_archive(cluster: Cluster, snapshot: Snapshot, path: str, image: str | None, archive: Path) -> None:
    """`path` is relative to the claim."""
    api = client.CoreV1Api(cluster.client)
    pod = _reader_pod(Owner.of(cluster.search(snapshot.name)), snapshot, image)
    with cluster.explaining(), _running(cluster, pod) as name, archive.open("wb") as file:
        tar = stream.stream(
            api.connect_get_namespaced_pod_exec,
            name,
            cluster.namespace,
            container=CONTAINER,
            command=["tar", "-c", "-f", "-", "-C", f"{OUTPUT_ROOT}/{path}", "."],
            stdout=True,
            stderr=True,
            binary=True,
            _preload_content=False,
        )
        # Frame by frame: the client's own reader keeps a copy of everything in memory.
        errors, outcome = io.BytesIO(), io.BytesIO()
        channels: dict[int, BinaryIO] = {1: file, 2: errors, 3: outcome}
        with contextlib.suppress(websocket.WebSocketException, ConnectionError), contextlib.closing(tar):
            while frame := tar.sock.recv():
                if channel := channels.get(frame[0]):
                    channel.write(frame[1:])
        if b'"status":"Success"' not in outcome.getvalue():
            cause = (errors.getvalue() or outcome.getvalue() or b"the connection was lost").decode(
                errors="replace"
            )
            raise UserError(f"{path} could not be read from the claim: {cause.strip()}")


def _reader_pod(owner: Owner, snapshot: Snapshot, image: str | None) -> Json:
    trainer = snapshot.spec.trainer
    assert trainer and trainer.output
    name = f"{owner.prefix}-download-{secrets.token_hex(2)}"
    # The trainer's image, since the cluster is known to have that one.
    settings = Settings(operator_image=image or snapshot.status.trainer_image or trainer.image)
    job = chore_job(settings, owner, trainer, name, ["sleep", str(_LIFE_SECONDS)])
    spec = job["spec"]["template"]["spec"] | {"terminationGracePeriodSeconds": 0}
    # The whole claim, since an inherited winner lies in another search's folder.
    claim = trainer.output.to_json() | {"readOnly": True}
    spec["volumes"] = [{"name": OUTPUT_VOLUME, "persistentVolumeClaim": claim}]
    spec["containers"][0]["volumeMounts"] = [
        {"name": OUTPUT_VOLUME, "mountPath": OUTPUT_ROOT, "readOnly": True}
    ]
    # Without the search's labels, by which the operator would take it for its own.
    metadata = {"name": name, "ownerReferences": job["metadata"]["ownerReferences"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@contextlib.contextmanager
def _running(cluster: Cluster, pod: Json) -> Iterator[str]:
    api, name = client.CoreV1Api(cluster.client), pod["metadata"]["name"]
    api.create_namespaced_pod(cluster.namespace, pod, _request_timeout=TIMEOUT)
    try:
        notice(f"Waiting for the pod {name}, which reads the claim.")
        deadline = time.monotonic() + _START_SECONDS
        while obstacle := _obstacle(
            api.read_namespaced_pod(name, cluster.namespace, _request_timeout=TIMEOUT).status
        ):
            if time.monotonic() > deadline:
                raise UserError(f"{name}: did not start in {_START_SECONDS} s: {obstacle}")
            time.sleep(0.3)
        yield name
    finally:
        api.delete_namespaced_pod(name, cluster.namespace, _request_timeout=TIMEOUT)


def _obstacle(status: client.V1PodStatus) -> str | None:
    """What the pod waits for. Raises UserError if waiting cannot help."""
    for container in status.container_statuses or ():
        waiting, ended = container.state.waiting, container.state.terminated
        if state := ended or (waiting if waiting and waiting.reason in _HOPELESS else None):
            raise UserError(f"{container.image}: {state.message or state.reason}. {_NEEDS}")
    if status.phase == "Running":
        return None
    unmet = [condition.message for condition in status.conditions or () if condition.message]
    return status.message or " ".join(unmet) or status.phase
