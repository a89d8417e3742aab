"""`jkz trust`: showing a person how the file's policy differs from the trusted one, and making it the trusted one."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from jkz import clock
from jkz.config import events, policy
from jkz.config.git import GitError
from jkz.config.policy import Declared
from jkz.config.workspace import Actor, Workspace
from jkz.git.repository import Repository
from jkz.issues import check_runner
from jkz.pipeline.issue import Event
from jkz.store import to_json


class Trusted(TypedDict):
    """The policy in force, one `key = value` a line, with the lines that have just changed."""

    changed: bool
    policy: list[str]
    added: list[str]
    removed: list[str]
    notes: list[str]


class Proposal(NamedTuple):
    """The file's policy as a person is shown it. Exactly this is trusted, whatever the file says by then."""

    declared: Declared
    base: str | None
    shown: Trusted


def propose(workspace: Workspace, declared: Declared | None = None, *, has_store: bool = True) -> Proposal:
    """`declared` stands for the file's policy, where that is yet to be written."""
    trusted: Declared = {}
    current = policy.Policy()
    base = None
    notes = []
    if has_store:
        with workspace.store.read() as tx:
            trusted, current = policy.read_trusted(tx)
    declared = policy.read_file(workspace.project.root) if declared is None else declared
    if declared:
        repository = Repository(workspace, policy.parse(declared))
        try:
            base = repository.policy.base or repository.default_branch()
            repository.base  # noqa: B018 (it raises if the branch is missing)
        except GitError as error:
            notes.append(f"jkz cannot see commits yet. {error}")
    old = _lines(trusted, current.base)
    new = _lines(declared, base)
    added = [line for line in new if line not in old]
    removed = [line for line in old if line not in new]
    changed = (declared, base) != (trusted, current.base)
    return Proposal(declared, base, Trusted(changed=changed, policy=new, added=added, removed=removed, notes=notes))


def accept(workspace: Workspace, proposal: Proposal, actor: Actor, *, asked: bool) -> None:
    with workspace.store.write() as tx:
        now = clock.now()
        tx.append(
            "policy", {"at": now, "caller": actor.caller, "base": proposal.base, "body": to_json(proposal.declared)}
        )
        note = "; ".join([*proposal.shown["added"], *(f"no longer {line}" for line in proposal.shown["removed"])])
        events.record(tx, Event("trust", note=note, asked=int(asked)), actor, now)
        check_runner.queue_all_missing(workspace, tx, policy.read_trusted(tx).policy, actor)


def _lines(declared: Declared, base: str | None) -> list[str]:
    if not declared:
        return []
    implied = {name: policy.Policy._field_defaults[name] for name in ("strict", *policy.FIXED_SETTINGS)}
    if base:
        implied["base"] = base
    return list(_flatten("", implied | declared))


def _flatten(prefix: str, table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flatten(f"{prefix}{key}.", value)
        else:
            yield f"{prefix}{key} = {json.dumps(value, ensure_ascii=False)}"
