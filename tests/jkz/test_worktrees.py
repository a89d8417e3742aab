"""What goes into an issue's commits and what stays out, and what its worktree holds when an agent starts."""

import json
import shutil
import sys
import time

import pytest

from jkz.git import own_files
from tests.jkz.crew import Crew
from tests.jkz.driver import only
from tests.jkz.shop import BROKEN, GOOD

pytestmark = [only("sqlite"), pytest.mark.slow]
LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def crew(jkz):
    return Crew(jkz)


def setup(code):
    return f"setup = {json.dumps([sys.executable, '-S', '-c', code])}\n"


def ever_committed(crew):
    return set(crew.git("log", "--format=", "--name-only", "main..jkz/1").split())


def merged(crew):
    crew.jkz("approve", issue="1")
    (result,) = crew.jkz("merge", issues=["1"])["issues"]
    assert result["status"] == "merged"
    return result["message"]


def with_a_secret(crew, top=""):
    crew.commit({".gitignore": ".env\ncache/\n"})
    (crew.root / ".env").write_text("KEY=1\n")
    crew.hire(f'copy = [".env"]\n{top}')


def test_what_jkz_wrote_stays_out_when_git_stops_ignoring_it(crew):
    with_a_secret(crew, setup("import os; os.mkdir('cache'); open('cache/made', 'w')"))
    crew.plays(builder=["write('.gitignore', ''); write('.env', 'KEY=2'); write('cache/mine', ''); report()"])
    crew.add()
    crew.run()
    assert ever_committed(crew) == {".gitignore", "cache/mine"}


def test_a_report_is_refused_while_the_agents_own_commits_hold_a_copied_file(crew):
    with_a_secret(crew)
    leak = "git('add', '-f', '.env'); git('commit', '-mOops'); said = report()['error']['message']; note(said=said)"
    crew.plays(builder=[f"{leak}; git(*said.split('`git ')[1].split('`')[0].split()); succeed()"])
    crew.add()
    crew.run()
    assert ".env" in crew.notes("said")[0]["said"]
    assert ever_committed(crew) == {"builder-1.txt"}


def test_a_setup_that_is_killed_with_its_runner_still_owns_its_files(crew, line):
    calls = f"__import__('socket').create_connection(('127.0.0.1', {line.getsockname()[1]})).recv(1)"
    crew.hire(setup(f"import os; again = os.path.exists('made'); open('made', 'w'); again or {calls}"), checks="")
    crew.add()
    with crew.running() as run, line.accept()[0]:
        run.process.kill()
        run.wait()
    crew.hire(setup("open('made', 'w')"), checks="")
    crew.age_leases()
    crew.run()
    assert ever_committed(crew) == {"builder-1.txt"}


def test_an_edit_of_a_file_that_setup_made_keeps_the_worktree(crew):
    crew.hire(setup("open('config.yml', 'w').write('default')"))
    crew.plays(builder=["write('config.yml', 'hours of work'); succeed()"])
    crew.add()
    crew.run()
    assert ever_committed(crew) == {"builder-1.txt"}
    assert "config.yml" in merged(crew)
    assert (crew.worktree() / "config.yml").read_text() == "hours of work"


@pytest.mark.parametrize("play", ["succeed()", "git('add', '-A'); succeed()"])
def test_a_tracked_file_that_setup_rewrites_is_committed_only_with_an_agents_edit(crew, play):
    crew.commit({"a.lock": "old", "b.lock": "old"})
    crew.hire(setup("[open(name, 'w').write('new') for name in ('a.lock', 'b.lock', 'made')]"))
    crew.plays(builder=[f"write('b.lock', 'new'); write('made', 'new'); {play}"])
    crew.add()
    crew.run()
    assert ever_committed(crew) == {"b.lock", "builder-1.txt"}
    merged(crew)
    assert not crew.worktree().exists()


def test_the_base_is_merged_in_over_what_setup_rewrote_and_setup_runs_again(crew):
    crew.commit({"a.lock": "old"})
    crew.hire(setup("open('a.lock', 'a').write(' and more')"))
    crew.plays(
        builder=["write('a.txt', 'mine'); report()"],
        doctor=["note(saw=Path('a.lock').read_text()); write('a.txt', 'both'); report()"],
    )
    crew.add()
    crew.run()
    crew.commit({"a.lock": "new", "a.txt": "theirs"})
    crew.jkz("reject", issue="1", reason="It conflicts.")
    crew.run()
    assert crew.notes("saw")[0]["saw"] == "new and more"
    assert crew.git("diff", "--name-only", "main", "jkz/1") == "a.txt"


def with_a_submodule(crew, *, initialised=True):
    (library := crew.root.with_name("library")).mkdir()
    crew.git("init", "-q", folder=library)
    crew.commit({"l.txt": "theirs"}, folder=library)
    crew.git(*LOCAL, "submodule", "add", "-q", str(library), "lib")
    crew.git("commit", "-qm", "Add the library")
    update = f"git {' '.join(LOCAL)} submodule update --init && touch lib/built"
    crew.hire(f"setup = {json.dumps(['sh', '-c', update])}\n" * initialised, checks="")


@pytest.mark.parametrize(
    ("initialised", "play", "named"),
    [
        (True, "write('lib/l.txt', 'mine')", "lib/l.txt"),
        (True, "write('lib/new.txt', 'mine')", "lib/new.txt"),
        (True, "write('lib/l.txt', 'mine'); git('-C', 'lib', 'commit', '-amMine')", "lib/.git"),
        (False, "write('lib/new.txt', 'mine')", "lib/new.txt"),
    ],
)
def test_work_in_a_submodule_refuses_the_report_and_keeps_the_worktree(crew, initialised, play, named):
    with_a_submodule(crew, initialised=initialised)
    crew.plays(builder=[f"{play}; write('a', ''); note(said=report())", "pass"])
    crew.add()
    crew.run(status=1)
    assert named in crew.notes("said")[0]["said"]["error"]["message"]
    crew.jkz("cancel", issue="1")
    assert named in crew.jkz("run")["notes"][0]
    assert "mine" in [path.read_text() for path in (crew.worktree() / "lib").glob("*.txt")]


def test_a_submodule_that_only_setup_touched_holds_nothing_back(crew):
    with_a_submodule(crew)
    crew.add()
    crew.run()
    merged(crew)
    assert not crew.worktree().exists()


def test_a_doctor_finds_a_conflict_with_the_base_marked_and_is_told(crew):
    crew.plays(
        builder=["write('a.txt', 'mine\\n'); report()"],
        doctor=["note(saw=Path('a.txt').read_text(), brief=BRIEF); write('a.txt', 'both\\n'); report()"],
    )
    crew.add()
    crew.run()
    theirs = crew.commit({"a.txt": "theirs\n"})
    crew.jkz("reject", issue="1", reason="It conflicts.")
    crew.run()
    (note,) = crew.notes("saw")
    assert "mine\n=======\ntheirs" in note["saw"] and "conflicts are marked" in note["brief"]
    assert crew.git("rev-parse", "jkz/1^2") == theirs


def test_a_base_that_moved_without_harm_stays_out_of_a_fix(crew):
    crew.add()
    crew.run()
    crew.commit()
    crew.jkz("reject", issue="1", reason="More.")
    crew.run()
    assert crew.git("merge-base", "main", "jkz/1") == crew.base


def test_mending_a_base_that_failed_the_check_mends_its_issues(crew):
    crew.commit({"export.py": BROKEN})
    crew.hire("attempts = 1\n")
    crew.add()
    crew.run(status=1)
    crew.commit({"export.py": GOOD})
    crew.jkz("unblock", issue="1")
    crew.run()
    assert crew.waits_for() == "approve"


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


def test_a_branch_that_is_there_already_is_pointed_out(crew):
    crew.git("switch", "-qc", "jkz/1")
    crew.commit({"abandoned.txt": ""})
    crew.git("switch", "-q", "main")
    crew.plays(builder=["note(brief=BRIEF); succeed()"])
    crew.add()
    assert "jkz/1 has earlier work" in crew.run()
    assert "jkz/1 has earlier work" in crew.notes("brief")[0]["brief"]


def test_a_doctor_starts_although_the_branch_breaks_setup(crew):
    crew.hire(
        setup("import os, sys; sys.exit('The lock is stale' + '\\nUsage' * 500 if os.path.exists('stale') else 0)")
    )
    crew.plays(builder=["write('stale', ''); succeed()"], doctor=["note(brief=BRIEF); os.remove('stale'); report()"])
    crew.add()
    crew.run()
    shutil.rmtree(crew.worktree())
    crew.jkz("reject", issue="1", reason="Mend the lock.")
    crew.run()
    assert "The lock is stale" in crew.notes("brief")[0]["brief"].partition("## Where you work")[2].partition("##")[0]
    assert crew.waits_for() == "approve"


def test_a_setup_that_fails_on_the_base_starts_no_agent(crew):
    crew.hire(setup("raise SystemExit('No compiler')"))
    crew.add()
    crew.run(status=1)
    reason = crew.jkz.status("1")["reason"]
    assert reason.startswith("The builder (stand-in) could not be started") and "No compiler" in reason
    assert not (crew.stage / "notes.jsonl").exists()


@pytest.mark.parametrize("with_worktrees", [False, True])
def test_a_worktree_follows_a_project_that_is_renamed(crew, with_worktrees):
    crew.add()
    crew.run()
    crew.jkz("reject", issue="1", reason="More.")
    (crew.worktree() / "unfinished.txt").write_text("")
    crew.jkz.workspace.store.close()
    old, crew.root = crew.worktree().parents[1], crew.root.rename(crew.root.with_name("renamed"))
    if with_worktrees:
        old.rename(crew.worktree().parents[1])
    with crew.running() as run:
        assert run.wait() == 0, run.log
    assert ever_committed(crew) == {"builder-1.txt", "doctor-1.txt", "unfinished.txt"}


def to_a_conflict(crew, doctor, theirs=None, builder="pass"):
    """The issue waits in fixing, and conflicts with main in a.txt."""
    crew.plays(builder=[f"{builder}; write('a.txt', 'mine'); report()"], doctor=[f"write('a.txt', 'both'); {doctor}"])
    crew.add()
    crew.run()
    crew.commit({"a.txt": "theirs", **(theirs or {})})
    crew.jkz("reject", issue="1", reason="It conflicts.")


def against_main(crew):
    return crew.git("diff", "--name-only", "main", "jkz/1").split()


@pytest.mark.parametrize("doctor", ["report()", "git('add', '-A'); report()"])
@pytest.mark.parametrize("change", ["bump", "move"])
def test_a_merge_keeps_what_the_base_did_to_a_submodule(crew, change, doctor):
    with_a_submodule(crew, initialised=False)
    to_a_conflict(crew, doctor, builder=f"git(*{LOCAL}, 'submodule', 'update', '--init')")
    if change == "bump":
        crew.commit({"l.txt": "newer"}, folder=crew.root / "lib")
    else:
        crew.git("mv", "lib", "vendor")
    crew.git("commit", "-qam", change)
    crew.run()
    assert against_main(crew) == ["a.txt"]


def test_what_the_project_ignores_is_no_work_in_a_submodule_either(crew):
    crew.commit({".gitignore": "*.o\n"})
    with_a_submodule(crew)
    crew.plays(builder=["write('lib/l.o', ''); succeed()"])
    crew.add()
    crew.run()
    assert crew.turns() == ["builder done", "judge done"]


def test_a_copied_file_in_the_agents_own_merge_commit_is_refused_too(crew):
    with_a_secret(crew)
    to_a_conflict(crew, "git('add', '-f', '.'); git('commit', '-mMerge'); note(said=report())")
    crew.run(status=1)
    assert "holds .env" in crew.notes("said")[0]["said"]["error"]["message"]


@pytest.mark.parametrize("staging", ["git('add', '-A')", "git('commit', '-amAll')"])
def test_setups_version_of_a_tracked_file_does_not_replace_the_one_that_was_merged_in(crew, staging):
    crew.commit({"a.lock": "old"})
    crew.hire(setup("open('a.lock', 'a').write(' and more')"))
    to_a_conflict(crew, f"{staging}; report()", {"a.lock": "new"})
    crew.run()
    assert against_main(crew) == ["a.txt"]


def test_a_copied_folder_overwrites_nothing_in_the_worktree(crew):
    crew.commit({"config/app.ini": "old", ".gitignore": "local.ini\n"})
    (crew.root / "config/local.ini").write_text("KEY=1")
    crew.hire('copy = ["config"]\n')
    to_a_conflict(crew, "report()", builder="write('config/app.ini', 'mine'); write('config/new.ini', '')")
    crew.run()
    assert against_main(crew) == ["a.txt", "config/app.ini", "config/new.ini"]
    assert len(list((crew.worktree() / "config").iterdir())) == 3


@pytest.mark.parametrize("ignored", ["", "app.lock"])
@pytest.mark.parametrize("on", ["the branch", "main"])
def test_a_person_can_commit_a_file_under_a_name_that_setup_has_used(crew, on, ignored):
    crew.commit({".gitignore": ignored})
    crew.hire(setup("open('app.lock', 'a')"))
    crew.add()
    crew.run()
    crew.commit({"app.lock": "Ada's"}, folder=crew.root if on == "main" else crew.worktree())
    crew.jkz("reject", issue="1", reason="More.")
    crew.run()
    merged(crew)
    assert crew.git("show", "main:app.lock") == "Ada's"


@pytest.mark.parametrize(
    ("made", "play"),
    [("git clone -q . dep", "write('dep/test.py', 'mine')"), ("touch dep", "write('dep', 'mine')")],
    ids=["a clone", "a file that git ignored"],
)
def test_work_in_what_setup_made_keeps_the_worktree(crew, made, play):
    crew.commit({".gitignore": "dep" if made == "touch dep" else ""})
    crew.hire(f"setup = {json.dumps(['sh', '-c', made])}\n")
    crew.plays(builder=[f"write('.gitignore', ''); {play}; succeed()"])
    crew.add()
    crew.run()
    assert "not committed, in dep" in merged(crew)


def test_the_doctor_is_told_of_a_conflict_that_has_no_markers(crew):
    crew.commit({"logo.bin": "\0old"})
    to_a_conflict(crew, "note(brief=BRIEF); report()", {"logo.bin": "\0theirs"}, "write('logo.bin', '\\0mine')")
    crew.run()
    assert "| a.txt\n| logo.bin\n" in crew.notes("brief")[0]["brief"]


def test_a_second_try_finds_the_firsts_work_although_the_base_has_moved(crew):
    crew.commit({"a.lock": "old"})
    crew.hire(setup("open('a.lock', 'w').write('new')"))
    moves = f"git('-C', {str(crew.root)!r}, 'commit', '--allow-empty', '-mMeanwhile')"
    crew.plays(builder=[f"write('a.lock', 'mine'); {moves}"])
    crew.add()
    crew.run()
    assert crew.git("show", "jkz/1:a.lock") == "mine"


def test_a_copied_folder_hides_no_change_from_the_checks_or_the_judge(crew):
    crew.commit({"config/app.ini": "old", "config/gone.ini": "", ".gitignore": "local.ini\n"})
    (crew.root / "config/local.ini").write_text("KEY=1")
    sees = "sorted((name, open('config/' + name).read()) for name in __import__('os').listdir('config'))"
    wanted = [("app.ini", "mine"), ("local.ini", "KEY=1"), ("new.ini", "")]
    run = json.dumps([sys.executable, "-S", "-c", f"assert {sees} == {wanted}"])
    crew.hire('copy = ["config"]\n', checks=f"[checks.sees]\nrun = {run}\n")
    crew.plays(
        builder=[
            "write('config/app.ini', 'mine'); write('config/new.ini', ''); os.remove('config/gone.ini'); report()"
        ],
        judge=[f"note(saw={sees}); succeed()"],
    )
    crew.add()
    crew.run()
    assert crew.turns() == ["builder done", "judge done"]
    assert list(map(tuple, crew.notes("saw")[0]["saw"])) == wanted


def test_a_committed_copy_is_still_refused_in_a_worktree_that_was_made_again(crew):
    with_a_secret(crew)
    crew.plays(builder=["git('add', '-f', '.env'); git('commit', '-mOops')", "pass", "note(said=report())", "pass"])
    crew.add()
    crew.run(status=1)
    shutil.rmtree(crew.worktree())
    crew.jkz("unblock", issue="1")
    crew.run(status=1)
    assert "holds .env" in crew.notes("said")[0]["said"]["error"]["message"]


def to_a_base_that_stops_tracking_a_secret(crew, doctor):
    crew.commit({".env": "KEY=0"})
    to_a_conflict(crew, doctor)
    crew.git("rm", "-q", "--cached", ".env")
    crew.git("commit", "-qm", "Keep .env local")
    (crew.root / ".git/info/exclude").write_text(".env\n")
    (crew.root / ".env").write_text("KEY=1")
    crew.hire('copy = [".env"]\n')


def test_a_merge_that_puts_a_copy_in_the_place_of_a_tracked_file_is_refused(crew):
    to_a_base_that_stops_tracking_a_secret(crew, "git('add', '-f', '.'); git('commit', '-mMerge'); note(said=report())")
    crew.run(status=1)
    assert "holds .env" in crew.notes("said")[0]["said"]["error"]["message"]


def test_a_file_that_the_base_stops_tracking_is_no_leak(crew):
    to_a_base_that_stops_tracking_a_secret(crew, "report()")
    crew.run()
    crew.plays()
    crew.jkz("reject", issue="1", reason="More.")
    crew.run()
    assert crew.waits_for() == "approve"


def test_what_a_person_writes_after_a_killed_setup_is_their_work(crew, line):
    calls = f"__import__('socket').create_connection(('127.0.0.1', {line.getsockname()[1]})).recv(1)"
    crew.commit({"b.txt": "old"})
    crew.hire(setup(f"open('made', 'w'); {calls}"), checks="")
    crew.add()
    with crew.running() as run, line.accept()[0]:
        run.process.kill()
        run.wait()
    time.sleep(own_files.LAST_WRITE_SECONDS + 0.5)
    for name in ("b.txt", "mine.txt"):
        (crew.worktree() / name).write_text("Ada's")
    crew.hire(checks="")
    crew.age_leases()
    crew.run()
    assert ever_committed(crew) == {"b.txt", "builder-1.txt", "mine.txt"}


@pytest.mark.parametrize("ending", ["git('commit', '-mMerge')", "git('stash'); git('stash', 'pop')"])
def test_markers_are_refused_also_after_the_doctor_has_ended_the_merge(crew, ending):
    to_a_conflict(crew, "pass")
    crew.plays(doctor=[f"git('add', '-A'); {ending}; note(said=report()); write('a.txt', 'both'); report()"])
    crew.run()
    assert "Conflict markers remain in a.txt" in crew.notes("said")[0]["said"]["error"]["message"]
    assert crew.git("show", "jkz/1:a.txt") == "both"


def test_a_file_may_show_an_example_of_a_conflict(crew):
    example = f"<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> {'1' * 40}\n"
    crew.commit({"guide.md": f"top\n{example}end\n"})
    builder = f"write('guide.md', {'TOP' + chr(10) + example + 'end' + chr(10)!r}); write('fixture', {example!r})"
    to_a_conflict(crew, "report()", {"guide.md": f"top\n{example}END\n"}, builder)
    crew.run()
    assert crew.git("show", "jkz/1:guide.md") == f"TOP\n{example}END"


def test_a_doctor_can_keep_a_file_that_the_branch_renamed_and_the_base_deleted(crew):
    crew.commit({"old.txt": "Some text\n"})
    to_a_conflict(crew, "report()", builder="os.rename('old.txt', 'new.txt'); __import__('time').sleep(1.1)")
    crew.git("rm", "-q", "old.txt")
    crew.git("commit", "-qm", "Drop it")
    crew.run()
    assert against_main(crew) == ["a.txt", "new.txt"]


def test_an_edit_of_setups_file_meets_the_version_that_the_base_gains(crew):
    crew.hire(setup("open('a.lock', 'a')"))
    doctor = "note(saw=Path('a.lock').read_text()); write('a.lock', 'both'); report()"
    to_a_conflict(crew, doctor, {"a.lock": "theirs\n"}, "write('a.lock', 'mine\\n')")
    crew.run()
    assert "mine\n=======\ntheirs" in crew.notes("saw")[0]["saw"]
    assert against_main(crew) == ["a.lock", "a.txt"]


def test_a_file_in_the_way_of_the_base_is_named_and_never_committed(crew):
    (crew.root / "local.ini").write_text("KEY=1")
    crew.hire('copy = ["local.ini"]\n')
    to_a_conflict(crew, "note(brief=BRIEF); report()", {"local.ini": "KEY="}, "write('local.ini', 'KEY=2')")
    said = crew.run()
    for text in (said, crew.notes("brief")[0]["brief"]):
        assert "would be overwritten by merge: local.ini. Please move or remove them" in text
    assert "local.ini" not in ever_committed(crew)


def test_a_stash_in_a_submodule_keeps_the_worktree(crew):
    with_a_submodule(crew)
    crew.plays(builder=["write('lib/l.txt', 'mine'); git('-C', 'lib', 'stash'); succeed()"])
    crew.add()
    crew.run()
    assert "submodule lib has a stash" in merged(crew)
    assert crew.git("show", "stash:l.txt", folder=crew.worktree() / "lib") == "mine"


def test_what_an_agent_cleans_away_is_there_again_for_the_next(crew):
    with_a_secret(crew, setup("import os; os.mkdir('cache'); open('cache/made', 'w')"))
    crew.plays(builder=["git('clean', '-fdx'); succeed()"], doctor=["note(saw=os.listdir()); succeed()"])
    crew.add()
    crew.run()
    crew.jkz("reject", issue="1", reason="More.")
    crew.run()
    assert {".env", "cache"} <= set(crew.notes("saw")[0]["saw"])


@pytest.mark.parametrize(
    ("leaves", "told"),
    [
        ("git('merge', '--abort'); write('a.txt', 'half')", "conflicts are marked"),
        ("git('add', '-A'); git('stash'); git('stash', 'pop')", "Conflict markers remain in a.txt"),
    ],
)
def test_a_second_doctor_starts_after_the_first_has_dropped_the_merge(crew, leaves, told):
    crew.plays(
        builder=["write('a.txt', 'mine'); report()"],
        doctor=[leaves, "note(brief=BRIEF); write('a.txt', 'both'); report()"],
    )
    crew.add()
    crew.run()
    crew.commit({"a.txt": "theirs"})
    crew.jkz("approve", issue="1")
    crew.jkz("merge", issues=["1"])
    crew.run()
    assert told in crew.notes("brief")[0]["brief"]
    assert crew.git("show", "jkz/1:a.txt") == "both"
