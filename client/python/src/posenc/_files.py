"""Reads the files that `posenc table` writes."""

import contextlib
import json
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from posenc._arrays import (
    STORAGE,
    Array,
    DtypeLike,
    Framework,
    Input,
    Output,
    allocate,
    byte_size,
    dtype_name,
)
from posenc._descriptions import TensorInfo
from posenc._errors import DataLossError, Error, InvalidArgumentError, NotFoundError
from posenc._settings import PathLike, absolute
from posenc._specs import Spec

_SAFETENSORS_DTYPES = {
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "F64": "float64",
    "I32": "int32",
    "I64": "int64",
}
_MAX_HEADER_BYTES = 100_000_000

# What the parsers of JSON, zip and NumPy's header raise, and reading what they give.
_DAMAGE = (
    AttributeError,
    EOFError,
    KeyError,
    OverflowError,
    RecursionError,
    SyntaxError,
    tokenize.TokenError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class FileInfo:
    """What a table's file says of itself. Only `.safetensors` has the last three.

    Attributes:
        start: The position of the first row, if the positions were a range.
    """

    dtype: str
    shape: tuple[int, ...]
    spec: Spec | None = None
    fingerprint: str | None = None
    start: int | None = None


def load(
    file: PathLike,
    *,
    tensor: str | None = None,
    dtype: DtypeLike = None,
    framework: Framework = "numpy",
) -> Array:
    """Reads a `.safetensors`, `.npy` or `.csv` table, with no server.

    Args:
        tensor: Which one, if a `.safetensors` file has several.
        dtype: Required for CSV, which keeps neither dtype nor shape. Another format
            is refused if it has another dtype, since a cast would round twice.
    """
    wanted, output = dtype_name(dtype), Output(framework)
    with _opened(file) as (path, stream):
        if _is_csv(path, stream):
            return output.wrap(*_copy(_read_csv(stream, wanted)))
        info, source = _find(path, stream, tensor)
        if wanted not in (None, info.dtype):
            raise InvalidArgumentError(
                f"{str(path)!r} holds {info.dtype}, not {wanted}; write it with "
                f"`posenc table --dtype {wanted}`"
            )
        output.check(info.dtype)
        if source is not None:
            return output.wrap(*_copy(source))
        declared = TensorInfo(info.dtype, info.shape)
        data = allocate(byte_size(declared))
        if stream.readinto(data.data) != len(data):  # type: ignore[attr-defined]
            raise ValueError("it ends early")
        return output.wrap(data, declared)


def file_info(file: PathLike, *, tensor: str | None = None) -> FileInfo:
    """Reads the header of a `.safetensors` or `.npy` table, and with it the spec."""
    with _opened(file) as (path, stream):
        return _find(path, stream, tensor)[0]


def read_tensor(name: str, file: PathLike) -> Input | NDArray[Any]:
    """The one tensor of a `.safetensors`, `.npy` or `.npz` file, mapped if possible."""
    with _opened(file, name) as (path, stream):
        match _format_of(stream):
            case "safetensors":
                info = _find_in_safetensors(path, stream, None)
                values = np.memmap(
                    stream, STORAGE[info.dtype], "r", stream.tell(), info.shape
                )
                return Input(name, values, info.dtype, info.dtype, Output("raw"))
            case "npy":
                return np.asarray(np.load(path, mmap_mode="r"))
            case "zip":
                with np.load(stream) as archive:
                    if any(
                        member.endswith(".npy") for member in archive.zip.namelist()
                    ):
                        return np.asarray(only_array(repr(str(path)), archive))
        _refuse_lfs_pointer(path, stream)
        raise InvalidArgumentError(
            f"{str(path)!r} is not .npy, .npz or .safetensors; load it and pass the "
            "array, or for CSV and raw bytes use the commands `posenc diagnose FILE` "
            "and `posenc plot FILE`"
        )


def only_array(name: str, archive: Mapping[str, Array]) -> Array:
    """The one array of an `.npz` archive, or of a dict."""
    keys = list(archive)
    if len(keys) != 1:
        raise InvalidArgumentError(
            f"{name} holds the arrays {keys[:20]}; pass one of them, as in "
            "numpy.load(file)[NAME], or two as (cos, sin)"
        )
    try:
        return archive[keys[0]]
    except (*_DAMAGE, RuntimeError) as error:
        raise DataLossError(f"cannot read {keys[0]!r} of {name}: {error}") from error


@contextlib.contextmanager
def _opened(file: PathLike, name: str = "file") -> Iterator[tuple[Path, BinaryIO]]:
    path = absolute(file, name)
    try:
        with path.open("rb") as stream:
            yield path, stream
    except Error:
        raise
    except FileNotFoundError:
        raise NotFoundError(f"there is no file {str(path)!r}") from None
    except OSError as error:
        raise InvalidArgumentError(
            f"cannot read {str(path)!r}: {error.strerror}"
        ) from error
    except _DAMAGE as error:
        raise DataLossError(
            f"{str(path)!r} is damaged ({error}); write it again with `posenc table`"
        ) from error


def _format_of(stream: BinaryIO) -> str | None:
    start = stream.read(64)
    stream.seek(0)
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith(b"PK\x03\x04"):
        return "zip"
    is_json = start[8:].lstrip().startswith(b"{")
    return "safetensors" if is_json and start[4:8] == bytes(4) else None


def _is_csv(path: Path, stream: BinaryIO) -> bool:
    return path.suffix.lower() == ".csv" and _format_of(stream) is None


def _find(
    path: Path, stream: BinaryIO, tensor: str | None
) -> tuple[FileInfo, Input | None]:
    """Gives the mapped values, or else leaves `stream` at their first byte."""
    match _format_of(stream):
        case "safetensors":
            return _find_in_safetensors(path, stream, tensor), None
        case "npy":
            source = Input.of(repr(str(path)), np.load(path, mmap_mode="r"))
            return FileInfo(source.dtype, source.shape), source
    _refuse_lfs_pointer(path, stream)
    raise InvalidArgumentError(
        f"{str(path)!r} is neither .safetensors nor .npy; write one with "
        "`posenc table -o FILE.safetensors`, or with numpy.save"
    )


def _refuse_lfs_pointer(path: Path, stream: BinaryIO) -> None:
    if stream.read(64).startswith(b"version https://git-lfs"):
        raise InvalidArgumentError(
            f"{str(path)!r} is a Git LFS pointer; run `git lfs pull`"
        )


def _find_in_safetensors(path: Path, stream: BinaryIO, name: str | None) -> FileInfo:
    """Reads the JSON header, and leaves `stream` at the tensor's first byte.

    The safetensors package is not used because Debian 12 does not have it.
    """
    header_bytes = int.from_bytes(stream.read(8), "little")
    if header_bytes > _MAX_HEADER_BYTES:
        raise ValueError(f"its header claims {header_bytes} bytes")
    tensors = json.loads(stream.read(header_bytes))
    metadata = tensors.pop("__metadata__", None) or {}
    if name is None and len(tensors) == 1:
        [name] = tensors
    if name not in tensors:
        raise InvalidArgumentError(
            f"tensor is {name!r}, and {str(path)!r} holds {list(tensors)[:20]}; "
            "choose one of them, as in posenc.load(file, tensor=NAME)"
        )
    entry = tensors[name]
    if entry["dtype"] not in _SAFETENSORS_DTYPES:
        raise InvalidArgumentError(
            f"{str(path)!r} holds {entry['dtype']}; use one of {', '.join(STORAGE)}"
        )
    info = TensorInfo(_SAFETENSORS_DTYPES[entry["dtype"]], tuple(entry["shape"]))
    begin, end = entry["data_offsets"]
    if min((begin, *info.shape)) < 0 or end - begin != byte_size(info):
        raise ValueError(f"its offsets do not fit {info}")
    if 8 + header_bytes + end > os.fstat(stream.fileno()).st_size:
        raise ValueError("it ends early")
    stream.seek(8 + header_bytes + begin)
    spec, start = metadata.get("posenc.spec"), metadata.get("posenc.start")
    return FileInfo(
        info.dtype,
        info.shape,
        None if spec is None else Spec.from_json(spec),
        metadata.get("posenc.fingerprint"),
        None if start is None else int(start),
    )


def _read_csv(stream: BinaryIO, dtype: str | None) -> Input:
    if dtype is None:
        raise InvalidArgumentError(
            'a CSV file does not keep its dtype; pass one, as in dtype="float32"'
        )
    # A 16-bit value is written as the float32 that equals it.
    written = "float32" if dtype in ("float16", "bfloat16") else dtype
    lines = stream.read().decode("utf-8-sig").splitlines()
    values: NDArray[Any] = np.loadtxt(lines, written, delimiter=",", ndmin=2)
    if written == dtype:
        return Input.of("the file", values)
    if dtype == "float16":
        narrow = values.astype(np.float16)
    else:
        narrow = (values.view(np.uint32) >> 16).astype(np.uint16)
    source = Input("the file", narrow, dtype, dtype, Output("raw"))
    if not np.array_equal(source.widened(), values, equal_nan=True):
        raise InvalidArgumentError(
            f"the file's values are not {dtype}; pass the dtype that it was written in"
        )
    return source


def _copy(source: Input) -> tuple[NDArray[np.uint8], TensorInfo]:
    data = allocate(byte_size(source.info))
    data.view(STORAGE[source.dtype]).reshape(source.shape)[...] = source.values
    return data, source.info
