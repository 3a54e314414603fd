"""Builds and runs transformers' models with all of their code and no weights.

A hollow model takes milliseconds and little memory at any size, so a published config
can be measured as it is. Its projections return noise, which the probe does not mind.
"""

from __future__ import annotations

import contextlib
import copy
import importlib.util
import inspect
import re
from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from transformers import CONFIG_MAPPING, PreTrainedConfig, PreTrainedModel
from transformers.initialization import no_init_weights

Config = dict[str, Any]

# Layers without attention that are slow at full size.
_SKIPPED = re.compile(
    r"(Experts|[BM]amba\w*Mixer|MambaLayer|H1Mixer|GatedDeltaNet|JetMoeMoE|"
    r"DeltaAttention|TextLinearAttention)$"
)
_NOISE = torch.rand(1 << 22, generator=torch.Generator().manual_seed(0)) - 0.5


def load(cls: type[PreTrainedConfig], config: Config) -> PreTrainedConfig:
    """`config`, as transformers reads it from a config.json."""
    return cls.from_dict(copy.deepcopy(config))


def model_classes(
    cls: type[PreTrainedConfig], named: str | None = None
) -> list[type[nn.Module]]:
    """The models that a config class may configure, the likeliest first."""
    with contextlib.suppress(KeyError, ValueError):
        found: Any = transformers.MODEL_MAPPING[cls]
        found = found[0] if isinstance(found, tuple) else found
        if _takes(found, cls) or found.config_class is cls and not cls.base_config_key:
            return [found]
    name = cls.__module__.replace(".configuration_", ".modeling_")
    if importlib.util.find_spec(name) is None:
        return []
    if named:
        return [getattr(importlib.import_module(name), named)]
    takers = [
        each
        for each in vars(importlib.import_module(name)).values()
        if inspect.isclass(each)
        and issubclass(each, nn.Module)
        and each.__module__ == name
        and each.forward is not nn.Module.forward
        and _takes(each, cls)
    ]
    # A file defines the outermost module last, and then the tasks' heads.
    models: list[type[nn.Module]] = [
        each for each in takers if issubclass(each, PreTrainedModel)
    ]
    bare = [each for each in models if not re.search("For|With", each.__name__)]
    return (bare or models or takers)[::-1]


def _takes(model: type[nn.Module], cls: type[PreTrainedConfig]) -> bool:
    config = inspect.signature(model.__init__).parameters.get("config")
    if config is not None and config.annotation not in (config.empty, PreTrainedConfig):
        return config.annotation in (cls, cls.__name__)
    return getattr(model, "config_class", None) is cls


def skeleton(model: type[nn.Module], config: PreTrainedConfig) -> nn.Module:
    """The model with shapes only, which cannot run."""
    with torch.device("meta"), no_init_weights():
        return model(config).eval()


def make_runnable(model: nn.Module, config: PreTrainedConfig) -> None:
    """Computes the buffers of a skeleton. It can then run inside `Noise`."""
    owner = model if isinstance(model, PreTrainedModel) else None
    _compute(model, owner or _initializer(type(model), config))
    for module in model.modules():
        for name, weight in module.named_parameters(recurse=False):
            if weight.is_meta:
                value = torch.ones((), dtype=weight.dtype).expand(weight.shape)
                setattr(module, name, nn.Parameter(value, requires_grad=False))
        kind = type(module).__name__
        if _SKIPPED.search(kind) and not kind.endswith("ParallelExperts"):
            module.forward = lambda hidden_states, *_, **__: hidden_states


def _initializer(model: type[nn.Module], config: PreTrainedConfig) -> PreTrainedModel:
    source = inspect.getmodule(model)
    base = next(
        each
        for name, each in vars(source).items()
        if re.search(r"\wPre[Tt]rainedModel$", name)
    )
    return base(config)  # type: ignore[no-any-return]


def _compute(module: nn.Module, owner: PreTrainedModel) -> bool:
    """Fills the tensors that are not trained. Says whether `module` has any itself."""
    owner = module if isinstance(module, PreTrainedModel) else owner
    found = False
    for name, weight in module.named_parameters(recurse=False):
        frozen = not weight.requires_grad and weight.numel() < 1 << 24
        if frozen or "Sinusoid" in type(module).__name__:
            found = True
            value = torch.zeros(weight.shape, dtype=weight.dtype)
            setattr(module, name, nn.Parameter(value, requires_grad=False))
    for name, buffer in module.named_buffers(recurse=False):
        found = True
        setattr(module, name, torch.zeros(buffer.shape, dtype=buffer.dtype))
    # Some tables are filled by their parent.
    if any([found, *(_compute(child, owner) for child in module.children())]):
        with torch.no_grad():
            owner._init_weights(module)  # type: ignore[no-untyped-call]
    return found


def _noise(*shape: int) -> Tensor:
    count = torch.Size(shape).numel()
    if count > len(_NOISE):
        return _NOISE[: shape[-1]].expand(shape).clone()
    return _NOISE[:count].view(shape).clone()


def _is_hollow(weight: Any) -> bool:
    return isinstance(weight, Tensor) and weight.ndim > 0 and not any(weight.stride())


class Noise(TorchFunctionMode):
    """Makes each product with a hollow weight return noise of the right shape."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if "weight" in kwargs and len(args) < 2 and name != "embedding":
            args = (args[0] if args else kwargs.pop("input"), kwargs.pop("weight"))
        if name == "linear" and _is_hollow(args[1]):
            if args[0].shape[-1] != args[1].shape[1]:
                raise RuntimeError("the input of a projection has the wrong width")
            return _noise(*args[0].shape[:-1], args[1].shape[0])
        if name in ("matmul", "addmm") and _is_hollow(args[-1]) and args[-1].ndim == 2:
            return _noise(*args[-2].shape[:-1], args[-1].shape[1])
        if name == "embedding" and _is_hollow(args[1]):
            return _noise(*args[0].shape, args[1].shape[1])
        if re.fullmatch(r"conv(_transpose)?\dd", name) and _is_hollow(args[1]):
            shapes = [x.to("meta") if isinstance(x, Tensor) else x for x in args]
            return _noise(*func(*shapes, **kwargs).shape)
        return func(*args, **kwargs)


def config_classes() -> dict[str, type[PreTrainedConfig]]:
    """Every model_type of transformers."""
    return {name: CONFIG_MAPPING[name] for name in sorted(CONFIG_MAPPING.keys())}
