"""Chunks as protobuf bytes, written and read by hand.

The protobuf library would copy each chunk's data twice more in either direction, which
about doubles this step's CPU time: 35 ms against 20 for 64 MiB. Any response that is
more than a plain chunk is still left to the library.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import xxhash

from posenc._arrays import STORAGE, Input
from posenc._schemas import Message
from posenc._transport import Request

CHUNK_BYTES = 1 << 20

# The tags of `Chunk`'s fields, and of the field `chunk` in every response.
_FIRST_ROW, _CHECKSUM, _DATA = 0x08, 0x11, 0x1A
_RESPONSE_CHUNK = 0x12


@dataclass(frozen=True)
class Chunk:
    first_row: int
    checksum: int | None
    data: memoryview

    def is_intact(self) -> bool:
        return xxhash.xxh3_64_intdigest(self.data) == self.checksum


def read_chunk(response: bytes) -> Chunk | None:
    """Views the chunk of a response, or gives None if it has other fields too."""
    first_row, checksum, data = 0, None, memoryview(b"")
    try:
        size, at = _read_varint(response, 1)
        if response[0] != _RESPONSE_CHUNK or at + size != len(response):
            return None
        while at < len(response):
            tag = response[at]
            if tag == _FIRST_ROW:
                first_row, at = _read_varint(response, at + 1)
            elif tag == _CHECKSUM:
                checksum = int.from_bytes(response[at + 1 : at + 9], "little")
                at += 9
            elif tag == _DATA:
                size, at = _read_varint(response, at + 1)
                data = memoryview(response)[at : at + size]
                at += size
            else:
                return None
    except IndexError:
        return None
    return Chunk(first_row, checksum, data) if at == len(response) else None


def chunk_requests(
    label: Message,
    fields: Mapping[str, Input],
    outer_axes: int,
    first_row: int = 0,
    sent: Callable[[int], None] | None = None,
) -> Iterator[Request]:
    """Requests like `label`, with the same rows of each input in its key's field.

    Args:
        sent: Told the bytes of each request's rows, when the next is asked for.
    """
    numbers = label.DESCRIPTOR.fields_by_name
    rows = math.prod(next(iter(fields.values())).shape[:outer_axes])
    row_bytes = sum(
        math.prod(source.shape[outer_axes:]) * STORAGE[source.dtype].itemsize
        for source in fields.values()
    )
    if row_bytes == 0:
        return
    step = max(1, CHUNK_BYTES // row_bytes)
    for row in range(first_row, rows, step):
        parts: list[bytes | memoryview] = [label.SerializeToString()]
        count = min(step, rows - row)
        for name, source in fields.items():
            data = source.read(outer_axes, row, count)
            parts += (_chunk_prefix(numbers[name].number, row, data), data)
        yield tuple(parts)
        if sent is not None:
            sent(count * row_bytes)


def _chunk_prefix(field_number: int, first_row: int, data: memoryview) -> bytes:
    checksum = xxhash.xxh3_64_intdigest(data).to_bytes(8, "little")
    fields = (
        bytes([_FIRST_ROW, *_varint(first_row), _CHECKSUM, *checksum, _DATA])
    ) + _varint(len(data))
    return _varint(field_number << 3 | 2) + _varint(len(fields) + len(data)) + fields


def _varint(number: int) -> bytes:
    groups = bytearray()
    while number >= 0x80:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    groups.append(number)
    return bytes(groups)


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for index in range(10):
        byte = data[at + index]
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, at + index + 1
    raise IndexError("a varint has at most ten bytes")
