"""Ranked search over the project's Markdown files, the deliberations and the vault."""

from jkz.librarian.search import search

__all__ = ["search"]
