"""What `jkz merge` and `jkz revert` ask, and what they did."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jkz.text.names import first_few
from jkz.views.code import diff_section, file_list
from jkz.views.layout import line, paragraphs, quoted

if TYPE_CHECKING:
    from jkz.issues.merging import Merged, Merges
    from jkz.issues.reverting import Proposal, Reverted

OUTPUT_LINES = 30


def format_fault(result: Merged) -> str:
    output = "\n".join(result.get("output", "").strip().splitlines()[-OUTPUT_LINES:])
    said = f"Issue {result['issue']}: {line(result['message'])}"
    return f"{said}\n{quoted(output)}" if output else said


def format_merges(merges: Merges) -> str:
    return "\n".join(map(_outcome, merges["issues"]))


def _outcome(result: Merged) -> str:
    key = result["issue"]
    if result["status"] == "merged":
        return f"Issue {key} is merged and completed. {line(result['message'])}"
    if result["status"] == "refused":
        return f"Issue {key} is not merged. {line(result['message'])}"
    if result["sent_back"]:
        return f"Issue {key} is back in fixing. `jkz run {key}` has it fixed and reviewed again."
    return f"Issue {key} is not merged, and nothing has changed. `jkz merge {key} --yes` sends it back to be fixed."


def format_revert(proposal: Proposal) -> str:
    key = proposal.diff["issue"]
    warning = None
    if proposal.dependents:
        warning = f"Warning: these completed issues depend on it: {first_few(proposal.dependents)}."
    return paragraphs(
        f"Issue {key}: {line(proposal.title)}",
        f"Undoing it changes {line(proposal.base)}\n{file_list(proposal.diff)}",
        diff_section(proposal.diff, f"git show {proposal.diff['commit'][:12]}"),
        warning,
    )


def revert_question(proposal: Proposal) -> str:
    key = proposal.diff["issue"]
    if proposal.as_pull_request:
        return f"Check this, and open a pull request that reverts issue {key}?"
    return f"Check this, commit it to {line(proposal.base)}, and return issue {key} to ready?"


def format_reverted(result: Reverted) -> str:
    key = result["issue"]
    if "pull_url" in result:
        said = [f"Merge {line(result['pull_url'])} to revert issue {key}. It then returns to ready."]
    else:
        said = [f"Issue {key} is reverted, and back in ready. {line(result['base'])} is at {result['commit'][:12]}."]
    if result["checks"]:
        said.append(f"Passed on the result: {', '.join(result['checks'])}.")
    return " ".join(said)
