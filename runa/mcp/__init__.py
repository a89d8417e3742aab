"""The MCP projection. Import this package before FastMCP, which reads its environment as it is imported."""

import os

_WHILE_IMPORTING = {
    "FASTMCP_ENV_FILE": os.devnull,  # Or it reads ./.env, and crashes on one that it does not like.
    "PY_KEY_VALUE_DISABLE_BEARTYPE": "true",  # These two spare the start work of no use to runa.
    "PYDANTIC_DISABLE_PLUGINS": "1",
}


def _import_fastmcp() -> None:
    before = {name: os.environ.get(name) for name in _WHILE_IMPORTING}
    os.environ.update(_WHILE_IMPORTING)
    try:
        from fastmcp import FastMCP  # noqa: F401
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


_import_fastmcp()
