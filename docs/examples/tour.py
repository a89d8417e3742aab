"""A tour of jkz in a scratch folder: one feature, from ready to completed, over all three surfaces.

A person uses the command line, one agent is a client on stdio, and another reaches the HTTP server with a token.
"""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from textwrap import indent
from typing import Any

import httpx2
from fastmcp import Client
from fastmcp.client.transports import StdioTransport

JKZ = [sys.executable, "-m", "jkz"]
# The tour must not reach a store or a server that your own JKZ_* variables name.
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("JKZ_", "CLAUDE_"))}
ENV |= {"JKZ_PROJECT": ".", "PYTHONUTF8": "1"}
PLAN = "Add export_csv() to export.py. Stream the rows, so that a large export takes little memory.\n"


def chapter(title: str) -> None:
    print(f"\n=== {title} ===")


def jkz(line: str, *, show: bool = True) -> str:
    print(f"\n$ jkz {line}")
    done = subprocess.run([*JKZ, *shlex.split(line)], env=ENV, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        sys.exit(done.stderr)
    print(indent(done.stdout.rstrip() if show else "(the secret, which is shown only once)", "  "))
    return done.stdout.strip()


async def call(client: Client[Any], tool: str, *, refused: bool = False, **arguments: Any) -> None:
    print(f"\n> {tool} {json.dumps(arguments)}")
    result = await client.call_tool(tool, {"issue": "7", **arguments}, raise_on_error=False)
    said = "\n".join(block.text for block in result.content if block.type == "text")
    if result.is_error != refused:
        sys.exit(f"The tour did not expect this: {said}")
    if refused:
        print(indent(said, "  "))
    else:
        entry = json.loads(said)
        step = entry["next"][0]
        then = step.get("command") or f"{step['tool']} {json.dumps(step['arguments'])}"
        print(f"  {entry['phase']}, round {entry['round']}. Next: {then}")


def plan_on_the_command_line() -> None:
    chapter("As a command: plan the feature, and approve the plan")
    Path("plan.md").write_text(PLAN, encoding="utf-8")
    jkz("init-project --name tour")
    jkz('transition-phase 7 ready --title "Export as CSV"')
    jkz("transition-phase 7 planning")
    jkz("set-agent 7 architect --report @plan.md")
    jkz('set-agent 7 auditor --verdict pass --evidence "export.py:12 already streams rows"')
    jkz("set-agent 7 curator --verdict pass")
    jkz("approve 7 --yes")


async def build_over_stdio() -> None:
    chapter("Over stdio: build it, fail the review, fix it, and pass QA")
    async with Client(StdioTransport(JKZ[0], [*JKZ[1:], "--mcp"], env=ENV, keep_alive=False)) as client:
        print(f"\nThe server has {len(await client.list_tools())} tools.")
        await call(client, "set_agent", role="builder", report="Added export_csv().", commit="1a2b3c4")
        await call(client, "transition_phase", to="reviewing")
        await call(client, "set_agent", role="judge", verdict="fail", findings=[{"summary": "Commas are not quoted"}])
        await call(client, "set_agent", role="inspector", verdict="pass")
        await call(client, "transition_phase", to="qa", refused=True)
        await call(client, "transition_phase", to="fixing")
        await call(client, "set_agent", role="doctor", report="Used the csv module.", commit="5d6e7f8")
        await call(client, "transition_phase", to="reviewing")
        await call(client, "set_agent", role="judge", verdict="pass", evidence="export.py:20 uses csv.writer")
        await call(client, "set_agent", role="inspector", verdict="pass")
        await call(client, "transition_phase", to="qa")
        await call(client, "set_agent", role="lens", verdict="pass")
        await call(client, "set_agent", role="sentinel", verdict="pass", evidence="pytest: 14 passed")
        await call(client, "transition_phase", to="approved", refused=True)


@contextmanager
def http_server() -> Iterator[str]:
    print("\n$ jkz serve --http --port 0")
    argv = [*JKZ, "serve", "--http", "--port", "0"]
    with subprocess.Popen(argv, env=ENV, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            url = next(found[0] for line in server.stderr or () if (found := re.search(r"http://\S+/mcp", line)))
            print(f"  Listening on {url}")
            yield url
        finally:
            server.terminate()


def post(url: str, token: str, tool: str, arguments: dict[str, str]) -> httpx2.Response:
    print(f"\n> POST {tool} {json.dumps(arguments)}")
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    return httpx2.post(url, json=message, headers=headers, trust_env=False, timeout=60)


def watch_over_http() -> None:
    chapter("Over HTTP: a token that may only read")
    token = jkz("token create watcher --scope read", show=False)
    with http_server() as url:
        allowed = post(url, token, "get_status", {"issue": "7"})
        answer = json.loads(allowed.text[allowed.text.index("{") :])
        entry = answer["result"]["structuredContent"]["issues"][0]
        print(f"  {allowed.status_code}: in {entry['phase']}, waiting for a person to {entry['waits_for']}")
        refused = post(url, token, "transition_phase", {"issue": "7", "to": "approved"})
        print(f"  {refused.status_code}: {refused.json()['error']['message']}")


def finish_on_the_command_line() -> None:
    chapter("As a command: approve the result, and complete the issue")
    jkz("get-status")
    jkz("approve 7 --yes")
    jkz("complete 7")
    jkz("get-status 7")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="jkz-tour-") as folder, chdir(folder):
        plan_on_the_command_line()
        asyncio.run(build_over_stdio())
        watch_over_http()
        finish_on_the_command_line()
