"""Which switches of a Typer program skip its questions."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from inspect import unwrap
from types import CodeType, FunctionType, ModuleType
from typing import Any

_CONSENT = re.compile(
    r"-y|--(yes|sure|confirm(ed)?|(assume|auto)-?(yes|approve|confirm)"
    r"|(no|skip)-?(ask|confirm(ation)?|input|prompt)s?|non?-?interactive)"
)
_FORCE = re.compile(r"--(force(-.+)?|batch|unattended)")
_ASKING = re.compile(r"(?i)confirm|^_?(ask|prompt)|^input$")
_LIBRARIES = {"typer", "click", "rich", "runa", *sys.stdlib_module_names}
_MOST_FUNCTIONS = 500


def consents(flags: Iterable[str], *, asks: Callable[[], bool]) -> bool:
    """`--yes` always agrees to something. `--force` does so only in a command that `asks`."""
    return any(_CONSENT.fullmatch(flag) or (_FORCE.fullmatch(flag) and asks()) for flag in flags)


def may_ask(callbacks: Iterable[Any]) -> bool:
    """Whether these functions, or those that they lead to, name a way to ask. In doubt they do."""
    pending = [unwrap(callback) for callback in callbacks if callback]
    seen = set()
    while pending:
        function = pending.pop()
        if not isinstance(function, FunctionType) or function in seen:
            continue
        seen.add(function)
        names = set(_names_in(function.__code__))
        if len(seen) > _MOST_FUNCTIONS or any(map(_ASKING.search, [*names, *function.__code__.co_freevars])):
            return True
        for value in _reached_from(function, names):
            if _ASKING.search(value.__name__):  # Imported under another name.
                return True
            if _is_the_programs(value.__module__):
                pending.append(unwrap(value))
    return False


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _reached_from(function: FunctionType, names: set[str]) -> Iterator[FunctionType]:
    """The functions of these names: in its module, in a module that it imports, or in a class of the program."""
    values = [value for name, value in function.__globals__.items() if name in names]
    values += [sys.modules[name] for name in names if name in sys.modules]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is empty.
            values.append(cell.cell_contents)
    for holder in [*values, *function.__globals__.values()]:
        if type(holder) is ModuleType and _is_the_programs(holder.__name__):
            values += [value for name, value in vars(holder).items() if name in names]
        holder_class = holder if issubclass(type(holder), type) else type(holder)
        for kind in holder_class.__mro__:
            if _is_the_programs(kind.__module__):
                values += [value for name, value in vars(kind).items() if name in names]
    for value in values:
        inner = value.__func__ if type(value) in (staticmethod, classmethod) else value
        if type(inner) is FunctionType:
            yield inner


def _is_the_programs(module: object) -> bool:
    return str(module).partition(".")[0] not in _LIBRARIES
