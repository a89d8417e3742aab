"""Evaluating postponed annotations, with the names that a module imports only under `if TYPE_CHECKING:`."""

import inspect
import sys
import types
import typing
from collections.abc import Iterator
from functools import partial
from typing import Any

from runa.core.errors import DefinitionError


def resolve_annotation(annotation: Any, owner: Any) -> Any:
    """An annotation of a function or class, evaluated if it was postponed."""
    if isinstance(annotation, type):
        return annotation
    owner = inspect.unwrap(owner)
    while isinstance(owner, partial):
        owner = inspect.unwrap(owner.func)
    namespace = getattr(owner, "__globals__", None) or vars(sys.modules[owner.__module__])
    try:
        return _evaluate(annotation, namespace, imported={})
    except (NameError, AttributeError, TypeError, SyntaxError, ImportError) as error:
        raise DefinitionError(
            f"{owner.__qualname__}: cannot evaluate the annotation {annotation!r} ({error}). "
            "Import or define its types at the top of the module."
        ) from None


def _evaluate(annotation: Any, namespace: dict[str, Any], imported: dict[str, Any]) -> Any:
    """Only the names that it needs are imported, so that a command does not pay for its neighbours' types."""
    holder = types.SimpleNamespace(__annotations__={"value": annotation})
    try:
        return typing.get_type_hints(holder, namespace, imported, include_extras=True)["value"]
    except NameError as error:
        statement = dict(_imports_for_type_checkers(namespace)).get(error.name or "")
        if not statement or error.name in imported:
            raise
    exec(statement, namespace.copy(), imported)
    return _evaluate(annotation, namespace, imported)


def _imports_for_type_checkers(namespace: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each name that such a block binds, with a statement that imports it alone."""
    import ast
    import linecache

    source = "".join(linecache.getlines(namespace.get("__file__") or "", namespace))
    for block in ast.parse(source).body:
        if not (isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING")):
            continue
        for statement in block.body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for alias in statement.names:
                    statement.names = [alias]
                    yield alias.asname or alias.name.partition(".")[0], ast.unparse(statement)
