"""What a client sees: the sixteen tools, their scopes and schemas, and what they never show or change."""

import ast
import importlib
import json
import pkgutil
import sys
from pathlib import Path

import jsonschema

from jkz import cli
from runa.core.annotations import resolve_annotation
from tests import processes
from tests.jkz.driver import EVIDENCE, JKZ, code_of, only, payload
from tests.jkz.postgres import PASSWORD

READ = {
    "get_status": {"issue": "7"},
    "get_metrics": {},
    "health_report": {},
    "get_deliberation_state": {"issue": "7"},
    "query_env": {},
    "list_sessions": {},
    "list_automations": {},
    "list_vault": {},
    "librarian_query": {"query": "rows"},
    "query_governed_patterns": {},
}
WRITE = {
    "init_project": {},
    "transition_phase": {"issue": "8", "to": "ready", "request_id": "once"},
    "set_agent": {"issue": "7", "role": "inspector"},
    "trigger_automation": {"name": "stale-scan"},
}
ADMIN = {"save_session": {"session": "ann", "summary": "So far"}, "restore_session": {}}
TOOLS = READ | WRITE | ADMIN


def fill(jkz):
    jkz.reach("reviewing", title="A private title")
    jkz.fail("judge", "No tests", evidence=EVIDENCE, report="<!-- jkz:propose-issue: Later | Some day -->")
    jkz("save_session", session="ann", summary="So far")


@only("sqlite")
def test_the_server_has_sixteen_small_tools_and_starts_before_the_project_does(new_project, store):
    jkz = new_project(store)
    with jkz.stdio() as server:
        tools = server.tools()
        codes = {code_of(server.call(name, arguments)) for name, arguments in TOOLS.items() if name != "init_project"}
        assert (codes, list(jkz.root.iterdir())) == ({"not_initialized"}, [])
        payload(server.call("init_project"))
        assert payload(server.call("transition_phase", {"issue": 7, "to": "ready"}))["issue"] == "7"
    assert tools.keys() == TOOLS.keys()
    assert {name for name, tool in tools.items() if tool.get("annotations", {}).get("readOnlyHint")} == READ.keys()
    listed = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools.values()]
    assert len(json.dumps(listed, separators=(",", ":"))) < 12_000
    assert server.greeting["serverInfo"]["name"] == "jkz-pipeline"
    assert len(server.greeting["instructions"].encode()) < 2000


def test_all_48_pairs_of_tool_and_scope_over_http(jkz):
    fill(jkz)
    allowed = {"read": READ, "write": READ | WRITE, "admin": TOOLS}
    tokens = {scope: jkz.token(f"private-{scope}", scope) for scope in allowed}
    with jkz.http(env={"JKZ_STATE_KEY": "k" * 40}) as server:
        seen = [server.fetch("/metrics").text]
        for scope, token in tokens.items():
            client = server.client(token)
            tools = client.tools()
            assert tools.keys() == allowed[scope].keys()
            for name, arguments in TOOLS.items():
                response = client.post("tools/call", {"name": name, "arguments": arguments})
                seen.append(response.text)
                if name in allowed[scope]:
                    jsonschema.validate(payload(response.messages[-1]["result"]), tools[name]["outputSchema"])
                else:
                    assert (response.status, "insufficient_scope" in response.text) == (403, True)
        assert jkz.run("token", "revoke", "private-admin").returncode == 0
        assert client.post("tools/list").status == 401
        metrics = server.fetch("/metrics").text
    assert 'jkz_issues{phase="reviewing"} 1.0' in metrics
    assert 'jkz_slo{slo="avg_fix_iterations"} 0.0' in metrics
    assert "private" not in metrics
    everything = "\n".join([*seen, metrics, server.log, str(jkz.contents())])
    assert not any(secret in everything for secret in (*tokens.values(), PASSWORD, "k" * 40))


def test_read_tools_change_nothing_but_a_cache(jkz, clock):
    fill(jkz)
    jkz.agent("inspector")
    clock.advance(5 * 3600)
    files = lambda: {path: path.read_bytes() for path in jkz.root.iterdir() if path.is_file()}  # noqa: E731
    before = jkz.contents(), files()
    for name, arguments in READ.items():
        jkz(name, **arguments)
    assert (jkz.contents(), files()) == before


def test_every_result_has_a_view_for_people(jkz):
    fill(jkz)
    for words, expected in {
        "get-status": "7      reviewing  4      inspector  -        A private title",
        "get-status 7": "judge fail",
        "get-deliberation-state 7": "Unresolved\n  - [judge-4.1] No tests",
        "get-metrics": "avg_fix_iterations",
        "health-report": "Status: warn",
        "query-env": "quick_route",
        "list-sessions": "ann",
        "restore-session": "Changed since\n  Nothing.",
        "list-automations": "stale-scan  manual",
        "automation tick": "Nothing is due.",
        "trigger-automation stale-scan": "Idle agents cleared: 0.",
        "vault show later": "| Some day",
        "vault remove later": "Removed later.",
        "pattern promote 1": "Pattern 1 is active: No tests",
        "export all.jsonl": "Exported to all.jsonl",
        "init-project": "already there:",
    }.items():
        done = jkz.run(*words.split())
        assert (done.returncode, done.stderr) == (0, "")
        assert expected in done.stdout


@only("sqlite")
def test_a_plain_command_imports_only_what_it_needs(jkz):
    done = processes.run([sys.executable, "-X", "importtime", "-m", "jkz", "get-status", "--json"], cwd=jkz.root)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "peewee" in imported
    heavy = {"pydantic", "rich", "fastmcp", "starlette", "asyncio", "psycopg.pq", "playhouse.migrations", "tomlkit"}
    assert not imported & (
        heavy
        | {
            "jkz.knowledge",
            "jkz.operations",
            "jkz.operations.automations",
            "jkz.checks.running",
            "jkz.servers",
            "jkz.runner",
            "jkz.forge",
            "filelock",
        }
    )


def test_each_view_takes_what_its_command_returns():
    """mypy checks the views and their names, but cannot pair them with the commands."""
    paired = 0
    for module in pkgutil.iter_modules(cli.__path__, "jkz.cli."):
        names = vars(importlib.import_module(module.name))
        for function in ast.parse(Path(names["__file__"]).read_text()).body:
            for call in getattr(function, "decorator_list", []):
                for view in [names[each.value.id] for each in getattr(call, "keywords", []) if each.arg == "view"]:
                    taken = resolve_annotation(next(iter(view.__annotations__.values())), view)
                    command = names[function.name]
                    assert resolve_annotation(command.__annotations__["return"], command) == taken, function.name
                    paired += 1
    assert paired > 30


def test_the_help_has_each_command_whole_on_one_line_of_a_section(tmp_path):
    shown = processes.run([*JKZ, "--help"], cwd=tmp_path, env={"COLUMNS": "80"}).stdout.partition("\nOptions:")[0]
    assert shown.partition("Every day:\n")[2].split()[0] == "add"
    assert "Other commands" not in shown
    assert [line for line in shown.splitlines()[1:] if line.endswith("...") or line.startswith("   ")] == []
