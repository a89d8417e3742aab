"""Warnings, changes, checks, diffs and the policy."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from jkz.git.diffs import name_of
from jkz.pipeline import proofs
from jkz.views.layout import columns, ending, line, paragraphs, quoted, section, visible

if TYPE_CHECKING:
    from jkz.git.diffs import File
    from jkz.issues.changes import ShownChange
    from jkz.issues.check_runner import CheckReport
    from jkz.issues.checks import ShownCheck
    from jkz.issues.commits import Diff, Verification
    from jkz.issues.trust import Trusted
    from jkz.pipeline.issue import Warning

PASSED_LINES = 3  # of the output of a check that passed
SHORT_DIFF_LINES = 20


def warnings_section(warnings: Sequence[Warning]) -> str | None:
    lines = (
        fill(
            f"{each['code']}: {line(each['text'])}",
            110,
            initial_indent="  ! ",
            subsequent_indent="    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        for each in warnings
    )
    return section("Warnings", "\n".join(lines))


def change_section(change: ShownChange | None, most_files: int | None = None) -> str | None:
    if not change:
        return None
    branch = f" on {line(change['branch'])}" if change["branch"] else ", on no branch"
    return f"Change: commit {change['commit']}{branch}, against {line(change['base'])}\n{file_list(change, most_files)}"


def file_list(change: ShownChange | Diff, most: int | None = None) -> str:
    files = change["files"][:most]
    rows = [(name_of(file), _lines_changed(file)) for file in files]
    count = change["file_count"]
    noun = "file" if count == 1 else "files"
    total = f"  {count} {noun}, +{change['added']} -{change['removed']}"
    if unlisted := count - len(files):
        total += f" ({unlisted} not listed)"
    return f"{columns(rows, '  ')}\n{total}" if rows else total


def _lines_changed(file: File) -> str:
    if file["added"] is None:
        return "binary or very large"
    return f"+{file['added']} -{file['removed']}"


def diff_section(diff: Diff, command: str) -> str | None:
    """`command` shows the whole diff."""
    if not diff["diff"]:
        return None
    title = "The diff"
    if diff["truncated"]:
        title = f"The diff, with large files cut short. `{command}` has more."
    return section(title, quoted(diff["diff"]))


def format_gate_diff(diff: Diff | None, warnings: Sequence[Warning]) -> str | None:
    """A long diff pushes the warnings off the screen, so they follow it once more."""
    if not diff:
        return None
    shown = diff_section(diff, f"jkz diff {diff['issue']}")
    if diff["diff"].count("\n") > SHORT_DIFF_LINES:
        return paragraphs(shown, warnings_section(warnings))
    return shown


def checks_section(checks: Sequence[ShownCheck], longest: int | None = None) -> str | None:
    own = "\n".join(_check(each, longest) for each in checks if "source" not in each)
    forges = "\n".join(_check(each, longest) for each in checks if "source" in each)
    return paragraphs(section("Checks, run by jkz", own), section("Checks, as the forge reports them", forges)) or None


def _check(check: ShownCheck, longest: int | None) -> str:
    heading = f"  {check['name']}: {check['status']}"
    if check["duration_seconds"] is not None:
        heading += f" after {check['duration_seconds']:.1f} s"
    if tests := check.get("tests"):
        heading += f" ({tests['passed']} passed, {tests['failed']} failed, {tests['skipped']} skipped)"
    if "base_failing" in check:
        heading += ", as on the base"
    if "ran_on" in check:
        heading += f", on {check['ran_on'][:12]}, which has the same files"
    if "earlier_runs" in check:
        heading += f" (earlier runs: {', '.join(check['earlier_runs'])})"
    lines = [heading]
    if "proven_by" in check:
        lines.append(f"    {line(proofs.proof_sentence(check['proven_by'], 'proven_by_not_loading' in check))}")
    output = ending(check["output"], longest).strip()
    if check["status"] == "passed":
        output = "\n".join(output.splitlines()[-PASSED_LINES:])
    if output:
        lines.append(quoted(output, "    "))
    return "\n".join(lines)


def format_check_report(report: CheckReport) -> str:
    return paragraphs(warnings_section(report["warnings"]), checks_section(report["checks"]), _conclusion(report))


def _conclusion(report: CheckReport) -> str:
    unpassed = [check for check in report["checks"] if check["status"] != "passed"]
    if not unpassed or not all("base_failing" in check for check in unpassed):
        return "All passed." if report["passed"] else "Not all passed."
    if report["passed"]:
        return "It fails only what the base fails too, and that is accepted."
    key = report["issue"]
    return (
        "If the check passes outside jkz, name what it needs under [sandbox] in jkz.toml, and run `jkz trust`.\n"
        f"Let it go on with `{proofs.command_to_accept(key)}`, or send it back with `jkz reject {key} --reason TEXT`."
    )


def format_diff(result: Diff) -> str:
    start = result["start"][:12]
    end = result["commit"][:12]
    lines = result["diff"].replace("\r\n", "\n").removesuffix("\n").split("\n")
    return paragraphs(
        f"Issue {result['issue']}: {start}..{end}\n{file_list(result)}",
        result.get("note"),
        "\n".join("\t".join(map(visible, each.split("\t"))) for each in lines),
        f"The diff is cut at 1 MiB. `git diff {start} {end}` shows all of it." if result["truncated"] else None,
    )


def format_verification(found: Verification) -> str:
    subject = f"Commit {found['commit']}"
    if "merge_of" in found:
        subject += f" is jkz's merge of {found['merge_of'][:12]}, which"
    if not found["approved"]:
        why = "No issue has it."
        if found["issue"]:
            why = f"It was handed in for issue {found['issue']}."
        return f"{subject} is not approved. {why}"
    if found["approval"] == "automatic":
        return f"{subject} is approved automatically, in issue {found['issue']}."
    if not found.get("asked"):
        return f"{subject} is approved, in issue {found['issue']}. That was given with --yes, so nobody was asked."
    return f"{subject} is approved by a person, in issue {found['issue']}."


def format_proposal(shown: Trusted) -> str:
    lines = [f"- {visible(each)}" for each in shown["removed"]]
    for each in shown["policy"]:
        sign = "+" if each in shown["added"] else " "
        lines.append(f"{sign} {visible(each)}")
    return paragraphs("The policy in jkz.toml, against the one in force", "\n".join(lines), *map(line, shown["notes"]))


def format_trusted(result: Trusted) -> str:
    if result["changed"]:
        if result["policy"]:
            return "The policy is trusted, and in force."
        return "No policy is in force any more."
    if not result["policy"]:
        return "jkz.toml has no policy, so there is nothing to trust."
    return "\n".join(["The policy is trusted already.", *map(line, result["notes"])])
