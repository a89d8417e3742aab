"""The protocol's own tools and an identity provider, from npm."""

import pytest

from tests.npm import PROTOCOL_TOOLS, install


@pytest.fixture(scope="session")
def node_tools(tmp_path_factory):
    """The folder that holds `conformance` and `mcp-inspector`."""
    return install(PROTOCOL_TOOLS, tmp_path_factory.mktemp("npm"))
