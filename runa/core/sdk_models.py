"""A quicker start for the MCP SDK, which would build hundreds of pydantic models as it is imported."""

from contextlib import suppress
from importlib import import_module


def build_at_first_use() -> None:
    """It covers the models of each protocol version's messages. Call it before `mcp` is imported."""
    from pydantic import VERSION

    if tuple(map(int, VERSION.split(".")[:2])) < (2, 14):  # There two threads cannot safely build one model.
        return
    with suppress(ImportError, AttributeError):  # The hook is private, and only saves time.
        import_module("mcp_types._wire_base").WireModel.model_config["defer_build"] = True
