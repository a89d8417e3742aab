"""An app's FastMCP server. FastMCP lists and dispatches; this subclass holds the few places where runa differs."""

from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, cast

import fastmcp
from fastmcp.exceptions import NotFoundError
from fastmcp.server.dependencies import get_context
from fastmcp.telemetry import suppress_fastmcp_telemetry
from mcp import MCPError
from mcp_types import INVALID_PARAMS
from opentelemetry.trace import ProxyTracerProvider, get_tracer_provider

from runa.core.errors import suggestion
from runa.mcp.access import ScopeFilter
from runa.mcp.auth import current_caller
from runa.mcp.completion import complete
from runa.mcp.executor import Executor
from runa.mcp.replies import ToolFailure

_SCOPE_FILTER = ScopeFilter()


class Server(fastmcp.FastMCP[None]):
    """A FastMCP server whose scopes fail closed, and whose tools' failures reach a client in runa's form."""

    def __init__(self, executor: Executor, name: str, **options: Any) -> None:
        self.executor = executor
        self._has_state = False
        super().__init__(name, **options)
        self.low_level.description = executor.runtime.app.description  # Not every supported FastMCP takes one.
        self.add_completion_handler(None)
        getattr(self.low_level, "middleware", []).insert(0, _skip_unrecorded_spans)  # It only saves time.

    @property
    def transforms(self) -> list[Any]:
        """The scope filter comes last, so that it also covers what other transforms add."""
        return [*super().transforms, _SCOPE_FILTER]

    def add_completion_handler(self, handler: Any) -> None:
        super().add_completion_handler(partial(complete, handler))

    async def call_tool(self, name: str, arguments: dict[str, Any] | None = None, **options: Any) -> Any:
        try:
            return await super().call_tool(name, arguments, **options)
        except ToolFailure as failure:
            if not self._answers_a_client():
                raise
            return failure.result
        except NotFoundError:
            if not self._answers_a_client():
                raise
        advice = suggestion(name, [tool.name for tool in await self.list_tools(run_middleware=False)])
        raise MCPError(INVALID_PARAMS, f"Unknown tool: {name[:80]!r}; {advice}")

    def _answers_a_client(self) -> bool:
        """False inside middleware, inside a server that mounts this one, and for a call from Python."""
        try:
            get_context()
        except RuntimeError:
            return fastmcp.Context(self).request_context is not None
        return False

    # Private hooks of FastMCP, which docs/architecture.md lists.

    @property
    def low_level(self) -> Any:
        """The SDK's server, to run on streams of runa's own."""
        return self._mcp_server

    def running(self) -> AbstractAsyncContextManager[Any]:
        """The server's lifespan. Its public name came with FastMCP 4.2.10, and the extension for tasks is older."""
        lifespan: Any = getattr(self, "lifespan_context", None) or self._lifespan_manager
        return cast(AbstractAsyncContextManager[Any], lifespan())

    async def _get_tool(self, name: str, version: Any = None) -> Any:
        """FastMCP starts a task for each provider, even if there is only one. `get_tool` still checks `auth=`."""
        if len(self.providers) == 1:
            return await self.providers[0].get_tool(name, version)
        return await super()._get_tool(name, version)

    async def _on_set_logging_level(self, ctx: Any, params: Any) -> Any:
        self.executor.log_levels[current_caller().name] = params.level
        return await super()._on_set_logging_level(ctx, params)

    if isinstance(getattr(fastmcp.FastMCP, "_state_store", None), property):  # It only saves time.

        @property
        def _state_store(self) -> Any:
            if self._has_state:
                return super()._state_store
            return _EmptyState(self)


class _EmptyState:
    """FastMCP's store of session state until something is put there. Loading the real one slows a start by a fifth."""

    def __init__(self, server: Server) -> None:
        self._server = server

    async def get(self, **_: Any) -> None:
        return None

    def __getattr__(self, name: str) -> Any:
        self._server._has_state = True
        return getattr(self._server._state_store, name)


async def _skip_unrecorded_spans(request: Any, call_next: Any) -> Any:
    """Until the app sets up an OpenTelemetry SDK, spans go nowhere, and describing them takes a tenth of a call."""
    if not isinstance(get_tracer_provider(), ProxyTracerProvider):
        return await call_next(request)
    with suppress_fastmcp_telemetry():
        return await call_next(request)
