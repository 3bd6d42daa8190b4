"""`evosearch submit`: what is sent, in words or as manifests, and then the search's progress."""

import dataclasses
import json
import time
from pathlib import Path

from evosearch.api.reasons import Reason
from evosearch.cli import status
from evosearch.cli.terminal import notice, say
from evosearch.errors import UserError
from evosearch.report.wording import counted
from evosearch.shipping.archive import in_bytes
from evosearch.shipping.selection import IGNORED_BY_GIT, Selection
from evosearch.shipping.shipment import Choices, Shipment, prepared, with_its_project
from evosearch.sources import checked_for, manifests_of, submit
from evosearch.specfile.advice import spec_warnings
from evosearch.specfile.documents import search_in
from evosearch.specfile.overrides import overridden

_MOST_NAMED, _SECONDS_TO_NOTICE = 5, 10


def shipment_of(
    file: Path,
    name: str | None,
    settings: list[str],
    choices: Choices,
    namespace: str | None,
    context: str | None,
) -> Shipment:
    written = search_in(file, name)
    search = dataclasses.replace(written, spec=overridden(written.spec, settings))
    spec = checked_for(search, namespace or search.metadata.get("namespace"), context)
    choices = with_its_project(spec, dataclasses.replace(choices, spec_file=file))
    shipment, code = prepared(search, spec, choices), choices.code
    for warning in (*spec_warnings(spec, code or Path()), *shipment.warnings):
        notice(f"warning: {warning}")
    if code and shipment.code:
        size = in_bytes(sum(map(len, shipment.parts.values())))
        notice(f"Code: {counted(len(shipment.code.files), 'file')} of {shipment.code.root}, {size} packed.")
        # A script may well work out the path of its data, and then no warning can name it.
        if ignored := [name for name, why in shipment.code.left_out.items() if why == IGNORED_BY_GIT]:
            more = f" and {len(ignored) - _MOST_NAMED} more" * (len(ignored) > _MOST_NAMED)
            notice(f"Not sent, since git ignores them: {', '.join(ignored[:_MOST_NAMED])}{more}.")
    if shipment.data:
        data = shipment.data.selection
        notice(f"Data: {counted(len(data.files), 'file')} of {data.root}, {in_bytes(data.size)}.")
    return shipment


def show(shipment: Shipment, namespace: str | None, as_yaml: bool) -> None:
    """What would be sent. No cluster is asked."""
    if as_yaml and shipment.data:
        raise UserError("--data cannot be written as a manifest; fill a claim, and name it in trainer.data")
    if as_yaml:
        # JSON is YAML too, and kubectl cannot take one of its texts for a number or a boolean.
        print(*(json.dumps(each, indent=2) for each in manifests_of(shipment, namespace)), sep="\n---\n")
    elif shipment.code:
        _list(shipment.code)


def send(shipment: Shipment, namespace: str | None, context: str | None, watch: bool) -> int:
    """Returns the exit code."""
    source, where = submit(shipment, namespace, context, notice)
    name = shipment.search["metadata"]["name"]
    if not watch:
        say(f"Submitted {name}. To follow it: evosearch status {name} -n {where} --watch")
        return 0
    notice(f"Submitted {name} to the namespace {where}. Ctrl-C ends the watching, and the search goes on.")
    # The status trails, and would for a moment advise to submit again.
    until = time.monotonic() + _SECONDS_TO_NOTICE
    while source.overview().state.reason == Reason.SUBMITTING and time.monotonic() < until:
        time.sleep(0.2)
    status.show(source, top=5, watch=True, as_json=False)
    last = source.overview()
    return int(last.state.phase == "Failed" or last.requirements_failed)


def _list(code: Selection) -> None:
    for name, facts in code.files.items():
        say(f"{in_bytes(facts.st_size):>10}  {name}")
    for name, target in code.links.items():
        say(f"{'link':>10}  {name} -> {target}")
    for name, reason in code.left_out.items():
        say(f"{'left out':>10}  {name}, since {reason}")
