"""`Client.plot` and its result. `plot.proto` describes each field."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from posenc._arrays import Array, Input
from posenc._diagnosis import Diagnosis
from posenc._dumps import read_dump, rows_in
from posenc._errors import InvalidArgumentError
from posenc._frames import chunk_requests
from posenc._positions import fit_to_positions, positions_message, to_positions
from posenc._records import make
from posenc._retry import Retry, call_for_all, malformed
from posenc._schemas import message_class
from posenc._settings import PathLike, absolute
from posenc._specs import Spec
from posenc._transport import Request

Kind = Literal["heatmap", "waves", "similarity", "overlay", "error"]


@dataclass(frozen=True)
class Figure:
    """An SVG document. A notebook shows it inline."""

    svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg

    def save(self, file: PathLike) -> None:
        path = absolute(file)
        if path.suffix.lower() != ".svg":
            raise InvalidArgumentError(
                f"file is {str(path)!r}, but a figure is SVG; end the name in .svg"
            )
        try:
            path.write_bytes(self.svg.encode())
        except OSError as error:
            raise InvalidArgumentError(
                f"cannot write {str(path)!r}: {error.strerror}"
            ) from error


def plot(
    retry: Retry,
    subject: Spec | Diagnosis | Array,
    positions: Array | None,
    spec: Spec | None,
    kind: Kind | None,
    **options: Any,
) -> Figure:
    rows = None if positions is None else to_positions(positions)
    tensor = None
    if isinstance(subject, Diagnosis):
        kind = kind or "error"
        options["diagnosis"] = message_class("Diagnosis").FromString(
            subject._serialized
        )
    elif isinstance(subject, Spec):
        if spec is not None:
            raise InvalidArgumentError(
                "the subject is a spec already; pass spec= only with embeddings"
            )
        spec = subject
    else:
        tensor = _one_tensor(subject)
        options["tensor"] = tensor.info
        kind = kind or (None if spec is None else "overlay")
        if isinstance(subject, str | os.PathLike):
            name = os.fsencode(Path(subject).name).decode(errors="replace")
            options["tensor_name"] = options["tensor_name"] or name
    if spec is not None:
        seen = range(rows_in(tensor)) if rows is None and tensor is not None else rows
        spec = fit_to_positions(spec, seen)
    header = make(
        "PlotHeader", kind=kind, spec=spec, positions=positions_message(rows), **options
    )

    def requests() -> Iterator[Request]:
        opening = make("PlotRequest", header=header).SerializeToString()
        if tensor is None:
            return iter([opening])
        outer_axes = max(len(tensor.shape) - 1, 1)
        chunks = chunk_requests(make("PlotRequest"), {"chunk": tensor}, outer_axes)
        return itertools.chain([opening], chunks)

    pieces = call_for_all(retry, "InspectService/Plot", requests)
    try:
        return Figure(b"".join(piece.svg for piece in pieces).decode())
    except UnicodeDecodeError as error:
        raise malformed("the figure is not UTF-8") from error


def _one_tensor(subject: Array) -> Input:
    """Lays cosines and sines out as a RoPE table has them."""
    cosines, *others = read_dump("subject", subject)
    if not others:
        return cosines
    sines = others[0]
    if sines.info != cosines.info:
        raise InvalidArgumentError(
            f"the cosines are {cosines.dtype} {list(cosines.shape)}, and the sines "
            f"{sines.dtype} {list(sines.shape)}; give both the same dtype and shape"
        )
    return cosines.with_values(np.stack([cosines.values, sines.values], axis=-2))
