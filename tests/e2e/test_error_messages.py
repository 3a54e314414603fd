"""Errors on the command line name the flag or the file that the user typed."""

import json
import re
import shlex

import numpy as np
import pytest
from programs import Posenc

ROPE = "--rotary --pairing half"
DYNAMIC = {
    "head_dim": 8,
    "pairing": "PAIRING_HALF",
    "dynamic": {"factor": 2, "max_length": 16},
}

# A command, and how its error begins.
MISTAKES = [
    ("table --dim 0 --length 1", "--dim is 0"),
    ("table --dim 8 --length 1 --base -1", "--base is -1"),
    ("table --dim 8 --length 1 --frequency-shift 4", "--frequency-shift is 4"),
    ("table --dim 8 --length 1 --position-scale 1e20", "the encoding"),
    ("table --dim 8 --length 1 --dtype int32", "--dtype is int32"),
    ("table --dim 8 --length -1", "--length is -1"),
    ("table --dim 8 --start 2^53 --length 2", "--start 2^53 with --length 2 "),
    ("table --dim 8 --positions 1,nan", "--positions[1] is nan"),
    ("table --dim 8 --grid 2x2 --axis-order xy --class-rows -1", "--class-rows is -1"),
    ("table --dim 0 --grid 2x2 --axis-order xy", "each axis's part of --dim 0 is 0"),
    ("table --rotary --dim 8 --length 1", "--pairing "),
    (f"table {ROPE} --dim 0 --length 1", "--dim is 0"),
    (f"table {ROPE} --dim 7 --length 1", "--dim is 7"),
    (f"table {ROPE} --dim 8 --rotary-dim 16 --length 1", "--rotary-dim is 16"),
    (f"table {ROPE} --dim 8 --frequencies 1,2 --length 1", "--frequencies has 2"),
    (f"table {ROPE} --dim 4 --frequencies 1,inf --length 1", "--frequencies[1] is inf"),
    (
        f"table {ROPE} --dim 8 --compatibility falcon-bfloat16 --length 1",
        "--compatibility is falcon-bfloat16",
    ),
    ("table --alibi --heads 0 --length 1", "--heads is 0"),
    ("table --alibi --heads 4 --head-count 8 --length 1", "--head-count is 8"),
    ("table --alibi --head-count 8 --length 1", "--alibi needs --heads N, the model's"),
    ("table --t5 --layer-type encoder --positions 0.5", "--positions[0] is 0.5"),
    ("table --learned t --length 9", "--length 9 "),
    ("table --learned t --positions 0,8", "--positions[1] is 8"),
    ("table --learned T", 'the table name is "T"'),
    ("table --spec dynamic.json --seq-len 0 --length 1", "--seq-len is 0"),
    ("encode x.npy --learned t --start 5", '--start 5 with the tokens of "x.npy" '),
    ("encode x.npy --learned t --starts 0,5", "--starts[1] "),
    ("encode long.npy --learned t", '"long.npy" '),
    ("encode x.npy --dim 8", 'the shape of "x.npy" is [2, 4, 6]'),
    ("encode flat.npy", 'the shape of "flat.npy" is [6]'),
    ("encode ids.npy", 'the dtype of "ids.npy" is int64'),
    ("encode x.npy --seq-axis 2", "--seq-axis is 2"),
    ("encode x.npy --length 3", "--length 3 "),
    ("encode x.npy --mode rotate", "--mode is rotate"),
    ("encode x.npy --inverse", "--inverse "),
    ("encode x.npy --scale inf", "--scale is inf"),
    ("encode x.npy --alibi --heads 6", "the encoding "),
    (f"encode q.npy {ROPE}", "--seq-axis "),
    (f"encode odd.npy {ROPE}", 'the width of "odd.npy" is 5'),
    ("embed --vocab t --tokens 1,99", "--tokens[1] is 99"),
    ("embed --vocab t --tokens ids.npy --mask 1,1", "the shape of --mask is [2]"),
    ("embed --vocab t --tokens 1 --token-types 0", "--token-types "),
    ("positions --segments 3,-1", "--segments[1] is -1"),
    ("positions --segments 4 --shard 2/2", "the rank in --shard is 2"),
    ("positions --segments 5 --shard 0/2", "the count in --shard is 2"),
    ("positions --segments 4 --random-offset -1", "--random-offset is -1"),
    ("positions --segments 4 --jitter -1", "--jitter is -1"),
    ("positions --spans text:1,video:2x2x2@0.5", "the time after @ in --spans[1] "),
    ("diagnose odd.npy --tolerance -1", "--tolerance is -1"),
    ("diagnose q.npy --before q.npy", "--seq-axis "),
    ("plot --dim 8 --length 4 --size 100x512 -o p.svg", "the width in --size is 100"),
    ("plot --dim 8 --length 4 --scale 2 -o p.svg", "--scale "),
    ("plot odd.npy --kind overlay --dim 6 -o p.svg", '"odd.npy" '),
    ("store create --name A --length 2 --dim 2", 'the table name is "A"'),
    ("store create --name a --length 2 --dim 2 --stddev 0", "--stddev is 0"),
    ("store publish odd.npy --name a --offset 4", "--offset is 4"),
    ("store publish odd.npy --name a --padding-token-id 1", "--padding-token-id "),
    ("store publish odd.npy --name t --if-latest 1", "--if-latest is 1"),
    ("store resize t --grid 2x2", "--grid is [2, 2]"),
]


@pytest.fixture(scope="module")
def posenc(tmp_path_factory):
    """Has some input files, and a stored table `t` of 8 positions and 10 tokens."""
    posenc = Posenc(tmp_path_factory.mktemp("mistakes"))
    shapes = {"x": (2, 4, 6), "q": (1, 2, 4, 6), "long": (9, 6), "odd": (4, 5)}
    for name, shape in {**shapes, "flat": (6,)}.items():
        np.save(posenc.directory / name, np.ones(shape, np.float32))
    np.save(posenc.directory / "ids", np.ones((2, 3), np.int64))
    (posenc.directory / "dynamic.json").write_text(json.dumps({"rotary": DYNAMIC}))
    create = ["store", "create", "--name", "t", "--dim", 6, "--length"]
    posenc(*create, 8)
    posenc(*create, 10, "--as", "token")
    return posenc


@pytest.mark.parametrize(("command", "start"), MISTAKES)
def test_an_error_names_what_was_typed(posenc, command, start):
    error = posenc.fails(*shlex.split(command))
    assert error.startswith(f"posenc: {start}")
    unquoted = re.sub(r'"[^"]*"|head_dim', "", error)
    assert not re.search(r"[a-z][._][a-z]|[A-Z]_[A-Z]", unquoted), "a field is left"


@pytest.mark.parametrize(
    ("spec", "start"),
    [
        ({"sinusoidal": {"dim": 0}}, "spec.sinusoidal.dim is 0"),
        ({"rotary": {"head_dim": 8}}, "spec.rotary.pairing "),
        (
            {"alibi": {"heads": 2, "compatibility": 2}},
            "spec.alibi.compatibility is COMPATIBILITY_TRANSFORMERS_FLOAT32",
        ),
    ],
)
def test_a_field_that_was_typed_as_json_keeps_its_path(posenc, spec, start):
    error = posenc.fails("encode", "x.npy", "--spec", json.dumps(spec))
    assert error.startswith(f"posenc: {start}")


def test_a_value_that_looks_like_a_field_is_not_translated(posenc):
    error = posenc.fails("store", "publish", "odd.npy", "--name", "A if_latest")
    assert '--name is "A if_latest"' in error


def test_a_servers_errors_are_translated_too(posenc, start_server):
    flags = ["--dim", 0, "--length", 1, "--server", start_server().address]
    assert posenc.fails("table", *flags).startswith("posenc: --dim is 0")
