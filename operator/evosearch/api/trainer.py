"""The program that trains one individual."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from evosearch.api.base import WHOLE, Duration, FieldError, Json, Model, ObjectName
from evosearch.api.code import FUNCTION_PROGRAM, Code
from evosearch.api.metrics_file import MetricsFile

CONTAINER = "trainer"
BUNDLED_COMMAND = "evosearch-trainer"
# On a cluster the files are annotations, of which a pod may have 256 KiB. The rest is for other tools.
MAX_FILE_BYTES = 200 * 1024
_FILE_NAME = re.compile(r"(?!\.\.|\.$)[\w.@+=-]+", re.ASCII)

_OWNED_BY_THE_OPERATOR = (
    "metadata.name",
    "metadata.generateName",
    "metadata.namespace",
    "metadata.ownerReferences",
    "spec.activeDeadlineSeconds",
    "spec.backoffLimit",
    "spec.backoffLimitPerIndex",
    "spec.completionMode",
    "spec.completions",
    "spec.manualSelector",
    "spec.parallelism",
    "spec.podFailurePolicy",
    "spec.podReplacementPolicy",
    "spec.selector",
    "spec.ttlSecondsAfterFinished",
    "spec.template.spec.activeDeadlineSeconds",
    "spec.template.spec.restartPolicy",
)
_MERGED_BY_NAME = ("spec.template.spec.containers", "spec.template.spec.volumes")

Text = Annotated[str, Field(max_length=32768, pattern=r"^[^\x00]*$")]

FileText = Annotated[str, Field(max_length=MAX_FILE_BYTES, pattern=r"^[^\x00]*$")]


def _field_at(template: Json, path: str) -> Any:
    value: Any = template
    keys = path.split(".")
    for depth, key in enumerate(keys):
        if not isinstance(value, dict):
            raise FieldError(".".join(keys[:depth]), "must be a mapping")
        if (value := value.get(key)) is None:
            return None
    return value


class EnvVar(Model):
    name: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_.\-]*$", max_length=253)]
    """The variable's name."""
    value: Text = ""
    """Its value, with `$(name)` for a parameter. For `valueFrom`, use `jobTemplate`."""

    @field_validator("name")
    @classmethod
    def _is_not_reserved(cls, name: str) -> str:
        if name.startswith("EVOSEARCH_"):
            raise ValueError("names that start with EVOSEARCH_ are set by evosearch")
        return name


class Claim(Model):
    claim_name: ObjectName
    """A PersistentVolumeClaim in the search's namespace."""


class DataClaim(Claim):
    sub_path: Annotated[str, Field(min_length=1, max_length=1024)] | None = None
    """The folder on it that holds the data. If absent, its root."""


class Trainer(Model):
    image: Annotated[str, Field(min_length=1, max_length=1024)] | None = None
    """The container image. If absent, the bundled trainer image that the install names."""
    command: Annotated[list[Text], Field(max_length=256)] = []
    """The program. If absent, the image's entry point, or `evosearch-trainer` when there is no image."""
    args: Annotated[list[Text], Field(max_length=256)] = []
    """Its arguments, with `$(name)` for a parameter. No shell is involved."""
    env: Annotated[list[EnvVar], Field(max_length=256)] = []
    """Environment variables."""
    secrets: Annotated[list[ObjectName], Field(max_length=32)] = []
    """Secrets in the search's namespace. Each of their keys becomes a variable."""
    code: Code | None = None
    """The files among which the trainer starts. `evosearch submit` fills this in."""
    files: Annotated[dict[str, FileText], Field(max_length=32)] = {}
    """Files to write under `$(EVOSEARCH_FILES)`, by their path there, with `$(name)` for a parameter. In
    YAML, JSON and TOML a value keeps its type. Together they may come to 200 KiB."""
    gpus: Annotated[int, Field(ge=0, le=1024), WHOLE] = 1
    """GPUs for each individual, on each of its nodes; 0 trains on the CPU. On a cluster, leave it out if
    `jobTemplate` asks for the GPUs."""
    nodes: Annotated[int, Field(ge=1, le=256), WHOLE] = 1
    """One individual is this many pods, which start and end together. Plain `torchrun` finds the others,
    and node 0 gives the score."""
    gpu_resource: ObjectName | None = None
    """The resource to ask for, such as `amd.com/gpu`. If absent, the install's: `nvidia.com/gpu`."""
    timeout: Duration | None = None
    """The longest that one attempt may train. Waiting for a node does not count."""
    max_retries: Annotated[int, Field(ge=0, le=1000), WHOLE] = 10
    """How often an individual starts again after an eviction, preemption, lost node or deleted pod."""
    data: DataClaim | None = None
    """Mounted read-only at /data."""
    output: Claim | None = None
    """Keeps each individual's folder."""
    report: Literal["Logs", "Calls", "Status"] | None = None
    """How scores come back. Calls takes what a Python trainer passes to W&B, MLflow or TensorBoard. If
    absent, Status for the bundled image and Logs for any other."""
    metrics_file: MetricsFile | None = None
    """Scores are read from this file, and not from the log. It is a path or a glob under `EVOSEARCH_OUTPUT`,
    and holds CSV, JSON, JSON lines, TensorBoard events or a log."""
    job_template: Json = {}
    """A batch/v1 JobTemplateSpec to build on. The container is called `trainer`."""

    @field_validator("files")
    @classmethod
    def _stay_in_their_folder(cls, files: dict[str, str]) -> dict[str, str]:
        for name in files:
            if len(name) > 253 or not all(map(_FILE_NAME.fullmatch, name.split("/"))):
                raise ValueError(
                    f"{name!r} must be a relative path such as conf/model.yaml,"
                    " of up to 253 letters, digits and . _ - @ + ="
                )
            if any(other.startswith(f"{name}/") for other in files):
                raise ValueError(f"{name!r} is both a file and a folder")
        return files

    @field_validator("job_template")
    @classmethod
    def _leaves_the_operator_its_fields(cls, template: Json) -> Json:
        for key in template.keys() - {"metadata", "spec"}:
            raise FieldError(key, "is not a field of a JobTemplateSpec, which has metadata and spec")
        for path in _OWNED_BY_THE_OPERATOR:
            if _field_at(template, path) is not None:
                raise FieldError(path, "is set by the operator; see trainer.timeout and trainer.maxRetries")
        for path in _MERGED_BY_NAME:
            items = _field_at(template, path) or []
            if not isinstance(items, list) or not all(isinstance(i, dict) and "name" in i for i in items):
                raise FieldError(path, "must be a list whose items each have a name")
        return template

    @model_validator(mode="after")
    def _has_something_to_run(self) -> Self:
        if not (self.image or self.command or self.args):
            raise FieldError("command", "a trainer needs a command, an image, or args for evosearch-trainer")
        if self.metrics_file and self.report in ("Calls", "Status"):
            raise FieldError("report", f"cannot be {self.report}, since the scores come from metricsFile")
        if self.code and self.code.requirements and not self.program:
            raise FieldError("command", "is required with requirements, since it is started with their path")
        if self.nodes > 1 and self.program[:1] == [BUNDLED_COMMAND]:
            raise FieldError("nodes", "must be 1 for the bundled trainers, which train on one node")
        return self

    @property
    def program(self) -> list[str]:
        """Empty when the image's entry point is the program."""
        return self.command or ([] if self.image else [BUNDLED_COMMAND])

    @property
    def template_pod(self) -> Json:
        """The pod's spec in `jobTemplate`."""
        return _field_at(self.job_template, "spec.template.spec") or {}

    @property
    def template_container(self) -> Json:
        return next((c for c in self.template_pod.get("containers") or () if c["name"] == CONTAINER), {})

    @property
    def calls_a_function(self) -> bool:
        return FUNCTION_PROGRAM in self.command

    @property
    def reports_to_status(self) -> bool:
        is_the_users = self.image or self.metrics_file or (self.code and self.program[0] != BUNDLED_COMMAND)
        return self.report == "Status" if self.report else not is_the_users
