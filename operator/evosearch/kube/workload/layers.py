"""A Job as layers of partial manifests, of which the later win."""

from typing import Any

from evosearch.api.base import Json
from evosearch.api.trainer import CONTAINER
from evosearch.kube.names import Owner

_MERGE_KEYS = {
    "containers": "name",
    "env": "name",
    "imagePullSecrets": "name",
    "volumes": "name",
    "volumeMounts": "mountPath",
}


def pod_layer(pod: Json, container: Json) -> Json:
    """Fields of the pod's spec, and of its main container."""
    return {"spec": {"template": {"spec": pod | {"containers": [{"name": CONTAINER} | container]}}}}


def ownership(owner: Owner, name: str, labels: dict[str, str]) -> Json:
    """Each pod runs once. Whether an attempt is made again is the operator's to decide."""
    labels = owner.labels() | labels
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": owner.child_metadata(name) | {"labels": labels},
        "spec": {"template": {"metadata": {"labels": labels}, "spec": {"restartPolicy": "Never"}}},
    }


def merged(*layers: Json) -> Json:
    """Containers merge by name, tolerations add up, and a variable, volume or mount replaces its namesake."""
    result: Json = {}
    for layer in layers:
        for field, value in layer.items():
            result[field] = _merged_field(field, result.get(field), value)
    return result


def _merged_field(field: str, under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return merged(under, over)
    if not (isinstance(under, list) and isinstance(over, list)):
        return under if over is None else over
    if field == "tolerations":
        return under + [toleration for toleration in over if toleration not in under]
    if not (key := _MERGE_KEYS.get(field)):
        return over
    items = {item.get(key): item for item in under}
    for item in over:
        known = items.get(item.get(key), {}) if field == "containers" else {}
        items[item.get(key)] = merged(known, item)
    return list(items.values())
