"""Advice must fit the fault, and following it must give the expected encoding."""

import json

import numpy as np
import pytest
from checkpoints import random_rows
from numpy_encodings import Rotary, Sinusoidal, spec_flags

HEAD = Rotary(dim=64, head_dim=64)


def rotate(x, angles, reach):
    """Turns channel i with channel i + reach."""
    y = x.copy()
    first = np.arange(angles.shape[-1])
    turned = (x[..., first] + 1j * x[..., first + reach]) * np.exp(1j * angles)
    y[..., first], y[..., first + reach] = turned.real, turned.imag
    return y


def test_right_frequencies_are_not_blamed_for_a_wrong_pairing(diagnose):
    gemma = {"head_dim": 512, "pairing": "PAIRING_HALF", "base": 1e6}
    flags = spec_flags(rotary=gemma | {"proportional": {"turning_pairs": 64}})
    angles = np.arange(8)[:, None] * 1e6 ** (-np.arange(64) / 256)
    x = random_rows(1, 2, 8, 512)
    flags += ["--seq-axis", 2]
    assert diagnose(rotate(x, angles, 256), *flags, before=x)["verdict"] == "ok"
    answer = diagnose(rotate(x, angles, 64), *flags, before=x)
    assert answer.codes == ["wrong_layout"]
    assert "with i + 256" in answer["summary"]
    assert "keep the frequencies" in answer["summary"]


def test_a_missing_scaling_is_not_also_a_wrong_amplitude(diagnose):
    answer = diagnose(
        HEAD.table(range(64)), *HEAD.but(scaling="yarn", factor=4).flags()
    )
    assert answer.codes == ["wrong_frequencies"]
    assert "also makes the amplitude 1, not 1.139" in answer["summary"]


# What each finding tells the user to set as the expected spec has it.
FIXES = {
    "wrong_layout": ["pairing", "dim"],
    "wrong_frequencies": ["base", "scaling", "factor"],
    "wrong_amplitude": ["amplitude"],
}


def random_mistakes(rng, right):
    mistakes = {
        "pairing": "half" if right.pairing == "interleaved" else "interleaved",
        "dim": right.dim // 2,
        "base": 50000.0,
        "scaling": "",
        "amplitude": 1.5,
    }
    if not right.scaling:
        del mistakes["scaling"]
    chosen = rng.choice(list(mistakes), rng.integers(1, 4), replace=False)
    return right.but(**{name: mistakes[name] for name in chosen})


@pytest.mark.parametrize("seed", range(60))
def test_the_fixes_give_the_expected_spec_and_each_is_needed(diagnose, seed):
    rng = np.random.default_rng(seed)
    scaling = rng.choice(["", "yarn", "llama3"])
    right = HEAD.but(
        pairing=rng.choice(["half", "interleaved"]),
        scaling=scaling,
        factor=4.0 if scaling else 1.0,
        work="float64",
    )
    wrong = random_mistakes(rng, right)
    x = random_rows(48, 64, seed=seed)

    def encoded(encoding):
        return encoding.rotate(x, encoding.table(range(48)), "float32")

    def is_right_after(codes):
        names = [name for code in codes for name in FIXES[code]]
        fixed = wrong.but(**{name: getattr(right, name) for name in names})
        return np.allclose(encoded(fixed), encoded(right), atol=1e-5)

    answer = diagnose(encoded(wrong), *right.flags(), before=x)
    assert is_right_after(answer.codes)
    for code in answer.codes:
        assert not is_right_after(set(answer.codes) - {code}), f"{code} is not needed"

    # The fitted spec is the faulty code's, so the fixes apply to it.
    fitted = ["--spec", json.dumps(answer["fitted_spec"])]
    assert diagnose(encoded(wrong), *fitted, before=x)["verdict"] == "ok"


def test_a_backward_encoding_is_not_told_to_turn_forwards(diagnose):
    x = random_rows(16, 64)
    spec = {"head_dim": 64, "pairing": "PAIRING_HALF", "reversed": True}
    y = HEAD.rotate(x, HEAD.table(range(16)), "float32")
    answer = diagnose(y, *spec_flags(rotary=spec), before=x)
    assert "(u cos + v sin, v cos - u sin)" in answer["summary"]


def test_a_backward_rotation_is_reported_without_a_spec(diagnose):
    x = random_rows(16, 64)
    y = HEAD.rotate(x, HEAD.table(-np.arange(16)), "float32")
    answer = diagnose(y, before=x)
    assert answer.codes == ["wrong_frequencies"]
    assert "backwards" in answer["summary"]
    assert answer["fitted_spec"]["rotary"]["reversed"]


@pytest.mark.parametrize(
    ("wanted", "used", "advice"),
    [
        ([40, 41, 41, 42, 42, 42, 43], range(40, 47), "read the position ids"),
        ([0, 1, 1, 2, 2, 2, 3], range(7), "read the position ids"),
        ([3, 2, 1, 0, -1, -2, -3], [3, 2, 1, 0, 1, 2, 3], "the sign is lost"),
    ],
    ids=["a draft tree", "a tree at the start", "distances"],
)
def test_advice_on_ids_fits_the_ids(diagnose, wanted, used, advice):
    paper = Sinusoidal(dim=64)
    answer = diagnose(paper.table(used), *paper.flags(), positions=np.array(wanted))
    assert answer.codes == ["wrong_position_ids"]
    assert advice in answer["summary"]
    assert "padding" not in answer.text and "packed" not in answer.text


def test_a_decoded_token_at_position_0_has_lost_its_offset(diagnose):
    q = random_rows(1, 4, 1, 64)
    flags = [*HEAD.flags(), "--start", 30]
    for answer in [
        diagnose(q, *flags, "--seq-axis", 2, before=q),
        diagnose(HEAD.table([0]), *flags),
    ]:
        assert answer.codes == ["position_offset"]
        assert answer.first["fitted"] == {"offset": -30}


def test_patches_in_merge_order_are_named_and_offered(diagnose, posenc, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "qwen2_vl"}')
    cells = np.indices((2, 2, 3, 2)).transpose(0, 1, 3, 2, 4).reshape(4, -1)
    y, x = 2 * cells[0] + cells[1], 2 * cells[2] + cells[3]
    ladder = 10000.0 ** (-np.arange(20) / 20)
    angles = np.concatenate([y[:, None] * ladder, x[:, None] * ladder], 1)
    table = np.float32(np.stack([np.cos(angles), np.sin(angles)], 1))
    flags = ["--model", ".", "--layer-type", "vision", "--grid", "4x6"]
    assert "merge order (squares of 2 x 2)" in diagnose(table, *flags)["summary"]
    assert diagnose(table, *flags, "--merge", 2)["verdict"] == "ok"
    posenc("table", *flags, "--merge", 2, "-o", "merged.npy")
    np.testing.assert_allclose(np.load(tmp_path / "merged.npy"), table, atol=1e-6)


def test_a_layer_that_does_not_rotate_is_checked_as_such(diagnose, posenc, tmp_path):
    config = {"model_type": "smollm3", "hidden_size": 128, "num_attention_heads": 2}
    config |= {"num_hidden_layers": 4, "no_rope_layers": [1, 1, 1, 0]}
    (tmp_path / "config.json").write_text(json.dumps(config | {"rope_theta": 1e4}))
    q = random_rows(8, 64)
    rotated = HEAD.rotate(q, HEAD.table(range(8)), "float32")
    layer = ["--model", ".", "--layer", 3]
    assert diagnose(rotated, *layer, before=q).codes == ["unexpected_rotation"]
    assert diagnose(q, *layer, before=q)["verdict"] == "ok"
    with posenc.start(
        "diagnose", "subject.npy", "--before", "before.npy", "--model", "."
    ) as process:
        assert "--layer" in process.communicate()[1]


def test_deepseeks_indexer_pairs_halves(diagnose, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "deepseek_v32"}')
    k = random_rows(8, 128)
    flags = ["--model", ".", "--layer-type", "indexer"]
    for pairing, codes in ("half", []), ("interleaved", ["wrong_layout"]):
        own = Rotary(dim=64, head_dim=128, pairing=pairing)
        y = own.rotate(k, own.table(range(8)), "float32")
        assert diagnose(y, *flags, before=k).codes == codes
