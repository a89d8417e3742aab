"""Numbers for people. Rounding never makes one say what is not so."""

from jkz.operations.cost import Spent
from jkz.operations.metrics import Slo
from jkz.views.operations import format_duration

MOST_DIGITS = 4


def slo(name: str, measured: Slo) -> tuple[str, str]:
    """The value and its target, with as many digits as it takes to tell them apart."""
    is_rate = name.endswith("_rate")
    is_time = name.endswith("_hours")
    scale = 100 if is_rate else 1
    unit = {"rate": "%", "hours": " h"}.get(name.rpartition("_")[2], "")
    goal = measured["threshold"] * scale
    target = f"{goal:g}{unit}"
    actual = measured["actual"]
    if actual is None:
        return "\N{EN DASH}", target
    if is_time and actual < min(1, goal * 0.9):
        return format_duration(actual), target
    digits = 0 if is_rate else 1
    rounded = _rounded(actual * scale, digits, marks=(0, goal, 100))
    shown = f"{rounded:g}{unit}"
    if shown == target and measured["status"] == "violation":
        shown = f"< {shown}" if is_rate else f"> {shown}"
    return shown, target


def _rounded(value: float, fewest_digits: int, marks: tuple[float, ...]) -> float:
    """With the fewest digits that leave it on its own side of each mark."""
    other_marks = [mark for mark in marks if abs(value - mark) >= 1e-9]
    for digits in range(fewest_digits, MOST_DIGITS):
        rounded = round(value, digits)
        if all((rounded - mark) * (value - mark) > 0 for mark in other_marks):
            return rounded
    return round(value, MOST_DIGITS)


def dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def spent(total: Spent) -> str:
    """What is unknown is never shown as zero, and a sum that lacks some jobs says so."""
    if total["dollars"] is None:
        return "unknown"
    if total["jobs_without_dollars"]:
        return f"{dollars(total['dollars'])} or more"
    return dollars(total["dollars"])


def counted(amount: int, noun: str) -> str:
    return f"1 {noun}" if amount == 1 else f"{amount:,} {noun}s"
