"""One attempt at a gRPC call, which Ctrl-C cancels without leaking it.

A `KeyboardInterrupt` raised inside grpcio leaves a call that nobody can cancel or free,
and that keeps its connection open. So while the main thread is in grpcio, Ctrl-C only
cancels the call, and the exception is raised once grpcio has returned.
"""

# `signal` wraps these functions in enum conversions that cost 30 us for each response.
import _signal as signal  # type: ignore[import-not-found]
import itertools
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import grpc

from posenc import _fork
from posenc._transport import CallError

_Result = TypeVar("_Result")


class Call:
    """Begins on first use. Always close it when done.

    Args:
        channel: Kept alive, since grpcio closes a channel that nothing refers to.
        begin: Makes grpcio's call.
    """

    def __init__(self, channel: object, begin: Callable[[], Any]) -> None:
        self._channel = channel
        self._begin = begin
        self._call: Any = None
        self._interrupt: BaseException | None = None
        self._can_be_freed = True

    def read(self) -> bytes | None:
        """The next response, or None after the last."""
        _fork.claim_grpc()  # The caller may have forked since the last one.
        return self.run(lambda call: next(call, None))

    def read_all(self, is_unary: bool) -> list[bytes]:
        """Every response. A unary call has exactly one."""

        def read(call: Any) -> list[bytes]:
            if not is_unary:
                return list(call)
            first = list(itertools.islice(call, 1))
            _read_events(call)  # Cheaper than asking for a second response.
            return [*first, *call]

        return self.run(read)

    def run(self, step: Callable[[Any], _Result]) -> _Result:
        """Applies `step` to grpcio's call."""
        handler: Any = None
        if threading.current_thread() is threading.main_thread():
            handler = signal.getsignal(signal.SIGINT)
        if not callable(handler):  # Ctrl-C cannot raise an exception here.
            return self._run(step)

        def cancel_on_interrupt(*arguments: object) -> None:
            try:
                handler(*arguments)
            except BaseException as interrupt:
                if _fork.grpc_is_inherited():  # Another thread forked meanwhile.
                    raise
                self._interrupt = interrupt
                if self._call is not None:
                    self._call.cancel()

        signal.signal(signal.SIGINT, cancel_on_interrupt)
        try:
            return self._run(step)
        finally:
            replaced = signal.signal(signal.SIGINT, handler)
            if replaced is not cancel_on_interrupt:  # The handler installed another.
                signal.signal(signal.SIGINT, replaced)
            interrupt, self._interrupt = self._interrupt, None
            if interrupt is not None:
                raise interrupt from None

    def close(self) -> None:
        """Cancels the call, unless it has ended, and frees it."""
        if self._call is not None and not _fork.grpc_is_inherited():
            self.run(self._cancel_and_free)

    def _cancel_and_free(self, call: Any) -> None:
        call.cancel()
        if self._can_be_freed:
            _read_events(call)

    def _run(self, step: Callable[[Any], _Result]) -> _Result:
        if self._call is None:
            self._call = self._begin()
            _fork.keep_in_children(self._call)
            if self._interrupt is not None:
                self._call.cancel()
        try:
            return step(self._call)
        except grpc.RpcError as error:
            code, details = error.code().name, error.details() or ""
            raise CallError(code, details, _pushback_seconds(error)) from error
        except BaseException:
            # If another signal's handler raised, grpcio has destroyed the event queue.
            self._can_be_freed = False
            raise


def _pushback_seconds(error: grpc.RpcError) -> float | None:
    trailers: Any = error.trailing_metadata()
    for key, value in trailers or ():
        if key == "grpc-retry-pushback-ms" and value.isdigit():
            return int(value) / 1000
    return None


def _read_events(call: Any) -> None:
    # grpcio frees a `SingleThreadedUnaryStream` call once all its events are read, but
    # has no public way to read those of a cancelled one. Other calls free themselves.
    while hasattr(call, "_consume_next_event") and call._state.due:
        call._consume_next_event()
