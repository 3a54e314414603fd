"""The requests of `Client.encode`."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from posenc._arrays import Array, Input, Output
from posenc._direct import Writer, write_all
from posenc._errors import InvalidArgumentError
from posenc._frames import chunk_requests
from posenc._out import Out
from posenc._positions import (
    MAX_LISTED_COORDINATES,
    Positions,
    fit_to_positions,
    positions_message,
    to_numbers,
)
from posenc._records import make
from posenc._retry import Retry
from posenc._schemas import Message
from posenc._specs import (
    Grid,
    Rotary,
    Sinusoidal,
    Spec,
    axes_of,
    lacks_seq_len,
    spec_bytes,
    spec_message,
)
from posenc._stream import Exchange, Progress, receive, resume_at
from posenc._transport import Requests

Mode = Literal["add", "concat", "rotate"]

_ENCODE = "EncodingService/Encode"


class _Layout:
    """Which axes of the embeddings are the sequence and the batch."""

    def __init__(self, x: Input, seq_axis: int | None) -> None:
        rank = len(x.shape)
        if not 2 <= rank <= 4:
            raise x.wrong_shape(
                "use two to four axes, such as [seq, dim] or [batch, seq, dim]"
            )
        given = -2 if seq_axis is None else seq_axis
        self.seq_axis = given + rank if given < 0 else given
        if not 0 <= self.seq_axis < rank - 1:
            raise x.wrong_shape(
                f"seq_axis is {given}, so choose one from 0 to {rank - 2}, since the "
                "last holds the channels"
            )
        self.outer = x.shape[:-1]
        self.length = self.outer[self.seq_axis]
        self.batch_axis = None if rank == 2 else int(self.seq_axis == 0)
        self.batch = 1 if self.batch_axis is None else self.outer[self.batch_axis]
        self.batch_first = self.batch_axis != 1
        # The shape of an array with a number for each token.
        self.tokens = (self.batch, self.length)[:: 1 if self.batch_first else -1]

    def spread(self, positions: NDArray[Any]) -> NDArray[Any]:
        """Views positions of the shape [*tokens, axes] as one for each row."""
        axes = positions.shape[-1]
        shape = [1] * len(self.outer)
        shape[self.seq_axis] = self.length
        if self.batch_axis is not None:
            shape[self.batch_axis] = positions.shape[0 if self.batch_first else 1]
        return np.broadcast_to(positions.reshape(*shape, axes), (*self.outer, axes))

    def for_all(self, shared: NDArray[Any]) -> NDArray[Any]:
        """Gives [seq, axes] a batch axis of length one."""
        return np.expand_dims(shared, 0 if self.batch_first else 1)

    def input_row(self, result_row: int, kept_tokens: int) -> int:
        """The row that becomes `result_row` if each sequence is truncated."""
        stride = math.prod(self.outer[self.seq_axis + 1 :])
        if result_row == 0:
            return 0
        periods, rest = divmod(result_row, kept_tokens * stride)
        return periods * self.length * stride + rest


@dataclass(frozen=True)
class Request:
    """An Encode call. `fields` has the data to send, by its field in a request."""

    header: Message
    fields: dict[str, Input]
    layout: _Layout

    def exchange(self) -> Exchange:
        def start(result: Message | None, row: int) -> tuple[int, Requests]:
            first, layout = 0, self.layout
            if result is not None:
                resume_at(row, result, self.header)
                first = layout.input_row(row, result.tensor.shape[layout.seq_axis])
            chunks = chunk_requests(
                make("EncodeRequest"), self.fields, len(layout.outer), first
            )
            return row, itertools.chain([self._opening()], chunks)

        return Exchange(_ENCODE, start, row_axes=1)

    def result(
        self, retry: Retry, output: Output | Out, progress: Progress | None
    ) -> Array:
        """The whole result, which an engine in this process writes with no copy."""
        engine = retry.engine
        sources = self.fields.values()
        if engine is None or not all(source.is_cheap_to_view for source in sources):
            return receive(retry, self.exchange()).result(output, progress)
        arrays = {name: source.contiguous() for name, source in self.fields.items()}
        inputs = arrays["chunk"], arrays.get("positions", np.empty(0))
        writer = Writer(retry, _ENCODE, engine.native.apply, self._opening(), *inputs)
        data = output.buffer(writer.info)
        write_all([writer], data, progress)
        return output.wrap(data, writer.info)

    def _opening(self) -> bytes:
        opening: bytes = make("EncodeRequest", header=self.header).SerializeToString()
        return opening


def encode(
    x: Input,
    spec: Spec,
    positions: Array | None,
    starts: Array | None,
    mode: Mode | None,
    scale: float,
    seq_axis: int | None,
    inverse: bool,
) -> Request:
    serialized_spec = spec_bytes(spec)
    header = make(
        "EncodeHeader",
        input=x.require_floats().info,
        mode=mode,
        scale=scale,
        seq_axis=seq_axis,
        inverse=inverse,
    )
    header.spec.MergeFromString(serialized_spec)
    layout = _Layout(x, seq_axis)
    _check_width(x, spec, mode)
    if positions is not None and starts is not None:
        raise InvalidArgumentError("positions and starts are both given; give one")
    if starts is not None:
        placed, per_row = _place_starts(starts, layout, header)
    elif positions is not None:
        placed, per_row = _place(positions, axes_of(spec), layout, header)
    else:
        _check_whole_grid(x, spec, layout)
        placed, per_row = range(layout.length), None
    if lacks_seq_len(spec):
        header.spec.CopyFrom(spec_message(fit_to_positions(spec, placed)))

    fields = {"chunk": x}
    if per_row is not None:
        fields["positions"] = Input.of("positions", layout.spread(per_row))
        shape = (math.prod(layout.outer), per_row.shape[-1])
        header.token_positions.CopyFrom(
            make("TensorInfo", dtype=fields["positions"].dtype, shape=shape)
        )
    return Request(header, fields, layout)


def move(
    x: Input,
    spec: Spec,
    old: Array,
    new: Array | None,
    starts: Array | None,
    seq_axis: int | None,
    inverse: bool,
) -> tuple[Spec, NDArray[Any]]:
    """The spec and the positions that move rotated keys from `old` to `new`."""
    if not isinstance(spec, Rotary):
        raise InvalidArgumentError(
            "from_positions is for keys that RoPE rotated; give a posenc.Rotary spec"
        )
    if inverse:
        raise InvalidArgumentError(
            "from_positions already undoes the old rotation; leave out inverse"
        )
    if new is not None and starts is not None:
        raise InvalidArgumentError("positions and starts are both given; give one")
    layout = _Layout(x, seq_axis)
    steps = layout.for_all(np.arange(layout.length))
    if starts is not None:
        new = np.expand_dims(_firsts(starts, layout), int(layout.batch_first)) + steps
    before, after = (
        _for_each_token(name, value, axes_of(spec), layout)
        for name, value in [
            ("from_positions", old),
            ("positions", steps if new is None else new),
        ]
    )
    sized = cast(Rotary, fit_to_positions(spec, np.append(before, after)))
    moves = after - before
    return replace(sized, amplitude=1), moves[..., 0] if moves.shape[-1] == 1 else moves


def _check_width(x: Input, spec: Spec, mode: Mode | None) -> None:
    """Only the server knows the width of a stored table."""
    width = x.shape[-1]
    if isinstance(spec, Rotary):
        name, wanted, other_fix = "head_dim", spec.head_dim, ""
    elif isinstance(spec, Sinusoidal | Grid) and mode in (None, "add"):
        blocks = spec.axes if isinstance(spec, Grid) else [spec]
        name, wanted = "width", sum(block.dim for block in blocks)
        other_fix = ', or use mode="concat"'
    else:
        return
    if width != wanted:
        raise x.wrong_shape(
            f"its width is {width}, but the encoding's {name} is {wanted}, so make "
            f"them equal{other_fix}"
        )


def _check_whole_grid(x: Input, spec: Spec, layout: _Layout) -> None:
    # The first rows of a grid are not the rows of a smaller one.
    if not isinstance(spec, Grid) or not all(axis.length for axis in spec.axes):
        return
    tokens = spec.class_rows + math.prod(axis.length or 0 for axis in spec.axes)
    if layout.length != tokens:
        raise x.wrong_shape(
            f"that is {layout.length} tokens, but the grid has {tokens}, so make them "
            "equal, or give positions"
        )


# Each of these puts a placement into the header, or returns positions to stream, of
# the shape [*tokens, axes]. The first result holds the largest position.
_Placement = tuple[Positions, NDArray[Any] | None]


def _firsts(starts: Array, layout: _Layout) -> NDArray[Any]:
    given = Input.of("starts", starts).require_integers()
    if given.shape not in ((), (layout.batch,)):
        raise given.wrong_shape(f"give one for each of the {layout.batch} sequences")
    return np.asarray(
        to_numbers("starts", np.broadcast_to(given.values, (layout.batch,)))
    )


def _place_starts(starts: Array, layout: _Layout, header: Message) -> _Placement:
    firsts = _firsts(starts, layout)
    if layout.batch <= MAX_LISTED_COORDINATES:
        header.sequence_starts.CopyFrom(make("SequenceStarts", starts=firsts))
        return firsts + (layout.length - 1), None
    each = firsts[:, None] + np.arange(layout.length)
    return each, (each if layout.batch_first else each.T)[..., None]


def _is_shared(name: str, positions: Positions, axes: int, layout: _Layout) -> bool:
    """Whether they are for all sequences, and not for each token."""
    shape = (len(positions),) if isinstance(positions, range) else positions.shape
    one_sequence = (1, layout.length)[:: 1 if layout.batch_first else -1]
    is_shared = shape in ((layout.length,), (layout.length, axes))
    is_each = shape[:2] in (layout.tokens, one_sequence) and shape[2:] in ((), (axes,))
    if is_shared and is_each and axes > 1:
        raise InvalidArgumentError(
            f"{name} has the shape {list(shape)}, which could be one number for "
            f"each token, or {axes} coordinates that all sequences share; give each "
            "token all its coordinates, on a third axis"
        )
    if not is_shared and not is_each:
        raise InvalidArgumentError(
            f"{name} has the shape {list(shape)}, but the sequences have "
            f"{layout.length} tokens; use [{layout.length}] for all of them or "
            f"{list(layout.tokens)} for each token"
            + (f", with a last axis of {axes}" if axes > 1 else "")
        )
    return is_shared


def _for_each_token(
    name: str, value: Array, axes: int, layout: _Layout
) -> NDArray[Any]:
    """An array that broadcasts to [*tokens, axes]."""
    positions = np.asarray(to_numbers(name, value))
    if _is_shared(name, positions, axes, layout):
        positions = layout.for_all(positions)
    return positions if positions.ndim == 3 else positions[..., None]


def _place(value: Array, axes: int, layout: _Layout, header: Message) -> _Placement:
    positions = to_numbers("positions", value)
    is_shared = _is_shared("positions", positions, axes, layout)
    if isinstance(positions, range) or (
        is_shared and positions.size <= MAX_LISTED_COORDINATES
    ):
        header.shared_positions.CopyFrom(positions_message(positions))
        return positions, None
    each = layout.for_all(positions) if is_shared else positions
    return positions, each if each.ndim == 3 else each[..., None]
