"""posenc diagnose on mistakes in filling, storing and saving a table."""

import numpy as np
import pytest
from checkpoints import random_rows

STEPS = np.arange(50)
HALF = ["--rotary", "--dim", 64, "--pairing", "half"]
NEIGHBOURS = ["--rotary", "--dim", 64, "--pairing", "interleaved"]


def angles_at(positions):
    frequencies = np.exp(
        np.arange(0, 64, 2, dtype="f4") * np.float32(-np.log(1e4) / 64)
    )
    return positions.astype("f4")[:, None] * frequencies


def weave(even, odd):
    return np.stack([even, odd], -1).reshape(*even.shape[:-1], -1)


SIN, COS = np.sin(angles_at(STEPS)), np.cos(angles_at(STEPS))
TABLE = weave(SIN, COS)
X = random_rows(3, 50, 64)


@pytest.mark.parametrize(
    ("table", "code", "words"),
    [
        (TABLE.astype(int), "corrupt_values", "cut to whole numbers"),
        (TABLE.round(4), "corrupt_values", "rounded to 4 decimals"),
        (weave(SIN, SIN), "wrong_layout", "there are the sines again"),
        (weave(COS, COS), "wrong_layout", "there are the cosines again"),
        (weave(SIN, 0 * COS), "corrupt_values", "cosines should be, there are zeros"),
        (TABLE.T.reshape(50, 64), "axes_swapped", "column by column"),
        (np.stack([TABLE] * 2, 1), "axes_swapped", "table[:, 0]"),
        (np.stack([TABLE] * 3, 1), "axes_swapped", "table[:, 0]"),
        (TABLE.ravel(), "shape_mismatch", "flattened"),
        (TABLE + X[0] / 1e4, "mismatch", "they are close"),
    ],
)
def test_a_mistake_is_one_finding_that_names_it(diagnose, table, code, words):
    answer = diagnose(table, "--dim", 64)
    assert answer.codes == [code]
    assert words in answer["summary"]


@pytest.mark.parametrize("start", [100_000, 5_000_000, 10_000_000])
def test_noise_at_large_positions_does_not_excuse_other_faults(diagnose, start):
    flags = ["--dim", 64, "--start", start]
    assert diagnose(TABLE, *flags).codes == ["position_offset"]
    assert diagnose(0 * TABLE, *flags).codes == ["constant_rows"]
    assert diagnose(np.sin(9 * X[0]), *flags).codes == ["mismatch"]
    far = angles_at(start + STEPS)
    assert diagnose(weave(np.sin(far), np.cos(far)), *flags).codes == ["angle_drift"]


@pytest.mark.parametrize("table", [TABLE.round(4), TABLE.round(2), TABLE + X[0] / 1e4])
def test_a_table_near_a_formula_is_not_called_learned(diagnose, table):
    answer = diagnose(table)
    assert answer["verdict"] == "unknown"
    assert "width 64 and base 10000" in answer.text


@pytest.mark.parametrize("table", [TABLE.ravel(), np.stack([TABLE] * 2, 1)])
def test_an_unclear_shape_gets_no_verdict(diagnose, table):
    assert diagnose(table)["verdict"] == "unknown"


def test_cosines_before_sines_are_not_only_taken_for_complex_numbers(diagnose):
    assert "the two are swapped" in diagnose(weave(COS, SIN)).text


def test_gpt_j_keeps_its_sines_first(diagnose):
    table = np.concatenate([SIN, COS], -1)
    answer = diagnose(table, *NEIGHBOURS)
    assert answer["verdict"] == "ok"
    assert "the sines and then the cosines" in answer.text
    assert diagnose(table, *NEIGHBOURS, "--base", 500).codes == ["wrong_frequencies"]
    assert diagnose(table, *HALF).codes == ["wrong_layout"]
    assert diagnose(SIN, *NEIGHBOURS, sines=COS).codes == ["wrong_layout"]


def test_a_pair_that_is_overwritten_halfway_is_named(diagnose):
    u, v = X[..., ::2], X[..., 1::2]
    u = u * COS - v * SIN
    y = weave(u, u * SIN + v * COS)
    assert "overwritten" in diagnose(y, *NEIGHBOURS, before=X)["summary"]
    answer = diagnose(y, before=X)
    assert answer["verdict"] == "unknown"
    assert "neither a rotation nor the same table added" in answer["summary"]


def test_the_error_of_a_rotation_says_what_it_measures(diagnose):
    u, v = X[..., ::2], X[..., 1::2]
    y = weave(u * COS - v * SIN, u * SIN + v * COS)
    answer = diagnose(y, *HALF, before=X)

    def as_complex(x):
        return x[..., :32].astype(float) + 1j * x[..., 32:]

    errors = as_complex(y) / as_complex(X) - (COS + 1j * SIN)
    largest = max(abs(errors.real).max(), abs(errors.imag).max())
    assert answer.first["max_error"] == pytest.approx(largest, rel=1e-3)
    assert "the encoding recovered from the embeddings differs" in answer["summary"]
    assert "not in the embeddings" in answer.text


def test_a_sum_at_position_0_proves_nothing(diagnose):
    x = X[:, :1]
    assert diagnose(x + TABLE[0], "--dim", 64, before=x)["verdict"] == "unknown"
    answer = diagnose(x + TABLE[5], "--dim", 64, "--start", 5, before=x)
    assert answer["verdict"] == "ok"


def test_embeddings_that_were_replaced_have_no_size(diagnose):
    answer = diagnose(0 * X + TABLE, "--dim", 64, before=X)
    assert "the encoding alone" in answer["summary"]
    assert "times the size" not in answer.text
