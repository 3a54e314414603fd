"""Tensors in the forms that people pull them out of a model."""

import os
from collections.abc import Mapping

from posenc._arrays import Array, Input
from posenc._files import only_array, read_tensor


def read_dump(name: str, dump: Array) -> list[Input]:
    """Gives one tensor, or else cosines and then sines.

    Those come as a pair, as from transformers, or as complex numbers, as from Llama.
    """
    dump = _unpack(name, dump)
    if not isinstance(dump, Input) and "complex" in str(getattr(dump, "dtype", "")):
        tensors = [dump.real, dump.imag]
    elif isinstance(dump, tuple | list) and len(dump) == 2 and _is_tensor(dump[0]):
        tensors = list(dump)
    else:
        tensors = [dump]
    parts = [_read(name, tensor) for tensor in tensors]
    for part in parts:
        if not part.shape:
            raise part.wrong_shape("give a table or embeddings")
    return parts


def rows_in(table: Input) -> int:
    """The number of positions, where axes of length 1 do not count."""
    return next((length for length in table.shape[:-1] if length != 1), 1)


def _is_tensor(value: object) -> bool:
    return isinstance(value, str | os.PathLike) or getattr(value, "ndim", 0) > 1


def _read(name: str, tensor: Array) -> Input:
    tensor = _unpack(name, tensor)
    return tensor if isinstance(tensor, Input) else Input.of(name, tensor)


def _unpack(name: str, dump: Array) -> Array:
    if isinstance(dump, str | os.PathLike):
        return read_tensor(name, dump)
    return only_array(name, dump) if isinstance(dump, Mapping) else dump
