import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes import run

FORMAT_1 = """{"format": 1, "tokens": [
  {"name": "ci", "scope": "write", "digest": "%s", "created": "2026-01-31T09:30:00+00:00", "expires": null},
  {"name": "old", "scope": "read", "digest": "00", "created": "2026-01-31T09:30:00+00:00",
   "expires": "2026-02-01T09:30:00+00:00"}]}"""


@pytest.fixture
def file(work):
    path = work.folder / "state/work/tokens.json"
    path.parent.mkdir(parents=True)
    return path


def test_the_secret_is_printed_alone_and_only_its_digest_is_kept(work, file):
    made = work("token", "create", "ci", "--scope", "write", "--expires", "30d")
    (secret,) = made.stdout.splitlines()
    assert secret not in file.read_text() + work("token", "list").stdout
    assert hashlib.sha256(secret.encode()).hexdigest() in file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_write_that_fails_leaves_the_file_as_it_was_and_no_draft(work, file):
    work.token("read")
    before = sorted(file.parent.iterdir()), file.read_bytes()
    no_room = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh"]
    done = run([*no_room, *work.argv, "token", "create", "new", "--scope", "read"], env=work.env)
    assert f"Cannot write {file}" in done.stderr
    assert (sorted(file.parent.iterdir()), file.read_bytes()) == before


def test_concurrent_writers_lose_no_token(work):
    names = [f"agent{number}" for number in range(10)] + ["same"] * 4
    with ThreadPoolExecutor(14) as pool:
        made = list(pool.map(lambda name: work("token", "create", name, "--scope", "read"), names))
    assert sorted(each.returncode for each in made) == [0] * 11 + [1] * 3
    assert sorted(token["name"] for token in json.loads(work("token", "list", "--json").stdout)) == sorted(set(names))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_the_first_format_opens(work, file, encoding):
    file.write_text(FORMAT_1 % ("0" * 64), encoding, newline="\r\n")
    listed = json.loads(work("token", "list", "--json").stdout)
    assert [(each["name"], each["scope"], each["expired"]) for each in listed] == [
        ("ci", "write", False),
        ("old", "read", True),
    ]


@pytest.mark.parametrize("content", ["", "{", "[]", '{"format": 2, "tokens": []}', FORMAT_1.replace("write", "root")])
def test_a_damaged_or_newer_file_is_reported_and_kept(work, file, content):
    file.write_text(content)
    done = work("token", "create", "new", "--scope", "read")
    assert (done.returncode, done.stdout, file.read_text()) == (1, "", content)
    assert f"Cannot read {file}" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["create", "ci"], '--scope: missing; expected one of "read", "write", "admin"'),
        (["create", "a\nb", "--scope", "read"], "NAME: expected"),
        (["create", "ci", "--scope", "read", "--expires", "soon"], "such as 30d"),
        (["revoke", "nobody"], "No token has that name"),
    ],
)
def test_a_mistake_is_named(work, words, message):
    done = work("token", *words)
    assert done.returncode
    assert message in done.stderr
