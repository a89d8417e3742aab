"""What the dashboard's pages show, rendered in this process, where a test controls the clock."""

import os
import re

import pytest

from jkz.config.workspace import Actor
from jkz.dashboard import figures, forms, issue_form
from jkz.dashboard.pages import charts, diff_page, digest_page, issue_pages, lists, reviews
from jkz.issues import links
from jkz.text import words
from jkz.views.operations import format_duration
from runa import CommandError
from tests.jkz.dashboard.rendered import ADA, markup, shown, text_of
from tests.jkz.driver import HOUR, only
from tests.jkz.shop import check


def keys(cards):
    return [card.issue.key for card in cards]


def test_what_needs_a_person_leads_its_column_and_then_what_is_urgent(jkz):
    for key in map(str, range(1, 16)):
        jkz.reach("planning", key, labels=["Odd"] * (int(key) % 2))
    jkz.finish("planning", "14")
    jkz.finish("planning", "3")
    jkz.agent("architect", "12")
    jkz("edit", issue="9", priority=0)
    column = lists.board(jkz.workspace, {})["columns"]["planning"]
    assert (keys(column.cards)[:5], column.total, column.waiting) == (["3", "14", "12", "9", "1"], 15, 2)
    assert "Planning 15 2 need a person" in shown(jkz, lists.board)
    column = lists.board(jkz.workspace, {"label": "odd"})["columns"]["planning"]
    assert (keys(column.cards)[:3], column.total, column.waiting) == (["3", "9", "1"], 8, 1)
    assert keys(lists.waiting(jkz.workspace, {})["groups"]["planning"].cards) == ["3", "14"]


def test_lists_come_a_page_at_a_time_and_a_search_takes_a_key_or_words(jkz, monkeypatch):
    monkeypatch.setattr(lists, "ROWS", 2)
    for title in ("Export orders", "Import 3 orders", "Export carts", "Export refunds"):
        jkz("add", title=title, labels=["api"] * ("orders" in title))

    def found(page, **query):
        values = page(jkz.workspace, query)
        return keys(values["cards"]) + (found(page, **query | {"cursor": c}) if (c := values["next_cursor"]) else [])

    assert found(lists.phase, phase="ready") == ["1", "2", "3", "4"]
    assert found(lists.search, q="EXPORT") == ["4", "3", "1"]
    assert found(lists.search, q="3") == ["3", "2"]
    assert found(lists.search, q="export", label="api") == ["1"]
    assert found(lists.search, q="\0 %' \"") == []


def test_an_expired_hold_and_an_idle_agent_do_not_look_live(jkz, clock):
    jkz.reach("planning")
    jkz.agent("architect", session="ann")
    for is_live in (True, False):
        for page in (markup(jkz, lists.board), markup(jkz, issue_pages.issue, issue="7")):
            assert ("held by ann" in page, "tag working" in page) == (is_live, is_live)
        clock.advance(3 * HOUR)


def test_a_form_counts_only_for_the_content_that_it_was_shown_with(jkz):
    def form(action):
        return {"issue": "7", "action": action, "seen": issue_pages.issue(jkz.workspace, {"issue": "7"})["seen"]}

    jkz.reach("planning")
    jkz.succeed("architect", report="The first plan.")
    early = form("approve")
    jkz.finish("planning")
    before_the_edit = form("approve")
    jkz("edit", issue="7", description="And drop the table.")
    for stale in (early, before_the_edit):
        with pytest.raises(CommandError, match="has changed since it was shown") as refusal:
            forms.act(jkz.workspace, stale, ADA)
        assert "Next:" not in refusal.value.hint
    fresh = form("approve")
    assert [forms.act(jkz.workspace, fresh, ADA)["round"] for _ in range(2)] == [3, 3]


def test_a_new_issue_is_added_once_and_an_edit_overwrites_no_other(jkz):
    def opened(**query):
        values = issue_form.edit(jkz.workspace, query)
        was = {f"was_{name}": value for name, value in values["was"].items()}
        return {**query, **values["fields"], **was, "seen": values["seen"]}

    new = opened() | {"title": "Export", "labels": "api, billing"}
    assert [issue_form.save(jkz.workspace, new, ADA)["issue"] for _ in range(2)] == ["1", "1"]
    form = opened(issue="1")
    for _ in range(2):
        issue_form.save(
            jkz.workspace, form | {"title": "Export as CSV ", "labels": "api,web,"}, Actor("bo", "dashboard")
        )
    issue_form.save(jkz.workspace, form | {"priority": "0"}, ADA)
    clashing = form | {"title": "Export as XML"}
    with pytest.raises(CommandError, match="Someone else has changed the same"):
        issue_form.save(jkz.workspace, clashing, ADA)
    assert issue_form.edit(jkz.workspace, {"issue": "1"}, clashing)["clashes"] == {"title": ("Export as CSV", "bo")}
    assert [jkz.status("1")[name] for name in ("title", "labels", "priority")] == ["Export as CSV", ["api", "web"], 0]


def test_a_search_finds_other_forms_of_a_word(jkz):
    for title in ("Quieter logging", "The export stopped", "Fill in the settings", "Cancelled orders", "Add a file"):
        jkz("add", title=title)
    for word, key in {"log": "1", "stop": "2", "setting": "3", "filled": "3", "cancel": "4", "files": "5"}.items():
        assert keys(lists.search(jkz.workspace, {"q": word})["cards"]) == [key]


@pytest.mark.parametrize(
    "forms", ["cookie cookies", "copy copies copied", "embed embeds embedded embedding", "speed speeds", "try tries"]
)
def test_every_form_of_a_word_has_one_stem(forms):
    assert len(set(words.indexed(forms))) == 1


def test_a_finding_with_no_id_is_answered_by_no_passage():
    assert reviews._passages_about("", ["It is mended.\n\nAll tests pass."]) is None


def test_the_digest_starts_at_a_period_or_a_time(jkz, clock):
    jkz.reach("approved", "1", title="Early work")
    jkz("complete", issue="1")
    clock.advance(3 * HOUR)
    jkz.reach("planning", "2", title="Late work")
    jkz.move("blocked", "2", reason="Which ledger?")
    assert re.search("Merged 1 1 Early work .* Waiting now 1 2 Late work is blocked", shown(jkz, digest_page.digest))
    for since in ("1h", "2027-01-15T10:00", "2027-01-15 12:00+02:00"):
        page = shown(jkz, digest_page.digest, since=since)
        assert "Since 2027-01-15 10:00 UTC" in page
        assert re.search("Merged 0 .* Failed 1 2 Late work was blocked: Which ledger", page)


@only("sqlite")
def test_warnings_stay_until_the_merge_and_the_forge_is_linked(shop, jkz):
    shop.trust('protected = ["ci/**"]\n' + check())
    shop.to_gate({"ci/run": "true\n"})
    warning = jkz.status()["warnings"][0]["code"]
    jkz("approve", issue="7")
    with jkz.workspace.store.write() as tx:
        links.update(tx, "7", remote_issue=links.RemoteIssue(7, "https://git.example.com/issues/7"))
        links.update(tx, "7", remote_pull=links.RemotePull(8, "https://git.example.com/pulls/8"))
    page = markup(jkz, issue_pages.issue, issue="7")
    assert "ci/run" in text_of(page.partition('id="warnings"')[2].partition("</section>")[0]).partition(warning)[2]
    assert re.findall(r'href="https://git.example.com/(\w+)', page) == ["pulls", "issues", "pulls"]


@only("sqlite")
def test_a_diff_shows_every_kind_of_file_and_what_a_fix_changed(shop, jkz):
    shop.start()
    shop.git("mv", "test.py", "moved.py")
    (shop.root / "link").symlink_to("export.py")
    (shop.root / "picture").write_bytes(b"\0\1")
    (shop.root / os.fsdecode(b"caf\xe9")).write_text("latin\n")
    shop.git("add", "-A")
    odd = {
        "a b/*[1].txt": "diff --git a/x b/x\n",
        "long": "line\n" * 700,
        "export.py": "def rows():\n    return '<b>'\n",
    }
    shop.commit(odd | {".gitattributes": "* -diff\n"})
    shop.do("builder")
    page = shown(jkz, issue_pages.issue, issue="7")
    for part in ("+diff --git a/x b/x", "+latin", "link new, link", "renamed from test.py", "picture new binary"):
        assert part in page
    assert '<i class="keyword">return</i>' in markup(jkz, diff_page.diff, issue="7")
    assert ("Show its 700 changed lines" in page, "+line" in page) == (True, False)
    assert shown(jkz, diff_page.diff, issue="7", file="6").count("+line") == 700

    shop.move("reviewing")
    shop.do("judge", verdict="fail", findings=[{"summary": "Wrong"}])
    shop.move("fixing")
    shop.commit({"fix.txt": "fixed\n"})
    shop.do("doctor")
    assert "/diff/7?since=3" in markup(jkz, issue_pages.issue, issue="7")
    assert [file.path for file in diff_page.diff(jkz.workspace, {"issue": "7", "since": "3"})["files"].shown] == [
        "fix.txt"
    ]


@only("sqlite")
def test_a_large_diff_comes_a_page_at_a_time_and_all_of_one_commit(shop, jkz):
    shop.start()
    first = shop.commit({f"{number:03}.txt": f"{number}\n" for number in range(120)})
    shop.do("builder")
    assert "The other 70 files" in shown(jkz, issue_pages.issue, issue="7")
    pages = [diff_page.diff(jkz.workspace, {"issue": "7", "page": page, "commit": first}) for page in "123"]
    assert [file.path for page in pages for file in page["files"].shown] == [f"{each:03}.txt" for each in range(120)]
    shop.commit()
    shop.do("builder", report="More")
    with pytest.raises(CommandError, match="has had a new commit"):
        diff_page.diff(jkz.workspace, {"issue": "7", "page": "2", "commit": first})


@only("sqlite")
def test_throughput_says_how_long_a_bar_is(jkz):
    assert "issues per day" in shown(jkz, charts.charts)
    assert re.search(r"issues per \d+ days", shown(jkz, charts.charts, days="365"))


@pytest.mark.parametrize(
    ("name", "actual", "target", "status", "figure"),
    [
        ("longest_hours", 2.04, 2, "violation", "2.04 h"),
        ("longest_hours", 2.0, 2, "violation", "> 2 h"),
        ("longest_hours", 0.005, 2, "ok", "18 s"),
        ("completion_rate", 0.7996, 0.8, "violation", "79.96%"),
        ("completion_rate", 0.9991, 0.8, "ok", "99.9%"),
        ("fixes", 0.004, 2, "ok", "0.004"),
    ],
)
def test_rounding_never_contradicts_a_verdict(name, actual, target, status, figure):
    assert figures.slo(name, {"actual": actual, "threshold": target, "status": status})[0] == figure


def test_a_short_time_or_a_small_cost_is_not_zero():
    assert [format_duration(0), format_duration(0.005), format_duration(0.999), figures.dollars(0.001)] == [
        "under 1 s",
        "18 s",
        "1.0 h",
        "under $0.01",
    ]
