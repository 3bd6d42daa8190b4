"""A search's individuals, which are its only state, and how they rank."""

from evosearch.history.ranking import dominates, finalists, rank_key, violation, winner
from evosearch.history.records import History, lineage

__all__ = ["History", "dominates", "finalists", "lineage", "rank_key", "violation", "winner"]
