"""Which algorithm stands in for each of Katib's, and what becomes of its settings."""

from evosearch.api.base import Json
from evosearch.contract.references import escape
from evosearch.katib.collector import mount_an_empty_folder, moved
from evosearch.katib.experiment import Algorithm, Notes
from evosearch.katib.parameters import number_in

FOLDER_SETTING = "suggestion_trial_dir"
_PATH = f"spec.algorithm.algorithmSettings[{FOLDER_SETTING}]"
_OWN = "$(EVOSEARCH_OUTPUT)/checkpoints"
# Every attempt starts from the parent's files, since the script trains for a set length from what it finds.
_INHERIT = (
    'own=$EVOSEARCH_OUTPUT/checkpoints; rm -rf "$own" && mkdir -p "$own" || exit\n'
    '[ -z "$EVOSEARCH_PARENT" ] || cp -R "$EVOSEARCH_PARENT/checkpoints/." "${folder:-$own}" || exit\n'
)
_IN_ITS_OWN_FOLDER = f'folder=\n{_INHERIT}exec "$@"\n'
# For a path that is written into the trainer, which is $1.
_AT_A_FIXED_PATH = (
    'folder=$1; shift; found=`ls -A "$folder" 2>&1`\n'
    '[ -z "$found" ] || { echo "$folder must be an empty folder, as in a pod" >&2; exit 1; }\n'
    f'{_INHERIT}"$@" && cp -R "$folder/." "$own"\n'
)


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


def inheriting(trainer: Json, old: Algorithm, notes: Notes) -> Json:
    """Carry over `suggestion_trial_dir`, the folder of Katib's PBT.

    Katib gives each trial a copy of its parent's folder at that path, from which it resumes and to which it
    saves. Here a few lines of sh make the copy.
    """
    if old.algorithm_name != "pbt":
        return trainer
    settings = {setting.name: setting.value for setting in old.algorithm_settings}
    path = settings.get(FOLDER_SETTING, "").rstrip("/")
    if not path.startswith("/"):
        notes.refuse(_PATH, "is required, as an absolute path below /")
        return trainer
    if not trainer["command"]:
        notes.refuse(
            _PATH, "is filled before the trainer starts, so the container's command must be spelt out"
        )
    notes.state(_PATH, "is kept on a claim: add trainer.output.claimName, unless the install names a default")
    if changed := moved(trainer, path, _OWN):
        notes.state(_PATH, f"{path} becomes {_OWN}, which begins as a copy of the parent's")
        trainer, script = changed, [_IN_ITS_OWN_FOLDER, "sh"]
    else:
        notes.state(_PATH, f"no argument names {path}, so it is copied in and out, which needs a cluster")
        mount_an_empty_folder(trainer, "checkpoints", path)
        script = [_AT_A_FIXED_PATH, "sh", escape(path)]
    return trainer | {"command": ["sh", "-c", *script], "args": trainer["command"] + trainer["args"]}
