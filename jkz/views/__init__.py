"""Results as text for people."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def view(name: str) -> Callable[[Any], str]:
    """The function `module.function` of this package. It is imported when a person looks, which an agent never does."""
    module, _, function = name.partition(".")
    return lambda result: str(getattr(import_module(f"{__name__}.{module}"), function)(result))
