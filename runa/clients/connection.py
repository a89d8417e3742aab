"""Talk to a declared server through FastMCP's client, and turn each way of failing into a cause and a fix."""

import runa.mcp  # noqa: F401  (first, so that FastMCP does not read ./.env)

# isort: split
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar

import anyio
import httpx2
from fastmcp import Client
from fastmcp.client.transports import ClientTransport, SSETransport, StreamableHttpTransport
from mcp.shared.exceptions import MCPError
from mcp_types import CONNECTION_CLOSED

from runa import CommandError
from runa.clients.transport import ServerProcess

T = TypeVar("T")

# With no handler, Python prints the SDK's tracebacks, and they hold expanded URLs.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class HttpAddress(NamedTuple):
    """Where a running server is, with the headers to send and whether it uses the older SSE transport."""

    url: str
    headers: dict[str, str]
    sse: bool


class Connection:
    """One use of a server: start or reach it, make a request, and stop it. `mask` hides the secrets in an error."""

    def __init__(self, name: str, server: ServerProcess | HttpAddress, mask: Callable[[str], str]) -> None:
        self.process = server if isinstance(server, ServerProcess) else None
        self._name = name
        self._server = server
        self._mask = mask
        self._http_status = 0
        self._connected = False

    async def list_tools(self, timeout: float) -> tuple[list[dict[str, Any]], str | None, float]:
        """The tools as MCP's JSON, the server's instructions, and the `time.monotonic()` at which they came."""

        async def request(client: Client[Any]) -> tuple[list[dict[str, Any]], str | None, float]:
            if getattr(client.session.server_capabilities, "tools", None):
                listed = await client.list_tools()
            else:
                listed = []
            tools = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in listed]
            return tools, client.instructions, time.monotonic()

        return await self._run(request, timeout)

    async def call_tool(self, tool: str, arguments: dict[str, Any], timeout: float) -> dict[str, Any]:
        async def request(client: Client[Any]) -> dict[str, Any]:
            names = [listed.name for listed in await client.list_tools()]
            if tool not in names:
                near = get_close_matches(tool, names, n=1)
                if near:
                    hint = f"Did you mean {near[0]}?"
                else:
                    hint = f"Its tools: {', '.join(names) or 'none'}."
                raise CommandError(f'{self._name} has no tool "{tool}".', code="not_found", hint=self._mask(hint))
            result = await client.call_tool_mcp(tool, arguments)
            return result.model_dump(mode="json", by_alias=True, exclude_none=True)

        return await self._run(request, timeout)

    async def _run(self, request: Callable[[Client[Any]], Awaitable[T]], timeout: float) -> T:
        try:
            async with self.process.running() if self.process else nullcontext():
                with anyio.fail_after(timeout):
                    return await self._negotiate(self._transport(), request)
        except Exception as error:
            root = _root_cause(error)
            if isinstance(root, CommandError):
                raise root from None
            cause, fix = self._explain(root, timeout)
            raise CommandError(self._mask(cause) + self._stderr_tail(), code="server_failed", hint=fix) from None

    async def _negotiate(self, transport: ClientTransport, request: Callable[[Client[Any]], Awaitable[T]]) -> T:
        """Send `initialize` first, as most clients do, because some servers exit on any other first message.

        Servers that speak only protocol 2026-07-28 refuse it with many different codes, so after any refusal
        try `server/discover`.
        """
        try:
            async with Client(transport, mode="legacy", log_handler=_ignore) as client:
                self._connected = True
                return await request(client)
        except Exception as error:
            root = _root_cause(error)
            refused = self._http_status == 400 or (isinstance(root, MCPError) and root.code != CONNECTION_CLOSED)
            if self._connected or not refused:
                raise
        async with Client(transport, mode="auto", log_handler=_ignore) as client:
            self._connected = True
            return await request(client)

    def _transport(self) -> ClientTransport:
        if isinstance(self._server, ServerProcess):
            return self._server
        kind = SSETransport if self._server.sse else StreamableHttpTransport
        return kind(self._server.url, self._server.headers, httpx_client_factory=self._http_client)

    def _http_client(self, headers: Any = None, timeout: Any = None, auth: Any = None, **_: Any) -> httpx2.AsyncClient:
        """FastMCP's errors leave out the status, so note it here."""

        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST" or (isinstance(self._server, HttpAddress) and self._server.sse):
                self._http_status = response.status_code

        return httpx2.AsyncClient(headers=headers, auth=auth, timeout=None, event_hooks={"response": [note]})

    def _explain(self, error: BaseException, timeout: float) -> tuple[str, str]:
        if self.process and self.process.invalid_line is not None:
            line = self._mask(self.process.invalid_line)[:200]
            return f"It printed something that is not MCP on stdout: {line}", "Make it log to stderr instead."
        if isinstance(error, TimeoutError):
            first_run = self.process and not self._connected
            fix = "A first start may be downloading it. " if first_run else ""
            return f"It did not answer within {timeout:g} s.", f"{fix}Try again with a longer --timeout."
        if self._http_status in (401, 403):
            return f"It refused the request (HTTP {self._http_status}).", "Check the token in the entry's headers."
        if self._http_status >= 300:
            return f"It answered HTTP {self._http_status}.", "Check the entry's url, which often ends in /mcp."
        if isinstance(error, MCPError) and error.code != CONNECTION_CLOSED:
            return f"It answered with an error: {error.message}", "See the server's own documentation."
        return self._explain_no_answer(error)

    def _explain_no_answer(self, error: BaseException) -> tuple[str, str]:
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

    def _stderr_tail(self) -> str:
        if self.process:
            text = self._mask(self.process.stderr_tail.decode(errors="replace"))
        else:
            text = ""
        lines = [line.strip()[:200] for line in text.splitlines() if line.strip()][-6:]
        return "".join(f"\n  stderr: {line}" for line in lines)


def _root_cause(error: BaseException) -> BaseException:
    """The failure itself, out of the task groups and FastMCP's "failed to connect" that wrap it."""
    if isinstance(error, BaseExceptionGroup):
        return _root_cause(error.exceptions[0])
    if type(error) is RuntimeError and error.__cause__:
        return _root_cause(error.__cause__)
    return error


async def _ignore(message: object) -> None:
    """FastMCP would print a server's log messages, unmasked."""
