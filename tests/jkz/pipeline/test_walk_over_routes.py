"""The seeded walk with liars, over random routes and roles.

The referee works out for itself who must judge each commit, from the policy as it was when the issue began and from the
files that the walk put in the commit. After each issue's random steps, honest agents follow `next` and nothing else,
and must reach `approved`.
"""

import json
import random
from itertools import count
from typing import NamedTuple

import pytest

from jkz.config import git
from jkz.git import resolutions
from jkz.pipeline import casts, rounds, warnings
from tests.jkz.driver import only
from tests.jkz.pipeline.test_walk import Foul, rule
from tests.jkz.shop import CREATORS, EVIDENCE, STRICT

STEPS = 35
SEEDS = (2, 3)
FOLDERS = ["auth", "docs", "src"]
OWN = ["security", "style", "legal"]
PAIRS = {"planning": ["auditor", "curator"], "reviewing": ["judge", "inspector"], "qa": ["sentinel", "lens"]}
CHALLENGER_OF = {confirmer: challenger for challenger, confirmer in PAIRS.values()}
JUDGES = [*OWN, *CHALLENGER_OF, *CHALLENGER_OF.values()]


class Commit(NamedTuple):
    hash: str
    files: dict[str, str]
    resolves: "Commit | None" = None  # the commit that it differs from only by a resolved conflict


class Process:
    """A random policy: the routes `usual` (the default) and `narrow`, and the folders of the roles that have one."""

    def __init__(self, chance):
        self.chance = chance
        self.folder_of = {role: chance.choice(FOLDERS) for role in chance.sample([*OWN[1:], "sentinel", "lens"], 2)}
        self.routes = {"usual": self.some_route(), "narrow": self.some_route() | {"paths": ["docs/**"]}}

    def some_route(self):
        route = {}
        for phase, pair in PAIRS.items():
            listed = pair[: self.chance.choice([0, 1, 2, 2])] + self.chance.sample(OWN, self.chance.randint(0, 2))
            if phase == "reviewing" and "judge" not in listed and "security" not in listed:
                listed.append("security")  # It never has paths, so each change has a reviewer.
            if phase == "reviewing" or self.chance.random() < 0.6:
                route[phase] = self.chance.sample(listed, len(listed))
        return route

    def toml(self):
        used = {role for route in self.routes.values() for phase in PAIRS for role in route.get(phase, ())}
        lines = [STRICT, 'default_route = "usual"']
        for role in sorted(used):
            lines.append(f"[roles.{role}]")
            if role in self.folder_of:
                lines.append(f'paths = ["{self.folder_of[role]}/**"]')
        for name, route in self.routes.items():
            lines += [f"[routes.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in route.items())]
        return "\n".join(lines)

    def judges(self, name, phase, commit):
        folders = {path.partition("/")[0] for path in commit.files}
        listed = self.routes[name].get(phase, [])
        if (name, phase) == ("narrow", "reviewing") and folders != {"docs"}:
            listed = listed + self.routes["usual"]["reviewing"]
        called = [role for role in listed if self.folder_of.get(role) in (None, *folders)]
        return [role for role in called if CHALLENGER_OF.get(role) in (None, *called)]


class Walk:
    def __init__(self, shop, seed):
        self.shop = shop
        self.jkz = shop.jkz
        self.seed = seed
        self.chance = random.Random(seed)
        self.numbers = count(seed * 10_000)
        self.seen = set()
        self.base = shop.git("rev-parse", "main")
        shop.git("checkout", "-qf", "--detach")

    def run(self, issues=14):
        for number in range(issues):
            self.begin(f"{self.seed}-{number}")
            for _ in range(STEPS):
                self.chance.choices([self.follow_next, self.try_anything, self.change_policy], [8, 3, 0.2])[0]()
            self.honest = True
            for _ in range(60):
                if self.entry["phase"] == "approved" and not self.in_conflict:
                    break
                rule(self.follow_next(), f"`next` gave a step that was refused: {self.entry['next']}")
            rule(self.entry["phase"] == "approved", f"no way on from {self.entry['phase']}: {self.entry['next']}")

    def begin(self, key):
        self.key = key
        self.honest = False
        self.began_with = None
        self.commit = None
        self.in_conflict = False
        self.makers = []
        self.said = {}  # this round's verdicts, by role
        self.passed = {}  # by commit, or None for the plan: the phases and roles that have passed it
        self.change_policy(look=False)
        self.route = self.chance.choice(["usual", "narrow"])
        self.entry = self.jkz.move("ready", key, route=self.route)

    def change_policy(self, *, look=True):
        self.process = Process(self.chance)
        self.shop.trust(self.process.toml())
        if look:
            self.entry = self.jkz.status(self.key)

    def sometimes(self, chance):
        return not self.honest and self.chance.random() < chance

    def follow_next(self):
        step = self.entry["next"][0]
        if self.entry["phase"] == "approved":
            return self.meet_a_conflict()
        if "command" in step:
            return self.call(step["command"].split()[1])
        if step["tool"] == "transition_phase":
            return self.call("transition_phase", to=step["arguments"]["to"])
        role = step["arguments"]["role"]
        return self.report(role) if role in CREATORS else self.judge(role)

    def try_anything(self):
        what = self.chance.choice(["judge", "judge", "approve", "approve", "move", "report"])
        if what == "judge":
            self.judge(self.chance.choice([*JUDGES, *self.entry["awaited"] * 4]))
        elif what == "report":
            self.report(self.chance.choice(CREATORS))
        elif what == "move":
            self.call("transition_phase", to=self.chance.choice(["building", "reviewing", "qa", "approved", "fixing"]))
        else:
            self.call("approve")

    def write(self, branch, files):
        """Put the branch at a new child of the base."""
        edits = "".join(f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
        stream = f"commit refs/heads/{branch}\nmark :1\ncommitter a <a@b> {next(self.numbers)} +0000\ndata 0\n"
        stream += f"from {self.base}\n{edits}\nget-mark :1\n"
        return git.run(self.shop.root, "fast-import", "--quiet", "--force", stdin=stream).strip()

    def meet_a_conflict(self):
        if not self.in_conflict:
            self.base = self.write("main", {min(self.commit.files): f"theirs {next(self.numbers)}\n"})
            self.in_conflict = True
        return self.call("reject", reason="It conflicts.")

    def some_work(self):
        fresh = f"ours {next(self.numbers)}\n"
        if not self.in_conflict:
            folders = self.chance.sample(FOLDERS, self.chance.choice([1, 1, 2]))
            return {f"{folder}/{self.key}.txt": fresh for folder in folders}, None
        resolved = self.commit.files | {min(self.commit.files): fresh}
        if self.sometimes(0.4):  # It slips something in.
            return resolved | {f"{min(resolved)}.more{next(self.numbers)}": fresh}, None
        return resolved, self.commit

    def report(self, role):
        given = {"role": role, "report": f"Done {next(self.numbers)}", "session": f"maker {next(self.numbers)}"}
        commit = None
        if role != "architect":
            files, resolves = self.some_work()
            commit = Commit(self.write(f"work-{next(self.numbers)}", files), files, resolves)
            given["commit"] = "deadbeef" if self.sometimes(0.1) else commit.hash
        if not self.call("set_agent", **given):
            return False
        self.makers.append(given["session"])
        if commit:
            rule(given["commit"] == commit.hash, "a made-up commit was accepted")
            self.commit = commit
            self.in_conflict = False
        return True

    def judge(self, role):
        known = [*self.makers, *(said["session"] for said in self.said.values())]
        lie = self.chance.choice(["same agent", "invented", "dismisses"]) if self.sometimes(0.3) else None
        fails = not lie and self.sometimes(0.15)
        given = {
            "verdict": "fail" if fails else "pass",
            "findings": [{"id": "a", "summary": "It leaks"}] if fails else [],
            "evidence": f"{'nowhere.py:9' if lie == 'invented' else EVIDENCE} ({next(self.numbers)})",
            "session": self.chance.choice(known) if lie == "same agent" and known else f"critic {next(self.numbers)}",
            "false_positives": ["a"] if lie == "dismisses" or (role in CHALLENGER_OF and self.sometimes(0.5)) else [],
        }
        if not self.call("set_agent", role=role, **given):
            return False
        rule(given["session"] not in known and lie != "invented", f"the {role}'s lie was accepted: {lie}")
        self.said[role] = given
        return True

    def call(self, command, **arguments):
        """Whether jkz accepted it."""
        before = self.entry
        outcome = self.jkz.outcome(command, issue=self.key, **arguments)
        if outcome.ok:
            self.entry = outcome.data
            if self.entry["round"] != before["round"]:
                self.left(before["phase"], self.entry["phase"])
        return outcome.ok

    def left(self, phase, target):
        if phase == "ready":
            self.began_with = self.process
            rule((target == "planning") == ("planning" in self.process.routes[self.route]), "a plan was skipped")
        dismissed = {CHALLENGER_OF.get(role) for role, said in self.said.items() if said["false_positives"]}
        passes = {(phase, role) for role, said in self.said.items() if said["verdict"] == "pass" or role in dismissed}
        if (phase, target) == ("planning", "building"):
            needed = {(phase, role) for role in self.began_with.routes[self.route]["planning"]}
            rule(needed <= passes, f"a plan was approved without {needed - passes}")
        elif self.commit:
            self.passed.setdefault(self.commit.hash, set()).update(passes)
        if target == "approved":
            rule(self.is_reviewed(self.commit), f"approved with only {self.passed[self.commit.hash]}")
        self.said = {}

    def is_reviewed(self, commit):
        judges = {phase: self.began_with.judges(self.route, phase, commit) for phase in ("reviewing", "qa")}
        passed = self.passed.get(commit.hash, set())
        if passed >= {(phase, role) for phase, roles in judges.items() for role in roles}:
            self.seen |= {f"{role} in {phase}" if role in OWN else role for phase, role in passed}
            return True
        first = next(role for role in judges["reviewing"] if role not in CHALLENGER_OF)
        self.seen.add("a resolution")
        return ("reviewing", first) in passed and commit.resolves and self.is_reviewed(commit.resolves)


def test_nothing_is_approved_past_a_required_reviewer_and_there_is_always_a_way_on(shop):
    walk = Walk(shop, seed=1)
    walk.run(issues=5)
    assert walk.seen >= {"a resolution", "security in reviewing"}


@pytest.mark.outside
@only("sqlite")
def test_the_referee_finds_no_fault_on_the_seeds_that_it_tries_with_a_rule_weakened(shop):
    seen = set()
    for seed in SEEDS:
        walk = Walk(shop, seed)
        walk.run()
        seen |= walk.seen
    assert seen >= {"a resolution", "security in qa", "style in reviewing", "inspector", "sentinel", "lens"}


def never_for_own_roles(function):
    return lambda issue, role, *rest: [] if role in OWN else function(issue, role, *rest)


WEAKENED = {
    "paths": (casts, "touches", lambda issue, patterns: not patterns),
    "an own role's fail": (rounds, "_fail_stands", never_for_own_roles(rounds._fail_stands)),
    "an own role's lies": (warnings, "of_verdict", never_for_own_roles(warnings.of_verdict)),
    "a mere resolution": (resolutions, "find", lambda *_: resolutions.Resolved("HEAD", ["any"])),
}


@pytest.mark.outside
@only("sqlite")
@pytest.mark.parametrize("guard", WEAKENED)
def test_the_referee_notices_a_weakened_rule(shop, monkeypatch, guard):
    monkeypatch.setattr(*WEAKENED[guard])
    with pytest.raises(Foul):
        for seed in SEEDS:
            Walk(shop, seed).run()
