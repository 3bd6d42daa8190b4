"""`${trialParameters.x}` as `$(name)`, or as the constant that it refers to."""

import re
from typing import Any

from evosearch.api.base import Json
from evosearch.contract.references import escape
from evosearch.katib.experiment import Job, Notes, TrialTemplate
from evosearch.katib.trial import JOB, own_container

_PLACEHOLDER = re.compile(r"\$\{trialParameters\.([^}]+)\}|\$\{trialSpec\.[^}]+\}")
_NAME, _NAMESPACE = "${trialSpec.Name}", "${trialSpec.Namespace}"
_NAMESPACE_VARIABLE = "TRIAL_NAMESPACE"
_TAKE_VARIABLES = ("command", "args", "env")


def substituted(
    trainer: Json, template: TrialTemplate, job: Job, names: dict[str, str], notes: Notes
) -> Json:
    """`names` gives each parameter's name in the search, by its name in the Experiment."""
    references = {parameter.name: parameter.reference for parameter in template.trial_parameters}
    varying = {old: f"$({new})" for old, new in names.items()}
    varying |= {_NAME: "$(EVOSEARCH_INDIVIDUAL)", _NAMESPACE: f"$({_NAMESPACE_VARIABLE})"}
    constant = _constants(job)
    used = set()

    def filled(value: Any, path: str, takes_variables: bool) -> Any:
        if isinstance(value, dict):
            return {key: filled(item, f"{path}.{key}", takes_variables) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item, path, takes_variables) for item in value]

        def replacement(match: re.Match[str]) -> str:
            reference = references.get(match[1]) if match[1] else match[0]
            used.add(reference)
            if reference in constant:
                return escape(constant[reference]) if takes_variables else constant[reference]
            if reference in varying and takes_variables:
                return varying[reference]
            if reference is None:
                notes.refuse(JOB, f"{match[0]} is not among the trialParameters")
            elif reference in varying:
                notes.refuse(
                    JOB,
                    f"{match[0]} is in {path}; only the primary container's command, args and env can vary",
                )
            else:
                notes.refuse(
                    JOB, f"{match[0]} refers to {reference}, which is no parameter and nothing in trialSpec"
                )
            return ""

        return _PLACEHOLDER.sub(replacement, value) if isinstance(value, str) else value

    trainer = {field: filled(value, field, field in _TAKE_VARIABLES) for field, value in trainer.items()}
    if _NAME in used:
        notes.state(JOB, f"{_NAME} becomes the individual's name")
    if _NAMESPACE in used:
        source = {"fieldRef": {"fieldPath": "metadata.namespace"}}
        own_container(trainer)["env"].append({"name": _NAMESPACE_VARIABLE, "valueFrom": source})
        notes.state(
            JOB, f"{_NAMESPACE} becomes the variable {_NAMESPACE_VARIABLE}, which only a cluster sets"
        )
    for name in (name for name in names if name not in used):
        notes.state("spec.parameters", f"{name} is in no placeholder, so only EVOSEARCH_PARAMETERS holds it")
    return trainer


def _constants(job: Job) -> dict[str, str]:
    values = {"Kind": job.kind, "APIVersion": job.api_version}
    values |= {f"Labels[{key}]": value for key, value in job.metadata.labels.items()}
    values |= {f"Annotations[{key}]": value for key, value in job.metadata.annotations.items()}
    return {f"${{trialSpec.{key}}}": value for key, value in values.items()}
