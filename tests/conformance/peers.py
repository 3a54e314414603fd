"""What transformers' own modules compute for a config.

Rotary and ALiBi models are built without weights, and only their position
modules run. The others are built with one small layer.
"""

import contextlib
import copy

import numpy as np
import torch
import transformers
from peer_models import (
    Observed,
    attention_of,
    embedding_scale_of,
    float32_tolerance,
    modeling,
    modules_named,
    part_config,
    softmax_scale_of,
    weightless_model,
)
from peer_rotary import observe_gptj, observe_rotary
from transformers import AutoModel


def observe_alibi(config):
    model = weightless_model(config)
    source, heads, length = modeling(config), config.num_attention_heads, 300
    positions = np.arange(length)
    if config.model_type == "mpt":
        # The model itself never passes the config's value on.
        bias = source.build_mpt_alibi_tensor(
            heads, length, config.attn_config.alibi_bias_max
        )
        positions -= length - 1
    else:
        bias = source.build_alibi_tensor(
            torch.ones(1, length, dtype=int), heads, torch.float32
        )
    table = bias.reshape(heads, length).T.numpy()
    falcon = config.model_type == "falcon"
    return Observed(
        "ALiBi",
        positions,
        table,
        0 if falcon else 2e-6 * np.abs(table),
        softmax_scale=softmax_scale_of(attention_of(model)),
        embedding_scale=embedding_scale_of(model),
        max_length=getattr(
            config, "max_seq_len", getattr(config, "max_position_embeddings", None)
        ),
        flags=["--compatibility", "falcon-bfloat16"] if falcon else [],
    )


def small_model(config, cls=None, **more):
    """The model of `config`, shrunk wherever that cannot touch the encoding."""
    config = copy.deepcopy(config)
    sizes = dict.fromkeys(
        [
            "num_hidden_layers",
            "decoder_layers",
            "num_decoder_layers",
            "decoder_num_hidden_layers",
            "num_codebooks",
        ],
        1,
    ) | dict.fromkeys(
        [
            "vocab_size",
            "src_vocab_size",
            "encoder_ffn_dim",
            "decoder_ffn_dim",
            "ffn_dim",
            "hidden_dim",
            "d_ff",
            "intermediate_size",
            "decoder_intermediate_size",
        ],
        16,
    )
    for name, value in (sizes | more).items():
        if hasattr(config, name):
            setattr(config, name, value)
    if (getattr(config, "pad_token_id", 0) or 0) > 8:
        config.pad_token_id = 0
    return (cls(config) if cls else AutoModel.from_config(config)).eval()


def observe_t5(config, layer_type):
    stack = getattr(small_model(config, num_heads=1), layer_type)
    attention = stack.block[0].layer[0].SelfAttention
    table = attention.relative_attention_bias
    table.weight.data[:, 0] = torch.arange(table.num_embeddings)
    reach = config.relative_attention_max_distance + 50
    buckets = attention.compute_bias(reach + 1, 2 * reach + 1)[0, 0, reach]
    return Observed(
        "T5 buckets",
        np.arange(-reach, reach + 1),
        buckets.detach().numpy(),
        0,
        softmax_scale=attention.scaling,
        embedding_scale=embedding_scale_of(stack),
    )


class SeenEnoughError(Exception):
    pass


def input_of(layer, run):
    """What reaches `layer` when `run` is called."""
    seen = []

    def stop(_, args, kwargs):
        seen.append(args[0] if args else kwargs["hidden_states"])
        raise SeenEnoughError

    hook = layer.register_forward_pre_hook(stop, with_kwargs=True)
    with hook, contextlib.suppress(SeenEnoughError), torch.no_grad():
        run()
    return seen[0].reshape(-1, seen[0].shape[-1]).double().numpy()


def observe_sinusoidal(config, layer_type):
    """Reads the first layer's input when all tokens embed as 0, and then as 1."""
    kind = config.model_type
    cls = modeling(config).MusicgenDecoder if kind == "musicgen_decoder" else None
    model = small_model(config, cls, max_position_embeddings=64)
    stack = getattr(model, layer_type or "encoder", model)
    first = model.embeddings.LayerNorm if kind == "distilbert" else stack.layers[0]
    audio = kind in ("whisper", "speech_to_text") and layer_type != "decoder"
    max_length = (
        config.max_source_positions
        if audio
        else config.max_target_positions
        if kind == "speech_to_text"
        else config.max_position_embeddings
    )
    ids = torch.full((1, min(max_length, 64)), 9)
    inputs = {"input_ids": ids}
    if kind == "whisper":
        inputs = {"input_features": torch.zeros(1, config.num_mel_bins, 2 * max_length)}
    elif audio:
        inputs = {"input_features": torch.zeros(1, 400, config.input_feat_per_channel)}
    elif kind == "fsmt":
        stack, inputs = (
            model,
            {"input_ids": ids, "decoder_input_ids": ids, "use_cache": False},
        )

    def embedded(value):
        for module in model.modules():
            if isinstance(module, torch.nn.Embedding) and module.num_embeddings <= 17:
                module.weight.data.fill_(value)
        if audio:
            source = stack.conv2 if kind == "whisper" else stack.conv
            source.register_forward_hook(lambda _, __, out: torch.full_like(out, value))
        return input_of(first, lambda: stack(**inputs))

    table = embedded(0)
    positions = np.arange(len(table))
    return Observed(
        "sinusoidal",
        positions,
        table,
        5e-7 + 3e-7 * (positions[:, None] + 8),
        softmax_scale=softmax_scale_of(
            attention_of(getattr(model, layer_type or "encoder", model))
        ),
        embedding_scale=None if kind == "whisper" else (embedded(1) - table).mean(),
        max_length=max_length,
    )


def observe_mae(config, layer_type):
    model = small_model(config, transformers.ViTMAEForPreTraining)
    # A new model leaves both tables at zero, so call the code that fills them.
    embeddings = model.vit.embeddings
    embeddings.patch_embeddings.projection._is_hf_initialized = False
    embeddings.initialize_weights()
    model.decoder.initialize_weights(embeddings.patch_embeddings.num_patches)
    if layer_type == "decoder":
        stack, table = model.decoder, model.decoder.decoder_pos_embed
    else:
        stack, table = model.vit, embeddings.position_embeddings
    return Observed(
        "grid",
        np.arange(table.shape[1]),
        table[0].detach().numpy(),
        1.2e-7,
        softmax_scale=softmax_scale_of(modules_named(stack, "Attention")[0]),
    )


def observe_detr(config):
    backbone = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1])
    model = small_model(config, backbone_config=backbone)
    height, width = 7, 12
    table = model.position_embedding((1, 1, height, width), "cpu", torch.float32)
    return Observed(
        "grid",
        None,
        table[0].flatten(1).T.numpy(),
        float32_tolerance(1),
        softmax_scale=softmax_scale_of(attention_of(model.encoder)),
        flags=["--grid", f"{height}x{width}"],
    )


def observe(config, layer_type, last):
    """The encoding of a loaded `config`. Rotary positions go up to `last`."""
    config = part_config(config, layer_type)
    kind = config.model_type
    if kind in ("bloom", "mpt") or (kind == "falcon" and config.alibi):
        return observe_alibi(config)
    if kind in ("gptj", "codegen"):
        return observe_gptj(config, last)
    if hasattr(type(config), "rope_parameters"):
        return observe_rotary(config, layer_type, last)
    if hasattr(config, "relative_attention_num_buckets"):
        return observe_t5(config, layer_type)
    if kind == "vit_mae":
        return observe_mae(config, layer_type)
    return (
        observe_detr(config)
        if kind == "detr"
        else observe_sinusoidal(config, layer_type)
    )
