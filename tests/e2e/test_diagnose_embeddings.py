"""posenc diagnose --before: embeddings that were added to, or rotated."""

import numpy as np
import pytest
from checkpoints import random_rows
from numpy_encodings import Grid, Rotary, Sinusoidal, arrange

PAPER = Sinusoidal(dim=64)
HEAD = Rotary(dim=64, head_dim=64)
STEPS = np.arange(40)
X = random_rows(3, 40, 64)


def rotated(x, rotary=HEAD, positions=STEPS):
    return rotary.rotate(x, rotary.table(positions), "float32")


def test_the_scale_and_the_size_of_the_encoding_are_reported(diagnose):
    x = X / 50
    answer = diagnose(x * 8 + PAPER.table(STEPS), "--dim", 64, before=x)
    assert answer["verdict"] == "ok"
    assert "multiplied by 8, the square root of their width" in answer.text
    ratio = 0.5**0.5 / (8 / 50)
    assert answer["encoding_to_embedding_ratio"] == pytest.approx(ratio, rel=0.03)
    answer = diagnose(x + PAPER.table(STEPS), "--dim", 64, before=x)
    assert "may swamp the token embeddings" in answer.text


def test_a_stated_scale_is_checked(diagnose):
    y = X * 3.5 + PAPER.table(STEPS)
    assert diagnose(y, "--dim", 64, "--scale", 3.5, before=X)["verdict"] == "ok"
    answer = diagnose(y, "--dim", 64, "--scale", "sqrt", before=X)
    assert answer["summary"].startswith(
        "The embeddings were multiplied by 3.5, not by 8"
    )


def test_scaling_after_the_sum_is_a_wrong_amplitude(diagnose):
    answer = diagnose((X + PAPER.table(STEPS)) * 8, "--dim", 64, before=X)
    assert answer.codes == ["wrong_amplitude"]
    assert "before the sum" in answer["summary"]


def test_a_table_in_a_narrower_dtype_is_no_fault(diagnose):
    table = PAPER.table(STEPS).astype(np.float16)
    answer = diagnose(X + table, "--dim", 64, before=X)
    assert answer["verdict"] == "ok"
    assert "rounded to float16" in answer.text


def test_every_cause_of_doubled_angles_is_named(diagnose):
    for flags in HEAD.flags(), []:
        answer = diagnose(rotated(rotated(X)), *flags, before=X)
        assert answer.codes == ["applied_twice"]
        assert set(answer.first["equivalent_codes"]) == {
            "wrong_frequencies",
            "wrong_position_ids",
        }


def test_tokens_past_the_end_of_a_table_get_nothing(diagnose):
    y = X + PAPER.table(STEPS) * (STEPS < 32)[:, None]
    answer = diagnose(y, "--dim", 64, before=X)
    assert answer.codes == ["not_applied"]
    assert "index [0, 32, 0]" in answer["summary"]


def test_each_sequence_may_have_its_own_positions(diagnose):
    starts = np.array([0, 17, 5])
    y = X + PAPER.table(starts[:, None] + STEPS)
    flags = ["--dim", 64, "--starts", "0,17,5"]
    assert diagnose(y, *flags, before=X)["verdict"] == "ok"
    swap = (1, 0, 2)
    answer = diagnose(
        y.transpose(swap), *flags, "--seq-axis", 0, before=X.transpose(swap)
    )
    assert answer["verdict"] == "ok"
    answer = diagnose(y, "--dim", 64, before=X)
    assert answer.codes == ["wrong_position_ids"]
    assert "index [1, 0, 0]" in answer["summary"]


def test_heads_are_taken_for_tokens(diagnose, posenc):
    q = random_rows(2, 40, 8, 64)
    y = rotated(q, positions=range(8))
    answer = diagnose(y, *HEAD.flags(), "--seq-axis", 1, before=q)
    assert answer.codes == ["axes_swapped"]
    assert diagnose(y, *HEAD.flags(), "--seq-axis", 2, before=q)["verdict"] == "ok"
    error = posenc.fails("diagnose", "subject.npy", "--before", "before.npy")
    assert "use 2 for [batch, heads, seq, dim]" in error


def test_mixed_conventions_that_are_no_rotation_are_named(diagnose):
    cos, sin = HEAD.table(STEPS).transpose(1, 0, 2)
    first, second = np.split(X, 2, -1)
    for widen, sign, words in [
        (HEAD.but(pairing="interleaved").widen, -1, "rotated by different angles"),
        (HEAD.widen, 1, "the same sign"),
    ]:
        y = X * widen(cos) + np.concatenate([sign * second, first], -1) * widen(sin)
        answer = diagnose(y, *HEAD.flags(), before=X)
        assert answer.codes == ["wrong_layout"]
        assert words in answer["summary"]


def test_a_result_with_its_pairs_gathered_is_sound(diagnose):
    rotary = HEAD.but(pairing="interleaved")
    y = rotated(X, rotary)
    gathered = arrange("sin_cos", y[..., ::2], y[..., 1::2])
    assert diagnose(gathered, *rotary.flags(), before=X)["verdict"] == "ok"


def test_a_wrong_pairing_does_not_hide_a_wrong_base(diagnose):
    y = rotated(X, HEAD.but(pairing="interleaved"))
    answer = diagnose(y, *HEAD.but(base=1e6).flags(), before=X)
    assert answer.codes == ["wrong_layout", "wrong_frequencies"]


def test_the_encoding_is_identified_without_a_spec(diagnose):
    rotary = Rotary(dim=16, head_dim=64, base=1e6, pairing="interleaved")
    spec = diagnose(rotated(X, rotary), before=X)["fitted_spec"]["rotary"]
    assert (spec["rotary_dim"], spec["base"]) == (16, 1e6)
    assert spec["pairing"] == "PAIRING_INTERLEAVED"
    y = X * 2.5 + Grid(dim=64, height=5, width=8).table(STEPS)
    axes = diagnose(y, before=X)["fitted_spec"]["grid"]["axes"]
    assert [axis["length"] for axis in axes] == ["5", "8"]
    assert diagnose(X, before=X).codes == ["not_applied"]


def test_a_learned_table_is_checked_as_far_as_it_can_be(diagnose):
    table = random_rows(40, 64, seed=1)
    assert diagnose(X + table, before=X)["verdict"] == "ok"
    assert diagnose(X + table[:3, None], before=X).codes == ["axes_swapped"]
    assert diagnose(X[0] + table, before=X[0])["verdict"] == "unknown"


def test_embeddings_of_another_shape_are_a_finding(diagnose):
    assert diagnose(X[:, :9], "--dim", 64, before=X).codes == ["shape_mismatch"]
    assert diagnose(X, "--dim", 32, before=X).codes == ["shape_mismatch"]


def test_zeros_show_no_rotation_and_must_stay_zeros(diagnose):
    zeros = np.zeros_like(X)
    assert diagnose(zeros, *HEAD.flags(), before=zeros)["verdict"] == "unknown"
    table = np.broadcast_to(HEAD.table(STEPS).reshape(40, 64), X.shape)
    assert diagnose(table, *HEAD.flags(), before=zeros)["verdict"] == "fault"
