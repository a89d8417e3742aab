"""The first release's `--remote` refuses a result with a key that it does not know, so it gets only those it knows.

`first_release_keys.json` has that release's keys for each tool, nested as in its results. It never changes.
"""

import json
from pathlib import Path
from typing import Any


def setup_mcp(server: Any) -> None:
    known = json.loads(Path(__file__).with_name("first_release_keys.json").read_bytes())

    async def drop_newer_keys(context: Any, call_next: Any) -> Any:
        result = await call_next(context)
        if context.method == "tools/call" and _is_first_release(context) and result.structured_content:
            result.structured_content = _only(known.get(context.message.name), result.structured_content)
            result.content[0].text = json.dumps(result.structured_content, ensure_ascii=False)
        return result

    server.add_middleware(drop_newer_keys)


def _is_first_release(context: Any) -> bool:
    """Its `--remote` sends true under this key, and later ones send a number."""
    request = context.fastmcp_context.request_context
    return request is not None and (request.meta or {}).get("runa/outcome") is True


def _only(keys: dict[str, Any] | None, value: Any) -> Any:
    if keys and isinstance(value, list):
        return [_only(keys, item) for item in value]
    if keys and isinstance(value, dict):
        return {key: _only(keys[key], inner) for key, inner in value.items() if key in keys}
    return value
