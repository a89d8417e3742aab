"""Opening, migrating and losing the store, and what its queries cost."""

import inspect
import shutil
import socket
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from jkz.store import Store, schema_version
from jkz.store.tables import DERIVED, TABLES
from runa import CommandError
from tests import processes
from tests.jkz.driver import code_of, only, payload
from tests.jkz.postgres import PASSWORD

FIXTURES = Path(__file__).with_name("fixtures")
NOT_EXPORTED = {
    "issue_label",
    "title_word",
    "dependency",
    "schema_migration",
    "check_run",
    "phase_count",
    "shelf",
    "document",
    "passage",
    "sign_in",
    "policy",
    "notice",
}


def database(jkz):
    jkz.close()
    return jkz.root / ".jkz/jkz.db"


def test_the_version_counts_the_migrations_and_an_export_covers_every_column(jkz):
    assert len(list(schema_version.MIGRATIONS.glob("[0-9]*.py"))) == schema_version.VERSION
    with jkz.workspace.store.read() as tx:
        db = tx.dialect.db
        tables = [name for name in db.get_tables() if name not in NOT_EXPORTED and not name.startswith("passage_words")]
        columns = {name: {column.name for column in db.get_columns(name)} for name in tables}
    columns["issue"] -= set(DERIVED)
    assert columns == {name: set(table) for name, table in TABLES.items()}


def test_several_first_opens_at_once_migrate_once(new_project, store):
    jkz = new_project(store)
    with ThreadPoolExecutor(5) as pool:
        results = list(pool.map(lambda _: jkz.json("init-project"), range(5)))
    assert sorted(what for result in results for what in result["created"]) == [
        ".jkz/",
        ".mcp.json entry",
        "jkz.toml",
        "store",
    ]
    with jkz.workspace.store.read() as tx:
        assert tx.value("SELECT COUNT(*) FROM schema_migration") == schema_version.VERSION


@pytest.mark.no_policy
def test_a_later_migration_runs_on_open_once_and_an_older_jkz_then_keeps_off(jkz, tmp_path, monkeypatch):
    jkz.move("ready")
    later = shutil.copytree(schema_version.MIGRATIONS, tmp_path / "migrations")
    (later / "9999_more.py").write_text('def up(migrator, db):\n    db.execute_sql("CREATE TABLE more (id BIGINT)")\n')

    def open_store(_):
        with closing(Store(jkz.workspace.store.location, jkz.url)) as newer, newer.read() as tx:
            return tx.value("SELECT COUNT(*) FROM more"), tx.value("SELECT COUNT(*) FROM event")

    with monkeypatch.context() as newer_jkz, ThreadPoolExecutor(6) as pool:
        newer_jkz.setattr(schema_version, "MIGRATIONS", later)
        newer_jkz.setattr(schema_version, "VERSION", schema_version.VERSION + 1)
        assert list(pool.map(open_store, range(6))) == [(0, 1)] * 6
    for command, arguments in [
        ("transition_phase", {"issue": "8", "to": "ready"}),
        ("get_status", {}),
        ("init_project", {}),
    ]:
        outcome = jkz.outcome(command, **arguments)
        assert (outcome.code, "newer jkz" in outcome.message) == ("store_unavailable", True)


def test_a_store_of_the_first_version_opens_and_its_work_goes_on(new_project, store):
    jkz = new_project(store)
    script = (FIXTURES / f"version-1.{store}.sql").read_text(encoding="utf-8")
    if jkz.url:
        import psycopg

        with psycopg.connect(jkz.url) as connection:
            connection.execute(script)
    else:
        (jkz.root / ".jkz").mkdir()
        with closing(sqlite3.connect(jkz.root / ".jkz/jkz.db")) as connection:
            connection.executescript(script)
    check_first_version(jkz)


@pytest.mark.no_policy
def test_an_export_of_the_first_version_imports(jkz):
    jkz("import", file=str(FIXTURES / "version-1.jsonl"))
    check_first_version(jkz)


def check_first_version(jkz):
    assert [(e["issue"], e["phase"]) for e in jkz("get_status")["issues"]] == [("ENG-9", "blocked"), ("8", "planning")]
    assert jkz("get_status")["counts"]["completed"] == 1
    assert (
        jkz("get_deliberation_state", issue="7", role="judge")["deliberations"][0]["findings"][0]["summary"]
        == "No tests"
    )
    assert jkz.move("ready", "8", title="Café 导出", request_id="first")["phase"] == "ready"
    assert jkz.succeed("curator", "8")["next"][0]["command"] == "jkz approve 8"
    assert jkz("approve", issue="8")["phase"] == "building"
    assert jkz("restore_session")["summary"] == "So far"
    assert jkz("librarian_query", query="spreadsheets")["hits"][0]["source"] == "vault:export-as-xlsx"
    assert jkz("query_governed_patterns", state="observed")["patterns"][0]["text"] == "No tests"
    assert jkz.json("token", "list")


def test_writes_are_synced_to_disk(jkz):
    with jkz.workspace.store.write() as tx:
        if jkz.url:
            assert tx.value("SHOW synchronous_commit") == "on"
        else:
            assert (tx.value("PRAGMA journal_mode"), tx.value("PRAGMA synchronous")) == ("wal", 2)


def test_any_text_is_stored_as_it_was_given(jkz):
    text = "a\0b \ufdd00 \ufdd01 %s ? '; -- \\ 导出 😀"
    assert jkz.reach("planning", title=text, description=text, request_id=text)["title"] == text
    jkz.agent("architect", report=text, model=text, session=text)
    state = jkz("get_deliberation_state", issue="7")
    assert (state["description"], state["deliberations"][0]["report"], jkz.status()["held_by"]) == (text, text, text)
    jkz.refused("invalid_arguments", "transition_phase", issue="8", to="ready", title="half a pair \ud800")


@only("sqlite")
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"Not a database. " * 400, "not a database"),
        (lambda data: data[:5000], "malformed"),
        (lambda data: data[:18] + b"\x03" + data[19:], "readonly"),  # a write version that SQLite may only read
    ],
)
def test_a_damaged_or_read_only_store_is_reported_and_never_replaced(jkz, damage, cause):
    jkz.move("ready")
    path = database(jkz)
    path.write_bytes(damaged := damage(path.read_bytes()))
    jkz.configure()
    outcome = jkz.outcome("transition_phase", issue="8", to="ready")
    assert (outcome.code, cause in outcome.message) == ("store_unavailable", True), outcome
    jkz.outcome("init_project")
    checks = {check["name"]: check["status"] for check in jkz("health_report")["checks"]}
    assert (checks["store"], checks["git"], checks["mcp_json"] != "error") == ("error", "warn", True)
    assert jkz.run("health-report").returncode == 1
    assert database(jkz).read_bytes() == damaged


@only("sqlite")
def test_a_full_store_refuses_the_write_whole_and_then_goes_on(jkz):
    jkz.reach("planning")
    with jkz.workspace.store.read() as tx:
        tx.value("PRAGMA max_page_count = 1")  # no more pages than it has, on the connection that the pool reuses
    assert "full" in jkz.refused("store_unavailable", "set_agent", issue="7", role="architect", report="x" * 500_000)
    jkz.configure()
    assert jkz.agent("architect", report="x" * 500_000)["awaited"] == ["auditor", "curator"]


@only("sqlite")
@pytest.mark.no_policy
def test_a_server_does_not_go_on_writing_to_a_deleted_store(jkz):
    jkz.move("ready")
    shutil.rmtree(jkz.root / ".jkz")
    assert jkz.outcome("transition_phase", issue="8", to="ready").code == "not_initialized"
    jkz.run("init-project")
    jkz.move("ready", "9")
    assert [entry["issue"] for entry in jkz.json("get-status")["issues"]] == ["9"]


@only("sqlite")
def test_no_call_scans_a_table_that_grows_with_the_history(jkz):
    statements = []
    jkz.workspace.store.dialect.db.query_hooks.append(lambda event: statements.append((event.sql, event.params)))
    jkz.reach("approved", session=None, request_id="a")
    jkz.reach("reviewing", "8")
    jkz.fail("judge", issue="8", report="<!-- jkz:propose-issue: Later -->")
    jkz.succeed("inspector", "8", false_positives=["judge-4.1"])
    jkz("save_session", session="a", summary="b")
    for command in (
        "get_status",
        "get_metrics",
        "health_report",
        "list_sessions",
        "restore_session",
        "log",
        "list_vault",
    ):
        jkz(command)
    jkz("get_status", phase="qa")
    jkz("add", title="Export orders", labels=["api"], depends_on=["7"])
    for filters in ({"free": True}, {"query": "export orders"}, {"phase": "ready"}, {}):
        jkz("get_status", **filters)
        jkz("get_status", label="api", **filters)
    jkz("complete", issue="7")
    jkz.agent("architect", "*", session="bob")
    jkz("get_deliberation_state", issue="7")
    jkz("query_governed_patterns")
    jkz("trigger_automation", name="stale-scan")
    with closing(sqlite3.connect(database(jkz))) as connection:
        connection.create_function("exp", 1, float)
        plans = [
            (row[3], sql)
            for sql, values in statements
            for row in connection.execute(f"EXPLAIN QUERY PLAN {sql}", values or ())
        ]
    small = ("phase_count", "schema_migration", "automation", "shelf", "clock", "CONSTANT", "found")
    assert len(plans) > 100
    assert {(step, sql) for step, sql in plans if step.startswith("SCAN") and not {*step.split()} & {*small}} == set()


@only("postgres")
def test_a_server_answers_while_the_database_is_down_and_recovers_by_itself(jkz, postgres):
    jkz.move("ready")
    token = jkz.token("agent", "write")
    with jkz.http() as http, jkz.stdio() as stdio:
        payload(http.client(token).call("get_status"))
        payload(stdio.call("get_status"))
        postgres.stop()
        try:
            refusal = stdio.call("transition_phase", {"issue": "7", "to": "planning"})
            assert code_of(refusal) == "store_unavailable"
            assert http.client(token).post("tools/list").status == 503
            assert http.fetch("/health").status == 200
            assert "jkz_store_up 0.0" in http.fetch("/metrics").text
            health = payload(stdio.call("health_report"))
        finally:
            postgres.start()
        assert payload(stdio.call("transition_phase", {"issue": "7", "to": "planning"}))["phase"] == "planning"
        postgres.restart()  # This time nobody calls meanwhile, so the pool still has its dead connections.
        assert payload(http.client(token).call("get_status"))["counts"]["planning"] == 1
    assert health["status"] == "error"
    assert PASSWORD not in f"{refusal} {health} {http.log} {stdio.log}"


@only("postgres")
def test_many_threads_share_a_few_connections(jkz):
    def backend(_):
        with jkz.workspace.store.read() as tx:
            return tx.value("SELECT pg_backend_pid(), pg_sleep(0.01)")

    with ThreadPoolExecutor(30) as pool:
        assert len(set(pool.map(backend, range(120)))) <= 10


@only("postgres")
def test_a_database_that_never_answers_is_given_up_on(tmp_path, store):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://jkz:{PASSWORD}@127.0.0.1:{silent.getsockname()[1]}/jkz"
        with pytest.raises(CommandError, match="timeout"):
            Store(tmp_path, url).require()


@only("postgres")
def test_a_wrong_or_ill_written_url_is_reported_without_its_password(postgres, tmp_path, store):
    at = f"127.0.0.1:{postgres.port}/postgres"
    wrong = [f"postgresql://jkz:hush@{at}", f"postgres://jkz@{at}?password=hush"]
    ill_written = [
        f"mysql://jkz:hush@{at}",
        *(f"postgresql://jkz:{word}@{at}" for word in ("a@hush", "1/hush", "%zzhush")),
    ]
    for url in wrong + ill_written:
        with pytest.raises(CommandError) as error:
            # An ill-written one must be refused as it is read, before any connection is tried.
            Store(tmp_path, url).require() if url in wrong else Store(tmp_path, url).dialect
        assert error.value.code == "store_unavailable"
        assert "hush" not in f"{error.value.message} {error.value.hint}"


def test_without_the_extra_postgresql_says_what_to_install(tmp_path):
    without = "import sys; sys.modules['psycopg'] = None; from jkz.__main__ import main; main()"
    done = processes.run(
        [sys.executable, "-c", without, "get-status"],
        env={"JKZ_DATABASE_URL": f"postgresql:///x?host={tmp_path}"},
        cwd=tmp_path,
    )
    assert "store_unavailable" in done.stderr
    assert "extra `postgres`" in done.stderr


@pytest.mark.outside
def test_the_private_hooks_of_peewee_and_psycopg_are_still_there():
    """What they are for is tested on a frozen server, in test_waits.py."""
    import psycopg
    from peewee import Psycopg3Adapter

    from jkz.store import postgres

    assert list(inspect.signature(psycopg.Connection.wait).parameters) == ["self", "gen", "interval", "timeout"]
    assert issubclass(psycopg.errors._WaitTimeout, Exception)
    assert {"connect", "is_connection_closed"} <= set(dir(Psycopg3Adapter))
    assert isinstance(postgres._Pool("postgresql://", prefer_psycopg3=True)._adapter, postgres._Adapter)
