"""The limits on input, and the errors for input that breaks them."""

from runa import CommandError

NAME = 200  # characters in a session, request_id, model, commit, tag or finding's id
TITLE = 500  # characters; also a pr and a finding's location
NOTE = 4000  # characters in a reason, or a finding's summary or fix_hint
DESCRIPTION = 65_536  # characters
TEXT = 1024 * 1024  # bytes in a report, evidence, snapshot or idea
LABELS = 20  # of one issue
LABEL = 50  # characters
DEPENDENCIES = 100
FINDINGS = 200  # also the ideas that one report proposes


def invalid(message: str, hint: str | None = None) -> CommandError:
    return CommandError(message, code="invalid_arguments", hint=hint, exit_code=2)


def at_most(name: str, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        shown = f"1 MiB ({limit} bytes)" if limit == TEXT else f"{limit} {unit}"
        raise invalid(f"`{name}` has {amount} {unit}, and the limit is {shown}.", "Shorten it, and call again.")


def short(name: str, value: str | None, limit: int = NAME) -> str | None:
    """A short text without the space around it. A blank one counts as not given."""
    value = (value or "").strip()
    at_most(name, len(value), limit, "characters")
    return value or None


def long(name: str, value: str | None) -> str | None:
    """A long text as it was written. A blank one counts as not given."""
    if value is None or not value.strip():
        return None
    at_most(name, len(value.encode(errors="surrogatepass")), TEXT, "bytes")
    return value


def required(name: str, value: str | None) -> str:
    if value is None:
        raise invalid(f"`{name}` is empty.", "Give it some text.")
    return value


def between(name: str, value: float | None, low: int, high: int) -> None:
    if value is not None and not low <= value <= high:
        raise invalid(f"`{name}` must be from {low} to {high}.")
