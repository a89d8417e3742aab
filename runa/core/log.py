"""runa's log: records of the logger `runa`, or plain lines on stderr if the app has set up no handler."""

import json
import logging
import re
import time
from typing import Any, Literal

from runa.core import stderr
from runa.core.context import Surface
from runa.core.errors import CommandError, InternalError
from runa.core.output import printable

logger = logging.getLogger("runa")


def log(text: str, level: Literal["info", "warning", "error"] = "info") -> None:
    if logger.hasHandlers():
        getattr(logger, level)("%s", _entry(text))
    else:
        stderr.write(_entry(text) + "\n")


def log_failure(what: str, error: CommandError) -> None:
    if isinstance(error, InternalError) and logger.hasHandlers():
        logger.error("%s", _entry(f"{what}: {error.message}"), exc_info=error.for_operator())
    else:
        detail = error.traceback if isinstance(error, InternalError) else error.message
        log(f"{what}: {detail}", "error")


def log_call(
    surface: Surface, caller: str | None, tool: str, outcome: str, seconds: float, crash: InternalError | None = None
) -> None:
    """One record for a call. With no handler, a call on stdio gets a line only if it crashed."""
    if logger.hasHandlers():
        fields: dict[str, Any] = {"caller": caller, "tool": tool, "outcome": outcome, "duration": seconds}
        fields["surface"] = surface
        text = _call_line(caller, tool, outcome, seconds)
        if crash:
            fields["error_id"] = crash.id
            logger.error("%s", f"{text} error id {crash.id}", extra=fields, exc_info=crash.for_operator())
        elif outcome in ("ok", "input_required"):
            logger.info("%s", text, extra=fields)
        else:
            logger.warning("%s", text, extra=fields)
        return
    if crash:
        what = f"{tool}: error id {crash.id}" if surface == "http" else tool
        log_failure(what, crash)
    if surface == "http":
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        stderr.write(f"{moment} {_call_line(caller, tool, outcome, seconds)}\n", wait=False)


def _call_line(caller: str | None, tool: str, outcome: str, seconds: float) -> str:
    return f"caller={_word(caller or '-')} tool={_word(tool)} outcome={_word(outcome)} duration={seconds * 1000:.1f}ms"


def _word(text: str) -> str:
    """Quoted if it could pass for more than one field."""
    if re.fullmatch(r"[\w.@:|/-]+", text):
        return text
    return json.dumps(text)


def _entry(text: str) -> str:
    """Later lines are indented, so that a caller's text cannot pass for an entry."""
    return printable(text).rstrip().replace("\n", "\n  ")
