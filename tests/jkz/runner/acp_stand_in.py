"""A scripted stand-in that speaks the Agent Client Protocol, in raw JSON-RPC. Its argument says what it does."""

import json
import os
import subprocess
import sys

PLAY = sys.argv[1]
ERRORS = {
    "signed-out": {"code": -32000, "message": "Authentication required"},
    "no-credits": {"code": -32603, "message": "Internal error", "data": {"details": "You are out of credits"}},
}


def send(file=sys.stdout, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=file, flush=True)


def update(kind, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def ask_permission():
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("reject_once", "allow_once")]
    params = {"sessionId": "s", "toolCall": {"toolCallId": "1"}, "options": options}
    send(id="ask", method="session/request_permission", params=params)
    return json.loads(input())["result"]["outcome"]["optionId"]


def report(server, text):
    """Through the MCP server that it was given, with only the variables that came with that."""
    env = {each["name"]: each["value"] for each in server["env"]}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "stand-in", "version": "1"}}
    arguments = {"issue": os.environ["JKZ_ISSUE"], "role": os.environ["JKZ_ROLE"], "report": text}
    with subprocess.Popen([server["command"], *server["args"]], env=env, text=True, **pipes) as mcp:
        send(mcp.stdin, id=1, method="initialize", params=hello)
        mcp.stdout.readline()
        send(mcp.stdin, method="notifications/initialized")
        send(mcp.stdin, id=2, method="tools/call", params={"name": "set_agent", "arguments": arguments})
        mcp.stdout.readline()


def work(session, brief):
    send(method="stand-in/own-notification", params={})
    update("agent_message_chunk", content={"type": "text", "text": f"I got {ask_permission()}."})
    update("tool_call", toolCallId="1", title="set_agent")
    report(session["mcpServers"][0], brief.splitlines()[0])
    update("usage_update", used=30, size=1000, cost={"amount": 0.25, "currency": "USD"})
    return {"stopReason": "end_turn", "usage": {"inputTokens": 20, "outputTokens": 10, "totalTokens": 30}}


if PLAY == "other-protocol":
    sys.exit("Unknown option")
for request in map(json.loads, sys.stdin):
    if request["method"] == "initialize":
        send(id=request["id"], result={"protocolVersion": 1})
    elif request["method"] == "session/new":
        session = request["params"]
        send(id=request["id"], result={"sessionId": "s"})
    elif PLAY in ERRORS:
        send(id=request["id"], error=ERRORS[PLAY])
    else:
        send(id=request["id"], result=work(session, request["params"]["prompt"][0]["text"]))
