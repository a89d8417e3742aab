"""Export, import and backup."""

import shutil
import tracemalloc

import pytest

from jkz.operations import transfer
from tests import processes
from tests.jkz.driver import JKZ, only

READS = [
    ("get_status", {}),
    ("get_status", {"issue": "7"}),
    ("get_metrics", {}),
    ("get_deliberation_state", {"issue": "7"}),
    ("list_sessions", {}),
    ("list_automations", {}),
    ("list_vault", {}),
    ("query_governed_patterns", {}),
]


def fill(jkz):
    jkz.reach("reviewing", title="a\0b 导出 \u2028 😀", request_id="a")
    jkz.fail("judge", "No tests", report="<!-- jkz:propose-issue: Later | Tests -->", model="beta", tokens=2**33)
    jkz.reach("approved", "8")
    jkz.move("ready", "9", session="ann")
    jkz("save_session", session="ann", summary="So far")
    jkz("trigger_automation", name="stale-scan")
    jkz.token("agent", "read")


def answers(jkz):
    hits = sorted(jkz("librarian_query", query="tests work", limit=100)["hits"], key=str)
    return [hits, *(jkz(name, **arguments) for name, arguments in READS)]


@pytest.fixture
def exported(jkz, tmp_path):
    fill(jkz)
    jkz("export", file=str(path := tmp_path / "all.jsonl"))
    return path


def started(new_project, store, name):
    project = new_project(store, name)
    project("init_project")
    return project


def test_a_project_moved_to_sqlite_and_back_answers_as_before(clock, jkz, exported, new_project, store):
    there, back = started(new_project, "sqlite", "there"), started(new_project, store, "back")
    there("import", file=str(exported))
    there("export", file=str(exported))
    assert back("import", file=str(exported))["rows"]["issue"] == 3
    assert jkz("log") == there("log") == back("log")
    there.relax()  # An export carries no trust.
    back.relax()
    assert answers(jkz) == answers(there) == answers(back)
    moved = [project.move("planning", "9", session="ann") for project in (there, back)]
    assert moved[0]["version"] == moved[1]["version"] == jkz.move("planning", "9", session="ann")["version"] + 1
    assert "already has data" in back.refused("conflict", "import", file=str(exported))


@only("sqlite")
@pytest.mark.outside
def test_a_project_moves_into_a_new_database_and_back(clock, jkz, exported, new_project):
    there, back = new_project("postgres", "there"), started(new_project, "sqlite", "back")
    there("import", file=str(exported))
    there("export", file=str(exported))
    back("import", file=str(exported))
    assert back.contents() == jkz.contents()
    assert jkz("log") == there("log") == back("log")
    there("init_project")
    there.relax()  # An export carries no trust.
    back.relax()
    assert answers(jkz) == answers(there) == answers(back)


def test_an_export_that_an_editor_saved_again_imports_the_same(jkz, exported, new_project, store):
    exported.write_bytes(b"\xef\xbb\xbf\r\n" + exported.read_bytes().replace(b"\n", b"\r\n \r\n").rstrip())
    other = started(new_project, store, "other")
    other("import", file=str(exported))
    assert other.contents() == jkz.contents()


def test_a_cut_foreign_or_newer_export_is_refused_with_its_line(exported, new_project, store):
    lines, other = exported.read_text().splitlines(keepends=True), started(new_project, store, "other")
    end = len(lines)
    for damaged, said in [
        (lines[:-1], f"Line {end - 1}: the file ends here"),
        ([*lines[:9], lines[9][:30]], "Line 10: it is not a whole line"),
        (lines[:5] + lines[6:], f"Line {end - 1}: the export should have"),
        (lines + lines, f"Line {end + 1}: there is more"),
        ([*lines[:2], lines[1], *lines[3:]], "Line 2 to 4: a row of issue is there twice"),
        ([lines[0], lines[1].replace('"closed":0', '"closed":"no"'), *lines[2:]], "Line 2: the issue's 'closed'"),
        ([lines[0], lines[1].replace("been_in_qa", "other"), *lines[2:]], "Line 2: the issue's state"),
        ([lines[0], '{"table": "users", "row": {}}\n'], "Line 2: it is not a row"),
        (['{"format": "jkz-export", "version": 99}\n', *lines[1:]], "Line 1: the export is version 99"),
        (['{"name": "another program"}\n'], "Line 1: this is not a jkz export"),
        (["[" * 100_000], "Line 1: it is not a whole line"),
        ([], "Line 1: this is not a jkz export"),
    ]:
        exported.write_text("".join(damaged))
        assert said in other.refused("invalid_arguments", "import", file=str(exported))
    other.refused("invalid_arguments", "import", file=str(exported.with_name("missing")))


@only("sqlite")
def test_export_asks_before_it_replaces_a_file_and_shows_progress_on_a_terminal(jkz, exported):
    exported.write_text("mine")
    assert jkz.outcome("export", file=str(exported), confirm=False).code == "declined"
    assert exported.read_text() == "mine"
    with processes.Terminal([*JKZ, "export", exported, "--yes"], cwd=jkz.root) as terminal:
        assert terminal.wait() == 0
        assert "Exporting" in terminal.screen
    assert exported.stat().st_mode & 0o077 == 0
    jkz.refused("invalid_arguments", "export", file=str(exported.parent / "missing/all.jsonl"))


@pytest.mark.slow
def test_export_and_import_take_no_more_memory_for_a_larger_project(jkz, new_project, store, tmp_path):
    def peak(work, project):
        tracemalloc.start()
        work(project.workspace.store, tmp_path / "all.jsonl", lambda *_: None)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peaks = []
    for ids in (range(10, 1500), range(1500, 7500)):
        with jkz.workspace.store.write() as tx:
            tx.insert_many(
                "event", ["id", "at", "caller", "surface", "kind"], [(n, 0, "a" * 500, "b", "c") for n in ids]
            )
        peaks.append(peak(transfer.export, jkz) + peak(transfer.load, started(new_project, store, str(ids.start))))
    assert peaks[1] < 1.5 * peaks[0]


def test_backup_keeps_the_last_five_and_one_can_be_restored(jkz, new_project, store):
    fill(jkz)
    for _ in range(7):
        assert jkz("trigger_automation", name="backup")["status"] == "ok"
    kept, other = sorted((jkz.root / ".jkz/backups").iterdir()), started(new_project, store, "other")
    assert len(kept) == 5
    if jkz.url:
        other("import", file=str(kept[-1]))
    else:
        other.close()
        shutil.copy(kept[-1], other.root / ".jkz/jkz.db")
    assert other.contents() | {"automation": None} == jkz.contents() | {"automation": None}
    assert other("trigger_automation", name="backup")["status"] == "ok"


def test_an_export_never_replaces_the_store(jkz):
    jkz.move("ready")
    for file in (jkz.root / ".jkz/jkz.db", jkz.root / ".jkz/../.jkz/jkz.db-wal", "-"):
        jkz.refused("invalid_arguments", "export", file=str(file))
