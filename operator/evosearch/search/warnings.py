"""Signs that a search's ranking means nothing, or not what its user thinks."""

from collections import Counter
from collections.abc import Iterator

from evosearch.api.direction import direction_of
from evosearch.api.finals import Finalist
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.contract.passing import unpassed_parameters
from evosearch.history import History
from evosearch.history.roles import links_of
from evosearch.search.validation import mistakes_in

# Two equal scores may be chance. With a parameter that nothing passes on, they are enough.
_TIES_TO_WARN = 3
_MOST_NAMED = 5
_CHILDREN_TO_WARN = 3


class Warnings:
    """It looks at each finished individual once, so a long history costs nothing."""

    def __init__(self, spec: SearchSpec) -> None:
        self._spec, self._unpassed = spec, unpassed_parameters(spec)
        self._mistakes = mistakes_in(spec)[:_MOST_NAMED]
        """A new search is refused for these. One that has begun goes on, also if an edit brought them."""
        self._pbt = _PbtWarnings(spec)
        self._looked_at = self._scored = 0
        self._first: Individual | None = None
        self._scores_differ = self._points_differ = False
        self._by_command: dict[int, Individual] = {}
        """The first scored individual for each setting of the parameters that are passed on."""
        self._unpassed_tie = self._unpassed_matter = False

    def about(self, history: History, status: SearchStatus, is_over: bool = True) -> tuple[str, ...]:
        for individual in history.finished[self._looked_at :]:
            if individual.status.score is not None:
                self._note(individual)
            if parent := history.parent_of(individual):
                self._pbt.note(individual, parent)
        self._looked_at = len(history.finished)
        return (
            *_from_the_operator(status),
            *self._mistakes,
            *self._about_ties(),
            *_about_a_single_generation(history.spec),
            *self._pbt.warnings(),
            *_about_finals(history.finalists if is_over else []),
            *_about_a_warm_start(history, status),
            *_about_directions(self._spec),
            *_about_edits(status),
        )

    def _note(self, individual: Individual) -> None:
        self._scored += 1
        self._first = first = self._first or individual
        self._scores_differ |= individual.status.score != first.status.score
        self._points_differ |= individual.spec.parameters != first.spec.parameters
        if self._unpassed and not self._unpassed_matter:
            parameters = individual.spec.parameters
            passed = {name: value for name, value in parameters.items() if name not in self._unpassed}
            twin = self._by_command.setdefault(hash(identity(passed)), individual)
            if twin.spec.parameters != parameters:
                self._unpassed_tie = True
                self._unpassed_matter = twin.status.score != individual.status.score

    def _about_ties(self) -> Iterator[str]:
        names = _listed(self._unpassed)
        cause = f"no argument, variable or file of the trainer uses {names}"
        is_enough = self._points_differ and (self._scored >= _TIES_TO_WARN or self._unpassed)
        if self._first and is_enough and not self._scores_differ:
            same = f"Every score is the same ({self._first.status.score:g}), so the best is only the first"
            metric = self._spec.objective.metric
            guess = f"check that the trainer uses its parameters, and that {metric} depends on them"
            yield f"{same}: {cause if self._unpassed else guess}."
        elif self._unpassed_tie and not self._unpassed_matter:
            yield f"Individuals that differ only in {names} have the same score: {cause}."


def _about_finals(standings: list[Finalist]) -> Iterator[str]:
    spreads = [finalist.spread for finalist in standings if finalist.spread is not None]
    if spreads and not any(spreads) and all(finalist.can_win for finalist in standings):
        yield (
            "In the finals, every seed gave a finalist the same score. Check that the trainer uses"
            " EVOSEARCH_SEED, or from Python trial.seed."
        )
    failed = [run.individual for finalist in standings for run in finalist.runs if run.phase == "Failed"]
    if failed and standings[0].can_win:
        yield (
            f"{len(failed)} of the finals failed, such as {failed[0]}, and a finalist that fails ranks behind"
            " the others. `evosearch retry --failed` trains them again."
        )


def _about_a_warm_start(history: History, status: SearchStatus) -> Iterator[str]:
    if status.phase == "Succeeded" and history.warm_start and not history.best:
        yield (
            "This search ended on a result of warmStart, which cannot win. Raise its budget, and it goes on"
            " from the best earlier point."
        )


def _about_directions(spec: SearchSpec) -> Iterator[str]:
    for goal in spec.goals:
        usual = direction_of(goal.metric)
        if usual and usual != goal.direction and not goal.is_direction_written:
            yield (
                f"This search {goal.direction.lower()}s {goal.metric}, as it has since it began, although"
                f" that name says {'lower' if usual == 'Minimize' else 'higher'} is better. To"
                f" {usual.lower()} it, start a new search with warmStart."
            )


def _from_the_operator(status: SearchStatus) -> Iterator[str]:
    if status.refused_edit:
        yield f"An edit was refused, and the last good spec holds until it is mended: {status.refused_edit}."
    if status.prune_problem:
        yield status.prune_problem


def _about_edits(status: SearchStatus) -> Iterator[str]:
    if status.edited_files:
        yield (
            f"{_listed(list(status.edited_files))} changed after individuals were scored, and scores from"
            " before and after are ranked together. If they cannot be compared, start again with a new --dir."
        )


def _listed(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + rest


def _about_a_single_generation(spec: SearchSpec) -> Iterator[str]:
    size, most = spec.algorithm.pbt_population, spec.budget.max_individuals
    if most and most <= size:
        yield (
            f"budget.maxIndividuals is {most}, and PBT's first generation has {size}, so nobody inherits."
            " Each stretch of a network's training counts as an individual."
        )


class _PbtWarnings:
    """Signs that individuals do not start from their parents' weights. Only a trainer can know for sure."""

    def __init__(self, spec: SearchSpec) -> None:
        self._spec = spec
        self._outcomes: Counter[str] = Counter()
        """Of the children that succeeded or failed."""
        self._start_anew = self._go_on = 0
        self._failed_after_changing: Counter[str] = Counter()
        self._safe_to_change: set[str] = set()

    def note(self, child: Individual, parent: Individual) -> None:
        status = child.status
        if status.phase == "Stopped":
            return
        self._outcomes[status.reason or status.phase] += 1
        old = parent.spec.parameters
        changed = {name for name, value in child.spec.parameters.items() if old.get(name) != value}
        if status.reason == Reason.TRAINER_FAILED and not status.curve:
            self._failed_after_changing.update(changed)
        elif status.phase == "Succeeded":
            self._safe_to_change |= changed
            if not changed and not links_of(parent).parent:
                starts_anew = self._starts_anew(child, parent)
                self._start_anew, self._go_on = (
                    self._start_anew + starts_anew,
                    self._go_on + (not starts_anew),
                )

    def warnings(self) -> Iterator[str]:
        children, succeeded = self._outcomes.total(), self._outcomes["Succeeded"]
        if children >= _CHILDREN_TO_WARN and self._outcomes[Reason.NO_SCORE] == children:
            yield (
                "Every individual that inherits has ended without a score. If the trainer counts its epochs"
                " on from the checkpoint's, give it $(EVOSEARCH_LAST_STEP) as their total."
            )
        elif children >= _CHILDREN_TO_WARN and not succeeded:
            yield (
                "Every individual that inherits has failed. Check that the trainer saves its checkpoint in"
                " EVOSEARCH_OUTPUT, and only reads from EVOSEARCH_PARENT."
            )
        elif fatal := self._fatal_changes():
            yield (
                f"Every individual that changed {', '.join(fatal)} has failed at its start. If one of them"
                " changes the network's shape, leave it out of algorithm.pbt.perturb in a new search."
            )
        if self._start_anew >= _CHILDREN_TO_WARN and not self._go_on:
            yield (
                "Individuals that inherit begin no better than their parents began. Check that the trainer"
                " loads the checkpoint in EVOSEARCH_PARENT."
            )

    def _fatal_changes(self) -> list[str]:
        failures = self._failed_after_changing
        often = [name for name, count in failures.items() if count >= _CHILDREN_TO_WARN]
        return sorted(set(often) - self._safe_to_change)

    def _starts_anew(self, child: Individual, founder: Individual) -> bool:
        """Of a child with its parent's parameters."""
        own, earlier, gain = child.status.curve, founder.status.curve, self._spec.objective.gain
        if own and earlier and own.steps[0] > earlier.steps[-1]:
            return False
        if not own or not earlier or len(earlier) == 1:
            return child.status.score == founder.status.score
        first, last = earlier.scores[0], earlier.scores[-1]
        return gain(own.scores[0]) <= gain(first + last) / 2 or own.scores[0] == first
