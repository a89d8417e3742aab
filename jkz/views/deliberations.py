"""Reports and verdicts, and the screen that a person sees before approving."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from jkz.pipeline import proofs
from jkz.pipeline.issue import CHECKS, PERSON
from jkz.text.names import first_few
from jkz.views.code import change_section, checks_section, warnings_section
from jkz.views.layout import ending, facts, line, more, paragraphs, quoted, section, when

if TYPE_CHECKING:
    from jkz.issues.deliberations import Deliberation, FailedRound
    from jkz.issues.people import Story
    from jkz.issues.reading import State
    from jkz.pipeline.contributions import Finding

DIALOG_CHARACTERS = 1500  # of each text
DIALOG_FILES = 20


def format_state(result: State) -> str:
    if "brief" in result:
        return paragraphs(result["brief"], more(result["next_cursor"]))
    heading = f"Issue {result['issue']}: {result['phase']}, round {result['round']}"
    if result["outcome"] != "open":
        heading += f", {result['outcome']}"
    if result["awaited"]:
        heading += f". Awaited: {', '.join(result['awaited'])}"
    return paragraphs(
        heading,
        section("Description", result["description"] and quoted(result["description"])),
        change_section(result.get("change")),
        *(f"Replaced: {_entry(entry)}" for entry in result.get("replaced", ())),
        *map(_entry, result["deliberations"]),
        section("Unresolved", "\n".join(map(_finding, result["unresolved"]))),
        _continuation_hints(result["more"]),
        more(result["next_cursor"]),
    )


def format_gate(story: Story) -> str:
    return paragraphs(warnings_section(story["warnings"]), _format_story(story))


def _format_story(story: Story, longest: int | None = None, most_files: int | None = None) -> str:
    details = {
        "type": story["issue_type"],
        "route": story["route"],
        "skipped": ", ".join(story["skipped"]) or "no phase",
        "review": _conflict_review_note(story),
        "pr": story["pr"] or "none given",
    }
    if not story["change"]:
        if story["commit"]:
            details["commit"] = f"{story['commit']} (the agent's word)"
        else:
            details["commit"] = "none given"
    if story["commit_is_old"]:
        details["warning"] = "That commit was given before the latest report, and may not hold its work."
    notes = [f"  Round {note['round']}:\n{_text(note['text'], longest)}" for note in story["notes"]]
    build_round = story["build"]["round"] if story["build"] else 0
    failed_before = [each for each in story["failed_rounds"] if each["round"] < build_round]
    failed_since = [each for each in story["failed_rounds"] if each["round"] >= build_round]
    return paragraphs(
        f"Issue {story['issue']}: {line(story['title'])}\n{facts(details)}",
        section("Description", story["description"] and _text(story["description"], longest)),
        change_section(story["change"], most_files),
        checks_section(story["checks"], longest),
        story["plan"] and f"The plan. {_entry(story['plan'], longest)}",
        section("Its parts, which become issues when you approve", _parts(story, longest)),
        section("Notes to the agents", "\n".join(notes)),
        *(_failed(each, story["plan"], longest) for each in failed_before),
        story["build"] and _entry(story["build"], longest),
        *(_failed(each, story["plan"], longest) for each in failed_since),
        *(_entry(entry, longest) for entry in story["work"]),
        _reviews(story, longest),
    )


def _conflict_review_note(story: Story) -> str | None:
    if not (resolution := story["resolution"]):
        return None
    files = line(first_few(resolution["files"]))
    return f"{resolution['reviewed'][:12]} passed a whole one. Since then, only a conflict was resolved, in {files}"


def _parts(story: Story, longest: int | None) -> str:
    lines = []
    for number, part in enumerate(story["parts"], 1):
        heading = f"  {number}. {line(part['title'])}"
        if "after" in part:
            heading += f" (after {', '.join(map(str, part['after']))})"
        lines.append(heading)
        if "description" in part:
            lines.append(_text(part["description"], longest))
    return "\n".join(lines)


def _reviews(story: Story, longest: int | None) -> str | None:
    if not story["forge"]:
        return None
    comments = []
    for comment in story["forge"]["review_comments"]:
        heading = line(comment["author"])
        if comment["location"]:
            heading += f", at {line(comment['location'])}"
        comments.append(f"  {heading}:\n{_text(comment['text'], longest)}")
    title = f"Review comments on the pull request (`jkz reject {story['issue']} --from-pr` makes them findings)"
    return section(title, "\n".join(comments))


def _failed(failed: FailedRound, plan: Deliberation | None, longest: int | None) -> str:
    fix = failed["fix"]
    if not fix:
        answer = "No report followed."
    elif fix == plan:
        answer = "The plan above answered it."
    else:
        answer = f"The fix. {_entry(fix, longest)}"
    findings = (_finding(finding, longest) for finding in failed["findings"])
    return "\n".join([f"Round {failed['round']} ({failed['phase']}) FAILED", *findings, answer])


def question(story: Story) -> str:
    subject = f"round {story['round']} of issue {story['issue']}"
    if story["change"]:
        subject += f" (commit {story['change']['commit'][:12]})"
    if count := len(story["warnings"]):
        subject += ", despite 1 warning" if count == 1 else f", despite {count} warnings"
    if must_read := proofs.to_be_read(story["warnings"]):
        subject += f" ({', '.join(must_read)})"
    move = f"move it from {story['phase']} to {story['to']}"
    if story["parts"]:
        move = f"split it into {len(story['parts'])} issues"
    return f"Approve {subject}, and {move}?"


def format_dialog(story: Story) -> str:
    """What an MCP client asks its user at a gate."""
    return paragraphs(
        warnings_section(story["warnings"]), question(story), _format_story(story, DIALOG_CHARACTERS, DIALOG_FILES)
    )


def author(entry: Deliberation) -> str:
    """Who wrote it, and what vouches for that."""
    if entry["role"] in (PERSON, CHECKS) or "identity" not in entry:
        return entry["caller"]
    caller = entry["caller"]
    agent = entry["agent"]
    if entry["identity"] == "job":
        return f"{agent}, started by jkz"
    if entry["identity"] == "token":
        if agent == caller:
            return f"{caller}, proved by its token"
        return f"{caller}, proved by its token, session {agent.removeprefix(f'{caller}/')}"
    if agent == caller:
        return f"{caller}, no session"
    return f"{caller}, session {agent}, its own word"


def _entry(entry: Deliberation, longest: int | None = None) -> str:
    about = line(author(entry))
    if entry["model"]:
        about += f", {line(entry['model'])}"
    if commit := entry.get("commit"):
        about += f", commit {commit[:12]}"
    kind = (entry["verdict"] or "report").upper()
    parts = [f"Round {entry['round']} ({entry['phase']}), {entry['role']}: {kind} ({about}, {when(entry['at'])})"]
    if entry["report"]:
        parts.append(_text(entry["report"], longest))
    if entry["evidence"]:
        parts.append(f"  Evidence:\n{_text(entry['evidence'], longest)}")
    parts += [_finding(finding, longest) for finding in entry["findings"]]
    if entry["false_positives"]:
        parts.append(f"  False positives: {line(', '.join(entry['false_positives']))}")
    parts.append(_continuation_hints(entry.get("more", {})))
    return "\n".join(filter(None, parts))


def _text(text: str, longest: int | None) -> str:
    if longest is None or len(text) <= longest:
        return quoted(text)
    return f"{quoted(text[:longest])}\n  (Cut short here. `jkz approve` shows all of it.)"


def _finding(finding: Finding, longest: int | None = None) -> str:
    about = ", ".join(filter(None, [finding.get("id"), finding.get("severity"), finding.get("location")]))
    first, _, rest = finding["summary"].partition("\n")
    lines = [f"  - [{line(about)}] {line(first)}"]
    if rest.strip():
        lines.append(quoted(ending(rest, longest), "      "))  # A check's output says most at its end.
    if "fix_hint" in finding:
        lines.append(f"      Fix: {line(finding['fix_hint'])}")
    return "\n".join(lines)


def _continuation_hints(cursors: Mapping[str, str]) -> str:
    return "\n".join(f"  {more(cursor, f'The rest of the {name}')}" for name, cursor in cursors.items())
