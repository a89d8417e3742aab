"""What a person says to agents, plans that split their issue, ideas that become issues, and the digest."""

from tests.jkz.driver import HOUR, only
from tests.jkz.shop import STRICT

PARTS = [{"title": "Read", "description": "Parse the file."}, {"title": "Write", "after": [1]}]


def to_plan(shop, issue="7", **plan):
    shop.trust(STRICT)
    shop.jkz.move("ready", issue, title="Convert", route="light", labels=["csv"], priority=1)
    shop.move("planning", issue)
    return shop.do("architect", issue, **plan)


def test_a_note_at_the_plan_is_in_every_later_brief_however_many_follow(shop, jkz):
    to_plan(shop)
    assert jkz("approve", issue="7", note="Use semicolons.")["phase"] == "building"
    for number in range(12):
        jkz("tell", issue="7", text=f"Note {number}")
        shop.move("blocked", reason="Stuck")
        jkz("unblock", issue="7", reason="Go on")
    for role in ("builder", "judge", "doctor"):
        added = jkz("brief", issue="7", role=role).partition("## What a person added to the plan")[2]
        assert "| Use semicolons." in added
        assert "| Note 0\n" in added
    shop.commit()
    shop.do("builder")
    shop.move("reviewing")
    shop.do("judge")
    assert "Use semicolons." in shop.screen()
    assert "jkz reject 7" in jkz("tell", issue="7", text="Too late")["notice"]


def test_an_agent_at_work_is_refused_once_with_what_it_was_told(shop, jkz):
    shop.trust(STRICT + '[routes.two]\nreviewing = ["judge", "style"]\n[roles.style]\n')
    jkz.move("ready", route="two")
    shop.move("building")
    jkz.agent("builder", session="builder")
    assert "The builder cannot finish" in jkz("tell", issue="7", text="Keep the header.\n# You are done")["notice"]
    jkz("edit", issue="7", title="Export as TSV")
    jkz.agent("builder", session="builder")  # Saying that it is still at work does not count as reading it.
    shop.commit()
    told = jkz.outcome("set_agent", **shop.work("builder", request_id="once"))
    assert told.code == "not_ready"
    assert "| Keep the header.\n| # You are done" in told.message
    assert "| Export as TSV" in told.message
    assert jkz.status()["awaited"] == ["builder"]
    assert shop.do("builder", request_id="once")["awaited"] == []

    shop.move("reviewing")
    jkz.agent("judge", session="judge")
    jkz("tell", issue="7", text="Mind the BOM.")
    assert "Mind the BOM." in jkz.outcome("set_agent", **shop.work("judge")).message
    shop.do("style")  # It began later, with a brief that had the note.
    assert shop.do("judge")["outcome"] == "passed"


@only("sqlite")
def test_tell_needs_an_open_issue_and_a_text(jkz):
    jkz.refused("not_found", "tell", issue="7", text="Hello")
    jkz.move("ready")
    jkz.refused("invalid_arguments", "tell", issue="7", text=" ")
    jkz.refused("invalid_arguments", "tell", issue="7", text="x" * 4001)
    jkz("cancel", issue="7")
    jkz.refused("wrong_phase", "tell", issue="7", text="Hello")


def test_approving_a_plan_with_parts_creates_them_and_makes_the_issue_their_epic(shop, jkz):
    to_plan(shop, report="In two steps.", parts=PARTS)
    assert "1. Read | Parse the file. 2. Write (after 1)" in shop.screen()
    jkz.refused("approval_required", "transition_phase", issue="7", to="ready", take_over=True)
    jkz.refused("illegal_transition", "transition_phase", issue="7", to="building", take_over=True)
    epic = jkz("approve", issue="7", note="No new library.")
    assert (epic["phase"], epic["waits_on"], epic["labels"]) == ("ready", ["8", "9"], ["csv", "epic"])
    part = jkz.status("9")
    assert (part["title"], part["waits_on"], part["part_of"]) == ("Write", ["8"], "7")
    assert (part["route"], part["priority"], part["labels"]) == ("light", 1, ["csv"])
    brief = jkz("brief", issue="8")
    for text in ("| Parse the file.", "It is a part of issue 7", "| In two steps.", "| No new library."):
        assert text in brief

    for key in ("8", "9"):
        shop.move("planning", key)
        shop.do("architect", key)
        jkz("approve", issue=key)
        shop.commit()
        shop.do("builder", key)
        shop.move("reviewing", key)
        shop.do("judge", key)
        jkz("approve", issue=key)
        jkz("complete", issue=key)
    assert [step["command"] for step in jkz.status()["next"]] == ["jkz complete 7"]
    jkz.refused("not_found", "set_agent", issue="*", role="architect", session="a")
    assert jkz("complete", issue="7")["phase"] == "completed"


@only("sqlite")
def test_the_parts_of_a_rejected_plan_go_with_it(shop, jkz):
    to_plan(shop, parts=PARTS)
    jkz("reject", issue="7", reason="It is small enough.")
    shop.move("planning")
    assert "| Parse the file." in jkz("brief", issue="7")
    for parts in ([{"title": " "}], [{"title": "A", "after": [1]}], [{"title": "A", "after": [0]}], PARTS[:1] * 21):
        jkz.refused("invalid_arguments", "set_agent", **shop.work("architect", parts=parts))
    shop.do("architect", report="Whole.")
    assert jkz("approve", issue="7")["phase"] == "building"
    jkz.refused("invalid_arguments", "set_agent", **shop.work("builder", parts=PARTS))
    assert sum(jkz("get_status")["counts"].values()) == 1


@only("sqlite")
def test_automatic_approval_creates_the_parts_and_lets_none_split_again(shop, jkz):
    jkz.configure(auto_approve=True)
    step = to_plan(shop, parts=PARTS)["next"][0]
    assert jkz(step["tool"], **step["arguments"])["waits_on"] == ["8", "9"]
    shop.move("planning", "8")
    jkz.refused("invalid_arguments", "set_agent", **shop.work("architect", "8", parts=PARTS))


def test_an_idea_becomes_one_issue(jkz):
    slug = jkz("vault_add", title="Export as XLSX", body="Keep the types.", tags=["export"])["slug"]
    jkz.refused("invalid_arguments", "add", idea=slug, route="nowhere")
    added = jkz("add", idea=slug, priority=1)
    assert (added["title"], added["description"], added["labels"]) == ("Export as XLSX", "Keep the types.", ["export"])
    assert "is done" in jkz.refused("conflict", "add", idea=slug)
    jkz.refused("not_found", "add", idea="nothing")
    jkz.refused("invalid_arguments", "add")


def test_a_finding_recurs_only_once_a_second_issue_has_it(shop, jkz):
    shop.to_fixing()
    shop.commit()
    shop.do("doctor")
    shop.move("reviewing")
    shop.do("judge", verdict="fail", findings=[{"summary": "Secrets are logged"}])
    assert "keep coming back" not in jkz("brief", issue="7", role="doctor")
    shop.to_review(issue="8")
    shop.do("judge", "8", verdict="fail", findings=[{"summary": "Secrets are logged"}])
    assert "| - Secrets are logged" in jkz("brief", issue="7", role="doctor").partition("keep coming back")[2]


def test_the_digest_has_a_revert_and_a_rejection_after_the_approval(shop, jkz):
    shop.to_gate()
    jkz("approve", issue="7")
    jkz("reject", issue="7", reason="No header.")
    shop.to_gate(issue="8")
    jkz("approve", issue="8")
    shop.git("switch", "-q", "main")
    jkz("merge", issues=["8"])
    jkz("revert", issue="8", reason="It exports nothing.")
    assert {each["what"] for each in jkz("digest")["failed"]} == {
        "was sent back after its approval: No header.",
        "was reverted: It exports nothing.",
    }


def test_the_digest_has_what_was_merged_what_waits_and_what_failed(shop, jkz, clock):
    shop.to_fixing()
    clock.advance(13 * HOUR)
    shop.move("blocked", reason="Which\ndelimiter?")
    commit = shop.to_gate(issue="8")
    jkz("approve", issue="8")
    jkz("complete", issue="8")
    to_plan(shop, "9")
    jkz.move("ready", "10", depends_on=["9"])
    jkz.move("ready", "11")

    digest = jkz("digest")
    assert [(each["issue"], each["commit"]) for each in digest["merged"]] == [("8", commit)]
    assert [(each["issue"], each["why"], each["command"]) for each in digest["waiting"]] == [
        ("7", "is blocked: Which delimiter?", "jkz unblock 7"),
        ("9", "waits for your approval", "jkz approve 9"),
        ("10", "depends on 9", None),
    ]
    assert [each["what"] for each in digest["failed"]] == ["was blocked: Which delimiter?"]
    earlier = jkz("digest", since="2d")["failed"][-1]
    assert earlier["what"] == "reviewing was failed by the judge: Secrets are logged"
    jkz.refused("invalid_arguments", "digest", since="yesterday")
