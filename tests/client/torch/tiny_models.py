"""Tiny models of transformers 4.57 or 5, with random weights."""

import copy

import torch
import transformers
from transformers import AutoConfig, AutoModel

transformers.logging.set_verbosity(transformers.logging.CRITICAL)

RELEASE = int(transformers.__version__.split(".")[0])
TOKENS = {"vocab_size": 50, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
DECODER = {
    **TOKENS,
    "hidden_size": 32,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 64,
    "initializer_range": 0.3,
}
SEQ2SEQ = {
    **TOKENS,
    "d_model": 32,
    "max_position_embeddings": 64,
    "decoder_start_token_id": 0,
    **{
        f"{stack}_{key}": value
        for stack in ("encoder", "decoder")
        for key, value in [("layers", 1), ("attention_heads", 2), ("ffn_dim", 16)]
    },
}
GPT = {**TOKENS, "n_embd": 32, "n_layer": 1, "n_head": 4, "n_positions": 64}
LONGROPE = {
    "rope_type": "longrope",
    "original_max_position_embeddings": 16,
    "short_factor": [1.5] * 8,
    "long_factor": [4.0] * 8,
}


def rope(**block):
    if RELEASE == 4:
        block["type"] = block["rope_type"]
        if block["type"] == "longrope":  # Phi-3 checks that there is no other key.
            del block["rope_type"]
            if "long_mscale" not in block:
                del block["original_max_position_embeddings"]
        return {**DECODER, "rope_theta": 1000.0, "rope_scaling": block}
    return {**DECODER, "rope_parameters": {"rope_theta": 1000.0, **block}}


def layered(**settings):
    """Sliding layers, and full ones with a scaling."""
    yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16}
    layers = ["sliding_attention", "full_attention"]
    return {**DECODER, "layer_types": layers, "rope_scaling": yarn, **settings}


# By case: the model type and its config.
MODELS = {
    "llama": ("llama", DECODER),
    "yarn": (
        "llama",
        rope(rope_type="yarn", factor=4.0, original_max_position_embeddings=16),
    ),
    "dynamic": ("llama", rope(rope_type="dynamic", factor=2.0)),
    "longrope": ("phi3", {**rope(**LONGROPE), "original_max_position_embeddings": 16}),
    "repeated": ("cohere", DECODER),
    "float32 waves": ("olmo2", DECODER),
    "partial": ("gpt_neox", DECODER),
    "once": ("gpt_oss", {**DECODER, "num_local_experts": 4}),
    "complex": (
        "llama4_text",
        {**DECODER, "num_local_experts": 2, "intermediate_size_mlp": 16},
    ),
    "layers": ("gemma3_text", layered()),
    "sliding only": ("gemma3_text", DECODER),
    "olmo3": ("olmo3", layered(rope_theta=500000.0)),
    "modernbert": ("modernbert", {**DECODER, "reference_compile": False}),
    "phimoe": (
        "phimoe",
        {
            **rope(**LONGROPE, short_mscale=1.1, long_mscale=1.3),
            "num_local_experts": 2,
        },
    ),
    "linear": ("llama", rope(rope_type="linear", factor=4.0)),
    "axes": ("qwen2_vl_text", rope(rope_type="default", mrope_section=[2, 3, 3])),
    "mixed axes": (
        "qwen3_vl_text",
        rope(rope_type="default", mrope_section=[4, 2, 2], mrope_interleaved=True),
    ),
    "gptj": ("gptj", {**GPT, "rotary_dim": 4}),
    "codegen": ("codegen", {**GPT, "rotary_dim": 4}),
    "marian": ("marian", {**SEQ2SEQ, "decoder_vocab_size": 50}),
    "pegasus": ("pegasus", SEQ2SEQ),
    "m2m_100": ("m2m_100", SEQ2SEQ),
    "xglm": ("xglm", {**TOKENS, "d_model": 32, "num_layers": 1, "ffn_dim": 16}),
    "distilbert": (
        "distilbert",
        {**TOKENS, "dim": 24, "n_layers": 1, "sinusoidal_pos_embds": True},
    ),
    "bloom": ("bloom", {**TOKENS, "hidden_size": 24, "n_layer": 1, "n_head": 12}),
    "mpt": ("mpt", {**TOKENS, "d_model": 24, "n_layers": 1, "n_heads": 6}),
}


def make(case, auto=AutoModel, **changes):
    model_type, settings = MODELS.get(case, (case, {}))
    settings = copy.deepcopy({**settings, **changes})
    return auto.from_config(AutoConfig.for_model(model_type, **settings)).eval()


def run(model, length=24, ids=None):
    """The outputs for a batch with left padding. `ids` makes ids from its mask."""
    tokens = (torch.arange(2 * length).view(2, length) * 7) % 47 + 3
    mask = torch.ones_like(tokens)
    tokens[1, :3], mask[1, :3] = 1, 0
    inputs = {"input_ids": tokens, "attention_mask": mask}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = tokens[:1].expand(2, -1)
    if model.config.model_type.endswith("_vl_text"):
        at = tokens if ids is None else ids(mask)
        inputs["position_ids"] = torch.stack([at, at // 2, at % 5])
    elif ids is not None:
        inputs["position_ids"] = ids(mask)
    with torch.no_grad():
        return model(**inputs)[0][mask.bool()]


def assert_same_output(model, original, *arguments):
    torch.testing.assert_close(
        run(model, *arguments), run(original, *arguments), rtol=0, atol=2e-4
    )
