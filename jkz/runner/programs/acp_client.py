"""Gives one prompt to a program that speaks the Agent Client Protocol: `acp_client.py ORDERS PROGRAM [ARGUMENT...]`.

jkz starts this file as a script inside a job's sandbox, so the program ends with the job. The prompt is its input.
It prints what the program sends as lines of JSON, for `acp.py` to read.
"""

import asyncio
import json
import logging
import os
import sys
from typing import Any

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent

NOT_STARTED = 127
LONGEST_LINE = 64 << 20
PREFERRED_PERMISSIONS = ("allow_once", "allow_always")


class Client:
    """It offers the program no files and no terminal, so the program uses its own tools."""

    async def request_permission(
        self, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """The sandbox is the limit, so every request is allowed."""
        for kind in PREFERRED_PERMISSIONS:
            for option in options:
                if option.kind == kind:
                    allowed = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                    return schema.RequestPermissionResponse(outcome=allowed)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


class Relay:
    """Reads the raw messages, since the SDK's models leave out the usage that some programs give."""

    def __init__(self) -> None:
        self._tokens_of_messages = 0

    def __call__(self, event: StreamEvent) -> None:
        if event.direction is not StreamDirection.INCOMING:
            return
        if event.message.get("method") == "session/update":
            self._update(event.message["params"]["update"])
        elif isinstance(result := event.message.get("result"), dict) and "stopReason" in result:
            self._end(result)

    def _update(self, update: dict[str, Any]) -> None:
        kind = update["sessionUpdate"]
        if kind == "agent_message_chunk" and update["content"].get("text"):
            say("text", text=update["content"]["text"])
        elif kind == "tool_call":
            say("tool", title=update["title"], input=update.get("rawInput"))
        elif kind == "tool_call_update" and update.get("status") == "failed":
            say("tool", title="failed:", input=update.get("rawOutput") or update.get("content"))
        elif kind == "usage_update" and (cost := update.get("cost")) and cost["currency"] == "USD":
            say("dollars", amount=cost["amount"])
        if usage := (update.get("_meta") or {}).get("usage"):  # Qwen Code
            self._tokens_of_messages += usage["totalTokens"]
            say("tokens", amount=self._tokens_of_messages)

    def _end(self, result: dict[str, Any]) -> None:
        if not self._tokens_of_messages and (usage := result.get("usage")):
            say("tokens", amount=usage["totalTokens"])
        if result["stopReason"] != "end_turn":
            say("text", text=f"\nIt stopped: {result['stopReason']}.\n")


def say(kind: str, **fields: Any) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


async def converse(orders: dict[str, Any], argv: list[str], prompt: str) -> None:
    server = schema.McpServerStdio(
        name=orders["server"],
        command=orders["command"][0],
        args=orders["command"][1:],
        env=[schema.EnvVariable(name="JKZ_JOB", value=os.environ["JKZ_JOB"])],
    )
    client: Any = Client()
    async with acp.spawn_agent_process(
        client, *argv, env=os.environ, transport_kwargs={"limit": LONGEST_LINE}, observers=[Relay()]
    ) as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        session = await agent.new_session(cwd=orders["folder"], mcp_servers=[server])
        if orders["model"]:
            await choose_model(agent, session, orders["model"])
        await agent.prompt(session_id=session.session_id, prompt=[schema.TextContentBlock(type="text", text=prompt)])


async def choose_model(agent: Any, session: schema.NewSessionResponse, model: str) -> None:
    """A program that offers no choice uses its own settings."""
    for option in session.config_options or ():
        if option.category == "model":
            await agent.set_config_option(config_id=option.id, session_id=session.session_id, value=model)


def main() -> int:
    orders = json.loads(sys.argv[1])
    argv = sys.argv[2:]
    logging.disable()  # The SDK would log a traceback for each notification of a program's own.
    try:
        asyncio.run(converse(orders, argv, sys.stdin.buffer.read().decode()))
    except acp.RequestError as error:
        say("error", code=error.code, message=str(error), data=error.data)
    except (ConnectionError, ValueError) as error:
        print(f"{argv[0]} has ended, or does not speak the Agent Client Protocol: {error}")
    except OSError as error:
        print(f"{argv[0]} could not be started: {error}")
        return NOT_STARTED
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
