"""`jkz setup` in real repositories. Stand-ins are on the PATH in place of the agent programs."""

import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from jkz.config.workspace import Actor
from jkz.issues import briefs
from jkz.operations import onboarding
from runa import CommandError
from tests import processes
from tests.jkz.driver import JKZ, git, only

UNITTEST = """import unittest, shop
class Shop(unittest.TestCase):
    def test_price(self):
        self.assertEqual(shop.PRICE, 3)
"""
SHOP = {"shop.py": "PRICE = 3\n", "test_shop.py": UNITTEST}
NPM = '{"scripts": {"test": "vitest run"}, "devDependencies": {}}'
# Stands in for an agent program, and knows only its brief: it fills in the last command there, and runs it.
STAND_IN = f"""#!{sys.executable} -S
import re, shlex, subprocess, sys
brief = sys.stdin.read()
role = re.search(r"# You are the (\\w+)", brief)[1]
if price := dict(builder=4, doctor=3).get(role):
    print("PRICE =", price, " #", role, file=open("shop.py", "w"), flush=True)
subprocess.run(shlex.split(re.sub("<.*?>", "shop.py:1 has the price", brief.strip().splitlines()[-1])), check=True)
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def files_in(root):
    paths = (path for path in root.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if ".git" not in path.parts}


def settings(jkz):
    return tomllib.loads((jkz.root / "jkz.toml").read_text(encoding="utf-8-sig"))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Leaves only a few tools and this Python on the PATH, and gives a function that adds programs."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("git", "sh", "echo", "make", "bwrap"):
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), str(Path(sys.executable).parent)]))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")  # The remotes here are only names.
    return lambda *names: [(folder / name).touch(0o755) for name in names]


@pytest.fixture
def fresh(new_project, store, install):
    """A small repository from GitHub, which jkz has not seen."""
    jkz = new_project(store)
    write(jkz.root, SHOP)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(jkz.root, *words)
    git(jkz.root, "remote", "add", "origin", "git@github.com:acme/shop.git")
    jkz.configure()
    return jkz


def test_setup_shows_its_plan_writes_nothing_until_agreed_and_is_safe_to_repeat(fresh, install):
    install("claude", "codex")
    before, asked = files_in(fresh.root), fresh.outcome("setup", confirm=False)
    assert (asked.code, files_in(fresh.root), (fresh.root / ".git/jkz").exists()) == ("declined", before, False)
    assert '+ checks.tests.run = ["python3", "-m", "unittest", "discover"]' in asked.printed
    assert "set JKZ_FORGE_TOKEN" in " ".join(asked.printed.split())

    done = fresh("setup")
    written = {path.relative_to(fresh.root).as_posix() for path in files_in(fresh.root).keys() - before.keys()}
    assert written == {*done["changed"]} - {".git/jkz/"}
    assert all(f"  {name} " in asked.printed for name in done["changed"])
    assert all(f"+ {line}\n" in asked.printed for line in done["policy"])
    assert (fresh.root / "jkz.toml").stat().st_mode == (fresh.root / "shop.py").stat().st_mode
    for folder in (".claude", ".agents"):
        assert (fresh.root / folder / "skills/jkz/SKILL.md").read_text().strip() == briefs.text_of("SKILL")
    assert not fresh("trust")["changed"]
    assert fresh("add", title="Export orders as CSV")["issue"] == "1"

    before = files_in(fresh.root), fresh.contents()
    again = fresh("setup", confirm=False)
    assert (again["changed"], again["trusted"], (files_in(fresh.root), fresh.contents())) == ([], False, before)


@only("sqlite")
@pytest.mark.slow
def test_five_commands_take_a_feature_into_main_with_no_token_and_setups_files_uncommitted(fresh, tmp_path):
    (tmp_path / "bin/claude").write_text(STAND_IN)
    (tmp_path / "bin/claude").chmod(0o755)
    refused = fresh.run("setup")
    assert (refused.returncode, "jkz will add" in refused.stdout, "--yes" in refused.stderr) == (1, True, True)
    assert "jkz run --watch" in fresh.run("setup", "--yes").stdout
    assert "jkz run" in fresh.run("add", "Export orders as CSV").stdout
    with processes.Process([*JKZ, "run", "--watch"], cwd=fresh.root):
        for _ in ("plan", "result"):
            while not (entry := fresh.status("1"))["waits_for"]:
                assert fresh("get_status", issue="1", wait=50, after=entry["version"])["issues"] != [entry]
            done = fresh.run("approve", "1", "--yes")
            assert done.returncode == 0, (done.stderr, entry)
        done = fresh.run("merge", "1")
    assert (done.returncode, fresh.status("1")["phase"]) == (0, "completed"), done.stderr
    assert git(fresh.root, "diff", "--name-only", "HEAD~") == "shop.py"
    assert (fresh.root / "shop.py").read_text() == "PRICE = 3  # doctor\n"  # The builder's failed setup's check.


@only("sqlite")
@pytest.mark.parametrize(
    ("programs", "cast"),
    [
        (["codex"], ("codex", "codex", "codex")),
        (["gemini", "claude"], ("claude", "gemini", "claude")),
        (["claude", "codex", "gemini"], ("claude", "codex", "gemini")),
    ],
)
def test_a_challenger_comes_from_another_vendor_where_there_is_one(fresh, install, programs, cast):
    install(*programs)
    fresh("setup")
    roles = settings(fresh)["roles"]
    for trio in ("architect auditor curator", "builder judge inspector", "doctor sentinel lens"):
        assert tuple(roles.get(role, roles["default"])["agent"] for role in trio.split()) == cast


@only("sqlite")
def test_a_later_setup_adds_the_agents_and_the_forge_that_have_come_since(fresh, install, line):
    site = f"http://gitea.localhost:{line.getsockname()[1]}"
    git(fresh.root, "remote", "set-url", "origin", f"{site}/acme/shop.git")
    git(fresh.root, "update-ref", "refs/remotes/origin/main", "HEAD")
    assert "No agent program" in " ".join(fresh("setup")["notes"])
    first = settings(fresh)
    install("claude")
    fresh.configure(forge_token="dummy-token")
    assert fresh("setup")["notes"] == []
    assert settings(fresh) == first | {
        "remote": "origin",
        "agents": {"claude": {"program": "claude"}},
        "roles": {"default": {"agent": "claude"}},
        "forge": {"kind": "gitea", "repo": "acme/shop", "url": site},
    }
    assert not any(b"dummy-token" in content for content in files_in(fresh.root).values())


@only("sqlite")
@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_what_a_person_wrote_is_kept(fresh, install, bom, newline):
    install("claude", "codex", "gemini")
    toml = bom + '# Ours\nname = "shop"\n[slos]\navg_fix_iterations = 3 # for now'.replace("\n", newline)
    own = {
        ".mcp.json": '{"mcpServers": {"jkz-pipeline": {"command": "uvx"}}}',
        ".claude/skills/jkz/SKILL.md": "Our own.",
        ".gemini/settings.json": "{broken",
    }
    write(fresh.root, own | {"jkz.toml": toml, ".codex/config.toml": '# Ours\nmodel = "o"\n'})
    assert "cannot be added to .gemini/settings.json" in " ".join(fresh("setup")["notes"])
    assert {name: (fresh.root / name).read_text() for name in own} == own
    assert (fresh.root / ".codex/config.toml").read_text().startswith('# Ours\nmodel = "o"\n')
    text = (fresh.root / "jkz.toml").read_bytes().decode()
    assert text.startswith(toml + newline)
    assert text.count("\n") == text.count(newline)


@only("sqlite")
def test_a_policy_of_ones_own_is_not_given_other_checks(fresh, install):
    install("claude")
    write(fresh.root, {"jkz.toml": '[checks.lint]\nrun = ["ruff"]\n[roles.judge]\ninstructions = "Be kind."\n'})
    before = settings(fresh)
    assert "No role has an agent" in " ".join(fresh("setup")["notes"])
    assert settings(fresh) == before | {"agents": {"claude": {"program": "claude"}}}


@only("sqlite")
def test_a_file_that_is_saved_during_the_question_is_neither_overwritten_nor_trusted(fresh):
    with pytest.raises(CommandError, match="changed while you were asked"):
        onboarding.run(
            fresh.workspace, Actor("ann", "cli"), lambda _: write(fresh.root, {"jkz.toml": "attempts = 9"}), asked=True
        )
    assert (settings(fresh), (fresh.root / ".git/jkz").exists()) == ({"attempts": 9}, False)


def test_a_bare_folder_is_set_up_and_told_what_it_lacks(new_project, install):
    write((jkz := new_project("sqlite")).root, {"package.json": NPM + ","})
    notes = " ".join(jkz("setup")["notes"])
    assert all(lack in notes for lack in ("git commit", "not valid JSON", "No test command", "No agent program"))


def commit(jkz, files):
    write(jkz.root, files)
    git(jkz.root, "add", *files)
    git(jkz.root, "commit", "-qm", "More")


@only("sqlite")
def test_the_guess_runs_on_the_base_and_a_red_one_is_kept_and_named(fresh):
    commit(fresh, {"test_more.py": UNITTEST.replace("3", "4")})
    write(fresh.root, {"test_more.py": UNITTEST, "test_uncommitted.py": UNITTEST})
    done = fresh.run("setup", "--yes", env={"PIP_NO_INDEX": "1"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 passed, 1 failed, 0 skipped (kept)" in done.stdout
    assert "fails: test_more.Shop.test_price" in done.stdout
    assert "Agents and checks run under" in done.stdout
    assert settings(fresh)["checks"] == {"tests": {"run": ["python3", "-m", "unittest", "discover"]}}


@pytest.mark.outside
@only("sqlite")
def test_the_next_guess_is_tried_and_one_that_never_works_leaves_the_project_not_ready(fresh):
    git(fresh.root, "rm", "-q", "test_shop.py")
    commit(fresh, {"Cargo.toml": "", "Makefile": "test:\n\t@echo No luck; exit 2\n"})
    for _ in range(2):
        done = fresh.run("setup", "--yes")
        assert done.returncode == 1
        assert all(text in done.stdout for text in ("| No luck", "not ready", "[checks.tests]")), done.stdout
        assert "checks" not in settings(fresh)
    commit(fresh, {"Makefile": "test:\n\t@echo '# tests 3'\n"})
    done = fresh("setup")
    assert [(trial["run"], trial["outcome"]) for trial in done["trials"]] == [
        ("cargo test", "broken"),
        ("make test", "passed"),
    ]
    assert (done["ready"], done["trusted"]) == (True, True)
    assert settings(fresh)["checks"] == {"tests": {"run": ["make", "test"]}}


@only("sqlite")
def test_a_runner_that_finds_none_of_the_tests_does_not_work(fresh):
    commit(fresh, {"test_shop.py": UNITTEST.replace("test_price", "price")})
    done = fresh.json("setup", "--yes", env={"PIP_NO_INDEX": "1"})
    assert (done["ready"], done["trials"][0]["outcome"]) == (False, "empty")


@only("sqlite")
def test_a_project_with_no_tests_gets_no_check_and_is_offered_its_pre_commit(fresh, tmp_path):
    git(fresh.root, "rm", "-q", "test_shop.py")
    commit(fresh, {".pre-commit-config.yaml": "repos: []\n"})
    done = fresh("setup")
    assert done["ready"] and "checks" not in settings(fresh)
    assert all(text in " ".join(done["notes"]) for text in ("no tests", "[checks.pre-commit]"))
    stand_in = tmp_path / "bin/pre-commit"
    for status, checks in ((1, None), (0, ["pre-commit"])):
        stand_in.write_text(f"#!/bin/sh\nexit {status}\n")
        stand_in.chmod(0o755)
        assert fresh("setup")["ready"]
        assert (settings(fresh).get("checks") and [*settings(fresh)["checks"]]) == checks


@only("postgres")
def test_on_postgresql_a_file_that_was_there_gets_require_database_url(fresh):
    write(fresh.root, {"jkz.toml": 'name = "shop"\n'})
    fresh("setup")
    assert settings(fresh)["require_database_url"] is True
