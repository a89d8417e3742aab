"""The diff at the gate, in briefs and in `jkz diff`."""

import pytest

from jkz.git import path_patterns
from tests.jkz.driver import only
from tests.jkz.shop import STRICT

on_sqlite = only("sqlite")


def lines(word, count):
    return "".join(f"{word} {number}\n" for number in range(count))


@on_sqlite
def test_source_comes_first_and_each_large_file_is_cut_by_itself(shop, jkz):
    shop.git("checkout", "-q", "main")
    shop.commit({".gitattributes": "api/* linguist-generated\n"})
    shop.git("checkout", "-qB", "work")
    files = {
        ".gitattributes": "zoo.py linguist-generated\n",
        "Cargo.lock": lines("locked", 100_000),
        "api/client.py": "generated\n",
        "data.py": lines("datum", 20_000),
        "zoo.py": "print('\x1b[2Jthe real change')\n",
    }
    shop.to_review(files)
    order = [".gitattributes", "data.py", "zoo.py", "Cargo.lock", "api/client.py"]
    assert [file["path"] for file in jkz.status()["change"]["files"]] == order
    brief = jkz.run("brief", "7").stdout
    shop.do("judge")
    for text in (brief, shop.screen()):
        assert "+print('\\x1b[2Jthe real change')" in text and "\x1b" not in text
        assert text.index("+datum 1") < text.index("the real change")
        assert "+datum 19999" not in text and "+locked 500" not in text
        assert "[Lines of this file that are not shown: " in text
        assert text.index("the real change") < text.index("+locked 1") < text.index("+generated")
    whole = jkz("diff", issue="7")
    assert whole["truncated"] and "+datum 19999\n" in whole["diff"] and whole["diff"].endswith("+generated\n")


@on_sqlite
def test_a_move_of_120_edited_files_is_120_renames_everywhere(shop, jkz):
    shop.trust(STRICT + 'protected = ["old/7.py"]\n')
    shop.git("checkout", "-q", "main")
    shop.commit({f"old/{number}.py": lines(f"file {number}", 10) for number in range(120)})
    shop.git("checkout", "-qB", "work")
    shop.git("rm", "-qr", "old")
    shop.to_review({f"new/n{number}.py": lines(f"file {number}", 11) for number in range(120)})
    status = jkz.status()
    change = status["change"]
    assert (change["file_count"], change["added"], change["removed"]) == (120, 120, 0)
    assert change["files"][0] == {"path": "new/n0.py", "old_path": "old/0.py", "added": 1, "removed": 0}
    assert "protected files: old/7.py" in str(status["warnings"])
    assert jkz("diff", issue="7")["diff"].count("\nrename from old/") == 120
    assert "old/0.py => new/n0.py +1 -0" in jkz.run("brief", "7").stdout
    shop.do("judge")
    assert "120 files, +120 -0" in shop.screen()


@on_sqlite
def test_a_file_that_becomes_a_link_is_one_file(shop, jkz):
    (shop.root / "export.py").unlink()
    (shop.root / "export.py").symlink_to("test.py")
    shop.git("add", "export.py")
    shop.to_review({"z.txt": "last\n"})
    diff = jkz("diff", issue="7")
    assert (diff["file_count"], diff["truncated"]) == (2, False)
    assert diff["diff"].endswith("+last\n")


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("*.sql", "db/001.SQL", True),
        ("migrations/", "app/migrations/1.py", True),
        ("./docs", "docs/a.md", True),
        ("./docs", "src/docs/a.md", False),
        ("docs/*.md", "docs/deep/a.md", False),
        ("**/.vscode/mcp.json", "../other/.vscode/mcp.json", True),
        (".claude", "line\nbreak/.claude/settings.json", True),
        ("key[12].pem", "key2.pem", True),
        ("ends\\", "ends", False),
    ],
)
def test_patterns_mean_what_they_do_in_gitignore(pattern, path, matches):
    assert path_patterns.matcher([pattern], ignore_case=True)(path) == matches
