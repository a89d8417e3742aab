"""The shapes of what an app can add: middleware, routes and sources of settings."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from runa.core.scopes import Scope

if TYPE_CHECKING:
    from runa.core.context import Context


class Call(NamedTuple):
    """A call as middleware sees it: the tool's name and scope, the validated arguments, and the context."""

    tool: str
    scope: Scope
    arguments: Mapping[str, Any]
    context: "Context"


class Route(NamedTuple):
    """An app's own HTTP route. Its `scope` is the one a bearer token needs, or "self" if the route guards itself.

    The handler's parameters are injected, Starlette's `Request` and the body as `bytes` among them. It returns a
    Starlette `Response`.
    """

    path: str
    handler: Callable[..., Any]
    scope: Scope | Literal["self"]
    methods: Sequence[str] = ("GET",)


Middleware = Callable[[Call, Callable[[], Any]], Any]
Source = Callable[[Mapping[str, Any], "Context"], tuple[str, Mapping[str, Any]]]
