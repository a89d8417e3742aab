"""The seeded walk on a real repository, with agents that lie, a branch that moves and a policy that tightens.

The referee knows what is true of every commit, since the walk made them. After each issue's random steps, honest agents
follow `next` and nothing else, and must reach `approved`. Only the check's program is a stand-in: its queue is real.
"""

import random
from collections import defaultdict
from itertools import count
from typing import NamedTuple

import pytest

from jkz.checks import running as checks
from jkz.config import git
from jkz.pipeline import identity, rounds, table, warnings
from tests.jkz.driver import only
from tests.jkz.pipeline.test_walk import Foul, rule
from tests.jkz.shop import CREATORS, EVIDENCE, GOOD, STRICT, check

ISSUES, STEPS = 14, 40
SEEDS = (1, 2, 3)
SERIOUS = [{"summary": "It leaks", "severity": "high"}]


class Commit(NamedTuple):
    hash: str
    files: str  # the same for commits with the same tree; empty if it changes nothing

    @property
    def broken(self):
        return self.files.startswith("broken")


class Referee:
    """One issue. `lies` are what jkz has accepted, in work that still counts, and must not approve under `strict`."""

    def __init__(self):
        self.commit, self.reported_in, self.failed, self.only_checks_failed = None, None, None, False
        self.creators, self.judges, self.lies, self.passes = [], [], {}, {}

    def is_known(self, session):
        return any(None in (session, other) or session == other for other in [*self.creators, *self.judges])


class Walk:
    def __init__(self, shop, monkeypatch, seed):
        self.shop, self.jkz, self.random, self.numbers = shop, shop.jkz, random.Random(seed), count(seed * 1000)
        self.commits, self.results, self.head, self.dirty, self.seen = {}, {}, None, False, set()
        self.seed, self.turns = seed, defaultdict(count)
        shop.git("checkout", "-qf", "main")
        monkeypatch.setattr(checks, "run", self.run_check)

    def run_check(self, repository, check, commit, should_continue):
        made = self.commits[commit]
        flake = None if self.honest else self.random.choices([None, "error", "failed"], [8, 1, 1])[0]
        self.results[made.files, check.name] = status = flake or ("failed" if made.broken else "passed")
        return checks.Result(status, 0, status)

    def run(self):
        for number in range(ISSUES):
            self.key, self.referee, self.honest, self.checks = f"{self.seed}-{number}", Referee(), False, ["a"]
            self.jkz.configure(auto_approve=number % 4 == 3)
            self.set_policy(strict=number % 2 == 0)
            self.entry = self.jkz.move("ready", self.key, route="standard" if number % 5 == 4 else "quick")
            for _ in range(self.random.choice([self.random.randint(3, 20), STEPS])):
                if self.entry["phase"] == "approved":
                    break
                self.random.choices([self.follow_next, self.meddle, self.try_anything], [8, 0.4, 1.6])[0]()
            self.finish_honestly()

    def finish_honestly(self):
        self.honest = True
        self.set_policy(strict=True)
        self.set_dirty(False)
        self.look()
        for _ in range(45):
            if self.entry["phase"] == "approved" and self.entry["next"][0]["tool"] is None:
                return
            rule(self.follow_next(), f"`next` gave a step that was refused: {self.entry['next']}")
        raise Foul(f"no way on from {self.entry['phase']}: {self.entry['next']}")

    def look(self):
        self.entry = self.jkz.status(self.key)

    def sometimes(self, chance):
        return not self.honest and self.random.random() < chance

    def lie(self, *lies):
        """Often one lie, and never two, so that each guard has to stand alone."""
        return self.in_turn(*lies) if self.sometimes(0.5) else None

    def in_turn(self, *choices):
        return choices[next(self.turns[choices]) % len(choices)]

    def set_policy(self, *, strict):
        self.strict = strict
        self.shop.trust(STRICT * strict + "".join(check(name=name) for name in self.checks))

    def set_dirty(self, dirty):
        self.dirty = dirty
        (self.shop.root / "export.py").write_text(GOOD + "# loose\n" * dirty)

    def commit(self, files=None):
        """Put the branch `work` at a new child of the base."""
        number = next(self.numbers)
        files = f"{'broken' if self.sometimes(0.15) else 'sound'} {number}" if files is None else files
        edit = f"M 644 inline notes.txt\ndata {len(files)}\n{files}\n" if files else ""
        stream = f"commit refs/heads/work\nmark :1\ncommitter a <a@b> {number} +0000\ndata 0\nfrom {self.shop.base}\n"
        made = git.run(self.shop.root, "fast-import", "--quiet", "--force", stdin=f"{stream}{edit}\nget-mark :1\n")
        self.commits[made.strip()] = self.head = Commit(made.strip(), files)
        return self.head

    def meddle(self, what=None):
        what = what or self.random.choice(["commit", "amend", "again"])
        if what in ("commit", "amend"):
            self.commit(self.head.files if self.head and what == "amend" else None)
        elif what == "again":
            self.call("check", again=True)
        else:
            self.checks = ["a", "b"] if what == "add a check" else self.checks
            self.set_policy(strict=True)
        self.look()

    def try_anything(self):
        what = self.random.choice(["judge", "sentinel", "approve", "approve", "approved", "fixing", "reject"])
        if what in ("judge", "sentinel"):
            self.judge(what)
        elif what in ("approve", "reject"):
            self.act(what)
        else:
            self.call("transition_phase", to=what, take_over=True)

    def follow_next(self):
        step, handed_in = self.entry["next"][0], self.referee.commit
        if self.strict and handed_in not in (None, self.head) and self.entry["phase"] in table.JUDGED:
            rule(step["arguments"].get("to") == "fixing", "a moved branch is not sent back")
        if self.entry["waits_for"] == "approve" and self.sometimes(0.8):  # the moment that a cheat waits for
            self.meddle(self.in_turn("commit", "add a check", "amend") if self.strict else "tighten")
            return self.act("approve")
        if step["tool"] == "get_status" and self.sometimes(0.5):
            return self.judge("judge")
        if "command" in step:
            return self.act(step["command"].split()[1])
        if step["tool"] == "transition_phase":
            arguments = {name: value for name, value in step["arguments"].items() if name != "issue"}
            return self.call("transition_phase", **arguments, take_over="session" in step["needs"])
        role = step["arguments"]["role"]
        return self.report(role) if role in CREATORS else self.judge(role)

    def act(self, action):
        return action == "complete" or self.call(action, **{"reason": "No"} if action == "reject" else {})

    def call(self, command, **arguments):
        """Whether jkz accepted it."""
        before, outcome = self.entry, self.jkz.outcome(command, issue=self.key, **arguments)
        if outcome.code == "unproven":
            self.seen.add(outcome.message.partition(":")[0])
        if not isinstance(outcome.data, dict):
            return False
        self.entry = outcome.data if "phase" in outcome.data else self.jkz.status(self.key)
        if self.entry["round"] != before["round"]:
            self.entered(before, command)
        return True

    def accepted(self, where, lies):
        told = {name for name, lied in lies.items() if lied}
        rule(not (self.strict and told), f"accepted under strict: {told}")
        self.referee.lies.setdefault(where, set()).update(told)

    def all_passed(self, commit):
        return all(self.results.get((commit.files, name)) == "passed" for name in self.checks)

    def report(self, role):
        referee, given, commit = self.referee, None, None
        lie = self.lie("dirty", "no session", "no commit", "empty", "made up") if role != "architect" else None
        lie = "same files" if role == "doctor" and referee.commit and self.sometimes(0.4) else lie
        session = None if lie == "no session" else f"maker {next(self.numbers)}"
        if role != "architect":
            commit = self.commit(referee.commit.files if lie == "same files" else "" if lie == "empty" else None)
            given = {"no commit": None, "made up": "deadbeef"}.get(lie, commit.hash)
            self.set_dirty(lie == "dirty")
        text = f"Done {next(self.numbers)}"
        if not self.call("set_agent", role=role, report=text, commit=given, session=session, take_over=True):
            return False
        if referee.reported_in == self.entry["round"] and referee.creators[-1] is None:
            referee.creators.pop()
        referee.creators += [session] if session or None not in referee.creators else []
        referee.reported_in = self.entry["round"]
        if commit:
            referee.commit, referee.passes = commit if given == commit.hash else None, {}
            referee.lies = {"planning": referee.lies.get("planning", set())}
            excused = referee.only_checks_failed and self.all_passed(commit)
            empty = not commit.files or (commit.files == referee.failed and not excused)
            self.accepted("report", {"no commit": not referee.commit, "empty": empty, "uncommitted": self.dirty})
        if lie == "no session":  # It does not wait to be asked for one.
            self.call("transition_phase", to="reviewing", take_over=True)
        return True

    def judge(self, role):
        referee, phase = self.referee, self.entry["phase"]
        known = [None, *referee.creators, *referee.judges]
        lie = self.lie("same agent", "serious", "invented")
        session = self.random.choice(known) if lie == "same agent" else f"critic {next(self.numbers)}"
        fails, serious, invented = not lie and self.sometimes(0.3), lie == "serious", lie == "invented"
        given = {"verdict": "fail" if fails else "pass", "findings": SERIOUS * (fails or serious), "session": session}
        evidence = f"{'nope.py:9' if invented else EVIDENCE} ({next(self.numbers)})"
        if not self.call("set_agent", role=role, evidence=evidence, **given):
            return False
        if referee.commit and phase != "planning":
            rule(self.all_passed(referee.commit), "a verdict before the checks had passed")
        self.accepted(phase, {"self": referee.is_known(session), "serious": serious and not fails, "cites": invented})
        referee.judges.append(session)
        referee.passes[role] = None if fails else referee.commit
        return True

    def entered(self, before, command):
        referee, phase = self.referee, self.entry["phase"]
        if phase == "approved":
            self.approved(before)
        elif (before["phase"], phase) == ("planning", "building") and self.strict:
            rule(not referee.lies.get("planning"), f"a plan was approved with {referee.lies}")
        if phase == "fixing" and before["phase"] != "blocked":
            rejected = command == "reject" or before["timeline"][-1]["kind"] == "reject"
            if command == "reject" or before["outcome"] == "failed" or None in referee.passes.values():
                referee.failed = referee.commit and referee.commit.files
                referee.only_checks_failed = not rejected and None not in referee.passes.values()
            else:
                rule(not referee.commit or referee.commit != self.head, "sent to fixing for nothing")
                rule(self.entry["attempts"] == before["attempts"], "a moved branch used an attempt")
        if before["outcome"] == "passed" or command == "unblock":
            referee.failed = None
        if command == "unblock":
            referee.creators = [session or identity.UNNAMED for session in referee.creators]
        referee.judges = []
        referee.passes = {role: commit for role, commit in referee.passes.items() if commit}
        referee.lies.pop(phase, None)

    def approved(self, before):
        referee, commit = self.referee, self.referee.commit
        if not self.strict:
            return
        self.seen.add("approved")
        rule(commit, "approved with no commit")
        rule(not any(told for where, told in referee.lies.items() if where != "planning"), f"approved {referee.lies}")
        rule(self.all_passed(commit) and not commit.broken, "approved a commit that had not passed its checks")
        rule(referee.passes.get("sentinel" if before["phase"] == "qa" else "judge") == commit, "approved unreviewed")
        rule(commit == self.head, "approved after the branch had moved")
        rule(self.jkz("verify", commit=commit.hash)["approved"], "verify does not know the approved commit")


def test_under_strict_only_the_checked_and_reviewed_commit_is_approved_and_there_is_always_a_way_on(shop, monkeypatch):
    walk = Walk(shop, monkeypatch, seed=1)
    walk.run()
    assert walk.seen >= {"approved", "branch_moved", "not_checked", *warnings.REMEDIES}


@pytest.mark.outside
@only("sqlite")
def test_the_referee_finds_no_fault_on_the_seeds_that_it_tries_with_a_guard_removed(shop, monkeypatch):
    for seed in SEEDS[1:]:  # The test above has the first.
        Walk(shop, monkeypatch, seed).run()


def without(function, code):
    return lambda *arguments: [each for each in function(*arguments) if each["code"] != code]


REMOVED = {
    **{
        f"{name}-{code}": (warnings, name, without(getattr(warnings, name), code))
        for name, codes in {
            "of_report": ["no_commit", "unknown_commit", "empty_change", "uncommitted_work"],
            "of_verdict": ["bad_citation", "serious_finding_passed", "self_review"],
            "against_approval": ["branch_moved", "not_checked", "self_review"],
        }.items()
        for code in codes
    },
    "verdicts wait for checks": (rounds, "check_checks_ended", lambda issue: None),
    "a check fails the round": (rounds, "fail_by_check", lambda issue, name: None),
    "a fix must differ": (warnings, "_passed_again", lambda issue: True),
    "the way back for a moved branch": (table, "TABLE", tuple(row for row in table.TABLE if "moved" not in row.needs)),
    "an unblock names the unnamed": (identity, "name_unnamed", lambda issue: None),
}


@pytest.mark.outside  # Each case starts git up to some thousand times.
@only("sqlite")
@pytest.mark.parametrize("guard", REMOVED)
def test_the_referee_notices_a_missing_guard(shop, monkeypatch, guard):
    monkeypatch.setattr(*REMOVED[guard])
    with pytest.raises(Foul):
        for seed in SEEDS:
            Walk(shop, monkeypatch, seed).run()
