"""Thin commands. They import their logic and views lazily, so that no command's start pays for another's."""
