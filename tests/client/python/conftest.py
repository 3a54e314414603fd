import os
from pathlib import Path

import posenc as package
import pytest
from programs import BIN_DIR, posenc, start_server  # noqa: F401
from relay import Relay


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """Keeps the developer's settings, cache and store out of every test."""
    for name in list(os.environ):
        if name.startswith("POSENC_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", f"{BIN_DIR}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(Path(package.__file__).parents[1]))


@pytest.fixture
def cli(posenc):  # noqa: F811
    """The command line, under a name that does not hide the package."""
    return posenc


@pytest.fixture
def server(start_server):  # noqa: F811
    return start_server()


@pytest.fixture
def client(server):
    with package.Client(server.address, cache_dir=False) as client:
        yield client


@pytest.fixture
def relay(server):
    with Relay(server.address) as relay:
        yield relay


@pytest.fixture
def relayed(relay):
    """A client whose calls the test can watch and break."""
    with package.Client(relay.address, cache_dir=False) as client:
        yield client


@pytest.fixture
def folder(tmp_path):
    """For a disk cache. It does not exist yet."""
    return tmp_path / "cache"


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs PyTorch: run ./dev python-test")
