"""The disk cache."""

import errno
import os
import signal
import subprocess

import grpc
import numpy as np
import posenc
import pytest
from expected import (
    LLAMA,
    assert_rounded,
    assert_same,
    normal,
    output_of,
    run_python,
    sinusoids,
    start_python,
)
from programs import eventually
from relay import fail_after, hang_after

pytestmark = pytest.mark.filterwarnings("error::posenc.CacheWarning")

PAPER = posenc.Sinusoidal(8)
WIDE = posenc.Sinusoidal(512)
FETCH = """
    import hashlib, sys, posenc
    client = posenc.Client(sys.argv[1], cache_dir=sys.argv[2])
    print("ready", flush=True)
    sys.stdin.read()
    print(hashlib.sha256(client.table(posenc.Sinusoidal(512), range(2000))).hexdigest())
"""


@pytest.fixture
def cached(relay, folder):
    with posenc.Client(relay.address, cache_dir=folder) as client:
        yield client


def test_with_the_server_down_what_was_fetched_still_loads(server, folder):
    def everything(client):
        spec = client.resolve_model(LLAMA)
        return (
            client.table(spec, range(9)).tobytes(),
            client.table(PAPER, [2.5, 1]).tobytes(),
            client.table(version.spec).tobytes(),
            client.describe(spec),
            client.describe(version.spec),
        )

    with posenc.Client(server.address, cache_dir=folder) as client:
        version = client.store.create("model", 4, 4)
        fetched = everything(client)
    server.kill()
    with posenc.Client(server.address, cache_dir=folder, timeout=0.2) as client:
        assert everything(client) == fetched
        with pytest.raises(posenc.UnavailableError):
            client.table(PAPER, range(3))


def test_a_hit_makes_no_call_and_is_the_caller_s_own(relay, cached):
    cached.table(PAPER, range(9))[:] = 0
    seen = []
    hit = cached.table(PAPER, range(9), "float32", progress=lambda *n: seen.append(n))
    assert hit.ctypes.data % 64 == 0 and seen == [(288, 288)]
    hit[:] = 0
    assert_rounded(cached.table(PAPER, range(9)), sinusoids(range(9), 8))
    assert relay.methods() == ["GetTable"]


def test_requests_that_differ_do_not_share_an_entry(client, cached):
    plane = posenc.Grid([posenc.GridAxis(2, 3), posenc.GridAxis(2, 3)])
    requests = [
        (PAPER, range(2)),
        (PAPER, range(1, 3)),
        (PAPER, range(0)),
        (PAPER, range(2), "float16"),
        (posenc.Sinusoidal(8, base=9), range(2)),
        (PAPER, [1]),
        (PAPER, np.array([1]).view("f8")),
        (plane, [1, 2]),
        (plane, [[1, 2]]),
        (plane, None),
    ]
    for request in requests * 2:
        assert_same(cached.table(*request), client.table(*request))


def test_two_stores_with_one_name_are_not_confused(start_server, tmp_path, folder):
    address = f"unix:{tmp_path}/s"
    for number in (2, 3):
        server = start_server("--store", tmp_path / str(number), listen=address)
        with posenc.Client(address, cache_dir=folder) as client:
            client.store.publish("gpt2", normal(number, 4))
            assert_same(client.table(posenc.Learned("gpt2", 1)), normal(number, 4))
        server.kill()


def test_a_stored_table_is_known_by_its_content(relay, cached):
    cached.store.publish("one", normal(2, 4))
    cached.store.publish("twin", normal(2, 4))
    for name in ("one", "twin"):
        assert_same(cached.table(posenc.Learned(name)), normal(2, 4))
    assert relay.methods().count("GetTable") == 1
    cached.store.publish("one", normal(3, 4))
    assert_same(cached.table(posenc.Learned("one")), normal(3, 4))
    cached.store.delete("twin", 1)
    with pytest.raises(posenc.NotFoundError):
        cached.table(posenc.Learned("twin"))


def test_in_an_outage_a_name_means_what_that_address_last_said(start_server, folder):
    servers = [start_server(), start_server()]
    first, other = (
        posenc.Client(s.address, cache_dir=folder, connect_timeout=0.5) for s in servers
    )
    first.store.publish("gpt2", normal(2, 4))
    first.table(posenc.Learned("gpt2"))
    for server in servers:
        server.kill()
    with first, pytest.warns(posenc.CacheWarning, match="version 1, its last answer"):
        assert_same(first.table(posenc.Learned("gpt2")), normal(2, 4))
    with other, pytest.raises(posenc.UnavailableError):
        other.table(posenc.Learned("gpt2"))


def test_any_damage_to_an_entry_is_fetched_again(relay, cached, folder):
    cached.table(PAPER, range(1, 3))
    [entry] = folder.iterdir()
    another_table = entry.read_bytes()
    entry.unlink()
    table = cached.table(PAPER, range(2))
    [entry] = folder.iterdir()
    sound = entry.read_bytes()
    flipped = [
        sound[:at] + bytes([sound[at] ^ 0x40]) + sound[at + 1 :]
        for at in (0, 50, 70, *(len(sound) - back for back in (12, 9, 1)))
    ]
    for damaged in (*flipped, b"", sound[:-1], sound + b"x", another_table):
        entry.write_bytes(damaged)
        with pytest.warns(posenc.CacheWarning, match="damaged") as caught:
            assert_same(cached.table(PAPER, range(2)), table)
        assert [warning.filename for warning in caught] == [__file__]
        assert entry.read_bytes() == sound


def test_the_least_recently_used_goes_and_other_files_stay(relay, folder):
    folder.mkdir()
    (folder / "notes.entry").write_bytes(bytes(99_999))
    with posenc.Client(relay.address, cache_dir=folder, cache_size=7000) as client:

        def is_fetched(n):
            for file in folder.iterdir():  # The clock may tick slower than the test.
                os.utime(file, (0, file.stat().st_mtime - 10))
            calls = len(relay.calls)
            client.table(posenc.Sinusoidal(512, base=9 + n), range(1))  # Three fit.
            return len(relay.calls) > calls

        fetched = [n for n in (0, 1, 2, 0, 3, 0, 2, 1) if is_fetched(n)]
        assert fetched == [0, 1, 2, 3, 1]
        with pytest.warns(posenc.CacheWarning, match="cache_size is 7000"):
            assert client.table(WIDE, range(4)).shape == (4, 512)
    sizes = sorted(file.stat().st_size for file in folder.iterdir())
    assert len(sizes) == 4 and sizes[-1] == 99_999 and sum(sizes[:-1]) <= 7000


@pytest.mark.parametrize(
    "positions", [lambda i: [i], lambda i: range(i, i + 1)], ids=["list", "range"]
)
@pytest.mark.parametrize("limit", ["entries", "bytes"])
def test_decoding_evicts_no_table_and_seldom_lists_the_directory(
    server, folder, monkeypatch, limit, positions
):
    def what_a_job_needs(client):
        tables = (WIDE, range(1024)), (PAPER, range(9)), (posenc.Alibi(4), range(2))
        return [client.table(*t).tobytes() for t in tables], client.resolve_model(LLAMA)

    size = {"entries": 2**30, "bytes": 2**21 + 50_000}[limit]
    with posenc.Client(server.address, cache_dir=folder, cache_size=size) as client:
        fetched = what_a_job_needs(client)
        if limit == "entries":
            tables = set(folder.iterdir())
            client.table(WIDE, positions(1))
            [step] = set(folder.iterdir()) - tables
            for number in range(2000):  # As earlier steps would have left them.
                step.with_name(f"{number:064}{step.name[64:]}").touch()
        listings, scandir = [], os.scandir
        monkeypatch.setattr(os, "scandir", lambda d: listings.append(d) or scandir(d))
        for i in range(1, 200):
            assert_rounded(client.table(WIDE, positions(i)), sinusoids([i], 512))
        assert len(listings) <= 4
    server.kill()
    sizes = [file.stat().st_size for file in folder.iterdir()]
    assert sum(sizes) <= size and len(sizes) < 2150
    with posenc.Client(server.address, cache_dir=folder, timeout=0.2) as client:
        assert what_a_job_needs(client) == fetched


def test_many_small_tables_evict_no_large_one(relay, cached, folder):
    cached.table(WIDE, range(1024))
    for number in range(2048):
        (folder / f"{number:064}.entry").touch()
    for rows in range(1, 70):
        cached.table(PAPER, range(rows))
    assert len(list(folder.iterdir())) < 2048 + 64
    cached.table(WIDE, range(1024))
    assert len(relay.calls) == 70


def test_of_eight_ranks_that_start_at_once_one_fetches(relay, folder):
    ranks = [
        start_python(FETCH, relay.address, folder, stdin=subprocess.PIPE)
        for _ in range(8)
    ]
    for rank in ranks:
        assert rank.stdout.readline() == "ready\n"
    for rank in ranks:
        rank.stdin.close()
        rank.stdin = None
    assert len({output_of(rank) for rank in ranks}) == 1
    assert relay.methods() == ["GetTable"]
    assert [file.suffix for file in folder.iterdir()] == [".entry"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP], ids=lambda s: s.name)
def test_a_rank_that_dies_or_freezes_holds_no_one_up(
    relay, cached, folder, stop, monkeypatch
):
    monkeypatch.setattr("posenc._cache_files._STALL_SECONDS", 0.2)
    relay.faults = [hang_after(3)]
    with start_python(FETCH, relay.address, folder, stdin=subprocess.DEVNULL) as rank:
        try:
            eventually(lambda: any(p.stat().st_size > 2**20 for p in folder.glob("*")))
            rank.send_signal(stop)
            assert_rounded(cached.table(WIDE, range(2000)), sinusoids(range(2000), 512))
        finally:
            rank.kill()
    cached.table(PAPER, range(1))
    assert {file.suffix for file in folder.iterdir()} == {".entry"}


def test_a_file_system_without_locks_still_caches(relay, cached, folder, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", refuse)
    folder.mkdir()
    abandoned, busy = (folder / f"{digit * 64}.part" for digit in "01")
    abandoned.touch()
    os.utime(abandoned, (0, 0))
    busy.touch()
    for _ in range(2):
        assert_rounded(cached.table(PAPER, range(3)), sinusoids(range(3), 8))
    assert relay.methods() == ["GetTable"]
    assert list(folder.glob("*.part")) == [busy]


def test_a_failed_fetch_leaves_nothing(relay, cached, folder):
    relay.faults = [fail_after(2, grpc.StatusCode.INTERNAL)]
    with pytest.raises(posenc.InternalError):
        cached.table(WIDE, range(2000))
    cached.table(WIDE, range(2), cache=False)
    assert list(folder.iterdir()) == []


def test_a_cache_that_cannot_be_made_costs_one_warning(cached, folder):
    folder.write_text("a file is in the way")
    with pytest.warns(posenc.CacheWarning, match="cannot use the cache") as caught:
        assert_rounded(cached.table(PAPER, range(3)), sinusoids(range(3), 8))
        assert cached.resolve_model(LLAMA).head_dim == 16
    assert len(caught) == 1


FETCH_TWO = """
    with warnings.catch_warnings(record=True) as caught:
        for rows in (2, 2000):
            print(client.table(posenc.Sinusoidal(512), range(rows))[-1, 0].round(3))
    print(*(warning.message for warning in caught))
"""


def test_a_full_disk_costs_a_warning(server, folder):
    code = """
    import resource, sys, warnings, posenc
    client = posenc.Client(sys.argv[1], cache_dir=sys.argv[2])
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))"""
    *values, warning = run_python(code + FETCH_TWO, server.address, folder).split("\n")
    assert values == ["0.841", "0.812"] and "File too large" in warning
    assert len(list(folder.iterdir())) == 1


def test_a_read_only_cache_serves_what_it_has(relay, cached, folder):
    cached.table(WIDE, range(2))
    folder.chmod(0o555)
    # Without CAP_DAC_OVERRIDE, root too obeys the mode.
    code = """
    import ctypes, sys, warnings, posenc
    client = posenc.Client(sys.argv[1], cache_dir=sys.argv[2])
    header, none = (ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, none) == 0"""
    *values, warning = run_python(code + FETCH_TWO, relay.address, folder).split("\n")
    assert values == ["0.841", "0.812"] and "Permission denied" in warning
    assert relay.methods() == ["GetTable"] * 2


def test_the_directory_follows_the_environment(monkeypatch, tmp_path):
    assert posenc.Client().cache_dir == tmp_path / "caches/posenc"
    monkeypatch.setenv("POSENC_CACHE_DIR", str(tmp_path / "chosen"))
    assert posenc.Client().cache_dir == tmp_path / "chosen"
    assert posenc.Client(cache_dir=False).cache_dir is None
