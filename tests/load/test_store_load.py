"""The store under kill -9, and with a table far larger than the cache."""

import collections
import json
import os
import random
import shutil
import time

import numpy as np
import pytest
from checkpoints import read_safetensors

ROUNDS = 200


@pytest.fixture
def scratch(tmp_path):
    directory = tmp_path / "scratch"
    directory.mkdir()
    yield directory
    shutil.rmtree(directory)


def test_killed_server_loses_no_acknowledged_version(posenc, start_server, scratch):
    store, rows_file = scratch / "store", scratch / "rows.npy"
    token = np.random.default_rng(0).normal(size=(256, 1024)).astype(np.float32)
    np.save(rows_file, token)
    posenc(
        "store", "publish", rows_file, "--name", "t", "--as", "token", "--store", store
    )

    def position_of(round_):
        return np.tile(token, (2, 1)) + np.float32(round_)

    def begin(round_):
        """Returns once the server has begun the version's file."""
        server = start_server("--store", store)
        np.save(rows_file, position_of(round_))
        debris = set(os.listdir(store / "staging"))
        client = posenc.start(
            *("store", "publish", rows_file, "--name", "t", "--source", round_),
            *("--server", server.address, "--timeout", "10s"),
        )
        while client.poll() is None and set(os.listdir(store / "staging")) <= debris:
            time.sleep(0.0002)
        return server, client

    server, client = begin(ROUNDS)
    start = time.monotonic()
    acknowledged = {client.communicate()[0].split()[0]: ROUNDS}
    duration = time.monotonic() - start
    server.kill()

    moments = random.Random(0)
    for round_ in range(ROUNDS):
        server, client = begin(round_)
        time.sleep(moments.uniform(0, 1.5 * duration))
        server.kill()
        # An answer that is on its way still counts. Without one, it would retry.
        deadline = time.monotonic() + 0.1
        while client.poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)
        client.kill()
        if answer := client.communicate()[0]:
            label = answer.split()[0]
            assert label not in acknowledged
            acknowledged[label] = round_

    lines = posenc("store", "list", "--json", "--store", store).splitlines()
    found = {}
    for number, version in enumerate(map(json.loads, lines[1:]), start=2):
        assert (version["version"], version.get("problem")) == (str(number), None)
        label = f"t@{number}"
        found[label] = int(version["source"])
        tensors, _ = read_safetensors(store / f"tables/t/{number}.safetensors")
        assert np.array_equal(tensors["token"], token)
        posenc("store", "export", label, "--store", store, "-o", rows_file)
        assert np.array_equal(np.load(rows_file), position_of(found[label]))
    assert acknowledged.items() <= found.items()

    outcomes = collections.Counter(
        acknowledged=len(acknowledged) - 1,
        whole_but_unacknowledged=len(found) - len(acknowledged),
        absent=ROUNDS + 1 - len(found),
    )
    print(f"\n{ROUNDS} kills: {dict(outcomes)}")
    assert outcomes["acknowledged"] > 0, "every kill came too early to show anything"
    assert outcomes["absent"] > 0, "every kill came too late to show anything"

    posenc("store", "publish", rows_file, "--name", "t", "--store", store)
    assert not any(path.stat().st_size for path in (store / "staging").iterdir())


def test_2_gib_table_is_served_in_bounded_memory(posenc, start_server, scratch):
    rows, dim = 2**19, 1024
    server = start_server("--store", scratch / "store", "--cache-size", "256MiB")
    remote = ("--server", server.address)
    posenc(
        *("store", "create", "--name", "big", "--init", "encoding"),
        *("--length", rows, "--dim", dim, *remote),
    )
    sample = np.random.default_rng(0).integers(rows, size=4096)
    np.save(scratch / "sample.npy", sample)
    listed, out = ("--positions", scratch / "sample.npy"), scratch / "out.npy"
    posenc("table", "--dim", dim, *listed, "-o", out)
    expected = np.load(out)

    for dtype in ("float32", "float16"):
        posenc("table", "--learned", "big", "--dtype", dtype, "-o", out, *remote)
        table = np.load(out, mmap_mode="r")
        assert table.shape == (rows, dim)
        assert np.array_equal(table[sample], expected.astype(dtype))
        del table
        out.unlink()
    posenc("table", "--learned", "big", *listed, "-o", out, *remote)
    assert np.array_equal(np.load(out), expected)

    print(f"\npeak resident memory: {server.peak_resident_mib():.0f} MiB")
    assert server.peak_resident_mib() < 400
