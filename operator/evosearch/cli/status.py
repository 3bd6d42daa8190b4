"""`evosearch status`: one summary, printed as JSON or laid out for people."""

import itertools
import json
import shlex
import time
from collections.abc import Iterable, Iterator
from operator import itemgetter

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from evosearch.api.base import Json
from evosearch.api.finals import Finalist
from evosearch.api.status import Counts
from evosearch.cli.terminal import console, printable, say
from evosearch.cli.winner import standing
from evosearch.report.analysis.edges import bounds_touched, edges_of, widening
from evosearch.report.progress import seconds_left, share_done
from evosearch.report.wording import counted, counts_in_words, duration, in_one_line, number, percent
from evosearch.search.export import best_entry, entries_of
from evosearch.sources import Snapshot, Source

_WATCH_SECONDS = 1
_MOST_WARNINGS, _MOST_FAILURES = 5, 10
_LABEL_STYLES = {"Running": "cyan", "Succeeded": "green", "Failing": "red", "Failed": "red"}


def show(source: Source, top: int, watch: bool, as_json: bool) -> None:
    snapshots = _until_it_ends(source) if watch else [source.snapshot()]
    summaries = (_summary(snapshot, top) | _edges(snapshot, source) for snapshot in snapshots)
    output = console()
    if as_json:
        for summary in _changes(summaries):
            print(json.dumps(summary, indent=None if watch else 2), flush=True)
    elif watch and output.is_terminal:
        with Live(console=output, auto_refresh=False) as live:
            for summary in summaries:
                live.update(_laid_out(summary), refresh=True)
    else:
        for position, summary in enumerate(_changes(summaries)):
            if position > 0:
                output.print()
            output.print(_laid_out(summary))
    if summary["widen"] and not as_json:
        # Outside the table, which would break it into lines.
        say(f"\nTo widen:\n  {summary['widen']}")


def _changes(summaries: Iterable[Json]) -> Iterator[Json]:
    """Leave out the summaries in which little but the time has moved on."""
    runs = itertools.groupby(summaries, itemgetter("reason", "message", "counts", "warnings"))
    return (next(alike) for _, alike in runs)


def _until_it_ends(source: Source) -> Iterator[Snapshot]:
    while True:
        started = time.monotonic()
        snapshot = source.snapshot()
        yield snapshot
        if snapshot.is_over or snapshot.requirements_failed:
            return
        # A long history is slow to read, so reading it may take up only a fifth of the time.
        time.sleep(max(_WATCH_SECONDS, 4 * (time.monotonic() - started)))


def _summary(snapshot: Snapshot, top: int) -> Json:
    spec, status, state = snapshot.spec, snapshot.status, snapshot.state
    first = [snapshot.by_name[name] for name in itertools.islice(snapshot.ranks, top)]
    leaders = entries_of(spec, snapshot.individuals, first)
    return {
        "name": snapshot.name,
        "phase": state.phase,
        "label": state.label,
        "reason": state.reason,
        "message": state.message,
        "series": status.series,
        "question": snapshot.question and snapshot.question.to_json(),
        "algorithm": spec.algorithm.name,
        "objective": spec.objective.to_json(),
        "progress": share_done(spec, status, snapshot.time),
        "elapsedSeconds": status.running_time(snapshot.time),
        "secondsLeft": seconds_left(spec, status, snapshot.time),
        "generation": status.generation,
        "counts": status.counts.to_json(),
        "gpuHours": snapshot.gpu_hours,
        "best": best_entry(spec, snapshot.individuals),
        "finals": [finalist.to_json() for finalist in snapshot.finalists.values()],
        "top": leaders,
        "training": [
            {"individual": latest.individual, "score": latest.score}
            for latest in status.latest
            if latest.phase == "Running"
        ],
        "paretoFront": [member.to_json() for member in status.pareto_front],
        "frontSize": len(snapshot.front),
        "failures": [
            {
                "reason": failed[-1].status.reason,
                "count": len(failed),
                "last": failed[-1].name,
                "message": failed[-1].cause,
            }
            for failed in snapshot.failures
        ],
        "waitingRequests": [request.to_json() for request in snapshot.waiting_requests],
        "refusedRequests": [{"id": each.id, "message": each.message} for each in status.refused_requests],
        "warnings": [
            {"message": warning, "count": len(concerned), "last": concerned[-1].name}
            for warning, concerned in snapshot.warnings.items()
        ],
    }


def _edges(snapshot: Snapshot, source: Source) -> Json:
    edges = edges_of(snapshot)
    options = [word for setting in widening(snapshot, edges).items() for word in ("--set", "=".join(setting))]
    return {
        "edges": [
            {"parameter": edge.parameter, "side": edge.side, "message": edge.message} for edge in edges
        ],
        "boundsTouched": [
            {"parameter": edge.parameter, "side": edge.side} for edge in bounds_touched(snapshot, edges)
        ],
        "widen": shlex.join(["evosearch", "edit", *source.arguments(), *options]) if edges else None,
    }


def _laid_out(summary: Json) -> RenderableType:
    label, reason = summary["label"], summary["reason"]
    state = Text(label, _LABEL_STYLES.get(label, "yellow"))
    title = Text.assemble((summary["name"], "bold"), "  ", state, "" if reason == label else f" ({reason})")
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="dim")
    facts.add_column(overflow="fold")
    for heading, text in _facts(summary):
        facts.add_row(heading, printable(text))
    head = Group(title, printable(summary["message"]), "", facts)
    return Group(head, "", _top(summary)) if summary["top"] else head


def _facts(summary: Json) -> Iterator[tuple[str, str]]:
    left, metric = summary["secondsLeft"], summary["objective"]["metric"]
    progress = [f"{percent(summary['progress'])} in {duration(summary['elapsedSeconds'])}"]
    if left:
        progress.append(f"about {duration(left)} left")
    progress.append(f"generation {summary['generation']} of {summary['algorithm']}")
    if summary["gpuHours"]:
        progress.append(f"{summary['gpuHours']:.3g} GPU-hours")
    yield "Progress", ", ".join(progress)
    if summary["series"]:
        yield "Series", summary["series"]
    yield "Individuals", ", ".join(counts_in_words(Counts.model_validate(summary["counts"]))) or "none"
    if best := summary["best"]:
        where = " in the finals" if best["finalOf"] else ""
        yield "Best", f"{best['finalOf'] or best['name']}, {metric} {number(best['score'])}{where}"
    if ranked := summary["finals"]:
        yield "Finals", "\n".join(standing(Finalist.model_validate(finalist)) for finalist in ranked)
    if training := summary["training"]:
        yield "Training", ", ".join(f"{one['individual']} at {number(one['score'])}" for one in training)
    if front := summary["paretoFront"]:
        members = (f"{one['individual']}  {in_one_line(one['metrics'])}" for one in front)
        yield "Pareto front", "\n".join(members)
        if (left_out := summary["frontSize"] - len(front)) > 0:
            yield "", f"and {left_out:,} more between these, which `evosearch export` marks"
    for edge in summary["edges"]:
        yield "Range", edge["message"]
    if touched := ", ".join(
        "the {side} of {parameter}".format_map(each) for each in summary["boundsTouched"]
    ):
        yield (
            "Range",
            f"The best lies at {touched}, but the results do not show that a wider range would help.",
        )
    for failure in summary["failures"][:_MOST_FAILURES]:
        yield "Failed", "{count} with {reason}, last {last}: {message}".format_map(failure)
    if rarer := summary["failures"][_MOST_FAILURES:]:
        yield "", f"and {len(rarer):,} more causes, which `-o json` lists"
    if waiting := len(summary["waitingRequests"]):
        yield "Requests", "1 request waits" if waiting == 1 else f"{waiting} requests wait"
    for refusal in summary["refusedRequests"][-_MOST_WARNINGS:]:
        yield "Refused", f"{refusal['id']}: {refusal['message']}"
    for warning in summary["warnings"][:_MOST_WARNINGS]:
        concerned = counted(warning["count"], "individual")
        yield "Warning", f"{concerned}, last {warning['last']}: {warning['message']}"
    if rarer := summary["warnings"][_MOST_WARNINGS:]:
        yield "", f"and {len(rarer):,} more, which `-o json` lists"


def _top(summary: Json) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("individual", no_wrap=True)
    means = {each["individual"]: number(each["score"]) for each in summary["finals"] if "score" in each}
    for heading in ("generation", printable(summary["objective"]["metric"]), *["finals"] * bool(means)):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("parameters", overflow="fold")
    for entry in summary["top"]:
        scores = [number(entry["score"]), *[means.get(entry["name"], "")] * bool(means)]
        table.add_row(
            entry["name"], str(entry["generation"]), *scores, printable(in_one_line(entry["parameters"]))
        )
    return table
