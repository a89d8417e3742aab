"""Generators, `--format`, and lists that come through a pipe."""

import csv
import io
import json
import subprocess

import pytest

from tests.processes import PATIENCE, Process, child_env

STREAMS = """
import asyncio, itertools, sys
from collections.abc import AsyncIterator, Iterator
from runa import App, command

class Connection: ...

def connect():
    try:
        yield Connection()
    except Exception:
        print("rollback")
        raise
    print("commit")

def around(call, proceed):
    print("before")
    try:
        return proceed()
    finally:
        print("after")

@command
def untyped(connection: Connection, fail: bool = False):
    print("body")
    yield 1 / (not fail)
@command
async def untyped_async(connection: Connection, fail: bool = False):
    print("body")
    yield 1 / (not fail)
@command
def echo() -> Iterator[str]:
    for line in sys.stdin: yield line.strip()
@command
def endless() -> Iterator[int]: yield from itertools.count()
@command(timeout=0.2)
async def busy() -> AsyncIterator[int]:
    for number in itertools.count(): yield number
@command(exit_code=len)
def problems() -> Iterator[str]: yield from "ab"
@command
def ragged(): yield from [{"a": 1}, {"b": 2}]
@command
def same(rows: list[dict]) -> list: return rows
@command
def words(*words: str) -> list[str]: return list(words)
@command
def export(format: str = "own") -> str: return format

app = App("tool", middleware=[around], per_call={Connection: connect})
"""


@pytest.fixture
def tool(program):
    return program(STREAMS)


@pytest.mark.parametrize("name", ["untyped", "untyped-async"])
@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_a_generator_runs_inside_middleware_and_dependencies(tool, name, form):
    assert tool(name, "--format", form).stderr.split() == ["before", "body", "commit", "after"]
    *steps, error = tool(name, "--fail", "--format", form).stderr.splitlines()
    assert steps == ["before", "body", "rollback", "after"]
    assert json.loads(error)["error"]["message"].startswith("ZeroDivisionError")


def test_an_item_is_written_before_the_next_is_made(tool):
    with Process([*tool.argv, "echo", "--format", "jsonl"]) as child:
        for word in (b"a", b"b"):
            child.process.stdin.write(word + b"\n")
            child.process.stdin.flush()
            assert child.lines.get(timeout=PATIENCE) == b'"%s"\n' % word


def test_a_reader_that_leaves_ends_a_generator_quietly(tool):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*tool.argv, "endless", "--format", "csv"], env=child_env(), **pipes) as child:
        assert child.stdout.readline() == b"0\r\n"
        child.stdout.close()
        assert (child.wait(PATIENCE), child.stderr.read()) == (141, b"before\nafter\n")


def test_a_timeout_ends_a_generator_that_never_waits(tool):
    with tool.stdio() as server:
        assert server.call("busy")["content"][0]["text"].startswith("timeout")
        assert not server.call("untyped_async")["isError"]


def test_the_exit_code_sees_the_items_that_were_written(tool):
    done = tool("problems", "--format", "jsonl")
    assert (done.stdout, done.returncode) == ('"a"\n"b"\n', 2)


def test_csv_has_every_column_and_no_formula(tool, cases):
    texts = ["=1+1", "+a", "-a", "@a", "\t=a", " =a"]
    rows = [{"=key": text} for text in texts] + [{"=key": "-1.5", "more": {"a": [True]}}, {"more": 'a,"b"\r\n'}]
    done = tool("same", json.dumps(rows), "--format", "csv", stdin=b"")
    assert list(csv.reader(io.StringIO(done.stdout.decode(), newline=""))) == [
        ["'=key", "more"],
        *(["'" + text, ""] for text in texts),
        ["-1.5", '{"a": [true]}'],
        ["", 'a,"b"\r\n'],
    ]
    assert cases("stream", "0", "--format", "csv").stdout == "text,stars\n"
    assert "key 'b', for which the CSV header is too late" in tool("ragged", "--format", "csv").stderr


def test_format_yields_to_an_apps_own(tool, program, cases):
    assert tool("export", "--format", "csv", "--json").stdout == '"csv"\n'
    assert "--format: expected one of table, json" in tool("words", "--format", "xml").stderr
    assert tool("words", "--format", "csv", "--json").returncode == 2
    settings = "import dataclasses\nfrom runa import App, command\n@dataclasses.dataclass\nclass S: format: str = ''\n"
    own = program(settings + "@command\ndef show(s: S) -> str: return s.format\napp = App('t', settings=S)")
    assert own("--format", "csv", "show").stdout == own("show", "--format", "csv").stdout == "csv\n"


@pytest.mark.parametrize(
    "text",
    [
        '[{"a": 1},\n {"a": 2}]',
        '{"a": 1}\n{"a": 2}\n',
        '\ufeff{"a": 1}\r\n\r\n{"a": 2}',
        '{"result":[{"a":1},{"a":2}]}\n',
    ],
)
def test_a_list_is_read_from_a_pipe(tool, text):
    assert json.loads(tool("same", "-", "--json", stdin=text).stdout) == [{"a": 1}, {"a": 2}]


def test_a_pipe_may_hold_one_item_none_or_a_mistake(tool):
    assert tool("same", "-", "--json", stdin='{"a": 1}').stdout == '[{"a":1}]\n'
    assert tool("same", "-", "--json", stdin="").stdout == "[]\n"
    assert "ROWS: standard input is not JSON or JSON Lines at line 2" in tool("same", "-", stdin="{}\n{a").stderr


def test_among_texts_a_dash_stays_an_item_unless_json_is_piped(tool):
    assert tool("words", "-", "--format", "jsonl", stdin='"a"\n"b"').stdout == '"a"\n"b"\n'
    assert tool("words", "-", "--format", "jsonl", stdin="plain text").stdout == '"-"\n'
