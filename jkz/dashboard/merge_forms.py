"""Merging and reverting from a page. Both run checks, so both need a server that may run agents' code."""

from functools import partial

from jkz.config.workspace import Actor, Workspace
from jkz.dashboard.fields import Form, Question, number, seen_in
from jkz.forge import reverts
from jkz.issues import merging, people, records, reverting
from runa import CommandError, Context


def are_allowed(workspace: Workspace) -> bool:
    return workspace.settings.automations_enabled


def merge(workspace: Workspace, form: Form, actor: Actor) -> None:
    _check_allowed(workspace)
    if _was_just_completed(workspace, form):
        return
    issue = people.check_seen(workspace, form["issue"], seen_in(form))
    merges = merging.merge_all(workspace, [issue.key], actor, Context("http"), lambda _: bool(form.get("anyway")))
    [result] = merges["issues"]
    if result["status"] == "merged" or result.get("sent_back") or _was_just_completed(workspace, form):
        return
    if result["status"] == "refused":
        raise CommandError(f"Issue {issue.key} is not merged. {result['message']}")
    raise Question(
        title="It is not merged",
        text=f"{result['message']} Nothing has changed.",
        output=result.get("output"),
        agreement="Have the agents make the two work together",
        button="Send it back",
    )


def revert(workspace: Workspace, form: Form, actor: Actor) -> None:
    """The person agrees to one diff. If the base has moved since, they are asked again."""

    def agree(proposal: reverting.Proposal) -> None:
        start = proposal.diff["start"]
        if form.get("anyway") and form.get("start") == start:
            return
        cautions = [f"Issue {key} is completed, and depends on it." for key in proposal.dependents]
        if proposal.diff["truncated"]:
            cautions.append("The diff is too long to show whole.")
        if proposal.as_pull_request:
            outcome = f"opens a pull request into {proposal.base}"
        else:
            outcome = f"commits it to {proposal.base} and returns the issue to ready"
        raise Question(
            title=f"Revert issue {issue.key}?",
            text=f"jkz checks this change, and then {outcome}.",
            cautions=cautions,
            output=proposal.diff["diff"],
            fields={"start": start},
            agreement="Undo the issue with this change",
            button="Revert",
        )

    _check_allowed(workspace)
    issue = people.check_seen(workspace, form["issue"], seen_in(form))
    open_pull = partial(reverts.propose, workspace)
    reverting.revert(workspace, issue.key, form.get("reason", ""), actor, Context("http"), agree, open_pull)


def _check_allowed(workspace: Workspace) -> None:
    if not are_allowed(workspace):
        hint = "Use the terminal, or start the dashboard with JKZ_AUTOMATIONS_ENABLED=true."
        raise CommandError("That runs the checks, which this server may not do.", code="forbidden", hint=hint)


def _was_just_completed(workspace: Workspace, form: Form) -> bool:
    """As by the first click of a double click."""
    with workspace.store.read() as tx:
        issue = records.load(tx, records.key_of(form["issue"]))
    return issue.phase == "completed" and issue.round - 1 == number(form, "round")
