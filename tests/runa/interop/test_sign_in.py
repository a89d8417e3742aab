"""The official SDK's client signs in at a real identity provider, which it finds from the server's 401."""

import asyncio
import json
import re
import shutil
import socket
import time
from pathlib import Path

import httpx2
import pytest
from joserfc import jwt
from joserfc.jwk import RSAKey
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from tests.processes import HttpClient, Process, until
from tests.runa.conftest import APPS, Program
from tests.runa.http.test_sign_in import unsigned

pytestmark = pytest.mark.outside
CALLBACK = "http://127.0.0.1/callback"  # Never fetched: the browser below stops at it.


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def log_in(url):
    """Fill in the provider's own pages, as a person's browser would, and give the address that it ends at."""
    async with httpx2.AsyncClient() as browser:
        page = await browser.get(url)
        for _ in range(10):
            if not page.is_redirect:
                action, prompt = (
                    re.search(each, page.text)[1] for each in ('action="(.*?)"', 'name="prompt" value="(.*?)"')
                )
                page = await browser.post(action, data={"prompt": prompt, "login": "ada", "password": "any"})
            elif (target := page.url.join(page.headers["location"])).path == "/callback":
                return target
            else:
                page = await browser.get(target)
    raise AssertionError(page.text)


async def call_signed_in(url, storage):
    answers = []

    async def redirect(address):
        answers.append(AuthorizationCodeResult(**(await log_in(address)).params))

    async def callback():
        return answers.pop()

    metadata = OAuthClientMetadata(redirect_uris=[CALLBACK], token_endpoint_auth_method="none")
    auth = OAuthClientProvider(url, metadata, storage, redirect, callback)
    async with (
        httpx2.AsyncClient(auth=auth, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        return (await client.call_tool("invoices")).content[0].text


def test_a_client_finds_the_issuer_signs_in_and_calls_a_tool(node_tools, tmp_path):
    key, storage = RSAKey.generate_key(auto_kid=True), Storage()
    script = shutil.copy(Path(__file__).with_name("identity_provider.mjs"), node_tools.parent.parent)
    library = Program(APPS / "library.py", tmp_path)
    with Process(["node", script], env={"SIGNING_KEY": json.dumps(key.as_dict(private=True))}) as provider:
        issuer = until(lambda: re.search(r"Issuer: (\S+)", provider.log), "the provider")[1]
        with socket.create_server(("127.0.0.1", 0)) as free:
            public = f"http://127.0.0.1:{(port := free.getsockname()[1])}"
        flags = ["--port", port, "--oidc-issuer", issuer, "--public-url", public]
        with Process([*library.argv, "serve", "--http", *flags], env=library.env) as server:
            until(lambda: "Serving" in server.log)
            assert asyncio.run(call_signed_in(f"{public}/mcp", storage)) == "ada write None"

            real = jwt.decode(storage.tokens.access_token, key)
            changes = [{}, {"exp": time.time() - 5}, {"aud": "https://other.example"}, {"iss": "https://other.example"}]
            tokens = [jwt.encode(real.header, real.claims | change, key) for change in changes]
            statuses = [HttpClient(port, each).post("tools/list").status for each in [*tokens, unsigned(tokens[0])]]
            assert statuses == [200, 401, 401, 401, 401]
