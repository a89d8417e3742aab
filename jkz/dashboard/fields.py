"""Reading a form's or a query's fields, and asking back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jkz import limits

Form = Mapping[str, str]


@dataclass
class Question(Exception):
    """A form needs the person's agreement. It is then sent again, with `anyway` and with the `fields`."""

    title: str
    text: str
    agreement: str
    button: str
    fields: Form = field(default_factory=dict)
    cautions: Sequence[str] = ()
    output: str | None = None


def number(form: Form, name: str) -> int | None:
    text = form.get(name, "")
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise limits.invalid(f"`{name}` must be a whole number.")
    return int(text)


def choice(form: Form, name: str, allowed: Collection[str]) -> Any:
    if name in form and form[name] not in allowed:
        raise limits.invalid(f"`{name}` must be one of: {', '.join(allowed)}.")
    return form.get(name)


def seen_in(form: Form) -> str:
    if not form.get("seen"):
        raise limits.invalid("The form does not say what it was shown with.")
    return form["seen"]
