"""`trainer.files` in a pod: each is an annotation, which a downward-API volume shows as a file.

So a file comes and goes with its Job, and the operator needs no right to ConfigMaps.
"""

from evosearch.api import GROUP
from evosearch.api.base import Json
from evosearch.api.trainer import CONTAINER
from evosearch.contract.invocation import FILES_MOUNT


def files_layer(files: dict[str, str], kind: str = "file", folder: str = FILES_MOUNT) -> Json:
    """The part of a Job that gives its trainer these files. Each `kind` has a volume of its own."""
    if not files:
        return {}
    annotations, items, volume = {}, [], f"evosearch-{kind}s"
    for position, (name, text) in enumerate(files.items()):
        key = f"{GROUP}/{kind}-{position}"
        annotations[key] = text
        items.append({"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}})
    mount = {"name": volume, "mountPath": folder, "readOnly": True}
    pod = {
        "volumes": [{"name": volume, "downwardAPI": {"items": items}}],
        "containers": [{"name": CONTAINER, "volumeMounts": [mount]}],
    }
    return {"spec": {"template": {"metadata": {"annotations": annotations}, "spec": pod}}}
