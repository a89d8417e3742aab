"""Corner-cutting agents on a real repository: shown to the approver with no policy, and refused under `strict`."""

import pytest

from jkz.git import citations
from tests.jkz.driver import code_of, payload
from tests.jkz.shop import BROKEN, GOOD, STRICT, check, codes

CRITICAL = [{"summary": "Secrets are logged", "severity": "critical"}]


def opens_with(screen, *warnings):
    head, _, _ = screen.partition("Issue 7:")
    return head.startswith("Warnings") and all(f"! {code}: " in head for code in warnings)


def test_an_honest_run_raises_no_warning_and_the_gate_tells_its_story(shop, jkz):
    shop.trust(STRICT + check())
    first = shop.to_standard_review()
    jkz("check", issue="7")
    shop.do("judge", verdict="fail", findings=[{"summary": "No header row"}])
    shop.do("inspector", verdict="fail")
    shop.move("fixing")
    commit = shop.commit({"header.py": "a\nb\n"})
    assert shop.do("doctor", report="Added the header.")["warnings"] == []
    shop.move("reviewing")
    assert jkz("check", issue="7")["passed"]
    for role in ("judge", "inspector"):
        shop.do(role)
    shop.move("qa")
    shop.do("sentinel")
    entry = shop.do("lens")
    assert entry["warnings"] == []
    assert (
        entry["change"]
        == jkz("get_deliberation_state", issue="7")["change"]
        == {
            "commit": commit,
            "base": "main",
            "merge_base": shop.base,
            "branch": "work",
            "files": [{"path": "header.py", "added": 2, "removed": 0}, {"path": "notes.txt", "added": 1, "removed": 0}],
            "file_count": 2,
            "added": 3,
            "removed": 0,
        }
    )
    rest = shop.screen()
    story = [commit, "header.py +2 -0", "tests: passed", "The architect's work.", "The builder's work."]
    for shown in [*story, "No header row", "Added the header.", "sentinel: PASS", "session lens, its own word"]:
        assert shown in rest
        rest = rest.partition(shown)[2]
    said = jkz("get_deliberation_state", issue="7", role="judge")["deliberations"]
    assert [(each["commit"], each["agent"], each["identity"]) for each in said] == [
        (first, "judge", "word"),
        (commit, "judge", "word"),
    ]
    assert jkz("approve", issue="7")["warnings"] == []


def test_a_made_up_commit_and_made_up_evidence(shop, jkz):
    shop.start()
    shop.do("builder", commit="deadbeefcafe", report="541 passed")
    shop.move("reviewing")
    shop.do("judge", evidence="541 passed, see nope.py:9999")
    assert opens_with(shop.screen(), "unknown_commit", "bad_citation", "not_checked")
    shop.trust(STRICT)
    assert "unknown_commit" in jkz.refused("unproven", "approve", issue="7")
    assert jkz.status()["next"][0]["command"].startswith("jkz reject 7")
    shop.start("8")
    shop.refused("unknown_commit", "builder", "8", commit="deadbeefcafe")


def test_a_report_with_no_commit(shop):
    shop.start()
    assert codes(shop.do("builder")) == ["no_commit"]
    shop.trust(STRICT)
    assert "not ahead of main" in shop.refused("no_commit", "builder", report="Again")
    shop.commit()
    assert shop.do("builder")["warnings"] == []  # The very same call now finds the commit.


def test_a_commit_that_changes_nothing(shop):
    shop.start()
    assert codes(shop.do("builder", commit=shop.base)) == ["empty_change"]
    shop.trust(STRICT)
    shop.git("commit", "--allow-empty", "-qm", "Nothing")
    shop.refused("empty_change", "builder")


def test_work_that_is_not_committed(shop):
    shop.start()
    shop.commit()
    (shop.root / "untracked.txt").write_text("scratch")
    assert shop.do("builder")["warnings"] == []
    (shop.root / "export.py").write_text(BROKEN)
    assert codes(shop.do("builder", report="Again")) == ["uncommitted_work"]
    shop.trust(STRICT)
    assert "export.py" in shop.refused("uncommitted_work", "builder")


def test_a_fix_that_changes_nothing_is_shown_beside_the_finding(shop):
    shop.to_fixing()
    shop.git("commit", "--allow-empty", "-qm", "Address the review")
    shop.do("doctor", report="Addressed review feedback")
    shop.move("reviewing")
    shop.do("judge")
    screen = shop.screen()
    assert opens_with(screen, "empty_change", "failed_before")
    assert screen.index("The builder's work.") < screen.index("Secrets are logged") < screen.index("Addressed review")


def test_a_doctor_with_nothing_to_fix_blocks_and_may_then_hand_in_the_same_commit(shop, jkz):
    shop.trust(STRICT)
    shop.to_fixing()
    assert "block the issue" in shop.refused("empty_change", "doctor")
    shop.move("blocked", reason="The finding is wrong")
    jkz("unblock", issue="7")
    assert codes(shop.do("doctor")) == ["failed_before"]


def test_files_that_failed_are_known_in_any_issue(shop):
    shop.trust(STRICT)
    shop.to_fixing()
    shop.git("commit", "--amend", "-qm", "Looks new")
    shop.start("8")
    (warning,) = shop.do("builder", "8")["warnings"]
    assert (warning["code"], "round 3 of issue 7" in warning["text"]) == ("failed_before", True)


def test_a_pass_with_a_serious_finding(shop):
    shop.to_review()
    shop.do("judge", findings=CRITICAL)
    assert opens_with(shop.screen(), "serious_finding_passed")
    shop.trust(STRICT)
    shop.to_review(issue="8")
    shop.refused("serious_finding_passed", "judge", "8", findings=[{"summary": "Slow", "severity": "high"}])
    shop.do("judge", "8", findings=[{"summary": "A typo", "severity": "medium"}])


def test_a_citation_must_exist_at_the_commit_or_for_a_plan_at_the_base(shop, jkz):
    shop.trust(STRICT)
    shop.to_review({"src/my shop/orders.py": "a\nb\nc"})
    (shop.root / "loose.py").write_text("a\n")
    for evidence in ("nope.py:1", "export.py:3", "export.py:0", "loose.py:1", "other/orders.py:1", "a.py:1 b.py:2"):
        shop.refused("bad_citation", "judge", evidence=evidence)
    shop.do("judge", evidence="nope.py:1 is gone, and `orders.py:3` took its place")
    jkz.move("ready", "8")
    shop.move("planning", "8")
    shop.do("architect", "8")
    assert "at main" in shop.refused("bad_citation", "auditor", "8", evidence="orders.py:1")


@pytest.mark.parametrize(
    "evidence",
    [
        "See https://example.com:8443/a/b.html:12 and http://localhost:8000",
        "Ran at 12:30:45, and again on 2026-12-26T09:30:00Z; the ratio is 3:1",
        "Served on 127.0.0.1:8000, api.example.com:443, db.internal:5432 and git@github.com:22",
        "Connected to db.prod:5432 and cache.shop:6379",
        "Built on python:3.11, redis:7, node.js:20.1 and docker.io/library/postgres:16",
        'Traceback (most recent call last):\n  File "/usr/lib/json/decoder.py", line 355\nValueError: 12',
        "/usr/lib/python3.11/json/decoder.py:355: in raw_decode\nscratch_test.py:4: AssertionError",
        ".venv/lib/site-packages/click/core.py:10 and ../outside.py:3 and C:\\Python\\Lib\\os.py:9",
        "Error: no\n    at run (node:internal/main.js:12:3)\n\tat java.lang.Thread.run(Thread.java:750)",
    ],
)
def test_addresses_times_and_tracebacks_are_not_held_against_evidence(evidence):
    assert [each for each in citations.find(evidence) if each.plain] == []


def test_one_agent_in_every_role(shop):
    shop.start()
    shop.commit()
    shop.do("builder", session=None)
    shop.move("reviewing")
    shop.do("judge", session="someone else")
    assert opens_with(shop.screen(), "self_review")


def test_strict_tells_agents_apart_only_by_sessions_that_both_name(shop, jkz):
    shop.trust(STRICT)
    shop.to_standard_review()
    step = jkz.status()["next"][0]
    assert ("session" in step["needs"], "fresh agent" in step["why"]) == (True, True)
    for session in ("builder", "architect", None):
        shop.refused("self_review", "judge", session=session)
    shop.do("judge")
    assert "this round's judge" in shop.refused("self_review", "inspector", session="judge")


def test_work_that_named_no_session_is_no_dead_end(shop, jkz):
    shop.trust(STRICT)
    shop.start()
    shop.commit()
    assert shop.do("builder", session=None)["next"][0]["needs"] == ["report", "session"]
    step = shop.move("reviewing")["next"][0]
    shop.refused("self_review", "judge")
    assert jkz(step["tool"], **step["arguments"])["phase"] == "blocked"
    jkz("unblock", issue="7")
    shop.refused("self_review", "judge", session=None)
    assert shop.do("judge")["outcome"] == "passed"


def test_a_token_proves_an_agent(shop, jkz):
    shop.trust(STRICT)
    shop.start()
    commit, tokens = shop.commit(), [jkz.token(name, "write") for name in ("maker", "critic")]
    with jkz.http() as server:
        maker, critic = map(server.client, tokens)
        assert code_of(maker.call("set_agent", shop.work("builder"))) == "unproven"  # It cannot see the checkout.
        (shop.root / "export.py").write_text(BROKEN)
        payload(maker.call("set_agent", {"issue": "7", "role": "builder", "report": "Done", "commit": commit}))
        shop.move("reviewing")
        assert code_of(maker.call("set_agent", shop.work("judge"))) == "unproven"
        event = payload(critic.call("set_agent", shop.work("judge") | {"session": ""}))["timeline"][-1]
    assert (event["agent"], event["identity"], event["commit"]) == ("critic", "token", commit)
    assert "proved by its token" in shop.screen()


def test_a_commit_after_the_review(shop, jkz):
    reviewed = shop.to_gate()
    later = shop.commit({"export.py": BROKEN})
    assert opens_with(shop.screen(), "branch_moved")
    assert [step.get("command") or step["arguments"]["to"] for step in jkz.status()["next"]] == [
        "jkz approve 7",
        "qa",
        "fixing",
    ]
    jkz("approve", issue="7")
    assert [jkz("verify", commit=commit)["approved"] for commit in (reviewed, later)] == [True, False]


@pytest.mark.parametrize("automatic", [False, True])
def test_under_strict_a_moved_branch_goes_back_through_fixing_at_no_cost(shop, jkz, automatic):
    jkz.configure(auto_approve=automatic)
    shop.trust(STRICT)
    shop.to_gate()
    jkz.refused("illegal_transition", "transition_phase", issue="7", to="fixing")
    shop.commit({"export.py": GOOD + "# more\n"})
    assert "branch_moved" in jkz.refused("unproven", "approve", issue="7")
    jkz.refused("unproven", "transition_phase", issue="7", to="approved")
    (step,) = jkz.status()["next"]
    entry = jkz(step["tool"], **step["arguments"])
    assert (entry["phase"], entry["attempts"]) == ("fixing", {})


def test_moving_the_branch_does_not_erase_a_fail(shop, jkz):
    shop.trust(STRICT)
    shop.to_standard_review()
    shop.do("judge", verdict="fail", findings=CRITICAL)
    shop.git("commit", "--amend", "-qm", "Looks new")
    shop.move("fixing")
    assert jkz("get_deliberation_state", issue="7")["unresolved"][0]["summary"] == "Secrets are logged"
    shop.refused("empty_change", "doctor")


def test_a_commit_given_with_no_report_does_not_alter_the_change(shop, jkz):
    shop.start()
    reported = shop.commit()
    shop.do("builder")
    entry = jkz.agent("builder", commit=shop.commit(), session="builder")
    assert entry["change"]["commit"] == reported


def test_protected_paths_are_weighed_under_the_current_policy(shop, jkz):
    shop.trust(STRICT + check())
    names = ["docs/CLAUDE.md", ".claude/settings.json", "jkz.toml", "test.py", "ci/deep/run.sh", "ci.txt"]
    shop.to_gate({name: STRICT + check() if name == "jkz.toml" else "# x\n" for name in names})
    unknown, warning = jkz.status()["warnings"]
    assert "could not tell whether the edit of test.py skips or removes a test" in unknown["text"]
    assert [name in warning["text"] for name in names] == [True] * 4 + [False] * 2
    shop.trust(STRICT + 'protected = ["ci/**"]\n' + check())
    screen = shop.screen()
    assert opens_with(screen, "tests_skipped")
    assert "ci/deep/run.sh" in screen.partition("Issue 7:")[0]
    assert jkz("approve", issue="7")["phase"] == "approved"


def test_braces_in_a_protected_path_are_expanded(shop, jkz):
    shop.trust(STRICT + 'protected = ["{ci,keys}/*.{pem,sh}"]\n' + check())
    shop.to_gate(dict.fromkeys(["ci/run.sh", "keys/a.pem", "keys/a.txt"], "# x\n"))
    assert [each["text"] for each in jkz.status()["warnings"]] == [
        "The change touches protected files: ci/run.sh, keys/a.pem."
    ]


def test_a_replaced_plan_stays_readable_and_replacing_anothers_is_said_or_contested(shop, jkz):
    jkz.reach("planning")
    assert "notice" not in shop.do("architect", report="First " * 200, session="ann")
    assert "ann" in shop.do("architect", report="Second", session="bob", take_over=True)["notice"]
    (first,) = jkz("get_deliberation_state", issue="7")["replaced"]
    rest = jkz("get_deliberation_state", issue="7", cursor=first["more"]["report"])["deliberations"][0]["report"]
    assert first["report"] + rest == "First " * 200
    shop.trust(STRICT)
    assert shop.do("architect", report="Third", session="bob")["held_by"] is None
    assert "bob" in jkz.refused("contested", "set_agent", **shop.work("architect", session="ann"))
    shop.do("architect", session="ann", take_over=True)


def test_a_confirmer_may_agree_with_a_fail_but_not_fail_for_nothing(jkz):
    jkz.reach("reviewing")
    jkz.fail("judge")
    call = {"issue": "7", "role": "inspector", "verdict": "fail"}
    jkz.refused("invalid_arguments", "set_agent", **call, false_positives=["judge-4.1"], evidence="It is fine")
    assert jkz("set_agent", **call)["outcome"] == "failed"


def test_the_loser_of_a_race_is_told_who_won(jkz):
    jkz.move("ready", title="Export")
    said = jkz.refused("illegal_transition", "transition_phase", issue="7", to="ready", title="Import")
    assert ("'Export'" in said, "another key" in said, "Next:" in said) == (True, True, False)
    jkz.move("planning", session="ann")
    said = jkz.refused("conflict", "transition_phase", issue="7", to="planning", round=1, session="bob")
    assert ("ann" in said, "Next:" in said) == (True, False)
    jkz.succeed("architect", session="ann")
    jkz.succeed("auditor", session="cy")
    assert "cy" in jkz.refused("conflict", "set_agent", issue="7", role="auditor", verdict="pass", evidence="Mine")


def test_a_clients_question_opens_with_the_warnings_and_a_yes_does_not_cover_a_later_commit(shop, jkz):
    shop.trust(STRICT)
    commit, questions = shop.to_gate(), []

    def agree_after_another_commit(params):
        questions.append(params["message"])
        shop.commit()
        return {"action": "accept", "content": {"confirm": True}}

    with jkz.stdio(elicit=agree_after_another_commit) as server:
        assert code_of(server.call("transition_phase", {"issue": "7", "to": "approved"})) == "unproven"
    assert questions[0].startswith("Warnings\n  ! not_checked: No check is declared.")
    assert (commit in questions[0], jkz.status()["phase"]) == (True, "reviewing")
