"""What an action asks before it is done. A form is fetched once, so no update disturbs what is typed."""

from evosearch.api.parameters import as_defined
from evosearch.dashboard.rendering import render
from evosearch.sources import Source

FORMS = ("try", "budget", "stop", "retry-failed")


def form(source: Source, action: str, individual: str) -> str:
    search = source.overview()
    best = search.status.best
    return render(
        f"forms/{action}.html",
        search=search,
        individual=individual,
        best=as_defined(search.spec.parameters, best.parameters) if best else {},
        given=source.snapshot().find(individual).spec.parameters if individual else {},
    )
