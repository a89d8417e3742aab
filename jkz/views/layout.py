"""Lines, quotes and columns. Agents write much of what is shown, so it must not pass for jkz's own lines."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from jkz.text.quoting import quoted as quoted
from jkz.text.quoting import visible as visible


def line(value: object, longest: int | None = None) -> str:
    if value is None:
        return "-"
    text = visible(" ".join(str(value).split()))
    if longest is not None and len(text) > longest:
        return text[: longest - 1] + "…"
    return text


def ending(text: str, longest: int | None) -> str:
    return text[-longest:] if longest else text


def columns(rows: Iterable[Sequence[object]], indent: str = "") -> str:
    cells = [[line(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return "\n".join((indent + "  ".join(map(_padded, row, widths))).rstrip() for row in cells)


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - _width(cell))


def table(header: str, rows: Sequence[Sequence[object]], empty: str = "") -> str:
    """`header` is the columns' names, with commas between."""
    if rows:
        return columns([header.upper().split(", "), *rows])
    return empty


def facts(values: Mapping[str, object]) -> str:
    return columns(((f"{name}:", value) for name, value in values.items() if value), "  ")


def section(title: str, body: str | None) -> str | None:
    return f"{title}\n{body}" if body else None


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def more(cursor: str | None, what: str = "More") -> str | None:
    return f"{what}: add --cursor {cursor}" if cursor else None


def when(stamp: str | None) -> str | None:
    return stamp and stamp[:16].replace("T", " ") + "Z"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
