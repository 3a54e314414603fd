"""The requests of `Client.table` and `Client.rows`."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from posenc._arrays import Array, Output, allocate, byte_size
from posenc._descriptions import TensorInfo
from posenc._direct import Writer, write_all
from posenc._errors import InvalidArgumentError
from posenc._out import Out
from posenc._positions import (
    MAX_LISTED_COORDINATES,
    Positions,
    positions_message,
    set_positions,
)
from posenc._records import from_message, make
from posenc._retry import Retry, call_unary, malformed
from posenc._schemas import Message
from posenc._specs import (
    Learned,
    RelativeIndex,
    Spec,
    T5Buckets,
    spec_bytes,
    spec_message,
)
from posenc._stream import (
    Answer,
    Destination,
    Exchange,
    Progress,
    chunk_of,
    receive,
    resume_at,
)
from posenc._transport import Requests

_Part = TypeVar("_Part", Answer, Writer)

_GET_TABLE = "EncodingService/GetTable"
_MAX_ROWS_VALUES = 262_144
_MAX_STEP_POSITIONS = 256


def get_table(
    retry: Retry,
    spec: Spec,
    positions: Positions | None,
    dtype: str | None,
    may_be_left_unread: bool = False,
) -> Answer:
    destination = Destination()

    def get_part(request: Message) -> Answer:
        def start(header: Message | None, row: int) -> tuple[int, Requests]:
            if header is not None:
                resume_at(row, header, request)
            serialized = request.SerializeToString()
            # `Channel.start` in `_call.py` says why.
            return row, iter([serialized]) if may_be_left_unread else serialized

        return receive(retry, Exchange(_GET_TABLE, start, row_axes=None), destination)

    parts = _in_parts(get_part, spec, positions, dtype)
    first = next(parts)

    def pieces() -> Generator[memoryview, None, None]:
        for part in itertools.chain([first], parts):
            yield from part.pieces

    whole = _whole(first.info, positions)
    if whole == first.info:
        return first
    return dataclasses.replace(first, info=whole, pieces=pieces())


def read_table(
    retry: Retry,
    spec: Spec,
    positions: Positions | None,
    dtype: str | None,
    output: Output | Out,
    progress: Progress | None,
) -> Array:
    """The whole table, which an engine in this process writes with no copy."""
    engine = retry.engine
    if engine is None:
        return get_table(retry, spec, positions, dtype).result(output, progress)

    def get_part(request: Message) -> Writer:
        fill_table = engine.native.fill_table
        return Writer(retry, _GET_TABLE, fill_table, request.SerializeToString())

    writers = list(_in_parts(get_part, spec, positions, dtype))
    info = _whole(writers[0].info, positions)
    data = output.buffer(info)
    write_all(writers, data, progress)
    return output.wrap(data, info)


def _in_parts(
    get_part: Callable[[Message], _Part],
    spec: Spec,
    positions: Positions | None,
    dtype: str | None,
) -> Iterator[_Part]:
    """Splits a list that is too long for one message over several requests."""

    def request_for(rows: Positions | None) -> Message:
        request = make("GetTableRequest", dtype=dtype)
        request.spec.MergeFromString(spec_bytes(spec))
        if rows is not None:
            set_positions(request.positions, rows)
        return request

    if not isinstance(positions, np.ndarray):
        yield get_part(request_for(positions))
        return
    step = max(1, MAX_LISTED_COORDINATES // math.prod(positions.shape[1:]))
    yield (first := get_part(request_for(positions[:step])))
    for at in range(step, len(positions), step):
        request = request_for(positions[at : at + step])
        resume_at(0, first.header, request)  # Pins a stored table's version.
        try:
            part = get_part(request)
        except InvalidArgumentError as error:
            raise type(error)(f"counting from position number {at}: {error}") from error
        yield part


def _whole(first_part: TensorInfo, positions: Positions | None) -> TensorInfo:
    if not isinstance(positions, np.ndarray):
        return first_part
    return TensorInfo(first_part.dtype, (len(positions), *first_part.shape[1:]))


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
    dtype = dtype or (
        "int32" if isinstance(spec, T5Buckets | RelativeIndex) else "float32"
    )
    key = ("table", spec_bytes(spec), dtype)
    if isinstance(positions, np.ndarray):
        return (*key, f"{positions.dtype}{positions.shape}", positions.tobytes())
    return (*key, repr(positions))
