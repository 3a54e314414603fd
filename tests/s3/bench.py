"""`./dev s3 bench`: a cold 1 GiB table, beside a plain download of its object."""

import contextlib
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from programs import BIN_DIR, ROOT

ROUNDS = 5
LINK_BYTES_A_SECOND = 250e6


def cpu_seconds(*processes):
    """Of each process, and then of this one."""
    stats = [Path(f"/proc/{each.pid}/stat").read_text() for each in processes]
    ticks = [sum(map(int, stat.rsplit(")")[1].split()[11:13])) for stat in stats]
    own = sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
    return np.array([*np.divide(ticks, os.sysconf("SC_CLK_TCK")), own])


@contextlib.contextmanager
def slow_link(service):
    relay = [sys.executable, ROOT / "tests/bench/relay.py"]
    settings = map(str, [service.ports[0], 0, LINK_BYTES_A_SECOND])
    with subprocess.Popen([*relay, *settings], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://{process.stdout.readline().decode().strip()}"
        finally:
            process.kill()


def test_cold_table(service, bucket, cli, start_server, connect, monkeypatch):
    monkeypatch.setenv("POSENC_TRANSPORT", "native")  # As in the wheel.
    rows = np.arange(1 << 28, dtype=np.int32).view(np.float32).reshape(-1, 4096)
    version = connect(start_server("--store", bucket.url)).store.publish("t", rows)
    key = bucket.PREFIX + "tables/t/1.safetensors"
    size = bucket.client.head_object(Bucket=bucket.name, Key=key)["ContentLength"]
    peer = BIN_DIR.parent / "tests/bin/posenc-sdk-download"
    out = np.ones_like(rows)

    def race(cache):
        command = [peer, bucket.name, key, str(size)]
        theirs = float(subprocess.check_output(command, env=cli.env))
        server = start_server("--store", bucket.url, "--cache-size", cache)
        client = connect(server)
        client.server_info()
        out[:, 0] = 1

        before = cpu_seconds(service.process, server.process)
        start = time.perf_counter()
        client.table(version.spec, range(len(rows)), out=out)
        ours = time.perf_counter() - start
        cpu = cpu_seconds(service.process, server.process) - before
        server.kill()
        assert np.array_equal(out.view(np.int32), rows.view(np.int32))
        print(
            f"SDK {theirs:.2f} s, posenc {ours:.2f} s; CPU of the object store "
            f"{cpu[0]:.2f} s, the server {cpu[1]:.2f} s, the client {cpu[2]:.2f} s"
        )
        return theirs / ours

    with slow_link(service) as slow_endpoint:
        for link, endpoint, cache in [
            ("loopback", service.endpoint, "256MiB"),
            ("loopback", service.endpoint, "2GiB"),
            ("2 Gbit/s", slow_endpoint, "2GiB"),
        ]:
            cli.env["AWS_ENDPOINT_URL"] = endpoint
            ratios = [race(cache) for _ in range(ROUNDS)]
            print(
                f"{type(service).__name__} over {link}, cache of {cache}: "
                f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
            )
