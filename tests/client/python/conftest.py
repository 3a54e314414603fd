import os
import sys
from pathlib import Path

import posenc as package
import pytest
from programs import BIN_DIR, ENGINE_DIR, posenc, start_server  # noqa: F401
from relay import Relay

SOURCE_DIR = Path(package.__file__).parents[1]
sys.path.append(str(ENGINE_DIR))


def pytest_generate_tests(metafunc):
    """A test that has a client, and no use for a server, runs on both transports."""
    if "client" in metafunc.fixturenames:
        both = "server" not in metafunc.fixturenames
        metafunc.parametrize("client", ["gRPC", "engine"][: 1 + both], indirect=True)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """Keeps the developer's settings, cache and store out of every test."""
    for name in list(os.environ):
        if name.startswith("POSENC_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("POSENC_TRANSPORT", "native")  # As in the wheel.
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", f"{BIN_DIR}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", f"{SOURCE_DIR}{os.pathsep}{ENGINE_DIR}")
    package._functions._shared_client.cache_clear()


@pytest.fixture
def engine():
    if not ENGINE_DIR.exists():
        pytest.skip("this build has no Python extension")
    assert package._native.find_engine() is not None


@pytest.fixture(params=["native", "grpcio"])
def each_grpc(request, own_environment, monkeypatch):
    """Runs a test on our extension's gRPC and on grpcio, also in its subprocesses."""
    if request.param == "native":
        request.getfixturevalue("engine")
        assert package._native.has_rpc()
    monkeypatch.setenv("POSENC_TRANSPORT", request.param)


@pytest.fixture
def pure_package(own_environment, monkeypatch):
    """Hides the engine, as `pip install ./client/python` lacks it."""
    monkeypatch.setitem(sys.modules, "_posenc_native.engine", None)
    monkeypatch.setenv("PYTHONPATH", str(SOURCE_DIR))


@pytest.fixture
def cli(posenc):  # noqa: F811
    """The command line, under a name that does not hide the package."""
    return posenc


@pytest.fixture
def server(start_server):  # noqa: F811
    return start_server()


@pytest.fixture
def client(request):
    address = None
    if request.param == "gRPC":
        address = request.getfixturevalue("server").address
    else:
        request.getfixturevalue("engine")
    with package.Client(address, cache_dir=False) as client:
        yield client


@pytest.fixture
def local(engine):
    with package.Client() as client:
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


@pytest.fixture
def jax():
    return pytest.importorskip("jax", reason="needs JAX: run ./dev python-test")
