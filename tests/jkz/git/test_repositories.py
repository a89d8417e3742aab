"""Commits and branches as people have them: worktrees, remotes, rebases, squashes, and repositories that are broken."""

import json
import os
import sqlite3
import tracemalloc
from contextlib import closing
from itertools import pairwise

import pytest

from jkz.checks import keys
from jkz.config import git as jkz_git
from tests.jkz.driver import git, only, payload
from tests.jkz.shop import GOOD, STRICT, check, codes

pytestmark = only("sqlite")


def problem(entry):
    return entry["warnings"][0]["text"]


def test_a_commit_may_be_short_or_a_name_but_never_an_option(shop, tmp_path):
    shop.start()
    commit = shop.commit()
    for given in (commit[:7], commit.upper(), "HEAD", "work"):
        assert shop.do("builder", commit=given)["change"]["commit"] == commit
    tree = shop.git("rev-parse", "HEAD^{tree}")
    for given in (f"--output={tmp_path}/made", "-h", "HEAD\nmain", ":/Edit", "main..work", "a b", "é", tree):
        entry = shop.do("builder", commit=given)
        assert (codes(entry), entry["change"]) == (["unknown_commit"], None)
    assert not (tmp_path / "made").exists()


def test_an_ambiguous_hash_is_called_that(shop, jkz):
    stream = "".join(f"commit refs/heads/many\ncommitter a <a@b> 1 +0000\ndata 4\n{n:04}\n" for n in range(1200))
    jkz_git.run(shop.root, "fast-import", "--quiet", stdin=stream)
    starts = sorted(commit[:4] for commit in shop.git("rev-list", "many").split())
    shared = next(one for one, other in pairwise(starts) if one == other)
    shop.start()
    assert "ambiguous" in problem(shop.do("builder", commit=shared))
    assert "ambiguous" in jkz.refused("invalid_arguments", "verify", commit=shared)


def test_no_repository_no_commits_and_no_git(jkz, tmp_path):
    jkz.reach("building")
    assert "not a git repository" in problem(jkz.succeed("builder", commit="abc123"))
    git(jkz.root, "init", "-q")
    assert "no commits" in problem(jkz.succeed("builder"))
    entry = jkz.json("set-agent", "7", "builder", "--report", "Again", env={"PATH": tmp_path})
    assert "git could not be run" in problem(entry)
    jkz.refused("not_found", "diff", issue="7")


def test_a_shallow_clone_works_while_it_has_the_merge_base(shop, new_project):
    shop.commit()
    clone = new_project("sqlite", "clone")
    git(clone.root, "clone", "-q", "--depth=1", "--no-single-branch", shop.root.as_uri(), ".")
    git(clone.root, "branch", "main", "origin/main")
    clone("init_project")
    clone.configure('base = "main"\n' + check())
    clone("trust")
    clone.reach("building")
    assert "git fetch --unshallow" in problem(clone.succeed("builder"))
    git(clone.root, "checkout", "-q", "--detach", "main")
    commit = shop.commit(folder=clone.root)
    git(clone.root, "checkout", "-q", "main")
    assert clone.succeed("builder", commit=commit)["change"]["branch"] is None
    assert clone("check", issue="7")["passed"]


def test_a_deleted_branch_keeps_its_commit_and_a_lost_commit_has_a_way_on(shop, jkz):
    shop.trust(STRICT + check())
    shop.to_gate()
    shop.git("checkout", "-q", "main")
    shop.git("branch", "-qD", "work")
    assert jkz.status()["warnings"] == []
    shop.git("reflog", "expire", "--expire=now", "--all")
    shop.git("gc", "-q", "--prune=now")
    assert "unknown_commit" in jkz.refused("unproven", "approve", issue="7")
    jkz.refused("not_found", "diff", issue="7")
    assert jkz.status()["next"][0]["arguments"]["to"] == "fixing"


def test_an_agent_in_a_worktree_rebases_and_its_work_is_squashed(shop, jkz, tmp_path):
    shop.trust(STRICT + check())
    shop.git("checkout", "-q", "main")
    shop.git("worktree", "add", "-q", str(tree := tmp_path / "agent"), "work")
    shop.start()
    shop.commit({"a.py": "a\n"}, tree)
    first = shop.commit({"export.py": GOOD + "# ours\n"}, tree)
    (shop.root / "test.py").write_text("# The person's own checkout is not the agent's.\n")
    assert shop.do("builder", commit=first)["warnings"] == []
    shop.git("checkout", "-q", "test.py")
    shop.move("reviewing")
    shop.commit({"export.py": "# theirs\n" + GOOD})
    assert jkz.status()["change"]["merge_base"] == shop.base
    shop.git("rebase", "-q", "main", folder=tree)
    shop.move("fixing")
    jkz.configure(checkout=tree)
    change = shop.do("doctor")["change"]
    assert [file["path"] for file in change["files"]] == ["a.py", "export.py"]
    since = jkz("diff", issue="7", since=2)
    assert ("newer base" in since["note"], since["files"]) == (True, [])
    shop.move("reviewing")
    jkz("check", issue="7")
    shop.do("judge")
    assert jkz("approve", issue="7")["warnings"] == []
    assert jkz.outcome("complete", issue="7", confirm=False).code == "declined"
    shop.commit()
    shop.git("merge", "-q", "--squash", "work")
    shop.git("commit", "-qm", "Squashed")
    shop.commit({"a.py": "edited since\n"})
    assert jkz.outcome("complete", issue="7", confirm=False).data["phase"] == "completed"
    assert [jkz("verify", commit=each)["approved"] for each in (change["commit"], first, "main")] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    "merge", [["merge", "--no-ff", "-qm", "Merge", "work"], ["cherry-pick", "main..work"]], ids=["merge", "rebase"]
)
def test_complete_does_not_ask_once_the_commit_has_reached_the_base(shop, jkz, merge):
    shop.trust(STRICT)
    shop.commit({"a.py": "a\n"})
    shop.to_gate()
    jkz("approve", issue="7")
    shop.git("checkout", "-q", "main")
    shop.commit({"b.py": "b\n"})
    shop.git(*merge)
    assert jkz.outcome("complete", issue="7", confirm=False).ok


def test_the_issues_own_worktree_comes_before_the_callers_checkout(shop, tmp_path):
    shop.git("worktree", "add", "-qb", "jkz/7", str(tmp_path / "own"))
    own = shop.commit(folder=tmp_path / "own")
    shop.commit()
    shop.start()
    change = shop.do("builder")["change"]
    assert (change["commit"], change["branch"]) == (own, "jkz/7")


def test_verify_holds_until_a_person_takes_the_approval_back(shop, jkz):
    commit = shop.to_gate()
    assert jkz.run("verify", commit).returncode == 1
    jkz.refused("conflict", "approve", issue="7", commit=shop.base)
    assert jkz.json("approve", "7", "--yes", "--commit", commit[:8])["timeline"][-1]["asked"] is False
    assert jkz.run("verify", "HEAD").returncode == 0
    assert jkz("get_status", commit=commit[:9])["issues"][0]["issue"] == "7"
    jkz.refused("not_found", "get_status", commit=shop.base)
    for issue, actions in {"8": ["reject"], "9": ["cancel"], "10": ["complete", "reopen"]}.items():
        commit = shop.to_gate(issue=issue)
        jkz("approve", issue=issue)
        for action in actions:
            assert jkz("verify", commit=commit)["approved"]
            jkz(action, issue=issue, **{"reason": "No"} if action == "reject" else {})
        assert not jkz("verify", commit=commit)["approved"]


def test_diff_shows_the_change_or_what_came_after_a_round_as_text(shop, jkz):
    shop.to_fixing({"a\x1b[2J.py": "\tfirst\x1b[2J\r\n"})
    shop.commit({"b.py": "second\n"})
    shop.do("doctor")
    whole, since = jkz.run("diff", "7").stdout, jkz("diff", issue="7", since=3)["diff"]
    assert ("+\tfirst" in whole, "+second" in whole, "\x1b" in whole) == (True, True, False)
    assert ("first" in since, "+second" in since) == (False, True)
    jkz.refused("invalid_arguments", "diff", issue="7", since=9)


@pytest.mark.slow
def test_a_huge_change_is_summarised_in_bounded_memory(shop, jkz):
    files = "".join(f"M 644 inline many/{n}.txt\ndata 2\nx\n" for n in range(5000))
    text = f"{'a line ':.<99}\n" * 40_000
    large = "".join(f"M 644 inline {n}.txt\ndata 4000000\n{text}" for n in range(5))
    head = f"commit refs/heads/huge\ncommitter a <a@b> 1 +0000\ndata 0\nfrom {shop.base}\n"
    jkz_git.run(shop.root, "fast-import", "--quiet", stdin=f"{head}{files}{large}M 644 inline z/CLAUDE.md\ndata 0\n")
    shop.start()
    jkz.outcome("diff", issue="7")  # so that imports are not counted
    keys.in_hunk(keys.Hunk("a", 1, ["a"]))
    tracemalloc.start()
    entry, diff = shop.do("builder", commit="huge"), jkz("diff", issue="7")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (entry["change"]["file_count"], entry["change"]["added"], codes(entry)) == (
        5006,
        205_000,
        ["protected_path"],
    )
    assert (len(json.dumps(jkz("get_status", issue="7"))) < 10_000, diff["truncated"], peak < 12e6) == (
        True,
        True,
        True,
    )


def test_looking_runs_none_of_the_repositorys_programs(shop, jkz, tmp_path):
    shop.trust(STRICT + check())
    shop.start()
    shop.commit({".gitattributes": "*.txt diff=trap filter=trap\n", "a.txt": "a\n"})
    (trap := tmp_path / "trap").write_text(f"#!/bin/sh\ntouch {tmp_path}/sprung\ncat\n")
    trap.chmod(0o755)
    for key in ("diff.external", "diff.trap.textconv", "diff.trap.command", "filter.trap.clean", "core.fsmonitor"):
        shop.git("config", key, str(trap))
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        (shop.root / ".git/hooks" / hook).symlink_to(trap)
    os.utime(shop.root / "a.txt", (1, 1))
    shop.do("builder")
    shop.move("reviewing")
    assert "+a" in jkz("diff", issue="7")["diff"]
    assert not (tmp_path / "sprung").exists()

    shop.git("config", "--unset", "filter.trap.clean")  # A checkout needs the person's filters, such as Git LFS.
    assert jkz("check", issue="7")["passed"]
    assert not (tmp_path / "sprung").exists()


def test_git_never_runs_under_the_write_lock_or_for_a_list(shop, jkz, monkeypatch):
    shop.trust(STRICT + check())
    calls, real = [], jkz_git.run

    def run(folder, *arguments, **options):
        calls.append(arguments[0])
        with closing(sqlite3.connect(shop.root / ".git/jkz/jkz.db", timeout=0)) as other:
            other.execute("BEGIN IMMEDIATE")
        return real(folder, *arguments, **options)

    monkeypatch.setattr(jkz_git, "run", run)
    shop.to_gate()
    jkz("approve", issue="7")
    assert {"status", "diff-tree", "ls-tree", "pack-objects"} <= set(calls)
    calls.clear()
    assert (len(jkz("get_status")["issues"]), calls) == (1, [])


def test_a_project_in_a_monorepo_reads_its_paths_and_runs_its_checks_in_its_folder(shop, new_project):
    shop.git("checkout", "-q", "main")
    web = new_project("sqlite", "project/web")
    policy = STRICT + 'protected = ["conf/*.py"]\n' + check()
    shop.commit({"web/jkz.toml": policy, "web/test.py": "print('web')\n", "api/only.py": "a\n"})
    assert web.json("init-project", "--project", str(web.root))["root"] == str(web.root)
    web.configure()
    web("trust")
    shop.git("checkout", "-qb", "both")
    shop.commit({"web/conf/a.py": "a\n", "api/b.py": "b\n"})
    shop.jkz = web
    shop.start()
    entry = shop.do("builder")
    assert [file["path"] for file in entry["change"]["files"]] == ["../api/b.py", "conf/a.py"]
    assert codes(entry) == ["protected_path"]
    shop.move("reviewing")
    assert web("check", issue="7")["checks"][0]["output"].strip() == "web"
    shop.refused("bad_citation", "judge", evidence="only.py:1")
    shop.do("judge", evidence="conf/a.py:1")


def test_the_worktrees_of_a_bare_repository(shop, new_project):
    bare = new_project("sqlite", "bare")
    shop.git("checkout", "-q", "main")
    shop.git("clone", "-q", "--bare", str(shop.root), str(bare.root))
    git(bare.root, "worktree", "add", "-q", str(tree := bare.root.with_name("tree")), "work")
    bare.configure(STRICT + check(), checkout=tree)
    bare("init_project")
    bare("trust")
    shop.jkz, shop.root = bare, tree
    commit = shop.to_gate()
    assert (bare("approve", issue="7")["warnings"], bare("verify", commit="HEAD")["commit"]) == ([], commit)


def test_a_server_sees_pushed_commits_through_its_remote(shop, new_project, tmp_path):
    shop.git("checkout", "-q", "main")
    shop.git("clone", "-q", "--bare", str(shop.root), str(origin := tmp_path / "origin.git"))
    team = new_project("sqlite", "team")
    git(team.root, "clone", "-q", str(origin), ".")
    team("init_project")
    team.relax()
    shop.jkz = team
    shop.start()
    newer_base = shop.commit({"theirs.py": "x\n"})
    shop.git("checkout", "-qB", "work")
    commit = shop.commit()
    shop.git("push", "-q", str(origin), "main", "work")
    token = team.token("agent", "write")
    with team.http() as server:
        call = shop.work("builder", commit=commit)
        assert "`remote`" in problem(payload(server.client(token).call("set_agent", call)))
        (team.root / "jkz.toml").write_text(STRICT + 'remote = "origin"')
        team("trust")
        change = payload(server.client(token).call("set_agent", call))["change"]
    assert (change["base"], change["merge_base"], change["branch"]) == ("origin/main", newer_base, "work")
    shop.move("reviewing")
    shop.do("judge")
    shop.commit()
    shop.git("push", "-q", str(origin), "work")
    assert "branch_moved" in team.refused("unproven", "approve", issue="7")
    origin.rename(tmp_path / "gone")
    shop.move("fixing")
    assert "Fetching from origin failed" in shop.refused("unknown_commit", "doctor", commit="a" * 40)
