"""The policy: the keys of jkz.toml that take effect only once a person has trusted them.

The trusted copy is in the store, and each transaction reads it, so every process follows it at once.
"""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from jkz.config import agents, discovery, schema
from jkz.config.agents import Casting
from jkz.config.forge import Forge
from jkz.config.forge import parse as parse_forge
from jkz.config.sandbox import SandboxPolicy
from jkz.config.sandbox import parse as parse_sandbox
from jkz.config.schema import Kinds, mistake
from jkz.config.workspace import Workspace
from jkz.pipeline.issue import Rules
from jkz.pipeline.table import ATTEMPTS, Role
from jkz.store import Transaction
from runa import CommandError

FIXED_SETTINGS = ("quick_route", "distinct_models")  # ordinary settings, until a policy is trusted
CHECK: Kinds = {"run": (list,), "timeout": (str,)}
MOST_CHECKS = 20
_GIT_NAME = re.compile(r"(?!.*(\.\.|@\{))[^-\s~^:?*\[\\][^\s~^:?*\[\\]{0,199}")

Declared = dict[str, Any]


class Check(NamedTuple):
    """A program that must pass on each change. `timeout` is seconds."""

    name: str
    run: tuple[str, ...]
    timeout: int


class Policy(NamedTuple):
    """The policy's values. The defaults are those of a project that has none."""

    strict: bool = False
    base: str | None = None
    remote: str | None = None
    setup: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    attempts: int = ATTEMPTS
    checks: tuple[Check, ...] = ()
    cast: tuple[Casting, ...] = ()
    forge: Forge | None = None
    sandbox: SandboxPolicy = SandboxPolicy()
    quick_route: bool = True
    distinct_models: bool = False

    def casting(self, role: Role) -> Casting:
        return next((each for each in self.cast if each.role == role), Casting(role, None, ""))


class InForce(NamedTuple):
    """The trusted policy, the rules that follow from it, and how the file differs from it, if it does."""

    policy: Policy
    rules: Rules
    drift: str | None


def in_force(workspace: Workspace, tx: Transaction) -> InForce:
    trusted, policy = read_trusted(tx)
    try:
        declared = read_file(workspace.project.root)
        drift = None if declared == trusted else f"The policy in {discovery.FILE} has not been trusted."
    except CommandError as error:
        drift = error.message
    fixed = policy if trusted else workspace.settings
    rules = Rules(
        quick_route=fixed.quick_route,
        distinct_models=fixed.distinct_models,
        auto_approve=workspace.settings.auto_approve,
        strict=policy.strict,
        attempts=policy.attempts,
        untrusted=None if trusted else drift,
    )
    return InForce(policy, rules, drift)


def read_trusted(tx: Transaction) -> tuple[Declared, Policy]:
    row = tx.row("SELECT body, base FROM policy WHERE id = (SELECT MAX(id) FROM policy)")
    return _stored(row["body"], row["base"]) if row else ({}, Policy())


@lru_cache(maxsize=4)
def _stored(body: str, base: str | None) -> tuple[Declared, Policy]:
    declared = json.loads(body)
    return declared, parse(declared)._replace(base=base)


def read_file(root: Path) -> Declared:
    """The file's policy keys, checked. A file with none gives an empty table."""
    try:
        return declared_in((root / discovery.FILE).read_bytes())
    except OSError:
        return {}


@lru_cache(maxsize=4)
def declared_in(content: bytes) -> Declared:
    try:
        values = schema.parse(content)
    except CommandError:
        # A broken file is a broken policy only if it seems to hold one.
        if re.search(rf"(?m)^\W*({'|'.join(schema.POLICY)})\b\s*[=.\]]".encode(), re.sub(rb"#.*", b"", content)):
            raise
        return {}
    if not values.keys() & schema.POLICY.keys():
        return {}
    declared = {key: value for key, value in values.items() if key in schema.POLICY or key in FIXED_SETTINGS}
    parse(declared)
    plain: Declared = json.loads(json.dumps(declared, default=str))
    return plain


def parse(declared: Mapping[str, Any]) -> Policy:
    schema.check_table("", declared, {**schema.POLICY, **dict.fromkeys(FIXED_SETTINGS, (bool,))})
    for key in ("base", "remote"):
        if key in declared and not _GIT_NAME.fullmatch(declared[key]):
            raise mistake(key, f"must be the name of a git {'branch' if key == 'base' else 'remote'}")
    if not 1 <= declared.get("attempts", ATTEMPTS) <= 100:
        raise mistake("attempts", "must be from 1 to 100")
    lists = {key: schema.texts(key, declared.get(key, [])) for key in ("setup", "copy", "protected")}
    if any(path.anchor or not path.parts or ".." in path.parts for path in map(PureWindowsPath, lists["copy"])):
        raise mistake("copy", "must list paths inside the project, relative to its folder")
    if any(pattern.startswith("!") for pattern in lists["protected"]):
        raise mistake("protected", "cannot leave a path out with `!`, so list only the paths to protect")
    checks = tuple(_check(name, table) for name, table in declared.get("checks", {}).items())
    if len(checks) > MOST_CHECKS:
        raise mistake("checks", f"can have at most {MOST_CHECKS} checks")
    values: Any = {key: value for key, value in declared.items() if key in Policy._fields} | lists | {"checks": checks}
    values["cast"] = agents.parse(declared)
    values["sandbox"] = parse_sandbox(declared.get("sandbox", {}))
    if "forge" in declared:
        values["forge"] = parse_forge(declared["forge"])
        if both := {check.name for check in checks} & set(values["forge"].checks):
            raise mistake("forge.checks", f"names {min(both)}, and so does `checks`", "Rename the one in `checks`.")
    return Policy(**values)


def _check(name: str, table: Any) -> Check:
    key = f"checks.{name}"
    schema.check_named_table(key, name, table, CHECK)
    if not table.get("run"):
        raise mistake(f"{key}.run", 'must be a program and its arguments, such as ["pytest", "-q"]')
    return Check(
        name, schema.texts(f"{key}.run", table["run"]), schema.seconds(f"{key}.timeout", table.get("timeout", "10m"))
    )
