"""Genes and parameters. A gene is a vector in the unit cube; each parameter owns a stretch of it."""

from evosearch.space.codecs import Gene, Locus
from evosearch.space.space import Space, generator

__all__ = ["Gene", "Locus", "Space", "generator"]
