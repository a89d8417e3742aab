"""The MCP projection. Import this package before FastMCP, which reads its environment as it is imported."""

import os
from contextlib import suppress
from importlib import import_module
from typing import Any

_WHILE_IMPORTING = {
    "FASTMCP_ENV_FILE": os.devnull,  # By default it reads ./.env, and can crash on that.
    "PY_KEY_VALUE_DISABLE_BEARTYPE": "true",  # These two spare the start work of no use to runa.
    "PYDANTIC_DISABLE_PLUGINS": "1",
}


def import_without_dotenv(name: str) -> Any:
    """Import a module of FastMCP with no regard for a `.env` file."""
    before = {variable: os.environ.get(variable) for variable in _WHILE_IMPORTING}
    os.environ.update(_WHILE_IMPORTING)
    try:
        return import_module(name)
    finally:
        for variable, value in before.items():
            if value is None:
                del os.environ[variable]
            else:
                os.environ[variable] = value


def _defer_wire_models() -> None:
    """Have pydantic build each of the SDK's wire models at its first use. Building all takes a fifth of a start."""
    with suppress(ImportError, AttributeError):  # The hook is private, and only saves time.
        wire_model = import_without_dotenv("mcp_types._wire_base").WireModel
        version = tuple(map(int, import_module("pydantic").VERSION.split(".")[:2]))
        if version >= (2, 14):  # Before that, two threads could not safely build one model.
            wire_model.model_config["defer_build"] = True


_defer_wire_models()
import_without_dotenv("fastmcp.server.server")
