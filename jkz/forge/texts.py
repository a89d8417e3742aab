"""What jkz writes on the forge. Others' text goes into code blocks, where it mentions, closes and loads nothing."""

from textwrap import indent

from jkz.issues.deliberations import Deliberation
from jkz.issues.people import Story
from jkz.pipeline.issue import CHECKS
from jkz.text.references import defuse

BODY_CHARACTERS = 60_000  # GitHub takes 65,536
TITLE_CHARACTERS = 200  # and 256 here
REPORT_CHARACTERS = 20_000
VERDICT_CHARACTERS = 3000
CUT = "\n[Cut short. jkz has all of it.]"
WAITING = {
    "approve": "It waits for a person to approve it in jkz.",
    "complete": "It waits for its merge.",
    "unblock": "It waits for a person. `jkz get-status` says why.",
    "hand-back": "A person is working on it.",
    "check": "A check could not run, and waits for a person.",
}


def marker(word: str) -> str:
    return f"<!-- jkz {word} -->"


def part_marker(key: str) -> str:
    return f"<!-- jkz part {key} -->"


def part_body(key: str, epic: int, description: str) -> str:
    return f"{part_marker(key)}\nA part of #{epic}.\n\n{_block(description)}".strip()


def comment(story: Story, waits_for: str | None) -> str:
    """It leaves out checks' output and the reason for a block, which can hold what a program printed."""
    change = story["change"]
    plan = story["plan"]
    sections = {
        "Warnings": "\n".join(f"{each['code']}: {each['text']}" for each in story["warnings"]),
        "Change": change
        and f"Commit {change['commit']}\n{change['file_count']} changed, +{change['added']} -{change['removed']}",
        "Checks": "\n".join(f"{each['name']}: {each['status']}" for each in story["checks"]),
        "Plan": plan and plan["report"],
        "Verdicts": "\n\n".join(_verdict(entry) for entry in story["work"] if entry["verdict"]),
        "Failed rounds": "\n".join(
            f"Round {failed['round']}, {finding['role']}: {_summary(finding['summary'], finding['role'])}"
            for failed in story["failed_rounds"]
            for finding in failed["findings"]
        ),
    }
    opening = (
        f"**jkz** has this issue in `{story['phase']}`, round {story['round']}. {WAITING.get(waits_for or '', '')}"
    )
    parts = [opening.strip(), *(f"#### {name}\n\n{_block(text)}" for name, text in sections.items() if text)]
    return _cut("\n\n".join(parts), BODY_CHARACTERS)


def pull_title(story: Story) -> str:
    return title(f"Issue {story['issue']}: {story['title']}")


def title(text: str) -> str:
    return defuse(" ".join(text.split()))[:TITLE_CHARACTERS]


def pull_body(story: Story, number: int | None, status: str) -> str:
    """A squash can make it a commit's message, where a code block is no shield."""
    report = story["build"] and story["build"]["report"]
    parts = [
        number and f"Closes #{number}",
        f"The status `{status}` passes on the commit that a person has approved in jkz.",
        report and f"#### The builder's report\n\n{_block(defuse(report))}",
    ]
    return "\n\n".join(part for part in parts if part)


def revert_body(reason: str) -> str:
    opening = "A person has agreed to this revert in jkz. Merging it returns the issue to `ready`."
    return f"{opening}\n\n#### The reason\n\n{_block(defuse(reason))}"


def _verdict(entry: Deliberation) -> str:
    lines = [
        f"Round {entry['round']} ({entry['phase']}), {entry['role']}: {entry['verdict']}",
        *(f"- {_summary(finding['summary'], entry['role'])}" for finding in entry["findings"]),
        entry["evidence"] or "",
    ]
    return _cut("\n".join(lines).strip(), VERDICT_CHARACTERS)


def _summary(summary: str, role: str) -> str:
    if role == CHECKS:
        return summary.partition(" Its output ends:")[0]
    return summary


def _block(text: str) -> str:
    """An indented block, since nothing in it can end it, as a line of backticks would end a fenced one."""
    lines = "\n".join(text[: REPORT_CHARACTERS + 1].replace("\0", "").splitlines())
    return _cut(indent(lines, "    ", lambda _: True), REPORT_CHARACTERS)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + CUT
