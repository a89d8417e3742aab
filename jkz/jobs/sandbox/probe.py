"""Runs inside a sandbox, and tries to open the store. It prints the way that worked, or `closed`."""

import json
import sys
from contextlib import suppress
from typing import Any


def way_in(targets: dict[str, Any]) -> str:
    for path in targets["files"]:
        with suppress(OSError), open(path, "rb"):  # noqa: PTH123 (pathlib is slow to import)
            return "files"
    if address := targets["postgresql"]:
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(address, connect_timeout=10):
            return "postgresql"
    return "closed"


if __name__ == "__main__":
    print(way_in(json.load(sys.stdin)))
