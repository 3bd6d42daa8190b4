"""`evosearch restore`."""

from pathlib import Path

from evosearch.api.errors import suggestion
from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError
from evosearch.sources import restoring
from evosearch.sources.backup import searches_in
from evosearch.specfile.documents import opened


def restore(file: Path, name: str | None, namespace: str | None, context: str | None) -> int:
    """Returns the exit code."""
    with opened(file) as stream:
        searches = searches_in(stream, str(file))
    if name is not None:
        names = [search.metadata.name for search in searches]
        if name not in names:
            raise UserError(f"{file}: has no search named {name}{suggestion(name, names)}")
        searches = [search for search in searches if search.metadata.name == name]
    exit_code = 0
    for outcome in restoring.restore(searches, namespace, context):
        where = f"{outcome.namespace}/{outcome.search.metadata.name}"
        if outcome.is_restored:
            say(f"Restored {where} with {len(outcome.search.individuals)} individuals.")
        else:
            notice(f"{where} exists, and is left as it is. To replace it, delete it first.")
            exit_code = 1
    return exit_code
