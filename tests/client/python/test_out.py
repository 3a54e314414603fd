"""Results that go to the caller's array, or to JAX."""

import numpy as np
import posenc
import pytest
from expected import assert_rounded, assert_same, normal, sinusoids

PAPER = posenc.Sinusoidal(8)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_table_goes_to_out_in_its_dtype(client, dtype):
    whole = np.full((7, 8), 9, dtype)
    out = whole[1:6]
    assert client.table(PAPER, range(5), out=out) is out
    assert_rounded(out, sinusoids(range(5), 8))
    assert (whole[[0, 6]] == 9).all()


def test_a_table_from_the_disk_cache_goes_to_out(server, folder):
    with posenc.Client(server.address, cache_dir=folder) as client:
        for _ in range(2):
            out = np.zeros((5, 8), "f4")
            assert client.table(PAPER, range(5), out=out) is out
            assert_rounded(out, sinusoids(range(5), 8))
        with pytest.raises(posenc.InvalidArgumentError, match="out is float32"):
            client.table(PAPER, range(5), out=np.zeros((4, 8), "f4"))


def test_embeddings_go_to_out(client):
    x, out = normal(2, 3, 8), np.empty((2, 3, 8), "f4")
    table = sinusoids(range(3), 8).astype("f4")
    assert client.encode(x, PAPER, out=out) is out
    assert_same(out, x + table)
    client.store.publish("words", token=x[0])
    assert_same(client.embed([2, 1, 0], "words", PAPER, out=out[0]), x[0, ::-1] + table)


def test_a_uint16_array_takes_the_bits_of_bfloat16(client):
    out = client.table(posenc.Sinusoidal(2), range(2), out=np.empty((2, 2), "u2"))
    assert out.tolist() == [[0, 0x3F80], [0x3F57, 0x3F0A]]


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros((4, 8), "f4"), r"out is float32 \[4, 8\], but .* float32 \[3, 8\]"),
        (np.zeros(24, "f4"), r"out is float32 \[24\]"),
        (np.zeros((3, 8), "f8"), "out is float64 .* result is float32"),
        (np.zeros((3, 8), "u1"), "out has the dtype uint8"),
        (np.zeros((8, 3), "f4").T, "out is not C-contiguous"),
        (np.zeros((3, 16), "f4")[:, ::2], "out is not C-contiguous"),
        (np.zeros((3, 8), ">f4"), "byte-swapped"),
        (np.zeros(97, "u1")[1:].view("f4").reshape(3, 8), "unaligned"),
        (read_only(np.zeros((3, 8), "f4")), "out is read-only"),
        ([[0.0] * 8] * 3, "out is a list"),
    ],
)
def test_an_unusable_out_raises_before_anything_is_written(client, out, message):
    with pytest.raises(posenc.InvalidArgumentError, match=message):
        client.table(PAPER, range(3), "float32", out=out)
    with pytest.raises(posenc.InvalidArgumentError, match=message):
        client.encode(normal(3, 8), PAPER, out=out)
    assert not np.any(out)


def test_out_may_not_overlap_an_input(client):
    memory = np.ones((4, 8))
    for x, out in [(memory, memory), (memory[1:], memory[:3]), (memory[::-1], memory)]:
        with pytest.raises(posenc.InvalidArgumentError, match="shares memory with x"):
            client.encode(x, PAPER, out=out)
    with pytest.raises(posenc.InvalidArgumentError, match="memory with positions"):
        client.table(PAPER, memory[:, 0], out=memory)
    assert (memory == 1).all()
    client.encode(memory[::3], PAPER, out=memory[1:3])  # Around it is not over it.


def test_a_tensor_is_written_in_place(client, torch):
    out = torch.zeros(3, 8, dtype=torch.bfloat16)
    weight = torch.ones(3, 8, requires_grad=True)
    loss = (weight * out).sum()
    assert client.table(PAPER, range(3), out=out) is out
    assert torch.equal(out, torch.tensor(sinusoids(range(3), 8)).bfloat16())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    for bad, message in [(weight, "requires a gradient"), (out.to("meta"), "on meta")]:
        with pytest.raises(posenc.InvalidArgumentError, match=message):
            client.table(PAPER, range(3), out=bad)
    with pytest.raises(posenc.InvalidArgumentError, match="shares memory with x"):
        client.encode(out, PAPER, out=out)


def test_a_tensor_from_inference_mode_is_written_too(client, torch):
    with torch.inference_mode():
        out = torch.empty(3, 8)
    assert_rounded(
        client.table(PAPER, range(3), out=out).numpy(), sinusoids(range(3), 8)
    )


def test_out_and_another_framework_conflict(client):
    with pytest.raises(posenc.InvalidArgumentError, match="framework is 'jax'"):
        client.table(PAPER, range(3), framework="jax", out=np.empty((3, 8)))


def test_results_come_as_jax_arrays(client, jax):
    exact = sinusoids(range(3), 8)
    for dtype in (jax.numpy.float32, jax.numpy.bfloat16):
        table = client.table(PAPER, range(3), dtype, framework="jax")
        assert isinstance(table, jax.Array)
        assert_same(np.asarray(table), exact.astype(dtype))
        encoded = client.encode(0 * table, PAPER, framework="jax")
        assert isinstance(encoded, jax.Array) and (encoded == table).all()
    ids = client.build_positions(segments=[2, 1], framework="jax").ids
    assert ids.tolist() == [0, 1, 0]


def test_jax_narrows_no_result_silently(client, jax):
    with pytest.raises(posenc.FailedPreconditionError, match="jax_enable_x64"):
        client.table(PAPER, range(3), "float64", framework="jax")
    with pytest.raises(posenc.FailedPreconditionError, match="jax_enable_x64"):
        client.build_positions([1], offsets=[2**40], framework="jax")


@pytest.mark.parametrize("mode", ["add", "concat"])
def test_a_result_too_large_for_the_processor_s_cache_is_whole(local, mode):
    x = np.resize(normal(999, dtype="float16"), (1701, 999, 11))  # Past 32 MiB.
    table = sinusoids(range(999), 12)[:, :11].astype("f2")
    spec = posenc.Sinusoidal(11, frequency_shift=-0.5)  # Spaced as for a width of 12.
    expected = x + table
    if mode == "concat":
        expected = np.concatenate([x, np.broadcast_to(table, x.shape)], -1)
    memory = np.full(expected.size + 2, 9, "f2")
    out = memory[1:-1].reshape(expected.shape)
    assert_same(local.encode(x, spec, mode=mode, out=out), expected)
    assert memory[0] == memory[-1] == 9
