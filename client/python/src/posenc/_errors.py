"""Everything that the package raises, and its warnings."""

import inspect
import warnings

_INNER_MODULES = ("posenc.", "contextlib")


class Error(Exception):
    """The base class of every exception that posenc raises."""


class InvalidArgumentError(Error, ValueError):
    """The arguments are wrong, or over a limit."""


class OutOfRangeError(InvalidArgumentError):
    """A finite table has no row at that position."""


class NotFoundError(Error, LookupError):
    """There is no such table, version, tensor or file."""


class ConflictError(Error):
    """`if_latest`, a digest, a `request_id` or a resumed table does not match."""


class FailedPreconditionError(Error):
    """The arguments are valid, but something else has to change first."""


class ForkError(FailedPreconditionError):
    """This process was forked from one in which gRPC was running."""


class UnauthenticatedError(Error):
    """The token is missing or wrong."""


class PermissionDeniedError(Error):
    """The token or the store's directory does not allow writing."""


class ResourceExhaustedError(Error):
    """A message is too large, or the store's disk is full."""


class OutOfMemoryError(ResourceExhaustedError, MemoryError):
    """A result, or the work for it, does not fit in this process's memory."""


class DataLossError(Error):
    """Data does not match its checksum, or a file is damaged."""


class UnavailableError(Error, ConnectionError):
    """No server could be reached or started, even after retries."""


class DeadlineExceededError(Error, TimeoutError):
    """The call did not finish within the client's `timeout`."""


class InternalError(Error):
    """The server failed, or its answer breaks the protocol."""


class CacheWarning(UserWarning):
    """The disk cache could not be used, or answered while the server was down."""


class FallbackWarning(UserWarning):
    """The server cannot be reached, so a client computes in this process."""


def warn(message: str, category: type[Warning] = CacheWarning) -> None:
    """Points the warning at the first caller outside the package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_INNER_MODULES):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
