"""The policy: the keys of jkz.toml that take effect only once a person has trusted them.

The trusted copy is in the store, and each transaction reads it, so every process follows it at once.
"""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from io import FileIO
from pathlib import Path
from typing import Any, NamedTuple

from jkz.config import agent_programs, declared_routes, discovery, policy_schema, schema
from jkz.config.agent_programs import Casting
from jkz.config.forge import Forge
from jkz.config.policy_schema import POLICY
from jkz.config.sandbox import SandboxPolicy
from jkz.config.workspace import Workspace
from jkz.pipeline.issue import Rules
from jkz.pipeline.routes import BUILT_IN, STANDARD, Route
from jkz.pipeline.table import ATTEMPTS, Role
from jkz.store import Transaction, trusted_policy
from runa import CommandError

FIXED_SETTINGS = tuple(policy_schema.FIXED_SETTINGS)

Declared = dict[str, Any]


class Check(NamedTuple):
    """A program that must pass on each change, or on each that touches its `paths`. `timeout` is seconds."""

    name: str
    run: tuple[str, ...]
    timeout: int = 600
    paths: tuple[str, ...] = ()
    junit: str | None = None


class Policy(NamedTuple):
    """The policy's values. The defaults are those of a project that has none."""

    strict: bool = True
    base: str | None = None
    remote: str | None = None
    setup: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    test_files: tuple[str, ...] = ()
    test_config: tuple[str, ...] = ()
    allow_keys: tuple[str, ...] = ()
    attempts: int = ATTEMPTS
    checks: tuple[Check, ...] = ()
    cast: tuple[Casting, ...] = ()
    forge: Forge | None = None
    sandbox: SandboxPolicy = SandboxPolicy()
    quick_route: bool = True
    distinct_models: bool = False
    routes: tuple[Route, ...] = tuple(BUILT_IN.values())
    default_route: str = STANDARD.name

    def casting(self, role: Role) -> Casting:
        """A role that an issue began with, and that the policy has dropped since, gets the default's."""
        by_role = {each.role: each for each in self.cast}
        found = by_role.get(role) or by_role.get(agent_programs.DEFAULT)
        if found:
            return found._replace(role=role)
        return Casting(role, None, "")


class TrustedCopy(NamedTuple):
    """The policy in the store: its keys as they were declared, which are none until one is trusted, and its values."""

    declared: Declared
    policy: Policy


class InForce(NamedTuple):
    """The trusted policy, the rules that follow from it, and how the file differs from it, if it does."""

    policy: Policy
    rules: Rules
    drift: str | None


def in_force(workspace: Workspace, tx: Transaction) -> InForce:
    trusted, policy = read_trusted(tx)
    try:
        declared = read_file(workspace.project.root)
        if declared == trusted:
            drift = None
        else:
            drift = f"The policy in {discovery.FILE} has not been trusted."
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
        routes=policy.routes,
        default_route=policy.default_route,
    )
    return InForce(policy, rules, drift)


def read_trusted(tx: Transaction) -> TrustedCopy:
    if row := trusted_policy.latest(tx):
        return _stored(row["body"], row["base"])
    return TrustedCopy({}, Policy())


@lru_cache(maxsize=4)
def _stored(body: str, base: str | None) -> TrustedCopy:
    declared = json.loads(body)
    return TrustedCopy(declared, parse(declared)._replace(base=base))


def read_file(root: Path) -> Declared:
    """The file's policy keys, checked. A file with none gives an empty table."""
    try:
        with FileIO(f"{root}/{discovery.FILE}") as file:  # Every transaction reads it, and pathlib takes twice as long.
            return declared_in(file.read())
    except OSError:
        return {}


@lru_cache(maxsize=4)
def declared_in(content: bytes) -> Declared:
    try:
        values = schema.parse(content)
    except CommandError:
        # A broken file is a broken policy only if it seems to hold one.
        if re.search(rf"(?m)^\W*({'|'.join(POLICY)})\b\s*[=.\]]".encode(), re.sub(rb"#.*", b"", content)):
            raise
        return {}
    if not values.keys() & POLICY.keys():
        return {}
    declared = {key: value for key, value in values.items() if key in POLICY or key in FIXED_SETTINGS}
    parse(declared)
    plain: Declared = json.loads(json.dumps(declared, default=str))
    return plain


def parse(declared: Mapping[str, Any]) -> Policy:
    """A key with a plain value becomes the field of its name. Each table becomes its own type."""
    values = policy_schema.read(declared)
    fields = {key: value for key, value in values.items() if key in Policy._fields}
    fields["checks"] = tuple(Check(name, **check) for name, check in values.get("checks", {}).items())
    fields["cast"] = agent_programs.castings(values)
    fields["routes"] = declared_routes.build(values)
    fields["sandbox"] = SandboxPolicy(**values.get("sandbox", {}))
    if "forge" in values:
        fields["forge"] = Forge(**values["forge"])
    return Policy(**fields)
