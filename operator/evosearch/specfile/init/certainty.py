"""When `init` may take a series for the score without asking.

The order of the series only says which to examine, and how to list them in a question. A series is taken on
positive evidence alone: `doubt_about` finds nothing missing, and every other number of the run is ruled out.
"""

import enum

from evosearch.contract.series import are_alike
from evosearch.specfile.init import names
from evosearch.specfile.init.evidence import Measure
from evosearch.specfile.init.names import TEST, TRAINING, UNLABELLED


class Kind(enum.IntEnum):
    """What is measured, from the best score to the worst."""

    RETURN = enum.auto()
    """An agent's goal, even while it trains."""
    KEPT = enum.auto()
    """What the script itself goes by, other than a loss."""
    GAIN = enum.auto()
    KEPT_LOSS = enum.auto()
    """Beside this, an error may be only one of its terms."""
    ERROR = enum.auto()
    LOSS = enum.auto()
    """It changes with the settings, so any other measure compares better."""
    VAGUE = enum.auto()
    """A `score`, or a split's bare name, whose direction the run does not show."""
    SIDE = enum.auto()
    """One side or term of a score, such as a precision or a divergence."""
    UNKNOWN = enum.auto()


def kind_of(one: Measure) -> Kind:
    if not one.is_named:
        return Kind.UNKNOWN
    if names.is_a_return(one.name):
        return Kind.RETURN
    if one.is_kept and not one.is_derived:
        return Kind.KEPT_LOSS if names.is_a_loss(one.name) else Kind.KEPT
    if names.is_secondary(f"{one.title} {one.name}"):
        return Kind.SIDE
    if names.is_a_loss(one.name):
        return Kind.LOSS
    return {"Maximize": Kind.GAIN, "Minimize": Kind.ERROR, None: Kind.VAGUE}[one.direction]


def likeliest_first(measures: list[Measure]) -> list[Measure]:
    def order(one: Measure) -> tuple[int, ...]:
        split = min(one.split, UNLABELLED) if kind_of(one) == Kind.RETURN else one.split
        is_sound = one.is_named, one.is_held_out, not one.is_a_part
        # Of the forms of one measure, the plainest. A tracker gets every digit.
        form = not names.subject_of(one.title), one.sums_up, not one.series.is_single, one.series.is_reported
        return *is_sound, -split, not (one.is_derived or one.mixed), -kind_of(one), *form

    return sorted(measures, key=order, reverse=True)


def doubt_about(best: Measure, others: list[Measure], speaks_of_held_out_data: bool) -> str | None:
    """What the run fails to show of the likeliest series, in words that follow its name."""
    named, kind = [best, *(other for other in others if other.is_named)], kind_of(best)
    others = [
        other
        for other in others
        if not any(_repeats(other, one) for one in ([best] if other.is_named else named))
    ]
    if kind >= Kind.SIDE or (best.is_derived and not names.is_a_record(best.title, best.direction)):
        return "is not known as a measure of a whole model"
    if best.is_a_part and best.mixed:
        return "is printed in the same words for several splits, and the last is not the one to tune by"
    if best.is_a_part:
        return "may be of one batch, class or fold, or of the untrained model"
    is_its_goal = kind == Kind.RETURN or (kind == Kind.KEPT and best.split == UNLABELLED)
    is_the_only_one = not others and not (speaks_of_held_out_data and names.is_a_loss(best.name))
    if not (best.is_held_out or is_its_goal or is_the_only_one):
        return "is not shown to be measured on held-out data"
    if rival := next((other for other in others if _may_be_better(other, best)), None):
        return f"may not be as good a score as {rival.spelling}"
    return None


def namesakes_of(best: Measure, others: list[Measure]) -> list[Measure]:
    """Either of two measures, such as F1 and AUC, will do. One measure of two models will not."""
    return [
        other
        for other in others
        if _rank_of(other) == _rank_of(best) and names.measure_the_same(best.name, other.name)
        if not _repeats(other, best) and _may_be_of_another_model(other, best)
    ]


def alternatives_to(best: Measure, others: list[Measure]) -> list[Measure]:
    """The other measures that a user may well prefer, each once."""
    found = [best]
    for other in others:
        is_sound = kind_of(other) < Kind.SIDE and other.is_held_out and not other.is_a_part
        if is_sound and not other.is_derived and not any(_repeats(other, one) for one in found):
            found.append(other)
    return found[1:]


def _may_be_better(other: Measure, best: Measure) -> bool:
    if other.split == TRAINING or (other.is_held_out and other.split > best.split):
        return False
    # As with a validation that could not be named, or that is only known in parts.
    if (other.is_held_out and other.split < best.split) or namesakes_of(best, [other]):
        return True
    if other.is_derived or names.is_a_term(other.name):
        return False
    # What comes far more often than the score describes the training.
    is_an_evaluation = not (other.is_a_part or other.times > 2 * best.times > 2)
    may_be_held_out = other.split == UNLABELLED and is_an_evaluation and not other.is_beside_a_loss
    if names.is_a_loss(best.name):
        if other.is_held_out and other.is_named:
            return kind_of(other) != Kind.ERROR or kind_of(best) != Kind.KEPT_LOSS
        return may_be_held_out or (is_an_evaluation and not other.is_named)
    return may_be_held_out and (
        (other.is_kept and not best.is_kept) or (other.is_named and best.split == TEST)
    )


def _rank_of(one: Measure) -> tuple[int, ...]:
    return one.split, one.is_a_part, one.is_derived, kind_of(one)


def _may_be_of_another_model(other: Measure, best: Measure) -> bool:
    subject, are_single = names.subject_of(best.title), {best.series.is_single, other.series.is_single}
    if subject != names.subject_of(other.title):
        # `val_loss` is the whole of `val_kl_loss`, but `RMSE` may be a baseline for a later `LSTM RMSE`.
        is_the_whole = best.is_held_out or names.is_a_return(best.name)
        return bool(subject) or not is_the_whole or (are_single == {True} and other.span > best.span)
    return _form_of(other) == _form_of(best) and not names.is_a_return(best.name)


def _form_of(one: Measure) -> tuple[object, ...]:
    return (
        one.series.is_single,
        "pattern" in one.series.setting,
        one.is_an_average,
        names.variant_of(one.title),
    )


def _repeats(other: Measure, best: Measure) -> bool:
    """Whether it is the same measurement, printed again, perhaps as a percentage or as the best so far."""
    if (
        other.is_named
        and other.direction != best.direction
        and not names.measure_the_same(best.name, other.name)
    ):
        return False
    known = [best.series.last]
    if other.series.is_single or other.is_derived:
        known += [min(best.series.values), max(best.series.values)]
    return any(are_alike(other.series.last * scale, value) for value in known for scale in (1, 100, 0.01))
