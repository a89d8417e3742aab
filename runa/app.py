"""`App`: a set of commands, and the ways to run them. Each surface is imported only when it is used."""

import gc
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from types import FrameType, MappingProxyType, ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

from runa.core.command import Command
from runa.core.context import Context
from runa.core.definition import Definition, Folder
from runa.core.errors import CommandError
from runa.core.extensions import Middleware, Source
from runa.core.routes import Route
from runa.core.runtime import Runtime
from runa.core.scopes import Scope, SignIn
from runa.core.tokens import TokenStore

if TYPE_CHECKING:
    from fastmcp import FastMCP
    from typer import Typer

    from runa.http.asgi import HttpApp


class App:
    """A program that is a command line, and an MCP server on stdio and on HTTP.

    Args:
        name: The program's name. In upper case, it starts the names of its variables.
        version: For `--version`, and the MCP server's identity.
        description: For `--help`, and the MCP server's identity.
        commands: Decorated functions, or modules that define them. By default, the module that creates the app.
        groups: Help text for nested names.
        sections: Headings for `--help`, in order, each with the names of its commands and groups.
        mcp_name: The server's name, if it is not the program's.
        mcp_version: The server's version, if it is not the program's.
        instructions: Tells agents how the tools fit together.
        settings: A pydantic model or a dataclass, whose fields become global options and variables.
        sources: Functions that find settings elsewhere, such as in a file.
        middleware: Functions that wrap every call, outermost first.
        resources: For each type that can be injected, the factory that opens it once for the process.
        per_call: The same, for a value that is opened for each call that needs it, and closed before the answer.
        setup_mcp: A function that gets the FastMCP server before it starts, to add middleware, tools or mounts.
        auth: A function that returns a FastMCP auth provider, whose tokens count beside the stored ones.
        tokens: A token store, or a function that opens one. By default, a file in the user's state folder.
        background: Functions that a server runs at its start and then again, each with the seconds between runs.
        routes: More routes for the HTTP server.
        metrics: A function that gives more metric families for `/metrics`.
        roots: The folders in which a caller over HTTP may name a `Path`, or a function that gives them.
        max_calls: How many calls a server runs at once. Past that, a caller gets `busy`.
        nullable_inputs: Publish `X | None` with its null, for clients that make every argument required.
    """

    def __init__(
        self,
        name: str,
        *,
        version: str | None = None,
        description: str | None = None,
        commands: Iterable[Callable[..., Any] | ModuleType] | None = None,
        groups: Mapping[str, str] | None = None,
        sections: Mapping[str, Sequence[str]] | None = None,
        mcp_name: str | None = None,
        mcp_version: str | None = None,
        instructions: str | None = None,
        settings: type | None = None,
        sources: Iterable[Source] = (),
        middleware: Iterable[Middleware] = (),
        resources: Mapping[Any, Callable[..., Any]] | None = None,
        per_call: Mapping[Any, Callable[..., Any]] | None = None,
        setup_mcp: "Callable[[FastMCP[Any]], object] | None" = None,
        auth: Callable[..., Any] | None = None,
        tokens: TokenStore | Callable[..., TokenStore] | None = None,
        background: Mapping[Callable[..., Any], float] | None = None,
        routes: Iterable[Route] = (),
        metrics: Callable[..., Iterable[Any]] | None = None,
        roots: Sequence[Folder] | Callable[..., Iterable[Folder]] = (),
        max_calls: int = 256,
        nullable_inputs: bool = False,
    ) -> None:
        self.name = name
        self._definition = Definition(
            name=name,
            version=version,
            description=description,
            holders=_namespaces(sys._getframe(1)) if commands is None else list(commands),
            groups={group.replace("_", "-"): text for group, text in (groups or {}).items()},
            sections=dict(sections or {}),
            mcp_name=mcp_name or name,
            mcp_version=mcp_version or version or "0.0.0",
            instructions=instructions,
            settings=settings,
            sources=list(sources),
            middleware=list(middleware),
            resources=dict(resources or {}),
            per_call=dict(per_call or {}),
            setup_mcp=setup_mcp,
            auth=auth,
            tokens=tokens,
            background=dict(background or {}),
            routes=list(routes),
            metrics=metrics,
            roots=roots,
            max_calls=max_calls,
            nullable_inputs=nullable_inputs,
        )

    @staticmethod
    def from_typer(
        typer_app: "Typer", name: str | None = None, *, scopes: Mapping[str, Scope | None] | None = None, **options: Any
    ) -> "App":
        """Give an existing Typer program `--mcp`, `serve` and `token`. Its own command line stays as it is.

        Args:
            typer_app: The program.
            name: By default the Typer app's name, or else that of the package or file that calls this.
            scopes: By command, such as {"users list": "read"}. The default is "admin". None keeps one for people.
            options: Any of `App`'s other options.
        """
        return _TyperApp(typer_app, name, scopes or {}, options, sys._getframe(1).f_globals)

    @property
    def commands(self) -> Mapping[str, Command]:
        """The commands by the name that people type. Each has `name`, `tool`, `scope`, `mcp` and `function`."""
        return MappingProxyType(self._definition.commands)

    def schema(self) -> dict[str, Any]:
        """The settings and every command, on both surfaces, as JSON data."""
        from runa.core.describe import describe

        return describe(self._definition)

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        context: Context | None = None,
        resources: Mapping[Any, Any] | None = None,
    ) -> Any:
        """Run a command on this thread, as every surface does, and return what its function returned.

        Args:
            name: The command's name, or its tool's.
            arguments: JSON data, by parameter.
            context: The call's context, whose scope is checked. By default the caller is trusted.
            resources: Values to inject in place of the app's own, by type. Others are opened for this call.
        """
        commands = self._definition.commands.values()
        command = next((each for each in commands if name in (each.name, each.tool)), None)
        if command is None:
            raise CommandError(f"{self.name} has no command {name!r}.", code="not_found")
        with closing(Runtime(self._definition, replaced=resources)) as runtime:
            runtime.prepare(command)
            return runtime.call(command, arguments or {}, context or Context()).value

    def fastmcp(self) -> "FastMCP[Any]":
        """The app as a new FastMCP server: for `fastmcp.Client`, or to mount in another server."""
        from runa.mcp.builder import build_auth, build_server

        runtime = self._runtime()
        return build_server(runtime, auth=build_auth(runtime))

    def asgi(
        self,
        *,
        allow_hosts: Iterable[str] = (),
        roots: Sequence[Folder] = (),
        oidc_issuer: str | None = None,
        oidc_audience: str | None = None,
        oidc_grants: str | None = None,
        oidc_scope_prefix: str | None = None,
        public_url: str | None = None,
    ) -> "HttpApp":
        """The HTTP server as an ASGI app, with the options of `serve`. An app that mounts it passes `lifespan` on."""
        from runa.http.asgi import HttpApp

        sign_in = SignIn(oidc_issuer, oidc_audience, oidc_grants, oidc_scope_prefix, public_url)
        return HttpApp(self._runtime(), allow_hosts=allow_hosts, roots=roots, sign_in=sign_in)

    def _runtime(self) -> Runtime:
        """A run for a server inside a host."""
        return Runtime(self._definition)

    def run(self, argv: Sequence[str] | None = None) -> NoReturn:
        """Run the command line, and exit."""
        gc.disable()  # Imports make no garbage, and looking for it would take a fifth of the start.
        try:
            from runa.cli.main import main

            status = main(self._definition, list(sys.argv[1:] if argv is None else argv))
        except KeyboardInterrupt:
            status = 130
        finally:
            gc.freeze()  # Spares the interpreter a last search of everything as it exits.
            gc.enable()
        sys.exit(status if 0 <= status < 256 else 1)  # The system would read 256 as success.

    def _line(self, argv: list[str], replaced: dict[Any, Any]) -> NoReturn:
        """As `run`, for a test, whose process goes on."""
        from runa.cli.main import main

        sys.exit(main(self._definition, argv, replaced))

    def __call__(self) -> NoReturn:
        self.run()


class _TyperApp(App):
    """The app that `App.from_typer` returns. `Adoption` does the work."""

    def __init__(
        self,
        program: "Typer",
        name: str | None,
        scopes: Mapping[str, Scope | None],
        options: dict[str, Any],
        module: dict[str, Any],
    ) -> None:
        from runa.adopt.adoption import Adoption, name_for

        super().__init__(name_for(program, name, module), **{"commands": [module], **options})
        self._adoption = Adoption(program, scopes, vars(self).pop("_definition"))

    @cached_property
    def _definition(self) -> Definition:  # type: ignore[override]
        return self._adoption.definition

    def schema(self) -> dict[str, Any]:
        return self._adoption.schema()

    def run(self, argv: Sequence[str] | None = None) -> NoReturn:
        self._adoption.run(argv, super().run)

    def _line(self, argv: list[str], replaced: dict[Any, Any]) -> NoReturn:
        self._adoption.run(argv, partial(super()._line, replaced=replaced))

    def _runtime(self) -> Runtime:
        self._adoption.before_serving()
        return super()._runtime()


def _namespaces(frame: FrameType) -> list[dict[str, Any]]:
    """The module that creates an app, and the function in it, if any, that does so."""
    module = frame.f_globals
    if frame.f_locals is module:
        return [module]
    return [module, {**frame.f_locals, "__name__": module.get("__name__")}]
