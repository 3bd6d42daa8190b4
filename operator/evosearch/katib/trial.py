"""The trial's Job as a trainer. What `trainer` has no field for stays in `jobTemplate`."""

from evosearch.api.base import Json
from evosearch.api.trainer import CONTAINER
from evosearch.katib.experiment import Container, Job, Notes, TrialTemplate
from evosearch.katib.parameters import number_in

JOB = "spec.trialTemplate.trialSpec"
POD = f"{JOB}.spec.template.spec"
_CONDITION = 'status.conditions.#(type=="{}")#|#(status=="True")#'
_RETRIES = "a trainer is started again after an eviction or a lost node, and not after its own failure"


def trainer_of(template: TrialTemplate, job: Job, notes: Notes) -> Json:
    _check_template(template, notes)
    primary = _primary(template, job, notes)
    rest = job.model_dump(include={"metadata", "spec"}, by_alias=True, exclude_unset=True)
    for field in ("name", "namespace"):
        if rest.get("metadata", {}).pop(field, None):
            notes.state(f"{JOB}.metadata.{field}", "is set by the operator")
    pod = rest["spec"]["template"]["spec"]
    container = next(container for container in pod["containers"] if container["name"] == primary.name)
    variables = container.pop("env", [])
    trainer = {
        "image": container.pop("image"),
        "command": container.pop("command", []),
        "args": container.pop("args", []),
        "env": [variable for variable in variables if "valueFrom" not in variable],
        **_gpus(container, notes),
        **_lifetime(rest["spec"], pod, notes),
        "jobTemplate": rest,
    }
    container |= {"name": CONTAINER, "env": [variable for variable in variables if "valueFrom" in variable]}
    if "runAsUser" not in primary.security_context | job.spec.template.spec.security_context:
        notes.state(
            f"{POD}.securityContext",
            "names no user, so the trainer runs as 65532; if the image needs root, set runAsUser: 0 there",
        )
    return trainer


def _check_template(template: TrialTemplate, notes: Notes) -> None:
    for field, condition, usual in (
        ("successCondition", template.success_condition, "Complete"),
        ("failureCondition", template.failure_condition, "Failed"),
    ):
        if "".join(condition.split()) not in ("", _CONDITION.format(usual)):
            notes.refuse(f"spec.trialTemplate.{field}", "cannot be changed: the trainer's exit code decides")
    if template.retain:
        notes.state("spec.trialTemplate.retain", "ended pods are deleted, and their last log lines are kept")
    if template.primary_pod_labels:
        notes.state("spec.trialTemplate.primaryPodLabels", "is not needed, since a Job has one pod")


def _primary(template: TrialTemplate, job: Job, notes: Notes) -> Container:
    containers, wanted = job.spec.template.spec.containers, template.primary_container_name
    names = [container.name for container in containers]
    if wanted not in names and (wanted or len(names) > 1):
        notes.refuse("spec.trialTemplate.primaryContainerName", f"must be one of {', '.join(names)}")
    primary = containers[names.index(wanted) if wanted in names else 0]
    if CONTAINER in names and primary.name != CONTAINER:
        notes.refuse(f"{POD}.containers", f"only the primary container may be called {CONTAINER}")
    return primary


def _gpus(container: Json, notes: Notes) -> Json:
    resources, fields = container.get("resources", {}), dict[str, object](gpus=0)
    asked = resources.get("requests", {}) | resources.get("limits", {})
    if name := next((name for name in asked if name.endswith("/gpu") or "/mig-" in name), None):
        fields["gpus"] = number_in(str(asked[name]), f"{POD}.containers[].resources.limits.{name}", notes)
        fields |= {} if name == "nvidia.com/gpu" else {"gpuResource": name}
        for amounts in ("requests", "limits"):
            resources.get(amounts, {}).pop(name, None)
    return fields


def _lifetime(job: Json, pod: Json, notes: Notes) -> Json:
    """Takes out what the operator sets on every Job."""
    for field in ("parallelism", "completions"):
        if job.pop(field, 1) != 1:
            notes.refuse(f"{JOB}.spec.{field}", "must be 1: an individual trains in one pod")
    if job.pop("backoffLimit", 0):
        notes.state(f"{JOB}.spec.backoffLimit", _RETRIES)
    if pod.pop("restartPolicy", "Never") != "Never":
        notes.state(f"{POD}.restartPolicy", _RETRIES)
    if job.pop("ttlSecondsAfterFinished", None) is not None:
        notes.state(f"{JOB}.spec.ttlSecondsAfterFinished", "a Job is deleted once its result is recorded")
    deadlines = []
    for path, holder in ((f"{JOB}.spec", job), (POD, pod)):
        if (limit := holder.pop("activeDeadlineSeconds", None)) is not None:
            deadlines.append(number_in(str(limit), f"{path}.activeDeadlineSeconds", notes))
            notes.state(f"{path}.activeDeadlineSeconds", "becomes trainer.timeout, which counts no waiting")
    return {"timeout": f"{min(deadlines)}s"} if deadlines else {}


def template_pod(trainer: Json) -> Json:
    pod: Json = trainer["jobTemplate"]["spec"]["template"]["spec"]
    return pod


def own_container(trainer: Json) -> Json:
    containers: list[Json] = template_pod(trainer)["containers"]
    return next(container for container in containers if container["name"] == CONTAINER)


def tidied(trainer: Json) -> Json:
    """Remove the fields that the conversion has emptied."""
    container, pod = own_container(trainer), template_pod(trainer)
    _drop_empty(container.get("resources", {}), "limits", "requests")
    _drop_empty(container, "resources", "env")
    if pod["containers"] == [{"name": CONTAINER}]:
        del pod["containers"]
    template = trainer["jobTemplate"]
    _drop_empty(template["spec"]["template"], "spec")
    _drop_empty(template["spec"], "template")
    _drop_empty(template, "metadata", "spec")
    _drop_empty(trainer, "command", "args", "env", "jobTemplate")
    return trainer


def _drop_empty(mapping: Json, *fields: str) -> None:
    for field in fields:
        if not mapping.get(field):
            mapping.pop(field, None)
