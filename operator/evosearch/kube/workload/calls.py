"""`trainer.report: Calls` in a pod.

Python finds the file through PYTHONPATH, but a pod's variable replaces that of its image, which the operator
cannot see. So an init container of the same image saves the value that the trainer would have had, and the
file puts it back. The command is left alone, since it may be the image's entry point.
"""

from evosearch.api.base import Json
from evosearch.contract.calls import HOOK
from evosearch.kube.workload.layers import files_layer, like_the_trainer, merged, pod_layer, trainer_of

PATH_SAVER = "evosearch-path"
_HOOK_FOLDER = "/evosearch/calls"
_SAVED = {"name": PATH_SAVER, "mountPath": "/evosearch/image"}
_IN_A_SHELL = 'printf %s "$PYTHONPATH" > "$0"'
_IN_PYTHON = "import os, sys; open(sys.argv[1], 'wb').write(os.environb.get(b'PYTHONPATH', b''))"


def with_calls(job: Json, image_has_a_shell: bool) -> Json:
    pod = job["spec"]["template"]["spec"]
    program = ["sh", "-c", _IN_A_SHELL] if image_has_a_shell else ["python3", "-c", _IN_PYTHON]
    saver = like_the_trainer(pod) | {
        # A failure under the first name means that the image has no shell, and under the second it is final.
        "name": PATH_SAVER if image_has_a_shell else f"{PATH_SAVER}-python",
        "command": [*program, f"{_SAVED['mountPath']}/PYTHONPATH"],
        "volumeMounts": [_SAVED],
    }
    saver = merged({key: value for key, value in trainer_of(pod).items() if key in ("env", "envFrom")}, saver)
    return merged(
        job,
        files_layer({HOOK.name: HOOK.read_text(encoding="utf-8")}, "hook", _HOOK_FOLDER),
        pod_layer(
            {
                "initContainers": [*(pod.get("initContainers") or ()), saver],
                "volumes": [{"name": PATH_SAVER, "emptyDir": {}}],
            },
            {"env": [{"name": "PYTHONPATH", "value": _HOOK_FOLDER}], "volumeMounts": [_SAVED]},
        ),
    )
