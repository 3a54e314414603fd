"""The `out=` argument: an array of the caller's that takes a result."""

import sys

import numpy as np
from numpy.typing import NDArray

from posenc._arrays import STORAGE, Array, Input, byte_size
from posenc._descriptions import TensorInfo
from posenc._errors import InvalidArgumentError


class Out:
    """Takes the place of an `Output`. Every check comes before the first write.

    Attributes:
        dtype: The result's. A uint16 array takes the bits of bfloat16 values.
    """

    def __init__(
        self, array: Array, framework: str | None, **inputs: Array | None
    ) -> None:
        kind = "torch" if _is_tensor(array) else "raw"
        if framework not in (None, "numpy", kind):
            raise InvalidArgumentError(
                f"framework is {framework!r}, but out decides the result's type; "
                "give only one of the two"
            )
        self._array = array
        self._values, self.dtype = _writable_values(array)
        self._bytes = self._values.reshape(-1).view(np.uint8)
        for name, given in inputs.items():
            if _overlaps(self._values, name, given):
                raise InvalidArgumentError(
                    f"out shares memory with {name}; give a separate array"
                )

    def buffer(self, info: TensorInfo) -> NDArray[np.uint8]:
        if (self.dtype, self._values.shape) != (info.dtype, info.shape):
            raise InvalidArgumentError(
                f"out is {self.dtype} {list(self._values.shape)}, but the result is "
                f"{info.dtype} {list(info.shape)}; give an array like the result"
            )
        if _is_tensor(self._array) and not self._array.is_inference():
            # Autograd then notices if a tensor that it saved is overwritten.
            self._array[..., :0].zero_()
        return self._bytes

    def wrap(self, data: NDArray[np.uint8], info: TensorInfo) -> Array:
        if data is not self._bytes:  # It came from the disk cache.
            self.buffer(info)[:] = data[: byte_size(info)]
        return self._array


def _writable_values(array: Array) -> tuple[NDArray[np.generic], str]:
    if _is_tensor(array):
        if not array.is_cpu:
            raise _unusable(f"is on {array.device}", "use a CPU tensor")
        if array.requires_grad:
            raise _unusable("requires a gradient", "use out.detach()")
        if array.is_neg():
            raise _unusable("is a negated view", "use a plain tensor")
    elif not isinstance(array, np.ndarray):
        kind = type(array).__name__
        raise _unusable(f"is a {kind}", "use a NumPy array or a PyTorch tensor")
    given = Input.of("out", array)
    values = given.values
    dtype = "bfloat16" if given.given_dtype == "uint16" else given.given_dtype
    if dtype not in STORAGE:
        raise given.wrong_dtype("that of the result")
    if not values.flags.writeable:
        raise _unusable("is read-only", "use a writable array")
    if not values.flags.c_contiguous or values.ndim == 0:
        raise _unusable("is not C-contiguous", "use a new, empty array")
    if not values.flags.aligned or not values.dtype.isnative:
        raise _unusable("is unaligned or byte-swapped", "use a new, empty array")
    return values, dtype


def _overlaps(out: NDArray[np.generic], name: str, given: Array) -> bool:
    if isinstance(given, Input):
        return np.shares_memory(out, given.values)
    if isinstance(given, np.ndarray) or (_is_tensor(given) and given.is_cpu):
        return np.shares_memory(out, Input.of(name, given).values)
    return False


def _is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _unusable(problem: str, advice: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"out {problem}; {advice}")
