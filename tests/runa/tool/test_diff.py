"""`runa diff` fails on what breaks a script or an agent, and passes the rest."""

import json
import sys
from types import ModuleType

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from runa.tool.diff import breaking
from runa.tool.schema_diff import Comparison
from tests.processes import run

HEAD = """
from dataclasses import dataclass
from datetime import date
from typing import Annotated as A, Any, Literal as L
from pydantic import BaseModel, Field as F, create_model
from runa import App, File, Param as P, command

def M(**fields):
    return create_model("M", **fields)

class Tree(BaseModel):
    value: int
    below: list["Tree"] = []

class Wide(BaseModel):
    value: float
    below: list["Wide"] = []
"""


def source(signature="()", options="", name="f", app='"app"', fields=None):
    model = f"@dataclass\nclass S:\n    {fields}\n" if fields else "S = None\n"
    return f"{HEAD}{model}@command({options})\ndef {name}{signature}: ...\napp = App({app}, settings=S)\n"


def surface(change, monkeypatch):
    module = ModuleType("changing")
    monkeypatch.setitem(sys.modules, "changing", module)
    exec(source(**change) if isinstance(change, dict) else source(change), vars(module))
    return json.loads(json.dumps(module.app.schema()))


def options(text, signature="()"):
    return {"options": text, "signature": signature}


BREAKING = [
    ("(a: M(x=int))", "(a: dict[str, int])", "f: the flag --a.x of a.x is gone."),
    ({}, {"name": "g"}, "f: it is gone."),
    ({}, {"app": '"other", mcp_name="app"'}, "The app app is now named other."),
    ({}, {"app": '"app", mcp_name="other"'}, "The server app is now named other."),
    ({}, options("mcp=False"), "f: it is no longer a tool."),
    (options("scope='read'"), options("scope='write'"), "f: it needs the write scope, and needed read."),
    (options("scope='write'"), {}, "f: it needs the admin scope, and needed write."),
    (options("aliases=['g']"), {}, "f: its alias g is gone."),
    ({}, options("confirm='Sure?'"), "f: it now asks for confirmation."),
    (options("idempotent=True"), {}, "f: it is no longer marked idempotent."),
    (options("destructive=False"), options("destructive=True"), "f: it is no longer marked non-destructive."),
    ("(a=1)", "()", "f: a is gone."),
    ("(a: L['1'])", r"(a: A[str, F(pattern=r'\p{L}+')])", 'f: a no longer takes "1".'),
    ("(a=1)", "(b: A[int, P(name='--a')] = 1)", "f: a is gone."),
    ("()", "(*, a: int)", "f: a is now required."),
    ("(*, a: int = 1)", "(*, a: int)", "f: a is now required."),
    ("(a=1)", "(a=2)", "f: a has the default 2, and had 1."),
    ("(a=1)", "(a: A[int, P(name='--b')] = 1)", "f: the flag --a of a is gone."),
    ("(a: A[int, P(short='-a')] = 1)", "(a=1)", "f: the flag -a of a is gone."),
    ("(a: A[int, P(env='X')])", "(a: A[int, P(env='Y')])", "f: the variable X of a is gone."),
    ("(a: A[str, P(file=True)])", "(a: str)", "f: a no longer reads a file for @path."),
    ("(a: str)", "(a: A[str, P(file=True)])", "f: a now reads a file for @path."),
    ("(*, a: bool)", "(*, a: bool | int)", "f: --a was a switch, and now takes a value."),
    ("(*, a: int)", "(a: int)", "f: the flag --a of a is gone."),
    ("(a: int)", "(*, a: int)", "f: its positional arguments are now (), and were (a)."),
    ("(a, b)", "(b, a)", "f: its positional arguments are now (b, a), and were (a, b)."),
    ("(a)", "(b: str | None, a)", "f: its positional arguments are now (b, a), and were (a)."),
    ("(a: list[int])", "(a: list[int], b: str | None)", "f: its positional arguments are now (a, b), and were (a)."),
    ("(a: L['x', 'y', 'z'])", "(a: L['x'])", 'f: a no longer takes "y", "z".'),
    ("(a: str)", "(a: L['x', 'y'])", 'f: a took text, and now takes only one of "x", "y".'),
    ("(a: float)", "(a: int)", "f: a took a finite number, and now takes only an integer."),
    ("(a: int | str)", "(a: int)", "f: a took text, and now takes only an integer."),
    ("(a: int)", "(a: A[int, F(le=9)])", "f: a took an integer, and now takes only an integer (at most 9)."),
    ("(a: str)", "(a: date)", "f: a took text, and now takes only a date such as 2026-01-31."),
    ("(a: str)", "(a: A[str, F(pattern='^x')])", "f: a took text, and now takes only text (matching ^x)."),
    ("(a: list[L[1, 2]])", "(a: list[L[1]])", "f: a[] no longer takes 2."),
    ("(a: dict[str, L[1, 2]])", "(a: dict[str, L[1]])", "f: a.* no longer takes 2."),
    ("(a: dict[str, int])", "(a: M(x=(int, 1)))", "f: a no longer takes arbitrary keys."),
    ("(a: M(x=int))", "(a: M(x=int, y=int))", "f: a.y is now required."),
    ("(a: M(x=L[1], y=int) | M(x=L[2], z=int))", "(a: M(x=L[1], y=int) | M(x=L[2]))", "f: a.z is gone."),
    ("() -> M(x=int, y=(int, 1))", "() -> M(x=int)", "f: result.y is gone."),
    ("() -> M(x=int)", "() -> M(x=(int, 1))", "f: result.x may now be missing."),
    ("() -> M(x=int)", "() -> M(x=int | None)", "f: result.x may now be null, and was an integer."),
    ("() -> M(x=L['a'])", "() -> M(x=L['a', 'b'])", 'f: result.x may now be "b".'),
    ("() -> list[M(x=int)]", "() -> list[M(x=str)]", "f: result.result[].x may now be text, and was an integer."),
    ("() -> M(x=int)", "() -> dict", "f: its result no longer has a schema."),
    ("() -> str", "() -> M(x=int)", "f: its result is no longer text."),
    ("() -> File", "() -> None", "f: its result is no longer files."),
    ("() -> dict", "() -> None", "f: its result is no longer an object."),
    ("() -> dict", "() -> str", "f: its result is no longer an object."),
    ("() -> dict", "() -> list", "f: its result is no longer an object."),
    ("() -> dict", "() -> int", "f: its result is no longer an object."),
    ("() -> list", "() -> list[int]", "f: its result is no longer a bare list."),
    ("()", "() -> list[int]", 'f: its result is now wrapped in {"result": ...}.'),
    ({"fields": "a: int = 1"}, {}, "Settings: a is gone."),
    ({}, {"fields": "a: int"}, "Settings: a is now required."),
    ({"fields": "a: int = 1"}, {"fields": "a: int = 2"}, "Settings: a has the default 2, and had 1."),
    ({"fields": "a: int"}, {"fields": "a: A[int, P(flag=False)]"}, "Settings: the flag --a of a is gone."),
    ({"fields": "a: int"}, {"fields": "a: A[int, P(env='B')]"}, "Settings: the variable APP_A of a is gone."),
]
HARMLESS = [
    ({}, {"app": '"app", version="2", description="New.", instructions="New."'}),
    ({"name": "f"}, {"name": "g", "options": "'f'"}),
    ({}, options("scope='read', timeout=5")),
    (options("mcp=False, scope='read'"), {}),
    (options("confirm='Sure?', destructive=True"), options("destructive=False, idempotent=True")),
    (options("mcp=False", "(a, *, b=1)"), options("mcp=False", "(c, *, d: A[int, P(name='--b')] = 1)")),
    ({}, {"fields": "a: int = 1"}),
    ("(a=1, b=2)", "(c=3, b=2, a: A[int, P(short='-a', env='A'), F(description='New.')] = 1)"),
    ("(a)", "(a, b: str | None, *c)"),
    ("(*, a: int)", "(*, a: int = 1)"),
    ("(a: int, b: L['x'], c: L['x'], d: date)", "(a: float, b: L['x', 'y'], c: A[str, F(max_length=1)], d: str)"),
    ("(a: A[float, F(multiple_of=0.5)])", "(a: A[float, F(multiple_of=0.1)])"),
    ("(a: A[int, F(gt=0, le=5)])", "(a: A[int, F(ge=1, lt=9)])"),
    ("(a: M(x=int), c: set[int])", "(a: M(x=int, y=(int, 1)), c: list[int])"),
    ("(a: list[M(x=int)], b: list[Tree])", "(a: list[dict[str, int]], b: list[Any])"),
    ("(a: Tree, c: tuple[int, int])", "(a: Wide, c: list[int])"),
    ("() -> M(x=float | None, y=L[1, 2], z=(int, 1))", "() -> M(x=int, y=L[1], z=int, more=str)"),
    ("() -> Wide", "() -> Tree"),
    ("() -> dict[str, Any]", "() -> Tree"),
    ("() -> dict", "() -> Tree"),
    ("() -> None", "() -> Tree"),
]


@pytest.mark.parametrize(("old", "new", "change"), BREAKING, ids=[case[2] for case in BREAKING])
def test_a_breaking_change_is_named(monkeypatch, old, new, change):
    before = surface(old, monkeypatch)
    assert list(breaking(before, surface(new, monkeypatch))) == [change]
    assert list(breaking(before, before)) == []


@pytest.mark.parametrize(("old", "new"), HARMLESS, ids=str)
def test_a_harmless_change_passes(monkeypatch, old, new):
    assert list(breaking(surface(old, monkeypatch), surface(new, monkeypatch))) == []


def test_a_change_inside_a_recursive_type_is_found(monkeypatch):
    changes = breaking(surface("(a: Wide)", monkeypatch), surface("(a: Tree)", monkeypatch))
    assert "f: a.below[].value took a finite number, and now takes only an integer." in changes


def limited(kind, *keys):
    return st.fixed_dictionaries({"type": st.just(kind)}, optional=dict.fromkeys(keys, st.integers(1, 3)))


BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
SCALARS = [0, 1, 1.5, 2, 2.5, 3, 4, "", "a", "ab", "abcd", True, None]
VALUES = SCALARS + [[value] * count for value in SCALARS for count in (0, 1, 2, 4)]
SCHEMAS = st.recursive(
    limited("integer", *BOUNDS)
    | limited("number", *BOUNDS)
    | limited("string", "minLength", "maxLength")
    | st.builds(lambda values: {"enum": values}, st.lists(st.sampled_from(SCALARS), min_size=1, max_size=2)),
    lambda inner: (
        st.builds(lambda options: {"anyOf": options}, st.lists(inner, min_size=2, max_size=3))
        | st.builds(lambda array, items: array | {"items": items}, limited("array", "minItems", "maxItems"), inner)
    ),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(SCHEMAS, min_size=8, max_size=8))
@pytest.mark.slow
def test_an_input_that_passes_still_takes_every_value_that_it_took(schemas):
    taken = [{repr(value) for value in VALUES if Draft202012Validator(each).is_valid(value)} for each in schemas]
    for old, before in zip(schemas, taken, strict=True):
        for new, after in zip(schemas, taken, strict=True):
            assert Comparison(old, new, inputs=True).breaks("a") or before <= after, (old, new)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff")
    (folder / "old.py").write_text(source("(a: L['é', 'b'])") + "import os; os.system('echo Loading')")
    (folder / "new.py").write_text(source("(a: L['b'])"))
    (folder / "old.json").write_text(run(["runa", "schema", "old.py"], cwd=folder).stdout)
    return folder


def test_the_command_exits_1_on_a_breaking_change(recorded):
    result = run(["runa", "diff", "old.json", "new.py"], cwd=recorded)
    assert (result.returncode, result.stdout) == (1, 'f: a no longer takes "é".\n1 breaking change.\n')


def test_a_missing_target_is_no_break_and_exits_2(recorded):
    assert run(["runa", "diff", "old.json", "gone.py"], cwd=recorded).returncode == 2


def test_defaults_are_recorded_alike_in_every_run_and_folder(tmp_path):
    model = "M(s=(set[str], set('abcdef')), p=(Path, Path.cwd()))"
    signature = f"(a: set[str] = set('abcdef'), b: Path = Path.cwd(), c: list[Path] = [Path.cwd()], d: {model} = None, "
    text = source(signature + "e: dict[str, set[str]] = {'k': set('abcdef')})", fields="p: Path = Path.cwd()")
    file = tmp_path / "app.py"
    file.write_text(f"from pathlib import Path\n{text}if __name__ == '__main__': app.run()")
    first = run(["runa", "schema", file], cwd=tmp_path, env={"PYTHONHASHSEED": 1}).stdout
    assert first == run(["runa", "schema", file], cwd=tmp_path.parent, env={"PYTHONHASHSEED": 2}).stdout
    assert json.loads(first)["commands"]["f"]["tool"]["inputSchema"]["properties"]["a"]["default"] == [*"abcdef"]
    for words in (["f", "--help"], ["--help"]):  # The parameter's, and the setting's.
        assert run([sys.executable, file, *words], cwd="/").stdout.count("default: /]") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_surface_reads_the_same_however_a_shell_saved_it(recorded, tmp_path, encoding):
    (tmp_path / "saved.json").write_text((recorded / "old.json").read_text(), encoding, newline="\r\n")
    result = run(["runa", "diff", tmp_path / "saved.json", "old.py"], cwd=recorded)
    assert (result.returncode, result.stdout) == (0, "No breaking change.\n")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "Cannot read"),
        ("", "is not JSON: Expecting value: line 1"),
        ("[]", "is not an app's surface"),
        ('{"name": "app"}', "mcp_name is missing or wrong"),
        ('{"format": 99}', "was recorded by a later runa"),
    ],
)
def test_a_file_that_is_no_surface_is_refused_with_status_2(recorded, tmp_path, text, words):
    if text is not None:
        (tmp_path / "bad.json").write_text(text)
    result = run(["runa", "diff", tmp_path / "bad.json", "new.py"], cwd=recorded)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr
