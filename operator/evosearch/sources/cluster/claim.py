"""Reading a folder on the output claim. Only a pod can, so a short-lived one runs `tar` for us."""

import contextlib
import io
import secrets
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import websocket
from kubernetes import client, stream

from evosearch.api.base import Json
from evosearch.api.trainer import CONTAINER, Trainer
from evosearch.api.trainer_defaults import TrainerDefaults
from evosearch.errors import UserError
from evosearch.kube.names import Owner
from evosearch.kube.settings import Settings
from evosearch.kube.workload.cleanup_job import cleanup_job
from evosearch.kube.workload.layers import OUTPUT_ROOT, OUTPUT_VOLUME
from evosearch.sources.cluster.connection import TIMEOUT, Cluster
from evosearch.sources.source import Notify

_START_SECONDS = 300
# If we are killed, the pod ends by itself.
_LIFE_SECONDS = 4 * 3600
_HOPELESS = ("ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")
_NEEDS = "The pod needs an image with sleep and tar; --image names another."


def copy_folder(cluster: Cluster, pod: Json, path: str, copy: Path, notify: Notify) -> None:
    """`pod` is a `reader_pod`, and `path` is relative to its claim. An archive is left beside `copy`."""
    archive = copy.with_suffix(".tar")
    _fetch_archive(cluster, pod, path, archive, notify)
    _unpack(archive, copy, notify)


def _fetch_archive(cluster: Cluster, pod: Json, path: str, archive: Path, notify: Notify) -> None:
    api = client.CoreV1Api(cluster.client)
    with cluster.explaining(), _running(cluster, pod, notify) as name, archive.open("wb") as file:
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
        # The frames are read here, since the client's own reader keeps a copy of everything in memory.
        # A frame's first byte names its channel: standard output, standard error, or the exit status.
        errors, outcome = io.BytesIO(), io.BytesIO()
        channels: dict[int, BinaryIO] = {1: file, 2: errors, 3: outcome}
        with contextlib.suppress(websocket.WebSocketException, ConnectionError), contextlib.closing(tar):
            while frame := tar.sock.recv():
                if channel := channels.get(frame[0]):
                    channel.write(frame[1:])
        if b'"status":"Success"' not in outcome.getvalue():
            cause = errors.getvalue() or outcome.getvalue() or b"the connection was lost"
            message = cause.decode(errors="replace").strip()
            raise UserError(f"{path} could not be read from the claim: {message}")


def _unpack(archive: Path, folder: Path, notify: Notify) -> None:
    def harmless(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        try:
            return tarfile.data_filter(member, destination)
        except tarfile.FilterError as error:
            notify(f"warning: left out, since {error}")
            return None

    try:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter=harmless)
    except tarfile.TarError as error:
        raise UserError(f"the download is damaged: {error}") from None


def reader_pod(owner: Owner, trainer: Trainer, defaults: TrainerDefaults, image: str | None) -> Json:
    assert trainer.output
    name = f"{owner.prefix}-download-{secrets.token_hex(2)}"
    job = cleanup_job(Settings(), owner, trainer, defaults, name, image, ["sleep", str(_LIFE_SECONDS)])
    spec = job["spec"]["template"]["spec"] | {"terminationGracePeriodSeconds": 0}
    # It mounts the whole claim, since a restored search's winner lies in its predecessor's folder.
    claim = trainer.output.to_json() | {"readOnly": True}
    spec["volumes"] = [{"name": OUTPUT_VOLUME, "persistentVolumeClaim": claim}]
    spec["containers"][0]["volumeMounts"] = [
        {"name": OUTPUT_VOLUME, "mountPath": OUTPUT_ROOT, "readOnly": True}
    ]
    # The search's labels are left off, or the operator would take this pod for one of its own.
    of_job, of_pod = job["metadata"], job["spec"]["template"]["metadata"]
    labels = of_job["labels"] | of_pod["labels"]
    metadata = {
        "name": name,
        "labels": {label: value for label, value in labels.items() if label not in owner.labels()},
        "annotations": of_pod.get("annotations", {}),
        "ownerReferences": of_job["ownerReferences"],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@contextlib.contextmanager
def _running(cluster: Cluster, pod: Json, notify: Notify) -> Iterator[str]:
    api, name = client.CoreV1Api(cluster.client), pod["metadata"]["name"]
    api.create_namespaced_pod(cluster.namespace, pod, _request_timeout=TIMEOUT)
    try:
        notify(f"Waiting for the pod {name}, which reads the claim.")
        deadline = time.monotonic() + _START_SECONDS
        while True:
            status = api.read_namespaced_pod(name, cluster.namespace, _request_timeout=TIMEOUT).status
            _refuse_if_hopeless(status)
            if status.phase == "Running":
                break
            if time.monotonic() > deadline:
                raise UserError(f"{name}: did not start in {_START_SECONDS} s: {_obstacle(status)}")
            time.sleep(0.3)
        yield name
    finally:
        api.delete_namespaced_pod(name, cluster.namespace, _request_timeout=TIMEOUT)


def _refuse_if_hopeless(status: client.V1PodStatus) -> None:
    for container in status.container_statuses or ():
        waiting, ended = container.state.waiting, container.state.terminated
        if ended or (waiting and waiting.reason in _HOPELESS):
            state = ended or waiting
            raise UserError(f"{container.image}: {state.message or state.reason}. {_NEEDS}")


def _obstacle(status: client.V1PodStatus) -> str:
    """What a pod that is not running waits for."""
    unmet = [condition.message for condition in status.conditions or () if condition.message]
    return str(status.message or " ".join(unmet) or status.phase)
