"""`./dev s3 bench`: a cold 1 GiB table, beside a plain download of its object."""

import os
import resource
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
from programs import BIN_DIR

ROUNDS = 5


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")")[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_cold_table(service, bucket, start_server, connect, monkeypatch):
    monkeypatch.setenv("POSENC_TRANSPORT", "native")  # As in the wheel.
    rows = np.arange(1 << 28, dtype=np.int32).view(np.float32).reshape(-1, 4096)
    version = connect(start_server("--store", bucket.url)).store.publish("t", rows)
    key = bucket.PREFIX + "tables/t/1.safetensors"
    size = bucket.client.head_object(Bucket=bucket.name, Key=key)["ContentLength"]
    peer = [
        BIN_DIR.parent / "tests/bin/posenc-sdk-download",
        bucket.name,
        key,
        str(size),
    ]
    out = np.ones_like(rows)

    for cache in ["2GiB", "256MiB"]:
        ratios = []
        for _ in range(ROUNDS):
            theirs = float(subprocess.check_output(peer))
            server = start_server("--store", bucket.url, "--cache-size", cache)
            client = connect(server)
            client.server_info()
            out[:, 0] = 1

            def used(server=server):
                own = sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
                return np.array(
                    [*map(cpu_seconds, [service.process, server.process]), own]
                )

            before, start = used(), time.perf_counter()
            client.table(version.spec, range(len(rows)), out=out)
            ours = time.perf_counter() - start
            cpu = used() - before
            server.kill()
            assert np.array_equal(out.view(np.int32), rows.view(np.int32))
            ratios.append(theirs / ours)
            print(
                f"SDK {theirs:.2f} s, posenc {ours:.2f} s; CPU of the object store "
                f"{cpu[0]:.2f} s, the server {cpu[1]:.2f} s, the client {cpu[2]:.2f} s"
            )
        print(
            f"{type(service).__name__}, cache of {cache}: "
            f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
        )
