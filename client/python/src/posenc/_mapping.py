"""Maps a file as an array, where Linux lets that be done safely.

Python's `mmap` would keep a descriptor open for as long as each array lives.
"""

import contextlib
import ctypes
import functools
import mmap
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# These keep a deleted file for those who have mapped it. On NFS, another machine's
# eviction would take the pages from under a live array.
_LOCAL_FILE_SYSTEMS = (b"ext4", b"xfs", b"tmpfs", b"overlay")

_MADV_POPULATE_READ = 22  # Since Linux 5.14.
_MAP_FAILED = ctypes.c_void_p(-1).value

_libc = ctypes.CDLL(None)
_SPAN = (ctypes.c_void_p, ctypes.c_size_t)
_libc.mmap.argtypes = (*_SPAN, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_libc.mmap.restype = ctypes.c_void_p
_libc.madvise.argtypes = (*_SPAN, ctypes.c_int)
_libc.munmap.argtypes = _SPAN


class Mapping:
    """The start of a file, until the last array of it is gone. Writes are private."""

    _unmap = _libc.munmap  # At exit, this module's names may go before an array does.

    def __init__(self, address: int, size: int) -> None:
        self._address, self._size = address, size
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": (size,),
            "typestr": "|u1",
        }

    @staticmethod
    def of(descriptor: int, device: int, size: int) -> "Mapping | None":
        """Gives None if the file is to be read instead."""
        if not _is_local(device):
            return None
        access = mmap.PROT_READ | mmap.PROT_WRITE
        address = _libc.mmap(None, size, access, mmap.MAP_PRIVATE, descriptor, 0)
        return None if address == _MAP_FAILED else Mapping(address, size)

    def array(self) -> NDArray[np.uint8]:
        return np.asarray(self)

    def load(self, start: int, size: int) -> bool:
        """Gives False where touching the pages might kill the process with SIGBUS."""
        return not _libc.madvise(self._address + start, size, _MADV_POPULATE_READ)

    def __del__(self) -> None:
        self._unmap(self._address, self._size)


@functools.cache
def _is_local(device: int) -> bool:
    number = f"{os.major(device)}:{os.minor(device)}".encode()
    with contextlib.suppress(OSError):
        for mount in Path("/proc/self/mountinfo").read_bytes().splitlines():
            place, _, source = mount.partition(b" - ")
            if place.split()[2] == number:
                return source.split()[0] in _LOCAL_FILE_SYSTEMS
    return False
