"""What the modules with a computed table have in common."""

import dataclasses
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor, nn

from posenc._client import Client
from posenc._errors import InvalidArgumentError, OutOfRangeError
from posenc._settings import PathLike
from posenc._specs import Spec, with_seq_len
from posenc.torch import _tokens
from posenc.torch._table import (
    FLOATS,
    Table,
    TableFiles,
    check_client,
    fetch_table,
    is_real,
)

Device = torch.device | str | int | None
Files = PathLike | Sequence[PathLike] | None

_Spec = TypeVar("_Spec", bound=Spec)

# Held only to replace a module's table, never during a call to the server. A lock in
# the module itself could not be copied or pickled.
_replacing = threading.Lock()


class FixedEncoding(nn.Module, Generic[_Spec]):
    """Holds a table, and gives it on any device and in any dtype without a call.

    The table is purposely not a buffer. `to` and FSDP's mixed precision would round a
    buffer a second time, `to_empty` would wipe it, and DDP would broadcast it at each
    step, and fail once one rank had grown its own.

    Threads may share a module. Its table is only ever replaced by one that holds at
    least as much, and before `max_length` rises. So after `_reach`, the table has the
    rows, but it may be longer than `max_length` says.

    Attributes:
        spec: The encoding.
        max_length: Positions from 0 up to this are held.
    """

    # The dtypes that inputs can need, apart from float64, which is fetched on request.
    _DTYPES: ClassVar = frozenset({torch.float32, torch.bfloat16, torch.float16})

    def __init__(
        self,
        spec: _Spec,
        max_length: int | None,
        *,
        files: TableFiles | None = None,
        grow: bool = False,
        client: Client | None = None,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        check_client(client)
        if files is not None and grow:
            raise InvalidArgumentError(
                "a table from a file cannot grow; remove grow=True"
            )
        if dtype is not None:
            _tokens.check_dtype("dtype", dtype)
        if files is not None and max_length is None:
            max_length = max(1, self._length_of(files))
        self.max_length = _tokens.check_length("max_length", max_length)
        # Every row can depend on this length, so growth must not change it.
        self.spec: _Spec = with_seq_len(spec, self.max_length)  # type: ignore[assignment]
        self.grow = grow
        self._client = client
        self._from_files = files is not None
        self._device = _real(torch.empty(0, device=device).device)
        self._dtype = dtype or torch.get_default_dtype()
        if files is None:
            self._held = self._fetch(self.max_length, self._dtype == torch.float64)
        else:
            rows = self._positions(self.max_length)
            self._held = _Held(files.read(rows, self._start_of(files)))
            if dtype is None and self._dtype not in self._held.table.whole:
                self._dtype = next(iter(self._held.table.whole))
        self._held.table.require(self._table_dtype(self._dtype))

    @property
    def table(self) -> Tensor:
        """The rows, as `to` last asked for them. They are shared: do not write."""
        return self._table_for(self._device, self._dtype)

    def reset_parameters(self) -> None:
        """Does nothing, since `to_empty` leaves the table as it is."""

    def extra_repr(self) -> str:
        return f"{self.spec!r}, max_length={self.max_length}"

    def _positions(self, length: int) -> range:
        """The rows that sequences of this length need."""
        return range(length)

    def _start_of(self, files: TableFiles) -> int:
        return files.start or 0

    def _length_of(self, files: TableFiles) -> int:
        return self._start_of(files) + files.shape[0]

    def _table_dtype(self, dtype: torch.dtype) -> torch.dtype:
        """The table that goes with inputs of this dtype."""
        return dtype if dtype in self._DTYPES | {torch.float64} else torch.float32

    def _table_for(self, device: torch.device, dtype: torch.dtype) -> Tensor:
        return self._held.get(device, self._table_dtype(dtype))

    def _reach(self, end: int) -> None:
        """Grows the table to `end` rows if needed and allowed, or else raises."""
        if end > self.max_length:
            self._grow(end)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _grow(self, end: int) -> None:
        if not self.grow:
            raise OutOfRangeError(
                f"the input needs a length of {end}, but max_length is "
                f"{self.max_length}; raise max_length, or pass grow=True"
            )
        self._extend(end)

    def _reach_all(self, positions: Tensor) -> Tensor:
        """`_reach` for these positions. Returns the indices of their rows."""
        if torch.compiler.is_compiling() and not self.grow:
            return _tokens.checked_in_graph(positions, self.max_length)
        self._reach(_tokens.end_of(positions))
        return positions

    def _rows(
        self, x: Tensor, length: int, positions: Tensor | None, start: int
    ) -> Tensor:
        """The rows for `x`, at `positions` or else `length` of them from `start`."""
        index: Tensor | slice
        if positions is None:
            end = _tokens.end_of_run(start, length)
            self._reach(end)
            index = slice(start, end)
        else:
            index = self._reach_all(positions).to(x.device)
        return self._table_for(x.device, x.dtype)[index]

    def _extend(self, end: int, float64: bool = False) -> None:
        """Fetches a table with the rows before `end`, and all that this one has."""
        while True:
            with _replacing:
                held, length = self._held, self.max_length
            had_float64 = torch.float64 in held.table.whole
            if end <= length and (had_float64 or not float64):
                return
            if end > length:
                length = max(end, 2 * length)
            fetched = self._fetch(length, float64 or had_float64)
            with _replacing:
                if self._held.table is held.table:  # Or another thread came first.
                    self._held = fetched
                    self.max_length = length

    def _fetch(self, length: int, float64: bool) -> "_Held":
        dtypes = self._DTYPES | {torch.float64} if float64 else self._DTYPES
        rows = self._positions(length)
        return _Held(fetch_table(self._client, self.spec, rows, dtypes))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Called by `to`, `cuda`, `half`, `to_empty` and the like."""
        probe = fn(torch.empty(0, device=self._device, dtype=self._dtype))
        device = _real(probe.device)
        dtype = probe.dtype if probe.dtype in FLOATS else self._dtype
        if dtype == torch.float64 and not self._from_files:
            self._extend(self.max_length, float64=True)
        self._held.table.require(self._table_dtype(dtype))
        if (device, dtype) != (self._device, self._dtype):
            self._device, self._dtype = device, dtype
            with _replacing:
                self._held = _Held(self._held.table)  # Frees the old device's memory.
        return super()._apply(fn, recurse)  # type: ignore[no-untyped-call]


def _real(device: torch.device) -> torch.device:
    """The table of a module on the meta device is real, and waits on the CPU."""
    return torch.device("cpu") if device.type == "meta" else device


class _Copies:
    """Has an attribute for each device and dtype."""


class _Held:
    """A table, and the copies of it that one module has used.

    `torch.compile` runs `_make` while it traces, and then takes the attribute that it
    made as an input. So no graph converts the table, or copies it to a device.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self._copies = copies = _Copies()

        # Not a method, since older releases of PyTorch would call that without `self`.
        def make(device: torch.device, dtype: torch.dtype) -> str:
            name = re.sub(r"\W", "_", f"{dtype}_{device}")
            if not hasattr(copies, name):
                if not table.has(dtype):
                    return ""
                rows = table.on(device, dtype)
                if not is_real(rows):
                    return ""
                setattr(copies, name, rows)
            return name

        self._make = torch.compiler.assume_constant_result(make)  # type: ignore[no-untyped-call]

    def get(self, device: torch.device, dtype: torch.dtype) -> Tensor:
        if name := self._make(device, dtype):
            rows: Tensor = getattr(self._copies, name)
            return rows
        return self.table.on(device, dtype)

    def __getstate__(self) -> dict[str, Table]:
        return {"table": self.table}

    def __setstate__(self, state: dict[str, Table]) -> None:
        _Held.__init__(self, state["table"])


def open_files(file: Files) -> TableFiles | None:
    return None if file is None else TableFiles.open(file)


def choose_spec(
    families: tuple[type[_Spec], ...],
    spec: _Spec | None,
    files: TableFiles | None,
    **fields: Any,
) -> _Spec:
    """Works out the spec from a module's arguments. They must not contradict it.

    Args:
        families: What the module takes. `fields` make one of the first.
    """
    given = {name: value for name, value in fields.items() if value is not None}
    chosen: Any = spec if files is None or files.spec is None else files.spec
    if chosen is None:
        for field in dataclasses.fields(families[0]):
            if field.default is dataclasses.MISSING and field.name not in given:
                raise InvalidArgumentError(f"{field.name} is missing; give it, or spec")
        return families[0](**given)
    origin = "spec" if chosen is spec else f"the spec in {files}"
    for candidate in (chosen, spec):
        if candidate is not None and not isinstance(candidate, families):
            names = " or ".join(family.__name__ for family in families)
            raise InvalidArgumentError(f"{candidate!r} is not a {names}")
    claims = [*given.items(), *(() if spec is None else vars(spec).items())]
    for name, value in claims:
        if not _agrees(value, getattr(chosen, name, None)):
            raise InvalidArgumentError(
                f"{name} is {value!r}, but {origin} is {chosen!r}; make them agree"
            )
    return chosen  # type: ignore[no-any-return]


def _agrees(given: object, pinned: object) -> bool:
    """Whether `pinned` could be `given` with its defaults filled in."""
    if given is None or given == ():
        return True
    if dataclasses.is_dataclass(given) and type(given) is type(pinned):
        given, pinned = tuple(vars(given).values()), tuple(vars(pinned).values())
    if isinstance(given, tuple) and isinstance(pinned, tuple):
        return len(given) == len(pinned) and all(map(_agrees, given, pinned))
    return given == pinned


def check_row(files: TableFiles | None, row: Sequence[int], spec: Spec) -> None:
    if files is not None and list(files.shape[1:]) != list(row):
        raise InvalidArgumentError(
            f"the rows of {files} have the shape {list(files.shape[1:])}, but those "
            f"of {spec!r} have {list(row)}"
        )
