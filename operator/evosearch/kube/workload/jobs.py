"""The Job of one attempt: our defaults, under the user's `jobTemplate`, under what the spec and we decide."""

import hashlib
import math
from dataclasses import dataclass
from datetime import timedelta

from evosearch.api import GROUP
from evosearch.api.base import Json, seconds
from evosearch.api.code import Packages
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity
from evosearch.api.trainer import Trainer
from evosearch.api.trainer_defaults import TrainerDefaults
from evosearch.contract.invocation import invocation, repeat_folder
from evosearch.contract.log_tail import LINE_TO_REDRAW
from evosearch.contract.references import escape
from evosearch.history.roles import spec_for
from evosearch.kube.client import INDIVIDUALS, path
from evosearch.kube.names import ATTEMPT_LABEL, FENCE_LABEL, INDEX_LABEL, INDIVIDUAL_LABEL, UID_LABEL, Owner
from evosearch.kube.settings import Settings
from evosearch.kube.workload import layers
from evosearch.kube.workload.calls import with_calls
from evosearch.kube.workload.code import with_code
from evosearch.kube.workload.folders import Sweep, folder_maker
from evosearch.kube.workload.gpus import gpu_variables
from evosearch.kube.workload.layers import OUTPUT_ROOT, files_layer, merged, ownership, pod_layer, storage
from evosearch.kube.workload.nodes import nodes_layer
from evosearch.kube.workload.sidecar import with_sidecar
from evosearch.search import Search

TEMPLATE_ANNOTATION = f"{GROUP}/template"
AVOIDED_ANNOTATION = f"{GROUP}/avoided-nodes"
TIMEOUT_ANNOTATION = f"{GROUP}/timeout-seconds"
_LEAST_SECONDS_TO_START, _AMPLE_SECONDS_TO_START = 60, 900
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# Autoscalers would otherwise evict a trainer, and throw its work away, to pack their nodes.
_DO_NOT_EVICT = {
    "karpenter.sh/do-not-disrupt": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}
_PROMPT_OUTPUT = {
    # Python holds back what it prints to a pipe, scores included.
    "PYTHONUNBUFFERED": "1",
    # A container's runtime holds stderr back until a line ends, and tqdm ends none. Its frames would reach
    # the log late, cut, and glued to what is printed on stdout. Either of these ends a line with each frame,
    # and a script that passes one of the two arguments itself still gets the other.
    "TQDM_POSITION": "-1",
    "TQDM_BAR_FORMAT": "{l_bar}{bar}{r_bar}" + LINE_TO_REDRAW,
}


@dataclass(frozen=True)
class Circumstances:
    """What shapes a Job besides the spec."""

    bundled_image: str | None = None
    defaults: TrainerDefaults = TrainerDefaults()
    image_has_a_shell: bool = True
    avoided_nodes: tuple[str, ...] = ()
    """Faulty nodes on which no fence stands."""
    has_fences: bool = False
    template_has_gpus: bool = False
    longest_start: timedelta = timedelta()
    sweep: Sweep | None = None
    packages: Packages | None = None

    def digest(self, trainer: Trainer) -> str:
        """Differs if a Job that has yet to start had better be made again."""
        written = trainer.model_dump(mode="json", exclude={"timeout", "max_retries"}, exclude_defaults=True)
        around = [self.bundled_image, self.defaults.but(timeout=None).to_json(), self.image_has_a_shell]
        return hashlib.sha256(identity([written, *around]).encode()).hexdigest()[:12]


def trainer_job(
    settings: Settings, owner: Owner, search: Search, individual: Individual, circumstances: Circumstances
) -> Json:
    trainer = search.spec.trainer
    assert trainer
    name = owner.job_name(individual.index, individual.attempt)
    folder = owner.output_path(individual.index)
    parent = search.history.parent_of(individual)
    # A search that was restored has its earlier folders under its earlier name.
    parent_folder = (parent.status.output_path or owner.output_path(parent.index)) if parent else None
    parent_mount = parent_folder and f"{OUTPUT_ROOT}/{parent_folder}"
    told = invocation(search.spec, individual, search.seed, f"{OUTPUT_ROOT}/{folder}", parent=parent_mount)
    env = {"EVOSEARCH_GPUS": str(trainer.gpus)} | told.env
    if trainer.reports_to_status:
        status_path = path(INDIVIDUALS, owner.namespace, individual.name, "status")
        env = env | {"EVOSEARCH_STATUS_PATH": status_path, "EVOSEARCH_JOB": name}
        if search.spec.objective.step is not None:
            env["EVOSEARCH_STEP"] = escape(search.spec.objective.step)
    gpus = {trainer.gpu_resource or settings.gpu_resource: str(trainer.gpus)} if trainer.gpus else {}
    container: Json = {
        "image": trainer.image,
        "command": told.command,
        "args": told.args,
        "env": [{"name": variable, "value": value} for variable, value in env.items()],
        "resources": {"limits": gpus, "requests": gpus}
        if gpus and not circumstances.template_has_gpus
        else None,
    }
    labels = {
        INDIVIDUAL_LABEL: individual.name,
        INDEX_LABEL: str(individual.index),
        ATTEMPT_LABEL: str(individual.attempt),
    }
    annotations = {
        TEMPLATE_ANNOTATION: circumstances.digest(trainer),
        AVOIDED_ANNOTATION: ",".join(circumstances.avoided_nodes),
    }
    own_folder = repeat_folder(folder, individual)
    job = merged(
        # These two stand ahead of the template's variables, so that those can name them.
        pod_layer(
            {}, {"env": [variable for variable in container["env"] if "EVOSEARCH_" in variable["name"]]}
        ),
        nodes_layer(owner, name, trainer.nodes, trainer.gpus),
        _defaults(settings, owner, trainer, circumstances),
        pod_layer({}, {"env": [{"name": key, "value": value} for key, value in told.default_env.items()]}),
        trainer.job_template,
        pod_layer({}, {field: value for field, value in container.items() if value}),
        storage(trainer, own_folder, parent_folder),
        files_layer(told.files),
        _deadline(timeout_of(search, individual), circumstances.longest_start),
        circumstances.sweep.layer if circumstances.sweep else {},
        ownership(owner, name, labels),
        {"metadata": {"annotations": annotations}},
    )
    if trainer.report == "Calls":
        job = with_calls(job, circumstances.image_has_a_shell)
    pod = job["spec"]["template"]["spec"]
    if trainer.output and circumstances.image_has_a_shell:
        pod["initContainers"] = [
            folder_maker(pod, own_folder, circumstances.sweep),
            *(pod.get("initContainers") or ()),
        ]
    if circumstances.has_fences:
        # The fence's own rule repels it. Only a rule of its own has it scheduled when the fence goes.
        pod["affinity"] = apart_from(owner, FENCE_LABEL, pod.get("affinity") or {})
    if circumstances.avoided_nodes and not pod.get("nodeName"):
        pod["affinity"] = _avoiding(circumstances.avoided_nodes, pod.get("affinity") or {})
    job = with_code(job, owner, trainer, circumstances.packages)
    return with_sidecar(job, settings, search.spec, f"{OUTPUT_ROOT}/{own_folder}")


def timeout_of(search: Search, individual: Individual) -> float | None:
    trainer = spec_for(search.spec, individual).trainer
    return seconds(trainer.timeout) if trainer and trainer.timeout else None


def _deadline(timeout: float | None, longest_start: timedelta) -> Json:
    """Have the kubelet end a trainer that no operator ends. Its clock starts before the image is pulled."""
    if timeout is None:
        return {}
    to_start = max(
        _LEAST_SECONDS_TO_START, min(timeout, _AMPLE_SECONDS_TO_START), 2 * longest_start.total_seconds()
    )
    pod = {"activeDeadlineSeconds": min(math.ceil(timeout + to_start), 2**31 - 1)}
    return pod_layer(pod, {}) | {"metadata": {"annotations": {TIMEOUT_ANNOTATION: str(timeout)}}}


def account_of(owner: Owner, trainer: Trainer) -> str:
    return str(trainer.template_pod.get("serviceAccountName") or owner.prefix)


def _defaults(settings: Settings, owner: Owner, trainer: Trainer, circumstances: Circumstances) -> Json:
    defaults = circumstances.defaults
    pod: Json = {
        "enableServiceLinks": False,
        # PyTorch's data loaders outgrow a container's 64 MB of shared memory.
        "volumes": [{"name": "evosearch-shm", "emptyDir": {"medium": "Memory"}}],
    }
    container: Json = {
        "volumeMounts": [{"name": "evosearch-shm", "mountPath": "/dev/shm"}],
        "env": [
            {"name": name, "value": value}
            for name, value in (_PROMPT_OUTPUT | gpu_variables(trainer)).items()
        ],
    }
    if not trainer.template_pod.get("hostPID"):
        # Otherwise the trainer is process 1, which gets only the signals that it has a handler for.
        pod["shareProcessNamespace"] = True
    if defaults.runtime_class_name:
        pod["runtimeClassName"] = defaults.runtime_class_name
    if trainer.reports_to_status:
        pod["serviceAccountName"] = owner.prefix
    elif "serviceAccountName" not in trainer.template_pod:
        pod["automountServiceAccountToken"] = False
    if not trainer.image:
        pod["imagePullSecrets"] = settings.pull_secrets
        container["image"] = circumstances.bundled_image
    # A Job that is resumed must not start a pod beside one that is still writing to the same folder.
    job = {"podReplacementPolicy": "Failed", "template": {"metadata": {"annotations": _DO_NOT_EVICT}}}
    return merged(
        layers.restricted(trainer, defaults),
        layers.installed(defaults),
        pod_layer(pod, container),
        {"spec": job},
    )


def apart_from(owner: Owner, label: str, affinity: Json) -> Json:
    """Add that the pod shares no node with those of the search's pods that have this label."""
    others = {
        "matchLabels": {UID_LABEL: owner.uid},
        "matchExpressions": [{"key": label, "operator": "Exists"}],
    }
    terms = (affinity.get("podAntiAffinity") or {}).get(_REQUIRED) or ()
    term = {"labelSelector": others, "topologyKey": "kubernetes.io/hostname"}
    return merged(affinity, {"podAntiAffinity": {_REQUIRED: [*terms, term]}})


def _avoiding(nodes: tuple[str, ...], affinity: Json) -> Json:
    """A node has to meet one whole term, so each of the template's terms gets the exclusions."""
    required = (affinity.get("nodeAffinity") or {}).get(_REQUIRED) or {}
    exclusions = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
    terms = [
        term | {"matchFields": [*(term.get("matchFields") or ()), *exclusions]}
        for term in required.get("nodeSelectorTerms") or [{}]
    ]
    return merged(affinity, {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}})
