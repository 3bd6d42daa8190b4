"""The last good spec of a search on a cluster, which holds while an edit is refused.

The API server stores any edit that passes the schema, and there is no webhook to refuse the rest. So the
operator keeps the spec that it last accepted in the status, compressed since it may hold whole files.
"""

import base64
import gzip
import json

from evosearch.api.base import Json
from evosearch.api.status import SearchStatus

# These are taken from the spec as it reads now, so that a trainer can always be stopped.
_STEERING = ("requests", "suspend")


def packed(spec: Json) -> str:
    # It cannot be edited, and may be too large to be stored twice.
    kept = {name: value for name, value in spec.items() if name != "warmStart"}
    return base64.b64encode(gzip.compress(json.dumps(kept, sort_keys=True).encode(), mtime=0)).decode()


def last_accepted(status: SearchStatus) -> Json:
    """Return the spec that `packed` was given, or an empty mapping if none has been accepted."""
    return json.loads(gzip.decompress(base64.b64decode(status.accepted_spec))) if status.accepted_spec else {}


def fallbacks(written: Json, status: SearchStatus) -> list[Json]:
    """Return the specs that may hold in place of a refused one, the closest first."""
    if not (accepted := last_accepted(status)):
        return []
    accepted |= {"warmStart": written["warmStart"]} if "warmStart" in written else {}
    steering = {name: written[name] for name in _STEERING if name in written}
    return [{name: value for name, value in accepted.items() if name not in _STEERING} | steering, accepted]


def spec_in_force(written: Json, status: SearchStatus) -> Json:
    """Return the spec that the operator follows, for a program that only reads the search."""
    return [written, *fallbacks(written, status)][-1] if status.refused_edit else written
