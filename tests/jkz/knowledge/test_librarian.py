"""Search. Each test holds on both stores, so they find the same."""

import pytest

from jkz.knowledge import librarian
from jkz.knowledge.librarian import document_files, index
from runa import CommandError, Context
from tests.jkz.driver import DAY, git


def write(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def sources(jkz, query):
    return [hit["source"] for hit in jkz("librarian_query", query=query)["hits"]]


@pytest.fixture
def read(monkeypatch):
    """The names of the files that have been read."""
    names, real = [], document_files.read
    monkeypatch.setattr(document_files, "read", lambda checkout, name: names.append(name) or real(checkout, name))
    return names


def test_a_plain_question_finds_files_deliberations_and_ideas_best_first(jkz):
    write(
        jkz.root,
        {"docs/a.md": "# Export\n\nIntro.\nRows are streamed to the browser.\n", "b.md": "One row.\nWhat is the time?"},
    )
    write(jkz.root, {f"other{n}.md": "Nothing of note." for n in range(5)})
    assert sources(jkz, "How does the browser get streaming rows?") == ["docs/a.md:4", "b.md:1"]
    jkz.reach("planning")
    jkz.agent("architect", report="Use a cursor.")
    jkz("vault add", title="Cursors everywhere")
    assert sorted(sources(jkz, "cursor")) == ["issue:7/round:2/architect", "vault:cursors-everywhere"]
    assert jkz("librarian_query", query="browser")["hits"][0]["excerpt"] == "Rows are streamed to the browser."
    assert sources(jkz, "What is the zeppelin?") == sources(jkz, "?!") == []


def test_words_of_any_script_length_and_punctuation_are_found(jkz):
    cases = {
        "See export.py:12 for it": ["export.py:12", "py"],
        "Un CAFÉ noir": ["cafe", "cafe\u0301"],
        "我们把数据导出为表格": ["如何导出?", "表"],
        "Выгрузка данных": ["ДАННЫХ"],
        "डेटा निर्यात करें": ["निर्यात"],
        "before\0after": ["after", "before\0"],
        "x " + "q" * 5000: ["q" * 5000],
        "Die Straße snake_case": ["STRASSE", "snake"],
    }
    write(jkz.root, {f"{n}.md": text for n, text in enumerate(cases)})
    for n, queries in enumerate(cases.values()):
        for query in queries:
            assert set(sources(jkz, query)) == {f"{n}.md:1"}, query


def test_a_querys_syntax_is_only_text(jkz):
    write(jkz.root, {"a.md": "apples"})
    for query in (
        'apples" OR "',
        "NOT apples",
        "words: apples*",
        "NEAR(apples",
        "!apples & (",
        "apples'); DROP TABLE x; --",
    ):
        assert sources(jkz, query) == ["a.md:1"], query


def test_a_mark_crlf_and_a_capital_suffix_change_nothing(jkz):
    git(jkz.root, "init")
    write(jkz.root, {"a.md": "# Fruit\n\napples\nand pears\n", "b.MD": "\ufeff# Fruit\r\n\r\napples\r\nand pears\r\n"})
    for query, line, excerpt in (("fruit", 1, "# Fruit apples and pears"), ("pears", 4, "and pears")):
        expected = [{"source": f"{name}:{line}", "excerpt": excerpt} for name in ("a.md", "b.MD")]
        assert jkz("librarian_query", query=query)["hits"] == expected


def test_the_end_of_a_full_size_report_is_found(jkz):
    jkz.reach("planning")
    jkz.agent("architect", report=" ".join(f"w{n}" for n in range(140_000)) + " zeppelin")
    assert "zeppelin" in jkz("librarian_query", query="zeppelin")["hits"][0]["excerpt"]


def test_the_index_follows_changes_and_rereads_only_those(jkz, read):
    write(jkz.root, {"a.md": "apples", "b.md": "apples", "c.md": "apples", "empty.md": ""})
    jkz.reach("planning")
    jkz.agent("architect", report="apples")
    jkz("vault add", title="Apples")
    assert len(sources(jkz, "apples")) == 5
    read.clear()
    write(jkz.root, {"a.md": "lemon pie"})
    (jkz.root / "b.md").unlink()
    jkz.agent("architect", report="plums")
    jkz("vault remove", slug="apples")
    assert (sources(jkz, "apples"), sources(jkz, "lemon"), read) == (["c.md:1"], ["a.md:1"], ["a.md"])


def test_ignored_files_links_and_snapshots_are_never_indexed(jkz, tmp_path):
    git(jkz.root, "init")
    write(tmp_path, {"outside/a.md": "hush"})
    write(
        jkz.root,
        {".gitignore": "private/\n.env\n", "private/a.md": "hush", ".env": "hush", "was/a.md": "x", "late.md": "hush"},
    )
    git(jkz.root, "add", "was")
    assert sources(jkz, "hush") == ["late.md:1"]
    write(jkz.root, {".git/info/exclude": "late.md"})
    (jkz.root / "was").rename(jkz.root / "private/was")
    for name, target in {"was": tmp_path / "outside", "out.md": tmp_path / "outside/a.md", "env.md": ".env"}.items():
        (jkz.root / name).symlink_to(target)
    jkz("save_session", session="a", summary="hush")
    assert sources(jkz, "hush") == []
    with jkz.workspace.store.read() as tx:
        assert tx.value("SELECT COUNT(*) FROM passage") == tx.value("SELECT COUNT(*) FROM passage_words") == 0


def test_when_git_fails_no_file_is_searched_and_the_answer_says_so(jkz):
    write(jkz.root, {".git": "gitdir: missing", "a.md": "hush"})
    result = jkz("librarian_query", query="hush")
    assert (result["hits"], "No files were searched" in result["warning"]) == ([], True)


def test_each_checkout_has_its_own_part_until_it_is_long_unused(jkz, tmp_path, read, clock):
    git(jkz.root, "init")
    git(jkz.root, "commit", "--allow-empty", "-m", "Start")
    git(jkz.root, "worktree", "add", tmp_path / "side")
    write(jkz.root, {"main.md": "apples"})
    write(tmp_path / "side", {"side.md": "apples"})
    for checkout, name in [(tmp_path / "side", "side.md"), (jkz.root, "main.md")] * 2:
        jkz.configure(checkout=checkout)
        assert sources(jkz, "apples") == [f"{name}:1"]
    clock.advance(31 * DAY)
    assert (sources(jkz, "apples"), read) == (["main.md:1"], ["side.md", "main.md"])
    with jkz.workspace.store.read() as tx:
        assert tx.rows("SELECT name FROM document") == [{"name": "main.md"}]


def test_cancelled_indexing_keeps_its_work_and_hits_come_in_pages(jkz, read):
    write(jkz.root, {f"{n}.md": "apples" for n in range(index.BATCH_PASSAGES)})
    context, reports = Context(), []
    context.progress = lambda *report: reports.append(report) or setattr(context, "cancelled", True)
    with pytest.raises(CommandError, match="cancelled"):
        librarian.search(jkz.workspace, "apples", context)
    assert (reports, len(read)) == ([(0, 400, "Indexing")], 200)
    found = [hit["source"] for page in jkz.pages("librarian_query", query="apples", limit=150) for hit in page["hits"]]
    assert len(found) == len(set(found)) == len(read) == 400


@pytest.mark.parametrize("in_git", [False, True])
def test_documents_in_the_usual_text_formats_are_searched(jkz, in_git):
    if in_git:
        git(jkz.root, "init")
    names = [
        "README",
        "a.rst",
        "b.TXT",
        "docs/c.adoc",
        "docs/d.mdx",
        "e.org",
        "f.Rmd",
        "g.mdown",
        "h.tex",
        "名\u3000前.md",
    ]
    write(jkz.root, dict.fromkeys([*names, "code.py", "not-a-readme"], "apples"))
    assert sorted(sources(jkz, "apples")) == [f"{name}:1" for name in names]


def test_submodules_are_searched_by_their_own_rules(jkz, tmp_path):
    write(tmp_path / "lib", {"guide.md": "apples", ".gitignore": "private.md"})
    for step in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(tmp_path / "lib", *step)
    git(jkz.root, "init")
    for name in ("vendor/lib", "unused"):
        git(jkz.root, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "lib", name)
    git(jkz.root, "submodule", "deinit", "--force", "unused")
    write(jkz.root / "vendor/lib", {"new.md": "apples", "private.md": "apples"})
    assert sources(jkz, "apples") == ["vendor/lib/guide.md:1", "vendor/lib/new.md:1"]


def test_issues_are_found_by_title_and_description(jkz, clock):
    jkz.move("ready", title="Export as CSV", description="Accountants want spreadsheets.")
    assert sources(jkz, "csv") == sources(jkz, "accountant") == ["issue:7"]
    jkz("cancel", issue="7")
    jkz.move("ready", "8", title="Import a CSV")
    clock.advance(40 * DAY)
    assert sorted(sources(jkz, "csv")) == ["issue:7", "issue:8"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_a_file_that_is_not_utf_8_is_reported_until_it_is_saved_again(jkz, read, encoding):
    (jkz.root / "a.md").write_text("crème brûlée", encoding=encoding)
    for _ in range(2):
        assert "a.md is not UTF-8" in jkz("librarian_query", query="creme")["warning"]
    assert read == ["a.md"]
    write(jkz.root, {"a.md": "crème brûlée"})
    assert (sources(jkz, "creme"), "warning" in jkz("librarian_query", query="creme")) == (["a.md:1"], False)


@pytest.mark.parametrize(
    "front", ["---\ntitle: Caching\ntags: [cache, caches]\n---\n", "+++\ntitle = 'Caching'\n\n+++\n"]
)
def test_front_matter_is_found_but_ranks_below_prose(jkz, front):
    prose = "Pages are kept in a cache. " + "More words follow here. " * 20
    write(jkz.root, {"a.md": f"{front}Nothing.", "b.md": f"{front}{prose}".replace("\n", "\r\n")})
    found = sources(jkz, "cache")
    assert (found[0], sorted(found[1:])) == ("b.md:5", ["a.md:2", "b.md:2"])
