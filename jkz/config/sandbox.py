"""The policy's `[sandbox]`: which kind confines jobs, and what they may reach beyond the defaults."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from jkz.config import schema
from jkz.config.schema import Kinds, mistake

KINDS = ("auto", "bubblewrap", "landlock", "seatbelt", "none")
TABLE: Kinds = {"kind": (str,), "read": (list,), "write": (list,), "env": (list,)}
STORE_VARIABLES = ("PGPASSWORD", "PGPASSFILE")
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class SandboxPolicy(NamedTuple):
    """A path is absolute, starts with `~`, or is relative to the project's folder. `env` names variables."""

    kind: str = "auto"
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    env: tuple[str, ...] = ()


def parse(table: Mapping[str, Any]) -> SandboxPolicy:
    schema.check_table("sandbox.", table, TABLE)
    kind = table.get("kind", "auto").lower()
    if kind not in KINDS:
        raise mistake("sandbox.kind", "is not a kind of sandbox", schema.choices(kind, KINDS))
    return SandboxPolicy(
        kind=kind,
        read=schema.texts("sandbox.read", table.get("read", [])),
        write=schema.texts("sandbox.write", table.get("write", [])),
        env=variable_names("sandbox.env", table.get("env", [])),
    )


def variable_names(key: str, values: list[Any]) -> tuple[str, ...]:
    names = schema.texts(key, values)
    for name in names:
        if not _VARIABLE.fullmatch(name):
            hint = 'Give only names, such as ["NPM_TOKEN"]. The values come from the environment that jkz runs in.'
            raise mistake(key, "must list the names of variables", hint)
        if name.upper().startswith("JKZ_") or name.upper() in STORE_VARIABLES:
            raise mistake(key, f"cannot pass {name}, which is jkz's own", "Remove it from the list.")
    return names
