"""Finds the model inside the wrappers that training puts around it."""

from __future__ import annotations

from typing import Any

from torch import jit, nn

from posenc._errors import InvalidArgumentError
from posenc.torch._sites import hookable_modules


def _inside(module: nn.Module) -> nn.Module | None:
    if isinstance(module, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return module._modules["module"]
    if "_orig_mod" in module._modules:  # torch.compile
        return module._modules["_orig_mod"]
    if callable(peft := getattr(type(module), "get_base_model", None)):
        inner: nn.Module = peft(module)
        return inner
    return None


def layers_of(model: Any) -> list[nn.Module]:
    """The wrappers from the outside in, and then the model itself."""
    if not isinstance(model, nn.Module):
        raise InvalidArgumentError(
            f"the model is a {type(model).__name__}; give a torch.nn.Module"
        )
    inner = _inside(model)
    return [model] if inner is None or inner is model else [model, *layers_of(inner)]


def unwrap(model: Any) -> list[nn.Module]:
    """As `layers_of`, for a model that must take hooks."""
    layers = layers_of(model)
    if isinstance(layers[-1], jit.ScriptModule):
        raise InvalidArgumentError(
            "the model is TorchScript, whose calls cannot be followed; give the module "
            "that it was made from"
        )
    return layers


def is_lazy(model: nn.Module) -> bool:
    """Whether a forward pass would create weights, as that of nn.LazyLinear does."""
    return any(map(nn.parameter.is_lazy, (*model.parameters(), *model.buffers())))


def strip_wrappers(model: nn.Module) -> None:
    """Makes every part run eagerly and with no collective. The caller undoes it."""
    for module in hookable_modules(model).values():
        own = vars(module)
        own.pop("_compiled_call_impl", None)
        while hasattr(own.get("forward"), "_torchdynamo_orig_callable"):
            own["forward"] = own["forward"]._torchdynamo_orig_callable
        for name, child in module._modules.items():
            if child is not None:
                module._modules[name] = layers_of(child)[-1]


def is_sharded(model: nn.Module) -> bool:
    """Whether a forward pass needs other ranks: FSDP, ZeRO-3 or tensor parallelism."""
    wrappers = {"FullyShardedDataParallel", "FSDPModule"}
    classes = {base.__name__ for x in model.modules() for base in type(x).__mro__}
    return bool(classes & wrappers) or any(
        type(x).__name__ == "DTensor"
        or type(x.data).__name__ == "DTensor"
        or hasattr(x, "ds_id")
        or getattr(x, "tensor_model_parallel", False)
        for x in model.parameters()
    )
