"""Values that are injected by type: those of `resources=` once a process, and those of `per_call=` once a call."""

import contextvars
import inspect
import threading
from collections.abc import Callable, Container, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from runa.core.annotations import resolve_annotation
from runa.core.command import label
from runa.core.context import Context
from runa.core.errors import DefinitionError

if TYPE_CHECKING:
    from runa.core.loop import CommandLoop

Factories = Mapping[Any, Callable[..., Any]]
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Dependencies:
    """A set of values that are opened on first use and closed together: a process's, or with a `parent` one call's."""

    def __init__(
        self,
        factories: Factories,
        ready: Mapping[Any, Any],
        loop: Callable[[], "CommandLoop"],
        parent: "Dependencies | None" = None,
    ) -> None:
        self._async_kinds: set[Any] = set()
        self._factories = factories
        self._open = dict(ready)
        self._loop = loop
        self._parent = parent
        self._locks = {kind: threading.RLock() for kind in factories}
        self._opening: set[Any] = set()
        self._needs: dict[Callable[..., Any], dict[str, Any]] = parent._needs if parent else {}
        self._closers = ExitStack()

    def for_call(self, factories: Factories) -> "Dependencies":
        replaced = {kind: self._open[kind] for kind in factories if kind in self._open}
        return Dependencies(factories, replaced, self._loop, self)

    def __contains__(self, kind: Any) -> bool:
        return kind is Context or kind in self._factories or kind in (self._parent or self._open)

    def get(self, kind: Any, context: Context) -> Any:
        if kind is Context:
            return context
        if self._parent and kind not in self._factories:
            return self._parent.get(kind, context)
        if kind not in self._open:
            with self._locks[kind]:
                if kind not in self._open:
                    self._open[kind] = self._create(kind, context)
        return self._open[kind]

    @property
    def bound_to_loop(self) -> bool:
        """Whether any value has been opened by async code."""
        return bool(self._async_kinds)

    @property
    def opened(self) -> list[Any]:
        """The values of its own factories that are open."""
        return [self._open[kind] for kind in self._factories if kind in self._open]

    def needs_loop(self, kind: Any) -> bool:
        """Whether an open value was made by async code, or from such a value."""
        if kind not in self._factories:
            return self._parent is not None and self._parent.needs_loop(kind)
        needs = self._needs.get(self._factories[kind], {})
        return kind in self._async_kinds or any(map(self.needs_loop, needs.values()))

    def arguments(
        self, function: Callable[..., Any], context: Context, extra: Mapping[Any, Any] | None = None
    ) -> dict[str, Any]:
        """A value for each parameter of a function that is not a command. `extra` holds more values, by type."""
        extra = extra or {}
        if function not in self._needs:
            self._needs[function] = needs_of(function, self, extra)
        needs = self._needs[function].items()
        return {name: extra[kind] if kind in extra else self.get(kind, context) for name, kind in needs}

    def close(self, error: BaseException | None = None) -> None:
        """Close in reverse order. `error` is raised at each factory's `yield`, and none of them can swallow it."""
        try:
            if error:
                self._closers.__exit__(type(error), error, error.__traceback__)
            else:
                self._closers.close()
        finally:
            for kind in self._factories:
                self._open.pop(kind, None)

    def _create(self, kind: Any, context: Context) -> Any:
        if kind in self._opening:
            raise DefinitionError(f"{label(self._factories[kind])} depends on itself. Break the circle of factories.")
        self._opening.add(kind)
        try:
            if self._parent or context.surface != "http":
                return self._call_factory(kind, context)
            # Every caller will share the value, so it must hold nothing of the one who happens to come first.
            nobody = Context("http", scope="read")
            nobody.origins = context.origins
            return contextvars.Context().run(self._call_factory, kind, nobody)
        finally:
            self._opening.discard(kind)

    def _call_factory(self, kind: Any, context: Context) -> Any:
        factory = self._factories[kind]
        value = factory(**self.arguments(factory, context))
        if inspect.iscoroutine(value):
            self._async_kinds.add(kind)
            if not self._parent:  # A shared resource outlives the call that opens it.
                context = Context(context.surface)
            return self._loop().open(value, context)
        if inspect.isgenerator(value):
            return self._enter(contextmanager(lambda: value)())
        if inspect.isasyncgen(value):
            return self._enter_async(kind, asynccontextmanager(lambda: value)(), context)
        # Many a finished value, such as a lock or a connection, is also a context manager that is not for us to enter.
        if not self._parent and _is_a(value, kind) and not inspect.isawaitable(value):
            return value
        if hasattr(value, "__aenter__"):
            return self._enter_async(kind, value, context)
        if hasattr(value, "__enter__"):
            return self._enter(value)
        return value

    def _enter_async(self, kind: Any, manager: Any, context: Context) -> Any:
        self._async_kinds.add(kind)
        call_context = context if self._parent else None
        return self._enter(self._loop().entered(manager, call_context))

    def _enter(self, manager: Any) -> Any:
        value = manager.__enter__()
        self._closers.push(partial(_leave, manager))
        return value


def _leave(manager: Any, *failure: Any) -> None:
    manager.__exit__(*failure)


def _is_a(value: Any, kind: Any) -> bool:
    """Whether it is of the type, or stands in for it, as a protocol's implementation or a test's fake does."""
    if type(value).__module__ == "contextlib":
        return False
    members = {*dir(kind), *getattr(kind, "__annotations__", ())}
    return kind in type(value).__mro__ or any(hasattr(value, name) for name in members if not name.startswith("_"))


def needs_of(function: Callable[..., Any], *known: Container[Any]) -> dict[str, Any]:
    """The type to inject for each of a function's parameters."""
    needs = {}
    for name, declared in inspect.signature(function).parameters.items():
        kind = resolve_annotation(declared.annotation, function)
        if any(kind in each for each in known):
            needs[name] = kind
        elif declared.default is declared.empty and declared.kind not in _VARIADIC:
            raise DefinitionError(
                f"{label(function)}: nothing can be injected for {name!r}. Annotate it with Context, the settings' "
                "class or a key of resources=. A factory of resources= lives too long to take a key of per_call=."
            )
    return needs
