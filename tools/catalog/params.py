"""The entry for Meta's and Mistral's params.json, with MLX's and ExecuTorch's variants.

No library reads all of these, so the entry is stated, not measured.
"""

from __future__ import annotations

from hollow import Config

_HEAD = "qk_rope_head_dim or head_dim or dim // n_heads"
_LENGTH = "max_position_embeddings or max_seq_len or None"
_MLX_TYPE = "(rope_scaling.type or rope_scaling.rope_type)"
# Llama 4's code has other defaults than Llama 3's.
_FACTOR = "rope_scaling_factor or rope_scale_factor or (16 if moe_args else 8)"
_HIGH = (
    "rope_high_freq_factor or high_freq_factor or (1.0000000000000002 if moe_args "
    "else 4)"
)

ENTRY: Config = {
    "defaults": {
        "partial_rotary_factor": 1.0,
        "rope_theta": 10000.0,
        "rope_traditional": True,
        "use_hf_rope": False,
        "use_scaled_rope": False,
    },
    "known": ["qk_norm_before_rope"],
    "aliases": {"rope_theta": "rope_freq_base"},
    "permuted_from": [
        "llama",
        "mistral",
        "mistral3",
        "ministral3",
        "mixtral",
        "mllama",
    ],
    "layers": {
        "count": "n_layers",
        "rotates": (
            "not (nope_layer_interval and (layer + 1) % nope_layer_interval == 0) "
            "and not (layer_types and "
            "layer_types[layer] in ['conv', 'linear_attention'])"
        ),
        "base": (
            "local_rope_theta if layer_types and layer_types[layer] == "
            "'sliding_attention' else None"
        ),
    },
    "encodings": {
        "": {
            "kind": "rotary",
            "requires": {
                f"not rope_scaling or {_MLX_TYPE} == 'linear'": (
                    "only linear scaling is known there"
                ),
                "not local_rope_theta or layer_types": (
                    "layer_types must say which layers use it"
                ),
                "not no_rope_layer_interval": (
                    "which layers that leaves out is not known"
                ),
            },
            "rotary": {
                "head_dim": _HEAD,
                "pairing": (
                    "'half' if use_hf_rope or not rope_traditional else 'interleaved'"
                ),
                "rotary_dim": f"int(({_HEAD}) * partial_rotary_factor)",
                "base": "layer_base or rope_theta",
                "linear": {"if": "rope_scaling", "factor": "rope_scaling.factor"},
                "llama3": {
                    "if": "use_scaled_rope",
                    "factor": _FACTOR,
                    "original_length": 8192,
                    "low_freq_factor": 1,
                    "high_freq_factor": (
                        f"1.0000000000000002 if rope_high_freq_factor == 1 else {_HIGH}"
                    ),
                },
                "longrope": {
                    "if": "rope_scaling_long_factor",
                    "factor": (
                        "max_position_embeddings / original_max_position_embeddings"
                    ),
                    "original_length": "original_max_position_embeddings",
                    "short_factors": "rope_scaling_short_factor",
                    "long_factors": "rope_scaling_long_factor",
                },
                "yarn": {
                    "if": "yarn",
                    "factor": "yarn.factor",
                    "original_length": "yarn.original_max_position_embeddings",
                    "beta_fast": "yarn.beta or None",
                    "beta_slow": "yarn.alpha or None",
                },
                "amplitude": "1 if yarn.apply_scale == False else None",
            },
            "softmax_scale": (
                f"attention_multiplier or ((qk_nope_head_dim or 0) + ({_HEAD})) ** -0.5"
            ),
            "embedding_scale": "embedding_scale_factor or 1",
            "max_length": _LENGTH,
            "notes_if": {
                "use_scaled_rope and not (moe_args or rope_scaling_factor or "
                "rope_scale_factor)": "The file "
                "does not give the scaling's factor, and Meta's code uses 8. The "
                "config.json of "
                "Llama 3.2 1B and 3B has 32.",
                "llama_4_scaling or attn_temperature_tuning": (
                    "The model also scales its queries by their position."
                ),
            },
        }
    },
}
