"""`runa schema`: an app's public surface as JSON."""

import json
from typing import Any

from runa import CommandError, DefinitionError, command
from runa.core.output import stdout_to_stderr
from runa.tool.target import Target, load


@command(mcp=False, view=lambda surface: json.dumps(surface, indent=2))
def schema(target: str) -> dict[str, Any]:
    """Print an app's settings, commands and tools as JSON, to keep for `runa diff`.

    Args:
        target: The app, as file.py or module:app. It is imported.
    """
    try:
        return loaded(target).app.schema()
    except DefinitionError as error:
        raise CommandError(f"{target}: {error}", code="bad_target") from error


def loaded(target: str) -> Target:
    """Not even a child process that the import starts may write into a report that is being saved."""
    with stdout_to_stderr():
        return load(target)
