"""The fields of a kubeflow.org/v1beta1 Experiment. One that is not listed here is refused by name."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from evosearch.api.base import Json
from evosearch.api.parameters import identity

# Katib wants its numbers in quotes, and people leave them out.
Text = Annotated[str, BeforeValidator(lambda v: identity(v) if isinstance(v, int | float) else v)]


@dataclass
class Notes:
    """What a conversion has to say, each line beginning with a field of the Experiment."""

    substitutions: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    def state(self, path: str, substitution: str) -> None:
        self.substitutions.append(f"{path}: {substitution}")

    def refuse(self, path: str, cause: str) -> None:
        self.refusals.append(f"{path}: {cause}")


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)


class Setting(Part):
    name: str
    value: Text


class Algorithm(Part):
    algorithm_name: str
    algorithm_settings: list[Setting] = []


class Strategy(Part):
    name: str
    value: Literal["min", "max", "latest"]


class Objective(Part):
    type: Literal["maximize", "minimize"]
    goal: float | None = None
    objective_metric_name: str
    additional_metric_names: list[str] = []
    metric_strategies: list[Strategy] = []


class FeasibleSpace(Part):
    min: Text = ""
    max: Text = ""
    step: Text = ""
    values: Annotated[list[Text], Field(alias="list")] = []
    distribution: Literal["uniform", "logUniform", "normal", "logNormal", "unknown"] = "uniform"


class Parameter(Part):
    name: str
    parameter_type: Literal["double", "int", "discrete", "categorical"]
    feasible_space: FeasibleSpace


class TrialParameter(Part):
    name: str
    description: str = ""
    reference: str


class TrialTemplate(Part):
    primary_container_name: str | None = None
    primary_pod_labels: dict[str, str] = {}
    retain: bool = False
    success_condition: str = ""
    failure_condition: str = ""
    trial_parameters: list[TrialParameter] = []
    trial_spec: Json | None = None
    config_map: Json | None = None


class FileSystemPath(Part):
    path: str = ""
    kind: str | None = None
    format: Literal["TEXT", "JSON"] = "TEXT"


class Filter(Part):
    metrics_format: list[str] = []


class Source(Part):
    file_system_path: FileSystemPath = FileSystemPath()
    filter: Filter = Filter()
    http_get: Json | None = None


class Collector(Part):
    kind: str = "StdOut"
    custom_collector: Json | None = None


class MetricsCollector(Part):
    collector: Collector = Collector()
    source: Source = Source()


class Spec(Part):
    objective: Objective
    algorithm: Algorithm
    early_stopping: Algorithm | None = None
    parameters: list[Parameter] = []
    parallel_trial_count: int = 3
    max_trial_count: int | None = None
    max_failed_trial_count: int | None = None
    metrics_collector_spec: MetricsCollector = MetricsCollector()
    trial_template: TrialTemplate
    resume_policy: Literal["Never", "LongRunning", "FromVolume"] | None = None
    nas_config: Json | None = None


class Experiment(Part):
    api_version: Literal["kubeflow.org/v1beta1"]
    kind: str
    metadata: Json
    spec: Spec
    status: Any = None


# Of the Job, only what the conversion reads has a model. The rest goes into `jobTemplate` as it is.
class Open(Part):
    model_config = ConfigDict(extra="allow")


class Metadata(Open):
    labels: dict[str, Text] = {}
    annotations: dict[str, Text] = {}


class Variable(Open):
    name: str
    value: Text = ""


class Resources(Open):
    limits: Json = {}
    requests: Json = {}


class Container(Open):
    name: str
    image: str
    command: list[Text] = []
    args: list[Text] = []
    env: list[Variable] = []
    resources: Resources = Resources()
    volume_mounts: list[Json] = []
    security_context: Json = {}


class Pod(Open):
    containers: Annotated[list[Container], Field(min_length=1)]
    volumes: list[Json] = []
    security_context: Json = {}


class PodTemplate(Open):
    spec: Pod


class JobSpec(Open):
    template: PodTemplate


class Job(Part):
    api_version: str
    kind: str
    metadata: Metadata = Metadata()
    spec: JobSpec
