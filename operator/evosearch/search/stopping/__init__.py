"""Early stopping. A policy says who trails, and `Stopping` says when that ends a trainer."""

from evosearch.search.stopping.stopping import Stopping

__all__ = ["Stopping"]
