"""Cutting a text into bounded passages, and a passage into an excerpt."""

import re
from collections.abc import Collection, Iterator

from jkz import paging
from jkz.text import words

LONGEST = 1200
EXCERPT = 400
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=(?:#.*\n)*[\w\"'.-]+ ?[:=])(?s:.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|$)")


def split_file(text: str) -> Iterator[tuple[int, str]]:
    """As `split`, but the passages of YAML or TOML front matter have negative line numbers, which rank them last."""
    front = ""
    if found := _FRONT_MATTER.match(text):
        front = found[0]
    yield from ((-line, passage) for line, passage in split(front))
    yield from ((line + front.count("\n"), passage) for line, passage in split(text[len(front) :]))


def split(text: str) -> Iterator[tuple[int, str]]:
    """Each passage with the number of its first line. A heading starts a new one."""
    first = 1
    lines = list[str]()
    size = 0
    for number, line in enumerate(text.split("\n"), 1):
        for part, piece in enumerate(_pieces(line)):
            if lines and (part or piece.startswith("#") or size + len(piece) > LONGEST):
                yield first, "\n".join(lines)
                first = number
                lines = []
                size = 0
            lines.append(piece)
            size += len(piece) + 1
    yield first, "\n".join(lines)


def _pieces(line: str) -> Iterator[str]:
    """A long line is cut at a space. Where it has none, the pieces overlap, so that no word's start is lost."""
    start = 0
    while len(line) - start > LONGEST:
        space = line.rfind(" ", start + LONGEST // 2, start + LONGEST)
        if space > 0:
            yield line[start:space]
            start = space + 1
        else:
            yield line[start : start + LONGEST]
            start += LONGEST - words.LONGEST_WORD
    yield line[start:]


def excerpt(passage: str, terms: Collection[str]) -> tuple[int, str]:
    """How many lines down the best match is, and the text from there."""
    lines = passage.split("\n")
    best = max(range(len(lines)), key=lambda place: len({*words.indexed(lines[place])}.intersection(terms)))
    line = lines[best]
    start = next((at for at in range(0, len(line), 40) if _holds(line[at : at + 40 + words.LONGEST_WORD], terms)), 0)
    start = 0 if start < EXCERPT // 3 else start - 20
    text = " ".join(" ".join([line[start:], *lines[best + 1 :]]).split())
    lead = "…" if start else ""
    room = EXCERPT if text.isascii() else 3 * EXCERPT  # Other scripts take more bytes of JSON.
    return best, lead + paging.excerpt(text, room)


def _holds(text: str, terms: Collection[str]) -> bool:
    return any(word in terms for word in words.indexed(text))
