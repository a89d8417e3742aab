"""What stands behind the HTTP app's routes. Each endpoint is an ASGI app, and raises an `HttpError`."""

import inspect
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, cast

from fastmcp.server.http import RequestContextMiddleware, create_streamable_http_app
from mcp_types import LOG_LEVEL_META_KEY
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from runa.core.context import Context
from runa.core.errors import CommandError, InternalError
from runa.core.log import log, log_call, log_failure
from runa.core.routes import Route
from runa.core.runtime import Runtime
from runa.core.schemas import is_file
from runa.core.scopes import Caller
from runa.http.bearer import BearerAuth
from runa.http.http_error import HttpError
from runa.http.json_mode import JsonModeCall
from runa.http.requests import MAX_BODY, MAX_UPLOAD, read_body
from runa.mcp.access import refusal
from runa.mcp.server import Server
from runa.mcp.workers import Busy, Workers


class McpEndpoint:
    """FastMCP's Streamable HTTP, behind the checks of token, size and scope."""

    def __init__(self, server: Server, auth: BearerAuth) -> None:
        self._server = server
        self._auth = auth
        definition = server.executor.runtime.app
        commands = definition.commands.values()
        self._tools = {each.tool: each for each in commands if each.mcp and each.kind == "tool"}
        takes_files = any(definition.signature(each).parameters_with(is_file) for each in self._tools.values())
        self._limit = MAX_UPLOAD if takes_files else MAX_BODY
        create = partial(
            create_streamable_http_app, server, "/mcp", stateless_http=True, max_request_body_size=self._limit
        )
        self.app = create()
        self._json_app = create(json_response=True)
        self.custom_routes: list[Any] = self.app.routes[1:]  # The first is /mcp.
        self._streaming = _mcp_route(self.app)
        self._json = _mcp_route(self._json_app)

    @asynccontextmanager
    async def lifespan(self, _: object = None) -> AsyncIterator[None]:
        async with self.app.lifespan(self.app), self._json_app.lifespan(self._json_app):
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = await self._auth.authenticate(scope)
        if not self._server.executor.started:
            fix = "Give the app that mounts `server = app.asgi()` lifespan=server.lifespan."
            log(f"The server has not started. {fix}", "error")
            raise HttpError(503, "not_started", "The server has not started. Its log says why.")
        body, receive = await read_body(scope, receive, self._limit)
        message = _parse(body)
        name, error = await self._authorize(caller, message)
        error = error or caller.refusal("This server", "read")
        if error:
            log_call("http", caller.name, name, error.code, 0)
            request_id = message["id"] if isinstance(message.get("id"), str | int) else None
            raise self._auth.forbidden(error, scope, request_id)
        scope = {**scope, "app": self.app}
        headers = Headers(scope=scope)
        if self._sends_no_notifications(caller, message) and "text/event-stream" in headers.get("accept", ""):
            wrap_in_sse = headers.get("mcp-protocol-version") not in MODERN_PROTOCOL_VERSIONS
            await JsonModeCall(receive, send, wrap_in_sse=wrap_in_sse).run(self._json, scope)
        else:
            await self._streaming(scope, receive, send)

    def _sends_no_notifications(self, caller: Caller, message: dict[str, Any]) -> bool:
        """Whether it is a tool's call that asks for no progress or log messages, in an app with no `setup_mcp`."""
        executor = self._server.executor
        if executor.runtime.app.setup_mcp or caller.name in executor.log_levels:
            return False
        match message:
            case {"params": {"_meta": dict(meta)}} if "progressToken" in meta or LOG_LEVEL_META_KEY in meta:
                return False
        return message.get("method") == "tools/call"

    async def _authorize(self, caller: Caller, message: dict[str, Any]) -> tuple[str, CommandError | None]:
        """The name of what a request calls, and any refusal. The name comes from the body, never from a header.

        FastMCP would answer with status 200, and a client needs the 403 to ask for a stronger token.
        """
        server = self._server
        component: Any = None
        match message:
            case {"method": "tools/call", "params": {"name": str(name)}} if name in self._tools:
                return name, caller.refusal(name, self._tools[name].scope, self._tools[name].options.requires)
            case {"method": "tools/call", "params": {"name": str(name)}}:
                component = await server.get_tool(name)
            case {"method": "prompts/get", "params": {"name": str(name)}}:
                component = await server.get_prompt(name)
            case {"method": "resources/read", "params": {"uri": str(uri)}}:
                component = await server.get_resource(uri) or await server.get_resource_template(uri)
        if component:
            return (component.name, await refusal(caller, component))
        return ("-", None)


class RouteEndpoint:
    """One of the app's own routes. Its handler runs on a thread, with its parameters injected."""

    def __init__(self, route: Route, runtime: Runtime, auth: BearerAuth, workers: Workers) -> None:
        self._route = route
        self._runtime = runtime
        self._auth = auth
        self._workers = workers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._route
        context = Context("http", scope="read")
        if route.scope != "self":  # With "self", the handler guards itself.
            caller = await self._auth.authenticate(scope)
            context._identify(caller)
            if error := caller.refusal(route.path, route.scope):
                raise self._auth.forbidden(error, scope)
        body, replay = await read_body(scope, receive)
        response = await self._respond(context, {Request: Request(scope, replay), bytes: body})
        await response(scope, receive, send)

    async def _respond(self, context: Context, extra: dict[Any, Any]) -> ASGIApp:
        work = partial(self._runtime.inject, self._route.handler, context, extra, may_defer=True)
        try:
            response: ASGIApp = await self._workers.run(work)
            if inspect.isawaitable(response):
                response = await response
            if not callable(response):
                raise TypeError(f"The handler returned {type(response).__name__}, and must return a Response.")
        except Busy:
            raise HttpError(503, "busy", "The server is busy. Try again shortly.", {"Retry-After": "1"}) from None
        except (Exception, SystemExit) as error:
            return self._error_response(self._runtime.failure(error))
        return response

    def _error_response(self, failure: CommandError) -> JSONResponse:
        status = 400
        if isinstance(failure, InternalError):
            log_failure(f"{self._route.path}: error id {failure.id}", failure)
            failure = failure.masked()
            status = 500
        return JSONResponse({"error": failure.code, "error_description": failure.message}, status)


class FastMcpRouteEndpoint:
    """A route that FastMCP made, behind the check of size. With `auth`, it needs an admin's token."""

    def __init__(self, app: ASGIApp, auth: BearerAuth | None = None) -> None:
        self._app = app
        self._auth = auth

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._auth:
            caller = await self._auth.authenticate(scope)
            if error := caller.refusal("This route", "admin"):
                raise self._auth.forbidden(error, scope)
        _, replay = await read_body(scope, receive)
        await self._app(scope, replay, send)


def _mcp_route(app: Any) -> ASGIApp:
    """FastMCP's handler of /mcp without its router, since the request is routed already."""
    handler: ASGIApp = cast(Any, RequestContextMiddleware)(app.routes[0].app)
    return handler


def _parse(body: bytes) -> dict[str, Any]:
    """The JSON-RPC message. If there is none, FastMCP says what is wrong with the body."""
    try:
        message = from_json(body, allow_inf_nan=True)
    except ValueError:
        return {}
    return message if isinstance(message, dict) else {}
