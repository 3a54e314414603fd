"""Chooses the positions at which a model's rotation is measured."""

from __future__ import annotations

import numpy as np

from posenc.torch._audit.call_findings import trained_length
from posenc.torch._audit.context import Context
from posenc.torch._audit.expected import Expected, Part
from posenc.torch._audit.runner import Array

_USUAL_LENGTH = 8192
# Where 16-bit positions start to merge.
_LANDMARKS = (0, 1, 2, 3, 256, 257, 2048, 2049)


def ladder(length: int, count: int) -> Array:
    """At most `count` rising positions below `length`, ever further apart."""
    steps = np.geomspace(5, max(length - 1, 5), max(count - len(_LANDMARKS), 2)).round()
    positions = np.unique(np.concatenate([_LANDMARKS, steps])).astype(np.int64)
    return positions[positions < length][:count]


def far_lengths(context: Context, part: Part, expected: Expected) -> list[int]:
    """The model's whole length, and each side of one at which its scaling changes."""
    scaling = getattr(expected.spec, "scaling", None)
    whole = expected.max_length or _USUAL_LENGTH
    lengths = [whole]
    if hasattr(scaling, "seq_len"):
        switch = getattr(scaling, "original_length", whole)
        lengths = [switch, switch + 1, max(trained_length(expected) or 0, 2 * switch)]
    return sorted(
        {min(length, context.rows_of_shortest_table(part)) for length in lengths}
    )


def with_axes(positions: Array, expected: Expected) -> Array:
    """For M-RoPE, three coordinates that differ: [tokens, 3]."""
    spec = expected.rope
    if spec is None or spec.axes is None or len(spec.axes.pairs) != 3:
        return positions
    return np.stack([positions, positions // 2, positions[::-1] // 3], 1)
