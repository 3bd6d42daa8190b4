"""Converts a Katib Experiment to an EvolutionSearch.

Each field is carried over, replaced with a note, or refused. The objective and the counts are converted
here, and the other parts in a module each.
"""

from typing import TypeVar

from pydantic import ValidationError

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.spec import MAX_INDIVIDUALS, Budget
from evosearch.katib.algorithms import algorithm_fields, early_stopping, inheriting
from evosearch.katib.collector import check_collector, collecting, reading
from evosearch.katib.command import as_katib_runs_it, substituted
from evosearch.katib.experiment import Experiment, Job, Notes, Objective, Part, Spec, TrialTemplate
from evosearch.katib.parameters import parameters_of
from evosearch.katib.trial import JOB, tidied, trainer_of
from evosearch.search import checked_spec

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MESSAGES = {"extra_forbidden": "is not a field that can be carried over", "missing": "is required"}
P = TypeVar("P", bound=Part)


def converted(document: Json) -> tuple[Json, list[str]]:
    """The search, and a line for each substitution. Raises SpecError with all that cannot be carried over."""
    experiment, notes = _read(Experiment, document, ""), Notes()
    old = experiment.spec
    parameters = parameters_of(old.parameters, notes)
    collector, metric = old.metrics_collector_spec, old.objective.objective_metric_name
    check_collector(collector, notes)
    spec = {
        "objective": _objective(old.objective, notes) | reading(collector, metric, notes),
        **algorithm_fields(old.algorithm, [parameter["name"] for parameter in parameters.values()], notes),
        "parameters": list(parameters.values()),
        **early_stopping(old.early_stopping, notes),
        "budget": _budget(old, notes),
        "parallelism": old.parallel_trial_count,
    }
    if job := _job(old.trial_template, notes):
        names = {name: parameter["name"] for name, parameter in parameters.items()}
        trainer = trainer_of(old.trial_template, job, notes)
        trainer = substituted(trainer, old.trial_template, job, names, notes)
        trainer = as_katib_runs_it(trainer, parameters.values(), notes)
        trainer = collecting(trainer, collector, metric, notes)
        spec["trainer"] = tidied(inheriting(trainer, old.algorithm, notes))
    if old.nas_config:
        notes.refuse("spec.nasConfig", "has no counterpart; see the types Sequence and NucleusGraph")
    if old.resume_policy:
        notes.state("spec.resumePolicy", "is not needed: raising the budget reopens any search")
    if experiment.status:
        notes.state("status", "is left behind, so the search starts afresh")
    if notes.refusals:
        raise SpecError(*notes.refusals)
    try:
        checked_spec(spec)
    except SpecError as error:
        raise SpecError(*(f"once converted, {problem}" for problem in error.problems)) from None
    metadata = _metadata(experiment.metadata)
    search = {"apiVersion": API_VERSION, "kind": "EvolutionSearch", "metadata": metadata, "spec": spec}
    return search, notes.substitutions


def _read(model: type[P], document: Json, prefix: str) -> P:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        problems = []
        for mistake in error.errors():
            steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in mistake["loc"])
            wrong = f"{mistake['msg'].replace('Input should', 'must')}, not {mistake['input']!r:.60}"
            message = _MESSAGES.get(mistake["type"], wrong)
            problems.append(f"{(prefix + steps).lstrip('.')}: {message}")
        raise SpecError(*problems) from None


def _metadata(old: Json) -> Json:
    """What a person wrote, without what the API server added."""
    metadata = {key: old.get(key) for key in ("name", "generateName", "namespace", "labels", "annotations")}
    if isinstance(annotations := metadata["annotations"], dict):
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != _LAST_APPLIED}
    return {key: value for key, value in metadata.items() if value}


def _objective(old: Objective, notes: Notes) -> Json:
    metric, best = old.objective_metric_name, old.type[:3]
    strategies = {strategy.name: strategy.value for strategy in old.metric_strategies}
    strategy = strategies.get(metric, best)
    if strategy not in (best, "latest"):
        notes.refuse(
            "spec.objective.metricStrategies",
            f"{strategy} takes the worst {metric} seen; a score is the best value or the last",
        )
    others = dict.fromkeys([*old.additional_metric_names, *strategies])
    if names := ", ".join(name for name in others if name != metric):
        notes.state("spec.objective.additionalMetricNames", f"{names}: kept as reported with the score")
    return {
        "metric": metric,
        "direction": old.type.title(),
        "aggregate": "Last" if strategy == "latest" else "Best",
        # Katib knows nothing of steps: each report counts, and `start_step` is a number of reports.
        "step": "",
    } | ({} if old.goal is None else {"target": old.goal})


def _budget(old: Spec, notes: Notes) -> Json:
    budget = {"maxIndividuals": MAX_INDIVIDUALS if old.max_trial_count is None else old.max_trial_count}
    if old.max_trial_count is None:
        notes.state("spec.maxTrialCount", f"is absent, and a search needs a limit: it is {MAX_INDIVIDUALS}")
    if (failures := old.max_failed_trial_count) is None:
        default = Budget.model_fields["max_failures"].default
        if (old.max_trial_count or 0) > default:
            return budget | {"maxFailures": budget["maxIndividuals"]}
        notes.state("spec.maxFailedTrialCount", f"is absent, so the search bears {default} failures")
        return budget
    # Katib fails when its count is reached, and a search when its own is passed.
    return budget | {"maxFailures": failures - 1 if failures else 0}


def _job(template: TrialTemplate, notes: Notes) -> Job | None:
    written = template.trial_spec or {}
    kind = f"{written.get('apiVersion')} {written.get('kind')}"
    if template.config_map:
        notes.refuse(
            "spec.trialTemplate.configMap", "cannot be read from here; paste its Job under trialSpec"
        )
    elif not written:
        notes.refuse(JOB, "is required")
    elif kind != "batch/v1 Job":
        notes.refuse(f"{JOB}.kind", f"is {kind}; only a batch/v1 Job can be carried over")
    else:
        try:
            return _read(Job, written, JOB)
        except SpecError as error:
            notes.refusals += error.problems
    return None
