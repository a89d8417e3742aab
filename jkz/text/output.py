"""A program's output, made fit to store and to show."""

import re

# ECMA-48: a control sequence such as a colour, an operating system command such as a link, or a short escape.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
# The forms in which programs state an error, the most telling first.
_ERROR_LINES = (
    re.compile(r"^(FAILED|ERROR) \S+ - .+"),  # pytest's summary
    re.compile(r"^(E +)?[\w.]*(Error|Exception)\b( \[\w+\])?(:|$)"),
    re.compile(r"^E +\S"),
    re.compile(r"^\S+_test\.go:\d+: |^assertion .*failed|^error\[E\d+\]"),
    re.compile(r"^(not ok \d|--- FAIL|FAIL\b|✖|●)"),
    re.compile(r"\b(error|panic|panicked|fatal)\b", re.IGNORECASE),
)
LONGEST_LINE = 300


def without_colour(output: str) -> str:
    return _ESCAPE.sub("", output)


def error_line(output: str) -> str:
    """The line that best says why a program failed. If none stands out, the last one."""
    lines = [line.strip() for line in without_colour(output).splitlines() if line.strip()]
    for pattern in _ERROR_LINES:
        for line in lines:
            if pattern.search(line):
                return line[:LONGEST_LINE]
    return lines[-1][:LONGEST_LINE] if lines else ""
