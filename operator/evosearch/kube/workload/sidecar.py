"""The container that reads `trainer.metricsFile` beside the trainer, and the reading of its log."""

import asyncio
import contextlib
import dataclasses
import json

from evosearch.api import GROUP
from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import CONTAINER
from evosearch.contract.metrics_files.messages import SidecarReader, ending_in
from evosearch.contract.metrics_files.rows import Wanted
from evosearch.contract.references import escape
from evosearch.kube.client import ApiError
from evosearch.kube.settings import Settings
from evosearch.kube.workload.logs import TrainerLog
from evosearch.kube.workload.pods import Exited
from evosearch.search.attempt_state import Ended, Failure, Lost, metrics_failure

SIDECAR = "evosearch-metrics"
_WANTED_ANNOTATION = f"{GROUP}/metrics-file"
_NOTES_FOLDER = "/evosearch"
_NOTES = f"{_NOTES_FOLDER}/leftovers.json"

_PATIENCE, _FIRST_PAUSE, _LONGEST_PAUSE = 120, 0.2, 2
# The kubelet counts every 16 KiB of a long line as a line.
_LAST_LINES, _MOST_BYTES = 16, 2**20


def check_sidecar(settings: Settings, spec: SearchSpec) -> None:
    if spec.trainer and spec.trainer.metrics_file and not settings.operator_image:
        raise SpecError(
            "spec.trainer.metricsFile: is read by a container of the operator's image, which this install"
            " does not name; start the operator with --operator-image"
        )


def with_sidecar(job: Json, settings: Settings, spec: SearchSpec, folder: str) -> Json:
    """`folder` is EVOSEARCH_OUTPUT. An init container of the sidecar's name in the template changes it."""
    if not (spec.trainer and spec.trainer.metrics_file):
        return job
    template = job["spec"]["template"]
    pod = template["spec"]
    given = pod.get("initContainers") or []
    changes: Json = next((container for container in given if container.get("name") == SIDECAR), {})
    others = [container for container in given if container is not changes]
    secrets = pod.get("imagePullSecrets") or []
    pod = pod | {
        # Last, so that what another init container puts in the folder is not taken for the trainer's.
        "initContainers": [*others, _container(pod, settings, spec, folder) | changes],
        "volumes": [*pod["volumes"], {"name": SIDECAR, "emptyDir": {}}],
        "imagePullSecrets": secrets + [secret for secret in settings.pull_secrets if secret not in secrets],
    }
    annotations = job["metadata"].get("annotations", {}) | {_WANTED_ANNOTATION: _wanted(spec)}
    metadata = job["metadata"] | {"annotations": annotations}
    return job | {"metadata": metadata, "spec": job["spec"] | {"template": template | {"spec": pod}}}


def reads_for(job: Json, spec: SearchSpec) -> bool:
    """Whether the Job's sidecar was told what the spec says today. A Job of 0.2.0 has no annotation."""
    return job["metadata"].get("annotations", {}).get(_WANTED_ANNOTATION) in (None, _wanted(spec))


def _wanted(spec: SearchSpec) -> str:
    return json.dumps(dataclasses.asdict(Wanted.of(spec)))


def _container(pod: Json, settings: Settings, spec: SearchSpec, folder: str) -> Json:
    trainer = next(container for container in pod["containers"] if container["name"] == CONTAINER)
    output = next(mount for mount in trainer["volumeMounts"] if mount["mountPath"] == folder)
    security = trainer.get("securityContext", {})
    if "runAsUser" not in pod["securityContext"] | security:
        # The trainer is whoever its image says, and only root is sure to be able to read its files.
        security = security | {"runAsUser": 0}
    wanted = escape(_wanted(spec))
    return {
        "name": SIDECAR,
        "image": settings.operator_image,
        "restartPolicy": "Always",
        "command": ["python", "-m", "evosearch.contract.metrics_files.sidecar", folder, wanted, _NOTES],
        # The trainer starts only when this passes, and so cannot write before the leftovers are noted.
        "startupProbe": {
            "exec": {"command": ["test", "-e", _NOTES]},
            "periodSeconds": 1,
            "timeoutSeconds": 10,
            "failureThreshold": 300,
        },
        "resources": {
            "requests": {"cpu": "50m", "memory": "64Mi"},
            "limits": {"cpu": "1", "memory": "512Mi"},
        },
        "securityContext": security,
        "volumeMounts": [output | {"readOnly": True}, {"name": SIDECAR, "mountPath": _NOTES_FOLDER}],
    }


class SidecarLog(TrainerLog):
    _container, _new_reader = SIDECAR, SidecarReader
    _reader: SidecarReader
    _fault: str | None = None

    @property
    def early_failure(self) -> Failure | None:
        """What is known to be wrong while the trainer still runs."""
        return metrics_failure(self._reader.too_large)

    def ending(self, state: Exited, is_whole: bool, folder: str | None) -> Ended | Lost:
        """`is_whole` is what `read_to_end` gave."""
        if not state.failure and not is_whole:
            return Lost(f"The container {SIDECAR} gave no last reading of trainer.metricsFile.")
        failure = state.failure or metrics_failure(self._reader.too_large, self._fault)
        return Ended(state.since, state.until, self.readings, failure, folder, self.tail)

    async def _read_to_end(self, is_needed: bool, state: Exited) -> bool:
        """The sidecar outlives the trainer by a moment, and its last look is waited for."""
        if self._follower:
            self._follower.cancel()
        await self.fetch_tail(state)
        clock, pause = asyncio.get_running_loop().time, _FIRST_PAUSE
        give_up_at = clock() + _PATIENCE
        while True:
            with contextlib.suppress(ApiError):
                ending = await self._last_messages(state)
                if ending is not None or state.failure:
                    await self._read_rest()
                    self._fault = self._reader.end_with(ending or [])
                    return True
            if state.failure or clock() >= give_up_at:
                return False
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _take(self, news: bytes) -> None:
        super()._take(news)
        if self._reader.too_large:
            self._context.due.set()

    async def _last_messages(self, state: Exited) -> list[Json] | None:
        stream = self._stream(SIDECAR, tailLines=_LAST_LINES, limitBytes=_MOST_BYTES)
        return ending_in(b"".join([chunk async for chunk in stream]), state.own_end)
