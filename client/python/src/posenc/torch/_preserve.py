"""Lets code run a model, and then puts the model back as it was."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from posenc.torch._sites import Function

_IN_PLACE = {"__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__"}


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """Its own parameters, buffers and tensors that are plain attributes."""
    members = vars(module) | module._buffers | module._parameters
    return {name: x for name, x in members.items() if isinstance(x, Tensor)}


def _address(tensor: Tensor) -> int:
    is_plain = tensor.layout == torch.strided and type(tensor) in (Tensor, nn.Parameter)
    return tensor.untyped_storage().data_ptr() if is_plain else 0


class _Undo(TorchFunctionMode):
    """Copies a tensor of the model only if something is about to write to it."""

    def __init__(self, tensors: list[Tensor]) -> None:
        super().__init__()
        self._addresses = set(map(_address, tensors)) - {0}
        self.saved: list[tuple[Tensor, Tensor]] = []

    def __torch_function__(
        self,
        func: Function,
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        target = kwargs.get("out")
        if args and (name in _IN_PLACE or (name[-1:] == "_" and name[-2:] != "__")):
            target = args[0]
        elif name == "embedding" and kwargs.get("max_norm") is not None:
            target = args[1]
        if isinstance(target, Tensor) and _address(target) in self._addresses:
            self.saved.append((target.data, target.detach().clone()))
        return func(*args, **kwargs)


@contextlib.contextmanager
def same_attributes(model: nn.Module) -> Iterator[None]:
    """Restores the attributes of every module and config, and what they list.

    That covers the mode, the hooks, and which buffers and submodules there are.
    """
    owners = [vars(module) for module in model.modules()]
    configs = {id(x["config"]): x["config"] for x in owners if "config" in x}
    owners += [vars(x) for x in configs.values() if hasattr(x, "__dict__")]
    containers = owners + [
        x
        for owner in owners
        for x in owner.values()
        if isinstance(x, dict | list | set)
    ]
    saved = [(x, x.copy() if x else ()) for x in containers]
    try:
        yield
    finally:
        for container, content in saved:
            if isinstance(container, list):
                container[:] = content
            elif container or content:
                container.clear()
                container.update(content)


@contextlib.contextmanager
def preserved(model: nn.Module) -> Iterator[None]:
    """Restores the model's attributes and tensors, and the random state."""
    tensors = [x for module in model.modules() for x in tensors_of(module).values()]
    data = [(x, x.data) for x in tensors if _address(x)]
    gpus = {x.device.index for x in tensors if x.is_cuda}
    python_state, numpy_state = random.getstate(), np.random.get_state()
    undo = _Undo(tensors)
    try:
        with same_attributes(model), torch.random.fork_rng(gpus), undo:
            yield
    finally:
        for target, values in reversed(undo.saved):
            target.copy_(values)
        for tensor, own in data:
            if _address(tensor) != _address(own):
                tensor.data = own
        random.setstate(python_state)
        np.random.set_state(numpy_state)
