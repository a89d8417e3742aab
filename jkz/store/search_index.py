"""The librarian's index: shelves of documents, each cut into passages. A cache, which no export holds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jkz.store.transaction import Record, Transaction, placeholders


class Passage(NamedTuple):
    """A part of a document, with the number of its first line and the words that find it."""

    line: int
    text: str
    words: list[str]


class Document(NamedTuple):
    """A text as the index holds it.

    Attributes:
        stamp: Changes when the text does, and is None once it is gone. A problem in reading it follows a space.
    """

    name: str
    stamp: str | None
    passages: list[Passage]


def best(tx: Transaction, words: Sequence[str], shelves: Sequence[str], start: int, most: int) -> list[Record]:
    """The passages that have any of the words. Those with a negative line come last."""
    sql = f"""SELECT shelf, name, line, text FROM ({tx.dialect.match_sql}) found
        JOIN passage ON passage.id = found.id JOIN document ON document.key = passage.document
        WHERE shelf IN ({placeholders(shelves)}) ORDER BY line < 0, cost, name, passage.id LIMIT ? OFFSET ?"""
    return tx.rows(sql, tx.dialect.any_of(words), *shelves, most, start)


def stamps(tx: Transaction, shelf: str) -> dict[str, str]:
    return {row["name"]: row["stamp"] for row in tx.rows("SELECT name, stamp FROM document WHERE shelf = ?", shelf)}


def replace(tx: Transaction, shelf: str, documents: Mapping[str, Document]) -> None:
    """Store each document under its key, or remove it if it has no stamp."""
    tx.dialect.allow_slow_statements()
    _remove(tx, f"key IN ({placeholders(documents)})", *documents)
    number = tx.value("SELECT MAX(id) FROM passage") or 0
    document_rows = []
    passage_rows = []
    word_rows = []
    for key, document in documents.items():
        if document.stamp is not None:
            document_rows.append((key, shelf, document.name, document.stamp))
        for passage in document.passages:
            number += 1
            passage_rows.append((number, key, passage.line, passage.text))
            word_rows.append((number, tx.dialect.indexed(passage.words)))
    tx.insert_many("document", ("key", "shelf", "name", "stamp"), document_rows)
    tx.insert_many("passage", ("id", "document", "line", "text"), passage_rows)
    tx.insert_many("passage_words", (tx.dialect.words_key, "words"), word_rows)


def marks(tx: Transaction) -> dict[str, int]:
    return {row["name"]: row["mark"] for row in tx.rows("SELECT name, mark FROM shelf")}


def mark_of(tx: Transaction, shelf: str) -> int:
    return int(tx.value("SELECT mark FROM shelf WHERE name = ?", shelf) or 0)


def set_mark(tx: Transaction, shelf: str, mark: int) -> None:
    tx.run("INSERT INTO shelf VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET mark = excluded.mark", shelf, mark)


def drop_shelf(tx: Transaction, shelf: str) -> None:
    tx.dialect.allow_slow_statements()
    _remove(tx, "shelf = ?", shelf)
    tx.delete("shelf", "name", shelf)


def _remove(tx: Transaction, condition: str, *values: object) -> None:
    passages = f"FROM passage WHERE document IN (SELECT key FROM document WHERE {condition})"
    if tx.row(f"SELECT key FROM document WHERE {condition} LIMIT 1", *values):
        tx.run(f"DELETE FROM passage_words WHERE {tx.dialect.words_key} IN (SELECT id {passages})", *values)
        tx.run(f"DELETE {passages}", *values)
        tx.run(f"DELETE FROM document WHERE {condition}", *values)
