"""Read and edit the files in which MCP clients declare servers, and start what they declare."""

from runa.clients.files import Edit, ServerFile
from runa.clients.programs import path_warning
from runa.clients.server import Listing, Server

__all__ = ["Edit", "Listing", "Server", "ServerFile", "path_warning"]
