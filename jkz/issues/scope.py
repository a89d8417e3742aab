"""How much review a reported change calls for: the `paths` that it touches, and whether it only resolves a conflict."""

from jkz.config.git import GitError
from jkz.git import paths, resolutions
from jkz.git.repository import Repository
from jkz.issues.inspection import Inspection
from jkz.pipeline import casts
from jkz.pipeline.issue import Issue, Resolution
from jkz.pipeline.warnings import Seen


def added_to(seen: Seen, inspection: Inspection, issue: Issue) -> Seen:
    """Where git cannot tell, the change gets every reviewer and every check."""
    if not (change := seen.change):
        return seen
    route = casts.route_of(issue)
    watched = [patterns for _, patterns in route.role_paths]
    watched += [check.paths for check in inspection.policy.checks if check.paths]
    reviewed = issue.reviewed_commit
    if not (watched or route.paths or reviewed):
        return seen

    def find(repository: Repository) -> Seen:
        try:
            changed = paths.changed(repository, change["merge_base"], change["commit"])
        except GitError:
            return seen
        resolution = None
        if reviewed and (found := resolutions.find(repository, reviewed, change["merge_base"], change["commit"])):
            resolution = Resolution(reviewed=reviewed, files=found.files[:100])
        return seen._replace(
            untouched_paths=[patterns for patterns in watched if not any(map(paths.matcher(patterns), changed))],
            within_route=bool(route.paths) and all(map(paths.matcher(route.paths), changed)),
            resolution=resolution,
        )

    return inspection.look_up(("scope", route, reviewed, repr(seen)), find)
