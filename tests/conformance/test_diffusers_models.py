"""diffusers' transformers, against the answers for their configs."""

import dataclasses
import json

import diffusers.models.transformers
import diffusion_runs
import numpy as np
import posenc
import pytest
import torch
from scores import assert_scores_agree, assert_table_agrees

CLASSES = sorted(
    name
    for name, value in vars(diffusers.models.transformers).items()
    if hasattr(value, "config_name")
)
# Sizes that the generator does not use. Each model takes those that it has.
ROTARY_SIZES = {
    "attention_head_dim": 96,
    "axes_dims_rope": [16, 32, 48],
    "rope_axes_dim": [16, 32, 48],
    "rope_theta": 700.0,
    "rope_base": 700,
    "rope_scale": [1.5, 2.0, 3.0],
}
SMALL = {
    "attention_head_dim": 24,
    "in_channels": 4,
    "pos_embed_max_size": 20,
    "sample_size": 12,
    "sample_height": 8,
    "sample_width": 12,
    "sample_frames": 9,
    "patch_size": 2,
    "use_rotary_positional_embeddings": False,
}
# Keys that give a model a table, or that it cannot be built without.
WITH_TABLE = {
    "LatteTransformer3DModel": {"norm_type": "ada_norm_single", "caption_channels": 8},
    "PixArtTransformer2DModel": {"interpolation_scale": 3},
    "SanaTransformer2DModel": {"interpolation_scale": 2},
    "T5FilmDecoder": {"d_model": 16, "d_ff": 8},
    "Transformer2DModel": {"norm_type": "ada_norm_zero", "num_embeds_ada_norm": 5},
    "TransformerTemporalModel": {
        "in_channels": 32,
        "positional_embeddings": "sinusoidal",
        "num_positional_embeddings": 9,
    },
}


def own_keys(name, keys):
    known = diffusion_runs.model_class(name).__init__.__wrapped__.__code__.co_varnames
    return {key: value for key, value in keys.items() if key in known}


def describe(model):
    return posenc.describe_model(json.loads(model.to_json_string()))


def kinds(name):
    [entry] = (x for x in posenc.Client().list_models() if x.name == name)
    return entry.kinds


def check_rotation(name, changes):
    spec = describe(diffusion_runs.build(name, changes)).spec
    rotation, positions = diffusion_runs.rotation(name, changes)
    # The text's tokens lie before the patches, or after them.
    patches = (
        slice(len(positions))
        if name.startswith(("HiDream", "HunyuanVideoT"))
        else slice(-len(positions), None)
    )
    rotation = dataclasses.replace(
        rotation, turns=rotation.turns[patches], matrix=rotation.matrix[patches]
    )
    assert_table_agrees(spec, rotation, positions)
    assert_scores_agree(spec, rotation, rotation, positions)


@pytest.mark.parametrize("name", [x for x in CLASSES if "rotary" in kinds(x)])
def test_table_and_pairing_agree(name):
    if name.startswith(("LTX", "Mochi")):  # Each head has frequencies of its own.
        assert describe(diffusion_runs.build(name, {})).spec is None
        return
    check_rotation(name, {})
    changes = own_keys(name, ROTARY_SIZES)
    if name.startswith("CogView4"):
        changes["rope_axes_dim"] = [40, 90]
    check_rotation(name, changes)


@pytest.mark.parametrize("name", [x for x in CLASSES if kinds(x) != ("rotary",)])
def test_added_table_agrees(name):
    model = diffusion_runs.build(name, own_keys(name, SMALL) | WITH_TABLE.get(name, {}))
    answer = describe(model)
    tensors = dict(model.named_parameters()) | dict(model.named_buffers())
    tables = [
        x
        for key, x in tensors.items()
        if "pos" in key.rpartition(".")[2] or key.endswith(".pe")
    ]
    for tensor in answer.tensors:
        assert tensors[tensor.name].shape == tensor.shape
    if answer.kind == "none":
        assert not tables
    elif answer.kind == "learned":
        assert answer.tensors
    else:
        theirs = tables[-1].flatten(0, -2)
        ours = posenc.table(answer.spec, range(len(theirs)), framework="torch")
        torch.testing.assert_close(ours, theirs.float(), atol=1e-5, rtol=0)
        assert np.ptp(ours.numpy(), axis=0).any()


def test_every_class_is_in_the_catalog(report):
    report(
        "diffusers' transformers:",
        f"{sum(map(bool, map(kinds, CLASSES)))} of {len(CLASSES)} answered",
    )
    assert len(CLASSES) >= 33 and all(map(kinds, CLASSES))
