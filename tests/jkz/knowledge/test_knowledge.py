"""The vault and the patterns. The scores are worked out by hand."""

import json

import pytest

from tests.jkz.driver import DAY


def patterns(jkz, **filters):
    return [(p["text"], p["state"], p["score"]) for p in jkz("query_governed_patterns", **filters)["patterns"]]


def raised(jkz, issue, *summaries, phase="reviewing", dismissed=False):
    challenger, confirmer = {"reviewing": ("judge", "inspector"), "qa": ("sentinel", "lens")}[phase]
    number = jkz.reach(phase, issue)["round"]
    jkz.fail(challenger, *summaries, issue=issue)
    jkz.succeed(confirmer, issue, false_positives=[f"{challenger}-{number}.1"] if dismissed else [])


def test_a_report_proposes_ideas_and_a_title_is_added_once(jkz):
    jkz.reach("planning")
    report = "A <!-- jkz:propose-issue: Export as XLSX | For a | b\r\nand c --> B <!--jkz:propose-issue:Bare-->"
    jkz.agent("architect", report=report + "<!-- jkz:propose-issue: | No title --><!-- jkz:propose-issue: Unclosed")
    jkz.agent("architect", report="<!-- jkz:propose-issue: export  as xlsx | Again -->")
    ideas = [(i["slug"], i["title"], i["body"], i["status"], i["issue"]) for i in jkz("list_vault")["items"]]
    assert ideas == [
        ("bare", "Bare", "", "saved", "7"),
        ("export-as-xlsx", "Export as XLSX", "For a | b\r\nand c", "saved", "7"),
    ]


def test_people_add_find_change_and_remove_ideas(jkz):
    slugs = [
        jkz("vault add", title=title, tags=["Café"])["slug"] for title in ("Dark mode", "Dark mode!", "导出", "!!!")
    ]
    assert slugs == ["dark-mode", "dark-mode-2", "导出", "idea"]
    jkz.refused("conflict", "vault add", title="DARK  mode")
    jkz("vault set-status", slug="dark-mode", status="ready")
    found = lambda **filters: [item["slug"] for item in jkz("list_vault", **filters)["items"]]  # noqa: E731
    assert (found(status="ready"), found(query="cafe DARK"), found(query="%")) == (slugs[:1], slugs[1::-1], [])
    jkz("vault remove", slug="dark-mode")
    jkz.refused("not_found", "vault show", slug="dark-mode")


def test_a_long_idea_is_listed_as_an_excerpt_with_a_way_to_the_rest(jkz):
    jkz("vault add", title="Long", body=(body := "word é " * 4000))
    item = jkz("list_vault")["items"][0]
    text, cursor = item["body"], item["more"]
    while cursor:
        page = jkz("list_vault", cursor=cursor)
        assert len(json.dumps(page)) < 10_000
        text, cursor = text + page["items"][0]["body"], page["next_cursor"]
    assert text == body == jkz("vault show", slug="long")["body"]


def test_a_pattern_decays_until_it_has_three_successes(jkz, clock):
    raised(jkz, "1", "Missing tests")
    assert patterns(jkz) == [("Missing tests", "observed", 1)]
    clock.advance(14 * DAY)
    assert patterns(jkz) == [("Missing tests", "observed", 0.3679)]  # e^-1
    clock.advance(18 * DAY)
    assert patterns(jkz) == [("Missing tests", "observed", 0.1017)]  # e^(-32/14)
    clock.advance(DAY)
    assert (patterns(jkz), patterns(jkz, state="observed")[0][2]) == ([], 0.0947)  # e^(-33/14)
    raised(jkz, "2", " missing   TESTS ")
    clock.advance(7 * DAY)
    assert patterns(jkz) == [("Missing tests", "candidate", 0.6065)]  # e^-0.5
    raised(jkz, "3", "Missing tests")
    clock.advance(400 * DAY)
    assert patterns(jkz) == [("Missing tests", "verified", 1)]


def test_three_sightings_on_one_issue_do_not_verify(jkz):
    raised(jkz, "7", "Missing tests")
    for _ in range(2):
        jkz.fix()
        jkz.fail("judge", "Missing tests")
        jkz.succeed("inspector")
    assert patterns(jkz) == [("Missing tests", "candidate", 1)]


@pytest.mark.parametrize(("phase", "role", "score"), [("reviewing", "judge", 0.5), ("qa", "sentinel", 0.4)])
def test_a_false_positive_takes_its_successs_place(jkz, clock, phase, role, score):
    raised(jkz, "1", "Flaky", phase=phase, dismissed=True)
    assert patterns(jkz) == []  # 0 / (0 + weight)
    raised(jkz, "2", "Flaky", "Slow", phase=phase)
    assert patterns(jkz, role=role) == [("Slow", "observed", 1), ("Flaky", "candidate", score)]  # 1 / (1 + weight)
    assert patterns(jkz, role="auditor") == []
    assert patterns(jkz, query="flak") == [("Flaky", "candidate", score)]


def test_only_a_person_makes_a_pattern_active_or_deprecated_and_that_holds(jkz, clock):
    raised(jkz, "1", "Good", "Bad")
    jkz("pattern promote", id=1)
    jkz("pattern deprecate", id=2)
    raised(jkz, "2", "Good", "Bad")
    assert (patterns(jkz), patterns(jkz, state="deprecated")) == ([("Good", "active", 1)], [("Bad", "deprecated", 1)])
    jkz.refused("not_found", "pattern promote", id=3)


def test_the_answer_fits_its_budget(jkz):
    raised(jkz, "1", "x" * 4000, *(f"Fault number {n}" for n in range(100)))
    for filters, tokens in (({}, 500), ({"role": "judge"}, 800), ({"budget": 100}, 100)):
        pages = list(jkz.pages("query_governed_patterns", **filters))
        assert all(tokens * 4 - 160 < len(json.dumps(page)) <= tokens * 4 for page in pages[:-1])
        assert [pattern["id"] for page in pages for pattern in page["patterns"]] == list(range(1, 102))


def test_ideas_whose_titles_start_alike_cost_few_queries_each(jkz):
    jkz.reach("planning")
    queries = []
    jkz.workspace.store.dialect.db.query_hooks.append(queries.append)
    jkz.agent("architect", report="".join(f"<!-- jkz:propose-issue: {'a' * 70} {n} -->" for n in range(200)))
    assert len(queries) < 200 * 25
    slugs = [idea["slug"].removeprefix("a" * 60) for idea in jkz("list_vault", limit=200)["items"]]
    assert slugs[::-1] == ["", *(f"-{n}" for n in range(2, 201))]
