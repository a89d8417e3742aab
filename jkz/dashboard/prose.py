"""Agents' Markdown, rendered only as far as that cannot change its meaning.

Plans are full of globs, sums and names with underscores, so every mark that could be one of those stays as typed.
"""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, heading, hr
from markdown_it.token import Token
from markupsafe import Markup, escape

from jkz.text.quoting import visible, visible_prose

LONGEST_MARKDOWN = 100_000

_BOLD = re.compile(r"""(?<![^\s("'])\*\*[\w`"'(][^*]*(?<!/)\*\*(?=[.,:;!?)"']*(?:\s|$))""")
_TAGS = {
    "heading_open": "<h4>",
    "heading_close": "</h4>",
    "table_open": '<div class="scrolls" tabindex="0" role="group" aria-label="Table"><table>',
    "table_close": "</table></div>",
    "list_item_close": "</div></li>",
}


def _heading(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A single # also starts a shell's comment, so it makes a heading only of a title that opens the text."""
    text = state.src[state.bMarks[line] : state.eMarks[line]]
    is_title = line == 0 and line + 1 < end and state.isEmpty(line + 1) and text[2:3].isupper()
    return (text.startswith("##") or is_title) and heading(state, line, end, silent)


_markdown = MarkdownIt("js-default").disable(
    [
        *("link", "image", "autolink", "reference"),  # These could hide words, or fetch from another host.
        *("escape", "entity", "strikethrough", "blockquote"),  # C:\.git, &lt;, ~~ and ">= 5" would lose a mark.
        "lheading",  # So would a line above --- or ===.
        "newline",  # Line breaks and indents stay, and the style sheet shows them.
    ]
)
# Registered afresh, neither can interrupt a paragraph.
_markdown.block.ruler.at("heading", _heading)
_markdown.block.ruler.at("hr", hr)


def spelled_out(text: str) -> str:
    """The text with its line breaks, and with what could hide or reorder it made visible."""
    if text.isprintable():
        return text
    return "\n".join(map(visible_prose, text.replace("\r\n", "\n").expandtabs(4).split("\n")))


def render(text: str) -> Markup:
    """A block that would lose a character, as a table does its surplus cell, is shown as it was written."""
    text = spelled_out(text)
    if len(text) > LONGEST_MARKDOWN:
        return _as_written(text)
    lines = text.split("\n")
    parts = []
    for block in _blocks(_markdown.parse(text)):
        source = "\n".join(_source(block[0], lines))
        if _without_space("".join(_typed(block, lines))) == _without_space(source):
            parts.append(Markup("".join(map(_html, block))))
        else:
            parts.append(_as_written(source))
    return Markup("\n").join(parts)


def _as_written(text: str) -> Markup:
    return Markup("<pre>{}</pre>").format(_code(text))


def _code(text: str) -> str:
    """In code, even a soft hyphen matters."""
    return "\n".join(map(visible, text.split("\n")))


def _without_space(text: str) -> str:
    return "".join(text.split())


def _source(token: Token, lines: Sequence[str]) -> Sequence[str]:
    first, end = token.map or (0, 0)
    return lines[first:end]


def _blocks(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    start = 0
    for end, token in enumerate(tokens, 1):
        if token.level == 0 and token.nesting <= 0:
            yield tokens[start:end]
            start = end


def _typed(block: Sequence[Token], lines: Sequence[str]) -> Iterator[str]:
    """The source that a reader would take the rendered block to stand for."""
    tokens = iter(block)
    for token in tokens:
        match token.type:
            case "inline" | "code_block":
                yield token.content
            case "heading_open" | "list_item_open":
                yield token.info + token.markup
            case "fence":
                yield token.markup + token.info + token.content + token.markup
            case "hr":
                yield "---"
            case "tr_open":
                [row] = _source(token, lines)
                if _is_whole_row(row, _cells(tokens)):
                    yield row
            case "thead_open":  # The line of dashes follows the head's row, and has no token.
                first, _ = token.map or (0, 0)
                if _is_whole_row(lines[first], _cells(tokens)):
                    yield from lines[first : first + 2]


def _cells(tokens: Iterator[Token]) -> list[str]:
    """It reads on to the end of the row."""
    cells = []
    for token in tokens:
        if token.type == "tr_close":
            break
        if token.type == "inline":
            cells.append(token.content)
    return cells


def _is_whole_row(row: str, cells: Sequence[str]) -> bool:
    """A cell with one backtick is half of a command that had a pipe."""
    is_same = _without_space(row).strip("|") == _without_space("|".join(cells)).strip("|")
    return is_same and not any(cell.count("`") % 2 for cell in cells)


def _html(token: Token) -> str:
    match token.type:
        case "inline":
            return _inline(token.children or [])
        case "list_item_open":  # with its own number or sign
            return f'<li><span class="marker">{escape(token.info + token.markup)}</span> <div>'
        case "fence" | "code_block":
            info = ""
            if token.info:
                info = Markup('<span class="quiet">{}</span>\n').format(token.info)
            return f"<pre>{info}{escape(_code(token.content))}</pre>"
        case "th_open" | "td_open" if "right" in str(token.attrs):
            return f'<{token.tag} class="number"><div>'
        case "th_open" | "td_open":
            return f"<{token.tag}><div>"
        case "th_close" | "td_close":
            return f"</div></{token.tag}>"
    if token.type in _TAGS:
        return _TAGS[token.type]
    return f"</{token.tag}>" if token.nesting < 0 else f"<{token.tag}>"


def _inline(tokens: Sequence[Token]) -> str:
    """Only code, and ** around whole words, are formatted."""
    typed = []
    html: list[str] = []
    for token in tokens:
        if token.type == "code_inline":
            typed.append(token.markup + token.content + token.markup)
            html.append(Markup("<code>{}</code>").format(_code(token.content)))
        else:
            typed.append(token.markup + token.content)
            html.append(escape(typed[-1]))
    text = "".join(typed)
    offset = 0
    opened = []
    for index, token in enumerate(tokens):
        if token.type == "strong_open":
            opened.append((index, offset))
        elif token.type == "strong_close":
            first, start = opened.pop()
            if (bold := _BOLD.match(text, start)) and bold.end() == offset + 2:
                html[first] = "<strong>"
                html[index] = "</strong>"
        offset += len(typed[index])
    return "".join(html)
