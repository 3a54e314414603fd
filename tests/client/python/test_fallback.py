"""`Client(address, fallback=True)` during an outage."""

import contextlib
import os
import pickle
import warnings

import numpy as np
import posenc
import pytest
from expected import (
    LLAMA,
    assert_rounded,
    assert_same,
    bound_socket,
    normal,
    run_python,
    sinusoids,
)
from programs import eventually

pytestmark = pytest.mark.usefixtures("engine", "each_grpc")

PAPER = posenc.Sinusoidal(8)
# A call that waited for the server would outlast the test.
PATIENT = {"fallback": True, "connect_timeout": None, "resume_timeout": None}


@contextlib.contextmanager
def one_warning():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        yield
    [warning] = [it for it in seen if it.category is not ResourceWarning]
    assert warning.category is posenc.FallbackWarning
    assert warning.filename == __file__


@pytest.mark.parametrize("server_is", ["refusing", "silent"])
def test_calls_that_need_no_store_go_on_with_one_warning(server_is, folder):
    port, address = bound_socket()
    if server_is == "silent":
        port.listen()
    with (
        port,
        one_warning(),
        posenc.Client(address, cache_dir=folder, **PATIENT) as client,
    ):
        table = client.table(PAPER, range(40))
        assert_rounded(table, sinusoids(range(40), 8))
        assert_same(client.rows(PAPER, [3]), table[3:4])
        assert_same(client.encode(np.zeros_like(table), PAPER), table)
        assert client.resolve_model(LLAMA).base == 500000
        assert client.diagnose(table, PAPER)
        assert client.build_positions(segments=[2]).ids.tolist() == [0, 1]
    assert list(folder.glob("*")) == []


def test_a_timeout_that_the_server_used_up_starts_again(folder):
    port, address = bound_socket()
    port.listen()
    client = posenc.Client(address, cache_dir=folder, fallback=True, timeout=1)
    with port, client, one_warning():
        assert client.resolve_model(LLAMA).base == 500000
    assert list(folder.glob("*")) == []


def test_calls_that_need_the_store_still_fail(cli):
    cli(*"store create --name t --length 2 --dim 8".split())  # In the local store.
    port, address = bound_socket()
    with port, posenc.Client(address, fallback=True, connect_timeout=0.1) as client:
        with one_warning():
            client.table(PAPER, range(3))
        for call in (
            lambda: client.table(posenc.Learned("t")),
            lambda: client.encode(normal(2, 8), posenc.Learned("t")),
            lambda: client.plot(posenc.Learned("t")),
            lambda: client.store.publish("t", normal(2, 8)),
            client.server_info,
        ):
            with pytest.raises(posenc.UnavailableError):
                call()


def test_a_broken_stream_resumes_here_and_later_calls_go_back(
    start_server, monkeypatch
):
    monkeypatch.setattr("posenc._fallback._SECONDS_BETWEEN_PROBES", 0.05)
    server = start_server()
    with posenc.Client(server.address, cache_dir=False, **PATIENT) as client:
        stream = client.iter_table(posenc.Sinusoidal(512), range(100_000))
        pieces = [next(stream)]
        server.kill()
        with one_warning():
            pieces += stream
        table = np.concatenate(pieces)
        assert_rounded(table[::997], sinusoids(range(0, 100_000, 997), 512))
        assert len(table) == 100_000

        server = start_server(listen=server.address)

        def the_server_builds_a_table():
            client.table(PAPER, range(3))
            return server.metrics()["posenc_cache_misses_total"] > 0

        eventually(the_server_builds_a_table)


def test_a_server_that_dies_just_after_a_probe_is_not_waited_for(server):
    client = posenc.Client(server.address, cache_dir=False, timeout=60, **PATIENT)
    stream = client.iter_table(posenc.Sinusoidal(512), range(100_000))
    server.kill()

    def succeed_once(_timeout):
        del client._connection.wait_until_connected
        return True

    client._connection.wait_until_connected = succeed_once
    with client, one_warning():
        assert sum(map(len, stream)) == 100_000
    assert "wait_until_connected" not in vars(client._connection)


def test_a_server_that_answers_is_used_and_its_errors_stand(relay):
    with warnings.catch_warnings(action="error", category=posenc.FallbackWarning):
        client = pickle.loads(pickle.dumps(posenc.Client(relay.address, **PATIENT)))
        client.table(PAPER, range(3))
        with pytest.raises(posenc.InvalidArgumentError):
            client.table(posenc.Sinusoidal(0), range(3))
    assert relay.methods() == ["GetTable"] * 2


def test_a_forked_child_falls_back_instead_of_raising(server):
    code = """
        import os, sys, posenc
        client = posenc.Client(sys.argv[1], cache_dir=False, fallback=True)
        client.server_info()
        if os.fork() == 0:
            print(len(client.table(posenc.Sinusoidal(8), range(3))), flush=True)
            os._exit(0)
        print(os.wait()[1])
    """
    # With its own fork handlers, grpcio 1.51 can deadlock just after it has started.
    env = os.environ | {"GRPC_ENABLE_FORK_SUPPORT": "0"}
    assert run_python(code, server.address, env=env).split() == ["3", "0"]


def test_the_pure_package_says_that_it_cannot(pure_package):
    with pytest.raises(posenc.FailedPreconditionError, match="needs posenc's engine"):
        posenc.Client("127.0.0.1:1", fallback=True)
