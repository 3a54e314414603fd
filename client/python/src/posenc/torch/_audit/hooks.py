"""Hooks that a copy or a pickle of the module does not get."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from torch import nn

from posenc.torch._sites import Function

_REGISTRIES = "_forward_pre_hooks", "_forward_pre_hooks_with_kwargs", "_forward_hooks"


@contextlib.contextmanager
def private_hooks(
    module: nn.Module, before: Function, after: Function
) -> Iterator[None]:
    """`before` is a forward pre-hook with kwargs, and `after` a forward hook."""
    attributes = vars(module)
    outer = attributes.get("__getstate__")
    get_state: Function = module.__getstate__
    with (
        module.register_forward_pre_hook(before, with_kwargs=True) as first,
        module.register_forward_hook(after) as second,
    ):

        def state_without_hooks() -> Any:
            state = dict(get_state())
            state.pop("__getstate__", None)
            for name in state.keys() & _REGISTRIES:
                state[name] = state[name].copy()
                for handle in first, second:
                    state[name].pop(handle.id, None)
            return state

        # copy and pickle look this up on the object, before its class.
        attributes["__getstate__"] = state_without_hooks
        try:
            yield
        finally:
            attributes.pop("__getstate__", None)
            if outer:
                attributes["__getstate__"] = outer
