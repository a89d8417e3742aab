"""Reports and verdicts, and the screen that a person sees before approving."""

from collections.abc import Mapping

from jkz.issues.deliberations import Deliberation, FailedRound
from jkz.issues.people import Story
from jkz.issues.reading import State
from jkz.pipeline import proofs
from jkz.pipeline.issue import CHECKS, PERSON
from jkz.pipeline.work import Finding
from jkz.text.names import first_few
from jkz.views.code import change_section, checks_section, warnings_section
from jkz.views.layout import facts, line, more, paragraphs, quoted, section, when

ASKED_CHARACTERS = 1500  # of each text, where a client's dialog has to hold it
ASKED_FILES = 20


def format_state(result: State) -> str:
    if "brief" in result:
        return paragraphs(result["brief"], more(result["next_cursor"]))
    outcome = "" if result["outcome"] == "open" else f", {result['outcome']}"
    awaited = f". Awaited: {', '.join(result['awaited'])}" if result["awaited"] else ""
    return paragraphs(
        f"Issue {result['issue']}: {result['phase']}, round {result['round']}{outcome}{awaited}",
        section("Description", result["description"] and quoted(result["description"])),
        change_section(result.get("change")),
        *(f"Replaced: {_entry(entry)}" for entry in result.get("replaced", ())),
        *map(_entry, result["deliberations"]),
        section("Unresolved", "\n".join(map(_finding, result["unresolved"]))),
        _rest(result["more"]),
        more(result["next_cursor"]),
    )


def gate(shown: Story) -> str:
    return paragraphs(warnings_section(shown["warnings"]), _story(shown))


def _story(shown: Story, longest: int | None = None, most_files: int | None = None) -> str:
    details = {
        "type": shown["issue_type"],
        "route": shown["route"],
        "skipped": ", ".join(shown["skipped"]) or "no phase",
        "review": _short_review(shown),
        "pr": shown["pr"] or "none given",
        "commit": not shown["change"]
        and (f"{shown['commit']} (the agent's word)" if shown["commit"] else "none given"),
        "warning": shown["commit_is_old"]
        and "That commit was given before the latest report, and may not hold its work.",
    }
    built = shown["build"]["round"] if shown["build"] else 0
    return paragraphs(
        f"Issue {shown['issue']}: {line(shown['title'])}\n{facts(details)}",
        section("Description", shown["description"] and _text(shown["description"], longest)),
        change_section(shown["change"], most_files),
        checks_section(shown["checks"], longest),
        shown["plan"] and f"The plan. {_entry(shown['plan'], longest)}",
        section("Its parts, which become issues when you approve", _parts(shown, longest)),
        section(
            "Notes to the agents",
            "\n".join(f"  Round {note['round']}:\n{_text(note['text'], longest)}" for note in shown["notes"]),
        ),
        *(_failed(each, shown["plan"], longest) for each in shown["failed_rounds"] if each["round"] < built),
        shown["build"] and _entry(shown["build"], longest),
        *(_failed(each, shown["plan"], longest) for each in shown["failed_rounds"] if each["round"] >= built),
        *(_entry(entry, longest) for entry in shown["work"]),
        _reviews(shown, longest),
    )


def _short_review(shown: Story) -> str | None:
    if not (resolution := shown["resolution"]):
        return None
    files = line(first_few(resolution["files"]))
    return f"{resolution['reviewed'][:12]} passed a whole one. Since then, only a conflict was resolved, in {files}"


def _parts(shown: Story, longest: int | None) -> str:
    lines = []
    for number, part in enumerate(shown["parts"], 1):
        after = f" (after {', '.join(map(str, part['after']))})" if "after" in part else ""
        lines.append(f"  {number}. {line(part['title'])}{after}")
        if "description" in part:
            lines.append(_text(part["description"], longest))
    return "\n".join(lines)


def _reviews(shown: Story, longest: int | None) -> str | None:
    comments = (
        f"  {line(each['author'])}{', at ' + line(each['location']) if each['location'] else ''}:\n"
        + _text(each["text"], longest)
        for each in (shown["forge"]["review_comments"] if shown["forge"] else ())
    )
    title = f"Review comments on the pull request (`jkz reject {shown['issue']} --from-pr` makes them findings)"
    return section(title, "\n".join(comments))


def _failed(failed: FailedRound, plan: Deliberation | None, longest: int | None) -> str:
    fix = failed["fix"]
    answer = (
        "No report followed."
        if not fix
        else "The plan above answered it."
        if fix == plan
        else f"The fix. {_entry(fix, longest)}"
    )
    findings = (_finding(finding, longest) for finding in failed["findings"])
    return "\n".join([f"Round {failed['round']} ({failed['phase']}) FAILED", *findings, answer])


def question(shown: Story) -> str:
    commit = f" (commit {shown['change']['commit'][:12]})" if shown["change"] else ""
    count = len(shown["warnings"])
    despite = f", despite {count} warning{'s' * (count > 1)}" if count else ""
    if unread := proofs.to_be_read(shown["warnings"]):
        despite += f" ({', '.join(unread)})"
    move = f"move it from {shown['phase']} to {shown['to']}"
    if shown["parts"]:
        move = f"split it into {len(shown['parts'])} issues"
    return f"Approve round {shown['round']} of issue {shown['issue']}{commit}{despite}, and {move}?"


def format_dialog(shown: Story) -> str:
    """What an MCP client asks its user at a gate."""
    return paragraphs(
        warnings_section(shown["warnings"]), question(shown), _story(shown, ASKED_CHARACTERS, ASKED_FILES)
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
        return f"{caller}, proved by its token" + f", session {agent.removeprefix(f'{caller}/')}" * (agent != caller)
    return f"{caller}, no session" if agent == caller else f"{caller}, session {agent}, its own word"


def _entry(entry: Deliberation, longest: int | None = None) -> str:
    model = f", {line(entry['model'])}" if entry["model"] else ""
    commit = f", commit {found[:12]}" if (found := entry.get("commit")) else ""
    who = f"{line(author(entry))}{model}{commit}, {when(entry['at'])}"
    parts = [
        f"Round {entry['round']} ({entry['phase']}), {entry['role']}: {(entry['verdict'] or 'report').upper()} ({who})",
        entry["report"] and _text(entry["report"], longest),
        entry["evidence"] and f"  Evidence:\n{_text(entry['evidence'], longest)}",
        *map(_finding, entry["findings"]),
        f"  False positives: {line(', '.join(entry['false_positives']))}" if entry["false_positives"] else None,
        _rest(entry.get("more", {})),
    ]
    return "\n".join(filter(None, parts))


def _text(text: str, longest: int | None) -> str:
    cut = longest is not None and len(text) > longest
    return quoted(text[:longest]) + ("\n  (Cut short here. `jkz approve` shows all of it.)" if cut else "")


def _finding(finding: Finding, longest: int | None = None) -> str:
    about = ", ".join(filter(None, [finding.get("id"), finding.get("severity"), finding.get("location")]))
    fix = f"\n      Fix: {line(finding['fix_hint'])}" if "fix_hint" in finding else ""
    first, _, rest = finding["summary"].partition("\n")
    rest = f"\n{quoted(rest[-longest if longest else 0 :], '      ')}" if rest.strip() else ""
    return f"  - [{line(about)}] {line(first)}{rest}{fix}"


def _rest(cursors: Mapping[str, str]) -> str:
    return "\n".join(f"  {more(cursor, f'The rest of the {name}')}" for name, cursor in cursors.items())
