"""What jkz's own status on each of an issue's commits should be. It does no I/O."""

from jkz.forge.states import Local, Status
from jkz.issues.links import RemotePull
from jkz.pipeline import rounds
from jkz.pipeline.table import JUDGED

APPROVED = Status("success", "A person has approved this commit.")
AUTOMATIC = Status("pending", "It was approved automatically, and no person has approved it.")
UNDER_REVIEW = Status("pending", "It is under review.")
CHECK_UNFINISHED = Status("pending", "It was approved, but a check has not passed.")
CHECK_FAILED = Status("failure", "A check has failed since the approval.")
BRANCH_MOVED = Status("failure", "The branch has gone on since the approval.")
NOT_APPROVED = Status("failure", "It has failed, or was rejected, replaced or withdrawn.")
UNKNOWN = Status("unknown", "")  # after a request that got no answer
RANKS = {"failure": 0, "pending": 1, "success": 2}


def deserved(local: Local, pull: RemotePull | None, commit: str) -> Status:
    """Only the issue's current commit can have a success, and only while all that the person saw still holds."""
    issue = local.issue
    if commit != local.commit:
        return NOT_APPROVED
    approval = local.commits.get(commit)
    if approval == "person" and issue.phase == "completed":
        return APPROVED
    if approval == "person" and issue.phase == "approved":
        return _since_approval(local, pull)
    has_failed = rounds.outcome(issue) == "failed" or _has_failed_check(local)
    if (issue.blocked_from or issue.phase) not in JUDGED or has_failed:
        return NOT_APPROVED
    return AUTOMATIC if approval == "automatic" else UNDER_REVIEW


def _since_approval(local: Local, pull: RemotePull | None) -> Status:
    has_foreign_head = pull and pull.state == "open" and pull.head and pull.head not in local.commits
    if local.later_head or has_foreign_head:
        return BRANCH_MOVED
    if _has_failed_check(local) or "failed" in local.issue.checks.values():
        return CHECK_FAILED
    if any(job.result.status != "passed" for job in local.checks.values()):
        return CHECK_UNFINISHED
    return APPROVED


def _has_failed_check(local: Local) -> bool:
    return any(job.result.status == "failed" for job in local.checks.values())


def due(local: Local, pull: RemotePull | None, commit: str, there: Status | None) -> Status | None:
    """The status to set on a commit that has `there`, or None if that one can stay."""
    if commit in local.shared:
        is_stale_success = may_be_success(there) and local.shared[commit] != APPROVED
        return local.shared[commit] if is_stale_success else None
    status = deserved(local, pull, commit)
    issue = local.issue
    is_just_reported = (issue.blocked_from or issue.phase) == "building" or issue.report_round == issue.round
    if there is None and status == NOT_APPROVED and (is_just_reported or commit != local.commit):
        return None
    return None if status == there else status


def may_be_success(there: Status | None) -> bool:
    return there is not None and there.state in ("success", UNKNOWN.state)
