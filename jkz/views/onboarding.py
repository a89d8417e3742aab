"""The plan of `jkz setup`, and what came of it."""

from textwrap import TextWrapper

from jkz.operations.onboarding import Plan, SetUp
from jkz.views.code import format_proposal
from jkz.views.layout import columns, line, paragraphs, section
from jkz.views.steering import routes_section


def format_plan(plan: Plan) -> str:
    changes = columns(((change.file, change.what) for change in plan.changes), "  ")
    return paragraphs(
        section(f"In {line(plan.root)}, jkz will add", changes),
        format_proposal({**plan.policy, "notes": []}),
        routes_section(plan.routes),
        _marked("Note", plan.notes),
    )


def format_set_up(result: SetUp) -> str:
    warnings = _marked("Warning", result["warnings"])
    if not (result["changed"] or result["trusted"]):  # No plan was shown, and so none of its notes.
        return paragraphs(
            "This project is set up already.",
            routes_section(result["routes"]),
            _marked("Note", result["notes"]),
            warnings,
        )
    commit = " Commit the files when you like: jkz works either way." if result["changed"] else ""
    steps = [
        ('jkz add "Its title"', "add an issue"),
        ("jkz run --watch", "agents work on it, and stop for you at each gate"),
    ]
    return paragraphs(f"The project is set up.{commit}", warnings, section("Next", columns(steps, "  ")))


def _marked(mark: str, texts: list[str]) -> str:
    wrapper = TextWrapper(110, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(f"{mark}: {line(text)}") for text in texts)
