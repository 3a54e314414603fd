"""What carries a client's calls: gRPC to a server, or the engine in this process."""

import abc
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from posenc import _native
from posenc._errors import FailedPreconditionError
from posenc._schemas import POOL
from posenc._settings import Settings

if TYPE_CHECKING:
    from posenc._fallback import Fallback

# A serialised request. One that is in parts need not be copied to be sent.
Request = bytes | tuple[bytes | memoryview, ...]
# A call's only request, or a stream of them.
Requests = bytes | Iterator[Request]

_STATUS_NAMES = """OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND
    ALREADY_EXISTS PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED
    OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED""".split()


def status_name(code: int) -> str:
    """The extensions give a status as its number."""
    return _STATUS_NAMES[code] if 0 <= code < len(_STATUS_NAMES) else "UNKNOWN"


def joined(request: Request) -> bytes:
    return request if isinstance(request, bytes) else b"".join(request)


class Credentials(NamedTuple):
    """The contents of the PEM files for TLS."""

    roots: bytes | None
    key: bytes | None
    certificate: bytes | None


class CallError(Exception):
    """One attempt at a call failed. `Retry` decides what the caller sees.

    Attributes:
        code: gRPC's name for the status, such as "NOT_FOUND".
        pushback: How many seconds an overloaded server asks us to wait.
    """

    def __init__(self, code: str, details: str, pushback: float | None = None) -> None:
        super().__init__(code, details)
        self.code = code
        self.details = details
        self.pushback = pushback


class Responses(Protocol):
    def read(self) -> bytes | None:
        """The next response, or None after the last."""

    def read_rows(
        self, first_row: int, row_bytes: int, out: NDArray[np.uint8], seconds: float
    ) -> int:
        """A shortcut for `read`, which a transport need not have.

        For about `seconds`, it copies the data of the next responses to the start of
        `out`, and returns the size. It stops at any response that is not a plain chunk
        of the next rows with a correct checksum, and leaves that to `read`.
        """
        return 0

    def close(self) -> None:
        """Cancels the call, unless it has ended."""


class Transport(abc.ABC):
    """Thread-safe. Requests and responses pass through it as bytes.

    A method is named like "EncodingService/GetTable". Each call is one attempt, which
    raises `CallError` if it fails.
    """

    fallback: "Fallback | None" = None

    def __init__(self, settings: Settings, name: str) -> None:
        self.settings = settings
        self.name = name  # For errors.
        self.has_answered = False
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has neither the channel nor the token."""
        return open_transport, (self.settings,)

    @abc.abstractmethod
    def call(self, method: str, requests: Requests, timeout: float) -> list[bytes]:
        """Returns every response. The call is unary if `requests` is `bytes`."""

    @abc.abstractmethod
    def call_watched(
        self, method: str, requests: Requests, timeout: float, watch: Callable[[], None]
    ) -> bytes:
        """An upload, during which this thread keeps calling `watch`."""

    @abc.abstractmethod
    def stream(self, method: str, requests: Requests, timeout: float) -> Responses:
        """Always close the result."""

    @abc.abstractmethod
    def wait_until_connected(self, timeout: float) -> bool: ...

    def has_token(self) -> bool:
        return False

    def close(self) -> None:
        self._closed = True

    def check_open(self) -> None:
        if self._closed:
            raise FailedPreconditionError("the client is closed; make a new one")


def open_transport(settings: Settings, token: str | None = None) -> Transport:
    # Imported here, because a program that needs no server should not load gRPC.
    if settings.address is None and _native.find_engine() is not None:
        from posenc._in_process import InProcess

        return InProcess(settings)
    from posenc._connection import GrpcTransport

    return GrpcTransport(settings, token)


@functools.cache
def find_method(name: str) -> Any:
    """The descriptor of a method."""
    service, method = name.split("/")
    return POOL.FindServiceByName(f"posenc.v1.{service}").methods_by_name[method]
