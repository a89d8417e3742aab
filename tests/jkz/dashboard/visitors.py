"""A running dashboard, and someone who visits it over plain HTTP."""

import re
import secrets
from datetime import UTC, datetime
from urllib.parse import urlencode

from jkz.store.tokens import StoredTokens
from runa import Token
from tests.jkz.driver import JKZ
from tests.processes import HttpServer, fetch


class Visitor:
    def __init__(self, port, response):
        assert response.status == 303, response.text
        self.port = port
        self.cookie = response.headers["Set-Cookie"]

    def get(self, path, **headers):
        return fetch(self.port, "GET", path, headers={"Cookie": self.cookie.partition(";")[0], **headers})

    def post(self, path, headers=None, **form):
        form.setdefault("key", re.search(r'name="key" value="(\w+)"', self.get("/").text)[1])
        return fetch(
            self.port, "POST", path, urlencode(form), {"Cookie": self.cookie.partition(";")[0], **(headers or {})}
        )

    def seen(self, path="/issues/7"):
        """What the page's forms send back, to say what they were shown with."""
        return re.search(r'name="seen" value="(\w+)"', self.get(path).text)[1]

    def hidden_fields(self, path):
        found = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', self.get(path).text))
        del found["key"]
        return found


def serve(jkz, **variables):
    return HttpServer([*JKZ, "dashboard"], env=jkz.env | {"JKZ_APPROVERS": "ada, writer", **variables}, cwd=jkz.root)


def new_token(jkz, name, scope):
    """As `jkz token create` makes one, without the cost of a process."""
    secret = secrets.token_urlsafe()
    StoredTokens(jkz.workspace.store).add(Token(name, scope, Token.digest_of(secret), datetime.now(UTC)))
    return secret


def sign_in(jkz, site, name="ada", scope="admin"):
    return Visitor(site.port, site.fetch("/sign-in", "POST", urlencode({"token": new_token(jkz, name, scope)})))
