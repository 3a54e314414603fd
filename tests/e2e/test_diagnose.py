"""posenc diagnose on tables: its questions, its inputs and its report."""

import json
import shlex

import numpy as np
import pytest
from checkpoints import random_rows, save_safetensors
from diagnosis_cases import FAULTS, make_case
from numpy_encodings import (
    Alibi,
    Grid,
    Rotary,
    Sinusoidal,
    round_to,
    spec_flags,
    t5_buckets,
)
from programs import BIN_DIR

PAPER = Sinusoidal(dim=64)
HEAD = Rotary(dim=64, head_dim=64, base=500000.0)
ROWS = np.arange(100)


def smooth_rows(count, width):
    """Like a trained table, in which neighbours are alike."""
    return np.cumsum(random_rows(count, width), 0) / 10


@pytest.mark.parametrize("seed", range(4 * len(FAULTS)))
def test_seeded_faults_are_named_and_sound_tables_pass(tmp_path, seed):
    for faulty in True, False:
        case = make_case(seed, faulty)
        answer = case.run(BIN_DIR / "posenc", tmp_path)
        assert case.is_answered_by(answer), (case.fault, case.label, answer["summary"])


def test_the_sentence_has_the_fault_the_evidence_and_the_fix(posenc, tmp_path):
    np.save(tmp_path / "t.npy", Sinusoidal(dim=4).table([1, 2, 3]))
    with posenc.start("diagnose", "t.npy", "--dim", 4) as process:
        assert process.communicate()[0] == (
            "position_offset: Positions start at 1, not 0 (row 0, channel 0 is 0.8415 "
            "and should be 0, and errors reach 0.956); subtract 1 from them.\n"
        )
    assert process.returncode == 1


def test_every_fault_of_a_table_is_listed(diagnose):
    table = PAPER.but(layout="sin_cos", shift=1, offset=2, amplitude=0.5).table(ROWS)
    table[40, 3], table[50], table[60, 7] = np.nan, 0, 9
    assert diagnose(table, "--dim", 64).codes == [
        "non_finite",
        "wrong_layout",
        "wrong_frequencies",
        "position_offset",
        "wrong_amplitude",
        "constant_rows",
        "corrupt_values",
    ]


def test_one_bad_value_is_found_in_a_long_table(diagnose):
    table = PAPER.but(work="float64").table(np.arange(50000)).astype(np.float32)
    table[43211, 17] *= -1
    for answer in diagnose(table, "--dim", 64), diagnose(table):
        assert answer.codes == ["corrupt_values"]
        assert (answer.first["first_row"], answer.first["first_channel"]) == (43211, 17)


@pytest.mark.parametrize(
    ("exponent", "words"),
    [
        (lambda c: c / 64, "exponent c / dim"),
        (lambda c: 2 * c / 64, "exponent 2c / dim"),
        (lambda c: c // 2 / 64, "double the exponent"),
        (lambda c: c // 2 * 4 / 64, "halve the exponent"),
        (lambda c: c // 2 * 2 // 64, "integer division"),
        (lambda c: c // 2 * -2 / 64, "wrong sign"),
        (lambda c: (c // 2 * 2 / 64) ** 2, "no known base"),
    ],
)
def test_mistakes_in_the_exponent_are_told_apart(diagnose, exponent, words):
    channels = np.arange(64)
    angles = ROWS[:, None] / 10000.0 ** exponent(channels)
    answer = diagnose(
        np.where(channels % 2, np.cos(angles), np.sin(angles)), "--dim", 64
    )
    assert answer.codes == ["wrong_frequencies"]
    assert words in answer["summary"]


@pytest.mark.parametrize(
    ("positions", "code", "words"),
    [
        (np.minimum(ROWS, 63), "position_collision", "after 63"),
        (ROWS // 4, "position_collision", "divided by 4"),
        (ROWS % 64, "wrong_position_ids", "wrapped index"),
        (ROWS + 0.5, "position_offset", "start at 0.5"),
        (ROWS + 123456, "position_offset", "start at 123456"),
        (ROWS / 3, "wrong_frequencies", "multiplied by 0.3333333"),
        (-ROWS, "wrong_frequencies", "wrong sign"),
    ],
)
def test_positions_are_read_back_from_the_rows(diagnose, positions, code, words):
    answer = diagnose(PAPER.but(work="float64").table(positions), "--dim", 64)
    assert answer.codes == [code]
    assert words in answer["summary"]


def test_noise_is_a_note_up_to_the_tolerance_and_no_cover_for_more(diagnose):
    table = PAPER.but(work="float64").table(np.arange(2001))
    allowed = 4 * 2**-24 * 2000
    table[2000, 9] += 0.9 * allowed
    answer = diagnose(table, "--dim", 64)
    assert answer["verdict"] == "ok"
    assert "noise in the angles reaches 0.00043" in answer.text
    assert diagnose(table, "--dim", 64, "--tolerance", 4e-4).codes == ["angle_drift"]
    table[2000, 9] += 0.2 * allowed
    assert diagnose(table, "--dim", 64, "--tolerance", 1).codes == ["corrupt_values"]


def test_posencs_own_tables_pass_at_any_position(posenc, diagnose):
    for dtype in "float64", "float32", "bfloat16":
        flags = ["--dim", 32, "--start", 2**52, "--length", 9]
        posenc("table", *flags, "--dtype", dtype, "-o", "t.safetensors")
        answer = diagnose("t.safetensors", *flags, "--tolerance", 0)
        assert (answer["verdict"], answer["precision"]) == ("ok", dtype)


EXACT = {"work": "float64"}
KNOWN = [
    (Sinusoidal(dim=384, layout="sin_cos", shift=1, **EXACT), "frequency_shift", 1),
    (PAPER.but(offset=7, amplitude=0.125, base=12345.0, **EXACT), "base", 12345),
    (PAPER.but(speed=1000 / 999, **EXACT), "dim", 64),
    (Sinusoidal(dim=7, **EXACT), "odd_rule", "ODD_RULE_EXTRA_SINE"),
    (Grid(dim=32, height=20, width=5, **EXACT), "channel_order", [1, 0]),
    (HEAD.but(scaling="linear", factor=3.0, **EXACT), "linear", {"factor": 3}),
    (HEAD.but(scaling="llama3", factor=8.0, **EXACT), "llama3", None),
    (HEAD.but(scaling="yarn", factor=4.0, **EXACT), "yarn", None),
    (Alibi(dim=12, **EXACT), "heads", 12),
]


@pytest.mark.parametrize(("encoding", "field", "value"), KNOWN)
def test_the_printed_spec_reproduces_the_table(
    posenc, tmp_path, encoding, field, value
):
    table = encoding.table(ROWS).astype(np.float32)
    np.save(tmp_path / "t.npy", table)
    flags = shlex.split(posenc("diagnose", "t.npy").split("\nspec: ")[1])
    (family,) = json.loads(flags[1]).values()
    assert field in family
    assert value is None or family[field] == value
    posenc("table", *flags, "--length", 100, "-o", "again.npy")
    assert np.load(tmp_path / "again.npy") == pytest.approx(table, abs=4e-5)


def test_a_padding_row_a_class_row_and_a_start_are_identified(diagnose):
    table = PAPER.table(ROWS)
    table[1] = 0
    assert diagnose(table)["fitted_spec"]["sinusoidal"]["padding_row"] == "1"
    grid = np.pad(Grid(dim=16, height=3, width=3).table(range(9)), [(1, 0), (0, 0)])
    assert diagnose(grid[None])["fitted_spec"]["grid"]["class_rows"] == 1
    answer = diagnose(HEAD.table(ROWS + 1000))
    assert (answer["start"], answer["fitted_spec"]["rotary"]["base"]) == (1000, 500000)


def test_rotary_tables_are_taken_in_every_usual_form(diagnose, tmp_path):
    table = HEAD.table(ROWS)
    cos, sin = table[:, 0], table[:, 1]
    np.savez(tmp_path / "t.npz", ids=ROWS, cos=cos, sin=sin)
    wide = {"sin_cached": HEAD.widen(sin)[None], "cos_cached": HEAD.widen(cos)[None]}
    save_safetensors(tmp_path / "t.safetensors", wide)
    batch = [np.stack([HEAD.widen(part)] * 3) for part in (cos, sin)]
    for subject, arrays in [
        ("t.npz", {}),
        ("t.safetensors", {}),
        (batch[0], {"sines": batch[1]}),
        (np.stack([cos, sin]), {}),
        (np.stack([cos, sin], -1), {}),
        (round_to("bfloat16", table), {}),
    ]:
        assert diagnose(subject, *HEAD.flags(), **arrays)["verdict"] == "ok"
        answer = diagnose(subject, **arrays)
        assert answer["verdict"] == "ok"
        assert answer["fitted_spec"]["rotary"]["base"] == 500000
    for subject in cos, HEAD.widen(sin), np.concatenate([cos, sin], -1):
        assert diagnose(subject, *HEAD.flags())["verdict"] == "ok"
    assert diagnose(cos)["verdict"] == "unknown"


def test_halves_are_no_proof_against_interleaved_pairing(diagnose):
    cos, sin = (HEAD.widen(part) for part in HEAD.table(ROWS).transpose(1, 0, 2))
    answer = diagnose(cos, *HEAD.but(pairing="interleaved").flags(), sines=sin)
    assert answer["verdict"] == "unknown"


def test_grids_and_biases_keep_their_own_axes(diagnose):
    grid = Grid(dim=16, height=3, width=5)
    image = grid.table(range(15)).reshape(1, 3, 5, 16)
    for table in image, image.transpose(0, 3, 1, 2):
        assert diagnose(table, *grid.flags())["verdict"] == "ok"
    assert diagnose(image, *grid.but(height=5, width=3).flags()).codes == [
        "axes_swapped"
    ]
    bloom = Alibi(dim=12).table(ROWS).T[:, None]
    assert diagnose(bloom, "--alibi", "--heads", 12)["verdict"] == "ok"


def test_t5_buckets_are_taken_as_queries_by_keys(diagnose):
    distances = np.arange(200) - np.arange(200)[:, None]
    flags = ["--t5", "--layer-type", "encoder"]
    assert diagnose(t5_buckets(distances, True), *flags)["verdict"] == "ok"
    for buckets, code in [
        (t5_buckets(-distances, True), "axes_swapped"),
        (t5_buckets(distances + 1, True), "position_offset"),
        (t5_buckets(distances, False), "wrong_layout"),
        (t5_buckets(distances, True, max_distance=256), "wrong_frequencies"),
    ]:
        assert diagnose(buckets, *flags).codes == [code]
    spec = diagnose(t5_buckets(distances, False, 64))["fitted_spec"]["t5_buckets"]
    assert (spec["stack"], spec["buckets"]) == ("T5_STACK_DECODER", 64)


@pytest.mark.parametrize("style", ["%.3f", "%.4g", "%.18e"])
def test_a_csv_is_held_to_the_digits_that_it_has(diagnose, tmp_path, style):
    for offset, codes in (0, []), (1, ["position_offset"]):
        np.savetxt(tmp_path / "t.csv", PAPER.table(ROWS + offset), style, ",")
        assert diagnose("t.csv", "--dim", 64).codes == codes
    assert diagnose("t.csv")["fitted_spec"]["sinusoidal"]["base"] == 10000


@pytest.mark.parametrize("style", ["%.2f", "%.3f"])
def test_few_digits_may_hide_a_rounding_to_16_bits(diagnose, tmp_path, style):
    for offset, codes in [(0, []), (1, ["position_offset"])]:
        table = PAPER.table(ROWS + offset).astype(np.float16)
        np.savetxt(tmp_path / "t.csv", table, style, ",")
        assert diagnose("t.csv", "--dim", 64).codes == codes


def test_two_dumps_are_both_identified(diagnose):
    answer = diagnose(PAPER.but(base=1000.0).table(ROWS), against=PAPER.table(ROWS))
    assert answer["summary"].startswith("The base is 1000, not 10000")
    assert [note.split(", with")[0] for note in answer["notes"]] == [
        "This table: A sinusoidal encoding of width 64 and base 1000",
        "The other table: A sinusoidal encoding of width 64 and base 10000",
    ]


def test_the_fault_may_be_in_the_other_dump(diagnose):
    rounded = PAPER.but(rounds={"positions": "bfloat16"}).table(range(600))
    answer = diagnose(PAPER.table(range(600)), against=rounded)
    assert answer.codes == ["position_collision"]
    assert "the other table" in answer["summary"]
    assert diagnose(rounded, against=rounded)["verdict"] == "ok"


def test_dumps_of_a_learned_table_are_compared_by_their_rows(diagnose):
    table = smooth_rows(102, 32)
    for subject, codes in [
        (table[:100].astype(np.float16), []),
        (table[2:], ["position_offset"]),
        (table[:100] * 3, ["wrong_amplitude"]),
        (table[:100, ::-1], ["wrong_layout"]),
        (table[ROWS % 30], ["wrong_position_ids"]),
        (table[:90], ["shape_mismatch"]),
        (random_rows(100, 32, seed=1), ["mismatch"]),
    ]:
        assert diagnose(subject, against=table[:100]).codes == codes


def test_a_table_with_no_formula_has_its_health_reported(diagnose):
    table = smooth_rows(320, 64)
    answer = diagnose(table)
    assert "probably learned, and it looks healthy" in answer["summary"]
    norms = np.linalg.norm(table, axis=1).reshape(16, 20).mean(1)
    assert answer["health"]["norms"] == pytest.approx(norms)

    table[1] = 0
    table[200:] = random_rows(120, 64, seed=1) / 50
    answer = diagnose(table)
    assert (answer["verdict"], answer["health"]["zero_rows"]) == ("ok", 1)
    assert "rows 200 to 319 look untrained" in answer["summary"]

    table[9, 2], table[20], table[30] = np.inf, 0.5, table[12]
    answer = diagnose(table)
    assert answer.codes == ["non_finite", "constant_rows", "position_collision"]
    assert "row 30 equals row 12" in answer.text.lower()


def test_too_few_rows_are_no_ground_for_a_guess(diagnose):
    assert diagnose(PAPER.table([0]), "--dim", 64)["verdict"] == "unknown"
    assert diagnose(PAPER.table([0, 1]))["verdict"] == "unknown"
    assert diagnose(random_rows(5, 64))["verdict"] == "unknown"
    assert diagnose(PAPER.table([0, 1]), "--dim", 64)["verdict"] == "ok"


def test_a_list_of_positions_may_outgrow_a_message(diagnose):
    positions = np.random.default_rng(0).permutation(300_000)
    table = Sinusoidal(dim=2, work="float64").table(positions)
    assert diagnose(table, "--dim", 2, positions=positions)["verdict"] == "ok"
    assert diagnose(table, "--dim", 2, positions=positions + 1).codes == [
        "position_offset"
    ]


def test_the_error_map_is_drawn(diagnose, tmp_path):
    diagnose(PAPER.table(ROWS + 1), "--dim", 64, "--plot", "errors.svg")
    assert "data:image/png" in (tmp_path / "errors.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--tolerance", -1], "tolerance is -1; use 0 or more"),
        (["--seq-axis", 0], "--seq-axis goes with --before"),
        (["--against", "t.npy", "--dim", 4], "leave out the spec"),
        (["--sines", "empty.npy"], "has the shape [0, 4]"),
        (["--sines", "t.npy", "--dim", 4], "the spec is not rotary"),
        (["--before", "t.npy", "--alibi", "--heads", 4], "an attention bias"),
        (spec_flags(sinusoidal={"dim": 4, "base": -1}), "spec.sinusoidal.base is -1"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(posenc, tmp_path, flags, words):
    np.save(tmp_path / "t.npy", random_rows(3, 4))
    np.save(tmp_path / "empty.npy", random_rows(0, 4))
    assert words in posenc.fails("diagnose", "t.npy", *flags)


def test_a_dump_past_the_limit_is_refused(posenc, tmp_path):
    with (tmp_path / "huge.bin").open("wb") as file:
        file.truncate(2**30 + 512)
    error = posenc.fails("diagnose", "huge.bin", "--shape=-1x128", "--dtype", "float32")
    assert "past the limit of 1 GiB" in error


@pytest.mark.parametrize("seed", range(8))
def test_any_shape_and_any_values_get_an_answer_or_a_refusal(posenc, tmp_path, seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def save(name, shape):
        values = pick(
            rng.standard_normal(shape),
            np.resize(Sinusoidal(dim=shape[-1]).table(range(9)), shape),
            np.full(shape, pick(0, 1, np.nan, -np.inf, 1e300, 1e-320)),
            rng.integers(-1, 2, shape) * pick(1, 1e-40, 1e38),
        )
        np.save(
            tmp_path / name, round_to(pick("float16", "float32", "float64"), values)
        )
        return name

    for _ in range(12):
        shape = [pick(1, 1, 2, 3, 4, 8, 9) for _ in range(pick(1, 2, 2, 3, 4))]
        width = shape[-1]
        flags = pick(
            [],
            [],
            ["--dim", width, "--amplitude", pick(0, 1)],
            ["--rotary", "--pairing", "half", "--dim", pick(width, 2 * width)],
            ["--alibi", "--heads", width],
            ["--t5", "--layer-type", "decoder"],
            Grid(dim=width, height=2, width=2).flags(),
        )
        other = pick("", "--before", "--sines", "" if flags else "--against")
        flags += [other, save("other.npy", shape)] if other else []
        flags += pick([], [], ["--start", pick(-3, 2**40)])
        with posenc.start("diagnose", save("t.npy", shape), *flags) as process:
            stdout, stderr = process.communicate(timeout=300)
        assert process.returncode in (0, 1, 2, 3), (shape, flags, stderr)
        assert (stderr if process.returncode == 2 else stdout).endswith("\n")
