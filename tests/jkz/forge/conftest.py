import pytest

from tests import npm
from tests.jkz.forge.description import Description
from tests.jkz.forge.gitea import Gitea
from tests.jkz.forge.github import TOKEN, GitHub
from tests.jkz.forge.steps import trust
from tests.jkz.forge.team import Team


@pytest.fixture(scope="session")
def description(tmp_path_factory):
    modules = npm.install(npm.GITHUB_API, tmp_path_factory.mktemp("github")).parent
    found = Description(modules / "@octokit/openapi/generated/api.github.com.json")
    for file in modules.glob("@octokit/openapi/generated/*"):  # 400 MB
        file.unlink()
    return found


@pytest.fixture
def github(request, shop, tmp_path):
    """The stand-in. In a test that is marked `outside`, it checks its traffic against GitHub's description."""
    description = request.getfixturevalue("description") if request.node.get_closest_marker("outside") else None
    shop.git("init", "-q", "--bare", tmp_path / "remote.git")
    shop.git("remote", "add", "origin", tmp_path / "remote.git")
    shop.git("push", "-q", "origin", "main")
    shop.jkz.configure(forge_token=TOKEN)
    with GitHub(description, tmp_path / "remote.git") as stand_in:
        trust(shop, stand_in)
        yield stand_in
    assert stand_in.violations == []


@pytest.fixture(scope="session")
def gitea():
    with Gitea() as server:
        yield server


@pytest.fixture
def team(jkz, gitea):
    return Team(jkz, gitea)
