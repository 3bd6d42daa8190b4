"""When `init` may take a series for the score without asking.

The order of the series only says which to examine, and how to list them in a question. A series is taken on
positive evidence alone: `doubt_about` finds nothing missing, and every other number of the run is ruled out.
"""

import enum

from evosearch.contract.series import are_alike
from evosearch.specfile.init import names
from evosearch.specfile.init.evidence import Measure
from evosearch.specfile.init.names import TRAINING, UNLABELLED


class Kind(enum.IntEnum):
    """What is measured, from the best score to the worst."""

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
    if one.is_kept and not one.is_derived:
        return Kind.KEPT_LOSS if names.is_a_loss(one.name) else Kind.KEPT
    if names.is_secondary(f"{one.title} {one.name}"):
        return Kind.SIDE
    if names.is_a_loss(one.name):
        return Kind.LOSS
    return {"Maximize": Kind.GAIN, "Minimize": Kind.ERROR, None: Kind.VAGUE}[one.direction]


def likeliest_first(measures: list[Measure]) -> list[Measure]:
    def merits(one: Measure) -> tuple[int, ...]:
        is_a_return = names.is_a_return(one.name)
        # An agent's return is its goal, even while it trains.
        split = min(one.split, UNLABELLED) if is_a_return else one.split
        subject = names.subject_of(one.title)
        # The rest only chooses among the forms of one measure. A tracker gets every digit.
        form = bool(subject), not one.sums_up, one.series.is_single, not one.series.is_reported
        return (
            not one.is_named,
            one.is_a_part,
            split,
            bool(one.mixed),
            one.is_derived,
            not is_a_return,
            kind_of(one),
            *form,
        )

    return sorted(measures, key=merits)


def doubt_about(best: Measure, others: list[Measure]) -> str | None:
    """What the run fails to show of the likeliest series, in words that follow its name."""
    named, kind = [best, *(other for other in others if other.is_named)], kind_of(best)
    others = [
        other
        for other in others
        if not any(_repeats(other, one) for one in ([best] if other.is_named else named))
    ]
    if kind >= Kind.SIDE:
        return "is not known as a measure of a whole model"
    if best.is_a_part and best.mixed:
        return "is printed in the same words for several splits, and the last is not the one to tune by"
    if best.is_a_part:
        return "may be of one batch, class or fold, or of the untrained model"
    is_a_goal = names.is_a_return(best.name) or (kind == Kind.KEPT and best.split == UNLABELLED)
    is_alone = all(other.split == TRAINING != best.split and names.is_a_loss(other.name) for other in others)
    if not (best.is_held_out or is_a_goal or not others or (is_alone and best.series.is_single)):
        return "is not shown to be measured on held-out data"
    if rival := next((other for other in others if _may_be_better(other, best)), None):
        return f"may not be as good a score as {rival.spelling}"
    return None


def namesakes_of(best: Measure, others: list[Measure]) -> list[Measure]:
    """Either of two measures, such as F1 and AUC, will do. One measure of two models will not."""
    subject = names.subject_of(best.title)
    return [
        other
        for other in others
        if (other.split, other.is_a_part, kind_of(other)) == (best.split, best.is_a_part, kind_of(best))
        if other.is_derived == best.is_derived and not _repeats(other, best)
        if names.measure_the_same(best.name, other.name)
        # `val_loss` is the whole of `val_kl_loss`, and a curve's closing value is of the same model.
        if (
            (subject or (not best.is_held_out and not names.is_a_return(best.name)))
            and subject != names.subject_of(other.title)
        )
        or (subject == names.subject_of(other.title) and _are_two_of_a_kind(best, other))
    ]


def alternatives_to(best: Measure, others: list[Measure]) -> list[Measure]:
    """The other measures that a user may well prefer, each once."""
    found = [best]
    for other in others:
        is_sound = (
            kind_of(other) < Kind.SIDE and other.is_held_out and not (other.is_a_part or other.is_derived)
        )
        if is_sound and not any(_repeats(other, one) for one in found):
            found.append(other)
    return found[1:]


def _may_be_better(other: Measure, best: Measure) -> bool:
    if other.split == TRAINING:
        return False
    # As with a validation that could not be named, or that is only known in parts.
    if other.split < best.split:
        return other.is_held_out
    if namesakes_of(best, [other]):
        return True
    # What comes far more often than the score describes the training.
    is_an_evaluation = other.times <= 2 * best.times and not other.is_a_part
    if other.split > best.split and other.is_held_out:
        return False
    if other.split == UNLABELLED and other.is_kept and not best.is_kept and not other.is_derived:
        return not names.is_a_loss(other.name)
    if names.is_a_loss(best.name) and not names.is_a_term(other.name):
        is_passed_over = other.split == best.split and kind_of(other) > Kind.LOSS
        return is_an_evaluation and (is_passed_over or not other.is_named)
    return False


def _are_two_of_a_kind(best: Measure, other: Measure) -> bool:
    is_in_other_words = best.series.metric != other.series.metric and not any(
        map(str.isalpha, set(best.title) ^ set(other.title))
    )  # as with Hits@1 and Hits@10
    is_smoothed = best.is_an_average != other.is_an_average or names.is_a_return(best.name)
    forms = {(one.series.is_single, "pattern" in one.series.setting) for one in (best, other)}
    return len(forms) == 1 and not (is_in_other_words or is_smoothed)


def _repeats(other: Measure, best: Measure) -> bool:
    """Whether it is the same measurement, printed again, perhaps as a percentage or as the best so far."""
    if (
        other.is_named
        and not names.measure_the_same(best.name, other.name)
        and other.direction != best.direction
    ):
        return False
    values = best.series.values
    known = [
        best.series.last,
        *([min(values), max(values)] if other.series.is_single or other.is_derived else []),
    ]
    return any(are_alike(other.series.last * scale, value) for value in known for scale in (1, 100, 0.01))
