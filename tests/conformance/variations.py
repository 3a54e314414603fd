"""Seeded configs for each model_type, in old and new spellings.

What a model can be asked to do is stated here from transformers' source, apart
from posenc's own table.
"""

import random

from transformers import CONFIG_MAPPING

SCALINGS = ["default", "linear", "dynamic", "llama3", "yarn", "longrope"]
SLIDING, FULL = "sliding_attention", "full_attention"

# The old top-level key for the base of each layer type.
LAYERED = {
    "gemma3_text": {FULL: "rope_theta", SLIDING: "rope_local_base_freq"},
    "gemma4_text": {FULL: None, SLIDING: None},
    "modernbert": {FULL: "global_rope_theta", SLIDING: "local_rope_theta"},
    "olmo3": {FULL: "rope_theta", SLIDING: None},
}
QWEN2_VL = {"qwen2_vl_text", "qwen2_5_vl_text"}
QWEN3_VL = {"qwen3_vl_text", "qwen3_vl_moe_text", "qwen3_5_text", "qwen3_5_moe_text"}
LATENT = {"deepseek_v2", "deepseek_v3"}
NO_HEAD_DIM = {"falcon", "gpt_neox", "modernbert", "persimmon", "stablelm"} | QWEN2_VL

# Keys beside the encoding that set its scales, with the values to draw from.
OTHER_KEYS = {
    "query_pre_attn_scalar": range(20, 200),
    "embedding_multiplier": [1.5, 12.0, 7.25, 3.0],
    "attention_multiplier": [0.25, 0.0078125, 0.1, 0.7],
    "qk_nope_head_dim": range(8, 100, 4),
    "rope_interleave": [False, True],
}


def defaults(kind):
    return CONFIG_MAPPING[kind]()


def spelled(kind, old, **values):
    """`values` under the model's own names, or under transformers' usual ones."""
    names = CONFIG_MAPPING[kind].attribute_map if old else {}
    return {names.get(key, key): value for key, value in values.items()}


def scaling_block(rng, kind, scaling, pairs, max_length, sparse):
    """A block for `scaling`. A sparse one leaves out what has a default."""
    required, optional = {}, {}
    factor = round(rng.uniform(1.5, 40), 2)
    if scaling in ("llama3", "yarn", "longrope"):
        keys = required if kind == "gemma4_text" else optional
        keys["original_max_position_embeddings"] = max_length // rng.randint(2, 8)
    if scaling in ("linear", "dynamic", "llama3", "yarn"):
        required["factor"] = factor
    elif scaling != "default":
        # DeepSeek's attention reads the factor of every scaling.
        (required if kind in LATENT else optional)["factor"] = factor
    if scaling == "llama3":
        required["low_freq_factor"] = round(rng.uniform(0.5, 2), 3)
        required["high_freq_factor"] = round(rng.uniform(3, 8), 3)
    if scaling == "yarn":
        optional["beta_fast"] = rng.uniform(8, 24)
        optional["beta_slow"] = rng.uniform(1.5, 3)
        optional["mscale"] = rng.uniform(0.5, 1.5)
        optional["mscale_all_dim"] = rng.uniform(0.5, 1.5)
        if kind not in LAYERED:
            optional["truncate"] = False
    if scaling == "longrope":
        required["short_factor"] = [rng.uniform(1, 2) for _ in range(pairs)]
        required["long_factor"] = [rng.uniform(2, 30) for _ in range(pairs)]
        if kind == "phimoe":
            required["short_mscale"] = rng.uniform(1, 1.5)
            required["long_mscale"] = rng.uniform(1, 1.5)
    if scaling == "proportional":
        optional["partial_rotary_factor"] = rng.uniform(0.2, 0.8)
    if scaling in ("yarn", "longrope") and sparse and kind != "phimoe":
        required["attention_factor"] = rng.uniform(0.8, 1.6)
    return required if sparse else required | optional


def rotary_variation(rng, kind, scaling, old, sparse):
    usual = defaults(kind)
    heads, quotient = rng.randint(2, 9), 8 * rng.randint(3, 12)
    max_length = rng.randint(1000, 4000)
    config = spelled(
        kind,
        old,
        hidden_size=heads * quotient,
        num_attention_heads=heads,
        max_position_embeddings=max_length,
    )
    config |= {"num_hidden_layers": 4, "num_key_value_heads": heads}
    config |= {
        key: rng.choice(OTHER_KEYS[key]) for key in OTHER_KEYS if hasattr(usual, key)
    }
    if hasattr(usual, "layer_types") and kind not in LAYERED:
        config["layer_types"] = rng.sample(usual.layer_types[:4], 4)
    if kind == "falcon" and old:
        config["n_embed"] = config.pop("hidden_size")

    head_dim = quotient
    if kind in LATENT:
        head_dim = config["qk_rope_head_dim"] = 8 * rng.randint(2, 9)
    elif kind not in NO_HEAD_DIM and (kind, scaling) != ("phi3", "longrope"):
        head_dim = config["head_dim"] = 8 * rng.randint(3, 12)
    if kind == "gemma4_text":
        config["global_head_dim"] = head_dim
    partial = None
    if "partial_rotary_factor" in usual.rope_parameters:
        partial = rng.choice([0.25, 0.5, 0.75, 1.0])
    pairs = int(head_dim * (partial or 1)) // 2

    def new_block():
        block = scaling_block(rng, kind, scaling, pairs, max_length, sparse)
        if kind in QWEN2_VL | QWEN3_VL:
            y, x = rng.randint(1, pairs // 3), rng.randint(1, pairs // 3)
            block["mrope_section"] = [pairs - y - x, y, x]
        return block | {"rope_type": scaling, "rope_theta": rng.uniform(1e3, 2e6)}

    if kind in LAYERED:
        config["layer_types"] = [*rng.sample([FULL, SLIDING, SLIDING], 3), FULL]
        if not old or kind == "gemma4_text":
            return config | {
                "rope_parameters": {FULL: new_block(), SLIDING: new_block()}
            }
        block = new_block()
        del block["rope_theta"]
        bases = {key: rng.uniform(1e3, 2e6) for key in LAYERED[kind].values() if key}
        # OLMo 3's sliding layers keep the default base, so another is refused.
        return config | ({} if kind == "olmo3" else bases) | {"rope_scaling": block}

    block = new_block() | ({"partial_rotary_factor": partial} if partial else {})
    original = "original_max_position_embeddings"
    if original in block and kind == "phi3":
        config[original] = block[original]
    if not old:
        return config | {"rope_parameters": block}

    neox = kind == "gpt_neox"
    config["rotary_emb_base" if neox else "rope_theta"] = block.pop("rope_theta")
    if partial:
        config["rotary_pct" if neox else "partial_rotary_factor"] = block.pop(
            "partial_rotary_factor"
        )
    if original in block and kind not in QWEN2_VL | {"phi3", "phimoe"}:
        config[original] = block.pop(original)
    del block["rope_type"]
    block["type"] = "mrope" if kind in QWEN2_VL and scaling == "default" else scaling
    if kind == "phi3" and scaling == "longrope":
        block["type"] = "su" if original in block else "yarn"
    return config | {"rope_scaling": block}


def rotary_variations(rng, kind):
    scalings = list(SCALINGS)
    if kind in ("phi3", "phimoe"):
        scalings = ["default", "longrope"] * 2
    elif "partial_rotary_factor" not in defaults(kind).rope_parameters:
        scalings += [] if kind in QWEN2_VL | QWEN3_VL else ["proportional"]
    for scaling in scalings:
        for old in (True, False):
            yield rotary_variation(rng, kind, scaling, old, sparse=False)
            if scaling in ("yarn", "longrope"):
                yield rotary_variation(rng, kind, scaling, old, sparse=True)
    for _ in range(2):
        heads = rng.randint(2, 9)
        sizes = {"hidden_size": heads * 128, "num_attention_heads": heads}
        yield sizes | {"num_key_value_heads": heads, "num_hidden_layers": 6}
        if kind == "falcon":
            yield sizes | {"alibi": True}
        if kind == "gemma4_text":
            widths = {"head_dim": 8 * heads, "global_head_dim": 24 * heads}
            yield CONFIG_MAPPING[kind](
                **widths, num_hidden_layers=heads + 4
            ).to_diff_dict()
        if kind == "olmo3":
            yield {
                "rope_theta": rng.uniform(1e3, 2e6),
                "layer_types": [FULL],
                "num_hidden_layers": 1,
            }


def tower_variation(rng, kind, old):
    heads = rng.randint(2, 9)
    width = {
        "embed_dim" if kind == "qwen2_vl_vision" else "hidden_size": heads
        * 4
        * rng.randint(2, 20)
    }
    base = {"rope_theta": rng.uniform(100, 1e5)}
    name = rng.choice(["axial", "default"])
    rotary = base if old else {"rope_parameters": base | {"rope_type": name}}
    return width | spelled(kind, old, num_attention_heads=heads) | rotary


def other_variation(rng, kind, index):
    """A config of a model that has no `rope_parameters`."""
    old = index % 2 == 0
    usual = defaults(kind)
    heads = [3, 5, 7, 12, 2, 9][index]
    step = 1 if kind not in ("whisper", "detr", "vit_mae", "gptj", "codegen") else 4
    width = heads * step * rng.randint(3, 12)
    config = spelled(kind, old, hidden_size=width, num_attention_heads=heads)
    choices = {
        "max_source_positions": range(50, 300),
        "max_target_positions": range(50, 300),
        "max_seq_len": range(50, 300),
        "decoder_attention_heads": [1, heads],
        "decoder_num_attention_heads": [[1, 2, 4][index % 3]],
        "decoder_hidden_size": range(16, 200, 4),
        "scale_embedding": [index % 3 == 0],
        "pad_token_id": [index + (kind == "speech_to_text")],
        "sinusoidal_pos_embds": [True],
        "image_size": range(40, 100),
        "patch_size": range(4, 20),
        "rotary_dim": range(2, 13, 2),
        "relative_attention_num_buckets": [16, 32, 64, 128],
        "relative_attention_max_distance": [128, 256, 512, 1024],
    }
    config |= {key: rng.choice(choices[key]) for key in choices if hasattr(usual, key)}
    if hasattr(usual, "max_position_embeddings"):
        config |= spelled(kind, old, max_position_embeddings=rng.randint(50, 300))
    if kind == "bloom" and old:
        config["n_embed"] = config.pop("hidden_size")
    if kind == "mpt":
        scale = {"softmax_scale": rng.uniform(0.1, 1)} if old else {}
        config["attn_config"] = {"alibi_bias_max": rng.randint(4, 16)} | scale
    return config


def variations(kind):
    """Configs that both transformers and posenc must take."""
    rng = random.Random(kind)
    cls = CONFIG_MAPPING[kind]
    if cls.default_rope_type == "axial":
        return [tower_variation(rng, kind, index % 2 == 0) for index in range(6)]
    if hasattr(cls, "rope_parameters"):
        return list(rotary_variations(rng, kind))
    return [other_variation(rng, kind, index) for index in range(6)]


# Keys that some models take, some ignore and some read in a way of their own.
# posenc may refuse them, but must never answer differently.
DOUBTFUL = [
    {"head_dim": 48},
    {"head_dim": None, "hidden_size": 768, "num_attention_heads": 8},
    {"rope_theta": 777.0},
    {"rotary_emb_base": 777.0, "rotary_pct": 0.5},
    {"partial_rotary_factor": 0.75},
    {"rope_parameters": {}},
    {"rope_scaling": {}},
    {"rope_scaling": {"type": "linear", "factor": 2.0}},
    {
        "rope_scaling": {"rope_type": "linear", "factor": 2.0},
        "rope_parameters": {"rope_theta": 777.0},
    },
    {"rope_scaling": {"rope_type": "proportional"}, "partial_rotary_factor": 0.5},
    {
        "rope_scaling": {
            "rope_type": "yarn",
            "factor": None,
            "original_max_position_embeddings": 512,
        }
    },
    {"rope_scaling": {"rope_type": "yarn", "factor": 4.0, "truncate": False}},
    {
        "rope_scaling": {"rope_type": "yarn", "factor": 4.0},
        "original_max_position_embeddings": 512,
    },
    {
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 16.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 1.0,
        }
    },
]
