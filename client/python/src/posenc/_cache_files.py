"""The files of the disk cache.

An entry is KEY.entry: the data, which comes first so that it can be mapped; a JSON
label; the label's length in 4 little-endian bytes; and the XXH3-64 of the key and all
of that. It is written as KEY.part, which is also the lock that lets one process fetch
while the others wait.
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
from posenc._mapping import Mapping

Entry = tuple[NDArray[np.uint8], TensorInfo]
# All of an entry that its checksum covers, and what that checksum should be.
_Body = tuple[NDArray[np.uint8], bytes]

_LENGTH_BYTES = 4
_CHECKSUM_BYTES = 8
# Small enough to be checked while it is still in the processor's cache.
_READ_BYTES = 256 << 10
# Linux can keep what is written in such steps as huge pages, which cost little to map.
# A smaller entry is read.
_HUGE_PAGE_BYTES = 2 << 20
# Ctrl-C takes effect between these, however slow the disk.
_LOAD_BYTES = 16 << 20

# A process whose part has not grown for this long is not waited for.
_STALL_SECONDS = 5.0
_POLL_SECONDS = 0.005
# Without locks, only its age tells that a part's writer is gone.
_ABANDONED_SECONDS = 3600


def _trailer(info: TensorInfo) -> bytes:
    label = json.dumps([info.dtype, info.shape]).encode()
    return label + len(label).to_bytes(_LENGTH_BYTES, "little")


def entry_size(info: TensorInfo, data_bytes: int) -> int:
    return data_bytes + len(_trailer(info)) + _CHECKSUM_BYTES


def read_entry(file: FileIO, key: str) -> Entry | None:
    """Gives None if it is damaged."""
    status = os.fstat(file.fileno())
    size = status.st_size - _CHECKSUM_BYTES
    if size < _LENGTH_BYTES:
        return None
    body, checksum = _map(file, status.st_dev, size, key) or _read(file, size, key)
    if checksum != os.pread(file.fileno(), _CHECKSUM_BYTES, size):
        return None
    label_end = size - _LENGTH_BYTES
    data_end = label_end - int.from_bytes(body.data[label_end:], "little")
    try:
        dtype, shape = json.loads(str(body.data[max(data_end, 0) : label_end], "ascii"))
    except (ValueError, TypeError):
        return None  # Intact, but in another layout.
    return body[:data_end], TensorInfo(dtype, tuple(shape))


def _map(file: FileIO, device: int, size: int, key: str) -> _Body | None:
    if size < _HUGE_PAGE_BYTES:
        return None
    if (mapping := Mapping.of(file.fileno(), device, size)) is None:
        return None
    body, checksum = mapping.array(), xxhash.xxh3_64(key.encode())
    for start in range(0, size, _LOAD_BYTES):
        block = body.data[start : start + _LOAD_BYTES]
        if not mapping.load(start, len(block)):
            return None
        checksum.update(block)
    return body, checksum.digest()


def _read(file: FileIO, size: int, key: str) -> _Body:
    body, checksum = allocate(size), xxhash.xxh3_64(key.encode())
    rest = body.data
    while rest and (count := file.readinto(rest[:_READ_BYTES])):
        checksum.update(rest[:count])
        rest = rest[count:]
    return body, checksum.digest()


class Part:
    """An entry that is being written, under a lock that ends with its process."""

    def __init__(self, entry: Path, file: FileIO) -> None:
        self.entry = entry
        self._file = file
        self._checksum = xxhash.xxh3_64(entry.stem.encode())
        self._trailer = b""
        self._unwritten = bytearray()

    @staticmethod
    def claim(entry: Path, timeout: float) -> "Part | None":
        """Gives None if another process has written the entry, or takes too long."""
        path = entry.with_suffix(".part")
        try:
            file = _wait_for_lock(path, entry, timeout)
        except _NoLocks:
            path.unlink(missing_ok=True)
            file = FileIO(path.with_stem(secrets.token_hex(32)), "x")
        return None if file is None else Part(entry, file)

    @property
    def is_held(self) -> bool:
        return not self._file.closed

    def begin(self, info: TensorInfo) -> None:
        self._file.truncate(0)  # A process that was killed may have begun too.
        self._trailer = _trailer(info)

    def write(self, data: bytes | memoryview) -> None:
        self._checksum.update(data)
        self._unwritten += data
        self._flush(len(self._unwritten) // _HUGE_PAGE_BYTES * _HUGE_PAGE_BYTES)

    def commit(self) -> int:
        """Gives the entry's size."""
        # With no fsync, a crash may leave a damaged entry, which its checksum shows.
        self.write(self._trailer)
        self._unwritten += self._checksum.digest()
        self._flush(len(self._unwritten))
        status = os.fstat(self._file.fileno())
        os.rename(self._file.name, self.entry)
        if status.st_size >= _HUGE_PAGE_BYTES:
            with contextlib.suppress(OSError):
                # Writing over it would reach the arrays that map it.
                os.fchmod(self._file.fileno(), status.st_mode & 0o444)
        self._file.close()
        return status.st_size

    def release(self) -> None:
        if self.is_held:
            with contextlib.suppress(OSError), self._file:
                os.unlink(self._file.name)

    def _flush(self, size: int) -> None:
        while size:
            count = self._file.write(memoryview(self._unwritten)[:size])
            del self._unwritten[:count]
            size -= count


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


def _wait_for_lock(path: Path, entry: Path, timeout: float) -> FileIO | None:
    grew_at = started = time.monotonic()
    size = 0
    while (file := _try_to_lock(path)) is None and not entry.exists():
        now = time.monotonic()
        with contextlib.suppress(FileNotFoundError):
            if (new_size := path.stat().st_size) != size:
                size, grew_at = new_size, now
        if now - grew_at > _STALL_SECONDS or now - started >= timeout:
            break
        time.sleep(_POLL_SECONDS)
    return file
