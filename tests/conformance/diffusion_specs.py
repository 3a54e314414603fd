"""The specs of diffusers' embeddings, from the arguments of its functions."""


def timestep(embedding_dim, flip_sin_to_cos, downscale_freq_shift, scale, max_period):
    return {
        "sinusoidal": {
            "dim": embedding_dim,
            "base": max_period,
            "layout": "LAYOUT_COS_SIN" if flip_sin_to_cos else "LAYOUT_SIN_COS",
            "frequency_shift": downscale_freq_shift,
            "position_scale": scale,
            "odd_rule": "ODD_RULE_ZERO",
        }
    }


def image(embed_dim, grid_size, base_size, interpolation_scale, extra_tokens=0):
    lengths = [grid_size] * 2 if isinstance(grid_size, int) else grid_size
    axis = {
        "dim": embed_dim // 2,
        "position_scale": base_size,
        "position_divisor": interpolation_scale,
        "normalize": True,
    }
    axes = [axis | {"length": length} for length in lengths]
    return {"grid": {"axes": axes, "channel_order": [1, 0], "class_rows": extra_tokens}}


def video(
    embed_dim,
    spatial_size,
    temporal_size,
    spatial_interpolation_scale,
    temporal_interpolation_scale,
):
    width, height = spatial_size
    time = {"dim": embed_dim // 4, "position_divisor": temporal_interpolation_scale}
    space = {"dim": 3 * embed_dim // 8, "position_divisor": spatial_interpolation_scale}
    axes = [
        time | {"length": temporal_size},
        space | {"length": height},
        space | {"length": width},
    ]
    return {"grid": {"axes": axes, "channel_order": [0, 2, 1]}}


def flux(theta, axes_dim):
    return {
        "rotary": {
            "head_dim": sum(axes_dim),
            "pairing": "PAIRING_INTERLEAVED",
            "base": theta,
            "axes": {
                "split": "AXIS_SPLIT_RESTARTED",
                "pairs": [dim // 2 for dim in axes_dim],
            },
        }
    }
