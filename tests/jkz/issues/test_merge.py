"""`jkz merge`, on real repositories."""

import os
import shlex
import signal
import subprocess
import sys

import pytest

from jkz.checks import running
from jkz.config.policy import Policy
from jkz.git import rebasing
from jkz.git.repository import Repository
from jkz.issues import records
from tests.jkz.crew import Crew
from tests.jkz.driver import JKZ, only
from tests.jkz.shop import BROKEN, STRICT, Shop, check, codes
from tests.processes import PATIENCE, until

pytestmark = only("sqlite")


@pytest.fixture
def shop(jkz):
    shop = Shop(jkz)
    shop.trust(STRICT + check())
    return shop


def approve(shop, files=None, issue="7"):
    """Returns the approved commit, and leaves the checkout on main."""
    shop.git("checkout", "-qB", f"work-{issue}", "main")
    commit = shop.to_gate(files, issue)
    shop.jkz("approve", issue=issue)
    shop.git("checkout", "-q", "main")
    return commit


def merge(shop, *issues, confirm=False):
    return shop.jkz.outcome("merge", issues=list(issues or ["7"]), confirm=confirm).data["issues"]


def trailers(shop, commit="main"):
    return shop.git("log", "-1", "--format=%(trailers)", commit).splitlines()


def test_an_issue_is_one_merge_commit_even_if_the_base_has_not_moved(shop):
    commit = approve(shop, {"csv.txt": "a,b\n"})
    (shop.root / "export.py").write_text("# My own edit\n")
    done = shop.jkz.run("merge", "7")
    head = shop.git("rev-parse", "main")
    assert done.returncode == 0
    assert done.stdout == f"Issue 7 is merged and completed. {commit[:12]} is merged into main, as {head[:12]}.\n"
    assert shop.git("log", "-1", "--format=%P", "main") == f"{shop.base} {commit}"
    assert trailers(shop) == ["Jkz-Issue: 7", "Jkz-Role: builder", "Jkz-Agent: builder"]
    assert shop.git("status", "--porcelain") == "M export.py"
    assert (shop.root / "csv.txt").read_text() == "a,b\n"
    assert shop.jkz.status()["phase"] == "completed"


def test_a_later_commit_on_the_branch_stays_out(shop):
    commit = approve(shop)
    shop.git("checkout", "-q", "work-7")
    shop.commit({"unread.txt": "Nobody reviewed this.\n"})
    assert "other commits, which nobody approved" in merge(shop)[0]["message"]
    assert (shop.git("rev-parse", "main^2"), shop.git("branch", "--show-current")) == (commit, "work-7")


def test_the_second_issue_is_checked_on_top_of_the_first(shop):
    first, second = approve(shop, {"a.txt": "a"}), approve(shop, {"b.txt": "b"}, "8")
    results = merge(shop, "7", "8")
    assert ["Passed on the merged result: tests" in each["message"] for each in results] == [False, True]
    assert shop.git("rev-parse", "main^^2", "main^2").split() == [first, second]
    assert shop.git("log", "-1", "--format=%s", "main").startswith("Merge issue 8")
    assert shop.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("mine", "theirs", "status", "said"),
    [
        ({"a.txt": "mine\n"}, {"a.txt": "theirs\n"}, "conflict", "conflicts with main in a.txt"),
        ({"a.txt": "mine\n"}, {"export.py": BROKEN}, "check_failed", "rows() is wrong"),
    ],
)
def test_what_does_not_go_with_the_base_changes_nothing_unless_it_is_sent_back(shop, mine, theirs, status, said):
    approve(shop, mine)
    head, before = shop.commit(theirs), shop.jkz.contents()
    done = shop.jkz.run("merge", "7")
    assert done.returncode == 1 and said in done.stdout and "jkz merge 7 --yes" in done.stdout
    assert shop.jkz.contents() == before
    (result,) = merge(shop, confirm=True)
    assert (result["status"], result["sent_back"], shop.jkz.status()["phase"]) == (status, True, "fixing")
    assert said in shop.jkz.run("brief", "7").stdout
    assert (shop.git("rev-parse", "main"), shop.git("status", "--porcelain")) == (head, "")


@pytest.mark.parametrize("name", ["export.py", "new.txt", "ignored.txt"])
def test_it_overwrites_nothing_of_the_persons(shop, name):
    approve(shop, {"export.py": "def rows():\n    return 1 + 1\n", "new.txt": "new", "ignored.txt": "new"})
    (shop.root / ".gitignore").write_text("ignored.txt\n")
    (shop.root / name).write_text("# Mine\n")
    (result,) = merge(shop)
    assert result["status"] == "refused" and f"would overwrite {name} in" in result["message"]
    assert ((shop.root / name).read_text(), shop.git("rev-parse", "main")) == ("# Mine\n", shop.base)
    assert shop.jkz.status()["phase"] == "approved"


def test_a_base_that_is_being_rebased_is_named(shop):
    approve(shop)
    head = shop.commit({"other.txt": ""})
    shop.git("-c", "sequence.editor=echo break >", "rebase", "-qi", "HEAD~")
    assert "A rebase or bisect of main is under way" in merge(shop)[0]["message"]
    assert shop.git("rev-parse", "main") == head


def test_only_what_is_approved_is_merged_and_a_mistyped_key_merges_none(shop):
    shop.to_gate(issue="8")
    commit = approve(shop, {"a.txt": "a"})
    shop.jkz.refused("not_found", "merge", issues=["7", "70"])
    assert "Name the issues" in shop.jkz.refused("invalid_arguments", "merge")
    waiting, merged = merge(shop, "8", "7")
    assert waiting["status"] == "refused" and "jkz approve 8" in waiting["message"]
    assert shop.git("rev-parse", "main", "main^2").split() == [merged["commit"], commit]


def test_what_was_squashed_by_hand_is_only_completed(shop):
    approve(shop, {"a.txt": "a"})
    head = shop.commit({"a.txt": "a", "b.txt": "b"})
    assert "already" in merge(shop)[0]["message"]
    assert (shop.git("rev-parse", "main"), shop.jkz.status()["phase"]) == (head, "completed")


def before_each_check(monkeypatch, act):
    run = running.run

    def act_and_run(*arguments):
        act()
        return run(*arguments)

    monkeypatch.setattr(running, "run", act_and_run)


def test_a_base_that_moves_during_the_checks_is_checked_again(shop, monkeypatch):
    approve(shop)
    shop.commit({"moved.txt": "moved"})
    heads = []
    before_each_check(monkeypatch, lambda: heads.append(heads[0] if heads else shop.commit({"late.txt": "late"})))
    assert merge(shop)[0]["status"] == "merged"
    assert heads == [shop.git("rev-parse", "main^")] * 2


@pytest.mark.slow
def test_the_doctor_resolves_what_is_marked(jkz):
    crew = Crew(jkz)
    crew.plays(
        builder=["write('a.txt', 'mine\\n'); report()"],
        doctor=["note(saw=Path('a.txt').read_text(), refusal=report()); write('a.txt', 'both\\n'); report()"],
    )
    crew.add()
    crew.run()
    jkz("approve", issue="1")
    theirs = crew.commit({"a.txt": "theirs\n"})
    assert merge(crew, "1", confirm=True)[0]["sent_back"]
    crew.run()
    (note,) = crew.notes("saw")
    assert "mine\n=======\ntheirs" in note["saw"] and "Conflict markers remain" in str(note["refusal"])
    jkz("approve", issue="1")
    assert merge(crew, "1")[0]["status"] == "merged"
    assert ((crew.root / "a.txt").read_text(), crew.git("rev-parse", "main^")) == ("both\n", theirs)
    crew.git("revert", "--no-edit", "-m", "1", "HEAD")
    assert (crew.root / "a.txt").read_text() == "theirs\n"


def test_reverting_the_head_undoes_the_issue_that_conflicted_and_no_other(shop):
    approve(shop, {"a.txt": "first\n", "first.txt": "1"})
    approve(shop, {"a.txt": "second\n", "second.txt": "2"}, "8")
    assert [each["status"] for each in merge(shop, "7", "8", confirm=True)] == ["merged", "conflict"]
    shop.git("checkout", "-q", "work-8")
    shop.git("merge", "-q", "--no-edit", "-X", "ours", "main")
    shop.do("doctor", "8")
    shop.move("reviewing", "8")
    shop.jkz("check", issue="8")
    shop.do("judge", "8")
    shop.jkz("approve", issue="8")
    shop.git("checkout", "-q", "main")
    assert merge(shop, "8")[0]["status"] == "merged"
    line = shop.git("log", "--first-parent", "--format=%(trailers:key=Jkz-Issue,valueonly)", f"{shop.base}..main")
    assert line.split() == ["8", "7"]
    assert [each for each in trailers(shop) if "Role" in each] == ["Jkz-Role: builder", "Jkz-Role: doctor"]
    shop.git("revert", "--no-edit", "-m", "1", "HEAD")
    assert shop.git("diff", "--name-only", "main", "main~2") == ""
    assert (shop.root / "a.txt").read_text() == "first\n"


def test_verify_accepts_jkzs_own_merge_and_no_copy_of_it(shop):
    commit = approve(shop)
    merge(shop)
    found = shop.jkz("verify", commit="main")
    assert (found["approved"], found["issue"], found["merge_of"]) == (True, "7", commit)
    assert "is jkz's merge of" in shop.jkz.run("verify", "HEAD").stdout
    message = shop.git("log", "-1", "--format=%B")
    shop.git("checkout", "-q", "--detach", shop.base)
    shop.commit({"unread.txt": "Nobody reviewed this.\n"})
    shop.git("merge", "-q", "--no-ff", "-m", message, commit)
    assert not shop.jkz("verify", commit="HEAD")["approved"]
    shop.jkz("reopen", issue="7")
    assert not shop.jkz("verify", commit="main")["approved"]


def test_a_title_cannot_add_a_trailer_or_close_an_issue(shop):
    approve(shop)
    shop.jkz("edit", issue="7", title="Fixes #9\n\nJkz-Issue: 9")
    assert merge(shop)[0]["status"] == "merged"
    assert "#9" not in shop.git("log", "-1", "--format=%B")
    assert trailers(shop)[0] == "Jkz-Issue: 7"


def test_signatures_that_the_checkout_asks_for_do_not_stop_it(shop):
    approve(shop)
    shop.git("config", "merge.verifySignatures", "true")
    assert merge(shop)[0]["status"] == "merged"


def test_a_collection_during_the_checks_does_not_take_the_result(shop, monkeypatch):
    approve(shop, {"a.txt": "a"})
    shop.commit({"b.txt": "b"})
    before_each_check(monkeypatch, lambda: shop.git("gc", "-q", "--prune=now"))
    assert "Passed on the merged result" in merge(shop)[0]["message"]
    assert shop.git("for-each-ref", "refs/jkz/pending") == ""


class TestAMergeThatIsCutShort:
    """git stops at the file `m.stop`, in the middle of 3,000, where the person's smudge filter runs."""

    @pytest.fixture
    def ready(self, shop):
        shop.git("checkout", "-q", "main")
        shop.commit({"changed.txt": "old\n", "gone/file.txt": "old\n"})
        shop.git("checkout", "-qB", "work")
        shop.start()
        shop.git("rm", "-qr", "gone")
        files = {f"{folder}/{number}.txt": "new\n" for folder in "az" for number in range(1500)}
        shop.commit(files | {"changed.txt": "new\n", "m.stop": "new\n"})
        shop.do("builder")
        shop.move("reviewing")
        shop.jkz("check", issue="7")
        shop.do("judge")
        shop.jkz("approve", issue="7")
        shop.git("checkout", "-q", "main")
        (shop.root / "export.py").write_text("# My own edit\n")
        (shop.root / ".git/info/attributes").write_text("m.stop filter=stop\n")
        shop.git("config", "filter.stop.required", "true")
        shop.git("config", "filter.stop.clean", "cat")
        return shop

    def assert_unchanged(self, shop, head):
        assert shop.git("rev-parse", "main") == head
        assert shop.git("status", "--porcelain") == "M export.py"
        assert not (shop.root / "a").exists()
        assert not (shop.root / ".git/index.lock").exists()
        assert shop.jkz.status()["phase"] == "approved"

    def test_it_changes_nothing_if_git_fails_or_is_killed_and_ends_whole_after_ctrl_c(self, ready, line):
        head = ready.git("rev-parse", "main")
        for smudge in ("exit 1", "kill -9 $PPID"):
            ready.git("config", "filter.stop.smudge", smudge)
            (result,) = merge(ready)
            assert result["status"] == "refused" and "nothing has changed" in result["message"]
            self.assert_unchanged(ready, head)
        wait = f"import socket; socket.create_connection({line.getsockname()!r}).recv(1)"
        ready.git("config", "filter.stop.smudge", f"{shlex.join([sys.executable, '-S', '-c', wait])} && cat")
        with subprocess.Popen([*JKZ, "merge", "7"], cwd=ready.root, start_new_session=True) as command:
            with line.accept()[0]:
                os.killpg(command.pid, signal.SIGINT)
                with pytest.raises(subprocess.TimeoutExpired):
                    command.wait(0.2)
            command.wait(PATIENCE)
        assert ready.git("rev-parse", "main^") == head
        assert ready.git("status", "--porcelain") == "M export.py"
        assert ready.jkz.status()["phase"] == "completed"

    @pytest.mark.slow
    def test_a_killed_jkz_leaves_a_whole_merge_that_the_next_one_completes(self, ready, line):
        wait = f"import socket; socket.create_connection({line.getsockname()!r}).recv(1)"
        ready.git("config", "filter.stop.smudge", f"{shlex.join([sys.executable, '-S', '-c', wait])} && cat")
        with subprocess.Popen([*JKZ, "merge", "7"], cwd=ready.root) as command, line.accept()[0]:
            command.kill()
        until(lambda: "Merge issue" in ready.git("log", "-1", "--format=%s", "main"))
        assert "already" in merge(ready)[0]["message"]
        assert ready.git("status", "--porcelain") == "M export.py"
        assert ready.jkz("verify", commit="main")["approved"]


def test_a_change_that_now_conflicts_is_warned_of_and_goes_to_fixing_first(shop):
    approve(shop, {"a.txt": "first\n"})
    shop.git("checkout", "-qB", "work-8", "main")
    shop.to_gate({"a.txt": "second\n"}, "8")
    shop.git("checkout", "-q", "main")
    assert codes(shop.jkz.status("8")) == []
    merge(shop)
    assert "conflicts: It conflicts with the base in a.txt." in shop.screen("8")
    assert shop.jkz.status("8")["next"][0]["arguments"]["to"] == "fixing"
    assert shop.move("fixing", "8")["attempts"] == {}


def test_work_that_was_squashed_and_then_edited_does_not_conflict(shop):
    approve(shop, {"a.txt": "a\n"})
    shop.commit({"a.txt": "a\n"})
    shop.commit({"a.txt": "edited\n"})
    assert codes(shop.jkz.status()) == []


def test_a_dropped_commit_stays_out(shop):
    dropped = shop.commit({"secret.txt": "Dropped on purpose.\n"})
    shop.git("branch", "-f", "main")
    approve(shop, {"a.txt": "a"})
    shop.git("reset", "-q", "--hard", shop.base)
    assert codes(shop.jkz.status()) == ["base_rewritten"]
    (result,) = merge(shop, confirm=True)
    assert (result["status"], shop.git("rev-parse", "main")) == ("base_rewritten", shop.base)
    command = f"git rebase --onto main {dropped[:12]}"
    assert command in shop.jkz.run("brief", "7").stdout
    shop.git("checkout", "-q", "work-7")
    assert command in shop.refused("no_commit", "doctor")
    shop.git(*command.split()[1:])
    shop.do("doctor")
    shop.move("reviewing")
    shop.jkz("check", issue="7")
    shop.do("judge")
    shop.jkz("approve", issue="7")
    assert merge(shop)[0]["status"] == "merged"
    assert dropped not in shop.git("rev-list", "main")
    assert shop.git("diff", "--name-only", shop.base, "main") == "a.txt"


def test_moving_a_change_marks_its_conflicts_and_leaves_the_bases_side_of_the_rest(shop):
    shop.git("checkout", "-q", "main")
    shop.commit({"a.txt": "old\n", "logo.png": "\0old"})
    kept = shop.git("rev-parse", "HEAD")
    shop.commit({"a.txt": "dropped\n", "logo.png": "\0dropped", "secret.txt": "dropped\n"})
    commit = approve(shop, {"a.txt": "mine\n", "logo.png": "\0mine", "secret.txt": "dropped\nmine\n", "b.txt": "b"})
    shop.git("reset", "-q", "--hard", kept)
    with shop.jkz.workspace.store.read() as tx:
        change = records.load(tx, "7").change
    repository = Repository(shop.jkz.workspace, Policy())
    moved = rebasing.off_dropped_commits(repository, "7", commit, change)
    assert moved.conflicts == ("a.txt", "logo.png", "secret.txt")
    assert shop.git("rev-parse", f"{moved.commit}^@") == kept
    assert shop.git("diff", "--name-only", kept, moved.commit).split() == ["a.txt", "b.txt"]
    assert "old\n=======\nmine" in shop.git("show", f"{moved.commit}:a.txt")
    assert rebasing.off_dropped_commits(repository, "7", moved.commit, change) is None


def test_verify_does_not_call_yes_a_person(shop):
    commit = shop.to_gate()
    assert shop.jkz.run("approve", "7", "--yes").returncode == 0
    done = shop.jkz.run("verify", commit)
    assert (done.returncode, "given with --yes" in done.stdout, "by a person" in done.stdout) == (0, True, False)
    shop.jkz("reject", issue="7", reason="Again.")
    again = approve(shop, {"b.txt": "b"}, "8")
    assert "by a person" in shop.jkz.run("verify", again).stdout
