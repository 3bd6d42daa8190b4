"""Every number of a real run that may be a score, with what the run as a whole shows of it."""

import re
import statistics
from collections.abc import Collection
from dataclasses import replace

from evosearch.contract.series import are_alike
from evosearch.specfile.init import names
from evosearch.specfile.init.evidence import Evidence, Measure
from evosearch.specfile.init.listing import Lines, score_under, series_in, unnamed_series_in
from evosearch.specfile.init.loops import Over
from evosearch.specfile.init.names import UNLABELLED
from evosearch.specfile.init.real_run import RealRun
from evosearch.specfile.init.script import Script

_REPETITION = re.compile(
    r"(?<![a-z_-])(fold|run|trial|repeat|split|seed)[ :=#_\[]{1,3}(\d{1,2})(?![\d.]\d)", re.I
)
# What it says of its data and its threads.
_LIGHTGBM = re.compile(r"\[LightGBM\] \[\w+\] (?!Iteration)")
_SPREAD = re.compile(r"±|\+/?-")


def measures_in(run: RealRun, script: Script | None) -> list[Measure]:
    """One for each series, whatever it is."""
    lines, everything = Lines(run.log), series_in(run.log)
    evidence = Evidence(run.notes, script, lines)
    # The search hears a tracker only if its spec says so, but report() always takes precedence.
    calls_report = script and any(script.calls("report"))
    hidden = {series.metric for series in everything if series.is_reported and calls_report}
    listed = [series for series in everything if series.is_reported or series.metric not in hidden]
    measures = [evidence.measure(series, listed) for series in listed]
    measures += [evidence.measure(series, []) for series in unnamed_series_in(lines, everything)]
    losses = {one.series.sample for one in measures if names.is_a_loss(one.name) and not one.is_held_out}
    losses -= {one.series.sample for one in measures if one.is_held_out}
    measures = [
        replace(one, is_beside_a_loss=one.split == UNLABELLED and one.series.sample in losses)
        for one in measures
    ]
    return _with_their_trainings(measures, trainings_in(run.log))


def possible_scores(measures: list[Measure], settings: Collection[str]) -> list[Measure]:
    """Without what is shown to be something else. `settings` name the script's options."""
    measures = [one for one in measures if not _LIGHTGBM.match(one.series.sample)]
    named = [one for one in measures if one.is_named and not _is_a_setting(one, settings)]
    first = min((one.span[0] for one in named), default=0)
    training = [
        one.span[0] for one in named if not (one.is_held_out or one.series.is_single or one.is_a_part)
    ]
    found = [replace(one, is_a_part=True) if one.span[1] < min(training, default=0) else one for one in named]
    for one in measures:
        series = one.series
        is_constant = len(set(series.values)) == 1 and (not series.is_single or one.span[1] < first)
        is_explained = one.is_no_score or one.is_derived or _is_a_setting(one, settings)
        if not (one.is_named or series.is_a_count or is_constant or is_explained):
            found.append(one)
    return found


def is_read(one: Measure, log: bytes) -> bool:
    """A pattern may also match other lines than its own."""
    series = one.series
    return "pattern" not in series.setting or score_under(series.setting, log, False) == series.last


def trainings_in(log: bytes) -> int:
    """How many the log numbers, as in cross-validation."""
    text = log.decode(errors="replace")
    found = {(word.lower(), int(number)) for word, number in _REPETITION.findall(text)}
    endings = len(re.findall("(?i)best iteration", text))
    return max([endings, *(sum(other == word for other, _ in found) for word, _ in found)])


def _is_a_setting(one: Measure, settings: Collection[str]) -> bool:
    is_named_so = one.series.metric in settings or "target" in one.series.metric
    return one.series.label == "reference" or (is_named_so and one.series.is_single)


def _with_their_trainings(measures: list[Measure], trainings: int) -> list[Measure]:
    """Of several trainings only the mean is a whole score, which the script prints or the search takes."""
    means, found = [one for one in measures if one.is_named and _is_a_mean(one)], []
    # A nameless loop trains anew if the epochs start again within it.
    turns = Over.TRAININGS if any(one.series.starts_again for one in measures) else Over.TIME
    for one in (replace(one, over=turns) if one.over == Over.TURNS else one for one in measures):
        series = one.series
        is_once_for_each = not (series.starts_again or series.is_single) and (
            one.over == Over.TRAININGS or len(series.values) == trainings == one.times
        )
        is_repeated = series.starts_again or (trainings > 1 and one.times > 1)
        if one.is_named and _is_a_mean(one) and not series.starts_again:
            found.append(replace(one, is_a_part=one.is_a_part and one.over != Over.TRAININGS))
        elif is_once_for_each or is_repeated or any(_is_the_mean(mean, one) for mean in means):
            is_averaged = is_once_for_each and not one.is_a_part
            found.append(replace(one, over=Over.TRAININGS, is_a_part=not is_averaged))
        else:
            found.append(one)
    parts = [one for one in found if one.over == Over.TRAININGS and one.is_named and not _is_a_mean(one)]
    found = [_named_after_its_terms(one, parts) for one in found]
    terms = {term for one in found if one.is_named and _is_a_mean(one) for term in one.terms}
    found = [
        replace(one, is_a_part=True) if one.series.last in terms and not one.is_named else one
        for one in found
    ]
    return [_as_a_summary(one, parts) if parts and _is_a_mean(one) else one for one in found]


def _named_after_its_terms(mean: Measure, parts: list[Measure]) -> Measure:
    """The mean of a list that holds the trainings' scores measures what they do, whatever it is called."""
    terms = [one for one in parts if any(are_alike(one.series.last, term) for term in mean.terms[-1:])]
    if len({(one.direction, one.split) for one in terms}) != 1 or mean.times > 1:
        return mean
    if names.is_vague(mean.name):
        mean = replace(mean, name=terms[0].name, direction=terms[0].direction, is_named=True)
    return replace(mean, is_an_average=True, split=terms[0].split if mean.split == UNLABELLED else mean.split)


def _as_a_summary(mean: Measure, parts: list[Measure]) -> Measure:
    """It is measured on the data of what it sums up."""
    splits = {one.split for one in parts if _is_the_mean(mean, one)}
    splits = splits or {one.split for one in parts if one.is_held_out}
    is_placed = mean.split == UNLABELLED and len(splits) == 1
    return replace(mean, split=splits.pop() if is_placed else mean.split, sums_up=True, mixed=frozenset())


def _is_a_mean(one: Measure) -> bool:
    """Whether its last value is called that of all folds or runs. A curve may be an average of batches."""
    words = one.series.metric if one.series.is_reported else one.series.sample
    is_a_summary = one.times == 1 or re.search(r"\bstd\b", words)
    is_a_mean = is_a_summary and (one.is_an_average or names.is_an_average(words))
    return bool(is_a_mean or _SPREAD.search(words)) and not _REPETITION.search(words)


def _is_the_mean(mean: Measure, one: Measure) -> bool:
    values = one.series.values
    return len(set(values)) > 1 and are_alike(statistics.fmean(values), mean.series.last)
