"""Whether a client will find a program that a file names without a path."""

import os
import shutil
from pathlib import Path

_SOURCES = {
    "uv": "Install uv",
    "uvx": "Install uv, which brings uvx",
    "node": "Install Node.js 22 or later",
    "npx": "Install Node.js 22 or later, which brings npx",
}
_INSTALL = "Install it with `uv tool install` or `pipx install`"


def path_warning(program: str) -> str | None:
    """Say so if `program` is not on the `PATH`, or is there only while a virtual environment is active."""
    folders = [folder for folder in os.get_exec_path() if shutil.which(program, path=folder)]
    if not folders:
        return f"`{program}` is not on the PATH, so a client cannot start it. {_INSTALL}."
    if all((Path(folder).parent / "pyvenv.cfg").exists() for folder in folders):
        return (
            f"`{program}` is on the PATH only inside a virtual environment, so a client started elsewhere cannot find "
            f"it. {_INSTALL}, or start the client from this shell."
        )
    return None


def how_to_get(program: str) -> str:
    if " " in program:
        return 'Check the path, and keep the arguments apart from it, in "args".'
    if "/" in program:
        return "Check the path, and that the file is executable."
    return f"{_SOURCES.get(program, 'Install it and put it on the PATH')}, or correct the entry's command."
