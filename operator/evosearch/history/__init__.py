"""A search's individuals, which are its only state, and how they rank."""

from evosearch.history.finals import finalists, winner
from evosearch.history.history import History
from evosearch.history.lineage import lineage
from evosearch.history.ranking import dominates, rank_key, violation

__all__ = ["History", "dominates", "finalists", "lineage", "rank_key", "violation", "winner"]
