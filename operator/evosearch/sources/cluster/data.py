"""Copying a folder to a search's data claim, through a short-lived pod without a GPU."""

import io
import math
import time
from collections.abc import Iterable, Iterator

from evosearch.api.base import Json
from evosearch.kube.names import DATA_LABEL
from evosearch.kube.workload.layers import OUTPUT_ROOT
from evosearch.shipping.archive import in_bytes
from evosearch.shipping.data import Data
from evosearch.sources.cluster import claim
from evosearch.sources.cluster.connection import Cluster
from evosearch.sources.cluster.search import SearchObject
from evosearch.sources.source import Notify

# The copy is made under another name, so that a trainer sees all of it or nothing. An empty folder is one
# that the kubelet made for a pod that came too early.
_LIST = (
    '[ -z "$(ls -A "$0" 2>/dev/null)" ] || { echo whole; exit; }; mkdir -p "$0.partial" && cd "$0.partial" &&'
    ' find . -type f -exec stat -c "%s %n" {} +'
)
_APPEND = 'cat >>"$0.partial/$1"'
_EXTRACT = 'tar -xof - -C "$0.partial" && { [ ! -d "$0" ] || rmdir "$0"; } && mv "$0.partial" "$0"'
_SECONDS_BETWEEN_NOTICES = 10


def place_for(data: Data, trainer: Json) -> Json:
    """The value of `trainer.data`: a folder on the claim that it names, or on one of the data's own."""
    name = (trainer.get("data") or {}).get("claimName") or f"evosearch-data-{data.digest}"
    return {"claimName": name, "subPath": f"evosearch-data/{data.digest}"}


def copy(cluster: Cluster, search: SearchObject, data: Data, notify: Notify) -> None:
    """Send what the claim lacks, down to the rest of a file that was cut short."""
    trainer, status = search.spec.trainer, search.status
    assert trainer and trainer.data
    name, folder = trainer.data.claim_name, f"{OUTPUT_ROOT}/{trainer.data.sub_path}"
    if not cluster.has("persistentvolumeclaims", name):
        _make_claim(cluster, name, data, trainer.nodes, notify)
    pod = claim.pod_with(trainer.data, search.owner, trainer, status, status.trainer_image, may_write=True)
    with claim.running(cluster, pod, notify) as run:
        listing = io.BytesIO()
        run(["sh", "-c", _LIST, folder], f"{name} could not be written to", output=listing)
        if listing.getvalue() == b"whole\n":
            notify(f"The claim {name} has this data already.")
            return
        lines = (line.partition(" ./") for line in listing.getvalue().decode(errors="replace").splitlines())
        sizes = {file: int(size) for size, _, file in lines if size.isdigit()}
        missing, files = data.missing(sizes), data.selection.files
        begun = {file: sizes[file] for file in missing if 0 < sizes.get(file, 0) < files[file].st_size}
        left = sum(files[file].st_size for file in missing) - sum(begun.values())
        notify(f"Copying {in_bytes(left)} of data to the claim {name}.")
        failure = f"the data could not be copied to {name}"
        for file, start in begun.items():
            run(["sh", "-c", _APPEND, folder, file], failure, _noting(data.content(file, start), notify))
        whole_files = data.as_tar([file for file in missing if file not in begun])
        run(["sh", "-c", _EXTRACT, folder], failure, _noting(whole_files, notify))


def _make_claim(cluster: Cluster, name: str, data: Data, nodes: int, notify: Notify) -> None:
    """It has no owner, so that the next search on this data, and a restored one, find it filled."""
    # Each file takes whole blocks, and an inode, of which ext4 makes one for every 16 KiB.
    size = f"{math.ceil((1.2 * data.selection.size + 2**14 * len(data.selection.files)) / 2**30)}Gi"
    # Every kind of storage offers the first, and only shared file systems offer the second.
    mode = "ReadWriteOnce" if nodes == 1 else "ReadWriteMany"
    body = {
        "metadata": {"name": name, "labels": {DATA_LABEL: data.digest}},
        "spec": {"accessModes": [mode], "resources": {"requests": {"storage": size}}},
    }
    cluster.call("POST", "persistentvolumeclaims", body=body)
    notify(f"Made the claim {name}: {size}, {mode}. It stays when the search is deleted.")


def _noting(pieces: Iterable[bytes], notify: Notify) -> Iterator[bytes]:
    sent, told_at = 0, time.monotonic()
    for piece in pieces:
        yield piece
        sent += len(piece)
        if time.monotonic() - told_at > _SECONDS_BETWEEN_NOTICES:
            notify(f"Sent {in_bytes(sent)}.")
            told_at = time.monotonic()
