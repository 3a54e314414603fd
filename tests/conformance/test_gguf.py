"""GGUF files from the gguf package, against their sources and against llama.cpp."""

import math

import gguf
import gguf_models
import numpy as np
import posenc
import pytest
import torch
from transformers import AutoConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

ORIGINAL = "original_max_position_embeddings"
YARN = gguf.RopeScalingType.YARN
SHORT, LONG = np.linspace(1, 2, 48).tolist(), np.linspace(1, 60, 48).tolist()
DEEPSEEK_MSCALE = 0.707


def source(kind, width, heads, length, base, scaling, **more):
    sizes = {
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_hidden_layers": 12,
    }
    rope = {"max_position_embeddings": length, "rope_theta": base}
    return {"model_type": kind, "rope_scaling": scaling} | sizes | rope | more


def loaded(config):
    return AutoConfig.for_model(**config | {"rope_scaling": {**config["rope_scaling"]}})


def convert_llama(writer, config, with_factors=True):
    writer.add_rope_dimension_count(128)
    scaled, _ = ROPE_INIT_FUNCTIONS["llama3"](loaded(config), torch.device("cpu"))
    plain = 500000.0 ** -(np.arange(64) / 64)
    if with_factors:
        writer.add_tensor("rope_freqs.weight", np.float32(plain / scaled.numpy()))


def convert_qwen(writer, _):
    writer.add_rope_scaling_type(YARN)
    writer.add_rope_scaling_factor(4.0)
    writer.add_rope_scaling_orig_ctx_len(32768)


def convert_gemma(writer, _):
    writer.add_key_length(256)
    writer.add_sliding_window(1024)
    writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
    writer.add_rope_scaling_factor(8.0)


def convert_phi(writer, _):
    writer.add_rope_dimension_count(96)
    writer.add_rope_scaling_orig_ctx_len(4096)
    writer.add_rope_scaling_attn_factors(math.sqrt(1 + math.log(32) / math.log(4096)))
    writer.add_tensor("rope_factors_long.weight", np.float32(LONG))
    writer.add_tensor("rope_factors_short.weight", np.float32(SHORT))


def convert_deepseek(writer, _):
    writer.add_key_length(576)
    writer.add_key_length_mla(192)
    writer.add_rope_dimension_count(64)
    writer.add_rope_scaling_type(YARN)
    writer.add_rope_scaling_factor(40.0)
    writer.add_rope_scaling_orig_ctx_len(4096)
    writer.add_rope_scaling_yarn_log_mul(0.1 * DEEPSEEK_MSCALE)


LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
MSCALES = {"mscale": DEEPSEEK_MSCALE, "mscale_all_dim": DEEPSEEK_MSCALE}
# For each architecture: its source, and what a converter writes besides the sizes.
MODELS = {
    "llama": (
        source(
            "llama",
            4096,
            32,
            131072,
            5e5,
            {"rope_type": "llama3", ORIGINAL: 8192} | LLAMA3,
        ),
        convert_llama,
    ),
    "qwen2": (
        source(
            "qwen2",
            3584,
            28,
            131072,
            1e6,
            {"type": "yarn", "factor": 4.0, ORIGINAL: 32768},
        ),
        convert_qwen,
    ),
    "gemma3": (
        source(
            "gemma3_text", 2560, 8, 131072, 1e6, {"rope_type": "linear", "factor": 8.0}
        ),
        convert_gemma,
    ),
    "phi3": (
        source(
            "phi3",
            3072,
            32,
            131072,
            1e4,
            {"type": "longrope", "short_factor": SHORT, "long_factor": LONG},
            **{ORIGINAL: 4096},
        ),
        convert_phi,
    ),
    "deepseek2": (
        source(
            "deepseek_v2",
            2048,
            16,
            163840,
            1e4,
            {"type": "yarn", "factor": 40.0, ORIGINAL: 4096} | MSCALES,
        ),
        convert_deepseek,
    ),
}


def write(folder, architecture, split=0, **options):
    config, convert = MODELS[architecture]
    writer = gguf.GGUFWriter(
        folder / "model.gguf", architecture, split_max_tensors=split
    )
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_token_list([f"token {i}" for i in range(5000)])
    writer.add_tensor("token_embd.weight", np.ones((7, 33), np.float16))
    convert(writer, config, **options)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return min(folder.glob("*.gguf")), config


@pytest.mark.parametrize("split", [0, 1])
@pytest.mark.parametrize("architecture", MODELS)
def test_a_file_gives_the_angles_of_its_source(tmp_path, architecture, split):
    path, config = write(tmp_path, architecture, split)
    comparison = posenc.compare_models(path, config)
    assert comparison.same, comparison.differences
    assert any("pairing" in x for x in comparison.notes) == (architecture == "llama")
    for layer in range(12):
        for positions in (np.array([0, 1, 900]), np.array([1, 100000])):
            ours, theirs = (
                posenc.table(posenc.resolve_model(each, layer=layer), positions)
                for each in (path, config)
            )
            # GGUF stores its factors in float32.
            assert (np.abs(ours - theirs).max((1, 2)) <= 1e-6 + 2e-7 * positions).all()


def test_llama_3_1_without_its_factors_differs(tmp_path):
    comparison = posenc.compare_models(*write(tmp_path, "llama", with_factors=False))
    assert not comparison.same and "rope_freqs" in " ".join(
        comparison.differences + comparison.notes
    )


@pytest.mark.parametrize("architecture", gguf_models.ROTARY)
def test_the_pairing_is_that_of_llama_cpp(architecture):
    keys = {"block_count": 4, "embedding_length": 64, "attention.head_count": 1}
    keys |= {"attention.key_length": 64, "rope.dimension_count": 64}
    if "vl" in architecture or "35" in architecture:
        keys["rope.dimension_sections"] = [12, 10, 10, 0]
    if architecture == "lfm2":
        keys["attention.head_count_kv"] = [0, 1, 0, 1]
    config = {f"{architecture}.{key}": value for key, value in keys.items()}
    spec = posenc.resolve_model(config | {"general.architecture": architecture})
    assert spec.pairing == gguf_models.pairing_in_llama_cpp(architecture)
