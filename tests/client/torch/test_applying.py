"""Eager results on the CPU are the server's, and gradients are right."""

import itertools
import math

import posenc
import pytest
import torch
from posenc.torch import AlibiBias, LearnedEncoding, RotaryEncoding, SinusoidalEncoding
from tensors import DTYPES, KINDS, assert_same_bits, build, sample, table

# The shape before the last axis, the sequence axis and the batch's size.
LAYOUTS = [
    ((7,), -2, None),
    ((3, 7), -2, 3),
    ((7, 3), 0, 3),
    ((7, 7), 0, 7),
    ((3, 2, 7), 2, 3),
    ((3, 7, 2), 1, 3),
    ((7, 3, 2), 0, 3),
]
ROTARY_SPECS = [
    posenc.Rotary(24, "half"),
    posenc.Rotary(24, "interleaved", base=500),
    posenc.Rotary(24, "half", rotary_dim=8, rotary_start=3),
    posenc.Rotary(24, "interleaved", rotary_start=4),
    posenc.Rotary(24, "half", scaling=posenc.YarnScaling(4, 32)),
    posenc.Rotary(24, "half", scaling=posenc.DynamicScaling(2, 16, seq_len=50)),
    posenc.Rotary(24, "half", compatibility="transformers_float32"),
]


def check_against_encode(client, spec, make, width, **options):
    for dtype, (outer, seq_axis, batch) in itertools.product(DTYPES, LAYOUTS):
        module = make(seq_axis).to(dtype)
        x = torch.randn(width, *outer).to(dtype).movedim(0, -1)

        def remote(*positions, x=x, seq_axis=seq_axis, **placement):
            return client.encode(
                x, spec, *positions, seq_axis=seq_axis, **placement, **options
            )

        if not isinstance(spec, posenc.Grid):  # It takes only the whole grid.
            assert_same_bits(module(x), remote())
        assert_same_bits(module(x, start=43), remote(range(43, 50)))
        shared = torch.randint(50, (7,))
        assert_same_bits(module(x, shared), remote(shared))
        if batch:
            one, each = shared[None].int(), torch.randint(50, (batch, 7))
            if seq_axis == 0:
                one, each = one.T, each.T
            assert_same_bits(module(x, one), remote(shared))
            assert_same_bits(module(x, each), remote(each))


@pytest.mark.parametrize(
    "spec",
    [
        posenc.Sinusoidal(24),
        posenc.Sinusoidal(24, layout="sin_cos", position_offset=2, padding_row=3),
        posenc.Grid([posenc.GridAxis(12, 7), posenc.GridAxis(12, 7)], class_rows=1),
    ],
)
@pytest.mark.parametrize("mode", ["add", "concat"])
def test_sinusoidal_equals_encode(client, spec, mode):
    options = {"mode": mode, "scale": 24**0.5}

    def make(axis):
        return SinusoidalEncoding(
            spec=spec, max_length=50, seq_axis=axis, client=client, **options
        )

    check_against_encode(client, spec, make, 24 if mode == "add" else 5, **options)


@pytest.mark.parametrize("spec", ROTARY_SPECS)
def test_rotary_equals_encode(client, spec):
    def make(axis):
        return RotaryEncoding(spec=spec, max_length=50, seq_axis=axis, client=client)

    check_against_encode(client, spec, make, 24)


def test_learned_equals_encode(client):
    client.store.publish("t", torch.randn(52, 24), rules=posenc.RowRules(offset=2))

    def make(axis):
        return LearnedEncoding("t", scale=1.7, seq_axis=axis, client=client)

    check_against_encode(client, posenc.Learned("t"), make, 24, scale=1.7)


@pytest.mark.parametrize(
    "axes",
    [
        posenc.RotaryAxes("sections", [2, 4, 6]),
        posenc.RotaryAxes("interleaved", [7, 3, 2]),
        posenc.RotaryAxes("restarted", [2, 5, 5]),
        posenc.RotaryAxes("dealt", [6, 6]),
    ],
)
def test_rotary_with_axes_equals_encode(client, axes):
    spec = posenc.Rotary(24, "half", axes=axes)
    module = RotaryEncoding(spec=spec, max_length=50, seq_axis=2)
    x = torch.randn(2, 3, 7, 24).bfloat16()
    for shape in [(7,), (2, 7)]:
        at = torch.randint(50, (*shape, len(axes.pairs)))
        assert_same_bits(module(x, at), client.encode(x, spec, at, seq_axis=2))
    if axes.split in ("sections", "interleaved"):
        assert_same_bits(module(x), client.encode(x, spec, seq_axis=2))
    else:
        with pytest.raises(posenc.InvalidArgumentError, match="positions is missing"):
            module(x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_alibi_adds_the_servers_row_for_each_distance(client, dtype):
    """Encode takes no attention bias, so the sum is made here."""
    spec = posenc.Alibi(12, first_head=7, head_count=4)
    module = AlibiBias(spec=spec, max_length=300).to(dtype)
    scores = torch.randn(4, 9, 300).to(dtype)
    distances = -(torch.arange(300) - torch.arange(291, 300)[:, None]).abs()
    rows = table(client, spec, distances.flatten(), dtype)
    assert_same_bits(module(scores), scores + rows.T.view(4, 9, 300))


def test_the_one_line_gives_the_papers_table(server):
    row = SinusoidalEncoding(dim=4, max_length=8)(torch.zeros(1, 8, 4))[0, 7]
    expected = [math.sin(7), math.cos(7), math.sin(0.07), math.cos(0.07)]
    assert_same_bits(row, torch.tensor(expected))


def test_alibi_bias_is_minus_the_slope_times_the_distance(server):
    slopes = torch.tensor([2.0**-4, 2.0**-8])[:, None, None]
    near = torch.tensor([[1.0, 0, 1], [2, 1, 0]])
    assert torch.equal(AlibiBias(2, 8).bias(2, 3), -slopes * near)
    near[0, 2] = math.inf
    assert torch.equal(AlibiBias(2, 8, causal=True).bias(2, 3), -slopes * near)

    # Only distances count, so positions may lie past max_length.
    queries, keys = torch.tensor([[100], [104]]), torch.tensor([100, 103, 107])
    far = torch.tensor([[0.0, 3, 7], [4, 1, 3]])[:, None, None]
    assert torch.equal(AlibiBias(2, 8).bias(queries, keys), -slopes * far)
    assert torch.equal(
        AlibiBias(2, 8)(torch.ones(2, 2, 1, 3), queries, keys), 1 - slopes * far
    )


@pytest.mark.parametrize("causal", [False, True])
def test_alibi_counts_give_what_their_positions_do(server, causal):
    alibi, at = AlibiBias(3, 6, causal=causal), torch.arange(6)
    for queries, keys in itertools.combinations_with_replacement(range(7), 2):
        bias = alibi.bias(queries, keys)
        assert bias.is_contiguous()
        assert torch.equal(bias, alibi.bias(at[keys - queries : keys], at[:keys]))


def test_alibi_bias_is_a_mask_for_attention(server):
    q, k, v = torch.randn(3, 2, 4, 6, 8)
    alibi = AlibiBias(4, 6, causal=True)
    torch.testing.assert_close(
        torch.nn.functional.scaled_dot_product_attention(q, k, v, alibi.bias(6)),
        alibi(q @ k.mT / 8**0.5).softmax(-1) @ v,
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("positions", [None, torch.tensor([3, 0, 3, 9, 1])])
def test_gradcheck(server, kind, positions):
    module = build(kind).double()
    names = [name for name, _ in module.named_parameters()]
    assert names == (["weight"] if kind == "learned" else [])

    def apply(x, *weights):
        named = dict(zip(names, weights, strict=True))
        return torch.func.functional_call(module, named, (x, positions))

    x = sample(kind, dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradcheck(apply, (x, *module.parameters()))


def test_the_gradient_of_a_rotation_is_the_inverse_rotation(client):
    spec = posenc.Rotary(24, "half", amplitude=1.25)
    x, upstream = torch.randn(9, 24, requires_grad=True), torch.randn(9, 24)
    RotaryEncoding(spec=spec, max_length=9)(x).backward(upstream)
    assert_same_bits(x.grad, client.encode(upstream, spec, inverse=True))


@pytest.mark.parametrize("kind", KINDS)
def test_training_can_follow_inference_mode(server, kind):
    with torch.inference_mode(kind != "learned"):
        module = build(kind)
    x = sample(kind, dtype=torch.bfloat16).requires_grad_()
    with torch.inference_mode():
        module(x)
    module(x).sum().backward()
    assert x.grad.abs().sum() > 0


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_sequence_stays_empty(server, kind):
    x = sample(kind, length=0)
    assert build(kind)(x).shape == x.shape
    assert build(kind)(x, torch.zeros(0, dtype=torch.int64)).shape == x.shape


def test_float64_input_gets_the_float64_table_once_it_is_asked_for(client):
    spec, zeros = posenc.Sinusoidal(8), torch.zeros(16, 8, dtype=torch.float64)
    single, double = (table(client, spec, range(16), DTYPES[i]) for i in (0, 3))
    plain = SinusoidalEncoding(8, 16)
    assert_same_bits(SinusoidalEncoding(8, 16, dtype=torch.float64)(zeros), double)
    assert_same_bits(plain(zeros), single.double())
    assert_same_bits(plain.double()(zeros), double)


@pytest.mark.parametrize(
    ("pairing", "axes"),
    [
        ("half_per_axis", posenc.RotaryAxes("restarted", [3, 3])),
        ("half", posenc.RotaryAxes("dealt", [3, 3], pair_axes=[1, 0] * 3)),
        ("interleaved", posenc.RotaryAxes("sections", [4, 2], pair_axes=[1, 0, 0] * 2)),
    ],
)
def test_rotary_with_an_order_of_its_own_equals_encode(client, pairing, axes):
    spec = posenc.Rotary(12, pairing, axes=axes, reversed=True)
    module = RotaryEncoding(spec=spec, max_length=50)
    x, at = torch.randn(2, 7, 12), torch.randint(50, (7, 2))
    assert_same_bits(module(x, at), client.encode(x, spec, at))
