"""Failures as data. Each surface words them at the last moment."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

Location = tuple[str | int, ...]
"""Where a value stands: an argument's name, and then the keys and indexes inside it."""
ProblemKind = Literal["invalid", "missing", "unknown"]
_SEE_THE_LOG = "The server's log has the details under this id."


class DefinitionError(Exception):
    """An app or a command is declared wrongly. The message names the function and the fix."""


class CommandError(Exception):
    """An expected failure: `code` is for programs, `hint` says what to do, `exit_code` is for the command line."""

    def __init__(self, message: str, *, code: str = "failed", hint: str | None = None, exit_code: int = 1) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.hint = hint
        self.exit_code = exit_code


class Problem(Exception):
    """What is wrong with one value, and where. It never holds the value, which may be a secret."""

    def __init__(self, path: Location, text: str, kind: ProblemKind = "invalid") -> None:
        self.path = path
        self.text = text
        self.kind = kind

    def format_message(self, names: Mapping[str, str]) -> str:
        """`names` has other words for an argument, or for a field such as "customer.name"."""
        place = ""
        dotted = ""
        for step in self.path:
            part = f"[{step}]" if isinstance(step, int) else f".{step[:80]}"
            dotted += part
            place = names.get(dotted[1:], place + part)
        return f"{place.removeprefix('.')}: {self.text}"


class PathRefused(Problem):
    """A path that its caller may not give. No other member of a union may take the value in its place."""


class InvalidArguments(CommandError):
    """Input that does not fit. `names` says what the caller calls each argument, where that is not its JSON key."""

    def __init__(
        self, problems: Sequence[Problem], names: Mapping[str, str] | None = None, hint: str | None = None
    ) -> None:
        self.problems = problems[:10]
        message = "\n".join(problem.format_message(names or {}) for problem in self.problems)
        super().__init__(message, code="invalid_arguments", hint=hint, exit_code=2)


class InternalError(CommandError):
    """An exception that the command did not expect, with its traceback as text."""

    def __init__(self, error: BaseException, redact: Callable[[str], str]) -> None:
        import traceback

        super().__init__(redact(f"{type(error).__name__}: {error}").removesuffix(": "), code="internal_error")
        self.traceback = redact("".join(traceback.format_exception(error)))
        self.broken_pipe = isinstance(error, BrokenPipeError)
        self.id = os.urandom(6).hex()

    def for_operator(self) -> Exception:
        """A stand-in for logs and traces. The real exception, its causes and its frames may hold secrets."""
        error = CommandError(self.message, code=self.code)
        error.add_note(self.traceback)
        return error

    def masked(self) -> CommandError:
        """What a caller over HTTP is told."""
        return CommandError(f"The command failed unexpectedly (error id {self.id}).", code=self.code, hint=_SEE_THE_LOG)


class PrivateError(CommandError):
    """A failure whose message, such as a program's stderr, is for local callers. HTTP's get only an id."""

    def masked(self, error_id: str) -> CommandError:
        message = f"The command failed with status {self.exit_code} (error id {error_id})."
        return CommandError(message, code=self.code, hint=_SEE_THE_LOG, exit_code=self.exit_code)


def invalid(message: str, hint: str | None = None) -> CommandError:
    return CommandError(message, code="invalid_arguments", hint=hint, exit_code=2)


def local_only_error(message: str, prefix: str) -> CommandError:
    return invalid(message, f"To run it here, leave out --remote and unset {prefix}_REMOTE.")


def timed_out(seconds: float | None) -> CommandError:
    if seconds:
        when = f"within {seconds:g} seconds"
    else:
        when = "before the server had to stop"
    return CommandError(
        f"No result {when}. The work may still have happened.",
        code="timeout",
        hint="Check its effect before you try again.",
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a mistyped name."""
    from difflib import get_close_matches

    names = list(known)
    if nearest := get_close_matches(word[:80].lower(), names, n=1):
        return f"did you mean {nearest[0]!r}?"
    if names:
        return f"expected one of {', '.join(names[:30])}"
    return "none is expected"
