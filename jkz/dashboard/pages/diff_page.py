"""The page of an issue's diff: the whole change, or what came after a round."""

import math

from jkz import limits
from jkz.config.workspace import Workspace
from jkz.dashboard.fields import number
from jkz.dashboard.pages import Query, Values, diff_files, reviews
from jkz.dashboard.pages.diff_files import Span
from jkz.git.interdiffs import Version
from jkz.issues import changes, deliberations, records
from jkz.issues.inspection import Inspection
from jkz.pipeline import moves, warnings
from jkz.pipeline.issue import Issue
from jkz.store import Transaction
from runa import CommandError


def diff(workspace: Workspace, query: Query) -> Values:
    """The links between its pages name the commit, so that nobody reads half of one change and half of the next."""
    key = records.key_of(query["issue"])
    since = number(query, "since")
    until = number(query, "until")
    inspection = Inspection(workspace)

    def read() -> Values:
        _, issue = inspection.load(key)
        tx = inspection.tx
        if not issue.change:
            raise _no_such_commit(issue)
        span = Span.of(issue.change, _version(tx, issue, since) if since else None)
        if until:
            span = span._replace(later=_version(tx, issue, until))
        facts = inspection.facts(issue)
        reviewed = reviews.last_reviewed(tx, issue)
        answered = since or reviewed.by_a_person or reviewed.by_anyone
        return {
            "issue": issue,
            "span": span,
            "reviewed": reviewed,
            "cautions": warnings.current(issue, facts),
            "protected": facts.protected,
            "takes_comments": "reject" in moves.actions(issue) and span.later.commit == issue.change["commit"],
            "failed": deliberations.failed_rounds(tx, issue),
            "answered": answered,
            "answered_version": answered and _version(tx, issue, answered),
        }

    values = inspection.run(read)
    span = values["span"]
    if query.get("commit", span.later.commit) != span.later.commit:
        raise CommandError(f"Issue {key} has had a new commit since this diff was opened.", code="conflict")
    path = limits.short("path", query.get("path"), limits.TITLE) or ""
    page = number(query, "page") or 1
    alone = number(query, "file")
    found = diff_files.of_span(inspection.repository, span, path=path, page=page, alone=alone)
    answers = []
    if values["answered"] and page == 1 and not (alone or path):
        fix = span._replace(earlier=values["answered_version"])
        answers = reviews.answers(inspection.repository, fix, values["failed"], values["answered"])
    return values | {
        "files": found,
        "answers": answers,
        "since": since,
        "until": until,
        "path": path,
        "alone": alone,
        "page": page,
        "pages": math.ceil(found.total / diff_files.FILES),
    }


def _version(tx: Transaction, issue: Issue, round_number: int) -> Version:
    version = changes.version_in(tx, issue.key, round_number)
    if not version or round_number > issue.round:
        raise _no_such_commit(issue)
    return version


def _no_such_commit(issue: Issue) -> CommandError:
    return CommandError(f"jkz has seen no such commit of issue {issue.key}.", code="not_found")
