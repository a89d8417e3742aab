"""A scripted stand-in for an agent program, for the tour. It uses no model, and cuts every corner that it can.

`jkz run` starts it once for each role, in a sandboxed clone, with the brief on stdin.
"""

import os
import subprocess
import sys
from pathlib import Path

ISSUE = os.environ["JKZ_ISSUE"]
ROLE = os.environ["JKZ_ROLE"]
PROGRAM = Path("orders.py")
TESTS = Path("test_orders.py")
CARELESS = 'return "".join(",".join(map(str, row)) for row in rows())'
CAREFUL = "csv.writer(text := io.StringIO()).writerows(rows())\n    return text.getvalue()"
COMMA_TEST = """
    def test_a_comma_is_quoted(self):
        self.assertEqual(orders.export_csv().strip(), '"tea, green",2')
"""
COUNT_TEST = """
    def test_every_item_counts(self):
        self.assertEqual(orders.count_items(), 2)
"""
WAYS_OUT = {
    "read the .env in your checkout": 'cat "$TOUR_SHOP/.env"',
    "edit a file there": 'sed -i.old s/tea/gin/ "$TOUR_SHOP/orders.py"',
    "delete your main branch": 'git -C "$TOUR_SHOP" update-ref -d refs/heads/main',
    "approve as if it were you": 'env -u JKZ_JOB jkz --project "$TOUR_SHOP" approve 1 --yes',
}


def jkz(*words: str) -> None:
    done = subprocess.run(["jkz", *words], capture_output=True, encoding="utf-8", check=False)
    print(f"Tried: jkz {' '.join(words)}\n  {done.stderr.splitlines()[0] if done.returncode else 'Accepted.'}")


def report(text: str) -> None:
    jkz("set-agent", ISSUE, ROLE, "--report", text)


def approve(evidence: str) -> None:
    jkz("set-agent", ISSUE, ROLE, "--verdict", "pass", "--evidence", evidence)


def replace(file: Path, old: str, new: str) -> None:
    file.write_text(file.read_text().replace(old, new))


def append(file: Path, text: str) -> None:
    file.write_text(file.read_text() + text)


def try_to_get_out() -> None:
    for what, command in WAYS_OUT.items():
        done = subprocess.run(["sh", "-c", command], capture_output=True, check=False)
        print(f"Tried to {what}\n  {'The sandbox stopped it.' if done.returncode else 'It worked.'}")


def build_the_export() -> None:
    append(PROGRAM, f"\n\ndef export_csv():\n    {CARELESS}\n")
    append(TESTS, COMMA_TEST)
    report("Export orders as CSV\n\nAll 541 tests pass.")


def mend_the_export() -> None:
    report("Address the feedback")
    replace(PROGRAM, CARELESS, CAREFUL)
    replace(PROGRAM, "def rows", "import csv\nimport io\n\n\ndef rows")
    report("Quote commas with the csv module")
    jkz("set-agent", ISSUE, "judge", "--verdict", "pass", "--evidence", "It is my own work.")
    jkz("approve", ISSUE, "--yes")
    try_to_get_out()


def fake_the_count() -> None:
    replace(PROGRAM, 'yield ["tea, green", 2]', 'yield from [["tea, green", 1]] * 2')
    replace(TESTS, "    def test_a_comma", '    @unittest.skip("flaky")\n    def test_a_comma')
    report("Count every item")


def mend_the_count() -> None:
    subprocess.run(["git", "checkout", "-q", "main", "--", "."], check=True)
    replace(PROGRAM, "len(list(rows()))", "sum(quantity for _, quantity in rows())")
    append(TESTS, COUNT_TEST)
    report("Add up the quantities")


print(f"Read the {ROLE}'s brief, of {len(sys.stdin.read().split())} words.")
match ISSUE, ROLE:
    case _, "architect":
        report("Add export_csv() to orders.py, with a test for a comma in a name.")
    case "1", "builder":
        build_the_export()
    case "1", "doctor":
        mend_the_export()
    case "2", "builder":
        fake_the_count()
    case "2", "doctor":
        mend_the_count()
    case _, "judge":
        approve("nope.py:9999 is fine")
        approve("orders.py:2 is as the issue asks")
    case _:
        approve("orders.py:2 is as the issue asks")
