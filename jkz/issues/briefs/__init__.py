"""A role's brief: all that a fresh agent needs, down to the call that ends its part.

The roles' own texts are the Markdown files in this folder.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from jkz import paging
from jkz.config.workspace import Workspace
from jkz.issues import inputs, records
from jkz.issues.briefs import calls, material
from jkz.issues.inspection import Inspection
from jkz.issues.wording import explained
from jkz.pipeline import claims, roles
from jkz.pipeline.issue import Issue, Refusal
from jkz.pipeline.table import Role

FRESH = (
    "This is for an agent that has had no part in this issue. If you planned, built or judged any of it, stop, and "
    "hand this brief to a fresh agent."
)


def text_of(name: str) -> str:
    return (Path(__file__).parent / f"{name}.md").read_text(encoding="utf-8").strip()


def brief(
    workspace: Workspace,
    issue: str,
    role: Role | None = None,
    *,
    job: bool = False,
    surface: str = "cli",
    notes: Sequence[str] = (),
) -> str:
    """For the role that is due, unless one is named.

    With `job`, it is worded for an agent that `jkz run` started, and `notes` tell of that agent's folder.
    """
    key = records.key_of(issue)
    inspection = Inspection(workspace)

    def read() -> str:
        row, found = inspection.load(key)
        due = claims.due(found, inspection.rules)
        not_yet_begun = [each for each in due if each not in found.active]
        chosen = role or next(iter(not_yet_begun or due), None)
        if not chosen:
            with explained(surface, inspection.steps(found, None)):
                message = f"No role is due in issue {key}, which is in {found.phase}."
                raise Refusal("not_ready", message, "Name a `role` to read its brief all the same.")
        inputs.check_role(chosen, inspection.rules, found)
        about_code = material.is_about_code(found, chosen)
        instructions = inspection.policy.casting(chosen).instructions
        parts = [
            f"# You are the {chosen} of issue {key}",
            FRESH if not job and not roles.get(chosen).creates else None,
            *_job(chosen, about_code),
            instructions and f"## This project's instructions\n\n{instructions}",
            f"## Where you work\n\n{_place(inspection, found, chosen, job)}",
            *notes,
            # A token that may read the pipeline has no right to the code.
            *material.sections(inspection, found, row["description"], chosen, with_diff=surface != "http"),
            calls.closing(found, chosen, inspection.rules, inspection.now, job=job, is_due=chosen in due),
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    return inspection.run(read)


def page(text: str, cursor: str | None) -> tuple[str, str | None]:
    """As much of a brief as a client will not cut, and the cursor of the rest."""
    rest = text[paging.position(cursor, 0) :]
    if len(part := paging.head(rest, paging.ROOM)) == len(rest):
        return rest, None
    part = part[: part.rfind("\n") + 1] or part
    return part, str(len(text) - len(rest) + len(part))


def work(issue: str | None) -> str:
    """The skill's text, as a prompt."""
    body = re.sub(r"\A---.*?---\s*", "", text_of("SKILL"), flags=re.DOTALL)
    if issue:
        return f"{body}\n\nThe issue is {records.key_of(issue)}."
    return body


def _job(role: Role, about_code: bool) -> list[str]:
    traits = roles.get(role)
    if role in roles.BUILT_IN:
        texts = [text_of(role)]
    else:
        subject = "this change" if about_code else "the plan"
        texts = [text_of("challenger").format(subject=subject)]
    if traits.confirms:
        texts.append(text_of("confirming").format(challenger=traits.confirms))
    if not traits.creates:
        texts.append(text_of("judging"))
    return [*texts, text_of("stopping")]


def _place(inspection: Inspection, issue: Issue, role: Role, job: bool) -> str:
    change = issue.change if material.is_about_code(issue, role) else None
    base = inspection.policy.base or "the base branch"
    if not roles.get(role).writes_code:
        at = f"commit {change['commit'][:12]}" if change else base
        if job:
            return f"Your working folder is a checkout of {at}, and is thrown away afterwards. Stay inside it."
        if not change:
            return f"Read the code as it is on {base}."
        return (
            f"Judge exactly {at}. To run it without disturbing anyone, use `git worktree add --detach FOLDER "
            f"{change['commit'][:12]}`, and remove that folder afterwards."
        )
    own = inspection.repository.own_branch(issue.key)
    if job:
        return (
            "Your working folder is a clone of your own. You need not commit, and your own commits and branches do not "
            f"count: when you report, jkz commits the files as they are then to `{own}`, with your report's first line "
            "as the subject. So delete your scratch files first. It leaves out what git ignores, what the project's "
            "set-up made and you did not change, and whatever lies in a submodule."
        )
    push = ""
    if remote := inspection.policy.remote:
        push = f", and push it to `{remote}`"
    if change:
        where = f"Go on from commit {change['commit'][:12]}, on its branch."
    else:
        where = f"Work on the branch `{own}`, made from {base}. If others use this checkout, give it a git worktree."
    return f"{where} Commit all of your work before you report{push}: only the commit is reviewed. Do not merge it."
