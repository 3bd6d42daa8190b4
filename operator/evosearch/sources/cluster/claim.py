"""Reading and writing a claim. Only a pod can, so a short-lived one runs commands such as `tar` for us."""

import contextlib
import functools
import io
import secrets
import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import websocket
from kubernetes import client, stream

from evosearch.api.base import Json
from evosearch.api.status import SearchStatus
from evosearch.api.trainer import CONTAINER, Claim, Trainer
from evosearch.errors import UserError
from evosearch.kube.names import Owner
from evosearch.kube.settings import Settings
from evosearch.kube.workload.chores import Chore
from evosearch.kube.workload.layers import OUTPUT_ROOT, OUTPUT_VOLUME
from evosearch.shipping.archive import unpack
from evosearch.sources.cluster.connection import TIMEOUT, Cluster, found
from evosearch.sources.source import Notify

# A node may have to pull an image of several gigabytes.
_START_SECONDS = 900
# If we are killed, the pod ends by itself.
_LIFE_SECONDS = 4 * 3600
_HOPELESS = ("ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")
_RESOURCES = {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}}
_LOST = (websocket.WebSocketException, ConnectionError, ssl.SSLError)
_NEEDS = "The pod needs an image with sleep and tar; --image names another."


class Run(Protocol):
    def __call__(
        self,
        command: list[str],
        failure: str,
        pieces: Iterable[bytes] | None = None,
        output: BinaryIO | None = None,
    ) -> None:
        """Run a command in the pod, with `pieces` as its input. `failure` begins the message if it fails."""


def copy_folder(cluster: Cluster, pod: Json, path: str, copy: Path, notify: Notify) -> None:
    """`pod` is from `pod_with`, and `path` is relative to its claim. An archive is left beside `copy`."""
    archive = copy.with_suffix(".tar")
    with cluster.explaining(), running(cluster, pod, notify) as run, archive.open("wb") as file:
        tar = ["tar", "-c", "-f", "-", "-C", f"{OUTPUT_ROOT}/{path}", "."]
        run(tar, f"{path} could not be read from the claim", output=file)
    unpack(archive, copy, notify)


def pod_with(
    claim: Claim,
    owner: Owner,
    trainer: Trainer,
    status: SearchStatus,
    image: str | None,
    may_write: bool = False,
) -> Json:
    """A pod that has the claim at OUTPUT_ROOT, and runs as the search's trainers do."""
    name = f"{owner.prefix}-{'upload' if may_write else 'download'}-{secrets.token_hex(2)}"
    settings, command = Settings(image_pull_secrets=status.image_pull_secrets), ["sleep", str(_LIFE_SECONDS)]
    job = Chore(settings, owner, trainer, status.trainer_defaults, name, image).job(command)
    spec = job["spec"]["template"]["spec"] | {"terminationGracePeriodSeconds": 0}
    # It mounts the whole claim, since a restored search's winner lies in its predecessor's folder.
    access = {"readOnly": not may_write}
    spec["volumes"] = [
        {"name": OUTPUT_VOLUME, "persistentVolumeClaim": {"claimName": claim.claim_name} | access}
    ]
    spec["containers"][0]["volumeMounts"] = [{"name": OUTPUT_VOLUME, "mountPath": OUTPUT_ROOT} | access]
    spec["containers"][0]["resources"] = _RESOURCES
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
def running(cluster: Cluster, pod: Json, notify: Notify) -> Iterator[Run]:
    api, name = client.CoreV1Api(cluster.client), pod["metadata"]["name"]
    api.create_namespaced_pod(cluster.namespace, pod, _request_timeout=TIMEOUT)
    try:
        notify(f"Waiting for the pod {name}, which mounts the claim.")
        deadline = time.monotonic() + _START_SECONDS
        while True:
            status = api.read_namespaced_pod(name, cluster.namespace, _request_timeout=TIMEOUT).status
            _refuse_if_hopeless(status)
            if status.phase == "Running":
                break
            if time.monotonic() > deadline:
                raise UserError(f"{name}: did not start in {_START_SECONDS} s: {_obstacle(status)}")
            time.sleep(0.3)
        yield functools.partial(_run, cluster, name)
    finally:
        found(lambda: api.delete_namespaced_pod(name, cluster.namespace, _request_timeout=TIMEOUT))


def _run(
    cluster: Cluster,
    pod: str,
    command: list[str],
    failure: str,
    pieces: Iterable[bytes] | None = None,
    output: BinaryIO | None = None,
) -> None:
    session = stream.stream(
        client.CoreV1Api(cluster.client).connect_get_namespaced_pod_exec,
        pod,
        cluster.namespace,
        container=CONTAINER,
        command=command,
        stdin=pieces is not None,
        stdout=True,
        stderr=True,
        binary=True,
        _preload_content=False,
    )
    # The frames are read here, since the client's own reader keeps a copy of everything in memory.
    # A frame's first byte names its channel: standard input, output or error, or the exit status.
    errors, outcome = io.BytesIO(), io.BytesIO()
    channels = {1: output, 2: errors, 3: outcome}

    def receive() -> None:
        with contextlib.suppress(*_LOST):
            while frame := session.sock.recv():
                if channel := channels.get(frame[0]):
                    channel.write(frame[1:])

    # A command that fails stops reading, and only the closing of the socket then ends the sending.
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(receive)
        received.add_done_callback(lambda _: _hang_up(session))
        try:
            with contextlib.suppress(*_LOST):
                for piece in filter(None, pieces or ()):
                    session.sock.send_binary(b"\0" + piece)
                if pieces is not None:
                    session.close_channel(0)
            received.result()
        finally:
            _hang_up(session)
    session.sock.shutdown()
    if b'"status":"Success"' not in outcome.getvalue():
        cause = errors.getvalue() or outcome.getvalue() or b"the connection was lost"
        raise UserError(f"{failure}: {cause.decode(errors='replace').strip()[:1000]}")


def _hang_up(session: Any) -> None:
    """Wakes a thread that is reading or writing."""
    with contextlib.suppress(OSError, AttributeError):
        session.sock.sock.shutdown(socket.SHUT_RDWR)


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
