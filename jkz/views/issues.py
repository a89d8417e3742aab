"""The board, one issue with its timeline, and the log."""

from __future__ import annotations

from textwrap import fill
from typing import TYPE_CHECKING

from jkz.issues.wording import as_command
from jkz.pipeline.issue import DEFAULT_PRIORITY
from jkz.views.code import change_section, checks_section, warnings_section
from jkz.views.layout import columns, facts, line, more, paragraphs, quoted, section, table, when

if TYPE_CHECKING:
    from jkz.config.events import Log, Logged
    from jkz.issues.status import Entry, Status

VERBS = {
    "approve": "approved",
    "reject": "rejected",
    "unblock": "unblocked",
    "complete": "completed",
    "cancel": "cancelled",
    "reopen": "reopened",
    "exhausted": "out of attempts",
    "taken_over": "taken over",
    "active": "started",
    "report": "reported",
    "edit": "edited",
    "tell": "told the agents",
    "heard": "was given the news",
    "take": "taken by hand",
    "hand_back": "handed back",
    "trust": "trusted the policy",
    "verdict": "",
    "transition": "",
}


def format_status(result: Status) -> str:
    issues = result["issues"]
    if issues and "timeline" in issues[0]:
        return paragraphs(_whole(issues[0]), more(result["next_cursor"], "Earlier events"))
    counts = ", ".join(f"{count} {phase}" for phase, count in result["counts"].items() if count)
    rows = [(e["issue"], e["phase"], e["round"], _waiting(e), e["held_by"], _title(e)) for e in issues]
    empty = 'No issues yet. Add one: jkz add "Its title"'
    if counts:
        empty = "No issue to show."
    return paragraphs(
        table("issue, phase, round, next, held by, title", rows, empty), counts, more(result["next_cursor"])
    )


def format_changed(entry: Entry) -> str:
    notice = None
    if "notice" in entry:
        notice = fill(line(entry["notice"]), 110, break_long_words=False, break_on_hyphens=False)
    return paragraphs(
        _heading(entry), notice, warnings_section(entry.get("warnings", ())), _blocked(entry), _next(entry)
    )


def format_log(result: Log) -> str:
    rows = [(when(e["at"]), e.get("issue"), e.get("round"), who(e), happened(e)) for e in result["events"]]
    return paragraphs(
        table("time, issue, round, by, what", rows, "Nothing has happened yet."), more(result["next_cursor"], "Earlier")
    )


def _title(entry: Entry) -> str:
    priority = entry.get("priority", DEFAULT_PRIORITY)
    marks = entry.get("labels", [])
    if priority != DEFAULT_PRIORITY:
        marks = [f"P{priority}", *marks]
    title = line(entry["title"], 60)
    if marks:
        title += f" [{line(', '.join(marks), 40)}]"
    return title


def _waiting(entry: Entry) -> str | None:
    if entry["waits_for"]:
        if entry["waits_for"] == "complete":
            return "you: merge"
        return f"you: {entry['waits_for']}"
    if unmet := entry.get("waits_on"):
        return line(f"after {', '.join(unmet)}", 24)
    if entry["active_agents"]:
        return f"{', '.join(entry['active_agents'])} (working)"
    if not entry["next"]:
        return None
    step = entry["next"][0]
    if "command" in step:
        if step["tool"]:
            return "checks"
        return f"you: {step['command'].split()[1]}"
    return str(step["arguments"].get("role") or f"move to {step['arguments']['to']}")


def _heading(entry: Entry) -> str:
    outcome = "" if entry["outcome"] == "open" else f", {entry['outcome']}"
    return f"Issue {entry['issue']}: {line(entry['title'])}\n  {entry['phase']}, round {entry['round']}{outcome}"


def _whole(entry: Entry) -> str:
    details = {
        "type": f"{entry['issue_type']}, {entry['route']} route",
        "priority": str(entry.get("priority", "")),
        "labels": ", ".join(entry.get("labels", ())),
        "depends on": ", ".join(entry.get("depends_on", ())),
        "part of": entry.get("part_of"),
        "active": ", ".join(entry["active_agents"]),
        "awaited": ", ".join(entry["awaited"]),
        "attempts": ", ".join(
            f"{kind} {used} of {entry.get('max_attempts', 3)}" for kind, used in entry["attempts"].items()
        ),
        "held by": entry["held_by"],
        "pr": entry["pr"],
        "commit": not entry.get("change") and entry["commit"],
    }
    timeline = columns(
        ((when(e["at"]), f"round {e.get('round')}", who(e), happened(e)) for e in entry["timeline"]), "  "
    )
    description = entry["description"] and quoted(entry["description"])
    head = f"{_heading(entry)}\n{facts(details)}"
    code = change_section(entry.get("change")), checks_section(entry.get("checks", ()))
    warnings = warnings_section(entry.get("warnings", ()))
    return paragraphs(head, warnings, description, _blocked(entry), *code, section("Timeline", timeline), _next(entry))


def _blocked(entry: Entry) -> str | None:
    why = entry.get("diagnosis") or entry.get("reason")
    return section("Blocked because", why and quoted(why))


def _next(entry: Entry) -> str | None:
    steps = (
        f"  {line(as_command(step))}\n{fill(step['why'], 100, initial_indent='    ', subsequent_indent='    ')}"
        for step in entry["next"]
    )
    return section("Next", "\n".join(steps))


def who(event: Logged) -> str:
    agent = event.get("agent", event["caller"])
    if event.get("identity") == "token":
        return f"{agent} ({event['surface']}, by token)"
    if event.get("identity") == "word" and agent != event["caller"]:
        return f"{event['caller']} ({event['surface']}, says it is {agent})"
    return f"{agent} ({event['surface']})"


def happened(event: Logged) -> str:
    words = [event.get("role"), VERBS.get(event["kind"], event["kind"]), event.get("verdict")]
    if "from" in event:
        words.append(f"{event['from']} -> {event['to']}")
    if event.get("approval") == "automatic":
        words.append("(approved automatically)")
    elif event.get("asked") is False:
        words.append("(nobody was asked)")
    text = " ".join(filter(None, words))
    if "note" in event:
        text += f": {line(event['note'])}"
    if "more" in event:
        text += f"… ({more(event['more'], 'The rest')})"
    return text
