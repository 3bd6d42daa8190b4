"""What a study tells while it runs: failures through `logging`, and a bar where somebody is watching."""

import contextlib
import logging
import sys
from typing import TYPE_CHECKING, NoReturn

from evosearch.api.individual import Individual
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.history.budget import Obstacle, Verdict
from evosearch.search import Search

if TYPE_CHECKING:
    from tqdm import tqdm

_log = logging.getLogger("evosearch")


class ProgressDisplay:
    def __init__(self, shows_a_bar: bool) -> None:
        self._shows_a_bar = shows_a_bar
        self._bar: tqdm[NoReturn] | None = None
        self._said: set[str] = set()

    def show_bar(self, spec: SearchSpec, done: int) -> None:
        if self._bar is None and self._shows_a_bar and _is_watched():
            from tqdm import tqdm

            # The bar of text needs no widgets, so every notebook can show it.
            total = spec.budget.max_individuals
            self._bar = tqdm(total=total, initial=done, unit="trial", miniters=0, dynamic_ncols=True)

    def advance(self, done: int, best: Individual | None, state: str = "") -> None:
        if self._bar is not None:
            notes = [f"best {best.status.score:.6g}" if best else "", state]
            self._bar.set_postfix_str(", ".join(filter(None, notes)), refresh=False)
            self._bar.update(done - self._bar.n)

    def close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def tell_of(self, individual: Individual) -> None:
        status = individual.status
        for warning in status.warnings:
            if self._is_new(warning):
                self.warn(f"{individual.name}: {warning}")
        if status.phase == "Failed":
            # Failures that differ only in their message come from one place, whose traceback is shown once.
            traceback = status.log_tail or ""
            is_new = traceback and self._is_new(traceback.removesuffix(status.message or ""))
            cause = f"\n{traceback}" if is_new else f" {status.message}"
            self.warn(f"{individual.name} failed with {individual.spec.parameters}:{cause}")

    def tell_why_it_waits(self, spec: SearchSpec, obstacle: Obstacle | None) -> None:
        if spec.suspend:
            self.warn_once("The search is suspended. The study waits until it is resumed.")
        elif obstacle and obstacle.reason != Reason.SCORE_UNCLEAR and self._is_new(obstacle.reason):
            self.warn(f"The search waits ({obstacle.reason}): {obstacle.message}")

    def tell_the_end(self, search: Search, verdict: Verdict) -> None:
        for refusal in search.refusals:
            self.warn_once(f"{refusal.id} was refused: {refusal.message}")
        for doubt in search.warnings.about(search.history, SearchStatus()):
            self.warn_once(doubt)
        if not verdict.succeeded:
            self.warn_once(f"The search failed ({verdict.reason}): {verdict.message}", logging.ERROR)

    def warn_once(self, message: str, level: int = logging.WARNING) -> None:
        if self._is_new(message):
            self.warn(message, level)

    def warn(self, message: str, level: int = logging.WARNING) -> None:
        with contextlib.nullcontext() if self._bar is None else self._bar.external_write_mode(sys.stderr):
            _log.log(level, "%s", message)

    def _is_new(self, text: str) -> bool:
        is_new = text not in self._said
        self._said.add(text)
        return is_new


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook's cell."""
    is_a_cell = any(kind.__module__ == "ipykernel.iostream" for kind in type(sys.stderr).__mro__)
    return is_a_cell or (sys.stderr is not None and sys.stderr.isatty())
