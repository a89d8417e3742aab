"""Keep the text of a native component's unexpected exception from callers over HTTP."""

import re
from typing import Any

from fastmcp.exceptions import FastMCPError
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext

from runa.core.scopes import LOCAL
from runa.mcp.auth import current_caller


class MaskErrors(Middleware):
    """Middleware that does what `mask_error_details` does, but only over HTTP, and for mounted servers too."""

    async def __call__(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        try:
            return await call_next(context)
        except FastMCPError as error:
            # FastMCP has logged the cause, and added its text to a sentence of its own.
            wrapped = re.match(r"Error (calling tool|reading resource|rendering prompt) ", str(error))
            if wrapped and error.__cause__ and current_caller() is not LOCAL:
                error.args = (str(error).removesuffix(f": {error.__cause__}"),)
            raise
