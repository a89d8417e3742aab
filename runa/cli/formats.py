"""`--format jsonl` and `--format csv`: a list's items, one a line, written as they come."""

import csv
import io
import json
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from runa.cli.render import as_json
from runa.core.errors import CommandError
from runa.core.output import printable
from runa.core.results import Result, Returns
from runa.core.schemas import branches, child

_FORMULA = re.compile(r"[\t\r]|\s*(?![+-]\d+(\.\d+)?\Z)[=+\-@]")


class RowWriter:
    """Writes rows to standard output as it was before the command's prints were diverted. Close it after use."""

    def __init__(self, form: str, returns: Returns, *, keep: bool) -> None:
        """`keep` says that a generator's items are needed again after they are written."""
        self._keep = keep
        self._streamed = False
        self._form = form
        self._returns = returns
        self._output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        self._is_terminal = self._output.isatty()
        self._columns: list[str] | None = None

    def close(self) -> None:
        self._output.close()

    def write_item(self, item: Any, index: int) -> bool:
        self._streamed = True
        self._write_rows(self._returns.item(item, index))
        return not self._keep

    def write_result(self, result: Result) -> None:
        if not self._streamed and result.kind != "none":
            self._write_rows(result)

    def _write_rows(self, result: Result) -> None:
        data = json.loads(as_json(result)) if result.kind == "files" else result.data
        if self._returns.wrapped:
            data = data["result"]
        rows = data if isinstance(data, list) else [data]
        if self._form == "csv":
            text = self._csv(rows)
        else:
            text = "".join(to_json(row).decode() + "\n" for row in rows)
        self._output.write((printable(text) if self._is_terminal else text).encode())
        self._output.flush()

    def _csv(self, rows: list[Any]) -> str:
        table: list[Sequence[Any]] = []
        if self._columns is None:
            keys = [key for row in rows if isinstance(row, dict) for key in row]
            self._columns = list(dict.fromkeys([*self._declared_columns(), *keys]))
            if self._columns:
                table.append(self._columns)
        for row in rows:
            if not isinstance(row, dict):
                table.append(row if isinstance(row, list) else [row])
            elif late := [key for key in row if key not in self._columns]:
                hint = "Use --format jsonl, or declare every key in the command's return type."
                raise CommandError(f"A row has the key {late[0]!r}, for which the CSV header is too late.", hint=hint)
            else:
                table.append([row.get(key) for key in self._columns])
        text = io.StringIO()
        csv.writer(text).writerows(map(_cell, row) for row in table)
        return text.getvalue()

    def _declared_columns(self) -> list[str]:
        shape = self._returns.shape
        columns: list[str] = []
        for result in shape.options:
            row = child(result, 0) if result.get("type") == "array" else result
            for option in branches(row, shape.definitions):
                columns += option.get("properties", ())
        return columns


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value  # A spreadsheet would run it.
    if value is None:
        return ""
    return json.dumps(value, ensure_ascii=False)
