"""The entries for GGUF's architectures. llama.cpp's library gives each one's pairing.

The keys are read as llama.cpp reads them. An architecture is listed only if its layers
are known to follow one of the patterns here.
"""

from __future__ import annotations

import ctypes
import os
import tempfile

import gguf
from hollow import Config
from measure import merge

_HEAD = "attention.key_length or embedding_length // attention.head_count"
_FACTOR = "(rope.scaling.factor or rope.scale_linear or 1)"
_IS_YARN = "rope.scaling.type == 'yarn'"
_ORIGINAL = "rope.scaling.original_context_length or context_length"
_DEEPSEEK_MSCALE = "(rope.scaling.yarn_log_multiplier or 0) * 10"
_SLIDING, _FULL = "sliding_attention", "full_attention"

_ROTARY: Config = {
    "kind": "rotary",
    "requires": {
        "rope.scaling.yarn_ext_factor is None or rope.scaling.yarn_ext_factor in "
        "[-1, 1]": "only whole YaRN is known",
        "not rope.scaling.alpha": "that scaling is not known",
        "not rope.dimension_sections": "this architecture has no M-RoPE",
    },
    "rotary": {
        "head_dim": _HEAD,
        "rotary_dim": f"rope.dimension_count or {_HEAD}",
        "base": "rope.freq_base",
        "linear": {
            "if": f"rope.scaling.type == 'linear' and {_FACTOR} != 1",
            "factor": _FACTOR,
        },
        "yarn": {
            "if": f"{_IS_YARN} and {_FACTOR} != 1",
            "factor": _FACTOR,
            "original_length": _ORIGINAL,
            "beta_fast": "rope.scaling.yarn_beta_fast or None",
            "beta_slow": "rope.scaling.yarn_beta_slow or None",
        },
        "longrope": {
            "if": "rope_factors_long.weight",
            "factor": f"context_length / ({_ORIGINAL})",
            "original_length": _ORIGINAL,
            "short_factors": "rope_factors_short.weight",
            "long_factors": "rope_factors_long.weight",
        },
        "amplitude": f"(rope.scaling.attn_factor or 1) * (1 + 0.1 * log({_FACTOR}) if "
        f"{_IS_YARN} else 1) "
        "if rope.scaling.attn_factor or rope_factors_long.weight else None",
    },
    "divisors": "rope_freqs.weight",
    "max_length": "context_length or None",
}
_USUAL: Config = {
    "defaults": {"rope.freq_base": 10000.0, "rope.scaling.type": "linear"},
    "known": ["rope.scaling.finetuned"],
    "allowed": {"rope.scaling.type": ["linear", "none", "yarn", "longrope"]},
    "layers": {"count": "block_count", "rotates": "True"},
    "encodings": {"": _ROTARY},
}


def _rotary(**fields: object) -> Config:
    return {"encodings": {"": fields}}


def _is_full(period: int) -> str:
    pattern = "attention.sliding_window_pattern"
    return (
        f"(not {pattern}[layer] if len({pattern}) else "
        f"(layer + 1) % ({pattern} or {period}) == 0)"
    )


def _local_base(period: int) -> Config:
    """Gemma 3's layers: the sliding ones have a base of their own, and no scaling."""
    plain = dict.fromkeys(["linear", "yarn", "longrope", "amplitude"])
    sliding = merge(
        _ROTARY, {"rotary": plain | {"base": "rope.freq_base_swa or 10000"}}
    )
    kinds = (
        f"'{_FULL}' if not attention.sliding_window or {_is_full(period)} else "
        f"'{_SLIDING}'"
    )
    return {
        "layers": {"types": "layer_types"},
        "lists": {"layer_types": kinds},
        "encodings": {"": None, _FULL: _ROTARY, _SLIDING: sliding},
    }


def _sections(split: str) -> Config:
    runs = ", ".join(f"rope.dimension_sections[{axis}]" for axis in range(3))
    return _rotary(
        requires={"not rope.dimension_sections": None},
        rotary={"axes": {"split": f"'{split}'", "pairs": f"[{runs}]"}},
        notes=[
            "A position is (t, y, x). A text token has the same number on all three."
        ],
    )


_EVERY_FOURTH_IS_BARE = {"layers": {"rotates": "(layer + 1) % 4 != 0"}}
_LINEAR_LAYERS = {
    "layers": {"rotates": "(layer + 1) % (full_attention_interval or 4) == 0"}
}
_MULTIPLIER = _rotary(softmax_scale=f"attention.scale or ({_HEAD}) ** -0.5")
_DEEPSEEK = _rotary(
    rotary={
        "head_dim": "rope.dimension_count",
        "yarn": {"mscale": _DEEPSEEK_MSCALE, "mscale_all_dim": _DEEPSEEK_MSCALE},
    },
    unrotated=(
        "(attention.key_length_mla or attention.key_length) - rope.dimension_count"
    ),
    softmax_scale="(attention.key_length_mla or attention.key_length) ** -0.5",
    yarn_scales_softmax=True,
)
_MISTRAL3 = _rotary(
    rotary={
        "yarn": {"mscale": 1, "mscale_all_dim": "rope.scaling.yarn_log_multiplier or 0"}
    }
)
_ALL_SHARE_A_BASE = _rotary(
    requires={
        "rope.freq_base_swa is None or rope.freq_base_swa == rope.freq_base": (
            "its layers are known only with one base"
        )
    }
)
_USES_ROPE = _rotary(
    requires={
        "rope.scaling.finetuned is None or rope.scaling.finetuned": (
            "that turns RoPE off"
        )
    }
)

#: For each architecture with RoPE: the model_types whose query and key weights the
#: converter permutes to its pairing, and how it differs from the usual entry.
ROTARY: dict[str, tuple[str, Config]] = {
    **dict.fromkeys(
        "apertus bitnet chatglm codeshell command-r dbrx dots1 ernie4_5 ernie4_5-moe "
        "exaone "
        "falcon gemma glm4 glm4moe gptneox hunyuan-dense hunyuan-moe minimax-m2 "
        "nemotron "
        "nomic-bert olmoe orion phi2 phi3 phimoe qwen qwen2 qwen2moe qwen3 qwen3moe "
        "seed_oss "
        "stablelm starcoder2".split(),
        ("", {}),
    ),
    "arcee": ("arcee", {}),
    "cohere2": ("", {"layers": {"rotates": f"not {_is_full(4)}"}}),
    "deepseek": ("", {}),
    "deepseek2": ("", _DEEPSEEK),
    "exaone4": ("", {"layers": {"rotates": f"block_count != 64 or not {_is_full(4)}"}}),
    "gemma2": ("", _ALL_SHARE_A_BASE),
    "gemma3": ("", _local_base(6)),
    "gemma3n": ("", _local_base(5)),
    "gpt-oss": ("", _ALL_SHARE_A_BASE),
    "granite": ("granite", merge(_MULTIPLIER, _USES_ROPE)),
    "granitemoe": ("granitemoe granitemoeshared", merge(_MULTIPLIER, _USES_ROPE)),
    "internlm2": ("", {}),
    "lfm2": ("", {"layers": {"rotates": "attention.head_count_kv[layer] != 0"}}),
    "llama": ("llama llava mistral mistral3 mixtral idefics3 smolvlm voxtral", {}),
    "llama4": (
        "",
        {
            "layers": {
                "rotates": "attention.sliding_window == 0 or (layer + 1) % 4 != 0"
            }
        },
    ),
    "minicpm": ("", {}),
    "mistral3": ("ministral3 mistral3", _MISTRAL3),
    "olmo": ("olmo", {}),
    "olmo2": (
        "",
        _rotary(
            requires={
                "not attention.sliding_window": "OLMo 3's layers are not known in GGUF"
            }
        ),
    ),
    "qwen2vl": ("", _sections("sections")),
    "qwen35": ("", _sections("interleaved") | _LINEAR_LAYERS),
    "qwen35moe": ("", _sections("interleaved") | _LINEAR_LAYERS),
    "qwen3next": ("", _LINEAR_LAYERS),
    "qwen3vl": ("", _sections("interleaved")),
    "qwen3vlmoe": ("", _sections("interleaved")),
    "smollm3": ("smollm3", _EVERY_FOURTH_IS_BARE),
}

_LEARNED = {
    "kind": "learned",
    "tensors": [
        {
            "name": "position_embd.weight",
            "kind": "learned",
            "shape": "[context_length, embedding_length]",
        }
    ],
}
_ALIBI = {
    "kind": "alibi",
    "requires": {
        "attention.max_alibi_bias is None or attention.max_alibi_bias > 0": (
            "that turns ALiBi off"
        )
    },
    "spec": {
        "alibi": {
            "heads": "attention.head_count",
            "max_bias": "attention.max_alibi_bias or None",
        }
    },
}


def _t5(stack: str) -> Config:
    buckets = {
        "stack": f"'{stack}'",
        "buckets": "attention.relative_buckets_count",
        "max_distance": 128,
    }
    return {"kind": "relative", "spec": {"t5_buckets": buckets}}


#: Converters write RoPE's keys even for architectures that have none.
_UNUSED = ["rope.dimension_count", "rope.freq_base", "rope.scaling.finetuned"]
OTHERS: dict[str, Config] = {
    **{name: {"encodings": {"": _LEARNED}} for name in ("bert", "gpt2", "starcoder")},
    **{name: {"encodings": {"": _ALIBI}} for name in ("bloom", "mpt")},
    **{
        name: {"encodings": {"": {"kind": "none"}}, "known": _UNUSED}
        for name in ("jamba", "mamba", "mamba2", "nemotron_h", "rwkv6", "rwkv7")
    },
    "t5": {
        "must_choose": True,
        "encodings": {stack: _t5(stack) for stack in ("encoder", "decoder")},
    },
    "t5encoder": {"encodings": {"": _t5("encoder")}},
}

# llama_rope_type. The two kinds of M-RoPE pair by halves.
_PAIRINGS = {0: "interleaved", 2: "half", 8: "half", 40: "half"}
# Where that flag lies in llama_model_params, in the version that is pinned.
_VOCAB_ONLY = 64


class _ModelParams(ctypes.Structure):
    """Room for llama_model_params, which is passed by value."""

    _fields_ = (("bytes", ctypes.c_ubyte * 256),)


def pairing_in_llama_cpp(architecture: str) -> str | None:
    """Has llama.cpp load a file of this architecture that holds nothing else."""
    library = ctypes.CDLL(os.environ["POSENC_LIBLLAMA"])
    library.llama_model_default_params.restype = _ModelParams
    library.llama_model_load_from_file.argtypes = ctypes.c_char_p, _ModelParams
    library.llama_model_load_from_file.restype = ctypes.c_void_p
    quiet = ctypes.CFUNCTYPE(None)(lambda: None)
    library.llama_log_set(quiet, None)
    params = library.llama_model_default_params()
    params.bytes[_VOCAB_ONLY] = 1
    with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
        writer = gguf.GGUFWriter(file.name, architecture)
        writer.add_tokenizer_model("none")
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        model = ctypes.c_void_p(
            library.llama_model_load_from_file(file.name.encode(), params)
        )
    if not model:
        raise LookupError(f"llama.cpp does not know the architecture {architecture}")
    rope_type = library.llama_model_rope_type(model)
    library.llama_model_free(model)
    library.llama_log_set(None, None)
    return _PAIRINGS.get(rope_type)


def entries() -> dict[str, Config]:
    found = dict(OTHERS)
    for name, (sources, patch) in ROTARY.items():
        entry = merge(_USUAL, patch)
        pairing = {"rotary": {"pairing": repr(pairing_in_llama_cpp(name))}}
        entry["encodings"] = {
            key: merge(each, pairing) for key, each in entry["encodings"].items()
        }
        found[name] = entry | {"permuted_from": sources.split()}
    return found
