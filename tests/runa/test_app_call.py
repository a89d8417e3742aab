"""`App.call`: a command from Python, through the whole call path."""

from datetime import date

import pytest

from runa import App, CommandError, Context, command


class Diary(list):
    pass


@command("entry add", scope="write")
def add(diary: Diary, ctx: Context, day: date) -> date:
    diary.append((ctx.caller, day))
    return day


def test_it_validates_injects_and_returns_the_functions_value():
    events = []

    def open_diary():
        yield Diary()
        events.append("closed")

    def note(call, proceed):
        events.append(call.tool)
        return proceed()

    app = App("diary", commands=[add], resources={Diary: open_diary}, middleware=[note])
    assert app.call("entry add", {"day": "2027-01-31"}) == date(2027, 1, 31)
    assert events == ["entry_add", "closed"]

    diary = Diary()
    ada = Context("http", caller="ada", scope="write")
    app.call("entry_add", {"day": "2027-02-01"}, context=ada, resources={Diary: diary})
    assert diary == [("ada", date(2027, 2, 1))]
    assert events[2:] == ["entry_add"]


@pytest.mark.parametrize(
    ("name", "day", "scope", "code"),
    [
        ("entry drop", "2027-01-31", "admin", "not_found"),
        ("entry add", "soon", "admin", "invalid_arguments"),
        ("entry add", "2027-01-31", "read", "insufficient_scope"),
    ],
)
def test_a_refusal_is_a_command_error(name, day, scope, code):
    diary = Diary()
    app = App("diary", commands=[add], resources={Diary: lambda: diary})
    with pytest.raises(CommandError) as caught:
        app.call(name, {"day": day}, context=Context("http", caller="ada", scope=scope))
    assert (caught.value.code, diary) == (code, [])
