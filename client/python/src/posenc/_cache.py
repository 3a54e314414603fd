"""The disk cache, which the processes of a machine share.

An entry is the file KEY.entry: the length of a JSON header in 4 little-endian bytes,
the header, the data, and the XXH3-64 of the key and all of that. It is written as
KEY.part, which is also the lock that lets one process fetch while others wait.
"""

import contextlib
import fcntl
import hashlib
import inspect
import json
import os
import re
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from io import FileIO
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from posenc._arrays import allocate, byte_size
from posenc._descriptions import TensorInfo
from posenc._errors import CacheWarning
from posenc._retry import Retry
from posenc._stream import Answer, Progress
from posenc._version import __version__

Key = tuple[str | bytes, ...]
Entry = tuple[NDArray[np.uint8], TensorInfo]

# Nothing else in the directory is ever counted or deleted.
_OUR_FILES = re.compile(r"[0-9a-f]{64}\.(entry|part)")
# Each write lists the directory.
_MAX_ENTRIES = 2048
# Small enough to be checked while it is still in the processor's cache.
_BLOCK_BYTES = 256 << 10
_CHECKSUM_BYTES = 8
# A process whose entry has not grown for this long is not waited for.
_STALL_SECONDS = 5.0
_POLL_SECONDS = 0.005
_INNER_MODULES = ("posenc.", "contextlib")


class DiskCache:
    """No failure of the disk fails a call: it costs a `CacheWarning`."""

    def __init__(self, directory: Path, max_bytes: int) -> None:
        self.directory = directory
        self.max_bytes = max_bytes
        self._has_warned = False

    def table(
        self,
        key: Key,
        retry: Retry,
        fetch: Callable[[], Answer],
        progress: Progress | None,
    ) -> Entry:
        """Loads a table, or fetches and stores it if no other process is doing so."""
        path = self._path(key)
        entry = self._load(path)
        if entry is None:
            with self._claim(path, retry.remaining() / 2) as part:
                entry = self._load(path)
                if entry is None:
                    return self._fetch(fetch(), part, progress)
        if progress is not None:
            progress(len(entry[0]), len(entry[0]))
        return entry

    def get(self, key: Key) -> bytes | None:
        entry = self._load(self._path(key))
        return None if entry is None else entry[0].tobytes()

    def put(self, key: Key, value: bytes) -> None:
        with self._claim(self._path(key), patience=0) as part:
            self._begin(part, TensorInfo("bytes", (len(value),)), len(value))
            self._write(part, value)
            self._commit(part)

    def _path(self, key: Key) -> Path:
        # A release may correct a result, so it does not trust another's entries.
        digest = hashlib.sha256(__version__.encode())
        for item in key:
            data = item.encode() if isinstance(item, str) else item
            digest.update(len(data).to_bytes(8, "little"))
            digest.update(data)
        return self.directory / f"{digest.hexdigest()}.entry"

    def _load(self, path: Path) -> Entry | None:
        try:
            with FileIO(path) as file:
                entry = _read_entry(file, path.stem)
                with contextlib.suppress(OSError):
                    if entry is None:
                        path.unlink()
                    else:
                        os.utime(file.fileno())  # Eviction goes by this time.
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            self._warn(error)
            return None
        if entry is None:
            warn(f"the cache entry {str(path)!r} is damaged, so it is fetched again")
        return entry

    @contextlib.contextmanager
    def _claim(self, path: Path, patience: float) -> Iterator["_Part | None"]:
        """Gives the right to write an entry, or None if there is no use in waiting."""
        part = None
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            part = _wait_for_part(path, patience)
        except OSError as error:
            self._warn(error)
        try:
            yield part
        finally:
            if part is not None:
                part.release()

    def _fetch(
        self, answer: Answer, part: "_Part | None", progress: Progress | None
    ) -> Entry:
        def stored_pieces() -> Generator[memoryview, None, None]:
            for piece in answer.pieces:
                self._write(part, piece)
                yield piece

        with contextlib.closing(answer.pieces):
            self._begin(part, answer.info, byte_size(answer.info))
            data = replace(answer, pieces=stored_pieces()).read(progress)
        self._commit(part)
        return data, answer.info

    def _begin(self, part: "_Part | None", info: TensorInfo, data_bytes: int) -> None:
        if part is None:
            return
        header = json.dumps([info.dtype, info.shape]).encode()
        size = 4 + len(header) + data_bytes + _CHECKSUM_BYTES
        if size > self.max_bytes:
            warn(
                f"a result of {size} bytes is not cached, since cache_size is "
                f"{self.max_bytes}; raise that, or pass cache=False"
            )
            part.release()
            return
        with self._writing(part):
            self._evict(room=size)
            part.write(len(header).to_bytes(4, "little") + header)

    def _write(self, part: "_Part | None", data: bytes | memoryview) -> None:
        if part is not None and part.is_held:
            with self._writing(part):
                part.write(data)

    def _commit(self, part: "_Part | None") -> None:
        if part is not None and part.is_held:
            with self._writing(part):
                part.commit()
                self._evict(room=0)  # Others may have written meanwhile.

    @contextlib.contextmanager
    def _writing(self, part: "_Part") -> Iterator[None]:
        try:
            yield
        except OSError as error:
            part.release()
            self._warn(error)

    def _evict(self, room: int) -> None:
        """Deletes abandoned parts, and then the entries that were used longest ago."""
        entries = []
        for file in os.scandir(self.directory):
            if not _OUR_FILES.fullmatch(file.name):
                continue
            with contextlib.suppress(FileNotFoundError, PermissionError):
                status = file.stat()
                if file.name.endswith(".entry"):
                    entries.append((status.st_mtime_ns, status.st_size, file.path))
                elif abandoned := _Part.try_to_lock(Path(file.path)):
                    abandoned.release()
        total, count = room + sum(size for _, size, _ in entries), len(entries)
        for _, size, path in sorted(entries):
            if total <= self.max_bytes and count <= _MAX_ENTRIES:
                return
            Path(path).unlink(missing_ok=True)
            total, count = total - size, count - 1

    def _warn(self, error: OSError) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn(
                f"cannot use the cache in {str(self.directory)!r} ({error.strerror}), "
                "so results may not outlast an outage; choose another cache_dir"
            )


def warn(message: str) -> None:
    """Points the warning at the first caller outside the package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_INNER_MODULES):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, CacheWarning, stacklevel=level)


def _read_entry(file: FileIO, key: str) -> Entry | None:
    size = os.fstat(file.fileno()).st_size
    prefix = file.read(4)
    header_bytes = int.from_bytes(prefix, "little")
    data_bytes = size - 4 - header_bytes - _CHECKSUM_BYTES
    if data_bytes < 0 or header_bytes > _BLOCK_BYTES:
        return None
    header = file.read(header_bytes)
    checksum = xxhash.xxh3_64(key.encode() + prefix + header)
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


class _Part:
    """An entry that is being written, under a lock that ends with its process."""

    def __init__(self, path: Path, file: FileIO) -> None:
        self._path = path
        self._file = file
        self._checksum = xxhash.xxh3_64(path.stem.encode())

    @staticmethod
    def try_to_lock(path: Path) -> "_Part | None":
        with contextlib.ExitStack() as on_failure:
            file = on_failure.enter_context(FileIO(path, "a"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Its last holder may have renamed or deleted it since it was opened.
                if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    return None
            except (BlockingIOError, FileNotFoundError):
                return None
            file.truncate(0)
            on_failure.pop_all()
            return _Part(path, file)

    @property
    def is_held(self) -> bool:
        return not self._file.closed

    def write(self, data: bytes | memoryview) -> None:
        self._checksum.update(data)
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]

    def commit(self) -> None:
        # With no fsync, a crash may leave a damaged entry, which its checksum shows.
        self.write(self._checksum.digest())
        self._path.rename(self._path.with_suffix(".entry"))
        self._file.close()

    def release(self) -> None:
        if self.is_held:
            with contextlib.suppress(OSError), self._file:
                self._path.unlink()


def _wait_for_part(entry: Path, patience: float) -> _Part | None:
    path = entry.with_suffix(".part")
    grew_at = started = time.monotonic()
    size = 0
    while (part := _Part.try_to_lock(path)) is None and not entry.exists():
        now = time.monotonic()
        with contextlib.suppress(FileNotFoundError):
            if (new_size := path.stat().st_size) != size:
                size, grew_at = new_size, now
        if now - grew_at > _STALL_SECONDS or now - started >= patience:
            break
        time.sleep(_POLL_SECONDS)
    return part
