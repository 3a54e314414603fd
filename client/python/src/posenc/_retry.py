"""How long a call keeps trying, and what it raises when it stops."""

import itertools
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from posenc import _errors
from posenc._argument_names import to_python_names
from posenc._connection import Connection, Requests, find_method
from posenc._proxy import proxy_advice
from posenc._schemas import Message, message_class

_Code = grpc.StatusCode

_ERRORS: dict[grpc.StatusCode, type[_errors.Error]] = {
    _Code.INVALID_ARGUMENT: _errors.InvalidArgumentError,
    _Code.OUT_OF_RANGE: _errors.OutOfRangeError,
    _Code.NOT_FOUND: _errors.NotFoundError,
    _Code.ABORTED: _errors.ConflictError,
    _Code.ALREADY_EXISTS: _errors.ConflictError,
    _Code.FAILED_PRECONDITION: _errors.FailedPreconditionError,
    _Code.PERMISSION_DENIED: _errors.PermissionDeniedError,
    _Code.RESOURCE_EXHAUSTED: _errors.ResourceExhaustedError,
    _Code.DATA_LOSS: _errors.DataLossError,
}

# Calls that we cancel never get here, and our own deadline is checked separately. So
# the last two come from a server that is stopping, or that dropped a slow reader.
_RETRIED = (_Code.UNAVAILABLE, _Code.CANCELLED, _Code.DEADLINE_EXCEEDED)

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 1.0

_DAMAGED_ATTEMPTS_IN_A_ROW = 3

# The server's limit. A larger message can make it reset other callers' streams.
_MAX_MESSAGE_BYTES = 4 << 20

# gRPC may take this many of an upload's requests and still have reached no server.
_REQUESTS_IN_DOUBT = 4

# Not the global generator: training seeds that, and relies on its sequence.
_jitter = random.SystemRandom()


class Retry:
    """The deadlines and the back-off of one call, over all its attempts."""

    def __init__(self, connection: Connection, timeout: float | None = None) -> None:
        self.connection = connection
        self._settings = connection.settings
        self._timeout = min(timeout or self._settings.timeout, self._settings.timeout)
        self._started = time.monotonic()
        self._deadline = self._started + self._timeout
        self._pause = _FIRST_PAUSE
        self._progressed = False
        self._give_up: float | None = None  # Set by the first failure in a row.
        self._most_requests = _REQUESTS_IN_DOUBT
        self._damaged_attempts = 0

    def remaining(self) -> float:
        return self._deadline - time.monotonic()

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + self._timeout

    def note_progress(self) -> None:
        self.connection.has_answered = self._progressed = True
        self._pause = _FIRST_PAUSE
        self._give_up = None
        self._damaged_attempts = 0

    def note_damage(self, what: str) -> None:
        """Returns if data with a wrong checksum is worth another attempt."""
        self._damaged_attempts += 1
        if self._damaged_attempts == _DAMAGED_ATTEMPTS_IN_A_ROW:
            raise _errors.DataLossError(
                f"{what} keeps arriving with a wrong checksum; check the network, and "
                f"the memory of this machine and of {self.connection.name}"
            )

    def note_upload(self, requests: int) -> None:
        """An upload is answered only at its end, so getting further is progress."""
        if requests > self._most_requests:
            self._most_requests = requests
            self.note_progress()

    def recover(self, method: str, error: grpc.RpcError) -> None:
        """Returns when another attempt is due, or raises what `error` means."""
        self.connection.check_open()
        if _arrived_damaged(error):
            self.note_damage("the upload")
            return
        if error.code() not in _RETRIED and not _was_reset_for_memory(error):
            raise self._translate(method, error) from error
        pushback = _pushback_seconds(error)
        if pushback is not None:
            self._wait_for_room(pushback, error)
        elif error.code() == _Code.DEADLINE_EXCEEDED and self.remaining() < 0.01:
            raise self._too_slow() from error
        else:
            self._wait_for_server(error)

    def _next_pause(self) -> float:
        pause, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        return pause * _jitter.uniform(0.5, 1)

    def _wait_for_room(self, pushback: float, error: grpc.RpcError) -> None:
        self._give_up, self._pause = None, _FIRST_PAUSE
        pause = pushback * _jitter.uniform(1, 1.5)
        if pause >= self.remaining():
            raise _errors.UnavailableError(
                f"{self.connection.name} was overloaded, and had no room for the call "
                f"within {self._timeout:g} s: {error.details()}"
            ) from error
        time.sleep(pause)

    def _wait_for_server(self, error: grpc.RpcError) -> None:
        if self._give_up is None:
            self._give_up = self._choose_when_to_give_up()
        stop = min(self._give_up, self._deadline)
        time.sleep(max(0, min(self._next_pause(), stop - time.monotonic())))
        left = stop - time.monotonic()
        if left > 0 and self.connection.wait_until_connected(left):
            return
        advice = "check the address, and that posenc-server runs there"
        if not self.connection.has_answered:
            advice += " without TLS" if self._settings.tls is None else " with TLS"
        raise _errors.UnavailableError(
            f"{'lost' if self._progressed else 'cannot reach'} {self.connection.name}; "
            f"{advice} ({error.details()}){proxy_advice(self._settings.address)}"
        ) from error

    def _choose_when_to_give_up(self) -> float:
        now, timeout = time.monotonic(), self._settings.connect_timeout
        if self._progressed:
            return now + self._settings.resume_timeout
        if self.connection.has_answered:
            return now + timeout
        # The first attempt may have spent all that time on connecting.
        return max(self._started + timeout, now + min(timeout / 10, 1))

    def _too_slow(self) -> _errors.Error:
        return _errors.DeadlineExceededError(
            f"the call to {self.connection.name} did not finish in "
            f"{self._timeout:g} s; check the server, or raise the timeout"
            f"{proxy_advice(self._settings.address)}"
        )

    def _translate(self, method: str, error: grpc.RpcError) -> _errors.Error:
        code, name = error.code(), self.connection.name
        message = error.details() or code.name
        if code == _Code.UNAUTHENTICATED:
            if not self.connection.has_token():
                message += (
                    " (this client has no token; set POSENC_TOKEN or token_file, "
                    "since token= is left out of a pickled client)"
                )
            return _errors.UnauthenticatedError(message)
        if code == _Code.UNIMPLEMENTED:
            return _errors.FailedPreconditionError(
                f"{name} does not have this call; check that it is a posenc-server "
                f"as new as this package ({message})"
            )
        if code in _ERRORS:
            return _ERRORS[code](to_python_names(method, message))
        return _errors.InternalError(f"{name} failed with {code.name}: {message}")


def is_spent_request_id(error: _errors.ConflictError) -> bool:
    """Whether the id's version has been deleted since, or holds something else."""
    cause = error.__cause__
    return isinstance(cause, grpc.RpcError) and cause.code() == _Code.ALREADY_EXISTS


def _was_reset_for_memory(error: grpc.RpcError) -> bool:
    """A server's gRPC that runs out of buffers resets streams at random."""
    return error.code() == _Code.RESOURCE_EXHAUSTED and any(
        sign in (error.details() or "") for sign in ("RST_STREAM", "Buffers full")
    )


def _arrived_damaged(error: grpc.RpcError) -> bool:
    """A damaged store has the same code, but another attempt would not help there."""
    details = error.details() or ""
    return error.code() == _Code.DATA_LOSS and ".checksum at row " in details


def _pushback_seconds(error: grpc.RpcError) -> float | None:
    trailers: Any = error.trailing_metadata()
    for key, value in trailers or ():
        if key == "grpc-retry-pushback-ms" and value.isdigit():
            return int(value) / 1000
    return None


class Upload:
    """The requests of one attempt. None that is over the size limit is sent.

    It keeps an exception raised while making them, which gRPC would log and replace.

    Attributes:
        taken: How many requests of a stream gRPC has taken.
    """

    def __init__(self, requests: Requests) -> None:
        self.taken = 0
        self._failure: Exception | None = None
        self.requests: Requests
        if isinstance(requests, bytes):
            self.requests = _check_size(requests)
        else:
            header = _check_size(next(requests))  # Before the call begins.
            self.requests = self._of(itertools.chain([header], requests))

    def _of(self, requests: Iterator[bytes]) -> Iterator[bytes]:
        try:
            for request in requests:
                self.taken += 1
                yield _check_size(request)
        except Exception as failure:
            # The stream ends short of its header, so the server refuses it.
            self._failure = failure

    def raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure from None


def _check_size(request: bytes) -> bytes:
    if len(request) > _MAX_MESSAGE_BYTES:
        raise _errors.ResourceExhaustedError(
            f"the request takes {len(request):,} bytes, and the limit is 4 MiB; "
            "shorten the longest list or string in the arguments"
        )
    return request


def malformed(problem: str) -> _errors.InternalError:
    return _errors.InternalError(f"the server's answer is malformed: {problem}")


def parse_response(method: str, response: bytes) -> Message:
    try:
        return message_class(find_method(method).output_type.name).FromString(response)
    except DecodeError as error:
        raise malformed(str(error)) from error


def call_for_all(
    retry: Retry,
    method: str,
    requests: Callable[[], Requests],
    watch: Callable[[], None] | None = None,
) -> list[Message]:
    """Repeats a call from its start until it is answered, and gives every response.

    Args:
        watch: For an upload with one response: called now and then, on this thread.
    """
    while True:
        upload = Upload(requests())
        attempt = method, upload.requests, retry.remaining()
        try:
            if watch is None:
                answers = retry.connection.call(*attempt)
            else:
                answers = [retry.connection.call_watched(*attempt, watch)]
        except grpc.RpcError as error:
            upload.raise_failure()
            retry.note_upload(upload.taken)
            retry.recover(method, error)
        else:
            retry.connection.has_answered = True
            return [parse_response(method, answer) for answer in answers]


def call(retry: Retry, method: str, requests: Callable[[], Requests]) -> Message:
    """`call_for_all`, where there is one response."""
    responses = call_for_all(retry, method, requests)
    if len(responses) != 1:
        raise malformed(f"it has {len(responses)} responses")
    return responses[0]


def call_unary(retry: Retry, method: str, request: Message) -> Message:
    return call(retry, method, request.SerializeToString)
