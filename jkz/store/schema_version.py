"""The schema's version. peewee's runner is imported only when there is something to migrate."""

from pathlib import Path

from jkz.store.dialect import Dialect
from jkz.store.errors import unavailable

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION = 4  # how many there are


def check(dialect: Dialect) -> int:
    """The store's version. A newer one than this jkz knows is refused."""
    found = int(dialect.execute("SELECT COUNT(*) FROM schema_migration", ()).fetchall()[0][0])
    if found > VERSION:
        message = f"The store is from a newer jkz: its schema is version {found}, and this jkz knows {VERSION}."
        raise unavailable(message, "Upgrade jkz. The store was left untouched.")
    return found


def migrate(dialect: Dialect) -> bool:
    """Apply what is missing, all or nothing, under the writers' lock. Returns whether it applied any."""
    from playhouse.migrations import Runner  # type: ignore[import-untyped]

    with dialect.migrating():
        return bool(Runner(dialect.db, str(MIGRATIONS)).up())
