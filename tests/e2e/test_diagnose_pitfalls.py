"""Faults that have happened in other software, each at its smallest."""

import math

import numpy as np
import pytest
from checkpoints import random_rows
from numpy_encodings import Alibi, Grid, Rotary, Sinusoidal, round_to, spec_flags

HEAD = Rotary(dim=128, head_dim=128)
EXACT_HEAD = HEAD.but(work="float64")


def table_of(angles):
    return np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float32)


def test_positions_in_bfloat16_merge_neighbours(diagnose):
    table = HEAD.but(rounds={"positions": "bfloat16"}).table(np.arange(8192))
    for answer in diagnose(table, *HEAD.flags()), diagnose(table):
        assert answer.codes == ["position_collision"]
        assert (answer.first["first_row"], answer.first["first_channel"]) == (257, 0)
        assert "bfloat16" in answer["summary"]
        assert "only 897 of 8192 stay distinct" in answer["summary"]


def test_a_matrix_product_in_tf32_merges_positions_past_2048(diagnose):
    # TF32 keeps as many bits as float16.
    tf32 = HEAD.but(rounds={"positions": "float16"})
    answer = diagnose(tf32.table(np.arange(4096)), *HEAD.flags())
    assert answer.codes == ["position_collision"]
    assert answer.first["first_row"] == 2049
    assert "TF32" in answer["summary"]


def test_float32_angles_drift_in_a_long_context(diagnose):
    flags = [*HEAD.flags(), "--start", 131000]
    far = np.arange(131000, 131072)
    assert diagnose(HEAD.table(far), *flags).codes == ["angle_drift"]
    assert diagnose(HEAD.table(far), *flags, "--tolerance", 0.05)["verdict"] == "ok"
    assert diagnose(EXACT_HEAD.table(far), *flags)["notes"] == []


def test_exact_biases_fail_parity_with_a_reference_in_bfloat16(diagnose):
    alibi = Alibi(dim=8)
    exact = alibi.table(np.arange(1020, 1025))
    rounded = round_to("bfloat16", exact)
    assert rounded[:, 0].tolist() == [510, 510, 512, 512, 512]
    falcon = ["--alibi", "--heads", 8, "--compatibility", "falcon-bfloat16"]
    for answer in [
        diagnose(exact, *falcon, "--start", 1020),
        diagnose(exact, "--start", 1020, against=rounded),
    ]:
        assert answer.codes == ["position_collision"]
        assert "these biases are exact" in answer["summary"].lower()
    assert diagnose(rounded, *falcon, "--start", 1020)["verdict"] == "ok"
    answer = diagnose(rounded, *alibi.flags(), "--start", 1020)
    assert "neighbouring positions get the same biases" in answer.text


def test_neighbours_are_paired_for_a_model_of_halves(diagnose):
    flags = ["--rotary", "--pairing", "half", "--start"]
    x = np.float32([[1, 2, 3, 4]])
    y = np.float32([[-1.1426397, 1.9220756, 2.9598507, 4.0297995]])
    answer = diagnose(y, *flags, 1, before=x)
    assert answer.codes == ["wrong_layout"]
    assert "pairs neighbours" in answer["summary"]
    assert diagnose(x, *flags, 0, before=x)["verdict"] == "unknown"


@pytest.mark.parametrize("turned", [[0, 1, 2, 3, 4, 5, 6, 7], [0, 1, 4, 5]])
def test_partial_rotation_takes_partners_from_the_whole_head(diagnose, turned):
    x = np.arange(1, 9, dtype=np.float32)[None]
    whole = Rotary(dim=8, head_dim=8)
    y = x.copy()
    y[:, turned] = whole.rotate(x, whole.table([1]), "float32")[:, turned]
    assert y[0, 0] == pytest.approx(-3.667053)
    answer = diagnose(y, *Rotary(dim=4, head_dim=8).flags(), "--start", 1, before=x)
    assert answer.codes[0] == "wrong_layout"
    assert "should cover channels 0 to 3" in answer["summary"]


def test_partial_rotation_takes_frequencies_from_the_whole_head(diagnose):
    table = HEAD.table(np.arange(64))[:, :, :32]
    answer = diagnose(table, *HEAD.but(dim=64).flags())
    assert answer.codes == ["wrong_frequencies"]
    assert "by the rotary width, 64, and not by the head's, 128" in answer["summary"]


def test_grid_is_flattened_column_by_column(diagnose):
    grid = Grid(dim=16, height=3, width=4)
    answer = diagnose(grid.but(column_major=True).table(range(12)), *grid.flags())
    assert answer.codes == ["axes_swapped"]
    assert "so that x runs fastest" in answer["summary"]


def test_odd_width_is_padded_with_a_zero(diagnose):
    assert diagnose(Sinusoidal(dim=5).table(range(8)), "--dim", 5)["verdict"] == "ok"
    padded = np.pad(Sinusoidal(dim=4).table(range(8)), [(0, 0), (0, 1)])
    answer = diagnose(padded, "--dim", 5)
    assert answer.codes == ["wrong_layout"]
    assert "padded with a zero" in answer["summary"]


def test_the_sample_index_is_encoded_instead_of_the_token(diagnose):
    x = np.zeros((2, 3, 4), np.float32)
    y = x + Sinusoidal(dim=4).table([0, 1])[:, None]
    for answer in diagnose(y, "--dim", 4, before=x), diagnose(y, before=x):
        assert answer.codes == ["axes_swapped"]
        assert "along axis 0" in answer["summary"]


@pytest.fixture
def stored(posenc, tmp_path):
    def publish(table, *flags):
        np.save(tmp_path / "stored.npy", table)
        posenc("store", "publish", "stored.npy", "--name", "t", *flags)
        return table

    return publish


def test_the_rows_before_the_first_position_are_not_skipped(diagnose, stored):
    table = stored(random_rows(514, 16), "--offset", 4)
    x = random_rows(1, 100, 16, seed=1)
    assert diagnose(x + table[4:104], "--learned", "t", before=x)["verdict"] == "ok"
    answer = diagnose(x + table[:100], "--learned", "t", before=x)
    assert answer.first["fitted"] == {"offset": -4}


@pytest.mark.parametrize(
    ("rows", "offset", "tokens"), [(514, 4, 512), (512, 0, 1024)], ids=str
)
def test_input_is_longer_than_a_learned_table(diagnose, stored, rows, offset, tokens):
    stored(random_rows(rows, 16), "--offset", offset)
    x = random_rows(tokens, 16, seed=1)
    answer = diagnose(x + 1, "--learned", "t", before=x)
    assert answer.codes == ["shape_mismatch"]
    assert f"none from position {rows - offset} on" in answer["summary"]


@pytest.mark.parametrize(
    ("wanted", "used"),
    [
        ([0, 0, 0, 1, 2], [0, 1, 2, 3, 4]),
        ([0, 1, 2, 0, 1], [0, 1, 2, 3, 4]),
        ([0, 1, 6, 7, 0, 3], [0, 1, 6, 7, 8, 11]),
    ],
    ids=["left padding", "packing", "a shard of packed documents"],
)
def test_position_ids_are_ignored(diagnose, wanted, used):
    x = random_rows(1, len(used), 128)
    paper = Sinusoidal(dim=128)
    for encoding, y in [
        (paper, x + paper.table(used)),
        (HEAD, HEAD.rotate(x, HEAD.table(used), "float32")),
    ]:
        answer = diagnose(y, *encoding.flags(), before=x, positions=np.array([wanted]))
        assert answer.codes == ["wrong_position_ids"]
        assert "where they should restart or skip padding" in answer["summary"]


def test_a_cached_table_ignores_the_decoding_offset(diagnose):
    answer = diagnose(HEAD.table([0]), *HEAD.flags(), "--start", 5)
    assert answer.codes == ["position_offset"]
    assert answer["summary"].startswith("Positions start at 0, not 5")
    assert "cached table" in answer["summary"]


def test_frames_share_a_position_because_time_was_truncated(diagnose):
    axes = {"split": "AXIS_SPLIT_SECTIONS", "pairs": [16, 24, 24]}
    flags = spec_flags(
        rotary={"head_dim": 128, "pairing": "PAIRING_HALF", "axes": axes}
    )
    wanted = np.array([[t, y, 0] for t in range(4) for y in range(2)])
    per_pair = np.repeat(wanted * [0, 1, 1], axes["pairs"], axis=1)
    answer = diagnose(
        table_of(per_pair * EXACT_HEAD.frequencies()), *flags, positions=wanted
    )
    assert answer.codes == ["wrong_position_ids"]
    assert "position_collision" in answer.first["equivalent_codes"]
    assert "should be at (1, 0, 0)" in answer["summary"]


def test_a_nested_base_is_missed(diagnose, tmp_path):
    (tmp_path / "config.json").write_text(
        """{"model_type": "llama", "head_dim": 128,
            "rope_parameters": {"rope_type": "default", "rope_theta": 500000}}"""
    )
    answer = diagnose(HEAD.table(range(16)), "--model", ".")
    assert answer["summary"].startswith("The base is 10000, not 500000")
    assert answer.first["fitted"] == {"base": 10000}
    assert "rope_parameters" in answer["summary"]


def test_yarns_final_amplitude_is_taken_as_a_multiplier(diagnose):
    yarn = HEAD.but(scaling="yarn", factor=128)
    table = yarn.but(amplitude=1 + math.log(128) / 10).table(range(64))
    answer = diagnose(table, *yarn.flags())
    assert answer.codes == ["wrong_amplitude"]
    assert answer.first["fitted"]["amplitude"] == pytest.approx(2.205828, abs=2e-6)
    assert "apply the attention factor once" in answer["summary"]


def test_cached_keys_keep_longropes_short_factors(diagnose):
    short, long = np.linspace(1, 1.5, 8), np.linspace(1, 30, 8)
    longrope = {"factor": 1, "original_length": 4096}
    longrope |= {"short_factors": list(short), "long_factors": list(long)}
    spec = {"head_dim": 16, "pairing": "PAIRING_HALF", "longrope": longrope}
    positions = np.arange(4110)[:, None]
    factors = np.where(positions < 4096, short, long)
    angles = positions * 10000.0 ** (-np.arange(8) / 8) / factors
    answer = diagnose(table_of(angles), *spec_flags(rotary=spec))
    assert answer.codes == ["wrong_frequencies"]
    assert "rows 1 to 4095 only" in answer["summary"]
    assert "short factors and should have LongRoPE's long" in answer["summary"]


def test_a_table_is_resized_with_the_other_corners(diagnose, stored):
    stored(np.float32([[0], [1]]))
    flags = ["--learned", "t", "--past-end", "interpolate", "--align-corners"]
    answer = diagnose(np.float32([[0], [0.25], [0.75], [1]]), *flags)
    assert answer.codes == ["wrong_position_ids"]
    assert "resize it with linear interpolation, align_corners=True" in answer.text


def test_a_resize_is_skipped_because_the_cells_are_as_many(diagnose, stored):
    table = stored(random_rows(16, 8), "--grid", "2x8")
    flags = ["--learned", "t", "--past-end", "interpolate", "--grid", "4x4"]
    answer = diagnose(table, *flags)
    assert answer.codes == ["shape_mismatch"]
    assert "the stored rows as they are" in answer["summary"]


def test_twelve_heads_get_one_series_of_slopes(diagnose):
    table = Alibi(dim=12, one_series=True).table(range(-15, 1))
    for flags in [["--alibi", "--heads", 12], []]:
        answer = diagnose(table, *flags, "--start", -15)
        assert answer.codes == ["wrong_frequencies"]
        assert "one geometric series, from 0.629961" in answer["summary"]


def test_a_rank_takes_slopes_from_its_own_number_of_heads(diagnose):
    slopes = np.float32([2**-2, 2**-4, 2**-6, 2**-8])
    for table in slopes, np.arange(9, dtype=np.float32)[:, None] * slopes:
        answer = diagnose(table, "--alibi", "--heads", 8, "--first-head", 4)
        assert answer.codes == ["wrong_frequencies"]
        assert "heads 0 to 3 of 4, not of heads 4 to 7 of 8" in answer["summary"]
