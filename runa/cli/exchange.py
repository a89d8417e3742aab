"""Call a command on a runa server, and rebuild the result or the error that a local run would have had."""

import json
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TextIO

from anyio.from_thread import BlockingPortal
from mcp import Client, MCPError
from mcp.shared.uri_template import UriTemplate
from mcp_types import INVALID_PARAMS, ElicitResult, InputRequiredResult

from runa.core.context import Context, Question
from runa.core.decode import missing
from runa.core.errors import CommandError, InvalidArguments, Problem
from runa.core.files import ENCODING, File
from runa.core.forms import received_form
from runa.core.results import Result
from runa.core.schemas import is_file
from runa.core.signature import Signature
from runa.core.wire import COMMAND_LINE, CONFIRM, FORM, OUTCOME, PERSON, VERSION

PROTOCOL = "2026-07-28"


def exchange(
    portal: BlockingPortal,
    connect: Callable[[], Any],
    signature: Signature,
    given: Mapping[str, Any],
    context: Context,
    output: TextIO,
    *,
    typed: bool = False,
) -> Result:
    """The call is sent again only to carry a person's answer, never after a failure. `typed` is for `--remote`."""
    for name, value in given.items():
        if not _is_unicode(json.dumps(value, ensure_ascii=False)):
            raise InvalidArguments([Problem((name,), "expected text")])
    request = _request(signature, given)
    meta = {OUTCOME: VERSION, COMMAND_LINE: typed}
    answer: dict[str, Any] = {}
    while True:
        try:
            reply = portal.call(_send, connect, request, context, {"meta": meta, **answer})
        except Exception as error:
            raise _failure(error, signature, output) from None
        if not isinstance(reply, InputRequiredResult):
            return _rebuilt(reply, signature, output)
        answer = {"input_responses": _responses(reply, context), "request_state": reply.request_state}


def _is_unicode(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def _request(signature: Signature, given: Mapping[str, Any]) -> tuple[Any, ...]:
    """The session's method for this kind of command, and its arguments."""
    command = signature.command
    if command.kind == "tool":
        return "call_tool", command.tool, dict(given)
    texts = {}
    for name, value in given.items():
        parameter = signature.parameters.get(name)
        if value is not None:
            texts[name] = value if isinstance(value, str) else json.dumps(value)
        elif parameter and parameter.takes_null and parameter.fallback() is not None:
            raise InvalidArguments([Problem((name,), f"MCP has no way to give a {command.kind} null")])
    if command.kind == "prompt":
        return "get_prompt", command.tool, texts
    return "read_resource", _resource_uri(signature, given, texts)


def _resource_uri(signature: Signature, given: Mapping[str, Any], texts: dict[str, str]) -> str:
    command = signature.command
    for name, parameter in signature.parameters.items():  # A URI with a part missing would only be "not found".
        if parameter.required and not texts.get(name):
            raise InvalidArguments([missing((name,), parameter.shape.options)])
    template = UriTemplate.parse(str(command.options.uri).replace("*}", "}"))
    values: dict[str, Any] = {}
    for name in template.variable_names:
        if name not in texts and name not in template.query_variable_names:
            values[name] = str(signature.parameters[name].fallback())
    for name, text in texts.items():
        if name not in command.uri_variables:
            raise InvalidArguments([Problem((name,), "not part of the resource's URI, so a server cannot be given it")])
        items = given[name]
        is_texts = isinstance(items, list) and items and all(isinstance(item, str) for item in items)
        values[name] = items if is_texts and name in template.query_variable_names else text
    return template.expand(values)


async def _send(connect: Callable[[], Any], request: tuple[Any, ...], context: Context, more: dict[str, Any]) -> Any:
    async def report(progress: float, total: float | None, message: str | None) -> None:
        context.progress(progress, total, message)

    async def log(params: Any) -> None:
        context.log(params.data, params.level)

    async def declare_elicitation(context: Any, params: Any) -> Any:
        """Having a callback declares that this client can ask. `exchange` does the asking."""

    method, *arguments = request
    options: Any = {"allow_input_required": True, **more}
    if method == "call_tool":
        options["progress_callback"] = report
    async with Client(
        connect(),
        mode=PROTOCOL,
        elicitation_callback=declare_elicitation,
        logging_callback=log,
        log_level="debug",
        validate_tool_results=False,
    ) as client:
        return await getattr(client.session, method)(*arguments, **options)


def _responses(reply: InputRequiredResult, context: Context) -> dict[str, ElicitResult]:
    requests: dict[str, Any] = reply.input_requests or {}
    if FORM in (reply.meta or ()):
        [(key, request)] = requests.items()
        form = received_form(key, request.params.requested_schema)
        content = context._ask(Question(request.params.message, person=True, form=form))
        return {key: ElicitResult(action="accept", content=content)}
    if CONFIRM not in requests:
        raise _mismatch("It asks for something that this version cannot give.")
    context.confirm(requests[CONFIRM].params.message, person=PERSON in (reply.meta or ()))
    return {CONFIRM: ElicitResult(action="accept", content={CONFIRM: True})}


def _failure(error: BaseException, signature: Signature, output: TextIO) -> CommandError:
    while isinstance(error, BaseExceptionGroup):
        error = next((each for each in error.exceptions if isinstance(each, CommandError)), error.exceptions[0])
    if isinstance(error, CommandError):
        return error
    if isinstance(error, MCPError) and isinstance(error.data, dict):
        data = error.data
    else:
        data = {}
    if OUTCOME in data:  # The failure of a prompt or a resource.
        output.write(data[OUTCOME]["printed"])
        return _error(data[OUTCOME], signature)
    if isinstance(error, MCPError) and error.code == INVALID_PARAMS:
        if "reason" not in data:  # The request was well formed, and only a refused answer comes with a reason.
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
    details = (reply.meta or {}).get(OUTCOME)
    kind = signature.command.kind
    if not isinstance(details, dict):
        raise _mismatch("The call may have run.")
    if kind == "tool":
        blocks = list(reply.content)
        if details["printed"]:
            output.write(blocks.pop().text)
    else:
        if kind == "resource":
            blocks = reply.contents
        else:
            blocks = [message.content for message in reply.messages]
        output.write(details["printed"])
    match details.get("kind"):
        case None:
            raise _error(details, signature)
        case "none":
            return Result("none")
        case "text":
            return Result("text", blocks[0].text, blocks[0].text, blocks[0].text)
        case "files":
            names = iter(details["names"])
            return Result("files", [_part(block, names) for block in blocks])
    text = blocks[0].text
    if kind == "resource" and signature.returns.wrapped:
        text = f'{{"result":{text}}}'
    data = json.loads(text)
    try:
        return Result(details["kind"], signature.returns.restore(data), data, text)
    except Problem as problem:
        raise _mismatch(f"The call ran, but its result does not fit. {problem.format_message({})}") from None


def _error(details: dict[str, Any], signature: Signature) -> CommandError:
    kinds = details.get("problem_kinds")
    if kinds is None:
        return _mismatch(f"It answered: {details['error']['message']}")
    problems = [Problem(tuple(path), text, kind) for (path, text), kind in zip(details["problems"], kinds, strict=True)]
    with_files = [each.name for each in signature.parameters_with(is_file)]
    for problem in problems:
        name, *deeper = problem.path
        kind_of_a_mismatch = "unknown" if name in signature.parameters else "missing"
        refuses_the_encoding = deeper[-1:] == [ENCODING] and name in with_files
        if refuses_the_encoding or (not deeper and problem.kind == kind_of_a_mismatch):
            return _mismatch(f"The two differ on the argument {name!r}.")
    error = details["error"]
    if problems:
        return InvalidArguments(problems)
    return CommandError(error["message"], code=error["code"], hint=error["hint"], exit_code=error["exit_code"])


def _part(block: Any, file_names: Iterator[str]) -> File | str:
    if hasattr(block, "text"):
        return str(block.text)
    block = getattr(block, "resource", block)
    if hasattr(block, "text"):
        data = block.text.encode()
    else:
        data = b64decode(getattr(block, "blob", None) or getattr(block, "data", ""))
    return File(next(file_names), data, block.mime_type)
