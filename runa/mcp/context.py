"""The context of a call over MCP: progress notifications, and confirmation through elicitation.

To confirm, the call stops, the client asks the person, and the function runs again from the top. That is how the
stateless era works, and doing the same in the handshake era means that a command behaves alike in both.
"""

import asyncio
import hashlib
import json
import time
from concurrent.futures import Future
from typing import Any

import fastmcp
from mcp import MCPError
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from runa.core.context import Context, Question, Surface, declined, unconfirmed
from runa.core.errors import CommandError
from runa.core.results import PERSON
from runa.core.tokens import Token

ANSWER_SECONDS = 300
FORM = {
    "type": "object",
    "properties": {"confirm": {"type": "boolean", "title": "Go ahead", "default": False}},
    "required": ["confirm"],
}
_BURST, _INTERVAL = 100, 0.05


class McpContext(Context):
    def __init__(self, surface: Surface, token: Token | None, request: fastmcp.Context, agreed: list[str]) -> None:
        super().__init__(surface, caller=token and token.name, scope=token.scope if token else "admin")
        self.confirmed = bool(agreed)
        self._request = request
        self._agreed = iter(agreed)
        self._loop = asyncio.get_running_loop()
        self._reports = 0
        self._done, self._reported = float("-inf"), 0.0
        self._sending: Future[None] | None = None

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        # The protocol wants progress to grow, and a tight loop must not flood the client.
        now = time.monotonic()
        hurried = self._reports >= _BURST and now - self._reported < _INTERVAL and done != total
        if done > self._done and not hurried and not self.cancelled:
            self._reports, self._done, self._reported = self._reports + 1, done, now
            text = message and message.encode(errors="backslashreplace").decode()
            self._sending = asyncio.run_coroutine_threadsafe(self._report(self._sending, done, total, text), self._loop)

    async def _report(self, before: Future[None] | None, done: float, total: float | None, text: str | None) -> None:
        if before:
            await asyncio.wait([asyncio.wrap_future(before)])
        if not self.cancelled:
            await self._request.report_progress(done, total, text)

    async def flush(self) -> None:
        """Progress must not arrive after the result."""
        if self._sending:
            await asyncio.wait([asyncio.wrap_future(self._sending)])

    def _ask(self, text: str, person: bool) -> None:
        agreed = next(self._agreed, None)
        if not _shows_forms(self._request) or not (self.surface == "stdio" or _is_stateless(self._request)):
            way = "" if person else ", or have the operator start the server with --yes"
            raise unconfirmed(text, f"This client cannot ask. Have a person run it as a command{way}.")
        if agreed is None:
            raise Question(text.encode(errors="backslashreplace").decode(), person=person)
        if agreed != digest(text):
            message = "Things changed while the person was being asked, so their answer no longer holds."
            raise CommandError(message, code="conflict", hint="Call again, to ask anew.")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def agreed_so_far(request: fastmcp.Context) -> list[str]:
    """The questions that the person has agreed to. The SDK has checked that the state is ours, and for this call."""
    if not request.request_state:
        return []
    asked: list[str] = json.loads(request.request_state)
    answer = (request.input_responses or {}).get("confirm")
    if answer is None:
        return asked[:-1]
    _require_yes(answer)
    return asked


async def ask(question: Question, request: fastmcp.Context, agreed: list[str]) -> Any:
    """Ask the person, and return if they agree. In the stateless era, return the result that has the client ask."""
    agreed.append(digest(question.text))
    if _is_stateless(request):
        form = ElicitRequest(params=ElicitRequestFormParams(message=question.text, requested_schema=FORM))
        meta: Any = {PERSON: True} if question.person else {}
        return InputRequiredResult(input_requests={"confirm": form}, request_state=json.dumps(agreed), _meta=meta)
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            answer = await request.session.elicit_form(question.text, FORM, request.request_id)
    except (TimeoutError, MCPError, ValueError):
        raise unconfirmed(question.text, "The client gave no answer. Call again, to ask anew.") from None
    _require_yes(answer)
    return None


def _is_stateless(request: fastmcp.Context) -> bool:
    context: Any = request.request_context
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


def _shows_forms(request: fastmcp.Context) -> bool:
    capabilities = request.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)  # An empty capability means forms.


def _require_yes(answer: Any) -> None:
    if getattr(answer, "action", None) != "accept" or (answer.content or {}).get("confirm") is not True:
        raise declined()
