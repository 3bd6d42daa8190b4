"""`evosearch validate --log`: what a search would read in a trainer's output."""

from datetime import UTC, datetime
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.cli.terminal import notice, say
from evosearch.contract.log_reader import LogReader
from evosearch.contract.metrics_files.trying import read_finished
from evosearch.contract.readings import Readings
from evosearch.errors import UserError
from evosearch.report.wording import in_one_line
from evosearch.search import attempts
from evosearch.search.seen import Failure
from evosearch.specfile.documents import opened


def tried_log(spec: SearchSpec, sample: Individual, log: Path) -> Json:
    """What would become of an individual whose trainer printed this and exited with 0."""
    readings, fault = _read(spec, log)
    once = spec.model_copy(update={"repeats": 1})
    status = attempts.exited(once, sample, datetime.now(UTC), readings.metrics()).status
    if fault:
        status = attempts.failed(sample, datetime.now(UTC), Failure(Reason.NO_SCORE, fault)).status
    return {
        "metric": spec.objective.metric,
        "score": status.score,
        "metrics": status.metrics,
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
    if tried["reason"]:
        notice(f"error: {origin}: the log gives no score ({tried['reason']}). {tried['message']}")
    else:
        say(f"The log gives {tried['metric']} = {tried['score']!r}.")
        say(f"Metrics: {in_one_line(tried['metrics'])}")
