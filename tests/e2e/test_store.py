"""`posenc store` and --learned, as a user runs them."""

import json
import math
import os
import resource
import subprocess

import numpy as np
import pytest
from checkpoints import save_safetensors


def counting(*shape, dtype=np.float32):
    return np.arange(math.prod(shape)).reshape(shape).astype(dtype)


@pytest.fixture
def publish(posenc, tmp_path):
    def run(values, *flags, name="t"):
        np.save(tmp_path / "in.npy", values)
        return posenc("store", "publish", "in.npy", "--name", name, *flags)

    return run


@pytest.fixture
def result(posenc, tmp_path):
    def run(*arguments):
        posenc(*arguments, "-o", "out.npy")
        return np.load(tmp_path / "out.npy")

    return run


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def test_only_a_command_that_writes_makes_the_store(posenc, start_server, tmp_path):
    posenc("table", "--dim", 4, "--length", 2)
    assert posenc("store", "list") == ""
    assert 'no table "t"' in posenc.fails("table", "--learned", "t")
    start_server()
    assert not (tmp_path / "data").exists()
    posenc("store", "create", "--name", "t", "--length", 2, "--dim", 2)
    assert (tmp_path / "data/posenc/tables/t/1.safetensors").exists()


def test_table_skips_the_offset_and_export_does_not(publish, result):
    rows = counting(6, 3, dtype=np.float16)
    assert publish(rows, "--offset", 2) == "t@1  position float16 [6, 3]\n"
    assert_same(result("store", "export", "t"), rows)
    assert_same(result("table", "--learned", "t"), rows[2:].astype(np.float32))
    assert_same(
        result("table", "--learned", "t@1", "--positions", "3,0", "--dtype", "float64"),
        rows[[5, 2]].astype(np.float64),
    )


def test_narrower_dtype_is_rounded_once(publish, result):
    rows = np.random.default_rng(0).normal(size=(300, 37))
    publish(rows)
    narrowed = result("table", "--learned", "t", "--dtype", "float16")
    assert_same(narrowed, rows.astype(np.float16))


def test_publish_takes_every_tensor_named_for_a_role(posenc, result, tmp_path):
    tensors = {"token": counting(5, 2), "position": counting(1, 3, 2) + 7}
    save_safetensors(tmp_path / "both.safetensors", tensors)
    posenc("store", "publish", "both.safetensors", "--name", "t", "--offset", 1)
    posenc("store", "publish", "--name", "t", "--token-scale", 2)
    assert_same(result("store", "export", "t"), tensors["position"][0])
    assert_same(result("store", "export", "t", "--tensor", "token"), tensors["token"])
    version = json.loads(posenc("store", "show", "t", "--json"))
    assert version["rules"] == {"offset": "1", "token_scale": 2}


def test_rows_that_move_to_another_table_keep_their_rules(posenc, publish, result):
    publish(counting(4, 2), "--offset", 2)
    posenc("store", "export", "t", "-o", "exported.safetensors")
    for path in ("exported.safetensors", "data/posenc/tables/t/1.safetensors"):
        posenc("store", "publish", path, "--name", "copy", "--standalone")
        assert_same(result("table", "--learned", "copy"), counting(4, 2)[2:])


def split_mix(state, index):
    z = (state + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def documented_normal(seed, element):
    stream, draw = split_mix(seed, element), 0
    while True:
        u, v = ((split_mix(stream, draw + i) >> 11) * 2.0**-52 - 1 for i in (0, 1))
        if 0 < (s := u * u + v * v) < 1:
            return u * math.sqrt(-2 * math.log(s) / s)
        draw += 2


def test_create_gives_normal_values_zeros_or_an_encoding(posenc, result):
    def created(*flags):
        posenc("store", "create", "--name", "t", "--standalone", *flags)
        return result("store", "export", "t")

    size = ("--length", 50, "--dim", 8)
    normal = [0.02 * documented_normal(5, i) for i in range(400)]
    assert_same(created(*size, "--seed", 5), np.float32(normal).reshape(50, 8))
    assert_same(created(*size, "--init", "zeros"), np.zeros((50, 8), np.float32))
    assert_same(
        created(*size, "--base", 100, "--offset", 2),
        np.pad(result("table", *size, "--base", 100), ((2, 0), (0, 0))),
    )
    grid = ("--grid", "2x3", "--dim", 8, "--axis-order", "xy", "--class-rows", 1)
    assert_same(created(*grid), result("table", *grid))


def test_input_longer_than_the_table(posenc, publish, result, tmp_path):
    rows, x = counting(512, 2), counting(3, 1024, 2)
    publish(rows)
    np.save(tmp_path / "x.npy", x)
    encode = ("encode", "x.npy", "--learned", "t")
    assert "position 1023, but the table has 512 rows" in posenc.fails(*encode)

    clamped = np.pad(rows, ((0, 512), (0, 0)), "edge")
    assert_same(result(*encode, "--past-end", "clamp"), x + clamped)

    with posenc.start(*encode, "--past-end", "truncate", "-o", "y.npy") as process:
        assert "dropped 1536 rows" in process.communicate()[1]
    assert_same(np.load(tmp_path / "y.npy"), x[:, :512] + rows)
    truncate = (*encode, "--past-end", "truncate")
    assert_same(result(*truncate, "--start", 600), x[:, :0])
    assert_same(
        result(*truncate, "--seq-axis", 0, "--start", 510), x[:2] + rows[510:, None]
    )

    stretched = result(*encode, "--past-end", "interpolate")
    posenc("store", "resize", "t", "--length", 1024)
    assert_same(stretched, x + result("table", "--learned", "t@2"))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [((), [0, 0.25, 0.75, 1]), (("--align-corners",), [0, 1 / 3, 2 / 3, 1])],
)
def test_resize_keeps_offset_rows_and_other_tensors(
    posenc, publish, result, flags, expected
):
    publish(np.float32([[9], [0], [1]]), "--offset", 1)
    publish(counting(3, 1), "--as", "token")
    posenc("store", "resize", "t", "--length", 4, "--name", "long", *flags)
    assert_same(result("store", "export", "long"), np.float32([9, *expected])[:, None])
    assert_same(result("store", "export", "long", "--tensor", "token"), counting(3, 1))


def test_grid_of_as_many_cells_in_another_shape_is_resampled(posenc, publish, result):
    publish(counting(17, 1) - 1, "--grid", "2x8", "--class-rows", 1)
    square = ("table", "--learned", "t@1", "--grid", "4x4")
    assert "t is a grid of 2x8" in posenc.fails(*square)

    # The cell (y, x) holds 8y + x, which is linear in both.
    cells = [8 * y + x for y in (0, 0.25, 0.75, 1) for x in (0.5, 2.5, 4.5, 6.5)]
    expected = np.float32([-1, *cells])[:, None]
    linear = ("--filter", "linear")
    assert_same(result(*square, "--past-end", "interpolate", *linear), expected)
    posenc("store", "resize", "t", "--grid", "4x4", *linear)
    assert_same(result("table", "--learned", "t", "--grid", "4x4"), expected)


def test_delete_needs_a_version_or_all(posenc, publish):
    for _ in range(3):
        publish(counting(1, 1))
    assert "--all" in posenc.fails("store", "delete", "t")
    assert "name is" in posenc.fails("store", "delete", "", "--all")
    posenc("store", "delete", "t@2")
    assert [line[:3] for line in posenc("store", "list").splitlines()] == ["t@1", "t@3"]
    assert posenc("store", "delete", "t", "--all") == "deleted t@1\ndeleted t@3\n"
    assert publish(counting(1, 1), "--if-latest", 0).startswith("t@4")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("store publish in.npy --name ../up", "lower-case letters"),
        ("store publish in.npy --name caf\udce9", "lower-case letters"),
        ("store publish in.npy", "--name"),
        ("store publish in.npy --name t --if-latest 0", "the latest version is t@1"),
        ("store publish nan.npy --name t", "row 1, channel 0"),
        ("store publish cut.safetensors --name t", "cut.safetensors"),
        ("store create --name t --dim 4", "--length"),
        ("store create --name t --dim 4096 --length 1e6", "8 GiB"),
        ("store create --name t --dim 4 --length 4 --base 9 --seed 1", "--seed"),
        ("store resize t --grid 2x2", "sequence of 2"),
        ("store list --store here --server 127.0.0.1:1", "keep one"),
        ("table --learned t@0", "NAME@1"),
        ("table --learned t@7", "t@7 is not in the store"),
        ("table --learned t --dim 4", "--dim does not apply"),
        ("table --learned t --antialias", "--past-end interpolate"),
        ("table --dim 4 --length 2 --past-end clamp", "--learned"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(
    posenc, publish, tmp_path, arguments, message
):
    publish(counting(2, 2))
    np.save(tmp_path / "nan.npy", np.float32([[0], [np.nan]]))
    cut = tmp_path / "cut.safetensors"
    save_safetensors(cut, {"position": counting(2, 2)})
    cut.write_bytes(cut.read_bytes()[:-1])
    assert message in posenc.fails(*arguments.split())
    assert os.listdir(tmp_path / "data/posenc/tables/t") == ["1.safetensors"]


def test_damage_is_an_error_and_no_file(posenc, publish, tmp_path):
    publish(counting(4, 4))
    path = tmp_path / "data/posenc/tables/t/1.safetensors"
    path.write_bytes(path.read_bytes()[:-1] + b"\x01")
    assert "t@1 is damaged" in posenc.fails("table", "--learned", "t", "-o", "x.npy")
    assert not (tmp_path / "x.npy").exists()


def test_server_outlives_a_publish_that_finds_no_room(
    posenc, publish, result, start_server, tmp_path
):
    server = start_server("--store", "shared")
    remote = ("--server", server.address)
    publish(counting(2, 2), *remote)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2**20, 2**20))
    np.save(tmp_path / "big.npy", counting(1024, 1024))
    error = posenc.fails("store", "publish", "big.npy", "--name", "t", *remote)
    assert "too large" in error
    assert_same(result("store", "export", "t", *remote), counting(2, 2))
    assert publish(counting(2, 2), *remote).startswith("t@2")


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write to any directory")
def test_read_only_store_serves_and_refuses_changes(posenc, publish, result, tmp_path):
    publish(counting(2, 2))
    staging = tmp_path / "data/posenc/staging"
    staging.chmod(0o555)
    assert "permission denied" in posenc.fails("store", "resize", "t", "--length", 4)
    assert "permission denied" in posenc.fails("store", "delete", "t@1")
    assert_same(result("store", "export", "t"), counting(2, 2))


def test_two_servers_publishing_at_once_lose_no_version(
    posenc, result, start_server, tmp_path
):
    addresses = [start_server("--store", "shared").address for _ in range(2)]
    count = 12
    for i in range(count):
        np.save(tmp_path / f"{i}.npy", counting(64, 1024) + i)
    publishers = [
        posenc.start(
            *("store", "publish", f"{i}.npy", "--name", "t"),
            *("--server", addresses[i % 2]),
            stderr=subprocess.STDOUT,
        )
        for i in range(count)
    ]
    labels = [process.communicate(timeout=60)[0].split()[0] for process in publishers]
    assert set(labels) == {f"t@{number + 1}" for number in range(count)}
    for i, label in enumerate(labels):
        rows = result("store", "export", label, "--server", addresses[1 - i % 2])
        assert_same(rows, counting(64, 1024) + i)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("NOT CHECKED: deleting on a full disk needs the right to mount")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("is_being_read", [False, True])
def test_a_full_store_can_delete(posenc, small_disk, is_being_read):
    store = ["--store", small_disk]
    create = ["store", "create", "--name", "t", "--length", 512, "--dim", 128, *store]
    posenc(*create)
    posenc(*create)
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(2**21))
    assert "full" in posenc.fails(*create)

    file = small_disk / "tables" / "t" / "2.safetensors"
    with file.open("rb") as reader:
        if not is_being_read:
            reader.close()
        posenc("store", "delete", "t@2", *store)
    # Every release reads a tombstone that has a header.
    assert (b"posenc.format" in file.read_bytes()) != is_being_read
    assert "deleted" in posenc.fails("store", "show", "t@2", *store)
    assert "t@1" in posenc("store", "show", "t", *store)
    posenc("store", "create", "--name", "t", "--length", 2, "--dim", 128, *store)
    assert "t@3" in posenc("store", "show", "t", *store)
