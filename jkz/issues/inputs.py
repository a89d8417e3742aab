"""An agent's arguments, trimmed and held to the limits before any lock is taken."""

from typing import Any, NamedTuple

from jkz import limits
from jkz.issues.records import key_of
from jkz.pipeline import casts, roles
from jkz.pipeline.contributions import Contribution, Finding
from jkz.pipeline.issue import LOWEST_PRIORITY, Issue, Part, Rules
from jkz.pipeline.table import IssueType, Phase, Role
from jkz.store import to_json
from jkz.text.names import choices

ANY = "*"  # in place of a key: the best free issue
MOST_PARTS = 20
FINDING_LIMITS = {"summary": limits.NOTE, "id": limits.NAME, "location": limits.TITLE, "fix_hint": limits.NOTE}


class Write(NamedTuple):
    """The arguments that every write by an agent has."""

    issue: str
    round: int | None = None
    session: str | None = None
    take_over: bool = False
    request_id: str | None = None


class Move(NamedTuple):
    """The arguments of a transition. The fields from `title` on are for registering."""

    to: Phase
    reason: str | None = None
    title: str | None = None
    description: str | None = None
    issue_type: IssueType | None = None
    route: str | None = None
    priority: int | None = None
    depends_on: list[str] | None = None
    labels: list[str] | None = None

    @property
    def fields(self) -> "Fields":
        return Fields(
            self.title, self.description, self.issue_type, self.route, self.priority, self.depends_on, self.labels
        )

    @property
    def for_digest(self) -> tuple[object, ...]:
        """Digests are stored, and those of the first format have no place for the last three fields."""
        if self.priority is None and self.depends_on is None and self.labels is None:
            return self[:-3]
        return self


class Fields(NamedTuple):
    """What an issue asks for. None leaves a field as it is, and an empty text or list clears it."""

    title: str | None = None
    description: str | None = None
    issue_type: IssueType | None = None
    route: str | None = None
    priority: int | None = None
    depends_on: list[str] | None = None
    labels: list[str] | None = None


def write(given: Write) -> Write:
    return given._replace(
        session=limits.short("session", given.session),
        request_id=limits.short("request_id", given.request_id),
        issue=given.issue if given.issue == ANY else key_of(given.issue),
    )


def move(given: Move) -> Move:
    reason = limits.short("reason", given.reason, limits.NOTE)
    if given.fields == Fields():
        return Move(given.to, reason)
    not_blank = {name: value for name, value in fields(given.fields)._asdict().items() if value != ""}
    return Move(given.to, reason, **not_blank)


def fields(given: Fields) -> Fields:
    limits.between("priority", given.priority, 0, LOWEST_PRIORITY)
    limits.at_most("depends_on", len(given.depends_on or ()), limits.DEPENDENCIES, "issues")
    limits.at_most("labels", len(given.labels or ()), limits.LABELS, "labels")
    keys = (key_of(key, "depends_on") for key in given.depends_on or () if key.strip())
    labels: dict[str, str] = {}
    for label in filter(None, (limits.short("labels", label, limits.LABEL) for label in given.labels or ())):
        labels.setdefault(label.casefold(), label)
    return given._replace(
        title=given.title and (limits.short("title", given.title, limits.TITLE) or ""),
        description=given.description and (limits.short("description", given.description, limits.DESCRIPTION) or ""),
        route=limits.short("route", given.route),
        depends_on=given.depends_on and list(dict.fromkeys(keys)),
        labels=given.labels and list(labels.values()),
    )


def contribution(given: Contribution) -> Contribution:
    limits.at_most("findings", len(given.findings), limits.FINDINGS, "findings")
    limits.at_most("false_positives", len(given.false_positives), limits.FINDINGS, "ids")
    limits.at_most("parts", len(given.parts), MOST_PARTS, "parts")
    limits.between("tokens", given.tokens, 0, 10**10)
    findings = [_finding(finding) for finding in given.findings]
    limits.long("findings", to_json(findings))
    return given._replace(
        # An empty report stays "", so that the rules can tell a creator that its file was empty.
        report=given.report and (limits.long("report", given.report) or ""),
        evidence=limits.long("evidence", given.evidence),
        findings=findings,
        false_positives=list(
            dict.fromkeys(limits.short("false_positives", name) or "" for name in given.false_positives)
        ),
        pr=limits.short("pr", given.pr, limits.TITLE),
        commit=limits.short("commit", given.commit),
        model=limits.short("model", given.model),
        parts=[_part(part) for part in given.parts],
    )


def check_role(role: Role, rules: Rules, issue: Issue | None = None) -> None:
    """A role is known if it is built in, or on one of the policy's routes, or on the route that the issue has kept."""
    if role in roles.BUILT_IN:
        return
    routes = [*rules.routes, casts.route_of(issue)] if issue else rules.routes
    known = dict.fromkeys([*roles.BUILT_IN, *(name for route in routes for name in route.judging_roles)])
    if role not in known:
        raise limits.invalid(f"`role` is {role[:64]!r}, and there is no such role.", choices(role[:64], known))


def _part(given: Part) -> Part:
    part = Part(title=limits.short("title", given["title"], limits.TITLE) or "")
    if description := limits.short("description", given.get("description"), limits.NOTE):
        part["description"] = description
    if after := given.get("after"):
        limits.at_most("after", len(after), MOST_PARTS, "numbers")
        part["after"] = sorted(set(after))
    return part


def _finding(given: Any) -> Finding:
    texts = {name: limits.short(name, given.get(name), limit) for name, limit in FINDING_LIMITS.items()}
    kept: Any = {name: value for name, value in (given | texts).items() if value}
    finding: Finding = {"summary": ""} | kept
    return finding
