"""A fixed table in every dtype, from the service or from files."""

import contextlib
import dataclasses
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from posenc._client import Client
from posenc._errors import InvalidArgumentError
from posenc._files import file_info, load
from posenc._settings import PathLike
from posenc._specs import Rotary, Spec, axes_of

FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def check_client(client: Client | None) -> None:
    if client is not None and not isinstance(client, Client):
        raise InvalidArgumentError(
            f"client is {client!r}; use a posenc.Client(address), or None"
        )


def connected(client: Client | None) -> contextlib.AbstractContextManager[Client]:
    """The user's client, which stays open, or a default one for this use alone."""
    check_client(client)
    return Client() if client is None else contextlib.nullcontext(client)


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Immutable, so modules share it, and its copies on their devices.

    Attributes:
        whole: The rows on the CPU, in the dtypes that are kept as they came.
        corrections: For the other dtypes, the flat indices at which a cast of the
            float32 rows rounds wrongly, and the right values. There are few, because
            it takes a float32 value that lies exactly between two narrower ones.
    """

    whole: dict[torch.dtype, Tensor]
    corrections: dict[torch.dtype, tuple[Tensor, Tensor]]

    @property
    def shape(self) -> torch.Size:
        return next(iter(self.whole.values())).shape

    def has(self, dtype: torch.dtype) -> bool:
        widens = dtype == torch.float64 and torch.float32 in self.whole
        return widens or dtype in self.whole or dtype in self.corrections

    def require(self, dtype: torch.dtype) -> None:
        if not self.has(dtype):
            raise InvalidArgumentError(
                f"the table is needed in {name_of(dtype)}, but its files hold "
                f"{', '.join(map(name_of, self.whole))}, and a cast would not be "
                f"exact; add a file from `posenc table --dtype {name_of(dtype)}`"
            )

    def on(self, device: torch.device, dtype: torch.dtype) -> Tensor:
        copies = _copies.setdefault(self, weakref.WeakValueDictionary())
        rows = copies.get((device, dtype))
        if rows is None:
            # Autograd could not save a tensor that was made in inference mode.
            with torch.inference_mode(False):
                rows = self._rounded(dtype).to(device)
            if is_real(rows):
                copies[device, dtype] = rows
        return rows

    def _rounded(self, dtype: torch.dtype) -> Tensor:
        self.require(dtype)
        if dtype in self.whole:
            return self.whole[dtype]
        rows = self.whole[torch.float32].to(dtype)
        if dtype in self.corrections:
            indices, values = self.corrections[dtype]
            rows.view(-1)[indices] = values
        return rows

    def __deepcopy__(self, _memo: object) -> "Table":
        return self


def is_real(tensor: Tensor) -> bool:
    """False for the stand-ins that `torch.export` traces with: never keep one."""
    return type(tensor) is Tensor


_tables: weakref.WeakValueDictionary[object, Table] = weakref.WeakValueDictionary()
_copies: weakref.WeakKeyDictionary[
    Table, weakref.WeakValueDictionary[object, Tensor]
] = weakref.WeakKeyDictionary()


def fetch_table(
    client: Client | None,
    spec: Spec,
    positions: range,
    dtypes: frozenset[torch.dtype],
) -> Table:
    """Fetches float32 and the `dtypes`, unless a module of this process has them."""
    key = (spec, positions, dtypes)
    if (table := _tables.get(key)) is not None:
        return table
    rows: Any = positions
    if isinstance(spec, Rotary) and spec.axes is not None:
        # A pair reads one coordinate, so the diagonal has all its values.
        rows = np.repeat(np.array(positions)[:, None], axes_of(spec), 1)
    with connected(client) as service, torch.inference_mode(False):

        def fetch(dtype: torch.dtype) -> Tensor:
            return service.table(spec, rows, name_of(dtype), framework="torch")

        single = fetch(torch.float32)
        table = Table({torch.float32: single}, {})
        for dtype in dtypes:
            if dtype == torch.float64:
                table.whole[dtype] = fetch(dtype)
            elif dtype != torch.float32:
                table.corrections[dtype] = _corrections(single, fetch(dtype))
    _tables[key] = table
    return table


def _corrections(single: Tensor, narrow: Tensor) -> tuple[Tensor, Tensor]:
    wrong = single.to(narrow.dtype).view(torch.int16) != narrow.view(torch.int16)
    indices = wrong.view(-1).nonzero().view(-1)
    return indices, narrow.view(-1)[indices]


@dataclasses.dataclass(frozen=True)
class TableFiles:
    """Files of one table, one for each dtype. `.npy` keeps no spec and no start."""

    paths: tuple[PathLike, ...]
    spec: Spec | None
    start: int | None
    shape: tuple[int, ...]

    @staticmethod
    def open(file: PathLike | Sequence[PathLike]) -> "TableFiles":
        paths = tuple(file) if isinstance(file, list | tuple) else (file,)
        if not paths:
            raise InvalidArgumentError("file is an empty list; name at least one")
        infos = [file_info(path) for path in paths]
        first = max(infos, key=lambda info: info.spec is not None)
        for path, info in zip(paths, infos, strict=True):
            if info.shape != first.shape or (
                info.spec is not None
                and (info.spec, info.start) != (first.spec, first.start)
            ):
                raise InvalidArgumentError(
                    f"the files hold different tables: {str(path)!r} has {info} and "
                    f"another {first}; write them with the same flags but --dtype"
                )
            if info.dtype not in map(name_of, FLOATS) or len(info.shape) < 2:
                raise InvalidArgumentError(
                    f"{str(path)!r} holds {info.dtype} {list(info.shape)}; use rows "
                    "of floats, as `posenc table` writes"
                )
            if info.spec is not None and info.start is None:
                raise InvalidArgumentError(
                    f"{str(path)!r} holds a list of positions; write it with --length"
                )
        return TableFiles(paths, first.spec, first.start, first.shape)

    def read(self, positions: range, start: int) -> Table:
        """Takes the rows at `positions`, given that the first row is at `start`."""
        if positions.start < start or positions.stop > start + self.shape[0]:
            raise InvalidArgumentError(
                f"{self} holds the positions {start} to {start + self.shape[0] - 1}, "
                f"but {positions.start} to {positions.stop - 1} are needed; write it "
                f"with --start {positions.start} --length {len(positions)}"
            )
        wanted = slice(positions.start - start, positions.stop - start)
        with torch.inference_mode(False):
            tables = [load(path, framework="torch")[wanted] for path in self.paths]
        return Table({rows.dtype: rows for rows in tables}, {})

    def __str__(self) -> str:
        return repr(str(self.paths[0]))
