"""gRPC channels and calls in our extension, which the full package has.

Unlike grpcio, it sends from an array and receives into one, and uses no Python thread.
It waits for 50 ms at most, so a signal's handler runs between two steps and leaves
nothing half done.
"""

import importlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from posenc import _fork
from posenc._arrays import address_of
from posenc._transport import (
    CallError,
    Credentials,
    Request,
    Requests,
    status_name,
)

_rpc: Any = importlib.import_module("_posenc_native.rpc")

_STEP_SECONDS = 0.05


class Channel:
    def __init__(
        self, address: str, options: dict[str, int | str], tls: Credentials | None
    ) -> None:
        pems = () if tls is None else (tuple(pem or b"" for pem in tls),)
        self._handle = _rpc.open(os.fsencode(address), options, *pems)

    def start(
        self,
        path: str,
        requests: Requests,
        timeout: float,
        token: str | None,
        *,
        wait_for_ready: bool = False,
    ) -> "Call":
        def begin() -> object:
            names = path.encode(), (token or "").encode()
            return _rpc.start(self._handle, *names, timeout, wait_for_ready)

        return Call(begin, requests)

    def close(self) -> None:
        _rpc.close(self._handle)


class Call:
    """One attempt, which begins on first use. Always close it when done.

    Requests are made and sent on the thread that waits for a response.
    """

    def __init__(self, begin: Callable[[], object], requests: Requests) -> None:
        self._begin = begin
        self._requests = requests
        self._handle: object = None

    def read(self) -> bytes | None:
        return self._read(None)

    def read_rows(
        self, first_row: int, row_bytes: int, out: NDArray[np.uint8], seconds: float
    ) -> int:
        if not self._wait(None):
            return 0
        arguments = first_row, row_bytes, address_of(out), out.nbytes, seconds
        return int(_run(_rpc.take_rows, self._handle, *arguments))

    def read_all(self, is_unary: bool) -> list[bytes]:
        return list(iter(self.read, None))

    def read_watched(self, watch: Callable[[], None]) -> bytes:
        responses = list(iter(lambda: self._read(watch), None))
        if len(responses) != 1:
            raise CallError("INTERNAL", f"it sent {len(responses)} responses")
        return responses[0]

    def close(self) -> None:
        self._requests = iter(())  # A traceback may keep this object.
        if self._handle is not None and not _fork.grpc_is_inherited():
            _rpc.close(self._handle)

    def _read(self, watch: Callable[[], None] | None) -> bytes | None:
        return _run(_rpc.take, self._handle) if self._wait(watch) else None

    def _wait(self, watch: Callable[[], None] | None) -> bool:
        """Sends requests until a response has come, and gives False if none will."""
        while True:
            _fork.claim_grpc()  # The caller may have forked since the last step.
            if self._handle is None:
                self._handle = _run(self._begin)
            state = _run(_rpc.wait, self._handle, _STEP_SECONDS)
            if state & _rpc.WANTS_REQUEST:
                self._send()
            if state & (_rpc.HAS_RESPONSE | _rpc.HAS_ENDED):
                return bool(state & _rpc.HAS_RESPONSE)
            if watch is not None:
                watch()

    def _send(self) -> None:
        if isinstance(self._requests, bytes):
            _run(_rpc.send, self._handle, [self._requests], True)
        elif (request := next(self._requests, None)) is not None:
            _run(_rpc.send, self._handle, _parts_of(request), False)
        else:
            _run(_rpc.send, self._handle)


def _parts_of(request: Request) -> list[object]:
    def lend(view: memoryview) -> object:
        return view, address_of(np.frombuffer(view, np.uint8)), view.nbytes

    parts = (request,) if isinstance(request, bytes) else request
    return [part if isinstance(part, bytes) else lend(part) for part in parts]


def _run(function: Any, *arguments: object) -> Any:
    try:
        return function(*arguments)
    except _rpc.Error as error:
        code, details, delay = error.args
        pushback = int(delay) / 1000 if delay.isdigit() else None
        details = details.decode(errors="replace")
        raise CallError(status_name(code), details, pushback) from None
