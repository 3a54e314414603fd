"""Tables, descriptions and model configs."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import posenc
import pytest
from expected import LLAMA, angles, assert_rounded, assert_same, sinusoids

PAPER = posenc.Sinusoidal(8)


@pytest.mark.parametrize(
    "positions",
    [
        range(50),
        range(-3, 4),
        range(40, 2, -7),
        range(5, 6, 2**70),
        range(9, 2),
        [],
        [7, 0, 7],
        (0.5, -999.25),
        np.arange(20, dtype="u1")[::3],
        np.array([3, 1], ">i8"),
        np.array([0.1, 3], "f2"),
    ],
    ids=repr,
)
def test_positions_come_in_any_form(client, positions):
    assert_rounded(client.table(PAPER, positions), sinusoids(positions, 8))
    assert_rounded(client.rows(PAPER, positions), sinusoids(positions, 8))


@pytest.mark.parametrize("dtype", ["float16", np.float32, np.dtype("f8"), float])
def test_a_table_is_writable_aligned_and_of_the_dtype_asked_for(client, dtype):
    table = client.table(PAPER, range(9), dtype)
    assert table.dtype == dtype
    assert table.flags.writeable and table.flags.c_contiguous
    assert table.ctypes.data % 64 == 0
    assert_rounded(table, sinusoids(range(9), 8))


def test_each_family_has_its_shape_and_values(client):
    turned = angles(range(5), 4, base=100)
    assert_rounded(
        client.table(posenc.Rotary(4, "half", base=100), range(5)),
        np.stack([np.cos(turned), np.sin(turned)], 1),
    )
    assert client.table(posenc.Alibi(2), [-2]).tolist() == [[-2 / 16, -2 / 256]]
    buckets = client.table(posenc.T5Buckets("encoder"), range(-2, 3))
    assert_same(buckets, np.array([2, 1, 0, 17, 18], "i4"))

    grid = posenc.Grid([posenc.GridAxis(2, 2), posenc.GridAxis(2, 3)])
    cells = np.argwhere(np.ones((2, 3)))
    assert_rounded(client.table(grid), sinusoids(cells, 2).reshape(6, 4))
    assert_same(client.table(grid, cells), client.table(grid))


def test_a_list_too_long_for_one_message_is_split(client):
    positions = np.arange(600_001) + 0.5  # 4.6 MiB of doubles.
    assert_rounded(
        client.table(posenc.Sinusoidal(2), positions), sinusoids(positions, 2)
    )


def test_an_error_in_a_later_part_of_a_list_says_where_it_counts_from(client):
    client.store.create("short", rows=4, dim=1)
    with pytest.raises(posenc.OutOfRangeError, match="from position number 200000"):
        client.table(posenc.Learned("short"), [0] * 200_000 + [4])


def test_a_scaling_sees_the_largest_position_unless_it_is_pinned(client):
    def table(**pinned):
        scaling = posenc.DynamicScaling(2, max_length=8, **pinned)
        return client.table(posenc.Rotary(4, "half", scaling=scaling), [15, 3])[:, 1]

    assert_rounded(table(), np.sin(angles([15, 3], 4, base=10000 * 3**2)))
    assert_rounded(table(seq_len=8), np.sin(angles([15, 3], 4)))


def test_pieces_add_up_to_the_table_and_progress_to_its_size(client):
    spec, seen = posenc.Sinusoidal(512), []
    table = client.table(spec, range(1500), progress=lambda *both: seen.append(both))
    assert len(seen) > 1 and seen == sorted(seen)
    assert seen[-1] == (1500 * 512 * 4,) * 2

    stream = client.iter_table(spec, range(1500))
    assert (stream.shape, stream.dtype) == ((1500, 512), "float32")
    assert (stream.spec.base, stream.spec.layout) == (10000, "interleaved")
    pieces = list(stream)
    assert len(pieces) > 1 and all(piece.flags.writeable for piece in pieces)
    assert_same(np.concatenate(pieces), table)
    assert_rounded(table, sinusoids(range(1500), 512))


def test_a_table_larger_than_memory_can_be_iterated(client):
    with client.iter_table(posenc.Sinusoidal(1024), range(2**24)) as stream:  # 64 GiB.
        piece = next(stream)
    assert_rounded(piece, sinusoids(range(len(piece)), 1024))
    with pytest.raises(posenc.FailedPreconditionError, match="before its end"):
        next(stream)


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(8) as pool:
        tables = pool.map(lambda n: client.table(PAPER, range(n)), range(32))
    for length, table in enumerate(tables):
        assert_rounded(table, sinusoids(range(length), 8))


def test_bfloat16_comes_as_bits_or_says_what_numpy_lacks(relay, relayed, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(posenc.FailedPreconditionError, match="NumPy has no bfloat16"):
        relayed.table(PAPER, range(2), "bfloat16")
    assert relay.calls == []
    bits = relayed.table(posenc.Sinusoidal(2), range(2), "bfloat16", framework="raw")
    assert_same(bits, np.array([[0, 0x3F80], [0x3F57, 0x3F0A]], "u2"))


def test_bfloat16_goes_both_ways_as_ml_dtypes(client):
    extension = pytest.importorskip(
        "ml_dtypes", reason="needs ml-dtypes: run ./dev python-install"
    )
    table = client.table(PAPER, range(3), extension.bfloat16)
    assert_same(table, sinusoids(range(3), 8).astype(extension.bfloat16))
    assert_same(client.encode(np.zeros_like(table), PAPER), table)


def test_a_table_comes_as_a_tensor(client, torch):
    positions = torch.tensor([0, 1.5, 300], dtype=torch.bfloat16)
    table = client.table(PAPER, positions, torch.bfloat16, framework="torch")
    assert table.dtype == torch.bfloat16 and table.data_ptr() % 64 == 0
    assert torch.equal(table, torch.tensor(sinusoids([0, 1.5, 300], 8)).bfloat16())
    empty = client.table(PAPER, range(0), "bfloat16", framework="torch")
    assert empty.shape == (0, 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((PAPER, 50), r"the single number 50; use range\(50\)"),
        ((PAPER, [0, np.nan]), "positions holds nan"),
        ((PAPER, [-(2**53) - 1]), "holds -9007199254740993"),
        ((PAPER, range(2**70)), r"up to 2\^53"),
        ((PAPER, range(0, 2**50, 2)), r"at most 2\^28"),
        ((PAPER, np.array([2**64 - 1], "u8")), "holds 18446744073709551615"),
        ((PAPER, [True, False]), "dtype bool; use numbers"),
        ((PAPER, ["1"]), "dtype str32"),
        ((PAPER, [[1], [2, 3]]), "positions is not an array"),
        ((PAPER, np.zeros((2, 2, 2))), r"shape \[2, 2, 2\]"),
        ((PAPER, range(2), "fp16"), "dtype is fp16; use one of float32"),
        ((PAPER, range(2), np.complex64), "dtype is complex64"),
        (({"dim": 8}, range(2)), "use posenc.Sinusoidal, "),
        ((None, range(2)), "spec is None"),
    ],
)
def test_bad_arguments_raise_before_anything_is_sent(
    relay, relayed, arguments, message
):
    with pytest.raises(posenc.InvalidArgumentError, match=message):
        relayed.table(*arguments)
    assert relay.calls == []


def test_an_error_has_the_server_s_message(client):
    with pytest.raises(posenc.InvalidArgumentError, match=r"^Sinusoidal\.base is -1"):
        client.table(posenc.Sinusoidal(8, base=-1), range(2))
    with pytest.raises(posenc.InvalidArgumentError, match="limit of 64 ?GiB"):
        client.table(PAPER, range(2**50))


def test_describe_fills_in_the_defaults(client):
    described = client.describe(posenc.Sinusoidal(4, base=100), "float16")
    assert described.spec.layout == "interleaved"
    assert described.row == posenc.TensorInfo("float16", (4,))
    assert described.waves.frequencies == (1, 0.1)
    assert described.length is None
    assert "base 100" in str(described)
    assert client.describe(posenc.Alibi(2)).slopes == (1 / 16, 1 / 256)


def test_a_model_is_a_file_a_directory_a_dict_or_a_config(client, tmp_path):
    class Config:
        def to_dict(self):
            return {**LLAMA, "hidden_size": np.int64(64), "dtype": np.dtype("f4")}

    file = tmp_path / "config.json"
    file.write_text(json.dumps(LLAMA), encoding="utf-16")
    for model in (file, str(tmp_path), LLAMA, Config()):
        spec = client.resolve_model(model)
        assert (spec.head_dim, spec.pairing, spec.base) == (16, "half", 500000)
    described = client.describe_model(LLAMA)
    assert (described.model_type, described.max_length) == ("llama", 32)
    assert "rope_theta" in [read.key for read in described.keys_read]


def test_a_model_s_length_is_left_open_or_pinned(client):
    model = {**LLAMA, "rope_scaling": {"rope_type": "dynamic", "factor": 2}}
    assert client.resolve_model(model).scaling == posenc.DynamicScaling(2, 32)
    assert client.resolve_model(model, seq_len=99).scaling.seq_len == 99


@pytest.mark.parametrize("package", ["engine", "pure_package"])
def test_a_model_may_be_a_hub_cache_s_folder(
    server, client, tmp_path, package, request
):
    request.getfixturevalue(package)
    model = tmp_path / "models--org--name"

    def add_snapshot(commit, base):
        (snapshot := model / "snapshots" / commit).mkdir(parents=True)
        (snapshot / "config.json").write_text(json.dumps({**LLAMA, "rope_theta": base}))

    add_snapshot("aaa", 100)
    assert client.resolve_model(model).base == 100
    add_snapshot("bbb", 200)
    with pytest.raises(posenc.InvalidArgumentError, match="holds 2 snapshots"):
        client.resolve_model(model)
    (model / "refs").mkdir()
    (model / "refs/main").write_text("bbb\n")
    assert client.resolve_model(model).base == 200
    (model / "refs/main").write_text("ccc")
    with pytest.raises(posenc.NotFoundError, match="ccc., which is missing"):
        client.resolve_model(model)
    (model / "config.json").write_text(json.dumps({**LLAMA, "rope_theta": 300}))
    assert client.resolve_model(model).base == 300


def test_a_model_that_cannot_be_resolved_says_why(client, tmp_path):
    with pytest.raises(
        posenc.NotFoundError, match="HF_HUB_OFFLINE|needs posenc's engine"
    ):
        client.resolve_model("org/missing")
    with pytest.raises(posenc.FailedPreconditionError, match="learn"):
        client.resolve_model({"model_type": "gpt2"})
    with pytest.raises(posenc.InvalidArgumentError, match="the model is a list"):
        client.resolve_model([])
    (tmp_path / "weights").write_bytes(bytes(3 << 20))
    with pytest.raises(posenc.InvalidArgumentError, match="limit of 2 MiB"):
        client.resolve_model(tmp_path / "weights")


def test_a_mistake_is_named_before_anything_is_sent(client, relay, relayed):
    x, version = np.ones((2, 8)), client.store.create("t", 2, 8)
    for call, message in [
        (lambda: relayed.table(PAPER, range(2), progress=True), "progress is True"),
        (lambda: relayed.encode(x, PAPER, progress=True), "progress is True"),
        (lambda: relayed.embed([0], "t", progress=True), "progress is True"),
        (lambda: relayed.store.publish("t", x, progress=True), "progress is True"),
        (lambda: relayed.table(PAPER, slice(4)), "positions is a slice; use an array"),
        (lambda: relayed.table(version), r"TableVersion; use its attribute \.spec"),
        (lambda: relayed.rows(PAPER, np.zeros(10**6)), r"for rows\(\); use table\(\)"),
        (lambda: relayed.embed([[0]], "t", starts=[1, 2]), r"starts has .*\[2\]"),
        (lambda: relayed.resolve_model("a\0"), "is not a path"),
        (lambda: posenc.load(None), "None is not a path"),
        (lambda: posenc.Client(cache_dir=5), "5 is not a path"),
        (lambda: posenc.Client(timeout=True), "timeout is True"),
        (lambda: posenc.Spec.from_json({}), "text is a dict"),
    ]:
        with pytest.raises(posenc.InvalidArgumentError, match=message):
            call()
    assert relay.calls == []


@pytest.mark.parametrize("size", [np.int64(1000), 1e3])
def test_the_cache_s_size_is_any_kind_of_number(server, size):
    client = posenc.Client(server.address, cache_size=size)
    with client, pytest.warns(posenc.CacheWarning, match="cache_size is 1000;"):
        client.table(PAPER, range(1000))
