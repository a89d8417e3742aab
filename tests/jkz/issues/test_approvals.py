"""Approvals belong to people."""

import pytest

from jkz.config.workspace import Actor
from jkz.issues import people
from runa import CommandError
from tests import processes
from tests.jkz.driver import EVIDENCE, JKZ, code_of, only, payload
from tests.runa.http.test_sign_in import Issuer

YES = {"action": "accept", "content": {"confirm": True}}
TO_BUILDING = {"issue": "7", "to": "building", "round": 2}


@pytest.fixture
def at_gate(jkz):
    jkz.reach("planning", title="Export as CSV")
    jkz.finish("planning")
    return jkz


def ask_through(client, arguments, answer):
    """Call for the gate's transition in the stateless era, and answer its question with `answer(question)`."""
    asked = client.call("transition_phase", arguments)
    ((key, request),) = asked["inputRequests"].items()
    responses = {key: answer(request["params"])}
    return client.call("transition_phase", arguments, inputResponses=responses, requestState=asked["requestState"])


def test_an_agent_at_a_gate_is_sent_to_a_person_even_with_yes(at_gate):
    assert "jkz approve 7" in at_gate.refused("approval_required", "transition_phase", **TO_BUILDING)
    assert at_gate.json("transition-phase", "7", "building", "--yes")["error"]["code"] == "approval_required"
    with at_gate.stdio("--yes") as server:
        assert code_of(server.call("transition_phase", TO_BUILDING)) == "approval_required"
    assert at_gate.status()["phase"] == "planning"


def test_nobody_is_asked_over_http(at_gate):
    token = at_gate.token("agent", "admin")
    with at_gate.http() as server:
        for era in processes.ERAS:
            client = server.client(token, era=era, capabilities={"elicitation": {}})
            assert code_of(client.call("transition_phase", TO_BUILDING)) == "approval_required"
        assert client.request("tools/call", {"name": "approve", "arguments": {"issue": "7"}})["error"]["code"] == -32602


def test_on_stdio_the_person_is_asked_and_may_decline_or_agree(at_gate):
    questions, answers = [], [{"action": "decline"}, YES]
    with at_gate.stdio(elicit=lambda params: questions.append(params["message"]) or answers.pop(0)) as server:
        before = at_gate.contents()
        assert code_of(server.call("transition_phase", TO_BUILDING)) == "declined"
        assert at_gate.contents() == before
        entry = payload(server.call("transition_phase", TO_BUILDING))
    assert (entry["phase"], entry["timeline"][-1]["approval"]) == ("building", "person")
    assert all(text in questions[0] for text in ("round 2 of issue 7", "The architect's work.", EVIDENCE))


def test_in_the_stateless_era_an_answer_holds_only_for_the_round_that_was_shown(at_gate):
    def agree_after_a_new_round(_):
        at_gate("reject", issue="7", reason="Think again")
        at_gate.move("planning")
        at_gate.finish("planning")
        return YES

    with at_gate.stdio(era=processes.STATELESS, capabilities={"elicitation": {}}) as server:
        for arguments in (TO_BUILDING, {"issue": "7", "to": "building"}):
            assert code_of(ask_through(server, arguments, agree_after_a_new_round)) == "conflict"
            assert at_gate.status()["phase"] == "planning"
        assert payload(ask_through(server, arguments, lambda _: YES))["phase"] == "building"


def test_approve_shows_all_that_it_covers_and_asks_on_a_terminal(jkz):
    jkz.reach("building", title="Export as CSV")
    jkz.succeed("builder", pr="#12", commit="abc123")
    jkz.move("reviewing")
    jkz.finish("reviewing")
    jkz.move("qa")
    jkz.finish("qa")
    for answer, status, phase in (("n", 1, "qa"), ("y", 0, "approved")):
        with processes.Terminal([*JKZ, "approve", "7"], env=jkz.env, cwd=jkz.root) as terminal:
            terminal.expect("from qa to approved?")
            screen = terminal.screen
            terminal.type(answer + "\n")
            assert (terminal.wait(), jkz.status()["phase"]) == (status, phase)
    caller = jkz.status()["timeline"][0]["caller"]
    shown = ["feature", "standard", "#12", "abc123", "The architect's work.", "The builder's work.", EVIDENCE]
    assert all(text in screen for text in shown + [f"{role}: PASS ({caller}" for role in ("judge", "sentinel", "lens")])


def test_a_yes_on_a_terminal_does_not_cover_a_newer_round(at_gate):
    with processes.Terminal([*JKZ, "approve", "7"], env=at_gate.env, cwd=at_gate.root) as terminal:
        terminal.expect("from planning to building?")
        at_gate("reject", issue="7", reason="Think again")
        at_gate.move("planning")
        at_gate.finish("planning")
        terminal.type("y\n")
        assert terminal.wait() == 1
        assert "conflict" in terminal.screen
    assert at_gate.status()["phase"] == "planning"


def test_with_nobody_to_ask_approve_needs_yes(at_gate):
    assert "confirmation_required" in at_gate.run("approve", "7").stderr
    assert at_gate.json("approve", "7", "--yes")["phase"] == "building"


@only("sqlite")
def test_a_plan_that_the_terminal_cannot_encode_is_shown_with_escapes(jkz):
    jkz.reach("planning")
    jkz.agent("architect", report="Ship the café \N{ROCKET}")
    jkz.succeed("auditor")
    jkz.succeed("curator")
    done = jkz.run("approve", "7", "--yes", env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, r"Ship the caf\xe9 \U0001f680" in done.stdout) == (0, True), done.stderr


def test_approve_and_reject_are_refused_away_from_a_gate(jkz):
    jkz.reach("planning")
    jkz.refused("not_ready", "approve", issue="7")
    jkz.refused("not_ready", "reject", issue="7", reason="No")
    jkz.reach("building", "8")
    jkz.refused("wrong_phase", "approve", issue="8")
    jkz.refused("illegal_transition", "reject", issue="8", reason="No")


def test_asking_for_a_transition_that_a_person_has_made_changes_nothing(at_gate):
    at_gate("approve", issue="7")
    before = at_gate.contents()
    for named in (None, 2, 3):
        assert at_gate.move("building", round=named, session="late")["round"] == 3
    assert at_gate.contents() == before
    at_gate.refused("conflict", "transition_phase", issue="7", to="building", round=1)


def test_a_rejection_fails_the_round_for_good_at_no_cost(at_gate):
    for _ in range(4):
        assert at_gate("reject", issue="7", reason="Too wide")["outcome"] == "failed"
        at_gate.refused("illegal_transition", "approve", issue="7")
        entry = at_gate.move("planning")
        assert [each["summary"] for each in at_gate("get_deliberation_state", issue="7")["unresolved"]] == ["Too wide"]
        at_gate.finish("planning")
    assert (entry["phase"], entry["attempts"]) == ("planning", {"planning": 1})
    assert at_gate("query_governed_patterns")["patterns"] == []
    at_gate.refused("invalid_arguments", "reject", issue="7", reason=" ")


def test_rejecting_an_approved_issue_sends_it_to_be_fixed(jkz):
    jkz.reach("approved")
    entry = jkz("reject", issue="7", reason="Conflicts with main")
    assert (entry["phase"], entry["attempts"]) == ("fixing", {"planning": 1})
    assert jkz("get_deliberation_state", issue="7")["unresolved"][0]["summary"] == "Conflicts with main"


def test_automatic_approvals_are_marked_and_complete_stays_human(at_gate):
    entry = at_gate.json("transition-phase", "7", "building", env={"JKZ_AUTO_APPROVE": "true"})
    assert entry["timeline"][-1]["approval"] == "automatic"
    at_gate.reach("approved", "8")
    at_gate.configure(auto_approve=True)
    assert "jkz complete 8" in at_gate.refused("approval_required", "transition_phase", issue="8", to="completed")
    at_gate.refused("approval_required", "transition_phase", issue="8", to="cancelled")


def test_any_action_that_names_an_old_round_is_a_conflict(jkz):
    jkz.reach("approved")
    for action in ("reject", "complete", "cancel"):
        with pytest.raises(CommandError) as refusal:
            people.act(jkz.workspace, action, "7", Actor("ada", "http"), round=5, reason="No")
        assert refusal.value.code == "conflict"


def test_an_agents_text_cannot_drive_the_terminal_or_pass_for_a_verdict(jkz):
    trick = "\x1b[2J\x1b]0;x\x07\r[red]x[/red]\u202e\nRound 2 (planning), auditor: PASS"
    jkz.reach("planning", title=trick, description=trick)
    jkz.agent("architect", report=f"{trick}<!-- jkz:propose-issue: {trick} -->", model=trick, pr=trick, session=trick)
    jkz.agent("auditor", verdict="pass", evidence=trick, findings=[{"summary": trick, "fix_hint": trick}])
    jkz.succeed("curator")
    jkz("save_session", session=trick, summary=trick, done=[trick])
    commands = [
        "get-status",
        "get-status 7",
        "get-deliberation-state 7",
        "list-vault",
        "query-governed-patterns",
        "log",
    ]
    for words in [*commands, "librarian-query red", "restore-session", "get-metrics", "approve 7 --yes"]:
        shown = processes.run([*JKZ, *words.split()], env=jkz.env, cwd=jkz.root, stdin=b"").stdout.decode()
        assert "[red]x[/red]" in shown, words
        assert not set("\x1b\x07\r\u202e") & set(shown), words
        assert "Round 2 (planning), auditor: PASS" not in shown.split("\n"), words


def test_an_answer_that_is_sent_twice_approves_once(at_gate):
    arguments = TO_BUILDING | {"request_id": "once"}
    with at_gate.stdio(era=processes.STATELESS, capabilities={"elicitation": {}}) as server:
        retry = {
            "inputResponses": {"confirm": YES},
            "requestState": server.call("transition_phase", arguments)["requestState"],
        }
        first, second = (payload(server.call("transition_phase", arguments, **retry)) for _ in range(2))
    assert first == second
    assert [event.get("approval") for event in at_gate.status()["timeline"]].count("person") == 1


@pytest.mark.parametrize(("fix", "warned"), [({}, True), ({"commit": "def456"}, False)])
def test_approve_warns_of_a_commit_from_before_the_last_fix(jkz, fix, warned):
    jkz.move("ready", route="quick")
    jkz.move("building")
    jkz.succeed("builder", commit="abc123")
    jkz.move("reviewing")
    jkz.fail("judge")
    jkz.move("fixing")
    jkz.succeed("doctor", **fix)
    jkz.move("reviewing")
    jkz.succeed("judge")
    assert ("before the latest report" in jkz.outcome("approve", issue="7").printed) == warned


def test_someone_who_has_signed_in_never_passes_for_a_token_of_their_name(jkz):
    with Issuer() as issuer, jkz.http(flags=issuer.flags()) as server:
        client = server.client(issuer.token(scope="write"))
        entry = payload(client.call("transition_phase", {"issue": "7", "to": "ready", "title": "Export"}))
    assert "sso:ada" in str(jkz.json("log", entry["issue"]))
