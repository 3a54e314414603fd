"""The requests of `Client.table` and `Client.rows`."""

import dataclasses
import functools
import math
from collections.abc import Generator

import numpy as np
from numpy.typing import NDArray

from posenc._arrays import allocate, byte_size
from posenc._connection import Requests
from posenc._descriptions import TensorInfo
from posenc._errors import InvalidArgumentError
from posenc._positions import MAX_LISTED_COORDINATES, Positions, positions_message
from posenc._records import from_message, make
from posenc._retry import Retry, call_unary, malformed
from posenc._schemas import Message
from posenc._specs import Learned, Spec, T5Buckets, spec_message
from posenc._stream import Answer, Exchange, chunk_of, receive, resume_at

_MAX_ROWS_VALUES = 262_144
_MAX_STEP_POSITIONS = 256


def get_table(
    retry: Retry,
    spec: Spec,
    positions: Positions | None,
    dtype: str | None,
    may_be_left_unread: bool = False,
) -> Answer:
    """Splits a list that is too long for one message over several calls."""
    get_part = functools.partial(_get_part, retry, dtype, may_be_left_unread)
    if not isinstance(positions, np.ndarray):
        return get_part(spec_message(spec), positions)
    listed = positions
    step = max(1, MAX_LISTED_COORDINATES // math.prod(listed.shape[1:]))
    first = get_part(spec_message(spec), listed[:step])
    if len(listed) <= step:
        return first

    def pieces() -> Generator[memoryview, None, None]:
        yield from first.pieces
        for at in range(step, len(listed), step):
            part = listed[at : at + step]
            try:
                answer = get_part(first.header.spec, part, first.header)
            except InvalidArgumentError as error:
                raise type(error)(
                    f"counting from position number {at}: {error}"
                ) from error
            yield from answer.pieces

    whole = TensorInfo(first.info.dtype, (len(listed), *first.row_shape))
    return dataclasses.replace(first, info=whole, pieces=pieces())


def _get_part(
    retry: Retry,
    dtype: str | None,
    may_be_left_unread: bool,
    spec: Message,
    positions: Positions | None,
    earlier_header: Message | None = None,
) -> Answer:
    request = make(
        "GetTableRequest",
        spec=spec,
        positions=positions_message(positions),
        dtype=dtype,
    )

    def start(header: Message | None, row: int) -> tuple[int, Requests]:
        header = earlier_header if header is None else header
        if header is not None:
            resume_at(row, header, request)
        serialized = request.SerializeToString()
        # `Connection.stream` says why.
        return row, iter([serialized]) if may_be_left_unread else serialized

    return receive(retry, Exchange("EncodingService/GetTable", start, row_axes=None))


def get_rows(
    retry: Retry, spec: Spec, positions: Positions | None, dtype: str | None
) -> tuple[NDArray[np.uint8], TensorInfo]:
    # Such a list could overflow the message, whose error does not suggest table().
    if isinstance(positions, np.ndarray) and positions.size > _MAX_ROWS_VALUES:
        raise InvalidArgumentError(
            f"positions has {positions.size} numbers, over the limit of "
            f"{_MAX_ROWS_VALUES} values for rows(); use table()"
        )
    request = make(
        "GetRowsRequest",
        spec=spec_message(spec),
        positions=positions_message(positions),
        dtype=dtype,
    )
    while True:
        response = call_unary(retry, "EncodingService/GetRows", request)
        if (chunk := chunk_of(response.chunk)).is_intact():
            break
        retry.note_damage("the answer")
    info = from_message(response.header.tensor)
    if info.dtype is None or len(chunk.data) != byte_size(info):
        raise malformed(f"it has {len(chunk.data)} bytes for {info}")
    data = allocate(len(chunk.data))
    data.data[:] = chunk.data
    return data, info


def is_decoding_step(positions: Positions | None) -> bool:
    """Whether these are a few positions, and not a whole table from position 0."""
    if positions is None or (isinstance(positions, range) and positions.start == 0):
        return False
    return len(positions) <= _MAX_STEP_POSITIONS


def table_key(
    spec: Spec, positions: Positions | None, dtype: str | None
) -> tuple[str | bytes, ...]:
    """What decides a table's bytes. A stored table counts by its digest alone."""
    if isinstance(spec, Learned):
        spec = dataclasses.replace(spec, name="", version=0)
    dtype = dtype or ("int32" if isinstance(spec, T5Buckets) else "float32")
    key = ("table", spec_message(spec).SerializeToString(), dtype)
    if isinstance(positions, np.ndarray):
        return (*key, f"{positions.dtype}{positions.shape}", positions.tobytes())
    return (*key, repr(positions))
