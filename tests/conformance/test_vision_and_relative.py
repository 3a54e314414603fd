"""timm's encodings, and the relative indices of DeBERTa, Swin and BEiT."""

import dataclasses

import numpy as np
import posenc
import pytest
import timm
import timm_models
import torch
from scores import assert_scores_agree, assert_table_agrees
from timm.layers.pos_embed_rel import gen_relative_position_index
from timm.layers.pos_embed_sincos import build_sincos2d_pos_embed
from transformers.models.deberta_v2.modeling_deberta_v2 import build_relative_position

ROTARY = [
    entry.name
    for entry in posenc.Client().list_models()
    if entry.format == "timm" and "rotary" in entry.kinds
]


@pytest.mark.parametrize("name", ROTARY)
def test_timm_rotates_as_its_config_says(name):
    side = 9
    with torch.device("meta"):
        model = timm.create_model(name)
    patch = model.patch_embed.patch_size[0] if hasattr(model, "patch_embed") else 16
    config = {
        "architecture": name,
        "pretrained_cfg": {"input_size": [3, side * patch, side * patch]},
    }
    spec = posenc.describe_model(config).spec
    if spec is None:  # Its frequencies are learned, or follow each image's size.
        assert not hasattr(model, "patch_embed") or list(model.rope.parameters())
        return
    turned = timm_models.rotation(name, side)
    positions, _ = timm_models.positions(model.rope, side)
    last = slice(-len(positions), None)
    turned = dataclasses.replace(
        turned, turns=turned.turns[last], matrix=turned.matrix[last]
    )
    assert_table_agrees(spec, turned, positions)
    assert_scores_agree(spec, turned, turned, positions)


def test_sincos2d_agrees():
    axes = [posenc.GridAxis(24, length=length) for length in (5, 7)]
    ours = posenc.table(posenc.Grid(axes, layout="sin_cos_across_axes"))
    np.testing.assert_allclose(ours, build_sincos2d_pos_embed([5, 7], 48), atol=1e-6)


@pytest.mark.parametrize("class_token", [False, True])
def test_window_offsets_agree(class_token):
    rule = posenc.WindowOffsets([4, 7], class_token=class_token)
    theirs = gen_relative_position_index((4, 7), class_token=class_token)
    np.testing.assert_array_equal(
        posenc.table(posenc.RelativeIndex(rule)), theirs.flatten()
    )


@pytest.mark.parametrize(("buckets", "distance"), [(256, 512), (32, 200)])
def test_log_buckets_agree(buckets, distance):
    tokens = torch.zeros(1500, 1)
    relative = build_relative_position(tokens, tokens, buckets, distance)[0]
    theirs = (relative + buckets).clamp(0, 2 * buckets - 1)
    spec = posenc.RelativeIndex(posenc.LogBuckets(buckets, distance))
    np.testing.assert_array_equal(posenc.table(spec, range(1500)), theirs[0])
    np.testing.assert_array_equal(posenc.table(spec, range(-1499, 1)), theirs[-1])
