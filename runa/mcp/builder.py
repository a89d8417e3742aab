"""Build an app's FastMCP server: a component for each command, the lifespan, and the token verifier."""

import os
from functools import partial
from secrets import token_hex
from typing import Any

from fastmcp.server.auth import AuthProvider
from mcp.server.request_state import RequestStateSecurity

from runa.core.command import Command
from runa.core.context import Context
from runa.core.errors import DefinitionError, invalid
from runa.core.runtime import Runtime
from runa.mcp.auth import SignInAuth, StoredTokenVerifier, principal
from runa.mcp.capabilities import Capabilities
from runa.mcp.components import CommandPrompt, CommandResource, CommandTool, component_of
from runa.mcp.executor import Executor, Observer
from runa.mcp.lifespan import lifespan
from runa.mcp.mask_errors import MaskErrors
from runa.mcp.questions import ANSWER_SECONDS
from runa.mcp.server import Server


def build_server(
    runtime: Runtime,
    *,
    standalone: bool = False,
    auth: AuthProvider | None = None,
    observer: Observer | None = None,
) -> Server:
    """`standalone` says that the process is runa's own."""
    app = runtime.app
    runtime.prepare(*app.commands.values())
    executor = Executor(runtime, observer)
    server = Server(
        executor,
        app.mcp_name,
        instructions=app.instructions,
        version=app.mcp_version,
        auth=auth,
        middleware=[MaskErrors(), Capabilities()],
        lifespan=partial(lifespan, executor, standalone=standalone),
        dereference_schemas=False,
        request_state_security=_state_security(app.prefix),
    )
    commands = [command for command in app.commands.values() if command.mcp]
    for command in commands:
        _add(server, component_of(executor, command, _tool_class(command)))
    if app.setup_mcp:
        app.setup_mcp(server)
    if any(command.options.task for command in commands):
        from runa.mcp.tasks import add_extension

        add_extension(server, app.mcp_name)
    return server


def _tool_class(command: Command) -> type[CommandTool]:
    if not command.options.task:
        return CommandTool
    from runa.mcp.tasks import TaskTool

    return TaskTool


def _add(server: Server, component: Any) -> None:
    if isinstance(component, CommandTool):
        server.add_tool(component)
    elif isinstance(component, CommandPrompt):
        server.add_prompt(component)
    elif isinstance(component, CommandResource):
        server.add_resource(component)
    else:
        server.add_template(component)


def build_auth(runtime: Runtime, provider: AuthProvider | None = None) -> AuthProvider:
    """The app's stored tokens, with `provider` or that of `App(auth=)` beside them."""
    if runtime.app.auth and provider:
        raise invalid("--oidc-issuer cannot be used: this app has its own sign-in.")
    if runtime.app.auth:
        provider = runtime.inject(runtime.app.auth, Context("http"))
    if not isinstance(provider, AuthProvider | None):
        raise DefinitionError("auth= must be a function that returns a FastMCP auth provider, or None.")
    if provider:
        return SignInAuth(StoredTokenVerifier(runtime), provider)
    return StoredTokenVerifier(runtime)


def _state_security(prefix: str) -> RequestStateSecurity:
    variable = f"{prefix}_STATE_KEY"
    key = os.environ.get(variable) or token_hex(32)
    if len(key) < 32:
        raise invalid(f"{variable}: expected at least 32 characters", "Make one with `openssl rand -hex 32`.")
    return RequestStateSecurity(keys=[key], ttl=ANSWER_SECONDS, bind_principal=principal)
