"""Works with the linear map that the probe measured for a head."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor

from posenc._client import Client
from posenc._specs import Rotary, with_seq_len
from posenc.torch._audit.runner import Array
from posenc.torch._probe import Attention, Head
from posenc.torch._sites import Function, Handler

# A rotation mixes two channels. A faulty one may mix a few more, but not all.
_MOST_MIXED = 4


@dataclasses.dataclass(frozen=True)
class HeadMap:
    """What happens to some channels of a head, apart from a constant factor."""

    #: [tokens, width, width]
    matrix: Array
    #: The first of those channels.
    first: int
    #: The factor that was taken out. 0 if each channel had its own.
    gain: float
    dtype: torch.dtype
    #: Whether a factor that varies from token to token was taken out too.
    is_rescaled: bool = False
    #: Whether unrotated channels showed the factor, so that the amplitude is real.
    shows_amplitude: bool = False

    def sample(self) -> tuple[Tensor, Tensor]:
        """Vectors after and before the map, as precise as the model's own."""
        rng = np.random.default_rng(0)
        shape = self.matrix.shape[:2]
        before = torch.from_numpy(
            rng.choice([-1, 1], shape) * rng.uniform(1, 2, shape)
        ).to(self.dtype)
        after = np.einsum("tij,tj->ti", self.matrix, before.double().numpy())
        return torch.from_numpy(after).to(self.dtype), before


def tolerance(dtype: torch.dtype) -> float:
    """For the ratio of two factors."""
    return max(3 * torch.finfo(dtype).eps, 2e-3)


def _square(head: Head, tokens: int, width: int) -> Array | None:
    if head.is_constant:
        return np.broadcast_to(head.gain * np.eye(width), (tokens, width, width))
    matrix = head.matrix
    if matrix is None or not np.isfinite(matrix).all():
        return None
    used = (matrix != 0).any(0)
    rows = np.flatnonzero(used.any(1))
    if used.sum(1).max() > _MOST_MIXED or rows[-1] + 1 - rows[0] != matrix.shape[2]:
        return None
    # The other channels come from another projection, as in latent attention.
    square = np.zeros((len(matrix), width, width))
    square[:, :, rows[0] : rows[-1] + 1] = matrix
    return square


def _channel_gains(square: Array, dtype: torch.dtype) -> Array | None:
    """The factors that multiply each channel before the rotation, if they differ."""
    lengths = np.sqrt(np.square(square).sum(1))
    used, slack = lengths[0][lengths[0] > 0], tolerance(dtype)
    if not len(used) or not np.allclose(lengths, lengths[0], rtol=slack):
        return None
    # An amplitude alone gives two lengths: the rotated channels', and the others'.
    if not (
        (used > used.min() * (1 + slack)) & (used < used.max() * (1 - slack))
    ).any():
        return None
    largest = np.take_along_axis(square[0], np.abs(square[0]).argmax(0)[None], 0)[0]
    return np.where(lengths[0] > 0, np.sign(largest) * lengths[0], 1)


def read_map(
    attention: Attention,
    head: Head,
    width: int | None,
    amplitude: float,
    *,
    is_query: bool,
) -> HeadMap | None:
    """The map of the `width` channels that rotate. None if it is not measured.

    If the channels that vary with the token do not fit, the map is of the whole head.
    """
    square = _square(head, attention.tokens[0], attention.head_dim)
    if square is None:
        return None
    if (gains := _channel_gains(square, head.dtype)) is not None:
        square = square / gains
    # Some models scale each query by a function of its position.
    sizes = np.sqrt(np.square(square).sum((1, 2)))
    lengths = np.sqrt(np.square(square).sum(2)) / sizes[:, None]
    is_rescaled = bool(
        is_query
        and np.ptp(sizes) > tolerance(head.dtype) * sizes[0]
        and np.allclose(lengths, lengths[0], rtol=tolerance(head.dtype))
    )
    if is_rescaled:
        square = square * (sizes[0] / sizes)[:, None, None]

    mixes = ((square != 0).any(0).sum(1) > 1) | ~np.isclose(
        square, square[0], rtol=tolerance(head.dtype), atol=0
    ).all((0, 2))
    lengths = np.sqrt(np.square(square[0]).sum(1))
    plain = lengths[~mixes & (lengths > 0)]
    moving = np.flatnonzero(mixes)
    # Pairs that never turn are multiplied by the amplitude too.
    shows_amplitude = bool(len(plain)) and (
        not len(moving)
        or abs(np.median(lengths[mixes]) / plain[0] - 1) > tolerance(head.dtype)
        or amplitude != 1
    )
    shows_amplitude &= gains is None
    gain = float(plain[0] if shows_amplitude else np.median(lengths[mixes]) / amplitude)
    if abs(gain - 1) < tolerance(head.dtype) / 3:
        gain = 1.0

    whole = attention.head_dim
    width = min(width or whole, whole)
    fitting = [
        x
        for x in (0, whole - width)
        if not len(moving) or x <= moving[0] and moving[-1] < x + width
    ]
    first, width = (fitting[0], width) if fitting else (0, whole)
    window = square[:, first : first + width, first : first + width] / gain
    # Channels from another projection are unchanged.
    window = window + np.diag(~window.any((0, 2)))
    gain = gain if gains is None else 0.0
    return HeadMap(window, first, gain, head.dtype, is_rescaled, shows_amplitude)


def exact_matrix(client: Client, spec: Rotary, positions: Array) -> Array:
    """[tokens, head_dim, head_dim]: the map that `spec` stands for."""
    units = np.broadcast_to(
        np.eye(spec.head_dim)[:, None], (spec.head_dim, len(positions), spec.head_dim)
    )
    sized = with_seq_len(spec, int(positions.max()) + 1)
    if positions.ndim > 1:  # With three axes, it cannot be mistaken for a batch's.
        positions = np.broadcast_to(positions, (spec.head_dim, *positions.shape))
    return client.encode(np.ascontiguousarray(units), sized, positions).transpose(
        1, 2, 0
    )


def correction(own: HeadMap, wanted: Array) -> Tensor:
    """The matrices that turn the result of `own` into that of `wanted`."""
    return torch.from_numpy(wanted @ np.linalg.pinv(own.matrix)).float()


def rewriting_heads(rewrite_query: Function, rewrite_key: Function) -> Handler:
    """A handler for a product of queries and keys, which rewrites both first."""

    def handle(func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = [*args, *kwargs.values()]
        at = [i for i, x in enumerate(values) if isinstance(x, Tensor)]
        if func.__name__ == "scaled_dot_product_attention":
            query, key = at[:2]
            values[key] = rewrite_key(values[key])
        else:
            query, key = at[-2:]
            values[key] = rewrite_key(values[key].mT).mT
        values[query] = rewrite_query(values[query])
        return func(
            *values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True))
        )

    return handle


def applying(matrices: Tensor, first: int) -> Function:
    """Multiplies the last tokens of [..., tokens, channels] by their matrices."""

    def apply(heads: Tensor) -> Tensor:
        heads = heads.clone()
        part = heads[..., -len(matrices) :, first : first + matrices.shape[-1]]
        part.copy_(
            torch.einsum("tij,...tj->...ti", matrices.to(heads.device), part.float())
        )
        return heads

    return apply


def can_rewrite(attention: Attention) -> bool:
    return attention.site.function not in ("einsum", "multi_head_attention_forward")


def read_coordinates(client: Client, spec: Rotary, turns: Array) -> Array:
    """[tokens, axes]: where the tokens of an image must be, to have these turns."""
    waves = client.describe(spec).waves
    assert waves is not None and spec.axes is not None
    frequencies, pair_axes = np.array(waves.frequencies), np.array(waves.pair_axes)
    turns = turns / np.abs(turns)
    coordinates = []
    for axis in range(len(spec.axes.pairs)):
        own = np.flatnonzero(pair_axes == axis)
        own = own[np.argsort(np.abs(frequencies[own]))]
        # Each pair counts the full turns of the next faster one.
        estimate = np.zeros(len(turns))
        for pair in own:
            estimate += (
                np.angle(turns[:, pair] * np.exp(-1j * estimate * frequencies[pair]))
                / frequencies[pair]
            )
        # The fastest pair alone gives whole numbers, even if the others are wrong.
        steps = np.arange(40)
        errors = np.abs(
            turns[:, own[-1], None] - np.exp(1j * steps * frequencies[own[-1]])
        )
        if np.abs(estimate - estimate.round()).max() < 0.02:
            estimate = estimate.round()
        elif errors.min(1).max() < 0.02:
            estimate = steps[errors.argmin(1)]
        coordinates.append(estimate)
    return np.stack(coordinates, 1)
