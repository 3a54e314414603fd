"""gRPC channels and calls in grpcio, which Ctrl-C cancels without leaking them.

A `KeyboardInterrupt` raised inside grpcio leaves a call that nobody can cancel or free,
and that keeps its connection open. So while the main thread is in grpcio, Ctrl-C only
cancels the call, and the exception is raised once grpcio has returned.
"""

# `signal` wraps these functions in enum conversions that cost 30 us for each response.
import _signal as signal  # type: ignore[import-not-found]
import contextlib
import itertools
import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import grpc

from posenc import _fork
from posenc._transport import CallError, Credentials, Requests, Responses, joined

_Result = TypeVar("_Result")

_WATCH_SECONDS = 0.05


class Channel:
    def __init__(
        self, address: str, options: dict[str, int | str], tls: Credentials | None
    ) -> None:
        # The answer to a single request is read without starting a thread of gRPC's.
        listed = [*options.items(), ("SingleThreadedUnaryStream", 1)]
        if tls is None:
            self._channel = grpc.insecure_channel(address, listed)
        else:
            credentials = grpc.ssl_channel_credentials(*tls)
            self._channel = grpc.secure_channel(address, credentials, listed)
        _fork.keep_in_children(self._channel)

    def start(
        self,
        path: str,
        requests: Requests,
        timeout: float,
        token: str | None,
        *,
        wait_for_ready: bool = False,
    ) -> "Call":
        def begin(kind: str) -> Any:
            try:
                method = getattr(self._channel, kind)(path, request_serializer=joined)
                return (method.future if kind == "stream_unary" else method)(
                    requests,
                    timeout=None if timeout == math.inf else timeout,
                    metadata=token and (("authorization", f"Bearer {token}"),),
                    wait_for_ready=wait_for_ready or None,
                )
            except ValueError as error:
                if "closed" not in str(error).lower():
                    raise
                raise CallError("CANCELLED", str(error)) from error

        # The answer to `bytes` comes sooner, but grpcio serves the connection only
        # while it is being read. So what may be left unread for long takes an iterator.
        kind = "unary_stream" if isinstance(requests, bytes) else "stream_stream"
        return Call(begin, kind)

    def close(self) -> None:
        self._channel.close()


class Call(Responses):
    """One attempt, which begins on first use. Always close it when done.

    Args:
        begin: Makes grpcio's call of a kind. It also keeps the channel alive, since
            grpcio closes one that nothing refers to.
    """

    def __init__(self, begin: Callable[[str], Any], kind: str) -> None:
        self._begin = begin
        self._kind = kind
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

    def read_watched(self, watch: Callable[[], None]) -> bytes:
        """The one response to an upload. Until it comes, this keeps calling `watch`."""
        self._kind = "stream_unary"
        while True:
            with contextlib.suppress(grpc.FutureTimeoutError):
                response: bytes = self.run(lambda call: call.result(_WATCH_SECONDS))
                return response
            watch()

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
            self._call = self._begin(self._kind)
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
