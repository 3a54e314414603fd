"""Lets code run a model, and then puts the model back as it was."""

from __future__ import annotations

import contextlib
import operator
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from posenc.torch._sites import Function

_IN_PLACE = {"__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__"}
# Enough for a cache's list of layers, and each layer's attributes.
_DEPTH = 3
# A longer list is data, whose items are not searched.
_MOST_ITEMS = 1000
# Their objects are locks, connections and the like, which other threads may use.
_LIBRARIES = {"torch", "posenc", "grpc", *sys.stdlib_module_names} - {
    "types",
    "argparse",
}


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """Its own parameters, buffers and tensors that are plain attributes."""
    members = (
        *vars(module).items(),
        *module._buffers.items(),
        *module._parameters.items(),
    )
    return {name: x for name, x in members if isinstance(x, Tensor)}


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


def _items(container: Any) -> Any:
    return container.values() if isinstance(container, dict) else container


def _as_container(value: Any) -> Any:
    """A container itself, the attributes of a plain object, or else None."""
    if isinstance(value, dict | list | set | tuple):
        return value
    if type(value).__module__.partition(".")[0] in _LIBRARIES or isinstance(
        value, Tensor | nn.Module | type
    ):
        return None
    return getattr(value, "__dict__", None)


def _containers(model: nn.Module) -> list[Any]:
    """The attributes of each module, and the containers and objects within them."""
    level: dict[int, Any] = {id(x): x for x in map(vars, model.modules())}
    found = dict(level)
    for _ in range(_DEPTH):
        inner = (
            _as_container(item)
            for container in level.values()
            if len(container) <= _MOST_ITEMS
            for item in _items(container)
        )
        level = {
            id(x): x
            for x in inner
            if isinstance(x, dict | list | set | tuple) and id(x) not in found
        }
        found |= level
    return list(found.values())


def _entries(container: Any) -> list[Any]:
    return (
        [*container, *_items(container)]
        if isinstance(container, dict)
        else [*container]
    )


@contextlib.contextmanager
def same_attributes(model: nn.Module) -> Iterator[None]:
    """Restores the attributes of every module, and of the plain objects in them.

    That covers the mode, the hooks, the config, and which buffers and submodules there
    are.
    """
    saved = [(x, _entries(x)) for x in _containers(model)]
    try:
        yield
    finally:
        for container, old in saved:
            new = _entries(container)
            if len(new) == len(old) and all(map(operator.is_, new, old)):
                continue
            container.clear()
            if isinstance(container, dict):
                half = len(old) // 2
                container.update(dict(zip(old[:half], old[half:], strict=True)))
            elif isinstance(container, list):
                container.extend(old)
            else:
                container.update(old)


def _use_aliases(containers: list[Any]) -> None:
    """Replaces plain tensors by aliases, so that no autograd graph attaches to them."""
    aliases: dict[Tensor, Tensor] = {}
    for container in containers:
        if isinstance(container, dict | list):
            keys = (
                list(container)
                if isinstance(container, dict)
                else range(len(container))
            )
            for key, x in zip(keys, list(_items(container)), strict=True):
                if type(x) is Tensor:
                    if x not in aliases:
                        aliases[x] = x.clone() if x.is_inference() else x.detach()
                    container[key] = aliases[x]


@contextlib.contextmanager
def preserved(model: nn.Module) -> Iterator[None]:
    """Restores the model's attributes and tensors, and the random state.

    It also leaves inference mode, in which autograd can measure nothing.
    """
    containers = _containers(model)
    tensors = [x for each in containers for x in _items(each) if isinstance(x, Tensor)]
    # TorchScript keeps its state outside Python.
    scripts = [x for x in model.modules() if isinstance(x, torch.jit.ScriptModule)]
    modes = [(x, x.training) for x in scripts]
    data = [(x, x.data) for x in tensors if _address(x)]
    gpus = {x.device.index for x in tensors if x.is_cuda}
    python_state, numpy_state = random.getstate(), np.random.get_state()
    undo = _Undo(tensors)
    try:
        with (
            torch.inference_mode(False),
            same_attributes(model),
            torch.random.fork_rng(gpus),
        ):
            _use_aliases(containers)
            with undo:
                yield
    finally:
        with torch.inference_mode():  # Tensors that were made in it allow no other.
            for target, values in reversed(undo.saved):
                target.copy_(values)
        for tensor, own in data:
            if _address(tensor) != _address(own):
                tensor.data = own
        for script, is_training in modes:
            script.training = is_training
        random.setstate(python_state)
        np.random.set_state(numpy_state)
