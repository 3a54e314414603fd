"""Where a client connects and how, from its arguments and the environment."""

import math
import numbers
import os
import re
from dataclasses import dataclass
from pathlib import Path

from posenc._errors import InvalidArgumentError

PathLike = str | os.PathLike[str]

# One slash is enough, since `Path("s3://bucket")` drops the other.
_URL = re.compile(r"\s*([a-z][a-z0-9+.:-]+):/", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class TLS:
    """TLS settings. Certificates and the key are PEM files, read on connecting.

    Attributes:
        ca: Who may have signed the server's certificate. None means the system's roots.
        client_cert, client_key: This client's identity, for mutual TLS.
        server_name: The name to expect in the certificate, if not the address's.
    """

    ca: PathLike | None = None
    client_cert: PathLike | None = None
    client_key: PathLike | None = None
    server_name: str | None = None

    def __post_init__(self) -> None:
        if (self.client_cert is None) != (self.client_key is None):
            raise InvalidArgumentError(
                "mutual TLS needs both client_cert (POSENC_TLS_CLIENT_CERT) and "
                "client_key (POSENC_TLS_CLIENT_KEY), but only one is set"
            )
        for name in ("ca", "client_cert", "client_key"):
            path = getattr(self, name)
            if path is None:
                continue
            if not isinstance(path, str | os.PathLike) or "-----BEGIN" in str(path):
                raise InvalidArgumentError(f"{name} is not a path; name a PEM file")
            refuse_url(name, path)
            object.__setattr__(self, name, os.path.abspath(path))


@dataclass(frozen=True)
class Settings:
    """All that a copy of a client needs. It holds no secret, so it can be pickled."""

    address: str | None  # None: in this process, or else on a private server.
    tls: TLS | None
    token_file: Path | None
    store_dir: str | None  # An absolute path, or an s3:// URL.
    timeout: float
    connect_timeout: float
    resume_timeout: float
    fallback: bool = False


def variable(name: str) -> str | None:
    return os.environ.get(name) or None


def path_variable(name: str) -> str | None:
    if (path := variable(name)) is not None:
        refuse_url(name, path)
    return path


def refuse_url(name: str, path: PathLike) -> None:
    """The error shows only the scheme, since the rest may hold a password."""
    if url := _URL.match(os.fsdecode(path)):
        raise InvalidArgumentError(
            f"{name} is a URL ({url[1]}://...), but posenc reads and writes only "
            "files on this machine; give a local path"
        )


def absolute(path: PathLike, name: str = "file") -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise InvalidArgumentError(f"{path!r:.80} is not a path; use a str or a Path")
    refuse_url(name, path)
    return Path(os.path.abspath(os.path.expanduser(path)))


def store_location(name: str, location: PathLike) -> str:
    """The engine checks an S3 URL."""
    if isinstance(location, str) and location.startswith("s3://"):
        return location
    if isinstance(location, os.PathLike) and os.fsdecode(location).startswith("s3:/"):
        raise InvalidArgumentError(
            f"{name} is a URL (s3://...) in a Path, which drops a slash; give a str"
        )
    return str(absolute(location, name))


def choose_store(store_dir: str | None) -> str | None:
    """None for the engine's default, which is under XDG_DATA_HOME."""
    if store_dir is not None:
        return store_dir
    if (location := variable("POSENC_STORE")) is not None:
        return store_location("POSENC_STORE", location)
    path_variable("XDG_DATA_HOME")  # Refuses a URL.
    return None


def choose_address(address: str | None) -> str | None:
    if address is None:
        address = variable("POSENC_SERVER")
    if address is None:
        return None
    if not isinstance(address, str) or not address.strip():
        raise InvalidArgumentError(
            f"the address is {address!r}; give one like 'localhost:50051'"
        )
    if address.startswith(("http://", "https://", "grpc://")):
        raise InvalidArgumentError(
            "the address is a URL; give just HOST:PORT, and tls=True for TLS"
        )
    return address.strip()


def choose_tls(tls: TLS | bool | None) -> TLS | None:
    if isinstance(tls, TLS):
        return tls
    if tls is False:
        return None
    if tls is not None and tls is not True:
        raise InvalidArgumentError(
            f"tls is a {type(tls).__name__}; use True, False or posenc.TLS"
        )
    switch = (variable("POSENC_TLS") or "false").lower()
    if switch not in ("true", "false", "1", "0"):
        raise InvalidArgumentError(f"POSENC_TLS is {switch!r}; use true or false")
    found = TLS(
        ca=path_variable("POSENC_TLS_CA"),
        client_cert=path_variable("POSENC_TLS_CLIENT_CERT"),
        client_key=path_variable("POSENC_TLS_CLIENT_KEY"),
        server_name=variable("POSENC_TLS_SERVER_NAME"),
    )
    wanted = tls or switch in ("true", "1") or found != TLS()
    return found if wanted else None


def choose_cache_dir(cache_dir: PathLike | bool | None) -> Path | None:
    if cache_dir is False:
        return None
    if cache_dir is None or cache_dir is True or cache_dir == "":
        # A container's user may have no home, and then "~" is left as it is.
        home = os.path.expanduser("~").removeprefix("~")
        cache_dir = path_variable("POSENC_CACHE_DIR") or Path(
            path_variable("XDG_CACHE_HOME") or f"{home}/.cache", "posenc"
        )
    return absolute(cache_dir, "cache_dir")


def check_token(token: str, source: str) -> str:
    """Errors never show the token, as gRPC's own would."""
    if not isinstance(token, str) or not re.fullmatch(r"\s*[!-~]+\s*", token):
        raise InvalidArgumentError(
            f"{source} is not a token; use printable ASCII with no spaces"
        )
    return token.strip()


def read_file(name: str, path: PathLike) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgumentError(
            f"cannot read {name} {os.fspath(path)!r}: {error.strerror}"
        ) from error


def byte_count(name: str, value: int) -> int:
    if not _is_number(value) or not 1 <= value < math.inf:
        raise InvalidArgumentError(
            f"{name} is {value!r}; use a positive number of bytes"
        )
    return int(value)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def seconds(name: str, value: float | None) -> float:
    if value is None:
        return math.inf
    if not _is_number(value) or not value > 0:
        raise InvalidArgumentError(
            f"{name} is {value!r}; use a positive number of seconds, or None"
        )
    return float(value)
