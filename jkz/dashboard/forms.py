"""What the forms of an issue's page do. Each sends back `seen`, and counts only if what it was shown with stands."""

from typing import get_args

from jkz import limits
from jkz.config.workspace import Actor, Workspace
from jkz.dashboard import merge_forms
from jkz.dashboard.fields import Form, Question, choice, seen_in
from jkz.forge import refresh
from jkz.issues import check_runner, commits, notes, people, status
from jkz.issues.status import Entry
from jkz.pipeline import proofs
from jkz.pipeline.contributions import Finding
from jkz.pipeline.table import Action
from jkz.text.digests import digest

COMMENT = "comment "  # A comment's field is named "comment COMMIT LOCATION".
ACTIONS = (*get_args(Action), "tell", "accept_base", "merge", "revert")


def act(workspace: Workspace, form: Form, actor: Actor) -> Entry:
    action = choice(form, "action", ACTIONS)
    key = form["issue"]
    seen = seen_in(form)
    match action:
        case None:
            raise limits.invalid("The form names no action.")
        case "tell":  # It holds whatever the agents have done meanwhile.
            text = form.get("reason", "")
            return notes.tell(workspace, key, text, actor, request_id=digest([seen, actor, text]))
        case "accept_base":
            _accept_failing_base(workspace, form, actor)
        case "merge":
            merge_forms.merge(workspace, form, actor)
        case "revert":
            merge_forms.revert(workspace, form, actor)
        case _:
            return _decide(workspace, action, form, actor)
    return status.one(workspace, key)["issues"][0]


def _decide(workspace: Workspace, action: Action, form: Form, actor: Actor) -> Entry:
    key = form["issue"]
    starts_again = action == "unblock" and form.get("to") == "ready"
    if starts_again and not form.get("anyway"):
        people.check_seen(workspace, key, seen_in(form))
        raise Question(
            title="Start again?",
            text=f"Issue {key} goes back to ready. Its plan, its commit and their verdicts no longer count.",
            agreement="Set its work aside",
            button="Start again",
        )
    if action == "complete" and not form.get("anyway") and (unmerged := commits.unmerged(workspace, key)):
        raise Question(
            title="Complete it without its commit?",
            text=unmerged,
            agreement="Close the issue without that commit",
            button="Complete anyway",
        )
    if action == "approve":
        refresh.before_approval(workspace, key)
    return people.act(
        workspace,
        action,
        key,
        actor,
        round=None,
        reason=form.get("reason"),
        to="ready" if starts_again else None,
        seen=seen_in(form),
        accept=[code for code in proofs.MUST_BE_READ if form.get(f"accept_{code}")],
        comments=_comments(form),
    )


def _accept_failing_base(workspace: Workspace, form: Form, actor: Actor) -> None:
    issue = people.check_seen(workspace, form["issue"], seen_in(form))
    if not (issue.change and proofs.waits_on_failing_base(issue)):
        raise limits.invalid(f"Issue {issue.key} does not wait on a base that fails.")
    check_runner.accept_base(workspace, issue.key, issue.change["tree"], actor)


def _comments(form: Form) -> list[Finding]:
    """The form's `commit` is the one that is rejected. A comment on another says so, since its line may have moved."""
    found = []
    for name, text in form.items():
        if not (name.startswith(COMMENT) and text.strip()):
            continue
        commit, _, location = name.removeprefix(COMMENT).partition(" ")
        if commit != form.get("commit"):
            location += f" (of commit {commit[:12]})"
        limits.at_most("comment", len(text.strip()), limits.NOTE, "characters")
        limits.at_most("location", len(location), limits.TITLE, "characters")
        found.append(Finding(summary=text.strip(), location=location))
    limits.at_most("comments", len(found), limits.FINDINGS, "comments")
    return found


def written(form: Form) -> str:
    """All that a person typed into a form, to show where the form itself cannot be shown again."""
    texts = [form.get(name, "") for name in ("title", "description", "reason")]
    texts += [f"{name.split(' ', 2)[-1]}: {text}" for name, text in form.items() if name.startswith(COMMENT)]
    return "\n\n".join(filter(None, texts))
