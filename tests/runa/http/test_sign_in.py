"""Company sign-in, against a stand-in issuer that only publishes keys. tests/runa/interop has a real one."""

import base64
import http.server
import json
import threading
import time
from typing import NamedTuple

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey, RSAKey

from runa.mcp.grants import Grants
from tests.processes import ERAS, text_of, until
from tests.runa.conftest import APPS, Program

PUBLIC = "https://tools.example"
METADATA = f"{PUBLIC}/.well-known/oauth-protected-resource/mcp"


class Issuer(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Documents)
        self.url, self.up = f"http://127.0.0.1:{self.server_port}", True
        self.keys = [RSAKey.generate_key(auto_kid=True), ECKey.generate_key(auto_kid=True)]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def token(self, key=None, **changes):
        key = key or self.keys[0]
        claims = {"iss": self.url, "aud": f"{PUBLIC}/mcp", "sub": "ada", "scope": "read", "exp": time.time() + 600}
        claims["roles"] = ["admin", "billing"]
        claims = {name: value for name, value in (claims | changes).items() if value is not None}
        algorithm = {"RSA": "RS256", "EC": "ES256", "oct": "HS256"}[key.key_type]
        return jwt.encode({"alg": algorithm, "kid": key.kid or self.keys[0].kid}, claims, key)

    def flags(self):
        return "--oidc-issuer", self.url, "--public-url", PUBLIC

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Documents(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        keys = {"keys": [key.as_dict(private=False) for key in self.server.keys]}
        document = keys if self.path == "/keys" else {"issuer": self.server.url, "jwks_uri": f"{self.server.url}/keys"}
        self.send_response(200 if self.server.up else 502)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_): ...


def unsigned(token):
    header = base64.urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=")
    return f"{header}.{token.split('.')[1]}."


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return Program(APPS / "library.py", tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as running:
        yield running


@pytest.fixture(scope="module")
def server(library, issuer):
    with library.http(*issuer.flags()) as running:
        yield running


def test_a_401_names_the_metadata_which_names_the_issuer(server, issuer):
    assert (
        server.client(None).post("tools/list").headers["WWW-Authenticate"] == f'Bearer resource_metadata="{METADATA}"'
    )
    document = json.loads(server.fetch(METADATA.removeprefix(PUBLIC), headers={"Host": "tools.example"}).text)
    assert (document["resource"], document["authorization_servers"]) == (f"{PUBLIC}/mcp", [issuer.url])
    assert document["scopes_supported"] == ["read", "write", "admin", "billing"]


BAD = {
    "expired": lambda issuer: issuer.token(exp=time.time() - 5),
    "with no expiry": lambda issuer: issuer.token(exp=None),
    "for another audience": lambda issuer: issuer.token(aud="https://other.example/mcp"),
    "with no audience": lambda issuer: issuer.token(aud=None),
    "of another issuer": lambda issuer: issuer.token(iss="https://other.example"),
    "for nobody": lambda issuer: issuer.token(sub=None),
    "unsigned": lambda issuer: unsigned(issuer.token()),
    "signed with another key": lambda issuer: issuer.token(RSAKey.generate_key()),
    "signed with a shared secret": lambda issuer: issuer.token(OctKey.generate_key()),
    "junk": lambda _: "a.b.c",
    "a header that is a list": lambda _: "W10.e30.",
}


@pytest.mark.parametrize("make", BAD.values(), ids=BAD)
def test_a_bad_token_is_401(server, issuer, make):
    response = server.client(token := make(issuer)).post("tools/list")
    assert response.status == 401
    assert response.headers["WWW-Authenticate"] == f'Bearer error="invalid_token", resource_metadata="{METADATA}"'
    assert token not in server.log


class Grant(NamedTuple):
    claims: dict
    seen: str | None = None
    needed: str | None = None


GRANTS = [
    Grant({"scope": "openid billing read write", "email": "ada@example.com"}, seen="ada write ada@example.com"),
    Grant({"scope": None, "scp": ["admin", "billing"]}, seen="ada admin None"),
    Grant({"scope": "admin"}, needed="read billing"),
    Grant({"scope": "billing"}, needed="read billing"),
]


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("grant", GRANTS)
def test_the_claim_gives_the_scope_and_must_hold_what_a_command_requires(server, issuer, grant, era):
    client = server.client(issuer.token(issuer.keys[ERAS.index(era)], **grant.claims), era=era)
    response = client.post("tools/call", {"name": "invoices"})
    if grant.seen:
        assert text_of(response.messages[-1]["result"]) == grant.seen
    else:
        assert (response.status, f'scope="{grant.needed}"' in response.headers["WWW-Authenticate"]) == (403, True)
        assert "invoices" not in client.post("tools/list").text


class Person(NamedTuple):
    """A token's claims, the server's options, and the scopes that then count."""

    claims: dict
    holds: list
    grants: str | None = None
    prefix: str = ""


ALL = "read write admin"
PEOPLE = [
    Person({"scope": f"{ALL} billing"}, ["read"]),
    Person({"scope": ALL, "realm_access": {"roles": ["offline_access", "write"]}}, ["read", "write"]),
    Person({"scope": ALL, "resource_access": {"shop": {"roles": ["admin"]}}}, ["read", "write", "admin"]),
    Person({"scope": ALL, "resource_access": {"another": {"roles": ["admin"]}}}, ["read"]),
    Person({"scope": ALL, "groups": ["/write", "/sales/admin"]}, ["read", "write"]),
    Person({"scope": f"{ALL} billing", "permissions": ["billing"]}, ["read", "billing"]),
    Person({"scope": "read", "roles": ["admin"]}, ["read"]),
    Person({"scope": "admin", "roles": "write"}, ["read", "write"]),
    Person({"scope": "openid", "roles": ["admin"]}, []),
    Person({"scope": ALL, "roles": [{"admin": True}], "groups": "not admin"}, ["read"]),
    Person({"scp": ALL, "roles": ["write"]}, ["read", "write"], prefix="api://shop/"),
    Person({"roles": ["write"]}, ["read", "write"], prefix="api://shop/"),
    Person({"scope": "shop:admin", "roles": ["admin", "shop:write"]}, ["read", "write"], prefix="shop:"),
    Person({"scope": ALL, "roles": ["admin"], "app": {"may": ["write"]}}, ["read", "write"], grants="app.may"),
    Person({"scope": ALL, "https://a.example/may": ["write"]}, ["read", "write"], grants="https://a.example/may"),
    Person({"scope": ALL}, ["read", "write", "admin"], grants="scope"),
]


@pytest.mark.parametrize("person", PEOPLE)
def test_a_scope_above_read_needs_a_grant_to_the_person(person):
    asked = (person.claims.get("scope") or person.claims.get("scp", "")).split()
    assert Grants(person.grants, person.prefix, "shop").scopes(asked, person.claims) == person.holds


def test_whoever_asks_for_admin_with_no_grant_only_reads(server, issuer):
    client = server.client(issuer.token(scope=f"{ALL} billing", roles=["billing"]))
    assert text_of(client.call("invoices")) == "ada read None"
    until(lambda: "See --oidc-grants" in server.log)


@pytest.mark.slow
def test_clients_are_told_the_qualified_names(library, issuer):
    with library.http(*issuer.flags(), "--oidc-scope-prefix", "api://shop/", "--oidc-grants", "may") as server:
        document = json.loads(server.fetch(METADATA.removeprefix(PUBLIC)).text)
        assert document["scopes_supported"][:2] == ["api://shop/read", "api://shop/write"]
        refused = server.client(issuer.token(scope="read billing")).post("tools/call", {"name": "invoices"})
        assert 'scope="api://shop/read api://shop/billing"' in refused.headers["WWW-Authenticate"]
        granted = server.client(issuer.token(scope=f"{ALL} billing", may=["write", "billing"]))
        assert text_of(granted.call("invoices")) == "ada write None"


def test_a_token_with_none_of_the_three_scopes_is_403(server, issuer):
    assert server.client(issuer.token(scope="openid")).post("tools/list").status == 403


def test_a_subject_never_passes_for_a_stored_token(library, server, issuer):
    assert text_of(server.client(library.token("admin", "bob")).call("invoices")) == "bob admin None"
    assert text_of(server.client(issuer.token(sub="bob", scope="read billing")).call("invoices")) == "sso:bob read None"
    server.client(issuer.token(sub="eve tool=x\nbob", scope="read billing")).call("invoices")
    until(lambda: 'caller="eve tool=x\\nbob" tool=invoices' in server.log)


@pytest.mark.slow
def test_keys_rotate_and_an_issuer_that_is_down_is_503(library):
    stored = library.token("read")
    with Issuer() as issuer:
        issuer.up = False
        with library.http(*issuer.flags()) as server:

            def status(token):
                return server.client(token).post("tools/list").status

            old = issuer.token()
            assert [status(each) for each in (old, old, stored, "junk")] == [503, 503, 200, 401]
            issuer.up = True
            until(lambda: status(old) == 200)
            issuer.up, issuer.keys = False, [RSAKey.generate_key(auto_kid=True)]
            new = issuer.token()
            until(lambda: status(new) == 503)
            assert [status(new), status(old)] == [503, 200]  # The known key still serves.
            issuer.up = True
            until(lambda: status(new) == 200)
            assert status(old) == 401
    assert f"Cannot check sign-ins with {issuer.url}/keys" in server.log


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--oidc-issuer", "https://id.example"], "needs --public-url"),
        (["--public-url", PUBLIC], "Add --oidc-issuer"),
        (["--oidc-issuer", "http://id.example", "--public-url", PUBLIC], "--oidc-issuer: expected an https URL"),
    ],
)
@pytest.mark.slow
def test_wrong_flags_name_their_fix(library, flags, words):
    done = library("serve", "--http", "--port", "0", *flags)
    assert (done.returncode, words in done.stderr) == (2, True)


OWN_PROVIDER = """
from dataclasses import dataclass
from runa import App, Context, command

@dataclass
class Settings:
    public_url: str = ""

def provider(settings: Settings):
    from fastmcp.server.auth import RemoteAuthProvider, StaticTokenVerifier
    good, guest = {"client_id": "ada", "scopes": ["write", "staff"]}, {"client_id": "eve", "scopes": ["write"]}
    verifier = StaticTokenVerifier({"good": good, "guest": guest})
    return RemoteAuthProvider(verifier, ["https://id.example"], settings.public_url, required_scopes=["staff"])

@command(scope="write")
def whoami(ctx: Context) -> str:
    return f"{ctx.caller} {ctx.claims.get('sub')}"

app = App("tool", settings=Settings, auth=provider)
"""


def test_an_apps_own_provider_is_served_and_its_setting_keeps_its_flag(program):
    tool = program(OWN_PROVIDER)
    with tool.http("--public-url", PUBLIC) as server:
        assert METADATA in server.client(None).post("tools/list").headers["WWW-Authenticate"]
        assert server.fetch(METADATA.removeprefix(PUBLIC)).status == 200
        assert [text_of(server.client(each).call("whoami")) for each in ("good", tool.token())] == [
            "ada ada",
            "admin None",
        ]
        assert server.client("guest").post("tools/list").status == 403
