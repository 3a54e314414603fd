"""What the generator cannot find out by itself about transformers' models."""

from __future__ import annotations

from hollow import Config

_FULL, _SLIDING = "full_attention", "sliding_attention"

#: Keys without which a default config gives no model that runs, or hides a kind of
#: layer. They only make the measurement possible: the catalog keeps the true defaults.
SEEDS: dict[str, Config] = {
    "bamba": {"attn_layer_indices": [1], "num_hidden_layers": 2},
    "blt_local_encoder": {"num_hidden_layers": 2},
    "chameleon": {"vocabulary_map": {"<image>": 1}},
    "dbrx": {"attn_config": {"rope_theta": 1e4, "clip_qkv": 8.0}},
    "deberta": {"pos_att_type": ["c2p", "p2c"]},
    "deberta-v2": {"pos_att_type": ["c2p", "p2c"]},
    "deepseek_ocr2_text": {"mlp_layer_types": ["dense"] * 2, "num_hidden_layers": 2},
    "deepseek_v2": {"num_experts_per_tok": 2},
    "deepseek_v4": {
        "num_hidden_layers": 3,
        "layer_types": [
            _SLIDING,
            "compressed_sparse_attention",
            "heavily_compressed_attention",
        ],
    },
    "esm": {"pad_token_id": 1, "vocab_size": 33},
    "gemma4_vision": {"pooling_kernel_size": 2},
    "glm4_moe": {"hidden_size": 12288},
    "glm4v_moe_text": {"hidden_size": 12288},
    "glm4v_text": {"hidden_size": 2048},
    "glm_image_text": {"hidden_size": 2048},
    "granitemoehybrid": {
        "layer_types": ["linear_attention", _FULL],
        "num_hidden_layers": 2,
    },
    "hunyuan_vl_text": {
        "rope_parameters": {"rope_type": "default", "mrope_section": [8] * 4},
        "head_dim": 64,
    },
    "laguna": {"layer_types": [_SLIDING, _FULL], "num_hidden_layers": 2},
    "lfm2_moe": {"layer_types": ["conv", _FULL], "num_hidden_layers": 2},
    "mellum": {"layer_types": [_SLIDING, _FULL], "num_hidden_layers": 2},
    "minimax": {"head_dim": 128},
    "mixtral": {"head_dim": 128},
    "nemotron": {"num_key_value_heads": 8},
    "qwen3_omni_moe_talker_text": {
        "shared_expert_intermediate_size": 16,
        "head_dim": 128,
    },
    "qwen3_omni_moe_text": {"hidden_size": 3584},
    "qwen4_exp_text": {
        "indexer_n_heads": 2,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 256,
        "indexer_budget": 4,
        "indexer_compress_ratio": 1,
    },
    "step3p5": {
        "sliding_window": 16,
        "layer_types": [_SLIDING, _FULL],
        "num_hidden_layers": 2,
    },
    "swin2sr": {"depths": [1], "num_heads": [6]},
    "t5_gemma_module": {"dropout_rate": 0.0},
    "t5gemma2_decoder": {"dropout_rate": 0.0},
    "t5gemma2_text": {"dropout_rate": 0.0},
    "voxtral_realtime_text": {"time_embedding_dim": 16},
    "xlstm": {"hidden_size": 128, "num_hidden_layers": 1},
    "xmod": {"default_language": "en_XX"},
    "zaya": {
        "layer_types": ["hybrid", "hybrid_sliding"],
        "num_hidden_layers": 2,
        "sliding_window": 16,
    },
}

#: The class to measure, where none names the config as its own.
MODEL_CLASSES = {
    "deepseek_ocr2_encoder": "DeepseekOcr2VisionEncoder",
    "t5_gemma_module": "T5GemmaEncoder",
}


def _refused(reason: str) -> Config:
    return {"reason": reason, "refusal": reason, "unmeasured": True}


def _own(reason: str, encoding: Config, **fields: object) -> Config:
    """An exception that changes the only encoding of a model."""
    return {"reason": reason, "encodings": {"": encoding}, **fields}


def _mae_stack(width: str, heads: str) -> Config:
    side = "cells(image_size, patch_size)"
    axis = {"dim": f"{width} / 2", "length": f"{side}[0]"}
    return {
        "kind": "sinusoidal",
        "requires": {
            f"{width} % 4 == 0": "the width must be a multiple of 4",
            f"{side}[0] == {side}[1]": "the model's table is only defined for a square",
        },
        "spec": {
            "grid": {
                "axes": [axis, axis],
                "channel_order": [1, 0],
                "layout": "'sin_cos'",
                "class_rows": 1,
            }
        },
        "softmax_scale": f"({width} // {heads}) ** -0.5",
    }


def _sinusoids_if(switch: str, width: str) -> Config:
    encoding = {
        "kind": "sinusoidal",
        "spec": {"sinusoidal": {"dim": width, "layout": "'interleaved'"}},
        "softmax_scale": f"({width} // n_heads) ** -0.5",
        "embedding_scale": "1",
        "tensors": None,
        "notes": ["Checkpoints store this table, so a loaded one has their rounding."],
    }
    return {
        "reason": "It writes its sinusoids into an ordinary table of weights.",
        "cases": {switch: {"encodings": {"": encoding}}},
    }


_DETR_AXIS = {
    "dim": "d_model / 2",
    "position_scale": 6.283185307179586,
    "position_offset": 1,
    "normalize": True,
    "normalize_epsilon": 1e-6,
}
_GEMMA4 = {
    "reason": (
        "A saved config gives the width of each layer's heads in per_layer_config."
    ),
    "per_layer_heads": True,
}
_IDLE_ROPE = {
    "reason": "Its configs have RoPE's keys even where it does not rotate.",
    "known": ["rope_parameters", "rope_scaling", "rope_theta"],
}
_T5 = {
    "reason": "Its two stacks have different buckets, and neither is the obvious one.",
    "must_choose": True,
}
_ALIBI_NOTE = (
    "The model counts the bias from one fixed key, not from the query. That adds a "
    "constant for each query, which the softmax removes."
)
_LAYER_BASES = {
    "reason": "Each layer may have a base of its own.",
    "layers": {
        "rotates": "layer_rope_theta is None or layer_rope_theta[layer] != 0",
        "base": "layer_rope_theta[layer]",
    },
    "lists": {"layer_rope_theta": None},
}
_QUERY_SCALE = (
    "The model also multiplies each query by 1 + llama_4_scaling_beta x "
    "ln(1 + floor(position / original_max_position_embeddings))."
)

#: JSON merge patches for the measured entries. An `unmeasured` one is the whole entry.
#: `./dev conformance` compares the result with transformers like any other.
EXCEPTIONS: dict[str, Config] = {
    "bloom": _own("A note.", {"notes": [_ALIBI_NOTE]}),
    "dbrx": _own(
        "Published configs have the base in attn_config, where transformers ignores "
        "it.",
        {
            "requires": {
                "attn_config.rope_theta is None or attn_config.rope_theta == "
                "(rope_parameters.rope_theta or rope_theta or 10000)": "transformers "
                "ignores attn_config.rope_theta; copy it to a top-level rope_theta"
            }
        },
    ),
    "deepseek_v4": {
        "reason": "Published configs have older keys, which the config class converts.",
        "known": ["compress_rope_theta", "qk_rope_head_dim", "rope_theta"],
        "allowed": {"qk_rope_head_dim": None},
        "lists": {
            "layer_types": f"['{_SLIDING}', 'compressed_sparse_attention', "
            "'heavily_compressed_attention'][(compress_ratios[layer] > 0) + "
            "(compress_ratios[layer] > 4) if compress_ratios else "
            "1 if layer > 2 and layer % 2 else 2]"
        },
        "encodings": {
            name: {
                "rope": {
                    "partial": "(qk_rope_head_dim or head_dim / 8) / head_dim",
                    "unused": ["rope_theta", "rope_type", "partial_rotary_factor"],
                }
            }
            for name in (
                _SLIDING,
                "compressed_sparse_attention",
                "heavily_compressed_attention",
            )
        },
    },
    "detr": {
        "reason": "Its table is computed from the size of each image.",
        "unmeasured": True,
        "allowed": {"position_embedding_type": ["sine", "learned"]},
        "cases": {
            "position_embedding_type == 'learned'": {
                "encodings": {"": {"kind": "learned", "spec": None, "notes": None}}
            }
        },
        "encodings": {
            "": {
                "kind": "sinusoidal",
                "requires": {"d_model % 4 == 0": "the width must be a multiple of 4"},
                "spec": {"grid": {"axes": [_DETR_AXIS] * 2, "layout": "'interleaved'"}},
                "softmax_scale": "(d_model // encoder_attention_heads) ** -0.5",
                "notes": [
                    "The table is added to the queries and keys of each layer, not "
                    "to the input.",
                    "Every row depends on the size of the feature map, without its "
                    "padding. "
                    "Set the length of each axis (--grid HxW).",
                ],
            }
        },
    },
    "diffusion_gemma_text": {
        "reason": "Its full layers run only with their default scaling.",
        "same_as": "gemma4_text",
        "unmeasured": True,
    },
    "distilbert": _sinusoids_if("sinusoidal_pos_embds", "dim"),
    "canary_decoder": _own(
        "It scales its table as it reads it.",
        {"spec": {"sinusoidal": {"amplitude": "hidden_size ** -0.5"}}},
    ),
    "falcon": {
        "reason": (
            "With ALiBi it rounds its bias, and keeps RoPE's keys without using them."
        ),
        "cases": {
            "alibi": {
                "known": ["rope_parameters", "rope_scaling", "rope_theta"],
                "encodings": {
                    "": {
                        "notes": [
                            _ALIBI_NOTE,
                            "The model rounds its bias to bfloat16 and multiplies it "
                            "by the "
                            "softmax scale. For that rounding, add --compatibility "
                            "falcon-bfloat16 and ask for the keys' indices as the "
                            "positions.",
                        ]
                    }
                },
            }
        },
    },
    "flaubert": _sinusoids_if("sinusoidal_embeddings", "emb_dim"),
    "fuyu": {
        "reason": "It saves RoPE's keys beside those that it uses.",
        "known": ["rope_parameters"],
    },
    "gemma4_text": _GEMMA4
    | {"encodings": {name: {"rope": {"scalings": None}} for name in (_FULL, _SLIDING)}},
    "gemma4_unified_text": _GEMMA4,
    "glm_moe_dsa": {
        "reason": (
            "Published configs have keys that its config class overwrites or that say "
            "what it always does."
        ),
        "known": ["head_dim", "rope_interleave", "indexer_rope_interleave"],
        "allowed": {"rope_interleave": [True], "indexer_rope_interleave": [True]},
    },
    "granitemoehybrid": _IDLE_ROPE,
    "granite_swa": _LAYER_BASES,
    "granitemoe_swa": _LAYER_BASES,
    "hunyuan_vl_text": _own(
        "For images it turns the two channels of a pair by different axes.",
        {
            "rope": {"unused": ["mrope_section", "xdrope_section"]},
            "notes": [
                "The spec is for text. Image tokens have several axes, in a form "
                "that no spec gives."
            ],
        },
    ),
    "llama": _own(
        "A note.",
        {
            "notes": [
                "The pairing is that of weights in transformers' format. Meta's "
                "original files are interleaved."
            ]
        },
    ),
    "llama4_text": {
        "reason": "A few positions do not show its scaling of queries.",
        "notes_if": {
            "attn_temperature_tuning": (
                "The layers without RoPE multiply each query by 1 + attn_scale x "
                "ln(1 + floor((position + 1) / floor_scale))."
            )
        },
    },
    "minimax_m2": _own(
        "Published configs give rotary_dim, which their own code reads and "
        "transformers does not.",
        {
            "rope": {"partial": "(rotary_dim or head_dim) / head_dim"},
            "notes_if": {
                "rotary_dim and not (partial_rotary_factor or "
                "rope_parameters.partial_rotary_factor)": "The "
                "spec follows rotary_dim, as MiniMax's code does. transformers 5.17 "
                "ignores that key."
            },
        },
    ),
    "ministral3": _own(
        "A few positions do not show its scaling of queries.", {"notes": [_QUERY_SCALE]}
    ),
    "mistral4": _own(
        "As ministral3. Its head_dim and partial_rotary_factor follow from its other "
        "sizes.",
        {"notes": [_QUERY_SCALE], "rope": {"unused": ["partial_rotary_factor"]}},
        known=["head_dim"],
    ),
    "mpt": _own(
        "The spec follows the config where transformers does not.",
        {
            "requires": {
                "attn_config.alibi": "only ALiBi is known for mpt",
                "not attn_config.rope": "only ALiBi is known for mpt",
            },
            "spec": {"alibi": {"max_bias": "attn_config.alibi_bias_max"}},
            "softmax_scale": (
                "attn_config.softmax_scale or (d_model // n_heads) ** -0.5"
            ),
            "notes": [_ALIBI_NOTE],
            "notes_if": {
                "attn_config.alibi_bias_max != 8": (
                    "The spec follows attn_config.alibi_bias_max. transformers 5.17 "
                    "ignores that key and uses 8."
                )
            },
        },
        defaults={"attn_config.alibi": True, "attn_config.alibi_bias_max": 8},
    ),
    "mt5": _T5,
    "musicflamingo": _refused(
        "it rotates its audio features by time, outside attention"
    )
    | {"known": ["rope_parameters"]},
    "musicgen_decoder": _own(
        "Its tokens have a table for each codebook.",
        {
            "embedding_scale": "1",
            "notes": ["The model does not apply scale_embedding."],
        },
    ),
    "nemotron_h": {
        "reason": "Published configs have RoPE's keys, which no code uses.",
        "known": ["partial_rotary_factor", "rope_theta"],
    },
    "neomme": {
        "reason": "Text does not show its second axis.",
        "notes_if": {
            "True": "The spec is for text. Image tokens have two axes, which it lacks."
        },
    },
    "neucodec": _refused(
        "its RoPE turns each head by the head's number, not by a position"
    ),
    "phimoe": _own(
        "Its LongRoPE has two amplitudes, and transformers never takes long_factor.",
        {
            "rope": {
                "scalings": ["default", "longrope"],
                "longrope_mscales": True,
                "original_in_block": True,
            },
            "notes_if": {
                "rope_scaling.long_factor or rope_parameters.long_factor": (
                    "Past the original length the spec takes long_factor, as the "
                    "config says. transformers 5.17 keeps short_factor there for this "
                    "model."
                )
            },
        },
    ),
    "sam3_vit_model": _own(
        "Its first layer does not show the positions of its global layers.",
        {
            "notes": [
                "A position is a patch's (y, x).",
                "The windowed layers count within a window. The global layers multiply "
                "each position by window_size / the width of the grid.",
            ]
        },
    ),
    "speech_to_text": {
        "reason": (
            "Its encoder takes its frames for tokens with the id 0, and scales them."
        ),
        "encodings": {
            stack: {
                "requires": {
                    "pad_token_id > 0": "the encoder needs a padding id above 0"
                },
                "embedding_scale": "d_model ** 0.5 if scale_embedding else 1",
            }
            for stack in ("encoder", "decoder")
        },
    },
    "t5": _T5,
    "umt5": _T5,
    "vit_mae": {
        "reason": (
            "Its decoder is no part of the bare model, and its grid has no 1-D rule."
        ),
        "unmeasured": True,
        "encodings": {
            "encoder": _mae_stack("hidden_size", "num_attention_heads"),
            "decoder": _mae_stack("decoder_hidden_size", "decoder_num_attention_heads"),
        },
    },
    "vjepa2": _refused("it turns the two channels of a pair by different angles"),
    "xcodec2": _refused(
        "its RoPE turns each head by the head's number, not by a position"
    ),
    "xlm": _sinusoids_if("sinusoidal_embeddings", "emb_dim"),
    "zamba2": _IDLE_ROPE,
}

#: Published model_types that transformers does not have.
UNLISTED: dict[str, Config] = {
    "deepseek_ref": {
        "reason": "Its configs name DeepseekV4ForCausalLM.",
        "same_as": "deepseek_v4",
    },
    "kimi_k2": {
        "reason": "Its configs name DeepseekV3ForCausalLM.",
        "same_as": "deepseek_v3",
    },
    "mimo": {"reason": "Its remote code subclasses Qwen2.", "same_as": "qwen2"},
}
