"""Keeps a forked child away from the gRPC of its parent.

gRPC's threads do not survive a fork, and a child that calls it may crash or hang,
even on a new channel. So such a child is refused before it touches gRPC.
"""

import contextlib
import ctypes
import os
import weakref
from pathlib import Path

from posenc._errors import ForkError

# How gRPC names its threads, which also give away its use by another library.
_GRPC_THREADS = ("grpc_", "event_engine", "default-executo", "resolver-execut")

_grpc_started = False
_grpc_inherited = False
_grpc_objects: weakref.WeakSet[object] = weakref.WeakSet()


def claim_grpc() -> None:
    """Comes before every use of gRPC."""
    global _grpc_started
    if _grpc_inherited:
        raise ForkError(
            "this process was forked after its parent began to use gRPC, which does "
            'not survive a fork; start workers with "spawn" or "forkserver", as in '
            'DataLoader(multiprocessing_context="spawn"), or fetch the tables in the '
            "parent. Tables in the disk cache load here as usual"
        )
    _grpc_started = True


def grpc_is_inherited() -> bool:
    return _grpc_inherited


def keep_in_children(grpc_object: object) -> None:
    """A child will never finalise the object, since that would call gRPC."""
    _grpc_objects.add(grpc_object)


def _before_fork() -> None:
    global _grpc_started
    if _grpc_started:
        return
    for name in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError, ValueError):  # A thread may have ended.
            _grpc_started |= name.read_text().startswith(_GRPC_THREADS)


def _in_child() -> None:
    global _grpc_inherited
    _grpc_inherited = _grpc_started
    for grpc_object in _grpc_objects:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(grpc_object))


os.register_at_fork(before=_before_fork, after_in_child=_in_child)
