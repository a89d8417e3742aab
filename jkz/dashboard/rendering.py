"""Templates and their filters. Whatever an agent wrote stays text."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from jkz import limits
from jkz.config.events import Logged
from jkz.dashboard import figures, prose
from jkz.dashboard.pages.lists import MOST_COUNTED
from jkz.text.quoting import visible
from jkz.views.deliberations import author
from jkz.views.issues import happened, who
from jkz.views.operations import format_duration

FOLDER = Path(__file__).parent
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def link(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def issue_url(key: str, kind: str = "issues", /, **query: object) -> str:
    return link(f"/{kind}/{quote(key, safe='')}", **query)


def _headline(event: Logged) -> str:
    """What happened, without the note, which the page shows whole."""
    bare: Any = {name: value for name, value in event.items() if name not in ("note", "more")}
    return happened(bare).replace("->", "→")


def _sentence(text: str) -> Markup:
    """One of jkz's own messages, in which backticks mark a name."""
    text = prose.spelled_out(text)
    if text.count("`") % 2:
        return escape(text)
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", escape(text)))


def _words_and_output(summary: str) -> tuple[str, str]:
    """A finding of jkz's own may end with what a check printed."""
    words, mark, output = summary.partition(" output ends:\n")
    return (words + mark).rstrip(), output


def _capped(count: int) -> str:
    return str(count) if count < MOST_COUNTED else f"{MOST_COUNTED - 1}+"


def _finalize(value: object) -> object:
    return prose.spelled_out(value) if type(value) is str else value


# The filter `e` makes Markup, which is not spelled out: a field of a form must hold its text exactly.
_templates = Environment(
    loader=FileSystemLoader(FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"limits": limits, "link": link}
_templates.filters |= {
    "prose": prose.render,
    "sentence": _sentence,
    "headline": _headline,
    "who": who,
    "author": author,
    "url": issue_url,
    "spent": figures.spent,
    "dollars": figures.dollars,
    "duration": lambda seconds: format_duration(seconds / 3600),
    "capped": _capped,
    "counted": figures.counted,
    "exact": visible,
    "words_and_output": _words_and_output,
    "phase": lambda name: "QA" if name == "qa" else name.capitalize(),
}


def render(template: str, values: dict[str, Any], status: int = 200) -> HTMLResponse:
    defaults: dict[str, Any] = {"page_name": template, "person": None, "error": None, "version": None, "form": {}}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(defaults | values), status, HEADERS)
