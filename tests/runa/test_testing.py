import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from pydantic import BaseModel, Field, SecretStr

from runa import App, CommandError, Context, File, command
from runa.testing import Outcome, call, run

surfaces = pytest.mark.parametrize("surface", ["cli", "stdio", "http"])


class Ledger(list):
    pass


@command("entry add", scope="write")
def add(ledger: Ledger, amount: float, *tags: str, note: str = "", final: bool = True) -> dict[str, float]:
    print("adding")
    if not amount:
        raise CommandError("Nothing to add.", code="empty", hint="Give an amount.")
    ledger.append((amount, tags, note, final))
    return {"total": sum(entry[0] for entry in ledger)}


@command(scope="read")
async def wipe(ctx: Context) -> str:
    ctx.confirm("Wipe?", person=True)
    return ctx.surface


app = App("books", resources={Ledger: lambda: Ledger()})


@surfaces
def test_a_call_gives_the_same_outcome_on_every_surface(surface):
    ledger, before = Ledger(), (sys.stdout, sys.stderr, gc.get_freeze_count())
    arguments = {"amount": -2.5, "tags": ["--a", "b"], "note": "-n", "final": False}
    assert call(app, "entry add", arguments, surface=surface, resources={Ledger: ledger}) == Outcome(
        {"total": -2.5}, "adding\n"
    )
    assert ledger == [(-2.5, ("--a", "b"), "-n", False)]
    failed = call(app, "entry_add", {"amount": 0}, surface=surface)
    assert (failed, failed.ok) == (Outcome(None, "adding\n", "empty", "Nothing to add.", "Give an amount."), False)
    assert call(app, "entry add", {"amount": 1, "typo": 1}, surface=surface).code == "invalid_arguments"
    assert (sys.stdout, sys.stderr, gc.get_freeze_count()) == before


@surfaces
def test_the_test_answers_for_the_person(surface):
    assert call(app, "wipe", surface=surface, confirm=True).data == surface
    assert call(app, "wipe", surface=surface, confirm=False).code == "declined"
    assert call(app, "wipe", surface=surface).code == "confirmation_required"


def test_a_scope_counts_over_http():
    assert call(app, "entry add", {"amount": 1}, surface="http", scope="read").code == "insufficient_scope"
    assert call(app, "entry add", {"amount": 1}, surface="http", scope="write").ok


def test_a_mistyped_command_is_the_tests_own_error():
    with pytest.raises(LookupError, match="did you mean 'wipe'"):
        call(app, "wpie")


@surfaces
def test_models_are_arguments_and_the_exit_code_is_given(surface):
    class Login(BaseModel):
        word: SecretStr = Field(alias="passWord")

    @command(exit_code=len)
    def check(logins: list[Login], day: date, *rest: str) -> list[str]:
        if not logins:
            raise CommandError("None.", exit_code=7)
        return [logins[0].word.get_secret_value(), f"{day}", *rest]

    app, arguments = App("tool", commands=[check]), {"day": date(2026, 1, 31), "rest": ["-"]}
    outcome = call(app, "check", {"logins": [Login(passWord="open")], **arguments}, surface=surface)
    assert (outcome, outcome.exit_code) == (({"result": ["open", "2026-01-31", "-"]}, "", None, None, None), 3)
    assert call(app, "check", {"logins": [], **arguments}, surface=surface).exit_code == 7


@surfaces
def test_calls_on_several_threads_each_get_their_own_result(surface):
    together = threading.Barrier(4, timeout=60)

    @command(timeout=60)
    def meet(number: int) -> int:
        together.wait()
        print(f"number {number}")
        together.wait()
        return number

    app, before = App("tool", commands=[meet]), (sys.stdin, sys.stdout, sys.stderr)
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda number: call(app, "meet", {"number": number}, surface=surface), range(4)))
    assert outcomes == [Outcome({"result": number}, f"number {number}\n") for number in range(4)]
    assert (sys.stdin, sys.stdout, sys.stderr) == before


@surfaces
def test_none_an_empty_list_and_a_file_arrive_as_they_are(surface):
    @command
    def take(file: File, after: int, note: str | None = "unset", tags: list[str] | None = None) -> str:
        return f"{file.data} {after} {note} {tags}"

    arguments = {"file": File("a.bin", b"\xff"), "after": 1, "note": None, "tags": []}
    assert call(App("tool", commands=[take]), "take", arguments, surface=surface).data == r"b'\xff' 1 None []"


def test_a_real_command_line_runs_with_its_own_streams(capsys):
    @command
    def rows(names: list[str]) -> list[dict[str, str]]:
        print("working")
        return [{"name": name} for name in names]

    app = App("tool", commands=[rows, add], resources={Ledger: lambda: Ledger()})
    done = run(app, "rows - --format jsonl", stdin='["é"]')
    assert (done.returncode, done.stdout, done.stderr) == (0, '{"name":"é"}\n', "working\n")
    assert run(app, ["entry", "add", "1"], resources={Ledger: Ledger([(2,)])}).stdout == "adding\ntotal: 3.0\n"
    assert run(app, "entry add x").stderr.endswith("See `tool entry add --help`.\n")
    assert "needs a process of its own" in run(app, "--mcp").stderr
    assert capsys.readouterr() == ("", "")
