"""`Client.build_positions`. `position_ids.proto` describes each field."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from posenc._arrays import Array, Input
from posenc._errors import InvalidArgumentError
from posenc._frames import chunk_requests
from posenc._records import Argument, make, read_field
from posenc._schemas import Message
from posenc._stream import Exchange
from posenc._transport import Request, Requests

Advance = Literal["past_all", "past_spatial"]


@dataclass(frozen=True, repr=False)
class VisualSpan(Argument, message="VisualSpan"):
    """An image or a video, counted in tokens after any merging of patches."""

    height: int
    width: int
    _: KW_ONLY
    frames: int | None = None
    seconds_per_frame: float | None = None
    merge_size: int = 0


@dataclass(frozen=True, repr=False)
class Shard(Argument, message="Shard"):
    """One context-parallel rank's share of the tokens."""

    rank: int
    count: int
    _: KW_ONLY
    zigzag: bool = False


@dataclass(frozen=True, repr=False)
class PositionNoise(Argument, message="PositionNoise"):
    """Moves each sequence by up to `max_offset`, and each token by up to `jitter`."""

    seed: int
    _: KW_ONLY
    max_offset: int = 0
    jitter: float = 0.0


@dataclass(frozen=True, eq=False)
class PositionIds:
    """Position ids, and which tokens they are for.

    Attributes:
        ids: int64, or float64 with jitter. They fit `encode(positions=...)`.
        boundaries: For segments, where each begins and the last ends (`cu_seqlens`).
        token_runs: For a shard, which of all the tokens it takes.
        next_position: For spans, the position of the next text token.
    """

    ids: Array
    boundaries: tuple[int, ...]
    token_runs: tuple[range, ...]
    next_position: int | None


def position_ids(ids: Array, header: Message) -> PositionIds:
    return PositionIds(
        ids,
        tuple(header.boundaries),
        tuple(range(run.first, run.first + run.count) for run in header.token_runs),
        read_field(header, "next_position"),
    )


def build_positions(
    mask: Input | None,
    segments: Sequence[int] | Array | None,
    spans: Sequence[int | VisualSpan] | None,
    *,
    offsets: Sequence[int] | Array | None,
    shard: Shard | None,
    noise: PositionNoise | None,
    positions_per_second: float | None,
    advance: Advance | None,
) -> Exchange:
    if sum(source is not None for source in (mask, segments, spans)) != 1:
        raise InvalidArgumentError("give exactly one of mask, segments and spans")
    if spans is None and (positions_per_second is not None or advance is not None):
        raise InvalidArgumentError("positions_per_second and advance need spans")
    if mask is not None and len(mask.shape) not in (1, 2):
        raise mask.wrong_shape("use [seq] or [batch, seq]")
    header = make(
        "BuildPositionsHeader",
        mask=mask and mask.info,
        segments=None if segments is None else make("PackedSegments", lengths=segments),
        offsets=offsets,
        shard=shard,
        noise=noise,
    )
    if spans is not None:
        media = make(
            "MediaSpans",
            spans=map(_span_message, spans) if isinstance(spans, Iterable) else spans,
            positions_per_second=positions_per_second,
            advance=advance,
        )
        header.MergeFrom(make("BuildPositionsHeader", spans=media))
    opening = make("BuildPositionsRequest", header=header).SerializeToString()

    def start(_header: Message | None, _row: int) -> tuple[int, Requests]:
        # Equal requests give equal ids, so a broken call is repeated whole.
        chunks: Iterable[Request] = ()
        if mask is not None:
            chunks = chunk_requests(
                make("BuildPositionsRequest"), {"chunk": mask}, len(mask.shape)
            )
        return 0, itertools.chain([opening], chunks)

    row_axes = 0 if spans is None else 1
    return Exchange("EncodingService/BuildPositions", start, row_axes)


def _span_message(span: int | VisualSpan) -> Message:
    if isinstance(span, VisualSpan):
        return make("MediaSpan", visual=span)
    return make("MediaSpan", text_tokens=span)
