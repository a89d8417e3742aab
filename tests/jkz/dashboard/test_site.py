"""The dashboard's guards, over plain HTTP. tests/jkz/browser has what takes a browser."""

import html
import re
from urllib.parse import urlencode

import pytest

from tests.jkz.browser.busy import Busy
from tests.jkz.dashboard.visitors import Visitor, serve, sign_in
from tests.jkz.driver import JKZ, only
from tests.jkz.shop import STRICT, check
from tests.processes import Terminal, fetch, until

PAGES = [
    "/",
    "/waiting",
    "/phases/planning",
    "/charts",
    "/issues/7",
    "/issues/7?round=2",
    "/search?q=csv",
    "/new",
    "/digest",
]


@pytest.fixture
def site(jkz):
    jkz.reach("planning", title="Export as CSV")
    jkz.finish("planning")
    with serve(jkz) as server:
        yield server


def test_every_page_needs_a_sign_in_which_ends_with_its_token(jkz, site):
    assert site.fetch("/sign-in", "POST", "token=wrong").status == 403
    reader = sign_in(jkz, site, "reader", "read")
    assert re.fullmatch(r"jkz_\d+=[\w-]{43}; HttpOnly; Max-Age=\d+; Path=/; SameSite=lax", reader.cookie)
    for path in PAGES:
        assert site.fetch(path).headers["Location"].startswith("/sign-in")
        page = reader.get(path)
        assert page.status == 200
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    jkz.run("token", "revoke", "reader")
    jkz.token("reader", "read")
    assert reader.get("/").status == 303


@pytest.mark.slow
def test_a_sign_in_holds_on_another_replica_until_it_is_signed_out(jkz, site):
    ada = sign_in(jkz, site)
    with serve(jkz) as other:
        there = {"Host": f"127.0.0.1:{site.port}", "Cookie": ada.cookie.partition(";")[0]}
        assert other.fetch("/", headers=there).status == 200
        assert ada.post("/sign-out").status == 303
        assert other.fetch("/", headers=there).status == 303


def test_only_an_approvers_own_form_for_what_was_shown_approves(jkz, site):
    ada = sign_in(jkz, site)
    approval = {"action": "approve", "seen": ada.seen()}
    others = [sign_in(jkz, site, *who) for who in (("reader", "read"), ("writer", "write"), ("agent", "admin"))]
    before = jkz.contents()
    for visitor in others:
        assert 'value="approve"' not in visitor.get("/issues/7").text
        assert visitor.post("/issues/7", **approval).status == 403
    assert ada.post("/issues/7", key="", **approval).status == 403
    assert ada.post("/issues/7", {"Origin": "http://127.0.0.1:1"}, **approval).status == 403
    assert ada.post("/issues/7", {"Sec-Fetch-Site": "same-site"}, **approval).status == 403
    assert ada.post("/issues/7", action="approve", seen="another").status == 409
    assert ada.post("/issues/7", action="approve", round=2).status == 400
    assert ada.post("/issues/7", action="reject", seen=ada.seen(), reason=" ").status == 400
    assert ada.get(f"/issues/7?{urlencode(approval)}").status == 200
    assert jkz.contents() == before
    assert ada.post("/issues/7", **approval).status == 303
    event = jkz.status()["timeline"][-1]
    assert (event["to"], event["approval"], event["caller"], event["surface"]) == (
        "building",
        "person",
        "ada",
        "dashboard",
    )


def test_an_approver_has_every_action_of_a_person(jkz, site):
    ada, key = sign_in(jkz, site), "ORG/REPO#8"

    def act(action, **more):
        path = "/issues/ORG%2FREPO%238"
        assert f'name="action" value="{action}"' in ada.get(path).text
        answer = ada.post(path, action=action, seen=ada.seen(path), **more)
        assert answer.headers["Location"] == f"{path}?done={jkz.status(key)['round']}"
        return jkz.status(key)["phase"]

    jkz.reach("approved", key)
    assert [act("complete"), act("reopen"), act("cancel", reason="Not now"), act("reopen")] == [
        "completed",
        "ready",
        "cancelled",
        "ready",
    ]
    for more, phase in (({"to": "ready", "anyway": "yes"}, "ready"), ({}, "planning")):
        jkz.move("planning", key)
        jkz.move("blocked", key, reason="Stuck")
        assert act("unblock", **more) == phase


def test_a_poll_costs_no_page_until_something_changes(jkz, site):
    ada = sign_in(jkz, site)

    def unchanged():  # A page also gets a new version every few seconds, since holds end with no event.
        seen = {"Jkz-Seen": re.search(r'data-version="(\w+)"', ada.get("/").text)[1]}
        return ada.get("/", **seen).status == 204 and seen

    seen = until(unchanged)
    jkz.move("ready", "8")
    assert ada.get("/", **seen).status == 200


@only("sqlite")
def test_a_bad_address_or_a_lost_store_gets_a_page_that_says_so(jkz, site):
    ada = sign_in(jkz, site)
    for path, status in {
        "/issues/99": 404,
        "/issues/a%20b": 400,
        "/phases/x": 404,
        "/charts?days=x": 400,
        "/phases/ready?cursor=x": 400,
        "/bord": 404,
        "/diff/7": 404,
        "/jobs/1": 404,
        "/digest?since=yesterday": 400,
        "/issues/7?round=9": 404,
    }.items():
        assert (ada.get(path).status, 'class="notice error"' in ada.get(path).text) == (status, True)
    token = urlencode({"token": jkz.token("bo", "read")})
    for wanted, location in {"/issues/7": "/issues/7", "//other.example": "/", "https://other.example": "/"}.items():
        assert site.fetch(f"/sign-in?next={wanted}", "POST", token).headers["Location"] == location
    jkz.close()
    (jkz.root / ".jkz").rename(jkz.root / "moved")
    assert (ada.get("/").status, str(jkz.root) in ada.get("/").text) == (503, False)


@only("sqlite")
@pytest.mark.slow
def test_only_a_private_terminal_gets_a_link_and_it_works_once(jkz, site):
    assert b"Sign in with a token" in site.lines.get(timeout=30)
    with Terminal([*JKZ, "dashboard", "--port", "0", "--allow-host", "jkz.example"], cwd=jkz.root) as terminal:
        terminal.expect("Sign in with a token")
    with Terminal([*JKZ, "dashboard", "--port", "0"], cwd=jkz.root) as terminal:
        terminal.expect("/enter?key=")
        port, path = re.search(r":(\d+)(/enter\S+)", terminal.screen).groups()
        operator = Visitor(int(port), fetch(int(port), "GET", path))
        assert fetch(int(port), "GET", path).status == 403
        assert operator.post("/issues/7", action="approve", seen=operator.seen()).status == 303
    assert jkz.status()["phase"] == "building"


@only("sqlite")
@pytest.mark.slow
def test_the_dashboard_serves_the_tools_and_plain_serve_has_no_pages(jkz, site):
    assert len(site.client(jkz.token("agent", "admin")).tools()) == 16
    with jkz.http() as plain:
        assert {plain.fetch(path).status for path in ("/", "/sign-in", "/static/style.css")} == {404}


@only("sqlite")
def test_markdown_loses_no_word_of_a_report(jkz, site):
    ada = sign_in(jkz, site)
    jkz.reach("planning", "8")
    for report, shown in {
        "1. Stream **rows**": "Stream <strong>rows</strong>",
        "```sh also wipe\nls\n```": '<span class="quiet">sh also wipe',
        "| a | b |\n|--|--|\n| clean | `ls | xargs rm` |": "xargs rm",
        "Edit pkg/__init__.py": "pkg/__init__.py",
        "In C:\\.git write &lt;": "C:\\.git write &amp;lt;",
    }.items():
        jkz.succeed("architect", "8", report=report)
        assert shown in ada.get("/issues/8").text.partition("As written")[0]


def test_the_gate_tells_the_whole_story_and_an_approval_is_for_the_commit_shown(shop, jkz):
    shop.trust(check())
    shop.to_review({"<b>.py": "a\n"})
    jkz("check", issue="7")
    shop.do("judge", verdict="fail", findings=[{"summary": "Secrets are logged"}])
    shop.move("fixing")
    shop.do("doctor", report="Addressed review feedback")
    commit = shop.move("reviewing")["change"]["commit"]
    shop.do("judge")
    with serve(jkz) as site:
        ada = sign_in(jkz, site)
        rest = page = ada.get("/issues/7").text.replace("&#39;", "'")
        for shown in ["empty_change", "1 test", "builder's work", "Secrets are logged", "Addressed", "&lt;b&gt;.py"]:
            assert shown in rest
            rest = rest.partition(shown)[2]
        assert f"Approving commit <code>{commit[:12]}" in page
        seen = ada.seen()
        shop.trust(STRICT + check())
        assert 'value="approve"' not in ada.get("/issues/7").text
        assert ada.post("/issues/7", action="approve", seen=seen).status == 409
        shop.trust(check())
        assert ada.post("/issues/7", action="approve", seen=ada.seen()).status == 303
        shop.trust(STRICT + check())
        assert "Complete anyway" in ada.post("/issues/7", action="complete", seen=ada.seen()).text
        assert ada.post("/issues/7", action="complete", seen=ada.seen(), anyway="yes").status == 303


@only("sqlite")
def test_pages_show_checks_that_are_pending_or_could_not_run(shop, jkz):
    shop.trust(check("./missing.sh"))
    shop.to_review()
    with serve(jkz) as site:
        ada = sign_in(jkz, site)
        assert ("next: checks" in ada.get("/").text, "waits for the checks" in ada.get("/issues/7").text) == (
            True,
            True,
        )
        jkz("check", issue="7")
        assert "Check error" in ada.get("/waiting").text
        assert "could not be started" in ada.get("/issues/7").text


@only("sqlite")
def test_a_refused_edit_keeps_what_was_typed_and_a_reader_cannot_edit(jkz, site):
    ada, reader = sign_in(jkz, site), sign_in(jkz, site, "reader", "read")
    form = ada.hidden_fields("/edit/7") | {"description": "My <words>"}
    before = jkz.contents()
    for path in ("/edit/7", "/new"):
        for wrong in ({"depends_on": "99"}, {"priority": "x"}, {"route": "scenic"}, {"labels": "x" * 99}):
            page = ada.post(path, title="Export", **form, **wrong)
            assert (page.status, "My &lt;words&gt;" in page.text, "notice error" in page.text) == (400, True, True)
        assert reader.post(path, title="Export", **form).status == 403
    assert jkz.contents() == before


@pytest.mark.slow
def test_every_link_leads_to_a_page(jkz, shop):
    busy = Busy(shop, 1)
    busy.shop.commit({f"many/{number}.txt": "line\n" * 20 * number for number in range(55)})
    busy.shop.do("builder", busy.building, take_over=True)
    for number in range(55):
        jkz("edit", issue="1", priority=number % 2)
        jkz("add", title=f"Export table {number}")
    with serve(jkz) as site:
        ada, paths = sign_in(jkz, site), ["/", "/search?q=export", f"/diff/{busy.building}?path=MANY"]
        assert [ada.get(f"/diff/{busy.building}?{end}=99").status for end in ("since", "until")] == [404, 404]
        kinds = set()
        for path in paths:
            page = ada.get(path)
            assert page.status == 200, path
            for found in re.findall(r'href="(/[^"#]*)', html.unescape(page.text)):
                # One address of each kind will do, but for the first issues, which are one of each phase.
                kind = found if re.fullmatch(r"/issues/1?\d", found) else re.sub(r"(?<==)\w+|\d+", "", found)
                if kind not in kinds:
                    kinds.add(kind)
                    paths.append(found)
    assert {"/issues/?cursor=", "/phases/ready?cursor=", "/diff/?commit=&page=", "/diff/?file=&commit="} <= kinds
