"""What jkz looks up for itself when an agent reports or gives a verdict."""

from jkz.config.git import GitError
from jkz.config.workspace import Actor
from jkz.git import citations, reported_change
from jkz.git.reported_change import Found
from jkz.git.repository import Repository
from jkz.issues.inspection import Inspection
from jkz.pipeline.contributions import Contribution
from jkz.pipeline.issue import Issue
from runa import CommandError


def change_of(inspection: Inspection, issue: Issue, given: Contribution, actor: Actor, *, from_checkout: bool) -> Found:
    if not given.hands_in_code:
        return Found()
    checkout = None
    if from_checkout and actor.surface not in ("http", "job"):
        checkout = inspection.workspace.project.checkout
    last_ref = issue.change["ref"] if issue.change else None

    def find(repository: Repository) -> Found:
        return examined(repository, reported_change.find(repository, issue.key, given.commit, checkout, issue.change))

    return inspection.look_up(("change", last_ref), find)


def examined(repository: Repository, found: Found) -> Found:
    """Refuse a change that adds a key, with or without `strict`, and note its tests and large files in its summary."""
    from jkz.checks import keys, touched  # Most calls hand in no code, and need not wait for these.

    if not (found.change and found.summary):
        return found
    base = found.change["merge_base"]
    commit = found.change["commit"]
    try:
        added = keys.added(repository, base, commit)
        found.summary["noted"] = touched.files_of(repository, touched.between(repository, base, commit))
    except GitError as error:
        return Found(problem=str(error))
    if added:
        places = ", ".join(f"{key.path[:150]}:{key.line} ({key.kind})" for key in added)
        hint = (
            "Take it out, also from any commit of yours, and report again. "
            "If it is only test data, block the issue: a person can list its path in the policy's `allow_keys`."
        )
        raise CommandError(f"key_added: The change adds a key, at {places}.", code="unproven", hint=hint)
    return found


def bad_citation(inspection: Inspection, issue: Issue, given: Contribution) -> str | None:
    """What the evidence cites, if none of it exists: at the change's commit, or for a plan, at the base."""
    if not (given.verdict and given.evidence and inspection.repository.exists):
        return None
    cited = citations.find(given.evidence, inspection.repository.top.as_posix())
    if not (plain := next((each for each in cited if each.plain), None)):
        return None
    commit = None
    if issue.change and issue.phase != "planning":
        commit = issue.change["commit"]

    def find(repository: Repository) -> str | None:
        try:
            if not commit:
                repository.fetch()
            where = repository.resolve(commit) if commit else repository.base.head
            if citations.any_exists(repository, where, cited):
                return None
        except GitError:  # What cannot be looked up is not held against the agent.
            return None
        place = f"commit {commit[:12]}" if commit else repository.base.label
        return f"{plain.path}:{plain.line}, but no line that it cites exists at {place}"

    return inspection.look_up(("citations", commit), find)
