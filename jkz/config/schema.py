"""Reading jkz.toml. A mistake is reported with its key or line."""

import filecmp
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jkz.config import discovery
from jkz.config.policy_schema import FIXED_SETTINGS, POLICY
from jkz.config.readers import (
    Reader,
    check_known,
    flag,
    mistake,
    named,
    number,
    one_of,
    seconds,
    such_that,
    table,
    text,
)
from jkz.config.settings import SLO_TARGETS
from jkz.limits import invalid
from jkz.pipeline.table import PHASES
from runa import Context

BUILT_IN = ("stale-scan", "backup")
_SLO_TARGETS = {name: number(0, 1 if name.endswith("_rate") else 1_000_000) for name in SLO_TARGETS}
# The policy's keys are read apart from these, so that a mistake in them leaves the trusted policy in force.
SETTINGS: dict[str, Reader] = {
    "name": text,
    **FIXED_SETTINGS,
    "require_database_url": flag,
    "slos": table(_SLO_TARGETS),
    "automations": named(lambda _, automation: automation),
}
SCHEDULE: dict[str, Reader] = {
    "on": one_of(["waiting", *(f"phase.{phase}" for phase in PHASES)], "an event"),
    "every": seconds,
    "enabled": flag,
}
PROGRAM: dict[str, Reader] = {
    **SCHEDULE,
    "run": such_that(
        lambda _, run: run,
        lambda run: isinstance(run, list) and run and all(isinstance(word, str) for word in run),
        'must be a program and its arguments, such as ["./announce.sh", "--loud"]',
    ),
    "timeout": seconds,
}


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
    if known.get("job"):  # The file in an agent's clone is the agent's to edit.
        return discovery.FILE, {}
    values = _read(discovery.find(known.get("project"), server=ctx.surface != "cli").root)
    return discovery.FILE, {key: value for key, value in values.items() if key != "automations" and key not in POLICY}


def automations(root: Path) -> dict[str, Automation]:
    declared = {name: {} for name in BUILT_IN} | _read(root).get("automations", {})
    return {name: _automation(name, values) for name, values in declared.items()}


def unread_file(found: discovery.Project) -> str | None:
    """A warning, if the caller's worktree has a jkz.toml that differs from the one in force."""
    own = found.checkout / discovery.FILE
    shared = found.root / discovery.FILE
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
        values = tomllib.loads(content.decode("utf-8-sig") + "\n")  # An error then always has a line number.
    except UnicodeDecodeError:
        raise invalid(f"{discovery.FILE} is not UTF-8.", "Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise invalid(f"{discovery.FILE} cannot be read: {error}.", "Fix it in the project's folder.") from None
    for key, value in values.items():
        check_known("", key, [*SETTINGS, *POLICY])
        if key in SETTINGS:
            SETTINGS[key](key, value)
    return values


def _automation(name: str, declared: Any) -> Automation:
    key = f"automations.{name}"
    if name in BUILT_IN:
        reader = table(SCHEDULE)
    else:
        reader = table(PROGRAM, required={"run": []})
    values = reader(key, declared)
    if "on" in values and "every" in values:
        raise mistake(key, "has both `on` and `every`", "Keep one of them.")
    trigger = "manual"
    if "on" in values:
        trigger = f"on {declared['on']}"
    if "every" in values:
        trigger = f"every {declared['every']}"
    return Automation(
        name=name,
        trigger=trigger,
        on=values.get("on"),
        every=values.get("every"),
        run=tuple(values.get("run", ())),
        timeout=values.get("timeout", 600 if name in BUILT_IN else 60),
        enabled=values.get("enabled", True),
    )
