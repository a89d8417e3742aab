"""An app with every fault that `runa check` finds in a server that starts."""

from typing import Any

from pydantic import BaseModel

from runa import App, command


class Tree(BaseModel):
    children: list["Tree"] = []


@command(scope="read")
def undescribed() -> None:
    pass


@command
def unscoped() -> None:
    """Have no scope."""


@command(scope="read")
def bare(name: str) -> None:
    """Describe no argument."""


@command("a" * 55, scope="read")
def long_name() -> None:
    """Have a long name."""


@command("v1.get", scope="read")
def dotted() -> None:
    """Have a dot."""


@command(scope="read")
def foreign(größe: int) -> None:
    """Have an argument that is not ASCII.

    Args:
        größe: A size.
    """


@command(scope="read")
def loose(values: list[Any]) -> None:
    """Take anything.

    Args:
        values: Anything.
    """


@command(scope="read")
def recursive(tree: Tree) -> None:
    """Take a tree.

    Args:
        tree: A tree.
    """


@command(mcp=False)
def for_people(name: str) -> None:
    pass


def described(name, text):
    def function() -> None:
        pass

    function.__doc__ = text
    return command(name, scope="read")(function)


wordy = described("wordy", "é" * 1100)
globals().update({f"filler{number}": described(f"filler{number}", "x" * 900) for number in range(120)})

app = App("faulty_app", instructions="x" * 3000)
