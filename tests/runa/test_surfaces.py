"""One table of cases through the command line, `--remote`, and stdio and HTTP in both eras."""
# ruff: noqa: E501

import json
import shlex
from typing import NamedTuple

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.processes import ERAS, until


class Fails(NamedTuple):
    """`text` follows the name of what is wrong, which is `flag` on the command line and `key` over MCP."""

    text: str
    flag: str = ""
    key: str = ""
    code: str = "invalid_arguments"
    status: int = 2


def bad(key, text):
    return Fails(text, "--" + key, key)


def unsound(text):
    return Fails(text, code="invalid_result", status=1)


OWNER = "Owner(name='Al', age=None, title='none')"
PNG = "data:application/octet-stream;base64,iVBORw=="
TABLE = [
    ("plain hi", {"text": "hi"}, "text='hi', count=3"),
    ("plain 7 --count 2.0 --ratio 1 --loud", {"text": 7, "count": 2.0, "ratio": 1, "loud": True}, "text='7', count=2, ratio=1.0, loud=True"),
    ("plain '[1]' --count 5 --loud", {"text": "[1]", "count": "5", "loud": "true"}, "text='[1]', count=5, loud=True"),
    ("plain null --note ''", {"text": "null", "count": "", "size": "", "note": ""}, "text='null', count=3, note=''"),
    ("plain '' --no-loud", {"text": "", "count": None, "note": None, "loud": False}, "text='', count=3"),
    ("plain -5 --count -2 --ratio -.5", {"text": "-5", "count": -2, "ratio": -0.5}, "text='-5', count=-2, ratio=-0.5"),
    ("plain é😀 --size m --either 5", {"text": "é😀", "size": "m", "either": "5"}, "text='é😀', count=3, size='m', either='5'"),
    ("plain @file", {"text": "@file"}, "text='@file', count=3"),
    ("plain", {"text": None}, Fails("missing; expected text", "TEXT", "text")),
    ("plain a --count true", {"text": "a", "count": True}, bad("count", "expected an integer")),
    ("plain a --count 1.5", {"text": "a", "count": 1.5}, bad("count", "expected an integer")),
    ("plain a --ratio NaN", {"text": "a", "ratio": "NaN"}, bad("ratio", "expected a finite number")),
    ("plain a --ratio 1e999", {"text": "a", "ratio": "1e999"}, bad("ratio", "expected a finite number")),
    ("plain a --size xl", {"text": "a", "size": "xl"}, bad("size", 'expected one of "s", "m"')),
    ("scalars --colour red --level 2", {"colour": "red", "level": "2"}, "colour=<Colour.RED: 'red'>, level=<Level.HIGH: 2>"),
    ("scalars --price 1.10", {"price": "1.10", "day": ""}, "price=Decimal('1.10')"),
    ("scalars --price 0.1 --shout YES", {"price": 0.1, "path": "", "shout": "YES"}, "price=Decimal('0.1'), shout='yes'"),
    ("scalars --port 80 --code AB", {"price": "", "port": 80.0, "code": "AB"}, "port=80, code='AB'"),
    (
        "scalars --day 2026-01-31 --moment 2026-01-31T09:30:00Z --clock 09:30 --span PT90S",
        {"day": "2026-01-31", "moment": "2026-01-31T09:30:00Z", "clock": "09:30", "span": "PT90S"},
        "day=datetime.date(2026, 1, 31), moment='2026-01-31T09:30:00+00:00', clock=datetime.time(9, 30), span=datetime.timedelta(seconds=90)",
    ),
    ("scalars --colour blue", {"colour": "blue"}, bad("colour", 'expected one of "red", "green"')),
    ("scalars --level true", {"level": True}, bad("level", "expected one of 1, 2")),
    ("scalars --moment 2026", {"moment": 2026}, bad("moment", "expected a date and time such as")),
    ("scalars --day 2026-02-30", {"day": "2026-02-30"}, bad("day", "expected a date such as 2026-01-31")),
    ("scalars --price NaN", {"price": "NaN"}, bad("price", "expected a decimal number")),
    ("scalars --key 12", {"key": "12"}, bad("key", "expected a UUID")),
    ("scalars --port 0", {"port": 0}, bad("port", "expected an integer (at least 1, at most 65535)")),
    ("scalars --code ab", {"code": "ab"}, bad("code", "expected text (at most 3 characters, matching ^[A-Z]+$)")),
    ("containers --numbers 1 --numbers -2 --words '[1]'", {"numbers": [1, "-2"], "words": ["[1]"]}, "numbers=[1, -2], words=['[1]']"),
    ("containers --numbers '[1, 2]' --unique 3 --unique 3", {"numbers": "[1, 2]", "unique": [3, 3]}, "numbers=[1, 2], unique={3}"),
    ("containers --pair 1 --pair 2 --grid '[1]'", {"pair": [1, "2"], "grid": ["[1]"]}, "pair=('1', 2), grid=[[1]]"),
    ("""containers --weights '{"a": 1}' --numbered '{"1": "a"}'""", {"weights": '{"a": 1}', "numbered": {"1": "a"}}, "weights={'a': 1.0}, numbered={1: 'a'}"),
    ("""containers --anything '{"a": ["1", 1, true, null]}'""", {"anything": {"a": ["1", 1, True, None]}}, "anything={'a': ['1', 1, True, None]}"),
    ("containers --grid '[1, true]'", {"grid": [[1, True]]}, bad("grid[0][1]", "expected an integer")),
    ("containers --pair a", {"pair": ["a"]}, bad("pair[1]", "missing; expected an integer")),
    ("""containers --weights '{"a": true}'""", {"weights": {"a": True}}, bad("weights.a", "expected a finite number")),
    ("containers --weights '{a}'", {"weights": "{a}"}, bad("weights", "not valid JSON at line 1, column 2")),
    ("""containers --anything '{"a": NaN}'""", {"anything": '{"a": NaN}'}, bad("anything.a", "expected a finite number")),
    ("containers --anything " + shlex.quote('{"a":' * 70 + "1" + "}" * 70), {"anything": '{"a":' * 70 + "1" + "}" * 70}, bad("anything", "nested more than 64")),
    ("""records --owner '{"name": "Al"}'""", {"owner": {"name": "Al", "title": None}}, f"owner={OWNER}"),
    ("""records --owners '{"name": "Al"}'""", {"owners": '[{"name": "Al", "age": null}]'}, f"owners=[{OWNER}]"),
    ("""records --point '{"x": "1"}' --note '{"text": 1}'""", {"point": {"x": "1"}, "note": {"text": 1}}, "point=Point(x=1.0, y=0), note={'text': '1'}"),
    ("""records --tree '{"value": 1, "children": [{"value": "2"}]}'""", {"tree": {"value": 1, "children": [{"value": "2"}]}}, "tree=Tree(value=1, children=[Tree(value=2, children=[])])"),
    ("""records --pet '{"kind": "dog", "tricks": [1]}'""", {"pet": {"kind": "dog", "tricks": [1]}}, "pet=Dog(kind='dog', tricks=['1'])"),
    ("""records --strict '{"day": "2026-01-31", "pair": [1, 2.0]}'""", {"strict": {"day": "2026-01-31", "pair": [1, 2.0]}}, "strict=Strict(day=datetime.date(2026, 1, 31), pair=(1, 2))"),
    ("""records --owner '{"nmae": "Al"}'""", {"owner": {"nmae": "Al"}}, bad("owner.nmae", "unknown field; did you mean 'name'?")),
    ("records --owner '{}'", {"owner": {}}, bad("owner.name", "missing; expected text")),
    ("""records --owner '{"name": "nobody"}'""", {"owner": {"name": "nobody"}}, bad("owner.name", "must be somebody")),
    ("records --note hi", {"note": "hi"}, bad("note", 'expected a JSON object with "text"')),
    ("records --note '{}'", {"note": {}}, bad("note.text", "missing; expected text")),
    ("""records --pet '{"kind": "dog", "tricks": 1.5}'""", {"pet": {"kind": "dog", "tricks": 1.5}}, bad("pet.tricks", "expected a list")),
    ("""records --tree '{"value": 1, "children": [{"value": true}]}'""", {"tree": {"value": 1, "children": [{"value": True}]}}, bad("tree.children[0].value", "expected an integer")),
    ("total 1", {"start": 1}, "start=1, more=()"),
    ("total 1 2 -3.5 --scale 2", {"start": 1, "more": [2, -3.5], "scale": 2}, "start=1, more=(2.0, -3.5), scale=2"),
    ("login --password hunter22", {"password": "hunter22"}, "8 characters"),
    ("login --password hunter22 --fail", {"password": "hunter22", "fail": True}, Fails("*** is wrong", code="denied", status=1)),
    ("""login --account '{"password": "hunter22"}' --fail""", {"account": {"password": "hunter22"}, "fail": True}, Fails("*** is wrong", code="denied", status=1)),
    ("""login --account '{"password": ["hunter22"]}'""", {"account": {"password": ["hunter22"]}}, bad("account.password", "expected text")),
    ("config get", {}, "all"),
    ("config get a", {"key": "a"}, "key='a'"),
    ("get_text -t ' [red]a '", {"text": " [red]a "}, " [red]a "),
    ("reading good", {"case": "good"}, {"reading": 1.5, "at": "2026-01-31T00:00:00Z", "extra": {}, "double": 3.0}),
    ("reading nan", {"case": "nan"}, unsound("result.reading: expected a finite number")),
    ("reading naive", {"case": "naive"}, {"reading": 1.5, "at": "2026-01-31T00:00:00", "extra": {}, "double": 3.0}),
    ("reading hidden", {"case": "hidden"}, unsound("result.extra.deep[0]: expected a finite number")),
    ("reading mistyped", {"case": "mistyped"}, unsound("result.at: expected a date and time")),
    ("reading none", {"case": "none"}, unsound("result: expected a JSON object")),
    ("notes", {}, {"result": [{"text": "a", "stars": 2}, {"text": "[red]b"}]}),
    ("notes --case short", {"case": "short"}, unsound("result[0].text: missing")),
    ("notes --case bool", {"case": "bool"}, unsound("result[0].stars: expected an integer")),
    ("faults 0", {"count": 0}, {"result": 0}),
    ("tree", {}, {"value": 1, "children": [{"value": 2, "children": []}]}),
    ("untyped dict", {"case": "dict"}, {"a": [1, None]}),
    ("untyped model", {"case": "model"}, {"x": 1, "y": 0}),
    ("untyped text", {"case": "text"}, "hi"),
    ("untyped nan", {"case": "nan"}, unsound("result.x: expected a finite number")),
    ("untyped object", {"case": "object"}, unsound("result: cannot be written as JSON")),
    ("untyped surrogate", {"case": "surrogate"}, unsound("result: cannot be written as JSON")),
    ("untyped generator", {"case": "generator"}, unsound("result[1]: expected a finite number")),
    ("untyped keys", {"case": "keys"}, unsound("result: has two keys that are the same")),
    ("formats", {}, {"day": "2026-01-31", "key": "00000000-0000-0000-0000-000000000000", "price": "1.5E+3", "code": "a", "unique": [1]}),
    *((f"formats --field {field}", {"field": field}, unsound(f"result.{field}: expected")) for field in ("day", "key", "price", "code", "unique")),
    ("formats --field aware", {"field": "aware"}, unsound("result.aware: expected a date and time with a time zone")),
    ("""person '{"first_name": "Al"}'""", {"who": {"first_name": "Al"}}, {"first_name": "Al"}),
    ("""visit '{"day": "2026-01-31"}'""", {"visit": {"day": "2026-01-31"}}, {"day": "2026-01-31"}),
    ("tag a", {"name": "a"}, "tags=['a'], page_size=1"),
    ("tag b --page-size 2", {"name": "b", "pageSize": 2}, "tags=['b'], page_size=2"),
    ("add-ten 1", {"x": 1}, {"result": 11}),
    ("raw", {}, {"result": PNG}),
    (f"raw --data '{PNG}'", {"data": PNG}, {"result": PNG}),
    ("name", {}, {"caf\\udce9": "caf\\udce9"}),
    ("ported error", {"case": "error"}, Fails("From the SDK.", code="failed", status=1)),
    ("ported text", {"case": "text"}, "From the SDK."),
    ("ported link", {"case": "link"}, unsound("result: holds a ResourceLink")),
    ("ported inside", {"case": "inside"}, unsound("Return text, JSON data or runa.File")),
    ("plain a --count 1_000 --loud", {"text": "a", "count": "1_000", "loud": "yes"}, "text='a', count=1000, loud=True"),
    ("scalars --colour GREEN --level high --span 1h30m", {"colour": "green", "level": 2, "span": "PT90M"}, "colour=<Colour.GREEN: 'green'>, level=<Level.HIGH: 2>, span=datetime.timedelta(seconds=5400)"),
    ("containers --weights a=1 --weights b=-2 --anything a=b=c", {"weights": {"a": 1, "b": -2}, "anything": {"a": "b=c"}}, "weights={'a': 1.0, 'b': -2.0}, anything={'a': 'b=c'}"),
    ("stream 2", {"count": 2}, {"result": [{"text": "0"}, {"text": "1"}]}),
    ("stream 1 --end expected", {"count": 1, "end": "expected"}, Fails("No such service.", code="not_found", status=4)),
    ("stream 1 --end mistyped", {"count": 1, "end": "mistyped"}, unsound("result[1].text: expected text")),
    ("stream-async 2", {"count": 2}, {"result": [0, 1]}),
    ("stream-untyped --end expected", {"end": "expected"}, Fails("No such service.", code="not_found", status=4)),
    ("formats --field owner", {"field": "owner"}, unsound("result.owner.password: not a key that the type allows")),
    ("containers --split a --split b", {"split": "a,b"}, "split=['a', 'b']"),
    ("scalars --span 60", {"span": 60}, "span=datetime.timedelta(seconds=60)"),
    ("plain a --count 9007199254740993.0", {"text": "a", "count": 1e30}, bad("count", "expected an integer")),
    ("""records --owner.name Al""", {"owner": {"name": "Al", "age": ""}}, f"owner={OWNER}"),
    ("fail-async --where task", {"where": "task"}, Fails("status 5", code="exited", status=5)),
    ("fail-async --where group", {"where": "group"}, Fails("No such service.", code="not_found", status=4)),
    ("quiet", {}, None),
    ("fail expected", {"how": "expected"}, Fails("No such service.", code="not_found", status=4)),
    ("fail exit-0", {"how": "exit-0"}, None),
    ("fail exit-3", {"how": "exit-3"}, Fails("status 3", code="exited", status=3)),
    ("fail exit-text", {"how": "exit-text"}, Fails("Gave up.", code="failed", status=1)),
    ("fail-async", {}, Fails("status 5", code="exited", status=5)),
]  # fmt: skip
each_case = pytest.mark.parametrize(("line", "arguments", "expected"), TABLE, ids=[case[0][:50] for case in TABLE])


@pytest.fixture(scope="module")
def clients(cases, cases_stdio, cases_http):
    return [*cases_stdio, *(cases_http.client(cases.token(), era=era) for era in ERAS)]


@pytest.fixture(scope="module")
def tools(clients):
    return clients[0].tools()


@pytest.fixture(scope="module")
def remote(cases, cases_http):
    return {"CASES_REMOTE": cases_http.url, "CASES_TOKEN": cases.token()}


def same(one, other):
    return (one.stdout, one.stderr, one.returncode) == (other.stdout, other.stderr, other.returncode)


@pytest.mark.slow
@each_case
def test_a_command_gives_the_same_here_and_on_a_server(cases, remote, line, arguments, expected):
    done = cases("--json", *shlex.split(line))
    if isinstance(expected, Fails):
        error = json.loads(done.stderr)["error"]
        assert (done.stdout, done.returncode, error["code"]) == ("", expected.status, expected.code)
        assert f"{expected.flag}: {expected.text}".removeprefix(": ") in error["message"]
        assert "hunter22" not in done.stderr
    else:
        assert (json.loads(done.stdout), done.stderr, done.returncode) == (expected, "", 0)
    assert same(cases("--json", *shlex.split(line), env=remote), done)


@each_case
def test_a_tool_gives_the_same_on_every_server(clients, tools, line, arguments, expected):
    name = "config_get" if line.startswith("config") else line.split()[0].replace("-", "_")
    for client in clients:
        result = client.call(name, arguments)
        (block,) = result["content"]
        assert result["isError"] == isinstance(expected, Fails), block
        if isinstance(expected, Fails):
            assert block["text"].startswith(f"{expected.code}: ")
            assert f"{expected.key}: {expected.text}".removeprefix(": ") in block["text"]
            assert "hunter22" not in json.dumps(result)
        elif isinstance(expected, dict):
            assert json.loads(block["text"]) == expected
        else:
            assert block["text"] == ("ok" if expected is None else expected)
        if "outputSchema" in tools[name] and not result["isError"]:
            assert result["structuredContent"] == expected
            jsonschema.validate(expected, tools[name]["outputSchema"])
        else:
            assert "structuredContent" not in result


@pytest.mark.parametrize(
    "line",
    [
        "reading good",
        "notes",
        "faults 2",
        "untyped noisy",
        "quiet --say hi",
        "file a.png",
        "fail expected",
        "plain",
        "stream 2 --format csv",
    ],
)
@pytest.mark.slow
def test_what_people_read_is_the_same_here_and_on_a_server(cases, remote, line):
    here = cases(*line.split())
    assert here.stdout or here.stderr
    assert same(cases(*line.split(), env=remote), here)


WORDS = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=8)
NUMERALS = st.one_of(st.integers().map(str), st.floats().map(repr), st.sampled_from(["true", "1.0", "07", "s"]))


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    text=WORDS,
    options=st.dictionaries(
        st.sampled_from(["count", "ratio", "note", "size", "either"]), NUMERALS | WORDS.filter(bool)
    ),
)
@pytest.mark.slow
def test_generated_arguments_mean_the_same_everywhere(cases, clients, text, options):
    done = cases("--json", "plain", *(f"--{name}={value}" for name, value in options.items()), "--", text)
    if done.returncode:
        lines = json.loads(done.stderr)["error"]["message"].split("\n")
        expected = "invalid_arguments: " + "\n".join(line.removeprefix("--") for line in lines)
    else:
        expected = json.loads(done.stdout)
    for client in clients:
        assert client.call("plain", {"text": text, **options})["content"][0]["text"] == expected


def test_an_unknown_argument_is_refused_with_the_nearest_name(cases, clients):
    assert "--count" in cases("plain", "a", "--cuont", "1").stderr
    for client in clients:
        text = client.call("plain", {"text": "a", "cuont": 1})["content"][0]["text"]
        assert text == "invalid_arguments: cuont: unknown argument; did you mean 'count'?"


@pytest.mark.parametrize("name", ["nothing", "private", "serve", "token_create"])
def test_an_unknown_tool_is_a_protocol_error(clients, tools, name):
    assert name not in tools
    for client in clients:
        assert client.request("tools/call", {"name": name})["error"]["code"] == -32602


def test_what_a_call_prints_follows_its_result(cases, clients):
    done = cases("untyped", "noisy", "--json")
    assert (done.stdout, done.stderr) == ('{"a":[1,null]}\n', "chatter\n")
    for client in clients:
        assert [block["text"] for block in client.call("untyped", {"case": "noisy"})["content"]] == [
            '{"a":[1,null]}',
            "chatter\n",
        ]
        assert [block["text"] for block in client.call("quiet", {"say": "hi"})["content"]] == ["hi"]


def test_an_unexpected_exception_is_shown_only_to_local_callers(cases, cases_stdio, cases_http, remote):
    plain, debugged = cases("fail", "crash"), cases("fail", "crash", "--debug")
    assert plain.returncode == 1
    assert "RuntimeError: private detail" in plain.stderr
    assert "Traceback" not in plain.stderr
    assert "Traceback" in debugged.stderr
    text = cases_stdio[0].call("fail", {"how": "crash"})["content"][0]["text"]
    assert text == "internal_error: RuntimeError: private detail"
    far = cases("fail", "crash", "--json", "--debug", env=remote)
    error = json.loads(far.stderr)["error"]
    assert (far.returncode, error["code"]) == (1, "internal_error")
    assert "private" not in far.stderr
    incident = error["message"].split("error id ")[1][:12]
    assert until(lambda: "private detail" in cases_http.log.partition(incident)[2])


@pytest.mark.parametrize("name", ["stream", "stream_async"])
def test_each_item_of_a_generator_is_progress(cases_stdio, name):
    for client in cases_stdio:
        client.notifications.clear()
        client.call(name, {"count": 3}, _meta={"progressToken": "p"})
        assert [each["params"]["progress"] for each in client.notifications] == [1, 2, 3]


def test_a_tool_cannot_read_a_file_or_a_variable(cases):
    (cases.folder / "secret.txt").write_text("secret")
    with cases.stdio(env={"CASES_TEXT": "from the variable"}) as server:
        for arguments, expected in [({"text": "@secret.txt"}, "@secret.txt"), ({"text": "-"}, "-"), ({}, "unset")]:
            assert server.call("get_text", arguments)["content"][0]["text"] == expected
        assert server.call("records", {"owner": "@secret.txt"})["isError"]


def test_the_context_names_the_surface_and_the_caller(cases, clients):
    assert cases("whoami").stdout == "cli None admin\n"
    seen = [client.call("whoami")["content"][0]["text"] for client in clients]
    assert seen == ["stdio None admin"] * 2 + ["http admin admin"] * 2


@pytest.mark.parametrize(("name", "kind"), [("a.png", "image"), ("a.mp3", "audio"), ("a b.pdf", "resource")])
def test_a_file_is_the_content_block_of_its_kind(clients, name, kind):
    for client in clients:
        (block,) = client.call("file", {"name": name})["content"]
        assert block["type"] == kind
        assert (block["resource"]["blob"] if kind == "resource" else block["data"]) == "AGRhdGE="


def nodes(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for each in [*inner, *schema.get("prefixItems", ()), schema.get("items"), schema.get("additionalProperties")]:
        yield from nodes(each) if isinstance(each, dict) else ()


def test_schemas_keep_to_the_dialect(tools):
    for tool in tools.values():
        for schema in filter(None, (tool["inputSchema"], tool.get("outputSchema"))):
            jsonschema.Draft202012Validator.check_schema(schema)
            assert schema["type"] == "object"
            for node in nodes(schema):
                assert not node.keys() & {"title", "oneOf", "const", "discriminator"}
                assert node.get("$ref", "#/$defs/Tree") == "#/$defs/Tree"
                assert node.get("type") != "array" or node["items"].keys() & {"type", "anyOf", "$ref"}
        assert all(node.get("type") != "null" for node in nodes(tool["inputSchema"]))
    owner = tools["records"]["inputSchema"]["properties"]["owner"]
    assert (list(owner["properties"]), owner["required"]) == (["name", "age", "title"], ["name"])
    assert tools["total"]["inputSchema"]["required"] == ["start"]
    assert tools["plain"]["inputSchema"]["properties"]["count"] == {"type": "integer", "default": 3}
    port = {"type": "integer", "minimum": 1, "maximum": 65535, "description": "A port."}
    assert tools["scalars"]["inputSchema"]["properties"]["port"] == port


def test_annotations_follow_the_declaration(tools):
    assert tools["plain"]["annotations"] == {"readOnlyHint": True}
    assert tools["write"]["annotations"] == {"destructiveHint": False, "idempotentHint": True}
    assert "annotations" not in tools["untagged"]
