"""What goes into an issue's commits and what stays out, and what a clone holds when its agent starts."""

import json
import signal
import sys

import pytest

from jkz.git import leftovers
from tests import processes
from tests.jkz.crew import setup
from tests.jkz.driver import ends, only
from tests.jkz.shop import codes

slow = pytest.mark.slow
on_sqlite = only("sqlite")


def ever_committed(crew):
    return set(crew.git("log", "--format=", "--name-only", "main..jkz/1").split())


def against_main(crew):
    return crew.git("diff", "--name-only", "main", "jkz/1").split()


def to_a_conflict(crew, *doctors, theirs=None, builder="pass"):
    """The issue waits in fixing, and conflicts with main in a.txt."""
    crew.plays(builder=[f"{builder}; write('a.txt', 'mine\\n'); report()"], doctor=list(doctors))
    crew.add()
    crew.run()
    head = crew.commit({"a.txt": "theirs\n", **(theirs or {})})
    crew.jkz("reject", issue="1", reason="It conflicts.")
    return head


ODD_WORK = r"""
git("switch", "-c", "mine")
write("a", "")
git("add", "a")
git("commit", "-mA")
os.makedirs(".git/rebase-merge")
git("init", "web")
write("web/app.js", "")
os.symlink("/etc/hostname", "link")
os.mkfifo("pipe")
os.mkdir(".GIT")
write(".GIT/config", "")
write(":odd \n name", "")
os.remove("gone.txt")
os.remove("folder/inner.txt")
os.rmdir("folder")
write("folder", "now a file")
os.chmod("export.py", 0o755)
write(".gitignore", "")
write(".env", "KEY=2")
write("cache/mine", "")
write("a.lock", "new")
write("b.lock", "mine")
note(first=report("# Fixes #2 for @ada\n\nMore."))
os.rename(".GIT/config", "config")
note(second=report("Move it"))
"""


@on_sqlite
def test_a_report_is_one_commit_of_the_files_that_the_agent_changed(crew):
    crew.commit(
        {".gitignore": ".env\ncache/\n", "a.lock": "old", "b.lock": "old", "gone.txt": "", "folder/inner.txt": ""}
    )
    (crew.root / ".env").write_text("KEY=1\n")
    making = "import os; os.makedirs('cache', exist_ok=True)"
    making += "; [open(n, 'w').write('new') for n in ('cache/made', 'a.lock', 'b.lock')]"
    crew.hire(f'copy = [".env"]\n{setup(making)}', checks="")
    crew.plays(builder=[ODD_WORK])
    crew.add()
    crew.run()

    assert "holds: .GIT/config, .env. " in crew.notes("first")[0]["first"]["notice"]
    assert "holds: .env. " in crew.notes("second")[0]["second"]["notice"]
    assert crew.git("log", "--format=%s", "main..jkz/1").split("\n") == ["Move it", "Fixes #\u20602 for @\u2060ada"]
    trailers = crew.git("log", "-1", "--format=%(trailers)", "jkz/1")
    assert trailers == "Jkz-Issue: 1\nJkz-Role: builder\nJkz-Agent: stand-in"
    changed = crew.git("diff", "--name-status", "--no-renames", "-z", "main", "jkz/1").rstrip("\0").split("\0")
    assert dict(zip(changed[1::2], changed[::2], strict=True)) == {
        **dict.fromkeys(["a", "web/app.js", "link", ":odd \n name", "folder", "cache/mine", "config"], "A"),
        **dict.fromkeys([".gitignore", "b.lock", "export.py"], "M"),
        **dict.fromkeys(["gone.txt", "folder/inner.txt"], "D"),
    }
    assert crew.git("show", "jkz/1:link") == "/etc/hostname"


@pytest.mark.parametrize(
    ("name", "is_work"),
    [
        ("lib/helper.py", True),
        ("data/schema.json", True),
        ("build/tool.py", True),
        ("build/lib/shop/export.py", False),
        ("build/temp/flags.txt", False),
        ("dist/bundle.js", False),
        ("node_modules/left-pad/index.js", False),
        ("target/debug/build/out.rs", False),
        ("npm-debug.log", False),
    ],
)
def test_output_is_told_from_work(name, is_work):
    assert bool(leftovers.work_among([name], ["shop/export.py"])) == is_work


@on_sqlite
@slow
def test_the_next_agent_has_what_was_left_out_and_can_have_it_committed(crew):
    crew.commit({".gitignore": "lib/\n"})
    crew.plays(
        builder=["os.mkdir('lib'); write('lib/a.py', 'work'); succeed()"], doctor=["write('.gitignore', ''); report()"]
    )
    crew.add()
    crew.run()
    assert codes(crew.jkz.status("1")) == ["left_out"]
    crew.jkz("reject", issue="1", reason="Commit lib.")
    crew.run()
    assert (crew.git("show", "jkz/1:lib/a.py"), codes(crew.jkz.status("1"))) == ("work", [])
    assert not (crew.root / ".git/jkz/left-out/1").exists()


@on_sqlite
@slow
def test_a_doctor_finds_conflicts_marked_or_with_the_bases_side_and_cannot_leave_markers(crew):
    example = f"<<<<<<< {'0' * 40}\nours\n=======\ntheirs\n>>>>>>> {'1' * 40}\n"
    crew.commit({"logo.bin": "\0old", "dropped.txt": "old", "kept.txt": "old", "a.lock": "old"})
    crew.hire(setup("open('a.lock', 'a').write(' and more')"))
    builder = "write('logo.bin', '\\0mine'); write('dropped.txt', 'mine'); os.remove('kept.txt')"
    builder += f"; write('guide', {example!r})"
    first = "note(saw=Path('a.txt').read_text(), brief=BRIEF); git('commit', '-am.')"
    first += "; note(said=report()); write('half', '')"
    second = "note(brief=BRIEF); write('a.txt', 'both'); git('checkout', 'a.lock'); report()"
    to_a_conflict(
        crew, first, second, theirs={"logo.bin": "\0theirs", "kept.txt": "theirs", "a.lock": "new"}, builder=builder
    )
    crew.git("rm", "-q", "dropped.txt")
    crew.git("commit", "-qm", "Drop it")
    reported = crew.git("rev-parse", "jkz/1")
    crew.run()

    assert "mine\n=======\ntheirs" in crew.notes("saw")[0]["saw"]
    assert "Conflict markers remain in a.txt." in crew.notes("said")[0]["said"]["error"]["message"]
    for note in crew.notes("brief"):
        assert "| a.txt\n| dropped.txt\n| kept.txt\n| logo.bin\n" in note["brief"]
    assert against_main(crew) == ["a.txt", "guide", "half"]
    assert crew.git("log", "-1", "--format=%P", "jkz/1").split() == [reported, crew.git("rev-parse", "main")]
    assert crew.git("for-each-ref", "refs/jkz/unfinished") == ""


@on_sqlite
@slow
def test_a_base_that_moved_without_harm_stays_out_of_a_fix(crew):
    crew.add()
    crew.run()
    crew.commit()
    crew.jkz("reject", issue="1", reason="More.")
    crew.run()
    assert crew.git("merge-base", "main", "jkz/1") == crew.base


@on_sqlite
@slow
def test_an_issue_that_is_reopened_after_a_squash_starts_from_the_base(crew):
    crew.plays(builder=["succeed()", "write('second.txt', ''); report()"])
    crew.add()
    crew.run()
    crew.jkz("approve", issue="1")
    crew.git("merge", "-q", "--squash", "jkz/1")
    crew.git("commit", "-qm", "Squash")
    crew.jkz("complete", issue="1")
    crew.jkz("reopen", issue="1")
    assert "earlier work" not in crew.run()
    assert [file["path"] for file in crew.jkz.status("1")["change"]["files"]] == ["second.txt"]


@on_sqlite
@slow
def test_a_branch_that_is_there_already_is_built_on_but_never_moved_under_a_checkout(crew):
    crew.git("switch", "-qc", "jkz/1")
    crew.commit({"abandoned.txt": ""})
    crew.plays(builder=["note(brief=BRIEF); succeed()"])
    crew.add()
    assert f"jkz/1 is checked out in {crew.root}" in crew.run(status=1)
    crew.git("switch", "-q", "main")
    crew.jkz("unblock", issue="1")
    assert "jkz/1 has earlier work" in crew.run()
    assert "jkz/1 has earlier work" in crew.notes("brief")[0]["brief"]
    assert against_main(crew) == ["abandoned.txt", "builder-1.txt"]


@on_sqlite
@slow
def test_a_commit_that_a_person_makes_during_a_job_is_kept_beside_the_agents_work(crew, line):
    crew.plays(builder=[f"write('half.txt', ''); hold({line.getsockname()[1]}); note(said=report())"])
    crew.add()
    with crew.running() as run:
        with line.accept()[0]:
            crew.git("switch", "-qc", "jkz/1")
            crew.commit({"adas.txt": ""})
            crew.git("switch", "-q", "main")
        assert run.wait() == 0, run.log
    assert "jkz/1 has moved" in crew.notes("said")[0]["said"]["error"]["message"]
    assert against_main(crew) == ["adas.txt", "builder-1.txt", "half.txt"]


@on_sqlite
@slow
def test_a_doctor_starts_although_the_branch_breaks_setup(crew):
    stale = "import os, sys; sys.exit('The lock is stale' + '\\nUsage' * 500 if os.path.exists('stale') else 0)"
    crew.hire(setup(stale))
    crew.plays(builder=["write('stale', ''); succeed()"], doctor=["note(brief=BRIEF); os.remove('stale'); report()"])
    crew.add()
    crew.run()
    crew.jkz("reject", issue="1", reason="Mend the lock.")
    crew.run()
    assert "The lock is stale" in crew.notes("brief")[0]["brief"].partition("## Where you work")[2].partition("##")[0]
    assert crew.waits_for() == "approve"


@on_sqlite
@slow
def test_a_setup_that_fails_on_the_base_starts_no_agent(crew):
    crew.hire(setup("raise SystemExit('No compiler')"))
    crew.add()
    crew.run(status=1)
    reason = crew.jkz.status("1")["reason"]
    assert reason.startswith("The builder (stand-in) could not be started")
    assert "No compiler" in reason
    assert not (crew.stage / "notes.jsonl").exists()


@on_sqlite
@slow
def test_a_killed_runners_work_is_found_after_the_project_is_renamed(crew, line):
    crew.plays(builder=[f"write('half.txt', ''); os.chmod('half.txt', 0); hold({line.getsockname()[1]})"])
    crew.add()
    with crew.running() as run, line.accept()[0]:
        run.process.kill()
        run.wait()
    (folder,) = crew.job_folders()
    crew.age_leases()
    crew.jkz.workspace.store.close()
    crew.root = crew.root.rename(crew.root.with_name("renamed"))
    with crew.running() as run:
        assert run.wait() == 0, run.log
    assert ever_committed(crew) == {"builder-1.txt", "half.txt"}
    assert (folder.exists(), crew.job_folders()) == (False, [])


@on_sqlite
@slow
def test_a_suspended_runners_agent_is_ended_by_the_one_that_takes_over(crew, line):
    crew.plays(builder=[f"write('half.txt', ''); hold({line.getsockname()[1]}); write('late.txt', ''); report()"])
    crew.add()
    with crew.running() as first:
        agent = line.accept()[0]
        crew.suspend(first)
        try:
            crew.age_leases()
            crew.run()
            assert ends(agent)
        finally:
            first.process.send_signal(signal.SIGCONT)
        assert first.wait() == 0, first.log
    assert crew.turns() == ["builder lost", "builder done", "judge done"]
    assert ever_committed(crew) == {"builder-1.txt", "half.txt"}
    assert (crew.job_folders(), crew.git("for-each-ref", "refs/jkz/unfinished")) == ([], "")


@on_sqlite
@slow
def test_a_runner_that_wakes_after_a_takeover_starts_no_agent_and_ends_none(crew, line):
    port = line.getsockname()[1]
    once = f"os.path.exists(mark := {str(crew.stage / 'waited')!r}) or (open(mark, 'w'), call().recv(1))"
    crew.hire(setup(f"import os, socket; call = lambda: socket.create_connection(('127.0.0.1', {port})); {once}"))
    crew.plays(builder=[f"write('half.txt', ''); hold({port}); report()", "write('stale.txt', '')"])
    crew.add()
    with crew.running() as stale:
        setting_up = line.accept()[0]
        crew.suspend(stale)
        setting_up.close()
        crew.age_leases()
        with crew.running() as second:
            try:
                agent = line.accept()[0]
            finally:
                stale.process.send_signal(signal.SIGCONT)
            processes.until(lambda: "with another runner" in stale.log, "the end of the stale job")
            agent.close()
            assert (second.wait(), stale.wait()) == (0, 0), second.log + stale.log
    assert crew.turns() == ["builder lost", "builder done", "judge done"]
    assert [each["role"] for each in crew.notes()] == ["builder", "judge"]
    assert ever_committed(crew) == {"half.txt"}
    assert (crew.job_folders(), crew.git("for-each-ref", "refs/jkz/unfinished")) == ([], "")


@on_sqlite
@slow
def test_a_copied_folder_hides_no_change_from_the_checks_or_the_judge(crew):
    crew.commit({"config/app.ini": "old", "config/gone.ini": "", ".gitignore": "local.ini\n"})
    (crew.root / "config/local.ini").write_text("KEY=1")
    sees = "sorted((name, open('config/' + name).read()) for name in __import__('os').listdir('config'))"
    wanted = [("app.ini", "mine"), ("local.ini", "KEY=1"), ("new.ini", "")]
    run = json.dumps([sys.executable, "-S", "-c", f"assert {sees} == {wanted}"])
    crew.hire('copy = ["config"]\n', checks=f"[checks.sees]\nrun = {run}\n")
    edits = "write('config/app.ini', 'mine'); write('config/new.ini', ''); os.remove('config/gone.ini')"
    crew.plays(builder=[f"{edits}; report()"], judge=[f"note(saw={sees}); succeed()"])
    crew.add()
    crew.run()
    assert crew.turns() == ["builder done", "judge done"]
    assert list(map(tuple, crew.notes("saw")[0]["saw"])) == wanted


@on_sqlite
@slow
def test_a_copy_that_takes_the_place_of_a_tracked_file_is_never_committed(crew):
    crew.commit({".env": "KEY=0"})
    to_a_conflict(crew, "write('a.txt', 'both'); git('add', '-f', '.'); git('commit', '-mMerge'); report()")
    crew.git("rm", "-q", "--cached", ".env")
    crew.git("commit", "-qm", "Keep .env local")
    (crew.root / ".env").write_text("KEY=1")
    crew.hire('copy = [".env"]\n')
    crew.run()
    assert (crew.waits_for(), against_main(crew)) == ("approve", ["a.txt"])


@on_sqlite
@slow
def test_a_job_cannot_use_the_channel_of_another(crew, kind, line):
    crew.hire(sandbox=kind)
    lends = f"(STAGE / 'channel').write_text(os.environ['JKZ_JOB']); hold({line.getsockname()[1]}); succeed()"
    borrows = "os.environ['JKZ_JOB'] = (STAGE / 'channel').read_text(); note(said=jkz('set-agent', '1', 'builder'))"
    crew.plays({"1 builder": [lends], "2 builder": [borrows]})
    crew.add()
    crew.add()
    with crew.running("1") as first:
        with line.accept()[0]:
            crew.run("2")
        assert first.wait() == 0, first.log
    assert crew.notes("said")[0]["said"]["error"]["code"] == "forbidden"
