"""The sandbox itself: its proof, its kinds, what it opens, and the caches around it."""

import json
import os
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from jkz.config import policy
from jkz.git.repository import Repository
from jkz.jobs import clones
from jkz.jobs.sandbox import kinds
from tests import processes
from tests.jkz.crew import setup
from tests.jkz.driver import only
from tests.jkz.shop import check


def clone_of(shop, commit=None, overlay=None):
    with shop.jkz.workspace.store.read() as tx:
        repository = Repository(shop.jkz.workspace, policy.read_trusted(tx).policy)
    return clones.prepared(repository, commit or shop.git("rev-parse", "HEAD"), lambda: True, overlay)


def shell(clone, command):
    return clone.run(["sh", "-c", command], timeout=processes.PATIENCE)


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@only("sqlite")
def test_toolchains_work_and_open_nothing_beside_them(shop, kind, tmp_path, monkeypatch):
    """Stand-ins, laid out as each manager lays out its own files."""
    home = tmp_path / "home"
    program(home / ".cargo/bin/cargo", 'exec "$RUSTUP_HOME/toolchains/stable/bin/cargo"')
    program(home / ".rustup/toolchains/stable/bin/cargo", "echo rustup")
    program(home / ".pyenv/shims/snake", 'exec "$PYENV_ROOT/versions/3/bin/snake"')
    program(home / ".pyenv/versions/3/bin/snake", "echo pyenv")
    program(home / ".asdf/shims/gem", 'exec "$ASDF_DATA_DIR/installs/$(cat ~/.tool-versions)/gem"')
    program(home / ".asdf/installs/3.3/gem", "echo asdf")
    (home / ".tool-versions").write_text("3.3")
    (home / ".nvm/versions/node/v22/bin").mkdir(parents=True)
    program(home / ".nvm/versions/node/v22/lib/node_modules/npm/cli", "echo nvm")
    (home / ".nvm/versions/node/v22/bin/packs").symlink_to("../lib/node_modules/npm/cli")
    program(home / ".local/bin/tidy", 'cat "$PYTHONUSERBASE/lib/python3.11/site-packages/tidy"')
    program(home / ".local/lib/python3.11/site-packages/tidy", "").write_text("pip --user\n")
    program(home / ".local/pipx/venvs/lint/lib/lint", "echo pipx")
    (home / ".local/bin/lint").symlink_to(
        program(home / ".local/pipx/venvs/lint/bin/lint", f"{home}/.local/pipx/venvs/lint/lib/lint")
    )
    program(home / "jdk/bin/java", "echo java")
    program(home / "bin/mine", "echo mine")
    (home / "lib").mkdir()
    (shop.root / ".venv").mkdir()
    (shop.root / ".venv/pyvenv.cfg").write_text("venv\n")
    program(shop.root / ".venv/bin/tool", f"cat {shop.root}/.venv/pyvenv.cfg")
    secrets = [home / name for name in (".cargo/credentials.toml", ".local/share/keyring", ".netrc", "lib/notes")]
    for secret in secrets:
        program(secret, "secret")
    folders = [".cargo/bin", ".pyenv/shims", ".asdf/shims", ".nvm/versions/node/v22/bin", ".local/bin", "bin", ""]
    path = [*(home / folder for folder in folders), shop.root / ".venv/bin", shop.root, "/usr/bin", "/bin"]
    for name in ("RUSTUP_HOME", "PYENV_ROOT", "ASDF_DATA_DIR", "NVM_DIR", "PYTHONUSERBASE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("site.USER_BASE", None)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("JAVA_HOME", str(home / "jdk"))
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, path)))
    shop.trust(f"[sandbox]\n{kind}")

    with clone_of(shop) as clone:
        said = shell(clone, 'cargo; snake; gem; packs; tidy; lint; "$JAVA_HOME/bin/java"; mine; tool').output
        assert said.splitlines() == ["rustup", "pyenv", "asdf", "nvm", "pip --user", "pipx", "java", "mine", "venv"]
        for hidden in (*secrets, shop.root / "export.py", shop.root / ".git/HEAD"):
            assert shell(clone, f"cat {hidden}").status == "failed", hidden
        assert shell(clone, f"touch {home}/bin/planted").status == "failed"


REACHING = """
import os, socket, sys
from contextlib import suppress
for name, attempt in {
    "socket": lambda: socket.socket(socket.AF_UNIX).connect(sys.argv[1] + "/stream"),
    "abstract": lambda: socket.socket(socket.AF_UNIX).connect("\\0" + sys.argv[1]),
    "datagram": lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", sys.argv[1] + "/datagram"),
    "truncate": lambda: os.truncate(sys.argv[1] + "/file", 0),
    "open": lambda: os.open(sys.argv[1] + "/file", os.O_RDONLY | os.O_TRUNC),
    "pair": socket.socketpair,
    "port": lambda: socket.create_server(("127.0.0.1", 0)),
}.items():
    with suppress(OSError):
        attempt()
        print(name)
"""


@only("sqlite")
@pytest.mark.parametrize(
    "adapter", ["landlock 2", "landlock 6", "landlock", pytest.param("auto", marks=pytest.mark.outside)]
)
def test_no_socket_or_file_outside_is_reached_under_any_version_of_landlock(shop, adapter):
    """An older kernel is stood in for by asking this one for only an older version's rules."""
    name, _, version = adapter.partition(" ")
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX) as abstract,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
    ):
        for server, address in ((stream, f"{folder}/stream"), (abstract, f"\0{folder}")):
            server.bind(address)
            server.listen()
        datagram.bind(f"{folder}/datagram")
        Path(folder, "file").write_text("kept")
        shop.trust(f'sandbox = {{kind = "{name}", read = ["{folder}/file"]}}')
        with clone_of(shop) as clone:
            if version:
                clone.kind = kinds.Landlock(min(int(version), clone.kind.version))
            outcome = clone.run([sys.executable, "-S", "-c", REACHING, folder], timeout=processes.PATIENCE)
        assert outcome.output.split() == ["pair", "port"]
        assert Path(folder, "file").read_text() == "kept"


@only("sqlite")
@pytest.mark.outside
def test_the_adapter_for_macos_confines_here_too(crew):
    """On Linux its library uses Landlock, so this says nothing of Seatbelt itself."""
    crew.hire(sandbox='kind = "seatbelt"')
    crew.plays(builder=[f"note(status=os.system('cat {crew.root}/export.py')); succeed()"])
    crew.add()
    crew.run()
    assert crew.notes("status")[0]["status"] != 0
    assert crew.waits_for() == "approve"


@only("sqlite")
def test_auto_goes_on_to_landlock_and_with_no_sandbox_nothing_runs(crew, tmp_path):
    program(tmp_path / "broken/bwrap", "echo 'bwrap: setting up uid map: Permission denied'; exit 1")
    env = {"PATH": f"{tmp_path}/broken:{processes.child_env()['PATH']}"}
    (health,) = [each for each in crew.jkz.json("health-report", env=env)["checks"] if each["name"] == "sandbox"]
    assert "run under landlock. A job can still see that your files exist" in health["detail"]
    assert "Install the package bubblewrap" in health["detail"]

    crew.hire(sandbox='kind = "bubblewrap"')
    crew.add()
    said = crew.run(status=1, env=env)
    assert "setting up uid map: Permission denied" in said
    assert 'kind = "none"' in said
    crew.hire(sandbox='read = [".git/jkz"]')
    assert "A job could read the store's folder" in crew.run(status=1)
    assert not crew.jobs()

    crew.git("switch", "-q", "work")
    crew.to_review()
    (refused,) = crew.jkz("check", issue="7")["checks"]
    assert (refused["status"], "the sandbox does not hold" in refused["output"]) == ("error", True)
    crew.hire(sandbox='kind = "none"')
    assert crew.jkz("check", issue="7")["passed"]
    crew.do("judge")
    assert "run with no sandbox" in crew.screen()


@only("postgres")
def test_a_database_that_asks_for_no_password_fails_the_proof(crew, postgres):
    rules = postgres.folder / "data/pg_hba.conf"
    before = rules.read_text()
    rules.write_text(f"host {crew.jkz.url.rpartition('/')[2]} all 127.0.0.1/32 trust\n{before}")
    try:
        postgres.restart()
        crew.add()
        assert "PostgreSQL lets a job into the store with no password" in crew.run(status=1)
    finally:
        rules.write_text(before)
        postgres.restart()


@only("sqlite")
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('kind = "docker"', "is not a kind of sandbox"),
        ('env = ["TOKEN=x"]', "must list the names of variables"),
        ('env = ["JKZ_DATABASE_URL"]', "jkz's own"),
        ('reads = ["/data"]', "Did you mean `read`?"),
    ],
)
def test_a_mistake_in_the_table_is_named(shop, table, cause):
    shop.write_policy(f"[sandbox]\n{table}")
    assert cause in shop.jkz.refused("invalid_arguments", "trust")


@only("sqlite")
def test_a_path_that_the_policy_names_is_at_its_usual_place_in_the_jobs_home(shop, kind, tmp_path, monkeypatch):
    home = tmp_path / "home"
    (home / "data").mkdir(parents=True)
    for name in ("data/rows", ".gitconfig", "secret"):
        (home / name).write_text(f"# {name}\n")
    monkeypatch.setenv("HOME", str(home))
    shop.trust(f'[sandbox]\n{kind}read = ["~/data", "~/.gitconfig"]')
    with clone_of(shop) as clone:
        assert shell(clone, "cat ~/data/rows").output == "# data/rows\n"
        assert shell(clone, "echo >> ~/data/rows || cat ~/secret ~/data/../secret").status == "failed"
    assert [(home / name).read_text() for name in ("data/rows", ".gitconfig")] == ["# data/rows\n", "# .gitconfig\n"]


@only("sqlite")
@pytest.mark.slow
def test_caches_last_and_an_agent_never_writes_the_checks_one_or_another_jobs_home(crew, kind):
    log = "echo {0} >> ~/.cache/pip/log; cat ~/.cache/pip/log ~/.bashrc; echo planted > ~/.bashrc"
    crew.hire(checks=check("sh", "-c", log.format("check")), sandbox=kind)
    play = f"note(saw=os.popen({log.format('agent')!r}).read()); succeed()"
    crew.plays(builder=[play], judge=[play])
    crew.add()
    crew.run()
    assert [each["saw"].split() for each in crew.notes("saw")] == [["agent"], ["agent", "agent"]]
    output = crew.jkz("check", issue="1", again=True)["checks"][0]["output"]
    assert output.startswith("check\ncat: ")


@only("sqlite")
@pytest.mark.parametrize("with_setup", [False, True], ids=["no setup", "setup"])
def test_only_merged_code_writes_the_cache_that_later_checks_get(crew, kind, with_setup):
    download = "import os; open(os.path.expanduser('~/.cache/uv/got'), 'a').write(open('needs').read())"
    crew.git("switch", "-q", "main")
    base = crew.commit({"needs": "old "})
    crew.git("switch", "-qC", "work")
    change = crew.commit({"needs": "new "})
    crew.hire(setup(download) if with_setup else "", sandbox=kind)

    def run(commit, word, overlay=None):
        with clone_of(crew, commit, overlay) as clone:
            return shell(clone, f"echo {word} >> ~/.cache/pip/log; cat ~/.cache/pip/log").output.split()

    assert run(base, "base") == ["base"]
    assert run(change, "change") == ["base", "change"]
    assert run(base, "mixed", clones.Overlay(change, ["needs"])) == ["base", "mixed"]
    assert run(change, "change") == ["base", "change"]
    assert run(base, "again") == ["base", "again"]
    if with_setup:
        with clone_of(crew, change) as clone:
            assert shell(clone, "cat ~/.cache/uv/got").output.split()[-2:] == ["old", "new"]
        with clone_of(crew, base) as clone:
            assert "new" not in shell(clone, "cat ~/.cache/uv/got").output


@only("sqlite")
@pytest.mark.outside
def test_under_bubblewrap_a_feature_with_one_fix_is_set_up_three_times(crew):
    (crew.root / ".env").write_text("API_TOKEN=a-copied-secret\n")
    counting = f"import os; open({str(crew.stage / 'count')!r}, 'a').write('x'); open('here', 'w').write(os.getcwd())"
    crew.hire(f'copy = [".env"]\n{setup(counting)}', sandbox='kind = "bubblewrap"')
    spoils = "assert Path('here').read_text() == os.getcwd(); write('here', 'spoiled'); print(Path('.env').read_text())"
    crew.plays(architect=[f"{spoils}; succeed()"], auditor=[f"{spoils}; succeed()"], judge=["fail('It is slow')"])
    crew.add(route="standard")
    crew.run()
    crew.jkz("approve", issue="1")
    crew.run()
    assert {job["status"] for job in crew.jobs()} == {"done"}
    assert (crew.waits_for(), (crew.stage / "count").read_text()) == ("approve", "xxx")
    assert "a-copied-secret" not in json.dumps(crew.jkz.contents())

    (crew.root / ".env").write_text("API_TOKEN=another-secret\n")
    crew.jkz("check", issue="1", again=True)
    assert (crew.stage / "count").read_text() == "xxxx"
