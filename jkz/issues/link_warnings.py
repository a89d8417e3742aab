"""The warnings about an issue's counterparts on the forge. They are derived from the two states, and never stored."""

from collections.abc import Iterator

from jkz.config.forge import Forge
from jkz.config.policy import Policy
from jkz.issues import links, records
from jkz.issues.links import Link, RemoteIssue, RemotePull
from jkz.pipeline.issue import Change, Issue, Warning
from jkz.pipeline.table import CLOSED, JUDGED
from jkz.store import Transaction

HALTED = ("blocked", *CLOSED)
ONE_STORE = "One repository takes one store: let everybody use the same, through JKZ_DATABASE_URL or a server."
_Found = Iterator[tuple[str, str]]


def of_issue(tx: Transaction, policy: Policy, issue: Issue, later_head: str | None) -> tuple[Warning, ...]:
    """From what was last seen on the forge. With a `later_head`, the pipeline has a `branch_moved` of its own."""
    link = links.find(tx, issue.key)
    if not (policy.forge and link):
        return ()
    description = ""
    if "description" in links.untaken_edits(link):
        description = records.fetch(tx, issue.key)["description"] or ""
    found = derive(issue, description, link, policy.forge, policy.remote)
    if later_head:
        found.pop("branch_moved", None)
    return tuple(Warning(code=code, text=text) for code, text in found.items())


def derive(issue: Issue, description: str, link: Link, forge: Forge, git_remote: str | None) -> dict[str, str]:
    """Each warning's text, by its code."""
    found = {"unapproved_merge": link.alarm} if link.alarm else {}
    if link.remote_pull and issue.phase not in CLOSED:
        found.update(of_pull(issue, link.remote_pull, git_remote))
    if link.remote_issue:
        found.update(_of_state(issue, link, link.remote_issue, forge))
        found.update(_of_edits(issue, description, link, forge))
    if link.remote_issue and issue.phase not in CLOSED:
        found.update(_of_labels(issue, link.remote_issue, forge))
    return found


def base_of(change: Change, git_remote: str | None) -> str:
    """The forge's name for a change's base."""
    return change["base"].removeprefix(f"{git_remote}/")


def of_pull(issue: Issue, pull: RemotePull, git_remote: str | None) -> dict[str, str]:
    if issue.change:
        return dict(_of_pull(issue, issue.change, pull, git_remote))
    return {}


def _of_pull(issue: Issue, change: Change, pull: RemotePull, git_remote: str | None) -> _Found:
    name = f"Pull request {pull.number}"
    base = base_of(change, git_remote)
    is_misdirected = pull.base not in (None, base)
    is_current = pull.commit == change["commit"]
    refspec = f"{change['commit'][:12]}:refs/heads/{pull.branch}"
    if pull.state == "open" and is_misdirected:
        advice = f"Change its target back, or open another from {pull.branch} into {base}."
        yield "pull_retargeted", f"{name} goes into {pull.base}, and not into {base}. {advice}"
    if pull.state == "open" and is_current and issue.phase in JUDGED and pull.head not in (None, change["commit"]):
        head = str(pull.head)[:12]
        if pull.is_foreign:
            yield "branch_moved", f"{name} has gone on to {head}, which jkz has not reviewed."
        else:
            advice = f"`git push {git_remote} {refspec}` gives it the one that was handed in."
            yield "branch_moved", f"{name} is at the earlier commit {head}. {advice}"
    if pull.state == "merged" and is_current and is_misdirected and issue.phase == "approved":
        advice = (
            f"Open one from {pull.branch} into {base}, which jkz then follows. "
            f"Or run `jkz complete {issue.key}` once {base} has the code."
        )
        yield "merged_elsewhere", f"{name} was merged into {pull.base}, and not into {base}. {advice}"
    if pull.state in ("closed", "deleted") and is_current:
        what = "closed without a merge" if pull.state == "closed" else "deleted"
        advice = f"Reopen it, open another from {pull.branch}, or run `jkz cancel {issue.key}`."
        advice += " A new commit gets a new one."
        if git_remote:
            advice += f" If the branch was deleted, `git push {git_remote} {refspec}` restores it."
        yield "pull_closed", f"{name} was {what}. {advice}"


def _of_state(issue: Issue, link: Link, there: RemoteIssue, forge: Forge) -> _Found:
    cancel = f"`jkz cancel {issue.key}`"
    if there.state == "gone" and issue.phase not in CLOSED:
        advice = f"If the work should stop, run {cancel}."
        yield "gone_from_forge", f"The issue was deleted on {forge.name}, or moved. {advice}"
    if there.state == "closed" and issue.phase not in ("ready", *CLOSED):
        advice = f"Run {cancel} if it is not wanted any more, or reopen it there."
        yield "closed_on_forge", f"The issue was closed on {forge.name}. {advice}"
    # A link of the first format has the round 0, until a pass fills it in.
    if there.state == "open" and issue.phase in HALTED and link.reopened_in in (links.ROUND_NOT_RECORDED, issue.round):
        command = "unblock" if issue.phase == "blocked" else "reopen"
        yield "reopened_on_forge", f"It is open again on {forge.name}. `jkz {command} {issue.key}` takes it up again."


def _of_edits(issue: Issue, description: str, link: Link, forge: Forge) -> _Found:
    edits = links.untaken_edits(link)
    here = {"title": issue.title, "description": description}
    names = [name for name, value in here.items() if edits.get(name, value) != value]
    if names and issue.phase not in ("ready", *CLOSED):
        flags = " ".join(f"--{name} TEXT" for name in names)
        text = (
            f"Its {' and '.join(names)} changed on {forge.name} after the work began, and agents still have the old "
            f"text. Read it there. To take it over, give it to `jkz edit {issue.key} {flags}`."
        )
        yield "edited_on_forge", text


def _of_labels(issue: Issue, there: RemoteIssue, forge: Forge) -> _Found:
    if not there.is_labelled and there.state != "gone":
        advice = f"If the work should stop, run `jkz cancel {issue.key}`."
        yield "unlabelled_on_forge", f"The label {forge.label} was taken off on {forge.name}. {advice}"
    if there.stray_times > 1:
        sign = f"The label {there.stray_label} keeps coming back, so another jkz store seems to work on this issue."
        yield "other_store", f"{sign} {ONE_STORE}"
    elif there.first_label:
        sign = f"It had the label {there.first_label} already, so another jkz store may be working on it."
        yield "other_store", f"{sign} {ONE_STORE}"
