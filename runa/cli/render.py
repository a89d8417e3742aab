"""Results and errors for people. Data is printed literally, and rich is imported only for a table or a view."""

import json
import sys
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any, Literal

from runa.core.errors import CommandError, DefinitionError, InternalError
from runa.core.files import File, file_as_data
from runa.core.output import printable
from runa.core.results import Result

_PIPE_WIDTH = 120


def show(result: Result, view: Callable[[Any], object] | None, *, wrapped: bool) -> None:
    if result.kind == "none":
        return
    if view:
        _print(view(result.value))
    elif result.kind == "text":
        write(result.text)
    elif result.kind == "files":
        _deliver(result.value)
    elif isinstance(result.value, bytes) and not sys.stdout.isatty() and not _is_utf8(result.value):
        _deliver([File("", result.value)])
    elif hasattr(result.value, "__rich__") or hasattr(result.value, "__rich_console__"):
        _print(result.value)
    else:
        data = result.data["result"] if wrapped else result.data
        for indent, block in _blocks(data, ""):
            _print(block, indent, unbounded=True)


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def show_json(result: Result) -> None:
    sys.stdout.buffer.write(as_json(result).encode() + b"\n")


def as_json(result: Result) -> str:
    if result.kind == "files":
        return json.dumps([file_as_data(part) if isinstance(part, File) else part for part in result.value])
    if result.kind == "text":
        return json.dumps(result.text, ensure_ascii=False)
    return result.text


def failed(error: CommandError | DefinitionError, flags: Container[str]) -> int:
    """Show the error as the line's flags ask, and give the exit status."""
    if isinstance(error, DefinitionError):
        print(f"DefinitionError: {error}", file=sys.stderr)
        return 1
    _show_error(error, json_format="--json" in flags, debug="--debug" in flags)
    return error.exit_code


def _show_error(error: CommandError, *, json_format: bool, debug: bool) -> None:
    if debug and isinstance(error, InternalError):
        sys.stderr.write(printable(error.traceback))
    if json_format:
        text = json.dumps({"error": {"code": error.code, "message": error.message, "hint": error.hint}})
    elif error.code == "exited":  # It has said whatever it had to say.
        return
    else:
        hint = error.hint
        if isinstance(error, InternalError) and not debug:
            hint = "Add --debug for the traceback."
        title = "Error" if error.code == "failed" else f"Error ({error.code})"
        message = error.message.replace("\n", "\n  ")
        text = printable(f"{title}: {message}")
        if hint:
            text += printable(f"\n{hint}")
    print(text, file=sys.stderr)


def write(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    sys.stdout.write(text if text.endswith("\n") else text + "\n")


def _blocks(data: Any, indent: str) -> Iterator[tuple[str, object]]:
    """JSON data as lines and tables, each with its indentation."""
    if isinstance(data, dict) and data:
        width = max((len(key) for key, value in data.items() if not _nests(value)), default=0)
        for key, value in data.items():
            if _nests(value):
                yield indent, f"{key}:"
                yield from _blocks(value, indent + "  ")
            else:
                label = f"{key}:".ljust(width + 2)
                yield indent, label + _cell(value).replace("\n", "\n" + " " * len(label))
    elif isinstance(data, list) and data and all(isinstance(row, dict) and row for row in data):
        yield indent, _table(data)
    else:
        items = data if isinstance(data, list) and data else [data]
        for item in items:
            text = "(none)" if item in ([], {}) else _cell(item)
            yield indent, text


def _nests(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value) or len(_cell(value)) > 60
    return isinstance(value, dict) and bool(value)


def _cell(value: Any) -> str:
    if value is None or value in ([], {}):
        return "-"
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        return ", ".join(map(_cell, value))
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def _table(rows: list[dict[str, Any]]) -> object:
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    columns = list(dict.fromkeys(key for row in rows for key in row))
    for key in columns:
        kinds = {type(row.get(key)) for row in rows} - {type(None)}
        numeric = kinds and kinds <= {int, float}
        justify: Literal["left", "right"] = "right" if numeric else "left"
        table.add_column(printable(key), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(printable(_cell(row.get(key))) for key in columns))
    return table


def _print(block: Any, indent: str = "", *, unbounded: bool = False) -> None:
    """In a pipe an `unbounded` table keeps each row on one line."""
    if block is None:
        return
    if not isinstance(block, str):
        block = _render(block, len(indent), unbounded=unbounded)
    else:
        block = printable(block)
    write("\n".join((indent + line).rstrip() for line in block.rstrip("\n").split("\n")))


def _render(renderable: Any, margin: int, *, unbounded: bool) -> str:
    from rich.console import Console
    from rich.segment import Segment, Segments

    width = None
    if not sys.stdout.isatty():
        width = 10_000 if unbounded else _PIPE_WIDTH
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    segments = console.render(renderable, console.options.update(width=console.width - margin))
    with console.capture() as captured:
        console.print(Segments(Segment(printable(each.text), each.style) for each in segments if not each.control))
    return captured.get()


def progress_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
    bar.add_task("", total=None)
    bar.start()
    return bar


def _deliver(parts: list[File | str]) -> None:
    if len(parts) == 1 and isinstance(parts[0], File) and not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(parts[0].data)
        return
    for part in parts:
        write(f"Saved {_save(part)}" if isinstance(part, File) else part)


def _save(file: File) -> Path:
    """Into the working directory, whatever the name says, and never over another file."""
    name = Path(printable(Path(file.name.replace("\\", "/")).name).lstrip(".") or "result")
    path = name
    number = 1
    while path.exists() or path.is_symlink():
        number += 1
        path = name.with_stem(f"{name.stem}-{number}")
    with path.open("xb") as target:
        target.write(file.data)
    return path
