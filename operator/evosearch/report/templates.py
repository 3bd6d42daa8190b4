"""Jinja as the report and the dashboard use it. Every value is escaped."""

import jinja2

from evosearch.report import wording
from evosearch.report.figure import DARK_COLOURS
from evosearch.report.progress import finished_count


def templates(*further: jinja2.BaseLoader) -> jinja2.Environment:
    """It finds the report's templates, and those of further loaders."""
    loader = jinja2.ChoiceLoader([*further, jinja2.PackageLoader("evosearch", "report")])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"dark_colours": DARK_COLOURS, "finished_count": finished_count}
    environment.filters |= {
        "number": wording.number,
        "brief": wording.brief,
        "duration": wording.duration,
        "counted": wording.counted,
    }
    return environment
