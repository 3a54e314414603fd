"""The pure Python package's private server, pickling, workers and fork."""

import copy
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import posenc
import pytest
from expected import (
    assert_rounded,
    assert_same,
    normal,
    run_python,
    sinusoids,
    start_python,
)
from programs import eventually

PAPER = posenc.Sinusoidal(8)


@pytest.fixture
def store(pure_package, tmp_path):
    """A directory whose name tells this test's private servers from all others."""
    return tmp_path / "private-store"


def processes_with(store):
    """The servers, and their watchers, by process id."""
    found = {}
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            arguments = file.read_bytes().decode(errors="replace").split("\0")
        except OSError:
            continue
        if arguments[-3:-1] == ["--store", str(store)]:
            found[int(file.parent.name)] = arguments
    return found


def server_with(store):
    [(pid, arguments)] = [
        item for item in processes_with(store).items() if item[1][0] != "/bin/sh"
    ]
    return pid, Path(arguments[2].removeprefix("unix:")).parent


def test_a_private_server_starts_on_the_first_call_and_stops_with_its_client(store):
    with posenc.Client(store_dir=store) as client:
        assert not processes_with(store)
        with ThreadPoolExecutor() as pool:  # It outlives the thread that starts it.
            pool.submit(client.store.publish, "model", normal(2, 4)).result()
        pid, directory = server_with(store)
        assert directory.stat().st_mode & 0o777 == 0o700
        assert_same(client.table(posenc.Learned("model")), normal(2, 4))
        assert server_with(store)[0] == pid
    eventually(lambda: not processes_with(store))
    assert not directory.exists() and (store / "tables/model").is_dir()


def test_a_private_server_stops_when_its_client_is_dropped(store):
    posenc.Client(store_dir=store).server_info()
    eventually(lambda: not processes_with(store))


def test_a_private_server_that_dies_is_replaced(store):
    with posenc.Client(store_dir=store) as client:
        stream = client.iter_table(posenc.Sinusoidal(512), range(40_000))
        os.kill(server_with(store)[0], signal.SIGKILL)
        assert sum(map(len, stream)) == 40_000
    eventually(lambda: not processes_with(store))


def test_a_private_server_dies_with_its_parent_though_a_forked_child_lives(store):
    code = """
        import os, sys, posenc
        client = posenc.Client(store_dir=sys.argv[1])
        client.server_info()
        if os.fork() == 0:
            print("forked", flush=True)
        sys.stdin.read()
        os._exit(0)
    """
    with start_python(code, store, stdin=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == "forked\n"
        directory = server_with(store)[1]
        parent.kill()
        eventually(lambda: not processes_with(store))
        assert not directory.exists()


def test_a_private_server_ignores_the_settings_of_a_shared_one(
    pure_package, monkeypatch, tmp_path
):
    deep = tmp_path / ("too long for a socket " * 6)
    deep.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(deep))
    for name in ("TLS_CERT", "TLS_CA", "TOKEN_FILE", "WARM"):
        monkeypatch.setenv(f"POSENC_{name}", str(tmp_path / "missing"))
    monkeypatch.setenv("POSENC_SERVER", "")
    with posenc.Client() as client:
        assert_rounded(client.table(PAPER, range(3)), sinusoids(range(3), 8))


def test_the_variable_comes_before_a_private_server(relay, monkeypatch):
    monkeypatch.setenv("POSENC_SERVER", relay.address)
    with posenc.Client() as client:
        client.server_info()
    assert relay.methods() == ["Describe"]


def test_with_no_server_it_says_how_to_get_one(pure_package, monkeypatch, tmp_path):
    with posenc.Client() as client:
        table = client.table(PAPER, range(3))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    assert_same(posenc.Client().table(PAPER, range(3)), table)
    with pytest.raises(posenc.UnavailableError, match="POSENC_SERVER .*pip install"):
        posenc.Client().table(PAPER, range(4))


def test_a_private_server_that_cannot_start_is_quoted(store):
    store.mkdir()
    (store / "posenc-store-format").write_text("999\n")
    with pytest.raises(posenc.UnavailableError, match="did not start: .*private-store"):
        posenc.Client(store_dir=store).server_info()
    eventually(lambda: not processes_with(store))


def test_a_client_in_use_can_be_pickled_into_spawned_workers(client):
    client.server_info()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        table = pool.submit(client.table, PAPER, range(3)).result(120)
        with pytest.raises(posenc.NotFoundError, match="absent"):
            pool.submit(client.store.get, "absent").result(120)
    assert_rounded(table, sinusoids(range(3), 8))


def test_a_pickled_client_has_a_connection_of_its_own(client):
    assert copy.deepcopy(client) is client
    with pickle.loads(pickle.dumps(client)) as twin:
        assert twin.server_info().version
    assert client.server_info().version


FORK = """
    import ctypes, gc, os, sys, grpc, posenc
    client, spec = posenc.Client(sys.argv[1]), posenc.Sinusoidal(512)
    {before}
    if os.fork() == 0:
        for call in ({calls}):
            try:
                print(len(call()))
            except posenc.ForkError as error:
                print("spawn" in str(error) and "refused")
        client.close()
        client = stream = None
        gc.collect()
        sys.exit()
    print(os.wait()[1], len(client.table(spec, range(7))))
"""
CALLS = "lambda: client.table(spec, range(2)), lambda: client.table(spec, range(3)),"


@pytest.mark.parametrize(
    ("before", "calls", "printed"),
    [
        ("", CALLS, "2 3"),
        ("client.table(spec, range(2))", CALLS, "2 refused"),
        (
            "stream = client.iter_table(spec, range(10**5))",
            "stream.__next__,",
            "refused",
        ),
        (
            # The child would crash if it finalised that library's channel.
            "other = grpc.insecure_channel(sys.argv[1]); "
            "ctypes.pythonapi.Py_IncRef(ctypes.py_object(other)); "
            "other.unary_unary('/grpc.health.v1.Health/Check')(b'')",
            CALLS,
            "refused refused",
        ),
    ],
    ids=["unused", "used", "streaming", "used by another library"],
)
@pytest.mark.usefixtures("each_grpc")
def test_a_forked_child_works_or_is_refused(server, before, calls, printed):
    # With its own fork handlers, grpcio 1.51 can deadlock just after it has started.
    env = os.environ | {"GRPC_ENABLE_FORK_SUPPORT": "0"}
    output = run_python(
        FORK.format(before=before, calls=calls), server.address, env=env
    )
    assert output.split() == [*printed.split(), "0", "7"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_data_loader_workers_encode(server, torch, tmp_path, method):
    script = tmp_path / "train.py"
    script.write_text(f"""
import functools, torch, posenc

if __name__ == "__main__":
    client, spec = posenc.Client("{server.address}"), posenc.Sinusoidal(8)
    loader = torch.utils.data.DataLoader(
        torch.zeros(4, 3, 8), batch_size=None, num_workers=1,
        collate_fn=functools.partial(client.encode, spec=spec),
        multiprocessing_context="{method}")
    encoded = list(loader)
    table = client.table(spec, range(3), framework="torch")
    print([torch.equal(item, table) for item in encoded])
""")
    output = subprocess.check_output([sys.executable, script], text=True, timeout=300)
    assert output == "[True, True, True, True]\n"
