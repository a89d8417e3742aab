"""Values that are injected by type: opened on first use, shared by all calls, and closed on exit."""

import inspect
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from runa.core.command import label
from runa.core.context import Context
from runa.core.errors import DefinitionError
from runa.core.parameters import resolved


class Resources:
    def __init__(self, factories: Mapping[Any, Callable[..., Any]], ready: Mapping[Any, Any]) -> None:
        self._factories = factories
        self._open = dict(ready)
        self._locks = {kind: threading.RLock() for kind in factories}
        self._opening: set[Any] = set()
        self._needs: dict[Callable[..., Any], dict[str, Any]] = {}
        self._closers = ExitStack()

    def get(self, kind: Any, context: Context) -> Any:
        if kind is Context:
            return context
        if kind not in self._open:
            with self._locks[kind]:
                if kind not in self._open:
                    self._open[kind] = self._create(kind, context)
        return self._open[kind]

    def _create(self, kind: Any, context: Context) -> Any:
        factory = self._factories[kind]
        if kind in self._opening:
            raise DefinitionError(f"{label(factory)} needs its own resource. Break the circle of factories.")
        self._opening.add(kind)
        try:
            arguments = self.arguments(factory, context)
            if inspect.isgeneratorfunction(factory):
                return self._closers.enter_context(contextmanager(factory)(**arguments))
            if inspect.isgeneratorfunction(inspect.unwrap(factory)):  # It has @contextmanager already.
                return self._closers.enter_context(factory(**arguments))
            return factory(**arguments)
        finally:
            self._opening.discard(kind)

    def arguments(
        self, function: Callable[..., Any], context: Context, extra: Mapping[Any, Any] | None = None
    ) -> dict[str, Any]:
        """A value for each parameter of a factory, a route's handler or background work."""
        extra = extra or {}
        if function not in self._needs:
            self._needs[function] = self._needs_of(function, {Context, *self._factories, *self._open, *extra})
        needs = self._needs[function].items()
        return {name: extra[kind] if kind in extra else self.get(kind, context) for name, kind in needs}

    def _needs_of(self, function: Callable[..., Any], known: set[Any]) -> dict[str, Any]:
        needs = {}
        for name, declared in inspect.signature(function).parameters.items():
            if (kind := resolved(declared.annotation, function)) in known:
                needs[name] = kind
            elif declared.default is declared.empty and declared.kind not in (
                declared.VAR_POSITIONAL,
                declared.VAR_KEYWORD,
            ):
                raise DefinitionError(
                    f"{label(function)}: nothing can be injected for {name!r}. "
                    "Annotate it with Context, the settings' class or a key of resources=."
                )
        return needs

    def close(self) -> None:
        self._closers.close()
        for kind in self._factories:
            self._open.pop(kind, None)
