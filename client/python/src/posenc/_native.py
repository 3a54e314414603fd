"""Finds the engine, which the full package has and the pure Python one lacks."""

import contextlib
import functools
import importlib
import sys
from pathlib import Path
from typing import Any

from posenc._errors import FailedPreconditionError, InvalidArgumentError
from posenc._settings import variable

_ENGINE = "_posenc_native.engine"
_RPC = "_posenc_native.rpc"

# More threads only compete for memory bandwidth, and with the other ranks.
_MAX_DEFAULT_THREADS = 8


def find_engine() -> Any:
    """The extension that `client/python/native/extension.cc` defines, or None."""
    try:
        return sys.modules.get(_ENGINE) or importlib.import_module(_ENGINE)
    except ModuleNotFoundError:
        return None
    except ImportError as error:
        raise FailedPreconditionError(
            f"posenc's engine is installed but does not load ({error}); install "
            "posenc again on this machine"
        ) from error


def default_transport() -> str:
    """Only the wheel's gRPC is private, with symbols of its own.

    A build from source uses the system's. If the process also loads another shared
    libgrpc, as conda's grpcio does, the two mix their state and calls hang.
    """
    engine = sys.modules.get(_ENGINE)
    is_wheel = engine and Path(engine.__file__ or "").with_name("lib").is_dir()
    return "native" if is_wheel else "grpcio"


def has_rpc() -> bool:
    """Whether the extension of `client/python/native/rpc` is there, and loads."""
    try:
        return find_engine() is not None and bool(importlib.import_module(_RPC))
    except (ImportError, FailedPreconditionError):
        return False


def memory_limit() -> int | None:
    """The bytes that the machine or its container has, if the engine can tell."""
    engine = find_engine()
    return None if engine is None else _resources(engine)[1]


def thread_count() -> int:
    text = variable("POSENC_THREADS")
    if text is None:
        return min(_resources(find_engine())[0], _MAX_DEFAULT_THREADS)
    if not text.strip().isdecimal() or not 1 <= int(text) <= 1024:
        raise InvalidArgumentError(
            f"POSENC_THREADS is {text!r}; use a whole number from 1 to 1024"
        )
    return int(text)


@functools.cache
def _resources(engine: Any) -> tuple[int, int]:
    processors, memory = engine.resources()
    return processors, memory


# Import the engine now, and not on the first call. A process that is forked while
# another thread is importing it would wait for that import for ever.
with contextlib.suppress(FailedPreconditionError):
    find_engine()
