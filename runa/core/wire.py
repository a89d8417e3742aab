"""The keys that runa's servers and `--remote` add to MCP's messages."""

OUTCOME = "runa/outcome"
"""A client that puts this key in a call's `_meta` gets it back, with what it takes to rebuild the result or error."""
VERSION = 2
"""What `--remote` sends under that key: the version of these messages."""
COMMAND_LINE = "runa/command-line"
"""In the `_meta` of each call by `--remote`: whether the arguments were typed. An empty one then counts as given."""
PERSON = "runa/person"
"""In the `_meta` of a question to which a client's `--yes` is no answer."""
FORM = "runa/form"
"""In the `_meta` of a question that is a form, and not a confirmation."""
CONFIRM = "confirm"
"""The key of a confirmation, and of its one field."""
