"""The MCP projection. Import this package before FastMCP, which reads its environment as it is imported."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from runa.core import sdk_models

_WHILE_IMPORTING = {
    "FASTMCP_ENV_FILE": os.devnull,  # By default it reads ./.env, and can crash on that.
    "PY_KEY_VALUE_DISABLE_BEARTYPE": "true",  # These two spare the start work of no use to runa.
    "PYDANTIC_DISABLE_PLUGINS": "1",
}


@contextmanager
def without_dotenv() -> Iterator[None]:
    """A module of FastMCP that is imported in this block has no regard for a `.env` file."""
    before = {variable: os.environ.get(variable) for variable in _WHILE_IMPORTING}
    os.environ.update(_WHILE_IMPORTING)
    try:
        yield
    finally:
        for variable, value in before.items():
            if value is None:
                del os.environ[variable]
            else:
                os.environ[variable] = value


with without_dotenv():
    sdk_models.build_at_first_use()
    import_module("fastmcp.server.server")
