"""What the manual promises of a search, checked against a ledger of what its trainers really did.

Nothing here comes from the product's ranking or roles. A merit is a score with the sign that makes higher
better.
"""

import itertools
import math
from statistics import mean

from tests.unit.search.winner_ledger import Entry, Outcome, Point


class Seed:
    """One seed of one finalist, with every final that was trained for it."""

    def __init__(self, finals, ledger):
        self.scored = next((final for final in reversed(finals) if final.outcome is Outcome.SCORED), None)
        self.last = finals[-1]
        crashes = [final.span for final in finals if final.outcome is Outcome.CRASHED]
        # Others train meanwhile, so "in between" has a narrow and a wide reading. Either is accepted.
        between = [
            (crashes[0][1] <= began and reported <= crashes[-1][0])
            for began, reported in ledger.trained.values()
            if len(crashes) > 1 and crashes[0][0] <= began <= crashes[-1][1]
        ]
        has_diverged = any(final.outcome is Outcome.DIVERGED for final in finals)
        has_crashed = self.last.outcome is Outcome.CRASHED
        is_own = self.last.outcome is Outcome.DIVERGED or (has_crashed and any(between))
        self.is_surely_a_failure = not self.scored and is_own
        self.may_be_a_failure = not self.scored and (has_diverged or has_crashed or bool(between))
        self.is_given_up = not self.scored and has_crashed and not between and not has_diverged


class Finalist:
    def __init__(self, point, seeds):
        self.point, self.seeds = point, seeds
        self.scored = [seed.scored for seed in seeds if seed.scored]
        self.merit = mean(final.merit for final in self.scored) if self.scored else -math.inf
        self.best_rank = sum(seed.is_surely_a_failure for seed in seeds), -self.merit
        self.worst_rank = sum(seed.may_be_a_failure for seed in seeds), -self.merit
        self.is_given_up = any(seed.is_given_up for seed in seeds)


class Oracle:
    def __init__(self, rules, ledger):
        self.rules, self.ledger = rules, ledger
        self.faults = {}
        """The first fault of each kind."""

    def fault(self, kind, message):
        self.faults.setdefault(kind, message)

    def require(self, holds, kind, message):
        if not holds:
            self.fault(kind, message)

    # What the player tells it

    def record_stored(self, before, record):
        if before and before.finished:
            self.require(before == record, "records", f"{record.name} changed after it had finished.")
        elif record.index >= 0:
            entry = self.ledger.entries.get(record.name) or self._enter(record)
            if record.finished:
                self._close(entry, record.status)

    def trainer_started(self, entry):
        self.require(self.rules.allow(entry.point), "space", f"{entry} starts outside the space.")
        if parent := self.ledger.entries.get(entry.parent):
            self.require(parent.has_folder, "retention", f"{entry} finds its parent's folder gone.")
            fits = parent.outcome is Outcome.SCORED and parent.point.shape == entry.point.shape
            self.require(fits, "pbt", f"{entry} cannot start from {parent}.")

    def folder_removed(self, entry):
        is_needed = entry.is_final or not entry.outcome or entry in self._standing()[: self.rules.keep_best]
        self.require(not is_needed, "retention", f"The folder of {entry} is removed.")

    def status_written(self, status):
        best, standing = status.best, self._standing()
        entry = best and self.ledger.entries.get(best.individual)
        if best and not entry:
            self.fault("warm winner", f"The best is {best.individual}, which this search has not trained.")
        elif not (entry and entry.is_final and self.rules.finalists):
            expected = standing[0] if standing else None
            is_right = entry is expected and (not best or self._is_score_of(best.score, entry))
            self.require(is_right, "best", f"The best is {entry}, and should be {expected}.")
        if unrefused := self.ledger.rewritten_requests - {refusal.id for refusal in status.refused_requests}:
            self.fault("requests", f"{unrefused} got new values when it was done, and is not refused.")

    def search_ended(self, status):
        rules, standing, reason = self.rules, self._standing(), status.condition("Finished").reason
        self.require(not self.ledger.having(None), "end", "The search ends with an unfinished individual.")
        if reason == "TargetReached":
            is_met = standing and standing[0].merit >= rules.target
            self.require(is_met, "target", "No score that stands has met the target.")
        if reason == "SpaceExhausted":
            tried = {
                entry.point for entry in self.ledger.entries.values() if entry.outcome is not Outcome.SHARED
            }
            left = [
                point for each in rules.earlier for point in each if rules.allow(point) and point not in tried
            ]
            self.require(not left, "warm points", f"The space is called exhausted without {left}.")
        if not standing:
            self.require(status.phase == "Failed", "end", "The search succeeds without a score of its own.")
        elif rules.finalists:
            self._check_finals(status, reason)
        else:
            self.require(status.phase == "Succeeded", "end", f"The search has a score, and fails: {reason}.")
        if rules.is_pbt and reason == "BudgetSpent":
            self._check_longest_training()

    def opened_again(self, before, new, after):
        """After a restart, a search that has ended gives the same answer and trains nothing."""
        is_same = (before.phase, before.best, before.finals) == (after.phase, after.best, after.finals)
        self.require(is_same and not new, "restart", "A restart changes a search that has ended.")

    # Individuals

    def _enter(self, record):
        spec = record.spec
        entry = Entry(
            record.name,
            record.index,
            Point(**spec.parameters),
            spec.generation,
            spec.inherits_from,
            spec.retry_of,
            spec.request,
            spec.seed,
            self.rules.final_args if spec.final_of else None,
        )
        if spec.duplicate_of:
            entry.outcome = Outcome.SHARED
        elif entry.is_final:
            is_own = spec.final_of in self.ledger.entries
            self.require(is_own, "warm finalist", f"{spec.final_of} is a finalist.")
        elif self.rules.is_pbt:
            self._check_parent(entry)
        self._check_order(entry)
        self.ledger.entries[entry.name] = entry
        return entry

    def _check_order(self, entry):
        rules, others = self.rules, self.ledger.entries.values()
        if entry.request and not entry.retry_of:
            is_repeated = any(other.request == entry.request for other in others)
            self.require(not is_repeated, "requests", f"{entry.request} is done again.")
        is_undisturbed = not self.ledger.edit_times and not entry.is_final and not entry.retry_of
        winners = dict.fromkeys(max(merits, key=merits.get) for merits in rules.earlier)
        due = [point for point in winners if point not in rules.initial]
        place = sum(not other.retry_of for other in others) - len(rules.initial)
        if is_undisturbed and 0 <= place < len(due):
            is_trained = entry.point == due[place] and not entry.outcome
            self.require(is_trained, "warm points", f"{entry} comes before an earlier winner, {due[place]}.")

    def _close(self, entry, status):
        if entry.outcome is Outcome.SCORED:
            is_kept = status.score is not None and self._is_score_of(status.score, entry)
            self.require(is_kept, "score", f"{entry}, and has {status.score} ({status.reason}).")
            entry.outcome = entry.outcome if is_kept else Outcome.CUT_SHORT
        elif entry.outcome is not Outcome.SHARED:
            self.require(status.score is None, "score", f"{entry}, and has {status.score}.")
        if not entry.outcome:
            is_dropped = status.reason in ("SpaceEdited", "FinalsEdited")
            entry.outcome = Outcome.DROPPED if is_dropped else Outcome.CUT_SHORT
            if status.reason == "EarlyStopped":
                self._check_early_stop(entry)

    def _check_early_stop(self, entry):
        has_a_score = any(other.point == entry.point for other in self._standing())
        self.require(
            not entry.is_final and not has_a_score, "early stop", f"{entry} had to be trained in full."
        )
        if self.rules.stopping == "Halving":
            others = [r for e in self.ledger.entries.values() if e is not entry for r in e.reports]
            trails = any(a[0] == b[0] and a[1] < b[1] for a, b in itertools.product(entry.reports, others))
            self.require(trails, "halving", f"{entry}, although it led at each of its steps.")

    def _standing(self):
        """The scores that no later training of the same thing has replaced, best first."""
        scored = [entry for entry in self.ledger.having(Outcome.SCORED) if not entry.is_final]
        latest = {self._first_of(entry) if self.rules.is_pbt else entry.point: entry for entry in scored}
        return sorted(latest.values(), key=lambda entry: -entry.merit)

    def _first_of(self, entry):
        return self._first_of(self.ledger.entries[entry.retry_of]) if entry.retry_of else entry.name

    def _is_score_of(self, score, training):
        return math.isclose(self.rules.sign * score, training.merit, abs_tol=1e-9)

    # PBT

    def _check_parent(self, entry):
        if entry.retry_of:
            earlier = self.ledger.entries[entry.retry_of]
            self.require(entry.parent == earlier.parent, "pbt", f"{entry} has another parent than {earlier}.")
            return
        if entry.request or entry.point in self.rules.initial:
            self._check_newcomer(entry)
            return
        if not (parent := self.ledger.entries.get(entry.parent)):
            trained = [each.name for each in self._standing() if each.generation < entry.generation]
            self.require(not trained, "pbt", f"{entry} starts from nothing, beside {trained}.")
            return
        # A network may lose a stretch to each generation with a failure, and to each edit of the space.
        failed = self.ledger.having(Outcome.CRASHED, Outcome.DIVERGED, Outcome.CUT_SHORT, Outcome.DROPPED)
        troubled = {each.generation for each in failed if each.generation < entry.generation}
        due = entry.generation - len(troubled) - self.ledger.space_edits
        is_on_time = parent.stretches + 1 >= due or self._stems_from_a_newcomer(parent)
        self.require(is_on_time, "pbt", f"{entry} will have {parent.stretches + 1} stretches, not {due}.")

    def _check_newcomer(self, entry):
        """A point that the user brings later starts from nothing only if its shape has died out."""
        standing = self._standing()
        last = max((each.generation for each in standing), default=0)
        before = max((each.generation for each in standing if each.generation < entry.generation), default=0)
        with_its_shape = {each.generation for each in standing if each.point.shape == entry.point.shape}
        is_right = entry.parent or not {last, before} <= with_its_shape
        self.require(is_right, "pbt newcomer", f"{entry} starts from nothing.")

    def _check_longest_training(self):
        """A generation adds a stretch to it, unless all that could have done so have failed."""
        entries, due = self.ledger.entries.values(), self.rules.budget - self.ledger.space_edits
        for generation in range(1, self.rules.budget + 1):
            members = [e for e in entries if e.generation == generation and not e.retry_of and not e.request]
            most = max((member.stretches for member in members), default=0)
            outcomes = {member.outcome for member in members if member.stretches == most}
            due -= bool(outcomes) and Outcome.SCORED not in outcomes
        longest = max((entry.stretches for entry in self.ledger.having(Outcome.SCORED)), default=0)
        self.require(longest >= due, "pbt", f"The longest training has {longest} stretches, not {due}.")

    def _stems_from_a_newcomer(self, entry):
        """The user brought its founder in later, when no network had that shape."""
        if entry.parent:
            return self._stems_from_a_newcomer(self.ledger.entries[entry.parent])
        others = [e for e in self.ledger.having(Outcome.SCORED) if e.generation == entry.generation - 1]
        is_brought = entry.request or entry.point in self.rules.initial
        return is_brought and others and all(other.point.shape != entry.point.shape for other in others)

    # Finals

    def _finalists(self):
        finals = {}
        for entry in self.ledger.entries.values():
            counts = entry.final_args == self.rules.final_args and entry.outcome is not Outcome.DROPPED
            if counts and self.rules.allow(entry.point):
                finals.setdefault(entry.point, {}).setdefault(entry.seed, []).append(entry)
        return {
            point: Finalist(point, [Seed(each, self.ledger) for each in by_seed.values()])
            for point, by_seed in finals.items()
        }

    def _check_finals(self, status, reason):
        rules, finalists = self.rules, self._finalists()
        leaders = [entry.point for entry in self._standing() if rules.allow(entry.point)][: rules.finalists]
        given_up = [finalist for finalist in finalists.values() if finalist.is_given_up]
        for seed in (seed for finalist in given_up for seed in finalist.seeds if seed.is_given_up):
            self.require(self._was_waited_for(seed.last), "outage", f"{seed.last}, and is given up too soon.")
        for point in {*leaders, *finalists}:
            seeds = len(finalists[point].seeds) if point in finalists else 0
            is_whole = seeds >= rules.final_seeds or reason == "FinalsFailed"
            self.require(is_whole, "finalists", f"{point} has {seeds} of {rules.final_seeds} seeds.")
        entry = self.ledger.entries.get(status.best and status.best.individual)
        is_crowned = bool(entry and entry.is_final)
        contenders = [finalist for finalist in finalists.values() if finalist.scored]
        if status.phase == "Failed":
            hit = [f for f in finalists.values() if any(s.last.outcome is Outcome.CRASHED for s in f.seeds)]
            has_cause = finalists and (not contenders or len(hit) > 1)
            is_right = reason == "FinalsFailed" and has_cause and not is_crowned
            self.require(is_right, "finals", f"The search fails with {reason}, and the best is {entry}.")
        elif is_crowned:
            self._check_winner(entry, status.best.score, finalists, given_up)
        else:
            self.require(not finalists, "finals", f"The search succeeds with {entry}, which is no final.")

    def _check_winner(self, entry, score, finalists, given_up):
        winner = finalists.get(entry.point)
        if not winner or entry not in winner.scored:
            self.fault("finals", f"{entry} wins, although that score does not count.")
            return
        is_shown = self._is_score_of(score, winner) and entry.merit == max(f.merit for f in winner.scored)
        self.require(is_shown, "finals", f"{entry} is shown with {score}; its mean is {winner.merit}.")
        search_merits = {each.point: each.merit for each in self._standing()}
        for other in finalists.values():
            is_better = other.scored and other.worst_rank < winner.best_rank
            self.require(not is_better, "finals", f"{winner.point} wins, although {other.point} is better.")
        for other in given_up if len(given_up) > 1 else []:
            was_ahead = search_merits.get(other.point, -math.inf) > search_merits.get(winner.point, math.inf)
            is_ahead = other.best_rank[0] <= winner.best_rank[0] and (
                not other.scored or other.merit > winner.merit
            )
            self.require(
                not (was_ahead and is_ahead), "outage", f"{winner.point} wins, since {other.point} was hit."
            )

    def _was_waited_for(self, crash):
        """Whether trainers went on crashing through all the pauses, which only an edit may cut short."""
        patience = 315 if self.rules.is_operator else 75
        recoveries = [began for began, _ in self.ledger.trained.values()]
        spans = sorted(entry.span for entry in self.ledger.having(Outcome.CRASHED))
        for _, streak in itertools.groupby(spans, lambda span: sum(began > span[0] for began in recoveries)):
            (first, *_), (*_, last) = zip(*streak, strict=True)
            is_edited = any(first <= time <= last for time in self.ledger.edit_times)
            if last >= crash.span[1] and (last - first >= patience or is_edited):
                return True
        return False
