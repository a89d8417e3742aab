"""Change one member of a JSON text that may have comments and trailing commas, and leave every other character.

Pygments finds the comments and `json` reads a copy in which they are blanked, so offsets agree between the two.
"""

import json
import re
from typing import Any, NamedTuple

from pygments.lexers.data import JsonLexer

from runa.clients.syntax import MalformedError, find_comments, line_ending

_SPACE = " \t\r\n"
_STRING_OR_LAST_COMMA = re.compile(
    r"""
    "(?:[^"\\]|\\.)*"   # a string, which stays
    | [\[{,]\s*,        # a comma with no value before it, which stays for `json` to refuse
    | (,)(?=\s*[\]}])   # a trailing comma
    """,
    re.VERBOSE,
)


class _Member(NamedTuple):
    """A member of a JSON object, with the offsets of its name, its value, its end and any comma after it."""

    name: str
    start: int
    value_start: int
    end: int
    comma: int | None


def parse(text: str) -> Any:
    return _Document(text).data()


def set_entry(text: str, key: str, name: str, entry: dict[str, Any]) -> str:
    """Set `key.name`. A new member goes last, in the layout of its neighbours."""
    if not text.strip():
        return json.dumps({key: {name: entry}}, indent=2, ensure_ascii=False) + "\n"
    document = _Document(text)
    has_only_comments = document.root_start == len(text)
    if has_only_comments:
        return set_entry(text.rstrip(_SPACE) + document.newline + "{}" + document.newline, key, name, entry)
    section = document.find(document.root_start, key)
    if section is None:
        return document.append(document.root_start, key, {name: entry})
    member = document.find(section.value_start, name)
    if member:
        return document.replace(member, entry)
    return document.append(section.value_start, name, entry)


def remove_entry(text: str, key: str, name: str) -> str:
    """Take `key.name` out: the exact reverse of adding it. Comments inside it stay behind."""
    document = _Document(text)
    section = document.find(document.root_start, key)
    member = section and document.find(section.value_start, name)
    if section and member:
        return document.remove(section.value_start, member)
    return text


class _Document:
    """A JSON text with comments, whose editing methods each give the new text.

    `uncommented` has spaces in place of the comments, and `strict` in place of trailing commas too, so an offset means
    the same in all three.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = line_ending(text)
        # The lexer ends a line comment only at a line feed.
        self.comments = find_comments(re.sub(r"\r(?!\n)", "\n", text) + "\n", JsonLexer())
        characters = list(text)
        for start, comment in self.comments.items():
            characters[start : start + len(comment)] = re.sub(r"[^\n]", " ", comment)
        self.uncommented = "".join(characters)
        self.strict = _STRING_OR_LAST_COMMA.sub(lambda found: " " if found[1] else found[0], self.uncommented)
        self.root_start = self._next_token(0)

    def data(self) -> Any:
        try:
            if self.root_start < len(self.text):
                return json.loads(self.strict)
            return {}
        except json.JSONDecodeError as error:
            reason = error.msg.removesuffix(" at").removesuffix(" starting")
            if reason == "Invalid \\escape":
                reason += "; write each backslash twice"
            elif not self.strict[error.pos :].strip():
                reason = "the file ends inside a bracket or a comment"
            raise MalformedError(f"line {error.lineno}, column {error.colno}: {reason}") from None

    def find(self, brace: int, name: str) -> _Member | None:
        found = [member for member in self._members(brace) if member.name == name]
        if len(found) > 1:
            line = self.text.count("\n", 0, found[1].start) + 1
            raise MalformedError(f'line {line}: "{name}" is there twice')
        return found[0] if found else None

    def append(self, brace: int, name: str, value: Any) -> str:
        members = self._members(brace)
        close = self._read(brace)[1] - 1
        gap = self._space_before(close)
        at = close - len(gap)
        if "\n" in gap:  # A comment at the end of the last line stays on that line, with any spaces that follow it.
            rest_of_line = re.split(r"\r?\n", gap)[0]
            at += len(rest_of_line)
        if not members:
            outer = self._indent(brace)
            member = self._on_new_line(name, value, outer + self._indent_unit())
            closing_line = "" if "\n" in gap else self.newline + outer
            return self.text[:at] + member + (closing_line) + self.text[at:]
        last = members[-1]
        if "\n" in gap or "\n" in self._space_before(last.start):
            member = self._on_new_line(name, value, self._indent(last.start))
        else:
            member = " " + json.dumps({name: value}, ensure_ascii=False)[1:-1]
        if last.comma is not None:
            return self.text[:at] + member + "," + self.text[at:]
        return self.text[: last.end] + "," + self.text[last.end : at] + member + self.text[at:]

    def replace(self, member: _Member, value: Any) -> str:
        indent = self._indent(member.start)
        kept = "".join(comment + self.newline + indent for comment in self._comments(member.value_start, member.end))
        name = self.text[member.start : member.value_start]
        return self.text[: member.start] + kept + name + self._render(value, indent) + self.text[member.end :]

    def remove(self, brace: int, member: _Member) -> str:
        members = self._members(brace)
        end = member.end if member.comma is None else member.comma + 1
        head = self._text_before_removed(member.start, end)
        tail = self.text[end:]
        if len(members) == 1 and not head[brace + 1 :].strip() and tail.lstrip().startswith("}"):
            return head[: brace + 1] + tail.lstrip()  # Nothing is left, so it becomes {}.
        if member.comma is None and len(members) > 1 and (comma := members[-2].comma):
            head = head[:comma] + head[comma + 1 :]  # It was the last, so the comma before it goes too.
        return head + tail

    def _text_before_removed(self, start: int, end: int) -> str:
        """What stands before `end` once the member at `start` is gone."""
        rest_of_line = self.text[end:].partition("\n")[0].strip()
        fresh_line = self.newline + self._indent(start)
        if inner_comments := self._comments(start, end):  # They stay, each on its own line.
            kept = self.text[:start] + fresh_line.join(inner_comments)
            return kept + fresh_line if rest_of_line else kept
        gap = self._space_before(start)
        before = self.text[: start - len(gap)]
        follows_line_comment = any("//" in text for text in self._comments(before.rfind("\n") + 1, start))
        if rest_of_line.startswith("/") or (rest_of_line and follows_line_comment):
            return self.text[:start]  # The rest of the line must not join the line above.
        if "\n" in gap:  # The member's line goes, with the line break before it.
            return before + gap[: gap.rindex("\n")].removesuffix("\r")
        return before

    def _members(self, brace: int) -> list[_Member]:
        members = []
        start = self._next_token(brace + 1)
        while self.uncommented[start] != "}":
            name, name_end = self._read(start)
            colon = self._next_token(name_end)
            value_start = self._next_token(colon + 1)
            _, end = self._read(value_start)
            following = self._next_token(end)
            comma = following if self.uncommented[following] == "," else None
            members.append(_Member(name, start, value_start, end, comma))
            start = following if comma is None else self._next_token(comma + 1)
        return members

    def _read(self, start: int) -> tuple[Any, int]:
        return json.JSONDecoder().raw_decode(self.strict, start)

    def _next_token(self, start: int) -> int:
        return len(self.uncommented) - len(self.uncommented[start:].lstrip(_SPACE))

    def _comments(self, start: int, end: int) -> list[str]:
        return [comment for at, comment in self.comments.items() if start <= at < end]

    def _space_before(self, end: int) -> str:
        return self.text[len(self.text[:end].rstrip(_SPACE)) : end]

    def _indent(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _indent_unit(self) -> str:
        members = self._members(self.root_start)
        if members and (indent := self._indent(members[0].start)):
            return indent
        return "  "

    def _render(self, value: Any, indent: str) -> str:
        return json.dumps(value, indent=self._indent_unit(), ensure_ascii=False).replace("\n", self.newline + indent)

    def _on_new_line(self, name: str, value: Any, indent: str) -> str:
        return f"{self.newline}{indent}{json.dumps(name, ensure_ascii=False)}: {self._render(value, indent)}"
