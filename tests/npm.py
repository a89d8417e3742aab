"""The programs that the tests take from npm. `python -m tests.npm` downloads them ahead, into npm's cache."""

import shutil
import tempfile
from pathlib import Path

from tests.processes import run

PROTOCOL_TOOLS = [
    "oidc-provider@9.16.1",
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "@modelcontextprotocol/inspector@2.12.0",
]
AGENTS = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3", "@google/gemini-cli@0.72.0"]
ACP_AGENTS = ["opencode-ai@1.19.5", "@qwen-code/qwen-code@0.24.4"]
GITHUB_API = ["@octokit/openapi@24.0.0"]
TEST_RUNNERS = ["jest@30.5.2", "vitest@5.1.2"]
AXE = "axe-core@4.14.1"


def install(packages, folder):
    """Install the packages in `folder`, and give the folder of their programs."""
    assert shutil.which("node"), "put Node 22.19 or later on the PATH"
    version = run(["node", "--version"]).stdout.strip()
    assert tuple(map(int, version[1:].split("."))) >= (22, 19), f"Node {version} is too old: put 22.19 on the PATH"
    flags = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    installed = run([shutil.which("npm"), "install", *flags, *packages], timeout=600)
    assert installed.returncode == 0, installed.stderr
    return folder / "node_modules" / ".bin"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        install([*PROTOCOL_TOOLS, *AGENTS, *ACP_AGENTS, *GITHUB_API, *TEST_RUNNERS, AXE], Path(scratch))
