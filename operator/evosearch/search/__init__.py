"""The decisions of a search, free of I/O and clocks, so that every runner makes the same ones.

A runner tells `Search.observe` what it sees of each attempt, and stores what that changed. It ends the
trainers that the search no longer `wants`, and only then asks `Search.plan`, so that no GPU waits for a
model's fit. It stores the plan's individuals, starts their trainers, and shows `summarize`.
"""

from evosearch.search.planner import Plan
from evosearch.search.search import Search
from evosearch.search.status import summarize
from evosearch.search.validation import checked_spec

__all__ = ["Plan", "Search", "checked_spec", "summarize"]
