"""Signs that a search's ranking means nothing, or not what its user thinks."""

from collections.abc import Iterator

from evosearch.api.direction import is_a_cost
from evosearch.api.individual import Individual
from evosearch.api.parameters import identity
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.contract.passing import problems_when_inactive, unpassed_parameters
from evosearch.history import History, finalists
from evosearch.search.finals import doubts_about_finals
from evosearch.search.inheritance_doubts import InheritanceDoubts, about_a_single_generation
from evosearch.space.steps import step_problems

# Two equal scores may be chance. With a parameter that nothing passes on, they are enough.
_TIES_TO_DOUBT = 3
_MOST_NAMED = 5


class Doubts:
    """It looks at each finished individual once, so a long history costs nothing."""

    def __init__(self, spec: SearchSpec) -> None:
        self._spec, self._unpassed = spec, unpassed_parameters(spec)
        self._mistakes = [*step_problems(spec.parameters), *problems_when_inactive(spec)][:_MOST_NAMED]
        """A new search is refused for these. One that has begun goes on, also if an edit brought them."""
        self._inheritance = InheritanceDoubts(spec)
        self._looked_at = self._scored = 0
        self._first: Individual | None = None
        self._scores_differ = self._points_differ = False
        self._by_command: dict[int, Individual] = {}
        """The first scored individual for each setting of the parameters that are passed on."""
        self._unpassed_tie = self._unpassed_matter = False

    def warnings(self, history: History, status: SearchStatus) -> tuple[str, ...]:
        for individual in history.finished[self._looked_at :]:
            if individual.status.score is not None:
                self._note(individual)
            if parent := history.parent_of(individual):
                self._inheritance.note(individual, parent)
        self._looked_at = len(history.finished)
        return (
            *self._mistakes,
            *self._about_ties(),
            *about_a_single_generation(history.spec),
            *self._inheritance.warnings(),
            *doubts_about_finals(finalists(history.spec, history.finals.values())),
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
        is_enough = self._points_differ and (self._scored >= _TIES_TO_DOUBT or self._unpassed)
        if self._first and is_enough and not self._scores_differ:
            same = f"Every score is the same ({self._first.status.score:g}), so the best is only the first"
            metric = self._spec.objective.metric
            guess = f"check that the trainer uses its parameters, and that {metric} depends on them"
            yield f"{same}: {cause if self._unpassed else guess}."
        elif self._unpassed_tie and not self._unpassed_matter:
            yield f"Individuals that differ only in {names} have the same score: {cause}."


def _about_directions(spec: SearchSpec) -> Iterator[str]:
    for goal in spec.goals:
        if goal.direction == "Maximize" and not goal.is_direction_written and is_a_cost(goal.metric):
            yield (
                f"This search maximizes {goal.metric}, as it has since it began, although that name says"
                " lower is better. To minimize it, start a new search with warmStart."
            )


def _about_edits(status: SearchStatus) -> Iterator[str]:
    if status.edited_files:
        yield (
            f"{_listed(list(status.edited_files))} changed after individuals were scored, and scores from"
            " before and after are ranked together. If they cannot be compared, start again with a new --dir."
        )


def _listed(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + rest
