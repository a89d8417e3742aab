"""The catalogue's entries, started for real: from caches, with no network, a scratch home and dummy keys."""

import subprocess

import pytest

from jkz.servers.catalogue import catalogue
from tests.processes import child_env

pytestmark = pytest.mark.outside


def fill_cache(entry, environment):
    """Install the pinned package, and run an interpreter in place of the server."""
    package = next(word for word in entry["args"] if not word.startswith("-"))
    uv = ["uvx", "--from", package, "python", "-c", "pass"]
    npm = ["npx", "-y", "--ignore-scripts", "--package", package, "node", "-e", "0"]
    subprocess.run(uv if entry["command"] == "uvx" else npm, env=environment, check=True, timeout=300)


@pytest.mark.parametrize(
    ("name", "tools"), [("yahoo-finance", 21), ("fred", 31), ("context-mode", 11), ("playwright", 25)]
)
def test_a_bundled_server_answers(repository, tmp_path, name, tools):
    # The scratch home has no npm settings, and the cache is keyed by the registry's address.
    registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()
    caches = {"UV_CACHE_DIR": tmp_path / "uv", "npm_config_cache": tmp_path / "npm", "npm_config_registry": registry}
    fill_cache(catalogue()[name]["entry"], child_env(**caches))
    assert repository.data("servers", "add", name)["added"] == [name]

    (tmp_path / "home").mkdir()
    variables = caches | {"PATH": child_env()["PATH"], "HOME": tmp_path / "home", "FRED_API_KEY": "dummy-key"}
    variables |= {"UV_OFFLINE": "1", "npm_config_offline": "true"}
    sealed = ["unshare", "-rn", "env", "-i", *(f"{key}={value}" for key, value in variables.items())]
    result = repository.data("servers", "check", name, "--timeout", "150", wrapper=sealed)
    [row] = result["servers"]
    assert (row["cause"], len(row["tools"])) == (None, tools)
