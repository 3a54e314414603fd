"""Applies a table's rows to a tensor, with the SIMD kernels or else with PyTorch.

Both ways give the same bits, forward and backward, except that NaNs may differ.
"""

import dataclasses
from typing import Any

import torch
from torch import Tensor

from posenc.torch import _kernels
from posenc.torch._kernels import Rotation
from posenc.torch._tokens import Mode


def combine(x: Tensor, rows: Tensor, mode: Mode, scale: float) -> Tensor:
    """`x * scale`, with `rows` added or appended. They have its dtype and rank."""
    # With no scale, PyTorch makes just one pass too.
    if (
        scale != 1
        and _kernels.can_run(x, rows)
        and _kernels.fits(mode, x, rows)
        and x.is_contiguous()
    ):
        combined: Tensor = _Combine.apply(x, rows, mode, scale)  # type: ignore[no-untyped-call]
        return combined
    if scale != 1:
        x = x * scale
    if mode == "add":
        return x + rows
    return torch.cat([x, rows.expand(*x.shape[:-1], -1)], -1)


def rotate(
    x: Tensor, cos: Tensor, sin: Tensor, start: int, interleaved: bool
) -> Tensor:
    """Rotates the pairs from channel `start` on. The three have the same rank."""
    if _kernels.can_run(x, cos, sin) and not cos.requires_grad:
        rows = _side_by_side(cos, sin)
        if _kernels.fits("rotate", x, rows, start):
            return _rotate_by_kernel(x, rows, Rotation(start, interleaved))
    pairs = cos.shape[-1]
    end = start + 2 * pairs
    turning = x[..., start:end].to(cos.dtype)
    if interleaved:
        u, v = torch.unflatten(turning, -1, (pairs, 2)).unbind(-1)
        turned = torch.stack([u * cos - v * sin, u * sin + v * cos], -1).flatten(-2)
    else:
        u, v = turning.chunk(2, -1)
        turned = torch.cat([u * cos - v * sin, u * sin + v * cos], -1)
    turned = turned.to(x.dtype)
    if 2 * pairs == x.shape[-1]:
        return turned
    return torch.cat([x[..., :start], turned, x[..., end:]], -1)


def _side_by_side(cos: Tensor, sin: Tensor) -> Tensor:
    """The table's rows. Usually `cos` and `sin` are still their two halves."""
    *outer, pairs = cos.shape
    if (
        cos.stride() == sin.stride()
        and cos.stride(-1) == 1
        and cos._base is sin._base is not None
        and sin.storage_offset() == cos.storage_offset() + pairs
    ):
        return cos.as_strided((*outer, 2 * pairs), cos.stride())
    return torch.cat([cos, sin], -1)


def _rotate_by_kernel(x: Tensor, rows: Tensor, rotation: Rotation) -> Tensor:
    if not (x.requires_grad and torch.is_grad_enabled()):
        return _kernels.run("rotate", x, rows, rotation=rotation)
    rotated: Tensor = _Rotate.apply(x, rows, rotation)  # type: ignore[no-untyped-call]
    return rotated


class _Rotate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Tensor, rotation: Rotation) -> Tensor:
        ctx.save_for_backward(rows)
        ctx.rotation = rotation
        return _kernels.run("rotate", x, rows, rotation=rotation)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (rows,) = ctx.saved_tensors
        back = dataclasses.replace(ctx.rotation, inverse=not ctx.rotation.inverse)
        if _kernels.can_run(gradient, rows):
            result = _rotate_by_kernel(gradient, rows, back)
        else:
            cos, sin = rows.chunk(2, -1)
            sin = -sin if back.inverse else sin
            result = rotate(gradient, cos, sin, back.start, back.interleaved)
        if rows.shape[-1] < gradient.shape[-1]:
            result = result + 0.0  # Autograd adds up the slices, which turns -0 into 0.
        return result, None, None


class _Combine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Tensor, mode: Mode, scale: float) -> Tensor:
        ctx.width, ctx.rows_shape, ctx.scale = x.shape[-1], rows.shape, scale
        return _kernels.run(mode, x, rows, scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        of_x = of_rows = None
        if ctx.needs_input_grad[0]:
            of_x = gradient.narrow(-1, 0, ctx.width) * ctx.scale
        if ctx.needs_input_grad[1]:
            width = ctx.rows_shape[-1]
            of_rows = gradient.narrow(-1, -width, width).sum_to_size(ctx.rows_shape)
        return of_x, of_rows, None, None
