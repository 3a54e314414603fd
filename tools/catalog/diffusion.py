"""The entries for diffusers' transformers.

Many leave their positions to a pipeline, so each entry is stated here. Its pairing is
measured, and `./dev conformance` compares all the rest with the model.
"""

from __future__ import annotations

import inspect

import diffusion_runs
from hollow import Config
from posenc.torch._detect import pairing_of
from subject import plain

_HEAD = "attention_head_dim"
_WIDTH = "num_attention_heads * attention_head_dim"
_VIDEO = "A position is a patch's (t, y, x)."
_RESIZED = "The pipeline scales y and x to the size that the model was trained on."


def _halves(key: str, axes: int = 3) -> str:
    return "[" + ", ".join(f"{key}[{axis}] / 2" for axis in range(axes)) + "]"


def _rotary(pairs: str, note: str, head: str = _HEAD, **fields: object) -> Config:
    axes = {"split": "'restarted'", "pairs": pairs}
    rotary = {"head_dim": head, "base": 10000, "axes": axes} | fields
    return {"kind": "rotary", "rotary": rotary, "notes": [note]}


def _thirds(head: str) -> str:
    return f"[({head}) / 2 - 2 * (({head}) // 6), ({head}) // 6, ({head}) // 6]"


def _grid(width: str = _WIDTH, note: str = "", **axis: object) -> Config:
    axes = [{"dim": f"{width} / 2"} | axis] * 2
    spec = {"grid": {"axes": axes, "channel_order": [1, 0], "layout": "'sin_cos'"}}
    return {"kind": "sinusoidal", "spec": spec} | ({"notes": [note]} if note else {})


def _patch_embed(divisor: object, note: str = "") -> Config:
    side = "sample_size // patch_size"
    return _grid(
        note=note,
        length=side,
        position_scale=side,
        position_divisor=divisor,
        normalize=True,
    )


def _learned(name: str, shape: str) -> Config:
    return {
        "kind": "learned",
        "tensors": [{"name": name, "kind": "learned", "shape": shape}],
    }


def _one(encoding: Config, cases: dict[str, Config] | None = None) -> Config:
    """An entry whose encoding each of `cases` replaces."""
    entry: Config = {"encodings": {"": encoding}}
    for condition, other in (cases or {}).items():
        patch = dict.fromkeys(encoding) | other
        entry.setdefault("cases", {})[condition] = {"encodings": {"": patch}}
    return entry


_NONE = {"kind": "none"}
_BY_SIZE = "(sample_size // 64 or 1)"
_FLUX = _rotary(
    _halves("axes_dims_rope"), "A position is (0, y, x). Text is at (0, 0, 0)."
)
_WAN = _rotary(_thirds(_HEAD), _VIDEO)
_HUNYUAN_VIDEO = _rotary(
    _halves("rope_axes_dim"), f"{_VIDEO} Text is not rotated.", base="rope_theta"
)
_COG_PAIRS = f"[{_HEAD} // 8, {_HEAD} // 8 * 3 / 2, {_HEAD} // 8 * 3 / 2]"
_COG_ROTARY = _rotary(_COG_PAIRS, f"{_VIDEO} Text is not rotated. {_RESIZED}")
_COG_GRID = {
    "kind": "sinusoidal",
    "spec": {
        "grid": {
            "axes": [
                {
                    "dim": f"{_WIDTH} / 4",
                    "length": "(sample_frames - 1) // temporal_compression_ratio + 1",
                    "position_divisor": "temporal_interpolation_scale",
                },
                *(
                    {
                        "dim": f"{_WIDTH} * 3 / 8",
                        "length": f"sample_{side} // patch_size",
                        "position_divisor": "spatial_interpolation_scale",
                    }
                    for side in ("height", "width")
                ),
            ],
            "channel_order": [0, 2, 1],
            "layout": "'sin_cos'",
            "class_rows": "max_text_seq_length",
        }
    },
}
_COGVIDEOX = _one(_COG_GRID, {"use_rotary_positional_embeddings": _COG_ROTARY}) | {
    "notes_if": {
        "use_learned_positional_embeddings": (
            "The model also adds a learned table, patch_embed.pos_embedding."
        )
    }
}
_COSMOS_PAIRS = [
    f"({_HEAD} / 2 - 2 * ({_HEAD} // 6))",
    f"({_HEAD} // 6)",
    f"({_HEAD} // 6)",
]
_COSMOS_FREQUENCIES = " + ".join(
    f"frequencies(10000 * rope_scale[{axis}] ** ({pairs} / ({pairs} - 1)), {pairs})"
    for axis, pairs in enumerate(_COSMOS_PAIRS)
)
_QUOTIENT = "hidden_size // num_attention_heads"
_IMAGE_TOKENS = _learned(
    "latent_image_embedding.height_emb.weight", f"[sample_size, {_WIDTH}]"
)

ENTRIES: dict[str, Config] = {
    "AllegroTransformer3DModel": _one(
        _rotary(
            f"[{_HEAD} / 6] * 3",
            f"{_VIDEO} The pipeline divides each by its interpolation_scale, and "
            "drops the fraction.",
        )
    ),
    "AuraFlowTransformer2DModel": _one(
        _learned("pos_embed.pos_embed", f"[1, pos_embed_max_size, {_WIDTH}]")
    ),
    "ChromaTransformer2DModel": _one(_FLUX),
    "CogVideoXTransformer3DModel": _COGVIDEOX,
    "CogView3PlusTransformer2DModel": _one(_grid(length="pos_embed_max_size")),
    "CogView4Transformer2DModel": _one(
        _rotary(
            f"[{_HEAD} / 4] * 2",
            "A position is (y x rope_axes_dim[0] // height, x x rope_axes_dim[1] // "
            "width). Text is not rotated.",
        )
    )
    | {"known": ["rope_axes_dim"]},
    "ConsisIDTransformer3DModel": _COGVIDEOX,
    "CosmosTransformer3DModel": _one(
        _rotary(
            _thirds(_HEAD),
            f"{_VIDEO} With a frame rate, t is scaled by 24 / fps.",
            frequencies={"values": _COSMOS_FREQUENCIES},
        )
    )
    | {
        "notes_if": {
            "not extra_pos_embed_type is None": (
                "The model also adds a learned table for each axis."
            )
        }
    },
    "DiTTransformer2DModel": _one(_patch_embed(1)),
    "EasyAnimateTransformer3DModel": _one(_COG_ROTARY)
    | {"allowed": {"time_position_encoding_type": ["3d_rope"]}},
    "FluxTransformer2DModel": _one(_FLUX),
    "HiDreamImageTransformer2DModel": _one(_FLUX),
    "HunyuanDiT2DModel": _one(
        _rotary(
            "",
            f"A position is a patch's (y, x). {_RESIZED}",
            axes={
                "split": "'restarted'",
                "pair_axes": "[1] * (pairs // 2) + [0] * (pairs // 2)",
            },
        )
    ),
    "HunyuanVideoFramepackTransformer3DModel": _one(_HUNYUAN_VIDEO),
    "HunyuanVideoTransformer3DModel": _one(_HUNYUAN_VIDEO),
    "LTXVideoTransformer3DModel": _one(
        {
            "kind": "rotary",
            "notes": [
                "It rotates the channels of all heads together, so each head has "
                "other frequencies."
            ],
        }
    ),
    "LatteTransformer3DModel": _one(
        _patch_embed(
            _BY_SIZE,
            "This is the table of one frame. The model also adds 1-D sinusoids of "
            "the frame's number.",
        )
    ),
    "Lumina2Transformer2DModel": _one(
        _rotary(
            _halves("axes_dim_rope"),
            "Text token i is at (i, 0, 0), and a patch at (the length of the text, "
            "y, x).",
            _QUOTIENT,
        )
    ),
    "LuminaNextDiT2DModel": _one(
        _rotary(
            "",
            "A position is a patch's (y, x). The pipeline scales the frequencies for "
            "large images.",
            _QUOTIENT,
            axes={"split": "'restarted'", "pair_axes": "[0, 1] * (pairs // 2)"},
        )
    ),
    "MochiTransformer3DModel": _one(
        {
            "kind": "rotary",
            "tensors": [
                {
                    "name": "pos_frequencies",
                    "kind": "rotary",
                    "shape": f"[3, num_attention_heads, {_HEAD} // 2]",
                }
            ],
            "notes": ["Each head has learned frequencies, which lie in the weights."],
        }
    ),
    "OmniGenTransformer2DModel": _one(
        {
            "kind": "rotary",
            "rotary": {
                "head_dim": _QUOTIENT,
                "base": "rope_base",
                "longrope": {
                    "factor": (
                        "max_position_embeddings / original_max_position_embeddings"
                    ),
                    "original_length": "original_max_position_embeddings",
                    "short_factors": "rope_scaling.short_factor",
                    "long_factors": "rope_scaling.long_factor",
                },
            },
            "notes": ["The model also adds 2-D sinusoids to its patches."],
        }
    )
    | {"known": ["rope_scaling"]},
    "PixArtTransformer2DModel": _one(
        _patch_embed(f"interpolation_scale or {_BY_SIZE}")
    ),
    "PriorTransformer": _one(
        _learned(
            "positional_embedding",
            f"[1, num_embeddings + additional_embeddings, {_WIDTH}]",
        )
    ),
    "QwenImageTransformer2DModel": _one(
        _rotary(
            _halves("axes_dims_rope"),
            "A position is (the image's number, y, x), with y and x counted from the "
            "centre. Text follows on all three axes.",
        )
    )
    | {"known": ["use_layer3d_rope"]},
    "SD3Transformer2DModel": _one(
        _grid(
            note="The model takes the centre of this table for an image.",
            length="pos_embed_max_size",
            position_scale="sample_size // patch_size",
            position_divisor="pos_embed_max_size",
        )
    ),
    "SanaTransformer2DModel": _one(
        _NONE, {"interpolation_scale": _patch_embed("interpolation_scale")}
    ),
    "SkyReelsV2Transformer3DModel": _one(_WAN) | {"known": ["rope_max_seq_len"]},
    "StableAudioDiTModel": _one(
        {
            "kind": "rotary",
            "rotary": {"head_dim": _HEAD, "rotary_dim": f"{_HEAD} // 2", "base": 10000},
        }
    ),
    "T5FilmDecoder": _one(
        _learned("position_encoding.weight", "[targets_length, d_model]")
    ),
    "Transformer2DModel": _one(
        _NONE,
        {
            "num_vector_embeds": _IMAGE_TOKENS,
            "patch_size": _patch_embed(f"interpolation_scale or {_BY_SIZE}"),
        },
    ),
    "TransformerTemporalModel": _one(
        _NONE,
        {
            "positional_embeddings == 'sinusoidal'": {
                "kind": "sinusoidal",
                "spec": {"sinusoidal": {"dim": _WIDTH}},
            }
        },
    ),
    "WanTransformer3DModel": _one(_WAN) | {"known": ["rope_max_seq_len"]},
    "WanVACETransformer3DModel": _one(_WAN) | {"known": ["rope_max_seq_len"]},
}


#: Classes that the measured release lacks, stated from their source.
NEWER: dict[str, Config] = {
    "FluxModel": {"same_as": "FluxTransformer2DModel"},
    "WanModel": _one(
        _rotary(
            _thirds("dim // num_heads"),
            _VIDEO,
            "dim // num_heads",
            pairing="'interleaved'",
        )
    ),
    "ZImageTransformer2DModel": _one(
        _rotary(
            _halves("axes_dims"),
            "Text token i is at (i + 1, 0, 0), and a patch at (the padded length of "
            "the text + 1, y, x).",
            "dim // n_heads",
            base="rope_theta",
            pairing="'interleaved'",
        )
    )
    | {
        "defaults": {
            "axes_dims": [32, 48, 48],
            "dim": 3840,
            "n_heads": 30,
            "rope_theta": 256.0,
        }
    },
}


def entries() -> dict[str, tuple[Config, Config]]:
    """Each entry, with the defaults of its class."""
    found = {}
    for name, stated in ENTRIES.items():
        entry = plain(stated)
        for variant in (entry, *entry.get("cases", {}).values()):
            if rotary := variant["encodings"][""].get("rotary"):
                rotation, _ = diffusion_runs.rotation(name, {})
                rotary["pairing"] = repr(pairing_of(rotation))
        parameters = inspect.signature(
            diffusion_runs.model_class(name).__init__
        ).parameters
        defaults = {
            key: each.default
            for key, each in parameters.items()
            if each.default is not each.empty
        }
        found[name] = entry, plain(defaults)
    return found
