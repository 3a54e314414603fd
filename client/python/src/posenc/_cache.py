"""The disk cache, which the processes of a machine share."""

import contextlib
import hashlib
import inspect
import os
import re
import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from io import FileIO
from pathlib import Path

from posenc._arrays import byte_size
from posenc._cache_files import Entry, Part, entry_size, read_entry, remove_if_abandoned
from posenc._descriptions import TensorInfo
from posenc._errors import CacheWarning
from posenc._retry import Retry
from posenc._stream import Answer, Progress
from posenc._version import __version__

Key = tuple[str | bytes, ...]

# Nothing else in the directory is ever counted or deleted.
_OUR_FILES = re.compile(r"[0-9a-f]{64}\.(entry|part)")
# Each write lists the directory.
_MAX_ENTRIES = 2048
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
        name = _name_of(key)
        entry = self._load(name)
        if entry is None:
            with self._claim(name, retry.remaining() / 2) as part:
                entry = self._load(name)
                if entry is None:
                    return self._fetch(fetch(), part, progress)
        if progress is not None:
            progress(len(entry[0]), len(entry[0]))
        return entry

    def get(self, key: Key) -> bytes | None:
        entry = self._load(_name_of(key))
        return None if entry is None else entry[0].tobytes()

    def put(self, key: Key, value: bytes) -> None:
        with self._claim(_name_of(key), patience=0) as part:
            self._begin(part, TensorInfo("bytes", (len(value),)), len(value))
            self._write(part, value)
            self._commit(part)

    def _path(self, name: str) -> str:
        return f"{self.directory}/{name}.entry"

    def _load(self, name: str) -> Entry | None:
        path = self._path(name)
        try:
            with FileIO(path) as file:
                entry = read_entry(file, name)
                with contextlib.suppress(OSError):
                    if entry is None:
                        os.unlink(path)
                    else:
                        os.utime(file.fileno())  # Eviction goes by this time.
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            self._warn(error)
            return None
        if entry is None:
            warn(f"the cache entry {path!r} is damaged, so it is fetched again")
        return entry

    @contextlib.contextmanager
    def _claim(self, name: str, patience: float) -> Iterator[Part | None]:
        """Gives the right to write an entry, or None if there is no use in waiting."""
        part = None
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            part = Part.claim(Path(self._path(name)), patience)
        except OSError as error:
            self._warn(error)
        try:
            yield part
        finally:
            if part is not None:
                part.release()

    def _fetch(
        self, answer: Answer, part: Part | None, progress: Progress | None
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

    def _begin(self, part: Part | None, info: TensorInfo, data_bytes: int) -> None:
        if part is None:
            return
        size = entry_size(info, data_bytes)
        if size > self.max_bytes:
            warn(
                f"a result of {size} bytes is not cached, since cache_size is "
                f"{self.max_bytes}; raise that, or pass cache=False"
            )
            part.release()
            return
        with self._writing(part):
            self._evict(room=size)
            part.begin(info)

    def _write(self, part: Part | None, data: bytes | memoryview) -> None:
        if part is not None and part.is_held:
            with self._writing(part):
                part.write(data)

    def _commit(self, part: Part | None) -> None:
        if part is not None and part.is_held:
            with self._writing(part):
                part.commit()
                self._evict(room=0)  # Others may have written meanwhile.

    @contextlib.contextmanager
    def _writing(self, part: Part) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            part.release()
            self._warn(error)

    def _evict(self, room: int) -> None:
        """Deletes abandoned parts, and then the entries that were used longest ago."""
        entries = []
        for file in list(os.scandir(self.directory)):
            if not _OUR_FILES.fullmatch(file.name):
                continue
            with contextlib.suppress(FileNotFoundError, PermissionError):
                status = file.stat()
                if file.name.endswith(".entry"):
                    entries.append((status.st_mtime_ns, status.st_size, file.path))
                else:
                    remove_if_abandoned(Path(file.path), status.st_mtime)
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


def _name_of(key: Key) -> str:
    # A release may correct a result, so it does not trust another's entries.
    digest = hashlib.sha256(__version__.encode())
    for item in key:
        data = item.encode() if isinstance(item, str) else item
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()


def warn(message: str) -> None:
    """Points the warning at the first caller outside the package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_INNER_MODULES):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, CacheWarning, stacklevel=level)
