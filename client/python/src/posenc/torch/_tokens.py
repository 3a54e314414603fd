"""Checks a module's input, and lines rows up with its tokens."""

import math
import numbers
from typing import Literal, cast

import numpy as np
import torch
from torch import Tensor

from posenc._errors import InvalidArgumentError, OutOfRangeError
from posenc.torch._table import FLOATS, name_of

Mode = Literal["add", "concat"]


def check_length(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1:
        raise InvalidArgumentError(f"{name} is {value!r}; use a positive integer")
    return int(value)


def check_int(name: str, value: object, advice: str = "use an int") -> int:
    """Also passes the symbols that a graph with dynamic shapes is traced with."""
    if isinstance(value, (int, torch.SymInt)):  # Dynamo before 2.9 cannot trace `|`.
        return cast(int, value)
    if isinstance(value, np.integer):
        return int(value)  # Arithmetic on a narrow one would wrap round.
    raise InvalidArgumentError(f"{name} is a {type(value).__name__}; {advice}")


def check_floats(name: str, x: Tensor) -> None:
    if not isinstance(x, Tensor):
        raise InvalidArgumentError(f"{name} is a {type(x).__name__}; use a tensor")
    check_dtype(name, x.dtype)


def check_dtype(name: str, dtype: torch.dtype) -> None:
    if not isinstance(dtype, torch.dtype):
        raise InvalidArgumentError(
            f"{name} is {dtype!r}; use one of PyTorch's, such as torch.float32"
        )
    if dtype not in FLOATS:
        raise InvalidArgumentError(
            f"{name} is {name_of(dtype)}; use float32, bfloat16, float16 or float64"
        )


def check_combination(mode: Mode, scale: float) -> None:
    if mode not in ("add", "concat"):
        raise InvalidArgumentError(f"mode is {mode!r}; use 'add' or 'concat'")
    if not isinstance(scale, numbers.Real) or not math.isfinite(scale):
        raise InvalidArgumentError(f"scale is {scale!r}; use a finite number")


def find_seq_axis(x: Tensor, seq_axis: int, width: int | None) -> int:
    """Checks `x`, and returns its sequence axis, counted from 0."""
    check_floats("x", x)
    if not -x.ndim <= seq_axis < x.ndim - 1 or seq_axis == -1:
        raise InvalidArgumentError(
            f"x has the shape {list(x.shape)}, and seq_axis is {seq_axis}; tokens "
            "must run along an axis before the last"
        )
    if width is not None and x.shape[-1] != width:
        raise InvalidArgumentError(
            f"x is {x.shape[-1]} wide, but the encoding is {width} wide"
        )
    return seq_axis % x.ndim


def check_integers(name: str, positions: Tensor) -> None:
    if not isinstance(positions, Tensor):
        raise InvalidArgumentError(
            f"{name} is a {type(positions).__name__}; use a tensor of integers"
        )
    if positions.dtype not in (torch.int64, torch.int32):
        raise InvalidArgumentError(
            f"{name} is {name_of(positions.dtype)}; use int64 or int32. For real "
            "positions, get the rows from Client.table"
        )


def check_positions(
    positions: Tensor, start: int, x: Tensor, axis: int, coordinates: int = 1
) -> None:
    """They are [seq], or [batch, seq] in x's order; coordinates add a last axis."""
    check_integers("positions", positions)
    if start != 0:
        raise InvalidArgumentError("positions and start are both given; give one")
    last = [coordinates] if coordinates > 1 else []
    shapes = [[x.shape[axis], *last]]
    if x.ndim > 2 and axis == 0:
        shapes += [[x.shape[0], batch, *last] for batch in (x.shape[1], 1)]
    elif x.ndim > 2:
        shapes += [[batch, x.shape[axis], *last] for batch in (x.shape[0], 1)]
    if not any(list(positions.shape) == shape for shape in shapes):
        raise InvalidArgumentError(
            f"positions has the shape {list(positions.shape)}, and x "
            f"{list(x.shape)}; use {' or '.join(map(str, shapes[:2]))}"
        )


def end_of_run(start: int, length: int) -> int:
    start = check_int("start", start, "use an int, or pass positions")
    if start < 0:
        raise OutOfRangeError(f"start is {start}; positions count from 0")
    return start + length


def end_of(positions: Tensor) -> int:
    """The largest position + 1. Reading it waits for the positions' device."""
    if positions.numel() == 0 or positions.is_meta:
        return 0
    low, high = torch.stack([positions.min(), positions.max()]).tolist()
    if low < 0:
        raise OutOfRangeError(f"positions has {low}; positions count from 0")
    return int(high) + 1


def checked_in_graph(positions: Tensor, max_length: int) -> Tensor:
    """The check of a compiled graph, which cannot branch on the values."""
    inside = positions.clamp(0, max_length - 1)
    torch._assert_async(
        (inside == positions).all(),
        "posenc: a position is negative, or past the module's max_length",
    )
    return inside


def align(rows: Tensor, x: Tensor, axis: int) -> Tensor:
    """Views a row for each of the checked positions so that it broadcasts to `x`."""
    # Older releases of Dynamo cannot assign to a list at a symbolic index.
    leading = range(x.ndim - 1)
    if rows.ndim == 2:
        shape = [rows.shape[0] if i == axis else 1 for i in leading]
    else:
        inner = [rows.shape[1] if i == max(axis, 1) else 1 for i in leading]
        shape = [rows.shape[0], *inner[1:]]
    return rows.reshape([*shape, rows.shape[-1]])
