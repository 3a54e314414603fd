"""Runs grpcio's calls where Ctrl-C cannot reach them.

An interrupt inside grpcio leaves a call that nobody can cancel or free, and that keeps
its connection open. Only the main thread is interrupted, so it waits while another
thread does its work in grpcio.
"""

import contextlib
import functools
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from posenc import _fork

_Result = TypeVar("_Result")
_Jobs = SimpleQueue[Callable[[], None]]


class Call:
    """One attempt at a call, which begins on first use. Always close it when done.

    Args:
        channel: Kept alive, since grpcio closes a channel that nothing refers to.
        begin: Makes grpcio's call.
    """

    def __init__(self, channel: object, begin: Callable[[], Any]) -> None:
        self._channel = channel
        self._begin = begin
        self._call: Any = None
        self._is_closed = False

    def read(self) -> bytes | None:
        """The next response, or None after the last."""
        if self._call is None or _is_driven_by_reader(self._call):
            return self.run(lambda call: next(call, None))
        response: bytes | None = next(self._call, None)  # Only waits for gRPC's thread.
        return response

    def run(self, step: Callable[[Any], _Result]) -> _Result:
        """Applies `step` to grpcio's call."""
        if not _can_be_interrupted():
            return step(self._begun())
        outcomes: SimpleQueue[tuple[Any, Exception | None]] = SimpleQueue()

        def job() -> None:
            try:
                outcomes.put((step(self._begun()), None))
            except Exception as error:
                outcomes.put((None, error))

        _worker().put(job)
        result: _Result
        result, failure = _wait_for(outcomes)
        if failure is not None:
            raise failure
        return result

    def close(self) -> None:
        """Cancels the call, and so ends a step that an interrupt has left running."""
        self._is_closed = True
        if self._call is not None and not _fork.grpc_is_inherited():
            self._call.cancel()
            if _has_unread_events(self._call):
                if _can_be_interrupted():
                    _worker().put(self._free)
                else:
                    self._free()

    def _begun(self) -> Any:
        if self._call is None:
            self._call = self._begin()
            _fork.keep_in_children(self._call)
            if self._is_closed:
                self.close()
        return self._call

    def _free(self) -> None:
        while _has_unread_events(self._call):
            self._call._consume_next_event()


def _wait_for(queue: SimpleQueue[_Result]) -> _Result:
    while True:
        # An interrupt that another thread raised or received does not end a wait.
        with contextlib.suppress(Empty):
            return queue.get(timeout=0.1)


def _is_driven_by_reader(call: Any) -> bool:
    """Whether it is a `SingleThreadedUnaryStream`, which has no thread of gRPC's."""
    return hasattr(call, "_consume_next_event")


def _has_unread_events(call: Any) -> bool:
    # grpcio frees such a call once all its events are read, but has no public way to
    # read those of a call that has ended.
    return _is_driven_by_reader(call) and bool(call._state.due)


def _can_be_interrupted() -> bool:
    return threading.current_thread() is threading.main_thread()


@functools.cache
def _worker() -> _Jobs:
    """One thread runs the jobs in order: a new one would cost each call 0.3 ms."""
    jobs = _Jobs()

    def work() -> None:
        while True:
            with contextlib.suppress(Exception):  # The thread must live on.
                jobs.get()()

    threading.Thread(target=work, name="posenc-calls", daemon=True).start()
    return jobs
