"""Export and import as JSON Lines: a header, a line for each row, and a last line that counts them.

Both stream, so their memory does not grow with the project.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO

from typing_extensions import TypedDict

from jkz import limits
from jkz.issues import indexing, records
from jkz.operations import drafts
from jkz.store import Record, Store, Transaction, automation_rows, issue_rows, schema_version, to_json
from jkz.store.tables import ADDED_IN_2, ADDED_IN_3, TABLES, Column
from runa import CommandError

FORMAT = "jkz-export"
SQLITE_HEADER = b"SQLite format 3\0"
LONGEST_LINE = 64 * 1024 * 1024
BATCH_ROWS = 500
BATCH_CHARACTERS = 2_000_000
Progress = Callable[[float, float, str], object]
Line = tuple[int, int, Any]  # its number, its length and what it holds


class TransferSummary(TypedDict):
    """The file of an export or import, and how many rows of each table it holds."""

    file: str
    rows: dict[str, int]


def export(store: Store, path: Path, progress: Progress) -> TransferSummary:
    """Write one consistent view, while agents go on writing. The file appears only when it is complete."""
    with store.read() as tx, drafts.replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        tx.dialect.allow_slow_statements()
        counts = {table: tx.count(table) for table in TABLES}
        total = sum(counts.values())
        print(to_json({"format": FORMAT, "version": schema_version.VERSION}), file=file)
        done = 0
        for table, columns in TABLES.items():
            with tx.stream(table, list(columns)) as rows:
                for row in rows:
                    if done % BATCH_ROWS == 0:
                        progress(done, total, "Exporting")
                    # ASCII, which no editor can garble
                    print(json.dumps({"table": table, "row": row}, separators=(",", ":")), file=file)
                    done += 1
        print(to_json({"end": FORMAT, "rows": total}), file=file)
    return TransferSummary(file=str(path), rows=counts)


def load(store: Store, path: Path, progress: Progress) -> TransferSummary:
    """Import a file into a store that has no data, all or nothing."""
    try:
        _refuse_database_file(store, path)
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file, store.write() as tx:
            tx.dialect.allow_slow_statements()
            _check_empty(tx)
            counts = Counter[str]()
            done = 0
            size = path.stat().st_size
            for table, batch in _batches(_rows(_lines(file))):
                _insert(tx, table, batch)
                counts[table] += len(batch)
                done += sum(length for _, length, _ in batch)
                progress(done, max(size, done), "Importing")
            issue_rows.fill_phase_counts(tx)
            indexing.rebuild(tx)
            automation_rows.end_running(tx)  # such as the backup that wrote the file
    except OSError as error:
        raise limits.invalid(
            f"{path} cannot be read: {error.strerror}.", "Name a file that `jkz export` wrote."
        ) from None
    return TransferSummary(file=str(path), rows={table: counts[table] for table in TABLES})


def _refuse_database_file(store: Store, path: Path) -> None:
    if path.is_file():  # A pipe can be read only once.
        with path.open("rb") as file:
            if file.read(len(SQLITE_HEADER)) == SQLITE_HEADER:
                hint = store.location.how_to_restore_database()
                raise limits.invalid(f"{path} is a SQLite database, not an export.", hint)


def _check_empty(tx: Transaction) -> None:
    automation_rows.forget_runs(tx)  # a running server's schedule is not the project's data
    automation_rows.end_running(tx)
    if full := [table for table in TABLES if not tx.is_empty(table)]:
        hint = "Import into a new project, or a new database."
        raise CommandError(f"The store already has data ({', '.join(full)}).", code="conflict", hint=hint)


def _line_error(number: int | str, what: str, hint: str = "Export the project again.") -> CommandError:
    return limits.invalid(f"Line {number}: {what}. Nothing was imported.", hint)


def _lines(file: TextIO) -> Iterator[Line]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
        if line.strip():
            try:
                yield number, len(line), json.loads(line.encode())
            except (ValueError, RecursionError):
                raise _line_error(
                    number, "it is not a whole line of JSON in UTF-8, so the file is cut or not jkz's"
                ) from None


def _rows(lines: Iterator[Line]) -> Iterator[Line]:
    number, _, header = next(lines, (1, 0, None))
    version = _version(number, header)
    for count, (number, length, entry) in enumerate(lines):
        if isinstance(entry, dict) and entry.get("end") == FORMAT:
            if entry.get("rows") != count:
                raise _line_error(number, f"the export should have {entry.get('rows')} rows, and it has {count}")
            if extra := next(lines, None):
                raise _line_error(extra[0], "there is more after the export's last line")
            return
        _check_row(number, entry, version)
        yield number, length, entry
    raise _line_error(number, "the file ends here without the export's last line, so it was cut")


def _version(number: int, header: Any) -> int:
    if not isinstance(header, dict) or header.get("format") != FORMAT or type(header.get("version")) is not int:
        raise _line_error(number, "this is not a jkz export", "Name a file that `jkz export` wrote.")
    if header["version"] > schema_version.VERSION:
        newest = schema_version.VERSION
        what = f"the export is version {header['version']}, from a newer jkz; this one reads up to {newest}"
        raise _line_error(number, what, "Upgrade jkz.")
    return int(header["version"])


def _check_row(number: int, entry: Any, version: int) -> None:
    if not (isinstance(entry, dict) and str(entry.get("table")) in TABLES and isinstance(entry.get("row"), dict)):
        raise _line_error(number, "it is not a row of one of jkz's tables")
    if version == 1:
        entry["row"] = dict.fromkeys(ADDED_IN_2.get(entry["table"], ())) | entry["row"]
    if version <= 2:
        entry["row"] = dict.fromkeys(ADDED_IN_3.get(entry["table"], ())) | entry["row"]
    columns = TABLES[entry["table"]]
    row = entry["row"]
    missing_or_unknown = sorted(row.keys() ^ columns.keys())
    if wrong := missing_or_unknown or [name for name in columns if not _fits(row[name], columns[name])]:
        raise _line_error(number, f"the {entry['table']}'s {wrong[0][:80]!r} is missing, unknown or of the wrong type")
    if entry["table"] == "issue" and not _is_issue(row):
        raise _line_error(number, "the issue's state is not one that jkz wrote")


def _fits(value: Any, column: Column) -> bool:
    if type(value) not in column.kinds or (isinstance(value, int | float) and not abs(value) < 2**63):
        return False
    with suppress(ValueError, RecursionError):
        return column.holds is None or value is None or type(json.loads(value)) is column.holds
    return False


def _is_issue(row: Record) -> bool:
    with suppress(TypeError, KeyError, AttributeError):
        return bool(records.columns(records.issue_in(row))["phase"] == row["phase"])
    return False


def _batches(rows: Iterator[Line]) -> Iterator[tuple[str, list[Line]]]:
    for table, lines in groupby(rows, key=lambda line: line[2]["table"]):
        batch = []
        size = 0
        for line in lines:
            batch.append(line)
            size += line[1]
            if len(batch) >= BATCH_ROWS or size >= BATCH_CHARACTERS:
                yield table, batch
                batch = []
                size = 0
        if batch:
            yield table, batch


def _insert(tx: Transaction, table: str, batch: list[Line]) -> None:
    columns = list(TABLES[table])
    try:
        tx.insert_many(table, columns, [[entry["row"][name] for name in columns] for _, _, entry in batch])
    except tx.dialect.duplicate:
        raise _line_error(f"{batch[0][0]} to {batch[-1][0]}", f"a row of {table} is there twice") from None
