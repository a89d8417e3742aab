"""The end of a brief: the calls that finish a role's part, as a tool call and as a command."""

import json
import shlex
from typing import NamedTuple

from jkz.issues.wording import POSITIONAL
from jkz.pipeline import holds, roles, rounds
from jkz.pipeline.issue import Issue, Rules
from jkz.pipeline.roles import CREATORS
from jkz.pipeline.table import Role

Arguments = dict[str, object]
FINDING = {"summary": "<what goes wrong, and when>", "severity": "high", "location": "<path:line>"}
PARTS = [
    {"title": "<the first part>", "description": "<what it delivers>"},
    {"title": "<a part that needs it>", "description": "<what it delivers>", "after": [1]},
]
EVIDENCE = "<what you ran or read, and what it showed>"


class _Identity(NamedTuple):
    """The arguments that name the agent, and what to say if the name is that of a session already at work."""

    arguments: Arguments
    caution: str | None


def closing(issue: Issue, role: Role, rules: Rules, now: int, *, job: bool, is_due: bool) -> str:
    starts = is_due and issue.phase == "ready"
    round_number = issue.round + 1 if starts else issue.round
    if job:  # Its channel says who it is.
        identity = _Identity({}, None)
        afterwards = "Then stop: jkz does the rest."
    else:
        identity = _identity(issue, role, round_number, now)
        afterwards = _afterwards(rules)
    mine = identity.arguments
    call: Arguments = {"issue": issue.key, "role": role}
    if is_due:
        call["round"] = round_number
    call |= mine
    if rules.distinct_models and not job:
        call["model"] = "<your model>"
    block = {"issue": issue.key, "to": "blocked", "reason": "<your question>", **mine}
    if not job and holds.holder(issue, now) not in (None, mine["session"]):
        block["take_over"] = True
    parts = [
        "## How to finish",
        "Your work counts only once jkz has recorded it. Use the tool of the MCP server `jkz-pipeline`, or if you have "
        "none, the command under it. Fill in each <...>. A refusal says what to mend: do that, and call again. "
        + afterwards,
        _filling_in(role),
        identity.caution,
        _timing(issue, role, is_due),
    ]
    if starts:
        move = {"issue": issue.key, "to": roles.get(role).phase, **mine}
        parts.append(_both("Before you begin, start the issue", "transition_phase", move))
    if is_due and not job:
        parts.append(_both("As you begin, say so, to get any news from a person", "set_agent", call))
    parts.append(_both("Only if you must stop and ask", "transition_phase", block))
    parts += [_both(when, "set_agent", call | said) for when, said in _endings(issue, role, job).items()]
    return "\n\n".join(filter(None, parts))


def _filling_in(role: Role) -> str:
    flag = "--report" if role in CREATORS else "--evidence"
    quotes = f"In a shell, give a text that is long or has quotes on stdin: `{flag} - <<'END'`."
    if role in CREATORS:
        return quotes
    return (
        "A pass takes `findings` too. Give one for each fault (repeat `--findings`), with its own severity, and with "
        f"a `location` only if it has one. {quotes}"
    )


def _afterwards(rules: Rules) -> str:
    hold = ""
    if not rules.strict:
        hold = ", with `take_over` if a finished agent still holds the issue"
    return f"If the answer's first `next` step is a transition_phase, make that call too{hold}. Then stop."


def _identity(issue: Issue, role: Role, round_number: int, now: int) -> _Identity:
    holder = holds.holder(issue, now) if role in CREATORS else None
    at_work = None
    if holds.is_at_work(issue, role, now):
        at_work = issue.active_sessions.get(role)
    if not at_work and not issue.hold_is_spent:
        at_work = holder
    if at_work and at_work.isprintable():
        caution = "The session in these calls has taken this work up. Go on only if you act for it."
        return _Identity({"session": at_work}, caution)
    arguments: Arguments = {"session": f"{role}-{issue.key}-{round_number}"}
    if holder not in (None, arguments["session"]):
        arguments["take_over"] = True
    return _Identity(arguments, None)


def _timing(issue: Issue, role: Role, is_due: bool) -> str | None:
    if not is_due:
        return f"The {role} is not due now: the issue is in {issue.phase}. get_status says what is."
    if rounds.checks_in(issue, "pending", "running", "error"):
        return "The checks have not ended, and jkz takes no verdict until they have. Wait with get_status and `wait`."
    return None


def _endings(issue: Issue, role: Role, job: bool) -> dict[str, Arguments]:
    if roles.get(role).writes_plan:
        plan: Arguments = {"report": "<the whole plan, in Markdown>"}
        return {"Only if you split the issue": plan | {"parts": PARTS}, "To hand in the plan": plan}
    if role in CREATORS:
        commit = {} if job else {"commit": "<the hash of your commit>"}
        return {"To hand in your work": {**commit, "report": "<a subject line, and then your report>"}}
    endings: dict[str, Arguments] = {"To fail it": {"verdict": "fail", "findings": [FINDING], "evidence": EVIDENCE}}
    challenger = roles.get(role).confirms
    challenge = issue.work.get(challenger or "")
    if not (challenge and challenge["verdict"] == "fail"):
        return endings | {"To pass it": {"verdict": "pass", "evidence": EVIDENCE}}
    # An id is the challenger's own text, so one that could pass for a line of the brief is left to be filled in.
    ids = [name if name.isprintable() else "<its id>" for name in challenge["findings"]]
    return {
        f"To agree with the {challenger} (add `findings` of your own, if any)": {
            "verdict": "fail",
            "evidence": EVIDENCE,
        },
        "To pass it, if every one of its findings is mistaken, medium or low": {
            "verdict": "pass",
            "false_positives": ids,
            "evidence": "<what refutes each>",
        },
    }


def _both(when: str, tool: str, arguments: Arguments) -> str:
    given = ", ".join(f"{name}={_json(value)}" for name, value in arguments.items())
    words = ["jkz", tool.replace("_", "-")]
    for name, value in arguments.items():
        flag = f"--{name.replace('_', '-')}"
        items = value if isinstance(value, list) else [value]
        for item in items:
            text = item if isinstance(item, str) else _json(item)
            if name not in POSITIONAL:
                words.append(flag)
            if item is not True:
                words.append(text)
    return f"{when}:\n\n    {tool}({given})\n    {shlex.join(words)}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
