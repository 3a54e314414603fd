"""The transport that runs each call in this process, on the caller's thread."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

from posenc import _native
from posenc._errors import InvalidArgumentError, OutOfMemoryError
from posenc._settings import Settings, choose_store, variable
from posenc._transport import (
    CallError,
    Requests,
    Responses,
    Transport,
    joined,
    status_name,
)

# It holds what `encode` and `embed` read, and is allocated as it fills.
_CACHE_SIZE = "256MiB"


class InProcess(Transport):
    """Owns an engine. Work is done in short steps, each with the GIL released.

    Ctrl-C, the deadline and `close` take effect between two steps.

    Attributes:
        native: The extension.
        handle: The engine, as the extension's functions take it.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, "the engine in this process")
        self.native = _native.find_engine()
        self.threads = _native.thread_count()
        size = variable("POSENC_CACHE_SIZE") or _CACHE_SIZE
        store = choose_store(settings.store_dir) or ""
        self._has_bucket = store.startswith("s3://")
        try:
            self.handle = self.native.new_engine(os.fsencode(store), os.fsencode(size))
        except self.native.Error as error:
            raise InvalidArgumentError(call_error(error).details) from None

    def call(self, method: str, requests: Requests, timeout: float) -> list[bytes]:
        with contextlib.closing(self.stream(method, requests, timeout)) as job:
            return list(iter(job.read, None))

    def call_watched(
        self, method: str, requests: Requests, timeout: float, watch: Callable[[], None]
    ) -> bytes:
        def watched() -> Iterator[bytes]:
            for request in _each(requests):
                watch()
                yield request

        return self.call(method, watched(), timeout)[0]

    def stream(self, method: str, requests: Requests, timeout: float) -> "_Job":
        path = f"/posenc.v1.{method}"
        job = self.step(timeout, self.native.start, self.handle, path)
        return _Job(self, job, _each(requests), time.monotonic() + timeout)

    def wait_until_connected(self, timeout: float) -> bool:
        return True

    def close(self) -> None:
        super().close()
        self.handle = None  # The calls in progress keep it until they end.

    def step(self, time_left: float, function: Any, *arguments: object) -> Any:
        """Calls a function of the extension, unless the call is to stop."""
        self.check_open()
        if time_left <= 0:
            raise CallError("DEADLINE_EXCEEDED", "")
        try:
            if self._has_bucket:
                return self.native.limit_waits(time_left, function, arguments)
            return function(*arguments)
        except self.native.Error as error:
            raise call_error(error) from None
        except MemoryError:
            raise OutOfMemoryError(
                "the engine ran out of memory; use a smaller input, or a server"
            ) from None


class _Job(Responses):
    def __init__(
        self, owner: InProcess, job: object, requests: Iterator[bytes], deadline: float
    ) -> None:
        self._owner = owner
        self._job = job
        self._requests = requests
        self._deadline = deadline

    def read(self) -> bytes | None:
        native, response = self._owner.native, None
        while response is None and (state := native.state(self._job)) != native.DONE:
            if state != native.WANTS_REQUEST:
                response = self._step(native.step)
            elif (request := next(self._requests, None)) is not None:
                self._step(native.send, request)
            else:
                self._step(native.send)
        return response

    def close(self) -> None:
        self._job = None

    def _step(self, function: Any, *arguments: object) -> bytes | None:
        left = self._deadline - time.monotonic()
        try:
            response: bytes | None
            response = self._owner.step(left, function, self._job, *arguments)
        except BaseException as error:
            # A traceback would keep the job, and so an upload's unfinished file.
            raise error.with_traceback(None) from None
        return response


def _each(requests: Requests) -> Iterator[bytes]:
    return iter([requests]) if isinstance(requests, bytes) else map(joined, requests)


def call_error(error: Exception) -> CallError:
    code, message = error.args
    return CallError(status_name(code), message.decode(errors="replace"))
