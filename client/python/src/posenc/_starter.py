"""Begins streaming calls where Ctrl-C cannot reach them.

An interrupt inside gRPC would leave a call running that nobody could cancel. Only the
main thread is interrupted, so it has another one begin its calls.
"""

import contextlib
import functools
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

_Jobs = SimpleQueue[Callable[[], None]]


def begin_safely(begin: Callable[[], Any]) -> Any:
    """Gives the call that `begin` makes, or cancels it if the wait is interrupted."""
    if threading.current_thread() is not threading.main_thread():
        return begin()
    call: Any = None
    failures: SimpleQueue[Exception | None] = SimpleQueue()

    def start() -> None:
        nonlocal call
        try:
            call = begin()
        except Exception as error:
            failures.put(error)
        else:
            failures.put(None)

    def cancel() -> None:
        if call is not None:
            with contextlib.suppress(Exception):  # The thread must live on.
                call.cancel()

    jobs = _starter()
    try:
        jobs.put(start)
        if (failure := failures.get()) is not None:
            raise failure
        return call
    except BaseException:
        jobs.put(cancel)
        raise


@functools.cache
def _starter() -> _Jobs:
    """One thread runs the jobs in order: a new one would cost each call 0.3 ms."""
    jobs = _Jobs()

    def work() -> None:
        while True:
            jobs.get()()

    threading.Thread(target=work, name="posenc-starter", daemon=True).start()
    return jobs
