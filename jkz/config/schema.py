"""Reading jkz.toml. A mistake is reported with its key or line."""

import filecmp
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jkz.config import discovery
from jkz.config.settings import SLO_TARGETS
from jkz.limits import invalid
from jkz.pipeline.table import PHASES
from runa import CommandError, Context

BUILT_IN = ("stale-scan", "backup")
# Agents and clones can write the file, so it must not be able to set these.
VARIABLES_ONLY = (
    "auto_approve",
    "automations_enabled",
    "approvers",
    "database_url",
    "job",
    "forge_token",
    "notify",
    "project",
    "session",
)

Kinds = Mapping[str, tuple[type, ...]]
TOP: Kinds = {
    "name": (str,),
    "quick_route": (bool,),
    "distinct_models": (bool,),
    "require_database_url": (bool,),
    "slos": (dict,),
    "automations": (dict,),
}
# policy.py checks these, so that a mistake in them leaves the trusted policy in force.
POLICY: Kinds = {
    "strict": (bool,),
    "base": (str,),
    "remote": (str,),
    "setup": (list,),
    "copy": (list,),
    "protected": (list,),
    "attempts": (int,),
    "checks": (dict,),
    "agents": (dict,),
    "roles": (dict,),
    "forge": (dict,),
    "sandbox": (dict,),
}
SCHEDULE: Kinds = {"on": (str,), "every": (str,), "enabled": (bool,)}
PROGRAM: Kinds = {**SCHEDULE, "run": (list,), "timeout": (str,)}
EXPECTED = {str: "text in quotes", bool: "true or false", dict: "a table", list: "a list", int: "a number"}
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


class Automation(NamedTuple):
    """A built-in has no `run`. `every` and `timeout` are seconds."""

    name: str
    trigger: str
    on: str | None
    every: int | None
    run: tuple[str, ...]
    timeout: int
    enabled: bool


# The built-in that JKZ_NOTIFY adds. No name in jkz.toml can have a colon.
NOTIFY = Automation("jkz:notify", "on waiting", "waiting", None, (), 60, True)


def source(known: Mapping[str, Any], ctx: Context) -> tuple[str, dict[str, Any]]:
    """The file's settings, which rank below flags and variables."""
    values = _read(discovery.find(known.get("project"), server=ctx.surface != "cli").root)
    return discovery.FILE, {key: value for key, value in values.items() if key != "automations" and key not in POLICY}


def automations(root: Path) -> dict[str, Automation]:
    declared = {name: {} for name in BUILT_IN} | _read(root).get("automations", {})
    return {name: _automation(name, table) for name, table in declared.items()}


def unread_file(found: discovery.Project) -> str | None:
    """A warning, if the caller's worktree has a jkz.toml that differs from the one in force."""
    own, shared = found.checkout / discovery.FILE, found.root / discovery.FILE
    if own.is_file() and not (shared.is_file() and filecmp.cmp(own, shared, shallow=False)):
        return f"{own} is not read: all worktrees share {shared}."
    return None


def _read(root: Path) -> dict[str, Any]:
    try:
        return parse((root / discovery.FILE).read_bytes())
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise invalid(f"{discovery.FILE} cannot be read: {error}.", f"Fix {root / discovery.FILE}.") from None


def parse(content: bytes) -> dict[str, Any]:
    try:
        values = tomllib.loads(content.decode("utf-8-sig") + "\n")  # or an error in the last line has no number
    except UnicodeDecodeError:
        raise invalid(f"{discovery.FILE} is not UTF-8.", "Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise invalid(f"{discovery.FILE} cannot be read: {error}.", "Fix it in the project's folder.") from None
    check_table("", {key: value for key, value in values.items() if key not in POLICY}, {**TOP, **POLICY})
    check_table("slos.", values.get("slos", {}), dict.fromkeys(SLO_TARGETS, (int, float)))
    for name, target in values.get("slos", {}).items():
        highest = 1 if name.endswith("_rate") else 1_000_000
        if not 0 <= target <= highest:
            raise mistake(f"slos.{name}", f"must be from 0 to {highest}")
    return values


def mistake(key: str, what: str, hint: str | None = None) -> CommandError:
    return invalid(f"{discovery.FILE}: `{key}` {what}.", hint)


def check_table(prefix: str, table: Mapping[str, Any], kinds: Kinds) -> None:
    for key, value in table.items():
        if key.lower() in VARIABLES_ONLY:
            hint = f"Remove it, and set JKZ_{key.upper()} in the environment."
            raise mistake(prefix + key, "cannot be set in this file, which agents and clones can write", hint)
        if key not in kinds:
            raise mistake(prefix + key, "is not a known key", choices(key, kinds))
        if type(value) not in kinds[key]:
            example = ', such as "60s"' * (key in ("timeout", "every"))
            raise mistake(prefix + key, f"must be {EXPECTED[kinds[key][0]]}{example}")


def check_named_table(key: str, name: str, table: Any, kinds: Kinds) -> None:
    if not isinstance(table, dict) or not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise mistake(key, "must be a table, named with up to 64 letters, digits, dots and dashes")
    check_table(f"{key}.", table, kinds)


def choices(given: str, known: Collection[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(given.lower(), known, 1)
    return f"Did you mean `{close[0]}`?" if close else f"It can be one of: {', '.join(known)}."


def _automation(name: str, table: Any) -> Automation:
    key = f"automations.{name}"
    check_named_table(key, name, table, SCHEDULE if name in BUILT_IN else PROGRAM)
    on, every, run = table.get("on"), table.get("every"), table.get("run", [])
    if on is not None and on not in (events := ["waiting", *(f"phase.{phase}" for phase in PHASES)]):
        raise mistake(f"{key}.on", "is not an event", choices(on, events))
    if on and every:
        raise mistake(key, "has both `on` and `every`", "Keep one of them.")
    if name not in BUILT_IN and not (run and all(isinstance(part, str) for part in run)):
        raise mistake(f"{key}.run", 'must be a program and its arguments, such as ["./announce.sh", "--loud"]')
    period = None if every is None else seconds(f"{key}.every", every)
    timeout = seconds(f"{key}.timeout", table.get("timeout", "60s" if run else "10m"))
    trigger = f"on {on}" if on else f"every {every}" if every else "manual"
    return Automation(name, trigger, on, period, tuple(run), timeout, table.get("enabled", True))


def texts(key: str, values: list[Any]) -> tuple[str, ...]:
    if not all(isinstance(value, str) and value and "\0" not in value for value in values):
        raise mistake(key, "must be a list of texts in quotes, none of them empty")
    return tuple(values)


def seconds(key: str, text: str) -> int:
    match = re.fullmatch(r"([1-9][0-9]{0,5}) ?([smhd])", text.strip().lower())
    if not match:
        raise mistake(key, 'must be a whole number and a unit, such as "90s", "15m", "24h" or "7d"')
    return int(match[1]) * UNITS[match[2]]
