"""Bugs that people write, each injected into a model's code or weights."""

import functools
import sys

import torch
from tiny_models import DECODER, GPT, TOKENS, make, rope
from torch import nn
from transformers import AutoModel, AutoModelForCausalLM

YARN = rope(rope_type="yarn", factor=4.0, original_max_position_embeddings=16)
BERT = {
    **TOKENS,
    "hidden_size": 32,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "intermediate_size": 16,
}
MORE_MODELS = dict(
    long=("llama", {**DECODER, "max_position_embeddings": 8192}),
    qwen2=("qwen2", YARN),
    grouped=("llama", {**DECODER, "num_attention_heads": 4}),
    smollm3=("smollm3", {**DECODER, "no_rope_layers": [1, 0]}),
    gpt2=("gpt2", {**GPT, "n_layer": 2, "initializer_range": 0.3}),
    roberta=("roberta", BERT),
    t5=(
        "t5",
        {
            **TOKENS,
            "d_model": 32,
            "d_kv": 8,
            "d_ff": 16,
            "num_layers": 2,
            "num_heads": 4,
        },
    ),
    vit=("vit", {**BERT, "image_size": 32, "patch_size": 8}),
)

#: By name: the model's case, the code to be named first, and what injects the bug.
BUGS = {}


def build(case, **changes):
    is_decoder = case not in ("roberta", "t5", "vit", "marian", "axes")
    auto = AutoModelForCausalLM if is_decoder else AutoModel
    kind, settings = MORE_MODELS.get(case, (case, {}))
    return make(kind, auto, **settings | changes)


def bug(case, code):
    def register(inject):
        BUGS[inject.__name__] = case, code, inject
        return inject

    return register


def code_of(model):
    return sys.modules[type(model).__module__]


def rotary_of(model):
    return model.base_model.rotary_emb


def wrap(patch, owner, name, change):
    """`change` gets the original function, and then its arguments."""
    original = getattr(owner, name)
    patch.setattr(
        owner, name, lambda *args, **kwargs: change(original, *args, **kwargs)
    )


def change_rotation(patch, model, change):
    wrap(patch, code_of(model), "apply_rotary_pos_emb", change)


def change_ids(patch, model, change):
    wrap(
        patch,
        rotary_of(model),
        "forward",
        lambda own, x, position_ids: own(x, change(position_ids)),
    )


def neighbours(x):
    return torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)


def rotate_neighbours(_, q, k, cos, sin, *__, **___):
    cos, sin = (
        x[..., : x.shape[-1] // 2].repeat_interleave(2, -1)[:, None] for x in (cos, sin)
    )
    return q * cos + neighbours(q) * sin, k * cos + neighbours(k) * sin


# Buffers.


@bug("long", "rounded_frequencies")
def cast_to_bfloat16(model, patch):
    model.to(torch.bfloat16)


@bug("qwen2", "rounded_frequencies")
def cast_to_float16_and_back(model, patch):
    model.half().float()


@bug("llama", "uninitialized")
def inv_freq_zeroed(model, patch):
    rotary_of(model).inv_freq.zero_()


@bug("repeated", "uninitialized")
def inv_freq_never_written(model, patch):
    rotary_of(model).inv_freq = torch.tensor([0, 0, 4.1e34, 3.1e-41, 0, 0, 0, 0])


@bug("llama", "uninitialized")
def inv_freq_left_on_the_meta_device(model, patch):
    rotary_of(model).to("meta")


# The rotation.


@bug("llama", "wrong_frequencies")
def default_base(model, patch):
    rotary_of(model).inv_freq = 500.0 ** -(torch.arange(8) / 8)


@bug("qwen2", "wrong_frequencies")
def scaling_ignored(model, patch):
    rotary_of(model).inv_freq = 1000.0 ** -(torch.arange(8) / 8)
    rotary_of(model).attention_scaling = 1.0


@bug("qwen2", "wrong_amplitude")
def attention_factor_squared(model, patch):
    rotary_of(model).attention_scaling **= 2


@bug("qwen2", "wrong_amplitude")
def attention_factor_dropped(model, patch):
    rotary_of(model).attention_scaling = 1.0


@bug("dynamic", "wrong_frequencies")
def dynamic_scaling_never_updated(model, patch):
    rotary_of(model).rope_type = "default"


@bug("longrope", "wrong_frequencies")
def long_factors_never_taken(model, patch):
    rotary_of(model).rope_type = "default"


@bug("llama", "wrong_layout")
def neighbours_paired(model, patch):
    change_rotation(patch, model, rotate_neighbours)


@bug("qwen2", "wrong_layout")
def partners_of_the_other_pairing(model, patch):
    patch.setattr(code_of(model), "rotate_half", neighbours)


@bug("llama", "wrong_layout")
def minus_forgotten(model, patch):
    patch.setattr(code_of(model), "rotate_half", lambda x: x.roll(x.shape[-1] // 2, -1))


@bug("partial", "wrong_layout")
def last_channels_rotated(model, patch):
    def change(own, q, k, cos, *args, **kwargs):
        width = cos.shape[-1]
        rotated = own(q.roll(width, -1), k.roll(width, -1), cos, *args, **kwargs)
        return [x.roll(-width, -1) for x in rotated]

    change_rotation(patch, model, change)


@bug("llama", "wrong_frequencies")
def rotated_backwards(model, patch):
    change_rotation(patch, model, lambda own, q, k, cos, sin: own(q, k, cos, -sin))


@bug("qwen2", "not_applied")
def keys_not_rotated(model, patch):
    change_rotation(patch, model, lambda own, q, k, *waves: (own(q, k, *waves)[0], k))


@bug("llama", "not_applied")
def only_the_first_head_rotated(model, patch):
    def change(own, q, k, *waves):
        return [
            torch.cat([y[:, :1], x[:, 1:]], 1)
            for x, y in zip((q, k), own(q, k, *waves), strict=True)
        ]

    change_rotation(patch, model, change)


@bug("grouped", "not_applied")
def middle_heads_not_rotated(model, patch):
    def change(own, q, k, *waves):
        turned, k = own(q, k, *waves)
        return torch.cat([turned[:, :2], q[:, 2:3], turned[:, 3:]], 1), k

    change_rotation(patch, model, change)


@bug("llama", "unexpected_rotation")
def values_rotated_too(model, patch):
    def rotate(own, x):
        values = own(x).unflatten(-1, (2, 16)).transpose(1, 2)
        waves = rotary_of(model)(x, torch.arange(x.shape[1], device=x.device)[None])
        values, _ = code_of(model).apply_rotary_pos_emb(values, values, *waves)
        return values.transpose(1, 2).flatten(2)

    for layer in model.model.layers:
        wrap(patch, layer.self_attn.v_proj, "forward", rotate)


@bug("llama", "applied_twice")
def rotated_twice(model, patch):
    change_rotation(
        patch, model, lambda own, q, k, *waves: own(*own(q, k, *waves), *waves)
    )


@bug("long", "position_collision")
def positions_in_bfloat16(model, patch):
    change_ids(patch, model, lambda ids: ids.bfloat16())


@bug("long", "position_collision")
def positions_clamped(model, patch):
    change_ids(patch, model, lambda ids: ids.clamp(max=2047))


@bug("smollm3", "unexpected_rotation")
def idle_layer_rotated(model, patch):
    model.model.layers[1].self_attn.use_rope = True


@bug("smollm3", "not_applied")
def one_layer_not_rotated(model, patch):
    model.model.layers[0].self_attn.use_rope = False


@bug("layers", "wrong_frequencies")
def sliding_layers_get_the_global_base(model, patch):
    if hasattr(model.model, "rotary_emb_local"):
        model.model.rotary_emb_local = model.model.rotary_emb
    else:
        rotary_of(model).sliding_attention_inv_freq = 1e6 ** -(torch.arange(8) / 8)


@bug("axes", "axes_swapped")
def height_and_width_swapped(model, patch):
    change_ids(patch, model, lambda ids: ids[[0, 2, 1]])


@bug("llama", "wrong_softmax_scale")
def scale_of_the_whole_width(model, patch):
    for layer in model.model.layers:
        layer.self_attn.scaling = 32**-0.5


# Tables.


@bug("gpt2", "applied_twice")
def table_added_twice(model, patch):
    table = model.transformer.wpe
    wrap(
        patch,
        model.transformer.drop,
        "forward",
        lambda _, x: x + table.weight[: x.shape[1]],
    )


@bug("gpt2", "position_offset")
def rows_counted_from_1(model, patch):
    wrap(patch, model.transformer.wpe, "forward", lambda own, ids: own(ids + 1))


@bug("gpt2", "not_applied")
def table_not_added(model, patch):
    wrap(patch, model.transformer.wpe, "forward", lambda own, ids: 0 * own(ids))


@bug("gpt2", "constant_rows")
def last_rows_never_loaded(model, patch):
    model.transformer.wpe.weight.data[48:] = 0


@bug("roberta", "position_offset")
def reserved_rows_not_skipped(model, patch):
    wrap(
        patch,
        model.embeddings.position_embeddings,
        "forward",
        lambda own, ids: own(ids - 2),
    )


@bug("vit", "position_collision")
def table_extended_by_copying(model, patch):
    table = model.embeddings.position_embeddings.data
    table[:, 9:] = table[:, 1:9].clone()


@bug("marian", "wrong_layout")
def sinusoids_interleaved(model, patch):
    table = model.encoder.embed_positions.weight.data
    table.copy_(table.unflatten(1, (2, -1)).transpose(1, 2).flatten(1).clone())


@bug("marian", "mismatch")
def sinusoids_overwritten_by_the_initializer(model, patch):
    nn.init.normal_(model.decoder.embed_positions.weight, std=0.02)


# Biases.


@bug("bloom", "wrong_frequencies")
def one_series_of_slopes(model, patch):
    def biases(mask, heads, dtype):
        slopes = 2 ** (-8 * torch.arange(1, heads + 1, device=mask.device) / heads)
        return (
            (slopes[:, None] * (mask.cumsum(-1) - 1)[:, None])
            .flatten(0, 1)[:, None]
            .to(dtype)
        )

    patch.setattr(model.transformer, "build_alibi_tensor", biases)


@bug("bloom", "wrong_amplitude")
def alibi_negated(model, patch):
    wrap(
        patch,
        model.transformer,
        "build_alibi_tensor",
        lambda own, *args, **kwargs: -own(*args, **kwargs),
    )


@bug("mpt", "not_applied")
def alibi_zeroed(model, patch):
    wrap(
        patch,
        model.transformer,
        "build_mpt_alibi_tensor",
        lambda own, *args, **kwargs: 0 * own(*args, **kwargs),
    )


@bug("t5", "wrong_layout")
def decoder_with_the_encoders_buckets(model, patch):
    attention = model.decoder.block[0].layer[0].SelfAttention
    wrap(
        patch,
        attention,
        "_relative_position_bucket",
        lambda own, x, **kwargs: own(x, **kwargs | {"bidirectional": True}),
    )


@bug("t5", "axes_swapped")
def query_minus_key(model, patch):
    attention = model.encoder.block[0].layer[0].SelfAttention
    wrap(
        patch,
        attention,
        "_relative_position_bucket",
        lambda own, x, **kwargs: own(-x, **kwargs),
    )


# Behaviour.


def _from_0_if_one_token(ids):
    return ids - ids.min() if ids.shape[-1] == 1 else ids


@bug("llama", "position_offset")
def rope_forgets_the_caches_offset(model, patch):
    change_ids(patch, model, _from_0_if_one_token)


@bug("gpt2", "position_offset")
def table_forgets_the_caches_offset(model, patch):
    wrap(
        patch,
        model.transformer.wpe,
        "forward",
        lambda own, ids: own(_from_0_if_one_token(ids)),
    )


@bug("llama", "position_offset")
def offset_forgotten_for_several_tokens(model, patch):
    change_ids(patch, model, lambda ids: ids - ids[:, :1] * (ids.shape[1] > 1))


@bug("gpt2", "padding_mismatch")
def table_takes_the_first_rows_ids(model, patch):
    wrap(patch, model.transformer.wpe, "forward", lambda own, ids: own(ids[:1]))


@bug("llama", "padding_mismatch")
def rope_takes_the_first_rows_ids(model, patch):
    change_ids(patch, model, lambda ids: ids[:1])


@bug("llama", "padding_mismatch")
def only_the_first_row_rotated(model, patch):
    def change(own, q, k, *waves):
        pairs = zip((q, k), own(q, k, *waves), strict=True)
        return [torch.cat([y[:1], x[1:]]) for x, y in pairs]

    change_rotation(patch, model, change)


@bug("gpt2", "padding_mismatch")
def position_ids_ignored(model, patch):
    wrap(
        patch,
        model.transformer.wpe,
        "forward",
        lambda own, ids: own(torch.arange(ids.shape[1]).to(ids) + ids[0, 0]),
    )


@bug("llama", "packing_mismatch")
def block_mask_ignored(model, patch):
    def drop(_, args, kwargs):
        mask = kwargs.get("attention_mask")
        if mask is not None and mask.ndim == 4:
            kwargs["attention_mask"] = torch.ones_like(mask[0, 0, :1]).long()
        return args, kwargs

    model.model.register_forward_pre_hook(drop, with_kwargs=True)


# Weights.


def periodic_text(count, seed):
    """Each token repeats the one three places back, except for a few."""
    generator = torch.Generator().manual_seed(seed)
    tokens = torch.randint(3, 50, (count, 48), generator=generator)
    for at in range(3, 48):
        keep = torch.rand(count, generator=generator) < 0.1
        tokens[:, at] = torch.where(keep, tokens[:, at], tokens[:, at - 3])
    return tokens


@functools.cache
def _trained_weights():
    torch.manual_seed(0)
    model = build("llama", initializer_range=0.05, num_hidden_layers=1).train()
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for step in range(200):
        tokens = periodic_text(16, step)
        optimizer.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
    return model.state_dict()


def trained_llama():
    model = build("llama", num_hidden_layers=1)
    model.load_state_dict(_trained_weights())
    return model


def permute_weights(model, inverse):
    """With `inverse`, each head's halves become neighbours, as in Meta's files."""
    shape = (2, -1) if inverse else (-1, 2)
    for name, weight in model.named_parameters():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            heads = weight.data.unflatten(0, (model.config.head_dim, -1)[::-1])
            weight.data = heads.unflatten(1, shape).transpose(1, 2).flatten(0, 2)
