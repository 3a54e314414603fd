"""The sinusoidal encoding, added to embeddings."""

import math

import torch
from torch import Tensor

from posenc._client import Client
from posenc._errors import InvalidArgumentError
from posenc._specs import Grid, Sinusoidal
from posenc.torch import _apply, _tokens
from posenc.torch._fixed import (
    Device,
    Files,
    FixedEncoding,
    check_row,
    choose_spec,
    open_files,
)


class SinusoidalEncoding(FixedEncoding[Sinusoidal | Grid]):
    """Computes `x * scale + table`, with the table correctly rounded to x's dtype.

    Args:
        dim: The width. Alone, it gives the encoding of "Attention Is All You Need".
        max_length: How many positions to hold. By default a file's or a grid's.
        spec: Any other `Sinusoidal`, or a `Grid`, whose positions are token indices.
        file: What `posenc table` wrote, or a list with a file for each dtype. No
            server is needed then.
        scale: Multiplies `x` first. The paper uses `dim ** 0.5`.
        mode: "concat" puts the row after `x * scale`, which may have any width.
        seq_axis: The sequence axis: 0 for [seq, batch, dim], whose
            positions are then [seq, batch].
        grow: Past `max_length`, fetch more rows in `forward` instead of raising.
        client: By default `posenc.Client()`.
    """

    def __init__(
        self,
        dim: int | None = None,
        max_length: int | None = None,
        *,
        spec: Sinusoidal | Grid | None = None,
        file: Files = None,
        scale: float = 1.0,
        mode: _tokens.Mode = "add",
        seq_axis: int = -2,
        grow: bool = False,
        client: Client | None = None,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        _tokens.check_combination(mode, scale)
        seq_axis = _tokens.check_int("seq_axis", seq_axis)
        files = open_files(file)
        families: tuple[type[Sinusoidal | Grid], ...] = (Sinusoidal, Grid)
        spec = choose_spec(families, spec, files, dim=dim)
        if isinstance(spec, Grid):
            dim = sum(axis.dim for axis in spec.axes)
            if grow:
                raise InvalidArgumentError("a grid cannot grow; remove grow=True")
            if max_length is None and files is None:
                max_length = _token_count(spec)
        else:
            dim = spec.dim
        check_row(files, [dim], spec)
        super().__init__(
            spec,
            max_length,
            files=files,
            grow=grow,
            client=client,
            device=device,
            dtype=dtype,
        )
        self.dim = dim
        self.scale = float(scale)
        self.mode: _tokens.Mode = mode
        self.seq_axis = seq_axis

    def forward(
        self, x: Tensor, positions: Tensor | None = None, *, start: int = 0
    ) -> Tensor:
        """Encodes `x` at `positions`, [seq] or [batch, seq], or from `start` on."""
        width = self.dim if self.mode == "add" else None
        axis = _tokens.find_seq_axis(x, self.seq_axis, width)
        if positions is not None:
            _tokens.check_positions(positions, start, x, axis)
        elif isinstance(self.spec, Grid) and start == 0:
            _check_whole_grid(self.spec, x.shape[axis])
        rows = self._rows(x, x.shape[axis], positions, start)
        return _apply.combine(x, _tokens.align(rows, x, axis), self.mode, self.scale)


def _check_whole_grid(grid: Grid, tokens: int) -> None:
    """The first rows of a larger grid are not the rows of a smaller image."""
    if tokens != _token_count(grid):
        raise InvalidArgumentError(
            f"x has {tokens} tokens, but the grid has {_token_count(grid)}; make them "
            "equal, or give positions"
        )


def _token_count(grid: Grid) -> int:
    cells = math.prod([axis.length or 0 for axis in grid.axes])
    if cells == 0:
        raise InvalidArgumentError(f"{grid!r} has an axis with no length; give it one")
    return grid.class_rows + cells
