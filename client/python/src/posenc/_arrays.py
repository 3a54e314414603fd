"""NumPy, PyTorch and JAX arrays, to and from the bytes of the wire."""

import functools
import importlib
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from posenc import _native
from posenc._descriptions import TensorInfo
from posenc._errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    OutOfMemoryError,
)

# A NumPy array or a PyTorch tensor. As an argument, also what `numpy.asarray` takes.
Array = Any
# A name such as "float32", or a dtype of NumPy or PyTorch.
DtypeLike = Any
# "raw" is NumPy, with bfloat16 values as their uint16 bits.
Framework = Literal["numpy", "torch", "jax", "raw"]

FLOATS = ("float32", "float16", "bfloat16", "float64")
INTEGERS = ("int32", "int64")

# How each dtype of the wire is held in NumPy.
STORAGE: dict[str, np.dtype[Any]] = {
    "float32": np.dtype("<f4"),
    "float16": np.dtype("<f2"),
    "bfloat16": np.dtype("<u2"),
    "float64": np.dtype("<f8"),
    "int32": np.dtype("<i4"),
    "int64": np.dtype("<i8"),
}

_WIDENED = dict.fromkeys(("bool", "int8", "int16", "uint8", "uint16"), "int32")
_WIDENED |= dict.fromkeys(("uint32", "uint64"), "int64")

_ALIGNMENT = 64
_ALWAYS_FITS = 64 << 20
_NO_BYTES = np.empty(0, np.uint8)


def dtype_name(dtype: DtypeLike) -> str | None:
    """The wire's name for the dtype of a result. None leaves it to the server."""
    if dtype is None:
        return None
    name = str(dtype).removeprefix("torch.")
    if name not in STORAGE and not isinstance(dtype, str):
        try:
            name = np.dtype(dtype).name
        except TypeError:
            name = repr(dtype)
    if name not in STORAGE:
        raise InvalidArgumentError(f"dtype is {name}; use one of {', '.join(STORAGE)}")
    return name


def byte_size(info: TensorInfo) -> int:
    return math.prod(info.shape) * STORAGE[info.dtype].itemsize


def allocate(size: int) -> NDArray[np.uint8]:
    """Writable bytes that start on a cache line, as PyTorch's own do."""
    try:
        # Linux grants more than a container may use, and kills it on the first write.
        if size > _ALWAYS_FITS and size > (_native.memory_limit() or size):
            raise MemoryError
        spare = np.empty(size + _ALIGNMENT, np.uint8)
    except MemoryError:
        raise OutOfMemoryError(
            f"the result takes {size / 2**30:.3g} GiB, which does not fit in memory; "
            "ask for fewer rows, or take it in pieces, as with iter_table"
        ) from None
    start = -address_of(spare) % _ALIGNMENT
    return spare[start : start + size]


def address_of(array: NDArray[Any]) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


def _require(module: str, why: str) -> Any:
    try:
        return sys.modules.get(module) or importlib.import_module(module)
    except ImportError as error:
        raise FailedPreconditionError(why) from error


@dataclass(frozen=True)
class Output:
    """The kind of array that a caller gets."""

    framework: Framework
    device: Any = None

    def check(self, dtype: str | None) -> None:
        """Refuses, before any work, a result that could not be returned."""
        if self.framework != "numpy" or dtype == "bfloat16":
            self.wrap(_NO_BYTES, TensorInfo(dtype or "float32", (0,)))

    def buffer(self, info: TensorInfo) -> NDArray[np.uint8]:
        return allocate(byte_size(info))

    def wrap(self, data: NDArray[np.uint8], info: TensorInfo) -> Array:
        """Views `data` as the tensor. Only a move to another device copies."""
        array = data[: byte_size(info)].view(STORAGE[info.dtype]).reshape(info.shape)
        is_bfloat16 = info.dtype == "bfloat16"
        if self.framework == "torch":
            torch = _require("torch", 'framework is "torch"; install PyTorch')
            tensor = torch.from_numpy(array.view(np.int16) if is_bfloat16 else array)
            if is_bfloat16:
                tensor = tensor.view(torch.bfloat16)
            return tensor if self.device is None else tensor.to(self.device)
        if self.framework == "jax":
            return _to_jax(array, info.dtype)
        if self.framework not in ("numpy", "raw"):
            raise InvalidArgumentError(
                f"framework is {self.framework!r}; use 'numpy', 'torch', 'jax' or 'raw'"
            )
        if is_bfloat16 and self.framework == "numpy":
            extension = _require(
                "ml_dtypes",
                "NumPy has no bfloat16; install ml-dtypes, or pass "
                'framework="torch", or framework="raw" for the bits as uint16',
            )
            return array.view(extension.bfloat16)
        return array


def _to_jax(array: NDArray[Any], dtype: str) -> Array:
    jax = _require("jax", 'framework is "jax"; install JAX')
    if dtype == "bfloat16":
        array = array.view(jax.numpy.bfloat16)
    # Unless 64-bit types are enabled, JAX narrows them without a word.
    held = jax.dtypes.canonicalize_dtype(array.dtype)
    if held != array.dtype and (dtype in FLOATS or (array.astype(held) != array).any()):
        raise FailedPreconditionError(
            f"the result is {dtype}, and JAX would change it to {held}; call "
            'jax.config.update("jax_enable_x64", True) first'
        )
    return jax.device_put(array)


@dataclass(frozen=True)
class Input:
    """A caller's array, of any strides and byte order, to be read in pieces."""

    name: str  # The argument's, for errors.
    values: NDArray[Any]  # bfloat16 as its bits.
    dtype: str  # On the wire.
    given_dtype: str
    output: Output  # Of the same kind as the array.

    @staticmethod
    def of(name: str, value: Array) -> "Input":
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.Tensor):
            given = str(value.dtype).removeprefix("torch.")
            dtype = _wire_dtype(name, given)
            output = Output("torch", value.device)
            return Input(name, _from_torch(name, torch, value), dtype, given, output)
        try:
            values = np.asarray(value)
        except (ValueError, TypeError, RuntimeError) as error:
            raise InvalidArgumentError(f"{name} is not an array: {error}") from None
        if values.dtype == object and not isinstance(value, np.ndarray | list | tuple):
            raise InvalidArgumentError(
                f"{name} is a {type(value).__name__}; use an array, a tensor or a list"
            )
        if values.size == 0 and isinstance(value, list | tuple | range):
            values = values.astype(np.int64)
        given = _numpy_name(values.dtype)
        dtype = _wire_dtype(name, given)
        if given == "uint64" and values.size and int(values.max()) >= 2**63:
            raise InvalidArgumentError(f"{name} holds {values.max()}; stay below 2^63")
        if given == "float64" and isinstance(value, Sequence):
            _refuse_rounded_integers(name, value, values)
        if given == "bfloat16":
            values = values.view(np.uint16)
        return Input(name, values, dtype, given, Output("numpy"))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def info(self) -> TensorInfo:
        return TensorInfo(self.dtype, self.shape)

    def output_as(self, framework: Framework | None, dtype: str | None) -> Output:
        """The array's own kind, unless the caller chose another."""
        output = self.output
        if framework is not None and framework != output.framework:
            output = Output(framework)
        output.check(dtype)
        return output

    def with_values(self, values: NDArray[Any]) -> "Input":
        return replace(self, values=values)

    def require_floats(self) -> "Input":
        if self.dtype not in FLOATS:
            raise self.wrong_dtype("float32, float16, bfloat16 or float64")
        return self

    def require_integers(self) -> "Input":
        if self.dtype not in INTEGERS:
            raise self.wrong_dtype("integers, such as int64")
        return self

    def wrong_dtype(self, wanted: str) -> InvalidArgumentError:
        return InvalidArgumentError(
            f"{self.name} has the dtype {self.given_dtype}; use {wanted}"
        )

    def wrong_shape(self, advice: str) -> InvalidArgumentError:
        return InvalidArgumentError(
            f"{self.name} has the shape {list(self.shape)}; {advice}"
        )

    def widened(self) -> NDArray[Any]:
        """All the values, exactly, as int64 or float64."""
        values = self.values
        if self.dtype == "bfloat16":
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype("<i8" if self.dtype in INTEGERS else "<f8", copy=False)

    @property
    def is_cheap_to_view(self) -> bool:
        """Whether `contiguous` copies nothing, or only a little."""
        values, flags = self.values, self.values.flags
        is_plain = flags.c_contiguous and flags.aligned
        return values.nbytes <= _ALWAYS_FITS or (
            is_plain and values.dtype == STORAGE[self.dtype]
        )

    def contiguous(self) -> NDArray[Any]:
        """The values as the engine reads them. A plain array is not copied."""
        return np.require(self.values, STORAGE[self.dtype], ["C", "A"])

    def read(self, outer_axes: int, first: int, count: int) -> memoryview:
        """The bytes of some rows, where the first `outer_axes` axes number rows."""
        outer = self.shape[:outer_axes]
        if self.values.flags.c_contiguous or outer_axes == 1:
            rows = self.values.reshape(math.prod(outer), *self.shape[outer_axes:])
            rows = rows[first : first + count]
        else:
            # Reshaping would copy the whole array.
            rows = self.values[np.unravel_index(np.arange(first, first + count), outer)]
        rows = np.ascontiguousarray(rows, STORAGE[self.dtype])
        return rows.reshape(-1).view(np.uint8).data


@functools.cache  # NumPy works the name out each time, in Python.
def _numpy_name(dtype: np.dtype[Any]) -> str:
    return dtype.name


def _wire_dtype(name: str, given: str) -> str:
    dtype = _WIDENED.get(given, given)
    if dtype not in STORAGE:
        raise InvalidArgumentError(
            f"{name} has the dtype {given}; use one of {', '.join(STORAGE)}"
        )
    return dtype


def _refuse_rounded_integers(
    name: str, listed: Sequence[Any], values: NDArray[Any]
) -> None:
    """NumPy makes float64 of a list that no one integer dtype can hold."""
    is_large = np.isfinite(values) & (np.abs(values) >= 2**53)
    if is_large.any():
        exact = np.asarray(listed, object)[is_large]
        for number, rounded in zip(exact, values[is_large], strict=True):
            if int(number) != int(rounded):
                raise InvalidArgumentError(
                    f"{name} holds {int(number)}, which would be rounded to "
                    f"{int(rounded)}; keep integers within 2^53 in magnitude"
                )


def _from_torch(name: str, torch: Any, tensor: Any) -> NDArray[Any]:
    try:
        tensor = tensor.detach().resolve_neg().cpu()
        if tensor.dtype == torch.bfloat16:
            values: NDArray[Any] = tensor.view(torch.int16).numpy().view(np.uint16)
        else:
            values = tensor.numpy()
    except (RuntimeError, TypeError) as error:
        raise InvalidArgumentError(
            f"{name} is not a dense tensor with values of its own: {error}"
        ) from None
    return values
