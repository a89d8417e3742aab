"""Every wait has an end: for a lock, for a frozen database, and for a change."""

import json
import os
import signal
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from jkz.config.workspace import Actor
from jkz.issues import agent_writes, status
from jkz.issues.inputs import Move, Write
from runa import CommandError, Context
from tests import processes
from tests.jkz.driver import code_of, only, payload
from tests.jkz.postgres import pgbouncer


@contextmanager
def write_lock_held(jkz):
    """By another program."""
    if jkz.url:
        import psycopg

        with psycopg.connect(jkz.url) as connection:
            connection.execute("SELECT pg_advisory_xact_lock(6974330)")
            yield
    else:
        with closing(sqlite3.connect(jkz.root / ".jkz/jkz.db")) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield


@contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def start(server, tool, **arguments):
    return server.start("tools/call", {"name": tool, "arguments": arguments, "_meta": {"progressToken": 1}})


def register(jkz, issue):
    """The error's code, if any. Unlike the driver, which captures output, this can run in many threads."""
    try:
        agent_writes.transition(jkz.workspace, Write(str(issue)), Move("ready"), Actor("ann", "cli"))
    except CommandError as error:
        return error.code
    return None


@only("postgres")
def test_health_waits_only_once_for_a_table_that_is_locked(jkz, monkeypatch):
    import psycopg

    monkeypatch.setattr("jkz.store.postgres.STATEMENT_SECONDS", 2)
    with psycopg.connect(jkz.url) as connection:
        connection.execute("LOCK TABLE issue")  # as VACUUM FULL does
        checks = jkz("health_report")["checks"]
    assert sum("did not answer" in check["detail"] for check in checks) == 1


def test_queued_writes_share_one_time_limit(jkz, monkeypatch):
    monkeypatch.setattr("jkz.store.waiting.WAIT_SECONDS", 1)
    with ThreadPoolExecutor(80) as pool, write_lock_held(jkz):
        # One after another, they would need more than the test's patience.
        codes = list(pool.map(lambda issue: register(jkz, issue), range(80), timeout=processes.PATIENCE))
    assert set(codes) == {"store_unavailable"}
    assert jkz("get_status")["issues"] == []


@pytest.mark.no_policy
def test_reads_answer_while_writes_queue_and_abandoned_writes_are_dropped(jkz):
    with jkz.stdio() as server:
        payload(server.call("get_status"))
        with write_lock_held(jkz):
            abandoned = [start(server, "transition_phase", issue=str(n), to="ready") for n in range(280)]
            abandoned.insert(0, start(server, "save_session", session="ann", summary="So far"))
            assert payload(server.call("get_status"))["issues"] == []
            for key in abandoned:
                server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": key}})
            payload(server.call("get_status"))
        processes.until(lambda: not code_of(server.call("transition_phase", {"issue": "kept", "to": "ready"})))
    assert [event["issue"] for event in jkz("log")["events"]] == ["KEPT"]


def test_the_awaited_write_gets_in_past_hundreds_of_waiters_and_wakes_only_its_own(jkz):
    versions = {issue: jkz.move("ready", issue)["version"] for issue in "78"}
    with jkz.stdio() as server:
        other = start(server, "get_status", issue="8", wait=50, after=versions["8"])
        waiting = [start(server, "get_status", issue="7", wait=50, after=versions["7"]) for _ in range(300)]
        for _ in range(301):
            assert json.loads(server.lines.get(timeout=processes.PATIENCE)).get("method") == "notifications/progress"
        payload(server.call("transition_phase", {"issue": "7", "to": "planning"}))
        assert {payload(server.answer(key)["result"])["issues"][0]["phase"] for key in waiting} == {"planning"}
        jkz("cancel", issue="8")
        assert payload(server.answer(other)["result"])["issues"][0]["phase"] == "cancelled"


def test_waiters_share_their_queries(jkz):
    jkz.move("ready")
    polls = []
    jkz.workspace.store.dialect.db.query_hooks.append(lambda _: polls.append(threading.get_ident()))

    def wait(seconds):
        status.wait(jkz.workspace, "7", seconds, None, Context())
        return polls.count(threading.get_ident())

    assert wait(0.001) == wait(1) / 2  # A longer wait makes no more queries of its own.


@only("sqlite")
def test_waiters_past_the_limit_or_without_a_thread_get_busy_and_later_ones_are_served(jkz, monkeypatch):
    def fail(_):
        raise RuntimeError("can't start new thread")

    for target, value in [("threading.Thread.start", fail), ("jkz.config.watcher.MOST_WAITERS", 0)]:
        with monkeypatch.context() as patch:
            patch.setattr(target, value)
            jkz.refused("busy", "get_status", wait=50)
    seen = jkz.move("ready")["version"]
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(status.wait, jkz.workspace, "7", 50, seen, Context())
        processes.until(lambda: any(thread.name == "jkz watcher" for thread in threading.enumerate()))
        jkz.move("planning")
        waiting.result(40)


def backends(jkz):
    import psycopg

    with psycopg.connect(jkz.url) as connection:
        sql = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
        return [pid for (pid,) in connection.execute(sql)]


@only("postgres")
def test_a_frozen_connection_is_replaced(jkz):
    with jkz.stdio() as server:
        payload(server.call("get_status"))
        with frozen(*backends(jkz)):
            assert payload(server.call("transition_phase", {"issue": "7", "to": "ready"}))["phase"] == "ready"


@only("postgres")
def test_a_frozen_database_is_unavailable_to_every_caller_and_then_works_again(jkz, postgres):
    with jkz.stdio() as server:
        waiter = start(server, "get_status", wait=50)
        server.lines.get(timeout=processes.PATIENCE)
        with frozen(*backends(jkz), postgres.pid):
            calls = [start(server, "get_status") for _ in range(30)]
            calls += [start(server, "transition_phase", issue=str(n), to="ready") for n in range(30)]
            assert {code_of(server.answer(key)["result"]) for key in [*calls, waiter]} == {"store_unavailable"}
        processes.until(lambda: not code_of(server.call("get_status")))
    assert jkz("get_status")["issues"] == []


@only("postgres")
def test_a_connection_that_freezes_in_a_transaction_is_given_up_on(jkz, monkeypatch):
    monkeypatch.setattr("jkz.store.postgres.STATEMENT_SECONDS", 1)
    store, pid = jkz.workspace.store, "SELECT pg_backend_pid()"
    with pytest.raises(CommandError, match="did not answer"), store.write() as tx, frozen(tx.value(pid)):
        tx.value("SELECT 1")
    jkz.move("ready")


@only("postgres")
def test_everything_works_behind_pgbouncer_in_transaction_mode(new_project, postgres, store, tmp_path):
    jkz = new_project(store)
    with pgbouncer(postgres, jkz.url) as jkz.url:
        jkz.configure()
        jkz("init_project")
        jkz.relax()
        with ThreadPoolExecutor(10) as pool:
            assert set(pool.map(lambda issue: register(jkz, issue), range(60))) == {None}
        jkz.reach("building", "ENG-1")
        assert jkz("librarian_query", query="architect")["hits"]
        assert jkz("export", file=str(tmp_path / "all.jsonl"))["rows"]["issue"] == 61
        jkz.close()


@only("sqlite")
@pytest.mark.slow
def test_automations_run_again_after_a_thread_could_not_be_started(jkz):
    script = """import threading
from jkz.__main__ import main
start, failures = threading.Thread.start, [RuntimeError("can't start new thread")] * 2
def flaky(thread):
    if failures and "drain" in thread.name:
        raise failures.pop()
    start(thread)
threading.Thread.start = flaky
main()"""
    jkz.configure("[automations.stale-scan]\nevery = '1h'")
    with processes.Stdio([sys.executable, "-c", script, "--mcp"], cwd=jkz.root) as server:
        processes.until(lambda: jkz("list_automations")["automations"][0]["run_count"])
    assert "can't start new thread" in server.log
