"""The store of learned tables. `store_service.proto` describes each field."""

import builtins
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, cast

from posenc._arrays import Array, DtypeLike, Input, byte_size, dtype_name
from posenc._descriptions import TensorInfo
from posenc._errors import InvalidArgumentError
from posenc._frames import chunk_requests
from posenc._positions import fit_to_positions
from posenc._records import Argument, Record, from_message, make
from posenc._retry import Retry, call_for_all, call_unary
from posenc._schemas import Message
from posenc._specs import Learned, Resampling, Role, Spec
from posenc._stream import Progress, check_progress
from posenc._transport import Request, Transport


@dataclass(frozen=True, repr=False, kw_only=True)
class RowRules(Argument, message="RowRules"):
    """How a model reads its tables. With nothing set, token k reads row k."""

    offset: int = 0
    padding_row: int | None = None
    padding_token_id: int | None = None
    class_rows: int = 0
    grid: Sequence[int] = ()
    token_scale: float | None = None
    types_index_tokens: bool = False


@dataclass(frozen=True)
class RoleTensor(Record, message="RoleTensor"):
    """One tensor of a stored version."""

    role: Role
    info: TensorInfo


@dataclass(frozen=True)
class TableVersion(Record, message="TableVersion"):
    """One immutable version of a stored table."""

    name: str
    version: int
    digest: str
    tensors: tuple[RoleTensor, ...]
    rules: RowRules
    capacity: int
    source: str
    create_time: str
    problem: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", self.rules or RowRules())

    @property
    def spec(self) -> Learned:
        """The spec of exactly this version, which the disk cache serves offline."""
        return Learned(self.name, self.version, digest=self.digest)


class Store:
    """The learned tables: `client.store`.

    The calls that add a version share these arguments. Each is safe to retry.

    Args:
        if_latest: Raise `ConflictError` unless this is the latest version. Zero
            stands for a table with no version.
        standalone: Carry over neither tensors nor rules from the latest version.
        rules: They replace the latest version's as a whole.
        source: Free text that says where the values came from.
        request_id: Calls with the same id add one version between them, also from
            different processes.
    """

    def __init__(self, connection: Transport) -> None:
        self._connection = connection

    def create(
        self,
        name: str,
        rows: int,
        dim: int | None = None,
        *,
        values: Literal["normal", "zeros"] | Spec = "normal",
        seed: int = 0,
        stddev: float | None = None,
        dtype: DtypeLike = None,
        role: Role = "position",
        rules: RowRules | None = None,
        standalone: bool = False,
        if_latest: int | None = None,
        source: str = "",
        request_id: str | None = None,
    ) -> TableVersion:
        """Adds a version that the server fills: at random, with zeros or by a spec."""
        target = _target(name, request_id, if_latest, source, rules, standalone)
        request = make(
            "CreateTableRequest",
            target=target,
            role=role,
            rows=rows,
            dtype=dtype_name(dtype),
        )
        if isinstance(values, Spec) != (dim is None):
            raise InvalidArgumentError(
                f"dim is {dim}; give it unless values is a spec, which has its own"
            )
        if isinstance(values, Spec):
            fill = {"spec": fit_to_positions(values, range(request.rows))}
        elif not isinstance(values, str) or values not in ("normal", "zeros"):
            raise InvalidArgumentError(
                "values is not 'normal', 'zeros' or a spec; to store an array, publish"
            )
        elif values == "normal":
            fill = {"normal": make("NormalValues", dim=dim, seed=seed, stddev=stddev)}
        else:
            fill = {"zeros": make("ZeroValues", dim=dim)}
        if "normal" not in fill and (seed or stddev is not None):
            raise InvalidArgumentError(
                f"seed and stddev are for values='normal', not {values!r}; drop them"
            )
        request.MergeFrom(make("CreateTableRequest", **fill))
        return self._version_from("CreateTable", request)

    def publish(
        self,
        name: str,
        position: Array | None = None,
        *,
        token: Array | None = None,
        token_type: Array | None = None,
        rules: RowRules | None = None,
        standalone: bool = False,
        if_latest: int | None = None,
        source: str = "",
        request_id: str | None = None,
        progress: Progress | None = None,
    ) -> TableVersion:
        """Adds a version with these tensors, each of the shape `[rows, dim]`.

        Args:
            progress: Called with the bytes sent and the total bytes. They are equal
                only once the version is stored.
        """
        check_progress(progress)
        given = {"position": position, "token": token, "token_type": token_type}
        tensors = {
            role: _matrix(role, array)
            for role, array in given.items()
            if array is not None
        }
        if not tensors and rules is None:
            raise InvalidArgumentError(
                "there is nothing to publish; give position, token, token_type or rules"
            )
        total = sum(byte_size(tensor.info) for tensor in tensors.values())
        meter = _Meter(total, progress)
        header = make(
            "PublishTableHeader",
            target=_target(name, request_id, if_latest, source, rules, standalone),
            tensors=[
                make("RoleTensor", role=role, info=tensor.info)
                for role, tensor in tensors.items()
            ],
        )

        def requests() -> Iterator[Request]:
            meter.sent = 0
            yield make("PublishTableRequest", header=header).SerializeToString()
            for role, tensor in tensors.items():
                label = make("PublishTableRequest", role=role)
                yield from chunk_requests(label, {"chunk": tensor}, 1, sent=meter.add)

        [response] = call_for_all(
            Retry(self._connection), "StoreService/PublishTable", requests, meter.report
        )
        if progress is not None:
            progress(total, total)
        version: TableVersion = from_message(response.version)
        return version

    def resize(
        self,
        name: str,
        shape: int | Sequence[int] | Resampling,
        *,
        from_name: str = "",
        from_version: int = 0,
        if_latest: int | None = None,
        source: str = "",
        request_id: str | None = None,
    ) -> TableVersion:
        """Adds a version whose position rows are another's, interpolated.

        `shape` is a length, a `(height, width)`, or a `Resampling` with a filter.
        """
        if not isinstance(shape, Resampling):
            is_list = isinstance(shape, Sequence) or getattr(shape, "ndim", 0) > 0
            shape = Resampling(cast(Sequence[int], shape if is_list else [shape]))
        request = make(
            "ResizeTableRequest",
            target=_target(name, request_id, if_latest, source),
            from_name=from_name,
            from_version=from_version,
            resampling=shape,
        )
        return self._version_from("ResizeTable", request)

    def get(self, name: str, version: int = 0) -> TableVersion:
        """Describes a version, by default the latest."""
        request = make("GetVersionRequest", name=name, version=version)
        return self._version_from("GetVersion", request)

    def list(self, name: str = "") -> builtins.list[TableVersion]:
        """The versions of one table or of all, by name and then by number."""
        request = make("ListVersionsRequest", name=name)
        versions = []
        while True:
            page = self._call("ListVersions", request)
            versions += [from_message(version) for version in page.versions]
            if not page.next_page_token:
                return versions
            request.page_token = page.next_page_token

    def delete(self, name: str, version: int) -> None:
        """Deletes one version. Its number is never used again."""
        request = make("DeleteVersionRequest", name=name, version=version)
        self._call("DeleteVersion", request)

    def _call(self, method: str, request: Message) -> Message:
        return call_unary(Retry(self._connection), f"StoreService/{method}", request)

    def _version_from(self, method: str, request: Message) -> TableVersion:
        version: TableVersion = from_message(self._call(method, request).version)
        return version


class _Meter:
    """gRPC's thread counts an upload's bytes, and the caller's reports them."""

    def __init__(self, total: int, progress: Progress | None) -> None:
        self.sent = self._reported = 0
        self._total = total
        self._progress = progress

    def add(self, size: int) -> None:
        self.sent += size

    def report(self) -> None:
        """A repeated upload starts from zero, but what is reported never falls."""
        sent = min(self.sent, self._total - 1)
        if self._progress is not None and sent > self._reported:
            self._reported = sent
            self._progress(sent, self._total)


def _target(
    name: str,
    request_id: str | None,
    if_latest: int | None,
    source: str,
    rules: RowRules | None = None,
    standalone: bool = False,
) -> Message:
    return make(
        "NewVersion",
        name=name,
        request_id=request_id or uuid.uuid4().hex,
        if_latest=if_latest,
        standalone=standalone,
        rules=rules,
        source=source,
    )


def _matrix(role: str, array: Array) -> Input:
    tensor = Input.of(role, array).require_floats()
    values = tensor.values
    while values.ndim > 2 and len(values) == 1:  # As ViT's [1, rows, dim].
        values = values[0]
    if values.ndim != 2:
        raise tensor.wrong_shape("use [rows, dim]")
    return tensor.with_values(values)
