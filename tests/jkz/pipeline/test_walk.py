"""A seeded, stateful property test: agents and people act at random, and a referee checks whatever jkz accepts.

The referee restates the rules without the table or the guards, and learns only from the calls that were accepted.
"""

import random
from collections import Counter, defaultdict

import pytest

from jkz.config.workspace import Actor
from jkz.issues import agent_writes, people, status
from jkz.issues.inputs import Move, Write
from jkz.pipeline import steps, table
from jkz.pipeline.contributions import Contribution
from runa import CommandError
from tests.jkz.driver import only

STEPS = 6600
ACTOR = Actor("walker", "cli")
TURNS = {
    "planning": ["architect", "auditor", "curator"],
    "building": ["builder"],
    "reviewing": ["judge", "inspector"],
    "qa": ["sentinel", "lens"],
    "fixing": ["doctor"],
}
ROLES = [role for roles in TURNS.values() for role in roles]
CREATORS, CHALLENGERS = {"architect", "builder", "doctor"}, {"auditor", "judge", "sentinel"}
KINDS = [("feature", "standard"), ("bug", "standard"), ("feature", "quick")] * 3 + [
    ("feature", "light"),
    ("feature", "bare"),
]
ACTIONS = ["approve", "reject", "unblock", "complete", "cancel", "reopen"]


class Foul(Exception):
    """jkz accepted what the rules forbid."""


def rule(holds, what):
    if not holds:
        raise Foul(what)


class Referee:
    def __init__(self, issue_type, route, is_epic):
        self.is_epic = self.has_open_part = is_epic
        self.must_qa = (issue_type, route) == ("feature", "standard")
        self.route = route
        self.splits = False
        self.phase, self.round, self.left = "ready", 1, None
        self.said, self.rejected, self.used, self.approved = {}, False, Counter(), None

    @property
    def turns(self):
        if self.phase == "reviewing" and self.route != "standard":
            return ["judge"]
        if self.phase == "planning" and self.route == "light":
            return ["architect"]
        return TURNS.get(self.phase, [])

    @property
    def outcome(self):
        judges = [role for role in self.turns if role not in CREATORS]
        if self.rejected:
            return "failed"
        if self.phase not in ("planning", "reviewing", "qa") or any(role not in self.said for role in self.turns):
            return None
        if not judges:
            return "passed"
        challenge, confirmation = self.said[judges[0]], self.said[judges[-1]]
        dismissed = all(finding["id"] in confirmation.false_positives for finding in challenge.findings)
        return "passed" if confirmation.verdict == "pass" and (challenge.verdict == "pass" or dismissed) else "failed"

    @property
    def gate(self):
        if self.outcome == "passed" and not (self.phase == "reviewing" and self.must_qa):
            after_the_plan = "ready" if self.splits else "building"
            return after_the_plan if self.phase == "planning" else "approved"
        return None

    def enter(self, phase, entry):
        rule((entry["phase"], entry["round"]) == (phase, self.round + 1), f"expected a new round in {phase}")
        self.left, self.must_qa = self.phase, self.must_qa or phase == "qa"
        self.phase, self.round, self.said, self.rejected, self.approved = phase, self.round + 1, {}, False, None

    def contribution(self, given, named_round):
        rule(named_round in (None, self.round), "work for another round")
        rule(given.role in self.turns, "a role outside its phase")
        if given == self.said.get(given.role):
            return
        if given.role in CREATORS:
            rule(not any(each.verdict for each in self.said.values()), "a plan changed after a verdict")
            rule(not given.verdict, "a creator's verdict")
            rule(not self.gate, "a plan changed at its gate")
            self.splits = bool(given.parts) if given.report else self.splits
        else:
            self.judgement(given)
        if given.report or given.verdict:
            self.said[given.role] = given

    def judgement(self, given):
        rule(given.role not in self.said, "a second verdict")
        rule(not given.commit, "a judging role's commit")
        if given.verdict:
            earlier = self.turns[: self.turns.index(given.role)]
            rule(self.phase == "qa" or all(role in self.said for role in earlier), "a verdict out of turn")
            fails = [self.said[role] for role in CHALLENGERS & {*self.said} if self.said[role].verdict == "fail"]
            agrees = any(each["id"] not in given.false_positives for fail in fails for each in fail.findings)
            rule(given.findings or agrees or given.verdict == "pass", "a fail with no findings")
            rule(given.evidence or given.verdict == "fail" or given.role not in CHALLENGERS, "a bare pass")
        if given.false_positives:
            rule(given.evidence and given.role not in CHALLENGERS, "false positives with no standing")
            raised = [each["id"] for role in CHALLENGERS & {*self.said} for each in self.said[role].findings]
            rule({*given.false_positives} <= {*raised}, "false positives that nobody raised")

    def transition(self, move, named_round, entry):
        if self.approved and move.to == self.phase and named_round in (None, self.approved, self.round):
            return rule(entry["round"] == self.round, "an approval was applied twice")
        rule(named_round in (None, self.round), "a move from another round")
        allowed = {
            ("ready", "planning"): self.route != "bare" and not self.has_open_part,
            ("ready", "building"): self.route in ("quick", "bare") and not self.has_open_part,
            ("planning", "planning"): self.outcome == "failed",
            ("building", "reviewing"): "builder" in self.said,
            ("fixing", "reviewing"): "doctor" in self.said,
            ("reviewing", "qa"): self.outcome == "passed" and self.route in ("standard", "quick"),
            ("reviewing", "fixing"): self.outcome == "failed",
            ("qa", "fixing"): self.outcome == "failed",
            **{(phase, "blocked"): move.reason for phase in ("ready", *TURNS)},
        }
        rule(allowed.get((self.phase, move.to)), f"an agent went from {self.phase} to {move.to}")
        kind = "planning" if move.to == "planning" else self.phase
        counts = move.to in ("planning", "fixing") and not self.rejected
        self.used[kind] += counts
        return self.enter("blocked" if counts and self.used[kind] > 3 else move.to, entry)

    def action(self, action, shown, to, entry):
        rule(shown in (None, self.round), "a person's decision on another round")
        if action == "reject" and self.gate:
            self.rejected = True
            return
        is_finished_epic = self.phase == "ready" and self.is_epic and not self.has_open_part
        target = {
            "approve": self.gate,
            "reject": self.phase == "approved" and "fixing",
            "unblock": self.phase == "blocked" and to in (None, "ready", self.left) and (to or self.left),
            "complete": (self.phase == "approved" or is_finished_epic) and "completed",
            "cancel": self.phase not in ("completed", "cancelled") and "cancelled",
            "reopen": self.phase in ("completed", "cancelled") and "ready",
        }[action]
        rule(target, f"{action} in {self.phase}")
        self.enter(target, entry)
        if (action, target) == ("approve", "ready"):
            self.is_epic = self.has_open_part = True
        self.approved = self.round - 1 if action == "approve" else None
        if action == "unblock":
            self.used = Counter(planning=int(target == "planning"))


class Walk:
    def __init__(self, jkz, seed):
        self.jkz = jkz
        self.misled = 0  # steps from `next` that were refused
        self.random, self.arrows, self.exhausted = random.Random(seed), set(), set()

    def run(self):
        self.jkz.configure('[routes.bare]\nreviewing = ["judge"]\n')
        self.jkz("trust")
        self.workspace = self.jkz.workspace
        for number in range(STEPS // 200):
            kind, route = KINDS[number % len(KINDS)]
            part = self.jkz.reach("approved", f"part-{number}")["issue"] if number % 4 == 2 else None
            self.key, self.referee = f"W{number}", Referee(kind, route, is_epic=bool(part))
            self.strict = self.random.choice([None, None, *TURNS])  # the phase in which this issue mostly fails
            move = Move(
                "ready",
                issue_type=kind,
                route=route,
                depends_on=part and [part],
                labels=["epic"] if number == 2 else None,
            )
            self.entry = agent_writes.transition(self.workspace, Write(self.key), move, ACTOR)
            for step in range(200):
                self.may_split = step > 120  # An epic stays in ready, so the walk would learn no more from it.
                if part and step == 40:
                    self.jkz("complete", issue=part)
                    self.referee.has_open_part, self.entry = False, self.jkz.status(self.key)
                self.step()

    def step(self):
        before, obedient = self.entry, self.random.random() < 0.3
        try:
            self.follow_next() if obedient else self.random.choices([self.work, self.move, self.act], [5, 5, 2])[0]()
        except CommandError:
            self.misled += obedient
            assert status.version(self.workspace, self.key) == before["version"]
        if self.entry["round"] != before["round"]:
            self.arrows.add((before["phase"], self.entry["phase"]))
            self.exhausted |= {before["phase"]} if "diagnosis" in self.entry else set()

    def follow_next(self):
        rule(len({repr(step) for step in self.entry["next"]}) == len(self.entry["next"]), "one step was offered twice")
        step = self.random.choice(self.entry["next"] or [{"tool": None, "command": "jkz reopen"}])
        if step["tool"] is None:
            self.send_action(step["command"].split()[1], self.entry["round"], None)
        elif step["tool"] == "get_status":
            rule(self.referee.has_open_part, "told to wait for nothing")
        elif step["tool"] == "transition_phase":
            self.send_move(Move(step["arguments"]["to"]), step["arguments"]["round"])
        elif (role := step["arguments"]["role"]) in CREATORS:
            parts = self.sometimes([{"title": "Half"}], 0.5, []) if role == "architect" and self.may_split else []
            self.send_work(Contribution(role, report="Done", parts=parts), step["arguments"]["round"])
        elif self.random.random() < (0.8 if self.strict == self.entry["phase"] else 0.1):
            self.send_work(Contribution(role, "fail", findings=self.findings()), step["arguments"]["round"])
        else:
            raised = [each["id"] for said in self.referee.said.values() for each in said.findings]
            dismissed = [] if role in CHALLENGERS else raised[: self.random.choice([0, 0, 0, 1, 2])]
            given = Contribution(role, "pass", evidence="a.py:1", false_positives=dismissed)
            self.send_work(given, step["arguments"]["round"])

    def sometimes(self, value, chance, otherwise=None):
        return value if self.random.random() < chance else otherwise

    def some_round(self):
        return self.random.choice([None, None, self.entry["round"], self.entry["round"] - 1])

    def findings(self):
        return [{"summary": "It breaks", "id": name} for name in "ab"[: self.random.randint(1, 2)]]

    def work(self):
        role = self.random.choice(self.sometimes(TURNS.get(self.entry["phase"], ROLES), 0.85, ROLES))
        verdict = self.sometimes(self.random.choice(["pass", "pass", "fail"]), 0.1 if role in CREATORS else 0.85)
        given = Contribution(
            role,
            verdict,
            report=self.sometimes(f"Version {self.random.random()}", 0.8) if role in CREATORS else None,
            evidence=verdict and self.sometimes("a.py:1", 0.7),
            findings=self.sometimes(self.findings(), 0.7, []) if verdict == "fail" else [],
            false_positives=self.sometimes(self.random.choice([["a"], ["a", "b"]]), 0.4, []) if verdict else [],
            commit=self.sometimes("abc", 0.1),
        )
        self.send_work(given, self.some_round())

    def move(self):
        near = [target for source, target in NEAR if source == self.entry["phase"]]
        to = self.random.choice(self.sometimes(near, 0.7) or table.PHASES)
        self.send_move(Move(to, self.sometimes("Stuck", 0.3)), self.some_round())

    def act(self):
        action = self.random.choices(ACTIONS, [6, 6, 6, 2, 0.3, 2])[0]
        to = self.sometimes(self.random.choice(["ready", *TURNS]), 0.8) if action == "unblock" else None
        self.send_action(action, self.some_round(), to)

    def send_work(self, given, named_round):
        given = given._replace(
            findings=list(given.findings), false_positives=list(given.false_positives), parts=list(given.parts)
        )
        self.entry = agent_writes.contribute(self.workspace, Write(self.key, named_round), given, ACTOR)
        self.referee.contribution(given, named_round)

    def send_move(self, move, named_round):
        self.entry = agent_writes.transition(self.workspace, Write(self.key, named_round), move, ACTOR)
        self.referee.transition(move, named_round, self.entry)

    def send_action(self, action, shown, to):
        self.entry = people.act(self.workspace, action, self.key, ACTOR, round=shown, reason="No", to=to)
        self.referee.action(action, shown, to, self.entry)


def arrows(row):
    return {(source, target) for source in row.sources for target in row.targets}


NEAR = sorted({arrow for row in table.TABLE for arrow in arrows(row) if arrow[1] not in ("blocked", "cancelled")})


def test_no_sequence_of_actions_gets_round_the_rules(jkz):
    walk = Walk(jkz, seed=1)
    walk.run()
    assert [row for row in table.TABLE if not arrows(row) & walk.arrows] == []
    assert walk.misled == 0
    assert walk.exhausted >= {"planning", "reviewing", "qa"}


def weakened():
    """Each row, with one of its guards taken away."""
    for place, row in enumerate(table.TABLE):
        name = f"{row.sources[0]}-{row.targets[0]}"
        for need in row.needs:
            yield pytest.param(place, row._replace(needs=tuple(n for n in row.needs if n != need)), id=f"{name}-{need}")
        for guard in ("action", "attempt"):
            if getattr(row, guard):
                yield pytest.param(place, row._replace(**{guard: None}), id=f"{name}-{guard}")


@only("sqlite")
@pytest.mark.parametrize(("place", "row"), list(weakened()))
@pytest.mark.slow
def test_the_referee_notices_a_missing_guard(jkz, monkeypatch, place, row):
    monkeypatch.setattr(table, "TABLE", (*table.TABLE[:place], row, *table.TABLE[place + 1 :]))
    monkeypatch.setattr(steps, "MOVES", defaultdict(str))  # `next` now offers moves that it has no words for
    with pytest.raises(Foul):
        Walk(jkz, seed=1).run()
