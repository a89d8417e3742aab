"""A plan that splits its issue: once it is approved, the parts become issues and the issue their epic."""

from jkz import limits
from jkz.config.workspace import Actor
from jkz.issues import backlog
from jkz.issues.inputs import Fields
from jkz.issues.inspection import Inspection
from jkz.pipeline import casts
from jkz.pipeline.issue import EPIC, Event, Issue


def create_parts(inspection: Inspection, epic: Issue, actor: Actor) -> list[Event]:
    """Call it after a move, in that move's transaction. Only an approved split reaches ready with its parts."""
    if epic.phase != "ready" or not epic.parts:
        return []
    labels = [label for label in epic.labels if label.casefold() != EPIC]
    keys: list[str] = []
    for number, part in enumerate(epic.parts, 1):
        fields = Fields(
            title=part["title"],
            description=part.get("description"),
            issue_type=epic.issue_type,
            priority=epic.priority,
            depends_on=[keys[earlier - 1] for earlier in part.get("after", ())],
            labels=labels,
        )
        key = backlog.next_key(inspection)
        note = f"part {number} of issue {epic.key}"
        backlog.register(inspection, key, fields, actor, note=note, part_of=epic.key, route=casts.route_of(epic))
        keys.append(key)
    epic.parts = []
    epic.split_into = keys
    epic.depends_on = [*epic.depends_on, *keys][-limits.DEPENDENCIES :]
    epic.unmet = [*epic.unmet, *keys]
    if len(labels) < limits.LABELS:
        epic.labels = [*labels, EPIC]
    return [Event("split", epic.round, note=f"into {', '.join(keys)}")]
