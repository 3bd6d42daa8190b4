"""`trainer.code` in a pod: the working folder, the packages, and the Job that resolves them.

The kubelet mounts the Secrets that hold the code, so the operator needs no right to them. Every container
here runs the trainer's own image, so nothing else is pulled, and the files belong to the trainer's user.
"""

import hashlib
import json
import posixpath
import re
from pathlib import Path

from evosearch.api import GROUP
from evosearch.api.base import Json
from evosearch.api.code import Code, Packages
from evosearch.api.trainer import Trainer
from evosearch.contract.references import escape, names_in
from evosearch.kube.names import CODE_KEY, PACKAGES_LABEL, Owner, code_secret
from evosearch.kube.workload.chores import Chore
from evosearch.kube.workload.folders import folder_maker
from evosearch.kube.workload.layers import (
    OUTPUT_ROOT,
    OUTPUT_VOLUME,
    like_the_trainer,
    merged,
    pod_layer,
    trainer_of,
)
from evosearch.kube.workload.saved_models import keeping_models

CODE_ANNOTATION = f"{GROUP}/code"
_PARTS = {"name": "evosearch-parts", "mountPath": "/evosearch/parts", "readOnly": True}
_WORK = {"name": "evosearch-work", "mountPath": "/evosearch/work"}
_PACKAGES = {"name": "evosearch-packages", "mountPath": "/evosearch/packages"}
# One below the volume's root, so that a path such as ../data can lead somewhere.
_ROOT = f"{_WORK['mountPath']}/.project"

_UNPACK = (
    'mkdir -p "$0" && cd "$0" && cat "$1"/* | tar -xzof - &&'
    ' if [ -n "$2" ]; then mkdir -p "$(dirname "./$2")" && ln -sfn /data "./$2"; fi'
)
# A variable of the pod would replace the image's, which the operator cannot see. A shell can add to it.
_WITH_PACKAGES = 'export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$0" PATH="$0/bin:$PATH"; exec "$@"'
_WITH_PYTHON = 'exec "$(command -v python || echo python3)" -c "$0" "$@"'
_PIP_RESOURCES = {"requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"cpu": "2", "memory": "4Gi"}}
_PIP_SECONDS = 3600


def packages_digest(owner: Owner, trainer: Trainer, image: str | None) -> str | None:
    """Name the packages that the trainer needs, if any. A restored search has to install them again."""
    if not (trainer.code and trainer.code.requirements):
        return None
    return hashlib.sha256(f"{trainer.code.requirements.digest} {image} {owner.uid}".encode()).hexdigest()[:12]


def secrets_layer(trainer: Trainer, under: Json) -> Json:
    """`under` is the container that `trainer.secrets` are added to."""
    secrets = [{"secretRef": {"name": name}} for name in trainer.secrets]
    return pod_layer({}, {"envFrom": [*(under.get("envFrom") or ()), *secrets]}) if secrets else {}


def with_code(job: Json, owner: Owner, trainer: Trainer, packages: Packages | None) -> Json:
    """A trainer's Job, which starts in a folder that holds the code."""
    job = merged(job, secrets_layer(trainer, trainer.template_container))
    if not trainer.code:
        return job
    job = _unpacking(job, trainer.code)
    job = merged(
        job,
        pod_layer({}, {"workingDir": posixpath.join(_ROOT, trainer.code.working_dir or "").rstrip("/")}),
        {"metadata": {"annotations": {CODE_ANNOTATION: ",".join(trainer.code.parts)}}},
    )
    packages = packages if trainer.code.requirements else None
    container = trainer_of(job["spec"]["template"]["spec"])
    # An image's entry point is unknown here, so no shell can be put before it.
    if not (container.get("command") and (packages or trainer.output)):
        return job
    command = _with_all_variables(container)
    if packages:
        job = _with_packages(job, owner, trainer, packages)
        command = ["sh", "-c", escape(_WITH_PACKAGES), _PACKAGES["mountPath"], *command]
    if trainer.output:
        command = keeping_models(command, f"{_WORK['mountPath']}/.began", trainer.metrics_file)
    return merged(job, pod_layer({}, {"command": command}))


def _with_all_variables(container: Json) -> list[str]:
    """The container's command, for use after a shell, which may drop a variable such as `model.depth`."""
    names = [each["name"] for each in container["env"] if not re.fullmatch(r"[A-Za-z_]\w*", each["name"])]
    restoring = ["env", *(f"{name}=$({name})" for name in names)] if names else []
    return [*restoring, *container["command"]]


def _with_packages(job: Json, owner: Owner, trainer: Trainer, packages: Packages) -> Json:
    assert trainer.code
    pod = job["spec"]["template"]["spec"]
    if trainer.output:
        place = {"name": OUTPUT_VOLUME, "subPath": _packages_folder(owner, packages.digest), "readOnly": True}
        return merged(job, pod_layer({}, {"volumeMounts": [_PACKAGES | place]}))
    installer = like_the_trainer(pod) | {
        field: value for field, value in trainer_of(pod).items() if field in ("env", "envFrom")
    }
    installer |= {
        "name": _PACKAGES["name"],
        "command": _pip_command("install", trainer.code, packages.pins, _PACKAGES["mountPath"]),
        "workingDir": _ROOT,
        "volumeMounts": [*trainer_of(pod)["volumeMounts"], _PACKAGES],
    }
    more = {
        "initContainers": [*pod["initContainers"], installer],
        "volumes": [{"name": _PACKAGES["name"], "emptyDir": {}}],
    }
    return merged(job, pod_layer(more, {"volumeMounts": [_PACKAGES]}))


def code_of(job: Json) -> tuple[str, ...]:
    """The parts of the code that a trainer's Job runs."""
    return tuple(filter(None, job["metadata"]["annotations"].get(CODE_ANNOTATION, "").split(",")))


def packages_job(chore: Chore, earlier: Packages | None) -> Json:
    """The Job that resolves the requirements, and installs them if there is a claim to keep them on.

    pip gets the trainer's variables, Secrets and volumes, since those may lead to a private index.
    """
    owner, trainer = chore.owner, chore.trainer
    digest, template = packages_digest(owner, trainer, chore.image), trainer.template_container
    assert trainer.code and digest
    folder = f"{OUTPUT_ROOT}/{_packages_folder(owner, digest)}" if trainer.output else ""
    command = _pip_command("resolve", trainer.code, earlier.pins if earlier else (), folder)
    given: Json = {
        field: template[field] for field in ("env", "envFrom", "volumeMounts") if field in template
    }
    container = {
        "imagePullPolicy": template.get("imagePullPolicy"),
        "env": [variable.to_json() for variable in trainer.env if not names_in(variable.value)],
        "resources": _PIP_RESOURCES,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    job = merged(
        chore.job_on_the_folder(command),
        pod_layer({"volumes": trainer.template_pod.get("volumes") or []}, given),
        pod_layer({}, container),
        secrets_layer(trainer, template),
        {"metadata": {"labels": {PACKAGES_LABEL: digest}}},
        # The Job's own deadline would count the time in a queue, and take pip's log away.
        {"spec": {"template": {"spec": {"activeDeadlineSeconds": _PIP_SECONDS}}}},
    )
    job["spec"].pop("activeDeadlineSeconds", None)
    pod = job["spec"]["template"]["spec"]
    if trainer.output:
        pod["initContainers"] = [folder_maker(pod, owner.prefix, None)]
    return _unpacking(job, trainer.code)


def _unpacking(job: Json, code: Code) -> Json:
    pod = job["spec"]["template"]["spec"]
    unpacker: Json = like_the_trainer(pod) | {
        "name": "evosearch-code",
        "command": ["sh", "-c", escape(_UNPACK), _ROOT, _PARTS["mountPath"]],
        "args": [escape(code.data_link or "")],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        # Whatever the archive names, the working folder's volume is all that this container can write to.
        "volumeMounts": [_PARTS, _WORK],
    }
    unpacker["securityContext"] = unpacker.get("securityContext", {}) | {"readOnlyRootFilesystem": True}
    parts = [
        {"secret": {"name": code_secret(part), "items": [{"key": CODE_KEY, "path": f"{position:03d}"}]}}
        for position, part in enumerate(code.parts)
    ]
    more = {
        "initContainers": [unpacker, *(pod.get("initContainers") or ())],
        "volumes": [
            {"name": _PARTS["name"], "projected": {"sources": parts}},
            {"name": _WORK["name"], "emptyDir": {}},
        ],
    }
    return merged(job, pod_layer(more, {"workingDir": _ROOT, "volumeMounts": [_WORK]}))


def _packages_folder(owner: Owner, digest: str) -> str:
    return f"{owner.prefix}/packages-{digest}"


def _pip_command(action: str, code: Code, pins: tuple[str, ...], folder: str) -> list[str]:
    assert code.requirements
    program = Path(__file__).with_name("install_packages.py").read_text(encoding="utf-8")
    words = [_WITH_PYTHON, program, action, code.requirements.file, json.dumps(pins), folder]
    return ["sh", "-c", *map(escape, words)]
