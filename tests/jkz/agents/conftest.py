import pytest

from tests.npm import AGENTS, install


@pytest.fixture(scope="session")
def agent_programs(tmp_path_factory):
    """The folder that holds `claude`, `codex` and `gemini`."""
    return install(AGENTS, tmp_path_factory.mktemp("npm"))
