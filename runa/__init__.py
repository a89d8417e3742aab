"""Write a function once: people run it as a command, and agents call it as an MCP tool."""

from runa.app import App
from runa.core.command import command
from runa.core.context import Context
from runa.core.errors import CommandError, DefinitionError
from runa.core.extensions import Call
from runa.core.files import File
from runa.core.parameters import Param
from runa.core.pipes import escape_what_stdout_lacks as _escape_what_stdout_lacks
from runa.core.routes import Route
from runa.core.tokens import Token, TokenStore

__all__ = [
    "App",
    "Call",
    "CommandError",
    "Context",
    "DefinitionError",
    "File",
    "Param",
    "Route",
    "Token",
    "TokenStore",
    "command",
]

_escape_what_stdout_lacks()
