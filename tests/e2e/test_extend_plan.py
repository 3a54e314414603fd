"""posenc extend: what it plans, and what it refuses."""

import json
import math
import xml.etree.ElementTree as ET

import numpy as np
import pytest

LLAMA = {
    "model_type": "llama",
    "hidden_size": 128,
    "num_attention_heads": 2,
    "max_position_embeddings": 2048,
    "rope_theta": 10000.0,
}
ORIGINAL = "original_max_position_embeddings"
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    ORIGINAL: 8192,
}
SAM = {"model_type": "sam"} | dict.fromkeys(
    ["vision_config", "prompt_encoder_config"], {"image_size": 1024}
)
VIT = {"model_type": "vit"}
FREQUENCIES = 10000.0 ** -(np.arange(32) / 32)


def save(posenc, config):
    (posenc.directory / "model").mkdir(exist_ok=True)
    (posenc.directory / "model/config.json").write_text(json.dumps(config, indent=2))
    return "model"


def plan(posenc, config, *flags):
    return json.loads(posenc("extend", save(posenc, config), *flags, "--json"))


def extended(posenc, config, *flags):
    posenc("extend", save(posenc, config), *flags, "-o", "out")
    return json.loads((posenc.directory / "out/config.json").read_text())


def methods(answer):
    return {x["method"].split("_")[-1].lower(): x for x in answer["methods"]}


def test_the_methods_are_compared_and_nothing_is_written(posenc, tmp_path):
    found = methods(plan(posenc, LLAMA, "--length", 8192))
    assert [x.name for x in tmp_path.iterdir()] == ["model"]
    assert list(found) == ["none", "linear", "ntk", "dynamic", "yarn", "llama3"]
    partial = np.flatnonzero(2 * math.pi > FREQUENCIES * 2048).tolist()
    assert found["none"]["unseen_pairs"] == partial
    assert found["ntk"]["unseen_pairs"] == partial[:-1]
    for name in "linear", "llama3":
        assert not found[name].get("unseen_pairs")
    assert found["linear"]["slowdowns"] == pytest.approx([4] * 32)
    assert found["ntk"]["slowdowns"] == pytest.approx(4 ** (np.arange(32) / 31), 1e-4)
    assert found["dynamic"]["slowdowns"][-1] == pytest.approx(4 * 4 - 3)
    assert found["yarn"]["amplitude"] == pytest.approx(1 + math.log(4) / 10)
    changed = np.flatnonzero(8 * math.pi > FREQUENCIES * 2048).tolist()
    assert found["llama3"]["changed_pairs"] == changed

    def step(frequencies):
        return np.linalg.norm(np.exp(1j * frequencies) - 1)

    loss = 1 - step(FREQUENCIES / 4) / step(FREQUENCIES)
    assert found["linear"]["resolution_loss"] == pytest.approx(loss)


def test_the_text_has_the_table_and_the_servers_flags(posenc, tmp_path):
    text = posenc("extend", save(posenc, LLAMA), "--length", 8192, "--plot", "a.svg")
    words = " ".join(text.split())
    assert "linear 0-31 4x none" in words and "recommended yarn" in words
    assert "--rope-scaling yarn --rope-scale 4 --yarn-orig-ctx 2048" in text
    assert json.loads(text.split("'")[-2])["rope_parameters"] == {
        "rope_type": "yarn",
        "rope_theta": 10000,
        "factor": 4,
        ORIGINAL: 2048,
    }
    figure = ET.parse(tmp_path / "a.svg")
    assert len(figure.findall(".//*[@class='slowdown']")) == 6


@pytest.mark.parametrize(("times", "words"), [(4, "works without"), (5, "needs")])
def test_a_long_stretch_is_said_to_need_fine_tuning(posenc, times, words):
    assert words in plan(posenc, LLAMA, "--length", 2048 * times)["fine_tuning"]


def test_a_server_gives_the_same_plan(posenc, start_server):
    flags = ["--length", 8192]
    remote = plan(posenc, LLAMA, *flags, "--server", start_server().address)
    assert remote == plan(posenc, LLAMA, *flags)


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("none", {}),
        ("linear", {"rope_scaling": {"rope_type": "linear", "factor": 4}}),
        ("ntk", {"rope_theta": round(10000 * 4 ** (64 / 62))}),
        (
            "dynamic",
            {
                "rope_scaling": {"rope_type": "dynamic", "factor": 4},
                "max_position_embeddings": 2048,
            },
        ),
        ("yarn", {"rope_scaling": {"rope_type": "yarn", "factor": 4, ORIGINAL: 2048}}),
        ("llama3", {"rope_scaling": LLAMA3 | {"factor": 4, ORIGINAL: 2048}}),
    ],
)
def test_each_method_is_written_in_the_old_spelling(posenc, method, changes):
    source = {"z": 1, "rope_scaling": None} | LLAMA | {"a": "é"}
    config = extended(posenc, source, "--length", 8192, "--method", method)
    assert config == source | {"max_position_embeddings": 8192} | changes
    assert list(config) == list(source)
    assert "warnings" not in posenc("describe", "--model", "out", "--json").replace(
        '"warnings":[]', ""
    )


def test_the_new_spelling_stays(posenc):
    block = {"rope_theta": 500.0, "rope_type": "default"}
    source = {k: v for k, v in LLAMA.items() if k != "rope_theta"}
    config = extended(posenc, source | {"rope_parameters": block}, "--length", 4096)
    assert config == source | {
        "max_position_embeddings": 4096,
        "rope_parameters": block | {"rope_type": "yarn", "factor": 2, ORIGINAL: 2048},
    }


@pytest.mark.parametrize(
    ("old", "flags", "new"),
    [
        (LLAMA3, [], LLAMA3 | {"factor": 32}),
        (LLAMA3 | {"factor": 64.0}, [], LLAMA3 | {"factor": 64}),
        (
            LLAMA3,
            ["--method", "yarn"],
            {"rope_type": "yarn", "factor": 32, ORIGINAL: 8192},
        ),
        ({"type": "linear", "factor": 8.0}, [], {"type": "linear", "factor": 16}),
        (
            {"type": "yarn", "factor": 4.0, "beta_fast": 16, ORIGINAL: 32768},
            [],
            {"type": "yarn", "factor": 8, "beta_fast": 16, ORIGINAL: 32768},
        ),
    ],
)
def test_a_scaled_model_is_extended_from_its_original_length(posenc, old, flags, new):
    source = LLAMA | {"max_position_embeddings": 2**17, "rope_scaling": old}
    assert extended(posenc, source, "--length", 2**18, *flags)["rope_scaling"] == new


def test_hunyuans_own_ntk_factor_is_raised(posenc):
    scaling = {"type": "dynamic", "alpha": 1000.0, "factor": 1.0}
    source = LLAMA | {"model_type": "hunyuan_v1_dense", "rope_scaling": scaling}
    config = extended(posenc, source | {"head_dim": 64}, "--length", 4096)
    assert config["rope_scaling"] == scaling | {"alpha": 2000}
    assert config["rope_theta"] == 10000


def test_only_the_global_layers_of_the_text_model_change(posenc):
    blocks = {
        "full_attention": {"rope_type": "default", "rope_theta": 1e6},
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
    }
    text = {"max_position_embeddings": 1024, "rope_parameters": blocks}
    source = {"model_type": "gemma3", "text_config": text, "vision_config": {}}
    source["text_config"]["sliding_window"] = 512
    config = extended(posenc, source, "--length", 2048, "--method", "linear")
    blocks["full_attention"] |= {"rope_type": "linear", "factor": 2}
    text["max_position_embeddings"] = 2048
    assert config == source


@pytest.mark.parametrize("kind", ["mistral", "cohere2"])
def test_layers_that_see_only_a_window_need_no_scaling(posenc, kind):
    source = LLAMA | {"model_type": kind, "sliding_window": 1024}
    config = extended(posenc, source, "--length", 8192)
    assert config == source | {"max_position_embeddings": 8192}


@pytest.mark.parametrize(
    ("config", "changes"),
    [
        ({"model_type": "mpt", "max_seq_len": 2048}, {"max_seq_len": 4096}),
        ({"model_type": "bloom"}, {}),
        ({"model_type": "t5", "n_positions": 512}, {"n_positions": 4096}),
        ({"model_type": "marian"}, {"max_position_embeddings": 4096}),
    ],
)
def test_a_formula_needs_only_new_limits(posenc, config, changes):
    assert extended(posenc, config, "--length", 4096) == config | changes
    assert "only the limits change" in plan(posenc, config, "--length", 4096)["summary"]


def test_swin_v2_keeps_its_window(posenc):
    source = {"model_type": "swinv2", "image_size": 256, "patch_size": 4}
    assert extended(posenc, source, "--image-size", 512) == source | {"image_size": 512}


@pytest.mark.parametrize(
    ("config", "flags", "words"),
    [
        (LLAMA, [], "either --length or --image-size"),
        (VIT, ["--length", 9, "--image-size", 32], "either --length or --image-size"),
        (LLAMA, ["--length", 2048], "takes 2048 tokens already"),
        (LLAMA, ["--length", -1], "must be from 2"),
        (LLAMA, ["--length", 2**62], "must be from 2"),
        (LLAMA | {"head_dim": 4096}, ["--length", 4096], "over the limit of 2048"),
        (LLAMA, ["--image-size", 384], "give a length"),
        ({"model_type": "roberta"}, ["--length", 510], "takes 510 tokens already"),
        ({"model_type": "gpt2"}, ["--length", 2048, "--method", "yarn"], "give none"),
        ({"model_type": "gpt2"}, ["--length", 2048, "--plot", "a.svg"], "leave it out"),
        ({"model_type": "gptj"}, ["--length", 4096, "--method", "yarn"], "no scaling"),
        ({"model_type": "canine"}, ["--length", 2**15], "does not follow the length"),
        ({"model_type": "clap"}, ["--length", 1024], "cannot be extended"),
        ({"model_type": "reformer"}, ["--length", 8192], "cannot be extended"),
        (
            {"model_type": "vitdet", "image_size": 224},
            ["--image-size", 448],
            "no way to resize",
        ),
        (SAM, ["--image-size", 1536], "several parts"),
        ({"model_type": "unheard_of"}, ["--length", 4096], "not in the catalog"),
        ({"dim": 64, "n_heads": 2}, ["--length", 4096], "transformers' format"),
        (VIT, ["--length", 4096], "give an image size"),
        (VIT, ["--image-size", 390], "patch size 16; use 384 or 400"),
        (VIT, ["--image-size", "224x8"], "patch size 16; use 16"),
        (VIT, ["--image-size", 224], "takes 224x224 already"),
        (VIT, ["--image-size", "16x16x16"], "one or two numbers"),
        ({"model_type": "clip"}, ["--image-size", "224x448"], "transformers cannot"),
        ({"model_type": "dinov2"}, ["--image-size", "224x448"], "transformers cannot"),
    ],
)
def test_bad_input_gets_one_clear_error(posenc, tmp_path, config, flags, words):
    error = posenc.fails("extend", save(posenc, config), *flags, "-o", "out")
    assert words in error and error.count("\n") == 1
    assert [x.name for x in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("scaling", "words"),
    [
        ({"type": "yarn", "factor": 2.0, ORIGINAL: 8192}, "raise the factor to 16"),
        (LLAMA3 | {"factor": 2.0}, "raise the factor to 16"),
        ({"type": "yarn", "factor": 4.0}, "no original length"),
        ({"type": "yarn", "factor": 16.0, ORIGINAL: 8192}, None),
        ({"type": "yarn", "factor": 4.0, ORIGINAL: 2**17}, None),
        (LLAMA3, None),
        (None, None),
    ],
)
def test_describe_warns_of_inconsistent_scaling(posenc, scaling, words):
    config = LLAMA | {"max_position_embeddings": 2**17, "rope_scaling": scaling}
    text = " ".join(posenc("describe", "--model", save(posenc, config)).split())
    assert text.count(" warning ") == (words is not None)
    assert words is None or words in text
