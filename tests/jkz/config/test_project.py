"""Finding the project, setting it up, and its settings."""

import json
import os
import tomllib

import pytest

from jkz.config import discovery, schema
from runa import CommandError, Context
from tests.jkz.driver import code_of, git, only, payload


def test_init_writes_three_things_and_then_overwrites_nothing(new_project, store):
    jkz = new_project(store)
    git(jkz.root, "init")
    (jkz.root / ".mcp.json").write_text('{"mcpServers": {"mine": {"command": "x"}}}')
    assert jkz("init_project", name='The "shop"')["created"] == [".git/jkz/", "store", "jkz.toml", ".mcp.json entry"]
    assert git(jkz.root, "status", "--porcelain").splitlines() == ["?? .mcp.json", "?? jkz.toml"]
    assert json.loads((jkz.root / ".mcp.json").read_text())["mcpServers"].keys() == {"mine", "jkz-pipeline"}
    jkz.move("ready")
    again = jkz("init_project", name="Other")
    assert (again["created"], again["name"], jkz.status()["phase"]) == ([], 'The "shop"', "ready")
    for_postgres = {"require_database_url": True} if store == "postgres" else {}
    assert tomllib.loads((jkz.root / "jkz.toml").read_text()) == {"name": 'The "shop"', **for_postgres}


@only("sqlite")
def test_every_line_that_the_template_suggests_is_valid(jkz):
    text = (jkz.root / "jkz.toml").read_text()
    jkz.configure(
        "\n".join(line[2:] for line in text.splitlines() if line[2:3] == "[" or (" = " in line[2:] and line[0] == "#"))
    )
    assert [each["trigger"] for each in jkz("list_automations")["automations"]] == [
        "every 5m",
        "every 24h",
        "on phase.approved",
    ]


@only("sqlite")
def test_a_broken_mcp_json_is_left_alone_and_does_not_stop_init(new_project, store):
    jkz = new_project(store)
    (jkz.root / ".mcp.json").write_text("{broken")
    assert "not added to .mcp.json" in jkz("init_project")["warnings"][0]
    assert (jkz.root / ".mcp.json").read_text() == "{broken"


@pytest.mark.no_policy
def test_subfolders_and_worktrees_share_the_store_and_the_main_settings(jkz, tmp_path):
    git(jkz.root, "init")
    git(jkz.root, "add", ".")
    git(jkz.root, "commit", "-m", "Start")
    git(jkz.root, "worktree", "add", tmp_path / "side")
    (jkz.root / "jkz.toml").write_text("quick_route = false")
    (deep := tmp_path / "side/a/b").mkdir(parents=True)
    assert jkz.json("transition-phase", "7", "ready", "--route", "quick", cwd=deep)["error"]["code"] == "disabled"
    jkz.json("transition-phase", "7", "ready", cwd=deep)
    assert jkz.status()["phase"] == "ready"
    assert jkz.json("save-session", "a", "b", cwd=deep)["git"]["branch"] == "side"
    assert not (tmp_path / "side/.jkz").exists()


def test_the_worktrees_of_a_bare_repository_or_a_submodule_share_one_root(tmp_path):
    git(tmp_path, "init", "lib")
    git(tmp_path / "lib", "commit", "--allow-empty", "-m", "Start")
    git(tmp_path, "clone", "--bare", "lib", "bare")
    git(tmp_path / "bare", "worktree", "add", "../one")
    git(tmp_path, "init", "app")
    git(tmp_path / "app", "-c", "protocol.file.allow=always", "submodule", "add", "../lib")
    git(tmp_path / "app/lib", "worktree", "add", "../../two")
    roots = [discovery.find(str(tmp_path / name), server=False).root for name in ("one", "app/lib", "two")]
    assert roots == [tmp_path.resolve() / name for name in ("bare", "app/lib", "app/lib")]


def test_the_root_is_named_or_else_the_clients_or_else_found_upward(tmp_path, monkeypatch):
    named, clients, here = (tmp_path.resolve() / name for name in ("named", "clients", "here"))
    for folder in (named, clients, here / ".jkz", here / "deep"):
        folder.mkdir(parents=True)
    monkeypatch.chdir(here / "deep")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(clients))
    assert discovery.find(str(named), server=True).root == named
    assert discovery.find(None, server=True).root == clients
    assert discovery.find(None, server=False).root == here
    with pytest.raises(CommandError, match="does not exist"):
        discovery.find(str(tmp_path / "missing"), server=False)


@only("sqlite")
def test_a_server_started_in_the_home_folder_does_not_make_it_a_project(new_project, store):
    jkz = new_project(store)
    home = dict.fromkeys(("HOME", "USERPROFILE"), jkz.root)
    with jkz.stdio(env=home | {"CLAUDE_PROJECT_DIR": jkz.root}) as server:
        assert code_of(server.call("init_project")) == "invalid_arguments"
    git(jkz.root, "init")
    (jkz.root / "notes").mkdir()
    assert jkz.json("init-project", env=home, cwd=jkz.root / "notes")["root"] == str(jkz.root / "notes")
    assert not (jkz.root / ".jkz").exists()
    assert jkz.json("init-project", env=home | {"JKZ_PROJECT": jkz.root})["root"] == str(jkz.root)


@pytest.mark.no_policy
def test_query_env_tells_where_each_setting_came_from_and_shows_no_secret(jkz):
    (jkz.root / "jkz.toml").write_text("quick_route = false\ndistinct_models = false\nname = 'shop'")
    servers = {"mcpServers": {"fred": {"command": "x", "env": {"KEY": "${FRED_API_KEY}", "OTHER": "${UNSET_KEY}"}}}}
    (jkz.root / ".mcp.json").write_text(json.dumps(servers))
    env = {"JKZ_QUICK_ROUTE": "false", "JKZ_DISTINCT_MODELS": "true"}
    env |= dict.fromkeys(("JKZ_TOKEN", "FRED_API_KEY", "UNRELATED"), "hush-hush")
    result = jkz.json("query-env", "--quick-route", env=env)
    settings = {each["name"]: (each["value"], each["source"]) for each in result["settings"]}
    assert [settings[name] for name in ("quick_route", "distinct_models", "name", "auto_approve", "database_url")] == [
        (True, "flag"),
        (True, "variable"),
        ("shop", "jkz.toml"),
        (False, "default"),
        (None, "variable" if jkz.url else "default"),
    ]
    variables = [(each["name"], each["set"], each["needed_by"]) for each in result["variables"]]
    assert variables == [("FRED_API_KEY", True, ["fred"]), ("JKZ_TOKEN", True, []), ("UNSET_KEY", False, ["fred"])]
    assert "hush" not in json.dumps(result)
    assert [each["name"] for each in jkz("query_env", name="jkz_quick_route")["settings"]] == ["quick_route"]
    assert jkz.refused("not_found", "query_env", name="PATH") == jkz.refused("not_found", "query_env", name="NO_SUCH")


@only("sqlite")
def test_the_powerful_settings_have_no_flag(jkz):
    for flag in ("--auto-approve", "--automations-enabled", "--approvers=me", "--database-url=x", "--session=me"):
        assert jkz.run("get-status", flag).returncode == 2


@only("sqlite")
def test_a_server_outlives_a_mistake_in_the_file(jkz):
    (jkz.root / "jkz.toml").write_text("quick_route = no")
    with jkz.stdio() as server:
        assert "line 1" in server.call("get_status")["content"][0]["text"]
        (jkz.root / "jkz.toml").write_text("quick_route = false")
        assert payload(server.call("get_status"))["issues"] == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("auto_approve = true", "JKZ_AUTO_APPROVE"),
        ("automations_enabled = true", "JKZ_AUTOMATIONS_ENABLED"),
        ("approvers = ['me']", "JKZ_APPROVERS"),
        ("database_url = 'postgresql://a:hush@b/c'", "JKZ_DATABASE_URL"),
        ("\nquick_route = ", "line 2"),
        ("Quick_Route = true", "Did you mean `quick_route`"),
        ("quick_route = 'no'", "`quick_route` must be true or false"),
        ("[slos]\nreview_first_pass_rate = 60", "`slos.review_first_pass_rate` must be from 0 to 1"),
        ("[slos]\navg_fix_iterations = nan", "`slos.avg_fix_iterations`"),
        ("[automations]\na = 1", "`automations.a` must be a table"),
        ("[automations.a]\nrun = './x.sh'", "`automations.a.run` must be a program and its arguments"),
        ("[automations.a]\nevery = '1h'", "`automations.a.run`"),
        ("[automations.a]\nrun = ['x']\non = 'approved'", "Did you mean `phase.approved`"),
        ("[automations.a]\nrun = ['x']\nevery = 'daily'", "`automations.a.every`"),
        ("[automations.a]\nrun = ['x']\nevery = '1h'\non = 'phase.qa'", "both"),
        ("[automations.backup]\nrun = ['x']", "`automations.backup.run` is not a known key"),
    ],
)
def test_a_mistake_in_the_file_is_reported_with_its_key_or_line(tmp_path, text, said):
    (tmp_path / "jkz.toml").write_text(text)
    with pytest.raises(CommandError) as error:
        schema.automations(tmp_path)
    assert said in f"{error.value.message} {error.value.hint}"
    assert "hush" not in f"{error.value.message} {error.value.hint}"


def test_the_file_may_have_a_byte_order_mark_and_crlf(tmp_path):
    (tmp_path / "jkz.toml").write_bytes("\ufeffname = 'café'\r\n\r\n# Why\r\nquick_route = false\r\n".encode())
    assert schema.source({"project": os.fspath(tmp_path)}, Context())[1] == {"name": "café", "quick_route": False}


def test_a_worktree_is_told_when_its_settings_file_is_not_the_one_in_force(jkz, tmp_path):
    git(jkz.root, "init")
    git(jkz.root, "add", "jkz.toml")
    git(jkz.root, "commit", "-m", "Start")
    git(jkz.root, "worktree", "add", tmp_path / "side")
    jkz.configure(checkout=tmp_path / "side")
    assert "is not read" not in str(jkz("health_report"))
    (tmp_path / "side/jkz.toml").write_text("quick_route = false")
    assert all("side/jkz.toml is not read" in str(jkz(tool)) for tool in ("health_report", "init_project"))
