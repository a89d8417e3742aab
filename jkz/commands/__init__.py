"""Thin commands. Each imports its subject when it runs, so that no command's start pays for another's."""
