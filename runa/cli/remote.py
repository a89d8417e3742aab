"""`--remote`: make the call on the app's own HTTP server."""

import json
import logging
import os
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp.client.streamable_http import streamable_http_client

from runa.cli.exchange import exchange
from runa.core.command import Command
from runa.core.context import Context
from runa.core.decode import Decoder, Rules
from runa.core.errors import CommandError, InvalidArguments, Location, PathRefused, Problem, invalid, local_only_error
from runa.core.results import Result
from runa.core.runtime import Runtime
from runa.core.schemas import is_file, is_path
from runa.core.signature import Signature

ON_THE_SERVER = "remote:"
CONNECT_SECONDS = 10
READ_SECONDS = 60  # A server that is at work sends a comment every 15 seconds.


def call_remote(runtime: Runtime, url: str, command: Command, given: Mapping[str, Any], context: Context) -> Result:
    prefix = runtime.app.prefix
    if not command.mcp:
        raise local_only_error(f"{command.name} is for people only, and cannot run on a server.", prefix)
    if flags := [runtime.app.fields.parameters[name].flag for name in runtime.settings.flags]:
        raise local_only_error(f"{flags[0]} is a setting, and a server has its own.", prefix)
    token = os.environ.get(f"{prefix}_TOKEN", "").strip()
    if not (token and token.isascii() and token.isprintable()):
        hint = f"The server's operator makes one with `{runtime.app.name} token create NAME --scope SCOPE`."
        raise CommandError(f"{prefix}_TOKEN must hold a token for the server.", code="unauthenticated", hint=hint)
    signature = runtime.app.signature(command)
    given = _for_the_server(signature, given)
    logging.getLogger("mcp").addHandler(logging.NullHandler())  # Its failures come back as errors too.
    with start_blocking_portal() as portal:
        connect = partial(over_http, _address(url), token)
        return exchange(portal, connect, signature, given, context, sys.stdout, typed=True)


def _for_the_server(signature: Signature, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments with each file's encoding named, and the mark taken off each path. One with no mark is refused."""
    given = dict(given)
    rules = Rules(empty_omits=False, locate=_server_path, convert=False)
    for parameter in signature.parameters_with(lambda schema: is_path(schema) or is_file(schema)):
        if given.get(parameter.name) is not None:
            decoder = Decoder(parameter.shape.definitions, [], repair=False, rules=rules)
            data = json.loads(json.dumps(given[parameter.name]))  # Typer gives tuples.
            try:
                given[parameter.name] = decoder.decode(parameter.shape.schema, data, (parameter.name,))
            except Problem as problem:
                raise InvalidArguments([problem]) from None
    return given


def _server_path(text: str, place: Location) -> str:
    if not text.startswith(ON_THE_SERVER):
        raise PathRefused(place, f"--remote sends no file for a path. For one on the server, write {ON_THE_SERVER}PATH")
    if text == ON_THE_SERVER:
        raise PathRefused(place, f"expected a path after {ON_THE_SERVER}")
    return text.removeprefix(ON_THE_SERVER)


def _address(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise invalid("--remote: expected a URL with no password, such as https://tools.example.com/mcp")
    return url


@asynccontextmanager
async def over_http(url: httpx2.URL, token: str, transport: Any = None) -> AsyncIterator[Any]:
    server = f"{url.scheme}://{url.netloc.decode()}{url.path}"
    client = httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {token}"},
        timeout=httpx2.Timeout(CONNECT_SECONDS, read=READ_SECONDS),
        event_hooks={"response": [partial(_check, server)]},
        transport=transport,
    )
    try:
        async with client, streamable_http_client(str(url), http_client=client, max_sse_event_size=None) as streams:
            yield streams
    except* (httpx2.ConnectError, httpx2.ConnectTimeout) as errors:
        cause = str(errors.exceptions[0]) or "no answer"
        hint = "Check the address, and that the server is running."
        raise CommandError(f"Cannot reach {server}: {cause}.", code="remote_unavailable", hint=hint) from None


async def _check(server: str, response: httpx2.Response) -> None:
    """The SDK would reduce every refusal to the same few words, and follow some redirects."""
    if response.is_success or response.status_code == 400:  # That one holds a JSON-RPC error.
        return
    if response.is_redirect:
        hint = "A token goes only where you say. Give --remote the final address."
        raise CommandError(f"{server} redirects elsewhere.", code="remote_unavailable", hint=hint)
    await response.aread()
    try:
        body = response.json()
    except ValueError:
        body = None
    match body:
        case {"error": {"message": str(message), "data": {"hint": str(hint)}}} if response.status_code == 403:
            raise CommandError(message.removeprefix("insufficient_scope: "), code="insufficient_scope", hint=hint)
        case {"error": "invalid_token", "error_description": str(message)}:
            hint = "Ask the server's operator for a new token."
            raise CommandError(f"{server} refused the call. {message}", code="invalid_token", hint=hint)
        case {"error": str(code), "error_description": str(message)}:
            raise CommandError(f"{server} refused the call. {message}", code=code)
    hint = "Check that this is the server's /mcp address. If it is, the call may still have run."
    raise CommandError(f"{server} answered with status {response.status_code}.", code="remote_unavailable", hint=hint)
