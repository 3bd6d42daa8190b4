"""The folder of Katib's PBT, `suggestion_trial_dir`.

Katib gives each trial a copy of its parent's folder at that path, from which it resumes and to which it
saves. Here a few lines of sh make the copy.
"""

from evosearch.api.base import Json
from evosearch.contract.references import escape
from evosearch.katib.collector import mount_an_empty_folder, moved
from evosearch.katib.experiment import Algorithm, Notes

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


def inheriting(trainer: Json, old: Algorithm, notes: Notes) -> Json:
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
