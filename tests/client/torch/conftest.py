import os
import sys
import weakref

import posenc
import pytest
import torch
from programs import BIN_DIR, ENGINE_DIR, ROOT, Posenc, Server

sys.path.append(str(ENGINE_DIR))
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption(
        "--slow", action="store_true", help="also compile kernels and download models"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --slow")


def pytest_runtest_setup(item):
    if "slow" in item.keywords and not item.config.getoption("--slow"):
        pytest.skip("slow: run ./dev torch-test --slow")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """Keeps the developer's settings, and other tests' tables, out of every test."""
    for name in list(os.environ):
        if name.startswith("POSENC_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("POSENC_ADMIN_LISTEN", "off")
    monkeypatch.setenv("POSENC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", f"{BIN_DIR}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv(
        "PYTHONPATH", f"{ROOT}/client/python/src{os.pathsep}{ENGINE_DIR}"
    )
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    monkeypatch.setattr("posenc.torch._table._tables", weakref.WeakValueDictionary())


@pytest.fixture
def cli(own_environment, tmp_path):
    return Posenc(tmp_path)


class RestartableServer:
    def __init__(self, log, env):
        self._start = lambda listen: Server([], listen, log, env)
        self._running = self._start("127.0.0.1:0")
        self.address = self._running.address

    def kill(self):
        self._running.kill()

    def restart(self):
        self._running = self._start(self.address)


@pytest.fixture
def server(cli, tmp_path, monkeypatch):
    """The server of every module that is given no client. It shares `cli`'s store."""
    server = RestartableServer(tmp_path / "server.log", cli.env)
    monkeypatch.setenv("POSENC_SERVER", server.address)
    yield server
    server.kill()


@pytest.fixture
def client(server):
    with posenc.Client(cache_dir=False) as client:
        yield client


@pytest.fixture
def impatient(server):
    """For calls that are meant to find the server down."""
    with posenc.Client(cache_dir=False, connect_timeout=2) as client:
        yield client
