"""Talk to a declared server through FastMCP's client, and turn each way of failing into a cause and a fix."""

import runa.mcp  # noqa: F401  (first, so that FastMCP does not read ./.env)

# isort: split
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from difflib import get_close_matches
from typing import Any, TypeVar

import anyio
import httpx2
from fastmcp import Client
from fastmcp.client.transports import ClientTransport, SSETransport, StreamableHttpTransport
from mcp.shared.exceptions import MCPError
from mcp_types import CONNECTION_CLOSED, METHOD_NOT_FOUND, UNSUPPORTED_PROTOCOL_VERSION

from runa import CommandError
from runa.clients.process import ServerProcess
from runa.clients.server import Listing, Server, expand

T = TypeVar("T")

# With no handler, Python prints the SDK's tracebacks, and they hold expanded URLs.
logging.getLogger("mcp").addHandler(logging.NullHandler())


async def probe(server: Server, timeout: float) -> Listing:
    connection, started = _Connection(server), anyio.current_time()

    async def look(client: Client[Any]) -> Listing:
        listed = await client.list_tools() if getattr(client.session.server_capabilities, "tools", None) else []
        tools = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in listed]
        seconds, blank = anyio.current_time() - started, connection.process.blank_lines if connection.process else 0
        return Listing(server._masked(tools), server._masked(client.instructions), seconds, blank)

    return await connection.run(look, timeout)


async def call_tool(server: Server, tool: str, arguments: dict[str, Any], timeout: float) -> dict[str, Any]:
    async def call(client: Client[Any]) -> dict[str, Any]:
        names = [listed.name for listed in await client.list_tools()]
        if tool not in names:
            near = get_close_matches(tool, names, n=1)
            hint = f"Did you mean {near[0]}?" if near else f"Its tools: {', '.join(names) or 'none'}."
            raise CommandError(f'{server.name} has no tool "{tool}".', code="not_found", hint=server._masked(hint))
        result = await client.call_tool_mcp(tool, arguments)
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    return await _Connection(server).run(call, timeout)


class _Connection:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.process: ServerProcess | None = None
        self.http_status = 0
        self.connected = False

    async def run(self, work: Callable[[Client[Any]], Awaitable[T]], timeout: float) -> T:
        try:
            transport, lifetime = self._transport()
            async with lifetime:
                with anyio.fail_after(timeout):
                    return await self._in_either_era(transport, work)
        except Exception as error:
            root = _root(error)
            if isinstance(root, CommandError):
                raise root from None
            cause, fix = self._explain(root, timeout)
            raise CommandError(self.server._masked(cause) + self._log(), code="server_failed", hint=fix) from None

    async def _in_either_era(self, transport: ClientTransport, work: Callable[[Client[Any]], Awaitable[T]]) -> T:
        """The handshake comes first, as in most clients: some servers exit on any other first message."""
        try:
            async with Client(transport, mode="legacy", log_handler=_ignore) as client:
                self.connected = True
                return await work(client)
        except Exception as error:
            refusal = _root(error)
            code = refusal.code if isinstance(refusal, MCPError) else None
            if self.connected or code not in (UNSUPPORTED_PROTOCOL_VERSION, METHOD_NOT_FOUND):
                raise
        async with Client(transport, mode="auto", log_handler=_ignore) as client:
            self.connected = True
            return await work(client)

    def _transport(self) -> tuple[ClientTransport, AbstractAsyncContextManager[None]]:
        entry = self.server.entry
        if not self.server._remote:
            argv = [str(self.server._program()), *map(expand, entry.get("args", []))]
            self.process = ServerProcess(argv, self.server._environment(), self.server.root)
            return self.process, self.process.running()
        kind = SSETransport if entry["type"] == "sse" else StreamableHttpTransport
        headers = {name: expand(value) for name, value in entry.get("headers", {}).items()}
        return kind(expand(entry["url"]), headers, httpx_client_factory=self._http_client), nullcontext()

    def _http_client(self, headers: Any = None, timeout: Any = None, auth: Any = None, **_: Any) -> httpx2.AsyncClient:
        """FastMCP's errors leave out the status, so note it here."""

        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST" or self.server.entry["type"] == "sse":
                self.http_status = response.status_code

        return httpx2.AsyncClient(headers=headers, auth=auth, timeout=None, event_hooks={"response": [note]})

    def _explain(self, error: BaseException, timeout: float) -> tuple[str, str]:
        if self.process and self.process.junk is not None:
            junk = self.server._masked(self.process.junk)[:200]
            return f"It printed something that is not MCP on stdout: {junk}", "Make it log to stderr instead."
        if isinstance(error, TimeoutError):
            first_run = self.process and not self.connected
            fix = "A first start may be downloading it. " if first_run else ""
            return f"It did not answer within {timeout:g} s.", f"{fix}Try again with a longer --timeout."
        if self.http_status in (401, 403):
            return f"It refused the request (HTTP {self.http_status}).", "Check the token in the entry's headers."
        if self.http_status >= 300:
            return f"It answered HTTP {self.http_status}.", "Check the entry's url, which often ends in /mcp."
        if isinstance(error, MCPError) and error.code != CONNECTION_CLOSED:
            return f"It answered with an error: {error.message}", "See the server's own documentation."
        return self._explain_silence(error)

    def _explain_silence(self, error: BaseException) -> tuple[str, str]:
        if not self.process:
            return f"It could not be reached: {error}", "Check the entry's url, and that the server is running."
        fix = "Run the entry's command by hand to see more, and check its arguments."
        if isinstance(error, FileNotFoundError):  # The program itself was found.
            return "Its interpreter was not found.", "Check the script's #! line, which must not end in CRLF."
        if isinstance(error, OSError):
            return f"It could not be started: {error.strerror}.", fix
        if not isinstance(error, MCPError):
            return f"Its answer could not be used: {str(error).partition(chr(10))[0]}", fix
        if self.process.status is None:
            return "It closed its stdout before it answered.", fix
        return f"It exited with status {self.process.status} before it answered.", fix

    def _log(self) -> str:
        text = self.server._masked(self.process.log.decode(errors="replace")) if self.process else ""
        lines = [line.strip()[:200] for line in text.splitlines() if line.strip()][-6:]
        return "".join(f"\n  stderr: {line}" for line in lines)


def _root(error: BaseException) -> BaseException:
    """The failure itself, out of the task groups and FastMCP's "failed to connect" that wrap it."""
    if isinstance(error, BaseExceptionGroup):
        return _root(error.exceptions[0])
    return _root(error.__cause__) if type(error) is RuntimeError and error.__cause__ else error


async def _ignore(message: object) -> None:
    """FastMCP would print a server's log messages, unmasked."""
