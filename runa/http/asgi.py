"""The ASGI app: the check of host and origin, and then Starlette's routes."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from starlette import routing
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from runa.core.definition import Folder
from runa.core.errors import invalid
from runa.core.roots import Roots
from runa.core.routes import Route, check_routes
from runa.core.runtime import Runtime
from runa.core.scopes import SignIn
from runa.http.bearer import BearerAuth
from runa.http.endpoints import FastMcpRouteEndpoint, McpEndpoint, RouteEndpoint
from runa.http.hosts import AllowedHosts
from runa.http.http_error import HttpError
from runa.http.metrics import Metrics
from runa.mcp.builder import build_auth, build_server
from runa.mcp.workers import Workers

_PROBES = ("/health", "/metrics")


class HttpApp:
    """An app's HTTP server, as an ASGI app. `standalone` says that the process is runa's own."""

    def __init__(
        self,
        runtime: Runtime,
        *,
        allow_hosts: Iterable[str] = (),
        routes: Iterable[Route] = (),
        roots: Sequence[Folder] = (),
        sign_in: SignIn | None = None,
        standalone: bool = False,
    ) -> None:
        routes = [*runtime.app.routes, *routes]
        check_routes(routes)
        verifier = build_auth(runtime, _oidc(runtime, sign_in or SignIn()))
        runtime.roots = Roots(roots) if roots else runtime.roots  # A root that is no folder stops the start.
        self._metrics = Metrics(runtime)
        self._server = build_server(runtime, standalone=standalone, auth=verifier, observer=self._metrics)
        self._server.executor.over_http = True
        auth = BearerAuth(self._server.auth or verifier)
        workers = Workers(runtime.app.max_calls)
        self._hosts = AllowedHosts([*allow_hosts, *filter(None, [auth.public_url])])
        self._mcp = McpEndpoint(self._server, auth)
        self._router = routing.Router(
            [
                routing.Route("/mcp", self._mcp),
                routing.Route("/mcp/", self._mcp),
                routing.Route("/health", _health),
                routing.Route("/metrics", self._metrics.page),
                *(_route(each, FastMcpRouteEndpoint(each.app)) for each in auth.routes),
                *(_route(each, RouteEndpoint(each, runtime, auth, workers)) for each in routes),
                *(_route(each, FastMcpRouteEndpoint(self._mcp.app, auth)) for each in self._mcp.custom_routes),
            ],
            redirect_slashes=False,
            lifespan=self._mcp.lifespan,
        )

    def lifespan(self, app: Any = None) -> AbstractAsyncContextManager[Any]:
        """For the app that mounts this one: `Starlette(routes=[Mount("/", server)], lifespan=server.lifespan)`."""
        return self._mcp.lifespan()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._router(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        with suppress(ClientDisconnect):
            try:
                await self._dispatch(scope, receive, send)
            except HttpError as refusal:
                self._metrics.refused(refusal.reason)
                await refusal.response()(scope, receive, send)
        return None

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        address = (scope.get("server") or [None])[0]
        self._hosts.check_origin(headers, address)
        if scope["path"].removeprefix(scope.get("root_path", "")) not in _PROBES:  # Probes call by address.
            self._hosts.check_host(headers, address)
        try:
            await self._router({"app": self, **scope}, receive, send)  # Inside an app, the router raises its errors.
        except HTTPException as error:
            if error.status_code == 405:
                message = "This path does not take that method."
                raise HttpError(405, "wrong_method", message, dict(error.headers or {})) from None
            raise HttpError(404, "not_found", "There is nothing at this path. MCP is at /mcp.") from None


def _route(declared: Any, endpoint: Any) -> routing.Route:
    return routing.Route(declared.path, endpoint, methods=declared.methods)


async def _health(_: Request) -> Response:
    return JSONResponse({"status": "ok"})


def _oidc(runtime: Runtime, sign_in: SignIn) -> Any:
    if not sign_in.issuer:
        if any(sign_in):
            raise invalid("--public-url and the --oidc options are for company sign-in.", "Add --oidc-issuer.")
        return None
    from runa.mcp.oidc import oidc_provider

    required = [scope for command in runtime.app.commands.values() for scope in command.options.requires]
    return oidc_provider(sign_in.issuer, sign_in, required)
