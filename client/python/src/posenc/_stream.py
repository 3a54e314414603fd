"""Receives a tensor: checks each chunk, and resumes when the stream breaks."""

import contextlib
import math
from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from posenc._arrays import STORAGE, Array, Output, allocate, byte_size
from posenc._descriptions import TensorInfo
from posenc._errors import FailedPreconditionError, InvalidArgumentError
from posenc._frames import Chunk, read_chunk
from posenc._out import Out
from posenc._records import from_message, read_field
from posenc._retry import Retry, Upload, malformed, parse_response
from posenc._schemas import Message
from posenc._specs import Spec
from posenc._transport import CallError, Requests, Responses

# Called with the bytes done and the total bytes, on the caller's thread.
Progress = Callable[[int, int], object]

_RAW = Output("raw")

# How long a transport may go on filling an array before Python looks for Ctrl-C.
_STEP_SECONDS = 0.05


def check_progress(progress: Progress | None) -> None:
    if progress is not None and not callable(progress):
        raise InvalidArgumentError(
            f"progress is {progress!r}; pass a function that takes "
            "(bytes_done, total_bytes)"
        )


@dataclass(frozen=True)
class Exchange:
    """A call that answers with a header and then chunks."""

    method: str
    # Given the header, if one has come, and the number of rows that have: the row
    # that the answer will start from, and the requests that ask for it.
    start: Callable[[Message | None, int], tuple[int, Requests]]
    # How many of the result's last axes make a row. None means all but the first.
    row_axes: int | None


@dataclass
class Destination:
    """The array that a result goes to, once a caller has asked for all of it.

    Attributes:
        rest: The part that is still to be filled.
        seconds: How long one piece may take to fill. Zero makes each chunk a piece.
    """

    rest: NDArray[np.uint8] | None = None
    seconds: float = 0

    def advance(self, size: int) -> memoryview:
        assert self.rest is not None
        piece, self.rest = self.rest[:size], self.rest[size:]
        return piece.data

    def place(self, data: memoryview) -> memoryview:
        """Copies `data` to the array, if there is one."""
        if self.rest is None:
            return data
        piece = self.advance(len(data))
        piece[:] = data
        return piece


@dataclass(frozen=True)
class Answer:
    """A result's header, and then its bytes in order, in pieces of whole rows."""

    header: Message
    info: TensorInfo
    row_shape: tuple[int, ...]
    pieces: Generator[memoryview, None, None]
    destination: Destination

    def result(self, output: Output | Out, progress: Progress | None = None) -> Array:
        return output.wrap(self.read(progress, output), self.info)

    def read(
        self, progress: Progress | None = None, output: Output | Out = _RAW
    ) -> NDArray[np.uint8]:
        try:
            data = output.buffer(self.info)
            self.destination.rest, done = data, 0
            self.destination.seconds = _STEP_SECONDS if progress is None else 0
            for piece in self.pieces:
                done += len(piece)
                if progress is not None:
                    progress(done, len(data))
            return data
        finally:
            self.pieces.close()


def receive(
    retry: Retry, exchange: Exchange, destination: Destination | None = None
) -> Answer:
    """Returns once the header has come. Closing `pieces` cancels the call.

    Args:
        destination: To share with the calls for the other parts of the same result.
    """
    destination = destination or Destination()
    receiver = _Receiver(retry, exchange, destination)
    pieces = receiver.run()
    next(pieces)
    return Answer(
        receiver.header, receiver.info, receiver.row_shape, pieces, destination
    )


class _DamagedChunk(Exception):
    pass


class _Receiver:
    info: TensorInfo
    row_shape: tuple[int, ...]

    def __init__(
        self, retry: Retry, exchange: Exchange, destination: Destination
    ) -> None:
        self._destination = destination
        self.header: Message = None
        self._retry = retry
        self._exchange = exchange
        self._rows = self._row_bytes = self._next_row = 0

    def run(self) -> Generator[memoryview, None, None]:
        """Yields an empty piece for the header, and then each row once."""
        while True:
            first_row, requests = self._exchange.start(self.header, self._next_row)
            upload = Upload(requests)
            attempt = self._exchange.method, upload.requests, self._retry.remaining()
            try:
                with contextlib.closing(self._retry.transport.stream(*attempt)) as call:
                    yield from self._attempt(call, first_row)
                return
            except CallError as error:
                upload.raise_failure()
                if self.header is not None and 0 < self._rows == self._next_row:
                    return
                self._retry.recover(self._exchange.method, error)
            except _DamagedChunk:
                self._retry.note_damage(f"row {self._next_row}")

    def _attempt(self, call: Responses, row: int) -> Generator[memoryview, None, None]:
        opening = parse_response(self._exchange.method, call.read() or b"")
        if not opening.HasField("header"):
            raise malformed("it does not begin with a header")
        if self.header is None:
            self._begin(opening.header)
            yield memoryview(b"")
        elif opening.header.tensor != self.header.tensor:
            raise malformed("it resumes with another dtype or shape")
        while True:
            if row == self._next_row and (size := self._read_in_place(call)):
                self._next_row = row = row + size // self._row_bytes
                self._retry.note_progress()
                yield self._destination.advance(size)
                continue
            if (response := call.read()) is None:
                break
            chunk = self._check(response, row)
            # A call that is repeated, and not resumed, brings some rows again.
            known = (self._next_row - row) * self._row_bytes
            row += len(chunk.data) // self._row_bytes
            if row > self._next_row:
                self._next_row = row
                self._retry.note_progress()
                yield self._destination.place(chunk.data[known:])
        if row != self._rows:
            raise malformed(f"it ends at row {row} of {self._rows}")

    def _read_in_place(self, call: Responses) -> int:
        rest, seconds = self._destination.rest, self._destination.seconds
        if rest is None:
            return 0
        out = rest[: (self._rows - self._next_row) * self._row_bytes]
        return call.read_rows(self._next_row, self._row_bytes, out, seconds)

    def _begin(self, header: Message) -> None:
        self.info = from_message(header.tensor)
        shape, row_axes = self.info.shape, self._exchange.row_axes
        outer = 1 if row_axes is None else len(shape) - row_axes
        if (
            self.info.dtype not in STORAGE
            or not 1 <= outer <= len(shape)
            or min(shape) < 0
            or 0 in shape[outer:]
        ):
            raise malformed(f"it declares {self.info}")
        self.header = header
        self.row_shape = shape[outer:]
        self._rows = math.prod(shape[:outer])
        self._row_bytes = byte_size(TensorInfo(self.info.dtype, self.row_shape))
        self._retry.note_answer()

    def _check(self, response: bytes, row: int) -> Chunk:
        chunk = read_chunk(response) or chunk_of(
            parse_response(self._exchange.method, response).chunk
        )
        if chunk.checksum is None:
            raise malformed(f"row {row} comes with no checksum")
        if not chunk.is_intact():
            raise _DamagedChunk
        count, rest = divmod(len(chunk.data), self._row_bytes)
        if chunk.first_row != row or rest or row + count > self._rows:
            raise malformed(
                f"{len(chunk.data)} bytes at row {chunk.first_row} do not continue "
                f"{self.info} from row {row}"
            )
        return chunk


def chunk_of(message: Message) -> Chunk:
    checksum = read_field(message, "checksum")
    return Chunk(message.first_row, checksum, memoryview(message.data))


def resume_at(first_row: int, header: Message, request: Message) -> None:
    """Makes `request` continue the answer that began with `header`."""
    request.spec.CopyFrom(header.spec)
    request.resume.fingerprint = header.fingerprint
    request.resume.first_row = first_row


class Stream:
    """A result that arrives in pieces, so that it need not fit in memory.

    Iterating gives arrays of whole rows, in order and of about 1 MiB each. Closing
    the stream, or dropping it, cancels the call. The client's `timeout` applies to
    each piece.

    Attributes:
        shape, dtype: Those of the whole result.
        fingerprint: Equal fingerprints mean equal rows at equal positions.
        dropped_rows: How many rows `past_end="truncate"` left out.
    """

    def __init__(self, answer: Answer, retry: Retry, output: Output) -> None:
        self.shape = answer.info.shape
        self.dtype = answer.info.dtype
        self.fingerprint: str = answer.header.fingerprint
        self.dropped_rows: int = answer.header.dropped_rows
        self._answer = answer
        self._retry = retry
        self._output = output
        self._bytes_to_come = byte_size(answer.info)

    @property
    def spec(self) -> Spec:
        """The spec with every default filled in, and a stored version pinned."""
        spec: Spec = from_message(self._answer.header.spec)
        return spec

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Array:
        self._retry.restart_clock()
        piece = next(self._answer.pieces, None)
        if piece is None:
            if self._bytes_to_come:
                # Ending quietly would pass a part of the result for all of it.
                raise FailedPreconditionError(
                    "the stream was closed or failed before its end; make a new call"
                )
            raise StopIteration
        self._bytes_to_come -= len(piece)
        data = allocate(len(piece))
        data.data[:] = piece
        row = TensorInfo(self.dtype, self._answer.row_shape)
        rows = len(piece) // byte_size(row)
        return self._output.wrap(data, TensorInfo(self.dtype, (rows, *row.shape)))

    def close(self) -> None:
        self._answer.pieces.close()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
