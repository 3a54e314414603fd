"""posenc table and describe, against NumPy."""

import json
import os
import pty
import struct

import numpy as np
import pytest


def recipe(positions, dim):
    """The usual NumPy table, in float64."""
    angles = np.asarray(positions)[:, None] / 10000 ** (np.arange(0, dim, 2) / dim)
    return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(-1, dim)


@pytest.fixture
def table(posenc, tmp_path):
    def run(*arguments):
        posenc("table", *arguments, "-o", "table.npy")
        return np.load(tmp_path / "table.npy")

    return run


def test_the_papers_table_agrees_with_numpy_with_or_without_a_server(
    table, start_server
):
    local = table("--dim", 512, "--length", 50)
    assert (local.dtype, local.shape) == (np.float32, (50, 512))
    assert np.abs(local - recipe(range(50), 512)).max() <= 1e-7
    remote = table("--dim", 512, "--length", 50, "--server", start_server().address)
    assert remote.tobytes() == local.tobytes()


@pytest.mark.parametrize(
    ("flags", "positions"),
    [
        (["--length", 3, "--start", -1], [-1, 0, 1]),
        (["--length", "2^1", "--start", "010"], [10, 11]),
        (["--length", 2, "--start", 0.5], [0.5, 1.5]),
        (["--positions", "-3,0, 9"], [-3, 0, 9]),
        (["--positions", "20.5"], [20.5]),
        (["--positions", "ids.npy"], [7, 7, 2]),
        (["--length", 0], []),
    ],
)
def test_positions_in_every_spelling(table, tmp_path, flags, positions):
    np.save(tmp_path / "ids.npy", np.array([7, 7, 2], dtype=">u2"))
    result = table("--dim", 6, "--dtype", "float64", *flags)
    np.testing.assert_allclose(result, recipe(positions, 6), rtol=0, atol=1e-13)


def test_each_flag_reaches_its_field(table):
    result = table(
        *"--dim 7 --base 50 --layout cos-sin --frequency-shift 1".split(),
        *"--position-scale 0.5 --position-offset 2 --amplitude 3".split(),
        *"--odd-rule zero --padding-row 3 --length 3".split(),
    )
    angles = 0.5 * (np.arange(3)[:, None] + 2) * 50 ** (-np.arange(3) / 2)
    expected = 3 * np.hstack([np.cos(angles), np.sin(angles), np.zeros((3, 1))])
    expected[1] = 0
    np.testing.assert_allclose(result, expected, rtol=0, atol=2e-7)


def test_a_grid_by_shape_or_by_coordinates(table):
    spec = (
        "--dim 8 --grid 2x3 --axis-order xy --class-rows 1 --layout interleaved".split()
    )
    y, x = np.divmod(np.arange(6), 3)
    cells = np.hstack([recipe(x, 4), recipe(y, 4)])
    np.testing.assert_allclose(table(*spec), np.vstack([np.zeros(8), cells]), atol=1e-7)
    np.testing.assert_allclose(
        table(*spec, "--positions", "1:2,0:0"), cells[[5, 0]], atol=1e-7
    )


def test_the_documented_gather_gives_alibi_and_t5_biases(table):
    n = 4
    distances = ["--start", 1 - n, "--length", 2 * n - 1]
    index = np.arange(n)[None, :] - np.arange(n)[:, None] + n - 1
    alibi = table(
        "--alibi", "--heads", 8, "--first-head", 1, "--head-count", 1, *distances
    )
    assert alibi[index][3, :, 0].tolist() == [-0.75, -0.5, -0.25, 0]
    buckets = table("--t5", "--layer-type", "encoder", *distances)
    assert buckets.dtype == np.int32
    assert buckets[index][1].tolist() == [1, 0, 17, 18]


def test_a_models_length_defaults_to_the_largest_position_plus_one(table, tmp_path):
    scaling = {
        "type": "longrope",
        "short_factor": [1],
        "long_factor": [4],
        "attention_factor": 1.5,
    }
    config = {
        "model_type": "phi3",
        "hidden_size": 2,
        "num_attention_heads": 1,
        "max_position_embeddings": 64,
        "original_max_position_embeddings": 8,
        "rope_scaling": scaling,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    for flags, frequency in [
        (["--length", 8], 1),
        (["--length", 9], 0.25),
        (["--positions", "0,1,8"], 0.25),
        (["--length", 9, "--seq-len", 8], 1),
        (["--length", 9, "--frequencies", "0.125"], 0.125),
    ]:
        row = table("--model", ".", *flags)[1, :, 0]
        np.testing.assert_allclose(
            row, 1.5 * np.array([np.cos(frequency), np.sin(frequency)]), atol=1e-7
        )


def test_bfloat16_goes_in_safetensors_with_its_spec(posenc, tmp_path):
    flags = ["table", "--dim", 2, "--length", 2, "--dtype", "bfloat16", "-o"]
    assert ".safetensors" in posenc.fails(*flags, "t.npy")
    posenc(*flags, "t.safetensors")
    content = (tmp_path / "t.safetensors").read_bytes()
    header = json.loads(content[8:-8])
    assert (header["table"]["dtype"], header["table"]["shape"]) == ("BF16", [2, 2])
    assert (
        json.loads(header["__metadata__"]["posenc.spec"])["sinusoidal"]["base"] == 10000
    )
    assert struct.unpack("<4H", content[-8:]) == (0, 0x3F80, 0x3F57, 0x3F0A)


def test_a_rotary_row_is_one_line_of_csv(posenc, tmp_path):
    posenc(*"table --rotary --dim 4 --pairing half --length 3 -o t.csv".split())
    expected = recipe(range(3), 4)[:, [1, 3, 0, 2]]
    np.testing.assert_allclose(
        np.loadtxt(tmp_path / "t.csv", delimiter=","), expected, atol=1e-7
    )


def test_a_preview_of_a_huge_table_is_short(posenc):
    lines = posenc("table", "--dim", 4096, "--length", "2^22").splitlines()
    assert lines[0] == "float32 [4194304, 4096]"
    assert lines[2].split()[:3] == ["[1]", "0.841471", "0.540302"]
    assert len(lines) == 14


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--dim 0 --length 1", "dim is 0"),
        ("--dim 8 --base nan --length 1", "base is nan"),
        ("--dim 8.5 --length 1", '--dim: "8.5" is not a whole number'),
        ("--dim 8 --positions 0,9007199254740994", "is 9007199254740994"),
        ("--dim 8 --positions 9007199254740993", "would be rounded"),
        ("--dim 8 --positions 9007199254740993,0.5", "would be rounded"),
        ("--dim 8 --length 1 --position-offset 9007199254740993", "would be rounded"),
        ("--dim 8 --length 9 --start 0.1", "use --position-offset"),
        (
            "--rotary --dim 2 --pairing half --base 5 --frequencies 1 --length 1",
            "--base",
        ),
        ("--dim 8 --positions 0,x", '"x" is not a number'),
        ("--dim 8 --positions missing.npy", "missing.npy"),
        ("--dim 8 --length 1e15", "64 GiB"),
        ("--dim 8", "add --length"),
        ("--length 1", "add --dim"),
        ("--dim 8 --length 2 --positions 1,2", "two ways"),
        ("--dim 8 --length 1 --layout half", "interleaved, sin-cos, cos-sin"),
        ("--dim 8 --length 1 --pairing half", "--pairing does not apply"),
        ("--dim 8 --grid 2x2", "--axis-order"),
        ("--rotary --dim 8 --length 1", "pairing is not set"),
        ("--model . --base 5 --length 1", "--base does not apply to --model"),
        ("--model nowhere --length 1", "does not exist"),
        ('--spec {"sinusoidal":{"dim":8,"bass":5}} --length 1', "bass"),
        ('--spec {"sinusoidal": --length 1', "line 1"),
    ],
)
def test_bad_input_is_named_and_an_existing_file_stays(posenc, tmp_path, flags, error):
    (tmp_path / "t.npy").write_text("precious")
    message = posenc.fails("table", *flags.split(), "-o", "t.npy")
    assert error in message
    assert message.count("\n") == 1
    assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [
        ("t.npy", "precious")
    ]


def test_a_terminal_shows_progress_and_a_kill_leaves_no_file(posenc, tmp_path):
    terminal, theirs = pty.openpty()
    flags = "table --dim 512 --length 2^22 -o t.csv".split()
    with posenc.start(*flags, stderr=theirs) as process:
        os.close(theirs)
        try:
            assert b"% of 8 GiB" in os.read(terminal, 200)
        finally:
            process.kill()
    os.close(terminal)
    assert list(tmp_path.iterdir()) == []


def test_describe_in_words_and_as_json(posenc, start_server):
    text = " ".join(posenc("describe", "--dim", 4).split())
    assert "sinusoidal encoding of width 4 and base 10000" in text
    assert "16 bytes" in text
    assert "1 0.01 628.318531" in text

    server = start_server()
    described = json.loads(
        posenc("describe", "--dim", 4, "--json", "--server", server.address)
    )
    assert described["encoding"]["waves"]["frequencies"] == [1, 0.01]
    assert (
        f"with {described['server']['simd_target']} kernels" in server.log.read_text()
    )


def test_describe_does_not_pass_off_an_assumed_length(posenc):
    dynamic = {"factor": 2, "max_length": 8}
    spec = {"rotary": {"head_dim": 4, "pairing": "PAIRING_HALF", "dynamic": dynamic}}
    encoding = json.loads(posenc("describe", "--spec", json.dumps(spec), "--json"))[
        "encoding"
    ]
    assert "--seq-len" in encoding["summary"]
    assert "seq_len" not in encoding["spec"]["rotary"]["dynamic"]
    assert "fingerprint" not in encoding
