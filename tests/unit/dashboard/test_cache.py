"""Work in the background, under a made-up clock."""

import threading

from evosearch.dashboard.cache import CachedValue, Pace
from evosearch.errors import UserError


class Work:
    """It takes a second, and gives the number of times that it was done."""

    def __init__(self):
        self.now = self.count = 0
        self.cached = CachedValue(lambda: self.now)

    def __call__(self):
        self.now, self.count = self.now + 1, self.count + 1
        return self.count

    def value_at(self, now, pace, basis):
        self.now = now
        self.cached.refresh(self, pace, basis, patience=60)
        return self.cached.value


def test_it_is_done_again_for_a_new_basis_but_only_after_its_rest():
    work, pace = Work(), Pace(rest=8)
    asked = [(0, "a"), (8, "b"), (9, "b"), (1000, "b")]
    assert [work.value_at(now, pace, basis) for now, basis in asked] == [1, 1, 2, 2]


def test_a_reading_is_done_again_when_it_is_old():
    work = Work()
    assert [work.value_at(now, Pace(max_age=5), None) for now in (0, 5, 6)] == [1, 1, 2]


def test_the_last_value_stays_through_a_silence_and_a_failure():
    work, pace, released = Work(), Pace(max_age=0), threading.Event()
    cached = work.cached

    def unanswered():
        released.wait()
        raise UserError("timed out")

    work.value_at(0, pace, None)
    cached.refresh(unanswered, pace, None, patience=0)
    work.now += 20
    assert (cached.value, cached.failure, cached.seconds_at_work) == (1, None, 20)
    released.set()
    cached.refresh(unanswered, pace, None, patience=60)
    assert (cached.value, cached.failure) == (1, "timed out")
    assert work.value_at(30, pace, None) == 2 and cached.failure is None
