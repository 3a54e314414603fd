"""posenc.torch.detect, on transformers' models and on code of a user's own."""

import copy

import posenc
import pytest
import torch
from posenc.torch import detect
from tiny_models import DECODER, RELEASE, make, run
from torch import nn


class Attention(nn.Module):
    """Rotates the last 8 channels of heads of 12, in neighbouring pairs."""

    def __init__(self, frequencies):
        super().__init__()
        self.qk = nn.Linear(24, 48)
        self.frequencies = frequencies

    def forward(self, x, position_ids):
        q, k = self.qk(x).view(1, -1, 2, 2, 12).unbind(2)
        angles = position_ids[..., None, None] * self.frequencies.to(x.device)
        turns = torch.polar(torch.ones_like(angles), angles)

        def rotate(heads):
            pairs = torch.view_as_complex(heads[..., 4:].unflatten(-1, (4, 2)))
            return torch.cat(
                [heads[..., :4], torch.view_as_real(pairs * turns).flatten(-2)], -1
            )

        scores = torch.einsum("bqhd,bkhd->bhqk", rotate(q), rotate(k))
        return scores.softmax(-1).mean(1) @ x


class Private(nn.Module):
    def __init__(self, *frequencies):
        super().__init__()
        self.embed = nn.Embedding(5, 24)
        self.layers = nn.ModuleList(map(Attention, frequencies))

    def forward(self, tokens, position_ids):
        x = self.embed(tokens)
        for layer in self.layers:
            x = x + layer(x, position_ids)
        return x


def ladder(base):
    return base ** -(torch.arange(4) / 4)


def test_private_code_is_measured():
    expected = posenc.Rotary(
        12, "interleaved", base=31000, rotary_dim=8, rotary_start=4
    )
    assert detect(Private(ladder(31000))) == expected
    assert detect(Private(-ladder(31000))).reversed

    odd = torch.tensor([1.0, 0.3, 0.2, 0.001])
    assert detect(Private(odd)).scaling.values == pytest.approx(odd.tolist(), rel=1e-6)


def test_layers_that_differ_need_a_choice():
    model = Private(ladder(100), ladder(5000), torch.zeros(4))
    with pytest.raises(posenc.InvalidArgumentError, match="layer="):
        detect(model)
    assert [detect(model, layer=i).base for i in (0, 1)] == [100, 5000]
    assert detect(model, layer=2).scaling == posenc.ProportionalScaling(0)
    with pytest.raises(posenc.InvalidArgumentError, match=r"\[0, 1, 2\]"):
        detect(model, layer=3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "case", ["llama", "yarn", "dynamic", "longrope", "repeated", "partial", "axes"]
)
def test_the_spec_is_the_configs_even_for_an_unknown_type(case, dtype):
    model = make(case)
    expected = posenc.resolve_model(model.config)
    # As from_pretrained does, this leaves the frequencies in float32.
    for weight in model.parameters():
        weight.data = weight.data.to(dtype)
    model.config.model_type = "private"
    if case == "axes" and RELEASE == 4:
        pytest.skip("transformers 4 keeps mrope_section in a dict")
    assert detect(model) == expected


def test_a_model_that_contradicts_its_config_is_reported_as_it_is():
    model = make("llama")
    model.rotary_emb.inv_freq = 500.0 ** -(torch.arange(8) / 8)
    assert detect(model).base == 500


def test_pairing_is_that_of_the_weights():
    sizes = {"qk_rope_head_dim": 16, "qk_nope_head_dim": 8, "n_routed_experts": 8}
    spec = detect(make("deepseek_v3", **DECODER, **sizes))
    assert (spec.pairing, spec.head_dim, spec.rotary_start) == ("interleaved", 24, 8)


def test_the_model_is_left_as_it_was():
    model = make("dynamic").train()
    original = copy.deepcopy(model)
    detect(model)
    assert model.training and all(weight.grad is None for weight in model.parameters())
    assert torch.equal(run(model.eval()), run(original.eval()))


def test_a_model_without_rope_is_refused():
    with pytest.raises(posenc.FailedPreconditionError, match="rotates"):
        detect(make("bloom"))
