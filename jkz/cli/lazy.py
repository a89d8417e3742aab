"""Imports that take place on first use, like Python 3.15's `lazy from`.

mypy and import-linter read them as ordinary imports.
"""

import builtins
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import Any


class _LazyName:
    """Stands for an imported module or function until it is called or one of its attributes is read."""

    def __init__(self, module: str, name: str) -> None:
        self._module = module
        self._name = name

    @cached_property
    def _target(self) -> Any:
        return getattr(__import__(self._module, fromlist=[self._name]), self._name)

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._target, attribute)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._target(*args, **kwargs)


@contextmanager
def lazy_imports() -> Iterator[None]:
    """Defer each `from module import name` in the block. In annotations, write a type as `module.Type`."""
    eager = builtins.__import__

    def lazy(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        # Another thread may be importing something of its own meanwhile.
        if not (fromlist and globals and globals.get("lazy_imports") is lazy_imports):
            return eager(name, globals, locals, fromlist, level)
        return SimpleNamespace(**{each: _LazyName(name, each) for each in fromlist})

    builtins.__import__ = lazy
    try:
        yield
    finally:
        builtins.__import__ = eager
