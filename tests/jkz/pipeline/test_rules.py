"""The pipeline's rules, one by one."""

import pytest

from tests.jkz.driver import EVIDENCE, faults

MIB = 1024 * 1024


def test_an_issue_is_one_however_its_key_is_written(jkz):
    jkz.move("ready", "#7", title="Export")
    jkz.move("ready", "eng-42")
    assert [jkz.status(key)["issue"] for key in ("7", " #7 ", "ENG-42", "Eng-42")] == ["7", "7", "ENG-42", "ENG-42"]
    jkz.refused("illegal_transition", "transition_phase", issue="7", to="ready")
    for key in ("", "7; rm -rf x", "--yes", "x" * 101):
        jkz.refused("invalid_arguments", "transition_phase", issue=key, to="ready")


def test_an_unknown_issue_is_told_how_to_register(jkz):
    assert 'transition_phase(issue="9", to="ready")' in jkz.refused("not_found", "transition_phase", issue="9", to="qa")
    jkz.refused("not_found", "set_agent", issue="9", role="architect")
    jkz.refused("not_found", "get_status", issue="9")


def test_a_refusal_names_what_is_missing_and_the_call_that_supplies_it(jkz):
    jkz.reach("planning")
    jkz.succeed("architect")
    said = jkz.refused("not_ready", "transition_phase", issue="7", to="building")
    assert "the auditor's verdict and the curator's verdict" in said
    assert "jkz set-agent 7 auditor --round 2 --verdict VERDICT --evidence EVIDENCE" in said


def test_type_and_route_are_fixed_at_registration(jkz):
    jkz.move("ready", title="Export")
    for change in ({"route": "quick"}, {"issue_type": "chore"}, {"title": "Other"}):
        jkz.refused("conflict", "transition_phase", issue="7", to="planning", **change)
    assert jkz.move("planning", title="Export", route="standard")["phase"] == "planning"


def test_the_quick_route_skips_planning_and_the_inspector(jkz):
    jkz.move("ready", route="quick")
    jkz.move("building")
    jkz.succeed("builder")
    jkz.move("reviewing")
    assert "quick route" in jkz.refused("wrong_phase", "set_agent", issue="7", role="inspector", verdict="pass")
    jkz.succeed("judge")
    shown = jkz.outcome("approve", issue="7")
    assert shown.data["phase"] == "approved"
    assert "skipped:  planning, qa" in shown.printed


@pytest.mark.no_policy
def test_a_project_can_forbid_the_quick_route(jkz):
    jkz.move("ready", route="quick")
    jkz.configure(quick_route=False)
    jkz.refused("disabled", "transition_phase", issue="8", to="ready", route="quick")
    jkz.refused("disabled", "transition_phase", issue="7", to="building")
    assert [step["arguments"]["to"] for step in jkz.status()["next"]] == ["planning"]


def test_a_standard_feature_and_anything_that_has_been_in_qa_must_pass_qa(jkz):
    jkz.reach("reviewing")
    jkz.finish("reviewing")
    jkz.refused("illegal_transition", "approve", issue="7")
    jkz.reach("qa", "8", issue_type="bug")
    jkz.fail("sentinel", issue="8")
    jkz.succeed("lens", "8")
    jkz.move("fixing", "8")
    jkz.succeed("doctor", "8")
    jkz.refused("illegal_transition", "transition_phase", issue="8", to="qa")
    jkz.move("reviewing", "8")
    jkz.finish("reviewing", "8")
    assert "has been in qa" in jkz.refused("illegal_transition", "approve", issue="8")


def test_a_role_acts_in_its_phase_and_in_its_turn(jkz):
    jkz.reach("planning")
    jkz.refused("wrong_phase", "set_agent", issue="7", role="builder", report="Done")
    jkz.refused("not_ready", "set_agent", issue="7", role="auditor", verdict="pass", evidence=EVIDENCE)
    jkz.succeed("architect")
    jkz.refused("not_ready", "set_agent", issue="7", role="curator", verdict="pass")


def test_in_qa_the_two_roles_finish_in_either_order(jkz):
    assert [step["arguments"]["role"] for step in jkz.reach("qa")["next"]] == ["sentinel", "lens"]
    early = {"verdict": "pass", "evidence": EVIDENCE, "false_positives": ["sentinel-5.1"]}
    jkz.refused("not_ready", "set_agent", issue="7", role="lens", **early)
    assert jkz.succeed("lens")["outcome"] == "open"
    assert jkz.fail("sentinel")["outcome"] == "failed"


def test_finishing_or_moving_clears_active_agents(jkz):
    jkz.reach("qa")
    jkz.agent("sentinel")
    assert jkz.agent("lens")["active_agents"] == ["sentinel", "lens"]
    assert jkz.succeed("lens")["active_agents"] == ["sentinel"]
    assert jkz.move("blocked", reason="No test data")["active_agents"] == []


def test_the_plan_can_change_only_until_the_first_verdict(jkz):
    jkz.reach("planning")
    jkz.agent("architect", report="First")
    jkz.agent("architect", report="Second")
    jkz.succeed("auditor")
    jkz.refused("conflict", "set_agent", issue="7", role="architect", report="Third")
    jkz.refused("conflict", "set_agent", issue="7", role="architect", commit="abc123")
    said = jkz("get_deliberation_state", issue="7", role="architect")["deliberations"]
    assert [entry["report"] for entry in said] == ["Second"]


def test_a_verdict_is_final_but_may_be_repeated(jkz):
    jkz.reach("reviewing")
    first, before = jkz.fail("judge", "No tests"), jkz.contents()
    assert jkz.fail("judge", "No tests") == first
    assert jkz.contents() == before
    jkz.refused("conflict", "set_agent", issue="7", role="judge", verdict="pass", evidence=EVIDENCE)
    jkz.refused("conflict", "set_agent", issue="7", role="judge", verdict="fail", findings=faults("Another"))


def test_ill_formed_work_is_refused_with_the_argument_at_fault(jkz):
    jkz.reach("planning")
    twice = [{"summary": "One", "id": "a"}, {"summary": "Two", "id": "a"}]
    for role, arguments, named in [
        ("architect", {"verdict": "pass"}, "verdict"),
        ("architect", {"report": " \n"}, "report"),
        ("auditor", {"verdict": "fail"}, "findings"),
        ("auditor", {"verdict": "pass"}, "evidence"),
        ("auditor", {"verdict": "pass", "evidence": "  "}, "evidence"),
        ("auditor", {"evidence": EVIDENCE}, "verdict"),
        ("auditor", {"verdict": "fail", "findings": faults(" ")}, "summary"),
        ("auditor", {"verdict": "fail", "findings": twice}, "id"),
        ("auditor", {"verdict": "pass", "evidence": EVIDENCE, "pr": "12"}, "pr"),
        ("auditor", {"verdict": "pass", "evidence": EVIDENCE, "tokens": -1}, "tokens"),
        ("auditor", {"verdict": "pass", "evidence": EVIDENCE, "false_positives": ["a"]}, "false_positives"),
    ]:
        assert f"`{named}`" in jkz.refused("invalid_arguments", "set_agent", issue="7", role=role, **arguments)
        jkz.succeed("architect")


@pytest.mark.parametrize(
    ("verdict", "dismissed", "outcome", "unresolved"),
    [
        ("pass", ["judge-4.1", "own"], "passed", []),
        ("pass", ["own"], "failed", ["No tests"]),
        ("pass", [], "failed", ["No tests", "Slow"]),
        ("fail", ["judge-4.1", "own"], "failed", ["Leaks"]),
    ],
)
def test_a_fail_falls_only_when_the_confirmer_passes_and_dismisses_all(jkz, verdict, dismissed, outcome, unresolved):
    jkz.reach("reviewing")
    jkz.agent("judge", verdict="fail", findings=[{"summary": "No tests"}, {"summary": "Slow", "id": "own"}])
    found = faults("Leaks") if verdict == "fail" else []
    entry = jkz.agent("inspector", verdict=verdict, evidence=EVIDENCE, findings=found, false_positives=dismissed)
    assert entry["outcome"] == outcome
    assert [each["summary"] for each in jkz("get_deliberation_state", issue="7")["unresolved"]] == unresolved


def test_false_positives_need_evidence_and_real_ids(jkz):
    jkz.reach("reviewing")
    jkz.fail("judge")
    call = {"issue": "7", "role": "inspector", "verdict": "pass"}
    assert "evidence" in jkz.refused("invalid_arguments", "set_agent", **call, false_positives=["judge-4.1"])
    assert "judge-4.1" in jkz.refused("invalid_arguments", "set_agent", **call, false_positives=["x"], evidence="y")


def test_the_findings_stay_unresolved_until_a_later_round_passes(jkz):
    jkz.reach("reviewing")
    jkz.fail("judge", "No tests")
    jkz.succeed("inspector")
    jkz.fix()
    assert [each["id"] for each in jkz("get_deliberation_state", issue="7")["unresolved"]] == ["judge-4.1"]
    jkz.finish("reviewing")
    jkz.move("qa")
    assert jkz("get_deliberation_state", issue="7")["unresolved"] == []


def test_a_fourth_planning_round_blocks_with_a_diagnosis_and_unblock_resets(jkz):
    def three_failures():
        for attempt in range(3):
            jkz.succeed("architect")
            jkz.fail("auditor", f"Gap {attempt}")
            jkz.succeed("curator")
            yield jkz.move("planning")

    jkz.reach("planning")
    *_, third, blocked = three_failures()
    assert (third["phase"], blocked["phase"]) == ("planning", "blocked")
    assert all(f"Gap {attempt}" in blocked["diagnosis"] for attempt in range(3))
    assert blocked["next"][0]["command"] == "jkz unblock 7"
    jkz.refused("approval_required", "transition_phase", issue="7", to="planning")
    jkz("unblock", issue="7")
    assert [entry["phase"] for entry in three_failures()] == ["planning", "planning", "blocked"]


def test_review_and_qa_each_have_three_fixes(jkz):
    jkz.reach("reviewing")
    for _ in range(3):
        jkz.fail("judge")
        jkz.succeed("inspector")
        jkz.fix()
    phases = []
    for _ in range(4):
        jkz.finish("reviewing")
        jkz.move("qa")
        jkz.fail("sentinel")
        jkz.succeed("lens")
        phases.append(jkz.move("fixing")["phase"])
        if phases[-1] == "fixing":
            jkz.succeed("doctor")
            jkz.move("reviewing")
    assert phases == ["fixing", "fixing", "fixing", "blocked"]


def test_a_blocked_issue_returns_only_to_where_it_was_or_to_ready(jkz):
    jkz.reach("building")
    jkz.refused("invalid_arguments", "transition_phase", issue="7", to="blocked", reason=" ")
    assert jkz.move("blocked", reason="No access")["reason"] == "No access"
    jkz.refused("illegal_transition", "unblock", issue="7", to="qa")
    assert jkz("unblock", issue="7", to="ready")["phase"] == "ready"


def test_distinct_models_keeps_a_model_from_challenging_itself(jkz):
    jkz.reach("building")
    jkz.configure("distinct_models = true")
    jkz("trust")
    assert jkz.status()["next"][0]["needs"] == ["report", "model"]
    jkz.refused("invalid_arguments", "set_agent", issue="7", role="builder", report="Done")
    jkz.succeed("builder", model="alpha")
    jkz.move("reviewing")
    jkz.refused("conflict", "set_agent", issue="7", role="judge", verdict="pass", evidence=EVIDENCE, model=" Alpha")
    jkz.succeed("judge", model="beta")
    assert jkz.succeed("inspector", model="alpha")["outcome"] == "passed"


def test_each_limit_is_refused_with_its_number(jkz):
    assert "500" in jkz.refused("invalid_arguments", "transition_phase", issue="7", to="ready", title="é" * 501)
    jkz.reach("planning", title="é" * 500)
    too_long = "é" * (MIB // 2) + "x"
    assert "1 MiB" in jkz.refused("invalid_arguments", "set_agent", issue="7", role="architect", report=too_long)
    assert "1 MiB" in jkz.refused("invalid_arguments", "save_session", session="a", summary=too_long)
    jkz.agent("architect", report=too_long[:-1])
    many = faults(*map(str, range(201)))
    assert "200" in jkz.refused(
        "invalid_arguments", "set_agent", issue="7", role="auditor", verdict="fail", findings=many
    )
    jkz.agent("auditor", verdict="fail", findings=many[:200])


@pytest.mark.parametrize("automatic", [False, True])
@pytest.mark.parametrize("registration", [{}, {"route": "quick"}, {"issue_type": "bug"}], ids=str)
def test_following_next_reaches_approved(jkz, registration, automatic):
    jkz.configure(auto_approve=automatic)
    supplies = {"report": "Done", "verdict": "pass", "evidence": EVIDENCE}
    entry = jkz.move("ready", session="me", **registration)
    for _ in range(20):
        if entry["phase"] == "approved":
            break
        step = entry["next"][0]
        assert "verdict" not in step["arguments"]
        if step["tool"]:
            entry = jkz(step["tool"], **step["arguments"], **{need: supplies.get(need, "me") for need in step["needs"]})
        else:
            assert (step["command"], automatic) == ("jkz approve 7", False)
            entry = jkz("approve", issue="7")
    assert entry["next"][0]["command"] == "jkz complete 7"
