"""What the tests of posenc.torch share."""

import posenc
import torch
from posenc.torch import AlibiBias, LearnedEncoding, RotaryEncoding, SinusoidalEncoding

DTYPES = [torch.float32, torch.bfloat16, torch.float16, torch.float64]
KINDS = ["sinusoidal", "learned", "rotary", "alibi"]
FIXED_KINDS = ["sinusoidal", "rotary", "alibi"]


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = [t.detach().contiguous().view(torch.uint8) for t in (actual, expected)]
    assert torch.equal(*bits), f"{(actual != expected).sum()} values differ"


def table(client, spec, positions, dtype):
    name = str(dtype).removeprefix("torch.")
    return client.table(spec, positions, name, framework="torch")


def build(kind, max_length=16, **options):
    """A small module that takes `sample(kind)`."""
    if kind == "sinusoidal":
        return SinusoidalEncoding(8, max_length, scale=3, **options)
    if kind == "learned":
        return LearnedEncoding("t", max_length, dim=8, create=True, scale=3, **options)
    if kind == "rotary":
        spec = posenc.Rotary(8, "interleaved", rotary_dim=4, rotary_start=2)
        return RotaryEncoding(spec=spec, max_length=max_length, **options)
    return AlibiBias(3, max_length, **options)


def sample(kind, length=5, dtype=torch.float32):
    return torch.randn(3, length, length if kind == "alibi" else 8).to(dtype)
