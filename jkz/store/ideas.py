"""Queries on the vault's ideas."""

from collections.abc import Sequence

from jkz.store.transaction import Record, Transaction, Where


def by_slug(tx: Transaction, slug: str) -> Record | None:
    return tx.row("SELECT * FROM idea WHERE slug = ?", slug)


def by_id(tx: Transaction, number: int) -> Record | None:
    return tx.row("SELECT * FROM idea WHERE id = ?", number)


def is_taken(tx: Transaction, slug: str) -> bool:
    return bool(tx.row("SELECT id FROM idea WHERE slug = ?", slug))


def slug_of_title(tx: Transaction, title_key: str) -> str | None:
    slug: str | None = tx.value("SELECT slug FROM idea WHERE title_key = ?", title_key)
    return slug


def ids(tx: Transaction) -> dict[str, int]:
    return {row["slug"]: row["id"] for row in tx.rows("SELECT id, slug FROM idea")}


def before(
    tx: Transaction, number: int, *, status: str | None, words: Sequence[str], body_characters: int, most: int
) -> list[Record]:
    """Newest first, with only the start of each body."""
    where = Where()
    where.add("id < ?", number)
    if status:
        where.add("status = ?", status)
    where.add_contains("folded", words)
    columns = f"id, at, slug, status, issue, title, tags, {tx.dialect.head('body', body_characters)} AS body"
    return tx.rows(f"SELECT {columns} FROM idea {where} ORDER BY id DESC LIMIT ?", *where.values, most)
