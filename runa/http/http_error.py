"""A request that the HTTP server refuses."""

from typing import Any

from starlette.responses import JSONResponse


class HttpError(Exception):
    """A request that is not served. `reason` is the code in its body, and the label of its metric."""

    def __init__(self, status: int, reason: str, message: str, headers: dict[str, str] | None = None) -> None:
        self.status = status
        self.reason = reason
        self.headers = headers
        self.body: dict[str, Any] = {"error": reason, "error_description": message}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body, self.status, self.headers)
