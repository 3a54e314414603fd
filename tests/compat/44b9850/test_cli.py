"""The commands of `posenc` that compute, inside the command and on a server."""

import json
import os
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import formulas as f
from formulas import ENCODINGS, IDS, MASK, ROWS, TOKENS, TYPES, P, X, assert_close
from harness import RELEASED, assert_has, cli, program, run

TABLE = f.sinusoidal(np.arange(32), 16).astype(np.float32)
ROPE = f.rope(np.arange(32)).astype(np.float32)
ROTARY = "--rotary --dim 8 --pairing half"
ROTATED = [name for name, case in ENCODINGS.items() if case.rows.ndim == 3]
ADDED = [
    name
    for name, case in ENCODINGS.items()
    if case.rows.ndim == 2 and not name.startswith("alibi")
]


@pytest.fixture(scope="module", autouse=True, params=["alone", "server"])
def files(request, own_environment, server):
    if request.param == "server":
        own_environment.setenv("POSENC_SERVER", server.address)
    else:
        own_environment.delenv("POSENC_SERVER", raising=False)
    f.write_models()
    starts = f.sinusoidal(P + np.array([[3], [7]]))
    arrays = {
        "x": X,
        "x0": X[0],
        "seq_first": X.swapaxes(0, 1),
        "heads": X[None],
        "after": 2 * X + f.sinusoidal(),
        "after_first": (X + f.sinusoidal()).swapaxes(0, 1),
        "after_starts": X + starts,
        "after_ids": X + f.sinusoidal(IDS),
        "table": TABLE,
        "late": TABLE[1:],
        "cos": ROPE[:, 0],
        "sin": ROPE[:, 1],
        "zero_row": np.vstack([f.normal(63, 16), np.zeros(16)]),
        "origin": f.rope([0]),
    }
    angles = np.arange(8192, dtype="f4")[:, None] * f.frequencies(16).astype("f4")
    arrays["noisy"] = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, 16)
    for name, values in arrays.items():
        np.save(name, values.astype(np.float32))
    np.save("ids", IDS)
    np.save("mask", MASK)
    np.savez("many", x=X, x0=X[0], table=TABLE, late=TABLE[1:], mask=MASK)
    f.save_safetensors("many.safetensors", {"x": X, "x0": X[0]})
    for name, values in {"x0": X[0], "table": TABLE}.items():
        values.tofile(f"{name}.bin")
        # Its header and its index are numbers that nothing could guess.
        labelled = np.pad(values, [(1, 0), (1, 0)], constant_values=0.5)
        np.savetxt(f"{name}.csv", labelled, "%.9g", ",")
    np.save("after0", X[0] + f.sinusoidal().astype(np.float32))
    Path("spec.json").write_text('{"sinusoidal": {"dim": 8}}')
    Path("words.txt").write_text("the\ncat\nsat\n")
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-5])
    tensors = {"position": ROWS, "token": TOKENS, "token_type": TYPES}
    f.save_safetensors("words.safetensors", tensors)
    cli("store publish words.safetensors --name words")


def result(line):
    Path("out.npy").unlink(missing_ok=True)
    cli(f"{line} -o out.npy")
    return np.load("out.npy")


def figure(line):
    Path("out.svg").unlink(missing_ok=True)
    cli(f"plot {line} --output out.svg")
    assert ElementTree.parse("out.svg").getroot().tag.endswith("svg")
    return Path("out.svg").read_text()


def placed(name):
    """An encoding's flags, with those of its positions."""
    flags, rows, start = ENCODINGS[name]
    return f"{flags} --start {start} --length {len(rows)}"


@pytest.mark.parametrize("name", ENCODINGS)
def test_table_describe_diagnose_and_plot_take_every_encoding(name):
    (flags, rows, start), released = ENCODINGS[name], RELEASED["encodings"][name]
    table = result(f"table {placed(name)}")
    assert table.dtype == (np.int32 if name.startswith("t5") else np.float32)
    assert_close(table, rows)

    length = " --seq-len 8" if name == "learned_bicubic" else ""
    assert_has(
        json.loads(cli(f"describe {flags}{length} --json"))["encoding"], released
    )

    if "POSENC_SERVER" not in os.environ:
        return  # The rest is slower, so it runs in one way only.
    np.save("dump", rows.astype(table.dtype))
    cli(f"diagnose dump.npy {placed(name)}")

    spec = shlex.quote(json.dumps(released["spec"]))
    same = f"--spec {spec} --start {start} --length {len(rows)}"
    assert figure(f"{placed(name)} --size 128x128") == figure(f"{same} --size 128x128")


@pytest.mark.parametrize("name", ADDED)
def test_encode_embed_and_create_take_every_encoding_that_is_added(name):
    flags, rows, _ = ENCODINGS[name]
    (length, width), tokens = rows.shape, TOKENS[: len(rows), : rows.shape[1]]
    np.save("in", tokens)
    assert_close(result(f"encode in.npy {flags}"), tokens + rows)

    size = "" if "--grid" in flags else f"--length {length}"
    cli(f"store create --name {name} --init encoding {size} {flags}")
    assert_close(result(f"store export {name}"), rows)

    if "--grid" not in flags:
        cli(f"store publish in.npy --name vocab{width} --as token")
        ids = ",".join(map(str, range(length)))
        line = f"embed --vocab vocab{width} --tokens {ids} {flags}"
        assert_close(result(line), tokens + rows)


@pytest.mark.parametrize("name", ROTATED)
def test_encode_takes_every_encoding_that_rotates(name):
    pairing = "interleaved" if name == "rope_partial" else "half"
    expected = f.rotate(X, ENCODINGS[name].rows, pairing, 4 * (name == "rope_start"))
    assert_close(result(f"encode x.npy {placed(name)}"), expected)


@pytest.mark.parametrize("name", ["rope_partial", "rope_frequencies", "alibi_slice"])
def test_create_takes_rope_and_alibi(name):
    flags, rows, _ = ENCODINGS[name]
    cli(f"store create --name {name} --length 4 {flags} --compatibility exact")
    assert_close(result(f"store export {name}"), rows.reshape(4, -1))


ENCODED = X + f.sinusoidal()
EMBED = "embed --vocab words"
EMBEDDED = TOKENS[IDS] + TYPES[0]
CSV = "--csv-header yes --csv-index yes"
VIDEO = "positions --spans video:3x1x1,text:1"
FRAMES = [[0, 0, 0], [1, 0, 0], [2, 0, 0]]
RESULTS = {
    "table --spec spec.json --length 4": f.sinusoidal(),
    "table --dim 2^3 --start 1e3 --length 1_0": f.sinusoidal(np.arange(1000, 1010)),
    "table --dim 8 --start -0.5 --length 4": f.sinusoidal(P - 0.5),
    "table --dim 8 --positions 0,5,9.5": f.sinusoidal([0, 5, 9.5]),
    "table --dim 8 --grid 3x4 --axis-order yx --positions 0:1,2:3": f.grid(
        [0, 2], [1, 3]
    ),
    "table --learned words": ROWS,
    "table --learned words@latest --length 9 --past-end truncate": ROWS,
    "encode x.npy": ENCODED,
    "encode x.npy --mode add --scale 2": X + ENCODED,
    "encode x.npy --scale sqrt": X * 8**0.5 + f.sinusoidal(),
    "encode x0.npy --mode concat --dim 4": np.hstack([X[0], f.sinusoidal(P, 4)]),
    "encode seq_first.npy --seq-axis 0": ENCODED.swapaxes(0, 1),
    f"encode heads.npy {ROTARY} --mode rotate --seq-axis 2": f.rotate(
        X[None], f.rope()
    ),
    f"encode x.npy {ROTARY} --inverse": f.rotate(X, f.rope(-P)),
    "encode x.npy --start 5": X + f.sinusoidal(P + 5),
    "encode x.npy --starts 3,7": X + f.sinusoidal(P + np.array([[3], [7]])),
    "encode x.npy --positions 3,2,1,0": X + f.sinusoidal(3 - P),
    "encode x.npy --positions ids.npy": X + f.sinusoidal(IDS),
    "encode many.npz --tensor x": ENCODED,
    "encode many.safetensors --tensor x0": ENCODED[0],
    "encode x0.bin --shape -1x8 --dtype float32": ENCODED[0],
    f"encode x0.csv {CSV} --dtype float32": ENCODED[0],
    f"{EMBED} --tokens ids.npy": EMBEDDED + ROWS[P],
    f"{EMBED}@1 --tokens 5,0,2,9 --scale 2": (EMBEDDED + TOKENS[IDS])[0] + ROWS[P],
    f"{EMBED} --tokens 1 --scale sqrt": TOKENS[[1]] * 8**0.5 + TYPES[0] + ROWS[0],
    f"{EMBED} --tokens ids.npy --starts 2,0": EMBEDDED + ROWS[np.array([P + 2, P])],
    f"{EMBED} --tokens 1,2 --token-types 1,0": TOKENS[1:3] + TYPES[::-1] + ROWS[:2],
    f"{EMBED} --tokens ids.npy --mask mask.npy --padding counted": EMBEDDED + ROWS[P],
    f"{EMBED} --tokens 1,2 --mask 0,1 --padding skipped": TOKENS[1:3]
    + (TYPES[0] + ROWS[0]),
    f"{EMBED} --text 'sat the' --words words.txt": TOKENS[[2, 0]] + TYPES[0] + ROWS[:2],
    "positions --mask mask.npy": [[0, 0, 0, 1], [0, 1, 2, 3]],
    "positions --mask many.npz --tensor mask": [[0, 0, 0, 1], [0, 1, 2, 3]],
    "positions --segments 3,2": [0, 1, 2, 0, 1],
    "positions --segments 1,1 --offsets 7,9": [7, 9],
    "positions --segments 8,4 --shard 1/2": [6, 7, 0, 1, 2, 3],
    "positions --spans text:1,image:1x2": [[0, 0, 0], [1, 1, 1], [1, 1, 2]],
    f"{VIDEO} --advance past-all": [*FRAMES, [3, 3, 3]],
    f"{VIDEO} --advance past-spatial": [*FRAMES, [1, 1, 1]],
    "positions --spans video:2x1x1@1.5 --positions-per-second 2": [[0] * 3, [3, 0, 0]],
    "positions --segments 4 --random-offset 99 --jitter 0.25 --seed 7": f.noisy_ids(
        4, 7, 99, 0.25
    ),
}


@pytest.mark.parametrize("line", RESULTS)
def test_result(line):
    assert_close(result(line), RESULTS[line])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_dtype(dtype):
    table = result(f"table --dim 8 --length 4 --dtype {dtype}")
    assert table.dtype == dtype
    assert_close(table, f.sinusoidal().astype(dtype), 1e-15)
    assert result(f"{EMBED} --tokens 1 --dtype {dtype}").dtype == dtype
    row = json.loads(cli(f"describe --dim 8 --dtype {dtype} --json"))["encoding"]
    assert row["bytes_per_row"] == str(table[0].nbytes)


def test_output_formats():
    cli("table --dim 8 --start 2 --length 4 --dtype bfloat16 --output out.safetensors")
    bits, metadata = f.load_safetensors("out.safetensors", "table")
    assert np.array_equal(bits, f.bfloat16_bits(f.sinusoidal(P + 2)))
    released = RELEASED["encodings"]["paper"]
    assert_has(json.loads(metadata["posenc.spec"]), released["spec"])
    assert metadata["posenc.fingerprint"] == released["fingerprint"]
    assert metadata["posenc.start"] == "2"

    for line, name in {
        "encode x.npy": "embeddings",
        f"{EMBED} --tokens ids.npy": "embeddings",
        "encode many.npz --tensor x": "x",
        "positions --segments 3,2": "positions",
    }.items():
        cli(f"{line} --output out.safetensors")
        expected = RESULTS[line]
        assert_close(f.load_safetensors("out.safetensors", name)[0], expected)

    cli("table --dim 8 --length 4 -o out.csv")
    assert_close(np.loadtxt("out.csv", delimiter=","), f.sinusoidal())
    assert "0.841471" in cli("table --dim 8 --length 4")
    line = "table --t5 --layer-type encoder --length 2 --dtype int64"
    assert result(line).dtype == np.int64


def test_positions_writes_boundaries_and_token_indices():
    extras = "--boundaries ends.npy --token-indices taken.npy"
    ids = result(f"positions --segments 8,4 --shard 0/2 --zigzag {extras}")
    assert (ids.dtype, ids.tolist()) == (np.int64, [0, 1, 6, 7, 0, 3])
    assert np.load("ends.npy").tolist() == [0, 8, 12]
    assert np.load("taken.npy").tolist() == [0, 1, 6, 7, 8, 11]


def test_describe():
    described = json.loads(cli("describe --model llama --json"))
    speeds = f.frequencies(8, 500)
    waves = {
        "layout": "LAYOUT_COS_SIN",
        "amplitude": 1,
        "frequencies": pytest.approx(speeds),
        "wavelengths": pytest.approx(2 * np.pi / speeds),
    }
    row = {"dtype": "DTYPE_FLOAT32", "shape": ["2", "4"]}
    encoding = dict(summary=str, row=row, bytes_per_row="32", axes=1, waves=waves)
    model = {
        "spec": {"rotary": {"head_dim": 8, "pairing": "PAIRING_HALF", "base": 500}},
        "model_type": "llama",
        "max_length": "64",
    }
    server = {
        "version": str,
        "simd_target": str,
        "limits": dict.fromkeys(RELEASED["fields"]["Limits"].split(), str),
        "cache": {"capacity_bytes": str},
    }
    assert_has(described, {"encoding": encoding, "model": model, "server": server})
    keys = {entry["key"]: entry["value"] for entry in described["model"]["keys_read"]}
    assert json.loads(keys["rope_theta"]) == 500
    assert_has(json.loads(cli("describe --json")), {"server": server})

    slopes = json.loads(cli("describe --alibi --heads 4 --json"))["encoding"]["slopes"]
    assert_close(slopes, f.alibi(1, 4))
    assert (
        json.loads(cli("describe --learned words --json"))["encoding"]["length"] == "6"
    )
    short, whole = cli("describe --dim 512"), cli("describe --dim 512 --all")
    assert short.count("\n") < 256 < whole.count("\n")


DIAGNOSES = {
    "table.npy": None,
    "late.npy --dim 16 --start 1": None,
    "late.npy --dim 16": "position_offset",
    "table.npy --dim 16 --layout sin-cos": "wrong_layout",
    "table.npy --dim 16 --base 500": "wrong_frequencies",
    "table.npy --dim 16 --amplitude 2": "wrong_amplitude",
    "table.npy --dim 32": "shape_mismatch",
    "noisy.npy --dim 16": None,
    "noisy.npy --dim 16 --tolerance 1e-6": "angle_drift",
    "zero_row.npy": "constant_rows",
    f"cos.npy --sines sin.npy {ROTARY}": None,
    "cos.npy --sines sin.npy --against cos.npy --against-sines sin.npy": None,
    "many.npz --tensor table --against many.npz --against-tensor table": None,
    "table.bin --shape 32x16 --dtype float32 --against table.npy": None,
    "table.npy --against table.bin --against-shape 32x16 --against-dtype float32": None,
    f"table.csv {CSV} --against table.npy": None,
    "table.npy --against table.csv --against-csv-header yes"
    " --against-csv-index yes": None,
    "after.npy --before x.npy --dim 8 --scale 2": None,
    "after.npy --before x.npy --dim 8 --scale sqrt": "wrong_amplitude",
    "x.npy --before x.npy --dim 8": "not_applied",
    "after_first.npy --before seq_first.npy --dim 8 --seq-axis 0": None,
    "after_starts.npy --before x.npy --dim 8 --starts 3,7": None,
    "after_ids.npy --before x.npy --dim 8 --positions ids.npy": None,
    "after0.npy --dim 8 --before many.npz --before-tensor x0": None,
    "after0.npy --dim 8 --before x0.bin --before-shape 4x8"
    " --before-dtype float32": None,
    "after0.npy --dim 8 --before x0.csv --before-csv-header yes"
    " --before-csv-index yes": None,
}


@pytest.mark.parametrize("line", DIAGNOSES)
def test_diagnose(line):
    fault = DIAGNOSES[line]
    answer = json.loads(cli(f"diagnose {line} --json", code=1 if fault else 0))
    assert answer["verdict"] == ("fault" if fault else "ok")
    assert [found["code"] for found in answer["findings"][:1]] == [fault] * bool(fault)


def test_diagnose_json_and_plot():
    line = "diagnose late.npy --dim 16"
    answer = json.loads(cli(f"{line} --json --plot errors.svg", code=1))
    spec = {"sinusoidal": {"dim": 16}}
    finding = {"message": str, "first_row": 0, "first_channel": 0, "max_error": float}
    finding |= {"equivalent_codes": list, "fitted": {"offset": 1}}
    expected = {"summary": str, "findings": [finding], "notes": list, "spec": spec}
    assert_has(answer, {**expected, "precision": "float32", "max_error": float})
    assert ElementTree.parse("errors.svg").getroot().tag.endswith("svg")
    assert cli(line, code=1).startswith("position_offset")

    answer = json.loads(cli("diagnose table.npy --json"))
    assert_has(answer, {"fitted_spec": spec, "start": 0})
    health = dict.fromkeys(RELEASED["fields"]["TableHealth"].split(), object)
    answer = json.loads(cli("diagnose zero_row.npy --json", code=1))
    assert_has(answer, {"health": {**health, "zero_rows": 1, "norms": list}})
    answer = json.loads(cli("diagnose after.npy --before x.npy --dim 8 --json"))
    assert_has(answer, {"encoding_to_embedding_ratio": float})
    answer = json.loads(cli("diagnose origin.npy --json", code=3))
    assert answer["verdict"] == "unknown"


def test_each_flag_of_plot_changes_the_figure():
    spec = "--dim 16 --length 32"
    lines = [
        spec,
        *(f"{spec} --kind {kind}" for kind in ("waves", "similarity")),
        *(
            f"{spec} {flag}"
            for flag in ("--channels 0,3", "--limit 5", "--size 200x150")
        ),
        "--dim 16 --positions 0,5,9",
        "table.npy",
        "table.npy --rows 3:9",
        "x.npy --index 0",
        "x.npy --index 1",
        *(f"x0.npy --kind overlay --scale {scale}" for scale in (1, 2, "sqrt")),
        "late.npy --kind error --dim 16",
    ]
    assert len(set(map(figure, lines))) == len(lines)
    assert figure(f"{spec} --kind heatmap") == figure(spec)
    assert "My own title" in figure(f"{spec} --title 'My own title'")


def test_plot_reads_every_format():
    def images(line):
        return re.findall(r'data:image/[^"]+', figure(line))

    expected = images("table.npy")
    assert expected
    assert images("many.npz --tensor table") == expected
    assert images("table.bin --shape 32x16 --dtype float32") == expected
    assert images(f"table.csv {CSV} --dtype float32") == expected


@pytest.mark.parametrize(
    "line",
    [
        "table --dim 0 --length 4",
        "table --dim eight --length 4",
        "table --dim 8 --length -1",
        "table --dim 8 --length 4 --base -1",
        "table --dim 8 --length 4 --no-such-flag",
        "table --dim 8 --length 4 --layout no-such-layout",
        "table --dim 8 --positions 0,nan",
        "table --rotary --dim 8 --length 4",
        'table --spec \'{"sinusoidal": {"no_such_field": 1}}\' --length 4',
        "table --model ./no/such/folder --length 4",
        "table --learned missing",
        "table --learned words --length 7",
        "encode missing.npy",
        "encode cut.npy",
        "encode x.npy --dim 6",
        "encode x.npy --starts 1,2,3",
        f"{EMBED} --tokens 10",
        f"{EMBED} --text dog --words words.txt",
        "positions --mask ids.npy",
        "positions --segments 4 --shard 2/2",
        "store export missing",
    ],
)
def test_invalid_input_exits_with_2_and_writes_nothing(line):
    cli(f"{line} -o refused.npy", code=2)
    assert not Path("refused.npy").exists()


@pytest.mark.parametrize(
    "line",
    [
        "no-such-command",
        "describe --dim 0",
        "diagnose cut.npy",
        "plot cut.npy -o out.svg",
        "plot --dim 8 --length 4 --channels 8 -o out.svg",
    ],
)
def test_invalid_input_exits_with_2(line):
    cli(line, code=2)


def test_help_and_version():
    for command, flags in RELEASED["flags"].items():
        name, *words = command.split()
        text = run(program(name), *words, "--help").stdout
        assert set(flags.split()) <= set(re.findall(r"(?<![\w-])--?[\w-]+", text))
    for name in ("posenc", "posenc-server"):
        assert re.match(rf"{name} \d+\.\d+", run(program(name), "--version").stdout)
        assert "--version" in run(program(name), "-h").stdout
