"""Tables that answer for every position, as the modules of transformers do.

A position with a row gets that row. Any other is computed in float64 from constants
that were fetched with the table. That needs neither the server nor a branch on the
positions, so it also works in a compiled or exported graph.
"""

import math
from typing import TypeVar

import torch
from torch import Tensor

from posenc._specs import Alibi, Rotary, Spec
from posenc.torch._fixed import FixedEncoding, _Held
from posenc.torch._swap_request import Request
from posenc.torch._table import Table, is_real

_Spec = TypeVar("_Spec", bound=Spec)

# An angle at `_NEAR` is less than half a turn, so it gives the frequency. The angle at
# `_FAR` gives that frequency's next 40 bits.
_NEAR, _FAR = 2.0**-32, 2.0**40


def can_read(positions: Tensor) -> bool:
    """Whether Python may branch on the values: not while a graph is recorded."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing():  # type: ignore[attr-defined,no-untyped-call]
        return False
    return is_real(positions) and not positions.is_meta


def float64_device(device: torch.device) -> torch.device:
    return torch.device("cpu") if device.type == "mps" else device


class _Unbounded(FixedEncoding[_Spec]):
    def __init__(self, spec: _Spec, length: int, request: Request) -> None:
        # The caller sets `grow`, once it has compared far positions with the model's.
        super().__init__(spec, length, client=request.client, device="cpu")

    def _exact_rows(self, request: Request, positions: list[float]) -> Tensor:
        return request.service.table(self.spec, positions, "float64", framework="torch")

    def _keep(self, constants: Tensor) -> None:
        self._constants = _Held(Table({torch.float64: constants}, {}))

    def _constants_on(self, device: torch.device) -> Tensor:
        return self._constants.get(float64_device(device), torch.float64)

    def _look_up(self, sizes: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """The rows at `sizes`, none of them negative, and which of those it holds."""
        whole = sizes % 1 == 0
        if self.grow and can_read(sizes) and sizes.numel() > 0:
            self._reach(int(sizes.where(whole, 0).max()) + 1)
        table = self._table_for(sizes.device, dtype)
        found = whole & (sizes < table.shape[0])
        return table[sizes.where(found, 0).long()], found


def _is_complete(found: Tensor) -> bool:
    """Saves the arithmetic on a CPU. Another device would have to be waited for."""
    return found.device.type == "cpu" and can_read(found) and bool(found.all())


def _round_once(values: Tensor, dtype: torch.dtype) -> Tensor:
    """PyTorch casts float64 to 16 bits through float32, which rounds twice."""
    if dtype in (torch.bfloat16, torch.float16):
        limits, plain = torch.finfo(dtype), values.detach()
        step = limits.eps * 2 ** plain.abs().clamp(min=limits.tiny).log2().floor()
        values = values + ((plain / step).round() * step - plain)
    return values.to(dtype)


class UnboundedAlibi(_Unbounded[Alibi]):
    """Slope x position, for positions from 0."""

    def __init__(self, spec: Alibi, length: int, request: Request) -> None:
        super().__init__(spec, length, request)
        self._keep(self._exact_rows(request, [1])[0])

    def forward(self, positions: Tensor, dtype: torch.dtype) -> Tensor:
        """Gives [..., heads]."""
        rows, found = self._look_up(positions, dtype)
        if _is_complete(found):
            return rows
        slopes = self._constants_on(positions.device)
        computed = _round_once(positions.to(slopes.device)[..., None] * slopes, dtype)
        return rows.where(found[..., None], computed.to(rows.device))


class UnboundedRotary(_Unbounded[Rotary]):
    """Cosines and sines, for a spec with one axis.

    Attributes:
        frequencies: Radians per position, for each pair.
    """

    def __init__(self, spec: Rotary, length: int, request: Request) -> None:
        super().__init__(spec, length, request)
        cos, sin = self._exact_rows(request, [0, _NEAR, _FAR]).unbind(1)
        _, near, far = torch.atan2(sin, cos)
        self.frequencies = near / _NEAR
        self._drifts = spec.compatibility == "transformers_float32"
        if self._drifts:
            self._keep(torch.stack([cos[0], self.frequencies]))
            return
        # The frequency in turns, as a head of 24 bits and the rest. The head's product
        # with a position is exact, so whole turns drop out with no error.
        turns = self.frequencies / math.tau
        head = turns.float().double()
        missed = far / math.tau - (turns * _FAR).frac()
        rest = (turns - head) + (missed - missed.round()) / _FAR
        self._keep(torch.stack([cos[0], head, rest]))

    def forward(
        self, positions: Tensor, dtype: torch.dtype, stretch: Tensor | None = None
    ) -> Tensor:
        """Gives [..., 2, pairs] for int64, float32 or float64 positions.

        Args:
            stretch: What a dynamic scaling divides the slowest frequency by.
        """
        rows, found = self._look_up(positions.detach().abs(), dtype)
        cos, sin = rows.unbind(-2)
        rows = torch.stack([cos, sin.where(positions[..., None] >= 0, -sin)], -2)
        if stretch is not None:
            found = found & (stretch == 1).to(found.device)
        if positions.requires_grad:  # A row has no derivative.
            found = torch.zeros_like(found)
        if _is_complete(found):
            return rows
        computed = _round_once(self._compute(positions, stretch), dtype)
        return rows.where(found[..., None, None], computed.to(rows.device))

    def _compute(self, positions: Tensor, stretch: Tensor | None) -> Tensor:
        constants = self._constants_on(positions.device)
        amplitude, rates = constants[0], constants[1:]
        at = positions.to(constants.device)[..., None]
        if stretch is not None:
            pairs = torch.arange(rates.shape[1], device=at.device, dtype=torch.float64)
            rates = rates * stretch ** (pairs / (1 - rates.shape[1]))
        if self._drifts:
            angles = (at.float() * rates[0].float()).double()
        else:
            turns = at * rates[0]
            angles = (turns - turns.round() + at * rates[1]) * math.tau
        return amplitude * torch.stack([angles.cos(), angles.sin()], -2)
