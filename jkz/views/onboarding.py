"""The plan of `jkz setup`, and what came of it."""

from __future__ import annotations

import json
from textwrap import TextWrapper
from typing import TYPE_CHECKING

from jkz.text.command_lines import as_text, shell, words
from jkz.views.code import format_proposal
from jkz.views.layout import columns, line, paragraphs, quoted, section, visible
from jkz.views.steering import routes_section

if TYPE_CHECKING:
    from jkz.operations.onboarding import Plan, SetUp
    from jkz.operations.onboarding.trials import Trial

OUTPUT_LINES = 15
OUTCOMES = {
    "passed": "passed",
    "red": "the tests ran, and it failed",
    "uncounted": "passed, but jkz could not tell how many tests ran, if any",
    "empty": "it found no tests",
    "broken": "it failed, with no sign that a test ran",
}


def format_plan(plan: Plan) -> str:
    changes = columns(((change.file, change.what) for change in plan.changes), "  ")
    return paragraphs(
        section(f"In {line(plan.root)}, jkz will add", changes),
        format_proposal({**plan.policy, "notes": []}),
        _guesses(plan),
        routes_section(plan.routes),
        _marked("Note", plan.notes),
    )


def _guesses(plan: Plan) -> str | None:
    if not plan.guesses:
        return None
    lines = []
    for name, guesses in plan.guesses.items():
        for guess in guesses[1:]:
            lines.append(f"  {name}: {_commands(as_text(guess.run), as_text(guess.setup))}")
    said = "jkz first runs each check on the base, in the sandbox."
    if not lines:
        return said
    return "\n".join([f"{said} If one does not pass, it tries these, and keeps the best:", *lines])


def _commands(run: str, setup: str | None) -> str:
    return line(f"{run}, after {setup}" if setup else run)


def format_set_up(result: SetUp) -> str:
    warnings = _marked("Warning", result["warnings"])
    tried = section("On the base", "\n".join(_trial(each, result["trials"]) for each in result["trials"]))
    if not result["ready"]:
        return paragraphs(tried, warnings, _not_ready(result))
    if not (result["changed"] or result["trusted"]):  # No plan was shown, and so none of its notes.
        return paragraphs(
            tried,
            "This project is set up already.",
            routes_section(result["routes"]),
            result["sandbox"],
            _marked("Note", result["notes"]),
            warnings,
        )
    done = "The project is set up."
    if result["changed"]:
        done += " Commit the files when you like: jkz works either way."
    steps = [
        ('jkz add "Its title"', "add an issue"),
        ("jkz run --watch", "agents work on it, and stop for you at each gate"),
    ]
    return paragraphs(tried, done, result["sandbox"], warnings, section("Next", columns(steps, "  ")))


def _trial(trial: Trial, trials: list[Trial]) -> str:
    """Output is shown where no guess works, or where the failures have no names."""
    mark = "kept" if trial["kept"] else "not kept"
    lines = [f"  {trial['check']}: {_commands(trial['run'], trial['setup'])}", f"    {_outcome(trial)} ({mark})"]
    if trial["kept"] and trial["outcome"] == "red":
        if trial.get("failing"):
            lines += [f"    fails: {line(name)}" for name in trial["failing"]]
        lines.append("    The base is red. Until it is mended, issues stop at their checks.")
    has_none = not any(each["kept"] for each in trials if each["check"] == trial["check"])
    if "output" in trial and (has_none or (trial["kept"] and not trial.get("failing"))):
        lines.append(quoted("\n".join(trial["output"].strip().splitlines()[-OUTPUT_LINES:]), "    "))
    return "\n".join(lines)


def _outcome(trial: Trial) -> str:
    counts = trial.get("tests")
    if counts and trial["outcome"] in ("passed", "red"):
        return f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped"
    return OUTCOMES[trial["outcome"]]


def _not_ready(result: SetUp) -> str:
    if not result["sandbox"]:
        return "The project is not ready, since its tests could not be tried. Mend that, and run `jkz setup` again."
    first = result["trials"][0] if result["trials"] else None
    example = [
        f"setup = {_as_toml(first and first['setup'], './your-install')}  # above the first table, if it needs one",
        "[checks.tests]",
        f"run = {_as_toml(first and first['run'], './your-tests')}",
    ]
    return paragraphs(
        "The project is not ready: jkz found no command that runs its tests.\n"
        "Install what is missing, and run `jkz setup` again. Or add your own to jkz.toml, and run `jkz trust`:",
        "\n".join(f"  {visible(each)}" for each in example),
    )


def _as_toml(command: str | None, otherwise: str) -> str:
    command = command or otherwise
    needs_a_shell = "&&" in command or "=" in command.split()[0]
    return json.dumps(shell(command) if needs_a_shell else words(command))


def _marked(mark: str, texts: list[str]) -> str:
    wrapper = TextWrapper(110, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(f"{mark}: {line(text)}") for text in texts)
