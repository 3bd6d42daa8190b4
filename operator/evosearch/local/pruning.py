"""`retention` in a run folder."""

from collections.abc import Set

from evosearch.local.folder import RunFolder
from evosearch.search import Search


class Pruner:
    def __init__(self, folder: RunFolder, search: Search) -> None:
        self._folder, self._search = folder, search
        self._pruned: set[int] = set()

    def prune(self, in_use: Set[int] = frozenset()) -> None:
        """`in_use` indexes the individuals whose trainer has yet to exit."""
        history = self._search.history
        if self._search.spec.retention:
            finished = {individual.index for individual in history.finished}
            for index in finished - self._search.kept_indices() - in_use - self._pruned:
                self._folder.remove_output(history[index].name)
                self._pruned.add(index)
