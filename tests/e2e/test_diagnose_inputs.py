"""Frequencies, attention biases, concatenations, moved keys and learned tables."""

import json
import math

import numpy as np
import pytest
from checkpoints import random_rows
from numpy_encodings import Alibi, Rotary, Sinusoidal, round_to, t5_buckets

HEAD = Rotary(dim=64, head_dim=64, base=100000.0)
YARN = HEAD.but(scaling="yarn", factor=4)
PAPER = Sinusoidal(dim=16)
GARBAGE = np.float32([0, 0, 4.1e34, 3.1e-41, *[0] * 28])


@pytest.mark.parametrize("shape", [(32,), (1, 32), (1, 32, 1)])
@pytest.mark.parametrize("encoding", [HEAD, YARN], ids=["plain", "yarn"])
def test_inv_freq_is_checked(diagnose, encoding, shape):
    def check(frequencies):
        return diagnose(frequencies.reshape(shape), *encoding.flags())

    right = encoding.frequencies()
    assert check(right)["verdict"] == "ok"
    assert check(round_to("bfloat16", right)).codes == ["rounded_frequencies"]
    assert check(np.float16(right)).codes == ["rounded_frequencies"]
    answer = check(encoding.but(base=10000.0).frequencies())
    assert answer.codes == ["wrong_frequencies"]
    assert answer.first["fitted"]["base"] == 10000


def test_inv_freq_of_another_width_is_counted(diagnose):
    flags = ["--rotary", "--dim", 16, "--pairing", "half"]
    answer = diagnose(10000.0 ** -(np.arange(16) / 16), *flags)
    assert "16 frequencies, but the encoding has 8" in answer["summary"]


def test_inv_freq_is_identified(diagnose):
    assert diagnose(HEAD.frequencies())["fitted_spec"]["rotary"]["base"] == 100000
    rounded = round_to("bfloat16", HEAD.frequencies())
    assert diagnose(rounded).codes == ["rounded_frequencies"]


def test_memory_that_was_never_written_is_named(diagnose):
    angles = np.arange(16, dtype=np.float32)[:, None] * GARBAGE
    pointers = np.arange(1, 513, dtype=np.uint64) * 48 + 0x7F3A_5C00_0000
    table = pointers.view(np.float32).reshape(64, 16)
    for answer in [
        diagnose(GARBAGE, *HEAD.flags()),
        diagnose(np.zeros(32, np.float32), *HEAD.flags()),
        diagnose(random_rows(32), *HEAD.flags()),
        diagnose(np.cos(angles), *HEAD.flags(), sines=np.sin(angles)),
        diagnose(table, *PAPER.flags()),
        diagnose(table),
    ]:
        assert answer.codes == ["uninitialized"]
        assert "never initialized" in answer["summary"]


KEYS = np.arange(20)
DISTANCES = KEYS - KEYS[:, None]
CAUSAL = np.where(DISTANCES > 0, -np.inf, 0)


def alibi(distances, **settings):
    return np.moveaxis(Alibi(**{"dim": 12} | settings).table(distances), -1, 0)


@pytest.mark.parametrize(
    "biases",
    [
        alibi(DISTANCES),
        alibi(DISTANCES) + CAUSAL,
        alibi(np.minimum(DISTANCES, 0)),
        alibi(-np.abs(DISTANCES))[None],
        alibi(KEYS + 0 * DISTANCES) + np.maximum(CAUSAL, -1e9),
        alibi(DISTANCES)[:, -3:],
        alibi(DISTANCES[:12, :12]),
    ],
    ids=["signed", "masked", "lower", "encoder", "by key", "last queries", "a cube"],
)
@pytest.mark.parametrize("flags", [[], ["--alibi", "--heads", 12]], ids=str)
def test_alibi_by_queries_and_keys_is_read(diagnose, biases, flags):
    assert diagnose(np.float32(biases), *flags)["verdict"] == "ok"
    assert diagnose(
        np.float32(np.where(biases < -1e4, biases, -biases)), *flags
    ).codes == ["wrong_amplitude"]


def test_faults_in_alibi_by_queries_and_keys_are_explained(diagnose):
    flags = ["--alibi", "--heads", 12]
    answer = diagnose(np.float32(alibi(DISTANCES, one_series=True) + CAUSAL), *flags)
    assert "one geometric series" in answer["summary"]
    assert answer.first["first_index"] == [0, 1, 0]
    assert diagnose(alibi(DISTANCES, dim=8), *flags).codes == ["shape_mismatch"]


def test_one_querys_alibi_may_count_from_the_last_key(diagnose):
    flags = ["--alibi", "--heads", 12]
    step = np.float32(alibi(DISTANCES)[:, -1:])
    assert diagnose(step, *flags)["verdict"] == "ok"
    assert diagnose(-step, *flags).codes == ["wrong_amplitude"]


def test_heads_are_a_batch_only_if_they_repeat(diagnose):
    flags = ["--alibi", "--heads", 8]
    assert (
        diagnose(np.tile(alibi(DISTANCES, dim=8), (2, 1, 1)), *flags)["verdict"] == "ok"
    )
    assert diagnose(alibi(DISTANCES, dim=16), *flags).codes == ["shape_mismatch"]


def test_biases_that_were_not_compared_are_not_ok(diagnose, posenc, tmp_path):
    masked = np.full((12, 9, 9), -np.inf)
    assert diagnose(masked, "--alibi", "--heads", 12)["verdict"] == "unknown"
    table = random_rows(32, 4)
    biases = table[t5_buckets(DISTANCES, True)].transpose(2, 0, 1)
    flags = ["--t5", "--layer-type", "encoder"]
    assert diagnose(biases, *flags, table=table[:16]).codes == ["shape_mismatch"]
    np.save(tmp_path / "biases.npy", biases)
    np.save(tmp_path / "nan.npy", table * np.nan)
    assert "NaN" in posenc.fails("diagnose", "biases.npy", *flags, "--table", "nan.npy")


def test_t5s_biases_are_read_with_and_without_their_table(diagnose):
    table = random_rows(32, 4)
    distances = np.arange(150) - np.arange(150)[:, None]

    def check(buckets, **arrays):
        biases = table[buckets].transpose(2, 0, 1)[None]
        return diagnose(biases, "--t5", "--layer-type", "encoder", **arrays)

    for arrays in {}, {"table": table}:
        assert check(t5_buckets(distances, True), **arrays)["verdict"] == "ok"
        assert check(t5_buckets(distances, False), **arrays).codes == ["wrong_layout"]
        far = check(t5_buckets(distances, True, max_distance=256), **arrays)
        assert far.first["fitted"]["max_distance"] == 256
        assert check(0 * distances, **arrays)["verdict"] == "fault"
    swapped = t5_buckets(-distances, True)
    assert check(swapped, table=table).codes == ["axes_swapped"]
    assert "give the learned table" in check(swapped).text


@pytest.mark.parametrize("order", [1, -1], ids=["after", "first"])
def test_a_concatenated_encoding_is_read(diagnose, order):
    x = random_rows(2, 10, 24)

    def joined(positions, own=x):
        table = np.broadcast_to(PAPER.table(positions), (2, 10, 16))
        return np.concatenate([own, table][::order], -1)

    for flags in [], PAPER.flags(), ["--base", 10000]:
        answer = diagnose(joined(range(10)), *flags, before=x)
        assert answer["verdict"] == "ok" and "concatenated" in answer.text
    assert diagnose(joined(range(10), 2 * x), before=x)["verdict"] == "ok"
    answer = diagnose(joined(range(1, 11)), *PAPER.flags(), before=x)
    assert answer.codes == ["position_offset"]
    assert answer.first["first_index"] == [0, 0, 24 if order == 1 else 0]
    other = joined(range(10), random_rows(2, 10, 24, seed=1))
    assert diagnose(other, *PAPER.flags(), before=x).codes == ["shape_mismatch"]


def test_a_learned_table_in_a_file_is_checked_against_the_sum(diagnose):
    table, x = random_rows(40, 16), random_rows(2, 10, 16, seed=1)
    for y, codes in [
        (4 * x + table[:10], []),
        (x + table[2:12], ["position_offset"]),
        (x + 2 * table[:10], ["applied_twice"]),
        (x + table[:2, None], ["axes_swapped"]),
        (x, ["not_applied"]),
    ]:
        assert diagnose(y, before=x, table=table).codes == codes


def test_what_was_added_to_zeros_is_no_rotation(diagnose):
    zeros = np.zeros((3, 24, 32), np.float32)
    y = zeros + Sinusoidal(dim=32).table(range(3))[:, None]
    assert diagnose(y, before=zeros).codes == ["axes_swapped"]


def test_a_csv_of_whole_numbers_is_too_coarse(diagnose, tmp_path):
    np.savetxt(tmp_path / "t.csv", PAPER.table(range(30)), "%.0f", ",")
    for flags in [], PAPER.flags():
        answer = diagnose("t.csv", *flags)
        assert answer["verdict"] == "unknown"
        assert "print more digits" in answer["summary"]
    np.savetxt(tmp_path / "t.csv", np.trunc(PAPER.table(range(30))), "%.0f", ",")
    assert "cut to whole numbers" in diagnose("t.csv", *PAPER.flags())["summary"]


OLD = [0, 1, 5, 9, 12, 20]
FROM_OLD = ["--from-positions", ",".join(map(str, OLD)), "--seq-axis", 2]


def cached(keys, positions, encoding=YARN):
    return encoding.rotate(keys, encoding.table(positions), "float32")


@pytest.mark.parametrize(
    ("flags", "new"),
    [
        ([], np.arange(6)),
        (["--start", 3], np.arange(3, 9)),
        (["--starts", "2,7"], np.arange(6) + np.array([[[2]], [[7]]])),
    ],
)
def test_keys_are_moved_with_amplitude_1(posenc, tmp_path, flags, new):
    keys = random_rows(2, 3, 6, 64)
    np.save(tmp_path / "k.npy", cached(keys, OLD))
    posenc("encode", "k.npy", *YARN.flags(), *FROM_OLD, *flags, "-o", "moved.npy")
    np.testing.assert_allclose(
        np.load(tmp_path / "moved.npy"), cached(keys, new), atol=2e-5
    )


def test_moved_keys_are_diagnosed(diagnose):
    keys = random_rows(2, 3, 6, 64)
    old, new = cached(keys, OLD), np.arange(6)
    unit = YARN.but(amplitude=1 / (1 + math.log(4) / 10))
    for moved, codes, words in [
        (cached(keys, new), [], "kept its length"),
        (cached(old, new - OLD), ["wrong_amplitude"], "with amplitude 1"),
        (cached(old, new, unit), ["applied_twice"], "on top of the old rotation"),
        (cached(old, OLD - new, unit), ["wrong_position_ids"], "wrong direction"),
        (old, ["not_applied"], "not moved"),
    ]:
        answer = diagnose(moved, *YARN.flags(), *FROM_OLD, before=old)
        assert answer.codes == codes
        assert words in answer["summary"]


def test_amplitude_replaces_a_models(posenc, tmp_path):
    yarn = {"type": "yarn", "factor": 4, "original_max_position_embeddings": 32768}
    config = {"model_type": "qwen2", "rope_scaling": yarn}
    (tmp_path / "config.json").write_text(json.dumps(config))
    for flags, amplitude in ([], 1.138629), (["--amplitude", 1], 1):
        posenc("table", "--model", ".", "--length", 1, *flags, "-o", "t.npy")
        assert np.load(tmp_path / "t.npy")[0, 0, 0] == pytest.approx(amplitude)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["encode", "--dim", 64, "--from-positions", "0,1"], "RoPE"),
        (["encode", *YARN.flags(), "--from-positions", "0,1"], "gives 2 positions"),
        (["encode", *YARN.flags(), *FROM_OLD[:2], "--inverse"], "leave out --inverse"),
        (["diagnose", *YARN.flags(), *FROM_OLD[:2]], "goes with --before"),
        (
            ["diagnose", *YARN.flags(), "--from-positions", "0,1", "--before", "k.npy"],
            "has 2 positions",
        ),
        (["diagnose", "--table", "k.npy"], "a learned table goes with"),
    ],
)
def test_a_move_or_a_table_that_cannot_be_meant_is_refused(
    posenc, tmp_path, arguments, words
):
    np.save(tmp_path / "k.npy", random_rows(6, 64))
    with posenc.start(arguments[0], "k.npy", *arguments[1:]) as process:
        assert words in process.communicate()[1]
    assert process.returncode == 2
