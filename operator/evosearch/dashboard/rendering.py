"""The dashboard's templates, and the addresses that they link to."""

import json
from typing import Any
from urllib.parse import quote

import jinja2

from evosearch.api.parameters import identity
from evosearch.contract.references import spelt
from evosearch.dashboard.rows import shown
from evosearch.history.roles import is_own
from evosearch.report.page import templates
from evosearch.report.wording import in_one_line
from evosearch.sources.snapshot import last_score


def address(search: str, *further: str) -> str:
    return "/searches/" + "/".join(quote(part, safe="") for part in (search, *further))


def _as_typed(value: Any) -> str:
    """Text is quoted, so that it cannot be read as a number or as nothing."""
    return json.dumps(value, ensure_ascii=False)


_TEMPLATES = templates(jinja2.PackageLoader("evosearch.dashboard"))
_TEMPLATES.filters |= {"shown": shown, "spelt": spelt, "in_one_line": in_one_line, "as_typed": _as_typed}
_TEMPLATES.globals |= {function.__name__: function for function in (address, identity, is_own, last_score)}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
