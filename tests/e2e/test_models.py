"""--model: models without a spec, single layers, comparisons and the catalog."""

import json

import numpy as np
import pytest
from checkpoints import random_rows, save_model

SMOLLM3 = {
    "model_type": "smollm3",
    "hidden_size": 32,
    "num_attention_heads": 2,
    "num_hidden_layers": 4,
    "no_rope_layers": [1, 1, 1, 0],
    "rope_theta": 100.0,
}


@pytest.fixture
def save(tmp_path):
    def write(config, name="config.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(json.dumps(config))
        return name

    return write


def rotated(x, angles):
    """`x` with half pairing."""
    u, v = np.split(x, 2, -1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([u * cos - v * sin, u * sin + v * cos], -1).astype(np.float32)


def test_describe_answers_for_a_model_without_a_spec(posenc, save):
    config = save({"model_type": "opt", "max_position_embeddings": 10})
    text = posenc("describe", "--model", config)
    assert "learned position table" in text
    assert "decoder.embed_positions.weight [12, 768], used from row 2" in text
    assert "lies in the weights" in posenc.fails("table", "--model", config)
    config = save({"model_type": "mamba"})
    assert "encoding" not in json.loads(posenc("describe", "--model", config, "--json"))
    assert "no position encoding" in posenc.fails(
        "table", "--model", config, "--length", 2
    )


def test_describe_shows_each_layer(posenc, save):
    config = save({"model_type": "gemma3_text", "num_hidden_layers": 7})
    text = " ".join(posenc("describe", "--model", config).split())
    assert (
        "0-4, 6 (sliding_attention): Rotary position embedding with base 10000." in text
    )
    assert "5 (full_attention): Rotary position embedding with base 1000000." in text


def test_a_learned_table_is_read_from_the_weights(posenc, diagnose, tmp_path):
    positions, tokens = random_rows(6, 4), random_rows(9, 4, seed=1)
    weights = {"wpe.weight": positions, "wte.weight": tokens}
    save_model(
        tmp_path / "gpt2",
        weights,
        "transformer.",
        model_type="gpt2",
        n_embd=4,
        n_positions=6,
    )
    (tmp_path / "scratch").mkdir()
    posenc.env["TMPDIR"] = str(tmp_path / "scratch")

    posenc("table", "--model", "gpt2", "-o", "table.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "table.npy"), positions)
    posenc("embed", "--model", "gpt2", "--tokens", "8,2", "-o", "x.npy")
    np.testing.assert_array_equal(
        np.load(tmp_path / "x.npy"), tokens[[8, 2]] + positions[:2]
    )
    assert diagnose(positions, "--model", "gpt2")["verdict"] == "ok"
    assert diagnose(positions[1:], "--model", "gpt2")["verdict"] == "fault"
    assert (
        not list((tmp_path / "scratch").iterdir()) and not (tmp_path / "data").exists()
    )


def test_each_part_of_a_wrapper_finds_its_own_table(posenc, tmp_path):
    name = "{}_model.embeddings.position_embedding.weight".format
    text, vision = random_rows(7, 4), random_rows(5, 8, seed=1)
    save_model(
        tmp_path / "clip",
        {name("text"): text, name("vision"): vision},
        model_type="clip",
        text_config={"max_position_embeddings": 7, "hidden_size": 4},
        vision_config={"image_size": 4, "patch_size": 2, "hidden_size": 8},
    )
    for flags, rows in (([], text), (["--layer-type", "vision"], vision)):
        posenc("table", "--model", "clip", *flags, "-o", "table.npy")
        np.testing.assert_array_equal(np.load(tmp_path / "table.npy"), rows)


def test_diagnose_expects_no_change_in_a_layer_that_does_not_rotate(
    posenc, diagnose, save
):
    x = random_rows(1, 40, 16)
    y = rotated(x, np.arange(40)[:, None] * 100.0 ** -(np.arange(8) / 8))
    flags = "--model", save(SMOLLM3), "--layer"
    assert diagnose(x, *flags, 3, before=x)["verdict"] == "ok"
    assert diagnose(y, *flags, 2, before=x)["verdict"] == "ok"
    assert diagnose(x, *flags, 2, before=x).codes == ["not_applied"]
    wrong = diagnose(y, *flags, 3, before=x)
    assert wrong["verdict"] == "fault" and "should not be rotated" in wrong.text
    assert diagnose(x[:, :1], *flags, 3, before=x[:, :1])["verdict"] == "unknown"
    np.save(posenc.directory / "x.npy", x)
    with posenc.start("diagnose", "x.npy", "--before", "x.npy", *flags[:2]) as process:
        assert "Some layers are not rotated" in process.communicate()[1]


def test_merge_order_is_named_and_offered(posenc, diagnose, save, tmp_path):
    cells = (
        np.indices((4, 6))
        .reshape(2, 2, 2, 3, 2)
        .transpose(1, 3, 2, 4, 0)
        .reshape(24, 2)
    )
    angles = (cells[:, :, None] * 1e4 ** -(np.arange(4) / 4)).reshape(24, 8)
    x = random_rows(24, 16)
    config = save({"model_type": "qwen2_vl_vision", "embed_dim": 32, "num_heads": 2})
    flags = "--model", config, "--grid", "4x6"
    assert (
        "merge order (squares of 2 x 2)"
        in diagnose(rotated(x, angles), *flags, before=x).text
    )
    assert (
        diagnose(rotated(x, angles), *flags, "--merge", 2, before=x)["verdict"] == "ok"
    )

    posenc("table", *flags, "--merge", 2, "-o", "table.npy")
    np.testing.assert_allclose(
        np.load(tmp_path / "table.npy")[:, 1], np.sin(angles), atol=1e-7
    )
    posenc("positions", "--spans", "image:4x6", "--merge", 2, "-o", "ids.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "ids.npy")[:, 1:], cells)
    assert "divides both" in posenc.fails("table", *flags, "--merge", 4)


def test_half_pairing_inside_each_axis(posenc, diagnose, save, tmp_path):
    x, cells = random_rows(24, 16), np.indices((4, 6)).reshape(2, 24, 1)
    angles = cells * 1e4 ** -(np.arange(4) / 4)
    y = np.concatenate([rotated(x[:, :8], angles[0]), rotated(x[:, 8:], angles[1])], -1)
    axes = {"split": "AXIS_SPLIT_RESTARTED", "pairs": [4, 4]}
    spec = {
        "rotary": {"head_dim": 16, "pairing": "PAIRING_HALF_PER_AXIS", "axes": axes}
    }
    flags = "--spec", save(spec), "--grid", "4x6"
    np.save(tmp_path / "x.npy", x)
    posenc("encode", "x.npy", *flags, "-o", "y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), y, atol=1e-6)
    assert diagnose(y, *flags, before=x)["verdict"] == "ok"
    whole = rotated(x, np.concatenate(angles, -1))
    assert diagnose(whole, *flags, before=x).codes == ["wrong_layout"]


def test_against_exits_with_1_for_a_difference(posenc, save):
    llama = save({"model_type": "llama", "rope_theta": 5e5}, "llama/config.json")
    save(
        {"dim": 4096, "n_heads": 32, "n_layers": 32, "rope_theta": 5e5},
        "meta/params.json",
    )
    assert "same encoding" in posenc("describe", "--model", "meta", "--against", llama)
    other = save({"model_type": "llama"})
    with posenc.start(
        "describe", "--model", other, "--against", llama, "--json"
    ) as process:
        comparison = json.loads(process.communicate()[0])["comparison"]
    assert process.returncode == 1 and not comparison.get("same")
    assert "base 10000" in comparison["differences"][0]
    assert "give it --model" in posenc.fails("describe", "--against", llama)


def test_a_pipelines_folder_means_its_transformer(posenc, save):
    save({"_class_name": "FluxPipeline"}, "flux/model_index.json")
    assert "no transformer/config.json" in posenc.fails("describe", "--model", "flux")
    save({"_class_name": "FluxTransformer2DModel"}, "flux/transformer/config.json")
    assert "8 + 28 + 28 pairs" in " ".join(
        posenc("describe", "--model", "flux").split()
    )


def test_models_lists_the_catalog(posenc):
    lines = [line.split() for line in posenc("models").splitlines()]
    assert ["transformers", "llama", "rotary"] in lines
    assert ["transformers", "clip", "parts:", "text,", "vision"] in lines
    assert ["gguf", "gpt2", "learned"] in lines
    assert len(json.loads(posenc("models", "--json"))["models"]) == len(lines) - 1
