"""What jkz looks up for itself when an agent reports or gives a verdict."""

from jkz.config.git import GitError
from jkz.config.workspace import Actor
from jkz.git import changes, citations
from jkz.git.changes import Found
from jkz.git.repository import Repository
from jkz.issues.inspection import Inspection
from jkz.pipeline.issue import Issue
from jkz.pipeline.work import Contribution


def change_of(inspection: Inspection, issue: Issue, given: Contribution, actor: Actor) -> Found:
    if not given.hands_in_code:
        return Found()
    checkout = None if actor.surface == "http" else inspection.workspace.project.checkout
    last_ref = issue.change["ref"] if issue.change else None
    return inspection.look_up(
        ("change", last_ref),
        lambda repository: changes.find(repository, issue.key, given.commit, checkout, issue.change),
    )


def bad_citation(inspection: Inspection, issue: Issue, given: Contribution) -> str | None:
    """What the evidence cites, if none of it exists: at the change's commit, or for a plan, at the base."""
    if not (given.verdict and given.evidence and inspection.repository.exists):
        return None
    cited = citations.find(given.evidence, inspection.repository.top.as_posix())
    if not (plain := next((each for each in cited if each.plain), None)):
        return None
    commit = issue.change["commit"] if issue.change and issue.phase != "planning" else None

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
