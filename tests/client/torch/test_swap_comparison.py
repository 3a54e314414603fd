"""swap_encoding compares with the model as it is, and not only with its config."""

import copy

import posenc
import pytest
import torch
from posenc.torch import swap_encoding
from tiny_models import assert_same_output, make, run


def scale_frequencies(model):
    model.rotary_emb.inv_freq.div_(4)


def scale_the_slowest_pair(model):
    model.rotary_emb.inv_freq[-1] *= 1.01


def scale_by_less_than_bfloat16_rounds(model):
    model.rotary_emb.inv_freq.mul_(1.001)


def scale_after_a_cast(model):
    model.rotary_emb.bfloat16().inv_freq.div_(4)


def lose_the_frequencies(model):
    model.rotary_emb.inv_freq.zero_()


def scale_the_amplitude(model):
    model.rotary_emb.attention_scaling *= 1.01


def patch_forward(model):
    forward = model.rotary_emb.forward
    model.rotary_emb.forward = lambda x, position_ids: forward(x, position_ids / 2)


def add_a_hook(model):
    model.rotary_emb.register_forward_hook(lambda _m, _i, waves: (waves[0], -waves[1]))


def train_the_frequencies(model):
    frequencies = model.rotary_emb.inv_freq
    del model.rotary_emb.inv_freq
    model.rotary_emb.inv_freq = torch.nn.Parameter(frequencies)


def scale_one_type_of_layer(model):
    for name, frequencies in model.named_buffers():
        if "sliding_attention" in name or "rotary_emb_local" in name:
            frequencies.div_(4)


def interpolate_long_biases(model):
    build = model.build_alibi_tensor
    model.build_alibi_tensor = lambda mask, heads, dtype: (
        build(mask, heads, dtype) * min(1, 2048 / mask.shape[-1])
    )


def nudge_an_early_row(model):
    model.encoder.embed_positions.weight[3] += 0.002


def change_a_late_row(model):
    model.encoder.embed_positions.weight[3000] = 0


CHANGES = [
    ("llama", scale_frequencies),
    ("llama", scale_the_slowest_pair),
    ("llama", scale_by_less_than_bfloat16_rounds),
    ("llama", scale_after_a_cast),
    ("llama", lose_the_frequencies),
    ("yarn", scale_the_amplitude),
    ("llama", patch_forward),
    ("llama", add_a_hook),
    ("llama", train_the_frequencies),
    ("layers", scale_one_type_of_layer),
    ("bloom", interpolate_long_biases),
    ("marian", nudge_an_early_row),
    ("marian", change_a_late_row),
]


@pytest.mark.parametrize(("case", "change"), CHANGES)
def test_a_changed_model_is_swapped_only_by_force(server, case, change):
    model = make(case, max_position_embeddings=4096)
    stock = copy.deepcopy(model)
    change(model)
    before, modules = run(model), list(model.modules())
    with pytest.raises(posenc.FailedPreconditionError, match="force=True"):
        swap_encoding(model, 64)
    assert list(model.modules()) == modules
    assert torch.equal(run(model), before)

    swap_encoding(model, 64, force=True)
    assert_same_output(model, stock)


@pytest.mark.parametrize(
    "casts", [[torch.bfloat16], [torch.float16], [torch.float16, torch.bfloat16]]
)
@pytest.mark.parametrize("case", ["llama", "longrope", "dynamic", "layers", "m2m_100"])
def test_rounding_to_16_bits_is_repaired(server, case, casts):
    model = make(case)
    stock = copy.deepcopy(model)
    for dtype in casts:
        model.to(dtype)
    swap_encoding(copy.deepcopy(model))
    model.float().load_state_dict(stock.state_dict())
    if case == "layers":  # Gemma's scale is a buffer, and was rounded too.
        model.embed_tokens = stock.embed_tokens
    swap_encoding(model)
    assert_same_output(model, stock, 60)


def test_a_refusal_leaves_a_dynamic_scaling_as_it_was(server):
    model = make("dynamic")
    patch_forward(model)
    run(model, 200)
    before = run(model, 160)
    with pytest.raises(posenc.FailedPreconditionError, match="force=True"):
        swap_encoding(model)
    assert torch.equal(run(model, 160), before)
