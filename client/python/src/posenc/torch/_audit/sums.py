"""Finds where a model adds something that depends on the position alone.

It runs the model on two different inputs. Such a sum has one operand that changes with
the input, and one that does not but varies from row to row.
"""

from __future__ import annotations

import dataclasses
import re
from typing import Any

import numpy as np
import torch
from torch import Tensor

from posenc.torch._audit.context import Trace
from posenc.torch._audit.runner import Inputs, Runner
from posenc.torch._sites import Function, Site, SiteMode

_SUMS = {"add", "__add__", "__radd__", "add_", "__iadd__"}
_LARGEST_MASK = -1e3
_TARGET = re.compile(r"(tgt|trg|target|dec)(?!.*mask)")


@dataclasses.dataclass(frozen=True)
class Sum:
    site: Site
    #: What was added, in the shape of the result.
    table: Tensor


def _fingerprint(tensor: Tensor) -> Tensor:
    flat = tensor.flatten()
    return flat[:: max(1, len(flat) // 251) | 1].clone()


def _varies(table: Tensor) -> bool:
    rows = table.flatten(0, -2)
    return bool((rows != rows[0]).any())


class _Finder(SiteMode):
    def __init__(self, earlier: dict[Site, list[Tensor]] | None = None) -> None:
        super().__init__()
        self.fingerprints: dict[Site, list[Tensor]] = {}
        self.sums: list[Sum] = []
        self._earlier = earlier or {}
        # A table plus one row, such as a segment's embedding, and the table itself.
        self._shifted: dict[Tensor, Tensor] = {}

    def handle(
        self, site: Site, func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        operands = (
            [x for x in args if isinstance(x, Tensor) and x.is_floating_point()]
            if site.function in _SUMS
            else []
        )
        if len(operands) == 2 and min(x.ndim for x in operands) >= 2:
            own = self.fingerprints[site] = list(map(_fingerprint, operands))
            same = [
                a.shape == b.shape and torch.allclose(a, b, 0, 0, equal_nan=True)
                for a, b in zip(own, self._earlier.get(site, ()), strict=False)
            ]
            if sum(same) == 1:
                self._keep(
                    site, operands[same.index(True)], operands[same.index(False)]
                )
            elif sum(same) == 2 and len(tables := [*filter(_varies, operands)]) == 1:
                table = self._shifted.get(tables[0], tables[0]).clone()
                result = func(*args, **kwargs)
                self._shifted[result] = table
                return result
        return func(*args, **kwargs)

    def _keep(self, site: Site, table: Tensor, other: Tensor) -> None:
        is_mask = bool((table < _LARGEST_MASK).any() & (table <= 0).all())
        shape = np.broadcast_shapes(table.shape, other.shape)
        if table.shape[-1] == shape[-1] > 1 and not is_mask and _varies(table):
            table = self._shifted.get(table, table)
            self.sums.append(Sum(site, table.cpu().clone().expand(shape)))


def _other_inputs(runner: Runner, inputs: Inputs) -> Inputs:
    tensors = {
        name: x
        for name, x in inputs.items()
        if isinstance(x, Tensor) and "mask" not in name
    }
    changed = {
        name: x + torch.rand_like(x)
        for name, x in tensors.items()
        if x.is_floating_point()
    }
    # Beside an image, some of the tokens stand for it, and must stay.
    for name in ["decoder_input_ids", *([] if changed else [runner.token_argument])]:
        if (ids := tensors.get(name)) is not None:
            changed[name] = runner.tokens(ids.numel() + 1)[1:].view(ids.shape).to(ids)
    return inputs | changed


def target_of(runner: Runner, trace: Trace) -> str | None:
    """In a user's own encoder and decoder, the name of the decoder's input, or "".

    None for any other model.
    """
    modules = " ".join(x.module for x in trace.attentions).lower()
    if hasattr(runner.model, "main_input_name") or not (
        "enc" in modules and "dec" in modules
    ):
        return None
    names = (name for name, x in trace.inputs.items() if isinstance(x, Tensor))
    return next(filter(_TARGET.match, names), "")


def find_sums(runner: Runner, trace: Trace, *, in_target: bool = False) -> list[Sum]:
    """In the order in which the model computes them."""
    first, other = _Finder(), _other_inputs(runner, trace.inputs)
    if name := target_of(runner, trace):
        own = trace.inputs[name]
        changed = own + 1 if own.is_floating_point() else (own == 0).to(own)
        other = trace.inputs | {name: changed} if in_target else other | {name: own}
    with torch.no_grad(), first.following(runner.model):
        runner.call(other)
    second = _Finder(first.fingerprints)
    with torch.no_grad(), second.following(runner.model):
        runner.call(trace.inputs)
    scores = {(x.module, x.tokens) for x in trace.attentions}
    return [x for x in second.sums if (x.site.module, x.table.shape[-2:]) not in scores]
