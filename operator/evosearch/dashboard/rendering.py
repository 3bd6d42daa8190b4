"""The dashboard's templates, and the addresses that they link to."""

import json
from typing import Any
from urllib.parse import quote

import jinja2

from evosearch.api.parameters import identity
from evosearch.contract.references import spelt
from evosearch.dashboard.rows import shown
from evosearch.report.page import templates
from evosearch.report.progress import counts_of, seconds_left, share_done
from evosearch.sources import Snapshot
from evosearch.sources.snapshot import last_score


def address(search: str, *further: str) -> str:
    return "/searches/" + "/".join(quote(part, safe="") for part in (search, *further))


def phase_of(search: Snapshot) -> str:
    """A search that is open and trains nothing is set apart from one that runs."""
    progressing = search.status.condition("Progressing")
    is_training = progressing and progressing.status == "True"
    return "Waiting" if search.state.phase == "Running" and not is_training else search.state.phase


def _as_typed(value: Any) -> str:
    """Text is quoted, so that it cannot be read as a number or as nothing."""
    return json.dumps(value, ensure_ascii=False)


_TEMPLATES = templates(jinja2.PackageLoader("evosearch.dashboard"))
_TEMPLATES.filters |= {"shown": shown, "spelt": spelt, "as_typed": _as_typed}
_TEMPLATES.globals |= {
    function.__name__: function
    for function in (address, identity, phase_of, counts_of, share_done, seconds_left, last_score)
}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
