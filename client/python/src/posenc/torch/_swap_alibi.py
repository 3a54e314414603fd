"""Stands in for the methods with which BLOOM and MPT build their bias."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from posenc._specs import Alibi
from posenc.torch._fixed import Device, FixedEncoding
from posenc.torch._swap_request import Change, Request, differs

_METHODS = {"BloomModel": "build_alibi_tensor", "MptModel": "build_mpt_alibi_tensor"}


def plan(
    module: nn.Module, config: Any, request: Request
) -> Iterator[tuple[str, Change]]:
    kind = type(module).__name__
    if (method := _METHODS.get(kind)) is None:
        return
    length = request.length(config)
    if kind == "MptModel":  # It asks for that many keys in every call.
        length = max(length, config.max_seq_len)
    table = request.build(ExactAlibi, request.resolve(config), length)
    heads, keys = table.spec.heads, min(length, 8)
    with torch.device("cpu"):
        sample: tuple[Any, ...] = (heads, keys)
        if kind == "BloomModel":
            sample = (torch.ones(1, keys), heads, torch.float32)
        theirs = getattr(type(module), method)(module, *sample)
        if not torch.allclose(theirs, getattr(table, method)(*sample), rtol=1e-4):
            raise differs(f"{kind}'s {method}", table.spec)

    def change() -> None:
        module.posenc_table = table
        setattr(module, method, getattr(table, method))

    yield method, change


class ExactAlibi(FixedEncoding[Alibi]):
    """Holds slope x j for the keys j, and hands it out as each model does."""

    def build_alibi_tensor(
        self, attention_mask: Tensor, num_heads: int, dtype: torch.dtype
    ) -> Tensor:
        self._reach(attention_mask.shape[-1])
        mask = attention_mask.long()
        rows = self._table_for(mask.device, dtype)[(mask.cumsum(-1) - 1) * mask]
        return rows.transpose(1, 2).reshape(-1, 1, mask.shape[-1])

    def build_mpt_alibi_tensor(
        self, num_heads: int, sequence_length: int, device: Device = None
    ) -> Tensor:
        self._reach(sequence_length)
        where = self._device if device is None else torch.device(device)
        rows = self._table_for(where, torch.float32)[:sequence_length]
        return -rows.flip(0).T[:, None]
