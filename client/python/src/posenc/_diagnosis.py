"""`Client.diagnose` and its result. `diagnosis.proto` describes each field."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from posenc._arrays import Array, Input
from posenc._display import card, short
from posenc._dumps import read_dump, rows_in
from posenc._errors import InvalidArgumentError
from posenc._frames import chunk_requests
from posenc._positions import (
    MAX_LISTED_COORDINATES,
    Positions,
    fit_to_positions,
    positions_message,
    to_numbers,
)
from posenc._records import Record, make, read_field
from posenc._retry import Retry, call
from posenc._schemas import Message
from posenc._specs import Spec, axes_of, lacks_seq_len, spec_message
from posenc._transport import Request


@dataclass(frozen=True)
class Finding(Record, message="Finding"):
    """One problem, such as "position_offset". `fitted` has its estimated values."""

    code: str
    message: str
    equivalent_codes: tuple[str, ...]
    first_row: int | None
    first_channel: int | None
    max_error: float | None
    fitted: dict[str, float] = field(hash=False)
    first_index: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class TableHealth(Record, message="TableHealth"):
    """The state of a table that follows no formula, such as a learned one."""

    zero_rows: int
    constant_rows: int
    duplicate_rows: int
    non_finite_rows: int
    untrained_rows: int
    rows_per_entry: int
    norms: tuple[float, ...] = field(repr=False)
    neighbour_similarities: tuple[float, ...] = field(repr=False)


@dataclass(frozen=True)
class Diagnosis:
    """What a table, or a pair of embeddings, turned out to be.

    It is true if the verdict is "ok", and prints as a report.

    Attributes:
        findings: The problems, most important first.
        spec: What the subject was compared with, given or identified.
        fitted_spec: The spec that reproduces the subject, if one does.
        precision: The narrowest dtype that holds every value of the subject.
    """

    verdict: Literal["ok", "fault", "unknown"]
    summary: str
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    spec: Spec | None
    fitted_spec: Spec | None
    precision: str | None
    max_error: float | None
    health: TableHealth | None
    encoding_to_embedding_ratio: float | None
    # The whole answer, error map included, for `Client.plot` to send back.
    _serialized: bytes = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.verdict == "ok"

    def __str__(self) -> str:
        sentences = [self.summary, *map(str, self.findings), *self.notes]
        return "\n".join(dict.fromkeys(sentences))

    def __repr__(self) -> str:
        codes = ", ".join(finding.code for finding in self.findings)
        return f"<Diagnosis {self.verdict}{codes and ': '}{codes}>"

    def _repr_html_(self) -> str:
        rows: list[tuple[str, object]] = [
            *((finding.code, finding.message) for finding in self.findings),
            *(("Note", note) for note in self.notes),
            ("Compared with", self.spec and short(self.spec, 400)),
            ("Reproduced by", self.fitted_spec and short(self.fitted_spec, 400)),
        ]
        repeats = any(self.summary == finding.message for finding in self.findings)
        return card(f"Verdict: {self.verdict}.", "" if repeats else self.summary, rows)


def diagnose(
    retry: Retry,
    subject: Array,
    spec: Spec | None,
    positions: Array | None,
    *,
    before: Array | None,
    against: Array | None,
    table: Array | None,
    from_positions: Array | None,
    tolerance: float | None,
    seq_axis: int | None,
    scale: float | None,
) -> Diagnosis:
    given = {"subject": subject, "before": before, "against": against}
    given["learned_table"] = table
    dumps: dict[str, Input] = {}
    for role, dump in given.items():
        if dump is not None:
            parts = read_dump(role, dump)
            dumps.update(zip((role, f"{role}_sines"), parts, strict=False))
    if subject is None:
        raise InvalidArgumentError("subject is None; give a table or embeddings")
    if "before" in dumps and {"before_sines", "subject_sines"} & dumps.keys():
        raise InvalidArgumentError(
            "with before, give one real array on each side, and not a pair"
        )
    if against is not None and before is not None:
        raise InvalidArgumentError(
            "pass either against= (to compare two tables) or before= (to check "
            "embeddings), not both"
        )
    if against is not None and spec is not None:
        raise InvalidArgumentError(
            "pass either against= (to compare two tables) or spec= or model= (to check "
            "against a formula), not both"
        )
    header = make(
        "DiagnoseHeader",
        spec=spec,
        tolerance=tolerance,
        seq_axis=seq_axis,
        scale=scale,
        want_error_map=True,
    )
    rows = None if positions is None else _listed(positions, spec, "before" in dumps)
    old = None
    if from_positions is not None:
        old = np.asarray(_listed(from_positions, spec, True, "from_positions"))
        dumps["from_positions"] = Input.of("from_positions", old)
    if spec is not None and lacks_seq_len(spec):
        seen = range(_length(dumps, seq_axis)) if rows is None else rows
        if old is not None:
            seen = np.append(seen, old)
        header.spec.CopyFrom(spec_message(fit_to_positions(spec, seen)))
    if isinstance(rows, np.ndarray) and rows.size > MAX_LISTED_COORDINATES:
        dumps["positions"] = Input.of("positions", rows)
    elif rows is not None:
        header.positions.CopyFrom(positions_message(rows))
    header.dumps.extend(
        make("Dump", role=role, info=dump.info) for role, dump in dumps.items()
    )

    def requests() -> Iterator[Request]:
        return itertools.chain(
            [make("DiagnoseRequest", header=header).SerializeToString()],
            *(
                chunk_requests(
                    make("DiagnoseRequest", role=role),
                    {"chunk": dump},
                    max(len(dump.shape) - 1, 1),
                )
                for role, dump in dumps.items()
            ),
        )

    return _from_answer(call(retry, "InspectService/Diagnose", requests).diagnosis)


def _from_answer(answer: Message) -> Diagnosis:
    names = [member.name for member in fields(Diagnosis) if member.repr]
    values = {name: read_field(answer, name) for name in names}
    return Diagnosis(**values, _serialized=answer.SerializeToString())


def _listed(
    value: Array, spec: Spec | None, of_embeddings: bool, name: str = "positions"
) -> Positions:
    """Flattens `[batch, seq]`, as models keep their position ids."""
    positions = to_numbers(name, value)
    if isinstance(positions, range) or positions.ndim == 1:
        return positions
    last = positions.shape[-1]
    if spec is not None:
        has_coordinates = last == axes_of(spec)
    else:
        has_coordinates = positions.ndim > 2 or not (
            of_embeddings or len(positions) == 1
        )
    listed: NDArray[Any] = positions.reshape(-1)
    return listed.reshape(-1, last) if has_coordinates and last else listed


def _length(dumps: dict[str, Input], seq_axis: int | None) -> int:
    """How many positions the subject has, for a scaling that depends on that."""
    subject = dumps["subject"]
    if "before" not in dumps:
        return rows_in(subject)
    rank = len(subject.shape)
    axis = -2 if seq_axis is None else seq_axis
    if (seq_axis is None and rank == 4) or not -rank <= axis < rank:
        raise subject.wrong_shape(
            "the scaling depends on the sequence's length, so give its axis as seq_axis"
        )
    return subject.shape[axis]
