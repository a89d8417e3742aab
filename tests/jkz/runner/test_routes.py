"""How many agents `jkz run` starts on each route, and which run side by side. They are the scripted stand-in."""

from typing import NamedTuple

import pytest

from tests.jkz.crew import Crew
from tests.jkz.driver import only

pytestmark = only("sqlite")


@pytest.fixture
def crew(jkz):
    return Crew(jkz)


def run_and_approve(crew):
    while crew.waits_for() != "complete":
        crew.run()
        crew.jkz("approve", issue="1")


def test_on_light_a_note_a_failed_review_and_a_conflict_take_seven_runs(crew):
    jkz = crew.jkz
    crew.plays(
        builder=["note(brief=BRIEF); write('rows.txt', 'a;b\\n'); report()"],
        judge=["fail('It has no header')", "succeed()", "note(brief=BRIEF); succeed()"],
        doctor=["write('rows.txt', 'x;y a;b\\n'); report()", "write('rows.txt', 'x;y a;b c;d\\n'); report()"],
    )
    crew.add(route="light")
    crew.run()
    jkz("approve", issue="1", note="Separate with semicolons.")
    run_and_approve(crew)
    crew.commit({"rows.txt": "c;d\n"})
    assert jkz("merge", issues=["1"])["issues"][0]["status"] == "conflict"
    crew.run()
    jkz("approve", issue="1")
    jkz("merge", issues=["1"])

    roles = ["architect", "builder", "judge", "doctor", "judge", "doctor", "judge"]
    assert crew.turns() == [f"{role} done" for role in roles]
    assert (jkz.status("1")["phase"], crew.git("show", "main:rows.txt")) == ("completed", "x;y a;b c;d")
    first, last = crew.notes("brief")
    assert "Separate with semicolons." in first["brief"]
    assert "Separate with semicolons." in last["brief"]
    assert "Only the resolution of a conflict is new" in last["brief"]


class Figure(NamedTuple):
    route: str
    issue_type: str
    runs: int


FIGURES = [
    Figure("standard", "feature", 8),
    Figure("standard", "chore", 6),
    Figure("light", "feature", 3),
    Figure("quick", "feature", 2),
]


@pytest.mark.slow
@pytest.mark.parametrize("figure", FIGURES, ids=str)
def test_a_route_takes_the_runs_that_the_manual_gives(crew, figure):
    crew.add(route=figure.route, issue_type=figure.issue_type)
    run_and_approve(crew)
    assert len(crew.notes()) == figure.runs


def test_the_challengers_of_a_round_work_side_by_side_and_a_confirmer_after_them(crew, line):
    route = '[roles.security]\n[routes.careful]\nreviewing = ["judge", "inspector", "security"]\n'
    crew.hire(tables=route)
    waits = f"hold({line.getsockname()[1]})"
    crew.plays(judge=[f"{waits}; succeed()"], security=[f"{waits}; sys.exit(1)"])
    crew.add(route="careful")
    with crew.running() as runner:
        with line.accept()[0], line.accept()[0]:
            assert crew.turns() == ["builder done", "judge running", "security running"]
        assert runner.wait() == 0, runner.log
    assert crew.turns()[1:] == ["judge done", "security failed", "security done", "inspector done"]
    assert crew.waits_for() == "approve"
