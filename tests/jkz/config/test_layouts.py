"""One project from every folder of a repository, in each of git's layouts, and projects in a monorepo."""

import shutil
import sys
from typing import NamedTuple

import pytest

from jkz.config import discovery
from tests import processes
from tests.jkz.driver import Driver, git


class Layout(NamedTuple):
    """`folders` are all in one project. `steps` make the repository, in a folder that has the repository `origin`."""

    steps: list[str]
    folders: list[str]
    dot_git: str | None = None


LAYOUTS = {
    "bare with a .git file": Layout(
        ["clone --bare origin shop/.bare", "-C shop/.bare worktree add ../main"],
        ["shop", "shop/main", "shop/.bare", "shop/main/web"],
        dot_git="gitdir: ./.bare\n",
    ),
    "bare as .git": Layout(["clone --bare origin shop/.git", "-C shop worktree add main"], ["shop", "shop/main"]),
    "bare": Layout(
        ["clone --bare origin shop.git", "-C shop.git worktree add ../side"], ["shop.git/refs", "side", "shop.git"]
    ),
    "separate git folder": Layout(
        ["clone --separate-git-dir data origin shop", "-C shop worktree add ../side"], ["shop/web", "side", "data"]
    ),
    "submodule": Layout(
        [
            "init app",
            "-C app -c protocol.file.allow=always submodule add ../origin",
            "-C app/origin worktree add ../../side",
        ],
        ["app/origin", "side", "app/.git/modules/origin"],
    ),
    "plain": Layout(["clone origin shop", "-C shop worktree add ../side"], ["shop/.git/refs", "side/web"]),
}


@pytest.fixture
def origin(tmp_path):
    (web := tmp_path / "origin/web/src").mkdir(parents=True)
    (web / "guide.md").write_text("apples")
    (tmp_path / "origin/other.md").write_text("apples")
    git(tmp_path / "origin", "init")
    git(tmp_path / "origin", "add", ".")
    git(tmp_path / "origin", "commit", "-m", "Start")
    return tmp_path.resolve() / "origin"


def build(folder, layout):
    for step in layout.steps:
        git(folder, *step.split())
    if layout.dot_git:
        (folder / "shop/.git").write_text(layout.dot_git)


def call(folder, command, **arguments):
    """As a new process would, with --project."""
    driver = Driver(folder, None)
    try:
        return driver(command, **arguments)
    finally:
        driver.close()


def issues(folder):
    return [entry["issue"] for entry in call(folder, "get_status")["issues"]]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_folder_has_the_same_project_wherever_it_was_set_up(origin, layout, first):
    build(origin.parent, layout)
    folders = [origin.parent / name for name in layout.folders]
    call(folders[first], "init_project")
    for folder in folders[::-1]:
        assert "store" in call(folder, "init_project")["existing"], folder
    assert "error" not in {check["status"] for folder in folders for check in call(folder, "health_report")["checks"]}


@pytest.mark.parametrize("name", ["plain", "bare with a .git file"])
def test_a_worktree_whose_repository_has_moved_starts_no_second_store(origin, name):
    def init():
        return processes.run([sys.executable, "-m", "jkz", "init-project"], cwd=side)

    build(origin.parent, LAYOUTS[name])
    call(origin.parent / "shop", "init_project")
    moved = (origin.parent / "shop").rename(origin.parent / "moved")
    side = origin.parent / "side" if name == "plain" else moved / "main"
    assert "git worktree repair" in init().stderr
    assert not (side / ".jkz").exists()
    git(moved, "worktree", "repair", side)
    assert str(moved) in init().stdout


def test_a_worktree_without_its_repository_is_a_project_if_the_operator_names_it(tmp_path):
    (tmp_path / ".git").write_text("gitdir: ../outside-the-container\n")
    assert "store" in call(tmp_path, "init_project")["created"]


def test_an_old_store_in_the_bare_folder_is_found_and_a_second_one_is_reported(origin):
    build(origin.parent, LAYOUTS["bare with a .git file"])
    shop = origin.parent / "shop"
    call(origin, "init_project")
    call(origin, "transition_phase", issue="7", to="ready")
    shutil.copytree(origin / ".git/jkz", shop / ".bare/.jkz")
    assert issues(shop) == issues(shop / "main") == ["7"]
    shutil.copytree(origin / ".git/jkz", shop / ".jkz")
    call(shop, "transition_phase", issue="8", to="ready")
    assert issues(shop) == issues(shop / "main") == ["8", "7"]
    assert "second store" in call(shop, "health_report")["checks"][0]["detail"]


@pytest.mark.parametrize("root_is_a_project", [False, True])
def test_a_folder_with_its_own_file_becomes_a_project_when_it_is_named(origin, root_is_a_project):
    web, side = origin / "web", origin.parent / "side"
    (web / "jkz.toml").write_text("name = 'storefront'")
    git(origin, "add", ".")
    git(origin, "commit", "-m", "Settings")
    git(origin, "worktree", "add", side)
    if root_is_a_project:
        call(origin, "init_project")
        call(web, "transition_phase", issue="root", to="ready")
        for tool in ("health_report", "init_project", "query_env"):
            assert f"{web / 'jkz.toml'} is not read" in str(call(web / "src", tool))
    assert discovery.find(str(web / "src"), server=False).root == origin
    assert call(web, "init_project").items() >= {"root": str(web), "name": "storefront"}.items()
    call(web / "src", "transition_phase", issue="7", to="ready")
    assert issues(web) == issues(side / "web/src") == ["7"]
    assert [hit["source"] for hit in call(web, "librarian_query", query="apples")["hits"]] == ["src/guide.md:1"]
    assert call(side / "web", "save_session", session="a", summary="b")["git"]["branch"] == "side"
    if root_is_a_project:
        assert issues(side) == ["ROOT"]
    git(origin, "clean", "-xfd")
    assert discovery.find(str(web / "src"), server=False).root == web


def test_a_monorepos_project_is_shared_by_the_worktrees_of_a_bare_repository(origin):
    (origin / "web/jkz.toml").write_text("name = 'storefront'")
    git(origin, "add", ".")
    git(origin, "commit", "-m", "Settings")
    build(origin.parent, LAYOUTS["bare with a .git file"])
    git(origin.parent / "shop", "worktree", "add", "side")
    assert call(origin.parent / "shop/main/web", "init_project")["name"] == "storefront"
    call(origin.parent / "shop/main/web", "transition_phase", issue="7", to="ready")
    assert issues(origin.parent / "shop/side/web/src") == ["7"]
