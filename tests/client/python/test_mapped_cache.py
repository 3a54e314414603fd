"""Large entries of the disk cache, which are mapped and not read."""

import os
import shutil
import subprocess
from pathlib import Path

import posenc
import pytest
import xxhash
from expected import assert_rounded, assert_same, run_python, sinusoids
from posenc import _mapping

pytestmark = pytest.mark.filterwarnings("error::posenc.CacheWarning")

REQUEST = posenc.Sinusoidal(512), range(1500)
EXPECTED = sinusoids(range(1500), 512)


def times_mapped(folder):
    return Path("/proc/self/maps").read_text().count(str(folder))


@pytest.fixture
def cached(relay, folder):
    """A client whose cache holds the table."""
    with posenc.Client(relay.address, cache_dir=folder) as client:
        client.table(*REQUEST)
        yield client


@pytest.fixture
def needs_mapping(tmp_path):
    # In a plain chroot findmnt finds no mount. Nor does posenc, so it maps nothing.
    command = ["findmnt", "-fno", "FSTYPE", "--target", tmp_path]
    kind = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    release = tuple(int(number) for number in os.uname().release.split(".")[:2])
    if kind not in ("ext4", "xfs", "tmpfs") or release < (5, 14):
        pytest.skip(f"entries may not be mapped on {kind!r} with Linux {release}")


def test_a_hit_is_the_caller_s_own(relay, cached):
    changed, kept = cached.table(*REQUEST), cached.table(*REQUEST)
    assert changed.ctypes.data % 64 == 0 and changed.flags.c_contiguous
    changed[:] = 0
    assert_rounded(kept, EXPECTED)
    assert_rounded(cached.table(*REQUEST), EXPECTED)
    assert relay.methods() == ["GetTable"]


def test_a_mapping_takes_no_descriptor_and_ends_with_its_last_view(
    needs_mapping, cached, folder
):
    last_row = cached.table(*REQUEST)[-1]
    assert times_mapped(folder) == 1
    opened = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert not any(str(folder) in path for path in opened)
    assert_rounded(last_row, EXPECTED[-1])
    del last_row
    assert times_mapped(folder) == 0


def test_an_array_outlives_its_entry_and_its_client(cached, folder):
    table = cached.table(*REQUEST)
    [entry] = folder.iterdir()
    assert entry.stat().st_mode & 0o222 == 0
    shutil.rmtree(folder)
    cached.table(*REQUEST)
    cached.close()
    assert_rounded(table, EXPECTED)


def test_an_array_is_readable_in_a_forked_child_and_at_exit(server, cached, folder):
    code = """
    import atexit, os, sys
    atexit.register(lambda: print(table[-1, 0].round(3), flush=True))
    import posenc
    client = posenc.Client(sys.argv[1], cache_dir=sys.argv[2])
    table = client.table(posenc.Sinusoidal(512), range(1500))
    if os.fork():
        os.wait()
    else:
        table[-1, 0] = 2
    """
    printed = run_python(code, server.address, folder).split()
    assert printed == ["2.0", f"{EXPECTED[-1, 0]:.3f}"]


def test_damage_anywhere_is_fetched_again(cached, folder, monkeypatch):
    monkeypatch.setattr("posenc._cache_files._LOAD_BYTES", 1 << 20)
    [entry] = folder.iterdir()
    sound = entry.read_bytes()
    flipped = [
        sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]
        for at in (0, 1 << 20, 1500 * 2048 - 1, len(sound) - 9, len(sound) - 1)
    ]
    for damaged in (*flipped, sound[:-1], sound[: 5 << 19], sound + b"x"):
        entry.unlink()
        entry.write_bytes(damaged)
        with pytest.warns(posenc.CacheWarning, match="damaged"):
            assert_rounded(cached.table(*REQUEST), EXPECTED)
        assert entry.read_bytes() == sound


def test_an_entry_that_shrinks_as_it_loads_is_fetched_again(
    needs_mapping, cached, folder, monkeypatch
):
    [entry] = folder.iterdir()
    entry.chmod(0o644)
    load = _mapping.Mapping.load

    def shrink_and_load(*arguments):
        os.truncate(entry, 4096)
        return load(*arguments)

    monkeypatch.setattr(_mapping.Mapping, "load", shrink_and_load)
    with pytest.warns(posenc.CacheWarning, match="damaged"):
        assert_rounded(cached.table(*REQUEST), EXPECTED)


@pytest.mark.parametrize("obstacle", ["a network file system", "an old kernel"])
def test_where_mapping_is_unsafe_the_entry_is_read(
    relay, cached, folder, monkeypatch, obstacle
):
    if obstacle == "an old kernel":
        monkeypatch.setattr(_mapping, "_MADV_POPULATE_READ", 9999)
    else:
        monkeypatch.setattr(_mapping, "_LOCAL_FILE_SYSTEMS", ())
        monkeypatch.setattr(_mapping, "_is_local", _mapping._is_local.__wrapped__)
    table = cached.table(*REQUEST)
    assert times_mapped(folder) == 0 and relay.methods() == ["GetTable"]
    assert_rounded(table, EXPECTED)


def test_a_tensor_keeps_its_mapping(cached, torch):
    tensor = cached.table(*REQUEST, framework="torch")
    assert_same(tensor.mul_(2).numpy(), 2 * cached.table(*REQUEST))


def test_an_intact_entry_in_another_layout_is_fetched_again(cached, folder):
    (entry,) = folder.glob("*.entry")
    body = b"\xff" * 100
    entry.unlink()
    entry.write_bytes(body + xxhash.xxh3_64_digest(entry.stem.encode() + body))
    with pytest.warns(posenc.CacheWarning, match="fetched again"):
        assert_rounded(cached.table(*REQUEST), EXPECTED)
