"""A server that starts at once and misbehaves as its first argument says."""

import json
import os
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

MODE, KEY = sys.argv[1], os.environ.get("KEY", "")
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "fail")]
MODERN = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def answer(method, params):
    if method == "initialize" and MODE not in ("modern", "modern-http"):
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


def reply(request):
    result = answer(request["method"], request.get("params"))
    code = int(sys.argv[2]) if MODE.startswith("modern") and sys.argv[2:] else -32601
    body = {"result": result | MODERN} if result else {"error": {"code": code, "message": "Refused"}}
    return {"jsonrpc": "2.0", "id": request["id"], **body}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(400 if "error" in message else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(message).encode())


if MODE == "modern-http":
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps(reply(request)), flush=True)
