"""The steps that bring an issue and its counterparts on the forge into line. It does no I/O.

The steps that change the store come first. The rest are planned from the state that those leave.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from jkz.forge import statuses
from jkz.forge.states import (
    Incoming,
    Local,
    OpenIssue,
    OpenPull,
    Outgoing,
    Push,
    Remote,
    Result,
    SetLabel,
    SetStatus,
    Step,
    Take,
    TakeResult,
    WriteComment,
)
from jkz.issues import link_warnings, links
from jkz.issues.links import RemotePull
from jkz.pipeline.table import CLOSED, JUDGED
from jkz.text.digests import digest

PROBLEMS = ("unapproved_merge", "merged_elsewhere", "gone_from_forge")  # the warnings that a pass exits 1 for
NO_CI = "The pull request conflicts with its base, so no CI may start. `jkz run` has a doctor resolve that."
LONGEST_LIST_OF_CHECKS = 2000
ROUND_IF_CANCELLED_IN_READY = 2  # Registering is round 1, and each change of phase adds one.

Rule = Callable[[Local, Remote], Iterator[Incoming]]


def plan(local: Local, remote: Remote) -> list[Step]:
    local = replace(local, link=replace(local.link, remote_issue=remote.issue, remote_pull=remote.pull))
    steps: list[Step] = []
    # A merge comes before a closing, since it may be what closed the issue.
    rules: list[Rule] = [_adoption, _merge, _closing, _edits, results, _news]
    for rule in rules:
        for step in list(rule(local, remote)):
            steps.append(step)
            local = apply_step(local, step)
    return [*steps, *commit_statuses(local, remote), *_openings(local, remote), *_label_and_comment(local, remote)]


def apply_step(local: Local, step: Incoming) -> Local:
    """The state that a step leaves, as far as later steps depend on it. A `comment` of None must be written anew."""
    if isinstance(step, TakeResult):
        job = local.checks[step.name]
        comment = local.comment if job.result.status == step.result.status else None
        checks = local.checks | {step.name: job._replace(result=step.result)}
        issue = replace(local.issue, checks=local.issue.checks | {step.name: step.result.status})
        return replace(local, issue=issue, checks=checks, comment=comment)
    edits = dict(step.edits)
    description = edits.pop("description", local.description)
    issue = replace(local.issue, **edits, pr=step.pr or local.issue.pr)
    if step.move:
        blocked_from = issue.phase if step.move == "blocked" else None
        issue = replace(issue, phase=step.move, blocked_from=blocked_from, round=issue.round + 1)
    comment = None if step.move or "told" in step.link else local.comment
    return replace(local, issue=issue, description=description, link=replace(local.link, **step.link), comment=comment)


def _adoption(local: Local, remote: Remote) -> Iterator[Take]:
    """Make the pull request the issue's own: one that has replaced another, or one that `jkz reopen` has cleared."""
    pull = remote.pull
    if not (pull and pull.url) or pull.url == local.issue.pr:
        return
    if local.issue.pr and pull.earlier:
        note = f"Pull request {pull.number} takes the place of {pull.earlier[-1]}: {pull.url}"
        yield Take(pr=pull.url, note=note, line=note)
    elif local.link.merged != pull.number and local.issue.phase in (*JUDGED, "fixing"):
        yield Take(pr=pull.url, note=f"Its pull request is {pull.number}: {pull.url}")


def _merge(local: Local, remote: Remote) -> Iterator[Take]:
    """Only the approved commit, merged into its base, completes the issue."""
    pull = remote.pull
    if not (pull and pull.state == "merged") or local.link.merged == pull.number:
        return
    issue = local.issue
    merged = f"Pull request {pull.number} was merged"
    approved = issue.change if issue.phase in ("approved", "completed") else None
    if not approved or pull.head != approved["commit"]:
        yield Take(link={"merged": pull.number, "alarm": f"{merged} {_why_unapproved(local, pull)}"})
    elif issue.phase == "approved" and pull.base == link_warnings.base_of(approved, local.git_remote):
        yield Take(link={"merged": pull.number}, move="completed", note=f"{merged}.", line=f"Completed. {merged}.")
    else:
        yield Take(link={"merged": pull.number})


def _why_unapproved(local: Local, pull: RemotePull) -> str:
    head = pull.head or ""
    instead = f"the issue is in {local.issue.phase}"
    if local.commit and local.issue.phase in ("approved", "completed"):
        instead = f"the approved commit is {local.commit[:12]}"
    is_approved_by_a_person = local.commits.get(head) == "person"
    if is_approved_by_a_person:
        return (
            f"at commit {head[:12]}, which was approved before the work went on: {instead}. "
            "The later work is not in that merge."
        )
    if head in local.ever_approved:  # The protection may well have worked: the merge can have come first.
        return f"at commit {head[:12]}, whose approval has been withdrawn: {instead}. Review or revert that merge."
    return (
        f"WITHOUT APPROVAL, at commit {head[:12]}: {instead}. "
        "Review or revert that merge, and require jkz's status in the branch's protection."
    )


def _closing(local: Local, remote: Remote) -> Iterator[Take]:
    """It acts once for each closing, so that a person can unblock or reopen the issue."""
    if not (remote.issue and remote.is_pull_current):
        return
    issue = local.issue
    if remote.issue.state == "open" and local.link.closed:
        if issue.phase in link_warnings.HALTED:
            line = None
        else:
            line = f"It is open again on {local.forge.name}."
        yield Take(link={"closed": False, "reopened_in": issue.round}, line=line)
    elif remote.issue.state == "closed" and not local.link.closed:
        reason = f"The issue was closed on {local.forge.name}."
        if issue.phase in ("approved", *link_warnings.HALTED):
            yield Take(link={"closed": True})
        elif issue.phase == "ready":
            yield Take(link={"closed": True}, move="cancelled", note=reason, line=f"Cancelled. {reason}")
        else:
            yield Take(link={"closed": True}, move="blocked", note=reason, line=f"Blocked. {reason}")
    elif local.link.reopened_in == links.ROUND_NOT_RECORDED:
        yield Take(link={"reopened_in": issue.round})


def _edits(local: Local, remote: Remote) -> Iterator[Take]:
    """Only an issue in ready follows an edit, since anybody may have made it."""
    here = {**vars(local.issue), "description": local.description}
    edits = links.untaken_edits(local.link)
    if local.issue.phase != "ready":  # Later, an edit is only noted as taken if the issue has that value already.
        edits = {name: value for name, value in edits.items() if value == here[name]}
    if edits:
        taken = local.link.taken | {name: digest(value) for name, value in edits.items()}
        changed = {name: value for name, value in edits.items() if value != here[name]}
        line = f"Edited: {', '.join(changed)}." if changed else None
        yield Take(link={"taken": taken}, edits=changed, line=line)


def results(local: Local, remote: Remote) -> Iterator[TakeResult]:
    if remote.checked != local.commit or local.issue.phase in CLOSED:
        return
    for name, job in local.checks.items():
        result = remote.results.get(name)
        has_ended = job.result.status in ("passed", "failed")
        if has_ended and (result is None or result.status == job.result.status):
            continue
        if result is None and job.result.status == "running" and remote.results_problem:
            result = Result("running", remote.results_problem)
        result = result or _no_result(remote, job.is_overdue)
        if result != job.result:
            yield TakeResult(name, result)


def _no_result(remote: Remote, is_overdue: bool) -> Result:
    if remote.pull and remote.pull.conflicts:
        return Result("pending", NO_CI)
    if not is_overdue:
        return Result("pending", remote.results_problem)
    others = ", ".join(sorted(remote.results))[:LONGEST_LIST_OF_CHECKS] or "none"
    hint = remote.results_problem or "Push the commit, start your CI, or correct `checks` in [forge]."
    return Result("error", f"The forge has no check of this name after 30 minutes. It has: {others}. {hint}")


def _news(local: Local, remote: Remote) -> Iterator[Take]:
    """Put into the timeline each warning that has come or gone, and what else is new on the pull request."""
    warnings = link_warnings.derive(local.issue, local.description, local.link, local.forge, local.git_remote)
    if local.commit in remote.missing:  # The pull request is about to get it.
        warnings.pop("branch_moved", None)
    texts = dict(warnings)
    digests = {code: digest(text) for code, text in warnings.items()}
    if (pull := remote.pull) and pull.comments:
        noun = "comment" if len(pull.comments) == 1 else "comments"
        texts["review_comments"] = f"Pull request {pull.number} has {len(pull.comments)} review {noun}."
        digests["review_comments"] = digest(pull.comments)
    if pull and pull.conflicts:
        texts["pull_conflicts"] = f"Pull request {pull.number} conflicts with {pull.base}."
        digests["pull_conflicts"] = digest(pull.head)
    told = local.link.told
    for code in sorted(told.keys() - texts.keys()):
        told = {name: seen for name, seen in told.items() if name != code}
        yield Take(link={"told": told}, note=f"{code}: It no longer applies.")
    has_stray_label = bool(remote.issue and remote.issue.stray_times > 1)
    for code, text in texts.items():
        if told.get(code) != digests[code]:
            told = told | {code: digests[code]}
            note = f"{code}: {text}" if code in warnings else text
            is_problem = code in PROBLEMS or (code == "other_store" and has_stray_label)
            yield Take(link={"told": told}, note=note, line=text, is_problem=is_problem)


def commit_statuses(local: Local, remote: Remote) -> Iterator[Push | SetStatus]:
    """The earliest commit comes first, so that an approval is withdrawn before another is given."""
    change = local.issue.change
    for commit in local.commits:
        if commit not in remote.statuses:  # It was handed in after the forge was read.
            continue
        if commit in remote.missing:
            if not (change and commit == change["commit"] and local.issue.phase in JUDGED):
                continue
            yield Push(commit, change["branch"])
        if status := statuses.due(local, remote.pull, commit, remote.statuses[commit]):
            yield SetStatus(commit, status)


def _openings(local: Local, remote: Remote) -> Iterator[Outgoing]:
    """A pull request that has ended is followed by another only for a new commit."""
    if local.epic and not remote.issue and local.issue.phase not in CLOSED:
        yield OpenIssue(local.epic)
    change = local.issue.change
    if not (local.git_remote and change and remote.is_pull_current and local.issue.phase in (*JUDGED, "fixing")):
        return
    if change["commit"] in remote.missing and local.issue.phase == "fixing":
        return
    pull = remote.pull
    if pull and pull.branch == change["branch"] and (pull.state == "open" or pull.commit == change["commit"]):
        return
    yield OpenPull(change["commit"], change["branch"], link_warnings.base_of(change, local.git_remote))


def _label_and_comment(local: Local, remote: Remote) -> Iterator[Outgoing]:
    if not remote.issue or remote.issue.state == "gone":
        return
    label = f"jkz:{local.issue.phase}"
    if remote.issue.phase_labels != [label]:
        yield SetLabel(remote.issue.number, label)
    if needs_comment(local) and (local.comment is None or digest(local.comment) != local.link.comment_digest):
        yield WriteComment(remote.issue.number)


def needs_comment(local: Local) -> bool:
    """An issue that nobody has worked on gets none, so that a first pass does not notify a whole backlog."""
    issue = local.issue
    is_untouched = issue.phase == "ready" or (issue.phase == "cancelled" and issue.round == ROUND_IF_CANCELLED_IN_READY)
    return bool(local.link.marker) or not is_untouched
