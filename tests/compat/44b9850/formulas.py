"""The inputs of the tests, and their expected results in NumPy."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

_random = np.random.RandomState(0)  # NumPy keeps this generator's values forever.
X = _random.randn(2, 4, 8).astype(np.float32)  # [batch, seq, dim]
ROWS = _random.randn(6, 8).astype(np.float32)  # The stored table "words" has
TOKENS = _random.randn(10, 8).astype(np.float32)  # these three tensors.
TYPES = _random.randn(2, 8).astype(np.float32)
IDS = np.array([[5, 0, 2, 9], [1, 1, 7, 3]])
MASK = np.array([[0, 0, 1, 1], [1, 1, 1, 1]])
P = np.arange(4)

LLAMA = {
    "model_type": "llama",
    "hidden_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "max_position_embeddings": 64,
    "rope_theta": 500.0,
}
WHISPER = {"model_type": "whisper", "d_model": 8}
T5 = {"model_type": "t5", "num_heads": 2}


def assert_close(actual, expected, tolerance=1e-6):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def bfloat16_bits(values):
    bits = np.asarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def bfloat16(values):
    return (bfloat16_bits(values).astype(np.uint32) << 16).view(np.float32)


def frequencies(dim=8, base=1e4, shift=0):
    return base ** (-np.arange((dim + 1) // 2) / (dim / 2 - shift))


def sinusoidal(positions=P, dim=8, layout="interleaved", **options):
    angles = np.multiply.outer(positions, frequencies(dim, **options))
    sin, cos = np.sin(angles), np.cos(angles)
    if layout == "interleaved":
        return np.stack([sin, cos], -1).reshape(*angles.shape[:-1], -1)[..., :dim]
    return np.concatenate([sin, cos] if layout == "sin_cos" else [cos, sin], -1)


def grid(first, second, layout="sin_cos", **options):
    return np.hstack([sinusoidal(p, 4, layout, **options) for p in (first, second)])


def rope(positions=P, speeds=None):
    speeds = frequencies() if speeds is None else speeds
    angles = np.multiply.outer(positions, speeds)
    return np.stack([np.cos(angles), np.sin(angles)], -2)


def rotate(x, table, pairing="half", start=0):
    cos, sin, pair = table[..., 0, :], table[..., 1, :], np.arange(table.shape[-1])
    i, j = (pair, pair + len(pair)) if pairing == "half" else (2 * pair, 2 * pair + 1)
    a, b, result = x[..., start + i], x[..., start + j], x.astype(np.float64)
    result[..., start + i], result[..., start + j] = (
        a * cos - b * sin,
        b * cos + a * sin,
    )
    return result


def alibi(distances, heads, max_bias=8):
    """For a number of heads that is a power of two."""
    slopes = 2 ** (-max_bias * np.arange(1, heads + 1) / heads)
    return np.multiply.outer(distances, slopes)


def t5(distances, stack, buckets=32, max_distance=128):
    first, size = 0, np.maximum(-distances, 0)
    if stack == "encoder":
        buckets //= 2
        first, size = (distances > 0) * buckets, abs(distances)
    exact = buckets // 2
    far = np.log(np.maximum(size, 1) / exact) / np.log(max_distance / exact)
    far = np.minimum(exact + (far * (buckets - exact)).astype(int), buckets - 1)
    return first + np.where(size < exact, size, far)


def enlarge(rows, length, cubic=False, align_corners=False, antialias=False):
    """PyTorch's `interpolate` along the first axis, to more rows."""
    n, out = len(rows), np.arange(length)
    centres = (out + 0.5) * n / length - 0.5
    if align_corners:
        centres = out * (n - 1) / (length - 1)
    taps = np.arange(n) if antialias else np.arange(-2, n + 2)
    z, a = abs(taps - centres[:, None]), -0.5 if antialias else -0.75
    weights = np.maximum(1 - z, 0)
    if cubic:
        near, far = (a + 2) * z**3 - (a + 3) * z**2 + 1, z**3 - 5 * z**2 + 8 * z - 4
        weights = np.select([z <= 1, z < 2], [near, a * far])
    weights /= weights.sum(1, keepdims=True)
    return np.tensordot(weights, rows[np.clip(taps, 0, n - 1)], 1)


def _splitmix64(state, index):
    z = (state + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def _unit(state, index):
    return (_splitmix64(state, index) >> 11) * 2.0**-52 - 1


def noisy_ids(length, seed, max_offset, jitter):
    state = _splitmix64(seed, 0)
    offset = _splitmix64(state, 0) * (max_offset + 1) >> 64
    return [i + offset + jitter * _unit(state, i + 1) for i in range(length)]


def normal(rows, dim, seed=0, stddev=0.02):
    def draw(state, i=0):
        u, v = _unit(state, i), _unit(state, i + 1)
        s = u * u + v * v
        return u * math.sqrt(-2 * math.log(s) / s) if 0 < s < 1 else draw(state, i + 2)

    values = [draw(_splitmix64(seed, element)) for element in range(rows * dim)]
    return stddev * np.reshape(values, (rows, dim))


def save_safetensors(path, tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        offsets = [len(data), len(data) + values.nbytes]
        header[name] = {"dtype": "F32", "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


def load_safetensors(path, name):
    """A tensor and the metadata. bfloat16 comes as its bits."""
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    dtype = {"F32": "f4", "BF16": "u2", "I64": "i8"}[header[name]["dtype"]]
    values = np.frombuffer(data[start:][slice(*header[name]["data_offsets"])], dtype)
    return values.reshape(header[name]["shape"]), header.get("__metadata__")


def write_models():
    for name, config in {"llama": LLAMA, "t5": T5, "whisper": WHISPER}.items():
        Path(name).mkdir(exist_ok=True)
        Path(name, "config.json").write_text(json.dumps(config))


class Encoding(NamedTuple):
    flags: str
    rows: np.ndarray  # At consecutive positions from `start`.
    start: int = 0


def _json(**family):
    return f"--spec '{json.dumps(family)}'"


def _rotary(**fields):
    return _json(rotary={"head_dim": 8, "pairing": "PAIRING_HALF", **fields})


def _encodings():
    f, (y, x), far = frequencies(), np.divmod(P, 2), np.arange(-30, 30)
    llama3 = np.clip((100 * f / (2 * np.pi) - 1) / 3, 0, 1)
    low, high = np.log(1000 / (2 * np.pi * np.array([16, 2]))) * 4 / np.log(1e4)
    yarn = np.clip((P - low) / (high - low), 0, 1)
    yarn_amplitude = (1 + 0.2 * np.log(4)) / (1 + 0.1 * np.log(4))
    float32_angles = np.float32(P + 100_000)[:, None] * np.float32(f)
    axis = {"dim": 4, "length": 2, "position_divisor": 2, "normalize": True}
    rotary = "--rotary --dim 8 --pairing"
    stretch = "--learned words --past-end interpolate"
    return {
        "paper": ("--dim 8", sinusoidal()),
        "sinusoidal": (
            "--dim 8 --base 100 --layout sin-cos --frequency-shift 1"
            " --position-scale 0.5 --position-offset 2 --amplitude 3 --padding-row 3",
            3
            * sinusoidal((P + 2) / 2, 8, "sin_cos", base=100, shift=1)
            * (P != 1)[:, None],
        ),
        "whisper": (
            "--model whisper --layer-type encoder",
            sinusoidal(P, 8, "sin_cos", shift=1),
        ),
        "odd_sine": (
            "--dim 7 --odd-rule extra-sine --layout interleaved",
            sinusoidal(P, 7),
        ),
        "odd_zero": (
            "--dim 7 --odd-rule zero --layout cos-sin",
            np.pad(sinusoidal(P, 6, "cos_sin"), [(0, 0), (0, 1)]),
        ),
        "grid": (
            "--dim 8 --grid 2x2 --axis-order xy --class-rows 1",
            np.pad(grid(x, y), [(1, 0), (0, 0)]),
        ),
        "grid_scaled": (
            "--dim 8 --grid 2x2 --axis-order yx --base 100 --layout interleaved"
            " --position-scale 2 --position-offset 1 --amplitude 3",
            3 * grid(2 * y + 2, 2 * x + 2, "interleaved", base=100),
        ),
        "grid_normalized": (
            _json(grid={"axes": [{**axis, "normalize_epsilon": 0.5}] * 2}),
            grid(y / 5, x / 5),
        ),
        "rope": (f"{rotary} half --compatibility exact", rope()),
        "rope_partial": (
            f"{rotary} interleaved --base 100 --rotary-dim 4 --amplitude 2",
            2 * rope(P, frequencies(4, 100)),
        ),
        "rope_start": (_rotary(rotary_start=4), rope(P, frequencies(4))),
        "rope_float32": (
            f"{rotary} half --compatibility transformers-float32",
            rope(float32_angles.astype(np.float64), 1),
            100_000,
        ),
        "rope_frequencies": (
            f"{rotary} half --frequencies 1,0.5,0.25,0.125",
            rope(P, 0.5**P),
        ),
        "rope_linear": (_rotary(linear={"factor": 4}), rope(P / 4)),
        "rope_dynamic": (
            _rotary(dynamic={"factor": 2, "max_length": 4}) + " --seq-len 8",
            rope(P, frequencies(8, 1e4 * 3 ** (8 / 6))),
        ),
        "rope_llama3": (
            _rotary(
                llama3=dict(
                    factor=8, original_length=100, low_freq_factor=1, high_freq_factor=4
                )
            ),
            rope(P, f * (llama3 + (1 - llama3) / 8)),
        ),
        "rope_yarn": (
            _rotary(
                yarn=dict(factor=4, original_length=1000, beta_fast=16, beta_slow=2)
                | dict(truncate=False, mscale=2, mscale_all_dim=1)
            ),
            yarn_amplitude * rope(P, f * (1 - yarn + yarn / 4)),
        ),
        "rope_longrope": (
            _rotary(
                longrope=dict(factor=4, original_length=4, seq_len=8)
                | dict(short_factors=[1, 1, 1, 1], long_factors=[1, 2, 3, 4])
                | dict(short_amplitude=2, long_amplitude=3)
            ),
            3 * rope(P, f / (P + 1)),
        ),
        "rope_proportional": (
            _rotary(proportional={"turning_pairs": 2, "factor": 2}),
            rope(P, f / 2 * (P < 2)),
        ),
        "llama": ("--model llama", rope(P, frequencies(8, 500))),
        "alibi": ("--alibi --heads 8", alibi(P - 3, 8), -3),
        "alibi_slice": (
            "--alibi --heads 8 --first-head 2 --head-count 4",
            alibi(P, 8)[:, 2:6],
        ),
        "alibi_max_bias": (_json(alibi={"heads": 4, "max_bias": 4}), alibi(P, 4, 4)),
        "alibi_falcon": (
            "--alibi --heads 16 --compatibility falcon-bfloat16",
            bfloat16(np.outer(bfloat16(P + 300), bfloat16(alibi(1, 16)))),
            300,
        ),
        "t5_encoder": ("--t5 --layer-type encoder", t5(far, "encoder"), -30),
        "t5_decoder": (
            "--model t5/config.json --layer-type decoder",
            t5(far, "decoder"),
            -30,
        ),
        "t5_small": (
            _json(
                t5_buckets=dict(stack="T5_STACK_DECODER", buckets=8, max_distance=21)
            ),
            t5(far, "decoder", 8, 21),
            -30,
        ),
        "learned": ("--learned words@1 --past-end refuse", ROWS),
        "learned_clamp": (
            "--learned words --past-end clamp",
            ROWS[[0, 1, 2, 3, 4, 5, 5, 5]],
        ),
        "learned_linear": (
            f"{stretch} --filter linear --align-corners --seq-len 9",
            enlarge(ROWS, 9, align_corners=True)[:8],
        ),
        "learned_bicubic": (
            f"{stretch} --filter bicubic --antialias",
            enlarge(ROWS, 8, cubic=True, antialias=True),
        ),
    }


# released.json has the release's spec and fingerprint for each.
ENCODINGS = {name: Encoding(*case) for name, case in _encodings().items()}
