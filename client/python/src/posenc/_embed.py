"""The requests of `Client.embed`."""

import itertools
from typing import Literal

import numpy as np

from posenc._arrays import Array, DtypeLike, Input, dtype_name
from posenc._errors import InvalidArgumentError
from posenc._frames import chunk_requests
from posenc._records import make
from posenc._schemas import Message
from posenc._specs import Learned, Spec
from posenc._store import TableVersion
from posenc._stream import Exchange, resume_at
from posenc._transport import Requests

Padding = Literal["counted", "skipped"]

# A stored table's name, for its latest version, or one version of it.
Vocabulary = str | Learned | TableVersion


def embed(
    tokens: Input,
    vocabulary: Vocabulary,
    spec: Spec | None,
    mask: Array | None,
    token_types: Array | None,
    starts: Array | None,
    dtype: DtypeLike,
    scale: float | None,
    padding: Padding | None,
) -> Exchange:
    if len(tokens.require_integers().shape) not in (1, 2):
        raise tokens.wrong_shape("use [seq] or [batch, seq]")
    if isinstance(vocabulary, Learned) and vocabulary not in (
        spec,
        Learned(vocabulary.name, vocabulary.version, digest=vocabulary.digest),
    ):
        raise InvalidArgumentError(
            f"vocabulary is {vocabulary!r}, but only its name, version and digest "
            "count there; for the rest to apply to positions, pass it as spec too"
        )
    fields = {"tokens": tokens}
    if mask is not None:
        fields["mask"] = Input.of("mask", mask)
    if token_types is not None:
        fields["token_types"] = Input.of("token_types", token_types).require_integers()
    for source in fields.values():
        if source.shape != tokens.shape:
            raise source.wrong_shape(f"use that of the tokens, {list(tokens.shape)}")
    if starts is not None:
        starts = Input.of("starts", starts).require_integers()
        sequences = tokens.shape[:-1] or (1,)
        if starts.shape not in ((), sequences):
            raise starts.wrong_shape(
                f"give one for each of the {sequences[0]} sequences"
            )
        starts = np.broadcast_to(starts.values, sequences)
    header = make(
        "EmbedHeader",
        vocabulary=_vocabulary_message(vocabulary),
        spec=spec,
        dtype=dtype_name(dtype),
        scale=scale,
        padding=padding,
        sequence_starts=starts,
        **{name: source.info for name, source in fields.items()},
    )

    def start(result: Message | None, row: int) -> tuple[int, Requests]:
        # A position depends on the padding before it, so a sequence starts over.
        sequence = first_row = 0
        if result is not None:
            kept_tokens = result.tensor.shape[-2]
            sequence = row and row // kept_tokens
            first_row = sequence * kept_tokens
            header.vocabulary.CopyFrom(result.vocabulary)
            resume_at(first_row, result, header)
        return first_row, itertools.chain(
            [make("EmbedRequest", header=header).SerializeToString()],
            chunk_requests(
                make("EmbedRequest"),
                fields,
                len(tokens.shape),
                sequence * tokens.shape[-1],
            ),
        )

    return Exchange("EncodingService/Embed", start, row_axes=1)


def _vocabulary_message(table: Vocabulary) -> Message:
    if isinstance(table, Learned | TableVersion):
        return make(
            "Vocabulary", name=table.name, version=table.version, digest=table.digest
        )
    return make("Vocabulary", name=table)
