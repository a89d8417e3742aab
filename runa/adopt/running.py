"""Run a Typer command, below its groups' callbacks, on values in place of a command line."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import typer
from pydantic_core import to_jsonable_python
from typer.main import _get_params_name_from_function, get_callback

from runa.core.errors import CommandError, invalid
from runa.core.files import File


class Step(NamedTuple):
    """A group or a command, with values for its parameters by name. `extra` becomes `ctx.args`."""

    name: str
    node: Any
    params: Sequence[Any]
    values: Mapping[str, Any]
    extra: Sequence[str] = ()


def run(steps: Sequence[Step]) -> Any:
    """What the command returned, if that can be a result. Typer ignores the value, so it may be anything."""
    root = _prepared(steps)
    with root.make_context(steps[0].name, []) as context:
        value = root.invoke(context)
    parts = value if isinstance(value, list) else [value]
    if any(isinstance(part, File) for part in parts):
        return value
    try:
        return to_jsonable_python(value, inf_nan_mode="null")
    except (ValueError, TypeError):
        return None


def convert(step: Step) -> None:
    """Have Typer convert and check a step's values, and run nothing but their callbacks."""
    with _prepared([step]).make_context(step.name, []):
        pass


def _prepared(steps: Sequence[Step]) -> Any:
    """One call's own copy of each node. Only parsing is replaced, so a subclass's `invoke` still runs."""
    step, *below = steps
    node = copy(step.node)
    node.parse_args = partial(_fill, step, [each.name for each in below[:1]])
    tables = {key: copy(value) for key, value in node.context_settings.items() if type(value) is dict}
    node.context_settings = {**node.context_settings, **tables}
    node.callback = _own_wrapper(node.callback)
    if below:
        node.resolve_command = lambda *_: (below[0].name, _prepared(below), [])
    return node


def _own_wrapper(callback: Any) -> Any:
    """Typer's wrapper of a function keeps the arguments in one dict, which concurrent calls would share."""
    if getattr(getattr(callback, "__code__", None), "co_qualname", None) != "get_callback.<locals>.wrapper":
        return callback
    function = callback.__wrapped__
    params, context = _get_params_name_from_function(function)
    return get_callback(callback=function, params=params, context_param_name=context, pretty_exceptions_short=True)


def _fill(step: Step, next_name: list[str], context: Any, args: list[str]) -> list[str]:
    for param in sorted(step.params, key=lambda param: (not param.is_eager, step.values.get(param.name) is None)):
        param.handle_parse_result(context, step.values, [])
    context._protected_args = next_name
    context.args = list(step.extra)
    return args


def failure(error: typer.TyperException | typer.Abort) -> CommandError:
    if isinstance(error, typer.Abort):
        return CommandError("The command was aborted.", code="aborted")
    message = error.format_message()
    if error.exit_code == 2:
        return invalid(message)
    return CommandError(message, exit_code=error.exit_code)
