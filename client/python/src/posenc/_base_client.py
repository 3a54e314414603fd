"""A client's settings and lifetime. `_client.py` adds its calls."""

from pathlib import Path
from typing import TypeVar

from posenc import _settings
from posenc._cache import DiskCache
from posenc._errors import InvalidArgumentError
from posenc._retry import Retry
from posenc._settings import TLS, PathLike, Settings
from posenc._specs import Learned
from posenc._store import Store
from posenc._transport import open_transport

_Self = TypeVar("_Self")


class BaseClient:
    def __init__(
        self,
        address: str | None = None,
        *,
        cache_dir: PathLike | bool | None = None,
        cache_size: int = 4 << 30,
        timeout: float | None = 600,
        connect_timeout: float | None = 10,
        resume_timeout: float | None = 30,
        token: str | None = None,
        token_file: PathLike | None = None,
        tls: TLS | bool | None = None,
        store_dir: PathLike | None = None,
        fallback: bool = False,
    ) -> None:
        """Checks the settings. Nothing is opened or started until it is needed.

        Args:
            address: `HOST:PORT` or `unix:PATH`. Calls go round a name's addresses. By
                default `POSENC_SERVER`. With neither, calls run in this process, or
                in the pure Python package on a private `posenc-server` from the PATH.
            cache_dir: The disk cache of a server's answers: by default
                `POSENC_CACHE_DIR`, or else `$XDG_CACHE_HOME/posenc`. False means none.
            cache_size: Its bound in bytes.
            timeout: Seconds for a whole call, retries included. None means no limit.
            connect_timeout: Seconds for reaching a server at the start of a call.
            resume_timeout: Seconds for reaching one again after a stream broke.
            token: By default `POSENC_TOKEN`. It is left out of a pickled client.
            token_file: A file that holds the token, read for each call.
            tls: True, False or a `TLS`. By default the `POSENC_TLS` variables decide.
            store_dir: Where learned tables are kept, if there is no address: a
                directory or `s3://BUCKET/PREFIX`. By default `POSENC_STORE`.
            fallback: While the server cannot be reached, run the calls that need no
                store in this process, with one `FallbackWarning`.
        """
        address = _settings.choose_address(address)
        if address is not None and store_dir is not None:
            raise InvalidArgumentError(
                f"store_dir is given, but the server at {address!r} has its own store"
            )
        if token and token_file is not None:
            raise InvalidArgumentError("token and token_file are both given; give one")
        cache_size = _settings.byte_count("cache_size", cache_size)
        settings = Settings(
            address=address,
            tls=None if address is None else _settings.choose_tls(tls),
            token_file=_optional_path("token_file", token_file),
            store_dir=None
            if store_dir is None
            else _settings.store_location("store_dir", store_dir),
            timeout=_settings.seconds("timeout", timeout),
            connect_timeout=_settings.seconds("connect_timeout", connect_timeout),
            resume_timeout=_settings.seconds("resume_timeout", resume_timeout),
            fallback=bool(fallback) and address is not None,
        )
        directory = _settings.choose_cache_dir(cache_dir)
        self._cache = None if directory is None else DiskCache(directory, cache_size)
        self._connection = open_transport(
            settings, _settings.check_token(token, "token") if token else None
        )
        self.store = Store(self._connection)

    def __deepcopy__(self: _Self, _memo: object) -> _Self:
        """A copy of a model shares its client, and so keeps the token."""
        return self

    def __repr__(self) -> str:
        return f"posenc.Client({self.address!r})"

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the calls in progress, and stops a private server."""
        self._connection.close()

    @property
    def address(self) -> str | None:
        """None if calls run in this process, or on a private server."""
        return self._connection.settings.address

    @property
    def cache_dir(self) -> Path | None:
        return None if self._cache is None else self._cache.directory

    def _retry(self, *specs: object) -> Retry:
        """For a call that needs the store only if one of `specs` is learned."""
        needs_store = any(isinstance(spec, Learned) for spec in specs)
        return Retry(self._connection, needs_store=needs_store)

    def _cache_for(self, retry: Retry) -> DiskCache | None:
        return self._cache if retry.engine is None else None


def _optional_path(name: str, path: PathLike | None) -> Path | None:
    return None if path is None else _settings.absolute(path, name)
