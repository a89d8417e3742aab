"""Reading what runners write and print. The samples are cut down from real runs."""

import json

import pytest

from jkz.checks import console, reports
from jkz.checks.results import Case, Results
from jkz.text.output import error_line, without_colour

JUNIT = """<?xml version="1.0" encoding="utf-8"?>
<testsuites><testsuite name="outer"><testsuite name="inner">
<testcase classname="shop.CartTest" name="adds"/>
<testcase classname="shop.CartTest" name="adds"><failure message="no"/></testcase>
</testsuite></testsuite>
<testcase classname="tests.test_a.TestB" name="test_c[1.5]" file="tests/test_a.py"><skipped/></testcase>
<testcase classname="" name="tests.test_d" file="tests/test_d.py"><error message="collection failure"/></testcase>
</testsuites>"""


@pytest.mark.parametrize("content", [JUNIT.encode(), b"\xef\xbb\xbf" + JUNIT.replace("\n", "\r\n").encode()])
def test_junit_at_any_depth_with_repeated_ids(content):
    results = Results.of(reports.junit(content))
    assert results.statuses == {
        "shop.CartTest::adds": "passed",
        "shop.CartTest::adds #2": "failed",
        "tests/test_a.py::TestB::test_c[1.5]": "skipped",
        "tests/test_d.py": "unloaded",
    }
    assert results.counts() == {"passed": 1, "failed": 2, "skipped": 1}


@pytest.mark.parametrize("reader", [reports.junit, reports.jest, reports.lines])
@pytest.mark.parametrize("content", [b"<testsuite><testc", b"<html/>", b"[1]", b'["a", "great"]', b"\xff\x00"])
def test_what_is_no_report_is_refused(reader, content):
    with pytest.raises(ValueError):
        reader(content)


GO = """=== RUN   TestA
--- FAIL: TestA (0.00s)
    --- PASS: TestA/one (0.00s)
    --- SKIP: TestA/two (0.00s)
FAIL
FAIL\tshop/cart\t0.003s
?   \tshop/docs\t[no test files]
FAIL\tshop/tax [build failed]
"""
GO_CASES = [
    Case("shop/cart::TestA", "failed"),
    Case("shop/cart::TestA/one", "passed"),
    Case("shop/cart::TestA/two", "skipped"),
    Case("shop/tax", "unloaded"),
]


def test_go_as_text_and_as_json():
    events = [{"Time": "", "Package": "shop", "Output": line} for line in GO.splitlines(keepends=True)]
    assert console.go(GO) == console.go("\n".join(map(json.dumps, events))) == GO_CASES
    assert console.go("?   \tshop/docs\t[no test files]\n") == []


CARGO = """     Running tests/cart.rs (target/debug/deps/cart-0123456789abcdef)

running 3 tests
test adds - should panic ... ok
test slow ... ignored, takes long
test prints ... hello
ok

test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s

   Doc-tests shop

running 1 test
test src/lib.rs - total (line 12) ... FAILED

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.10s
"""


def test_cargo_counts_also_a_test_whose_line_is_garbled():
    assert Results.of(console.cargo(CARGO)).statuses == {
        "cart tests/cart.rs::adds": "passed",
        "cart tests/cart.rs::slow": "skipped",
        "(unnamed) passed test": "passed",
        "shop doc::src/lib.rs - total": "failed",
    }


TOTALS = {
    "Ran 5 tests in 0.001s\n\nFAILED (failures=1, skipped=1, expected failures=1)\n": (2, 1, 2),
    "Ran 0 tests in 0.000s\n\nOK\n": (0, 0, 0),
    "===== 1 failed, 3 passed, 2 xfailed, 9 warnings in 0.12s =====\n": (3, 1, 2),
    "no tests ran in 0.01s\n": (0, 0, 0),
}


@pytest.mark.parametrize("output", TOTALS)
def test_the_totals_of_pythons_runners(output):
    assert tuple(Results.of(console.python_totals(output)).counts().values()) == TOTALS[output]


@pytest.mark.parametrize("reader", [console.go, console.cargo, console.python_totals])
def test_a_linters_output_is_no_report(reader):
    assert reader("ok\nFAIL cart.py:3 is too long\n2 errors in 0.10s\n") is None


def test_colours_and_links_are_stripped():
    assert without_colour("\x1b[1;31mred\x1b(B\x1b[m \x1b]8;;file:///a\x1b\\link\x1b]8;;\x07 [1m") == "red link [1m"


ERROR_LINES = {
    "E   8 == 12\nFAILED t.py::test_a - assert 8 == 12\n1 failed in 0.1s": "FAILED t.py::test_a - assert 8 == 12",
    "ERROR: test_a\nTraceback (most recent call last):\nKeyError: 'x'\n\nFAILED (errors=1)": "KeyError: 'x'",
    "✖ adds\n  AssertionError [ERR_ASSERTION]: 8 == 12\n    at run": "AssertionError [ERR_ASSERTION]: 8 == 12",
    "    cart_test.go:7: wrong total\n--- FAIL: TestA (0.00s)\nFAIL": "cart_test.go:7: wrong total",
    "checking\nline 3 is too long\n": "line 3 is too long",
}


@pytest.mark.parametrize("output", ERROR_LINES)
def test_the_line_of_the_error(output):
    assert error_line(output) == ERROR_LINES[output]
