"""`evosearch validate --log`: what a search would read in a trainer's output."""

from datetime import UTC, datetime
from pathlib import Path

from evosearch.api.base import Json, whole_if_possible
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.cli.terminal import notice, say
from evosearch.contract.log_reader import LogReader
from evosearch.contract.metrics_files.messages import read_finished
from evosearch.contract.readings import Readings
from evosearch.errors import UserError
from evosearch.report.wording import counted, in_one_line
from evosearch.search import attempts
from evosearch.search.attempt_state import Failure
from evosearch.specfile.documents import opened

_POINTS_AT_EACH_END = 10


def tried_log(spec: SearchSpec, sample: Individual, log: Path) -> Json:
    """What would become of an individual whose trainer printed this and exited with 0."""
    readings, fault = _read(spec, log)
    once = spec.model_copy(update={"repeats": 1})
    status = attempts.exited(
        once, sample, datetime.now(UTC), readings.metrics(), readings.why_missing()
    ).status
    if fault:
        status = attempts.failed(sample, datetime.now(UTC), Failure(Reason.NO_SCORE, fault)).status
    return {
        "metric": spec.objective.metric,
        "score": status.score,
        "metrics": status.metrics,
        "curve": [
            {"step": whole_if_possible(step), "score": score} for step, score in readings.curve.points()
        ],
        "warnings": readings.warnings,
        "reason": status.reason,
        "message": status.message,
    }


def _read(spec: SearchSpec, log: Path) -> tuple[Readings, str | None]:
    if spec.trainer and spec.trainer.metrics_file:
        if not log.exists():
            raise UserError(f"{log}: no such file; with trainer.metricsFile, --log takes a file or a folder")
        finished = read_finished(spec, log)
        return finished.readings, finished.fault
    reader = LogReader(spec)
    with opened(log) as stream:
        while piece := stream.read(2**20):
            reader.feed(piece)
    return reader.close(), None


def tell_of_log(tried: Json, origin: str) -> None:
    for warning in tried["warnings"]:
        notice(f"warning: {origin}: {warning}")
    if tried["reason"]:
        notice(f"error: {origin}: the log gives no score ({tried['reason']}). {tried['message']}")
    else:
        say(f"The log gives {tried['metric']} = {tried['score']!r}.")
        say(f"Metrics: {in_one_line(tried['metrics'])}")
    if tried["curve"]:
        say("\n  ".join(_curve_lines(tried["curve"], tried["metric"])))


def _curve_lines(curve: list[Json], metric: str) -> list[str]:
    rows = [f"{point['step']:>8}  {point['score']!r}" for point in curve]
    if len(rows) > 2 * _POINTS_AT_EACH_END + 1:
        rows[_POINTS_AT_EACH_END:-_POINTS_AT_EACH_END] = [f"{'...':>8}"]
    return [f"Its curve has {counted(len(curve), 'point')}:", f"{'step':>8}  {metric}", *rows]
