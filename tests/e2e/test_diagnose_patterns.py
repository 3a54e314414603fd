"""Regular errors are named as patterns, and located in the user's own tensor."""

import numpy as np
import pytest
from checkpoints import random_rows
from numpy_encodings import Alibi, Rotary, Sinusoidal, spec_flags, t5_buckets

HEAD = Rotary(dim=64, head_dim=64)
PAPER = Sinusoidal(dim=64)


def test_channels_of_a_video_head_read_the_next_axis(diagnose):
    axes = {"split": "AXIS_SPLIT_RESTARTED", "pairs": [12, 10, 10]}
    spec = {"head_dim": 64, "pairing": "PAIRING_INTERLEAVED", "axes": axes}
    ladder = np.concatenate([1e4 ** (-np.arange(n) / n) for n in axes["pairs"]])
    cells = np.indices((3, 4, 5)).reshape(3, -1).T

    def check(cut):
        angles = np.repeat(cells, cut, 1) * np.repeat(ladder, 2)
        flags = [*spec_flags(rotary=spec), "--grid", "3x4x5"]
        return diagnose(
            np.float32(np.cos(angles)), *flags, sines=np.float32(np.sin(angles))
        )

    assert check([24, 20, 20])["verdict"] == "ok"
    answer = check([22, 21, 21])
    assert answer.codes == ["wrong_layout"]
    assert "y is read instead of t in channels 22 and 23" in answer["summary"]
    assert "x is read instead of y in channel 43" in answer["summary"]
    assert "row 1, channel 43 of the sines" in answer["summary"]
    assert answer.first["first_index"] == [1, 43]


@pytest.mark.parametrize(
    ("where", "words"),
    [
        (np.s_[:, 5], "channel 5"),
        (np.s_[:, 48:], "channels 48 to 63"),
        (np.s_[:, 1::4], "channels 1, 5, ..., 61"),
        (np.s_[1::2], "rows 1, 3, ..., 39"),
        (np.s_[32:], "rows 32 to 39"),
        (np.s_[32:, :8], "channels 0 to 7 of rows 32 to 39"),
    ],
)
def test_a_pattern_in_a_table_is_no_damage(diagnose, where, words):
    table = PAPER.table(range(40))
    table[where] = random_rows(40, 64)[where]
    answer = diagnose(table, *PAPER.flags())
    assert answer.codes == ["mismatch"]
    assert f"wrong only in {words} (" in answer["summary"]
    assert "damaged" not in answer.text


def test_scattered_values_are_still_damage(diagnose):
    table = PAPER.table(range(40))
    table[[3, 17, 30], [5, 40, 22]] += 1
    assert diagnose(table, *PAPER.flags()).codes == ["corrupt_values"]


@pytest.mark.parametrize(
    ("where", "words"),
    [
        (np.s_[1], "batch entry 1"),
        (np.s_[:, 2:], "heads 2 and 3"),
        (np.s_[:, :, 8:], "tokens 8 to 11"),
    ],
)
def test_a_pattern_in_embeddings_is_told_by_their_axes(diagnose, where, words):
    x = random_rows(3, 4, 12, 64)
    y = HEAD.rotate(x, HEAD.table(range(12)), "float32")
    flags = [*HEAD.flags(), "--seq-axis", 2]
    y[where] = x[where]
    answer = diagnose(y, *flags, before=x)
    assert answer.codes[0] == "not_applied"
    assert f"In {words} only" in answer["summary"]
    y[where] = random_rows(3, 4, 12, 64, seed=1)[where]
    assert f"wrong only in {words} (" in diagnose(y, *flags, before=x)["summary"]


def test_a_pattern_in_distances_is_named(diagnose):
    distances = np.arange(40) - np.arange(40)[:, None]
    buckets = t5_buckets(distances, True) - (np.abs(distances) == 16)
    answer = diagnose(buckets, "--t5", "--layer-type", "encoder")
    assert "wrong only in distances -16 and 16" in answer["summary"]
    assert answer.first["first_index"] == [0, 16]


def test_a_pattern_in_alibis_heads_is_named(diagnose):
    table = Alibi(dim=8).table(np.arange(-31, 1))
    table[:, 6] = random_rows(32)
    answer = diagnose(table, "--alibi", "--heads", 8, "--start", -31)
    assert "wrong only in head 6" in answer["summary"]


def test_an_index_is_one_into_the_saved_shape(diagnose):
    table = np.tile(PAPER.table(range(20)), (3, 1, 1))
    table[2, 7, 9] = 5
    answer = diagnose(table, *PAPER.flags())
    assert "index [2, 7, 9] is 5" in answer["summary"]
    assert answer.first["first_index"] == [2, 7, 9]


POS, K = np.arange(50.0)[:, None], np.arange(0.0, 32, 2)
with np.errstate(over="ignore"):
    SLIPS = {
        "no brackets": (POS / 10000**K / 32, "bracket"),
        "the power inside": (POS / (10000**K / 32), "bracket"),
        "the position inside": ((POS / 10000) ** (K / 32), "bracket"),
        "dim in the logarithm": (POS * np.exp(-K * np.log(10000 / 32)), "bracket"),
        "no minus": (POS * np.exp(K * np.log(10000) / 32), "sign"),
        "whole exponents": (POS / 10000 ** (K // 32), "integer division"),
        "two whole exponents": (POS / 10000 ** (2 * K // 32), "integer division"),
        "a whole step": (POS * np.exp(K * (-np.log(10000) // 32)), "integer division"),
        "a product": (POS / 10000 * (K / 32), "product"),
    }


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize("flags", [[], ["--dim", 32]], ids=["alone", "with a spec"])
def test_a_slip_in_the_formula_is_named(diagnose, slip, flags):
    angles, cause = SLIPS[slip]
    table = np.float32(np.stack([np.sin(angles), np.cos(angles)], -1).reshape(50, 32))
    answer = diagnose(table, *flags)
    assert answer.codes == ["wrong_frequencies"]
    assert cause in answer["summary"]


@pytest.mark.parametrize(
    "table",
    [
        np.tanh(POS / (1 + np.arange(32)) ** 1.5),
        1 + 1e-3 * random_rows(50, 32),
        np.concatenate([np.sin(POS**2 / (K + 1)), np.cos(POS**2 / (K + 1))], 1),
    ],
    ids=["smooth", "nearly constant", "waves"],
)
def test_a_table_that_does_not_look_learned_is_not_called_healthy(diagnose, table):
    answer = diagnose(np.float32(table))
    assert answer["verdict"] != "ok"
    assert "healthy" not in answer.text
