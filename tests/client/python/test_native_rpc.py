"""What is particular to the extension's gRPC. The fault tests run on it too."""

import contextlib
import gc
import os
import signal
import subprocess
import threading
import time
import tracemalloc
import weakref

import numpy as np
import posenc
import pytest
from expected import assert_rounded, assert_same, normal, run_python, sinusoids
from programs import ENGINE_DIR, eventually
from relay import flip_a_bit, hang_after, rewrite

pytestmark = pytest.mark.usefixtures("engine")

WIDE = posenc.Sinusoidal(512)  # 512 float32 rows make a chunk.


def test_it_exports_only_its_init_function():
    extension = ENGINE_DIR / "_posenc_native/rpc.abi3.so"
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", extension])
    assert symbols.split() == [b"PyInit_rpc"]


@pytest.mark.parametrize(
    ("variables", "tls", "loaded"),
    [
        ({}, False, "_posenc_native.rpc"),
        ({"SSL_CERT_FILE": __file__}, True, "_posenc_native.rpc"),
        ({"SSL_CERT_FILE": "missing.pem"}, True, "grpc"),
        ({"POSENC_TRANSPORT": "grpcio"}, False, "grpc"),
        ({"POSENC_TRANSPORT": ""}, False, "grpc"),  # This is no wheel.
    ],
)
def test_a_client_loads_only_one_grpc(variables, tls, loaded):
    code = f"""
        import sys, posenc
        posenc.Client("127.0.0.1:1", tls={tls})
        print(*sys.modules.keys() & ["grpc", "_posenc_native.rpc"])
    """
    assert run_python(code, env=os.environ | variables) == loaded


def test_an_unknown_transport_is_refused(monkeypatch):
    monkeypatch.setenv("POSENC_TRANSPORT", "fast")
    with pytest.raises(posenc.InvalidArgumentError, match="'fast'; use native or"):
        posenc.Client("127.0.0.1:1")


def test_python_holds_no_copy_of_a_chunk(server):
    x = normal(4096, 512)
    table, encoded = np.empty_like(x), np.empty_like(x)
    with posenc.Client(server.address, cache_dir=False) as client:
        client.encode(x[:1], WIDE)
        tracemalloc.start()
        try:
            client.table(WIDE, range(4096), out=table)
            client.encode(x, WIDE, out=encoded)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 2**19
    assert_rounded(table, sinusoids(range(4096), 512))
    assert_same(encoded, x + table)


def test_neither_damaged_nor_extra_rows_reach_the_array(relay, relayed):
    def one_chunk_too_many(responses, _):
        yield next(responses).replace(b"\x80\x08\x80\x04", b"\x80\x04\x80\x04")
        yield from responses

    memory = np.full((1024, 512), 7, "f4")
    relay.faults = [rewrite(1, flip_a_bit)] * 3
    with pytest.raises(posenc.DataLossError):
        relayed.table(WIDE, range(1024), out=memory)
    assert (memory == 7).all()

    relay.faults = [one_chunk_too_many]  # Its header says [512, 512].
    with pytest.raises(posenc.InternalError, match="do not continue"):
        relayed.table(WIDE, range(1024), out=memory[:512])
    assert (memory[512:] == 7).all()


@contextlib.contextmanager
def frozen(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_a_full_socket_holds_up_no_deadline_and_its_array_is_freed_later(start_server):
    server = start_server("--memory", "8GiB", "--receive-window", "128MiB")
    x = np.ones((2**15, 512), "f4")
    seen = weakref.ref(x)
    with posenc.Client(server.address, timeout=1) as client:
        eventually(lambda: answers(client))
        with frozen(server):
            started = time.monotonic()
            with pytest.raises(posenc.DeadlineExceededError):
                client.encode(x, WIDE)
            assert time.monotonic() - started < 15  # Keepalive would take 40 s.
            del x
            gc.collect()
        eventually(lambda: answers(client) and seen() is None)


def answers(client):
    with contextlib.suppress(posenc.DeadlineExceededError, posenc.UnavailableError):
        return client.server_info()
    return None


def test_a_program_can_exit_while_a_daemon_thread_is_in_a_call(server):
    code = """
        import sys, threading, numpy, posenc
        client, x = posenc.Client(sys.argv[1]), numpy.ones((4096, 512), "f4")
        busy = threading.Event()

        def encode():
            while True:
                client.encode(x, posenc.Sinusoidal(512), progress=lambda *_: busy.set())

        threading.Thread(target=encode, daemon=True).start()
        print(busy.wait(60))
    """
    assert run_python(code, server.address) == "True"


def test_closing_a_client_cancels_a_stream_that_nobody_reads(relay, relayed):
    hanging = threading.Event()
    relay.faults = [hang_after(1, hanging)]
    stream = relayed.iter_table(WIDE, range(9))
    assert hanging.wait(60)
    relayed.close()
    assert relay.calls[0].ended.wait(30)
    with pytest.raises(posenc.FailedPreconditionError, match="client is closed"):
        next(stream)
