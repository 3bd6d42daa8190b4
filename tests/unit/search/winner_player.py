"""Plays one seeded search as a runner and its user would, on a virtual clock. See test_winner_property.py."""

import json
import math
import random
from dataclasses import dataclass

from evosearch.api.individual import Individual
from evosearch.api.status import SearchStatus
from evosearch.contract.readings import Readings
from evosearch.search import Search, checked_spec, summarize
from evosearch.search.attempt_state import Ended, Lost, Training, bad_exit
from tests.builders import at
from tests.unit.search.winner_ledger import Entry, Ledger, Outcome, Point, Rules
from tests.unit.search.winner_oracle import Oracle

EPOCHS, SHAPES = 4, ("a", "b")
_MOST_PASSES = 3000
_ALGORITHMS = {"Random": 5, "GA": 5, "CMA-ES": 3, "GP-UCB": 1, "PBT": 6}


@dataclass
class Trainer:
    entry: Entry
    attempt: int
    readings: Readings
    since: float
    due: float
    """When it next reports or ends."""
    fate: Outcome


class Player:
    def __init__(self, seed):
        self.seed, self.rng, self.now = seed, random.Random(seed), 0.0
        self.rules = self._first_rules()
        self.ledger = Ledger()
        self.oracle = Oracle(self.rules, self.ledger)
        self.diary = []
        """What happened, for whoever has to understand a failure."""
        self._records, self._status, self._trainers = {}, SearchStatus(), {}
        self._requests, self._outage_ends = [], 0.0
        # Each search meets only some kinds of trouble, so that it meets those often.
        self._moves = [move for move in self._user_moves() if self._chance(0.45)] or [self._raise_budget]
        self._mishaps = [mishap for mishap in (self._evict, self._outage, self._restart) if self._chance(0.5)]
        self._failure_rate = self.rng.choice([0, 0, 0.1, 0.3])
        self._search = self._new_search()

    def play(self):
        """Runs the search to its end, and then reopens it a few times. Returns the oracle's faults."""
        self.diary.append(json.dumps(self._document()))
        if self.rules.earlier:
            exports = [
                [
                    {"parameters": point._asdict(), "score": self.rules.sign * merits[point]}
                    for point in merits
                ]
                for merits in self.rules.earlier
            ]
            self._store(*self._search.take_warm_start(exports, at(self.now)))
        for _ in range(self.rng.randint(1, 4)):
            if not self._run_to_the_end():
                break
            for _ in range(self.rng.randint(1, 2)):
                self.rng.choice(self._moves)()
        return self.oracle.faults

    # The search

    def _first_rules(self):
        rng = self.rng
        [algorithm] = rng.choices(list(_ALGORITHMS), list(_ALGORITHMS.values()))
        rules = Rules(algorithm, sign=rng.choice([1, -1]), is_operator=self._chance(0.5))
        rules.high = rng.choice([3, 30, 30])
        rules.population, rules.parallelism = rng.randint(2, 4), rng.choice([1, 1, 2, 4])
        rules.budget = rng.randint(2, 9)
        rules.max_retries, rules.keep_best = rng.choice([0, 1, 10]), rng.choice([None, 1, 2])
        rules.initial = list({self._point(rules): None for _ in range(rng.choice([0, 0, 1, 2]))})
        if rules.is_pbt:
            return rules
        rules.repeats, rules.stopping = rng.choice([1, 1, 2]), rng.choice([None, None, "Halving", "Adaptive"])
        rules.target = rng.choice([None, None, 0.9])
        if self._chance(0.6):
            rules.finalists, rules.final_seeds = rng.randint(1, 3), rng.randint(1, 3)
        if self._chance(0.4):
            count = self._random("earlier searches").choice([1, 2, 3])
            rules.earlier = [self._earlier_search(rules) for _ in range(count)]
        return rules

    def _earlier_search(self, rules):
        """It had the same data, data on which all scores are higher, or the reverse order."""
        shift, slope = self.rng.choice([(0, 1), (5, 3), (1.5, -1)])
        points = [self._point(rules) for _ in range(self.rng.randint(1, 8))]
        return {point: shift + slope * self._quality(point) for point in points}

    def _document(self):
        rules = self.rules
        target = rules.target and rules.sign * rules.target
        limit = "maxGenerations" if rules.is_pbt else "maxIndividuals"
        finals = {"best": rules.finalists, "repeats": rules.final_seeds, "args": [rules.final_args]}
        document = {
            "objective": {"metric": "score", "direction": "Maximize" if rules.sign > 0 else "Minimize"}
            | ({"target": target} if target else {}),
            "algorithm": {"name": rules.algorithm, "populationSize": rules.population}
            | ({"pbt": {"perturb": ["x"]}} if rules.is_pbt else {}),
            "parameters": [
                {"name": "x", "type": "Integer", "min": rules.low, "max": rules.high},
                {"name": "shape", "type": "Choice", "values": list(SHAPES)},
            ],
            "where": [] if rules.banned_x is None else [f"x != {rules.banned_x}"],
            "initial": [point._asdict() for point in rules.initial],
            "requests": self._requests,
            "budget": {limit: rules.budget, "maxFailures": 1000},
            "parallelism": rules.parallelism,
            "repeats": rules.repeats,
            "finals": rules.finalists and finals,
            "earlyStopping": rules.stopping and {"policy": rules.stopping},
            "retention": rules.keep_best and {"keepBest": rules.keep_best},
            "warmStart": rules.earlier and {"files": [f"{n}.json" for n in range(len(rules.earlier))]},
            "trainer": {"command": ["train"], "maxRetries": rules.max_retries},
        }
        return {name: value for name, value in document.items() if value}

    def _new_search(self):
        stored = [Individual.model_validate_json(json.dumps(i.to_json())) for i in self._records.values()]
        spec = checked_spec(self._document(), self._status)
        made = len(self.ledger.entries)
        return Search(spec, self.seed, lambda index: f"i{index}", stored, made, self.rules.is_operator)

    # The runner

    def _run_to_the_end(self):
        events_left, rate = self.rng.randint(0, 6), self.rng.choice([0.02, 0.1])
        for _ in range(_MOST_PASSES):
            plan = self._pass()
            if plan.verdict:
                self._note(f"{plan.verdict.reason}: {self._status.best and self._status.best.individual}")
                self.oracle.search_ended(self._status)
                before = self._status
                self._restart()
                self.oracle.opened_again(before, self._pass().new, self._status)
                return True
            begins_finals = any(individual.spec.final_of for individual in plan.new)
            if events_left and self._chance(0.25 if begins_finals else rate):
                events_left -= 1
                self.rng.choice(self._moves + 2 * self._mishaps)()
                continue
            times = [trainer.due for trainer in self._trainers.values()]
            times += [(plan.wake_at - at(0)).total_seconds()] if plan.wake_at else []
            if not times:
                break
            self.now = max(self.now, min(times))
        self.oracle.fault("end", "The search neither ends nor trains.")
        return False

    def _pass(self):
        for trainer in list(self._trainers.values()):
            if trainer.due <= self.now:
                self._advance(trainer)
            else:
                self._observe(trainer, Training(at(trainer.since), trainer.readings))
        self._end_unwanted()
        plan = self._search.plan(at(self.now), self.now, set(self._trainers))
        self._store(*plan.new, *plan.changed)
        if self._end_unwanted() and not plan.verdict:
            plan.wake_at = at(self.now)  # a slot has come free
        for individual in plan.start:
            self._start(individual)
        self._status = summarize(self._search, self._status, at(self.now), plan.verdict, plan.obstacle)
        self.oracle.status_written(self._status)
        if self.rules.keep_best:
            self._prune()
        return plan

    def _store(self, *individuals):
        for individual in filter(None, individuals):
            before, self._records[individual.index] = self._records.get(individual.index), individual
            self.oracle.record_stored(before, individual)
            if individual.index >= 0 and individual.finished:
                self._note(f"{self.ledger.entries[individual.name]}")

    def _observe(self, trainer, state):
        self._store(self._search.observe(trainer.entry.index, trainer.attempt, state, at(self.now)))

    def _end_unwanted(self):
        unwanted = [i for i, trainer in self._trainers.items() if not self._search.wants(i, trainer.attempt)]
        return [self._trainers.pop(index) for index in unwanted]

    def _prune(self):
        kept = self._search.kept_indices()
        for entry in self.ledger.entries.values():
            if entry.has_folder and entry.index not in kept and entry.index not in self._trainers:
                self.oracle.folder_removed(entry)
                entry.has_folder = False

    # The trainer

    def _start(self, individual):
        entry = self.ledger.entries[individual.name]
        parent = self.ledger.entries.get(entry.parent)
        entry.stretches, entry.has_folder = parent.stretches + 1 if parent else 1, True
        self.oracle.trainer_started(entry)
        is_doomed = self.now < self._outage_ends or (parent and not parent.has_folder)
        fate = Outcome.CRASHED if is_doomed else self._fate(entry)
        readings = Readings(self._search.spec)
        trainer = Trainer(entry, individual.attempt, readings, self.now, self.now + 1, fate)
        self._trainers[entry.index] = trainer
        self._observe(trainer, Training(at(self.now), readings))

    def _advance(self, trainer):
        """It reports its next epoch, or ends. After an eviction it goes on from the last that it reported."""
        entry, fate = trainer.entry, trainer.fate
        if fate is Outcome.CRASHED or entry.epoch == EPOCHS:
            self._exit(trainer)
            return
        entry.epoch += self._random("stride", entry.index).choice([1, 1, 2])
        merit = self._merit(entry) - (EPOCHS - entry.epoch) / 4
        is_nan = fate is Outcome.DIVERGED and entry.epoch == EPOCHS
        trainer.readings.add({"score": math.nan if is_nan else self.rules.sign * merit}, entry.epoch)
        trainer.due = self.now + self.rng.uniform(1, 4)
        entry.reports.append((entry.epoch, merit))
        self.ledger.trained.setdefault((entry.index, trainer.attempt), (trainer.since, self.now))
        self._observe(trainer, Training(at(trainer.since), trainer.readings))

    def _exit(self, trainer):
        entry = trainer.entry
        if trainer.fate is Outcome.SCORED:
            entry.merits.append(self._merit(entry))
            entry.epoch = 0
        if trainer.fate is not Outcome.SCORED or len(entry.merits) == (
            1 if entry.is_final else self.rules.repeats
        ):
            entry.outcome, entry.span = trainer.fate, (trainer.since, self.now)
        failure = bad_exit(1) if trainer.fate is Outcome.CRASHED else None
        self._observe(trainer, Ended(at(trainer.since), at(self.now), trainer.readings, failure))

    def _fate(self, entry):
        """A final's seed may be one with which its point always fails. Other failures do not come back."""
        rng = self._random("fate", *((entry.point, entry.seed) if entry.is_final else (entry.index,)))
        if rng.random() < self._failure_rate:
            return rng.choice([Outcome.CRASHED, Outcome.CRASHED, Outcome.DIVERGED])
        return Outcome.SCORED

    def _quality(self, point):
        return self._random("quality", point).random()

    def _merit(self, entry):
        """Luck makes a retry and a final differ from the first training. A further stretch outweighs all."""
        luck = self._random("luck", entry.index, len(entry.merits)).uniform(-0.2, 0.2)
        return self._quality(entry.point) + luck + 2 * (entry.stretches - 1)

    # What goes wrong

    def _evict(self):
        if self._trainers:
            # The hardest moment is after the last report, when the next attempt finds nothing left to do.
            self._lose(max(self._trainers.values(), key=lambda trainer: trainer.entry.epoch), False)

    def _lose(self, trainer, is_excused):
        self._note(f"i{trainer.entry.index} is interrupted at epoch {trainer.entry.epoch}")
        if trainer.fate is Outcome.DIVERGED and trainer.entry.epoch == EPOCHS:
            trainer.entry.epoch -= 2  # it saves no checkpoint of weights that are NaN
        self._observe(trainer, Lost("It was evicted.", is_excused))
        del self._trainers[trainer.entry.index]

    def _outage(self):
        self._outage_ends = self.now + self.rng.choice([3, 10, 10, 40, 1000])
        self._note(f"outage until {self._outage_ends:.1f}")

    def _restart(self):
        """Pods outlive an operator. The other runners' trainers end with them."""
        self._note("restart")
        self._status = SearchStatus.model_validate_json(json.dumps(self._status.to_json()))
        self._search = self._new_search()
        self._search.resume(self._status)
        for trainer in [] if self.rules.is_operator else list(self._trainers.values()):
            self._lose(trainer, True)

    # What the user does

    def _user_moves(self):
        moves = [self._raise_budget, self._edit_range, self._edit_where, self._add_initial]
        moves += [self._try, self._retry, self._retry_failed, self._stop, self._rewrite_request]
        return moves if self.rules.is_pbt else [*moves, self._edit_finals, self._delete_a_try]

    def _edit(self, what):
        self._note(what)
        self.ledger.edit_times.append(self.now)
        self._search.edit(checked_spec(self._document(), self._status))

    def _raise_budget(self):
        self.rules.budget += self.rng.randint(1, 3)
        self._edit(f"budget {self.rules.budget}")

    def _edit_range(self):
        rules = self.rules
        rules.low = self.rng.choice([0, rules.high // 3])
        rules.high = max(rules.low + 3, rules.high + self.rng.choice([-10, 0, 5]))
        self.ledger.space_edits += 1
        self._edit(f"x from {rules.low} to {rules.high}")

    def _edit_where(self):
        best = self._status.best
        self.rules.banned_x = best.parameters["x"] if best and self._chance(0.8) else None
        self.ledger.space_edits += 1
        self._edit(f"where x != {self.rules.banned_x}")

    def _add_initial(self):
        points = [self._point(self.rules) for _ in range(self.rng.choice([1, self.rules.population]))]
        self.rules.initial = list(dict.fromkeys(self.rules.initial + points))
        self.rules.budget += self.rng.choice([0, 2])
        self._edit(f"initial {self.rules.initial}, budget {self.rules.budget}")

    def _edit_finals(self):
        rules, rng = self.rules, self.rng
        rules.finalists, rules.final_seeds = rng.choice([0, 1, 2, 3, 3]), rng.randint(1, 3)
        rules.final_args = rng.choice([rules.final_args, rules.final_args, "--long", "--longer"])
        self._edit(f"finals {rules.finalists} x {rules.final_seeds} {rules.final_args}")

    def _request(self, action):
        self._requests = [*self._requests, {"id": f"r{len(self._requests)}"} | action]
        self._edit(f"request {self._requests[-1]}")

    def _try(self):
        self._request({"try": self._point(self.rules)._asdict()})

    def _retry(self):
        names = [entry.name for entry in self.ledger.entries.values() if entry.outcome]
        if self._status.best and self._chance(0.5):
            names = [self._status.best.individual]
        if names:
            self._request({"retry": self.rng.choice(names)})

    def _retry_failed(self):
        self._request({"retryFailed": True})

    def _stop(self):
        if self._trainers:
            self._request({"stop": self.rng.choice(list(self._trainers.values())).entry.name})

    def _tries_done(self):
        tries = {request["id"]: request for request in self._requests if "try" in request}
        return [
            (e, tries[e.request]) for e in self.ledger.entries.values() if e.request in tries and e.outcome
        ]

    def _rewrite_request(self):
        for entry, request in self._tries_done()[-1:]:
            request["try"] = {"x": entry.point.x, "shape": SHAPES[entry.point.shape == SHAPES[0]]}
            self.ledger.rewritten_requests.add(entry.request)
            self._edit(f"request {request}")

    def _delete_a_try(self):
        """Only one whose point nothing else has trained, since a deleted record takes its links with it."""
        points = [entry.point for entry in self.ledger.entries.values()]
        for entry, _ in self._tries_done()[-1:]:
            if points.count(entry.point) == 1 and entry.index in self._records:
                self._note(f"{entry.name} is deleted")
                del self._records[entry.index]
                entry.outcome = Outcome.DELETED
                self._restart()

    def _point(self, rules):
        allowed = [x for x in range(rules.low, rules.high + 1) if x != rules.banned_x]
        return Point(self.rng.choice(allowed), self.rng.choice(SHAPES))

    def _chance(self, share):
        return self.rng.random() < share

    def _random(self, *key):
        return random.Random(repr((self.seed, *key)))

    def _note(self, what):
        self.diary.append(f"{self.now:7.1f} {what}")
