"""Ordinary mishaps: a damaged file, a full disk, `git clean`, a wrong clock, a killed export, a missing variable."""

import os
import shutil
import signal
import sqlite3
import sys
import threading
import time
from contextlib import closing
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest

from jkz.operations import metrics
from jkz.store import integrity
from tests import processes
from tests.jkz.driver import git, only, payload

MAIN = "from jkz.__main__ import main; main()"


def back_up(jkz):
    return jkz("trigger_automation", name="backup")


def backups(jkz):
    return sorted((jkz.root / ".jkz/backups").iterdir())


def store_check(jkz):
    return jkz("health_report")["checks"][0]


def zero_a_page(jkz, table):
    path = jkz.root / ".jkz/jkz.db"
    # In another process: closing a file drops all of this one's locks on it.
    script = """import sqlite3, sys
db = sqlite3.connect(sys.argv[1]); db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
(page,), = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", sys.argv[2:]); db.close()
with open(sys.argv[1], "r+b") as file: file.seek((page - 1) * 4096); file.write(bytes(4096))"""
    assert processes.run([sys.executable, "-c", script, path, table]).returncode == 0


def keys_in(path):
    with closing(sqlite3.connect(path)) as connection:
        return [key for (key,) in connection.execute("SELECT key FROM issue ORDER BY key")]


@only("sqlite")
@pytest.mark.parametrize("table", ["deliberation", "event_by_time", "idea"])
def test_a_damaged_store_fails_its_health_check_and_its_backups_and_the_good_copy_stays(jkz, table):
    jkz.reach("building")
    back_up(jkz)
    good = backups(jkz)
    assert store_check(jkz)["status"] == "ok"
    zero_a_page(jkz, table)
    assert [back_up(jkz)["status"] for _ in range(5)] == ["failed"] * 5
    assert backups(jkz) == good
    assert (store_check(jkz)["status"], str(good[0]) in store_check(jkz)["fix"]) == ("error", True)


@only("sqlite")
def test_any_page_of_a_long_text_that_is_zeroed_is_noticed(jkz):
    jkz.reach("planning")
    jkz.agent("architect", report="\0" * 9000)  # This is no damage.
    jkz.agent("architect", report="zeppelin " * 1400, session="ann")
    assert (store_check(jkz)["status"], back_up(jkz)["status"]) == ("ok", "ok")
    jkz.close()
    good = (path := jkz.root / ".jkz/jkz.db").read_bytes()
    starts = [start for start in range(0, len(good), 4096) if b"zeppelin" in good[start : start + 4096]]
    assert len(starts) >= 3
    for start in starts:
        path.write_bytes(good[:start] + bytes(4096) + good[start + 4096 :])
        jkz.configure()
        assert (store_check(jkz)["status"], back_up(jkz)["status"]) == ("error", "failed")
        jkz.close()


@only("sqlite")
@pytest.mark.parametrize("sector", [bytes(512), b"\xff" * 512], ids=["zeros", "not text"])
def test_damage_inside_a_text_is_noticed_and_its_error_does_not_quote_the_text(jkz, sector):
    jkz("save_session", session="ann", summary="zeppelin " * 1400)
    back_up(jkz)
    jkz.close()
    good, data = backups(jkz), (path := jkz.root / ".jkz/jkz.db").read_bytes()
    start = data.index(b"zeppelin " * 200)
    path.write_bytes(data[:start] + sector + data[start + len(sector) :])
    jkz.configure()
    assert (back_up(jkz)["status"], backups(jkz)) == ("failed", good)
    assert (store_check(jkz)["status"], "damaged" in store_check(jkz)["detail"]) == ("error", True)
    if any(sector):
        assert "zeppelin" not in jkz.outcome("restore_session").message


@only("sqlite")
def test_a_running_server_reports_damage_in_its_metrics(jkz):
    with jkz.http() as server:
        assert "jkz_store_up 1.0" in server.fetch("/metrics").text
        zero_a_page(jkz, "deliberation")
        processes.until(lambda: "jkz_store_up 0.0" in server.fetch("/metrics").text)


@only("sqlite")
def test_metrics_do_not_wait_for_a_long_check_of_the_file_and_keep_its_last_answer(jkz, monkeypatch):
    turns, started = threading.Semaphore(0), []

    def check(*_):  # a stand-in for the check of a large, damaged file
        started.append(True)
        turns.acquire(timeout=30)
        raise sqlite3.DatabaseError("the file is damaged")

    def is_up():
        return next(metrics.families(jkz.workspace)).samples[0].value

    monkeypatch.setattr(integrity, "check", check)
    assert (is_up(), is_up(), len(started)) == (True, True, 1)
    turns.release()
    processes.until(lambda: not is_up())
    assert (is_up(), len(started)) == (False, 2)
    turns.release()


@only("sqlite")
def test_health_is_an_error_when_nothing_can_be_written(jkz, monkeypatch):
    jkz.move("ready")  # This process now holds the log open, so the other need not create it.
    script = f"from resource import *; setrlimit(RLIMIT_FSIZE, (4096, 4096)); {MAIN}"
    limited = [sys.executable, "-B", "-c", script]  # -B, or the limit would cut off bytecode files
    assert processes.run([*limited, "get-status"], cwd=jkz.root).returncode == 0
    assert processes.run([*limited, "health-report"], cwd=jkz.root).returncode == 1
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))  # a stand-in for a full disk
    assert (store_check(jkz)["status"], "full" in store_check(jkz)["detail"]) == ("error", True)


@only("sqlite")
@pytest.mark.no_policy
def test_the_store_and_its_backups_survive_git_clean(jkz):
    git(jkz.root, "init")
    jkz.configure()
    for issue in "78":
        jkz.move("ready", issue)
        said = back_up(jkz)["output"]
    git(jkz.root, "clean", "-xfd")
    assert [entry["issue"] for entry in jkz.json("get-status")["issues"]] == ["8", "7"]

    kept = max((jkz.root / ".git/jkz/backups").iterdir())
    assert str(kept) in said
    jkz.close()
    (jkz.root / ".git/jkz/jkz.db").unlink()
    assert str(kept) in jkz.outcome("get_status").hint
    assert str(kept) in jkz("init_project")["warnings"][-1]
    jkz.close()
    shutil.copy(kept, jkz.root / ".git/jkz/jkz.db")
    assert [entry["issue"] for entry in jkz.json("get-status")["issues"]] == ["8", "7"]


@only("postgres")
def test_the_latest_backup_of_a_lost_database_is_named(jkz):
    git(jkz.root, "init")
    jkz.move("ready")
    back_up(jkz)
    (kept,) = (jkz.root / ".git/jkz/backups").iterdir()
    assert str(kept) in store_check(jkz)["detail"]
    with jkz.workspace.store.write() as tx:
        tx.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    jkz.configure()
    assert f"`jkz import {kept}`" in jkz.outcome("get_status").hint
    assert str(kept) in jkz("init_project")["warnings"][-1]
    jkz("import", file=str(kept))
    assert jkz.status()["phase"] == "ready"


@only("sqlite")
def test_importing_a_sqlite_backup_says_how_to_restore_it(jkz, tmp_path):
    back_up(jkz)
    (folder := tmp_path / "new").mkdir()
    for command in (["init-project"], ["import", backups(jkz)[0]]):
        done = processes.run([sys.executable, "-c", MAIN, "--project", folder, *command])
    assert "is a SQLite database" in done.stderr
    assert str(folder / ".jkz/jkz.db") in done.stderr


@only("sqlite")
def test_a_backup_from_a_clock_that_ran_ahead_is_not_called_the_latest(jkz):
    back_up(jkz)
    os.utime(backups(jkz)[0], (time.time() + 3e7,) * 2)
    assert back_up(jkz)["output"].removeprefix("Wrote ") in store_check(jkz)["detail"]


@only("sqlite")
def test_a_server_keeps_the_database_file_itself_up_to_date(jkz, tmp_path):
    def copied():
        shutil.copy(jkz.root / ".jkz/jkz.db", tmp_path / "copy.db")
        try:
            return keys_in(tmp_path / "copy.db")
        except sqlite3.DatabaseError:  # It was copied in mid-checkpoint.
            return None

    jkz.close()
    with jkz.stdio() as server:
        payload(server.call("transition_phase", {"issue": "7", "to": "ready"}))
        processes.until(lambda: copied() == ["7"])
    assert "Do not copy jkz.db" in (jkz.root / ".jkz/README.txt").read_text()


@only("sqlite")
def test_checkpoints_run_only_under_the_write_lock_and_keep_the_log_short(jkz, monkeypatch):
    """What avoids SQLite's WAL-reset bug, whose race cannot itself be provoked."""
    dialect, locked = jkz.workspace.store.dialect, []
    checkpoint = dialect.checkpoint

    def watched():
        with closing(sqlite3.connect(dialect.path, timeout=0)) as other, pytest.raises(sqlite3.Error, match="locked"):
            other.execute("BEGIN IMMEDIATE")
        locked.append(True)
        return checkpoint()

    monkeypatch.setattr(dialect, "checkpoint", watched)
    jkz.reach("planning")
    for number in range(20):
        jkz.agent("architect", report=f"{number} " + "x" * 1_000_000)
    with jkz.workspace.store.read() as tx:
        assert tx.value("PRAGMA wal_autocheckpoint") == 0
    assert locked
    assert (jkz.root / ".jkz/jkz.db-wal").stat().st_size < 7_000_000


@only("sqlite")
def test_backups_from_a_clock_that_ran_ahead_do_not_push_out_new_ones(jkz):
    back_up(jkz)
    (first,) = backups(jkz)
    for number in range(5):
        shutil.copy(first, first.with_name(f"jkz-29990101T000000-00000{number}.db"))
    written = [back_up(jkz)["output"].removeprefix("Wrote ") for _ in range(5)]
    assert list(map(str, backups(jkz))) == written


@only("sqlite")
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL])
def test_an_export_that_is_ended_leaves_no_draft(jkz, tmp_path, ending):
    (folder := tmp_path / "out").mkdir()
    stalled = """import signal, time; signal.signal(signal.SIGINT, signal.default_int_handler)
from jkz.store import Transaction; from jkz.__main__ import main
Transaction.stream = lambda *_: print("stalled", flush=True) or time.sleep(60)
main()"""
    with processes.Process([sys.executable, "-c", stalled, "export", folder / "a.jsonl"], cwd=jkz.root) as export:
        export.lines.get(timeout=processes.PATIENCE)
        jkz("export", file=str(folder / "b.jsonl"))
        assert len(list(folder.iterdir())) == 2  # A draft that is being written is left alone.
        export.process.send_signal(ending)
        assert export.wait() != 0
    if ending == signal.SIGKILL:  # Nothing can clean up after that but the next export.
        jkz("export", file=str(folder / "b.jsonl"))
    assert list(folder.iterdir()) == [folder / "b.jsonl"]


@pytest.mark.no_policy
def test_an_export_holds_one_large_row_at_a_time(jkz, tmp_path):
    def peak_megabytes():
        script = f"import atexit; atexit.register(lambda: print(open('/proc/self/status').read())); {MAIN}"
        argv = [sys.executable, "-c", script, "export", tmp_path / "all.jsonl", "--yes"]
        return int(processes.run(argv, env=jkz.env, cwd=jkz.root).stdout.split("VmHWM:")[1].split()[0]) / 1024

    small = peak_megabytes()
    with jkz.workspace.store.write() as tx:
        rows = [(number, 0, "a" * 1_000_000, "b", "c") for number in range(1, 61)]
        tx.insert_many("event", ["id", "at", "caller", "surface", "kind"], rows)
    assert peak_megabytes() < small + 30


@only("postgres")
@pytest.mark.parametrize("cleaned", [False, True])
def test_a_project_on_postgresql_starts_no_local_store(new_project, store, cleaned):
    jkz = new_project(store)
    git(jkz.root, "init")
    jkz("init_project")
    if cleaned:
        git(jkz.root, "clean", "-xfd")
    for command in ("get-status", "init-project"):
        error = jkz.json(command, env={"JKZ_DATABASE_URL": ""})["error"]
        assert (error["code"], "JKZ_DATABASE_URL is not set" in error["message"]) == ("store_unavailable", True)
    assert not (jkz.root / ".jkz/jkz.db").exists()


@only("sqlite")
def test_a_fresh_clone_starts_no_local_store_if_its_file_says_postgresql(new_project, store):
    jkz = new_project(store)
    (jkz.root / "jkz.toml").write_text("require_database_url = true")
    assert "JKZ_DATABASE_URL is not set" in jkz.json("init-project")["error"]["message"]
    assert not (jkz.root / ".jkz/jkz.db").exists()


@only("postgres")
def test_a_role_that_does_not_own_the_database_is_told_so(new_project, store):
    import psycopg

    jkz = new_project(store)
    with psycopg.connect(jkz.url) as connection:
        connection.execute("CREATE ROLE guest LOGIN PASSWORD 'guest'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    url = "postgresql://guest:guest@" + jkz.url.partition("@")[2]
    assert "must own the database" in jkz.json("init-project", env={"JKZ_DATABASE_URL": url})["error"]["hint"]


def test_a_unc_path_gives_a_uri_that_sqlite_takes(tmp_path):
    from jkz.store.sqlite import uri

    assert uri(PureWindowsPath(r"\\nas\my share\jkz.db"), "rw") == "file:////nas/my%20share/jkz.db?mode=rw"
    assert uri(PureWindowsPath(r"C:\shop #1\jkz.db"), "rw") == "file:///C:/shop%20%231/jkz.db?mode=rw"
    # Here two leading slashes are the root, so SQLite can open what is written as a UNC path.
    sqlite3.connect(uri(PureWindowsPath(f"/{tmp_path}/jkz.db"), "rwc"), uri=True).close()
    assert (tmp_path / "jkz.db").exists()
