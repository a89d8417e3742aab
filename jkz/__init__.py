"""jkz holds the state of an AI coding pipeline and enforces its rules.

What is public is its commands, tools, settings and stored data. Its Python modules may change.
"""

__version__ = "0.2.0"
