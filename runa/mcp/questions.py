"""Confirmations and forms over MCP, through elicitation.

The call stops, the client asks the person, and the function runs again from the top. That is how protocol 2026-07-28
works, and doing the same in 2025-11-25 and earlier means that a command behaves alike in all of them.
"""

import asyncio
import hashlib
import json
from typing import Any, NamedTuple

import fastmcp
from mcp import MCPError
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from runa.core.context import Question, confirmation_required
from runa.core.errors import CommandError, Problem
from runa.core.forms import invalid_answer
from runa.core.output import escape_surrogates
from runa.core.wire import CONFIRM, FORM, PERSON

ANSWER_SECONDS = 300
_YES_OR_NO = {
    "type": "object",
    "properties": {CONFIRM: {"type": "boolean", "title": "Go ahead", "default": False}},
    "required": [CONFIRM],
}


class Answer(NamedTuple):
    """What the person entered, with the digest of the question that they saw."""

    digest: str
    content: dict[str, Any]


class Dialogue:
    """The questions of one call. `command_line` is how a person would run the same command."""

    def __init__(self, request: fastmcp.Context, command_line: str) -> None:
        self.answers: list[Answer] = []
        self._request = request
        self._command_line = command_line
        if asks_by_retry(request) and (state_json := request.request_state):
            # The SDK has verified that this server issued it for this call.
            self._resume(json.loads(state_json))

    def _resume(self, state: dict[str, Any]) -> None:
        self.answers = [Answer(*each) for each in state["answers"]]
        if (reply := (self._request.input_responses or {}).get(state["key"])) is not None:
            self._record_or_raise(state["digest"], reply, is_form=state["is_form"])

    def answer(self, number: int, question: Question) -> Any:
        """The answer to a command's question, counted from 0. If there is none yet, the question is raised."""
        if obstacle := self._why_nobody_can_answer(question):
            if question.person:
                yes_hint = ""
            else:
                yes_hint = ", or have the operator start the server with --yes"
            raise confirmation_required(
                question, f"{obstacle} Have a person run `{self._command_line}` on a terminal{yes_hint}."
            )
        if number >= len(self.answers):
            raise question
        if self.answers[number].digest != _digest(question):
            message = "Things changed while the person was being asked, so their answer no longer holds."
            raise CommandError(message, code="conflict", hint="Call again, to ask anew.")
        if question.form is None:
            return None
        try:
            return question.form.read(self.answers[number].content)
        except Problem as problem:
            raise invalid_answer(problem) from None

    async def ask(self, question: Question) -> InputRequiredResult | None:
        """Ask the person and note the answer. In 2026-07-28, return the result that has the client ask."""
        text = escape_surrogates(question.text)
        form = question.form
        key = form.name if form else CONFIRM
        schema = form.schema if form else _YES_OR_NO
        if asks_by_retry(self._request):
            state = {"answers": self.answers, "key": key, "digest": _digest(question), "is_form": bool(form)}
            request = ElicitRequest(params=ElicitRequestFormParams(message=text, requested_schema=schema))
            meta: Any = {}
            if question.person:
                meta[PERSON] = True
            if form:
                meta[FORM] = True
            return InputRequiredResult(input_requests={key: request}, request_state=json.dumps(state), _meta=meta)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                reply = await self._request.session.elicit_form(text, schema, self._request.request_id)
        except (TimeoutError, MCPError, ValueError):
            raise confirmation_required(question, "The client gave no answer. Call again, to ask anew.") from None
        self._record_or_raise(_digest(question), reply, is_form=bool(form))
        return None

    def _record_or_raise(self, digest: str, reply: Any, *, is_form: bool) -> None:
        action = getattr(reply, "action", None)
        content = getattr(reply, "content", None) or {}
        if action == "accept" and (is_form or content.get(CONFIRM) is True):
            self.answers.append(Answer(digest, content))
            return
        message = {
            "accept": "The person did not agree",
            "decline": "The question was declined, by the person or by a client that has nobody to ask",
        }.get(str(action), "Nobody answered: the client cancelled the question")
        hint = f"If it is still wanted, have a person run `{self._command_line}` on a terminal."
        raise CommandError(f"{message}, so it was not done.", code="declined", hint=hint)

    def _why_nobody_can_answer(self, question: Question) -> str | None:
        if question.form and question.form.has_secret:
            return "MCP forbids asking for a secret in a form."
        request = self._request
        if request.is_background_task:  # The task waits as `input_required`, until the client answers or cancels.
            return None
        capabilities = request.session.client_capabilities if request.request_context else None
        modes = capabilities.elicitation if capabilities else None
        # An empty elicitation capability means that the client shows forms.
        shows_forms = modes is not None and (modes.form is not None or modes.url is None)
        # Over stateless HTTP, a client of an earlier protocol has no capabilities, since no session keeps them.
        return None if shows_forms else "This client cannot ask."


def asks_by_retry(request: fastmcp.Context) -> bool:
    """Whether a question is a result, which the client answers by calling again, as in 2026-07-28 and in a task."""
    if request.is_background_task:
        return True
    context = request.request_context
    return context is not None and context.protocol_version in MODERN_PROTOCOL_VERSIONS


def _digest(question: Question) -> str:
    return hashlib.sha256(json.dumps([question.text, question.form and question.form.schema]).encode()).hexdigest()
