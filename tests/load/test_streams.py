"""A server's memory under streams far larger than its cache."""

import json

import numpy as np
import posenc as posenc_client


def test_a_4_gib_table_streams_from_a_256_mib_cache(posenc, start_server, tmp_path):
    server = start_server("--cache-size", "256MiB")
    path = tmp_path / "table.npy"
    try:
        posenc(
            "table",
            "--dim",
            4096,
            "--length",
            2**18,
            "--server",
            server.address,
            "-o",
            path,
        )
        table = np.load(path, mmap_mode="r")
        assert table.nbytes == 2**32
        assert np.abs(table[::61, 0] - np.sin(np.arange(0, 2**18, 61))).max() < 1e-7
    finally:
        path.unlink(missing_ok=True)
    print(f"\n4 GiB table: the server peaked at {server.peak_resident_mib():.0f} MiB")
    assert server.peak_resident_mib() < 400


def test_blocks_of_one_size_make_room_for_those_of_another(start_server):
    server = start_server("--cache-size", "500MiB")
    with posenc_client.Client(server.address, cache_dir=False) as client:
        # Only the second width gives blocks that fill half of a huge page.
        for dim in (10240, 512):
            rows = range(490 * 2**20 // (4 * dim))
            for _ in client.iter_table(posenc_client.Sinusoidal(dim=dim), rows):
                pass
    print(f"\nTwo widths: the server peaked at {server.peak_resident_mib():.0f} MiB")
    assert server.peak_resident_mib() < 600


def test_1_gib_of_embeddings_passes_through_a_small_server(
    posenc, start_server, tmp_path
):
    server = start_server("--cache-size", "16MiB")
    x, y = tmp_path / "x.npy", tmp_path / "y.npy"
    try:
        np.lib.format.open_memmap(x, "w+", np.float32, (128, 2048, 1024))
        posenc("encode", x, "--server", server.address, "-o", y)
        last = np.load(y, mmap_mode="r")[-1, :, 0]
        assert np.abs(last - np.sin(np.arange(2048))).max() < 1e-7
    finally:
        x.unlink()
        y.unlink(missing_ok=True)
    print(f"\n1 GiB encoded: the server peaked at {server.peak_resident_mib():.0f} MiB")
    assert server.peak_resident_mib() < 128


def test_64_processes_build_each_block_of_a_cold_table_once(
    posenc, start_server, tmp_path
):
    server = start_server()
    flags = ["table", "--dim", 512, "--length", 8192, "--server", server.address]
    clients = [posenc.start(*flags, "-o", f"{i}.npy") for i in range(64)]
    assert [client.communicate(timeout=300)[1] for client in clients] == [""] * 64
    tables = set()
    for path in tmp_path.glob("*.npy"):
        tables.add(path.read_bytes())
        path.unlink()
    assert len(tables) == 1

    described = json.loads(posenc("describe", "--json", "--server", server.address))
    cache = described["server"]["cache"]
    print(f"\n64 clients of 16 blocks: {cache}")
    assert (int(cache["blocks_built"]), int(cache["block_hits"])) == (16, 63 * 16)
