"""Roles and routes that a policy declares."""

from typing import NamedTuple

import pytest

from jkz.config import policy
from jkz.git import paths
from runa import CommandError
from tests.jkz.driver import only
from tests.jkz.shop import STRICT, check

POLICY = f"""{STRICT}default_route = "careful"

[roles.security]
instructions = "Look for injection."
paths = ["auth/**"]

[routes.careful]
reviewing = ["judge", "inspector", "security"]

[routes.docs]
reviewing = ["judge"]
paths = ["docs/**", "*.md"]
"""
LEAK = [{"id": "a", "summary": "It leaks", "severity": "high"}]


def to_review(shop, files, issue="7", **registration):
    shop.git("checkout", "-qB", f"work-{issue}", "main")
    shop.jkz.move("ready", issue, **registration)
    shop.move("building", issue)
    shop.commit(files)
    shop.do("builder", issue)
    return shop.move("reviewing", issue)


def due(entry):
    return [step["arguments"].get("role") for step in entry["next"]]


def test_a_role_of_ones_own_is_under_every_rule_of_the_judge(shop, jkz):
    shop.trust(POLICY)
    assert due(to_review(shop, {"auth/login.py": "x = 1\n"})) == ["judge", "security"]
    shop.refused("self_review", "security", session="builder")
    shop.refused("bad_citation", "security", evidence="nowhere.py:9")
    shop.refused("serious_finding_passed", "security", findings=LEAK)
    for wrong in ({"evidence": None}, {"verdict": "fail"}, {"commit": "deadbeef"}, {"false_positives": ["a"]}):
        jkz.refused("invalid_arguments", "set_agent", **shop.work("security", **wrong))
    assert "Did you mean `security`?" in jkz.refused("invalid_arguments", "set_agent", **shop.work("securty"))
    shop.do("judge", verdict="fail", findings=LEAK)
    shop.refused("self_review", "security", session="judge")
    shop.do("inspector", false_positives=["a"])
    assert "the security's verdict" in jkz.refused("not_ready", "approve", issue="7")

    # The inspector has dismissed the judge's finding, and not the one of the same id that follows.
    assert shop.do("security", verdict="fail", findings=LEAK)["outcome"] == "failed"
    assert [each["role"] for each in jkz("get_deliberation_state", issue="7")["unresolved"]] == ["security"]
    jkz.refused("conflict", "set_agent", **shop.work("security"))


@only("sqlite")
def test_a_role_of_ones_own_has_a_brief_and_takes_work_from_the_queue(shop, jkz):
    shop.trust("distinct_models = true\n" + POLICY)
    jkz("add", title="Log in")
    assert jkz.agent("builder", "*", session="b")["phase"] == "building"
    shop.commit({"auth/login.py": "x = 1\n"})
    shop.do("builder", "1", session="b", model="one")
    shop.move("reviewing", "1")
    brief = jkz("brief", issue="1", role="security")
    for text in ("You are the security of issue 1", "Look for injection.", "+x = 1", "jkz set-agent 1 security"):
        assert text in brief
    jkz.refused("not_found", "set_agent", issue="*", role="security", session="s", model="one")
    assert jkz.agent("security", "*", session="s", model="two")["active_agents"] == ["security"]
    jkz.refused("conflict", "set_agent", **shop.work("security", "1", model="one"))


class Reviewed(NamedTuple):
    route: str
    files: list[str]
    by: list[str]


REVIEWED = [
    Reviewed("careful", ["other.py"], ["judge", "inspector"]),
    Reviewed("careful", ["Auth/deep/é.py"], ["judge", "inspector", "security"]),
    Reviewed("careful", [*(f"a/{n}.py" for n in range(310)), "auth/z.py"], ["judge", "inspector", "security"]),
    Reviewed("docs", ["docs/a.txt", "deep/README.md"], ["judge"]),
    Reviewed("docs", ["docs/a.txt", "export.py"], ["judge", "inspector"]),
    Reviewed("docs", ["docs/a.txt", "auth/login.py"], ["judge", "inspector", "security"]),
]


@only("sqlite")
def test_the_paths_that_a_change_touches_decide_its_reviewers(shop):
    shop.trust(POLICY)
    for number, case in enumerate(REVIEWED):
        entry = to_review(shop, dict.fromkeys(case.files, "x = 1\n"), str(number), route=case.route)
        assert entry["awaited"] == case.by, case
    shop.do("judge", "0")
    shop.do("inspector", "0")
    assert "skipped: planning, qa, security (its paths are untouched)" in shop.screen("0")


@only("sqlite")
def test_moving_a_file_out_of_a_roles_paths_touches_them(shop):
    shop.git("checkout", "-q", "main")
    shop.commit({"auth/login.py": "x = 1\n" * 20})
    shop.trust(POLICY)
    shop.git("checkout", "-qB", "work")
    shop.jkz.move("ready", route="docs")
    shop.move("building")
    shop.git("mv", "auth/login.py", "login.md")
    shop.git("commit", "-qm", "Move")
    shop.do("builder")
    assert "security" in shop.move("reviewing")["awaited"]


@only("sqlite")
def test_a_change_that_jkz_cannot_see_gets_every_reviewer(jkz):
    jkz.configure(POLICY.replace(STRICT, "strict = false\n"))
    jkz("trust")
    jkz.move("ready", route="docs")
    jkz.move("building")
    jkz.succeed("builder")
    assert jkz.move("reviewing")["awaited"] == ["judge", "inspector", "security"]


@only("sqlite")
def test_a_check_with_paths_is_only_for_a_change_that_touches_them(shop, jkz):
    shop.trust(POLICY + check(name="code", paths=["*.py"]) + check(name="prose", paths=["docs/"]))
    assert [each["name"] for each in to_review(shop, {"docs/a.txt": "Hello\n"})["checks"]] == ["prose"]
    shop.trust(POLICY + check(name="code", paths=["*.py", "*.txt"]))
    assert [each["name"] for each in jkz.status()["checks"]] == ["code"]


def test_an_issue_keeps_the_route_that_it_began_with(shop, jkz, new_project, store, tmp_path):
    shop.trust(POLICY)
    to_review(shop, {"auth/login.py": "x = 1\n"})
    jkz.move("ready", "8")
    jkz.move("ready", "9", route="docs")
    shop.trust(f'{STRICT}[routes.careful]\nplanning = []\nreviewing = ["judge"]\n')
    assert jkz.status()["awaited"] == ["judge", "inspector", "security"]
    assert shop.do("security")["awaited"] == ["judge", "inspector"]

    # These have not begun. One follows the new policy, and the other keeps a route that the policy has dropped.
    assert jkz.agent("architect", "*", session="a")["issue"] == "8"
    assert jkz.agent("builder", "*", session="b")["issue"] == "9"

    jkz("export", file=str(tmp_path / "all.jsonl"))
    other = new_project(store, "other")
    other("init_project")
    other("import", file=str(tmp_path / "all.jsonl"))
    assert other.status()["awaited"] == ["judge", "inspector"]


def test_on_light_only_the_person_reads_the_plan_and_there_is_no_qa(shop, jkz):
    shop.trust(STRICT)
    jkz.move("ready", route="light")
    jkz.refused("illegal_transition", "transition_phase", issue="7", to="building")
    shop.move("planning")
    assert shop.do("architect")["waits_for"] == "approve"
    assert "can no longer change" in jkz.refused("conflict", "set_agent", **shop.work("architect", report="Another"))
    jkz.refused("wrong_phase", "set_agent", **shop.work("auditor"))
    jkz("approve", issue="7")
    shop.commit()
    shop.do("builder")
    shop.move("reviewing")
    assert shop.do("judge")["waits_for"] == "approve"
    jkz.refused("illegal_transition", "transition_phase", issue="7", to="qa")
    assert jkz("approve", issue="7")["phase"] == "approved"


@only("sqlite")
def test_quick_route_false_closes_light_unless_the_policy_names_it(shop, jkz):
    jkz.move("ready", route="light")
    shop.trust(f"{STRICT}quick_route = false\n")
    jkz.refused("disabled", "add", title="A", route="light")
    assert shop.move("planning")["awaited"] == ["architect", "auditor", "curator"]
    for naming in ('default_route = "light"', "[routes.light]"):
        shop.trust(f"{STRICT}quick_route = false\n{naming}\n")
        assert jkz("add", title="A", route="light")["route"] == "light"
        jkz.refused("disabled", "add", title="A", route="quick")
    assert "Did you mean `light`?" in jkz.refused("invalid_arguments", "add", title="A", route="lihgt")


@only("sqlite")
def test_setup_shows_each_route_with_its_runs(shop, jkz):
    shop.write_policy(POLICY + check())
    shown = jkz.outcome("setup")
    runs = {route["name"]: route["runs"] for route in shown.data["routes"]}
    assert runs == {"standard": 8, "light": 3, "quick": 2, "careful": 4, "docs": 2}
    assert "careful (default) 4 builder, judge, inspector, security" in " ".join(shown.printed.split())


class Mistake(NamedTuple):
    toml: str
    said: str


OWN = '[roles.security]\ninstructions = "Look."\n'
MISTAKES = [
    Mistake(OWN, "`roles.security` is not a role"),
    Mistake('[roles.juge]\ninstructions = "x"', "Did you mean `judge`?"),
    Mistake(OWN + '[routes.a]\nreviewing = ["securty"]', "Did you mean `security`?"),
    Mistake('default_route = "lite"', "Did you mean `light`?"),
    Mistake("[routes.a]", "lists no reviewer"),
    Mistake('[routes.a]\nreviewing = []\nqa = ["sentinel"]', "lists no reviewer"),
    Mistake('[routes.a]\nreview = ["judge"]', "Did you mean `reviewing`?"),
    Mistake('[routes.a]\nreviewing = "judge"', "must be a list"),
    Mistake('[routes.a]\nreviewing = ["judge", "judge"]', "twice"),
    Mistake('[routes.a]\nreviewing = ["judge", "doctor"]', "who creates"),
    Mistake('[routes.a]\nreviewing = ["judge", "sentinel"]', "who acts in qa"),
    Mistake('[routes.a]\nreviewing = ["judge"]\nqa = ["lens"]', "List the sentinel too"),
    Mistake(OWN + 'paths = ["a"]\n[routes.a]\nreviewing = ["security"]', "with no reviewer"),
    Mistake('[roles.judge]\npaths = ["a"]', "with no reviewer"),
    Mistake('[roles.builder]\npaths = ["a"]', "only for a role that judges a change"),
    Mistake('[roles.person]\n[routes.a]\nreviewing = ["person"]', "a name that jkz uses itself"),
    Mistake('[roles.Sec]\n[routes.a]\nreviewing = ["Sec"]', "small letters"),
    Mistake('default_route = "a"\n[routes.a]\nreviewing = ["judge"]\npaths = ["a"]', "on the default route"),
    Mistake('default_route = "quick"\nquick_route = false', "cannot be quick"),
    Mistake("[roles.lens]\npaths = []", "at least one path"),
    Mistake("[roles.lens]\npaths = ['auth\\**']", "matches no path"),
    Mistake('[roles.lens]\npaths = ["*.{js,ts}"]', "braces are not expanded"),
]


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake.said)
def test_a_mistake_in_a_route_or_a_role_is_named(mistake):
    with pytest.raises(CommandError) as raised:
        policy.declared_in(mistake.toml.encode())
    assert mistake.said in f"{raised.value.message} {raised.value.hint}"


def test_paths_are_matched_as_in_gitignore():
    matches = paths.matcher(["auth/**", "*.sql", "!auth/README.md"])
    names = ["auth/a/b.py", "db/1.SQL", "auth", "auth/README.md", "src/auth/a.py", "author.py"]
    assert list(filter(matches, names)) == ["auth/a/b.py", "db/1.SQL", "auth"]
