"""The effective settings, and which variables are set. Values are shown only for jkz's settings that are not secret."""

import os
from collections.abc import Mapping
from dataclasses import Field, fields
from typing import Any, NotRequired

from typing_extensions import TypedDict

from jkz import servers
from jkz.config import policy
from jkz.config.settings import SLO_TARGETS
from jkz.config.workspace import Workspace
from jkz.text.masking import mask
from runa import CommandError


class Setting(TypedDict):
    """A setting's effective value and where it came from."""

    name: str
    variable: str
    value: str | bool | dict[str, float] | None
    source: str
    set: bool
    secret: bool


class Variable(TypedDict):
    """An environment variable, and the servers that need it. Its value is never shown."""

    name: str
    set: bool
    needed_by: list[str]


class Environment(TypedDict):
    """jkz's settings and the variables that the project needs."""

    settings: list[Setting]
    variables: list[Variable]
    warning: NotRequired[str]


def report(workspace: Workspace, origins: Mapping[str, str], name: str | None = None) -> Environment:
    fixed = _fixed_by_policy(workspace)
    origins = {**origins, **dict.fromkeys(fixed, "trusted policy")}
    settings = [_setting(workspace, field, origins, fixed) for field in fields(workspace.settings)]
    result = Environment(settings=settings, variables=[])
    try:
        needed = servers.needed_variables(workspace.project.root)
    except CommandError as error:
        needed = {}
        result["warning"] = error.message
    if workspace.project.warnings:
        result["warning"] = " ".join([*workspace.project.warnings, result.get("warning", "")]).strip()
    others = {key for key in os.environ if key.startswith("JKZ_")} - {each["variable"] for each in result["settings"]}
    result["variables"] = [
        Variable(name=key, set=bool(os.environ.get(key)), needed_by=needed.get(key, []))
        for key in sorted({*others, *needed})
    ]
    if name and name.strip():
        return _only(result, name.strip().upper())
    return result


def _fixed_by_policy(workspace: Workspace) -> dict[str, bool]:
    try:
        with workspace.store.read() as tx:
            trusted, values = policy.read_trusted(tx)
    except CommandError as error:
        if error.code == "not_initialized":
            raise
        return {}  # The settings help most when the store is down.
    if trusted:
        return {name: getattr(values, name) for name in policy.FIXED_SETTINGS}
    return {}


def _setting(workspace: Workspace, field: Field[Any], origins: Mapping[str, str], fixed: Mapping[str, bool]) -> Setting:
    given = getattr(workspace.settings, field.name)
    source = origins.get(field.name, "default")
    effective = {
        "project": str(workspace.project.root),
        "name": workspace.name,
        "slos": SLO_TARGETS | (workspace.settings.slos or {}),
        **fixed,
    }.get(field.name, given)
    value: Any = mask(effective) if isinstance(effective, str) else effective
    return Setting(
        name=field.name,
        variable=f"JKZ_{field.name.upper()}",
        value=value if field.repr else None,
        source=source,
        set=source != "default",
        secret=not field.repr,
    )


def _only(result: Environment, name: str) -> Environment:
    result["settings"] = [each for each in result["settings"] if name in (each["name"].upper(), each["variable"])]
    result["variables"] = [each for each in result["variables"] if each["name"].upper() == name]
    if result["settings"] or result["variables"]:
        return result
    if name.startswith("JKZ_"):
        return result | {"variables": [Variable(name=name[:200], set=False, needed_by=[])]}
    message = "jkz knows only its own settings, JKZ_* variables, and the variables that .mcp.json names."
    raise CommandError(message, code="not_found", hint="Leave out `name` to list them.")
