"""Which series of a real run is the score, or between which of them the user has to choose."""

import itertools
import math
import re
import shlex
import statistics
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from evosearch.api.base import Json
from evosearch.contract.lines import ANNOUNCES_BEST
from evosearch.contract.series import are_alike
from evosearch.errors import UserError
from evosearch.specfile.init import names
from evosearch.specfile.init.evidence import Evidence, Measure
from evosearch.specfile.init.listing import UNNAMED, score_under, series_in, unnamed_series_in
from evosearch.specfile.init.names import TRAINING, UNLABELLED
from evosearch.specfile.init.real_run import RealRun
from evosearch.specfile.init.script import Script

WINDOW = 20
"""How many of the last episodes are averaged."""
_FEWEST_POINTS, _MOST_CHOICES = 3, 10
_REPETITION = re.compile(
    r"(?<![a-z_-])(fold|run|trial|repeat|split|seed)[ :=#_\[]{1,3}(\d{1,2})(?![\d.]\d)", re.I
)
_SPREAD = re.compile(r"±|\+/?-")


@dataclass(frozen=True)
class Score:
    objective: Json
    """The fields that are known. It is empty if no metric was found."""
    warnings: list[str] = field(default_factory=list)
    has_a_curve: bool = False
    comes_from_calls: bool = False
    origin: str = ""
    """Where a real run showed it."""
    answer: str = ""
    """What `--metric` takes to choose it."""

    @property
    def description(self) -> str:
        return f"{self.objective['metric']}, {self.origin}"


class Scores:
    """The series of a real run, ranked by how likely each is to be the score."""

    def __init__(
        self, run: RealRun, script: Script | None, metric: str | None, settings: Collection[str] = ()
    ) -> None:
        """`metric` is the user's choice. `settings` name the script's options, whose values it may print."""
        self._log, self._metric = run.log, metric
        evidence, everything = Evidence(run.notes, script), series_in(run.log)
        # The search hears a tracker only if its spec says so, but report() always takes precedence.
        calls_report = script and any(script.calls("report"))
        hidden = {series.metric for series in everything if series.is_reported and calls_report}
        listed = [series for series in everything if series.is_reported or series.metric not in hidden]
        self._names = list(dict.fromkeys(series.metric for series in listed))
        self._measures = [
            evidence.measure(series, listed)
            for series in listed
            if metric or not (series.label == "reference" or (series.metric in settings and series.is_single))
        ]
        if metric or not any(one.is_held_out and _is_a_score(one) for one in self._measures):
            unnamed = (evidence.measure(series, []) for series in unnamed_series_in(run.log, everything))
            self._measures += [one for one in unnamed if one.name != UNNAMED and self._is_read(one)]
        if metric:
            self._measures = [one for one in self._measures if metric in _answers_for(one)]
        self._candidates = [one for one in self._measures if metric or _is_a_score(one)]
        starts_again = any(one.series.starts_again for one in self._candidates)
        self._repetitions = max(_repetitions_in(run.log.decode(errors="replace")), 1 + starts_again)
        self._ranked = sorted(self._candidates, key=self._unlikeliness)

    def are_enough(self) -> bool:
        """Whether more of the run could no longer change the choice."""
        if self._repetitions > 1 or not self._ranked:
            return False
        best = self._ranked[0]
        if names.is_a_return(best.name) and not best.is_held_out:
            return len(best.series.values) >= 2 * WINDOW
        return len(best.series.values) >= _FEWEST_POINTS and (best.is_held_out or bool(self._metric))

    def choices(self) -> list[Score]:
        """One, if the run settles which is the score."""
        if not self._ranked:
            found = sorted(filter(_may_be_a_score, self._measures), key=lambda one: one.split)
            if not found:
                raise self._no_score()
        else:
            best = self._ranked[0]
            rivals = [one for one in self._ranked[1:] if self._cannot_be_told_apart(best, one)]
            found = [best, *rivals, *self._passed_over(best)]
            if min(best.mixed, default=TRAINING) < min(best.split, UNLABELLED) and not self._metric:
                raise _not_told_apart(best)
        return [replace(self._score(one), answer=_answer_for(one, found)) for one in found[:_MOST_CHOICES]]

    @property
    def has_a_named_score(self) -> bool:
        return bool(self._ranked)

    def _unlikeliness(self, one: Measure) -> tuple[int, ...]:
        series, is_a_return = one.series, names.is_a_return(one.name)
        is_of_all_repetitions = _sums_up(one) and (self._repetitions > 1 or self._is_a_mean(one))
        lengths = (len(other.series.values) for other in self._candidates if other.split == one.split)
        fewest_points = min((length for length in lengths if length > 1), default=math.inf)
        return (
            not is_of_all_repetitions or one.split == TRAINING,
            # An agent's return is its goal, even while it trains.
            min(one.split, UNLABELLED) if is_a_return else one.split,
            one.is_of_a_batch,
            names.is_derived(series.metric) or series.label == "best",
            "pattern" in series.setting,
            # Only the script knows whether another measure is its goal, or only a term of its loss.
            not one.is_kept,
            not one.direction,
            names.is_secondary(one.name),
            # A loss changes with its settings, so another measure compares better.
            _is_a_loss(one),
            one.direction != "Maximize",
            series.is_single,
            # What is reported for each batch is a rougher measure than what is reported for each epoch.
            not is_a_return and len(series.values) > 1.5 * fewest_points,
            # A tracker gets every digit, under a name that is exact.
            not series.is_reported,
            not series.is_chosen,
            not one.is_an_average,
            not names.is_plain(one.name),
        )

    def _is_a_mean(self, one: Measure) -> bool:
        """Whether it is the mean of another series of its name, as of folds that the log does not number."""
        # The mean of a test's parts must not outrank a validation.
        foremost = min(other.split for other in self._candidates)
        namesakes = (other for other in self._candidates if other.name.lower() == one.name.lower())
        others = (other.series for other in namesakes if other.split == foremost)
        means = (statistics.fmean(other.values) for other in others if not other.is_single)
        return any(are_alike(mean, one.series.last) for mean in means)

    def _cannot_be_told_apart(self, best: Measure, other: Measure) -> bool:
        """Either of two measures, such as F1 and AUC, will do. One of two models or losses will not."""
        name, other_name = best.series.metric, other.series.metric
        is_a_rival = name == other_name or _is_a_loss(best) or names.differ_in_subject(name, other_name)
        # Without a label, the plainer of two names is as likely to be that of the training data.
        ranks = slice(None if best.is_held_out or _is_a_loss(best) else -1)
        is_tied = is_a_rival and self._unlikeliness(best)[ranks] == self._unlikeliness(other)[ranks]
        # A split that is only inferred does not outweigh the script's own choice.
        is_contradicted = other.is_kept and not (best.is_kept or best.is_labelled or other.series.is_single)
        is_in_doubt = is_tied or (is_contradicted and other.split != TRAINING) or _is_a_diagnostic(best)
        return is_in_doubt and best.series.last != other.series.last

    def _passed_over(self, best: Measure) -> list[Measure]:
        """What has an unfamiliar name, and is likelier than a measure of the training to be the score."""
        if best.is_held_out:
            return []
        is_rough, name = _is_a_loss(best) or best.split == TRAINING, best.series.metric
        return [
            one
            for one in self._measures
            if one not in self._candidates and _may_be_a_score(one)
            if one.split != TRAINING
            if one.is_held_out or is_rough or names.differ_in_subject(name, one.series.metric)
            if self._log.rfind(one.series.metric.encode()) > self._log.find(name.encode())
        ]

    def _score(self, one: Measure) -> Score:
        series, warnings = one.series, []
        objective: Json = dict(series.setting)
        if "pattern" in objective:
            objective["metric"] = names.as_a_metric(one.name)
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
        is_one_curve = not (series.is_single or one.mixed or self._repetitions > 1)
        if self._repetitions > 1 and not (series.is_single or _sums_up(one)):
            if _REPETITION.search(series.sample) and len(series.values) == self._repetitions:
                objective["aggregate"] = "Mean"
            else:
                warnings.append("the script trains several times, and only the last counts; print their mean")
        elif is_one_curve and _is_noisy(one):
            objective |= {"aggregate": "Mean", "window": min(WINDOW, max(len(series.values) // 2, 2))}
        elif is_one_curve and one.is_kept and one.direction and not one.is_of_a_batch:
            best = objective | {"aggregate": "Best"}
            # Where a step has several values, the best of them may be of another kind than the last.
            extreme = (max if one.direction == "Maximize" else min)(series.values)
            objective = best if score_under(best, self._log, series.is_reported) == extreme else objective
        has_a_curve = len(series.curve) >= _FEWEST_POINTS and not (one.mixed or self._repetitions > 1)
        origin = "which the script passes to a tracker" if series.is_reported else f"as in {series.sample!r}"
        return Score(objective, warnings, has_a_curve, series.is_reported, origin)

    def _is_read(self, one: Measure) -> bool:
        return score_under(one.series.setting, self._log, is_reported=False) == one.series.last

    def _no_score(self) -> UserError:
        wanted = f"no {self._metric}" if self._metric else "nothing that is named like a score"
        if found := ", ".join(self._names):
            return UserError(f"The run reported {wanted}, only {found:.600}. Name the score with --metric.")
        return UserError(f"The run reported {wanted}. Let the script print its score, as in accuracy=0.93.")


def _not_told_apart(one: Measure) -> UserError:
    return UserError(
        f"The script prints {one.series.metric} in the same words for several splits, as in"
        f" {one.series.sample!r}, and the last is not the one to tune by. Let each line name its split, as in"
        f" val accuracy: 0.93, or accept the last with --metric {shlex.quote(_answers_for(one)[0])}."
    )


def _answers_for(one: Measure) -> list[str]:
    """The names by which `--metric` chooses it, from the shortest to the most exact."""
    setting = one.series.setting
    if "pattern" in setting:
        return [names.as_a_metric(one.name), setting["pattern"]]
    return [setting["metric"], f"{setting['metric']} in {setting.get('series', 'the tracker')}"]


def _answer_for(one: Measure, found: list[Measure]) -> str:
    short, exact = _answers_for(one)
    return exact if sum(_answers_for(other)[0] == short for other in found) > 1 else short


def _is_a_diagnostic(one: Measure) -> bool:
    """Whether it may only describe the training, as `policy_loss` and `explained_variance` do."""
    is_vouched_for = one.is_held_out or one.is_kept or one.series.is_single or names.is_a_return(one.name)
    return not is_vouched_for and not names.is_plain(one.name.rpartition("/")[2])


def _is_a_score(one: Measure) -> bool:
    if names.sounds_like_a_score(one.name):
        # Only its own name makes a count a score, or its total, as in `Accuracy on the test data: 63 / 200`.
        is_a_share = re.search(rf"\b{one.series.last:.0f} ?/ ?\d+\s*$", one.series.sample)
        return names.sounds_like_a_score(one.series.metric) or bool(is_a_share) or not one.series.is_a_count
    is_a_curve_of_a_split = names.is_a_split(one.series.metric) and not one.series.is_single
    return (one.is_kept or is_a_curve_of_a_split) and _may_be_a_score(one)


def _may_be_a_score(one: Measure) -> bool:
    series = one.series
    is_constant = not series.is_single and len(set(series.values)) == 1
    is_about_a_score = names.is_no_score(one.name) or names.is_derived(series.metric)
    return not (series.is_a_count or is_constant or is_about_a_score)


def _is_a_loss(one: Measure) -> bool:
    return "loss" in one.name.lower()


def _sums_up(one: Measure) -> bool:
    """Whether its last value is the mean of all folds or runs. A curve may be an average of batches."""
    words = one.series.metric if one.series.is_reported else one.series.sample
    is_a_summary = one.series.is_single or re.search(r"\bstd\b", words)
    is_a_mean = is_a_summary and (one.is_an_average or names.is_an_average(words))
    return bool(is_a_mean or _SPREAD.search(words)) and not _REPETITION.search(words)


def _is_noisy(one: Measure) -> bool:
    """A single episode's return is, and so is any long training curve that turns at every other point."""
    scores = one.series.values
    if names.is_a_return(one.name) and not one.is_an_average:
        return len(scores) > _FEWEST_POINTS
    moves = [later - earlier for earlier, later in itertools.pairwise(scores)]
    turns = sum(move * next_move < 0 for move, next_move in itertools.pairwise(moves))
    return not one.is_held_out and len(scores) >= WINDOW and turns > len(scores) / 2


def _repetitions_in(log: str) -> int:
    """How many times the script trains, as in cross-validation."""
    found = {(word.lower(), int(number)) for word, number in _REPETITION.findall(log)}
    endings = sum(bool(ANNOUNCES_BEST.search(line[-40:])) for line in log.splitlines())
    return max([endings, *(sum(other == word for other, _ in found) for word, _ in found)])
