"""Asks a `RotaryEmbedding` of transformers what it computes, without changing it."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from posenc._errors import FailedPreconditionError
from posenc.torch._swap_request import rounding_error

Waves = Tensor | tuple[Tensor, Tensor]


def class_of(module: nn.Module) -> type:
    """The class of transformers, even if the module was swapped before."""
    kind: type = getattr(module, "original_class", type(module))
    return kind


def _takes_length(module: nn.Module) -> bool:
    """Phi-MoE in transformers 4 asks for the first `seq_len` rows, not for ids."""
    return "seq_len" in inspect.signature(class_of(module).forward).parameters  # type: ignore[attr-defined]


def rebuild(module: nn.Module, config: Any) -> nn.Module:
    """The module as its config makes it: on the CPU, and never cast."""
    kind = class_of(module)
    signature, arguments = inspect.signature(kind), {"config": config}
    if "rope_type" in signature.parameters:  # OLMo 3's sliding layers, in release 4.
        arguments["rope_type"] = module.rope_type
    try:
        signature.bind(**arguments)
    except TypeError:
        raise FailedPreconditionError(
            f"{kind.__name__} is not built from a config, so it cannot be swapped; "
            "load the model with transformers' own code and attn_implementation='sdpa'"
        ) from None
    with torch.device("cpu"):
        rebuilt: nn.Module = kind(**arguments)
    rebuilt.config = config
    return rebuilt


@contextlib.contextmanager
def repaired(module: nn.Module, rebuilt: nn.Module) -> Iterator[None]:
    """Gives the module back, for a while, what a cast or the meta device took.

    Afterwards it is as it was, though calls change the frequencies of some scalings.
    A copy would not do, since hooks and patches refer to the module itself.
    """
    saved = dict(vars(module))
    try:
        module._buffers = dict(module._buffers)
        for place in (module._buffers, vars(module)):
            for name, tensor in place.items():
                if isinstance(tensor, Tensor):
                    place[name] = _repaired(tensor, getattr(rebuilt, name, None))
        yield
    finally:
        vars(module).clear()
        vars(module).update(saved)


def _repaired(tensor: Tensor, built: object) -> Tensor:
    if not isinstance(built, Tensor) or built.shape != tensor.shape:
        return tensor.clone()
    if tensor.is_meta:
        return built.clone()
    built = built.to(tensor.device)
    was_cast = ((tensor - built).abs() <= rounding_error(tensor)).all()
    return (built if was_cast else tensor).clone()


def waves_of(
    module: nn.Module,
    positions: Tensor,
    layer_type: str | None,
    dtype: torch.dtype = torch.float32,
) -> Waves:
    """Calls the module as its model does."""
    device = next(module.buffers(), positions).device
    x, positions = torch.zeros(1, dtype=dtype, device=device), positions.to(device)
    with torch.no_grad():
        if _takes_length(module):
            cos, sin = module(x, seq_len=int(positions.max()) + 1)
            return cos[positions], sin[positions]
        waves: Waves = module(x, positions, *([layer_type] if layer_type else []))
        return waves


def as_real(waves: Waves) -> Tensor:
    """Cosines and sines as one tensor on the CPU."""
    if isinstance(waves, Tensor):
        waves = waves.real, waves.imag
    return torch.stack(waves).cpu()
