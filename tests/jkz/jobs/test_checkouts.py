"""A job's checkout is whole, in every kind of repository."""

import pytest

from tests.jkz.driver import Driver, only
from tests.jkz.shop import check

pytestmark = [only("sqlite"), pytest.mark.slow]
LOCAL = ("-c", "protocol.file.allow=always")
SEES = "note(saw={}, status=git('status', '--short'))"


def move_to_a_clone(crew, request, *options, source=None):
    """The crew goes on in a new clone, with a store of its own."""
    folder = crew.root.with_name("clone")
    crew.git(*LOCAL, "clone", "-q", *options, (source or crew.root).as_uri(), str(folder))
    crew.root = folder
    crew.jkz = Driver(folder, None)
    request.addfinalizer(crew.jkz.close)
    crew.jkz("init_project")


@pytest.mark.parametrize("options", [["--depth=1"], ["--filter=blob:none", "--sparse"], ["--filter=tree:0"]])
def test_an_issue_merges_in_a_shallow_or_partial_clone(crew, request, options):
    crew.commit({"deep/data.txt": "old"})
    crew.commit({"deep/data.txt": "new", "deep/other.txt": "kept"})
    crew.git("tag", "v1")
    crew.git("config", "uploadpack.allowFilter", "true")
    move_to_a_clone(crew, request, *options)
    crew.hire()
    sees = SEES.format("[Path('deep/data.txt').read_text(), git('describe', '--tags')]")
    crew.plays(builder=[f"{sees}; write('deep/data.txt', 'newer'); report()"])
    crew.add()
    crew.run()
    assert [crew.notes("saw")[0][key] for key in ("saw", "status")] == [["new", "v1"], ""]
    crew.jkz("approve", issue="1")
    crew.jkz("merge", issues=["1"])
    assert [crew.git("show", f"main:deep/{name}.txt") for name in ("data", "other")] == ["newer", "kept"]


@pytest.mark.outside
def test_lfs_files_are_whole_and_a_push_uploads_them(crew, tmp_path):
    crew.git("lfs", "install", "--local")
    crew.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "the old one"})
    remote = crew.add_remote()
    crew.git("remote", "set-url", "origin", remote.as_uri())
    crew.git("lfs", "push", "origin", "main")
    crew.hire('remote = "origin"\n', checks=check("grep", "-q", "the new one", "new.bin"))
    sees = SEES.format("Path('old.bin').read_text()")
    crew.plays(builder=[f"{sees}; write('new.bin', 'the new one'); report()"])
    crew.add()
    crew.run()
    assert [crew.notes("saw")[0][key] for key in ("saw", "status")] == ["the old one", ""]
    assert crew.turns() == ["builder done", "judge done"]
    assert crew.git("show", "jkz/1:new.bin").startswith("version https://git-lfs")
    lfs = ("-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.required=true")
    crew.git(*lfs, "clone", "-q", "--branch", "jkz/1", remote.as_uri(), str(tmp_path / "fresh"))
    assert (tmp_path / "fresh/new.bin").read_text() == "the new one"


@pytest.mark.outside
def test_git_crypt_works_unlocked_and_locked_starts_no_agent(crew, tmp_path):
    crew.git("crypt", "init")
    crew.commit({".gitattributes": "*.secret filter=git-crypt diff=git-crypt\n", "a.secret": "in the clear"})
    sees = SEES.format("Path('a.secret').read_text()")
    crew.plays(builder=[f"{sees}; write('b.secret', 'also in the clear'); report()"])
    crew.add()
    crew.run()
    assert crew.notes("saw")[0]["saw"] == "in the clear"
    assert crew.git("grep", "-c", "GITCRYPT", "jkz/1", "--", "b.secret")

    crew.git("crypt", "lock")
    crew.add()
    assert "git-crypt unlock" in crew.run("2", status=1)
    assert {each["issue"] for each in crew.notes()} == {"1"}


def with_a_submodule(crew):
    library = crew.root.with_name("library")
    library.mkdir()
    crew.git("init", "-q", folder=library)
    crew.commit({"l.txt": "theirs"}, folder=library)
    crew.git(*LOCAL, "submodule", "add", "-q", "../library", "lib")
    crew.commit({".gitignore": "*.o\n"})
    return library


@pytest.mark.parametrize("options", [[], ["--recurse-submodules"]], ids=["not initialised", "initialised"])
def test_a_submodule_with_a_relative_url_is_there_and_work_in_it_is_named(crew, request, options):
    with_a_submodule(crew)
    move_to_a_clone(crew, request, *options)
    crew.hire('setup = ["git", "submodule", "update", "--init"]\n', checks=check("grep", "-q", "theirs", "lib/l.txt"))
    crew.plays(builder=["write('lib/l.txt', 'mine'); write('lib/l.o', ''); write('a', ''); note(said=report())"])
    crew.add()
    crew.run()
    assert "a submodule holds: lib/l.txt. " in crew.notes("said")[0]["said"]["notice"]
    assert crew.turns() == ["builder done", "judge done"]
    assert crew.git("diff", "--name-only", "main", "jkz/1") == "a"


def test_a_submodule_that_cannot_be_fetched_is_an_error_that_names_it(crew, request):
    library = with_a_submodule(crew)
    move_to_a_clone(crew, request)
    library.rename(library.with_name("away"))
    crew.hire()
    crew.add()
    assert "The submodule lib could not be fetched" in crew.run(status=1)
    assert not (crew.stage / "notes.jsonl").exists()
    crew.git("config", "submodule.lib.update", "none")
    crew.jkz("unblock", issue="1")
    crew.run()
    assert crew.waits_for() == "approve"


def test_a_refused_push_shows_the_remotes_reason(crew):
    hook = crew.add_remote() / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho Branches must be signed\nexit 1\n")
    hook.chmod(0o755)
    crew.hire('remote = "origin"\n')
    crew.add()
    assert "(pre-receive hook declined) Branches must be signed" in " ".join(crew.run(status=1).split())
