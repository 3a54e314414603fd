"""What the rotary modules of transformers compute for a config."""

import copy

import numpy as np
import torch
from peer_models import (
    Observed,
    attention_of,
    embedding_scale_of,
    float32_tolerance,
    modeling,
    modules_named,
    softmax_scale_of,
    weightless_model,
)


def rotated_layer_types(config):
    def rotates(layer):
        attention = getattr(layer, "self_attn", getattr(layer, "attn", None))
        if config.model_type == "cohere2":
            return attention.sliding_window is not None
        return attention is not None and getattr(attention, "use_rope", True)

    layers = zip(config.layer_types, weightless_model(config).layers, strict=True)
    return {name for name, layer in layers if rotates(layer)}


def head_dim_of(attention):
    names = ("qk_rope_head_dim", "head_dim", "head_size")
    return next(getattr(attention, name) for name in names if hasattr(attention, name))


def rotary_positions(axes, last):
    """Row 1 is at 1 on every axis, so its angles are the frequencies."""
    positions = np.array([[0, 0, 0], [1, 1, 1], [3, 5, 2], [17, 4, 90], [last, 61, 33]])
    return positions[:, :axes] if axes > 1 else positions[:, 0]


def rotary_table(cos, sin, positions):
    table = torch.stack([cos, sin], 1).double().numpy()
    reach = positions.reshape(len(positions), -1).max(1)
    angles = reach[:, None] * np.arctan2(table[1, 1], table[1, 0])
    return table, table[0, 0, 0] * float32_tolerance(angles)[:, None]


def apply_rotary(config, attention, waves, x):
    """Calls the model's own function as its attention layer does."""
    source = modeling(config)
    width = getattr(attention, "rotary_ndims", x.shape[-1])
    q = x[None, None, :, :width]
    if config.model_type in ("deepseek_v2", "llama4_text"):
        q = q.transpose(1, 2) if config.model_type == "llama4_text" else q
        y = source.apply_rotary_emb(q, q, waves)[0]
    elif (
        getattr(config, "rope_interleave", False) and config.model_type == "deepseek_v3"
    ):
        y = source.apply_rotary_pos_emb_interleave(q, q, *waves)[0]
        y = torch.stack(y.chunk(2, -1), -1)  # Each pair back in its place.
    elif config.model_type == "gemma4_text":
        y = source.apply_rotary_pos_emb(q, *waves)
    elif config.model_type.endswith("_vision"):
        y = source.apply_rotary_pos_emb_vision(x[:, None], x[:, None], *waves)[0]
    elif config.model_type == "pixtral":
        y = source.apply_rotary_pos_emb(q, q, *waves, unsqueeze_dim=0)[0]
    else:
        y = source.apply_rotary_pos_emb(q, q, *waves)[0]
    return torch.cat([y.reshape(len(x), width), x[:, width:]], -1)


def observe_rotary(config, layer_type, last):
    model = weightless_model(config)
    attention = attention_of(model, layer_type)
    if config.model_type == "phimoe":
        config = with_intended_factors(config, last + 1)
    module = type(modules_named(model, "RotaryEmbedding")[0])(config)
    layered = isinstance(module.rope_type, dict)
    scaling = module.rope_type[layer_type] if layered else module.rope_type
    tower = scaling == "axial"
    positions = rotary_positions(
        2 if tower else 3 if hasattr(module, "mrope_section") else 1, last
    )
    ids = torch.from_numpy(positions)
    ids = ids if tower else ids.T[:, None] if ids.ndim == 2 else ids[None]
    waves = module(torch.zeros(1), ids, *([layer_type] if layered else []))

    cos, sin = (waves.real, waves.imag) if torch.is_tensor(waves) else waves
    cos, sin = (wave.reshape(len(positions), -1) for wave in (cos, sin))
    pairs = len(
        getattr(module, f"{layer_type}_inv_freq") if layered else module.inv_freq
    )
    if tower:
        pairs = cos.shape[1] // 2
    once = slice(0, None, 2) if config.model_type.startswith("cohere") else slice(pairs)
    return Observed(
        "rotary",
        positions,
        *rotary_table(cos[:, once], sin[:, once], positions),
        softmax_scale=softmax_scale_of(attention),
        embedding_scale=None if tower else embedding_scale_of(model),
        max_length=None if tower else config.max_position_embeddings,
        flags=["--seq-len", str(last + 1)]
        if scaling in ("dynamic", "longrope")
        else [],
        rotate=lambda x: apply_rotary(config, attention, waves, x),
        head_dim=head_dim_of(attention),
    )


def with_intended_factors(config, length):
    """PhiMoE's module never takes long_factor, so hand it over as short_factor."""
    config = copy.deepcopy(config)
    block = config.rope_parameters
    if "long_factor" in block and length > block["original_max_position_embeddings"]:
        block["short_factor"] = block["long_factor"]
    return config


def observe_gptj(config, last):
    source = modeling(config)
    model = weightless_model(config)
    attention = attention_of(model)
    positions = rotary_positions(1, last)
    width = attention.rotary_dim
    sin, cos = source.create_sinusoidal_positions(last + 1, width)[positions].chunk(
        2, -1
    )

    def rotate(x):
        y = source.apply_rotary_pos_emb(x[None, :, None, :width], sin[None], cos[None])
        return torch.cat([y[0, :, 0], x[:, width:]], -1)

    return Observed(
        "rotary",
        positions,
        *rotary_table(cos, sin, positions),
        softmax_scale=softmax_scale_of(attention),
        embedding_scale=embedding_scale_of(model),
        max_length=config.max_position_embeddings,
        rotate=rotate,
        head_dim=attention.head_dim,
    )
