"""Runs the engine's SIMD kernels on eager CPU tensors."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.autograd import forward_ad

from posenc import _native
from posenc._records import make

_engine = _native.find_engine()

_MODES = {
    mode: make("EncodeHeader", mode=mode).mode for mode in ("add", "concat", "rotate")
}
_DTYPES = {
    getattr(torch, name): make("TensorInfo", dtype=name).dtype
    for name in ("float32", "float16", "bfloat16", "float64")
}


@dataclass(frozen=True)
class Rotation:
    """Which channels RoPE rotates, how they pair up, and in which direction."""

    start: int = 0
    interleaved: bool = False
    inverse: bool = False


def can_run(*tensors: Tensor) -> bool:
    """False wherever PyTorch must see each operation, or the values are elsewhere."""
    return (
        not torch.compiler.is_compiling()
        and _engine is not None
        and all(map(_is_plain, tensors))
        and not torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
        and not torch._C._are_functorch_transforms_active()
        and torch._C._len_torch_dispatch_stack() == 0
        and forward_ad._current_level < 0
    )


def fits(mode: str, x: Tensor, rows: Tensor, start: int = 0) -> bool:
    """Whether `rows` match `x` in dtype and shape. The kernels do not check this."""
    dtype, width = x.dtype, rows.shape[-1]
    if mode == "rotate":
        dtype = torch.promote_types(dtype, torch.float32)
        has_room = 0 <= start <= x.shape[-1] - width
    else:
        has_room = mode == "concat" or width == x.shape[-1]
    lengths = zip(rows.shape[:-1], x.shape[:-1], strict=False)
    return (
        has_room
        and (rows.dtype, rows.ndim) == (dtype, x.ndim)
        and all(length in (1, wanted) for length, wanted in lengths)
    )


def _is_plain(tensor: Tensor) -> bool:
    return (
        type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.is_cpu
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and not tensor.is_neg()
        and torch._C._has_storage(tensor)
        and tensor.ndim <= 4
        and tensor.numel() > 0
        and tensor.data_ptr() != 0  # Autograd's stand-in for zeros has no memory.
    )


def run(
    mode: str,
    x: Tensor,
    rows: Tensor,
    scale: float = 1.0,
    rotation: Rotation = Rotation(),  # noqa: B008
) -> Tensor:
    """Combines `x` with `rows`, which must fit. The result is contiguous."""
    x, rows = (it if it.stride(-1) == 1 else it.contiguous() for it in (x, rows))
    *outer, width = x.shape
    if mode == "concat":
        width += rows.shape[-1]
    out = x.new_empty(*outer, width)
    # The kernel runs along the last of three axes, so that one should not be short.
    axes = [axis for axis, length in enumerate(outer) if length > 1]
    missing = 3 - len(axes)

    def strided(tensor: Tensor) -> tuple[int, ...]:
        shape, strides = tensor.shape, tensor.stride()
        steps = (strides[axis] if shape[axis] > 1 else 0 for axis in axes)
        return tensor.data_ptr(), *[0] * missing, *steps, shape[-1]

    _engine.combine(
        _MODES[mode],
        _DTYPES[x.dtype],
        (*[1] * missing, *(outer[axis] for axis in axes)),
        strided(x),
        strided(rows),
        out.data_ptr(),
        scale,
        (rotation.start, rotation.interleaved, rotation.inverse),
        torch.get_num_threads(),
    )
    return out
