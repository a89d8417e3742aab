"""A diff's hunks as table rows, with their syntax coloured."""

import posixpath
from collections.abc import Sequence
from functools import lru_cache

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, String

from jkz.git.patches import Hunk, Line
from jkz.text.quoting import visible

# Past these, a lexer would take too long, and the text stays plain.
LONGEST_LINE = 1000
MOST_LINES = 5000
_STYLES = {
    Comment: "comment",
    Keyword: "keyword",
    Name.Tag: "keyword",
    String: "string",
    Number: "constant",
    Name.Builtin: "constant",
    Name.Function: "name",
    Name.Class: "name",
    Name.Decorator: "name",
}
_ROWS = {"+": "plus", "-": "minus", " ": "same", "\\": "remark"}


def rows(path: str, hunks: Sequence[Hunk]) -> Markup:
    lexer = None
    if sum(len(hunk.lines) for hunk in hunks) <= MOST_LINES:
        lexer = _lexer(posixpath.basename(path))
    html = []
    for hunk in hunks:
        html.append(f'<tr class="hunk"><td colspan="3">{escape(_shown(hunk.header))}</td></tr>')
        # Each side is code of its own, and a lexer would stumble over the two mixed.
        coloured = _coloured([line for line in hunk.lines if line.old], lexer)
        coloured |= _coloured([line for line in hunk.lines if line.new], lexer)
        for line in hunk.lines:
            text = coloured.get(line) or escape(_shown(line.text))
            ending = '<span class="quiet">␍</span>' if line.text.endswith("\r") else ""
            numbers = f"<td>{line.old or ''}</td><td>{line.new or ''}</td>"
            html.append(f'<tr class="{_ROWS[line.sign]}">{numbers}<td><b>{line.sign}</b>{text}{ending}</td></tr>')
    return Markup("".join(html))


def _shown(text: str) -> str:
    return "\t".join(map(visible, text.removesuffix("\r").split("\t")))


@lru_cache(maxsize=512)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None


def _coloured(lines: Sequence[Line], lexer: Lexer | None) -> dict[Line, str]:
    if not lexer or any(len(line.text) > LONGEST_LINE for line in lines):
        return {}
    source = "".join(f"{_shown(line.text)}\n" for line in lines)
    tokens = list(lexer.get_tokens_unprocessed(source))
    if "".join(text for _, _, text in tokens) != source:  # Colour is never worth a changed character.
        return {}
    html = []
    for _, kind, text in tokens:
        style = next((style for parent, style in _STYLES.items() if kind[: len(parent)] == parent), None)
        pieces: list[str] = [escape(piece) for piece in text.split("\n")]
        if style:
            pieces = [f'<i class="{style}">{piece}</i>' for piece in pieces]
        html.append("\n".join(pieces))
    return dict(zip(lines, "".join(html).split("\n"), strict=False))
