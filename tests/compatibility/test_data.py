"""Data keeps opening: today's code reads what each release's own code wrote."""

import shutil
from typing import NamedTuple

import pytest

from tests.compatibility.versions import RELEASE, STORED_BY, TODAY, Session, Version, lost
from tests.jkz.postgres import Postgres

pytestmark = pytest.mark.outside
EVERY_KEY = """\
name = "shop"
quick_route = false
distinct_models = false

[slos]
pipeline_completion_rate = 0.5
review_first_pass_rate = 0.4
avg_fix_iterations = 3
max_pipeline_duration_hours = 9

[automations.backup]
every = "24h"

[automations.announce]
on = "phase.approved"
run = ["python", "-c", "print('announced')"]
timeout = "30s"
enabled = true
"""
WORK = [
    "transition-phase 7 ready --title 'Größe 価格' --description 'Export it.' --request-id first",
    "transition-phase 7 planning",
    "set-agent 7 architect --report 'Stream the rows. <!-- jkz:propose-issue: XLSX | For spreadsheets -->'",
    """set-agent 7 auditor --verdict fail --findings '{"summary": "No tests"}' --model beta --tokens 8589934592""",
    "transition-phase 8 ready --title Import",
    "transition-phase 8 planning",
    "set-agent 8 architect --report 'Parse the rows.'",
    "set-agent 8 auditor --verdict pass --evidence import.py:3",
    "set-agent 8 curator --verdict pass",
    "transition-phase ENG-9 ready --title 'Logging of cookies'",
    "transition-phase ENG-9 blocked --reason 'No access'",
    "save-session ann 'So far' --gotchas 'Mind the commas'",
    "trigger-automation backup",
    "librarian-query cookies",  # It leaves an index, with that release's stems.
]
READS = [
    "get-status",
    "get-status 7",
    "get-deliberation-state 7",
    "get-deliberation-state 8",
    "list-sessions",
    "list-vault",
    "query-governed-patterns --state observed",
    "log",
    "token list",
]


class Written(NamedTuple):
    """A project that the release made, and what the release said about it."""

    session: Session
    store: dict
    token: str
    answers: dict


def answers(session):
    return dict(zip(READS, session.jkz_lines(READS), strict=True))


def lost_in_the_upgrade(written, today):
    """The project has no commits, so it takes the changelog's step for that. The step adds one event to the log."""
    file = today.folder / "jkz.toml"
    file.write_text(f"strict = false\n{EVERY_KEY}")
    today.text("jkz trust --yes")
    after = answers(today)
    assert after["log"]["events"].pop()["kind"] == "trust"
    return list(lost(written.answers, after))


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module", params=STORED_BY)
def release_folder(request, installed):
    return installed(request.param)


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def written(request, release_folder, tmp_path_factory):
    store = {}
    if request.param == "postgres":
        store["JKZ_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    session = Version(release_folder / "venv/bin").at(tmp_path_factory.mktemp("home") / "shop", **store)
    session.text("jkz init-project")
    (session.folder / "jkz.toml").write_text(EVERY_KEY)
    session.jkz_lines(WORK)
    token = session.text("jkz token create agent --scope read")
    session.text("jkz export ../export.jsonl")
    return Written(session, store, token, answers(session))


def test_the_store_and_its_settings_open_whole_and_the_work_goes_on(written):
    today = TODAY.at(written.session.folder, **written.store)
    assert lost_in_the_upgrade(written, today) == []
    assert today.data("jkz get-metrics")["slos"]["avg_fix_iterations"]["threshold"] == 3
    assert "announced" in today.text("jkz trigger-automation announce", JKZ_AUTOMATIONS_ENABLED="true")
    assert today.data(f"jkz {WORK[0]}")["phase"] == "ready"  # The answer that was kept for its request id.
    assert today.data("jkz approve 8 --yes")["phase"] == "building"
    assert today.data("jkz restore-session")["gotchas"] == ["Mind the commas"]
    assert today.data("jkz librarian-query spreadsheets")["hits"]
    for word in ("logging", "cookie"):
        assert today.data(f"jkz librarian-query {word}")["hits"]
        assert [each["issue"] for each in today.data(f"jkz get-status --query {word}")["issues"]] == ["ENG-9"]
    with today.serve("jkz") as server:
        assert not server.client(written.token).call("get_status")["isError"]


BACKLOG = [
    "add 'Store orders' --labels DB --priority 3",
    "add 'Export orders' --labels api --labels db --depends-on 1",
    "add 'Login fails' --labels api --priority 0 --route quick",
    "add 'Import orders' --labels db",
    "transition-phase 4 planning",
    "add Dropped --labels db",
    "cancel 5",
]
SEARCHES = ["--free", "--free --label db", "--label db", "--label db --phase cancelled", "--query order --label api"]


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_backlog_keeps_its_labels_order_and_dependencies(request, installed, tmp_path, store):
    def found(session):
        pages = session.jkz_lines([f"get-status {search}" for search in SEARCHES])
        return [[each["issue"] for each in page["issues"]] for page in pages]

    variables = {}
    if store == "postgres":
        variables["JKZ_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    before = Version(installed(RELEASE) / "venv/bin").at(tmp_path / "shop", **variables)
    before.text("jkz init-project")
    before.jkz_lines(BACKLOG)
    expected = found(before)
    today = TODAY.at(before.folder, **variables)
    assert found(today) == expected == [["3", "4", "1"], ["4", "1"], ["4", "2", "1"], ["5"], ["2"]]
    assert today.data("jkz set-agent '*' builder --session ann")["issue"] == "3"
    assert today.data("jkz set-agent '*' architect --session bob")["issue"] == "4"
    assert today.data("jkz add Next")["issue"] == "6"
    with pytest.raises(AssertionError, match="cycle of dependencies"):
        today.text("jkz edit 1 --depends-on 2")


def test_an_export_imports_whole(written, tmp_path):
    today = TODAY.at(tmp_path / "shop")
    shutil.copy(written.session.folder / "jkz.toml", today.folder)
    today.text("jkz init-project")
    today.text(f"jkz import '{written.session.folder.parent}/export.jsonl'")
    assert lost_in_the_upgrade(written, today) == []


def test_a_token_file_opens_and_can_be_added_to(release_folder, tmp_path):
    app = f"python '{release_folder}/source/tests/runa/apps/cases.py'"
    old = Version(release_folder / "venv/bin").at(tmp_path)
    today = TODAY.at(tmp_path)
    token = old.text(f"{app} token create ann --scope write --expires 30d")
    assert list(lost(old.data(f"{app} token list"), today.data(f"{app} token list"))) == []
    today.text(f"{app} token create bob --scope read")
    with today.serve(app) as server:
        assert server.client(token).call("whoami")["content"][0]["text"] == "http ann write"


def test_a_changed_or_missing_value_counts_as_lost_and_a_new_key_does_not():
    before = {"issues": [{"title": "a", "round": 1}], "events": [1, 2]}
    assert list(lost(before, before | {"more": 1})) == []
    assert len(list(lost(before, {"issues": [{"title": "b"}], "events": [1]}))) == 3
