"""diffusers' embedding functions, against specs that are written out."""

import random

import diffusion_specs
import numpy as np
import pytest
import torch
from diffusers.models import embeddings
from diffusers.models.transformers.transformer_flux import FluxPosEmbed
from peer_models import float32_tolerance

pytestmark = pytest.mark.parametrize("seed", range(6))


def assert_close(ours, theirs, largest_angle):
    assert ours.shape == tuple(theirs.shape)
    assert (np.abs(ours - theirs.numpy()) <= float32_tolerance(largest_angle)).all()


def test_timesteps_agree(posenc, seed):
    rng = random.Random(seed)
    arguments = {
        "embedding_dim": 2 * rng.randint(2, 160) + seed % 2,
        "flip_sin_to_cos": seed % 3 == 0,
        "downscale_freq_shift": [0, 1, 0.5][seed // 2],
        "scale": rng.choice([1, 2.5, 1000]),
        "max_period": rng.choice([100, 10000]),
    }
    steps = torch.tensor([0, 0.001, 0.25, 1, 20.5, 999]) / arguments["scale"]
    spec = posenc.spec(**diffusion_specs.timestep(**arguments))
    theirs = embeddings.get_timestep_embedding(steps, **arguments)
    ours = posenc.table(spec, steps.double().numpy())
    assert_close(ours, theirs, arguments["scale"] * steps.numpy()[:, None])


def test_image_grid_agrees(posenc, seed):
    rng = random.Random(seed)
    arguments = {
        "embed_dim": 4 * rng.randint(1, 48),
        "grid_size": (rng.randint(2, 9), rng.randint(10, 24)),
        "base_size": rng.choice([8, 16, 64]),
        "interpolation_scale": rng.choice([1.0, 1.875, 2.0]),
        "extra_tokens": seed % 3,
    }
    theirs = embeddings.get_2d_sincos_pos_embed(
        **arguments, cls_token=True, output_type="pt"
    )
    ours = posenc.table(
        posenc.spec(**diffusion_specs.image(**arguments)), range(len(theirs))
    )
    assert_close(ours, theirs, arguments["base_size"])


def test_video_grid_agrees(posenc, seed):
    rng = random.Random(seed)
    width, height, frames = rng.randint(9, 14), rng.randint(5, 8), rng.randint(2, 4)
    arguments = {
        "embed_dim": 16 * rng.randint(1, 12),
        "spatial_size": (width, height),
        "temporal_size": frames,
        "spatial_interpolation_scale": rng.choice([1.0, 1.875]),
        "temporal_interpolation_scale": rng.choice([1.0, 3.0]),
    }
    theirs = embeddings.get_3d_sincos_pos_embed(**arguments, output_type="pt").flatten(
        0, 1
    )
    spec = posenc.spec(**diffusion_specs.video(**arguments))
    assert_close(
        posenc.table([*spec, "--grid", f"{frames}x{height}x{width}"]), theirs, width
    )


def test_flux_table_and_rotation_agree(posenc, seed):
    rng = np.random.default_rng(seed)
    axes_dim = (2 * rng.integers(1, 30, 3)).tolist() if seed else [16, 56, 56]
    theta = int(rng.integers(100, 50000)) if seed else 10000
    ids = rng.integers(0, 128, (9, 3))
    cos, sin = FluxPosEmbed(theta, axes_dim)(torch.from_numpy(ids))
    spec = posenc.spec(**diffusion_specs.flux(theta, axes_dim))
    # Flux forms its angles in float64, so only the last rounding may differ.
    assert_close(posenc.table(spec, ids), torch.stack([cos, sin], 1)[..., ::2], 0)

    x = torch.tensor(rng.uniform(-1, 1, (9, sum(axes_dim))), dtype=torch.float32)
    theirs = embeddings.apply_rotary_emb(x[None, None], (cos, sin))[0, 0]
    assert_close(posenc.rotate(spec, ids, x), theirs, 0)
