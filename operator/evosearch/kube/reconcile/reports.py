"""What trainers have written to their Individuals under `report: Status`, as readings."""

from collections.abc import Set

from evosearch.api.individual import Individual, Report
from evosearch.api.spec import SearchSpec
from evosearch.contract.readings import Readings
from evosearch.kube.names import Owner


class Reports:
    def __init__(self, owner: Owner, latest: dict[int, Report]) -> None:
        """`latest` is filled by the watch, by index."""
        self._owner, self._latest = owner, latest
        self._read: dict[int, tuple[Report | None, Readings]] = {}

    def put(self, individual: Individual, report: Report | None) -> None:
        if report:
            self._latest[individual.index] = report

    def readings(self, spec: SearchSpec, individual: Individual) -> Readings:
        """Of its current attempt. They are the same object until it reports again."""
        index, report = individual.index, self._latest.get(individual.index)
        if report and report.job != self._owner.job_name(index, individual.attempt):
            report = None
        if index not in self._read or self._read[index][0] is not report:
            readings = Readings(spec)
            if report:
                readings.add_report(report)
            self._read[index] = report, readings
        return self._read[index][1]

    def joined_with(self, logged: Readings, log_is_whole: bool, individual: Individual) -> Readings:
        """A log may have lost its start to rotation, and a report its end to an outage."""
        reported = self.readings(logged.spec, individual)
        if not log_is_whole:
            return reported
        log_curve, report_curve = logged.curve, reported.curve
        if not report_curve or (log_curve and _starts_alike(logged, reported)):
            logged.add_final(
                {name: value for name, value in reported.last.items() if name not in logged.last}
            )
            return logged
        for step, score in log_curve.points():
            if step > report_curve.steps[-1]:
                is_best = step == logged.state.best_step
                reported.add(logged.state.best if is_best else {logged.spec.objective.metric: score}, step)
        reported.add_final(logged.last)
        return reported

    def forget(self, index: int) -> None:
        self._latest.pop(index, None)

    def keep_only(self, indices: Set[int]) -> None:
        for kept in (self._latest, self._read):
            for index in kept.keys() - indices:
                del kept[index]


def _starts_alike(logged: Readings, reported: Readings) -> bool:
    has_as_many = logged.state.scores_seen >= reported.state.scores_seen
    return has_as_many and next(logged.curve.points()) == next(reported.curve.points())
