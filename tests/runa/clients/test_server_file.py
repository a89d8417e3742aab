import json
import os
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runa import CommandError
from runa.clients import ServerFile

ENTRY = {"command": "new", "args": ["--mcp", "é"], "env": {"KEY": "${KEY}"}}
SEEDED = settings(derandomize=True, max_examples=100, deadline=None, database=None)

texts = st.sampled_from(["${A}", "${B:-x}", "http://h/*", "a // b", "*/", '",}', "\\", "é😀", "\u2028", "mcpServers"])
values = st.recursive(
    texts | st.sampled_from([None, True, -1, 1e21]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)


@st.composite
def json_files(draw):
    """A file's text, the servers in it, and its comments."""
    newline, step = draw(st.sampled_from(["\n", "\r\n"])), draw(st.sampled_from(["  ", "\t", "    "]))
    comments = []

    def gap(depth):
        kinds = ["", " ", "\n", "\n", " \n\n", ' /* # " }, */ ', ' // # " }, \n', "\n// #\n", "/* #\n*/"]
        kind = draw(st.sampled_from(kinds))
        if "#" in kind:
            comments.append(f"<{len(comments)}>")
            kind = kind.replace("#", comments[-1])
        return kind.replace("\n", newline + step * depth)

    def spell(value, depth):
        if not value or not isinstance(value, dict | list):
            return json.dumps(value, ensure_ascii=False)
        named = isinstance(value, dict)
        pairs = (
            [(f"{json.dumps(key)}:{gap(depth)}", value[key]) for key in value] if named else [("", v) for v in value]
        )
        items = [gap(depth + 1) + key + spell(inner, depth + 1) + gap(depth) for key, inner in pairs]
        body = ",".join(items) + draw(st.sampled_from(["", ","])) + gap(depth)
        return f"{{{body}}}" if named else f"[{body}]"

    servers = draw(st.dictionaries(st.sampled_from("abc"), st.dictionaries(texts, values, max_size=2), min_size=1))
    data = dict(draw(st.permutations([("mcpServers", servers), ("other", draw(values))])))
    return draw(st.sampled_from(["", "\ufeff"])) + gap(0) + spell(data, 0) + gap(0), servers, comments


@st.composite
def toml_files(draw):
    tables = [
        '[mcp_servers.a] # <a>\ncommand = "x # y"\nargs = [\n\t"${A}", # <arg>\n]\n[mcp_servers.a.env]\nK = "v"',
        "# <above b>\n[mcp_servers.'b']\n\turl='http://h/'",
        '[profiles.fast]\nnote = """\n[mcp_servers.z]\n"""',
        "[[hooks]]\nrun = 1",
    ]
    body = draw(st.sampled_from(["\n", "\n\n", "\n\n# <between>\n"])).join(draw(st.permutations(tables)))
    text = draw(st.sampled_from(["", "\ufeff", 'model = "m"\n'])) + body
    text += draw(st.sampled_from(["", "\n", "\n\n", "\n# <end>", "\n# <end>\n"]))
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def saved(path, text):
    path.write_bytes(text.encode())
    return ServerFile(path, "mcp_servers" if path.suffix == ".toml" else "mcpServers")


@SEEDED
@given(json_files(), st.permutations(["x", "y"]))
def test_adding_then_removing_gives_back_the_bytes_of_a_json_file(folder, drawn, order):
    text, servers, _ = drawn
    file = saved(folder / "mcp.json", text)
    file.add({"x": ENTRY, "y": ENTRY})
    assert file.entries() == servers | {"x": ENTRY, "y": ENTRY}
    if "\r\n" in text:
        assert b"\n" not in file.path.read_bytes().replace(b"\r\n", b"")
    file.remove(order)
    assert file.path.read_bytes() == text.encode()


@SEEDED
@given(json_files(), st.booleans())
def test_replacing_or_removing_an_entry_loses_no_comment(folder, drawn, replace):
    text, servers, comments = drawn
    file, name = saved(folder / "mcp.json", text), min(servers)
    file.add({name: ENTRY}, force=True) if replace else file.remove([name])
    others = {other: entry for other, entry in servers.items() if other != name}
    assert file.entries() == others | ({name: ENTRY} if replace else {})
    assert [comment for comment in comments if comment not in file.path.read_text(encoding="utf-8")] == []


@SEEDED
@given(toml_files())
@pytest.mark.slow
def test_adding_then_removing_gives_back_the_bytes_of_a_toml_file(folder, text):
    file = saved(folder / "config.toml", text)
    file.add({"x": ENTRY})
    assert tomllib.loads(file.path.read_bytes().decode("utf-8-sig"))["mcp_servers"]["x"] == ENTRY
    file.remove(["x"])
    assert file.path.read_bytes() == text.encode()


@SEEDED
@given(toml_files(), st.sampled_from("ab"))
def test_replacing_a_toml_table_keeps_every_comment_and_other_table(folder, text, name):
    file, expected = saved(folder / "config.toml", text), tomllib.loads(text.removeprefix("\ufeff"))
    file.add({name: ENTRY}, force=True)
    after = file.path.read_bytes().decode("utf-8-sig")
    expected["mcp_servers"][name] = ENTRY
    assert tomllib.loads(after) == expected
    assert after.count("# <") == text.count("# <")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", '{\n  "mcpServers": {\n    "x": {\n      "k": 1\n    }\n  }\n}\n'),
        ("// mine\n", '// mine\n{\n  "mcpServers": {\n    "x": {\n      "k": 1\n    }\n  }\n}\n'),
        ('{\n\t"mcpServers": {}\n}', '{\n\t"mcpServers": {\n\t\t"x": {\n\t\t\t"k": 1\n\t\t}\n\t}\n}'),
        ('{"mcpServers": {"a": {}}}', '{"mcpServers": {"a": {}, "x": {"k": 1}}}'),
        ('{\n "a": 1 // one\n}', '{\n "a": 1, // one\n "mcpServers": {\n  "x": {\n   "k": 1\n  }\n }\n}'),
    ],
)
def test_a_new_entry_follows_the_files_layout(tmp_path, before, after):
    file = saved(tmp_path / "mcp.json", before)
    file.add({"x": {"k": 1}})
    assert file.path.read_bytes().decode() == after


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b'{\n"mcpServers": {\n"a": {} "b": {}}}', "line 3"),
        ("a.json", b'/* one\ntwo */ {"mcpServers": {,}}', "line 2"),
        ("a.json", b'{"mcpServers": {}} /* never closed', "line 1"),
        ("a.json", b"{'mcpServers': {}}", "double quotes"),
        ("a.json", b"[]", "must map names to servers"),
        ("a.json", b'{"mcpServers": null}', "must map names to servers"),
        ("a.json", b'{"servers": {}}', '"servers" where this client reads "mcpServers"'),
        (".mcp.json", b'{"notes": {"command": "x"}}', '"notes" is a server, but it is not under "mcpServers"'),
        ("settings.json", b'{"ui": {}, "notes": {"httpUrl": "http://h/"}}', '"notes" is a server'),
        (".mcp.json", b'{"notes": {"type": "http", "url": "http://h/"}, "mcpServers": {}}', '"notes" is a server'),
        (".mcp.json", b'{"mcp": {"servers": {"notes": {"command": ["x"]}}}}', '"mcp.servers.notes" is a server'),
        (".mcp.json", b'{"command": "x", "args": []}', "it holds one server with no name"),
        (".mcp.json", b'{"mcpServers": {"command": "x"}}', "it holds one server with no name"),
        ("a.json", b'{"mcpServers": {"mcpServers": {"n": {"url": "http://h/"}}}}', '"mcpServers.mcpServers.n" is a'),
        (".mcp.json", b'{"projects": {"/a": {"mcpServers": {"n": {"command": "x"}}}}}', '"projects./a.mcpServers.n"'),
        ("a.toml", b'[notes]\ncommand = "x"\n', '"notes" is a server, but it is not under "mcp_servers"'),
        ("a.json", b'{"MCPServers": {}}', '"MCPServers" where'),
        ("a.json", b'{"mcpServers": {},\n"mcpServers": {}}', 'line 2: "mcpServers" is there twice'),
        ("a.json", "{}".encode("utf-16"), "not UTF-8"),
        pytest.param("a.json", b"[" * 200_000, "nested too deeply", id="deep"),
        pytest.param("a.json", b" " * 2_000_000, "1 MiB", id="large"),
        ("a.toml", b"a = 1\nb = \n", "line 2"),
        ("a.toml", b"[mcp_servers.a]\nk = 1\nk = 2\n", "line 3"),
        ("a.toml", b"mcp_servers = { a = {} }\n", "inline table"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_and_left_alone(tmp_path, name, content, cause):
    file = saved(tmp_path / name, "")
    file.path.write_bytes(content)
    with pytest.raises(CommandError) as refusal:
        file.add({"x": ENTRY})
    assert cause in refusal.value.message
    assert refusal.value.hint
    assert (file.path.read_bytes(), list(tmp_path.iterdir())) == (content, [file.path])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".mcp.json", '{"mcpServers": {}, "disabled": {"old": {"command": "x"}}}'),
        ("mcp.json", '{"inputs": [{"type": "command", "command": "x"}]}'),
        ("config.toml", '[model_providers.mine.auth]\ncommand = "x"\n'),
        ("settings.json", '{"mcpServers": {}, "statusLine": {"command": "x"}}'),
    ],
)
def test_other_settings_are_not_taken_for_misplaced_servers(tmp_path, name, content):
    assert saved(tmp_path / name, content).add({"x": ENTRY}).changed == ["x"]


def test_a_comment_ends_at_a_lone_carriage_return(tmp_path):
    assert saved(tmp_path / "a.json", '// mine\r{"mcpServers": {"a": {}}}\r').entries() == {"a": {}}


def test_a_link_and_its_targets_mode_survive(tmp_path):
    real = saved(tmp_path / "real.json", "{}").path
    real.chmod(0o640)
    link = tmp_path / "link.json"
    link.symlink_to("real.json")
    ServerFile(link).add({"x": ENTRY})
    assert link.is_symlink()
    assert (json.loads(real.read_bytes()), real.stat().st_mode & 0o777) == ({"mcpServers": {"x": ENTRY}}, 0o640)
    assert sorted(tmp_path.iterdir()) == [link, real]


def test_no_change_means_no_write(tmp_path):
    file = saved(tmp_path / "a.json", '{"mcpServers": {"x": {"type": "stdio", "command": "x", "env": {}}}}')
    os.utime(file.path, (1, 1))
    assert file.add({"x": {"command": "x"}}).kept == []
    assert file.add({"x": ENTRY}).kept == ["x"]
    assert file.remove(["y"]).changed == []
    assert file.add({"y": ENTRY}, dry_run=True).changed == ["y"]
    assert file.path.stat().st_mtime == 1


@pytest.mark.parametrize(
    "entry",
    [
        '{"env": {"KEY": "pasted-secret"}}',
        '{"args": ["--api-key", "pasted-secret"]}',
        '{"args": ["--header", "Authorization: Bearer pasted-secret"]}',
        '{"url": "https://tools.example/mcp?token=pasted-secret&a=1"}',
    ],
)
def test_a_diff_masks_keys_that_were_pasted_into_the_file(tmp_path, entry):
    file = saved(tmp_path / "a.json", f'{{"mcpServers": {{"a": {entry}}}}}')
    diff = file.add({"x": ENTRY}, dry_run=True).diff
    assert "***" in diff
    assert "pasted-secret" not in diff


def test_writers_at_once_lose_nothing(tmp_path):
    code = """
import pathlib, sys
from runa.clients import ServerFile
sys.stdin.read()
for n in range(20):
    ServerFile(pathlib.Path(sys.argv[1])).add({f"{sys.argv[2]}{n}": {"command": "x"}})
"""
    (tmp_path / "link.json").symlink_to("a.json")
    paths = {"a": "a.json", "b": "link.json", "c": "a.json"}
    argvs = [[sys.executable, "-c", code, tmp_path / path, name] for name, path in paths.items()]
    writers = [subprocess.Popen(argv, stdin=subprocess.PIPE) for argv in argvs]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(60) for writer in writers] == [0, 0, 0]
    assert len(ServerFile(tmp_path / "a.json").entries()) == 60
