"""`trainer.files` in a pod: each is an annotation, which a downward-API volume shows as a file.

So a file comes and goes with its Job, and the operator needs no right to ConfigMaps.
"""

from evosearch.api import GROUP
from evosearch.api.base import Json
from evosearch.api.trainer import CONTAINER
from evosearch.contract.invocation import FILES_MOUNT

_VOLUME = "evosearch-files"


def files_layer(files: dict[str, str]) -> Json:
    """The part of a Job that gives its trainer these files."""
    if not files:
        return {}
    annotations, items = {}, []
    for position, (name, text) in enumerate(files.items()):
        key = f"{GROUP}/file-{position}"
        annotations[key] = text
        items.append({"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}})
    mount = {"name": _VOLUME, "mountPath": FILES_MOUNT, "readOnly": True}
    pod = {
        "volumes": [{"name": _VOLUME, "downwardAPI": {"items": items}}],
        "containers": [{"name": CONTAINER, "volumeMounts": [mount]}],
    }
    return {"spec": {"template": {"metadata": {"annotations": annotations}, "spec": pod}}}
