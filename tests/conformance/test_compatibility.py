"""posenc's tables inside a real model, and the modes that copy a peer's roundings."""

import itertools

import numpy as np
import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.models.falcon.modeling_falcon import build_alibi_tensor
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

FLOAT32 = ["--compatibility", "transformers-float32"]
MEASURED = "Against transformers:"
ORIGINAL = {"original_max_position_embeddings": 8192}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
} | ORIGINAL


class TableLookup(torch.nn.Module):
    """Stands in for a model's rotary module."""

    def __init__(self, table):
        super().__init__()
        self.table = torch.from_numpy(table).repeat(1, 1, 2)

    def forward(self, _, position_ids):
        return self.table[position_ids].unbind(-2)


@pytest.mark.parametrize(
    "block",
    [
        {"rope_type": "default"},
        LLAMA3,
        {"rope_type": "yarn", "factor": 16.0} | ORIGINAL,
    ],
    ids=lambda block: block["rope_type"],
)
def test_llama_gives_the_same_logits_with_our_table(posenc, report, block):
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=256,
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        max_position_embeddings=131072,
        initializer_range=0.1,
        rope_parameters=block | {"rope_theta": 5e5},
    )
    model = LlamaForCausalLM(config).eval().requires_grad_(False)
    tokens = torch.randint(256, (2, 128))
    expected = model(tokens).logits

    def difference_with(table):
        model.model.rotary_emb = TableLookup(table)
        return (model(tokens).logits - expected).abs().max().item()

    flags = posenc.model(config.to_dict())
    difference = difference_with(posenc.table(flags, range(128)))
    assert difference <= 1e-4
    # The model is sensitive enough to notice positions that are 0.1% too far apart.
    assert difference_with(posenc.table(flags, np.arange(128) * 1.001)) > 1e-2
    report(MEASURED, f"Llama's logits, {block['rope_type']}: within {difference:.1e}")


def scaling_blocks(scaling, pairs):
    if scaling == "default":
        return [{}]
    extra = {
        "llama3": LLAMA3,
        "yarn": ORIGINAL,
        "longrope": ORIGINAL
        | {
            "short_factor": [1.0] * pairs,
            "long_factor": np.linspace(1, 40, pairs).tolist(),
        },
        "proportional": {"partial_rotary_factor": 0.5},
    }
    return [extra.get(scaling, {}) | {"factor": factor} for factor in (2.5, 8.0)]


# An ulp of difference in the power is carried through each later operation.
@pytest.mark.parametrize(
    ("scaling", "share", "ulps"),
    [("default", 0.98, 1)]
    + [
        (name, 0.97, 4)
        for name in ("linear", "dynamic", "llama3", "yarn", "longrope", "proportional")
    ],
)
def test_float32_mode_has_transformers_frequencies(
    posenc, report, scaling, share, ulps
):
    length = 20000
    distances = []
    for base, head_dim in itertools.product(
        [1e4, 1.5e5, 5e5, 1e6, 5e6], [64, 80, 96, 128, 256]
    ):
        for block in scaling_blocks(scaling, head_dim // 2):
            parameters = block | {"rope_type": scaling, "rope_theta": base}
            config = LlamaConfig(
                head_dim=head_dim,
                max_position_embeddings=16384,
                rope_parameters=parameters,
            )
            flags = [*posenc.model(config.to_dict()), *FLOAT32]
            flags += ["--seq-len", length] if scaling in ("dynamic", "longrope") else []
            ours = np.array(posenc.describe(flags)["encoding"]["waves"]["frequencies"])
            assert (ours == ours.astype(np.float32)).all()

            module = LlamaRotaryEmbedding(config)
            module(torch.zeros(1), torch.tensor([[length - 1]]))
            theirs = module.inv_freq.numpy()
            distance = np.abs(
                ours.astype(np.float32).view(np.int32) - theirs.view(np.int32)
            )
            assert not distance[theirs == 0].any()
            distances.extend(distance[theirs != 0])

    equal = np.mean(np.array(distances) == 0)
    report(
        MEASURED,
        f"float32 mode, {scaling}: {equal:.1%} of {len(distances)} frequencies equal, "
        f"the rest within {max(distances)} ulp",
    )
    assert equal >= share
    assert max(distances) <= ulps


def test_dumped_frequencies_give_the_models_last_row(posenc, report):
    config = LlamaConfig(
        max_position_embeddings=131072, rope_parameters=LLAMA3 | {"rope_theta": 5e5}
    )
    module = LlamaRotaryEmbedding(config)
    theirs = torch.cat(module(torch.zeros(1), torch.tensor([[131071]])))[
        :, 0, :64
    ].numpy()
    spec = posenc.spec(
        rotary={
            "head_dim": 128,
            "pairing": "PAIRING_HALF",
            "frequencies": {"values": module.inv_freq.tolist()},
        }
    )
    difference = np.abs(posenc.table([*spec, *FLOAT32], [131071])[0] - theirs).max()
    assert difference <= 1e-6
    # Without the mode the product is not rounded, and the peer's drift shows.
    assert np.abs(posenc.table(spec, [131071])[0] - theirs).max() > 1e-4
    report(MEASURED, f"Row 131,071 from a dumped inv_freq: within {difference:.1e}")


@pytest.mark.parametrize("heads", [1, 7, 12, 32, 64, 71, 112, 128])
def test_falcon_mode_has_falcons_bits(posenc, heads):
    length = 4096
    theirs = build_alibi_tensor(torch.ones(1, length, dtype=int), heads, torch.float32)
    flags = posenc.model(
        {"model_type": "falcon", "alibi": True, "num_attention_heads": heads}
    )
    ours = posenc.table(
        [*flags, "--compatibility", "falcon-bfloat16", "--length", length]
    )
    assert ours.tobytes() == theirs[:, 0].T.contiguous().numpy().tobytes()
