"""A trainable table that starts from the store and goes back to it."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from posenc._client import Client
from posenc._errors import (
    ConflictError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
)
from posenc._files import load
from posenc._retry import is_spent_request_id
from posenc._settings import PathLike, absolute
from posenc._specs import Learned
from posenc._store import RowRules, Store, TableVersion
from posenc.torch import _apply, _distributed, _tokens
from posenc.torch._fixed import Device
from posenc.torch._table import check_client, connected, name_of


class LearnedEncoding(nn.Module):
    """Computes `x * scale + weight[position]`, where `weight` is a parameter.

    Under `torch.distributed`, the first rank of `group` finds the latest version for
    all, so each must build the module. With `version` or `file`, none waits.

    Args:
        name: The stored table, or a spec that pins it, such as `TableVersion.spec`.
        max_length: By default the table's capacity, which it may not exceed.
        version: By default the latest.
        dim: If given, the table must be this wide.
        create: If there is no such table, add one of `max_length` seeded normal rows
            that are `dim` wide.
        file: Start from the .safetensors that `posenc store export` wrote. Only
            `publish` needs a server then.
        scale, mode, seq_axis: As in `SinusoidalEncoding`.
        client: By default `posenc.Client()`.
        group: The ranks that build this module. By default all.

    Attributes:
        weight: All the stored rows. Position p reads `weight[p + offset]`.
        version: The one that it started from or last published; 0 for a file.
    """

    def __init__(
        self,
        name: str | Learned,
        max_length: int | None = None,
        *,
        version: int | None = None,
        dim: int | None = None,
        create: bool = False,
        file: PathLike | None = None,
        scale: float = 1.0,
        mode: _tokens.Mode = "add",
        seq_axis: int = -2,
        client: Client | None = None,
        group: "torch.distributed.ProcessGroup | None" = None,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        dtype = dtype or torch.get_default_dtype()
        _tokens.check_dtype("dtype", dtype)
        _tokens.check_combination(mode, scale)
        seq_axis = _tokens.check_int("seq_axis", seq_axis)
        check_client(client)
        if max_length is not None or create:
            max_length = _tokens.check_length("max_length", max_length)
        if dim is not None or create:
            dim = _tokens.check_length("dim", dim)
        wanted = name if isinstance(name, Learned) else Learned(name, version or 0)
        if wanted != Learned(
            wanted.name, version or wanted.version, digest=wanted.digest
        ):
            raise InvalidArgumentError(
                f"name is {wanted!r}; use a spec with only a name, a version and a "
                "digest, and give no other version"
            )
        name, version = wanted.name, wanted.version
        if bool(version) + create + (file is not None) > 1:
            raise InvalidArgumentError("give only one of version, create and file")

        if file is None:
            with connected(client) as service:

                def find() -> tuple[Learned, int]:
                    shape = (max_length, dim) if create and max_length and dim else None
                    return _find_version(service, wanted, shape)

                spec, capacity = find() if version else _distributed.agree(find, group)
                raw = dataclasses.replace(spec, raw_tensor="position")
                self._first_rows = service.table(
                    raw, None, name_of(dtype), framework="torch"
                )
            self.version = spec.version
            self.offset = len(self._first_rows) - capacity
        else:
            self._first_rows, self.offset = _read_export(file)
            self.version = 0

        self.name = name
        self.dim = self._first_rows.shape[1]
        self.max_length = max_length or self.capacity
        self.scale = float(scale)
        self.mode: _tokens.Mode = mode
        self.seq_axis = seq_axis
        self._client = client
        if dim not in (None, self.dim):
            raise InvalidArgumentError(f"dim is {dim}, but {name!r} is {self.dim} wide")
        if self.max_length > self.capacity:
            raise OutOfRangeError(
                f"max_length is {max_length}, but {name!r} has {self.capacity} "
                f"positions; run `posenc store resize {name} --length {max_length}`"
            )
        self.weight = nn.Parameter(
            torch.empty(self._first_rows.shape, device=device, dtype=dtype)
        )
        self.reset_parameters()

    @property
    def capacity(self) -> int:
        """How many positions the table has rows for."""
        return len(self._first_rows) - self.offset

    def reset_parameters(self) -> None:
        """Goes back to the rows that it was built with. It makes no call."""
        if not self.weight.is_meta:
            _distributed.fill(self.weight, self._first_rows)

    def forward(
        self, x: Tensor, positions: Tensor | None = None, *, start: int = 0
    ) -> Tensor:
        """Encodes `x` at `positions`, [seq] or [batch, seq], or from `start` on."""
        width = self.dim if self.mode == "add" else None
        axis = _tokens.find_seq_axis(x, self.seq_axis, width)
        if positions is None:
            end = _tokens.end_of_run(start, x.shape[axis])
            self._check_end(end)
            first = end - x.shape[axis]
            rows = self.weight[self.offset + first : self.offset + end]
        else:
            _tokens.check_positions(positions, start, x, axis)
            if torch.compiler.is_compiling():
                positions = _tokens.checked_in_graph(positions, self.max_length)
            else:
                self._check_end(_tokens.end_of(positions))
            indices = positions.to(self.weight.device) + self.offset
            rows = nn.functional.embedding(indices, self.weight)
        rows = _tokens.align(rows.to(x.dtype), x, axis)
        return _apply.combine(x, rows, self.mode, self.scale)

    def publish(
        self, name: str | None = None, *, if_latest: int | None = None, source: str = ""
    ) -> TableVersion:
        """Adds `weight` to the store, in its present dtype and with the table's rules.

        One rank is enough, and ranks with equal weights add one version between them.
        Under `fully_shard` every rank must call it, since it gathers the shards.

        Args:
            name: By default the table that it started from.
            if_latest: Raise `ConflictError` unless this is the latest version.
            source: Free text that says where the values came from.
        """
        name = name or self.name
        if self.weight.shape != self._first_rows.shape or self.weight.is_meta:
            raise FailedPreconditionError(
                f"weight is {list(self.weight.shape)} on {self.weight.device}, not the "
                f"{list(self._first_rows.shape)} values of the table; load it first, "
                "or under FullyShardedDataParallel publish inside summon_full_params"
            )
        # FSDP could not free memory that NumPy has viewed, so this is a copy.
        rows = (
            _distributed.gather(self.weight.detach()).to("cpu", copy=True).contiguous()
        )
        identity = hashlib.sha256(f"{self.name}@{self.version} {rows.dtype}".encode())
        identity.update(rows.view(torch.uint8).numpy().data)
        with connected(self._client) as service:
            rules = self._rules(service.store)
            while True:
                try:
                    published = service.store.publish(
                        name,
                        rows,
                        rules=rules,
                        if_latest=if_latest,
                        source=source,
                        request_id=identity.hexdigest(),
                    )
                    break
                except ConflictError as error:
                    if not is_spent_request_id(error):
                        raise
                identity.update(b"+")  # Every rank comes to the same next id.
        if name == self.name:
            self.version = published.version
        return published

    def extra_repr(self) -> str:
        return (
            f"{self.name!r}, version={self.version}, dim={self.dim}, "
            f"max_length={self.max_length}"
        )

    def _check_end(self, end: int) -> None:
        if end > self.max_length:
            raise OutOfRangeError(
                f"the input needs a length of {end}, but max_length is "
                f"{self.max_length}; raise max_length, and past the table's capacity "
                "run `posenc store resize` first"
            )

    def _rules(self, store: Store) -> RowRules:
        """Those of its own version, or if that is gone, of the latest."""
        for version in (self.version, 0):
            with contextlib.suppress(NotFoundError):
                rules = store.get(self.name, version).rules
                return dataclasses.replace(rules, offset=self.offset)
        return RowRules(offset=self.offset)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Fills the parameter when `to_empty` first gives it memory."""
        was_meta = self.weight.is_meta
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        if was_meta:
            self.reset_parameters()
        return self


def _find_version(
    client: Client, wanted: Learned, new_shape: tuple[int, int] | None
) -> tuple[Learned, int]:
    """The pinned spec and its capacity. With `new_shape`, a missing table is added."""
    described: Any
    try:
        # Unlike creating, this needs no right to write, and the cache can answer it.
        described = client.describe(wanted)
    except NotFoundError:
        if new_shape is None:
            raise
        with contextlib.suppress(ConflictError):  # Another job came first.
            client.store.create(wanted.name, *new_shape, if_latest=0)
        described = client.describe(wanted)
    return described.spec, described.length


def _read_export(file: PathLike) -> tuple[Tensor, int]:
    """The position tensor and its offset, which only this kind of file keeps."""
    metadata: dict[str, str] = {}
    if str(file).lower().endswith(".safetensors"):
        rows: Tensor = load(file, tensor="position", framework="torch")
        with absolute(file).open("rb") as stream:
            header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        metadata = header.get("__metadata__") or {}
    if "posenc.digest" not in metadata:
        raise InvalidArgumentError(
            f"{str(file)!r} does not have a stored table's rules; write it with "
            "`posenc store export NAME -o FILE.safetensors`"
        )
    return rows, int(metadata.get("posenc.rules.offset", 0))
