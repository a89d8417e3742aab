"""Reading the forge outside a pass, at the moment of a person's decision."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from jkz.config import policy as policies
from jkz.config.forge import Forge
from jkz.config.workspace import Workspace
from jkz.forge import identity, kinds, pulls, results
from jkz.forge.api import Api
from jkz.forge.client import ForgeError, Halt
from jkz.forge.passes import mark_of
from jkz.issues import links, records
from runa import CommandError


def comments(workspace: Workspace, issue: str) -> None:
    """Read an issue's review comments, if this process has the token."""
    key = records.key_of(issue)
    with workspace.store.read() as tx:
        forge, link = policies.read_trusted(tx)[1].forge, links.find(tx, key)
    if not (forge and link and link.pull and workspace.settings.forge_token):
        return
    with _connected(workspace, forge) as api:
        found = pulls.within_limits(api.review_comments(link.pull))
    with workspace.store.write() as tx:
        links.update(tx, key, reviews=found)


def checks(workspace: Workspace, issue: str) -> str | None:
    """Read again the checks that an approval would rest on. Returns what the person should know, if that fails."""
    with workspace.store.read() as tx:
        policy = policies.read_trusted(tx)[1]
        if not (policy.forge and (jobs := results.passed(tx, policy, records.key_of(issue)))):
            return None
    try:
        with _connected(workspace, policy.forge) as api:
            found, problem = results.read(api, jobs)
    except CommandError as error:
        found, problem = {}, error.message
    with workspace.store.write() as tx:
        results.record(workspace, tx, policies.read_trusted(tx)[1], jobs, found, problem)
    return f"{policy.forge.name}'s checks could not be read again, and may have changed. {problem}" if problem else None


@contextmanager
def _connected(workspace: Workspace, forge: Forge) -> Iterator[Api]:
    api = kinds.connect(forge, workspace.settings.forge_token, {}, lambda: False)
    try:
        with closing(api.client):
            with workspace.store.read() as tx:
                api.client.resume_at = links.recall(tx, f"token {mark_of(workspace)}").get("resume_at", 0)
                place = links.recall(tx, "place")
            identity.check(api, place)
            yield api
    except (ForgeError, Halt) as error:
        raise CommandError(error.message, code="forge_unavailable", hint=error.hint) from None
