"""Call a runa server's tool, and rebuild the result or the error that a local run would have had."""

import json
from base64 import b64decode
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TextIO

from anyio.from_thread import BlockingPortal
from mcp import Client
from mcp_types import INVALID_PARAMS, ElicitResult, InputRequiredResult

from runa.core.context import Context
from runa.core.errors import CommandError, InvalidArguments, Problem
from runa.core.results import OUTCOME, PERSON, File, Result
from runa.core.signature import Signature

PROTOCOL = "2026-07-28"


def exchange(
    portal: BlockingPortal,
    connect: Callable[[], Any],
    signature: Signature,
    given: Mapping[str, Any],
    context: Context,
    output: TextIO,
) -> Result:
    """The call is sent again only to carry a person's agreement, never after a failure."""
    for name, value in given.items():
        if not _is_unicode(json.dumps(value, ensure_ascii=False)):
            raise InvalidArguments([Problem((name,), "expected text")])
    answers: dict[str, Any] = {}
    while True:
        try:
            reply = portal.call(partial(_send, connect, signature.command.tool, given, context, **answers))
        except Exception as error:
            raise _failure(error) from None
        if not isinstance(reply, InputRequiredResult):
            return _rebuilt(reply, signature, output)
        question: Any = (reply.input_requests or {}).get("confirm")
        if question is None:
            raise _mismatch("It asks for something that this version cannot give.")
        context.confirm(question.params.message, person=PERSON in (reply.meta or ()))
        agreement = ElicitResult(action="accept", content={"confirm": True})
        answers = {"input_responses": {"confirm": agreement}, "request_state": reply.request_state}


def _is_unicode(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


async def _send(connect: Callable[[], Any], tool: str, given: Mapping[str, Any], context: Context, **more: Any) -> Any:
    async def report(progress: float, total: float | None, message: str | None) -> None:
        context.progress(progress, total, message)

    async def elsewhere(context: Any, params: Any) -> Any:
        """Having a callback declares that this client can ask. `exchange` does the asking."""

    client = Client(connect(), mode=PROTOCOL, elicitation_callback=elsewhere, validate_tool_results=False)
    options: Any = {"progress_callback": report, "meta": {OUTCOME: True}, "allow_input_required": True, **more}
    async with client:
        return await client.session.call_tool(tool, dict(given), **options)


def _failure(error: BaseException) -> CommandError:
    while isinstance(error, BaseExceptionGroup):
        error = next((each for each in error.exceptions if isinstance(each, CommandError)), error.exceptions[0])
    if isinstance(error, CommandError):
        return error
    if getattr(error, "code", None) == INVALID_PARAMS:
        if str(error).startswith("Unknown tool"):
            return _mismatch("It has no such command.")
        return CommandError(f"The server refused the call: {error}", code="remote_unavailable", hint="Try again.")
    return CommandError(
        f"The server gave no answer ({str(error) or type(error).__name__}). The work may still have happened.",
        code="remote_unavailable",
        hint="Check its effect before you try again.",
    )


def _mismatch(why: str) -> CommandError:
    message = f"The server runs another app, or another version of this one. {why}"
    return CommandError(message, code="version_mismatch", hint="Use the same version on both sides.")


def _rebuilt(reply: Any, signature: Signature, output: TextIO) -> Result:
    details, blocks = (reply.meta or {}).get(OUTCOME), list(reply.content)
    if not isinstance(details, dict):
        raise _mismatch("The call may have run.")
    if details["printed"]:
        output.write(blocks.pop().text)
    if reply.is_error:
        raise _error(details, signature)
    match details["kind"]:
        case "none":
            return Result("none")
        case "text":
            return Result("text", blocks[0].text, blocks[0].text, blocks[0].text)
        case "files":
            names = iter(details["names"])
            return Result(
                "files", [block.text if block.type == "text" else _file(next(names), block) for block in blocks]
            )
    data = json.loads(blocks[0].text)
    try:
        return Result(details["kind"], signature.returns.restored(data), data, blocks[0].text)
    except Problem as problem:
        raise _mismatch(f"The call ran, but its result does not fit. {problem.worded({})}") from None


def _error(details: dict[str, Any], signature: Signature) -> CommandError:
    problems = [Problem(tuple(path), text) for path, text in details["problems"]]
    for problem in problems:
        name = problem.path[0]
        if problem.text.startswith("unknown argument" if name in signature.parameters else "missing"):
            return _mismatch(f"The two differ on the argument {name!r}.")
    error = details["error"]
    if problems:
        return InvalidArguments(problems)
    return CommandError(error["message"], code=error["code"], hint=error["hint"], exit_code=error["exit_code"])


def _file(name: str, block: Any) -> File:
    if block.type == "resource":
        return File(name, b64decode(block.resource.blob), block.resource.mime_type)
    return File(name, b64decode(block.data), block.mime_type)
