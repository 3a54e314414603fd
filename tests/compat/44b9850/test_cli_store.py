"""`posenc store`, and the flags with which every command reaches a service."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import formulas as f
from formulas import ROWS, TOKENS, TYPES, assert_close
from harness import (
    READ_TOKEN,
    SECURE_VARIABLES,
    WRITE_TOKEN,
    Server,
    assert_has,
    cli,
    write_secrets,
)


@pytest.fixture(scope="module", autouse=True)
def files(own_environment):
    np.save("rows", ROWS)
    np.save("tokens", TOKENS)
    np.savez("many", rows=ROWS, tokens=TOKENS)
    ROWS.tofile("rows.bin")
    labelled = np.pad(ROWS, [(1, 0), (1, 0)], constant_values=0.5)
    np.savetxt("rows.csv", labelled, "%.9g", ",")
    Path("gpt2").mkdir()
    Path("gpt2/config.json").write_text('{"model_type": "gpt2"}')
    gpt2 = {"wpe.weight": ROWS, "wte.weight": TOKENS}
    f.save_safetensors("gpt2/model.safetensors", gpt2)
    bart = {"shared.weight": TOKENS}
    for stack, rows in {"encoder": ROWS, "decoder": -ROWS}.items():
        bart[f"{stack}.embed_positions.weight"] = rows
        bart[f"{stack}.layernorm_embedding.weight"] = TYPES[0]
    f.save_safetensors("bart.safetensors", bart)


@pytest.fixture(params=["alone", "server"])
def store(request, monkeypatch, tmp_path):
    """An empty store, for commands that name none."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    if request.param == "alone":
        yield
        return
    with Server() as server:
        monkeypatch.setenv("POSENC_SERVER", server.address)
        yield


def export(table):
    cli(f"store export {table} -o out.npy")
    return np.load("out.npy")


def show(table):
    return json.loads(cli(f"store show {table} --json"))


def listed(name=""):
    versions = map(json.loads, cli(f"store list {name} --json").splitlines())
    return [f"{version['name']}@{version['version']}" for version in versions]


def test_create(store):
    for flags, expected in {
        "--length 3 --dim 4": f.normal(3, 4),
        "--length 3 --dim 4 --init normal --seed 7 --stddev 2": f.normal(3, 4, 7, 2),
        "--length 3 --dim 4 --init zeros --offset 2": np.zeros((5, 4)),
        "--grid 2x3 --class-rows 1 --dim 4": f.normal(7, 4),
        "--length 3 --dim 4 --as token-type": f.normal(3, 4),
    }.items():
        cli(f"store create --name t --standalone {flags}")
        assert_close(export("t"), expected)
    assert_has(show("t@3"), {"rules": {"offset": "2"}, "capacity": "3"})
    assert_has(show("t@4")["rules"], {"grid": ["2", "3"], "class_rows": "1"})
    assert_has(show("t")["tensors"], [{"role": "TENSOR_ROLE_TOKEN_TYPE"}])
    cli("store create --name half --length 3 --dim 4 --dtype float16")
    assert export("half").dtype == np.float16


def test_publish_show_and_export(store):
    for flags in [
        "rows.npy",
        "many.npz --tensor rows --as position",
        "rows.bin --shape 6x8 --dtype float32",
        "rows.csv --csv-header yes --csv-index yes --dtype float32",
    ]:
        cli(f"store publish {flags} --name t")
        assert np.array_equal(export("t"), ROWS)
    line = f"position float32 6x8 {hashlib.sha256(ROWS.tobytes()).hexdigest()}\n"
    digest = hashlib.sha256(line.encode()).hexdigest()
    info = {"dtype": "DTYPE_FLOAT32", "shape": ["6", "8"]}
    expected = {"name": "t", "version": "1", "digest": digest, "capacity": "6"}
    expected["tensors"] = [{"role": "TENSOR_ROLE_POSITION", "info": info}]
    assert_has(show("t@1"), {**expected, "source": str, "create_time": str})
    assert_has(json.loads(cli("store list --json").splitlines()[0]), expected)
    assert digest in cli("store show t@1")

    cli("store publish tokens.npy --name t --as token")
    cli(
        "store publish --name t --offset 2 --padding-row 1 --padding-token-id 3"
        " --token-scale 1.5 --token-types token"
    )
    rules = {"offset": "2", "padding_row": "1", "padding_token_id": "3"}
    rules |= {"token_scale": 1.5, "types_index_tokens": True}
    assert_has(show("t"), {"rules": rules, "capacity": "4"})
    assert np.array_equal(export("t --tensor token"), TOKENS)
    assert np.array_equal(export("t --dtype float16"), ROWS.astype(np.float16))
    cli("store export t --tensor position --output out.safetensors")
    assert np.array_equal(f.load_safetensors("out.safetensors", "position")[0], ROWS)
    cli("table --learned t -o out.npy")
    assert np.array_equal(np.load("out.npy"), ROWS[2:])

    cli("store publish rows.npy --name t --standalone --grid 2x2 --class-rows 2")
    rules = {"grid": ["2", "2"], "class_rows": "2"}
    assert_has(show("t"), {"rules": rules, "tensors": [dict], "capacity": "6"})


def test_resize(store):
    cli("store publish rows.npy --name t")
    for flags, options in {
        "": {},
        "--filter linear --align-corners": {"align_corners": True},
        "--filter bicubic --antialias": {"cubic": True, "antialias": True},
    }.items():
        cli(f"store resize t@1 --length 9 {flags}")
        assert_close(export("t"), f.enlarge(ROWS, 9, **options))
    cli("store publish rows.npy --name image --grid 2x3")
    cli("store resize image --grid 4x3 --name tall")
    expected = f.enlarge(ROWS.reshape(2, 3, 8), 4, cubic=True)
    assert_close(export("tall"), expected.reshape(12, 8))


def test_import(store):
    cli("store import gpt2 --name t")
    cli("embed --vocab t --tokens 4,2 -o out.npy")
    assert np.array_equal(np.load("out.npy"), TOKENS[[4, 2]] + ROWS[:2])
    cli("store import bart.safetensors --name t --model-type bart --layer-type decoder")
    assert np.array_equal(export("t"), -ROWS)
    assert show("t")["rules"]["offset"] == "2"
    cli("store import gpt2 --name t --tensor wte.weight --as token --standalone")
    assert_has(show("t")["tensors"], [{"role": "TENSOR_ROLE_TOKEN"}])
    assert np.array_equal(export("t"), TOKENS)


def test_every_write_takes_a_condition_an_id_and_a_source(store):
    writes = ["create --length 3 --dim 8", "publish rows.npy", "import gpt2"]
    for latest, write in enumerate([*writes, "resize t@2 --length 9"]):
        line = f"store {write} --name t --source 'from me'"
        cli(f"{line} --if-latest 9", code=2)
        cli(f"{line} --if-latest {latest} --request-id id{latest}")
        cli(f"{line} --request-id id{latest}")
        assert_has(show("t"), {"version": str(latest + 1), "source": "from me"})


def test_list_and_delete(store):
    assert listed() == []
    for name in "abbb":
        cli(f"store publish rows.npy --name {name}")
    assert listed() == ["a@1", "b@1", "b@2", "b@3"]
    assert "b@3" in cli("store list")
    cli("store delete b@2")
    assert listed("b") == ["b@1", "b@3"]
    cli("store delete b", code=2)
    cli("store delete b --all")
    assert listed() == ["a@1"]
    for line in [
        "show b",
        "resize b --length 9",
        "publish rows.npy --name ../up",
        "create --name c --length 0 --dim 4",
        "import ./no/such/folder --name c",
    ]:
        cli(f"store {line}", code=2)


# Each but the first needs the store that the first one wrote to.
EVERY_COMMAND = [
    "store import gpt2 --name here",
    "store create --name here --length 6 --dim 8 --if-latest 1",
    "store publish rows.npy --name here --if-latest 2",
    "store resize here --length 9",
    "store export here",
    "store list here",
    "store show here",
    "table --learned here",
    "encode rows.npy --learned here",
    "embed --vocab here --tokens 1",
    "describe --learned here",
    "diagnose rows.npy --learned here@3",
    "plot --learned here -o out.svg",
    "positions --segments 2",
    "store delete here@1",
]


def test_every_command_takes_a_store_directory():
    for line in EVERY_COMMAND:
        cli(f"{line} --store own")
    assert "here@4" in cli("store list --store own")
    assert listed() == []
    cli("store publish rows.npy --name default")
    assert "default@1" in cli("store list --store data/posenc")  # In XDG_DATA_HOME.
    cli("store delete default@1")


def test_every_command_takes_a_server_and_credentials():
    with Server(**write_secrets()) as server:
        flags = (
            f"--server {server.address} --timeout 2m --tls --tls-ca server.crt"
            " --tls-server-name server.test"
            " --tls-client-cert client.crt --tls-client-key client.key"
        )
        for line in EVERY_COMMAND:
            cli(f"{line} {flags}", POSENC_TOKEN=WRITE_TOKEN)
        assert listed() == []
        variables = {**SECURE_VARIABLES, "POSENC_SERVER": server.address}
        assert "here@4" in cli("store list", **variables)
        cli(f"positions --segments 2 {flags}", code=2)
        cli(f"store delete here@2 {flags}", code=2, POSENC_TOKEN=READ_TOKEN)


def test_timeout_ends_a_long_call(store):
    cli("plot --dim 128 --length 3e7 --timeout 50ms -o late.svg", code=2)
    assert not Path("late.svg").exists()
