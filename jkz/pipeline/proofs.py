"""What a change did to the tests, as warnings for its approver."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NotRequired

from typing_extensions import TypedDict

from jkz.pipeline.issue import Issue, Refusal, Rules, Warning

# No approval passes these unless a person has been shown them, or has named them.
MUST_BE_READ = ("tests_changed", "tests_skipped", "test_config_changed")
BASE_FAILING = "base_failing"
CODES = (*MUST_BE_READ, "fix_unproven", BASE_FAILING, "large_file")
LARGE_BYTES = 5_000_000
NAMED = 5  # tests or files in a warning's text
LISTED = 20  # in its `tests` or `files`


class Counts(TypedDict):
    """How many tests ended in each way. One that is expected to fail counts as skipped."""

    passed: int
    failed: int
    skipped: int


class Files(TypedDict):
    """The first of a change's files that are old tests, test configuration, or new and large."""

    rewritten: list[str]
    config: list[str]
    large: list[str]


class Proof(TypedDict):
    """What one check has shown of a change. It holds for every issue with the same tree and the same `context`."""

    context: str
    warnings: list[Warning]
    tests: NotRequired[Counts]
    files: NotRequired[Files]
    is_compared: NotRequired[bool]  # whether this check is one that runs tests
    under_base_config: NotRequired[str]  # a sentence
    proven_by: NotRequired[list[str]]
    proven_by_not_loading: NotRequired[bool]
    why_proof_is_unknown: NotRequired[str]


def about_tests(code: str, text: str, tests: Sequence[str]) -> Warning:
    return Warning(code=code, text=f"{text}: {some(tests)}.", tests=list(tests[:LISTED]))


def could_not_tell(code: str, question: str, why: str) -> Warning:
    return Warning(code=code, text=f"jkz could not tell {question}: {why}.")


def some(names: Sequence[str]) -> str:
    first = ", ".join(name[:150] for name in names[:NAMED])
    if len(names) > NAMED:
        return f"{first} and {len(names) - NAMED} more"
    return first


def proof_sentence(tests: Sequence[str], by_not_loading: bool) -> str:
    how = " (it does not load or compile there)" if by_not_loading else ""
    others = f" Likewise {some(tests[1:])}." if tests[1:] else ""
    return f"{tests[0]} fails without the change{how}, and passes with it.{others}"


def is_base_failing(proof: Proof | None) -> bool:
    return proof is not None and any(warning["code"] == BASE_FAILING for warning in proof["warnings"])


def of_change(issue: Issue, files: Files | None, proofs: Mapping[str, Proof]) -> list[Warning]:
    """One warning for each code. `files` is from the report, and `proofs` has the checks that jkz has run, by name."""
    found = [warning for proof in proofs.values() for warning in proof["warnings"]]
    files = next((proof["files"] for proof in proofs.values() if "files" in proof), files)
    if files and issue.checks and set(issue.checks.values()) == {"passed"}:
        found += _across_checks(issue, files, [proof for proof in proofs.values() if proof.get("is_compared")])
    if files and files["large"]:
        text = f"The change adds a file of over {LARGE_BYTES // 1_000_000} MB: {some(files['large'])}."
        found.append(Warning(code="large_file", text=text, files=files["large"]))
    return [_joined([each for each in found if each["code"] == code]) for code in CODES if code in codes(found)]


def _across_checks(issue: Issue, files: Files, compared: list[Proof]) -> list[Warning]:
    found = []
    no_results = "no check gives a result for each test"
    if files["rewritten"] and not any("tests" in proof for proof in compared):
        question = f"whether the edit of {some(files['rewritten'])} skips or removes a test"
        found.append(could_not_tell("tests_skipped", question, no_results))
    if files["config"]:
        said = [proof["under_base_config"] for proof in compared if "under_base_config" in proof]
        unknown = f"jkz could not tell whether the commit's tests pass under the base's: {no_results}."
        text = f"The tests' configuration changed: {some(files['config'])}. {' '.join(said) or unknown}"
        found.append(Warning(code="test_config_changed", text=text, files=files["config"]))
    if issue.issue_type == "bug" and not any(proof.get("proven_by") for proof in compared):
        reasons = [proof["why_proof_is_unknown"] for proof in compared if "why_proof_is_unknown" in proof]
        if reasons or not compared:
            why = reasons[0] if reasons else no_results
            found.append(could_not_tell("fix_unproven", "whether a test fails without the change", why))
        else:
            text = "No test fails on the base's code and passes on the commit, so none shows that the bug is fixed."
            found.append(Warning(code="fix_unproven", text=text))
    return found


def _joined(warnings: list[Warning]) -> Warning:
    joined = warnings[0].copy()
    joined["text"] = " ".join(dict.fromkeys(each["text"] for each in warnings))
    if tests := [name for each in warnings for name in each.get("tests", ())]:
        joined["tests"] = list(dict.fromkeys(tests))[:LISTED]
    return joined


def codes(warnings: Iterable[Warning]) -> list[str]:
    return [each["code"] for each in warnings]


def to_be_read(warnings: Iterable[Warning]) -> list[str]:
    return [code for code in codes(warnings) if code in MUST_BE_READ]


def approves_itself(issue: Issue, rules: Rules) -> bool:
    return rules.auto_approve and not to_be_read(issue.test_warnings)


def waits_on_failing_base(issue: Issue) -> bool:
    return BASE_FAILING in codes(issue.test_warnings) and not has_accepted_failing_base(issue)


def has_accepted_failing_base(issue: Issue) -> bool:
    return issue.change is not None and issue.accepted_failing_base == issue.change["merge_base"]


def command_to_accept(key: str) -> str:
    return f"jkz check {key} --accept {BASE_FAILING}"


def check_accepted(issue: Issue, accepted: Collection[str]) -> None:
    needed = to_be_read(issue.test_warnings)
    if unread := [each for each in issue.test_warnings if each["code"] in needed and each["code"] not in accepted]:
        message = " ".join(f"{each['code']}: {each['text']}" for each in unread)
        flags = " ".join(f"--accept {code}" for code in needed)
        hint = f"If the change is right to do that, run `jkz approve {issue.key} --yes {flags}`. If not, reject it."
        raise Refusal("unproven", message, hint)
