"""Encode, Embed and BuildPositions."""

import tracemalloc

import numpy as np
import posenc
import pytest
from expected import angles, assert_same, normal, sinusoids

PAPER = posenc.Sinusoidal(8)
IMAGE = posenc.Grid([posenc.GridAxis(4, 2), posenc.GridAxis(4, 3)])


def added(x, positions):
    return x + sinusoids(positions, x.shape[-1]).astype(x.dtype)


@pytest.mark.parametrize(
    "x",
    [
        normal(5, 8),
        normal(2, 5, 8, dtype="float16"),
        normal(8, 5, 2).T,
        normal(4, 10, 16)[::2, ::-2, ::2],
        normal(2, 3, 5, 8, dtype=">f4"),
        np.broadcast_to(normal(8), (3, 5, 8)),
        np.frombuffer(b"x" + normal(5, 8).tobytes(), "f4", offset=1).reshape(5, 8),
        normal(0, 5, 8),
        normal(2, 0, 8),
        normal(8, 40_000, 2).T,
    ],
    ids=lambda x: f"{x.dtype.str}{x.shape}{x.strides}",
)
def test_any_strides_and_byte_order_give_the_same_sum(client, x):
    plain = np.array(x, x.dtype.newbyteorder("="))
    table = client.table(PAPER, range(x.shape[-2]), plain.dtype)
    encoded = client.encode(x, PAPER, scale=4)
    assert_same(encoded, plain * 4 + table)
    assert encoded.flags.writeable


def test_tensors_of_any_stride_give_eager_pytorch_s_bits(client, torch):
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        x = torch.tensor(normal(16, 5, 2), dtype=dtype, requires_grad=True)
        x = x.permute(2, 1, 0)[..., ::2]
        encoded = client.encode(x, PAPER, torch.arange(5).flip(0), scale=3.3)
        table = torch.tensor(sinusoids(range(4, -1, -1), 8)).to(dtype)
        assert encoded.dtype == dtype and not encoded.requires_grad
        assert torch.equal(encoded, x * 3.3 + table)
    for empty in (torch.ones(2, 8, device="meta"), torch.ones(2, 8).to_sparse()):
        with pytest.raises(posenc.InvalidArgumentError, match="x is not a dense"):
            client.encode(empty, PAPER)


def test_positions_are_shared_or_per_token_or_counted_from_starts(client):
    x, each = normal(2, 3, 8), np.array([[4, 0, 9], [1, 1, 2]])
    for given, meant in [
        ({"positions": range(7, 10)}, [7, 8, 9]),
        ({"positions": [0.5, 2, 1]}, [0.5, 2, 1]),
        ({"positions": each}, each),
        ({"positions": each[:1]}, each[0]),
        ({"starts": [10, 20]}, [[10, 11, 12], [20, 21, 22]]),
        ({"starts": 5}, [5, 6, 7]),
    ]:
        assert_same(client.encode(x, PAPER, **given), added(x, meant))
    turned = client.encode(x.swapaxes(0, 1), PAPER, each.T, seq_axis=0)
    assert_same(turned, added(x, each).swapaxes(0, 1))


def test_placements_too_long_for_one_message_are_streamed(client):
    count, spec = 600_000, posenc.Sinusoidal(2)
    reals = np.arange(count) % 7 + 0.5
    x = np.zeros((2, count, 2), "f4")
    assert_same(client.encode(x, spec, reals), added(x, reals))
    starts = 2**52 + np.arange(count) % 3
    rows = client.table(spec, range(2**52, 2**52 + 4))
    encoded = client.encode(x, spec, starts=starts, seq_axis=0)
    assert_same(encoded, rows[starts - 2**52 + np.arange(2)[:, None]])


@pytest.mark.parametrize("seq_axis", [1, 2])
def test_rotation_gives_every_head_its_token_s_position(client, seq_axis):
    x, each = normal(2, 4, 3, 8), np.array([[4, 0, 9], [1, 1, 2]])
    turned = angles(each[:, None], 8)
    cos, sin = np.cos(turned).astype("f4"), np.sin(turned).astype("f4")
    u, v = x[..., :4], x[..., 4:]
    spec, x = posenc.Rotary(8, "half"), x.swapaxes(2, seq_axis)
    rotated = client.encode(x, spec, each, seq_axis=seq_axis)
    expected = np.concatenate([u * cos - v * sin, u * sin + v * cos], -1)
    assert_same(rotated, expected.swapaxes(2, seq_axis))
    back = client.encode(rotated, spec, each, seq_axis=seq_axis, inverse=True)
    np.testing.assert_allclose(back, x, atol=1e-6)


def test_coordinates_place_tokens_on_a_grid(client):
    x, cells = normal(3, 6, 8), np.argwhere(np.ones((2, 3)))
    expected = x + client.table(IMAGE)
    for positions in (None, cells, np.stack([cells] * 3)):
        assert_same(client.encode(x, IMAGE, positions), expected)


def test_a_scaling_sees_the_largest_position_of_any_sequence(client):
    def rotate(**pinned):
        scaling = posenc.DynamicScaling(2, max_length=4, **pinned)
        spec = posenc.Rotary(8, "half", scaling=scaling)
        return client.encode(normal(2, 3, 8), spec, starts=[20, 0])

    assert_same(rotate(), rotate(seq_len=23))
    assert not np.array_equal(rotate(), rotate(seq_len=22))


def test_concatenation_comes_in_pieces(client):
    x = normal(3, 40_000, 3)
    stream = client.iter_encode(x, posenc.Sinusoidal(2), mode="concat")
    assert stream.shape == (3, 40_000, 5)
    table = client.table(posenc.Sinusoidal(2), range(40_000))
    expected = np.concatenate([x, np.stack([table] * 3)], -1)
    assert_same(np.concatenate(list(stream)), expected.reshape(-1, 5))


def test_a_strided_input_is_never_copied_whole(client):
    x = np.broadcast_to(normal(64, 512), (512, 64, 512))  # 64 MiB.
    tracemalloc.start()
    try:
        rows = sum(map(len, client.iter_encode(x, posenc.Sinusoidal(512))))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rows == 512 * 64 and peak < 16 << 20


@pytest.mark.parametrize(
    ("x", "spec", "options", "message"),
    [
        (np.ones((2, 8), "u1"), PAPER, {}, "dtype uint8; use float32"),
        (np.ones((2, 8), "c8"), PAPER, {}, "dtype complex64; use one of float32"),
        (normal(8), PAPER, {}, r"shape \[8\]; use two to four axes"),
        (normal(2, 6), PAPER, {}, "width is 6, but the encoding's width is 8"),
        (normal(6, 6), IMAGE, {}, "width is 6, but the encoding's width is 8"),
        (normal(2, 6), posenc.Rotary(4, "half"), {}, "the encoding's head_dim is 4"),
        (normal(4, 8), IMAGE, {}, "4 tokens, but the grid has 6"),
        (normal(2, 8), PAPER, {"seq_axis": -1}, "seq_axis is -1"),
        (normal(2, 8), PAPER, {"mode": "sum"}, "'sum'; use 'add', 'concat' or"),
        (normal(2, 8), PAPER, {"scale": "sqrt"}, "'sqrt'; use a number"),
        (normal(2, 8), PAPER, {"positions": range(3)}, r"\[3\], but .* have 2 tokens"),
        (normal(2, 2, 8), IMAGE, {"positions": np.eye(2)}, "on a third axis"),
        (normal(2, 2, 8), PAPER, {"starts": [1, 2, 3]}, "each of the 2 sequences"),
        (normal(2, 8), PAPER, {"starts": [0.5]}, "dtype float64; use integers"),
        (normal(2, 8), PAPER, {"starts": 0, "positions": [0, 1]}, "give one"),
    ],
)
def test_bad_embeddings_raise_before_anything_is_sent(
    relay, relayed, x, spec, options, message
):
    with pytest.raises(posenc.InvalidArgumentError, match=message):
        relayed.encode(x, spec, **options)
    assert relay.calls == []


def test_an_error_while_reading_the_input_reaches_the_caller(client, monkeypatch):
    def fail(*_):
        raise MemoryError("no room for a chunk")

    monkeypatch.setattr(np, "ascontiguousarray", fail)
    with pytest.raises(MemoryError, match="no room for a chunk"):
        list(client.iter_encode(normal(2, 8), PAPER))
    with pytest.raises(MemoryError, match="no room for a chunk"):
        client.store.publish("table", normal(2, 8))
    assert client.store.list() == []


def test_embed_adds_token_type_and_position_rows(client):
    token, types, position = normal(9, 8), normal(2, 8), normal(6, 8)
    first = client.store.publish("bert", position, token=token, token_type=types)
    ids, kinds = np.array([[3, 8, 0], [1, 1, 2]], "u2"), np.array([[0, 0, 1]] * 2)
    expected = token[ids] * 2 + types[kinds] + position[[[0, 1, 2], [3, 4, 5]]]
    options = {"token_types": kinds, "scale": 2, "starts": [0, 3]}
    assert_same(client.embed(ids, "bert", **options), expected)

    client.store.publish("bert", token=np.zeros_like(token))
    pieces = list(client.iter_embed(ids, first, **options))
    assert_same(np.concatenate(pieces), expected.reshape(6, 8))


def test_embed_skips_padding_under_a_computed_spec(client):
    token = normal(9, 8)
    client.store.publish("words", token=token)
    mask = [False, True, True]
    embedded = client.embed([0, 4, 5], "words", PAPER, mask=mask, starts=0)
    assert_same(embedded, added(token[[0, 4, 5]], [0, 0, 1]))
    with pytest.raises(posenc.InvalidArgumentError, match=r"\[2\]; use .* \[3\]"):
        client.embed([0, 4, 5], "words", PAPER, mask=[1, 1])
    with pytest.raises(posenc.InvalidArgumentError, match="float64; use integers"):
        client.embed([0.0], "words", PAPER)
    with pytest.raises(posenc.InvalidArgumentError, match="99"):
        client.embed([99], "words", PAPER)


def test_ids_and_vectors_are_of_the_input_s_kind(client, torch):
    client.store.publish("m", torch.ones(4, 2), token=torch.eye(2).bfloat16())
    embedded = client.embed(torch.tensor([1, 0]), "m")
    assert torch.equal(embedded, torch.tensor([[1, 2], [2, 1]]).bfloat16())
    ids = client.build_positions(torch.tensor([[False, True, True]])).ids
    assert torch.equal(ids, torch.tensor([[0, 0, 1]]))


def test_position_ids_come_from_masks_segments_and_spans(client):
    mask = np.array([[0, 1], [1, 1], [1, 0]], bool).T
    masked = client.build_positions(mask, offsets=[5, 0])
    assert_same(masked.ids, np.array([[0, 5, 6], [0, 1, 0]]))

    packed = client.build_positions(
        segments=[8, 4], shard=posenc.Shard(0, 2, zigzag=True)
    )
    assert packed.ids.tolist() == [0, 1, 6, 7, 0, 3]
    assert packed.boundaries == (0, 8, 12)
    assert [token for run in packed.token_runs for token in run] == [0, 1, 6, 7, 8, 11]

    media = client.build_positions(spans=[1, posenc.VisualSpan(1, 2), 0, 1])
    assert media.ids.tolist() == [[0, 0, 0], [1, 1, 1], [1, 1, 2], [3, 3, 3]]
    assert media.next_position == 4

    noisy = client.build_positions(
        segments=[9], noise=posenc.PositionNoise(1, jitter=0.25)
    )
    assert 0 < np.abs(noisy.ids - np.arange(9)).max() <= 0.25
    assert client.build_positions(segments=[]).ids.shape == (0,)
    with pytest.raises(posenc.InvalidArgumentError, match="exactly one of"):
        client.build_positions([1], segments=[1])
