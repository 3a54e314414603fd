"""The Python client's memory while it fetches a large table."""

import os
import shutil
import subprocess
import sys

import pytest
from programs import ENGINE_DIR, ROOT

FETCH = """
import re, sys, numpy, posenc

def peak_gib():
    with open("/proc/self/status") as status:
        return int(re.search(r"VmHWM:\\s+(\\d+)", status.read())[1]) / 2**20

address, cache_dir, way = sys.argv[1:]
client = posenc.Client(address, cache_dir=cache_dir)
request = posenc.Sinusoidal(4096), range(2**16)
before, size, column = peak_gib(), 0, []
pieces = client.iter_table(*request) if way == "pieces" else [client.table(*request)]
for piece in pieces:
    size += piece.nbytes
    column.append(piece[:, 0].copy())
print(peak_gib() - before)
assert size == 2**30
assert abs(numpy.concatenate(column) - numpy.sin(numpy.arange(2**16))).max() < 1e-7
"""


@pytest.mark.parametrize("rpc", ["native", "grpcio"])
def test_a_1_gib_table_costs_little_more_than_its_size(start_server, tmp_path, rpc):
    server = start_server("--cache-size", "64MiB")
    cache = tmp_path / "cache"
    path = f"{ROOT}/client/python/src{os.pathsep}{ENGINE_DIR}"

    def rise_gib(way):
        output = subprocess.check_output(
            [sys.executable, "-c", FETCH, server.address, cache, way],
            env={**os.environ, "PYTHONPATH": path, "POSENC_TRANSPORT": rpc},
        )
        print(f"\n1 GiB on {rpc}, {way}: the peak rose by {float(output):.3f} GiB")
        return float(output)

    try:
        assert rise_gib("pieces") < 0.5  # What gRPC reads ahead varies.
        assert rise_gib("fetched") < 1.15
        server.kill()
        assert rise_gib("cached") < 1.15
    finally:
        shutil.rmtree(cache, ignore_errors=True)
