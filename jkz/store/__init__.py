"""The tables, their migrations, and every difference between SQLite and PostgreSQL."""

from jkz.store.store import Store
from jkz.store.transaction import Record, Transaction, to_json

__all__ = ["Record", "Store", "Transaction", "to_json"]
