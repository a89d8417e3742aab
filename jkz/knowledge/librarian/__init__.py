"""Ranked search over the project's documents, issues, deliberations and vault."""

from jkz.knowledge.librarian.ranking import Hits, search

__all__ = ["Hits", "search"]
