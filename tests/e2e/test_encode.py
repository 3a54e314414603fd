"""posenc encode and positions, against NumPy."""

import pickle
import re

import numpy as np
import pytest
from programs import ROOT

RANDOM = np.random.default_rng(0)
ROTARY = ["--rotary", "--pairing"]


@pytest.fixture
def run(posenc, tmp_path):
    """Runs a command in which arrays stand for files, and loads its result."""

    def command(*arguments):
        words = list(arguments)
        for i, word in enumerate(words):
            if isinstance(word, np.ndarray):
                np.save(tmp_path / f"{i}.npy", word)
                words[i] = f"{i}.npy"
        posenc(*words, "-o", "out.npy")
        return np.load(tmp_path / "out.npy")

    return command


def paper(positions, dim, dtype=np.float32):
    """Rounding float64's value is right at positions as small as these."""
    angles = np.asarray(positions)[..., None] / 10000 ** (np.arange(dim) // 2 * 2 / dim)
    return np.where(np.arange(dim) % 2, np.cos(angles), np.sin(angles)).astype(dtype)


def normal(*shape, dtype=np.float32):
    return RANDOM.normal(size=shape).astype(dtype)


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_add_is_x_times_scale_plus_table(run, start_server, dtype):
    x = normal(3, 1500, 77, dtype=dtype)
    scaled = (x.astype(np.float32) * np.float32(77**0.5)).astype(dtype)
    result = run("encode", x, "--scale", "sqrt", "--server", start_server().address)
    assert_same(result, scaled + paper(range(1500), 77, dtype))


def test_float64_stays_float64(run):
    x = normal(5, 8, dtype=np.float64)
    expected = x * 0.1 + paper(range(5), 8, np.float64)
    np.testing.assert_allclose(
        run("encode", x, "--scale", 0.1), expected, rtol=0, atol=1e-14
    )


def test_positions_run_along_the_sequence_and_not_the_batch(run):
    zeros = np.zeros((2, 3, 4), np.float32)
    assert_same(run("encode", zeros), zeros + paper([[0, 1, 2]], 4))
    assert_same(run("encode", zeros, "--seq-axis", 0), zeros + paper([[0], [1]], 4))


@pytest.mark.parametrize("sequence_first", [False, True])
def test_shared_positions_starts_and_token_positions(run, sequence_first):
    def order(array):
        return array.swapaxes(0, 1) if sequence_first else array

    x = normal(2, 3, 6)
    ids = np.array([[4, 0, -2], [9, 9, 1]])
    for flags, positions in [
        (["--start", 5], [[5, 6, 7]]),
        (["--positions", "0.5,2,1"], [[0.5, 2, 1]]),
        (["--starts", "0,17"], [[0, 1, 2], [17, 18, 19]]),
        (["--positions", order(ids)], ids),
    ]:
        result = run("encode", order(x), "--seq-axis", int(not sequence_first), *flags)
        assert_same(order(result), x + paper(positions, 6))


def test_concat_appends_a_table_of_any_width(run):
    x = normal(3, 5)
    result = run("encode", x, "--mode", "concat", "--dim", 4, "--scale", 2)
    assert_same(result, np.hstack([2 * x, paper(range(3), 4)]))


def test_fortran_order_big_endian_and_empty_files_are_ordinary(run):
    x = normal(2, 3, 4)
    assert_same(
        run("encode", np.asfortranarray(x).astype(">f4")), x + paper(range(3), 4)
    )
    for empty in (x[:0], x[:, :0]):
        assert_same(run("encode", empty), empty)


def test_rotation_pairs_and_partial_width(run):
    x = np.arange(1, 9, dtype=np.float32)[None]
    half = [-1.984111, 1.959901, 2.462378, 4.019800]
    interleaved = [-1.142640, 1.922076, 2.959851, 4.029800]
    for pairing, expected in [("half", half), ("interleaved", interleaved)]:
        result = run("encode", x, *ROTARY, pairing, "--rotary-dim", 4, "--start", 1)
        np.testing.assert_allclose(
            result[0], [*expected, 5, 6, 7, 8], rtol=0, atol=1e-6
        )


def test_a_decode_offset_is_never_served_from_another(run, start_server):
    flags = [*ROTARY, "half", "--server", start_server().address, "--start"]
    x = np.array([[1, 0]], np.float32)
    assert run("encode", x, *flags, 0).tolist() == [[1, 0]]
    np.testing.assert_allclose(
        run("encode", x, *flags, 5), [[0.283662, -0.958924]], atol=1e-6
    )


@pytest.mark.parametrize("seq_axis", [1, 2])
def test_heads_share_their_tokens_positions_and_the_inverse_undoes(run, seq_axis):
    x = normal(2, 5, 3, 8)  # [batch, seq, heads, head_dim]
    ids = RANDOM.integers(0, 100, (2, 5))
    table = paper(ids, 8)[:, :, None]
    sin, cos, u, v = table[..., 0::2], table[..., 1::2], x[..., :4], x[..., 4:]
    expected = np.concatenate([u * cos - v * sin, u * sin + v * cos], axis=-1)

    flags = [
        *ROTARY,
        "half",
        "--mode",
        "rotate",
        "--seq-axis",
        seq_axis,
        "--positions",
        ids,
    ]
    rotated = run("encode", x.swapaxes(1, seq_axis), *flags)
    assert_same(rotated.swapaxes(1, seq_axis), expected)
    restored = run("encode", rotated, *flags, "--inverse")
    np.testing.assert_allclose(restored.swapaxes(1, seq_axis), x, rtol=0, atol=1e-6)


def test_span_ids_drive_a_multi_axis_rotation(run, posenc, tmp_path):
    ids = run("positions", "--spans", "text:1,image:1x2,text:1")
    assert ids.tolist() == [[0, 0, 0], [1, 1, 1], [1, 1, 2], [3, 3, 3]]
    spec = """{"rotary": {"head_dim": 6, "base": 1, "pairing": "PAIRING_HALF",
               "axes": {"split": "AXIS_SPLIT_SECTIONS", "pairs": [1, 1, 1]}}}"""
    x = np.tile(np.float32([1, 1, 1, 0, 0, 0]), (4, 1))
    result = run("encode", x, "--spec", spec, "--positions", ids)
    assert_same(result, np.hstack([np.cos(ids), np.sin(ids)]).astype(np.float32))

    np.save(tmp_path / "x.npy", normal(3, 3, 6))
    np.save(tmp_path / "ids.npy", ids[:3])
    ambiguous = ["encode", "x.npy", "--spec", spec, "--positions", "ids.npy"]
    assert "could be one number for each token" in posenc.fails(*ambiguous)
    untimed = "positions --spans video:3x1x1 --positions-per-second 4"
    assert "@SECONDS" in posenc.fails(*untimed.split())


def test_bad_embeddings_are_refused_by_name(posenc, tmp_path):
    np.save(tmp_path / "x.npy", normal(2, 3, 4))
    np.save(tmp_path / "one.npy", np.zeros((1, 3), np.int64))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    (tmp_path / "x.pkl").write_bytes(pickle.dumps([1.0]))
    (tmp_path / "y.npy").write_text("precious")
    for flags, error in [
        ("x.npy --dim 8", "width is 4, but the encoding's width is 8"),
        ("x.npy --length 2", "has 2 positions"),
        ("x.npy --positions one.npy", "[2, 3] for each token"),
        ("x.npy --starts 1", "has 1 entries"),
        ("x.npy --grid 2x2 --axis-order xy", "has 4 positions"),
        ("one.npy", "int64"),
        ("cut.npy", "truncated"),
        ("x.pkl", "pickle"),
    ]:
        assert error in posenc.fails("encode", *flags.split(), "-o", "y.npy")
    assert (tmp_path / "y.npy").read_text() == "precious"


def test_ids_from_a_mask_longer_than_a_message(run):
    mask = np.arange(400_000) >= np.array([[0], [7], [399_999]])
    ids = (mask.cumsum(axis=1) - 1) * mask
    assert_same(run("positions", "--mask", mask), ids)
    assert_same(run("positions", "--mask", mask, "--shard", "1/2"), ids[:, 200_000:])


def test_a_shard_comes_with_its_boundaries_and_tokens(run, tmp_path):
    flags = (
        "--segments 8,4 --shard 0/2 --zigzag --boundaries b.npy --token-indices t.npy"
    )
    assert run("positions", *flags.split()).tolist() == [0, 1, 6, 7, 0, 3]
    assert np.load(tmp_path / "b.npy").tolist() == [0, 8, 12]
    assert np.load(tmp_path / "t.npy").tolist() == [0, 1, 6, 7, 8, 11]


def test_noise_is_that_of_the_documented_generator(run):
    page = (ROOT / "docs/guide/position-ids.md").read_text()
    documented = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], documented)
    # The first output of SplitMix64 from the state 0, as published.
    assert documented["splitmix64"](0, 0) == 0xE220A8397B1DCDAF

    seed = 2**64 - 5
    ids = run(
        "positions",
        "--segments",
        "3,40",
        "--seed",
        seed,
        "--random-offset",
        4096,
        "--jitter",
        0.3,
    )
    assert ids.tolist() == [
        documented["noisy_id"](seed, sequence, token, 4096, 0.3)
        for sequence, length in enumerate([3, 40])
        for token in range(length)
    ]
