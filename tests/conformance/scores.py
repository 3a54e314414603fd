"""Compares a spec with what the probe saw a model do."""

import dataclasses

import numpy as np
import posenc


def at_length(spec, positions):
    if not hasattr(spec.scaling, "seq_len"):
        return spec
    length = int(np.max(positions)) + 1
    return dataclasses.replace(
        spec, scaling=dataclasses.replace(spec.scaling, seq_len=length)
    )


def rotated_slice(rotation, spec):
    """The model's map of the channels that the spec rotates: [tokens, head, slice]."""
    width = spec.rotary_dim or spec.head_dim
    matrix = rotation.matrix.astype(np.float64)
    if matrix.shape[2] == spec.head_dim:
        first = spec.rotary_start
    else:  # A latent head, whose spec is for its last channels alone, or a padded one.
        first = matrix.shape[2] - width if rotation.start else 0
    moving = np.flatnonzero((np.abs(matrix - matrix[0]) > 1e-6).any((0, 1)))
    assert first <= moving.min() and moving.max() < first + width, "the rotated slice"
    return matrix[:, :, first : first + width]


def assert_scores_agree(spec, query, key, positions, model_scale=1.0, spec_scale=1.0):
    """The scores of random queries and keys, between every two of the positions."""
    spec = at_length(spec, positions)
    width = spec.rotary_dim or spec.head_dim
    x = np.random.default_rng(0).uniform(-1, 1, (2, width))
    theirs = [
        rotated_slice(side, spec) @ v for side, v in zip((query, key), x, strict=True)
    ]
    alone = dataclasses.replace(spec, head_dim=width, rotary_start=0)
    ours = [
        posenc.encode(np.tile(v, (len(positions), 1)), alone, positions=positions)
        for v in x
    ]
    wanted, got = (
        model_scale * theirs[0] @ theirs[1].T,
        spec_scale * ours[0] @ ours[1].T,
    )
    # transformers computes its angles in float32.
    tolerance = (1e-5 + 3e-7 * np.max(np.abs(positions))) * np.sqrt(width)
    np.testing.assert_allclose(
        got, wanted, rtol=0, atol=tolerance * np.abs(wanted).max()
    )


def assert_table_agrees(spec, rotation, positions):
    """Each pair's angle, which for the slowest is too small for the scores to show."""
    cos, sin = posenc.table(
        at_length(spec, positions), positions, dtype="float64"
    ).swapaxes(0, 1)
    ours = (cos + 1j * sin)[:, sin.any(0)]
    assert ours.shape == rotation.turns.shape, "the number of turning pairs"
    waves = posenc.Client().describe(at_length(spec, positions)).waves
    reach = np.abs(positions).reshape(len(positions), -1).max(1)[:, None]
    angles = reach * np.abs(waves.frequencies)[sin.any(0)]
    assert (np.abs(np.angle(rotation.turns / ours)) <= 1e-5 * angles + 1e-9).all(), (
        "the angles"
    )
