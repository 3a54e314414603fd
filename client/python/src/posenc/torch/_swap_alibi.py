"""Replaces the methods with which BLOOM and MPT build their bias."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from posenc._specs import Alibi
from posenc.torch._fixed import Device
from posenc.torch._swap_request import Change, Request, differs
from posenc.torch._unbounded import UnboundedAlibi

_METHODS = {"BloomModel": "build_alibi_tensor", "MptModel": "build_mpt_alibi_tensor"}
# A patch that interpolates positions shows only past the length of training.
_COMPARED_KEYS = (8, 8192)


def plan(
    module: nn.Module, config: Any, request: Request
) -> Iterator[tuple[str, Change]]:
    kind = type(module).__name__
    if (method := _METHODS.get(kind)) is None:
        return
    spec = request.resolve(config)
    assert isinstance(spec, Alibi)
    table = ExactAlibi(spec, request.length(config, spec.heads), request)
    for keys in () if request.force else _COMPARED_KEYS:
        with torch.device("cpu"):
            sample: tuple[Any, ...] = (spec.heads, keys)
            if kind == "BloomModel":
                sample = (torch.ones(1, keys), spec.heads, torch.float32)
            theirs, ours = (getattr(each, method)(*sample) for each in (module, table))
        if theirs.shape != ours.shape or not theirs.cpu().allclose(ours, rtol=1e-4):
            raise differs(f"{kind}'s {method}", spec)

    def change() -> None:
        table.grow = request.grow
        module.posenc_table = table
        setattr(module, method, getattr(table, method))

    yield method, change


class ExactAlibi(UnboundedAlibi):
    """Returns slope x j for the keys j, as each model does."""

    def build_alibi_tensor(
        self, attention_mask: Tensor, num_heads: int, dtype: torch.dtype
    ) -> Tensor:
        mask = attention_mask.long()
        rows: Tensor = self((mask.cumsum(-1) - 1) * mask, dtype)
        return rows.transpose(1, 2).reshape(-1, 1, mask.shape[-1])

    def build_mpt_alibi_tensor(
        self, num_heads: int, sequence_length: int, device: Device = None
    ) -> Tensor:
        where = self._device if device is None else device
        distances = torch.arange(sequence_length - 1, -1, -1, device=where)
        rows: Tensor = self(distances, torch.float32)
        return -rows.T[:, None]
