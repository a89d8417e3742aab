"""A stdio server that starts at once and misbehaves as its first argument says."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

MODE, KEY = sys.argv[1], os.environ.get("KEY", "")
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "fail")]
MODERN = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def answer(method, params):
    if method == "initialize" and MODE != "modern":
        identity = {"name": "scripted", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": identity}
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method == "tools/list":
        return {"tools": TOOLS}
    if method == "tools/call":
        seen = {"arguments": params["arguments"], "key": KEY, "length": len(KEY), "argv": sys.argv[2:]}
        content = [{"type": "text", "text": json.dumps(seen)}]
        return {"content": content, "structuredContent": seen, "isError": params["name"] == "fail"}
    return None


if MODE in ("hang", "parent"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    with Path("pids").open("a") as file:
        file.write(f"{os.getpid()} {child.pid}\n")
if MODE == "hang":
    time.sleep(300)
if MODE == "exit":
    print(f"the key {KEY} was refused", file=sys.stderr)
    sys.exit(3)
if MODE == "junk":
    print(f"\x1b[2JWelcome {KEY}", flush=True)
if MODE == "meet":
    Path(f"here-{os.getpid()}").touch()
    while len(list(Path().glob("here-*"))) < 3:
        time.sleep(0.05)

for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = answer(request["method"], request.get("params"))
        reply = {"result": result | MODERN} if result else {"error": {"code": -32601, "message": "No such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
