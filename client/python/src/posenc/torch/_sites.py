"""Names each operation of a forward pass, so that a later pass can find it again."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from torch import jit, nn
from torch.overrides import TorchFunctionMode

Function = Callable[..., Any]
#: Runs in place of a function. It gets the function, its args and its kwargs.
Handler = Callable[[Function, tuple[Any, ...], dict[str, Any]], Any]


def hookable_modules(model: nn.Module) -> dict[str, nn.Module]:
    """By name. TorchScript modules are left out, since they take no hooks."""
    modules = model.named_modules()
    return {name: x for name, x in modules if not isinstance(x, jit.ScriptModule)}


class Site(NamedTuple):
    """A call of `function` that `module` makes itself. They are numbered from 1."""

    module: str
    function: str
    number: int


class SiteMode(TorchFunctionMode):
    """Passes each PyTorch function that `model` calls to `handle`, with its site."""

    def __init__(self) -> None:
        super().__init__()
        self._modules = [""]
        self._counts: collections.Counter[tuple[str, str]] = collections.Counter()

    def handle(
        self, site: Site, func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        raise NotImplementedError

    def __torch_function__(
        self,
        func: Function,
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        caller = self._modules[-1], getattr(func, "__name__", "")
        self._counts[caller] += 1
        return self.handle(
            Site(*caller, self._counts[caller]), func, args, kwargs or {}
        )

    @contextlib.contextmanager
    def following(self, model: nn.Module) -> Iterator[None]:
        def leave(*_: object) -> None:
            self._modules.pop()

        with contextlib.ExitStack() as stack:
            for name, module in hookable_modules(model).items():
                if next(module.children(), None) is not None:
                    stack.enter_context(
                        module.register_forward_pre_hook(
                            lambda *_, name=name: self._modules.append(name)
                        )
                    )
                    stack.enter_context(module.register_forward_hook(leave))
            with self:
                yield


class Rewriter(SiteMode):
    """Runs a handler in place of the function at each of some sites."""

    def __init__(self, handlers: Mapping[Site, Handler]) -> None:
        super().__init__()
        self._handlers = handlers

    def handle(
        self, site: Site, func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        handler = self._handlers.get(site)
        return handler(func, args, kwargs) if handler else func(*args, **kwargs)
