"""Read and edit the files in which MCP clients declare servers, and start what they declare."""

from runa.clients.entry import Listing, Server
from runa.clients.programs import path_warning
from runa.clients.server_file import Edit, ServerFile

__all__ = ["Edit", "Listing", "Server", "ServerFile", "path_warning"]
