"""A small model of any transformers type, with real weights that are random."""

import contextlib
import copy
import re

import hollow
import inputs
import torch
from exceptions import MODEL_CLASSES, SEEDS
from transformers import CONFIG_MAPPING, MODEL_FOR_CAUSAL_LM_MAPPING, PreTrainedModel

MOST_PARAMETERS = 130e6
VOCABULARY = 300
WIDTH = (
    r"hidden_size|attention_hidden_size|d_model|n_embd|dim|embed_dim|emb_dim|hidden_dim"
)
HEADS = r"(num_|n_|(num_)?\w+coder_)(attention_)?heads?|attention_heads"
LAYERS = r"layers|num_(hidden_|\w+coder_)?layers|n_layers?|depth|\w+coder_layers"
# The most that other keys may be.
LIMITS = {
    r"\w*(intermediate|ffn|ff|inner|mlp)_?(size|dim|hidden_size)\w*": 32,
    r"d_ff|n_inner|dff": 32,
    r"(num|n|moe_num)_(local_|routed_)?experts|zero_expert_num": 4,
    r"num_experts_per_tok\w*|moe_k|moe_topk|top_k_experts|experts_per_token": 2,
    r"n_group|topk_group|first_k_dense_replace": 1,
    r"num_kv_shared_layers|num_nextn_predict_layers": 0,
    r"\w*vocab_size\w*": VOCABULARY,
    r"(kv|q)_lora_rank": 32,
}
# Keys that a default config may leave empty, although the model needs them.
NEEDED = {
    r"head_dim|moe_intermediate_size|prediction_length": 64,
    r"(num|n)_(local_|routed_)?experts": 4,
    r"num_experts_per_tok|top_k_experts|n_shared_experts": 2,
}
DERIVED = r"_?out_(features|indices)|stage_names|_name_or_path|output_attentions"


def _key(config, pattern):
    keys = (
        key
        for key, value in config.items()
        if type(value) is int and re.fullmatch(pattern, key)
    )
    return list(keys)


def _narrowed(config, count):
    """Fewer heads, each as wide as before."""
    widths, heads = _key(config, WIDTH), _key(config, HEADS)
    if not widths or not heads or not config[heads[0]]:
        return {}
    width = config[widths[0]]
    changes = dict.fromkeys(
        heads + _key(config, "num_key_value_heads|num_kv_heads"), count
    )
    return changes | {
        key: count * (width // config[heads[0]])
        for key in widths
        if config[key] == width
    }


def _shrunk(config, layers, narrow):
    config = {
        key: _shrunk(x, layers, narrow)
        if isinstance(x, dict) and key.endswith(("config", "coder"))
        else x
        for key, x in config.items()
    }
    for key in _key(config, LAYERS):
        count = config[key]
        config[key] = min(count, layers)
        # Lists with an entry for each layer keep their last, which often differs.
        for name, value in config.items():
            if isinstance(value, list) and len(value) == count > layers:
                config[name] = value[: layers - 1] + value[-1:]
        if isinstance(config.get("per_layer_config"), dict):
            del config["per_layer_config"]
    for pattern, most in LIMITS.items():
        config |= {key: min(config[key], most) for key in _key(config, pattern)}
    for index, key in enumerate(_key(config, r"\w+_(id|index)")):
        if config[key] >= VOCABULARY:
            config[key] = 10 + index
    config |= _narrowed(config, narrow) if narrow else {}
    if "mamba_n_heads" in config:
        inner = config["hidden_size"] * config["mamba_expand"]
        config |= {
            "mamba_n_heads": 4,
            "mamba_d_head": inner // 4,
            "mamba_d_state": 8,
            "mamba_chunk_size": 8,
        }
        config |= {"mamba_d_ssm": inner} if "mamba_d_ssm" in config else {}
    for key, value in config.items():
        for pattern, filling in NEEDED.items() if value is None and narrow == 4 else ():
            config[key] = filling if re.fullmatch(pattern, key) else config[key]
    return {key: x for key, x in config.items() if not re.fullmatch(DERIVED, key)}


def _with_one_width(config):
    """A wrapper's parts often have to agree with its text model on the width."""
    width = (
        config.get("text_config", {}).get("hidden_size")
        if isinstance(config.get("text_config"), dict)
        else None
    )
    for part in config.values():
        if width and isinstance(part, dict) and "out_hidden_size" in part:
            part["out_hidden_size"] = width
    return config


def _model_class(kind, config):
    """With a head for the next token, if the type is a decoder."""
    cls = type(config)
    is_decoder = not hasattr(config, "is_decoder") and not config.is_encoder_decoder
    if is_decoder and not cls.sub_configs and cls in MODEL_FOR_CAUSAL_LM_MAPPING:
        return MODEL_FOR_CAUSAL_LM_MAPPING[cls]
    return hollow.model_classes(cls, MODEL_CLASSES.get(kind))[0]


def _build(model_class, config, dtype):
    torch.manual_seed(0)
    if issubclass(model_class, PreTrainedModel):
        return model_class._from_config(config, dtype=dtype).eval()
    torch.set_default_dtype(dtype)
    try:
        model = model_class(config).eval()
    finally:
        torch.set_default_dtype(torch.float32)
    for weight in model.parameters():  # A bare module leaves some uninitialized.
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.02)
    return model


def _batch(model, config, dtype):
    """The first inputs that the model accepts, or None."""
    for guess in inputs.guesses(model, config, 12):
        if inputs.LAYERS_ONLY in guess:
            break
        batch = {
            name: torch.randn(x.shape).to(dtype)
            if torch.is_tensor(x) and x.is_floating_point()
            else x
            for name, x in guess.items()
        }
        with contextlib.suppress(Exception), torch.no_grad():
            model(**batch)
            return batch
    return None


def tiny_model(kind, dtype):
    """A model and a batch that it accepts. Either is None if there is none."""
    cls = CONFIG_MAPPING[kind]
    built = None
    for layers, narrow in (4, 2), (4, 4), (8, 2), (2, None):
        with contextlib.suppress(Exception):  # transformers refuses in many ways.
            default = hollow.load(cls, SEEDS.get(kind, {})).to_dict()
            settings = _with_one_width(_shrunk(copy.deepcopy(default), layers, narrow))
            config = hollow.load(cls, settings)
            model_class = _model_class(kind, config)
            skeleton = hollow.skeleton(model_class, copy.deepcopy(config))
            if sum(x.numel() for x in skeleton.parameters()) > MOST_PARAMETERS:
                continue
            built = _build(model_class, config, dtype)
            if (batch := _batch(built, config, dtype)) is not None:
                return built, batch
    return built, None
