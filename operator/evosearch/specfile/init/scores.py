"""Which series of a real run is the score, or between which of them the user has to choose."""

import itertools
import statistics
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from evosearch.api.base import Json
from evosearch.contract.series import are_alike
from evosearch.errors import UserError
from evosearch.specfile.init import names
from evosearch.specfile.init.certainty import alternatives_to, doubt_about, likeliest_first, namesakes_of
from evosearch.specfile.init.evidence import Measure
from evosearch.specfile.init.listing import UNNAMED, score_under
from evosearch.specfile.init.loops import Over
from evosearch.specfile.init.measures import is_read, measures_in, possible_scores, trainings_in
from evosearch.specfile.init.names import TRAINING, UNLABELLED
from evosearch.specfile.init.real_run import RealRun
from evosearch.specfile.init.result_files import measures_in_files
from evosearch.specfile.init.script import Script

WINDOW = 20
"""How many of the last episodes are averaged."""
_FEWEST_POINTS, _MOST_CHOICES, _LONGEST_ENDING = 3, 10, 100_000


@dataclass(frozen=True)
class Score:
    objective: Json
    """The fields that are known. It is empty if no metric was found."""
    warnings: list[str] = field(default_factory=list)
    has_a_curve: bool = False
    comes_from_calls: bool = False
    origin: str = ""
    """Where a real run showed it."""
    measure: str = ""
    """What it measures, which its metric may not tell."""
    answer: str = ""
    """What `--metric` takes to choose it."""
    alternatives: list[str] = field(default_factory=list)
    """The flags that choose the other plausible scores, if the user was not shown those."""
    file: Path | None = None
    """Where the run wrote it, if it is to be read from a file."""

    @property
    def description(self) -> str:
        return f"{self.objective['metric']}, {self.origin}"


@dataclass(frozen=True)
class Choices:
    scores: list[Score]
    """The likeliest first."""
    doubt: str | None
    """Why the first cannot be taken without asking. If it can, the others are what a user may prefer."""


class Scores:
    def __init__(
        self, run: RealRun, script: Script | None, metric: str | None, settings: Collection[str] = ()
    ) -> None:
        """`metric` is the user's choice. `settings` name the script's options, whose values it may print."""
        self._log, self._metric = run.log, metric
        self._measures, self._files = measures_in(run, script), dict[tuple[Path | None, str], bytes]()
        self._ranked = self._ranking(self._measures, settings)
        # What is printed or tracked needs no place of its own for each trainer, so files come second.
        if not any(metric or one.is_held_out or names.is_a_return(one.name) for one in self._ranked):
            self._add_files(run, script, settings)

    def _ranking(self, measures: list[Measure], settings: Collection[str]) -> list[Measure]:
        chosen = [one for one in measures if self._metric in _answers_for(one)]
        return likeliest_first(chosen if self._metric else possible_scores(measures, settings))

    def _add_files(self, run: RealRun, script: Script | None, settings: Collection[str]) -> None:
        found = list(measures_in_files(run, script))
        self._files = {(one.file, one.series.metric): log for one, log in found}
        self._measures += [one for one, _ in found]
        ranked = self._ranking([one for one, _ in found], settings)
        is_all_there_is = not any(one.is_named and one.split != TRAINING for one in self._ranked)
        if any(self._metric or (one.is_named and (one.is_held_out or is_all_there_is)) for one in ranked):
            self._ranked = likeliest_first(self._ranked + ranked)

    def _log_of(self, one: Measure) -> bytes:
        return self._files.get((one.file, one.series.metric), self._log)

    def are_enough(self) -> bool:
        """Whether more of the run could no longer change the choice."""
        if not self._ranked or trainings_in(self._log) > 1:
            return False
        best = self._ranked[0]
        if best.is_a_part or best.over == Over.TRAININGS or not (best.is_named or self._metric):
            return False
        if names.is_a_return(best.name) and not best.is_held_out:
            return len(best.series.values) >= 2 * WINDOW
        return len(best.series.values) >= _FEWEST_POINTS and (best.is_held_out or bool(self._metric))

    def choices(self) -> Choices:
        if not self._ranked:
            raise self._no_score()
        best, *others = self._ranked
        if self._metric:
            others = namesakes_of(best, others)
            doubt = "is the name of several series" if others else None
        else:
            doubt = doubt_about(best, others, self._speaks_of_held_out_data(best)) or self._misreading(best)
            others = others if doubt else alternatives_to(best, others)
        found = itertools.islice(
            (one for one in [best, *others] if is_read(one, self._log_of(one))), _MOST_CHOICES
        )
        if not (scores := [replace(self._score(one), answer=self._answer_for(one)) for one in found]):
            raise self._no_score()
        return Choices(scores, doubt and f"{best.spelling} {doubt}")

    def _speaks_of_held_out_data(self, one: Measure) -> bool:
        """Whether any line does once the series has begun, even with no number that could be listed."""
        later = self._log[max(self._log.find(one.series.metric.encode()), 0) :][-_LONGEST_ENDING:]
        return names.split_of(names.in_english(later.decode(errors="replace"))) < UNLABELLED

    def _misreading(self, one: Measure) -> str | None:
        """The finished objective must give, from this run's log, the value that is meant."""
        objective = self._score(one).objective
        read = score_under(objective, self._log_of(one), one.series.is_reported)
        # The curve has one value for each step, and a window may hold several.
        is_right = read is not None and ("window" in objective or are_alike(read, _meant(one, objective)))
        return None if is_right else "is not read back from the log as it was printed"

    def _score(self, one: Measure) -> Score:
        series, warnings = one.series, []
        objective: Json = dict(series.setting)
        if "pattern" in objective:
            objective["metric"] = _answers_for(one)[0]
        metric = objective["metric"]
        if one.direction:
            objective["direction"] = one.direction
        if one.split == TRAINING and not names.is_a_return(one.name) and not self._metric:
            warnings.append(
                f"{metric} is measured on the training data, so the search may favour overfitting"
            )
        if one.mixed:
            warnings.append(
                f"the script prints {metric} in the same words for several splits, and only the last counts"
            )
        is_one_curve = not (series.is_single or one.mixed or one.sums_up or one.over == Over.TRAININGS)
        if one.over == Over.TRAININGS and one.is_a_part:
            warnings.append("the script trains several times, and only the last counts; print their mean")
        elif one.over == Over.TRAININGS and not one.sums_up:
            objective["aggregate"] = "Mean"
        elif is_one_curve and _is_noisy(one):
            objective |= {"aggregate": "Mean", "window": min(WINDOW, max(len(series.values) // 2, 2))}
        elif is_one_curve and one.is_kept and one.direction and one.over == Over.TIME:
            best = objective | {"aggregate": "Best"}
            # Where a step has several values, the best of them may be of another kind than the last.
            is_meant = score_under(best, self._log_of(one), series.is_reported) == _meant(one, best)
            objective = best if is_meant else objective
        has_a_curve = is_one_curve and len(series.curve) >= _FEWEST_POINTS and one.over != Over.PARTS
        origin = "which the script passes to a tracker" if series.is_reported else f"as in {series.sample!r}"
        if "pattern" in objective:
            origin = f"the {series.last:g} of {series.sample!r}"
        if one.file:
            origin = f"which the script writes to {one.file}" + ("" if series.is_reported else f", {origin}")
        from_calls = series.is_reported and not one.file
        return Score(objective, warnings, has_a_curve, from_calls, origin, one.name, file=one.file)

    def _answer_for(self, one: Measure) -> str:
        short, exact = _answers_for(one)
        return exact if sum(_answers_for(other)[0] == short for other in self._measures) > 1 else short

    def _no_score(self) -> UserError:
        wanted = f"no {self._metric}" if self._metric else "nothing that is named like a score"
        metrics = dict.fromkeys(one.series.metric for one in self._measures if one.series.metric != UNNAMED)
        if found := ", ".join(metrics):
            return UserError(f"The run reported {wanted}, only {found:.600}. Name the score with --metric.")
        return UserError(f"The run reported {wanted}. Let the script print its score, as in accuracy=0.93.")


def _meant(one: Measure, objective: Json) -> float:
    if objective.get("aggregate") == "Best":
        return (max if one.direction == "Maximize" else min)(one.series.values)
    return statistics.fmean(one.series.values) if objective.get("aggregate") == "Mean" else one.series.last


def _answers_for(one: Measure) -> list[str]:
    """The names by which `--metric` chooses it, from the shortest to the most exact."""
    setting = one.series.setting
    if "pattern" in setting:
        return [names.as_a_metric(one.name) or UNNAMED, setting["pattern"]]
    places = filter(None, [setting.get("series"), str(one.file or "")])
    return [setting["metric"], f"{setting['metric']} in {' of '.join(places) or 'the tracker'}"]


def _is_noisy(one: Measure) -> bool:
    """A single episode's return is, and so is any long training curve that turns at every other point."""
    scores = one.series.values
    if names.is_a_return(one.name) and not one.is_an_average:
        return len(scores) > _FEWEST_POINTS
    moves = [later - earlier for earlier, later in itertools.pairwise(scores)]
    turns = sum(move * next_move < 0 for move, next_move in itertools.pairwise(moves))
    return not one.is_held_out and len(scores) >= WINDOW and turns > len(scores) / 2
