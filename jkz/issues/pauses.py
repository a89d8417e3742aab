"""Why an issue stands still, in the words that `jkz run` and `jkz digest` give a person."""

from typing import NamedTuple

from jkz.issues import records
from jkz.pipeline import engine, guards, proofs
from jkz.pipeline.issue import Issue
from jkz.store import Transaction


class Explanation(NamedTuple):
    """`why` goes on from "Issue 7". `command` is what a person runs to move it on."""

    why: str
    command: str | None = None


def explain(tx: Transaction, issue: Issue, upcoming: engine.AskPerson | engine.AwaitIssues) -> Explanation:
    if isinstance(upcoming, engine.AskPerson):
        return _for_a_person(issue, upcoming.command)
    for key in upcoming.keys:
        if records.load(tx, key).phase == "cancelled":
            why = f"depends on {key}, which is cancelled. Reopen that, or drop the dependency"
            return Explanation(why, f"jkz edit {issue.key} --depends-on ...")
    return Explanation(f"depends on {guards.some_keys(upcoming.keys)}")


def _for_a_person(issue: Issue, command: engine.PersonsCommand) -> Explanation:
    typed = f"jkz {command} {issue.key}"
    match command:
        case "trust":
            return Explanation("waits for the policy to be trusted", "jkz trust")
        case "hand-back":
            return Explanation(f"was taken by {issue.taken_by}", f"{typed} --report TEXT")
        case "check" if proofs.waits_on_failing_base(issue):
            return Explanation("fails only what the base fails too", proofs.command_to_accept(issue.key))
        case "check":
            return Explanation("has a check that could not run", typed)
        case "approve":
            return Explanation("waits for your approval", typed)
        case "reject":
            return Explanation("has passed, but its warnings forbid an approval", f"{typed} --reason TEXT")
        case "unblock":
            return Explanation(f"is blocked: {issue.reason}", typed)
        case "complete" if issue.phase == "ready":
            return Explanation("is an epic whose parts are done", typed)
        case "complete":
            return Explanation("is approved, and waits to be merged", f"jkz merge {issue.key}")
