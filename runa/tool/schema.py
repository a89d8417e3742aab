"""`runa schema`: an app's public surface as JSON."""

import json
from typing import Any

from runa import command
from runa.tool.target import blame_target, load


@command(mcp=False, view=lambda surface: json.dumps(surface, indent=2))
def schema(target: str) -> dict[str, Any]:
    """Print an app's settings, commands and tools as JSON, to keep for `runa diff`.

    Args:
        target: The app, as file.py or module:app. It is imported.
    """
    with blame_target(target):
        return load(target).app.schema()
