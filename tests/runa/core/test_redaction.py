"""The forms in which a secret is masked."""

import json
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runa.core.redaction import redacted, without_url_secrets

FORMS = {
    "percent": lambda secret: quote(secret, safe=""),
    "percent, twice": lambda secret: quote(quote(secret, safe=""), safe=""),
    "a form": quote_plus,
    "a client's own query": lambda secret: str(httpx2.QueryParams(q=secret)).removeprefix("q="),
    "JSON": lambda secret: json.dumps(secret)[1:-1],
    "JSON with escaped slashes": lambda secret: json.dumps(secret, ensure_ascii=False)[1:-1].replace("/", "\\/"),
    "bytes": lambda secret: repr(secret.encode())[2:-1],
    "base64": lambda secret: b64encode(secret.encode()).decode(),
    "base64 after one byte": lambda secret: b64encode(f":{secret}!".encode()).decode(),
    "base64 for URLs, after two": lambda secret: urlsafe_b64encode(f"a:{secret}".encode()).decode(),
    "base64 in a query": lambda secret: quote(b64encode(secret.encode()), safe=""),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(middle=st.text("aZ9 /+&=%\\\"'?>~\né😀", min_size=2, max_size=12))
def test_a_secret_is_masked_in_each_form(form, middle):
    secret = f"s{middle}t"
    assert redacted([secret], f"before [{form(secret)}] after") == "before [***] after"


def test_an_unknown_secret_in_a_url_is_masked_by_its_name():
    text = "GET https://ada:hunter2@shop.example/a?page=2&api_key=abc&monkey=1&access_token=x.y failed"
    masked = "GET https://ada:***@shop.example/a?page=2&api_key=***&monkey=1&access_token=*** failed"
    assert without_url_secrets(text) == masked
