"""A real Gitea of the tests' own, from conda-forge: on loopback, on SQLite, as an unprivileged user."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from tests import processes
from tests.jkz.postgres import free_port

PACKAGE = "gitea=1.25.5"
PASSWORD = "a-password-for-tests"
SETTINGS = """\
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 5
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    """Its lists have five items to a page. `ada` is its administrator."""

    def __init__(self):
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="jkz-gitea-"))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.tokens = {}
        self._names = itertools.count(1)
        self.http = httpx2.Client(base_url=f"{self.url}/api/v1", timeout=processes.PATIENCE, trust_env=False)

    def __enter__(self):
        self._program = shutil.which("gitea") or self._install()
        (self.folder / "app.ini").write_text(SETTINGS.format(folder=self.folder, port=self.port))
        if self.user:
            for path in (self.folder, self.folder / "app.ini"):
                shutil.chown(path, self.user)
        admin = ["--username", "ada", "--password", PASSWORD, "--email", "ada@example.com", "--admin"]
        for words in (["migrate"], ["admin", "user", "create", *admin]):
            assert self._start(*words).wait(120) == 0, self.log
        self._server = self._start("web")
        try:
            processes.until(self._answers, "Gitea's start")
            self.tokens["ada"] = self.token("ada", "all")
            for name in ("bot", "writer", "stranger"):
                user = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
                self.call("POST", "/admin/users", **user, must_change_password=False)
                self.tokens[name] = self.token(name, "write:issue", "write:repository")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        self._server.kill()
        self._server.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def frozen(self):
        """It takes connections, and answers none."""
        self._server.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._server.send_signal(signal.SIGCONT)

    @property
    def log(self):
        return (self.folder / "log.txt").read_text()

    def _install(self):
        prefix = self.folder / "program"
        create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "--no-deps", PACKAGE]
        done = processes.run(create, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return prefix / "bin/gitea"

    def _start(self, *words):
        env = {"HOME": str(self.folder), "USER": self.user or os.environ.get("USER", ""), "PATH": os.environ["PATH"]}
        with (self.folder / "log.txt").open("a") as log:
            argv = [self._program, "--config", self.folder / "app.ini", *words]
            return subprocess.Popen(argv, cwd=self.folder, env=env, user=self.user, stdout=log, stderr=log)

    def _answers(self):
        assert self._server.poll() is None, self.log
        with suppress(httpx2.TransportError):
            return self.http.get("/version").is_success

    def token(self, user, *scopes):
        wanted = {"name": f"token {next(self._names)}", "scopes": scopes}
        return self.http.post(f"/users/{user}/tokens", json=wanted, auth=(user, PASSWORD)).json()["sha1"]

    def request(self, method, path, /, by="ada", **body):
        headers = {"Authorization": f"token {self.tokens[by]}"}
        return self.http.request(method, path, json=body or None, headers=headers)

    def call(self, method, path, /, **options):
        response = self.request(method, path, **options)
        assert response.is_success, (response, response.text)
        return response.json() if response.content else None

    def new_repository(self):
        """The name of an empty one, in which `bot` and `writer` may write."""
        repo = self.call("POST", "/user/repos", name=f"shop{next(self._names)}", default_branch="main")["full_name"]
        for user in ("bot", "writer"):
            self.call("PUT", f"/repos/{repo}/collaborators/{user}", permission="write")
        return repo

    def remote(self, repo, user="writer"):
        return f"http://{user}:{self.tokens[user]}@127.0.0.1:{self.port}/{repo}.git"
