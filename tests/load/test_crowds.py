"""A server under more clients than it has room for, and replicas that come and go."""

import itertools
import json
import math
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import grpc
import numpy as np
import posenc as posenc_client
import pytest
from programs import BIN_DIR, eventually

CROWD = BIN_DIR.parent / "tests" / "bin" / "posenc-crowd"
BUDGET_MIB = 512
BUDGET = ["--memory", f"{BUDGET_MIB}MiB"]


def crowd(address, *flags):
    """Runs the clients to their end, expects no failure, and returns the summary."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([CROWD, address, "--probe"], **pipes) as probe:
        assert probe.stdout.readline() == "connected\n"
        # On a machine of their own, the clients would not compete with the server.
        command = ["nice", "-n", "10", CROWD, address, *map(str, flags)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=900)
        times = probe.communicate(timeout=300)[0]
    assert (result.returncode, probe.returncode) == (0, 0), result.stderr
    summary = json.loads(result.stdout) | json.loads(times)
    assert summary["failures"] == 0, result.stderr
    return summary


def report(title, summary, server):
    refusals = {
        name.split('"')[1]: int(count)
        for name, count in server.metrics().items()
        if name.startswith("posenc_refusals_total") and count
    }
    print(f"\n{title}: {summary}")
    print(f"  peak {server.peak_resident_mib():.0f} MiB, refusals {refusals}")


def resident_mib(server):
    return server.metrics()["process_resident_memory_bytes"] / 2**20


def test_512_streams_a_quarter_never_reading_stay_within_the_budget(start_server):
    server = start_server(*BUDGET)
    summary = crowd(server.address, "--clients", 384, "--stuck", 128, "--distinct")
    report("384 readers and 128 stuck", summary, server)
    assert summary["calls"] == 384
    assert server.peak_resident_mib() < 1.25 * BUDGET_MIB


def test_512_uploads_stay_within_the_budget_and_the_memory_goes_back(start_server):
    server = start_server(*BUDGET, "--cache-size", "16MiB")
    before = resident_mib(server)
    summary = crowd(
        server.address, "--clients", 512, "--encode", "--distinct", "--rows", 1024
    )
    report("512 uploads", summary, server)
    assert summary["calls"] == 512
    assert before + 96 < server.peak_resident_mib() < 1.25 * BUDGET_MIB
    eventually(lambda: resident_mib(server) < before + 48)
    print(f"  resident: {before:.0f} MiB before, {resident_mib(server):.0f} MiB after")


def test_512_uploads_with_a_wide_window_stay_within_the_budget(start_server):
    server = start_server(*BUDGET, "--cache-size", "16MiB", "--receive-window", "8MiB")
    summary = crowd(
        server.address, "--clients", 512, "--encode", "--distinct", "--rows", 4096
    )
    report("512 uploads of 16 MiB, with an 8 MiB window", summary, server)
    assert summary["calls"] == 512
    assert server.peak_resident_mib() < 1.25 * BUDGET_MIB


def test_1000_clients_of_one_cold_table_all_succeed(start_server):
    server = start_server(*BUDGET)
    summary = crowd(server.address, "--clients", 1000)
    report("1,000 clients of one 16 MiB table", summary, server)
    assert summary["calls"] == 1000
    assert server.metrics()["posenc_cache_misses_total"] == 16 + 1  # And the probe's.
    assert server.peak_resident_mib() < 1.25 * BUDGET_MIB


def test_costly_calls_do_not_starve_another_caller(posenc, start_server, tmp_path):
    server = start_server("--threads", 1)
    # At position 1 the angle is pi / 3 to 2^-106, so each cosine is all but a tie and
    # is settled by MPFR. Position 257 keeps the kernel from copying that row.
    scale = math.pi / 3
    offset = float(
        (Fraction(math.pi) + Fraction(math.sin(math.pi))) / 3 / Fraction(scale) - 1
    )
    costly = "--dim 1024 --base 1 --amplitude 257 --dtype bfloat16".split()
    costly += ["--position-scale", repr(scale), "--position-offset", repr(offset)]
    np.save(tmp_path / "positions.npy", np.tile([1, 257], 100_000))
    costly += ["--positions", tmp_path / "positions.npy", "--server", server.address]
    hogs = [posenc.start("table", *costly, "-o", f"{i}.safetensors") for i in range(4)]

    def sent_mib():
        return (
            server.metrics().get('posenc_sent_bytes_total{method="GetTable"}', 0)
            / 2**20
        )

    try:
        eventually(lambda: sent_mib() >= 4, seconds=300)
        before = sent_mib()
        summary = crowd(server.address, "--rows", 65536)
        hogs_blocks = sent_mib() - before - 256
    finally:
        for hog in hogs:
            hog.terminate()
            hog.communicate()
    report(f"256 blocks beside {hogs_blocks:.0f} costly ones", summary, server)
    # Taking turns would give the four of them 1,024.
    assert hogs_blocks < 16


def test_a_message_larger_than_the_budget_costs_only_its_call(start_server):
    server = start_server("--memory", "256MiB")
    with grpc.insecure_channel(server.address) as channel:
        call = channel.unary_unary("/posenc.v1.EncodingService/GetRows")
        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            call(bytes(2**30), timeout=300)
    report("after a message of 1 GiB", crowd(server.address), server)
    assert server.peak_resident_mib() < 1.25 * 256


def free_address():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{unused.getsockname()[1]}"


def keep_calling_from_python(address, stop):
    spec, x = posenc_client.Sinusoidal(dim=1024), np.ones((4096, 1024), np.float32)
    with posenc_client.Client(address, cache_dir=False) as client:
        first = client.table(spec, range(4096))
        assert np.abs(first[:, 0] - np.sin(np.arange(4096))).max() < 1e-7
        calls = 0
        while not stop.is_set():
            assert np.array_equal(client.table(spec, range(4096)), first)
            assert np.array_equal(client.encode(x, spec), x + first)
            calls += 2
    return calls


def test_replicas_killed_drained_and_restarted_fail_no_call(start_server):
    seconds = 120
    flags = [*BUDGET, "--drain-delay", "500ms", "--max-connection-age", "3s"]
    replicas = [start_server(*flags, listen=free_address()) for _ in range(3)]
    address = "ipv4:" + ",".join(replica.address for replica in replicas)
    steady = ["--clients", 3, "--distinct", "--repeat-for", seconds]
    stop, served = threading.Event(), []

    with ThreadPoolExecutor() as pool:
        tables = pool.submit(crowd, address, *steady, "--rows", 16384)
        encodes = pool.submit(crowd, address, *steady, "--encode")
        python = pool.submit(keep_calling_from_python, address, stop)
        try:
            for turn in itertools.count():
                time.sleep(3)
                if tables.done():
                    break
                old = replicas[turn % 3]
                served.append(old.metrics()['posenc_sent_bytes_total{method="Encode"}'])
                if turn % 2:
                    old.process.terminate()
                    assert old.process.wait(timeout=60) == 0
                else:
                    old.kill()
                time.sleep(1)
                replicas[turn % 3] = start_server(*flags, listen=old.address)
        finally:
            stop.set()

    print(f"\n{len(served)} restarts; GetTable: {tables.result()}")
    print(f"  Encode: {encodes.result()}; from Python: {python.result()} calls")
    assert len(served) >= 12
    assert all(served), "a replica was left out"
