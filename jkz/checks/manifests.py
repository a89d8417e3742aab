"""The part of a project's manifest that configures its tests. A version or a dependency is not in it."""

import configparser
import json
import posixpath
import tomllib
from collections.abc import Callable
from typing import Any

PYPROJECT_KEYS = (
    "tool.pytest",
    "tool.tox",
    "tool.coverage",
    "tool.hatch.envs.default.scripts",
    "tool.hatch.envs.test.scripts",
    "tool.hatch.envs.hatch-test.scripts",
    "tool.pdm.scripts.test",
    "tool.poe.tasks.test",
    "project.entry-points.pytest11",
)
PACKAGE_KEYS = (
    "scripts.pretest",
    "scripts.test",
    "scripts.posttest",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "tap",
    "c8",
    "nyc",
)
CARGO_KEYS = (
    "package.autotests",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "profile.test",
    "workspace.default-members",
    "workspace.exclude",
)


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in _READERS


def test_settings(path: str, text: str | None) -> object:
    """Two versions of a manifest configure the tests alike if this is equal. One that cannot be read counts whole."""
    if text is None:
        return {}
    try:
        return _READERS[posixpath.basename(path)](text)
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        return text


def _picked(table: Any, keys: tuple[str, ...]) -> dict[str, object]:
    found = {}
    for key in keys:
        value = table
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        if value is not None:
            found[key] = value
    return found


def _cargo(text: str) -> dict[str, object]:
    """A [[test]] that only names its file adds a test, and configures none."""
    manifest = tomllib.loads(text)
    found = _picked(manifest, CARGO_KEYS)
    for target in [*manifest.get("test", []), *manifest.get("bin", [])]:
        if switches := _picked(target, ("test", "harness", "required-features")):
            found[f"target {target.get('name')}"] = switches
    return found


def _setup_cfg(text: str) -> dict[str, object]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {
        name: dict(parser[name]) for name in parser.sections() if name.startswith(("tool:pytest", "tox:", "testenv"))
    }


_READERS: dict[str, Callable[[str], object]] = {
    "pyproject.toml": lambda text: _picked(tomllib.loads(text), PYPROJECT_KEYS),
    "package.json": lambda text: _picked(json.loads(text), PACKAGE_KEYS),
    "composer.json": lambda text: _picked(json.loads(text), ("scripts.test",)),
    "Cargo.toml": _cargo,
    "setup.cfg": _setup_cfg,
}
