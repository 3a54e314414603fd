"""The files of the disk cache.

An entry is KEY.entry: the length of a JSON header in 4 little-endian bytes, the
header, the data, and the XXH3-64 of the key and all of that. It is written as KEY.part,
which is also the lock that lets one process fetch while the others wait.
"""

import contextlib
import errno
import fcntl
import json
import os
import secrets
import time
from io import FileIO
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from posenc._arrays import allocate
from posenc._descriptions import TensorInfo

Entry = tuple[NDArray[np.uint8], TensorInfo]

_LENGTH_BYTES = 4
_CHECKSUM_BYTES = 8
# Small enough to be checked while it is still in the processor's cache.
_BLOCK_BYTES = 256 << 10

# A process whose part has not grown for this long is not waited for.
_STALL_SECONDS = 5.0
_POLL_SECONDS = 0.005
# Without locks, only its age tells that a part's writer is gone.
_ABANDONED_SECONDS = 3600


def _header(info: TensorInfo) -> bytes:
    text = json.dumps([info.dtype, info.shape]).encode()
    return len(text).to_bytes(_LENGTH_BYTES, "little") + text


def entry_size(info: TensorInfo, data_bytes: int) -> int:
    return len(_header(info)) + data_bytes + _CHECKSUM_BYTES


def read_entry(file: FileIO, key: str) -> Entry | None:
    """Gives None if it is damaged."""
    size = os.fstat(file.fileno()).st_size
    length = file.read(_LENGTH_BYTES)
    header_bytes = int.from_bytes(length, "little")
    data_bytes = size - _LENGTH_BYTES - header_bytes - _CHECKSUM_BYTES
    if data_bytes < 0 or header_bytes > _BLOCK_BYTES:
        return None
    header = file.read(header_bytes)
    checksum = xxhash.xxh3_64(key.encode() + length + header)
    data = allocate(data_bytes)
    rest = data.data
    while rest:
        count = file.readinto(rest[:_BLOCK_BYTES])
        if not count:
            return None
        checksum.update(rest[:count])
        rest = rest[count:]
    if file.read(_CHECKSUM_BYTES) != checksum.digest():
        return None
    dtype, shape = json.loads(header)
    return data, TensorInfo(dtype, tuple(shape))


class Part:
    """An entry that is being written, under a lock that ends with its process."""

    def __init__(self, entry: Path, file: FileIO) -> None:
        self._entry = entry
        self._file = file
        self._checksum = xxhash.xxh3_64(entry.stem.encode())

    @staticmethod
    def claim(entry: Path, patience: float) -> "Part | None":
        """Gives None if another process has written the entry, or takes too long."""
        path = entry.with_suffix(".part")
        try:
            file = _wait_for_lock(path, entry, patience)
        except _NoLocks:
            path.unlink(missing_ok=True)
            file = FileIO(path.with_stem(secrets.token_hex(32)), "x")
        return None if file is None else Part(entry, file)

    @property
    def is_held(self) -> bool:
        return not self._file.closed

    def begin(self, info: TensorInfo) -> None:
        self._file.truncate(0)  # A process that was killed may have begun too.
        self.write(_header(info))

    def write(self, data: bytes | memoryview) -> None:
        self._checksum.update(data)
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]

    def commit(self) -> None:
        # With no fsync, a crash may leave a damaged entry, which its checksum shows.
        self.write(self._checksum.digest())
        os.rename(self._file.name, self._entry)
        self._file.close()

    def release(self) -> None:
        if self.is_held:
            with contextlib.suppress(OSError), self._file:
                os.unlink(self._file.name)


def remove_if_abandoned(part: Path, modified: float) -> None:
    age = time.time() - modified
    try:
        if age > _STALL_SECONDS and (file := _try_to_lock(part)):
            with file:
                part.unlink()
    except _NoLocks:
        if age > _ABANDONED_SECONDS:
            part.unlink()


class _NoLocks(Exception):
    """The file system has none, as Lustre and NFS can be mounted."""


def _try_to_lock(path: Path) -> FileIO | None:
    with contextlib.ExitStack() as on_failure:
        file = on_failure.enter_context(FileIO(path, "a"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last holder may have renamed or deleted it since it was opened.
            if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return None
        except (BlockingIOError, FileNotFoundError):
            return None
        except OSError as error:
            if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise _NoLocks from error
            raise
        on_failure.pop_all()
        return file


def _wait_for_lock(path: Path, entry: Path, patience: float) -> FileIO | None:
    grew_at = started = time.monotonic()
    size = 0
    while (file := _try_to_lock(path)) is None and not entry.exists():
        now = time.monotonic()
        with contextlib.suppress(FileNotFoundError):
            if (new_size := path.stat().st_size) != size:
                size, grew_at = new_size, now
        if now - grew_at > _STALL_SECONDS or now - started >= patience:
            break
        time.sleep(_POLL_SECONDS)
    return file
