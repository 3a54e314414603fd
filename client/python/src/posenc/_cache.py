"""The disk cache, which the processes of a machine share."""

import contextlib
import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from io import FileIO
from pathlib import Path
from typing import Literal

from posenc._arrays import byte_size
from posenc._cache_files import Entry, Part, entry_size, read_entry, remove_if_abandoned
from posenc._descriptions import TensorInfo
from posenc._errors import warn
from posenc._retry import Retry
from posenc._stream import Answer, Progress
from posenc._version import __version__

Key = tuple[str | bytes, ...]

# Nothing else in the directory is ever counted or deleted.
_OUR_FILES = re.compile(r"[0-9a-f]{64}(-step)?\.(entry|part)")
_STEP_SUFFIX = "-step"

# Each kind of entry has its own limit, so that many of one cannot evict another.
_Kind = Literal["step", "small", "large"]
_MAX_ENTRIES_OF_A_KIND = 2048
_LARGE_BYTES = 1 << 20

# Listing the directory takes longer than fetching a small result.
_WRITES_PER_LISTING = 64


class DiskCache:
    """A disk error never fails a call. It only gives a `CacheWarning`.

    A step is the result of one step of decoding. Steps are evicted first, and evict
    only other steps.
    """

    # What may be written before the directory is listed again. Threads that race for
    # these only move the next listing.
    _free_bytes = 0
    _writes_left = 0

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
        is_step: bool,
    ) -> Entry:
        """Loads a table, or fetches and stores it if no other process is doing so."""
        name = _name_of(key) + (_STEP_SUFFIX if is_step else "")
        entry = self._load(name)
        if entry is None:
            with self._claim(name, retry.remaining() / 2) as part:
                entry = self._load(name)
                if entry is None:
                    answer = fetch()
                    # What a fallback computes is quicker to compute again than to save.
                    kept = part if retry.engine is None else None
                    return self._fetch(answer, kept, progress)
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
            if self._make_room(size, _kind_of(part.entry.name, size)):
                part.begin(info)
            else:
                part.release()

    def _write(self, part: Part | None, data: bytes | memoryview) -> None:
        if part is not None and part.is_held:
            with self._writing(part):
                part.write(data)

    def _commit(self, part: Part | None) -> None:
        if part is not None and part.is_held:
            with self._writing(part):
                if _kind_of(part.entry.name, part.commit()) == "large":
                    self._evict(room=0)  # Others may have written meanwhile.

    @contextlib.contextmanager
    def _writing(self, part: Part) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            part.release()
            self._warn(error)

    def _make_room(self, size: int, kind: _Kind) -> bool:
        """Gives False for a step that would fit only in the place of a table."""
        if kind == "step":
            if self._writes_left <= 0:
                self._evict(room=size * _WRITES_PER_LISTING, only_steps=True)
        elif kind == "large" or self._writes_left <= 0 or size > self._free_bytes:
            self._evict(room=size)
        self._writes_left -= 1
        if kind == "step" and size > self._free_bytes:
            return False
        self._free_bytes -= size
        return True

    def _evict(self, room: int, only_steps: bool = False) -> None:
        """Deletes abandoned parts, then steps, then other entries, each by last use."""
        entries = []
        for file in list(os.scandir(self.directory)):
            if not _OUR_FILES.fullmatch(file.name):
                continue
            with contextlib.suppress(FileNotFoundError, PermissionError):
                status = file.stat()
                if file.name.endswith(".entry"):
                    kind = _kind_of(file.name, status.st_size)
                    order = kind != "step", status.st_mtime_ns
                    entries.append((order, kind, status.st_size, file.path))
                else:
                    remove_if_abandoned(Path(file.path), status.st_mtime)
        free = self.max_bytes - sum(size for _, _, size, _ in entries)
        counts = Counter(kind for _, kind, _, _ in entries)
        for _, kind, size, path in sorted(entries):
            makes_room = free < room and (kind == "step" or not only_steps)
            if makes_room or counts[kind] > _MAX_ENTRIES_OF_A_KIND:
                Path(path).unlink(missing_ok=True)
                free += size
                counts[kind] -= 1
        self._free_bytes, self._writes_left = free, _WRITES_PER_LISTING

    def _warn(self, error: OSError) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn(
                f"cannot use the cache in {str(self.directory)!r} ({error.strerror}), "
                "so calls will fail if the server is down; choose another cache_dir"
            )


def _kind_of(file_name: str, size: int) -> _Kind:
    if _STEP_SUFFIX in file_name:
        return "step"
    return "small" if size < _LARGE_BYTES else "large"


def _name_of(key: Key) -> str:
    # A release may correct a result, so it does not trust another's entries.
    digest = hashlib.sha256(__version__.encode())
    for item in key:
        data = item.encode() if isinstance(item, str) else item
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()
