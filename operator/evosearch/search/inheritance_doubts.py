"""Signs that individuals do not start from their parents' weights. Only a trainer can know for sure."""

from collections import Counter
from collections.abc import Iterator

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec

_CHILDREN_TO_DOUBT = 3


def about_a_single_generation(spec: SearchSpec) -> Iterator[str]:
    size, most = spec.algorithm.pbt_population, spec.budget.max_individuals
    if most and most <= size:
        yield (
            f"budget.maxIndividuals is {most}, and PBT's first generation has {size}, so nobody inherits."
            " Each stretch of a network's training counts as an individual."
        )


class InheritanceDoubts:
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
            if not changed and not parent.spec.inherits_from:
                starts_anew = self._starts_anew(child, parent)
                self._start_anew, self._go_on = (
                    self._start_anew + starts_anew,
                    self._go_on + (not starts_anew),
                )

    def warnings(self) -> Iterator[str]:
        children, succeeded = self._outcomes.total(), self._outcomes["Succeeded"]
        if children >= _CHILDREN_TO_DOUBT and self._outcomes[Reason.NO_SCORE] == children:
            yield (
                "Every individual that inherits has ended without a score. If the trainer counts its epochs"
                " on from the checkpoint's, give it $(EVOSEARCH_LAST_STEP) as their total."
            )
        elif children >= _CHILDREN_TO_DOUBT and not succeeded:
            yield (
                "Every individual that inherits has failed. Check that the trainer saves its checkpoint in"
                " EVOSEARCH_OUTPUT, and only reads from EVOSEARCH_PARENT."
            )
        elif fatal := self._fatal_changes():
            yield (
                f"Every individual that changed {', '.join(fatal)} has failed at its start. If one of them"
                " changes the network's shape, leave it out of algorithm.pbt.perturb in a new search."
            )
        if self._start_anew >= _CHILDREN_TO_DOUBT and not self._go_on:
            yield (
                "Individuals that inherit begin no better than their parents began. Check that the trainer"
                " loads the checkpoint in EVOSEARCH_PARENT."
            )

    def _fatal_changes(self) -> list[str]:
        failures = self._failed_after_changing
        often = [name for name, count in failures.items() if count >= _CHILDREN_TO_DOUBT]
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
