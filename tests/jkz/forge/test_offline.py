"""The `[forge]` table, the texts for a forge, and working on while it is out of reach."""

import socket

import pytest
from markdown_it import MarkdownIt

from jkz.config import forge, policy
from jkz.forge import texts
from jkz.issues import people
from jkz.issues.inspection import Inspection
from tests.jkz.crew import Crew
from tests.jkz.driver import git, only
from tests.jkz.forge.steps import health
from tests.jkz.shop import python

TOKEN = "a-token-for-no-forge"


@pytest.fixture
def table():
    """A forge on a port of the test's own, which refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f'[forge]\nkind = "gitea"\nrepo = "acme/shop"\nurl = "http://127.0.0.1:{closed.getsockname()[1]}"\n'


@only("sqlite")
def test_a_mistake_in_the_table_is_named(jkz, shop):
    for change, said in [
        ({"kind": '"gitlab"'}, "forge.kind"),
        ({"repo": '"../shop"'}, "forge.repo"),
        ({"url": '"https://ada:secret@git.example.com"'}, "with no password"),
        ({"label": '"jkz:ready"'}, "forge.label"),
        ({"checks": '["jkz/approved"]'}, "jkz's own status"),
        ({"token": '"secret"'}, "forge.token"),
    ]:
        keys = {"kind": '"gitea"', "repo": '"acme/shop"', "url": '"https://git.example.com"'} | change
        shop.write_policy("[forge]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items()))
        outcome = jkz.outcome("trust")
        assert said in outcome.message and "secret" not in repr(outcome)


def test_the_table_is_read_as_people_write_it():
    written = {"kind": "Gitea", "repo": "acme/shop.git", "url": "https://example.com/git/api/v1/", "label": " ai "}
    assert policy.parse({"forge": written}).forge == ("gitea", "acme/shop", "https://example.com/git", "ai", ())
    emoji = "\U0001f469\u200d\U0001f4bb agents"
    assert policy.parse({"forge": written | {"label": emoji, "checks": [emoji]}}).forge[3:] == (emoji, (emoji,))


def test_a_remote_proposes_the_table(tmp_path):
    git(tmp_path, "init", "-q")
    for remote, expected in [
        ("git@github.example.com:acme/shop.git", ["github", "acme/shop", "https://github.example.com"]),
        ("http://a:secret@gitea.test:3000/git/acme/shop", ["gitea", "acme/shop", "http://gitea.test:3000/git"]),
        ("ssh://git@gitea.test:2222/acme/shop.git", ["gitea", "acme/shop", "https://gitea.test"]),
        ("https://example.com/acme/shop.git", []),
        ("/srv/git/shop.git", []),
    ]:
        git(tmp_path, "config", "remote.origin.url", remote)
        assert list((forge.propose(tmp_path) or {}).values()) == expected


@only("sqlite")
def test_only_a_trusted_address_is_asked(jkz, shop, table):
    jkz.configure(forge_token=TOKEN)
    shop.write_policy(table)
    assert "No [forge] is trusted." in jkz.refused("disabled", "sync")


@only("sqlite")
@pytest.mark.parametrize(
    ("token", "said"),
    [("", "JKZ_FORGE_TOKEN is not set."), (TOKEN, "cannot be reached at")],
    ids=["no token", "no forge"],
)
def test_work_goes_on_without_the_token_or_the_forge(jkz, table, token, said):
    crew = Crew(jkz)
    crew.hire(tables=table, checks=python("import os; print(os.environ)"))
    key = crew.add()
    env = {"JKZ_FORGE_TOKEN": token}
    shown = crew.run(env=env)
    assert shown.count(said) == 1 and crew.waits_for(key) == "approve"
    assert jkz("approve", issue=key)["phase"] == "approved"
    assert health(jkz).startswith("warn: No pass has ended. Issues to send: 1")
    assert TOKEN not in shown + repr(jkz.contents()) + jkz.run("query-env", env=env).stdout


@only("sqlite")
def test_agents_text_is_only_ever_code(jkz, shop):
    text = "@ada fixes #9\r![x](http://example.com/x.png)\n```\n</pre><img src=x>\u2028# Title\n\n" * 2000
    shop.start()
    shop.commit()
    shop.do("builder", report=text)
    shop.move("reviewing")
    shop.do("judge", verdict="fail", findings=[{"summary": text[:3000]}], evidence=text)
    inspection = Inspection(jkz.workspace)
    story = inspection.run(lambda: people.story(inspection, inspection.load("7")[1], None))
    for body in (
        texts.comment(story, None),
        texts.part_body("L-1", 7, text),
        texts.pull_body(story, 7, "jkz/approved"),
    ):
        blocks = [token for token in MarkdownIt().parse(body) if "ada" in token.content or "img" in token.content]
        assert {token.type for token in blocks} == {"code_block"} and len(body) < 65_536
    assert "#9" not in body and "@ada" not in body
