import pytest
from filelock import FileLock

from tests.compatibility.versions import RELEASE, Version, install_release


@pytest.fixture(scope="session")
def installed(tmp_path_factory, worker_id):
    """Gives a release's folder. Each is installed once, for all of pytest-xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent

    def folder_of(commit):
        folder = shared / f"release-{commit}"
        with FileLock(folder.with_suffix(".lock"), timeout=600):
            if not folder.exists():
                folder.mkdir()
                install_release(commit, folder)
        return folder

    return folder_of


@pytest.fixture(scope="session")
def release(installed):
    return Version(installed(RELEASE) / "venv/bin")


@pytest.fixture(scope="session")
def source(installed):
    """The release's files."""
    return installed(RELEASE) / "source"
