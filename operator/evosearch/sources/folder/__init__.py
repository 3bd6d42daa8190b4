"""Searches in run folders."""

from evosearch.sources.folder.catalog import FolderCatalog
from evosearch.sources.folder.search import FolderSource

__all__ = ["FolderCatalog", "FolderSource"]
