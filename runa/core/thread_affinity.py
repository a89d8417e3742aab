"""Find out whether a call's dependencies can be used only on the thread that opened them."""

import gc
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

_DEEPEST = 4
_WIDEST = 200


def sqlite_connections(values: Iterable[Any]) -> list[Any]:
    """The SQLite connections among the values, or close inside them, as in a repository object or a cursor."""
    sqlite = sys.modules.get("sqlite3")
    found: list[Any] = []
    level = list(values)
    for _ in range(_DEEPEST):
        found += [each for each in level if sqlite and issubclass(type(each), sqlite.Connection)]
        holders = [each for each in level if not issubclass(type(each), type | ModuleType | FunctionType)]
        level = gc.get_referents(*holders)[:_WIDEST]
    return found


async def refuse_this_thread(connections: Iterable[Any]) -> bool:
    """Whether one of the connections refuses the thread of the loop that runs this."""
    import sqlite3

    try:
        for connection in connections:
            connection.cursor().close()
    except sqlite3.ProgrammingError as error:
        return "thread" in str(error)
    return False
