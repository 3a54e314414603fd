"""posenc extend: the folder that it writes."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from checkpoints import random_rows, read_safetensors, save_model, save_safetensors
from hub import COMMIT, serve_hub
from programs import BIN_DIR, eventually

GPT2 = {"model_type": "gpt2", "n_embd": 4, "n_positions": 8}
TABLE = random_rows(8, 4)
OTHERS = {"a": random_rows(3, 5), "z": np.arange(7, dtype=np.int64)}
TWICE = ["--length", 16, "-o", "out"]


def stretched(table, count):
    """Linear interpolation between the centres of cells."""
    at = (np.arange(count) + 0.5) * len(table) / count - 0.5
    return np.stack([np.interp(at, np.arange(len(table)), x) for x in table.T], 1)


def stretched_grid(table, side, new_side):
    grid = stretched(table.reshape(side, -1), new_side).reshape(new_side, side, -1)
    grid = stretched(grid.swapaxes(0, 1).reshape(side, -1), new_side)
    return grid.reshape(new_side, new_side, -1).swapaxes(0, 1).reshape(new_side**2, -1)


def contents(folder):
    files = [x for x in folder.rglob("*") if x.is_file()]
    return {str(x.relative_to(folder)): x.read_bytes() for x in files}


def weights(tmp_path):
    return read_safetensors(tmp_path / "out/model.safetensors")[0]


def read_json(path):
    return json.loads(path.read_text())


@pytest.fixture
def model(tmp_path):
    return save_model(tmp_path / "model", OTHERS | {"t.wpe.weight": TABLE}, **GPT2)


def test_only_the_table_and_the_limits_change(posenc, model, tmp_path):
    tensors = {"a": OTHERS["a"], "t.wpe.weight": TABLE, "z": OTHERS["z"]}
    save_safetensors(model / "model.safetensors", tensors, metadata={"format": "pt"})
    (model / "tokenizer_config.json").write_text('{"z": 1e-05, "model_max_length": 8}')
    (model / "1_Pooling").mkdir()
    (model / "1_Pooling/config.json").write_text("kept")
    (tmp_path / "blob").write_text("words")
    (model / "vocab.txt").symlink_to("../blob")
    (model / "pytorch_model.bin").write_text("stale")
    before = contents(model)

    assert "left out: pytorch_model.bin" in " ".join(
        posenc("extend", model, *TWICE).split()
    )
    out = tmp_path / "out"
    found, metadata = read_safetensors(out / "model.safetensors")
    assert metadata == {"format": "pt"} and found.keys() == tensors.keys()
    assert all(found[x].tobytes() == OTHERS[x].tobytes() for x in OTHERS)
    np.testing.assert_allclose(found["t.wpe.weight"], stretched(TABLE, 16), 1e-6)
    after = contents(out)
    assert after.keys() == before.keys() - {"pytorch_model.bin"}
    assert after["config.json"] == before["config.json"].replace(b"8", b"16")
    assert after["tokenizer_config.json"] == b'{"z": 1e-05, "model_max_length": 16}'
    assert after["1_Pooling/config.json"] == b"kept"
    for name in after:
        assert not (out / name).is_symlink() and (out / name).stat().st_nlink == 1
        (out / name).write_text("saved over")
    assert contents(model) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_from_windows_becomes_one_that_loads(
    posenc, model, tmp_path, encoding
):
    text = json.dumps(GPT2, indent=2).replace("\n", "\r\n")
    (model / "config.json").write_bytes(text.encode(encoding))
    posenc("extend", model, *TWICE)
    assert (tmp_path / "out/config.json").read_bytes() == text.replace(
        "8", "16"
    ).encode()


def test_offset_rows_stay_and_stored_ids_grow(posenc, tmp_path):
    table = random_rows(10, 4, dtype=np.float16)
    tensors = {"position_embeddings.weight": table, "position_ids": np.arange(10)[None]}
    config = {"model_type": "roberta", "hidden_size": 4, "max_position_embeddings": 10}
    save_model(tmp_path / "model", tensors, "roberta.embeddings.", **config)
    posenc("extend", "model", *TWICE)
    assert read_json(tmp_path / "out/config.json")["max_position_embeddings"] == 18
    ids, found = sorted(weights(tmp_path).values(), key=len)
    assert ids.tolist() == [list(range(18))]
    assert found.dtype == np.float16 and (found[:2] == table[:2]).all()
    assert (found[2:] == np.float16(stretched(table[2:], 16))).all()


def test_a_stored_table_of_sines_is_rebuilt(posenc, tmp_path):
    config = {"model_type": "marian", "d_model": 16, "max_position_embeddings": 8}
    name = "model.encoder.embed_positions.weight"
    save_model(tmp_path / "model", {name: random_rows(8, 16)}, **config)
    posenc("extend", "model", *TWICE)
    angles = np.arange(16)[:, None] * 10000.0 ** -(np.arange(8) / 8)
    expected = np.hstack([np.sin(angles), np.cos(angles)])
    np.testing.assert_allclose(weights(tmp_path)[name], expected, atol=1e-7)


def test_beits_class_rows_stay_last(posenc, tmp_path):
    table = random_rows(5 * 5 + 3, 4)
    name = "beit.encoder.layer.0.relative_position_bias.relative_position_bias_table"
    config = {"model_type": "beit", "image_size": 48, "num_attention_heads": 4}
    save_model(
        tmp_path / "model", {name: table}, use_relative_position_bias=True, **config
    )
    posenc("extend", "model", "--image-size", 64, "-o", "out")
    expected = np.vstack([stretched_grid(table[:-3], 5, 7), table[-3:]])
    np.testing.assert_allclose(weights(tmp_path)[name], expected, atol=1e-6)


def test_swins_window_grows_with_the_image(posenc, tmp_path):
    tensors = {
        "0.relative_position_bias_table": np.ones((9, 3), np.float32),
        "1.relative_position_bias_table": np.ones((9, 6), np.float32),
        "0.relative_position_index": np.zeros((4, 4), np.int64),
    }
    config = {"model_type": "swin", "image_size": 64, "window_size": 2}
    save_model(tmp_path / "model", tensors, **config)
    posenc("extend", "model", "--image-size", 96, "-o", "out")
    assert read_json(tmp_path / "out/config.json")["window_size"] == 3
    found = weights(tmp_path)
    np.testing.assert_allclose(
        found["1.relative_position_bias_table"], np.ones((25, 6))
    )
    y, x = np.divmod(np.arange(9), 3)
    index = (y[:, None] - y + 2) * 5 + x[:, None] - x + 2
    assert found["0.relative_position_index"].tolist() == index.tolist()


@pytest.mark.parametrize(
    ("old", "size", "new"),
    [
        ({"size": 32}, 64, {"size": 64}),
        ({"size": 32}, "32x64", {"size": {"height": 32, "width": 64}}),
        (
            {"image_processor": {"size": {"height": 32, "width": 32}}},
            "48x64",
            {"image_processor": {"size": {"height": 48, "width": 64}}},
        ),
        (
            {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}},
            64,
            {"size": {"shortest_edge": 80}, "crop_size": {"height": 64, "width": 64}},
        ),
        (
            {"size": 32, "crop_size": 16, "do_center_crop": False},
            64,
            {"size": 64, "crop_size": 16, "do_center_crop": False},
        ),
    ],
)
def test_the_preprocessor_gives_the_new_size(posenc, tmp_path, old, size, new):
    tensors = {"embeddings.position_embeddings": random_rows(1, 5, 4)}
    config = {"model_type": "vit", "image_size": 32, "hidden_size": 4}
    model = save_model(tmp_path / "model", tensors, **config)
    (model / "preprocessor_config.json").write_text(json.dumps(old))
    posenc("extend", model, "--image-size", size, "-o", "out")
    assert read_json(tmp_path / "out/preprocessor_config.json") == new


def shard(model):
    (model / "model.safetensors").unlink()
    save_safetensors(model / "one.safetensors", OTHERS)
    save_safetensors(model / "two.safetensors", {"wpe.weight": TABLE})
    files = dict.fromkeys(OTHERS, "one.safetensors") | {"wpe.weight": "two.safetensors"}
    index = {"metadata": {"total_size": 1000, "total_parameters": 100}}
    index["weight_map"] = files
    (model / "model.safetensors.index.json").write_text(json.dumps(index))
    return index


def test_only_the_tables_shard_and_the_totals_change(posenc, model, tmp_path):
    index = shard(model)
    posenc("extend", model, *TWICE)
    out = tmp_path / "out"
    assert contents(out)["one.safetensors"] == contents(model)["one.safetensors"]
    assert read_safetensors(out / "two.safetensors")[0]["wpe.weight"].shape == (16, 4)
    totals = {"total_size": 1000 + TABLE.nbytes, "total_parameters": 100 + TABLE.size}
    assert read_json(out / "model.safetensors.index.json") == index | {
        "metadata": totals
    }


def with_weights(tensors):
    return lambda model: save_safetensors(model / "model.safetensors", tensors)


def pickle_only(model):
    (model / "model.safetensors").unlink()
    (model / "pytorch_model.bin").write_bytes(b"\x80\x02}q\x00." + bytes(64))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (pickle_only, "pickle"),
        (with_weights({"wpe.weight": np.int8(TABLE)}), "is quantised"),
        (with_weights({"wpe.weight": np.int32(TABLE[:, :1])}), "quantised"),
        (with_weights(OTHERS), "no tensor wpe.weight"),
        (with_weights({"a.wpe.weight": TABLE, "b.wpe.weight": TABLE}), "could be"),
        (with_weights({"wpe.weight": TABLE, "box_position_embeddings": TABLE}), "too"),
        (lambda x: (x / "model.safetensors").unlink(), "holds no weights"),
        (lambda x: os.truncate(x / "model.safetensors", 300), "truncated"),
        (lambda x: shard(x) and (x / "one.safetensors").unlink(), "one.safetensors"),
        (lambda x: (x / "tokenizer_config.json").write_text("{"), "tokenizer_config"),
        (
            lambda x: (x / "tokenizer_config.json").write_text('{"max_len": "8"}'),
            "text",
        ),
        (lambda x: (x / "vocab.txt").symlink_to("gone"), "vocab.txt"),
        (lambda x: (x / "loop").symlink_to("."), "folders deep"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(
    posenc, model, tmp_path, spoil, words
):
    spoil(model)
    error = posenc.fails("extend", model, *TWICE)
    assert words in error and error.count("\n") == 1
    assert list(tmp_path.iterdir()) == [model]


def test_the_output_must_be_new_and_outside_the_source(posenc, model, tmp_path):
    before = contents(model)
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("model")
    for output, words in {
        "empty/": "exists",
        "model": "exists",
        "link/longer": "inside the source",
        "missing/out": "missing/out",
    }.items():
        assert words in posenc.fails("extend", model, "--length", 16, "-o", output)
    assert contents(model) == before and len(list(model.iterdir())) == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(posenc, model, tmp_path, number):
    with posenc.start("extend", model, "--length", 2**26, "-o", "out") as process:
        eventually(lambda: list(tmp_path.glob(".*/*/model.safetensors")))
        process.send_signal(number)
        assert process.wait() == -number
    assert list(tmp_path.iterdir()) == [model]


def test_memory_does_not_grow_with_the_checkpoint(posenc, model, tmp_path):
    if b"libasan" in (BIN_DIR / "posenc").read_bytes():
        pytest.skip("AddressSanitizer takes memory of its own")
    path = model / "model.safetensors"
    save_safetensors(path, {"wpe.weight": TABLE}, hole_bytes=10 << 30)
    # A child's peak includes its parent's, so a small parent starts it.
    measure = (
        "import os, resource, sys; assert os.spawnv(os.P_WAIT, sys.argv[1], "
        "sys.argv[1:])"
        " == 0; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, BIN_DIR / "posenc", "extend", model]
    printed = subprocess.check_output([*command, *map(str, TWICE)], cwd=tmp_path)
    assert int(printed.split()[-1]) < 200 << 10
    with (tmp_path / "out/model.safetensors").open("rb") as file:
        assert file.seek(-2 * TABLE.nbytes, os.SEEK_END) > 10 << 30
        found = np.frombuffer(file.read(), np.float32).reshape(16, 4)
    np.testing.assert_allclose(found, stretched(TABLE, 16), 1e-6)


def test_a_hub_model_is_downloaded_only_to_be_written(posenc, model, tmp_path):
    files = contents(model) | {"vocab.txt": b"words"}
    listed = [*files, "tf_model.h5", "onnx/config.json", "../escape", "1_/../../x"]
    listing = json.dumps({"siblings": [{"rfilename": x} for x in listed]}).encode()
    with serve_hub() as hub:
        del posenc.env["HF_HUB_OFFLINE"]
        posenc.env |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf")}
        posenc.env["no_proxy"] = "*"
        hub.add("org/tiny", GPT2)
        hub.answers[f"/api/models/org/tiny/revision/{COMMIT}"] = 200, {}, listing
        posenc("extend", "org/tiny", "--length", 16)
        assert len(hub.requests) == 1
        assert "org/tiny" in posenc.fails("extend", "org/tiny", *TWICE)
        for name, body in files.items():
            hub.answers[f"/org/tiny/resolve/{COMMIT}/{name}"] = 200, {}, body
        posenc("extend", "org/tiny", *TWICE)
    assert contents(tmp_path / "out").keys() == files.keys()
    assert weights(tmp_path)["t.wpe.weight"].shape == (16, 4)
    text = posenc("extend", "org/tiny", "--length", 32, "-o", "again")
    assert "hub did not answer" in text
