"""Faults in positional encodings, rebuilt in NumPy from public bug reports.

Each case keeps the report's faulty step. Its data is random, and its sizes and
other settings are stand-ins where the report gives none. The expected codes are
model-labelled, from the meaning of each bug and without running `diagnose` on it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy_encodings import arrange, round_to, spec_flags


@dataclass(frozen=True)
class Dumps:
    """The flags of `posenc diagnose`, and arrays by flag. "" is the subject."""

    flags: list[str]
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True)
class Reported:
    """`build(True)` has the fault, and `build(False)` comes from correct code.

    Any of `codes` is a right first finding.
    """

    name: str
    source: str
    codes: tuple[str, ...]
    build: Callable[[bool], Dumps]


REPORTED: list[Reported] = []


def reported(source, *codes):
    def register(build):
        REPORTED.append(Reported(build.__name__, source, codes, build))
        return build

    return register


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def ladder(dim, base=10000.0):
    return (base ** (-np.arange(0, dim, 2) / dim)).astype(np.float32)


def angles_at(positions, frequencies):
    return np.asarray(positions, np.float32)[..., None] * np.float32(frequencies)


def sinusoids(positions, frequencies, layout="interleaved"):
    angles = angles_at(positions, frequencies)
    return arrange(layout, np.sin(angles), np.cos(angles))


def learned_table(seed, rows, dim):
    """Like a trained table: small values, and rows that resemble their neighbours."""
    table = normal(seed, rows, dim)
    for row in range(1, rows):
        table[row] = 0.9 * table[row - 1] + 0.44 * table[row]
    return 0.05 * table


def rotary_flags(head_dim, pairing="half", **fields):
    pairing = "PAIRING_" + pairing.upper()
    return spec_flags(rotary={"head_dim": head_dim, "pairing": pairing, **fields})


def cos_and_sin(angles, amplitude=1.0):
    """Two dumps, each repeated in halves."""
    angles = np.concatenate([angles, angles], -1)
    return {"": amplitude * np.cos(angles), "--sines": amplitude * np.sin(angles)}


def rotate(x, angles, pairing="half"):
    cos, sin = np.cos(angles), np.sin(angles)
    if pairing == "half":
        a, b = np.split(x, 2, -1)
        return np.concatenate([a * cos - b * sin, a * sin + b * cos], -1)
    a, b = x[..., ::2], x[..., 1::2]
    return arrange("interleaved", a * cos - b * sin, a * sin + b * cos)


def yarn_ramp(dim, base, length, truncate):
    """The share of each pair's frequency that is interpolated."""
    low, high = (dim / 2 * math.log(length / (2 * math.pi * n), base) for n in (32, 1))
    if truncate:
        low, high = math.floor(low), math.ceil(high)
    return np.clip((np.arange(dim // 2) - low) / (high - low), 0, 1)


def multimodal_ids(*spans):
    """(t, y, x) of each token. A span is a text's length or an image's shape."""
    ids, start = [], 0
    for span in spans:
        if isinstance(span, int):
            block = np.repeat(np.arange(span)[:, None], 3, 1)
        else:
            block = np.indices((1, *span)).reshape(3, -1).T
        ids.append(start + block)
        start += block.max() + 1
    return np.concatenate(ids)


def alibi_slopes(heads):
    return (2 ** (-8 * np.arange(1, heads + 1) / heads)).astype(np.float32)


# Sinusoidal tables


@reported(
    "https://github.com/jadore801120/attention-is-all-you-need-pytorch/issues/32",
    "wrong_frequencies",
)
def exponent_counts_channels(faulty):
    """The exponent used the channel's index. It should use the pair's."""
    channels = np.arange(512)
    steps = channels if faulty else channels // 2
    angles = angles_at(np.arange(100), 10000.0 ** (-2 * steps / 512))
    table = np.where(channels % 2 == 0, np.sin(angles), np.cos(angles))
    return Dumps(spec_flags(sinusoidal={"dim": 512}), {"": table})


@reported(
    "https://github.com/DiffPoseTalk/DiffPoseTalk/issues/20",
    "constant_rows",
    "position_collision",
)
def index_in_place_of_slice(faulty):
    """The table was indexed by the length, so every token got that one row.

    It should be sliced up to the length.
    """
    x = normal(1, 2, 110, 128)
    table = sinusoids(np.arange(600), ladder(128))
    after = x + (table[110] if faulty else table[:110])
    return Dumps(spec_flags(sinusoidal={"dim": 128}), {"": after, "--before": x})


@reported(
    "https://github.com/huggingface/transformers/issues/29807",
    "mismatch",
    "corrupt_values",
)
def table_overwritten_by_random_init(faulty):
    """The model's weight initialiser replaced the sinusoids with random values.

    The table should be filled after that step.
    """
    table = sinusoids(np.arange(512), ladder(768))
    if faulty:
        table = 0.02 * normal(2, *table.shape)
    return Dumps(spec_flags(sinusoidal={"dim": 768}), {"": table})


@reported("https://github.com/flashinfer-ai/flashinfer/pull/3819", "wrong_layout")
def timestep_halves_flipped_twice(faulty):
    """A port put cosines first and then exchanged the halves as well.

    It should start with sines first, as the original does.
    """
    steps = np.arange(999, 0, -25)
    table = sinusoids(steps, ladder(256), "cos_sin" if faulty else "sin_cos")
    flags = spec_flags(sinusoidal={"dim": 256, "layout": "LAYOUT_COS_SIN"})
    return Dumps(flags, {"": np.roll(table, 128, -1), "--positions": steps})


@reported("https://github.com/kohya-ss/sd-scripts/pull/1187", "wrong_frequencies")
def timestep_frequency_shift(faulty):
    """The exponent was divided by one less than the number of pairs.

    The model was trained with no such shift.
    """
    frequencies = 10000.0 ** (-np.arange(160) / (159 if faulty else 160))
    table = sinusoids(np.arange(1000), frequencies, "cos_sin")
    flags = spec_flags(sinusoidal={"dim": 320, "layout": "LAYOUT_COS_SIN"})
    return Dumps(flags, {"": table})


# Grids


@reported("https://github.com/zju3dv/LoFTR/issues/41", "wrong_frequencies")
def floor_division_of_the_exponent(faulty):
    """Missing brackets floored the exponent's step to -1.

    Only the width should be halved.
    """
    step = -math.log(10000) / 256 // 2 if faulty else -math.log(10000) / (256 // 2)
    frequencies = np.exp(np.arange(0, 128, 2) * step)
    y, x = np.indices((15, 20))
    table = np.concatenate([sinusoids(x, frequencies), sinusoids(y, frequencies)], -1)
    grid = {
        "axes": [{"dim": 128, "length": 15}, {"dim": 128, "length": 20}],
        "channel_order": [1, 0],
        "layout": "LAYOUT_INTERLEAVED",
    }
    return Dumps(spec_flags(grid=grid), {"": table.transpose(2, 0, 1)})


@reported(
    "https://github.com/NVIDIA/physicsnemo/pull/1096", "axes_swapped", "wrong_layout"
)
def grid_blocks_stacked_in_the_other_order(faulty):
    """A rewrite exchanged the channels of x and y. They should keep their order."""
    y, x = np.indices((24, 24))
    axes = (y, x) if faulty else (x, y)
    table = np.concatenate([sinusoids(a, ladder(16), "sin_cos") for a in axes], -1)
    grid = {"axes": [{"dim": 16, "length": 24}] * 2, "channel_order": [1, 0]}
    return Dumps(spec_flags(grid=grid), {"": table.transpose(2, 0, 1)})


# Learned tables


@reported(
    "https://github.com/huggingface/sentence-transformers/pull/3879", "position_offset"
)
def reserved_rows_read_as_positions(faulty):
    """Ids from 0 were given to a table whose first two rows are reserved.

    They should start after the padding row.
    """
    table = learned_table(3, 514, 256)
    table[1] = 0
    ids = np.arange(48)
    rows = table[ids if faulty else ids + 2]
    return Dumps([], {"": rows, "--against": table[ids + 2]})


@reported(
    "https://github.com/huggingface/transformers/pull/47133",
    "wrong_position_ids",
    "position_collision",
)
def patch_coordinates_fall_a_bucket_short(faulty):
    """Fractional coordinates, shrunk by a millionth, fell into the bucket before.

    The bucket should come from integer arithmetic.
    """
    table = learned_table(4, 32 * 32, 96)
    buckets = np.arange(32)
    if faulty:
        fractions = np.float32(buckets / 32) * np.float32(1 - 1e-6)
        buckets = np.searchsorted(np.arange(1, 32) / 32, fractions, side="right")
    ids = (32 * buckets[:, None] + buckets).ravel()
    return Dumps([], {"": table[ids], "--against": table})


# ALiBi


@reported(
    "https://github.com/paiml/aprender/pull/2143",
    "wrong_frequencies",
    "wrong_amplitude",
)
def slopes_start_at_one(faulty):
    """The slopes' exponent counted heads from 0. It should count them from 1."""
    slopes = 2.0 ** -(np.arange(8) + (0 if faulty else 1))
    return Dumps(spec_flags(alibi={"heads": 8}), {"": np.float32(slopes)})


@reported(
    "https://github.com/meta-pytorch/attention-gym/pull/86",
    "wrong_amplitude",
    "wrong_position_ids",
)
def bias_rewards_distance(faulty):
    """The distance was the query's index minus the key's. It should be the reverse."""
    queries, keys = np.indices((24, 24), np.float32)
    distances = queries - keys if faulty else keys - queries
    bias = alibi_slopes(16)[:, None, None] * distances
    return Dumps(spec_flags(alibi={"heads": 16}), {"": bias})


@reported("https://github.com/vllm-project/vllm/pull/945", "position_offset")
def decode_bias_one_step_too_far(faulty):
    """Distances were measured from the context's length.

    They should be measured from the last token, which is one less.
    """
    distances = np.arange(50, dtype=np.float32) - (50 if faulty else 49)
    bias = alibi_slopes(32)[:, None, None] * distances
    return Dumps([*spec_flags(alibi={"heads": 32}), "--start", "-49"], {"": bias})


# Relative indices


@reported(
    "https://github.com/huggingface/candle/pull/1312",
    "wrong_frequencies",
    "wrong_position_ids",
)
def far_buckets_not_capped(faulty):
    """Logarithmic buckets kept growing past the largest distance.

    They should stop at the last bucket of their direction.
    """
    queries, keys = np.indices((200, 200))
    size = np.abs(keys - queries)
    far = 8 + (2 * np.log2(np.maximum(size, 8) / 8)).astype(np.int64)
    if not faulty:
        far = np.minimum(far, 15)
    buckets = np.where(size < 8, size, far) + 16 * (keys > queries)
    return Dumps(spec_flags(t5_buckets={"stack": "T5_STACK_ENCODER"}), {"": buckets})


@reported(
    "https://github.com/leondgarse/keras_cv_attention_models/issues/26", "axes_swapped"
)
def window_cells_of_the_transposed_shape(faulty):
    """The cells of a 3 x 4 window got the coordinates of a 4 x 3 one.

    The width should be the fast axis.
    """
    y, x = np.divmod(np.arange(12), 3 if faulty else 4)
    index = (y[:, None] - y + 2) * 7 + (x[:, None] - x + 3)
    flags = spec_flags(relative_index={"window": {"shape": [3, 4]}})
    return Dumps(flags, {"": np.int32(index)})


# RoPE's frequencies and tables


@reported("https://github.com/huggingface/transformers/pull/32330", "wrong_frequencies")
def scaled_frequencies_not_returned(faulty):
    """Llama 3.1's scaling was computed, but the plain frequencies were returned.

    The scaled ones should be.
    """
    plain = ladder(128, 500000.0)
    kept = np.clip((8192 * plain / (2 * math.pi) - 1) / 3, 0, 1)
    scaled = plain * (kept + (1 - kept) / 8)
    llama3 = {
        "factor": 8,
        "original_length": 8192,
        "low_freq_factor": 1,
        "high_freq_factor": 4,
    }
    flags = rotary_flags(128, base=500000, llama3=llama3)
    return Dumps(flags, {"": plain if faulty else scaled})


@reported("https://github.com/vllm-project/vllm/issues/27722", "wrong_frequencies")
def yarn_range_rounded(faulty):
    """The ends of YaRN's ramp were rounded to whole pairs.

    This model's config asks for them to be left as they are.
    """
    ramp = yarn_ramp(64, 150000, 4096, truncate=faulty)
    angles = angles_at(np.arange(2048), ladder(64, 150000.0) * (1 - ramp + ramp / 32))
    cache = (1 + math.log(32) / 10) * arrange("cos_sin", np.sin(angles), np.cos(angles))
    yarn = {"factor": 32, "original_length": 4096, "truncate": False}
    return Dumps(rotary_flags(64, base=150000, yarn=yarn), {"": cache})


@reported("https://github.com/apache/tvm/pull/18576", "wrong_frequencies")
def yarn_factor_inside_the_power(faulty):
    """YaRN's factor multiplied the base. It should divide the frequency."""
    plain = ladder(64, 150000.0)
    stretched = ladder(64, 32 * 150000.0) if faulty else plain / 32
    ramp = yarn_ramp(64, 150000, 4096, truncate=False)
    angles = angles_at(np.arange(512), plain * (1 - ramp) + stretched * ramp)
    yarn = {"factor": 32, "original_length": 4096, "truncate": False}
    flags = rotary_flags(64, base=150000, yarn=yarn)
    return Dumps(flags, cos_and_sin(angles, 1 + math.log(32) / 10))


@reported("https://github.com/sgl-project/sglang/pull/22711", "wrong_amplitude")
def yarn_mscale_fields_ignored(faulty):
    """YaRN's default amplitude was used.

    It should be the ratio that `mscale` and `mscale_all_dim` give, which is 1 here.
    """
    ramp = yarn_ramp(128, 1e6, 16384, truncate=True)
    angles = angles_at(np.arange(256), ladder(128, 1e6) * (1 - ramp + ramp / 16))
    amplitude = 1 + math.log(16) / 10 if faulty else 1.0
    cache = amplitude * arrange("cos_sin", np.sin(angles), np.cos(angles))
    yarn = {"factor": 16, "original_length": 16384, "mscale": 1, "mscale_all_dim": 1}
    flags = rotary_flags(128, base=1e6, yarn=yarn)
    return Dumps(flags, {"": round_to("bfloat16", cache)})


@reported(
    "https://github.com/EleutherAI/gpt-neox/issues/1003",
    "angle_drift",
    "rounded_frequencies",
)
def angles_formed_in_half_precision(faulty):
    """Frequencies and angles were held in float16. Only the result should be."""
    work = np.float16 if faulty else np.float32
    angles = np.arange(2048).astype(work)[:, None] * ladder(32).astype(work)
    tables = cos_and_sin(np.float32(angles))
    return Dumps(rotary_flags(32), {k: np.float16(v) for k, v in tables.items()})


@reported("https://github.com/tinygrad/tinygrad/pull/4587", "non_finite")
def positions_overflow_half_precision(faulty):
    """Positions were counted in float16, which overflows at long context.

    The cast should come after the sines and cosines.
    """
    work = "float16" if faulty else "float32"
    angles = round_to(work, np.arange(66000))[:, None] * round_to(work, ladder(16))
    with np.errstate(invalid="ignore"):
        table = np.stack([np.cos(angles), np.sin(angles)], -1)
    flags = [*rotary_flags(16, "interleaved"), "--tolerance", "0.01"]
    return Dumps(flags, {"": np.float16(table)})


# Rotated queries and keys


@reported(
    "https://github.com/labmlai/annotated_deep_learning_paper_implementations"
    "/issues/251",
    "applied_twice",
)
def values_rotated_twice(faulty):
    """The values went through the rotation in two places. One should be removed."""
    v = normal(5, 32, 2, 4, 32)
    angles = angles_at(np.arange(32), ladder(32))[:, None, None]
    after = rotate(v, angles)
    if faulty:
        after = rotate(after, angles)
    return Dumps([*rotary_flags(32), "--seq-axis", "0"], {"": after, "--before": v})


@reported(
    "https://github.com/ml-explore/mlx-lm/issues/1545",
    "wrong_frequencies",
    "wrong_position_ids",
)
def dynamic_scaling_doubles_positions(faulty):
    """Positions were multiplied by 2 unless the scaling was linear.

    Dynamic scaling should leave them alone.
    """
    q = normal(6, 1, 4, 40, 128)
    angles = angles_at(np.arange(40) * (2 if faulty else 1), ladder(128, 5e7))
    dynamic = {"factor": 6, "max_length": 32768, "seq_len": 40}
    flags = [*rotary_flags(128, base=5e7, dynamic=dynamic), "--seq-axis", "2"]
    return Dumps(flags, {"": rotate(q, angles), "--before": q})


@reported("https://github.com/zhenye234/X-Codec-2.0/issues/36", "axes_swapped")
def heads_taken_for_the_sequence(faulty):
    """A module that expects the sequence before the heads got the heads first.

    The two axes should be exchanged around the call.
    """
    q = normal(7, 1, 16, 50, 64)
    positions = np.arange(16)[:, None] if faulty else np.arange(50)
    after = rotate(q, angles_at(positions, ladder(64)), "interleaved")
    flags = [*rotary_flags(64, "interleaved"), "--seq-axis", "2"]
    return Dumps(flags, {"": after, "--before": q})


@reported(
    "https://github.com/ml-explore/mlx/issues/3494", "uninitialized", "constant_rows"
)
def decode_writes_only_the_first_sample(faulty):
    """The kernel for one token left the other samples' output unwritten, as zeros.

    It should run over the batch too.
    """
    q = np.float16(normal(8, 2, 4, 1, 128))
    after = np.float16(rotate(np.float32(q), angles_at([5], ladder(128))))
    if faulty:
        after[1:] = 0
    flags = [*rotary_flags(128), "--seq-axis", "2", "--start", "5"]
    return Dumps(flags, {"": after, "--before": q})


@reported("https://github.com/oxiglade/mlx-rs/pull/357", "not_applied")
def decode_rotates_only_the_first_head(faulty):
    """With heads folded into the batch, a decoded token kept all but one unrotated.

    The kernel should get all four axes.
    """
    q = normal(9, 1, 8, 1, 64)
    after = rotate(q, angles_at([17], ladder(64)))
    if faulty:
        after[:, 1:] = q[:, 1:]
    flags = [*rotary_flags(64), "--seq-axis", "2", "--start", "17"]
    return Dumps(flags, {"": after, "--before": q})


@reported(
    "https://github.com/hpcaitech/ColossalAI/pull/6429", "corrupt_values", "mismatch"
)
def query_half_computed_from_the_key(faulty):
    """A fused kernel wrote the rotated key's second half into the query.

    Each output should be computed from its own input.
    """
    q, k = normal(10, 2, 24, 4, 64)
    angles = angles_at(np.arange(24), ladder(64))[:, None]
    after = rotate(q, angles)
    if faulty:
        after[..., 32:] = rotate(k, angles)[..., 32:]
    return Dumps([*rotary_flags(64), "--seq-axis", "0"], {"": after, "--before": q})


@reported("https://github.com/ggml-org/llama.cpp/issues/3825", "position_offset")
def cache_shift_forgets_the_earlier_shift(faulty):
    """After two shifts of the cache, keys were turned by the second alone.

    The shifts should add up.
    """
    old, shifts = np.arange(40, 72), (-8, -16)
    frequencies = ladder(128)
    keys = normal(11, 32, 4, 128)
    cached = rotate(keys, angles_at(old[:, None], frequencies), "interleaved")
    turn = angles_at(shifts[-1] if faulty else sum(shifts), frequencies)
    arrays = {
        "": rotate(cached, turn, "interleaved"),
        "--before": cached,
        "--from-positions": old,
        "--positions": old + sum(shifts),
    }
    return Dumps([*rotary_flags(128, "interleaved"), "--seq-axis", "0"], arrays)


# RoPE over several axes


@reported("https://github.com/alibaba/MNN/pull/4133", "wrong_layout", "axes_swapped")
def axes_in_runs_instead_of_in_turn(faulty):
    """Time, height and width each got one run of pairs.

    This model deals the pairs to the axes in turn.
    """
    ids = multimodal_ids(5, (6, 8), 7)
    pairs = np.arange(64)
    in_turn = np.where(pairs < 60, pairs % 3, 0)
    axis = np.repeat([0, 1, 2], [24, 20, 20]) if faulty else in_turn
    angles = np.float32(ids[:, axis]) * ladder(128, 5e6)
    axes = {"split": "AXIS_SPLIT_INTERLEAVED", "pairs": [24, 20, 20]}
    flags = rotary_flags(128, base=5e6, axes=axes)
    return Dumps(flags, {**cos_and_sin(angles), "--positions": ids})


@reported("https://github.com/Blaizzy/mlx-vlm/pull/1282", "wrong_position_ids")
def second_image_numbered_as_text(faulty):
    """Images were miscounted, so those after the first got a text's positions.

    Each image should get its own grid of coordinates.
    """
    ids = multimodal_ids(4, (4, 6), 3, (5, 4), 6)
    used = multimodal_ids(4, (4, 6), 3 + 5 * 4 + 6) if faulty else ids
    axis = np.repeat([0, 1, 2], [16, 24, 24])
    angles = np.float32(used[:, axis]) * ladder(128, 1e6)
    axes = {"split": "AXIS_SPLIT_SECTIONS", "pairs": [16, 24, 24]}
    flags = rotary_flags(128, base=1e6, axes=axes)
    return Dumps(flags, {**cos_and_sin(angles), "--positions": ids})


@reported("https://github.com/facebookresearch/vjepa2/pull/15", "wrong_layout")
def video_angles_tiled_for_adjacent_pairs(faulty):
    """Each axis's angles were laid end to end twice, though neighbours are paired.

    Each angle should be repeated in place.
    """
    ids = np.indices((3, 4, 4)).reshape(3, -1).T
    q = normal(12, 1, 4, len(ids), 64)
    angles = angles_at(ids, ladder(20))
    angles = np.tile(angles, 2) if faulty else np.repeat(angles, 2, -1)
    angles = angles.reshape(len(ids), 60)
    partners = arrange("interleaved", -q[..., 1:60:2], q[..., :60:2])
    after = q.copy()
    after[..., :60] = q[..., :60] * np.cos(angles) + partners * np.sin(angles)
    axes = {"split": "AXIS_SPLIT_RESTARTED", "pairs": [10, 10, 10]}
    flags = rotary_flags(64, "interleaved", rotary_dim=60, axes=axes)
    arrays = {"": after, "--before": q, "--positions": ids}
    return Dumps([*flags, "--seq-axis", "2"], arrays)
