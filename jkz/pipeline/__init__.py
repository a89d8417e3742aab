"""The rules: phases, roles, rounds and next steps. Nothing here does I/O or reads a clock.

A function that changes an issue makes every check first, so a refusal leaves the issue as it was.
"""
