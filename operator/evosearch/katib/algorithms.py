"""Which algorithm stands in for each of Katib's, and what becomes of its settings."""

from evosearch.api.base import Json
from evosearch.katib.checkpoints import FOLDER_SETTING
from evosearch.katib.experiment import Algorithm, Notes
from evosearch.katib.parameters import number_in

_STAND_INS = {
    "random": "Random",
    "grid": "Random",
    "sobol": "Random",
    "tpe": "GP-UCB",
    "multivariate-tpe": "GP-UCB",
    "bayesianoptimization": "GP-UCB",
    "cmaes": "CMA-ES",
}
_ADVICE = {
    "hyperband": "; train for the full length under random with medianstop, which is successive halving"
}
# These tune the insides of an algorithm that is replaced.
_MOOT = ("acq_func", "acq_optimizer", "base_estimator", "gamma", "n_ei_candidates", "prior_weight", "sigma")
_MEDIAN_START_STEP = 4


def algorithm_fields(old: Algorithm, parameters: list[str], notes: Notes) -> Json:
    """The spec's `algorithm`, and perhaps its `seed`."""
    path, written = "spec.algorithm.algorithmName", old.algorithm_name
    if written == "pbt":
        return {"algorithm": _pbt(old, parameters, notes)}
    if not (name := _STAND_INS.get(written)):
        notes.refuse(path, f"{written} has no counterpart{_ADVICE.get(written, '')}")
        return {}
    if written not in ("random", "cmaes"):
        cover = ", which tries no point twice and ends when all are tried" if written == "grid" else ""
        notes.state(path, f"{written} becomes {name}{cover}")
    algorithm: Json = {"name": name}
    fields: Json = {"algorithm": algorithm}
    for setting in old.algorithm_settings:
        path = f"spec.algorithm.algorithmSettings[{setting.name}]"
        if setting.name in ("random_state", "seed"):
            fields["seed"] = number_in(setting.value, path, notes)
        elif setting.name in ("n_initial_points", "n_startup_trials") and name == "GP-UCB":
            algorithm["gpUcb"] = {"randomStarts": number_in(setting.value, path, notes)}
        elif setting.name == "restart_strategy" and name == "CMA-ES":
            algorithm["cmaes"] = {"restarts": setting.value.lower() != "none"}
            if algorithm["cmaes"]["restarts"]:
                notes.state(path, f"{setting.value} becomes restarts with the same population size")
        elif setting.name.lower() in _MOOT:
            notes.state(path, f"gives way to the defaults of {name}")
        else:
            notes.refuse(path, f"has no counterpart in {name}")
    return fields


def _pbt(old: Algorithm, parameters: list[str], notes: Notes) -> Json:
    notes.state(
        "spec.algorithm.algorithmName",
        "under PBT the worst give way to perturbed copies of the best, with their checkpoints,"
        " and the others go on unchanged",
    )
    # Katib perturbs every parameter, so none of them can be a network's shape.
    settings: Json = {"perturb": parameters}
    algorithm: Json = {"name": "PBT", "pbt": settings}
    for setting in old.algorithm_settings:
        path = f"spec.algorithm.algorithmSettings[{setting.name}]"
        if setting.name == "n_population":
            algorithm["populationSize"] = number_in(setting.value, path, notes)
        elif setting.name == "truncation_threshold":
            settings["truncation"] = number_in(setting.value, path, notes)
        elif setting.name == "resample_probability":
            settings["resampleRate"] = number_in(setting.value, path, notes)
        elif setting.name != FOLDER_SETTING:
            notes.refuse(path, "has no counterpart in PBT")
    return algorithm


def early_stopping(old: Algorithm | None, notes: Notes) -> Json:
    if not old:
        return {}
    if old.algorithm_name != "medianstop":
        notes.refuse("spec.earlyStopping.algorithmName", f"{old.algorithm_name} has no counterpart")
    first: float = _MEDIAN_START_STEP
    for setting in old.algorithm_settings:
        path = f"spec.earlyStopping.algorithmSettings[{setting.name}]"
        if setting.name == "start_step":
            first = number_in(setting.value, path, notes)
        elif setting.name == "min_trials_required":
            notes.state(path, "gives way to a comparison with all that have reached the same step")
        else:
            notes.refuse(path, "has no counterpart")
    notes.state(
        "spec.earlyStopping.algorithmName",
        f"medianstop becomes Halving: the better half goes on at reports {first}, {2 * first}, ...",
    )
    return {"earlyStopping": {"minSteps": first, "reductionFactor": 2}}
