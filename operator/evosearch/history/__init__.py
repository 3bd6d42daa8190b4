"""A search's individuals, which are its only state, and all that follows from them alone.

`records` holds them, `roles` says what each may do, and `ranking` says who wins.
"""

from evosearch.history.ranking import finalists, rank_key, winner
from evosearch.history.records import History, lineage

__all__ = ["History", "finalists", "lineage", "rank_key", "winner"]
