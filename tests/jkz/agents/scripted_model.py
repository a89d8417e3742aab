"""A stand-in for a language model, on loopback, that speaks the streaming APIs of Anthropic, OpenAI and Google.

A script is a generator. It yields each `Call` that the model asks for, and is sent what the agent program then showed
the model as the tool's result. What it returns is the model's last message.
"""

import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

FRESH, CACHED, WRITTEN = 10, 4, 5  # the tokens of each answer
TOKENS = FRESH + CACHED + WRITTEN


class Call(NamedTuple):
    """A call of an MCP server's tool or, with no `server`, of one of the agent program's own."""

    tool: str
    arguments: dict
    server: str | None = None


class Refusal(NamedTuple):
    """An API's error."""

    status: int
    error: dict
    headers: dict


def _text(content):
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


def _spelled(call, names):
    """Each program spells a server's tool in its own way, so find it among those that the model was offered."""
    if not call.server:
        return call.tool
    pattern = rf"(mcp_+)?{call.server.replace('-', '[-_]')}_+{call.tool}"
    found = [name for name in names if re.fullmatch(pattern, name)]
    assert found, f"the model was not offered {call.tool}, only {list(names)}"
    return found[0]


class Anthropic:
    """The Messages API, as Claude Code uses it."""

    path = "/v1/messages"

    def result(self, request):
        blocks = [
            block for turn in request["messages"] if isinstance(turn["content"], list) for block in turn["content"]
        ]
        return _text([block for block in blocks if block["type"] == "tool_result"][-1]["content"])

    def events(self, request, reply, key):
        if isinstance(reply, Call):
            name = _spelled(reply, [tool["name"] for tool in request["tools"]])
            block, stop = {"type": "tool_use", "id": key, "name": name, "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        else:
            block, stop, delta = {"type": "text", "text": ""}, "end_turn", {"type": "text_delta", "text": reply}
        usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": WRITTEN}
        message = {"id": key, "type": "message", "role": "assistant", "model": request["model"], "content": []}
        return [
            {"type": "message_start", "message": message | {"usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAI:
    """The Responses API, as Codex uses it."""

    path = "/v1/responses"

    def result(self, request):
        return _text([item for item in request["input"] if item.get("type") == "function_call_output"][-1]["output"])

    def events(self, request, reply, key):
        if isinstance(reply, Call):
            offered = {
                f"{group['name']}_{tool['name']}": {"namespace": group["name"], "name": tool["name"]}
                for group in request["tools"]
                for tool in group.get("tools", ())
            }
            name = offered.get(_spelled(reply, offered), {"name": reply.tool})
            item = {"type": "function_call", "call_id": key, "arguments": json.dumps(reply.arguments), **name}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
        usage = {"input_tokens": FRESH + CACHED, "output_tokens": WRITTEN, "total_tokens": TOKENS}
        usage["input_tokens_details"] = {"cached_tokens": CACHED}
        return [
            {"type": "response.created", "response": {"id": key}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": key, "usage": usage}},
        ]


class Google:
    """The Gemini API, as Gemini CLI uses it."""

    path = ":streamGenerateContent"

    def result(self, request):
        parts = [part for turn in request["contents"] for part in turn["parts"] if "functionResponse" in part]
        response = parts[-1]["functionResponse"]["response"]
        return response.get("output") or response["error"]

    def events(self, request, reply, key):
        part = {"text": reply}
        if isinstance(reply, Call):
            names = [tool["name"] for group in request["tools"] for tool in group["functionDeclarations"]]
            part = {"functionCall": {"name": _spelled(reply, names), "args": reply.arguments}}
        usage = {"promptTokenCount": FRESH + CACHED, "cachedContentTokenCount": CACHED}
        usage |= {"candidatesTokenCount": WRITTEN, "totalTokenCount": TOKENS}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return [{"candidates": [candidate], "usageMetadata": usage}]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next(
            (api for api in (Anthropic(), OpenAI(), Google()) if self.path.split("?")[0].endswith(api.path)), None
        )
        if not api:
            return self.send_error(404)
        if refusal := self.server.refusal:
            self.send_response(refusal.status)
            for name, value in {"Content-Type": "application/json", **refusal.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(json.dumps({"type": "error", "error": refusal.error}).encode())
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in self.server.answer(api, request):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_): ...


class ScriptedModel(ThreadingHTTPServer):
    """Serves scripts at `url`, one after another. Leaving the `with` block raises if one failed or did not end.

    `requests` has the requests of each script that has begun, and `tokens` what was reported while it was the latest.
    While `refusal` is set, it is the answer to every request.
    """

    def __init__(self, *scripts):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.tokens, self.refusal = [], [], None
        self._waiting, self._keys = list(scripts), itertools.count(1)
        self._script = self._failure = None

    def answer(self, api, request):
        key = f"call_{next(self._keys)}"
        if request.get("tools") and self._waiting and not (self._script or self._failure):
            self._script = self._waiting.pop(0)
            self.requests.append([])
            self.tokens.append(0)
        if self.tokens:
            self.tokens[-1] += TOKENS
        if not (self._script and request.get("tools")):  # Programs also ask for titles and summaries, with no tools.
            return api.events(request, "Done.", key)
        self.requests[-1].append(request)
        try:
            return api.events(request, self._script.send(api.result(request) if self.requests[-1][1:] else None), key)
        except StopIteration as end:
            last = end.value or "Done."
        except Exception as error:
            self._failure, last = error, "The script failed."
        self._script = None
        return api.events(request, last, key)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self.shutdown()
        self.server_close()
        if self._failure:
            raise self._failure
        turns = list(map(len, self.requests))
        assert kind or not (self._script or self._waiting), f"the programs stopped early, after these turns: {turns}"
