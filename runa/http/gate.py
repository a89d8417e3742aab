"""The ASGI app. It routes by itself, so that no path, method or redirect of FastMCP's comes before the checks."""

import inspect
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runa.core.context import Context
from runa.core.definition import check_routes
from runa.core.errors import InternalError
from runa.core.extensions import Route
from runa.core.output import log
from runa.core.runtime import Runtime
from runa.http.checks import MAX_BODY, Doorkeeper, Hosts, Refusal, called, check_scope, read_body
from runa.http.metrics import Metrics, log_call
from runa.mcp.server import TOKEN, Server
from runa.mcp.workers import Busy, Workers


class Gate:
    def __init__(self, runtime: Runtime, allow_hosts: Iterable[str] = (), routes: Iterable[Route] = ()) -> None:
        routes = [*runtime.app.routes, *routes]
        check_routes(routes)
        self._runtime = runtime
        self._routes = [(route, *compile_path(route.path)) for route in routes]
        self._hosts = Hosts(allow_hosts)
        self._doorkeeper = Doorkeeper(runtime)
        self._metrics = Metrics(runtime)
        self._workers = Workers(runtime.app.max_calls)
        self._server = Server(runtime, "http", self._metrics.observe)
        self._mcp = self._server.http_app(
            "/mcp",
            stateless_http=True,
            json_response=False,
            host_origin_protection=False,
            max_request_body_size=MAX_BODY,
        )

    def lifespan(self, app: Any = None) -> AbstractAsyncContextManager[Any]:
        """For the app that mounts this one: `Starlette(routes=[Mount("/", server)], lifespan=server.lifespan)`."""
        return self._mcp.lifespan(self._mcp)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._mcp(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        with suppress(ClientDisconnect):
            try:
                answer = await self._route(scope, receive)
            except Refusal as refusal:
                self._metrics.refused(refusal.reason)
                answer = refusal.response()
            await answer(scope, receive, send)
        return None

    async def _route(self, scope: Scope, receive: Receive) -> ASGIApp:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        headers, address = Headers(scope=scope), (scope.get("server") or [None])[0]
        self._hosts.check_origin(headers, address)
        if path in ("/health", "/metrics"):
            _check_method(scope, ["GET"])
            return JSONResponse({"status": "ok"}) if path == "/health" else await self._metrics.page()
        self._hosts.check_host(headers, address)
        if path in ("/mcp", "/mcp/"):
            return await self._to_mcp(scope, headers, receive)
        return await self._to_route(path, scope, headers, receive)

    async def _to_mcp(self, scope: Scope, headers: Headers, receive: Receive) -> ASGIApp:
        token = await self._doorkeeper.token(headers)
        if self._runtime.loop is None:
            log("The server has not started. Give the app that mounts `server = app.asgi()` lifespan=server.lifespan.")
            raise Refusal(503, "not_started", "The server has not started. Its log says why.")
        body = await read_body(headers, receive)
        command, request_id = called(body, self._server.commands)
        if command:
            try:
                check_scope(command.tool, token, command.scope, request_id)
            except Refusal as refusal:
                log_call(token, command.tool, refusal.reason, 0)
                raise
        inner = {**scope, "path": scope.get("root_path", "") + "/mcp", TOKEN: token}
        return lambda _scope, _receive, send: self._mcp(inner, _replaying(body, receive), send)

    async def _to_route(self, path: str, scope: Scope, headers: Headers, receive: Receive) -> ASGIApp:
        route, values = self._find(path, scope)
        context = Context("http", scope="read")
        if route.scope != "self":
            token = await self._doorkeeper.token(headers)
            check_scope(route.path, token, route.scope)
            context = Context("http", caller=token.name, scope=token.scope)
        body = await read_body(headers, receive)
        request = Request({**scope, "path_params": values}, _replaying(body, receive))
        work = partial(self._runtime.inject, route.handler, context, {Request: request, bytes: body})
        try:
            response: ASGIApp = await self._workers.run(work)
            return await response if inspect.isawaitable(response) else response
        except Busy:
            raise Refusal(503, "busy", "The server is busy. Try again shortly.", {"Retry-After": "1"}) from None
        except (Exception, SystemExit) as error:
            failure = self._runtime.failure(error)
            shown = self._server.disclosed(route.path, failure)
            status = 500 if isinstance(failure, InternalError) else 400
            return JSONResponse({"error": shown.code, "error_description": shown.message}, status)

    def _find(self, path: str, scope: Scope) -> tuple[Route, dict[str, Any]]:
        methods: list[str] = []
        for route, pattern, _, convertors in self._routes:
            if match := pattern.match(path):
                if _accepts(route.methods, scope):
                    return route, {name: convertors[name].convert(text) for name, text in match.groupdict().items()}
                methods += route.methods
        if methods:
            _check_method(scope, methods)
        raise Refusal(404, "not_found", "There is nothing at this path. MCP is at /mcp.")


def _accepts(methods: Iterable[str], scope: Scope) -> bool:
    return scope["method"] in methods or (scope["method"] == "HEAD" and "GET" in methods)


def _check_method(scope: Scope, methods: list[str]) -> None:
    if not _accepts(methods, scope):
        raise Refusal(405, "wrong_method", "This path does not take that method.", {"Allow": ", ".join(methods)})


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
