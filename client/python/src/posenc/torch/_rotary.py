"""RoPE (rotary position embedding)."""

from typing import ClassVar, Literal

import torch
from torch import Tensor

from posenc._client import Client
from posenc._errors import InvalidArgumentError
from posenc._specs import Rotary, RotaryAxes, axes_of
from posenc.torch import _apply, _tokens
from posenc.torch._fixed import (
    Device,
    Files,
    FixedEncoding,
    check_row,
    choose_spec,
    open_files,
)


def pair_axes(axes: RotaryAxes, pairs: int) -> list[int]:
    """The coordinate that each pair reads, as `AxisSplit` defines it."""
    if axes.pair_axes:
        return list(axes.pair_axes)
    if axes.split != "interleaved":
        return [axis for axis, count in enumerate(axes.pairs) for _ in range(count)]
    n = len(axes.pairs)
    return [i % n if i < n * axes.pairs[i % n] else 0 for i in range(pairs)]


class RotaryEncoding(FixedEncoding[Rotary]):
    """Applies RoPE to queries or keys: `q, k = rotary(q), rotary(k)`.

    The table and the arithmetic stay in float32 for 16-bit input, and the result is
    rounded once to the input's dtype.

    Args:
        head_dim: The width of a head.
        max_length: How many positions to hold. By default a file's. It is also the
            length that a dynamic or LongRoPE scaling sees, if the spec has none.
        pairing: "half", as in transformers' `rotate_half`, or "interleaved". It must
            match the model's weights, so it has no default.
        base: `rope_theta`: by default 10000.
        spec: Any other `Rotary`, such as one from `Client.resolve_model`.
        file: What `posenc table` wrote, in float32. No server is needed then.
        seq_axis: By default -2. Required for four axes: 2 for [batch, heads,
            seq, head_dim], and 1 for [batch, seq, heads, head_dim].
        grow: Past `max_length`, fetch more rows in `forward` instead of raising.
        client: By default `posenc.Client()`.
    """

    _DTYPES: ClassVar = frozenset({torch.float32})

    def __init__(
        self,
        head_dim: int | None = None,
        max_length: int | None = None,
        *,
        pairing: Literal["half", "interleaved"] | None = None,
        base: float | None = None,
        spec: Rotary | None = None,
        file: Files = None,
        seq_axis: int | None = None,
        grow: bool = False,
        client: Client | None = None,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if seq_axis is not None:
            seq_axis = _tokens.check_int("seq_axis", seq_axis)
        files = open_files(file)
        spec = choose_spec(
            (Rotary,), spec, files, head_dim=head_dim, pairing=pairing, base=base
        )
        rotary_dim = spec.rotary_dim or spec.head_dim - spec.rotary_start
        check_row(files, [2, rotary_dim // 2], spec)
        super().__init__(
            spec,
            max_length,
            files=files,
            grow=grow,
            client=client,
            device=device,
            dtype=dtype,
        )
        self.seq_axis = seq_axis

    def forward(
        self, x: Tensor, positions: Tensor | None = None, *, start: int = 0
    ) -> Tensor:
        """Rotates `x` at `positions`, [seq] or [batch, seq], or from `start` on.

        For a spec with `axes`, positions have a last axis of coordinates.
        """
        _tokens.check_floats("x", x)
        if self.seq_axis is None and x.ndim > 3:
            raise InvalidArgumentError(
                f"x has the shape {list(x.shape)}; build the module with seq_axis=2 "
                "for [batch, heads, seq, head_dim], or 1 for [batch, seq, heads, "
                "head_dim]"
            )
        seq_axis = -2 if self.seq_axis is None else self.seq_axis
        axis = _tokens.find_seq_axis(x, seq_axis, self.spec.head_dim)
        axes = self.spec.axes
        if positions is not None:
            _tokens.check_positions(positions, start, x, axis, axes_of(self.spec))
            cos, sin = self._waves(x, positions)
        elif axes is None or axes.split in ("sections", "interleaved"):
            cos, sin = self._rows(x, x.shape[axis], None, start).unbind(1)
        else:
            raise InvalidArgumentError(
                f"positions is missing; a {axes.split!r} split needs "
                f"{len(axes.pairs)} coordinates for each token"
            )
        cos, sin = _tokens.align(cos, x, axis), _tokens.align(sin, x, axis)
        start = self.spec.rotary_start
        if self.spec.pairing != "half_per_axis":
            return _apply.rotate(x, cos, sin, start, self.spec.pairing != "half")
        blocks = axes_of(self.spec)
        for block in zip(cos.chunk(blocks, -1), sin.chunk(blocks, -1), strict=True):
            x = _apply.rotate(x, *block, start, interleaved=False)
            start += 2 * block[0].shape[-1]
        return x

    def _waves(self, x: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Each is [..., pairs], for positions [...], or [..., axes] if it has axes."""
        if self.spec.axes is None:
            rows = self._rows(x, 0, positions, 0)
            return rows[..., 0, :], rows[..., 1, :]
        positions = self._reach_all(positions).to(x.device)
        table = self._table_for(x.device, x.dtype)
        pairs = torch.arange(table.shape[-1], device=x.device)
        by_pair = positions[..., pair_axes(self.spec.axes, table.shape[-1])]
        return table[:, 0][by_pair, pairs], table[:, 1][by_pair, pairs]
