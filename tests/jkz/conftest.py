"""Every test that has a store runs on both. The PostgreSQL half is marked `outside`."""

import os
import socket
from contextlib import closing

import pytest

from jkz import clock as jkz_clock
from tests.jkz.driver import Driver
from tests.jkz.postgres import Postgres
from tests.jkz.shop import Shop
from tests.processes import PATIENCE


@pytest.fixture(autouse=True)
def _no_settings_of_the_developer(monkeypatch):
    for name in [name for name in os.environ if name.startswith("JKZ_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.outside)])
def store(request):
    return request.param


@pytest.fixture
def new_project(request, tmp_path):
    """Makes projects that `init_project` has not seen."""

    def make(store, name="project"):
        (tmp_path / name).mkdir()
        url = request.getfixturevalue("postgres").new_database() if store == "postgres" else None
        driver = Driver((tmp_path / name).resolve(), url)
        request.addfinalizer(driver.close)
        return driver

    return make


@pytest.fixture
def jkz(request, new_project, store):
    """It has no repository, so its policy switches `strict` off."""
    with closing(new_project(store)) as driver:
        driver("init_project")
        if not request.node.get_closest_marker("no_policy"):
            driver.relax()
        yield driver


@pytest.fixture
def shop(jkz):
    return Shop(jkz)


class Clock:
    now = 1_800_000_000  # 2027-01-15T08:00:00Z

    def advance(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    controlled = Clock()
    monkeypatch.setattr(jkz_clock, "now", lambda: controlled.now)
    return controlled


@pytest.fixture
def line():
    """A program calls the test here, and stays on the line until it is ended or the test hangs up."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        yield server
