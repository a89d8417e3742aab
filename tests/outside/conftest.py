"""The protocol's own tools, from npm."""

import shutil

import pytest

from tests.processes import run

PACKAGES = ["@modelcontextprotocol/conformance@0.2.0-alpha.12", "@modelcontextprotocol/inspector@2.12.0"]


@pytest.fixture(scope="session")
def node_tools(tmp_path_factory):
    """The folder that holds `conformance` and `mcp-inspector`."""
    assert shutil.which("node"), "put Node 22.19 or later on the PATH"
    version = run(["node", "--version"]).stdout.strip()
    assert tuple(map(int, version[1:].split("."))) >= (22, 19), f"Node {version} is too old: put 22.19 on the PATH"
    folder = tmp_path_factory.mktemp("npm")
    flags = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    installed = run([shutil.which("npm"), "install", *flags, *PACKAGES], timeout=600)
    assert installed.returncode == 0, installed.stderr
    return folder / "node_modules" / ".bin"
